use std::cell::LazyCell;
use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::output::{Tone, plain, tell_problems};
use super::period::Period;
use super::{Answer, Options, Output};
use crate::loopx::root::Places;
use crate::model::{self as usage, Model, Name, Session, TimeRange};
use crate::text::counted;
use crate::view::activity::under_their_parents;
use crate::view::session::{goal_and_agent, session_name};
use crate::{fs, home, scan, view};

/// Text shows this many cuts of a session, and this many sessions of a home.
const ROWS_SHOWN: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Usage {
    /// Session ids (the start or end is enough) or transcript files; two stand side by side [default: all]
    #[arg(value_name = "ID|FILE")]
    sessions: Vec<PathBuf>,
    /// List every session and every cut
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    period: Period,
}

#[derive(Serialize)]
struct Measured {
    #[serde(flatten)]
    usage: usage::Usage,
    goal_id: Option<Name>,
    agent_id: Option<Name>,
    #[serde(skip)]
    name: String,
}

impl Measured {
    fn of(session: &Session, range: TimeRange, model: &Model) -> Self {
        let (goal_id, agent_id) = (session.goal_id.clone(), session.agent_id.clone());
        Self {
            usage: usage::Usage::within(session, range, model),
            goal_id,
            agent_id,
            name: session_name(session, model),
        }
    }
}

impl Usage {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let places = options.places()?;
        let range = self.period.range()?;
        let sessions = self.measure(options, &places, range)?;
        if out.wants_json() {
            out.json_under("sessions", &sessions)?;
        } else if sessions.is_empty() && !range.is_all() {
            out.line([plain("No session was active in that time.")])?;
        } else if sessions.is_empty() {
            let looked = places.hosts().map(|(_, home)| places.home.abbreviate(home)).join(" or ");
            let looked = if looked.is_empty() { "any home" } else { &looked };
            let advice = "Name one, or another home with --codex-home or --claude-home.";
            out.line([plain(format_args!("No transcripts in {looked}. {advice}"))])?;
        } else if sessions.len() == 1 || (1..=3).contains(&self.sessions.len()) {
            self.print_side_by_side(&sessions, out)?;
        } else {
            self.print_list(&sessions, out)?;
        }
        Ok(Answer::Yes)
    }

    fn measure(&self, options: &Options, places: &Places, range: TimeRange) -> anyhow::Result<Vec<Measured>> {
        let ids: Option<Vec<_>> = self.sessions.iter().map(|it| as_id(it)).collect();
        let model = LazyCell::new(|| match &ids {
            Some(ids) if ids.is_empty() => options.model_within(places.clone(), range),
            Some(ids) => options.model_for_sessions(places.clone(), ids),
            None => options.model_of(places.clone()),
        });
        if self.sessions.is_empty() {
            tell_problems(&model.problems);
            let mut all = model.all_sessions().filter(|session| session.is_active_in(range)).collect_vec();
            all.sort_by_key(|session| Reverse(session.last_recorded()));
            let model: &Model = &model;
            // A session that `loopx turn run-once` started asks no guard, so only its turns name it.
            let worked_for: HashMap<_, _> = model.turns().filter_map(|it| Some((it.session()?, &it.id))).collect();
            let measure = |(depth, session): (usize, &Arc<Session>)| {
                let mut measured = Measured::of(session, range, model);
                if session.goal_id.is_none()
                    && let Some(turn) = worked_for.get(&session.key)
                {
                    (measured.goal_id, measured.agent_id) = (Some(turn.goal_id.clone()), turn.agent_id.clone());
                    measured.name = goal_and_agent(Some(&turn.goal_id), turn.agent_id.as_deref(), model);
                }
                if depth > 0
                    && let Some(parent) = session.parent()
                {
                    measured.name = format!("{}└ {}", "  ".repeat(depth.min(4) - 1), parent.relation);
                }
                measured
            };
            return Ok(under_their_parents(&all).into_par_iter().map(measure).collect());
        }
        let mut sessions = Vec::new();
        for wanted in &self.sessions {
            let Some(id) = as_id(wanted) else {
                let alone = named(wanted, places)?;
                // One of this home's own transcripts has its captures to add.
                let path = &alone.transcripts[0].path;
                let is_at_home = !places.roots.is_empty() && places.hosts().any(|(_, home)| path.starts_with(home));
                let known = if is_at_home { model.session(alone.key) } else { None };
                let known = known.filter(|known| known.transcripts.iter().map(|it| &it.path).eq([path]));
                sessions.push(match known {
                    Some(known) => Measured::of(known, range, &model),
                    None => Measured::of(&alone, range, &Model::default()),
                });
                continue;
            };
            sessions.push(Measured::of(model.find_session(id)?, range, &model));
        }
        Ok(sessions)
    }

    fn shown(&self) -> usize {
        if self.all { usize::MAX } else { ROWS_SHOWN }
    }

    fn print_side_by_side(&self, sessions: &[Measured], out: &mut Output) -> io::Result<()> {
        for Measured { usage, name, .. } in sessions {
            out.line([Tone::Heading.of(usage.name()), plain(format_args!("  {name}"))])?;
        }
        out.line([])?;
        let usages = sessions.iter().map(|measured| &measured.usage).collect_vec();
        view::usage::figures(&usages).into_iter().try_for_each(|line| out.line(line))?;
        out.line([])?;
        out.fields(&view::usage::notes(&usages, self.shown()))?;
        if usages.iter().flat_map(|usage| &usage.cuts).any(|cut| cut.is_packet) {
            out.line([Tone::Dim.of("  `ctxscope doctor` says how to send packets whole.")])?;
        }
        Ok(())
    }

    fn print_list(&self, sessions: &[Measured], out: &mut Output) -> io::Result<()> {
        let rows = sessions.iter().take(self.shown()).map(|it| it.usage.row(&it.name));
        out.columns(&view::usage::COLUMNS, rows.collect())?;
        if let rest @ 1.. = sessions.len().saturating_sub(self.shown()) {
            out.line([Tone::Dim.of(format_args!("  and {} (--all lists them)", counted(rest, "more session")))])?;
        }
        out.line([])?;
        out.line([Tone::Dim.of("`ctxscope usage ID` shows one in full. Two ids stand side by side.")])
    }
}

/// `None` if `wanted` names a file rather than a session.
pub(super) fn as_id(wanted: &Path) -> Option<&str> {
    let is_file =
        wanted.exists() || fs::is_pipe(wanted) || wanted.components().count() > 1 || wanted.extension().is_some();
    if is_file { None } else { wanted.to_str() }
}

pub(super) fn named(path: &Path, places: &Places) -> anyhow::Result<Session> {
    if path.is_dir() {
        bail!("{} is a directory; name a transcript in it, or use --codex-home or --claude-home", path.display());
    }
    let real = if fs::is_pipe(path) { path.to_owned() } else { home::real(path) };
    let transcript = scan::read_named(&real, places)
        .map_err(|problem| anyhow!("{}: {problem}; `ctxscope usage` lists the transcripts", path.display()))?;
    Session::of_transcript(&transcript, &scan::read_side_transcripts(&transcript, places))
        .context("it holds no session")
}
