//! One simulated Claude Code session. LoopX prints its whole packets, and the host saves them aside.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::claude_transcript::ClaudeTranscript;
use super::{DemoHome, Goal, Heartbeat};

#[derive(Debug)]
pub struct ClaudeAgent {
    pub transcript: ClaudeTranscript,
    home: DemoHome,
    goal: Goal,
    agent_id: String,
    turns: usize,
}

impl DemoHome {
    /// Opens a Claude Code session in the goal's project.
    pub fn start_claude_code(&self, goal: Goal, agent_id: &str) -> ClaudeAgent {
        let home = self.with_clock(self.clock.fork());
        let transcript =
            ClaudeTranscript::begin(&home.home().join(".claude"), home.workspace(goal), home.clock.clone());
        ClaudeAgent { transcript, home, goal, agent_id: agent_id.to_owned(), turns: 0 }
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
        self.home.clock.advance(duration);
    }

    fn take_turn(
        &mut self,
        work: impl FnOnce(&mut ClaudeTranscript, Option<&PathBuf>) -> io::Result<()>,
    ) -> io::Result<Option<PathBuf>> {
        self.transcript.prompt("Ask LoopX what to do, and do one step of it.")?;
        self.turns += 1;
        let mut turn = self.home.next_turn(self.goal, &self.agent_id);
        let packet = turn.decide(self.goal, self.turns);
        turn.write_guard_row(Heartbeat::Settled)?;
        let saved = self.transcript.bash(&turn.guard_command(&[], &[]), &format!("{packet}\n"))?;
        work(&mut self.transcript, saved.as_ref())?;
        self.wait(Duration::from_secs(20));
        turn.write_settlement(Heartbeat::Settled)?;
        self.transcript.answer("One step is done and written back.")?;
        Ok(saved)
    }
}
