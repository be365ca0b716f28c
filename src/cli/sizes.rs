use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use serde::Serialize;

use super::output::{Cell, Tone, plain, tell};
use super::{Answer, Options, Output};
use crate::fs::{Links, Problem};
use crate::json::sizes::{Part, Repeats, largest_first};
use crate::json::{Node, PageReader, PagedText, Pointer, SharedPointer, Trail};
use crate::text::{self, Size, counted};

/// Rows of the table, unless `--limit` says otherwise.
const ROWS: usize = 40;

#[derive(Debug, clap::Args)]
pub struct Sizes {
    /// A JSON or JSON Lines file, plain, .zst or .gz; - is standard input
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
    bytes: u64,
    repeated_bytes: u64,
    children: Vec<Row>,
    /// How many children are past the limit, and what they weigh.
    #[serde(skip)]
    rest: (usize, u64),
}

#[derive(Serialize)]
struct Row {
    pointer: SharedPointer,
    bytes: u64,
    repeats: usize,
    repeated_bytes: u64,
    same_as: Option<SharedPointer>,
}

impl Sizes {
    pub fn run(self, _: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let name = || self.file.display().to_string();
        let text =
            PagedText::read(PageReader::open(&self.file, Links::Follow).with_context(name)?).with_context(name)?;
        let pointer = self.pointer.unwrap_or_default();
        let page = text.page_for(&pointer).with_context(name)?;
        if let Some(error) = page.error() {
            return Err(error.clone()).with_context(name);
        }
        let Ok(parent) = page.root().select(&pointer).map_err(tell) else { return Ok(Answer::No) };
        let limit = self.limit.unwrap_or(if out.wants_json() { usize::MAX } else { ROWS });
        let report = Report::of(&text, parent, pointer, limit).with_context(name)?;
        if out.wants_json() {
            out.json(&report)?;
            return Ok(Answer::Yes);
        }
        out.table(&[], report.children.iter().map(|row| row.cells(report.bytes)))?;
        if let (count @ 1.., bytes) = report.rest {
            let count = text::grouped(count as u64);
            out.line([Tone::Dim.of(format!("{count} more weigh {}; --limit shows them", Size(bytes)))])?;
        }
        out.line([plain(format!("{} in all", Size(report.bytes))), repeated(report.repeated_bytes, ", ")])?;
        Ok(Answer::Yes)
    }
}

impl Report {
    fn of(text: &PagedText, parent: Node<'_>, pointer: Pointer, limit: usize) -> Result<Self, Problem> {
        let (repeats, parts) = (Repeats::of(text)?, largest_first(text, parent)?);
        let (shown, rest) = parts.split_at(limit.min(parts.len()));
        let weigh = |part: &Part<'_>| repeats.weigh(part.place.clone());
        let twins = pointers_at(text, shown.iter().filter_map(|part| weigh(part).twin))?;
        let mut container = Arc::new(SharedPointer::default());
        if !pointer.is_root() {
            container = Arc::new(Trail::new(parent.document().root()).seek(parent.range().start).shared_pointer());
        }
        let row = |part: &Part<'_>| {
            let weight = weigh(part);
            Row {
                pointer: container.join(part.key, part.index),
                bytes: weight.bytes,
                repeats: weight.repeats,
                repeated_bytes: weight.repeated_bytes,
                same_as: weight.twin.and_then(|offset| twins.get(&offset).cloned()),
            }
        };
        let whole = repeats.weigh_node(text, parent);
        Ok(Self {
            pointer,
            bytes: whole.bytes,
            repeated_bytes: whole.repeated_bytes,
            children: shown.iter().map(row).collect(),
            rest: (rest.len(), rest.iter().map(|part| part.place.end - part.place.start).sum()),
        })
    }
}

/// The pointer of the value at each offset. They are looked up in file order, so each page is read once.
fn pointers_at(text: &PagedText, offsets: impl Iterator<Item = u64>) -> Result<BTreeMap<u64, SharedPointer>, Problem> {
    let mut pointers: BTreeMap<_, _> = offsets.map(|offset| (offset, SharedPointer::default())).collect();
    let mut from = 0;
    while let Some((&next, _)) = pointers.range(from..).next() {
        let page = text.page_at(next)?;
        let mut trail = Trail::new(page.root());
        from = page.offset_in_text(page.bytes().len());
        for (&offset, pointer) in pointers.range_mut(next..from) {
            *pointer = trail.seek(page.offset_in_page(offset)).shared_pointer();
        }
    }
    Ok(pointers)
}

impl Row {
    fn cells(&self, whole: u64) -> Vec<Cell> {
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

fn repeated(bytes: u64, lead: &str) -> Cell {
    if bytes == 0 { Cell::default() } else { Tone::Dim.of(format!("{lead}{} repeated", Size(bytes))) }
}

/// A size, its percentage of `whole` and a bar.
pub(super) fn share(bytes: u64, whole: u64) -> Vec<Cell> {
    let percent = 100.0 * bytes as f64 / whole.max(1) as f64;
    vec![
        plain(Size(bytes)).right(),
        Tone::Dim.of(format!("{percent:.0}%")).right(),
        Tone::Accent.of(text::bar(bytes, whole, 12)),
    ]
}
