//! Reads a JSON Lines file that another program appends to, in bounded memory.
//!
//! An indented object, as jq prints one, counts as a single line.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::mpsc::{self, SyncSender};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// The longest line that is kept whole. LoopX reads rollouts under the same limit.
pub const LINE_LIMIT: usize = 16 << 20;

/// Small enough to stay in the processor's cache between the read and the scan.
const BLOCK: usize = 128 << 10;

/// So many bytes of lines pass between threads at a time.
const BATCH: usize = 512 << 10;

/// The start of a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    /// The lines before it that are not blank: the first token of a pointer into the file.
    pub record: u64,
    /// All the lines before it.
    pub line: u64,
}

#[derive(Debug)]
pub struct Line<'a> {
    pub position: Position,
    /// Without the white space around it.
    pub text: &'a [u8],
    /// The line is longer than [`LINE_LIMIT`], and `text` is only its start.
    pub is_clipped: bool,
}

pub struct Lines<R> {
    stream: R,
    buffer: Vec<u8>,
    /// What has been read but not handed out is `buffer[start..end]`.
    start: usize,
    end: usize,
    position: Position,
    is_unfinished: bool,
}

/// The next line: its length in the buffer, and how many more bytes of it were dropped.
struct Extent {
    length: usize,
    dropped: u64,
    has_newline: bool,
}

impl<R: Read> Lines<R> {
    /// `stream` must stand at `position`.
    pub fn new(stream: R, position: Position) -> Self {
        Self { stream, buffer: vec![0; BLOCK], start: 0, end: 0, position, is_unfinished: false }
    }

    /// Where to go on from, once the file has grown.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Whether the file ends in half a line, which is left for the next reading.
    pub fn is_unfinished(&self) -> bool {
        self.is_unfinished
    }

    /// The next line that is not blank.
    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        loop {
            self.skip_empty_lines();
            let Extent { length, dropped, has_newline } = self.measure()?;
            let (position, range) = (self.position, self.start..self.start + length);
            let text = trim(&self.buffer[range.clone()], position);
            if !has_newline && (dropped > 0 || may_go_on(text)) {
                self.is_unfinished = !text.is_empty();
                return Ok(None);
            }
            let is_blank = text.is_empty();
            let inner_lines = if opens_block(text) { memchr::memchr_iter(b'\n', text).count() as u64 } else { 0 };
            self.start = range.end + usize::from(has_newline);
            self.position = Position {
                offset: position.offset + length as u64 + dropped + u64::from(has_newline),
                record: position.record + u64::from(!is_blank),
                line: position.line + inner_lines + u64::from(has_newline),
            };
            if !is_blank {
                return Ok(Some(Line { position, text: trim(&self.buffer[range], position), is_clipped: dropped > 0 }));
            }
        }
    }

    /// In bulk, since a small compressed file can hold billions.
    fn skip_empty_lines(&mut self) {
        let count = self.buffer[self.start..self.end].iter().take_while(|byte| **byte == b'\n').count();
        self.start += count;
        self.position.offset += count as u64;
        self.position.line += count as u64;
    }

    /// Reads until the buffer holds the next newline, or the stream ends.
    fn measure(&mut self) -> io::Result<Extent> {
        let (mut searched, mut dropped) = (0, 0);
        loop {
            while let Some(at) = memchr::memchr(b'\n', &self.buffer[self.start + searched..self.end]) {
                let (length, unread) = (searched + at, &self.buffer[self.start..self.end]);
                let line = trim(&unread[..length], self.position);
                let is_indented = unread.get(length + 1).is_none_or(|next| b" \t".contains(next));
                let is_closed = line.ends_with(b"\n}");
                let goes_on = (line == b"{" && is_indented) || (opens_block(line) && !is_closed && dropped == 0);
                if !goes_on {
                    return Ok(Extent { length, dropped, has_newline: true });
                }
                searched = length + 1;
            }
            let excess = (self.end - self.start).saturating_sub(LINE_LIMIT);
            self.end -= excess;
            dropped += excess as u64;
            searched = self.end - self.start;
            if self.fill()? == 0 {
                return Ok(Extent { length: searched, dropped, has_newline: false });
            }
        }
    }

    fn fill(&mut self) -> io::Result<usize> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() < self.end + BLOCK {
            self.buffer.resize(self.end + BLOCK, 0);
        }
        let count = self.stream.read(&mut self.buffer[self.end..self.end + BLOCK])?;
        self.end += count;
        Ok(count)
    }
}

/// Lines on their way to another thread.
struct Batch {
    text: Vec<u8>,
    /// Each with its place in `text`, and whether it is clipped.
    lines: Vec<(Position, Range<usize>, bool)>,
}

impl<R: Read + Send> Lines<R> {
    /// Hands `each` the remaining lines until it fails, while another thread reads the next ones.
    pub fn read_ahead<E: From<io::Error>>(
        &mut self,
        mut each: impl FnMut(&Line<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        std::thread::scope(|scope| {
            let (sender, batches) = mpsc::sync_channel(1);
            scope.spawn(move || self.send_batches(&sender));
            for batch in batches {
                let Batch { text, lines } = batch?;
                for (position, range, is_clipped) in lines {
                    each(&Line { position, text: &text[range], is_clipped })?;
                }
            }
            Ok(())
        })
    }

    /// Stops early if nobody receives them. An error comes after the lines before it.
    fn send_batches(&mut self, sender: &SyncSender<io::Result<Batch>>) {
        loop {
            let mut batch = Batch { text: Vec::with_capacity(BATCH + BLOCK), lines: Vec::new() };
            let has_more = self.fill_batch(&mut batch);
            if sender.send(Ok(batch)).is_err() {
                return;
            }
            match has_more {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => return drop(sender.send(Err(error))),
            }
        }
    }

    fn fill_batch(&mut self, batch: &mut Batch) -> io::Result<bool> {
        while batch.text.len() < BATCH {
            let Some(Line { position, text, is_clipped }) = self.next_line()? else { return Ok(false) };
            batch.lines.push((position, batch.text.len()..batch.text.len() + text.len(), is_clipped));
            batch.text.extend_from_slice(text);
        }
        Ok(true)
    }
}

/// Whether a last line may be half of a record. Lines that end in a bare carriage return are all there, but broken.
fn may_go_on(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_err() && (opens_block(text) || !text.contains(&b'\r'))
}

fn opens_block(text: &[u8]) -> bool {
    text.starts_with(b"{\n") || text.starts_with(b"{\r\n")
}

fn trim(line: &[u8], position: Position) -> &[u8] {
    match line.strip_prefix("\u{feff}".as_bytes()) {
        Some(rest) if position.offset == 0 => rest.trim_ascii(),
        _ => line.trim_ascii(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_record_is_left_for_later() {
        for (text, is_left) in [("{\"a\":", true), ("{\r\n \"a\":", true), ("{}", false), ("{}\r{}\r", false)] {
            let mut lines = Lines::new(text.as_bytes(), Position::default());
            assert_eq!((lines.next_line().unwrap().is_none(), lines.is_unfinished()), (is_left, is_left), "{text}");
        }
    }

    #[test]
    fn reading_ahead_gives_every_line_before_an_error_and_stops_when_told() {
        let text: String = (0..200_000).map(|number| format!("{{\"n\":{number}}}\r\n\n")).collect();
        let directory = std::fs::File::open("/").unwrap();
        let mut count = 0;
        let outcome = Lines::new(text.as_bytes().chain(directory), Position::default()).read_ahead(|line| {
            assert_eq!(line.text, format!("{{\"n\":{count}}}").as_bytes());
            assert_eq!((line.position.record, line.position.line), (count, 2 * count));
            count += 1;
            io::Result::Ok(())
        });
        assert_eq!((count, outcome.unwrap_err().kind()), (200_000, io::ErrorKind::IsADirectory));

        let mut lines = Lines::new(text.as_bytes(), Position::default());
        assert!(lines.read_ahead(|_| Err(io::Error::other("enough"))).is_err());
        assert!(lines.position().record < 200_000);
    }

    #[test]
    fn an_indented_object_is_one_line_and_a_stray_brace_costs_only_itself() {
        let text = "{\n  \"a\": {\n    \"b\": 1\n  }\n}\n{\n{\"c\":2}\n\n{\r\n\t\"d\": 3\r\n}";
        let mut lines = Lines::new(text.as_bytes(), Position::default());
        let mut found = Vec::new();
        while let Some(Line { position, text, .. }) = lines.next_line().unwrap() {
            found.push((position.record, position.line, serde_json::from_slice::<IgnoredAny>(text).is_ok()));
        }
        assert_eq!(found, [(0, 0, true), (1, 5, false), (2, 6, true), (3, 8, true)]);
    }
}
