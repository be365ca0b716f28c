//! The journal of one `loopx turn run-once`, and the decision saved beside it.

use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::goals::items;
use crate::digest::{FileDigest, ValueDigest};
use crate::fs;
use crate::json::{Node, Pointer};
use crate::loopx::capture::record::{decision_hash, name, sentence};
use crate::loopx::capture::{Name, Packet, ProblemKind, read_object};

const SCHEMA: &str = "loopx_turn_journal_v0";
const ENVELOPE: [&str; 2] = ["plan", "turn_envelope"];
const FILE_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnJournal {
    /// A journal has no time of its own, so `observed_at` is its decision's.
    pub ids: Packet,
    /// `in_progress`, `committed`, `stopped` or `failed`. A killed Turn stays `in_progress`.
    pub status: Option<Name>,
    pub result_kind: Option<Name>,
    pub failed_phase: Option<Name>,
    /// Why it failed or stopped. That may be a model's text, so a journal that has one is never cached.
    pub reason: Option<Name>,
    pub todo_id: Option<Name>,
    pub is_written_back: bool,
    pub is_spent: bool,
    /// Of the envelope that the host was given, as the journal spells it.
    pub envelope_bytes: Option<u64>,
    /// Of the decision's canonical JSON in the JavaScript dialect, not of its file.
    pub decision_hash: Option<ValueDigest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum TurnStatus {
    InProgress,
    Committed,
    Stopped,
    Failed,
}

/// The process that runs a Turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
    Alive,
    Gone,
    /// It is on another machine, or its lock cannot be read.
    Unknown,
}

/// A journal is named by its Turn's key.
pub fn key_of_journal(path: &Path) -> Option<FileDigest> {
    path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()
}

/// The Turn's key, if `record` holds the prompt that `loopx turn run-once` gives a host.
pub fn key_in_prompt(record: &[u8]) -> Option<FileDigest> {
    const DIGEST: &[u8] = b"sha256:";
    let request = &record[memmem::find(record, b"loopx_turn_host_request")?..];
    // The request's own key stands last, and its quotes are escaped.
    let member = &request[memmem::rfind(request, b"\"turn_key\\\"")?..];
    let start = memmem::find(member.get(..32)?, DIGEST)? + DIGEST.len();
    str::from_utf8(member.get(start..start + 64)?).ok()?.parse().ok()
}

/// Whether `path` is named like a journal, unlike the locks and temporary files beside one.
pub fn is_turn_journal(path: &Path) -> bool {
    key_of_journal(path).is_some() && path.parent().is_some_and(|top| top.ends_with("turns"))
}

impl TurnJournal {
    pub fn read(path: &Path) -> Result<Self, ProblemKind> {
        let document = read_object(path, FILE_LIMIT)?;
        let root = document.root();
        match name(root, "schema_version") {
            Some(version) if &*version == SCHEMA => {}
            Some(version) if version.starts_with("loopx_turn_journal") => {
                return Err(ProblemKind::unsupported_version(&version));
            }
            _ => return Err(ProblemKind::Foreign("a run record")),
        }
        let envelope = root.dig(&ENVELOPE);
        let decision = read_object(&Self::decision_of(path), FILE_LIMIT).ok();
        let turn_instance_id = root.dig(&["plan", "transaction"]).and_then(|it| name(it, "turn_instance_id"));
        let has_done = |phase| items(root.get("completed_phases")).any(|it| it.string().as_deref() == Some(phase));
        let mut journal = Self {
            ids: Packet {
                goal_id: name(root, "goal_id"),
                agent_id: envelope.and_then(|envelope| name(envelope, "agent_id")),
                turn_instance_id: turn_instance_id.or_else(|| name(root, "turn_key")),
                observed_at: decision.and_then(|decision| Packet::of(decision.root()).observed_at),
                ..Packet::default()
            },
            status: name(root, "status"),
            result_kind: name(root, "result_kind"),
            failed_phase: root.get("receipt").and_then(|receipt| name(receipt, "failed_phase")),
            envelope_bytes: envelope.map(|envelope| envelope.raw().len() as u64),
            decision_hash: envelope.and_then(decision_hash),
            reason: None,
            todo_id: envelope.and_then(|it| name(it.dig(&["action", "selected_todo"])?, "todo_id")),
            is_written_back: has_done("durable_writeback"),
            is_spent: has_done("quota_spend"),
        };
        if matches!(journal.status(), Some(TurnStatus::Failed | TurnStatus::Stopped)) {
            journal.reason = root.dig(journal.ending_keys()).and_then(sentence);
        }
        Ok(journal)
    }

    /// `None` for one that we do not know.
    pub fn status(&self) -> Option<TurnStatus> {
        self.status.as_deref()?.parse().ok()
    }

    fn ending_keys(&self) -> &'static [&'static str] {
        match self.status() {
            Some(TurnStatus::Failed) => &["reason"],
            Some(TurnStatus::Stopped) => &["host_result", "summary"],
            _ => &["status"],
        }
    }

    /// Where the journal says how, or why, its Turn ended.
    pub fn ending(&self) -> Pointer {
        Pointer::from_iter(if self.reason.is_some() { self.ending_keys() } else { &["status"] })
    }

    /// Who holds the lock of the journal at `path`. A lock file stays after its release, and after a kill.
    pub fn process_of(path: &Path) -> Process {
        let Ok(lock) = read_object(&path.with_extension("json.lock"), FILE_LIMIT) else { return Process::Unknown };
        if name(lock.root(), "released_at").is_some() {
            return Process::Gone;
        }
        let is_here = name(lock.root(), "host").is_some_and(|host| *host == fs::write::host_name());
        match lock.root().get("pid").and_then(Node::as_u64) {
            Some(id) if is_here && fs::process::is_alive(id) => Process::Alive,
            Some(_) if is_here => Process::Gone,
            _ => Process::Unknown,
        }
    }

    /// Where the decision of the journal at `path` is. Older releases saved none.
    pub fn decision_of(path: &Path) -> PathBuf {
        path.with_file_name("decisions").join(path.file_name().unwrap_or_default())
    }

    /// Where a journal holds the envelope that the host was given.
    pub fn envelope() -> Pointer {
        Pointer::from_iter(ENVELOPE)
    }
}
