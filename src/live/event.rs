//! What a watcher announces, and how it is kept in the history.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::EndedTurn;
use crate::diagnose::{Finding, Severity, Why};
use crate::digest::FileDigest;
use crate::history::{EventRow, History};
use crate::loopx::delta::Binding;
use crate::loopx::journal::Journal;
use crate::loopx::root::Places;
use crate::model::{FileRef, Name, Response, SessionKey};
use crate::scan::history_roots;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    /// Everything has been read once, and changes from now on will be seen.
    Ready,
    SessionStarted,
    Delivery,
    /// A response that had been given up on was finished after all, in another mode.
    DeliveryRevised,
    /// The host cut requirements out of a packet.
    RequirementsCut,
    /// The host replaced a conversation that held packets with a summary.
    RequirementsCompacted,
    /// The agent read a response to its end.
    Read,
    TurnEnded,
    Reset,
    /// The file that the next delta would build on was deleted or changed.
    BaselineLost,
    JournalDamaged,
    JournalDiscarded,
    PreferenceChanged,
    /// A runtime root appeared, went away or was replaced.
    RootChanged,
}

/// How much an event matters. It is a warning or a fault only where the doctor would say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    Saving,
    Routine,
    Warning,
    Fault,
}

impl Level {
    pub(super) fn of(finding: Option<&Finding>) -> Self {
        match finding.map(|finding| finding.severity) {
            Some(Severity::Error) => Self::Fault,
            Some(Severity::Warning) => Self::Warning,
            Some(Severity::Info) | None => Self::Routine,
        }
    }

    /// Says in a character what colour would.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Saving => "Δ",
            Self::Routine => "·",
            Self::Warning => "!",
            Self::Fault => "✗",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// When we saw it.
    pub at: Timestamp,
    #[serde(rename = "event")]
    pub kind: EventKind,
    pub session_id: Option<Name>,
    /// The name of the session's directory.
    #[serde(rename = "session_key", default, skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionKey>,
    /// Whom it is about, for people: `goal · agent · id`. Empty for the whole machine.
    pub subject: String,
    pub text: String,
    pub level: Level,
    /// The text of a [`ResponseId`](crate::model::ResponseId).
    #[serde(rename = "delivery_id", skip_serializing_if = "Option::is_none")]
    pub response_id: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<Box<Versions>>,
    #[serde(flatten)]
    pub turn: Option<Box<EndedTurn>>,
    /// What the history keeps in place of a `text` that quotes a Todo or a model.
    #[serde(skip)]
    pub(super) recorded_text: Option<String>,
    /// The response's row as it stood. The history keeps rows apart from events.
    #[serde(skip)]
    pub response: Option<Arc<Response>>,
    #[serde(skip)]
    pub why: Option<Why>,
    #[serde(skip)]
    pub likely_session: Option<SessionKey>,
    /// The same in every watcher that sees this change, so that the history holds it once.
    #[serde(skip)]
    pub(super) identity: String,
}

/// A journal on both sides of an event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// The ids, digests and sizes of one version of a journal, under the journal's own names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub session_id: Option<Name>,
    pub cwd: Option<String>,
    pub context_epoch: Option<Name>,
    pub recovery: Option<Slot>,
    pub pending: Option<Slot>,
    pub candidate: Option<Slot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub path: String,
    pub sha256: Option<FileDigest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Binding>,
}

impl Version {
    pub(super) fn of(journal: &Journal) -> Self {
        let slot = |file: &FileRef| Slot {
            path: file.path.to_string_lossy().into_owned(),
            sha256: file.sha256,
            total_bytes: file.bytes,
            target: None,
        };
        let latest = journal.latest.as_deref();
        let recovery = latest.and_then(|record| record.recovery.as_ref()).map(slot);
        Self {
            session_id: journal.session_id.clone(),
            cwd: journal.cwd.clone(),
            context_epoch: journal.context_epoch.clone(),
            recovery: recovery.map(|slot| Slot { target: journal.target().cloned(), ..slot }),
            pending: latest.and_then(|record| record.sent.as_ref()).map(slot),
            candidate: journal.candidate.as_ref().and_then(|record| record.recovery.as_ref()).map(slot),
        }
    }
}

impl Event {
    pub(super) fn new(kind: EventKind, level: Level, text: impl Into<String>) -> Self {
        let at = Timestamp::now();
        Self {
            at,
            kind,
            session_id: None,
            session: None,
            subject: String::new(),
            text: text.into(),
            level,
            response_id: None,
            journal: None,
            turn: None,
            recorded_text: None,
            response: None,
            why: None,
            likely_session: None,
            identity: at.to_string(),
        }
    }

    pub(super) fn row(&self) -> EventRow {
        EventRow {
            identity: FileDigest::of(format!("{} {}", self.kind, self.identity)),
            at: self.at,
            kind: self.kind.to_string(),
            level: self.level.to_string(),
            session_id: self.session_id.clone(),
            session_key: self.session.map(|key| key.0),
            subject: self.subject.clone(),
            text: self.recorded_text.as_ref().unwrap_or(&self.text).clone(),
            response_id: self.response_id.clone(),
            journal: self.journal.as_ref().and_then(|journal| serde_json::to_string(journal).ok()),
        }
    }

    /// `None` for a kind of event that only a later ctxscope knows.
    fn of_row(row: EventRow) -> Option<Self> {
        Some(Self {
            at: row.at,
            session_id: row.session_id,
            session: row.session_key.map(SessionKey),
            subject: row.subject,
            response_id: row.response_id,
            journal: row.journal.and_then(|journal| serde_json::from_str(&journal).ok()),
            ..Self::new(row.kind.parse().ok()?, row.level.parse().ok()?, row.text)
        })
    }
}

/// The last `count` events that any watcher recorded for `places`, oldest first.
pub fn recorded(history: &History, places: &Places, count: usize) -> Vec<Event> {
    let rows = history_roots(places).into_iter().flat_map(|(_, root)| history.events(&root, count));
    let mut events: Vec<_> = rows.filter_map(Event::of_row).collect();
    events.sort_by_key(|event| event.at);
    events.split_off(events.len().saturating_sub(count))
}
