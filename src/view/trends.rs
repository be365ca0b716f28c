//! Small charts of turns in their order. With more turns than columns, a column is the mean of several.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Cell, Tone, plain, turn};
use crate::model::{Mode, Outcome, Preference, Turn};
use crate::text::{self, Size, grouped};

const MOST_COLUMNS: usize = 96;
const LABEL_CELLS: usize = 10;
const FIGURE_CELLS: usize = 11;
/// A few turns get columns of up to this many cells.
const WIDEST_COLUMN: usize = 3;
const TALLEST_CHART: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Trends {
    columns: Vec<Tally>,
    /// Of the first turn and the last.
    span: Option<(Timestamp, Timestamp)>,
}

/// Over the turns for which a figure is known.
#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    sum: f64,
    count: u32,
}

/// A few turns in a row.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    offered: Mean,
    delta: Mean,
    tokens: Mean,
    /// The worst that is known.
    outcome: Option<Outcome>,
    follows_change: bool,
}

impl Mean {
    fn of(value: Option<u64>) -> Self {
        value.map_or_else(Self::default, |value| Self { sum: value as f64, count: 1 })
    }

    fn and(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, count: self.count + other.count }
    }

    fn value(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / f64::from(self.count))
    }
}

impl Tally {
    fn and(self, other: Self) -> Self {
        Self {
            offered: self.offered.and(other.offered),
            delta: self.delta.and(other.delta),
            tokens: self.tokens.and(other.tokens),
            outcome: self.outcome.max(other.outcome),
            follows_change: self.follows_change || other.follows_change,
        }
    }
}

/// At most `most` columns, each of about as many of `tallies`.
fn merged(tallies: &[Tally], most: usize) -> Vec<Tally> {
    let mut columns = vec![Tally::default(); tallies.len().min(most.max(1))];
    let count = columns.len();
    for (at, tally) in tallies.iter().enumerate() {
        let column = &mut columns[at * count / tallies.len()];
        *column = column.and(*tally);
    }
    columns
}

impl Trends {
    /// `turns` are oldest first.
    pub fn of(turns: &[Arc<Turn>], preference: &Preference, now: Timestamp) -> Self {
        let tally = |turn: &Arc<Turn>| Tally {
            offered: Mean::of(turn.offered_bytes()),
            delta: Mean::of(
                turn.mode().filter(|mode| *mode != Mode::Error).map(|it| 100 * u64::from(it == Mode::Delta)),
            ),
            tokens: Mean::of(turn.tokens().map(|tokens| tokens.input)),
            outcome: Some(turn.outcome(now)).filter(|outcome| *outcome != Outcome::Unknown),
            follows_change: false,
        };
        let mut tallies: Vec<_> = turns.iter().map(tally).collect();
        for at in preference.switched() {
            let first_after = turns.partition_point(|turn| turn.at < at);
            if first_after > 0
                && let Some(tally) = tallies.get_mut(first_after)
            {
                tally.follows_change = true;
            }
        }
        let span = turns.first().zip(turns.last()).map(|(first, last)| (first.at, last.at));
        Self { columns: merged(&tallies, MOST_COLUMNS), span }
    }

    /// Lines of at most `cells`. A chart with nothing to show is left out, and the rest grow if `rows` allow.
    pub fn lines(&self, cells: usize, rows: usize) -> Vec<Vec<Cell>> {
        let Some((first, last)) = self.span else { return vec![vec![Tone::Dim.of("No turn to chart.")]] };
        let room = cells.saturating_sub(LABEL_CELLS + FIGURE_CELLS + 4);
        let columns = merged(&self.columns, room);
        let width = (room / columns.len()).clamp(1, WIDEST_COLUMN);
        let label = |label: &str| Tone::Dim.of(format_args!("{label:LABEL_CELLS$}"));
        // Where there is room, a gap keeps equal bars from merging.
        let thickness = (width - 1).max(1);
        let height = (rows.saturating_sub(3) / 3).clamp(1, TALLEST_CHART);
        let chart = |name, tone: Tone, part: fn(&Tally) -> Mean, spell: fn(u64) -> String| {
            let values: Vec<_> = columns.iter().map(|column| part(column).value()).collect();
            let top = values.iter().flatten().copied().fold(0.0, f64::max);
            let mut lines = Vec::new();
            for level in (0..if top > 0.0 { height } else { 0 }).rev() {
                let mut line = vec![label(if level == 0 { name } else { "" })];
                line.extend(values.iter().map(|value| match value {
                    Some(value) => {
                        tone.of(format_args!("{:width$}", bar(value / top, level, height).repeat(thickness)))
                    }
                    None => Tone::Dim.of(format_args!("{:width$}", if level == 0 { "?" } else { "" })),
                }));
                if level + 1 == height {
                    line.extend([Tone::Dim.of("  ≤ "), plain(spell(top.round() as u64))]);
                }
                lines.push(line);
            }
            lines
        };
        let marks = |name, mark: fn(&Tally) -> Option<Cell>| {
            let padded = |cell: Cell| Cell { text: format!("{:width$}", cell.text), ..cell };
            let marks = columns.iter().map(|column| padded(mark(column).unwrap_or_default()));
            columns.iter().any(|it| mark(it).is_some()).then(|| [label(name)].into_iter().chain(marks).collect())
        };
        let is_one_day = text::is_same_day(first, last);
        let end = if is_one_day { text::clock(last)[..5].to_owned() } else { text::day_and_minute(last) };
        let mut lines = chart("offered", Tone::Full, |it| it.offered, |bytes| Size(bytes).to_string());
        lines.extend(chart("deltas", Tone::Delta, |it| it.delta, |share| format!("{share}%")));
        lines.extend(chart("tokens in", Tone::Accent, |it| it.tokens, grouped));
        lines.extend(marks("outcome", |it| it.outcome.map(turn::mark)));
        lines.extend(marks("switched", |it| it.follows_change.then(|| Tone::Heading.of("▲"))));
        lines.push(vec![label(""), Tone::Dim.of(format_args!("{} to {end}", text::day_and_minute(first)))]);
        lines
    }
}

/// Row `level`, from the bottom, of a bar. The tallest leaves a gap to the chart above, and only zero is blank.
fn bar(share: f64, level: usize, height: usize) -> &'static str {
    let eighths = (share * (8 * height - 1) as f64).ceil() as usize;
    text::column_piece(eighths, level)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(tokens: &[Option<u64>], room: usize) -> String {
        let columns = tokens.iter().map(|tokens| Tally { tokens: Mean::of(*tokens), ..Tally::default() }).collect();
        let trends = Trends { columns, span: Some((Timestamp::UNIX_EPOCH, Timestamp::UNIX_EPOCH)) };
        trends.lines(LABEL_CELLS + FIGURE_CELLS + 4 + room, 0)[0].iter().map(|cell| cell.text.as_str()).collect()
    }

    #[test]
    fn an_unknown_figure_is_neither_drawn_as_zero_nor_counted_in_a_mean() {
        let tokens = [Some(700), None, Some(0), Some(200)];
        assert_eq!(chart(&tokens, 4), "tokens in ▇? ▂  ≤ 700");
        assert_eq!(chart(&tokens, 2), "tokens in ▇▁  ≤ 700");
    }
}
