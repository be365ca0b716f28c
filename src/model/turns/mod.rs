//! LoopX's turns: what each was for, what it cost and what became of it.

mod derive;
mod facts;
mod groups;
mod join;
mod outcome;
mod work;

use std::sync::Arc;

pub use facts::TurnFacts;
pub use groups::{Group, GroupKey, KeyValue, Measure, Spread};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
pub(super) use join::TurnJoin;
pub use outcome::Outcome;
pub use work::Work;

use super::{Location, Mode, Model, Problem, Response, Run, Session, SessionKey, TurnId};
use crate::hosts::Tokens;
use crate::loopx::requirements::Requirement;
use crate::text::Name;

/// One wake of one agent for one goal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub id: TurnId,
    /// When the guard was first asked.
    pub at: Timestamp,
    /// The last sign of it in any file.
    pub last_at: Timestamp,
    pub todo_id: Option<Name>,
    pub todo_title: Option<Name>,
    /// Its guard calls, oldest first.
    pub responses: Box<[Arc<Response>]>,
    /// What a transcript shows of it.
    pub work: Option<Box<Work>>,
    pub is_written_back: bool,
    pub is_spent: bool,
    ending: outcome::Ending,
}

/// One agent's turns on one goal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    pub goal_id: Name,
    pub agent_id: Option<Name>,
    /// Oldest first.
    pub turns: Vec<Arc<Turn>>,
    /// Those of them that are unsettled, or that nothing has ended yet.
    pub open: Vec<Arc<Turn>>,
}

impl Turn {
    /// Whether it is still running depends on the time, since a killed host writes no end.
    pub fn outcome(&self, now: Timestamp) -> Outcome {
        self.ending.outcome_at(now)
    }

    /// Why it did not simply settle: in LoopX's words if it failed or was refused.
    pub fn reason(&self, now: Timestamp) -> Option<&str> {
        if self.outcome(now) == Outcome::Running { None } else { self.ending.reason.as_deref() }
    }

    /// If no file shows its end: the time at which it counts as over all the same.
    pub fn open_until(&self) -> Option<Timestamp> {
        self.ending.open_until
    }

    pub fn is_over(&self, now: Timestamp) -> bool {
        self.open_until().is_none_or(|until| until <= now)
    }

    /// LoopX judges only an agent's newest heartbeat that lacks a spend. If that is closed, it asks about no other.
    pub fn hides_earlier_turns(&self) -> bool {
        self.ending.hides_earlier_turns
    }

    pub fn order(&self) -> (Timestamp, &TurnId) {
        (self.at, &self.id)
    }

    /// Its Todo's title or, where no store has that, its id.
    pub fn todo(&self) -> Option<&str> {
        self.todo_title.as_deref().or(self.todo_id.as_deref())
    }

    /// The session that began it, if a witness says so.
    pub fn session(&self) -> Option<SessionKey> {
        let of_work = self.work.as_ref().map(|work| work.session);
        of_work.or_else(|| self.responses.iter().find_map(|response| response.session))
    }

    pub fn model(&self) -> Option<&Name> {
        self.work.as_ref()?.model.as_ref()
    }

    pub fn tokens(&self) -> Option<Tokens> {
        self.work.as_ref()?.tokens
    }

    /// Its host's time or, with no transcript, the time from the guard to its settlement or its journal's end.
    pub fn duration(&self) -> Option<SignedDuration> {
        match &self.work {
            Some(work) => work.duration,
            None if self.open_until().is_some() => None,
            None if self.is_spent || self.run().is_some_and(|run| run.written.is_some()) => {
                Some(self.last_at.duration_since(self.at))
            }
            None => None,
        }
    }

    /// Of its first response that was no error.
    pub fn mode(&self) -> Option<Mode> {
        let modes = || self.responses.iter().map(|response| response.mode);
        modes().find(|mode| *mode != Mode::Error).or_else(|| modes().next())
    }

    /// Whether LoopX delivered its context as files, whatever the preference said.
    pub fn has_delivery(&self) -> Option<bool> {
        match self.mode()? {
            Mode::Full | Mode::Delta => Some(true),
            Mode::Inline => Some(false),
            Mode::Error => None,
        }
    }

    /// Over all its guard calls. Unknown if that of any answer is.
    pub fn offered_bytes(&self) -> Option<u64> {
        let mut total = None;
        for response in &self.responses {
            match response.offered_bytes() {
                Some(bytes) => total = Some(bytes.saturating_add(total.unwrap_or(0))),
                None if response.mode == Mode::Error => {}
                None => return None,
            }
        }
        total
    }

    pub fn received_bytes(&self) -> Option<u64> {
        self.work.as_ref()?.received_bytes
    }

    pub fn reader_calls(&self) -> Option<u64> {
        Some(self.work.as_ref()?.reader_calls)
    }

    /// Its journal's response, if `loopx turn run-once` ran it.
    pub fn run_response(&self) -> Option<&Arc<Response>> {
        self.responses.iter().rfind(|response| response.run().is_some())
    }

    pub fn run(&self) -> Option<&Run> {
        self.run_response()?.run()
    }

    /// The best place to see what became of it. A failure opens at its reason.
    pub fn location(&self) -> Option<Location> {
        if let Some(trace) = self.run_response().and_then(|response| response.trace.as_ref()) {
            let pointer = self.run()?.journal.as_ref().map(|journal| journal.ending()).unwrap_or_default();
            return Some(Location { path: trace.location.path.clone(), pointer });
        }
        self.responses.last()?.location()
    }
}

impl Agent {
    /// `near` is a time at which the turn was under way, which makes it quick to find.
    pub fn turn(&self, turn_instance_id: &str, near: Timestamp) -> Option<&Arc<Turn>> {
        // LoopX gives some times in whole seconds.
        let begun = self.turns.partition_point(|turn| turn.at.as_second() <= near.as_second() + 2);
        let (earlier, later) = self.turns.split_at(begun);
        earlier.iter().rev().chain(later).find(|turn| *turn.id.turn_instance_id == *turn_instance_id)
    }

    /// Oldest first.
    pub fn unsettled(&self, now: Timestamp) -> impl Iterator<Item = &Arc<Turn>> {
        self.open.iter().filter(move |turn| turn.outcome(now) == Outcome::Unsettled)
    }

    /// The failures that its finished turns end with, newest first.
    pub fn latest_failures(&self, now: Timestamp) -> impl Iterator<Item = &Arc<Turn>> {
        let finished = self.turns.iter().rev().skip_while(move |turn| turn.outcome(now) == Outcome::Running);
        finished.take_while(move |turn| turn.outcome(now) == Outcome::Failed)
    }
}

impl Model {
    /// Every turn, oldest first.
    pub fn turns(&self) -> impl Iterator<Item = &Arc<Turn>> {
        self.agents.iter().map(|agent| &agent.turns).kmerge_by(|a, b| a.order() < b.order())
    }

    pub fn agent(&self, goal_id: &str, agent_id: Option<&str>) -> Option<&Arc<Agent>> {
        let found = self.agents.binary_search_by(|it| (&*it.goal_id, it.agent_id.as_deref()).cmp(&(goal_id, agent_id)));
        Some(&self.agents[found.ok()?])
    }

    /// `None` for a guard that was asked without a turn id.
    pub fn turn_of(&self, response: &Response) -> Option<&Arc<Turn>> {
        let (goal_id, id) = (response.goal_id.as_deref()?, response.turn_instance_id.as_deref()?);
        if response.agent_id.is_some() {
            return self.agent(goal_id, response.agent_id.as_deref())?.turn(id, response.at);
        }
        self.agents.iter().filter(|agent| *agent.goal_id == *goal_id).find_map(|agent| agent.turn(id, response.at))
    }

    /// The turns that `session` has responses of, oldest first.
    pub fn turns_of(&self, session: &Session) -> Vec<&Arc<Turn>> {
        let mut turns: Vec<_> = session.responses.iter().filter_map(|response| self.turn_of(response)).collect();
        turns.sort_by(|a, b| a.order().cmp(&b.order()));
        turns.dedup_by(|a, b| Arc::ptr_eq(a, b));
        turns
    }

    /// Why each run record that cannot be read cannot.
    pub fn unreadable_runs(&self) -> impl Iterator<Item = &Problem> {
        self.responses().filter_map(|response| response.run()?.journal.as_ref().err())
    }

    /// Its display name or, with none, its id.
    pub fn goal_name<'a>(&'a self, goal_id: &'a str) -> &'a str {
        self.machine.goal(goal_id).and_then(|goal| goal.display_name.as_deref()).unwrap_or(goal_id)
    }

    /// False if the goal has no store on this machine, or it could not be read.
    pub fn has_todos(&self, goal_id: &str) -> bool {
        self.goal_states.contains_key(goal_id)
    }

    /// As they are worded now. `None` if the goal has no store, or it could not be read.
    pub fn requirements(&self, goal_id: &str) -> Option<&[Requirement]> {
        Some(&self.goal_states.get(goal_id)?.requirements)
    }

    /// Their earlier wordings, as far as the store keeps them.
    pub fn earlier_requirements(&self, goal_id: &str) -> &[Requirement] {
        self.goal_states.get(goal_id).map_or(&[], |state| &state.earlier)
    }
}
