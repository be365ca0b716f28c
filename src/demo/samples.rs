//! The homes that `ctxscope demo` writes.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;

use super::{Agent, DemoHome, Goal, Heartbeat, RunOnce, sources};
use crate::loopx::preference::Switch;

const HEARTBEAT: Duration = Duration::from_mins(5);

/// In a fleet, Codex compacts a session after this many turns.
const TURNS_PER_EPOCH: u32 = 40;

/// In a fleet with faults, the first few of every so many sessions have one.
const FAULT_CYCLE: u32 = 20;

/// Writes six sessions of the last hours: a healthy one, one with a compaction, one without hooks, one whose baseline
/// was tampered with, a stuck one on LoopX 2.1.1, and one of Claude Code. Returns the healthy one, to be carried on.
pub fn write(directory: &Path) -> anyhow::Result<Agent> {
    let home =
        prepare(directory, &[Goal::LedgerExport, Goal::SearchIndex, Goal::PhotoSync], HEARTBEAT * 60, Switch::On)?;
    let start = |goal, agent_id, minutes_ago| home.ago(Duration::from_mins(minutes_ago)).start(goal, agent_id);

    take_turns(&mut start(Goal::DocsSite, "doc-writer", 190)?, 4)?;

    let mut stuck = start(Goal::InvoiceMailer, "codex-night", 170)?;
    take_turns(&mut stuck, 3)?;
    Fault::Stuck.apply_to(&mut stuck)?;

    let mut claude = home.ago(Duration::from_mins(130)).start_claude_code(Goal::InvoiceMailer, "claude-day");
    claude.respond_reading_copy()?;
    claude.wait(HEARTBEAT);
    claude.respond_with_sub_agent()?;
    claude.wait(HEARTBEAT);
    claude.transcript.compact()?;
    claude.respond()?;

    let mut tampered = start(Goal::PhotoSync, "codex-mobile", 135)?;
    take_turns(&mut tampered, 2)?;
    tampered.tamper()?;
    take_turns(&mut tampered, 2)?;

    let mut compacted = start(Goal::SearchIndex, "codex-backend", 80)?;
    take_turns(&mut compacted, 4)?;
    compacted.compact()?;
    take_turns(&mut compacted, 3)?;

    let mut healthy = start(Goal::LedgerExport, "codex-main", 34)?;
    take_turns(&mut healthy, 6)?;
    healthy.catch_up();
    Ok(healthy)
}

/// Many sessions that end about now.
#[derive(Clone, Copy, Debug)]
pub struct Fleet {
    pub sessions: u32,
    /// The healthy turns of each. Each leaves one capture, unless the preference is off.
    pub turns: u32,
    /// Spreads the turns over so many days, with the preference off for the first half of them.
    pub days: Option<u32>,
    pub has_faults: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Stuck,
    Failing,
    Unspent,
    Tampered,
}

impl Fleet {
    pub fn write(self, directory: &Path) -> anyhow::Result<()> {
        let pause = self.days.map_or(HEARTBEAT, |days| HEARTBEAT.max(Duration::from_hours(24) * days / self.turns));
        // Turns run a little over their pause, and a fault takes a few more.
        let spare = if self.has_faults { HEARTBEAT * 4 } else { Duration::ZERO };
        let turn = pause + Duration::from_secs(50);
        // Sessions start a minute apart. Over days they keep in step, as the preference changes for all at once.
        let gap = if self.days.is_some() { pause / 4 / self.sessions } else { HEARTBEAT / 5 };
        let began = |later_sessions: u32| turn * self.turns + spare + gap * later_sessions;
        let first = began(self.sessions) + HEARTBEAT;
        let home = prepare(directory, &Goal::ALL, first, if self.days.is_some() { Switch::Off } else { Switch::On })?;
        let start = |index: u32| {
            let goal = match self.fault(index) {
                Some(Fault::Stuck | Fault::Failing) => Goal::InvoiceMailer,
                _ => Goal::ALL[index as usize % Goal::ALL.len()],
            };
            home.ago(began(self.sessions - index)).start(goal, &format!("worker-{:03}", index + 1))
        };
        let mut agents: Vec<_> = (0..self.sessions).into_par_iter().map(start).collect::<anyhow::Result<_>>()?;
        let mut first_on = 0;
        if self.days.is_some() {
            first_on = self.turns / 2;
            self.take_turns(&mut agents, 0..first_on, pause)?;
            let latest = agents.iter().map(Agent::time_ago).min().unwrap_or(first);
            home.ago(latest).save_preference(Switch::On)?;
        }
        self.take_turns(&mut agents, first_on..self.turns, pause)?;
        for (index, agent) in (0..).zip(&mut agents) {
            if let Some(fault) = self.fault(index) {
                fault.apply_to(agent)?;
            }
        }
        Ok(())
    }

    fn fault(self, index: u32) -> Option<Fault> {
        let faults = [Fault::Stuck, Fault::Failing, Fault::Unspent, Fault::Tampered];
        if self.has_faults { faults.get((index % FAULT_CYCLE) as usize).copied() } else { None }
    }

    fn take_turns(self, agents: &mut [Agent], turns: Range<u32>, pause: Duration) -> anyhow::Result<()> {
        agents.par_iter_mut().enumerate().try_for_each(|(index, agent)| {
            for turn in turns.clone() {
                if turn > 0 && turn % TURNS_PER_EPOCH == 0 {
                    agent.compact()?;
                }
                wait_about(pause, agent);
                match self.fault(index as u32) {
                    Some(Fault::Failing) => agent.run_once(RunOnce::Committed)?,
                    _ => drop(agent.respond()?),
                }
            }
            Ok(())
        })
    }
}

impl Fault {
    fn apply_to(self, agent: &mut Agent) -> anyhow::Result<()> {
        let heartbeats: &[Heartbeat] = match self {
            Self::Stuck => &[Heartbeat::Cut, Heartbeat::HeldUp, Heartbeat::HeldUp],
            Self::Unspent => &[Heartbeat::WrittenBack],
            Self::Tampered => return agent.tamper(),
            Self::Failing => {
                for _ in 0..3 {
                    wait_about(HEARTBEAT, agent);
                    agent.run_once(RunOnce::Failed)?;
                }
                return Ok(());
            }
        };
        for heartbeat in heartbeats {
            wait_about(HEARTBEAT, agent);
            agent.heartbeat(*heartbeat)?;
        }
        Ok(())
    }
}

/// No scheduler is exact.
fn wait_about(pause: Duration, agent: &mut Agent) {
    agent.wait(pause + Duration::from_secs(fastrand::u64(..20)));
}

/// A machine that was set up `ago`, with hooks in the projects of `hooked`.
fn prepare(directory: &Path, hooked: &[Goal], ago: Duration, preference: Switch) -> anyhow::Result<DemoHome> {
    let home = DemoHome::new(directory)?.ago(ago);
    for goal in hooked {
        home.install_hooks(*goal)?;
    }
    home.save_preference(preference)?;
    sources::write(home.home())?;
    Ok(home)
}

fn take_turns(agent: &mut Agent, count: u32) -> anyhow::Result<()> {
    for _ in 0..count {
        wait_about(HEARTBEAT / 2, agent);
        agent.respond()?;
        agent.wait(HEARTBEAT / 2);
    }
    Ok(())
}
