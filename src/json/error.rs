//! Where and why a text is not JSON.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Syntax,
    Escape,
    Truncated,
    Empty,
    Encoding,
    Limit,
}

/// The place is the start of the offending token or escape, or the end of a truncated text.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct ParseError {
    pub kind: ErrorKind,
    pub cause: &'static str,
    /// From 0.
    pub byte: usize,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at line {}, column {} (byte {})", self.cause, self.line, self.column, self.byte)
    }
}

impl std::error::Error for ParseError {}

/// An error whose line and column have not been counted yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    pub kind: ErrorKind,
    pub cause: &'static str,
    pub byte: usize,
}

impl Fault {
    /// Counts from `line_start`, the offset at which line number `line` begins.
    pub fn locate(self, text: &[u8], line_start: usize, line: usize) -> ParseError {
        let before = &text[line_start..self.byte];
        let last_line = memchr::memrchr(b'\n', before).map_or(before, |at| &before[at + 1..]);
        ParseError {
            kind: self.kind,
            cause: self.cause,
            byte: self.byte,
            line: line + memchr::memchr_iter(b'\n', before).count(),
            column: 1 + last_line.iter().filter(|byte| **byte & 0xc0 != 0x80).count(),
        }
    }
}
