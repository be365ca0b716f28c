//! The cases on one large file.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use ctxscope::digest::FileDigest;
use ctxscope::text::Size;

use crate::bench::{Bench, medians, percentile, race, take_turns};
use crate::inputs::{self, EDIT, FIRST, Input, LAST, LAST_POINTER, NEEDLE};
use crate::process::Program;
use crate::table::{self, LEVEL, Target};
use crate::terminal::Terminal;

const SMALL: u64 = 300_000;
const MEDIUM: u64 = 6_000_000;
const LARGE: u64 = 64_000_000;
const LOG: u64 = 1_000_000_000;
const ROLLOUT: u64 = 1_000_000_000;

pub const FRAME: Duration = Duration::from_millis(16);
pub const LINEAR: Target = Target::Within(12.0);

/// One sitting with a viewer. The first two times are from its launch.
struct Viewing {
    first_frame: Duration,
    last_row: Duration,
    memory: Size,
    search: Duration,
}

fn view(viewer: &Program) -> Result<Viewing> {
    let mut terminal = Terminal::start(viewer)?;
    let first_frame = terminal.time_to(FIRST)?;
    ensure!(!terminal.shows(LAST), "the last row is in the first frame");
    terminal.send("G")?;
    let last_row = terminal.time_to(LAST)?;
    let memory = terminal.peak_memory()?;
    terminal.send("g")?;
    terminal.wait_for(FIRST)?;
    terminal.send("/")?;
    terminal.settle(Duration::from_millis(30))?;
    ensure!(!terminal.shows(LAST), "the last row is still shown");
    // We search as the word is typed and jless on Enter, so the clock covers both.
    let typed = terminal.send(&format!("{NEEDLE}\r"))?;
    Ok(Viewing { first_frame, last_row, memory, search: terminal.wait_for(LAST)? - typed })
}

pub fn viewer(bench: &Bench) -> Result<()> {
    let jless = bench.peer("jless")?;
    for (Input { path, name }, target, is_large) in [
        (inputs::capture(bench, SMALL)?, LEVEL, false),
        (inputs::capture(bench, MEDIUM)?, Target::Better(3.0), false),
        (inputs::capture(bench, LARGE)?, Target::Better(10.0), true),
        (inputs::many_items(bench)?, Target::Better(10.0), true),
    ] {
        let samples = take_turns([bench.ours([&path]), jless.clone().arg(&path)], view)?;
        table::compare(&format!("First frame, {name}"), medians(&samples, |it| it.first_frame), "jless", target);
        if is_large {
            let twice = Target::Better(2.0);
            table::compare(&format!("Last row reached, {name}"), medians(&samples, |it| it.last_row), "jless", twice);
            table::compare(&format!("Peak memory there, {name}"), medians(&samples, |it| it.memory), "jless", twice);
            table::compare(&format!("Search, {name}"), medians(&samples, |it| it.search), "jless", LEVEL);
        }
    }
    Ok(())
}

fn jaq(bench: &Bench, input: &Input) -> Result<Program> {
    bench.peer("jaq")?.arg(LAST_POINTER.replace('/', ".")).arg(&input.path).printing(LAST)
}

pub fn get(bench: &Bench) -> Result<()> {
    for input in [inputs::capture(bench, MEDIUM)?, inputs::capture(bench, LARGE)?, inputs::many_items(bench)?] {
        let ours = bench.ours(["get"]).arg(&input.path).arg(LAST_POINTER).printing(LAST)?;
        table::compare(
            &format!("`get`, {}", input.name),
            race([ours, jaq(bench, &input)?])?,
            "jaq",
            Target::Better(2.0),
        );
    }
    Ok(())
}

pub fn read(bench: &Bench) -> Result<()> {
    let input = inputs::capture(bench, SMALL)?;
    let digest = FileDigest::of(std::fs::read(&input.path)?).hex();
    let ours = bench.ours(["read", "--select", LAST_POINTER, "--capture-sha256", &digest, "--capture-file"]);
    let times = race([ours.arg(&input.path).printing(LAST)?, jaq(bench, &input)?])?;
    table::compare(&format!("`read --select`, {}", input.name), times, "jaq", Target::Within(1.5));
    Ok(())
}

pub fn diff(bench: &Bench) -> Result<()> {
    let peer = bench.peer("diff")?;
    let (before, after) = (inputs::capture(bench, LARGE)?, inputs::edited_capture(bench, LARGE)?);
    let on_both = |program: Program| program.args([&before.path, &after.path]).may_answer_no().printing(EDIT);
    let times = race([on_both(bench.ours(["diff"]))?, on_both(peer)?])?;
    table::compare(&format!("`diff`, {}, one word changed", before.name), times, "diff", Target::Within(1.0));
    Ok(())
}

pub fn shuffled(bench: &Bench) -> Result<()> {
    let (before, after) = (inputs::many_items(bench)?, inputs::shuffled_items(bench)?);
    let digest_both =
        || Ok(bench.ours(["digest"]).arg(&before.path).time()? + bench.ours(["digest"]).arg(&after.path).time()?);
    for (command, expected) in [(&["diff"][..], "from position"), (&["delta", "make"], "items")] {
        let ours = bench.ours(command).args([&before.path, &after.path]).may_answer_no().printing(expected)?;
        let contenders: [&dyn Fn() -> Result<Duration>; 2] = [&|| ours.time(), &digest_both];
        let times = medians(&take_turns(contenders, |run| run())?, |time| *time);
        let work = format!("`{}`, {} shuffled", command.join(" "), before.name);
        table::compare(&work, times, "`digest` of both", Target::Within(3.0));
    }
    Ok(())
}

pub fn lines(bench: &Bench) -> Result<()> {
    let Input { path, name } = inputs::log(bench, LOG)?;
    let (most_memory, twice) = (Size(48_000_000), Target::Better(2.0));
    let records = BufReader::new(File::open(&path)?).split(b'\n').count();
    let get = bench.ours(["get"]).arg(&path).arg(format!("/{}/mark", records - 1)).printing(LAST)?;
    table::limit(&format!("`get` peak memory, {name}"), get.peak_memory()?, most_memory);

    let view_last = |viewer: &Program| {
        let mut terminal = Terminal::start(viewer)?;
        terminal.wait_for(FIRST)?;
        terminal.send("G")?;
        anyhow::Ok((terminal.time_to(LAST)?, terminal))
    };
    let viewer = bench.ours([&path]);
    let (_, mut terminal) = view_last(&viewer)?;
    terminal.send(&format!("g/{NEEDLE}\r"))?;
    terminal.wait_for("match 1 of 1")?;
    terminal.settle(Duration::from_millis(300))?;
    table::limit(&format!("Viewer's peak memory after a search, {name}"), terminal.peak_memory()?, most_memory);
    let cost = growth_cost(&mut terminal, &path)?;
    table::limit(&format!("Read by the viewer for one more record, {name}"), cost, Size(1_000_000));
    drop(terminal);

    let lnav = bench.peer("lnav")?.arg(&path);
    // lnav remembers a file in its home, so each run gets a new one.
    let last_in_lnav = || {
        let (home, mut lnav) = (tempfile::tempdir()?, lnav.clone());
        lnav.home = home.path().to_owned();
        Ok(view_last(&lnav)?.0)
    };
    let ours: [(&str, &dyn Fn() -> Result<Duration>); 2] =
        [("Viewer", &|| Ok(view_last(&viewer)?.0)), ("`get`", &|| get.time())];
    for (what, ours) in ours {
        let times = medians(&take_turns([ours, &last_in_lnav], |run| run())?, |time| *time);
        table::compare(&format!("{what}, last record, {name}"), times, "lnav", twice);
    }
    Ok(())
}

/// Adds a record that matches the viewer's search, and takes it off again.
fn growth_cost(viewer: &mut Terminal, path: &Path) -> Result<Size> {
    let mut file = File::options().append(true).open(path)?;
    let (length, before) = (file.metadata()?.len(), viewer.bytes_read()?);
    writeln!(file, "\"{NEEDLE}\"")?;
    let cost = viewer.wait_for("match 1 of 2").and_then(|_| {
        viewer.settle(Duration::from_millis(100))?;
        Ok(Size(viewer.bytes_read()? - before))
    });
    file.set_len(length)?;
    cost
}

pub fn usage(bench: &Bench) -> Result<()> {
    let Input { path, name } = inputs::rollout(bench, ROLLOUT)?;
    let ours = bench.ours(["usage", "--json"]).arg(&path).printing("cached_input")?;
    table::limit(&format!("`usage` peak memory, {name}"), ours.peak_memory()?, Size(64_000_000));
    let lnav = bench.peer("lnav")?.arg(&path);
    // lnav remembers a file in its home, so each run gets a new one.
    let open_in_lnav = || {
        let (home, mut lnav) = (tempfile::tempdir()?, lnav.clone());
        lnav.home = home.path().to_owned();
        Terminal::start(&lnav)?.time_to("function_call_output")
    };
    let contenders: [&dyn Fn() -> Result<Duration>; 2] = [&|| ours.time(), &open_in_lnav];
    let times = medians(&take_turns(contenders, |run| run())?, |time| *time);
    table::compare(&format!("`usage`, {name}"), times, "lnav opening it", Target::Better(2.0));
    Ok(())
}

/// The slowest of `keys`, each by its median over a few passes.
pub fn slowest_key(terminal: &mut Terminal, keys: &[&str]) -> Result<Duration> {
    let mut times = vec![Vec::new(); keys.len()];
    for _ in 0..3 {
        for (key, times) in keys.iter().zip(&mut times) {
            times.push(terminal.key_time(key)?);
        }
    }
    Ok(times.into_iter().map(|times| percentile(times, 50)).max().unwrap_or_default())
}

pub fn keys(bench: &Bench) -> Result<()> {
    const TREE: [&str; 13] = ["j", " ", " ", "j", "J", "\x04", "G", "k", "\x15", "C", "E", "K", "g"];
    const TEXT: [&str; 6] = ["j", "\x04", "G", "k", "\x15", "g"];
    for (Input { path, name }, screen, opening, keys) in [
        (inputs::capture(bench, LARGE)?, "Capture", "", &TREE[..]),
        (inputs::many_items(bench)?, "Capture", "", &TREE),
        (inputs::log(bench, LOG)?, "Capture", "", &TREE),
        (inputs::long_string(bench)?, "reader", "p/body\rr", &TEXT),
    ] {
        let mut terminal = Terminal::start(&bench.ours([path]))?;
        terminal.wait_for(FIRST)?;
        terminal.settle(Duration::from_millis(200))?;
        terminal.send(opening)?;
        table::limit(&format!("Slowest key, {screen}, {name}"), slowest_key(&mut terminal, keys)?, FRAME);
    }
    Ok(())
}

pub fn scaling(bench: &Bench) -> Result<()> {
    let sized = |bytes| anyhow::Ok((inputs::capture(bench, bytes)?, inputs::edited_capture(bench, bytes)?));
    let pairs = [sized(LARGE)?, sized(LARGE / 10)?];
    let report = |work: &str, times| {
        table::compare(&format!("{work} at 10x, {}", pairs[0].0.name), times, &pairs[1].0.name, LINEAR);
    };
    for (before, after) in
        [(&["get"][..], &[LAST_POINTER][..]), (&["digest"], &[]), (&["sizes"], &[]), (&["grep", NEEDLE], &[])]
    {
        let commands = pairs.each_ref().map(|(input, _)| bench.ours(before).arg(&input.path).args(after));
        report(&format!("`{}`", before[0]), race(commands)?);
    }
    for command in [&["diff"][..], &["delta", "make"]] {
        let commands = pairs.each_ref().map(|(a, b)| bench.ours(command).args([&a.path, &b.path]).may_answer_no());
        report(&format!("`{}`", command.join(" ")), race(commands)?);
    }
    let viewings = take_turns(pairs.each_ref().map(|(input, _)| bench.ours([&input.path])), view)?;
    report("Last row", medians(&viewings, |viewing| viewing.last_row));

    let rollouts = [inputs::rollout(bench, ROLLOUT)?, inputs::rollout(bench, ROLLOUT / 10)?];
    let times = race(rollouts.each_ref().map(|input| bench.ours(["usage"]).arg(&input.path)))?;
    table::compare(&format!("`usage` at 10x, {}", rollouts[0].name), times, &rollouts[1].name, LINEAR);
    Ok(())
}
