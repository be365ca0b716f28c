//! The ids of sessions, captures and responses. They stay the same across refreshes and runs.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::digest::FileDigest;
use crate::loopx::capture::{FileRef, Packet};
use crate::loopx::journal::directory_digest;
use crate::text::Name;

/// Keeps the order of insertion. Neighbours in that lie together in memory, which halves the time of a first join.
pub(super) type OrderedSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// The digest of a session's id. Its directory is named so, even when no file holds the id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SessionKey(pub FileDigest);

/// A capture's directory. Such paths have one spelling, so their bytes are compared, which is much quicker.
#[derive(Clone, Debug)]
pub struct CaptureId(pub Arc<Path>);

/// A turn of LoopX's. Its id alone is not enough: that is often the time, and two agents can wake together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TurnId {
    pub goal_id: Name,
    pub turn_instance_id: Name,
    pub agent_id: Option<Name>,
}

/// A response goes by the most lasting thing that it left.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResponseId {
    Capture(CaptureId),
    /// By the transcript's name, which archiving and packing keep.
    Call {
        transcript: Name,
        record: u64,
        rank: u32,
    },
    TurnJournal(Arc<Path>),
    Receipt(TurnId),
}

impl SessionKey {
    pub fn of(session_id: &str) -> Self {
        Self(directory_digest(session_id))
    }
}

impl CaptureId {
    /// The capture that holds `file`.
    pub fn holding(file: &FileRef) -> Self {
        Self(file.path.parent().unwrap_or(&file.path).into())
    }
}

impl TurnId {
    pub fn of(ids: &Packet) -> Option<Self> {
        let (goal_id, turn_instance_id) = (ids.goal_id.clone()?, ids.turn_instance_id.clone()?);
        Some(Self { goal_id, turn_instance_id, agent_id: ids.agent_id.clone() })
    }

    pub fn ids(&self) -> Packet {
        let Self { goal_id, turn_instance_id, agent_id } = self.clone();
        Packet { goal_id: Some(goal_id), turn_instance_id: Some(turn_instance_id), agent_id, ..Packet::default() }
    }

    /// The same turn as a witness sees it that does not know the agent. It sorts first.
    pub fn of_any_agent(&self) -> Self {
        Self { agent_id: None, ..self.clone() }
    }
}

impl Deref for SessionKey {
    type Target = FileDigest;

    fn deref(&self) -> &FileDigest {
        &self.0
    }
}

impl Deref for CaptureId {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl PartialEq for CaptureId {
    fn eq(&self, other: &Self) -> bool {
        self.as_os_str() == other.as_os_str()
    }
}

impl Eq for CaptureId {}

impl Hash for CaptureId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_os_str().hash(state);
    }
}

impl Ord for CaptureId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_os_str().cmp(other.as_os_str())
    }
}

impl PartialOrd for CaptureId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ResponseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Capture(CaptureId(path)) | Self::TurnJournal(path) => path.display().fmt(f),
            Self::Call { transcript, record, rank } => write!(f, "{transcript}#{record}.{rank}"),
            Self::Receipt(turn) => {
                write!(f, "{}#{}#{}", turn.goal_id, turn.agent_id.as_deref().unwrap_or_default(), turn.turn_instance_id)
            }
        }
    }
}

/// Codex's ids start with the time, so it is their last characters that tell them apart.
pub fn short_id(id: &str) -> &str {
    if id.len() > 12 { &id[id.floor_char_boundary(id.len() - 8)..] } else { id }
}
