//! One simulated Claude Code session. LoopX prints its whole packets, and the host saves them aside.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::packet::Occasion;
use super::records::{Heartbeat, Records};
use super::{ClaudeTranscript, DemoHome, Goal};
use crate::text::shell_command;

#[derive(Debug)]
pub struct ClaudeAgent {
    pub transcript: ClaudeTranscript,
    stage: DemoHome,
    goal: Goal,
    agent_id: String,
    turns: usize,
}

impl DemoHome {
    /// Opens a Claude Code session in the goal's project.
    pub fn start_claude_code(&self, goal: Goal, agent_id: &str) -> ClaudeAgent {
        let transcript = ClaudeTranscript::begin(&self.home().join(".claude"), self.workspace(goal), self.clock);
        ClaudeAgent { transcript, stage: self.clone(), goal, agent_id: agent_id.to_owned(), turns: 0 }
    }
}

impl ClaudeAgent {
    /// Takes a turn on the packet's preview alone. Returns where the packet was saved.
    pub fn respond(&mut self) -> io::Result<Option<PathBuf>> {
        self.take_turn(|_, _| Ok(()))
    }

    /// Takes a turn, and reads the saved packet first.
    pub fn respond_reading_copy(&mut self) -> io::Result<Option<PathBuf>> {
        self.take_turn(|transcript, saved| saved.map_or(Ok(()), |saved| transcript.read(saved)))
    }

    /// Takes a turn, and leaves its work to a sub-agent.
    pub fn respond_with_sub_agent(&mut self) -> io::Result<Option<PathBuf>> {
        let work = |agent: &mut ClaudeTranscript| agent.bash("make test", "42 passed").map(drop);
        self.take_turn(|transcript, _| transcript.delegate("Run the tests, and say what fails.", work))
    }

    /// Moves a session that began [in the past](DemoHome::ago) on by `duration`.
    pub fn wait(&mut self, duration: Duration) {
        self.transcript.clock.advance(duration);
    }

    fn take_turn(
        &mut self,
        work: impl FnOnce(&mut ClaudeTranscript, Option<&PathBuf>) -> io::Result<()>,
    ) -> io::Result<Option<PathBuf>> {
        self.transcript.prompt("Ask LoopX what to do, and do one step of it.")?;
        let (packet, records) = self.decide();
        let event_id = packet["heartbeat_receipt"]["event_id"].as_str().unwrap_or_default();
        records.guard_row(self.transcript.clock, event_id, Heartbeat::Settled)?;
        let call = ["loopx", "--format", "json", "quota", "should-run", "--goal-id", self.goal.id()];
        let ids = ["--agent-id", &self.agent_id, "--turn-instance-id", &records.turn_id];
        let saved = self.transcript.bash(&shell_command(call.into_iter().chain(ids)), &format!("{packet}\n"))?;
        work(&mut self.transcript, saved.as_ref())?;
        self.wait(Duration::from_secs(20));
        records.settlement(self.transcript.clock, Heartbeat::Settled)?;
        self.transcript.answer("One step is done and written back.")?;
        Ok(saved)
    }

    fn decide(&mut self) -> (Value, Records) {
        self.turns += 1;
        let turn_id = self.stage.next_turn_id(self.goal);
        let occasion = Occasion {
            brief: self.goal.brief(),
            agent_id: &self.agent_id,
            root: &self.stage.root(),
            registry: &self.stage.registry(self.goal),
            turn: self.turns,
            turn_id: &turn_id,
            recorded_at: &self.transcript.clock.micros(),
        };
        let (packet, todo_id) = (occasion.packet(), occasion.todo_id());
        let (stage, agent_id) = (self.stage.clone(), self.agent_id.clone());
        (packet, Records { stage, goal: self.goal, agent_id, turn_id, todo_id })
    }
}
