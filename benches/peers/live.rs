//! The cases on a home that is being watched.

use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use ctxscope::loopx::journal;
use ctxscope::text::Size;
use serde_json::json;

use crate::bench::{Bench, percentile};
use crate::homes::{self, FEW, FLEET};
use crate::inputs::{self, Input};
use crate::table::{self, Amount, Target};
use crate::terminal::Terminal;

const CHANGES: usize = 20;
const PROMPT: Duration = Duration::from_millis(100);
const IDLE_TIME: Duration = Duration::from_secs(10);

/// A session that has just started. Dropping it leaves the cached home as it was.
struct Started {
    directory: PathBuf,
    /// The start of its id, which is what a line about it shows.
    mark: String,
    at: Instant,
}

impl Started {
    /// Publishes a journal as LoopX does, by renaming it into place.
    fn new(home: &Input) -> Result<Self> {
        let mark = format!("{:08x}", fastrand::u32(..));
        let id = format!("{mark}-0000-7000-8000-0000{mark}");
        let directory = homes::captures_directory(home).join(journal::directory_digest(&id).hex());
        std::fs::DirBuilder::new().mode(0o700).create(&directory)?;
        let draft = directory.join(".decision-draft");
        let journal = json!({"session_id": id, "cwd": home.path, "context_epoch": mark.repeat(4)});
        std::fs::write(&draft, format!("{journal}\n"))?;
        std::fs::set_permissions(&draft, std::fs::Permissions::from_mode(0o600))?;
        let at = Instant::now();
        std::fs::rename(draft, directory.join(journal::JOURNAL))?;
        Ok(Self { directory, mark, at })
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.directory);
    }
}

/// The 95th percentile of the time from a change to its line, and the CPU time that each change took.
fn follow_changes(mut terminal: Terminal, home: &Input) -> Result<(Duration, Duration)> {
    let (mut sessions, mut times) = (Vec::new(), Vec::new());
    terminal.settle(Duration::from_millis(300))?;
    let before = terminal.cpu_time()?;
    for _ in 0..CHANGES {
        let session = Started::new(home)?;
        times.push(terminal.wait_for(&session.mark)? - session.at);
        sessions.push(session);
        terminal.settle(Duration::from_millis(50))?;
    }
    let work = terminal.cpu_time()?.saturating_sub(before) / CHANGES as u32;
    // Ended first, so that it does not record the sessions' removal.
    drop(terminal);
    Ok((percentile(times, 95), work))
}

fn watch(bench: &Bench, home: &Input) -> Result<Terminal> {
    let mut terminal = Terminal::start(&homes::on(bench, home, &["watch", "--json"]))?;
    terminal.wait_for("ready")?;
    Ok(terminal)
}

pub fn latency(bench: &Bench) -> Result<()> {
    let (fleet, few) = (inputs::home(bench, FLEET)?, inputs::home(bench, FEW)?);
    let (line, work) = follow_changes(watch(bench, &fleet)?, &fleet)?;
    let (_, least_work) = follow_changes(watch(bench, &few)?, &few)?;
    table::limit(&format!("Journal change to `watch` line, p95, {}", fleet.name), line, PROMPT);
    table::compare(&format!("CPU per change, {}", fleet.name), [work, least_work], &few.name, Target::Within(2.0));
    let mut screen = homes::loaded(bench, &fleet)?;
    screen.send("5")?;
    table::limit(
        &format!("Journal change to Live screen, p95, {}", fleet.name),
        follow_changes(screen, &fleet)?.0,
        PROMPT,
    );
    Ok(())
}

pub fn idle(bench: &Bench) -> Result<()> {
    let home = inputs::home(bench, FLEET)?;
    let mut terminal = homes::loaded(bench, &home)?;
    terminal.settle(Duration::from_secs(1))?;
    let (began, cpu_time, bytes_drawn) = (Instant::now(), terminal.cpu_time()?, terminal.bytes_drawn);
    while let Some(left) = IDLE_TIME.checked_sub(began.elapsed()) {
        terminal.read(left)?;
    }
    let share = terminal.cpu_time()?.saturating_sub(cpu_time).div_duration_f64(began.elapsed());
    table::limit(&format!("Idle CPU, {}", home.name), Amount::Percent(share * 100.0), Amount::Percent(0.1));
    table::limit(&format!("Drawn while idle, {}", home.name), Size(terminal.bytes_drawn - bytes_drawn), Size(0));
    Ok(())
}
