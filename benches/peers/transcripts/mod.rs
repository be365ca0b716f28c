//! Seeded homes of transcripts, with the record mix of real ones: escaped packets of 40 to 80 KB, the
//! hosts' own copies of them, cuts, token records and ordinary tool output.

mod claude_code;
mod codex;
mod work;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ctxscope::text::{Size, grouped};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::inputs::{Input, Out, create};
use work::{Command, GOAL, Outputs, Work};

/// When every home was last written to.
pub const END: Timestamp = Timestamp::constant(1_780_000_000, 0);
pub const DAY: SignedDuration = SignedDuration::from_hours(24);

const TOTALS_FILE: &str = "totals.json";
/// The mean size of a turn with LoopX.
const TURN_BYTES: u64 = 194_000;

#[derive(Clone, Copy, Debug, strum::Display)]
pub enum Host {
    Codex,
    #[strum(serialize = "Claude Code")]
    ClaudeCode,
}

/// What was written, for checking a program's answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub tokens: u64,
    pub cuts: u64,
}

impl Totals {
    pub fn of(home: &Input) -> Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(home.path.join(TOTALS_FILE))?)?)
    }
}

/// A transcript that is being written.
trait Thread<'a>: Sized {
    fn work(&mut self) -> &mut Work<'a>;
    fn turn(&mut self, commands: Vec<Command>) -> Result<()>;
    fn end(self) -> Result<(PathBuf, Totals)>;
}

/// One thread of a home.
struct Plan {
    seed: u64,
    /// When each turn starts. There must be one.
    turns: Vec<Timestamp>,
    uses_loopx: bool,
}

impl Plan {
    /// A few turns. Every second thread has nothing to do with LoopX.
    fn short(seed: u64, start: Timestamp) -> Self {
        let turns = (0..Rng::with_seed(seed).i64(1..6)).map(|turn| start + SignedDuration::from_mins(turn * 5));
        Self { seed, turns: turns.collect(), uses_loopx: seed.is_multiple_of(2) }
    }

    /// A LoopX thread that takes a turn at every `interval` until the end.
    fn long(turns: u64, interval: SignedDuration) -> Self {
        let turns = (1..=turns as i32).rev().map(|left| END - interval * left + interval / 2);
        Self { seed: u64::MAX, turns: turns.collect(), uses_loopx: true }
    }

    fn write(&self, host: Host, home: &Path, outputs: &Outputs) -> Result<(PathBuf, Totals)> {
        let work = Work { outputs, rng: Rng::with_seed(self.seed), now: self.turns[0], uses_loopx: self.uses_loopx };
        match host {
            Host::Codex => self.take_turns(codex::Rollout::begin(home, work)?),
            Host::ClaudeCode => self.take_turns(claude_code::Session::begin(home, work)?),
        }
    }

    fn take_turns<'a>(&self, mut thread: impl Thread<'a>) -> Result<(PathBuf, Totals)> {
        for &start in &self.turns {
            let work = thread.work();
            work.now = work.now.max(start);
            let commands = work.turn(&turn_id(start));
            thread.turn(commands)?;
        }
        thread.end()
    }
}

fn turn_id(start: Timestamp) -> String {
    format!("turn-{}", start.as_second())
}

fn write_home(host: Host, home: &Path, plans: &[Plan]) -> Result<()> {
    let outputs = Outputs::new();
    let written: Vec<_> = plans.par_iter().map(|plan| plan.write(host, home, &outputs)).collect::<Result<_>>()?;
    let mut totals = Totals::default();
    for (_, thread) in written {
        totals.tokens += thread.tokens;
        totals.cuts += thread.cuts;
    }
    Ok(std::fs::write(home.join(TOTALS_FILE), serde_json::to_vec(&totals)?)?)
}

/// A thousand short threads, and none of LoopX's own files.
pub fn thousand(bench: &Bench, host: Host) -> Result<Input> {
    let count = bench.sized(1_000);
    let start = |index: u64| END - SignedDuration::from_hours(index as i64 + 1);
    let plans: Vec<_> = (0..count).map(|index| Plan::short(index, start(index))).collect();
    let path = bench.cached(&format!("threads-{host:?}-{count}"), |home| write_home(host, home, &plans))?;
    Ok(Input { path, name: format!("{} {host} transcripts", grouped(count)) })
}

/// One Codex thread of LoopX turns, of about `bytes`.
pub fn one_thread(bench: &Bench, bytes: u64) -> Result<Input> {
    let plans = [Plan::long(bytes.div_ceil(TURN_BYTES), SignedDuration::from_mins(5))];
    let path = bench.cached(&format!("thread-{bytes}"), |home| write_home(Host::Codex, home, &plans))?;
    Ok(Input { path, name: format!("a {} thread", Size(bytes)) })
}

/// The transcript of a home that has one.
pub fn only_file(home: &Input) -> Result<PathBuf> {
    let mut path = home.path.join(".codex");
    while path.is_dir() {
        path = std::fs::read_dir(&path)?.next().context("the home has no transcript")??.path();
    }
    Ok(path)
}

/// The last `days` of a home with three short Codex threads a day, and one that takes a turn every two
/// hours throughout. All their turns are in one event log.
pub fn last_days(bench: &Bench, days: u64) -> Result<Input> {
    let start = |index: u64| END - SignedDuration::from_hours(index as i64 * 8 + 2);
    let mut plans: Vec<_> = (0..days * 3).map(|index| Plan::short(index, start(index))).collect();
    plans.push(Plan::long(days * 12, SignedDuration::from_hours(2)));
    let path = bench.cached(&format!("days-{days}"), |home| {
        write_home(Host::Codex, home, &plans)?;
        write_event_log(&home.join(".loopx"), &plans)
    })?;
    Ok(Input { path, name: ctxscope::text::counted(days as usize, "day") })
}

fn write_event_log(root: &Path, plans: &[Plan]) -> Result<()> {
    let mut out = create(&root.join(format!("goals/{GOAL}/rollout-event-log.jsonl")))?;
    let mut turns: Vec<_> = plans.iter().filter(|plan| plan.uses_loopx).flat_map(|plan| &plan.turns).collect();
    turns.sort();
    for &start in turns {
        for (kind, command) in [("quota_should_run", "should-run"), ("quota_spend", "spend-slot")] {
            let row = json!({
                "agent_id": "main",
                "boundary": {"absolute_paths_recorded": false, "credential_values_recorded": false},
                "details": {"ok": true, "quota_command": command, "should_run": true, "turn_instance_id": turn_id(start)},
                "event_id": format!("{:014x}{:02x}", start.as_second(), kind.len()),
                "event_kind": kind,
                "goal_id": GOAL,
                "recorded_at": format!("{start:.6}"),
                "run_id": turn_id(start),
                "schema_version": "loopx_rollout_event_v0",
                "status": "normal_run",
            });
            writeln!(out, "{row}")?;
        }
    }
    close(out, END)?;
    let registry = json!({"schema_version": "0.1", "goals": [{"id": GOAL, "status": "active"}]});
    Ok(std::fs::write(root.join("registry.global.json"), registry.to_string())?)
}

/// The members of one object, and then those of another.
fn joined(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

/// Dates the file by its last record.
fn close(out: Out, modified: Timestamp) -> Result<()> {
    Ok(out.into_inner()?.set_modified(modified.try_into()?)?)
}
