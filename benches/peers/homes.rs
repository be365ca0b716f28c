//! The cases on a home of many captures.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use ctxscope::text::Size;
use itertools::Itertools;
use serde_json::Value;

use crate::bench::{Bench, medians, race, take_turns};
use crate::documents::{FRAME, LINEAR, slowest_key};
use crate::inputs::{self, Input};
use crate::process::Program;
use crate::table::{self, Target};
use crate::terminal::Terminal;

pub const FEW: u64 = 10;
pub const FLEET: u64 = 10_000;

const MEMORY: Size = Size(150_000_000);

/// Long enough for a scan to be taken as over.
const AT_REST: Duration = Duration::from_millis(400);

/// In the tab bar, and so in the first frame.
const FIRST_FRAME: &str = "Sessions";
/// In the table of a session's turns.
const FIRST_ROWS: &str = " KB";

/// In no capture, so that both searchers read every byte and print nothing.
const ABSENT: &str = "XQABSENT";

/// `ctxscope` on `home`. Its history is kept between runs, which is what makes a run warm.
pub fn on(bench: &Bench, home: &Input, arguments: &[&str]) -> Program {
    bench.ours(arguments).arg("--home").arg(&home.path).may_answer_no()
}

/// The UI on `home`, once it has read everything.
pub fn loaded(bench: &Bench, home: &Input) -> Result<Terminal> {
    let mut terminal = Terminal::start(&on(bench, home, &[]))?;
    terminal.wait_for(FIRST_ROWS)?;
    terminal.settle(AT_REST)?;
    Ok(terminal)
}

fn captures_directory(home: &Input) -> PathBuf {
    home.path.join(".loopx/context-delivery")
}

fn frame_and_rows(program: &Program) -> Result<(Duration, Duration)> {
    let mut terminal = Terminal::start(program)?;
    Ok((terminal.time_to(FIRST_FRAME)?, terminal.time_to(FIRST_ROWS)?))
}

pub fn first_frame(bench: &Bench) -> Result<()> {
    let homes = [inputs::home(bench, FLEET)?, inputs::home(bench, FEW)?];
    let [fleet, few] = &homes;
    let samples = take_turns(homes.each_ref().map(|home| on(bench, home, &["--no-history"])), frame_and_rows)?;
    let work = |what| format!("Sessions screen, {what}, {}", fleet.name);
    table::compare(&work("first frame"), medians(&samples, |it| it.0), &few.name, Target::Within(2.0));
    table::record(&work("first rows without history"), medians(&samples, |it| it.1)[0]);
    table::limit(&work("peak memory"), loaded(bench, fleet)?.peak_memory()?, MEMORY);
    Ok(())
}

fn find_in(bench: &Bench, home: &Input) -> Result<Program> {
    Ok(bench.peer("find")?.arg(&home.path).args(["-type", "f", "-printf", "%s %T@\n"]))
}

pub fn listings(bench: &Bench) -> Result<()> {
    let home = inputs::home(bench, FLEET)?;
    for command in ["sessions", "doctor"] {
        let times = race([on(bench, &home, &[command]), find_in(bench, &home)?])?;
        table::compare(&format!("`{command}`, warm, {}", home.name), times, "find", Target::Within(3.0));
    }
    Ok(())
}

pub fn five_fleets(bench: &Bench) -> Result<()> {
    let home = inputs::home(bench, 5 * FLEET)?;
    let (doctor, find) = (on(bench, &home, &["doctor"]), find_in(bench, &home)?);
    let work = |what| format!("{what}, warm, {}", home.name);
    table::compare(&work("`doctor`"), race([doctor.clone(), find.clone()])?, "find", Target::Within(2.0));
    table::limit(&work("`doctor`, peak memory"), doctor.peak_memory()?, MEMORY);
    let read_everything = || {
        let mut terminal = loaded(bench, &home)?;
        terminal.time_to(FIRST_ROWS)
    };
    let contenders: [&dyn Fn() -> Result<Duration>; 2] = [&read_everything, &|| find.time()];
    let times = medians(&take_turns(contenders, |run| run())?, |time| *time);
    table::compare(&work("Sessions screen, last frame"), times, "find", Target::Within(2.0));
    table::limit(&work("Sessions screen, peak memory"), loaded(bench, &home)?.peak_memory()?, MEMORY);
    Ok(())
}

pub fn verify(bench: &Bench) -> Result<()> {
    let (openssl, xargs) = (bench.peer("openssl")?, bench.peer("xargs")?);
    let home = inputs::home(bench, FLEET)?;
    let report: Value = serde_json::from_slice(&on(bench, &home, &["verify", "--json"]).output()?)?;
    let hashed = report["checks"].as_array().into_iter().flatten().filter(|check| check["status"] == "matches");
    let paths = hashed.filter_map(|check| check["path"].as_str()).unique().collect_vec();
    ensure!(!paths.is_empty(), "verify checked no file");
    let list = bench.cache.join("verified-files");
    std::fs::write(&list, paths.join("\0"))?;
    let cores = std::thread::available_parallelism()?.to_string();
    let xargs = xargs.args(["-0", "-n", "500", "-P", &cores, "-a"]).arg(list);
    let contenders = [on(bench, &home, &["verify"]), xargs.args(openssl.words).args(["dgst", "-sha256"])];
    let peer = format!("openssl on {cores} cores");
    let first = medians(&take_turns(contenders.clone(), Program::first_cost)?, |cost| cost.wall);
    table::compare(&format!("First `verify`, {}", home.name), first, &peer, Target::Within(1.5));
    table::compare(&format!("`verify`, {}", home.name), race(contenders)?, &peer, Target::Within(2.0));
    Ok(())
}

pub fn grep(bench: &Bench) -> Result<()> {
    let ripgrep = bench.peer("rg")?.args(["--no-ignore", "--fixed-strings", ABSENT]).may_answer_no();
    let home = inputs::home(bench, FLEET)?;
    let times = race([on(bench, &home, &["grep", ABSENT]), ripgrep.arg(captures_directory(&home))])?;
    table::compare(&format!("`grep`, {}", home.name), times, "ripgrep", Target::Within(2.0));
    Ok(())
}

pub fn keys(bench: &Bench) -> Result<()> {
    let home = inputs::home(bench, FLEET)?;
    let mut terminal = loaded(bench, &home)?;
    for (tab, screen) in
        [("1", "Sessions"), ("3", "Changes"), ("4", "Doctor"), ("5", "Live"), ("6", "Preference"), ("7", "Sources")]
    {
        let slowest = slowest_key(&mut terminal, &["2", tab, "j", "G", "\t", "g"])?;
        table::limit(&format!("Slowest key, {screen}, {}", home.name), slowest, FRAME);
    }
    Ok(())
}

pub fn scaling(bench: &Bench) -> Result<()> {
    let homes = [inputs::home(bench, FLEET)?, inputs::home(bench, FLEET / 10)?];
    for command in
        [&["sessions", "--no-history"][..], &["sessions"], &["doctor"], &["verify"], &["grep", ABSENT], &["usage"]]
    {
        let times = race(homes.each_ref().map(|home| on(bench, home, command)))?;
        let name = command.iter().filter(|word| **word != ABSENT).join(" ");
        table::compare(&format!("`{name}` at 10x, {}", homes[0].name), times, &homes[1].name, LINEAR);
    }
    Ok(())
}
