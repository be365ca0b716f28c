//! One guard call as Codex's transcript shows it, and what happened since the call before.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Evidence, Location, Trigger};
use crate::digest::FileDigest;
use crate::json::Pointer;
use crate::loopx::capture::guard::{Invocation, Printed};
use crate::text::{Size, clock};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The index of the record that holds the output.
    pub record: u64,
    /// Which item of that output, in code mode.
    pub item: Option<usize>,
    pub started: Timestamp,
    pub at: Timestamp,
    /// `None` when the guard ran inside a program whose command line says nothing.
    pub invocation: Option<Invocation>,
    pub printed: Printed,
    pub has_failed: bool,
    /// Where the guard ran, if that was not the session's workspace.
    pub ran_elsewhere: Option<Arc<str>>,
    /// Since the previous call, or since the transcript began.
    pub before: Vec<Mark>,
    /// Set when the model did not receive all of the output.
    pub cut: Option<Cut>,
}

/// What Codex took out of the middle of an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    /// The transcript holds the output whole; its size says that it was sent cut.
    pub is_inferred: bool,
    pub original_bytes: u64,
    pub received_bytes: u64,
    /// The top-level fields of the packet that fell in the gap, as far as they are known.
    pub lost_fields: Vec<String>,
    /// False when no copy shows all of the gap, so that more was lost than is named.
    pub names_all: bool,
    /// The commands that the agent was to run next were in the gap.
    pub has_next_commands: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub kind: MarkKind,
    pub record: u64,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MarkKind {
    Compaction,
    Interrupt,
    FailedRead,
    Resume,
    /// A turn began under another `cwd`.
    Moved,
    /// The file with this digest was read to its end.
    ReadToEnd(FileDigest),
    /// A line that could not be read, and may have held anything.
    BrokenLine,
}

impl Call {
    /// The pointer of the output in its transcript.
    pub fn pointer(&self) -> Pointer {
        let output = record_pointer(self.record).join("payload").join("output");
        self.item.map_or(output.clone(), |item| output.join(&item.to_string()).join("text"))
    }
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_inferred { "Codex must have cut the output" } else { "Codex cut the output" })?;
        write!(f, " from {} to {}", Size(self.original_bytes), Size(self.received_bytes))?;
        f.write_str(if self.has_next_commands { ", dropping the next commands" } else { "" })?;
        match self.lost_fields.as_slice() {
            [] => Ok(()),
            fields => write!(f, "; in the gap: {}{}", fields.join(", "), if self.names_all { "" } else { " and more" }),
        }
    }
}

impl Mark {
    /// The mark among `marks` that reset the epoch, if one can have.
    pub fn reset_among(marks: &[Mark]) -> Option<Mark> {
        let first = |test: &dyn Fn(MarkKind) -> bool| marks.iter().copied().find(|mark| test(mark.kind));
        // An interrupt or a failed read resets only while the response is still unread.
        let read = first(&|kind| matches!(kind, MarkKind::ReadToEnd(_))).map_or(u64::MAX, |mark| mark.record);
        let stumble = first(&|kind| matches!(kind, MarkKind::Interrupt | MarkKind::FailedRead));
        let compaction = first(&|kind| kind == MarkKind::Compaction);
        let certain =
            stumble.filter(|mark| mark.record < read).into_iter().chain(compaction).min_by_key(|it| it.record);
        first(&|kind| kind == MarkKind::Moved)
            .or(certain)
            .or_else(|| first(&|kind| kind == MarkKind::Resume))
            .or(stumble)
    }

    pub fn trigger(&self) -> Option<Trigger> {
        match self.kind {
            MarkKind::Compaction => Some(Trigger::Compaction),
            MarkKind::Interrupt => Some(Trigger::Interrupt),
            MarkKind::FailedRead => Some(Trigger::FailedRead),
            MarkKind::Resume => Some(Trigger::Resume),
            MarkKind::Moved | MarkKind::ReadToEnd(_) | MarkKind::BrokenLine => None,
        }
    }

    pub fn evidence(&self, transcript: &Arc<Path>) -> Evidence {
        Evidence::at(Location { path: transcript.clone(), pointer: record_pointer(self.record) }, self.to_string())
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            MarkKind::Compaction => "Codex compacted",
            MarkKind::Interrupt => "the turn was interrupted",
            MarkKind::FailedRead => "a context-read failed",
            MarkKind::Resume => "the thread was resumed",
            MarkKind::Moved => "the thread resumed in another directory",
            MarkKind::ReadToEnd(_) => "a capture was read to its end",
            MarkKind::BrokenLine => return write!(f, "record {} of the transcript is broken", self.record),
        };
        write!(f, "{what} at {}", clock(self.at))
    }
}

pub(super) fn record_pointer(record: u64) -> Pointer {
    Pointer::default().join(&record.to_string())
}
