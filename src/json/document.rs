//! A checked JSON or JSON Lines text.

use std::path::Path;

use anyhow::Context;
use encoding_rs::{Encoding, UTF_8};

use super::error::{ErrorKind, Fault, ParseError};
use super::index::{Broken, CHECKPOINT_GAP, Checkpoint, Index};
use super::node::{LINES, Node};
use super::scan::{Scanner, Stop, skip_space};
use crate::fs::{self, Bytes, Links};

/// How a text holds its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Single,
    /// One value to a line. The root is an array of the lines that are not blank.
    Lines,
    /// Lines if the first two lines each hold a whole value, else a single value.
    Either,
}

impl Layout {
    pub fn for_path(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("jsonl" | "ndjson") => Self::Lines,
            _ => Self::Either,
        }
    }

    /// The most bytes a file of this layout may hold. Offsets are 32 bits wide.
    pub fn size_limit(self) -> u64 {
        if self == Self::Lines { 3 << 30 } else { fs::DOCUMENT_LIMIT }
    }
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

    /// Reads what the user named: a file, pipe or `-`, as JSON or JSON Lines. A bad line spoils
    /// only its own record.
    pub fn read_named(path: &Path) -> anyhow::Result<Self> {
        let name = || path.display().to_string();
        let layout = Layout::for_path(path);
        let bytes = fs::read_named(path, layout.size_limit()).with_context(name)?;
        Self::salvage(bytes, layout).sound().with_context(name)
    }

    /// Like [`read_named`](Self::read_named), for work that needs exactly one value.
    pub fn read_named_single(path: &Path) -> anyhow::Result<Self> {
        let name = || path.display().to_string();
        Self::parse(fs::read_named(path, fs::DOCUMENT_LIMIT).with_context(name)?).with_context(name)
    }

    fn sound(mut self) -> Result<Self, ParseError> {
        self.error.take().map_or(Ok(self), Err)
    }

    pub fn root(&self) -> Node<'_> {
        Node::new(self, if self.is_lines() { LINES } else { self.root.0 }, self.root.1)
    }

    /// The text that node ranges refer to: the file's own bytes, unless it was UTF-16.
    pub fn bytes(&self) -> &[u8] {
        &self.text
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
        let mut document =
            Self { text, index: Index::default(), start, root: (start, start), records: None, error: None };
        if document.holds_lines(layout, non_finite) {
            document.scan_lines(non_finite);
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
        match layout {
            Layout::Lines if is_whole_line(&self.text, first, non_finite) => true,
            // Whatever its name, a file may hold one indented value.
            Layout::Lines => {
                self.scan_single(non_finite) || self.error.as_ref().is_some_and(|error| error.kind != ErrorKind::Empty)
            }
            _ => self.scan_single(non_finite) && layout == Layout::Either,
        }
    }

    /// Returns whether the text turns out to be JSON Lines.
    fn scan_single(&mut self, non_finite: bool) -> bool {
        let text = &*self.text;
        let mut scanner = Scanner::new(text.len(), non_finite);
        let first = skip_space(text, self.start);
        let locate = |fault: Fault| fault.locate(text, self.start, 1);
        let mut looks_like_lines = false;
        let (end, error) = match scanner.value(text, first) {
            Ok(end) => {
                let next = skip_space(text, end);
                let cause = "more text after the value";
                let fault = (next < text.len()).then_some(Fault { kind: ErrorKind::Syntax, cause, byte: next });
                looks_like_lines = fault.is_some()
                    && (end..next).contains(&line_end(text, first))
                    && is_whole_line(text, next, non_finite);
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
        looks_like_lines
    }

    fn scan_lines(&mut self, non_finite: bool) {
        let text = &*self.text;
        let mut scanner = Scanner::new(text.len(), non_finite);
        let (mut line_start, mut line, mut records, mut next_checkpoint) = (self.start, 1, 0, 0);
        while line_start < text.len() {
            let end = line_end(text, line_start);
            let up_to_end = &text[..end];
            let first = skip_space(up_to_end, line_start);
            if first < up_to_end.len() {
                if first >= next_checkpoint {
                    next_checkpoint = first + CHECKPOINT_GAP;
                    scanner.index.checkpoints.push(Checkpoint {
                        container: LINES as u32,
                        child: records,
                        offset: first as u32,
                    });
                }
                if let Err(fault) = scan_line(&mut scanner, up_to_end, first) {
                    let error = fault.locate(text, line_start, line);
                    scanner.index.broken.push(Broken { start: first as u32, end: up_to_end.len() as u32, error });
                }
                records += 1;
            }
            (line_start, line) = (end + 1 + usize::from(text[end..].starts_with(b"\r\n")), line + 1);
        }
        self.root = (self.start, text.len());
        self.records = Some(records as usize);
        self.error = None;
        self.index = scanner.index;
    }
}

/// Checks the last line of `text`, whose value starts at `first`.
fn scan_line(scanner: &mut Scanner, text: &[u8], first: usize) -> Result<(), Fault> {
    check_encoding(text, first)?;
    let next = skip_space(text, scanner.value(text, first).map_err(|stop| stop.fault)?);
    if next < text.len() {
        return Err(Fault { kind: ErrorKind::Syntax, cause: "more text after the value", byte: next });
    }
    Ok(())
}

fn is_whole_line(text: &[u8], first: usize, non_finite: bool) -> bool {
    scan_line(&mut Scanner::new(text.len(), non_finite), &text[..line_end(text, first)], first).is_ok()
}

fn line_end(text: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |length| from + length)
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
