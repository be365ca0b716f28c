//! One simulated Codex session, and the things that can happen to it.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;

use super::clock::Clock;
use super::guard::{Guard, Response};
use super::packet::Occasion;
use super::records::{Heartbeat, Records, RunOnce};
use super::rollout::{OUTPUT_LIMIT, Rollout};
use super::{DemoHome, Goal};
use crate::home::Home;
use crate::loopx::reader::{self, Flags};
use crate::text::shell_command;

/// How long the work between a guard and its settlement takes, at least, in simulated time.
const WORK: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct Agent {
    stage: DemoHome,
    goal: Goal,
    clock: Clock,
    guard: Guard,
    rollout: Rollout,
    turns: usize,
}

impl Agent {
    pub(super) fn start(stage: DemoHome, goal: Goal, agent_id: &str) -> anyhow::Result<Self> {
        let (clock, workspace) = (stage.clock, stage.workspace(goal));
        let mut guard = Guard::new(stage.clone(), goal.id(), agent_id, clock.uuid());
        let rollout = Rollout::begin(&stage.codex_home(), &guard.session_id, &workspace, clock)?;
        if Path::new(&stage.hooks_file(goal)).exists() {
            guard.start_session(clock, workspace)?;
        }
        Ok(Self { stage, goal, clock, guard, rollout, turns: 0 })
    }

    pub fn session_id(&self) -> &str {
        &self.guard.session_id
    }

    pub fn transcript(&self) -> &Path {
        &self.rollout.path
    }

    /// Moves a session that began [in the past](DemoHome::ago) on by `duration`. It never sleeps.
    pub fn wait(&mut self, duration: Duration) {
        self.clock.advance(duration);
    }

    /// How far in the past it is.
    pub(super) fn time_ago(&self) -> Duration {
        self.clock.now().duration_until(jiff::Timestamp::now()).unsigned_abs()
    }

    /// From here on, the session acts in real time.
    pub fn catch_up(&mut self) {
        self.clock = Clock::Present;
    }

    /// Takes a turn: asks the guard, reads the selected todo from the answer, and settles.
    pub fn respond(&mut self) -> anyhow::Result<Response> {
        self.respond_with(|_| {})
    }

    /// Like [`respond`](Self::respond), with the packet as `edit` leaves it.
    pub fn respond_with(&mut self, edit: impl FnOnce(&mut Value)) -> anyhow::Result<Response> {
        self.take_turn(Heartbeat::Settled, edit)
    }

    /// Like [`respond`](Self::respond), but it may not settle.
    pub fn heartbeat(&mut self, heartbeat: Heartbeat) -> anyhow::Result<Response> {
        self.take_turn(heartbeat, |_| {})
    }

    fn take_turn(&mut self, heartbeat: Heartbeat, edit: impl FnOnce(&mut Value)) -> anyhow::Result<Response> {
        let turn_id = self.stage.next_turn_id(self.goal);
        self.rollout.start_turn(self.clock);
        let limit = if heartbeat == Heartbeat::Cut { OUTPUT_LIMIT / 2 } else { OUTPUT_LIMIT };
        let call = self.rollout.call_limited_to(limit, self.clock, &self.guard_command(&turn_id));
        self.rollout.flush(self.clock)?;
        self.wait(Duration::from_millis(700));
        let (mut packet, records) = self.decide(turn_id);
        records.guard_row(
            self.clock,
            packet["heartbeat_receipt"]["event_id"].as_str().unwrap_or_default(),
            heartbeat,
        )?;
        if heartbeat == Heartbeat::HeldUp {
            packet["effective_action"] = "unsettled_host_turn_recovery".into();
            packet["heartbeat_receipt"]["closeout_required"] = false.into();
        }
        edit(&mut packet);
        let response = match self.goal.has_delivery() {
            true => self.guard.answer(self.clock, packet)?,
            false => Response::inline(&packet),
        };
        self.rollout.output(&mut self.clock, &call, 0, &response.printed);
        if response.capture.is_some() {
            self.read("/selected_todo")?;
        }
        self.work();
        records.settlement(self.clock, heartbeat)?;
        self.rollout.end_turn(self.clock)?;
        Ok(response)
    }

    /// Takes a turn that `loopx turn run-once` starts.
    pub fn run_once(&mut self, end: RunOnce) -> anyhow::Result<()> {
        let (packet, records) = self.decide(self.stage.next_turn_id(self.goal));
        self.rollout.start_turn_with(self.clock, &records.prompt(&packet));
        if let RunOnce::HeldBy(_) = end {
            self.rollout.flush(self.clock)?;
        } else {
            self.work();
            self.rollout.end_turn(self.clock)?;
        }
        Ok(records.journal(self.clock, &packet, end)?)
    }

    fn work(&mut self) {
        self.wait(WORK + WORK.mul_f64(fastrand::f64() / 4.0));
    }

    /// Codex replaces the model's history with a summary.
    pub fn compact(&mut self) -> anyhow::Result<()> {
        self.guard.reset(self.clock)?;
        Ok(self.rollout.compacted(self.clock)?)
    }

    /// The operator stops a turn.
    pub fn interrupt(&mut self) -> anyhow::Result<()> {
        self.rollout.start_turn(self.clock);
        self.guard.reset(self.clock)?;
        Ok(self.rollout.aborted(self.clock)?)
    }

    /// The agent selects a field that the latest view does not have.
    pub fn fail_read(&mut self) -> anyhow::Result<()> {
        self.read("/selected_todo/deadline")?;
        Ok(self.rollout.flush(self.clock)?)
    }

    /// A formatter indents the latest view: the same value, in other bytes.
    pub fn tamper(&mut self) -> anyhow::Result<()> {
        let view = self.guard.view.as_ref().context("there is no view to tamper with yet")?;
        let value: Value = crate::json::from_bytes(&std::fs::read(&view.path)?)?;
        Ok(self.clock.publish(&view.path, format!("{value:#}\n").as_bytes())?)
    }

    fn guard_command(&self, turn_id: &str) -> String {
        let registry = self.stage.registry(self.goal);
        let call = ["loopx", "--registry", &registry, "--format", "json", "quota", "should-run", "--codex-app"];
        let ids = ["--goal-id", self.goal.id(), "--agent-id", &self.guard.agent_id, "--turn-instance-id", turn_id];
        shell_command(call.into_iter().chain(ids))
    }

    /// Makes the next turn's packet.
    fn decide(&mut self, turn_id: String) -> (Value, Records) {
        self.turns += 1;
        let occasion = Occasion {
            brief: self.goal.brief(),
            agent_id: &self.guard.agent_id,
            root: &self.stage.root(),
            registry: &self.stage.registry(self.goal),
            turn: self.turns,
            turn_id: &turn_id,
            recorded_at: &self.clock.micros(),
        };
        let (packet, todo_id) = (occasion.packet(), occasion.todo_id());
        let (stage, agent_id) = (self.stage.clone(), self.guard.agent_id.clone());
        (packet, Records { stage, goal: self.goal, agent_id, turn_id, todo_id })
    }

    /// Selects from the latest view with the real reader. A refusal resets the epoch, as LoopX's hook does.
    fn read(&mut self, pointer: &str) -> anyhow::Result<()> {
        let view = self.guard.view.as_ref().context("there is no view to read yet")?;
        let flags = Flags {
            capture_file: Some(view.path.clone()),
            capture_sha256: Some(view.sha256.hex()),
            select: vec![pointer.to_owned()],
            ..Flags::default()
        };
        let call = self.rollout.call(self.clock, &format!("{} --select {pointer}", view.command()));
        let reply = reader::read(&flags, &Home::default());
        self.rollout.output(&mut self.clock, &call, reply.refused.is_some().into(), &reply.text);
        if reply.refused.is_some() {
            self.guard.reset(self.clock)?;
        }
        Ok(())
    }
}
