//! Keeps the model in step with the facts.
//!
//! A session whose facts changed is gathered again whole. Whatever no session lists is unattributed, and
//! is then guessed again whole. So the answer depends on the facts alone, not on the changes that led to them.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rayon::prelude::*;

use super::facts::Changes;
use super::gather::{Gathered, gather, is_matched_by_time, running_time};
use super::sources::Sources;
use super::turns::TurnJoin;
use super::{
    CaptureId, Facts, Machine, Model, Response, ResponseId, Session, SessionKey, SessionTranscript, Site, Trace,
    TurnId, attribution,
};

#[derive(Debug, Default)]
pub struct Join {
    /// As their witnesses have them, before any guess.
    gathered: HashMap<SessionKey, GatheredSession>,
    /// The sessions that depend on each capture, with whether they list it.
    dependents: HashMap<CaptureId, Vec<(SessionKey, bool)>>,
    /// The sessions that may claim a capture or a receipt for its time alone.
    matching_by_time: HashSet<SessionKey>,
    turns: TurnJoin,
    pruned_before: Option<Timestamp>,
    unattributed: HashMap<ResponseId, Arc<Response>>,
    /// Those in order, until they change.
    ordered: Option<Arc<[Arc<Response>]>>,
    guesses: Arc<HashMap<ResponseId, SessionKey>>,
    /// Sessions that have changed since they were last published.
    unpublished: HashSet<SessionKey>,
    published: HashMap<SessionKey, Arc<Session>>,
}

#[derive(Debug)]
struct GatheredSession {
    session: Session,
    passed_over: Vec<CaptureId>,
    seeks_base: bool,
}

impl GatheredSession {
    fn matches_by_time(&self) -> bool {
        let mut calls = self.session.all_transcripts().flat_map(|transcript| &transcript.calls.guards);
        self.session.uses_loopx() && (self.seeks_base || calls.any(|call| is_matched_by_time(call)))
    }
}

/// What one update did.
#[derive(Debug, Default)]
pub struct Joined {
    /// The responses that are new or different.
    pub changed: Vec<Arc<Response>>,
    /// Captures that those name, and that are not among the facts.
    pub unseen_captures: Vec<CaptureId>,
    /// Others that are not, and that only a delta or a journal names.
    pub unseen_bases: Vec<CaptureId>,
}

impl Join {
    /// Takes in what has changed in `facts`.
    pub fn update(&mut self, facts: &mut Facts, machine: &Machine) -> Joined {
        let mut changes = std::mem::take(&mut facts.changes);
        self.add_dependents(&mut changes);
        if std::mem::replace(&mut self.pruned_before, machine.pruned_before) != machine.pruned_before {
            changes.turns.extend(facts.turns().cloned());
        }
        let (mut changed, mut unseen_bases) = (Vec::new(), Vec::new());
        let keys = Vec::from_iter(changes.sessions.drain());
        let rebuilt: Vec<_> = keys.par_iter().map(|key| (*key, self.rebuild(*key, facts))).collect();
        for (key, session) in rebuilt {
            let passed_over = session.iter().flat_map(|session| &session.passed_over);
            unseen_bases.extend(passed_over.filter(|id| facts.capture(id).is_none()).cloned());
            self.replace_session(key, session, &mut changes, &mut changed);
            facts.forget_session_if_empty(key);
        }
        for id in std::mem::take(&mut changes.captures) {
            let is_listed = self.dependents.get(&id).is_some_and(|all| all.iter().any(|(_, is_listed)| *is_listed));
            let stands_alone = !is_listed && facts.capture(&id).is_some_and(|capture| capture.site != Site::Named);
            let id = ResponseId::Capture(id);
            let sources = stands_alone.then(|| Sources::of(&id, facts));
            self.set_unattributed(id, sources, &mut changes, &mut changed);
        }
        for journal in std::mem::take(&mut changes.runs) {
            let sources = if facts.session_of_run(&journal).is_none() { facts.run(&journal).map(traced) } else { None };
            self.set_unattributed(ResponseId::TurnJournal(journal), sources, &mut changes, &mut changed);
        }
        for turn in std::mem::take(&mut changes.turns) {
            self.update_receipts(&turn, facts, &mut changes, &mut changed);
        }
        let unseen = changed.iter().filter(|response| response.is_pruned && response.files.is_none());
        let unseen_captures = unseen.filter_map(|response| Some(CaptureId(response.capture()?.clone()))).collect();
        Joined { changed, unseen_captures, unseen_bases }
    }

    /// A row of the event log is a response of its own, unless its turn left more than that.
    fn update_receipts(
        &mut self,
        turn: &TurnId,
        facts: &Facts,
        changes: &mut Changes,
        changed: &mut Vec<Arc<Response>>,
    ) {
        let anonymous = turn.of_any_agent();
        let has_anonymous = !self.turns.responses(&anonymous).is_empty();
        if has_anonymous {
            self.turns.change(&anonymous);
        }
        // Agents often number their turns alike, and only a response without an agent ties those together.
        let mut affected = Vec::new();
        if has_anonymous || *turn == anonymous {
            affected.extend(facts.turns_like(turn).filter(|other| *other != turn));
        }
        for turn in affected.into_iter().chain([turn]) {
            self.turns.change(turn);
            let mut receipt = None;
            if !self.turns.is_covered(turn) && !self.turns.is_covered(&anonymous) {
                // Under retention, an old receipt has probably just outlived its capture.
                receipt = facts.receipt(turn).filter(|it| Some(it.at) >= self.pruned_before);
            }
            self.set_unattributed(ResponseId::Receipt(turn.clone()), receipt.map(traced), changes, changed);
        }
    }

    /// The captures that some session names, and that are not among the facts.
    pub fn unseen_captures<'a>(&'a self, facts: &'a Facts) -> impl Iterator<Item = &'a CaptureId> {
        self.dependents.keys().filter(|id| facts.capture(id).is_none())
    }

    /// Adds the sessions that a changed capture or receipt may matter to, though it does not name them.
    fn add_dependents(&self, changes: &mut Changes) {
        for id in &changes.captures {
            changes.sessions.extend(self.dependents.get(id).into_iter().flatten().map(|(key, _)| *key));
        }
        let Some(times) = &changes.times else { return };
        // A call is no later than its transcript's last record.
        let goes_on = |it: &&Arc<SessionTranscript>| {
            it.content.last_active.is_some_and(|last| last.as_second() >= times.start().as_second())
        };
        for (key, gathered) in self.matching_by_time.iter().filter_map(|key| self.gathered.get_key_value(key)) {
            let ran_meanwhile = gathered.session.all_transcripts().filter(goes_on).any(|transcript| {
                let calls = &transcript.calls.guards;
                let later = &calls[calls.partition_point(|call| running_time(call).end() < times.start())..];
                later
                    .iter()
                    .take_while(|call| running_time(call).start() <= times.end())
                    .any(|it| is_matched_by_time(it))
            });
            if ran_meanwhile || gathered.seeks_base {
                changes.sessions.insert(*key);
            }
        }
    }

    /// Responses that have not changed stay the same allocation, which is how a change is told.
    fn rebuild(&self, key: SessionKey, facts: &Facts) -> Option<GatheredSession> {
        let own = facts.session(key)?;
        let Gathered { mut responses, passed_over, seeks_base } = gather(key, own, facts);
        let before = self.gathered.get(&key).map(|gathered| &gathered.session);
        let shared = |response: Response| {
            let old = before.and_then(|before| Some(&before.responses[before.index_of(&response)?]));
            old.filter(|old| ***old == response).cloned().unwrap_or_else(|| response.into())
        };
        // Collecting in place would keep the room of the whole responses for pointers to them.
        let session = Session::of(key, own, responses.drain(..).map(shared).collect())?;
        Some(GatheredSession { session, passed_over, seeks_base })
    }

    fn replace_session(
        &mut self,
        key: SessionKey,
        new: Option<GatheredSession>,
        changes: &mut Changes,
        changed: &mut Vec<Arc<Response>>,
    ) {
        let old = self.gathered.remove(&key);
        for (ours, theirs, is_added) in [(&old, &new, false), (&new, &old, true)] {
            let Some(ours) = ours else { continue };
            let kept: HashSet<_> = theirs.iter().flat_map(|it| &it.session.responses).map(Arc::as_ptr).collect();
            for response in ours.session.responses.iter().filter(|it| !kept.contains(&Arc::as_ptr(it))) {
                self.count_turn(response, is_added, changes);
                if let ResponseId::Capture(capture) = &response.id
                    && (response.is_pruned || response.files.is_some())
                {
                    self.set_dependent(capture, (key, true), is_added);
                    changes.captures.insert(capture.clone());
                }
                if is_added {
                    changed.push(response.clone());
                }
            }
            for capture in &ours.passed_over {
                self.set_dependent(capture, (key, false), is_added);
            }
        }
        if new.as_ref().is_some_and(GatheredSession::matches_by_time) {
            self.matching_by_time.insert(key);
        } else {
            self.matching_by_time.remove(&key);
        }
        self.gathered.extend(new.map(|new| (key, new)));
        self.unpublished.insert(key);
        self.turns.change_session(key);
    }

    fn set_dependent(&mut self, capture: &CaptureId, dependent: (SessionKey, bool), is_added: bool) {
        let dependents = self.dependents.entry(capture.clone()).or_default();
        if is_added {
            dependents.reserve_exact(1);
            dependents.push(dependent);
        } else {
            dependents.retain(|other| *other != dependent);
        }
        if dependents.is_empty() {
            self.dependents.remove(capture);
        }
    }

    fn count_turn(&mut self, response: &Arc<Response>, is_added: bool, changes: &mut Changes) {
        let Some(turn) = response.turn() else { return };
        self.turns.set_response(&turn, response, is_added);
        if !matches!(response.id, ResponseId::Receipt(_)) {
            changes.turns.insert(turn);
        }
    }

    fn set_unattributed(
        &mut self,
        id: ResponseId,
        sources: Option<Sources>,
        changes: &mut Changes,
        changed: &mut Vec<Arc<Response>>,
    ) {
        let new = sources.and_then(|sources| sources.into_response(id.clone()));
        if self.unattributed.get(&id).map(Arc::as_ref) == new.as_ref() {
            return;
        }
        self.ordered = None;
        if let Some(old) = self.unattributed.remove(&id) {
            self.count_turn(&old, false, changes);
        }
        if let Some(new) = new.map(Arc::new) {
            self.count_turn(&new, true, changes);
            self.unattributed.insert(id, new.clone());
            changed.push(new);
        }
    }

    /// The sessions that have changed, guesses included. They lack their baselines until they are published.
    pub fn take_drafts(&mut self) -> Vec<Session> {
        let has_moved = self.ordered.is_none();
        if !has_moved && self.unpublished.is_empty() {
            return Vec::new();
        }
        let unattributed = self.ordered();
        let sessions = self.gathered.values().map(|gathered| &gathered.session);
        let guesses = attribution::guess(&unattributed, sessions.filter(|session| session.uses_loopx()));
        let mut likely = HashMap::<_, Vec<_>>::default();
        for response in unattributed.iter() {
            if let Some(key) = guesses.get(&response.id) {
                likely.entry(*key).or_default().push(response.clone());
            }
        }
        for key in self.guesses.values().chain(likely.keys()).collect::<HashSet<_>>() {
            let before =
                self.published.get(key).into_iter().flat_map(|it| &it.responses).filter(|it| it.session.is_none());
            if !before.map(Arc::as_ptr).eq(likely.get(key).into_iter().flatten().map(Arc::as_ptr)) {
                self.unpublished.insert(*key);
            }
        }
        self.guesses = guesses.into();

        let mut drafts = Vec::new();
        for key in self.unpublished.drain() {
            self.published.remove(&key);
            let Some(GatheredSession { session, .. }) = self.gathered.get(&key) else { continue };
            let Some(mut responses) = likely.remove(&key) else {
                drafts.push(session.clone());
                continue;
            };
            responses.extend(session.responses.iter().cloned());
            responses.sort_by(|a, b| a.order().cmp(&b.order()));
            drafts.push(session.clone().with_responses(responses));
        }
        drafts
    }

    /// Has every session drafted again, as when the rules for its baselines have changed.
    pub fn redraft(&mut self) {
        self.unpublished.extend(self.gathered.keys());
    }

    fn ordered(&mut self) -> Arc<[Arc<Response>]> {
        let ordered = self.ordered.get_or_insert_with(|| {
            let mut responses: Vec<_> = self.unattributed.values().cloned().collect();
            responses.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
            responses.into()
        });
        ordered.clone()
    }

    pub fn publish(&mut self, drafts: Vec<Session>, facts: &mut Facts, machine: Arc<Machine>) -> Model {
        self.turns.update(facts, |key| Some(&self.gathered.get(&key)?.session));
        self.published.extend(drafts.into_iter().map(|session| (session.key, session.into())));
        let mut all: Vec<_> = self.published.values().cloned().collect();
        all.sort_unstable_by_key(|session| (Reverse(session.last_active), session.key));
        let (sessions, other_sessions) = all.into_iter().partition(|session| session.is_inspected(&machine));
        Model {
            sessions,
            other_sessions,
            unattributed: self.ordered(),
            agents: self.turns.agents(&machine),
            goal_states: self.turns.states.clone(),
            guesses: self.guesses.clone(),
            by_key: self.published.clone(),
            machine,
            ..Model::default()
        }
    }
}

fn traced(trace: &Arc<Trace>) -> Sources {
    Sources { trace: Some(trace.clone()), ..Sources::default() }
}
