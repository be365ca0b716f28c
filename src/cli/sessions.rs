use std::io;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::output::{Cell, Tone, plain, tell};
use super::period::Period;
use super::{Answer, Options, Output};
use crate::diagnose::Confidence;
use crate::diagnose::{self, Finding, Severity};
use crate::hosts::{Host, Parent};
use crate::loopx::root::Places;
use crate::model::{Mode, Model, Name, Response, Session, TimeRange};
use crate::text::{self, Size, counted};
use crate::view::json::ResponseJson;
use crate::view::response::notes;

/// Without an ID, each session shows only this many of its latest responses.
const RECENT: usize = 12;

#[derive(Debug, Default, clap::Args)]
pub struct Sessions {
    /// Show only this session, with all its responses; the start or end of its id is enough
    id: Option<String>,
    /// Show every response, not only each session's latest
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    period: Period,
}

#[derive(Serialize)]
struct Listed<'a> {
    sessions: Vec<ListedSession<'a>>,
    unattributed: Vec<ResponseJson<'a>>,
}

#[derive(Serialize)]
struct ListedSession<'a> {
    session_id: Option<&'a Name>,
    context_epoch: Option<&'a str>,
    goal_id: Option<&'a Name>,
    agent_id: Option<&'a Name>,
    directory: Option<String>,
    transcript: Option<String>,
    problems: Vec<String>,
    host: Host,
    parent: Option<&'a Parent>,
    deliveries: Vec<ResponseJson<'a>>,
}

impl Sessions {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let range = self.period.range()?;
        // A session that is named must be found, however old it is.
        let model = if self.id.is_some() { options.model()? } else { options.model_within(options.places()?, range) };
        let chosen = self.id.as_deref().map(|id| model.find_session(id)).transpose()?;
        // Oldest first, so that the news ends up next to the prompt.
        let active = model.sessions.iter().rev().filter(|session| session.is_active_in(range));
        let sessions: Vec<_> = chosen.map_or_else(|| active.collect(), |session| vec![session]);
        let is_shown =
            |row: &&Arc<Response>| chosen.is_none_or(|session| model.likely_session(row) == Some(session.key));
        let unattributed: Vec<_> = range.responses(&model.unattributed).iter().filter(is_shown).collect();
        model.problems.iter().for_each(|problem| tell(format_args!("{}: {}", problem.path.display(), problem.kind)));
        model.machine.places.conflict.iter().for_each(tell);
        if out.wants_json() {
            out.json(&Listed {
                sessions: sessions.into_iter().map(|session| listed(session, &model, range)).collect(),
                unattributed: unattributed.into_iter().map(|row| ResponseJson::of(row, &model)).collect(),
            })?;
        } else if sessions.is_empty() && unattributed.is_empty() && !range.is_all() {
            out.line([plain("No session was active in that time.")])?;
        } else if model.is_empty() {
            print_nothing_found(&model.machine.places, out)?;
        } else {
            let limit = if self.all || chosen.is_some() { usize::MAX } else { RECENT };
            print(&model, &sessions, &unattributed, range, limit, out)?;
        }
        Ok(Answer::Yes)
    }
}

fn listed<'a>(session: &'a Session, model: &Model, range: TimeRange) -> ListedSession<'a> {
    ListedSession {
        session_id: session.id.as_ref(),
        context_epoch: session.context_epoch(),
        goal_id: session.goal_id.as_ref(),
        agent_id: session.agent_id.as_ref(),
        directory: session.directory.as_ref().map(|directory| directory.path.display().to_string()),
        transcript: session.transcript().map(|transcript| transcript.path.display().to_string()),
        problems: session.problems().map(ToString::to_string).collect(),
        host: session.host(),
        parent: session.parent(),
        deliveries: session
            .witnessed()
            .filter(|row| range.contains(row.at))
            .map(|row| ResponseJson::of(row, model))
            .collect(),
    }
}

pub(super) fn print_nothing_found(places: &Places, out: &mut Output) -> io::Result<()> {
    out.line([plain("No LoopX sessions or captures were found. Looked in:")])?;
    for path in places.looked.iter().chain(&places.captures) {
        out.line([Tone::Dim.of(format_args!("  {}", path.display()))])?;
    }
    out.line([
        plain("Name another place with --runtime-root, --home or --captures, or try "),
        Tone::Accent.of("ctxscope demo"),
        plain("."),
    ])
}

fn print(
    model: &Model,
    sessions: &[&Arc<Session>],
    strays: &[&Arc<Response>],
    range: TimeRange,
    limit: usize,
    out: &mut Output,
) -> io::Result<()> {
    let findings = diagnose::findings(model, jiff::Timestamp::now());
    let standing = findings.iter().filter(|finding| finding.is_standing()).into_group_map_by(|finding| finding.session);
    let streams = strays.iter().copied().into_group_map_by(|row| (&row.goal_id, &row.agent_id));
    for ((goal, agent), rows) in streams.into_iter().sorted_by_key(|(_, rows)| rows.last().map(|row| row.at)) {
        let name = [goal, agent].into_iter().flatten().map(|name| &**name).chain(["unattributed"]).join(" · ");
        out.line([Tone::Heading.of(name)])?;
        print_rows(&rows, model, limit, out)?;
    }
    for session in sessions {
        let worst = standing.get(&Some(session.key)).and_then(|findings| findings.first());
        out.line([
            Tone::Heading.of(session.title()),
            plain("  "),
            worst.map_or_else(Cell::default, |finding| flag(finding)),
        ])?;
        for problem in session.problems() {
            out.line([Tone::Bad.of(format_args!("  ✗ {problem}"))])?;
        }
        print_rows(&session.witnessed().filter(|row| range.contains(row.at)).collect_vec(), model, limit, out)?;
    }
    if !standing.is_empty() {
        out.line([Tone::Accent.of("ctxscope doctor"), plain(" gives the evidence and the fix.")])?;
    }
    Ok(())
}

fn flag(finding: &Finding) -> Cell {
    match finding.severity {
        Severity::Error => Tone::Bad.of(format_args!("✗ {}", finding.title)),
        _ => Tone::Warning.of(format_args!("! {}", finding.title)),
    }
}

fn print_rows(rows: &[&Arc<Response>], model: &Model, limit: usize, out: &mut Output) -> io::Result<()> {
    let hidden = rows.len().saturating_sub(limit);
    if hidden > 0 {
        out.line([Tone::Dim.of(format_args!("  {} (--all shows them)", counted(hidden, "earlier response")))])?;
    }
    if rows.is_empty() {
        out.line([Tone::Dim.of("  no response is known to be this session's")])?;
    }
    out.table(
        &["", "when", "turn", "mode", "offered", "of full", "why"],
        rows[hidden..].iter().map(|row| cells(row, model)),
    )?;
    out.line([])
}

fn cells(row: &Response, model: &Model) -> Vec<Cell> {
    let size = |bytes: Option<u64>| bytes.map_or_else(|| Tone::Dim.of("-"), |bytes| plain(Size(bytes))).right();
    let tone = match row.mode {
        Mode::Delta => Tone::Good,
        Mode::Error => Tone::Bad,
        Mode::Full | Mode::Inline => Tone::Plain,
    };
    let why = diagnose::why(&model.step(row)).map(|why| {
        let hedge = if why.confidence == Confidence::Inferred { ", inferred" } else { "" };
        format!("{}{hedge}", why.label())
    });
    let notes = why.into_iter().chain(notes(row)).join(" · ");
    vec![
        Cell::default(),
        Tone::Dim.of(text::date_time(row.at)),
        plain(text::clip(row.turn_instance_id.as_deref().unwrap_or("-"), 36)),
        tone.of(row.mode),
        size(row.offered_bytes()),
        size(row.full_bytes()),
        if row.problems.is_empty() { plain(notes) } else { Tone::Warning.of(notes) },
    ]
}
