//! Keeps the turns in step with the facts and the responses. Only a turn that may have changed is derived again.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::derive::Deriver;
use super::facts::{AgentId, agent_of};
use super::{Agent, Outcome, Turn};
use crate::loopx::turns::GoalState;
use crate::model::ids::OrderedSet;
use crate::model::{Facts, Machine, Response, ResponseId, Session, SessionKey, TurnId};
use crate::text::Name;

#[derive(Debug, Default)]
pub(in crate::model) struct TurnJoin {
    entries: HashMap<TurnId, Entry>,
    agents: BTreeMap<AgentId, Arc<Agent>>,
    /// The stores as the turns reflect them.
    pub states: Arc<HashMap<Name, Arc<GoalState>>>,
    /// Turns whose responses or first row have changed.
    changed: OrderedSet<TurnId>,
    /// Sessions whose transcripts may have.
    changed_sessions: HashSet<SessionKey>,
}

#[derive(Debug, Default)]
struct Entry {
    /// In no order.
    responses: Vec<Arc<Response>>,
    turn: Option<Arc<Turn>>,
}

/// What one update does to one agent's turns.
#[derive(Default)]
struct Replacement {
    old: Vec<Arc<Turn>>,
    new: Vec<Arc<Turn>>,
}

impl TurnJoin {
    pub fn responses(&self, turn: &TurnId) -> &[Arc<Response>] {
        self.entries.get(turn).map_or(&[], |entry| &entry.responses)
    }

    /// Whether a response of `turn` left more than a row in the event log.
    pub fn is_covered(&self, turn: &TurnId) -> bool {
        self.responses(turn).iter().any(|response| !matches!(response.id, ResponseId::Receipt(_)))
    }

    pub fn set_response(&mut self, turn: &TurnId, response: &Arc<Response>, is_added: bool) {
        let responses = &mut self.entries.entry(turn.clone()).or_default().responses;
        if is_added {
            responses.reserve_exact(1);
            responses.push(response.clone());
        } else {
            responses.retain(|other| !Arc::ptr_eq(other, response));
        }
        self.change(turn);
    }

    pub fn change(&mut self, turn: &TurnId) {
        self.changed.insert(turn.clone());
    }

    pub fn change_session(&mut self, session: SessionKey) {
        self.changed_sessions.insert(session);
    }

    pub fn update<'a>(&mut self, facts: &mut Facts, session: impl Fn(SessionKey) -> Option<&'a Session> + Sync) {
        let due = self.take_due(facts, &session);
        let deriver = Deriver { facts, join: self, session: &|key| session(key) };
        let derive = |id: TurnId| {
            let (old, new) = (self.entries.get(&id).and_then(|entry| entry.turn.as_deref()), deriver.turn(&id));
            (new.is_none() || old != new.as_ref()).then(|| (id, new.map(Arc::new)))
        };
        // Waking other threads costs more than a few turns do.
        let derived: Vec<_> = due.into_par_iter().with_min_len(512).filter_map(derive).collect();

        let mut replacements = HashMap::<AgentId, Replacement>::default();
        for (id, new) in derived {
            let replacement = replacements.entry(agent_of(&id)).or_default();
            let entry = self.entries.entry(id.clone()).or_default();
            replacement.old.extend(std::mem::replace(&mut entry.turn, new.clone()));
            replacement.new.extend(new);
            if entry.turn.is_none() && entry.responses.is_empty() {
                self.entries.remove(&id);
            }
        }
        for (id, replacement) in replacements {
            let (goal_id, agent_id) = id.clone();
            let empty = || Agent { goal_id, agent_id, turns: Vec::new(), open: Vec::new() }.into();
            let agent = self.agents.entry(id.clone()).or_insert_with(empty);
            replacement.apply(agent);
            if agent.turns.is_empty() {
                self.agents.remove(&id);
            }
        }
    }

    /// The turns that may differ from what was last derived.
    fn take_due<'a>(&mut self, facts: &mut Facts, session: impl Fn(SessionKey) -> Option<&'a Session>) -> Vec<TurnId> {
        let (changed, mut due) = (std::mem::take(&mut self.changed), OrderedSet::default());
        let mut sessions = std::mem::take(&mut self.changed_sessions);
        // Where a turn begins decides how its neighbours share their host's turn.
        sessions.extend(changed.iter().flat_map(|id| self.responses(id)).filter_map(|response| response.session));
        for session in sessions.into_iter().filter_map(session) {
            let responses = session.responses.iter().filter(|it| it.call.is_some() || it.run().is_some());
            due.extend(responses.filter_map(|response| response.turn()));
            for key in session.transcripts.iter().flat_map(|it| &it.content.turns).filter_map(|turn| turn.key) {
                due.extend(facts.run_with_key(key).and_then(|trace| TurnId::of(&trace.ids)));
            }
        }
        due.extend(changed.into_iter().chain(std::mem::take(&mut facts.turns.changed)));
        self.add_turns_of_changed_todos(facts, &mut due);
        let anonymous: Vec<_> = due.iter().filter(|id| id.agent_id.is_none()).cloned().collect();
        due.extend(anonymous.iter().flat_map(|id| facts.turns_like(id)).cloned());
        due.into_iter().collect()
    }

    fn add_turns_of_changed_todos(&mut self, facts: &Facts, due: &mut OrderedSet<TurnId>) {
        let before = std::mem::replace(&mut self.states, facts.turns.states.clone());
        if Arc::ptr_eq(&before, &self.states) {
            return;
        }
        for agent in self.agents.values() {
            let [old, new] = [&before, &self.states].map(|states| states.get(&agent.goal_id));
            if old.map(Arc::as_ptr) == new.map(Arc::as_ptr) {
                continue;
            }
            let todo = |state: Option<&Arc<GoalState>>, id: &Name| state?.todos.get(id).cloned();
            for turn in &agent.turns {
                if turn.todo_id.as_ref().is_some_and(|id| todo(old, id) != todo(new, id)) {
                    due.insert(turn.id.clone());
                }
            }
        }
    }

    /// The agents that have dealt with the inspected LoopX, by goal and id.
    pub fn agents(&self, machine: &Machine) -> Vec<Arc<Agent>> {
        let has_capture = |turn: &Arc<Turn>| turn.responses.iter().any(|response| response.files.is_some());
        let is_inspected =
            |it: &&Arc<Agent>| machine.is_inspecting(Some(&it.goal_id)) || it.turns.iter().rev().any(has_capture);
        self.agents.values().filter(is_inspected).cloned().collect()
    }
}

impl Replacement {
    fn apply(self, agent: &mut Arc<Agent>) {
        let Some(earliest) = self.old.iter().chain(&self.new).map(|turn| turn.at).min() else { return };
        let old: HashSet<_> = self.old.iter().map(Arc::as_ptr).collect();
        let replace = |turns: &mut Vec<Arc<Turn>>, new: Vec<Arc<Turn>>| {
            let mut later = turns.split_off(turns.partition_point(|turn| turn.at < earliest));
            later.retain(|turn| !old.contains(&Arc::as_ptr(turn)));
            later.extend(new);
            later.sort_by(|a, b| a.order().cmp(&b.order()));
            turns.append(&mut later);
        };
        let is_open = |turn: &&Arc<Turn>| turn.ending.outcome == Outcome::Unsettled || turn.open_until().is_some();
        let agent = Arc::make_mut(agent);
        replace(&mut agent.open, self.new.iter().filter(is_open).cloned().collect());
        replace(&mut agent.turns, self.new);
    }
}
