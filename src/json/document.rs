//! A checked JSON or JSON Lines text.

use std::path::Path;

use anyhow::Context;
use encoding_rs::{Encoding, UTF_8};

use super::error::{ErrorKind, Fault, ParseError};
use super::index::{Broken, CHECKPOINT_GAP, Checkpoint, Index};
use super::node::{LINES, Node};
use super::records::{Record, Records, line_end};
use super::scan::{Scanner, Stop, skip_space};
use crate::fs::{self, Bytes, Links, Problem, unpack};

/// How a text holds its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Single,
    /// One value to a line, or indented values one after another. The root is an array of these records.
    Lines,
    /// Lines if the first two records are whole values, else a single value.
    Either,
}

impl Layout {
    pub fn for_path(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.trim_end_matches(".zst").trim_end_matches(".gz");
        if name.ends_with(".jsonl") || name.ends_with(".ndjson") { Self::Lines } else { Self::Either }
    }

    /// Whether a text that starts with `bytes`, and goes on, is sure to be read as JSON Lines in UTF-8.
    pub(super) fn finds_records_in(self, bytes: &[u8]) -> bool {
        let start = mark_length(bytes);
        if start == 0 && Encoding::for_bom(bytes).is_some() {
            return false;
        }
        match self {
            Self::Single => false,
            Self::Either => starts_with_two_values(bytes, start),
            Self::Lines => !may_be_one_indented_value(bytes, start),
        }
    }

    /// The most bytes of this layout that are held in memory at once. Offsets are 32 bits wide.
    pub fn size_limit(self) -> u64 {
        if self == Self::Lines { 3 << 30 } else { fs::DOCUMENT_LIMIT }
    }
}

/// What comes before a page of JSON Lines in its text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PageStart {
    pub byte: u64,
    pub line: usize,
    pub record: usize,
}

#[derive(Debug)]
pub struct Document {
    pub(super) text: Bytes,
    pub(super) index: Index,
    /// Where the text starts, after any byte order mark.
    pub(super) start: usize,
    root: (usize, usize),
    /// The number of records, in JSON Lines.
    pub(super) records: Option<usize>,
    pub(super) page_start: PageStart,
    error: Option<ParseError>,
}

impl Document {
    /// Checks that `bytes` hold exactly one JSON value.
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self, ParseError> {
        Self::salvage(bytes, Layout::Single).sound()
    }

    /// Like [`parse`](Self::parse), but takes Python's bare `NaN` and `Infinity` as numbers.
    pub fn parse_python(bytes: impl Into<Bytes>) -> Result<Self, ParseError> {
        Self::scan(bytes.into(), Layout::Single, true).sound()
    }

    /// Keeps whatever can be read: the rest becomes [broken](super::Kind::Broken) nodes.
    pub fn salvage(bytes: impl Into<Bytes>, layout: Layout) -> Self {
        Self::scan(bytes.into(), layout, false)
    }

    /// Reads a file of one value that another program wrote. Errors name the file.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let name = || path.display().to_string();
        let bytes = fs::read(path, Links::Refuse, fs::DOCUMENT_LIMIT).with_context(name)?;
        Self::parse(bytes).with_context(name)
    }

    /// Reads all of what the user named: a file, pipe or `-`, packed or not, as JSON or JSON Lines.
    /// A bad line spoils only its own record.
    pub fn read_named(path: &Path) -> anyhow::Result<Self> {
        let name = || path.display().to_string();
        let layout = Layout::for_path(path);
        let bytes = fs::read_named(path, layout.size_limit()).with_context(name)?;
        Self::unpack(bytes, layout).with_context(name)?.sound().with_context(name)
    }

    /// Like [`read_named`](Self::read_named), for work that needs [one value](Self::one_value).
    pub fn read_named_single(path: &Path) -> anyhow::Result<Self> {
        let name = || path.display().to_string();
        Self::one_value(fs::read_named(path, fs::DOCUMENT_LIMIT).with_context(name)?).with_context(name)
    }

    /// The value that `bytes` hold, packed or not. Several records make an array.
    pub fn one_value(bytes: Bytes) -> anyhow::Result<Self> {
        let document = Self::unpack(bytes, Layout::Either)?.sound()?;
        if !document.is_lines() {
            return Ok(document);
        }
        if let Some(error) = document.broken().next() {
            return Err(error.clone().into());
        }
        let records: Vec<_> = document.root().items().map(Node::raw).collect();
        Ok(Self::parse([b"[", &records.join(&b',')[..], b"]"].concat())?)
    }

    /// Like [`salvage`](Self::salvage), for bytes that may be packed.
    pub fn unpack(mut bytes: Bytes, layout: Layout) -> Result<Self, Problem> {
        if unpack::is_packed(&bytes) {
            bytes = unpack::read_unpacked(bytes, layout.size_limit())?;
        }
        Ok(Self::salvage(bytes, layout))
    }

    /// Some records of a longer text. Indexes and the places of errors count from the start of that.
    pub(super) fn page(bytes: impl Into<Bytes>, page_start: PageStart) -> Self {
        let text = bytes.into();
        let start = if page_start.byte == 0 { mark_length(&text) } else { 0 };
        let mut page = Self { page_start, ..Self::unscanned(text, start) };
        page.scan_lines();
        page.index.sort();
        page
    }

    fn unscanned(text: Bytes, start: usize) -> Self {
        let (index, page_start) = Default::default();
        Self { text, index, start, root: (start, start), records: None, page_start, error: None }
    }

    fn sound(mut self) -> Result<Self, ParseError> {
        self.error.take().map_or(Ok(self), Err)
    }

    pub fn root(&self) -> Node<'_> {
        Node::new(self, if self.is_lines() { LINES } else { self.root.0 }, self.root.1)
    }

    /// The text that node ranges refer to: the file's own bytes, unless it was UTF-16.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.text
    }

    /// Where an offset of this document lies in the whole text, of which it may be one page.
    pub fn offset_in_text(&self, offset: usize) -> u64 {
        self.page_start.byte + offset as u64
    }

    /// The reverse of [`offset_in_text`](Self::offset_in_text), for an offset on this page.
    pub fn offset_in_page(&self, offset: u64) -> usize {
        (offset - self.page_start.byte) as usize
    }

    pub fn is_lines(&self) -> bool {
        self.records.is_some()
    }

    /// What is wrong with the text as a whole. Bad lines are in [`broken`](Self::broken).
    pub fn error(&self) -> Option<&ParseError> {
        self.error.as_ref()
    }

    /// The error of each broken node, in order.
    pub fn broken(&self) -> impl ExactSizeIterator<Item = &ParseError> {
        self.index.broken.iter().map(|broken| &broken.error)
    }

    /// The deepest nesting of containers.
    pub fn depth(&self) -> usize {
        self.index.depth
    }

    fn scan(bytes: Bytes, layout: Layout, non_finite: bool) -> Self {
        let (text, start, was_utf16) = match Encoding::for_bom(&bytes) {
            Some((encoding, mark)) if encoding == UTF_8 => (bytes, mark, false),
            Some(_) => (crate::text::decode(&bytes).into_owned().into(), 0, true),
            None => (bytes, 0, false),
        };
        let mut document = Self::unscanned(text, start);
        if document.holds_lines(layout, non_finite) {
            document.scan_lines();
        }
        document.index.sort();
        if was_utf16 {
            let text = &document.text;
            place_in_utf16(text, document.error.iter_mut());
            place_in_utf16(text, document.index.broken.iter_mut().map(|broken| &mut broken.error));
        }
        document
    }

    /// If not, the text has been scanned as a single value.
    fn holds_lines(&mut self, layout: Layout, non_finite: bool) -> bool {
        let first = skip_space(&self.text, self.start);
        if layout == Layout::Lines && check_record(&self.text[..line_end(&self.text, first)], first).is_ok() {
            return true;
        }
        // Whatever its name, a file may hold one indented value.
        self.scan_single(non_finite);
        match (layout, &self.error) {
            (Layout::Single, _) | (_, None) => false,
            (Layout::Lines, Some(error)) => error.kind != ErrorKind::Empty,
            (Layout::Either, Some(_)) => starts_with_two_values(&self.text, self.start),
        }
    }

    fn scan_single(&mut self, non_finite: bool) {
        let text = &*self.text;
        let mut scanner = Scanner::new(text.len(), non_finite);
        let first = skip_space(text, self.start);
        let locate = |fault: Fault| fault.locate(text, self.start, 1);
        let (end, error) = match scanner.value(text, first) {
            Ok(end) => {
                let next = skip_space(text, end);
                let cause = "more text after the value";
                let fault = (next < text.len()).then_some(Fault { kind: ErrorKind::Syntax, cause, byte: next });
                (end, fault.map(locate))
            }
            Err(Stop { fault, rest }) => {
                let empty = Fault { kind: ErrorKind::Empty, cause: "empty: there is no JSON value", byte: self.start };
                let error = locate(if first == text.len() { empty } else { fault });
                scanner.close_all(text.len());
                scanner.index.broken.push(Broken { start: rest as u32, end: text.len() as u32, error: error.clone() });
                (text.len(), Some(error))
            }
        };
        let encoding = check_encoding(text, self.start).err().map(locate);
        self.error = encoding.into_iter().chain(error).min_by_key(|error| error.byte);
        self.root = (first, end);
        self.index = scanner.index;
    }

    fn scan_lines(&mut self) {
        let text = &*self.text;
        let mut scanner = Scanner::new(text.len(), false);
        let (mut count, mut next_checkpoint) = (0, 0);
        for Record { line_start, lines_before, start, end } in Records::new(text, self.start) {
            if start >= next_checkpoint {
                next_checkpoint = start + CHECKPOINT_GAP;
                scanner.index.checkpoints.push(Checkpoint {
                    container: LINES as u32,
                    child: count,
                    offset: start as u32,
                });
            }
            if let Err(fault) = scan_record(&mut scanner, &text[..end], start) {
                let mut error = fault.locate(text, line_start, self.page_start.line + lines_before + 1);
                error.byte += self.page_start.byte as usize;
                scanner.index.broken.push(Broken { start: start as u32, end: end as u32, error });
            }
            count += 1;
        }
        self.root = (self.start, text.len());
        self.records = Some(count as usize);
        self.error = None;
        self.index = scanner.index;
    }
}

/// The length of the UTF-8 byte order mark that `text` starts with, if any.
pub(super) fn mark_length(text: &[u8]) -> usize {
    match Encoding::for_bom(text) {
        Some((encoding, length)) if encoding == UTF_8 => length,
        _ => 0,
    }
}

/// Checks the record that starts at `first` and ends with `text`.
fn scan_record(scanner: &mut Scanner, text: &[u8], first: usize) -> Result<(), Fault> {
    check_encoding(text, first)?;
    let next = skip_space(text, scanner.value(text, first).map_err(|stop| stop.fault)?);
    if next < text.len() {
        return Err(Fault { kind: ErrorKind::Syntax, cause: "more text after the value", byte: next });
    }
    Ok(())
}

fn check_record(text: &[u8], first: usize) -> Result<(), Fault> {
    scan_record(&mut Scanner::new(text.len(), false), text, first)
}

fn starts_with_two_values(text: &[u8], start: usize) -> bool {
    let records: Vec<_> = Records::new(text, start).take(2).collect();
    records.len() == 2 && records.iter().all(|record| check_record(&text[..record.end], record.start).is_ok())
}

/// Whether more text could make `text` one value on several lines, or it is such a value already.
fn may_be_one_indented_value(text: &[u8], start: usize) -> bool {
    let first = skip_space(text, start);
    let has_several_lines = line_end(text, first) < text.trim_ascii_end().len();
    let has_no_fault = check_record(text, first).err().is_none_or(|fault| fault.kind == ErrorKind::Truncated);
    first == text.len() || (has_several_lines && has_no_fault)
}

fn check_encoding(text: &[u8], from: usize) -> Result<(), Fault> {
    let byte = from + Encoding::utf8_valid_up_to(&text[from..]);
    // A character that the end of the text cuts short is the scanner's to report, as truncation.
    let is_cut =
        || text.len() - byte < 4 && str::from_utf8(&text[byte..]).is_err_and(|error| error.error_len().is_none());
    if byte == text.len() || is_cut() {
        return Ok(());
    }
    Err(Fault { kind: ErrorKind::Encoding, cause: "bytes that are not UTF-8", byte })
}

/// Turns offsets in the decoded text, given in order, into offsets in the UTF-16 file.
fn place_in_utf16<'a>(text: &[u8], errors: impl Iterator<Item = &'a mut ParseError>) {
    let (mut counted, mut in_file) = (0, 2);
    for error in errors {
        in_file += 2 * String::from_utf8_lossy(&text[counted..error.byte]).encode_utf16().count();
        counted = std::mem::replace(&mut error.byte, in_file);
    }
}
