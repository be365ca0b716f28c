use std::io;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;

use super::output::{Tone, plain, tell, tell_problems};
use super::period::Period;
use super::{Answer, Options, Output};
use crate::diagnose;
use crate::hosts::{Host, Parent};
use crate::loopx::root::Places;
use crate::model::{Model, Name, Response, Session, SessionKey, TimeRange, short_id};
use crate::text::{self, counted};
use crate::view::activity::{Activities, Activity, Order, Scope, session_of};
use crate::view::json::ResponseJson;
use crate::view::{Row, dotted, session, timeline};

/// Without an ID, each session shows only this many of its latest responses.
const RECENT: usize = 12;

#[derive(Debug, Default, clap::Args)]
pub struct Sessions {
    /// Show only this session, with all its responses; the start or end of its id is enough
    id: Option<String>,
    /// Show every response, not only each session's latest
    #[arg(long, short)]
    all: bool,
    /// The order of the sessions in text; JSON is always oldest first
    #[arg(long, value_enum, default_value_t, value_name = "BY")]
    sort: Order,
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
        let model =
            if self.id.is_some() { options.model()? } else { options.model_for_findings(options.places()?, range) };
        let chosen = self.id.as_deref().map(|id| model.find_session(id)).transpose()?;
        let active = model.sessions.iter().rev().filter(|session| session.is_active_in(range));
        let sessions: Vec<_> = chosen.map_or_else(|| active.collect(), |session| vec![session]);
        let is_shown =
            |row: &&Arc<Response>| chosen.is_none_or(|session| model.likely_session(row) == Some(session.key));
        let unattributed: Vec<_> = range.responses(&model.unattributed).iter().filter(is_shown).collect();
        tell_problems(&model.problems);
        model.machine.places.conflict.iter().for_each(tell);
        if out.wants_json() {
            out.json(&Listed {
                sessions: sessions.into_iter().map(|session| listed(session, &model, range)).collect(),
                unattributed: unattributed.into_iter().map(|row| ResponseJson::of(row, &model)).collect(),
            })?;
        } else if model.is_empty() && chosen.is_none() && range.is_all() {
            print_nothing_found(&model.machine.places, out)?;
        } else {
            self.print(&model, chosen.map(|session| session.key), range, out)?;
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

impl Sessions {
    /// Who needs attention, then the timeline of each session.
    fn print(&self, model: &Model, chosen: Option<SessionKey>, range: TimeRange, out: &mut Output) -> io::Result<()> {
        let now = Timestamp::now();
        let activities = Activities::of(model, &diagnose::findings(model, now), range);
        let (mut troubled, mut listed) = (activities.in_trouble(), activities.sorted(self.sort, model));
        if let Some(key) = chosen {
            (troubled, listed) = (Vec::new(), Vec::from_iter(activities.get(&Scope::Session(key))));
        }
        if listed.is_empty() {
            return out.line([plain("No session was active in that time.")]);
        }
        if !troubled.is_empty() {
            let row = |it: &&Arc<Activity>| session::row(it, plain(session::name(it, model)), model, now);
            out.line([Tone::Heading.of("Needs attention")])?;
            out.columns(&session::columns(self.sort, 0), troubled.iter().map(row).collect())?;
            out.line([plain("  "), Tone::Accent.of("ctxscope doctor"), plain(" gives the evidence and the fix.")])?;
            out.line([])?;
        }
        let limit = if self.all || chosen.is_some() { usize::MAX } else { RECENT };
        let timelines: Vec<_> = listed.par_iter().map(|activity| latest_rows(activity, model, limit)).collect();
        listed.into_iter().zip(timelines).try_for_each(|(activity, rows)| print_timeline(activity, rows, model, out))
    }
}

/// With how many earlier ones are left out.
fn latest_rows(activity: &Activity, model: &Model, limit: usize) -> (Vec<Row>, usize) {
    let mut entries = timeline::entries(activity, model);
    // An agent's sessions are printed by themselves.
    entries.retain(|entry| {
        entry.is_selectable()
            && (activity.session().is_some() || entry.response().is_some_and(|it| session_of(it, model).is_none()))
    });
    let (hidden, now) = (entries.len().saturating_sub(limit), Timestamp::now());
    (entries[hidden..].iter().filter_map(|entry| entry.row(activity, model, now, text::date_time)).collect(), hidden)
}

fn print_timeline(
    activity: &Activity,
    (rows, hidden): (Vec<Row>, usize),
    model: &Model,
    out: &mut Output,
) -> io::Result<()> {
    let parent = activity.session().and_then(|session| session.parent());
    let parent = parent.map(|it| Tone::Dim.of(format_args!("{} of {}", it.relation, short_id(&it.session_id))));
    let heading = [Tone::Heading.of(session::title(activity, model))].into_iter().chain(parent);
    out.line(dotted(heading.chain(activity.findings.first().map(|worst| session::flag(worst)))))?;
    for problem in activity.session().into_iter().flat_map(|session| session.problems()) {
        out.line([Tone::Bad.of(format_args!("  ✗ {problem}"))])?;
    }
    let sums = [session::totals(activity)].into_iter().chain(session::always_whole(activity, model));
    out.line([Tone::Dim.of(format_args!("  {}", sums.format(" · ")))])?;

    if hidden > 0 {
        out.line([Tone::Dim.of(format_args!("  {} (--all shows them)", counted(hidden, "earlier row")))])?;
    }
    out.columns(&timeline::columns(activity), rows)?;
    out.line([])
}
