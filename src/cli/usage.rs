use std::cell::LazyCell;
use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::output::{Cell, Tone, plain, tell};
use super::period::Period;
use super::{Answer, Options, Output};
use crate::loopx::root::Places;
use crate::model::{self as usage, Session, TimeRange, short_id};
use crate::text::{self, counted, grouped};
use crate::view::usage::NOT_A_SAVING;
use crate::{fs, home, scan};

/// Text shows this many cuts of a session, and this many sessions of a home.
const ROWS_SHOWN: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Usage {
    /// Session ids (the start or end is enough) or rollout files; two stand side by side [default: all]
    #[arg(value_name = "ID|ROLLOUT")]
    sessions: Vec<PathBuf>,
    /// List every session and every cut
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    period: Period,
}

#[derive(Serialize)]
struct Measured<'a> {
    sessions: &'a [usage::Usage],
}

impl Usage {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let places = options.places()?;
        let range = self.period.range()?;
        let sessions = self.measure(options, &places, range)?;
        if out.wants_json() {
            out.json(&Measured { sessions: &sessions })?;
        } else if sessions.is_empty() && !range.is_all() {
            out.line([plain("No session was active in that time.")])?;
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

    fn measure(&self, options: &Options, places: &Places, range: TimeRange) -> anyhow::Result<Vec<usage::Usage>> {
        // A session that is named must be found, however old it is.
        let scanned = if self.sessions.is_empty() { range } else { TimeRange::ALL };
        let model = LazyCell::new(|| options.model_within(places.clone(), scanned));
        if self.sessions.is_empty() {
            for problem in &model.problems {
                tell(format_args!("{}: {}", problem.path.display(), problem.kind));
            }
            let all = model.all_sessions().filter(|session| session.is_active_in(range)).collect_vec();
            let mut sessions: Vec<_> = all.par_iter().map(|session| usage::Usage::within(session, range)).collect();
            sessions.sort_by_key(|usage| Reverse(usage.last_active));
            return Ok(under_their_parents(sessions));
        }
        let mut sessions = Vec::new();
        for wanted in &self.sessions {
            let Some(id) = wanted.to_str().filter(|_| !names_a_file(wanted)) else {
                let alone = named(wanted, places)?;
                // One of this home's own transcripts has its captures to add.
                let path = &alone.transcripts[0].path;
                let is_at_home = !places.roots.is_empty() && places.hosts().any(|(_, home)| path.starts_with(home));
                let known = if is_at_home { model.session(alone.key) } else { None };
                let known = known.filter(|known| known.transcripts.iter().map(|it| &it.path).eq([path]));
                sessions.push(usage::Usage::within(known.map_or(&alone, |known| known), range));
                continue;
            };
            sessions.push(usage::Usage::within(model.find_session(id)?, range));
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
            out.line([Tone::Heading.of(name(usage))])?;
            out.fields(&usage.notes(self.shown()))?;
            if usage.cuts.iter().any(|cut| cut.is_packet) {
                out.line([Tone::Dim.of("  `ctxscope doctor` says how to send packets whole.")])?;
            }
        }
        if sessions.len() > 1 {
            out.line([])?;
            out.line([Tone::Dim.of(NOT_A_SAVING)])?;
        }
        Ok(())
    }

    fn print_list(&self, sessions: &[usage::Usage], out: &mut Output) -> io::Result<()> {
        let count = |number: Option<u64>| number.map_or(Tone::Dim.of("?"), |number| plain(grouped(number))).right();
        let row = |usage: &usage::Usage| -> Vec<Cell> {
            vec![
                Tone::Accent.of(format_args!("{}{}", if usage.parent.is_some() { "└ " } else { "" }, name(usage))),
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

/// Moves each fork and sub-agent to just after its parent, if that is listed.
fn under_their_parents(sessions: Vec<usage::Usage>) -> Vec<usage::Usage> {
    let listed: foldhash::HashSet<_> = sessions.iter().filter_map(|usage| usage.session_id.clone()).collect();
    let parent =
        |usage: &usage::Usage| usage.parent.as_ref().map(|it| it.session_id.clone()).filter(|id| listed.contains(id));
    let mut children = sessions.into_iter().rev().into_group_map_by(parent);
    let (mut due, mut ordered) = (children.remove(&None).unwrap_or_default(), Vec::new());
    while let Some(usage) = due.pop() {
        due.extend(children.remove(&usage.session_id).unwrap_or_default());
        ordered.push(usage);
    }
    // Sessions that name each other as parents.
    ordered.extend(children.into_values().flatten().sorted_by(|a, b| a.session_id.cmp(&b.session_id)));
    ordered
}

fn names_a_file(wanted: &Path) -> bool {
    wanted.exists() || fs::is_pipe(wanted) || wanted.components().count() > 1 || wanted.extension().is_some()
}

fn named(path: &Path, places: &Places) -> anyhow::Result<Session> {
    if path.is_dir() {
        bail!("{} is a directory; name a rollout in it, or a Codex home with --codex-home", path.display());
    }
    let real = if fs::is_pipe(path) { path.to_owned() } else { home::real(path) };
    let transcript = scan::read_named(&real, places)
        .map_err(|problem| anyhow!("{}: {problem}; `ctxscope usage` lists the transcripts", path.display()))?;
    Session::of_transcript(&transcript).context("it holds no session")
}

fn name(usage: &usage::Usage) -> &str {
    usage.session_id.as_deref().map_or("unnamed", short_id)
}
