//! A goal's event log, which has a row for each guard call even when nothing else is saved.

use std::io::{Seek, SeekFrom};
use std::path::Path;

use jiff::Timestamp;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::fs::{self, Links, Problem};
use crate::hosts::codex::lines::{Lines, Position};
use crate::loopx::capture::Packet;
use crate::loopx::capture::record::as_name;

/// In a goal's directory. Despite its name it is no Codex rollout.
pub const EVENT_LOG: &str = "rollout-event-log.jsonl";

const GUARD_EVENT: &str = "quota_should_run";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The first token of its pointer.
    pub record: u64,
    pub at: Timestamp,
    /// The turn id is absent when the guard was asked without one.
    pub ids: Packet,
}

/// The guard calls in a stretch of an event log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipts {
    pub rows: Vec<Receipt>,
    pub broken_lines: u64,
    /// Where to go on from, once the log has grown.
    pub next: Position,
}

#[derive(Deserialize)]
struct Row {
    event_kind: String,
    recorded_at: Timestamp,
    goal_id: Option<String>,
    agent_id: Option<String>,
    run_id: Option<String>,
    details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    ok: Option<bool>,
    turn_instance_id: Option<String>,
}

impl Receipts {
    pub fn read(log: &Path, from: Position) -> Result<Self, Problem> {
        let (mut file, _) = fs::open(log, Links::Refuse)?;
        file.seek(SeekFrom::Start(from.offset))?;
        let (mut lines, mut receipts) = (Lines::new(file, from), Self::default());
        let guard_event = memmem::Finder::new(GUARD_EVENT);
        while let Some(line) = lines.next_line()? {
            if guard_event.find(line.text).is_none() {
                receipts.broken_lines += u64::from(!line.text.starts_with(b"{") || !line.text.ends_with(b"}"));
                continue;
            }
            match serde_json::from_slice::<Row>(line.text) {
                Ok(row) if row.event_kind == GUARD_EVENT => receipts.rows.push(row.receipt(line.position.record)),
                Ok(_) => {}
                Err(_) => receipts.broken_lines += 1,
            }
        }
        Ok(Self { next: lines.position(), ..receipts })
    }
}

impl Row {
    fn receipt(self, record: u64) -> Receipt {
        let name = |text: Option<String>| as_name(&text?);
        let details = self.details.unwrap_or_default();
        let ids = Packet {
            goal_id: name(self.goal_id),
            agent_id: name(self.agent_id),
            turn_instance_id: name(details.turn_instance_id.or(self.run_id)),
            is_refusal: details.ok == Some(false),
            recorded_at: Some(self.recorded_at),
            ..Packet::default()
        };
        Receipt { record, at: self.recorded_at, ids }
    }
}
