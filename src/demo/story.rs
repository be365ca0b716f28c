//! The homes that `ctxscope demo` writes.

use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;

use super::{Agent, DemoHome, Goal, sources};
use crate::loopx::preference::Switch;

const HEARTBEAT: Duration = Duration::from_mins(5);

/// In a fleet, Codex compacts a session after this many turns.
const TURNS_PER_EPOCH: u32 = 40;

/// Writes four sessions of the last hours: a healthy one, one with a compaction, one without hooks
/// and one whose baseline was tampered with. Returns the healthy one, to be carried on.
pub fn write(directory: &Path) -> anyhow::Result<Agent> {
    let stage = prepare(directory, &[Goal::LedgerExport, Goal::SearchIndex, Goal::PhotoSync], HEARTBEAT * 60)?;
    let start = |goal, agent_id, minutes_ago| stage.ago(Duration::from_mins(minutes_ago)).start(goal, agent_id);

    take_turns(&mut start(Goal::DocsSite, "doc-writer", 190)?, 4)?;

    let mut tampered = start(Goal::PhotoSync, "codex-mobile", 135)?;
    take_turns(&mut tampered, 2)?;
    tampered.tamper()?;
    take_turns(&mut tampered, 2)?;

    let mut compacted = start(Goal::SearchIndex, "codex-backend", 80)?;
    take_turns(&mut compacted, 4)?;
    compacted.compact()?;
    take_turns(&mut compacted, 3)?;

    let mut healthy = start(Goal::LedgerExport, "codex-main", 32)?;
    take_turns(&mut healthy, 6)?;
    healthy.catch_up();
    Ok(healthy)
}

/// Writes healthy sessions that end about now, with one capture a turn.
pub fn write_fleet(directory: &Path, sessions: u32, turns: u32) -> anyhow::Result<()> {
    // Turns run a little over their heartbeat, and sessions start a minute apart.
    let began = |later_sessions: u32| (HEARTBEAT + Duration::from_secs(30)) * turns + HEARTBEAT / 5 * later_sessions;
    let stage = prepare(directory, &Goal::ALL, began(sessions) + HEARTBEAT)?;
    (0..sessions).into_par_iter().try_for_each(|index| {
        let goal = Goal::ALL[index as usize % Goal::ALL.len()];
        let mut agent = stage.ago(began(sessions - index)).start(goal, &format!("worker-{:03}", index + 1))?;
        for taken in (0..turns).step_by(TURNS_PER_EPOCH as usize) {
            if taken > 0 {
                agent.compact()?;
            }
            take_turns(&mut agent, TURNS_PER_EPOCH.min(turns - taken))?;
        }
        Ok(())
    })
}

/// A machine that was set up `ago`, with hooks in the projects of `hooked`.
fn prepare(directory: &Path, hooked: &[Goal], ago: Duration) -> anyhow::Result<DemoHome> {
    let stage = DemoHome::new(directory)?.ago(ago);
    hooked.iter().try_for_each(|goal| stage.install_hooks(*goal))?;
    stage.save_preference(Switch::On)?;
    sources::write(stage.home())?;
    Ok(stage)
}

fn take_turns(agent: &mut Agent, count: u32) -> anyhow::Result<()> {
    for _ in 0..count {
        // No scheduler is exact.
        agent.wait(HEARTBEAT / 2 + Duration::from_secs(fastrand::u64(..20)));
        agent.respond()?;
        agent.wait(HEARTBEAT / 2);
    }
    Ok(())
}
