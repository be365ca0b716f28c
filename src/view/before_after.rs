//! The turns since the preference last changed, against those under the value before.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Cell, Column, Row, Tone, Widths, plain};
use crate::model::{Group, Measure, Mode, Model, Outcome};
use crate::text::{Size, grouped};

const COLUMNS: [Column; 3] = [Column::text("", 0), Column::number("before", 0), Column::number("after", 0)];

pub struct BeforeAndAfter {
    rows: Vec<Row>,
    pub has_turns_after: bool,
}

impl BeforeAndAfter {
    /// `None` if no turn came before a change.
    pub fn of(model: &Model, now: Timestamp) -> Option<Self> {
        let changes: Vec<_> = model.machine.preference.switched().collect();
        let (&latest, earlier) = changes.split_last()?;
        let (mut before, after): (Vec<_>, Vec<_>) = model.turns().partition(|turn| turn.at < latest);
        // A value under which no turn was taken is passed over.
        let last_before = before.last()?.at;
        if let Some(&previous) = earlier.iter().rfind(|&&at| at <= last_before) {
            before.retain(|turn| turn.at >= previous);
        }
        let mut rows =
            Vec::from(["turns", "settled", "deltas", "offered", "tokens"].map(|it| vec![vec![Tone::Dim.of(it)]]));
        let has_turns_after = !after.is_empty();
        for turns in [before, after] {
            let group = Group::all(model, turns.iter().copied(), &[], now, &TimeZone::UTC).pop();
            let count = |count: usize| plain(grouped(count as u64));
            let median = |measure, spell: fn(u64) -> String| {
                let median = group.as_ref().and_then(|group| group.measures[&measure].median);
                median.map_or(Tone::Dim.of("?"), |median| plain(spell(median.round() as u64)))
            };
            let figures = [
                count(turns.len()),
                count(turns.iter().filter(|turn| turn.outcome(now) == Outcome::Settled).count()),
                count(turns.iter().filter(|turn| turn.mode() == Some(Mode::Delta)).count()),
                median(Measure::OfferedBytes, |bytes| Size(bytes).to_string()),
                median(Measure::InputTokens, short_count),
            ];
            rows.iter_mut().zip(figures).for_each(|(row, figure)| row.push(vec![figure]));
        }
        Some(Self { rows, has_turns_after })
    }

    pub fn lines(&self, cells: usize) -> Vec<Vec<Cell>> {
        let widths = Widths::of(&COLUMNS, &self.rows).fitted(&COLUMNS, cells);
        let rows = self.rows.iter().map(|row| widths.line(&COLUMNS, row.clone(), 0));
        [widths.heading(&COLUMNS)].into_iter().chain(rows).collect()
    }
}

/// In seven cells, which is what a narrow screen has for it.
fn short_count(count: u64) -> String {
    if count < 1_000_000 { grouped(count) } else { format!("{:.2}M", count as f64 / 1e6) }
}
