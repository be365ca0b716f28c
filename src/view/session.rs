//! A goal, an agent or a session as one row of a list.

use std::path::Path;

use itertools::Itertools;
use jiff::Timestamp;

use super::activity::{Activity, Order, Scope};
use super::{Cell, Column, Row, Tone, dotted, plain, response, turn};
use crate::diagnose::{self, Cause, Finding, Severity};
use crate::model::{Mode, Model, Outcome, Session};
use crate::text::{self, Size, counted, grouped};

/// How many of the latest responses a row shows as marks.
const MARKS: usize = 10;
const GOAL_CELLS: usize = 28;
/// What 80 columns leave beside the marks and the age.
const NAME_AND_STATE_CELLS: usize = 55;

/// What a list is sorted by is never given up. A name gives way to a problem that takes `problem_cells`.
pub fn columns(order: Order, problem_cells: usize) -> [Column; 7] {
    let state_cells = problem_cells.clamp(24, 40);
    let rank = |own, usual| if order == own { 0 } else { usual };
    [
        Column::text("who", 0).cut_to(NAME_AND_STATE_CELLS - state_cells),
        Column::text("session", 4),
        Column::text("latest", 1),
        Column::text("state", 0).cut_to(state_cells),
        Column::number("offered", rank(Order::Bytes, 3)),
        Column::number("tokens in", rank(Order::Tokens, 2)),
        Column::number("age", 0),
    ]
}

pub fn row(activity: &Activity, name: Cell, model: &Model, now: Timestamp) -> Row {
    let is_wide = matches!(activity.scope, Scope::Goal(_) | Scope::Everything);
    let session = activity.session().map(|session| session.short_id()).filter(|id| *id != name.text);
    vec![
        vec![name],
        Vec::from_iter(session.map(|id| Tone::Dim.of(id))),
        if is_wide { Vec::new() } else { marks(activity, now).into_iter().map(|(mark, _)| mark).collect() },
        state(activity, model, now),
        Vec::from_iter(activity.offered_bytes.map(|bytes| plain(Size(bytes)))),
        Vec::from_iter(activity.input_tokens.map(|tokens| plain(grouped(tokens)))),
        vec![Tone::Dim.of(text::age(activity.last_active, now))],
    ]
}

pub fn goal_name(goal: Option<&str>, model: &Model) -> String {
    goal.map_or("unknown goal", |goal| model.goal_name(goal)).to_owned()
}

pub fn agent_name(agent: Option<&str>) -> &str {
    agent.unwrap_or("unknown agent")
}

pub fn name(activity: &Activity, model: &Model) -> String {
    match (&activity.scope, activity.session()) {
        (_, Some(session)) if activity.goal.is_none() => session_name(session, model),
        (Scope::Everything, _) => "All goals".to_owned(),
        (Scope::Goal(goal), _) => goal_name(goal.as_deref(), model),
        _ => goal_and_agent(activity.goal.as_deref(), activity.agent.as_deref(), model),
    }
}

/// The agent comes first, since a goal's name may be a whole sentence.
pub fn goal_and_agent(goal: Option<&str>, agent: Option<&str>, model: &Model) -> String {
    format!("{} · {}", agent_name(agent), text::clip(&goal_name(goal, model), GOAL_CELLS))
}

/// Its goal and agent; without those, the directory that it worked in.
pub fn session_name(session: &Session, model: &Model) -> String {
    if session.goal_id.is_some() {
        return goal_and_agent(session.goal_id.as_deref(), session.agent_id.as_deref(), model);
    }
    let directory = session.workspace().and_then(|workspace| Path::new(workspace).file_name());
    directory.map_or_else(|| format!("{} session", session.host()), |name| format!("{}/", name.display()))
}

/// Its name, and the session's id if it is one.
pub fn title(activity: &Activity, model: &Model) -> String {
    [name(activity, model)].into_iter().chain(activity.session().map(|session| session.short_id())).join(" · ")
}

/// Its title in `cells`, with as much of its goal's name as fits. The id is given whole or not at all.
pub fn title_within(activity: &Activity, model: &Model, cells: usize) -> String {
    let name = match (&activity.scope, &activity.goal) {
        (Scope::Session(_) | Scope::Agent { .. }, Some(goal)) => {
            format!("{} · {}", agent_name(activity.agent.as_deref()), model.goal_name(goal))
        }
        _ => name(activity, model),
    };
    let id = activity.session().map(|session| format!(" · {}", session.short_id())).unwrap_or_default();
    match cells.saturating_sub(text::width(&id)) {
        room if room >= GOAL_CELLS.min(text::width(&name)) => text::clip(&name, room).into_owned() + &id,
        _ => text::clip(&name, cells).into_owned(),
    }
}

/// The marks of its latest responses or, where none can be a delta, of its latest turns; each with its word.
pub fn marks(activity: &Activity, now: Timestamp) -> Vec<(Cell, Cell)> {
    let outcomes = activity.turns[activity.turns.len().saturating_sub(MARKS)..].iter().map(|turn| turn.outcome(now));
    if activity.always_whole.is_some() && outcomes.clone().any(|outcome| outcome != Outcome::Unknown) {
        return outcomes.map(|it| (turn::mark(it), plain(it))).collect();
    }
    let latest = &activity.responses[activity.responses.len().saturating_sub(MARKS)..];
    latest.iter().map(|it| (response::mark(it.mode), response::mode(it.mode))).collect()
}

pub fn flag(finding: &Finding) -> Cell {
    match finding.severity {
        Severity::Error => Tone::Bad.of(format_args!("✗ {}", finding.title)),
        _ => Tone::Warning.of(format_args!("! {}", finding.title)),
    }
}

/// Its worst problem, or else how it has been doing. There is no tick, since no file is checked for this.
fn state(activity: &Activity, model: &Model, now: Timestamp) -> Vec<Cell> {
    let mut parts = Vec::new();
    if matches!(activity.scope, Scope::Goal(_) | Scope::Everything) {
        return Vec::new();
    } else if let Some(worst) = activity.findings.first() {
        parts.push(flag(worst));
        let alike = activity.findings.iter().filter(|it| it.title == worst.title && it.session.is_some()).count();
        if activity.session().is_none() && alike > 1 {
            parts.push(Tone::Dim.of(counted(alike, "session")));
        }
        if let others @ 1.. = activity.findings.iter().unique_by(|finding| &finding.title).count() - 1 {
            parts.push(Tone::Warning.of(format_args!("+{others}")));
        }
    } else if let Some(problem) = activity.session().and_then(|session| session.problems().next()) {
        parts.push(Tone::Warning.of(problem));
    } else if let Some(turn) = activity.turns.last().filter(|turn| is_news(turn.outcome(now), activity)) {
        parts.push(turn::outcome(turn.outcome(now)));
        parts.extend(turn.reason(now).or(turn.todo()).map(|words| Tone::Dim.of(words)));
    } else if let Some(latest) = activity.responses.last() {
        let count = activity.responses.len();
        parts.push(match diagnose::why(&model.step(latest)) {
            Some(why) if latest.mode == Mode::Error => Tone::Warning.of(format_args!("last call: {}", why.label())),
            _ if !latest.problems.is_empty() => Tone::Warning.of(&latest.problems[0]),
            _ if activity.always_whole.is_some() => Tone::Dim.of(counted(count, "response")),
            _ if activity.deltas == 0 => Tone::Dim.of(format_args!("{}, no deltas", counted(count, "response"))),
            _ => Tone::Dim.of(format_args!("{} in {}", counted(activity.deltas, "delta"), counted(count, "response"))),
        });
    } else if let Some(session) = activity.session() {
        let turns = activity.usage.as_ref().and_then(|usage| usage.turns);
        let turns = turns.map(|turns| format!(", {}", counted(turns as usize, "prompt"))).unwrap_or_default();
        parts.push(Tone::Dim.of(format_args!("{}{turns}", session.host())));
    }
    dotted(parts)
}

/// Where there can be deltas they say more than a turn that ended as turns do.
fn is_news(outcome: Outcome, activity: &Activity) -> bool {
    match outcome {
        Outcome::Unknown => false,
        _ if activity.always_whole.is_some() => true,
        // One that matters has a finding.
        Outcome::Unsettled => false,
        _ => turn::is_problem(outcome),
    }
}

/// What holds for all of its responses, and so is left out of their rows.
pub fn always_whole(activity: &Activity, model: &Model) -> Option<String> {
    let why = activity.always_whole.as_ref()?;
    let reason = match why.cause {
        _ if why.is_lack_of_feature(&model.machine) => "this LoopX has no deltas".to_owned(),
        Some(Cause::NotActivated) => "these calls did not use context delivery".to_owned(),
        _ => why.label(),
    };
    Some(format!("always inline (printed whole): {reason}"))
}

/// Its sums, in a few words.
pub fn totals(activity: &Activity) -> String {
    let mut parts = Vec::from_iter((!activity.turns.is_empty()).then(|| counted(activity.turns.len(), "turn")));
    if activity.responses.len() != activity.turns.len() || activity.turns.is_empty() {
        parts.push(counted(activity.responses.len(), "response"));
    }
    if activity.always_whole.is_none() {
        parts.push(if activity.deltas == 0 { "no deltas".to_owned() } else { counted(activity.deltas, "delta") });
    }
    parts.extend(activity.offered_bytes.map(|bytes| format!("{} offered", Size(bytes))));
    parts.join(" · ")
}
