//! Reading a file or stream a page at a time.
//!
//! JSON Lines is cut into pages of whole records, so that no reader has to hold all of it. A single
//! value, and any small file, is one page.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::document::{PageStart, mark_length};
use super::records::Records;
use super::{Document, Layout};
use crate::fs::{self, Bytes, Links, Problem, unpack};
use crate::text::Size;

/// A smaller file is read in one piece.
pub const LARGE_FILE: u64 = 1 << 20;
/// A page ends before the first record that starts this far into it.
const PAGE: usize = 64 << 10;
/// This much of a text tells whether it is JSON Lines.
const FIRST_READ: usize = 96 << 10;
const READ: usize = 256 << 10;

/// A page's text, not yet checked.
pub struct RawPage {
    pub(super) bytes: Bytes,
    pub(super) start: PageStart,
    pub(super) content: Content,
}

#[derive(Clone, Copy)]
pub(super) enum Content {
    /// This many records of a longer text.
    Records(usize),
    Whole(Layout),
}

impl RawPage {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn parse(self) -> Document {
        match self.content {
            Content::Records(_) => Document::page(self.bytes, self.start),
            Content::Whole(layout) => Document::salvage(self.bytes, layout),
        }
    }

    /// Whether the record with this index is on a later page, if there is one.
    pub fn ends_before(&self, record: usize) -> bool {
        matches!(self.content, Content::Records(count) if self.start.record + count <= record)
    }
}

enum Source {
    /// Read up to the length that it had when opened.
    File(Arc<File>, Metadata),
    Stream(Box<dyn Read + Send>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Undecided,
    Records,
    Whole,
    Finished,
}

/// An iterator over pages. It goes on after a stream's [`WouldBlock`](io::ErrorKind::WouldBlock).
pub struct PageReader {
    source: Source,
    layout: Layout,
    state: State,
    buffer: Vec<u8>,
    /// How much of the buffer has gone into pages.
    taken: usize,
    is_at_end: bool,
    next: PageStart,
}

impl PageReader {
    /// Opens a file, packed or not. With [`Links::Follow`], also a pipe or `-`.
    pub fn open(path: &Path, links: Links) -> Result<Self, Problem> {
        let layout = Layout::for_path(path);
        if links == Links::Follow
            && let Some(pipe) = fs::open_pipe(path)?
        {
            return Ok(Self::of_stream(unpack::unpacked(pipe)?, layout));
        }
        let (file, metadata) = fs::open(path, links)?;
        Self::of_file(file, metadata, layout)
    }

    /// `stream` is not packed.
    pub fn of_stream(stream: Box<dyn Read + Send>, layout: Layout) -> Self {
        Self::new(Source::Stream(stream), layout)
    }

    /// `file` is positioned at its start.
    pub fn of_file(file: File, metadata: Metadata, layout: Layout) -> Result<Self, Problem> {
        let is_small = metadata.len() < LARGE_FILE;
        let file = Arc::new(file);
        let mut reader = Self::new(Source::File(file.clone(), metadata), layout);
        reader.fill(if is_small { LARGE_FILE as usize } else { FIRST_READ })?;
        if unpack::is_packed(&reader.buffer) {
            reader = Self::of_stream(unpack::unpacked(Box::new(file))?, layout);
        } else if is_small {
            reader.state = State::Whole;
        }
        reader.decide()?;
        Ok(reader)
    }

    /// Reads on from a page of JSON Lines that an earlier reader gave.
    pub(super) fn resume(file: Arc<File>, metadata: Metadata, next: PageStart) -> Self {
        Self { state: State::Records, next, ..Self::new(Source::File(file, metadata), Layout::Lines) }
    }

    fn new(source: Source, layout: Layout) -> Self {
        let (buffer, next) = Default::default();
        Self { source, layout, state: State::Undecided, buffer, taken: 0, is_at_end: false, next }
    }

    /// The file from which a page of records can be read again. A stream has none.
    pub(super) fn file(&self) -> Option<&Arc<File>> {
        match &self.source {
            Source::File(file, _) => Some(file),
            Source::Stream(_) => None,
        }
    }

    /// What has been read but is in no page yet. It may stop anywhere.
    pub(super) fn unfinished_page(&self) -> Option<RawPage> {
        let bytes = self.buffer[self.taken..].to_vec();
        let content = match self.state {
            State::Finished => return None,
            State::Records => Content::Records(self.records().count()),
            State::Undecided | State::Whole => Content::Whole(self.layout),
        };
        Some(RawPage { bytes: bytes.into(), start: self.next, content })
    }

    fn decide(&mut self) -> io::Result<()> {
        if self.state == State::Undecided {
            self.fill(FIRST_READ.saturating_sub(self.buffer.len()))?;
            let has_records = !self.is_at_end && self.layout.finds_records_in(&self.buffer);
            self.state = if has_records { State::Records } else { State::Whole };
        }
        Ok(())
    }

    /// Reads `length` more bytes, or all that are left.
    fn fill(&mut self, length: usize) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        let known = self.buffer.len();
        // One long record must not leave its room behind.
        self.buffer.shrink_to(2 * (known + length));
        let read = match &mut self.source {
            Source::Stream(stream) => stream.take(length as u64).read_to_end(&mut self.buffer)?,
            Source::File(file, metadata) => {
                let offset = self.next.byte + known as u64;
                let read = metadata.len().saturating_sub(offset).min(length as u64) as usize;
                self.buffer.resize(known + read, 0);
                fs::read_range(file, offset, &mut self.buffer[known..])?;
                read
            }
        };
        self.is_at_end |= read < length;
        Ok(())
    }

    fn records(&self) -> Records<'_> {
        let unread = &self.buffer[self.taken..];
        Records::new(unread, if self.next.byte == 0 { mark_length(unread) } else { 0 })
    }

    fn next_records(&mut self) -> io::Result<RawPage> {
        loop {
            let mut count = 0;
            for record in self.records() {
                if record.line_start >= PAGE && count > 0 {
                    return Ok(self.take_records(count, record.line_start, record.lines_before));
                }
                count += 1;
            }
            let unread = self.buffer.len() - self.taken;
            if self.is_at_end {
                self.state = State::Finished;
                return Ok(self.take_records(count, unread, 0));
            }
            let room = (fs::DOCUMENT_LIMIT as usize + READ).saturating_sub(unread);
            if room == 0 {
                let limit = Size(fs::DOCUMENT_LIMIT).binary();
                return Err(io::Error::other(format!("has a line longer than the limit of {limit}")));
            }
            // Doubling keeps the work on a long record in proportion to it.
            self.fill(unread.max(READ).min(room))?;
        }
    }

    fn take_records(&mut self, count: usize, length: usize, lines: usize) -> RawPage {
        let start = self.next;
        let bytes = self.buffer[self.taken..][..length].to_vec();
        self.taken += length;
        self.next =
            PageStart { byte: start.byte + length as u64, line: start.line + lines, record: start.record + count };
        RawPage { bytes: bytes.into(), start, content: Content::Records(count) }
    }

    fn whole(&mut self) -> io::Result<RawPage> {
        let limit = self.layout.size_limit();
        let bytes = match &self.source {
            Source::File(file, metadata) if !self.is_at_end => {
                fs::read_opened(file, metadata, limit).map_err(io::Error::other)?
            }
            _ => {
                if !self.is_at_end {
                    self.fill((limit as usize + 1).saturating_sub(self.buffer.len()))?;
                }
                if self.buffer.len() as u64 > limit {
                    return Err(io::Error::other(Problem::TooLarge { limit }));
                }
                std::mem::take(&mut self.buffer).into()
            }
        };
        self.state = State::Finished;
        Ok(RawPage { bytes, start: PageStart::default(), content: Content::Whole(self.layout) })
    }

    fn next_page(&mut self) -> io::Result<Option<RawPage>> {
        self.decide()?;
        match self.state {
            State::Finished => Ok(None),
            State::Records => self.next_records().map(Some),
            State::Undecided | State::Whole => self.whole().map(Some),
        }
    }
}

impl Iterator for PageReader {
    type Item = io::Result<RawPage>;

    fn next(&mut self) -> Option<io::Result<RawPage>> {
        let page = self.next_page();
        if page.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock) {
            self.state = State::Finished;
        }
        page.transpose()
    }
}
