//! The journal of one `loopx turn run-once`, and the decision saved beside it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::digest::{FileDigest, ValueDigest};
use crate::json::{Node, Pointer};
use crate::loopx::capture::record::{name, parsed};
use crate::loopx::capture::{Name, Packet, ProblemKind, read_object};

const SCHEMA: &str = "loopx_turn_journal_v0";
const ENVELOPE: [&str; 2] = ["plan", "turn_envelope"];
const FILE_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnJournal {
    /// A journal has no time of its own, so `observed_at` is its decision's.
    pub ids: Packet,
    /// `in_progress`, `committed`, `stopped` or `failed`. A killed Turn stays `in_progress`.
    pub status: Option<Name>,
    pub result_kind: Option<Name>,
    pub failed_phase: Option<Name>,
    /// Of the envelope that the host was given, as the journal spells it.
    pub envelope_bytes: Option<u64>,
    /// Of the decision's canonical JSON in the JavaScript dialect, not of its file.
    pub decision_hash: Option<ValueDigest>,
}

/// Whether `path` is named like a journal, unlike the locks and temporary files beside one.
pub fn is_turn_journal(path: &Path) -> bool {
    let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
    stem.is_some_and(|stem| stem.parse::<FileDigest>().is_ok())
        && path.parent().is_some_and(|top| top.ends_with("turns"))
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
            _ => return Err(ProblemKind::Foreign("a Turn journal")),
        }
        let envelope = root.dig(&ENVELOPE);
        let decision = read_object(&Self::decision_of(path), FILE_LIMIT).ok();
        Ok(Self {
            ids: Packet {
                goal_id: name(root, "goal_id"),
                agent_id: envelope.and_then(|envelope| name(envelope, "agent_id")),
                turn_instance_id: root.dig(&["plan", "transaction"]).and_then(|it| name(it, "turn_instance_id")),
                observed_at: decision.and_then(|decision| Packet::of(decision.root()).observed_at),
                ..Packet::default()
            },
            status: name(root, "status"),
            result_kind: name(root, "result_kind"),
            failed_phase: root.get("receipt").and_then(|receipt| name(receipt, "failed_phase")),
            envelope_bytes: envelope.map(|envelope| envelope.raw().len() as u64),
            decision_hash: envelope.and_then(decision_hash),
        })
    }

    /// Where the decision of the journal at `path` is. Older releases saved none.
    pub fn decision_of(path: &Path) -> PathBuf {
        path.with_file_name("decisions").join(path.file_name().unwrap_or_default())
    }

    /// Where a journal holds the envelope that the host was given.
    pub fn envelope() -> Pointer {
        ENVELOPE.iter().fold(Pointer::default(), |pointer, key| pointer.join(key))
    }
}

fn decision_hash(envelope: Node<'_>) -> Option<ValueDigest> {
    parsed(envelope.get("action_signature")?, "source_decision_hash")
}
