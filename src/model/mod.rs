//! Sessions and their responses, joined from what LoopX, the hosts and our history recorded.
//!
//! Nothing here does I/O or asks the time. `scan` fills in the [`Facts`], and a [`Join`] makes a
//! [`Model`] of them, which shares with the one before whatever has not changed.

mod attribution;
mod baselines;
mod copied_requests;
mod facts;
mod gather;
mod ids;
mod join;
mod machine;
mod neighbours;
mod response;
mod session;
mod sources;
mod step;
mod time_range;
mod turns;
mod usage;
pub(crate) mod window;

use std::sync::{Arc, OnceLock};

pub(crate) use baselines::{BaselineCheck, BaselineState, Baselines, Comparison};
pub(crate) use facts::{Capture, Facts, Run, SessionTranscript, Trace};
use foldhash::HashMap;
pub(crate) use ids::{CaptureId, ResponseId, SessionKey, TurnId, short_id};
use itertools::Itertools;
pub(crate) use join::Join;
pub(crate) use machine::{Area, LimitSetting, Machine, Preference, PreferenceChange, Site};
pub(crate) use neighbours::Direction;
pub(crate) use response::{Call, Claim, Location, Response, Witness};
pub(crate) use session::Session;
pub(crate) use step::{Step, Stretch};
pub(crate) use time_range::{BadTime, Moment, TimeRange};
pub use turns::Outcome;
pub(crate) use turns::{Agent, Group, GroupKey, KeyValue, Measure, Spread, Turn, TurnFacts};
pub use usage::Usage;
pub(crate) use usage::{Coverage, CutOutput, GuardCalls, SavedOutput};

pub use crate::loopx::capture::Mode;
use crate::loopx::capture::ProblemKind;
pub(crate) use crate::loopx::capture::{FileRef, Name, Problem};
use crate::loopx::turns::GoalState;

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub machine: Arc<Machine>,
    /// Those that have dealt with the inspected LoopX, the most recently active first.
    pub sessions: Vec<Arc<Session>>,
    /// The hosts' other sessions, likewise.
    pub other_sessions: Vec<Arc<Session>>,
    /// Responses that no witness ties to a session, oldest first.
    pub unattributed: Arc<[Arc<Response>]>,
    /// Every agent that has had a turn, by goal and id.
    pub agents: Vec<Arc<Agent>>,
    /// Set while the first load is under way. Until it ends, any cause would be a guess.
    pub progress: Option<Progress>,
    /// Places that could not be read, and that no response or session stands for.
    pub problems: Vec<Problem>,
    goal_states: Arc<HashMap<Name, Arc<GoalState>>>,
    guesses: Arc<HashMap<ResponseId, SessionKey>>,
    by_key: HashMap<SessionKey, Arc<Session>>,
    copied_requests: OnceLock<copied_requests::CopiedRequests>,
    predecessors: OnceLock<HashMap<SessionKey, SessionKey>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub read: usize,
    pub files: usize,
}

/// Why an id picked no single session.
#[derive(Debug, thiserror::Error)]
pub enum NoSuchSession {
    #[error("no session's id starts or ends with {0}; `ctxscope sessions` and `ctxscope usage` list them")]
    Unknown(String),
    #[error("{0} fits {1} sessions; give more of the id")]
    Ambiguous(String, usize),
}

impl Model {
    pub fn with(self, progress: Option<Progress>, problems: Vec<Problem>) -> Self {
        Self { progress, problems, ..self }
    }

    /// Whether `response` is among its [`responses`](Self::responses).
    pub fn shows(&self, response: &Response) -> bool {
        match response.session {
            Some(key) => {
                self.session(key).is_some_and(|it| it.index_of(response).is_some() && it.is_inspected(&self.machine))
            }
            None => self.unattributed.binary_search_by(|other| other.order().cmp(&response.order())).is_ok(),
        }
    }

    /// What could not be looked at, so that responses or their digests may be missing from this model.
    pub fn blind_spots(&self) -> impl Iterator<Item = &Problem> {
        let of_transcripts =
            self.all_sessions().flat_map(|it| it.all_transcripts()).filter_map(|it| it.problem.as_ref());
        self.problems.iter().filter(|problem| matches!(problem.kind, ProblemKind::Unreadable(_))).chain(of_transcripts)
    }

    /// Every response, a session at a time.
    pub fn responses(&self) -> impl Iterator<Item = &Arc<Response>> {
        self.sessions.iter().flat_map(|session| session.witnessed()).chain(self.unattributed.iter())
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.unattributed.is_empty()
    }

    /// Whether there are sessions, all of another host, and none of LoopX's hooks for Codex either.
    pub fn is_without_codex(&self) -> bool {
        let has_codex = self.all_sessions().any(|session| session.host() == crate::hosts::Host::Codex);
        !has_codex && self.all_sessions().next().is_some() && self.machine.hooks.declared.is_empty()
    }

    pub fn all_sessions(&self) -> impl Iterator<Item = &Arc<Session>> {
        self.sessions.iter().chain(&self.other_sessions)
    }

    pub fn session(&self, key: SessionKey) -> Option<&Arc<Session>> {
        self.by_key.get(&key)
    }

    /// The session that has the transcript at `path`.
    pub fn session_at(&self, path: &std::path::Path) -> Option<&Arc<Session>> {
        self.all_sessions().find(|session| session.transcripts.iter().any(|transcript| *transcript.path == *path))
    }

    /// For an unattributed response: a guess from goal, agent and time.
    pub fn likely_session(&self, response: &Response) -> Option<SessionKey> {
        if response.session.is_some() { None } else { self.guesses.get(&response.id).copied() }
    }

    /// The session of `response`, certain or likely.
    pub fn session_of(&self, response: &Response) -> Option<&Arc<Session>> {
        self.session(response.session.or_else(|| self.likely_session(response))?)
    }

    /// `response` among its neighbours. One from an earlier model may have none any more.
    pub fn step<'a>(&'a self, response: &'a Response) -> Step<'a> {
        match self.session_of(response).and_then(|session| Some((session, session.index_of(response)?))) {
            Some((session, index)) => self.step_at(session, index),
            None => Step { model: self, response, session: None, index: 0 },
        }
    }

    pub fn step_at<'a>(&'a self, session: &'a Session, index: usize) -> Step<'a> {
        Step { model: self, response: &session.responses[index], session: Some(session), index }
    }

    /// The session of the same goal and agent that began just before this one.
    pub fn predecessor(&self, session: &Session) -> Option<&Arc<Session>> {
        let predecessors = self.predecessors.get_or_init(|| {
            let (mut latest, mut predecessors) = (HashMap::default(), HashMap::default());
            for session in self.sessions.iter().sorted_by_cached_key(|it| (it.started, it.key)) {
                if let Some(agent) = session.goal_id.as_ref().zip(session.agent_id.as_ref())
                    && let Some(earlier) = latest.insert(agent, session.key)
                {
                    predecessors.insert(session.key, earlier);
                }
            }
            predecessors
        });
        self.session(*predecessors.get(&session.key)?)
    }

    /// The session that a person means by the start or end of its id, or of its directory's name.
    pub fn find_session(&self, wanted: &str) -> Result<&Arc<Session>, NoSuchSession> {
        let tests: [&dyn Fn(&Session) -> bool; 3] = [
            &|session| session.id.as_deref() == Some(wanted),
            &|session| session.id.as_deref().is_some_and(|id| id.starts_with(wanted) || id.ends_with(wanted)),
            &|session| session.directory.is_some() && session.key.hex().starts_with(wanted),
        ];
        for test in tests {
            match self.all_sessions().filter(|session| test(session)).at_most_one() {
                Ok(Some(session)) => return Ok(session),
                Ok(None) => {}
                Err(several) => return Err(NoSuchSession::Ambiguous(wanted.to_owned(), several.count())),
            }
        }
        Err(NoSuchSession::Unknown(wanted.to_owned()))
    }

    /// Whether the two show the same. Models share whatever did not change, so this is quick.
    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.machine, &other.machine)
            && Arc::ptr_eq(&self.unattributed, &other.unattributed)
            && self.all_sessions().map(Arc::as_ptr).eq(other.all_sessions().map(Arc::as_ptr))
            && self.agents.iter().map(Arc::as_ptr).eq(other.agents.iter().map(Arc::as_ptr))
            && Arc::ptr_eq(&self.goal_states, &other.goal_states)
            && self.problems == other.problems
    }
}
