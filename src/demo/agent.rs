//! One simulated Codex session, and the things that can happen to it.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;

use super::guard::Guard;
use super::packet::{ADDED_REQUIREMENT_TURN, OUTCOMES};
use super::turn::Turn;
use super::{CodexTranscript, DemoHome, Goal, Heartbeat, Response, RunOnce};
use crate::model::Mode;

const HEARTBEAT_PROMPT: &str = "Heartbeat: ask LoopX what to do, and do one step of it.";

/// In tokens: what LoopX asks operators to allow.
pub(super) const OUTPUT_LIMIT: usize = 20_000;

/// How long a command runs, in simulated time.
const COMMAND_TIME: Duration = Duration::from_millis(900);

/// How long the work between a guard and its settlement takes, at least.
const WORK: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct Agent {
    home: DemoHome,
    goal: Goal,
    guard: Guard,
    transcript: CodexTranscript,
    turns: usize,
}

impl DemoHome {
    /// Opens a Codex session in the goal's project. It gets a journal if that project has hooks.
    pub fn start(&self, goal: Goal, agent_id: &str) -> anyhow::Result<Agent> {
        let home = self.with_clock(self.clock.fork());
        let session = home.session(&home.clock.uuid(), goal.id(), agent_id, &home.workspace(goal));
        let transcript = CodexTranscript::begin(&home, &session.id, &session.cwd, None)?;
        let mut guard = Guard { session, store: home.store(), has_hooks: home.hooks_file(goal).exists(), view: None };
        guard.reset()?;
        Ok(Agent { home, goal, guard, transcript, turns: 0 })
    }
}

impl Agent {
    pub fn session_id(&self) -> &str {
        &self.guard.session.id
    }

    pub fn transcript(&self) -> &Path {
        self.transcript.path()
    }

    /// Moves a session that began [in the past](DemoHome::ago) on by `duration`. It never sleeps.
    pub fn wait(&mut self, duration: Duration) {
        self.home.clock.advance(duration);
    }

    /// How far in the past it is.
    pub(super) fn time_ago(&self) -> Duration {
        self.home.clock.now().duration_until(jiff::Timestamp::now()).unsigned_abs()
    }

    /// From here on, the session acts in real time.
    pub fn catch_up(&mut self) {
        self.home.clock.catch_up();
    }

    /// Takes a turn: asks the guard, reads what it needs of the answer, and settles.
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
        let mut turn = self.next_turn();
        self.transcript.start_turn(&self.guard.session.cwd, HEARTBEAT_PROMPT);
        let limit = if heartbeat == Heartbeat::Cut { OUTPUT_LIMIT / 2 } else { OUTPUT_LIMIT };
        self.call(&turn.guard_command(&["--registry", &self.home.registry(self.goal)], &["--codex-app"]), limit);
        self.transcript.flush()?;
        self.wait(Duration::from_millis(700));
        let mut packet = turn.decide(self.goal, self.turns);
        turn.write_guard_row(heartbeat)?;
        if heartbeat == Heartbeat::HeldUp {
            packet["effective_action"] = "unsettled_host_turn_recovery".into();
            packet["heartbeat_receipt"]["closeout_required"] = false.into();
        }
        edit(&mut packet);
        let response = if self.goal.has_delivery() { self.guard.answer(packet)? } else { Response::inline(&packet) };
        self.wait(COMMAND_TIME);
        self.transcript.output(0, &response.printed);
        match response.mode {
            Mode::Inline => {}
            // It keeps the requirements that it has read, until a delta brings a new one.
            Mode::Delta if self.turns != ADDED_REQUIREMENT_TURN => self.read(&["/selected_todo"])?,
            _ => self.read(&["/selected_todo", OUTCOMES])?,
        }
        self.work();
        turn.write_settlement(heartbeat)?;
        self.transcript.end_turn()?;
        Ok(response)
    }

    /// Takes a turn that `loopx turn run-once` starts.
    pub fn run_once(&mut self, end: RunOnce) -> anyhow::Result<()> {
        let mut turn = self.next_turn();
        let packet = turn.decide(self.goal, self.turns);
        self.transcript.start_turn(&self.guard.session.cwd, &turn.prompt(&packet));
        if let RunOnce::HeldBy(_) = end {
            self.transcript.flush()?;
        } else {
            self.work();
            self.transcript.end_turn()?;
        }
        Ok(turn.write_journal(&packet, end)?)
    }

    /// Codex replaces the model's history with a summary.
    pub fn compact(&mut self) -> anyhow::Result<()> {
        self.guard.reset()?;
        Ok(self.transcript.compact()?)
    }

    /// The operator stops a turn.
    pub fn interrupt(&mut self) -> anyhow::Result<()> {
        self.transcript.start_turn(&self.guard.session.cwd, HEARTBEAT_PROMPT);
        self.guard.reset()?;
        Ok(self.transcript.abort_turn()?)
    }

    /// The agent selects a field that the latest view does not have.
    pub fn fail_read(&mut self) -> anyhow::Result<()> {
        self.read(&["/selected_todo/deadline"])?;
        Ok(self.transcript.flush()?)
    }

    /// A formatter indents the latest view: the same value, in other bytes.
    pub fn tamper(&mut self) -> anyhow::Result<()> {
        let view = self.guard.view.as_ref().context("there is no view to tamper with yet")?;
        let value: Value = crate::json::from_bytes(&std::fs::read(&view.path)?)?;
        Ok(self.home.clock.publish(&view.path, format!("{value:#}\n").as_bytes())?)
    }

    fn next_turn(&mut self) -> Turn {
        self.turns += 1;
        self.home.next_turn(self.goal, &self.guard.session.agent_id)
    }

    fn work(&mut self) {
        self.wait(WORK + WORK.mul_f64(fastrand::f64() / 4.0));
    }

    fn call(&mut self, command: &str, output_limit: usize) {
        self.transcript.call(command, &self.guard.session.cwd, Some(output_limit));
        self.transcript.count_tokens();
    }

    /// Selects from the latest view. A refusal resets the epoch, as LoopX's hook does.
    fn read(&mut self, pointers: &[&str]) -> anyhow::Result<()> {
        let view = self.guard.view.as_ref().context("there is no view to read yet")?;
        let (command, reply) = (view.read_command(pointers), view.read(pointers));
        self.call(&command, OUTPUT_LIMIT);
        self.wait(COMMAND_TIME);
        self.transcript.output(reply.refused.is_some().into(), &reply.text);
        if reply.refused.is_some() {
            self.guard.reset()?;
        }
        Ok(())
    }
}
