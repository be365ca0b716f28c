//! What the files say of turns, beyond the responses that they leave.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::outcome::{Ending, Evidence};
use crate::digest::FileDigest;
use crate::loopx::turns::{GoalState, Row, RowKind, Todo, TurnRows, Waiver};
use crate::model::ids::OrderedSet;
use crate::model::{SessionKey, SessionTranscript, TurnId};
use crate::text::Name;

/// A goal's id and an agent's.
pub(super) type AgentId = (Name, Option<Name>);
/// When a host was given a run-once Turn, and in which session.
type Attempt = (Timestamp, SessionKey);

#[derive(Debug, Default)]
pub struct TurnFacts {
    rows: HashMap<TurnId, TurnRows>,
    /// The turn of each agent's latest guard row.
    latest: HashMap<AgentId, (Timestamp, TurnId)>,
    /// With the index of runs that says so.
    waivers: HashMap<TurnId, Vec<(Arc<Path>, Waiver)>>,
    /// By the Turn's key.
    attempts: HashMap<FileDigest, BTreeSet<Attempt>>,
    pub(in crate::model) states: Arc<HashMap<Name, Arc<GoalState>>>,
    /// The turns of which any of this has changed since the last join.
    pub(super) changed: OrderedSet<TurnId>,
}

pub(super) fn agent_of(turn: &TurnId) -> AgentId {
    (turn.goal_id.clone(), turn.agent_id.clone())
}

impl TurnFacts {
    pub(in crate::model) fn rows(&self, turn: &TurnId) -> Option<&TurnRows> {
        self.rows.get(turn)
    }

    /// A turn begins with a guard row. Any other row of a turn that is not here is passed over.
    pub(in crate::model) fn add_row(&mut self, log: &Arc<Path>, turn: &TurnId, row: &Row) {
        match &row.kind {
            RowKind::Guard { .. } => {
                self.rows.entry(turn.clone()).or_insert_with(|| TurnRows::new(row.at)).add(row);
                self.note_guard_row(turn, row.at);
            }
            RowKind::Waiver(waiver) => {
                self.waivers.entry(turn.clone()).or_default().push((log.clone(), waiver.clone()))
            }
            RowKind::Writeback | RowKind::Spend => match self.rows.get_mut(turn) {
                Some(rows) => rows.add(row),
                None => return,
            },
        }
        self.changed.insert(turn.clone());
    }

    fn note_guard_row(&mut self, turn: &TurnId, at: Timestamp) {
        let latest = self.latest.entry(agent_of(turn)).or_insert_with(|| (at, turn.clone()));
        if (at, turn) > (latest.0, &latest.1) {
            self.changed.insert(std::mem::replace(latest, (at, turn.clone())).1);
        }
    }

    pub(in crate::model) fn remove_rows(&mut self, turns: &[TurnId]) {
        let mut has_lost_latest = false;
        for turn in turns {
            self.rows.remove(turn);
            if !self.is_followed(turn) {
                has_lost_latest |= self.latest.remove(&agent_of(turn)).is_some();
            }
            self.changed.insert(turn.clone());
        }
        if has_lost_latest {
            let left: Vec<_> = self.rows.iter().map(|(turn, rows)| (turn.clone(), rows.answered_at)).collect();
            for (turn, at) in left {
                self.note_guard_row(&turn, at);
            }
            self.changed.extend(self.latest.values().map(|(_, turn)| turn.clone()));
        }
    }

    /// Whether its agent has asked the guard for another turn since.
    pub(super) fn is_followed(&self, turn: &TurnId) -> bool {
        self.latest.get(&agent_of(turn)).is_some_and(|(_, latest)| latest != turn)
    }

    /// How `turn` ended if it is over, whatever a transcript or a run record may add.
    pub(in crate::model) fn ending_by_rows(&self, turn: &TurnId) -> Option<Ending> {
        let rows = self.rows.get(turn)?;
        let todo_closed = rows.todo_id.as_ref().and_then(|todo| self.todo(&turn.goal_id, todo)?.closed);
        Some(Ending::of_rows(rows, &Evidence { waiver: self.waiver(turn), todo_closed, ..Evidence::default() }))
    }

    pub(super) fn waiver(&self, turn: &TurnId) -> Option<&Waiver> {
        let taken = &self.rows.get(turn)?.todo_id;
        self.waivers.get(turn)?.iter().map(|(_, waiver)| waiver).find(|waiver| match waiver {
            Waiver::Blocker => true,
            Waiver::Poll { todo_id } => taken.as_ref() == Some(todo_id),
        })
    }

    pub fn remove_waivers(&mut self, index: &Path) {
        for (turn, waivers) in &mut self.waivers {
            if waivers.extract_if(.., |(source, _)| **source == *index).count() > 0 {
                self.changed.insert(turn.clone());
            }
        }
    }

    pub(in crate::model) fn forget_waivers_without_rows(&mut self) {
        self.waivers.retain(|turn, _| self.rows.contains_key(turn));
    }

    pub fn state(&self, goal_id: &str) -> Option<&GoalState> {
        self.states.get(goal_id).map(Arc::as_ref)
    }

    pub(in crate::model) fn todo(&self, goal_id: &str, todo_id: &str) -> Option<&Todo> {
        self.state(goal_id)?.todos.get(todo_id)
    }

    pub fn set_state(&mut self, goal_id: &Name, state: Option<GoalState>) {
        if self.state(goal_id) == state.as_ref() {
            return;
        }
        let states = Arc::make_mut(&mut self.states);
        match state {
            Some(state) => states.insert(goal_id.clone(), state.into()),
            None => states.remove(goal_id),
        };
    }

    /// Oldest first. A Turn that was retried has several.
    pub(in crate::model) fn attempts(&self, key: FileDigest) -> impl DoubleEndedIterator<Item = Attempt> {
        self.attempts.get(&key).into_iter().flatten().copied()
    }

    /// Returns the keys of the Turns whose attempts have changed.
    pub(in crate::model) fn replace_attempts(
        &mut self,
        old: Option<&SessionTranscript>,
        new: Option<&SessionTranscript>,
    ) -> Vec<FileDigest> {
        let (old, new) = (attempts_in(old), attempts_in(new));
        for (key, attempt) in old.difference(&new) {
            let attempts = self.attempts.entry(*key).or_default();
            attempts.remove(attempt);
            if attempts.is_empty() {
                self.attempts.remove(key);
            }
        }
        for (key, attempt) in new.difference(&old) {
            self.attempts.entry(*key).or_default().insert(*attempt);
        }
        old.symmetric_difference(&new).map(|(key, _)| *key).collect()
    }

    pub(in crate::model) fn change_everything(&mut self) {
        self.changed.extend(self.rows.keys().cloned());
    }
}

fn attempts_in(transcript: Option<&SessionTranscript>) -> BTreeSet<(FileDigest, Attempt)> {
    let Some(transcript) = transcript else { return BTreeSet::new() };
    let session = SessionKey::of(&transcript.session_id);
    transcript.content.turns.iter().filter_map(|turn| Some((turn.key?, (turn.started, session)))).collect()
}
