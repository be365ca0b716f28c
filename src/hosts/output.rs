//! A tool call and its output, with their text. They are handed to the caller and never kept.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use jiff::Timestamp;

use super::{Cut, CutKind};
use crate::lines::Position;
use crate::text::Name;

#[derive(Clone, Debug, Default)]
pub struct ToolCall {
    pub at: Timestamp,
    /// The shell scripts that it runs or, if it is a program, may run.
    pub scripts: Vec<String>,
    pub directory: Option<String>,
    /// The tool that it calls, if that belongs to an MCP server.
    pub mcp_tool: Option<String>,
}

pub(super) type OnDemand<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

pub struct ToolOutput {
    pub position: Position,
    pub at: Timestamp,
    pub call_id: Option<Name>,
    /// `None` if its record is lost.
    pub call: Option<ToolCall>,
    /// One for a command; for a program, one for each thing that it printed.
    pub parts: Vec<Part>,
    /// All its text as the model was sent it, if [all items](super::Interest::has_all_items) are wanted.
    pub sent: Option<String>,
    /// The call's own script ran to its end, and this is all that it printed.
    pub is_direct: bool,
    pub has_failed: bool,
    /// The commands that ended between the call and its output. They are large, so they are parsed on demand.
    pub executions: OnDemand<Vec<Execution>>,
}

#[derive(Clone, Debug, Default)]
pub struct Part {
    /// Its index in a record that holds several.
    pub index: Option<usize>,
    /// What the command printed, as far as the record holds it, without the host's wrapping.
    pub text: String,
    /// How many more bytes the model was sent, of a wrapping that counts as output.
    pub wrapping_bytes: u64,
    pub exit_code: Option<i64>,
    pub cut: Option<Cut>,
    /// The part of `text` that the model did not get. In a visible cut, the marker.
    pub gap: Range<usize>,
    /// If it was cut, what is known of it from its start on.
    pub copy: Option<FullerCopy>,
}

#[derive(Clone, Debug)]
pub struct FullerCopy {
    pub text: String,
    pub is_whole: bool,
}

/// The host's own record of a command that ran. The model never sees it.
pub struct Execution {
    pub script: String,
    pub exit_code: Option<i64>,
    pub output: OnDemand<StoredOutput>,
}

pub struct StoredOutput {
    /// The whole of it, or its start.
    pub start: String,
    /// Its end, if the host dropped the middle.
    pub end: Option<String>,
}

impl Part {
    pub fn received_bytes(&self) -> u64 {
        self.cut.map_or(self.text.len() as u64 + self.wrapping_bytes, |cut| cut.received_bytes)
    }

    /// The most that is known of what was printed.
    pub fn printed(&self) -> &str {
        self.copy.as_ref().map_or(&self.text, |copy| &copy.text)
    }

    /// Where [`printed`](Self::printed) lacks its middle, if it does.
    pub fn seam(&self) -> Option<usize> {
        let is_joined = self.copy.is_none() && self.cut.is_some_and(|cut| cut.kind == CutKind::Visible);
        is_joined.then_some(self.gap.start)
    }

    /// What the model got before the gap and after it. With no cut, everything and nothing.
    pub fn received(&self) -> (&str, &str) {
        match self.cut {
            Some(_) => (&self.text[..self.gap.start], &self.text[self.gap.end..]),
            None => (&self.text, ""),
        }
    }
}

impl ToolOutput {
    /// The fullest copy of `part` on record: whole, or its two ends.
    pub fn fullest_copy<'a>(&'a self, part: &'a Part) -> (&'a str, Option<&'a str>) {
        if part.cut.is_none_or(|cut| cut.kind == CutKind::Inferred) {
            return (&part.text, None);
        }
        if let Some(copy) = &part.copy {
            return (&copy.text, if copy.is_whole { None } else { Some("") });
        }
        let (head, tail) = part.received();
        for stored in self.executions.iter().map(|execution| &*execution.output) {
            let shared = head.len().min(stored.start.len());
            let end = stored.end.as_ref().unwrap_or(&stored.start);
            let starts_alike = shared > 0 && stored.start.as_bytes()[..shared] == head.as_bytes()[..shared];
            if starts_alike && (end.ends_with(tail) || tail.ends_with(end)) {
                return (&stored.start, stored.end.as_deref());
            }
        }
        (head, Some(tail))
    }
}

impl fmt::Debug for ToolOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolOutput").field("call", &self.call).field("parts", &self.parts).finish_non_exhaustive()
    }
}
