use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;
use serde::Serialize;

use super::output::{Cell, Tone, plain};
use super::{Answer, Options, Output};
use crate::json::SharedPointer;
use crate::json::diff::{ChangeKind, Piece, Side};
use crate::loopx::delta::news::{Entry, Group, News, Pair, Source, Topic};
use crate::text::{self, counted};
use crate::view::verdict;

/// The most cells that one piece of a change takes, unless `--all` is given.
const PIECE_WIDTH: usize = 100;

#[derive(Debug, clap::Args)]
pub struct Diff {
    /// The earlier JSON file or capture directory, or TRANSCRIPT#RECORD for a printed packet; - is standard input
    a: PathBuf,
    /// The later one
    b: PathBuf,
    /// Also list the ids, times and counters, and every repeat of a requirement
    #[arg(long, short)]
    all: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    a: std::borrow::Cow<'a, str>,
    b: std::borrow::Cow<'a, str>,
    changes: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    pointer: &'a SharedPointer,
    kind: ChangeKind,
    volatile: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<&'a SharedPointer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    requirement: Option<&'a str>,
}

impl<'a> Row<'a> {
    fn new(group: &'a Group, entry: &'a Entry) -> Self {
        let pointer = &entry.place.pointer;
        Self {
            pointer,
            kind: entry.kind,
            volatile: group.topic == Topic::Volatile,
            from: entry.old().map(|old| &old.pointer).filter(|old| *old != pointer || entry.kind == ChangeKind::Moved),
            id: entry.row.as_deref(),
            requirement: (group.topic == Topic::Requirement).then_some(&group.title),
        }
    }
}

impl Diff {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let pair = Pair::locate(&source(&self.a, options)?, &source(&self.b, options)?)?;
        let news = pair.compare()?;
        let [a, b] = [&pair.old, &pair.new].map(|source| source.path().to_string_lossy());
        if out.wants_json() {
            let rows = news.groups.iter().flat_map(|group| group.entries.iter().map(|entry| Row::new(group, entry)));
            out.json(&Report { a, b, changes: rows.collect() })?;
        } else {
            if [&pair.old, &pair.new].iter().any(|source| matches!(source, Source::Found(_))) {
                out.table(&[], [("-", a), ("+", b)].map(|(sign, path)| vec![Tone::Dim.of(format!("{sign} {path}"))]))?;
            }
            self.print(&news, out)?;
        }
        let is_same = news.groups.is_empty();
        // The process is about to end, and freeing a million changes one by one would delay that.
        std::mem::forget(news);
        Ok(is_same.into())
    }

    fn print(&self, news: &News, out: &mut Output) -> io::Result<()> {
        for group in &news.groups {
            match group.topic {
                Topic::Requirement | Topic::Repeat => self.one_change(news, group, out)?,
                Topic::Content => self.container(news, group, out)?,
                Topic::Volatile if self.all => {
                    out.line([Tone::Heading.of(verdict::VOLATILE)])?;
                    for entry in &group.entries {
                        out.line(self.entry(news, entry, format!("{}  ", entry.place.pointer)))?;
                    }
                }
                Topic::Volatile => {}
            }
        }
        if news.has_real_change() || (self.all && !news.groups.is_empty()) {
            out.line([])?;
        }
        let is_folded = !self.all && news.count(Topic::Volatile) > 0;
        out.line([plain(news.summary()), Tone::Dim.of(if is_folded { " (--all lists them)" } else { "" })])?;
        if news.defers_material() {
            out.line([Tone::Dim.of(verdict::DEFERRED)])?;
        }
        Ok(())
    }

    fn one_change(&self, news: &News, group: &Group, out: &mut Output) -> io::Result<()> {
        let (shown, rest) = group.entries.split_at(if self.all { group.entries.len() } else { 1 });
        let label =
            [verdict::of_change(shown[0].kind), plain(group.noun()), Tone::Heading.of(&group.title), plain("  ")];
        out.line(self.change(news, &shown[0], label))?;
        for entry in shown {
            out.line([Tone::Dim.of(format!("    {}", entry.place.pointer))])?;
        }
        if !rest.is_empty() {
            out.line([Tone::Dim.of(format!("    and {}", counted(rest.len(), "more place")))])?;
        }
        Ok(())
    }

    fn container(&self, news: &News, group: &Group, out: &mut Output) -> io::Result<()> {
        out.line([Tone::Accent.of(group.heading())])?;
        let width = group.name_width();
        let line = |entry: &Entry| {
            let mut name = entry.label();
            name.extend(std::iter::repeat_n(' ', width.saturating_sub(text::width(&name)) + 2));
            self.entry(news, entry, name)
        };
        out.lines(&group.entries, line)
    }

    fn entry(&self, news: &News, entry: &Entry, name: String) -> Vec<Cell> {
        self.change(news, entry, [plain("  "), verdict::of_change(entry.kind), plain(name)])
    }

    fn change(&self, news: &News, entry: &Entry, label: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
        let cell = |Piece { side, text }| match side {
            Side::Old => Tone::Bad.of(text),
            Side::New => Tone::Good.of(text),
            Side::Both => plain(text),
            Side::Omitted | Side::Arrow => Tone::Dim.of(text),
        };
        let excerpt = news.marked(entry, if self.all { usize::MAX } else { PIECE_WIDTH });
        label.into_iter().chain(excerpt.map(cell)).collect()
    }
}

/// A file of that very name comes first. Otherwise `TRANSCRIPT#RECORD` is the packet that was printed there.
fn source(operand: &Path, options: &Options) -> anyhow::Result<Source> {
    let split = operand.to_str().and_then(|text| text.rsplit_once('#'));
    let Some((file, number)) = split.filter(|(file, _)| !operand.exists() && Path::new(file).is_file()) else {
        return Ok(Source::Named(operand.to_owned()));
    };
    let session = super::usage::named(Path::new(file), &options.places()?)?;
    let calls = session.responses.iter().filter_map(|response| response.call.as_ref());
    let calls = calls.filter(|call| call.transcript == session.transcripts[0].path).collect_vec();
    let call = calls.iter().find(|call| call.packet_number() == number).with_context(|| {
        if calls.is_empty() {
            return format!("{file} holds no packet of LoopX's");
        }
        let latest = calls.iter().tail(10).map(|call| call.packet_number()).join(", ");
        format!("{file} has no packet in record {number}; the latest are in records {latest}")
    })?;
    crate::scan::printed_packet(call)
}
