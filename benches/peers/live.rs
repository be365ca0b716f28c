//! The cases on a home that is being watched.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ctxscope::demo::{DemoHome, Goal};
use ctxscope::fs::write::private_directory;
use ctxscope::loopx::journal;
use ctxscope::text::Size;

use crate::bench::{Bench, percentile};
use crate::homes::{self, FEW, FLEET};
use crate::inputs::{self, Input};
use crate::table::{self, Amount, Target};
use crate::terminal::Terminal;

const CHANGES: usize = 20;
const PROMPT: Duration = Duration::from_millis(100);
const IDLE_TIME: Duration = Duration::from_secs(10);

/// A session's first response, made in another home and moved in. Dropping it leaves the cached home as it was.
struct Delivered {
    directories: [PathBuf; 2],
    /// Its agent's id, which only a line about this response can show.
    mark: String,
    /// When the journal's last write made it complete.
    at: Instant,
}

impl Delivered {
    fn new(donor: &DemoHome, home: &Input) -> Result<Self> {
        let mark = format!("{:08x}", fastrand::u32(..));
        let mut agent = donor.start(Goal::LedgerExport, &mark)?;
        let made = agent.respond()?.capture.context("the demo's agent got no capture")?;
        let session_name = journal::directory_digest(agent.session_id()).hex();
        let journal = std::fs::read_to_string(made.with_file_name(&session_name).join(journal::JOURNAL))?;
        let journal = journal.replace(&*donor.home().to_string_lossy(), &home.path.to_string_lossy());

        let capture = home.path.join(made.strip_prefix(donor.home())?);
        let session = capture.with_file_name(session_name);
        std::fs::rename(made, &capture)?;
        private_directory(&session)?;
        let mut draft = tempfile::Builder::new().prefix(".decision-").tempfile_in(&session)?;
        draft.write_all(journal.as_bytes())?;
        let at = Instant::now();
        draft.persist(session.join(journal::JOURNAL))?;
        Ok(Self { directories: [capture, session], mark, at })
    }
}

impl Drop for Delivered {
    fn drop(&mut self) {
        self.directories.iter().for_each(|directory| drop(std::fs::remove_dir_all(directory)));
    }
}

/// The 95th percentile of the time from a response to its line, and the CPU time that each took.
fn follow_changes(mut terminal: Terminal, home: &Input) -> Result<(Duration, Duration)> {
    let beside = tempfile::tempdir_in(home.path.with_file_name(""))?;
    let donor = DemoHome::new(beside.path())?;
    donor.install_hooks(Goal::LedgerExport)?;
    let (mut responses, mut times) = (Vec::new(), Vec::new());
    terminal.settle(Duration::from_millis(300))?;
    let before = terminal.cpu_time()?;
    for _ in 0..CHANGES {
        let response = Delivered::new(&donor, home)?;
        times.push(terminal.wait_for(&response.mark)? - response.at);
        responses.push(response);
        terminal.settle(Duration::from_millis(50))?;
    }
    let work = terminal.cpu_time()?.saturating_sub(before) / CHANGES as u32;
    // Ended first, so that it does not record their removal.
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
    table::limit(&format!("Response to `watch` line, p95, {}", fleet.name), line, PROMPT);
    table::compare(&format!("CPU per response, {}", fleet.name), [work, least_work], &few.name, Target::Within(2.0));
    let mut screen = homes::loaded(bench, &fleet)?;
    screen.send("5")?;
    table::limit(&format!("Response to Live screen, p95, {}", fleet.name), follow_changes(screen, &fleet)?.0, PROMPT);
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
