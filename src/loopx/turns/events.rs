//! A goal's event log, which has a row for each guard call even when nothing else is saved.

use jiff::Timestamp;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::lines::Line;
use crate::loopx::capture::Packet;
use crate::text::as_name;

/// In a goal's directory. Despite its name it is no Codex rollout.
pub const EVENT_LOG: &str = "rollout-event-log.jsonl";
const GUARD_EVENT: &str = "quota_should_run";

/// The row of one guard call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The first token of its pointer.
    pub record: u64,
    pub at: Timestamp,
    /// The turn id is absent when the guard was asked without one.
    pub ids: Packet,
}

/// What has been read of one log. It is only appended to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventLog {
    pub receipts: Vec<Receipt>,
    pub broken_lines: usize,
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

impl EventLog {
    pub fn add(&mut self, line: &Line<'_>) {
        if memmem::find(line.text, GUARD_EVENT.as_bytes()).is_none() {
            self.broken_lines += usize::from(!line.text.starts_with(b"{") || !line.text.ends_with(b"}"));
            return;
        }
        match serde_json::from_slice::<Row>(line.text) {
            Ok(row) if row.event_kind == GUARD_EVENT => self.receipts.push(row.receipt(line.position.record)),
            Ok(_) => {}
            Err(_) => self.broken_lines += 1,
        }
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
