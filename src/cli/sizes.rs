use std::path::PathBuf;

use serde::Serialize;

use super::output::{Cell, Tone, plain, tell};
use super::{Answer, Options, Output};
use crate::json::sizes::{Repeats, largest_first};
use crate::json::{Document, Pointer, Trail};
use crate::text::{self, Size, counted};

/// Rows of the table, unless `--limit` says otherwise.
const ROWS: usize = 40;

#[derive(Debug, clap::Args)]
pub struct Sizes {
    /// A JSON or JSON Lines file; - is standard input
    file: PathBuf,
    /// The value whose children to weigh [default: the root]
    pointer: Option<Pointer>,
    /// List only the N largest [default: 40, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Report {
    pointer: Pointer,
    bytes: usize,
    repeated_bytes: usize,
    children: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    pointer: Pointer,
    bytes: usize,
    repeats: usize,
    repeated_bytes: usize,
    same_as: Option<Pointer>,
}

impl Sizes {
    pub fn run(self, _: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let document = Document::read_named(&self.file)?;
        let pointer = self.pointer.unwrap_or_default();
        let Ok(parent) = document.root().select(&pointer).map_err(tell) else { return Ok(Answer::No) };
        let (repeats, children) = (Repeats::of(document.root()), largest_first(parent));
        let limit = self.limit.unwrap_or(if out.wants_json() { usize::MAX } else { ROWS });
        let mut trail = Trail::new(document.root());
        let rows = children.iter().take(limit).map(|child| {
            let weight = repeats.weigh(child.value);
            Row {
                pointer: pointer.join(&child.token()),
                bytes: weight.bytes,
                repeats: weight.repeats,
                repeated_bytes: weight.repeated_bytes,
                same_as: weight.twin.map(|offset| trail.seek(offset).pointer()),
            }
        });
        let (rows, whole) = (rows.collect(), repeats.weigh(parent));
        let report = Report { pointer, bytes: whole.bytes, repeated_bytes: whole.repeated_bytes, children: rows };
        if out.wants_json() {
            out.json(&report)?;
        } else {
            out.table(&[], report.children.iter().map(|row| row.cells(report.bytes)))?;
            let rest = &children[report.children.len()..];
            if !rest.is_empty() {
                let (count, bytes) = (rest.len() as u64, Size(rest.iter().map(|it| it.value.size() as u64).sum()));
                out.line([Tone::Dim.of(format!("{} more weigh {bytes}; --limit shows them", text::grouped(count)))])?;
            }
            out.line([plain(format!("{} in all", Size(report.bytes as u64))), repeated(report.repeated_bytes, ", ")])?;
        }
        Ok(Answer::Yes)
    }
}

impl Row {
    fn cells(&self, whole: usize) -> Vec<Cell> {
        let note = match (&self.same_as, self.repeats) {
            (Some(twin), 1) => Tone::Warning.of(format!("= {twin}")),
            (Some(twin), others) => Tone::Warning.of(format!("= {twin} and {}", counted(others - 1, "other"))),
            (None, _) => repeated(self.repeated_bytes, ""),
        };
        let mut cells = share(self.bytes, whole);
        cells.extend([plain(&self.pointer), note]);
        cells
    }
}

fn repeated(bytes: usize, lead: &str) -> Cell {
    if bytes == 0 { Cell::default() } else { Tone::Dim.of(format!("{lead}{} repeated", Size(bytes as u64))) }
}

/// A size, its percentage of `whole` and a bar.
pub(super) fn share(bytes: usize, whole: usize) -> Vec<Cell> {
    let percent = 100.0 * bytes as f64 / whole.max(1) as f64;
    vec![
        plain(Size(bytes as u64)).right(),
        Tone::Dim.of(format!("{percent:.0}%")).right(),
        Tone::Accent.of(text::bar(bytes as u64, whole as u64, 12)),
    ]
}
