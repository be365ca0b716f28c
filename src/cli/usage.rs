use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::output::{Cell, Tone, plain};
use super::{Answer, Options, Output};
use crate::hosts::codex;
use crate::loopx::journal::directory_digest;
use crate::loopx::root::Places;
use crate::report::usage::{self, Meter};
use crate::text::{self, counted, grouped};
use crate::timeline::{NoSuchSession, Timeline, short_id};
use crate::{fs, home};

/// Text shows this many cuts of a session, and this many sessions of a home.
const ROWS_SHOWN: usize = 20;

const LINE_WIDTH: usize = 96;

#[derive(Debug, clap::Args)]
pub struct Usage {
    /// Session ids (the start or end is enough) or rollout files; two stand side by side [default: all]
    #[arg(value_name = "ID|ROLLOUT")]
    sessions: Vec<PathBuf>,
    /// List every session and every cut
    #[arg(long, short)]
    all: bool,
}

#[derive(Serialize)]
struct Measured<'a> {
    sessions: &'a [usage::Usage],
}

/// The rollouts of each thread.
type Threads = BTreeMap<String, Vec<PathBuf>>;

impl Usage {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let places = options.places()?;
        let sessions = self.measure(options, &places)?;
        if out.wants_json() {
            out.json(&Measured { sessions: &sessions })?;
        } else if sessions.is_empty() {
            let looked = places.codex_home.as_ref().map_or("any Codex home".into(), |it| places.home.abbreviate(it));
            out.line([plain(format_args!("No rollouts in {looked}. Name one, or another home with --codex-home."))])?;
        } else if sessions.len() == 1 || (1..=3).contains(&self.sessions.len()) {
            self.print_side_by_side(&sessions, out)?;
        } else {
            self.print_list(&sessions, out)?;
        }
        Ok(Answer::Yes)
    }

    fn measure(&self, options: &Options, places: &Places) -> anyhow::Result<Vec<usage::Usage>> {
        let meter = Meter::new(places);
        let threads = LazyCell::new(|| threads(places));
        let timeline = LazyCell::new(|| options.scanner_of(places.clone()).load());
        let one = |wanted: &PathBuf| match wanted.to_str().filter(|_| !names_a_file(wanted)) {
            None => named(&meter, wanted),
            Some(id) => match find_thread(&threads, id)? {
                Some((id, rollouts)) => Ok(meter.thread(id, rollouts)),
                None => Ok(meter.session(timeline.find_session(id)?)),
            },
        };
        let mut sessions: Vec<_> = match self.sessions.as_slice() {
            [] => threads.par_iter().map(|(id, rollouts)| meter.thread(id, rollouts)).collect(),
            wanted => wanted.iter().map(one).try_collect()?,
        };
        if !places.roots.is_empty() || !places.captures.is_empty() {
            let partial = sessions.iter_mut().filter(|usage| !usage.coverage.is_empty() && usage.is_partial());
            partial.for_each(|usage| complete(usage, &timeline));
            if self.sessions.is_empty() {
                let unrecorded =
                    timeline.sessions.iter().filter(|it| !it.id.as_deref().is_some_and(|id| threads.contains_key(id)));
                sessions.extend(unrecorded.map(|session| meter.session(session)));
            }
        }
        if self.sessions.is_empty() {
            sessions.sort_by_key(|usage| std::cmp::Reverse(usage.last_active));
        }
        Ok(sessions)
    }

    fn shown(&self) -> usize {
        if self.all { usize::MAX } else { ROWS_SHOWN }
    }

    fn print_side_by_side(&self, sessions: &[usage::Usage], out: &mut Output) -> io::Result<()> {
        let columns = sessions.iter().map(usage::Usage::rows).collect_vec();
        let heading = [plain("")].into_iter().chain(sessions.iter().map(|usage| Tone::Heading.of(name(usage)).right()));
        let rows = columns[0].iter().enumerate().map(|(index, (label, _))| {
            [Tone::Dim.of(label)].into_iter().chain(columns.iter().map(|rows| plain(&rows[index].1).right())).collect()
        });
        out.table(&[], [heading.collect()].into_iter().chain(rows))?;
        for usage in sessions {
            out.line([])?;
            out.line([Tone::Heading.of(name(usage)), Tone::Dim.of(format_args!("  {}", usage.basis()))])?;
            usage.gaps().iter().try_for_each(|gap| out.line([Tone::Warning.of("  ! "), plain(gap)]))?;
            self.print_cuts(usage, out)?;
        }
        if sessions.len() > 1 {
            out.line([])?;
            out.line([
                Tone::Dim.of("These sessions did different work, so a difference between them is not a saving.")
            ])?;
        }
        Ok(())
    }

    fn print_cuts(&self, usage: &usage::Usage, out: &mut Output) -> io::Result<()> {
        for cut in usage.cuts.iter().take(self.shown()) {
            let tone = if cut.is_packet { Tone::Warning } else { Tone::Plain };
            out.line([Tone::Dim.of(format_args!("  line {}, {}: ", cut.line, cut.call_id)), tone.of(cut)])?;
            wrap(&cut.loss().unwrap_or_default())
                .iter()
                .try_for_each(|line| out.line([plain("      "), plain(line)]))?;
        }
        self.print_rest(usage.cuts.len(), "more cut", out)?;
        if usage.cuts.iter().any(|cut| cut.is_packet) {
            out.line([Tone::Dim.of("  To send packets whole, raise tool_output_token_limit in Codex's config.toml.")])?;
        }
        Ok(())
    }

    fn print_list(&self, sessions: &[usage::Usage], out: &mut Output) -> io::Result<()> {
        let count = |number: Option<u64>| number.map_or(Tone::Dim.of("?"), |number| plain(grouped(number))).right();
        let row = |usage: &usage::Usage| -> Vec<Cell> {
            vec![
                Tone::Accent.of(name(usage)),
                plain(usage.last_active.map(text::date_time).unwrap_or_default()),
                count(usage.turns),
                plain(usage.offered()).right(),
                count(usage.compactions),
                count(usage.cut_count()),
                count(usage.tokens.map(|tokens| tokens.input)),
                count(usage.tokens.map(|tokens| tokens.output)),
                Tone::Warning.of(if usage.gaps().is_empty() { "" } else { "partial" }),
            ]
        };
        let heading = ["session", "last active", "turns", "offered", "compactions", "cuts", "tokens in", "out"];
        out.table(&heading, sessions.iter().take(self.shown()).map(row))?;
        self.print_rest(sessions.len(), "more session", out)?;
        out.line([])?;
        out.line([Tone::Dim.of("`ctxscope usage ID` shows one in full. Two ids stand side by side.")])
    }

    fn print_rest(&self, total: usize, noun: &str, out: &mut Output) -> io::Result<()> {
        match total.saturating_sub(self.shown()) {
            0 => Ok(()),
            rest => out.line([Tone::Dim.of(format_args!("  and {} (--all lists them)", counted(rest, noun)))]),
        }
    }
}

fn threads(places: &Places) -> Threads {
    let mut threads = Threads::new();
    for rollout in places.codex_home.iter().flat_map(|codex_home| codex::rollouts(codex_home)) {
        threads.entry(rollout.thread_id).or_default().push(rollout.path);
    }
    threads
}

fn names_a_file(wanted: &Path) -> bool {
    wanted.exists() || fs::is_pipe(wanted) || wanted.components().count() > 1 || wanted.extension().is_some()
}

fn named(meter: &Meter, path: &Path) -> anyhow::Result<usage::Usage> {
    if path.is_dir() {
        bail!("{} is a directory; name a rollout in it, or a Codex home with --codex-home", path.display());
    }
    let real = if fs::is_pipe(path) { path.to_owned() } else { home::real(path) };
    meter.named(&real).map_err(|problem| anyhow!("{}: {problem}; `ctxscope usage` lists the rollouts", path.display()))
}

fn find_thread<'a>(
    threads: &'a Threads,
    wanted: &str,
) -> Result<Option<(&'a String, &'a Vec<PathBuf>)>, NoSuchSession> {
    let fitting = threads.iter().filter(|(id, _)| id.starts_with(wanted) || id.ends_with(wanted));
    match threads.get_key_value(wanted) {
        Some(exact) => Ok(Some(exact)),
        None => fitting.at_most_one().map_err(|several| NoSuchSession::Ambiguous(wanted.to_owned(), several.count())),
    }
}

fn complete(usage: &mut usage::Usage, timeline: &Timeline) {
    if let Some(session) = usage.session_id.as_ref().and_then(|id| timeline.session(directory_digest(id))) {
        usage.complete_from(session);
    }
}

fn name(usage: &usage::Usage) -> &str {
    usage.session_id.as_deref().map_or("unnamed", short_id)
}

fn wrap(text: &str) -> Vec<String> {
    let words = text.split_whitespace().map(str::to_owned);
    let join = |line: String, word: String| {
        if text::width(&line) + text::width(&word) < LINE_WIDTH {
            Ok(format!("{line} {word}"))
        } else {
            Err((line, word))
        }
    };
    words.coalesce(join).collect()
}
