//! Joins what LoopX, Codex and our own history recorded into sessions and deliveries.
//!
//! A [`Scanner`] reads files and files what each says in a ledger, one entry per response. From
//! the entries that changed it rebuilds rows, and hands out a [`Timeline`] that shares the rest.

mod areas;
mod call;
mod chain;
mod compare;
mod delivery;
mod entry;
mod files;
mod hearing;
mod hooks;
mod ledger;
mod memo;
mod roster;
mod scanner;
mod setting;
mod shelf;
mod transcript;
mod turns;
pub mod verify;
mod visit;
mod why;

use std::sync::Arc;

use jiff::Timestamp;

pub use call::{Call, Cut, Mark, MarkKind};
pub use chain::{Explain, Step};
pub use compare::{BaselineState, Comparison};
pub use delivery::{Boundary, Capture, Claim, Delivery, DeliveryId, Location, Witness};
pub use files::capture_files;
pub use hooks::HookFault;
pub use scanner::{JournalChange, Scanner, Update};
pub use setting::{Preference, Setting};
pub use transcript::TranscriptState;
pub use turns::{Trace, Turn};
pub(crate) use why::coded;
pub use why::{Cause, Confidence, Evidence, Trigger, Why};

use crate::digest::FileDigest;
pub use crate::loopx::capture::{FileRef, Mode, Name, Problem};
use crate::loopx::journal::{Journal, SessionDirectory, UnsafeReason};

/// The digest of a session's id. Its directory is named so, even when no file holds the id.
pub type SessionKey = FileDigest;

#[derive(Clone, Debug)]
pub struct Timeline {
    pub setting: Arc<Setting>,
    /// The most recently active first.
    pub sessions: Vec<Arc<Session>>,
    /// Responses that no witness ties to a session, oldest first.
    pub unattributed: Arc<[Arc<Delivery>]>,
    /// Set while the first load is under way. Until it ends, rows have no causes.
    pub progress: Option<Progress>,
    /// Places that could not be read, and that no row stands for.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub read: usize,
    pub captures: usize,
}

#[derive(Clone, Debug)]
pub struct Session {
    pub key: SessionKey,
    /// Unknown when the session left only a directory with no journal.
    pub id: Option<Name>,
    /// Of its latest response.
    pub goal_id: Option<Name>,
    pub agent_id: Option<Name>,
    pub started: Timestamp,
    pub last_active: Timestamp,
    pub directory: Option<Arc<SessionDirectory>>,
    /// Its directories in other places, as when the hooks and the guard disagree on the root.
    pub other_directories: Vec<Arc<SessionDirectory>>,
    /// What was wrong with its journal when we last saw it, if LoopX has deleted it since.
    pub discarded_for: Option<UnsafeReason>,
    /// The state of the view that the journal names, unless a reset has made it useless anyway.
    pub next_baseline: Option<BaselineState>,
    pub transcript: Option<TranscriptState>,
    /// The responses that a witness ties to it, oldest first.
    pub deliveries: Vec<Arc<Delivery>>,
    /// Those, and the unattributed ones that are probably its own too.
    pub likely: Vec<Arc<Delivery>>,
}

/// Why an id picked no single session.
#[derive(Debug, thiserror::Error)]
pub enum NoSuchSession {
    #[error("no session's id starts or ends with {0}; `ctxscope sessions` lists them")]
    Unknown(String),
    #[error("{0} fits {1} sessions; give more of the id")]
    Ambiguous(String, usize),
}

impl Timeline {
    /// Every response, a session at a time.
    pub fn deliveries(&self) -> impl Iterator<Item = &Arc<Delivery>> {
        self.sessions.iter().flat_map(|session| &session.deliveries).chain(self.unattributed.iter())
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.unattributed.is_empty()
    }

    pub fn session(&self, key: SessionKey) -> Option<&Arc<Session>> {
        self.sessions.iter().find(|session| session.key == key)
    }

    /// The session that a person means by the start or end of its id, or of its directory's name.
    pub fn find_session(&self, wanted: &str) -> Result<&Arc<Session>, NoSuchSession> {
        let fits = |id: &str| id.starts_with(wanted) || id.ends_with(wanted);
        let with = |test: &dyn Fn(&Session) -> bool| Vec::from_iter(self.sessions.iter().filter(|it| test(it)));
        let tests: [&dyn Fn(&Session) -> bool; 3] = [
            &|session| session.id.as_deref() == Some(wanted),
            &|session| session.id.as_deref().is_some_and(fits),
            &|session| session.key.hex().starts_with(wanted),
        ];
        match tests.into_iter().map(with).find(|found| !found.is_empty()).as_deref() {
            Some([session]) => Ok(session),
            Some(several) => Err(NoSuchSession::Ambiguous(wanted.to_owned(), several.len())),
            None => Err(NoSuchSession::Unknown(wanted.to_owned())),
        }
    }
}

impl Session {
    /// The journal as it stands, even if LoopX is about to discard it.
    pub fn journal(&self) -> Option<&Journal> {
        self.directory.as_ref()?.journal.as_ref()
    }

    /// The current epoch. Only the journal knows it.
    pub fn context_epoch(&self) -> Option<&str> {
        self.journal()?.context_epoch.as_deref()
    }

    /// A few characters to know it by.
    pub fn short_id(&self) -> String {
        self.id.as_deref().map_or_else(|| self.key.short(), |id| short_id(id).to_owned())
    }

    /// `goal · agent · id`, as far as they are known.
    pub fn title(&self) -> String {
        let names = [&self.goal_id, &self.agent_id].into_iter().flatten().map(ToString::to_string);
        names.chain([self.short_id()]).collect::<Vec<_>>().join(" · ")
    }

    /// What is wrong with its journal or transcript.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        let journal = self.directory.as_ref().and_then(|directory| directory.problem.as_ref());
        journal.into_iter().chain(self.transcript.as_ref().and_then(|transcript| transcript.problem.as_ref()))
    }
}

/// Codex's ids start with the time, so it is their last characters that tell them apart.
pub fn short_id(id: &str) -> &str {
    if id.len() > 12 { &id[id.floor_char_boundary(id.len() - 8)..] } else { id }
}
