//! The demo while it is being watched.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Context;
use tempfile::TempDir;

use super::Agent;
use crate::history::History;
use crate::loopx::root::Places;

const STEP: Duration = Duration::from_secs(4);

/// After this many steps the agent slows down, so that a forgotten demo does not fill the disk.
const BRISK_STEPS: u32 = 150;
const SLOW_STEP: Duration = Duration::from_secs(60);

/// Of every so many steps, the third is a compaction and the others are turns.
const CYCLE: u32 = 12;

/// A temporary demo home with an agent at work in it. Dropping it stops the agent and removes the home.
#[derive(Debug)]
pub struct Running {
    places: Places,
    history: History,
    /// The agent stops when this sender is dropped.
    agent: Option<(Sender<()>, JoinHandle<anyhow::Result<()>>)>,
    _home: TempDir,
}

impl Running {
    /// Writes the home before it returns, so a UI should call it from a job.
    pub fn start() -> anyhow::Result<Self> {
        let home = tempfile::Builder::new().prefix("ctxscope-demo-").tempdir();
        let home = home.context("cannot make the demo's temporary directory; set TMPDIR")?;
        let agent = super::write(home.path())?;
        let (stop, stopped) = mpsc::channel();
        Ok(Self {
            places: Places::of_home(home.path()),
            history: History::temporary(),
            agent: Some((stop, std::thread::spawn(move || work(agent, &stopped)))),
            _home: home,
        })
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    /// The demo's own, so that the user's is left alone.
    pub fn history(&self) -> History {
        self.history.clone()
    }
}

fn work(mut agent: Agent, stopped: &Receiver<()>) -> anyhow::Result<()> {
    for step in 1.. {
        let rest = if step <= BRISK_STEPS { STEP } else { SLOW_STEP };
        if stopped.recv_timeout(rest) != Err(RecvTimeoutError::Timeout) {
            break;
        }
        if step % CYCLE == 3 {
            agent.compact()?;
        } else {
            agent.respond()?;
        }
    }
    Ok(())
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some((stop, agent)) = self.agent.take() {
            drop(stop);
            // However it ended, it must have stopped writing before its home is removed.
            let _ = agent.join();
        }
    }
}
