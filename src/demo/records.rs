//! What every LoopX keeps of a turn: rows in the goal's event log, or a journal. And the goal's store.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::clock::{Clock, line, random_hex};
use super::packet::Occasion;
use super::{DemoHome, Goal};
use crate::digest::FileDigest;

/// One turn's records.
pub(super) struct Records {
    pub stage: DemoHome,
    pub goal: Goal,
    pub agent_id: String,
    pub turn_id: String,
    pub todo_id: Value,
}

/// How far a heartbeat gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heartbeat {
    Settled,
    /// It ends after its writeback, and before its spend.
    WrittenBack,
    /// Codex cuts its packet, and it ends with nothing settled.
    Cut,
    /// It is told to settle an earlier turn, and does not.
    HeldUp,
}

/// How a `loopx turn run-once` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunOnce {
    Committed,
    Failed,
    /// Its journal stays in progress, locked by the process with this id.
    HeldBy(u32),
}

impl Records {
    pub fn guard_row(&self, clock: Clock, event_id: &str, heartbeat: Heartbeat) -> io::Result<()> {
        let (status, todo_id) = match heartbeat {
            Heartbeat::HeldUp => ("unsettled_host_turn_recovery", &Value::Null),
            _ => ("normal_run", &self.todo_id),
        };
        let details = json!({
            "closeout_required": !todo_id.is_null(),
            "ok": true,
            "quota_command": "should-run",
            "should_run": true,
            "todo_id": todo_id,
            "turn_instance_id": self.turn_id,
        });
        self.append(clock, &self.row(clock, event_id, "quota_should_run", status, details))
    }

    /// The rows that follow the guard's.
    pub fn settlement(&self, clock: Clock, heartbeat: Heartbeat) -> io::Result<()> {
        let row = |kind, status| self.row(clock, &random_hex(16), kind, status, json!({"todo_id": self.todo_id}));
        match heartbeat {
            Heartbeat::Settled => {
                self.append(clock, &[row("refresh_state", "appended"), row("quota_spend", "spend-slot")].concat())
            }
            Heartbeat::WrittenBack => self.append(clock, &row("refresh_state", "appended")),
            Heartbeat::Cut | Heartbeat::HeldUp => Ok(()),
        }
    }

    fn row(&self, clock: Clock, event_id: &str, kind: &str, status: &str, details: Value) -> Vec<u8> {
        line(&json!({
            "agent_id": self.agent_id,
            "details": details,
            "event_id": event_id,
            "event_kind": kind,
            "goal_id": self.goal.id(),
            "recorded_at": clock.micros(),
            "run_id": self.turn_id,
            "schema_version": "loopx_rollout_event_v0",
            "status": status,
        }))
    }

    fn append(&self, clock: Clock, rows: &[u8]) -> io::Result<()> {
        clock.append(&self.stage.event_log(self.goal), rows)
    }

    fn key(&self) -> String {
        FileDigest::of(format!("{} {}", self.goal.id(), self.turn_id)).hex()
    }

    fn envelope(&self, packet: &Value) -> Value {
        json!({
            "schema_version": "loopx_turn_envelope_v0",
            "agent_id": self.agent_id,
            "action": {"selected_todo": packet["selected_todo"]},
            "work_context": packet["interaction_contract"]["agent_channel"]["work_context"],
        })
    }

    /// What `run-once` gives its host.
    pub fn prompt(&self, packet: &Value) -> String {
        let request = json!({
            "schema_version": "loopx_turn_host_request_v0",
            "turn_envelope": self.envelope(packet),
            "turn_key": format!("sha256:{}", self.key()),
        });
        format!("Do one step of this Turn, and answer with its typed result.\n{request}")
    }

    pub fn journal(&self, clock: Clock, packet: &Value, end: RunOnce) -> io::Result<()> {
        let phases = ["host_execute", "typed_result", "validation", "durable_writeback", "quota_spend"];
        let (status, completed, reason) = match end {
            RunOnce::Committed => ("committed", phases.len(), None),
            RunOnce::Failed => ("failed", 2, Some("independent task validation command returned non-zero")),
            RunOnce::HeldBy(_) => ("in_progress", 0, None),
        };
        let journal = json!({
            "schema_version": "loopx_turn_journal_v0",
            "goal_id": self.goal.id(),
            "turn_key": format!("sha256:{}", self.key()),
            "status": status,
            "reason": reason,
            "completed_phases": phases[..completed],
            "plan": {
                "host": {"kind": "codex-cli"},
                "transaction": {"turn_instance_id": self.turn_id},
                "turn_envelope": self.envelope(packet),
            },
        });
        let directory = self.stage.event_log(self.goal).with_file_name("turns");
        std::fs::create_dir_all(&directory)?;
        if let RunOnce::HeldBy(process) = end {
            let lock = json!({"acquired_at": clock.micros(), "host": crate::fs::write::host_name(), "pid": process});
            clock.publish(&directory.join(format!("{}.json.lock", self.key())), &line(&lock))?;
        }
        clock.publish(&directory.join(format!("{}.json", self.key())), &line(&journal))
    }
}

/// Writes the goal's Todos and requirements as LoopX's File store holds them.
pub(super) fn write_store(root: &str, goal: Goal) -> io::Result<()> {
    let (brief, turn) = (goal.brief(), super::packet::AFTERTHOUGHT_TURN);
    let occasion = Occasion { brief, agent_id: "", root, registry: "", turn, turn_id: "", recorded_at: "" };
    let name = format!("authority/file-v0/authority-store-{}.json", &FileDigest::of(goal.id()).hex()[..16]);
    let store = json!({"schema_version": "loopx_file_authority_store_v1", "head": occasion.stored_state()});
    super::write_file(&Path::new(root).join(name), &format!("{store}\n"))
}
