//! The cases on homes of transcripts.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ctxscope::text::Size;
use serde_json::Value;

use crate::bench::{Bench, medians, race, take_turns};
use crate::documents::{FRAME, slowest_key};
use crate::homes::on;
use crate::inputs::Input;
use crate::process::Program;
use crate::table::{self, Target};
use crate::terminal::Terminal;
use crate::transcripts::{self, DAY, END, Host, Totals};

const LONG_THREAD: u64 = 1_000_000_000;
const SHORT_THREAD: u64 = 1_000_000;

pub fn usage_of_codex(bench: &Bench) -> Result<()> {
    usage(bench, Host::Codex, "codex")
}

pub fn usage_of_claude_code(bench: &Bench) -> Result<()> {
    usage(bench, Host::ClaudeCode, "claude")
}

fn usage(bench: &Bench, host: Host, subcommand: &str) -> Result<()> {
    let mut ccusage = bench.peer("ccusage")?.args([subcommand, "session", "--offline", "--json"]);
    let home = transcripts::thousand(bench, host)?;
    ccusage.home.clone_from(&home.path);
    let report: Value = serde_json::from_slice(&ccusage.output()?)?;
    let (counted, written) = (&report["totals"]["totalTokens"], Totals::of(&home)?.tokens);
    ensure!(*counted == written, "ccusage counts {counted} tokens, and {written} were written");

    let cold = checked_usage(bench, &home, &["--no-history"])?;
    let costs = take_turns([cold, ccusage.clone()], Program::cost)?;
    let work = |how| format!("`usage`, {how}, {}", home.name);
    table::compare(&work("no history"), medians(&costs, |cost| cost.wall), "ccusage", Target::Better(2.0));
    table::compare(&work("no history, CPU"), medians(&costs, |cost| cost.cpu), "ccusage", Target::Within(1.0));
    let costs = take_turns([checked_usage(bench, &home, &[])?, ccusage], Program::cost)?;
    table::compare(&work("warm"), medians(&costs, |cost| cost.wall), "ccusage", Target::Better(5.0));
    table::compare(&work("warm, CPU"), medians(&costs, |cost| cost.cpu), "ccusage", Target::Within(1.0));
    Ok(())
}

/// `usage` on `home`, once it has found the tokens and cuts that were written there.
fn checked_usage(bench: &Bench, home: &Input, flags: &[&str]) -> Result<Program> {
    let program = on(bench, home, &["usage", "--json"]).args(flags);
    let report: Value = serde_json::from_slice(&program.output()?)?;
    let mut found = Totals::default();
    for session in report["sessions"].as_array().context("usage lists no sessions")? {
        for kind in ["input", "output"] {
            found.tokens += session["tokens"][kind].as_u64().context("a session has no tokens")?;
        }
        for cut in session["cuts"].as_array().context("a session has no list of cuts")? {
            ensure!(
                cut["is_packet"] == false || cut["lost_fields"]["names"][0].is_string(),
                "no field is named: {cut}"
            );
            found.cuts += 1;
        }
    }
    let written = Totals::of(home)?;
    ensure!(found == written, "usage finds {found:?}, and {written:?} were written");
    Ok(program)
}

fn long_and_short(bench: &Bench) -> Result<[Input; 2]> {
    Ok([transcripts::one_thread(bench, bench.sized(LONG_THREAD))?, transcripts::one_thread(bench, SHORT_THREAD)?])
}

pub fn turns(bench: &Bench) -> Result<()> {
    let homes = long_and_short(bench)?;
    let [long, short] = &homes;
    let work = |what| format!("{what}, {}", long.name);
    let cold = [on(bench, long, &["turns", "--no-history"]), checked_usage(bench, long, &["--no-history"])?];
    let times = race(cold)?;
    table::record(&work("`usage`, no history"), times[1]);
    table::compare(&work("`turns`, no history"), times, "`usage`", table::LEVEL);
    for home in [long, short] {
        let [command, screen] = [on(bench, home, &["turns"]), on(bench, home, &[])];
        let open_trends = || {
            let mut terminal = Terminal::start(&screen)?;
            terminal.wait_for(" turns")?;
            terminal.send("t")?;
            terminal.time_to("Turns by")
        };
        let contenders: [&dyn Fn() -> Result<Duration>; 2] = [&|| command.time(), &open_trends];
        let [of_command, of_screen] = medians(&take_turns(contenders, |run| run())?, |time| *time);
        table::record(&format!("`turns`, warm, {}", home.name), of_command);
        table::record(&format!("Sessions screen, trends, warm, {}", home.name), of_screen);
    }
    Ok(())
}

pub fn window(bench: &Bench) -> Result<()> {
    let [long, short] = long_and_short(bench)?;
    let files = [transcripts::only_file(&long)?, transcripts::only_file(&short)?];
    let work = |what| format!("{what}, {}", long.name);
    let open = |file: &PathBuf| {
        let mut terminal = Terminal::start(&bench.ours(["--no-history"]).arg(file))?;
        terminal.wait_for("Window")?;
        terminal.send("8")?;
        anyhow::Ok((terminal.time_to("Items · ")?, terminal))
    };
    let times = medians(&take_turns(files.clone(), |file| Ok(open(file)?.0))?, |time| *time);
    table::compare(&work("Window screen, first rows"), times, &short.name, Target::Within(2.0));
    let (_, mut terminal) = open(&files[0])?;
    terminal.settle(Duration::from_millis(400))?;
    table::record(&work("Window screen, peak memory"), terminal.peak_memory()?);
    let slowest = slowest_key(&mut terminal, &["k", "[", "{", "}", "]", "g", "G", "s", "s", "F"])?;
    table::limit(&work("Window screen, slowest key"), slowest, FRAME);
    table::limit(
        &work("Window screen, read for one more record"),
        growth_cost(&mut terminal, &files[0])?,
        Size(1_000_000),
    );
    drop(terminal);
    let whole = |command| bench.ours([command, "--no-history"]).arg(&files[0]);
    table::compare(&work("`window`"), race([whole("window"), whole("usage")])?, "`usage`", table::LEVEL);
    table::record(&work("`window`, peak memory"), whole("window").peak_memory()?);
    Ok(())
}

/// Adds a record that no host writes, and takes it off again.
fn growth_cost(screen: &mut Terminal, path: &Path) -> Result<Size> {
    let mut file = File::options().append(true).open(path)?;
    let (length, before) = (file.metadata()?.len(), screen.bytes_read()?);
    writeln!(file, r#"{{"type":"later"}}"#)?;
    let cost = screen.settle(Duration::from_secs(1)).and_then(|()| Ok(Size(screen.bytes_read()? - before)));
    file.set_len(length)?;
    cost
}

pub fn since(bench: &Bench) -> Result<()> {
    let (year, day) = (transcripts::last_days(bench, bench.sized(365))?, transcripts::last_days(bench, 1)?);
    let listing = bench.peer("find")?.arg(&year.path).args(["-printf", "%T@\n"]);
    let yesterday = (END - DAY).to_string();
    for command in ["usage", "turns"] {
        let on_home = |home| on(bench, home, &[command, "--since", &yesterday]);
        let [of_year, of_day] = race([on_home(&year), on_home(&day)])?;
        let [of_listing, _] = race([listing.clone(), on_home(&day)])?;
        let work = format!("`{command} --since 1d`, warm, {}", year.name);
        table::compare(
            &work,
            [of_year, of_day * 2 + of_listing],
            "twice that day alone, and find",
            Target::Within(1.0),
        );
    }
    Ok(())
}
