//! Turns in words: one turn, a list of them, and groups of them side by side.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Cell, Field, Link, Tone, aligned, plain};

use crate::loopx::preference::Revision;
use crate::model::{Group, GroupKey, KeyValue, Measure, Model, Outcome, Spread, Turn};
use crate::text::{self, Size, counted, grouped};

pub const LIST_HEADING: [&str; 7] = ["when", "outcome", "model", "input tokens", "received", "took", "Todo"];
const CAUTION: &str = "The groups did different work, so a difference between them shows no cause.";

/// The measures that a group's table shows, with their labels.
const MEASURES: [(Measure, &str); 7] = [
    (Measure::InputTokens, "input tokens"),
    (Measure::CachedInputTokens, "of them cached"),
    (Measure::OutputTokens, "output tokens"),
    (Measure::OfferedBytes, "offered"),
    (Measure::ReceivedBytes, "received"),
    (Measure::ReaderCalls, "context-reads"),
    (Measure::Seconds, "time"),
];

/// A settled turn gets no tick: that is LoopX's record, and nothing that we checked.
fn spelling(outcome: Outcome) -> (&'static str, Tone) {
    match outcome {
        Outcome::Settled => ("●", Tone::Good),
        Outcome::Running => ("…", Tone::Accent),
        Outcome::Stopped => ("·", Tone::Dim),
        Outcome::Skipped => ("-", Tone::Dim),
        Outcome::Refused => ("x", Tone::Warning),
        Outcome::Recovery => ("r", Tone::Warning),
        Outcome::Unsettled => ("!", Tone::Bad),
        Outcome::Failed => ("✗", Tone::Bad),
        Outcome::Unknown => ("?", Tone::Dim),
    }
}

/// One character, for a strip.
pub fn mark(outcome: Outcome) -> Cell {
    let (mark, tone) = spelling(outcome);
    tone.of(mark)
}

/// `● settled`.
pub fn outcome(outcome: Outcome) -> Cell {
    let (mark, tone) = spelling(outcome);
    tone.of(format_args!("{mark} {outcome}"))
}

pub fn is_problem(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Refused | Outcome::Recovery | Outcome::Unsettled | Outcome::Failed)
}

/// `12 settled, 1 failed`.
pub fn outcomes(counts: &BTreeMap<Outcome, usize>) -> Vec<Cell> {
    let cells = counts.iter().map(|(outcome, count)| spelling(*outcome).1.of(format_args!("{count} {outcome}")));
    itertools::intersperse(cells, plain(", ")).collect()
}

/// A figure of `measure` in its unit.
pub fn amount(measure: Measure, value: f64) -> String {
    match measure {
        Measure::OfferedBytes | Measure::ReceivedBytes => Size(value.round() as u64).to_string(),
        Measure::Seconds if value < 10.0 => format!("{value:.1} s"),
        Measure::Seconds if value < 120.0 => format!("{value:.0} s"),
        Measure::Seconds if value < 7200.0 => format!("{:.0} min", value / 60.0),
        Measure::Seconds => format!("{:.1} h", value / 3600.0),
        Measure::ReaderCalls => value.to_string(),
        _ => grouped(value.round() as u64),
    }
}

/// The same as a cell of a table. What is unknown is a dash, never a zero.
pub fn figure(measure: Measure, value: Option<f64>) -> Cell {
    value.map_or(Tone::Dim.of("-"), |value| plain(amount(measure, value))).right()
}

/// Under [`LIST_HEADING`].
pub fn row(turn: &Turn, now: Timestamp) -> Vec<Cell> {
    let mut cells = vec![
        Tone::Dim.of(text::day_and_minute(turn.at)),
        outcome(turn.outcome(now)),
        turn.model().map_or(Tone::Dim.of("-"), plain),
    ];
    cells.extend([Measure::InputTokens, Measure::ReceivedBytes, Measure::Seconds].map(|it| figure(it, it.of(turn))));
    cells.push(plain(match (turn.todo(), turn.reason(now)) {
        (Some(todo), Some(reason)) => format!("{todo} ({reason})"),
        (None, Some(reason)) => format!("({reason})"),
        (todo, None) => todo.unwrap_or_default().to_owned(),
    }));
    cells
}

/// For a detail pane.
pub fn fields(turn: &Turn, now: Timestamp) -> Vec<Field> {
    let reason = turn.reason(now).map(|reason| plain(format_args!(": {reason}")));
    let ending = Field::new("outcome", [outcome(turn.outcome(now))].into_iter().chain(reason));
    let mut fields = vec![Field { link: turn.location().map(Link::Evidence), ..ending }];
    fields.extend(turn.todo().map(|todo| Field::new("Todo", [plain(todo)])));
    let mut costs = Vec::from_iter(turn.model().map(ToString::to_string));
    costs.extend(turn.tokens().map(|it| format!("{} tokens in, {} out", grouped(it.input), grouped(it.output))));
    costs.extend(Measure::Seconds.of(turn).map(|seconds| amount(Measure::Seconds, seconds)));
    if !costs.is_empty() {
        fields.push(Field::new("cost", [plain(costs.join(" · "))]));
    }
    let offered = turn.offered_bytes().map(|bytes| format!("{} offered", Size(bytes)));
    let received = turn.received_bytes().map(|bytes| format!("{} reached the model", Size(bytes)));
    let bytes: Vec<_> = offered.into_iter().chain(received).collect();
    if !bytes.is_empty() {
        fields.push(Field::new("bytes", [plain(bytes.join(" · "))]));
    }
    fields
}

/// `delivery on · model gpt-5.5`.
pub fn group_name(group: &Group, model: &Model) -> String {
    let part = |(key, value): &(GroupKey, KeyValue)| match (key, value) {
        (_, KeyValue::Preference(revision)) => preference_name(*revision, model),
        (GroupKey::Delivery | GroupKey::Mode, _) | (_, KeyValue::Unknown) => format!("{key} {value}"),
        _ => value.to_string(),
    };
    group.key.iter().map(part).collect::<Vec<_>>().join(" · ")
}

fn preference_name(revision: Revision, model: &Model) -> String {
    let changes = model.machine.preference.changes.iter().filter(|change| change.revision == Some(revision));
    match changes.rev().find_map(|change| change.saved.as_ref()) {
        Some(saved) => format!("preference {}: {saved}", revision.short()),
        None => format!("preference {}", revision.short()),
    }
}

/// `delivery on: 12 turns, 11 settled, 1 failed`.
fn group_title(group: &Group, model: &Model) -> Vec<Cell> {
    let start =
        [Tone::Heading.of(group_name(group, model)), plain(format_args!("  {}: ", counted(group.turns, "turn")))];
    start.into_iter().chain(outcomes(&group.outcomes)).collect()
}

/// Each group's outcomes, and then their costs side by side, line by line.
pub fn group_lines(groups: &[Group], model: &Model) -> Vec<Vec<Cell>> {
    let mut lines: Vec<_> = groups.iter().map(|group| group_title(group, model)).collect();
    lines.push(Vec::new());
    match group_rows(groups, model) {
        rows if rows.is_empty() => lines.push(vec![plain("No file shows what these turns cost.")]),
        rows => lines.extend(aligned([group_heading()].into_iter().chain(rows).collect())),
    }
    if groups.len() > 1 {
        lines.extend([Vec::new(), vec![Tone::Dim.of(CAUTION)]]);
    }
    lines
}

fn group_heading() -> Vec<Cell> {
    let figures = ["median turn", "range", "measured in", "sum"].map(|title| Tone::Dim.of(title).right());
    [Cell::default()].into_iter().chain(figures).collect()
}

/// The groups side by side: for each measure that any has, a row with its label alone, and then one for each group.
/// They stand under [`group_heading`].
fn group_rows(groups: &[Group], model: &Model) -> Vec<Vec<Cell>> {
    let mut rows = Vec::new();
    for (measure, label) in MEASURES {
        if groups.iter().all(|group| group.measures[&measure].max.is_none_or(|most| most == 0.0)) {
            continue;
        }
        rows.push(vec![Tone::Heading.of(label)]);
        for group in groups {
            let Spread { measured, sum, median, min, max } = group.measures[&measure];
            let range = min.zip(max).map(|(min, max)| format!("{} to {}", amount(measure, min), amount(measure, max)));
            let coverage = if measured < group.turns { Tone::Warning } else { Tone::Dim };
            rows.push(vec![
                plain(format_args!("  {}", group_name(group, model))),
                figure(measure, median),
                Tone::Dim.of(range.as_deref().unwrap_or("-")).right(),
                coverage.of(format_args!("{measured} of {}", group.turns)).right(),
                figure(measure, sum),
            ]);
        }
    }
    rows
}
