//! Standard output, as JSON or as aligned text. Text passes through here to be made safe.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use anstyle::{AnsiColor, Style};
use rayon::prelude::*;
use serde::Serialize;

use crate::text;
pub(crate) use crate::view::{Cell, Tone, plain};
use crate::view::{Column, Field, Row, Widths, aligned};

/// Long fields wrap here.
const LINE_WIDTH: usize = 100;
const LINES_PER_TASK: usize = 512;

/// Says something to the person, on standard error.
pub fn tell(message: impl Display) {
    // With standard error gone too, there is nobody left to tell.
    let _ = writeln!(io::stderr(), "ctxscope: {}", text::visible_lines(&message.to_string()));
}

/// Names each file that could not be read as what it should be.
pub fn tell_problems<'a>(problems: impl IntoIterator<Item = &'a crate::model::Problem>) {
    for problem in problems {
        tell(format_args!("{}: {}", problem.path.display(), problem.kind));
    }
}

fn style_of(tone: Tone) -> Style {
    match tone {
        Tone::Plain | Tone::Full => Style::new(),
        Tone::Dim => Style::new().dimmed(),
        Tone::Heading => Style::new().bold(),
        Tone::Accent => AnsiColor::Cyan.on_default(),
        Tone::Good | Tone::Delta => AnsiColor::Green.on_default(),
        Tone::Warning => AnsiColor::Yellow.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
    }
}

fn write_cell(out: &mut impl Write, cell: &Cell, has_colour: bool) -> io::Result<()> {
    if !has_colour {
        return out.write_all(cell.text.as_bytes());
    }
    let style = style_of(cell.tone);
    write!(out, "{style}{}{style:#}", cell.text)
}

/// Standard output. Once its reader has gone the rest is dropped, so that the command still reaches its answer.
struct Pipe {
    stdout: Stdout,
    is_closed: bool,
    /// For a command that would otherwise never end.
    reports_closing: bool,
}

impl Pipe {
    fn attempt<T>(&mut self, dropped: T, write: impl FnOnce(&mut Stdout) -> io::Result<T>) -> io::Result<T> {
        if self.is_closed {
            return Ok(dropped);
        }
        match write(&mut self.stdout) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && !self.reports_closing => {
                self.is_closed = true;
                Ok(dropped)
            }
            outcome => outcome,
        }
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(bytes.len(), |stdout| stdout.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt((), Stdout::flush)
    }
}

pub struct Output {
    stream: BufWriter<Pipe>,
    wants_json: bool,
    is_terminal: bool,
    has_colour: bool,
}

impl Output {
    pub fn new(wants_json: bool) -> Self {
        let is_terminal = io::stdout().is_terminal();
        let has_colour = is_terminal && crate::config::wants_colour();
        let pipe = Pipe { stdout: io::stdout(), is_closed: false, reports_closing: false };
        Self { stream: BufWriter::with_capacity(64 << 10, pipe), wants_json, is_terminal, has_colour }
    }

    /// Makes writing fail once the reader has gone, which is how a command without an end is ended.
    pub fn ending_with_its_reader(&mut self) -> &mut Self {
        self.stream.get_mut().reports_closing = true;
        self
    }

    /// Whether `--json` was given.
    pub fn wants_json(&self) -> bool {
        self.wants_json
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// Prints `value` as one line of JSON.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        if self.is_terminal {
            // JSON leaves C1 and direction characters raw; their escapes are JSON too.
            return self.line([plain(serde_json::to_string(value)?)]);
        }
        serde_json::to_writer(&mut self.stream, value)?;
        self.stream.write_all(b"\n")
    }

    /// Prints an object whose only member is `value`. Unlike `json!`, it builds no copy of a long list.
    pub fn json_under(&mut self, name: &str, value: impl Serialize) -> io::Result<()> {
        self.json(&BTreeMap::from([(name, value)]))
    }

    /// Prints other people's text: byte for byte into a pipe or file, made safe on a terminal.
    pub fn verbatim(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.is_terminal {
            return self.stream.write_all(bytes);
        }
        let lines = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        self.stream.write_all(text::visible_lines(&lines).as_bytes())
    }

    /// Prints `cells` as one line, with nothing between them.
    pub fn line(&mut self, cells: impl IntoIterator<Item = Cell>) -> io::Result<()> {
        cells.into_iter().try_for_each(|cell| self.cell(&cell))?;
        self.stream.write_all(b"\n")
    }

    /// Prints `title` in bold, with a dim `remark` beside it.
    pub fn heading(&mut self, title: impl Display, remark: impl Display) -> io::Result<()> {
        self.line([Tone::Heading.of(title), Tone::Dim.of(format_args!("  {remark}"))])
    }

    /// Prints a line for each of very many `items`, putting the lines together on all cores.
    pub fn lines<T: Sync>(&mut self, items: &[T], line: impl Fn(&T) -> Vec<Cell> + Sync) -> io::Result<()> {
        let has_colour = self.has_colour;
        let render = |items: &[T]| {
            let mut bytes = Vec::new();
            for item in items {
                line(item).iter().try_for_each(|cell| write_cell(&mut bytes, cell, has_colour))?;
                bytes.push(b'\n');
            }
            Ok(bytes)
        };
        for batch in items.chunks(64 * LINES_PER_TASK) {
            for bytes in batch.par_chunks(LINES_PER_TASK).map(render).collect::<Vec<io::Result<_>>>() {
                self.stream.write_all(&bytes?)?;
            }
        }
        Ok(())
    }

    /// Prints `fields` with their labels in a column.
    pub fn fields(&mut self, fields: &[Field]) -> io::Result<()> {
        let labels = fields.iter().map(|field| text::width(&field.label)).max().unwrap_or(0);
        for field in fields {
            let whole: String = field.cells.iter().map(|cell| cell.text.as_str()).collect();
            let (mut label, mut start) = (field.label.as_str(), 0);
            while start < whole.len() {
                let rest = &whole[start..];
                let mut length = text::row_length(rest, LINE_WIDTH.saturating_sub(labels + 4), text::width);
                // A command, a path or a digest stays in one piece, so that it can be copied.
                if matches!(field.link, Some(crate::view::Link::Command(_))) {
                    length = rest.len();
                } else if !rest[..length].contains(' ') {
                    length = rest.find(' ').map_or(rest.len(), |at| at + 1);
                }
                let shown = start..start + rest[..length].trim_end().len();
                self.cell(&Tone::Dim.of(format_args!("  {label:labels$}  ")))?;
                let mut at = 0;
                for cell in &field.cells {
                    let part = shown.start.max(at)..shown.end.min(at + cell.text.len());
                    self.cell(&cell.tone.of(whole.get(part).unwrap_or_default()))?;
                    at += cell.text.len();
                }
                self.line([])?;
                (label, start) = ("", start + length);
            }
        }
        Ok(())
    }

    /// Prints each value after its dim label. Unlike [`fields`](Self::fields), nothing is indented or wrapped.
    pub fn facts<'a>(&mut self, facts: impl IntoIterator<Item = (&'a str, Cell)>) -> io::Result<()> {
        self.table(&[], facts.into_iter().map(|(label, value)| vec![Tone::Dim.of(label), value]))
    }

    /// Prints `rows` in aligned columns, under `heading` unless that is empty.
    pub fn table(&mut self, heading: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> io::Result<()> {
        let mut rows: Vec<_> = rows.into_iter().collect();
        if !heading.is_empty()
            && let Some(first) = rows.first()
        {
            let titles = heading
                .iter()
                .zip(first)
                .map(|(title, below)| Cell { is_number: below.is_number, ..Tone::Dim.of(title) });
            rows.insert(0, titles.collect());
        }
        aligned(rows).into_iter().try_for_each(|line| self.line(line))
    }

    /// Prints `rows` under the titles of `columns`, leaving out a column that is empty throughout.
    pub fn columns(&mut self, columns: &[Column], rows: Vec<Row>) -> io::Result<()> {
        let widths = Widths::of(columns, &rows);
        let heading = Some(widths.heading(columns)).filter(|heading| !heading.is_empty());
        for line in heading.into_iter().chain(rows.into_iter().map(|row| widths.line(columns, row, 0))) {
            self.line([plain("  ")].into_iter().chain(line))?;
        }
        Ok(())
    }

    fn cell(&mut self, cell: &Cell) -> io::Result<()> {
        write_cell(&mut self.stream, cell, self.has_colour)
    }
}

/// For text of our own. Anything read from a file goes through the methods above.
impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
