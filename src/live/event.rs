//! What a watcher announces, and how it is kept in the history.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::digest::FileDigest;
use crate::history::{self, History, RootId};
use crate::loopx::delta::Binding;
use crate::loopx::journal::Journal;
use crate::loopx::root::Places;
use crate::timeline::{Delivery, DeliveryId, FileRef, Name, SessionKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Everything has been read once, and changes from now on will be seen.
    Ready,
    SessionStarted,
    Delivery,
    /// A response that had been given up on was finished after all, in another mode.
    DeliveryRevised,
    /// The agent read a response to its end.
    Read,
    Reset,
    JournalDamaged,
    JournalDiscarded,
    PreferenceChanged,
    /// A runtime root appeared, went away or was replaced.
    RootChanged,
}

/// What an event means for the size of responses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Saving,
    Routine,
    Warning,
    Fault,
}

impl Level {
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// When we saw it.
    pub at: Timestamp,
    #[serde(rename = "event")]
    pub kind: Kind,
    pub session_id: Option<Name>,
    /// The name of the session's directory.
    #[serde(rename = "session_key", default, skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionKey>,
    /// Whom it is about, for people: `goal · agent · id`. Empty for the whole machine.
    pub subject: String,
    pub text: String,
    pub level: Level,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery_id: Option<DeliveryId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<Box<Versions>>,
    /// The response's row as it stood. The history keeps rows apart from events.
    #[serde(skip)]
    pub delivery: Option<Arc<Delivery>>,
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
    pub(super) fn new(kind: Kind, level: Level, text: impl Into<String>) -> Self {
        let at = Timestamp::now();
        Self {
            at,
            kind,
            session_id: None,
            session: None,
            subject: String::new(),
            text: text.into(),
            level,
            delivery_id: None,
            journal: None,
            delivery: None,
            identity: at.to_string(),
        }
    }

    /// The public JSON form: for a response, with the fields that `sessions` prints.
    pub fn with_delivery(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            event: &'a Event,
            #[serde(flatten)]
            delivery: Option<&'a Delivery>,
        }
        Line { event: self, delivery: self.delivery.as_deref() }
    }
}

/// The directories that events are about. They are filed under the first.
pub(super) fn grounds(places: &Places) -> impl Iterator<Item = (&Path, RootId)> {
    let directories = places.roots.iter().map(|root| &root.path).chain(&places.captures);
    directories.filter_map(|path| Some((path.as_path(), RootId::of(path)?)))
}

pub(super) fn record(history: &History, places: &Places, events: &[Event]) {
    let Some((_, root)) = grounds(places).next() else { return };
    let row = |event: &Event| {
        let key = FileDigest::of(serde_json::to_vec(&(event.kind, &event.identity)).ok()?);
        Some((key.0.to_vec(), serde_json::to_vec(event).ok()?))
    };
    history.put(&root, history::Kind::Event, events.iter().filter_map(row));
}

/// The last `count` events that any watcher recorded for `places`, oldest first.
pub fn recorded(history: &History, places: &Places, count: usize) -> Vec<Event> {
    let rows = grounds(places).flat_map(|(_, root)| history.latest(&root, history::Kind::Event, count));
    let mut events: Vec<Event> = rows.filter_map(|(_, value)| serde_json::from_slice(&value).ok()).collect();
    events.sort_by_key(|event| event.at);
    events.split_off(events.len().saturating_sub(count))
}
