//! What every LoopX keeps of a turn: rows in the goal's event log, or a journal.

use std::io;

use serde_json::{Value, json};

use super::packet::Packet;
use super::{DemoHome, Goal, line, random_hex};
use crate::digest::FileDigest;
use crate::loopx::turns::EVENT_LOG;
use crate::text::shell_command;

pub struct Turn {
    pub(super) home: DemoHome,
    goal_id: String,
    pub(super) agent_id: String,
    pub(super) id: String,
    /// The Todo that the guard picked.
    pub todo_id: Option<String>,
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

impl DemoHome {
    /// Writes nothing yet.
    pub fn turn(&self, goal_id: &str, agent_id: &str, id: String) -> Turn {
        Turn { home: self.clone(), goal_id: goal_id.to_owned(), agent_id: agent_id.to_owned(), id, todo_id: None }
    }
}

impl Turn {
    /// `before` goes before the subcommand, and `flags` after it.
    pub(super) fn guard_command(&self, before: &[&str], flags: &[&str]) -> String {
        let ids = ["--goal-id", &self.goal_id, "--agent-id", &self.agent_id, "--turn-instance-id", &self.id];
        shell_command([&["loopx"], before, &["--format", "json", "quota", "should-run"], flags, &ids].concat())
    }

    /// Picks a Todo, and makes the packet. `number` counts the session's turns from 1.
    pub(super) fn decide(&mut self, goal: Goal, number: usize) -> Value {
        let packet = Packet { goal, turn: self, number }.whole();
        self.todo_id = packet["selected_todo"]["todo_id"].as_str().map(str::to_owned);
        packet
    }

    /// The least that is still a packet.
    pub fn bare_packet(&self) -> Value {
        json!({
            "ok": true,
            "mode": "should-run",
            "goal_id": self.goal_id,
            "heartbeat_receipt": {"turn_instance_id": self.id, "recorded_at": self.home.clock.micros()},
            "agent_identity": {"agent_id": self.agent_id},
        })
    }

    pub fn write_guard_row(&self, heartbeat: Heartbeat) -> io::Result<()> {
        let (status, todo_id) = match heartbeat {
            Heartbeat::HeldUp => ("unsettled_host_turn_recovery", &None),
            _ => ("normal_run", &self.todo_id),
        };
        let details = json!({
            "closeout_required": todo_id.is_some(),
            "ok": true,
            "quota_command": "should-run",
            "should_run": true,
            "todo_id": todo_id,
            "turn_instance_id": self.id,
        });
        self.append(&self.row(&self.event_id(), "quota_should_run", status, details))
    }

    /// The rows that follow the guard's.
    pub fn write_settlement(&self, heartbeat: Heartbeat) -> io::Result<()> {
        let row = |kind, status| self.row(&random_hex(16), kind, status, json!({"todo_id": self.todo_id}));
        match heartbeat {
            Heartbeat::Settled => {
                self.append(&[row("refresh_state", "appended"), row("quota_spend", "spend-slot")].concat())
            }
            Heartbeat::WrittenBack => self.append(&row("refresh_state", "appended")),
            Heartbeat::Cut | Heartbeat::HeldUp => Ok(()),
        }
    }

    fn row(&self, event_id: &str, kind: &str, status: &str, details: Value) -> Vec<u8> {
        line(&json!({
            "agent_id": self.agent_id,
            "details": details,
            "event_id": event_id,
            "event_kind": kind,
            "goal_id": self.goal_id,
            "recorded_at": self.home.clock.micros(),
            "run_id": self.id,
            "schema_version": "loopx_rollout_event_v0",
            "status": status,
        }))
    }

    fn append(&self, rows: &[u8]) -> io::Result<()> {
        self.home.clock.append(&self.home.goal_directory(&self.goal_id).join(EVENT_LOG), rows)?;
        self.home.clock.tick();
        Ok(())
    }

    pub(super) fn event_id(&self) -> String {
        self.key()[..16].to_owned()
    }

    fn key(&self) -> String {
        FileDigest::of(format!("{} {}", self.goal_id, self.id)).hex()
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
    pub(super) fn prompt(&self, packet: &Value) -> String {
        let request = json!({
            "schema_version": "loopx_turn_host_request_v0",
            "turn_envelope": self.envelope(packet),
            "turn_key": format!("sha256:{}", self.key()),
        });
        format!("Do one step of this Turn, and answer with its typed result.\n{request}")
    }

    pub(super) fn write_journal(&self, packet: &Value, end: RunOnce) -> io::Result<()> {
        let phases = ["host_execute", "typed_result", "validation", "durable_writeback", "quota_spend"];
        let (status, completed, reason) = match end {
            RunOnce::Committed => ("committed", phases.len(), None),
            RunOnce::Failed => ("failed", 2, Some("independent task validation command returned non-zero")),
            RunOnce::HeldBy(_) => ("in_progress", 0, None),
        };
        let journal = json!({
            "schema_version": "loopx_turn_journal_v0",
            "goal_id": self.goal_id,
            "turn_key": format!("sha256:{}", self.key()),
            "status": status,
            "reason": reason,
            "completed_phases": phases[..completed],
            "plan": {
                "host": {"kind": "codex-cli"},
                "transaction": {"turn_instance_id": self.id},
                "turn_envelope": self.envelope(packet),
            },
        });
        let (directory, clock) = (self.home.goal_directory(&self.goal_id).join("turns"), &self.home.clock);
        if let RunOnce::HeldBy(process) = end {
            let lock = json!({"acquired_at": clock.micros(), "host": crate::fs::write::host_name(), "pid": process});
            clock.publish(&directory.join(format!("{}.json.lock", self.key())), &line(&lock))?;
        }
        clock.publish(&directory.join(format!("{}.json", self.key())), &line(&journal))
    }
}
