//! What one transcript says, for any host: ids, sizes, times and places, never text.
//!
//! Every list is in the file's order. What a fork or sub-agent copied from its
//! parent is in `items` alone, marked as inherited.

use std::iter::Sum;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{BrokenLine, Host, SavedCopy};
use crate::digest::FileDigest;
use crate::lines::Position;
use crate::text::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transcript {
    pub host: Host,
    pub session_id: Option<Name>,
    pub parent: Option<Parent>,
    /// Of the program that began it. A later one may have resumed it.
    pub version: Option<Name>,
    /// The directory of its latest turn, as recorded.
    pub workspace: Option<Arc<str>>,
    /// The time of the latest record that the adapter knows. `None` if there is none.
    pub last_active: Option<Timestamp>,
    pub turns: Vec<Turn>,
    /// False if the records do not show where its own turns begin.
    pub shows_turns: bool,
    pub requests: Vec<Request>,
    /// The version that wrote it does not record every request, so its tokens are a lower bound.
    pub omits_requests: bool,
    /// Every item if that was [asked for](super::Interest::has_all_items), else the outputs that were cut.
    pub items: Vec<Item>,
    pub saved_copies: Vec<SavedCopy>,
    pub marks: Vec<Mark>,
    pub occupancy: Option<Occupancy>,
    pub broken_lines: Vec<Position>,
    /// The first of them that is a whole record, but lacks a member that we rely on. A later version may have renamed it.
    pub missing_member: Option<MissingMember>,
    /// Something rests on today's output limit, so another limit may give another answer.
    pub uses_configured_limit: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissingMember {
    pub position: Position,
    pub name: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub session_id: Name,
    pub relation: Relation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Relation {
    Fork,
    SubAgent,
}

/// From one prompt to the answer that ends it. This is the host's turn, which need not be a turn of LoopX's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    /// The record that begins it.
    pub record: u64,
    pub started: Timestamp,
    /// `None` while it runs, and for ever if the host was killed.
    pub end: Option<(Timestamp, TurnEnd)>,
    pub model: Option<Name>,
    /// What [`Interest::key_in_prompt`](super::Interest::key_in_prompt) found in its prompt.
    pub key: Option<FileDigest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TurnEnd {
    Completed,
    Failed,
    Interrupted,
}

/// One request that the provider answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub record: u64,
    pub at: Timestamp,
    /// A hash of the provider's id for its response. Two files of a session may record the same one.
    pub id: Option<u64>,
    pub tokens: Tokens,
    pub counted: Counted,
    pub is_compaction: bool,
    /// Which of the items it held, if all were kept.
    pub held: Range<u32>,
}

/// How a request's tokens are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Counted {
    Recorded,
    /// From the growth of a running total, which misses server-side compaction.
    FromRunningTotal,
}

/// The provider's counts. Cached input is part of input, and reasoning is part of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub cached_input: u64,
    pub output: u64,
    pub reasoning_output: u64,
}

/// How full the model's context was after its latest response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Occupancy {
    pub tokens: u64,
    pub window: Option<u64>,
}

/// One thing that the model is sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub kind: ItemKind,
    pub position: Position,
    /// Its index in a record that holds several.
    pub index: Option<u32>,
    pub at: Timestamp,
    /// Of its text as sent.
    pub bytes: u64,
    pub call_id: Option<Name>,
    pub cut: Option<Box<Cut>>,
    pub is_inherited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Instructions,
    User,
    Assistant,
    Reasoning,
    ToolCall,
    ToolOutput,
    Summary,
}

/// What the host took out of an output before the model saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    pub kind: CutKind,
    pub form: CutForm,
    /// `None` where the host does not say. It may be rounded up to four bytes.
    pub original_bytes: Option<u64>,
    /// The host's count stops at a ceiling, which this output may have reached.
    pub is_lower_bound: bool,
    /// As sent, with whatever the host wrapped around it.
    pub received_bytes: u64,
    /// The inference rests on the limit configured today, as the record gives none.
    pub is_limit_assumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CutKind {
    /// The transcript holds the output as it was sent, with the host's markers.
    Visible,
    /// The transcript holds the output whole, but it is larger than the host sends.
    Inferred,
}

/// What was left of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CutForm {
    /// Its two ends.
    MiddleCut,
    /// Its start, and the path of a saved copy.
    SavedWithPreview,
    /// Only the path of a saved copy.
    SavedNoPreview,
    /// Two short ends, under the tighter limit for a command that failed.
    FailedCommandCut,
    /// Its start.
    TailCut,
    /// The first lines of a file that was read.
    ReadPartial,
    /// Nothing: the file was too large to read.
    ReadRefused,
}

/// Something that befell the session between two records.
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
    Resume,
    /// A turn began in another directory.
    Moved,
}

impl Transcript {
    pub fn new(host: Host) -> Self {
        Self { host, ..Self::default() }
    }

    /// The session's own outputs that were cut.
    pub fn cuts(&self) -> impl Iterator<Item = (&Item, &Cut)> {
        let own = self.items.iter().filter(|item| !item.is_inherited);
        own.filter_map(|item| Some((item, item.cut.as_deref()?)))
    }

    pub fn compactions(&self) -> impl Iterator<Item = &Mark> {
        self.marks.iter().filter(|mark| mark.kind == MarkKind::Compaction)
    }

    /// Gives up on the record at `position`, which has no member called `name`.
    pub(super) fn lacks(&mut self, name: &str, position: Position) -> BrokenLine {
        self.missing_member.get_or_insert_with(|| MissingMember { position, name: name.into() });
        BrokenLine
    }

    /// Drops what stands before `record`, to bound the memory of a watcher that runs for months.
    pub fn forget_before(&mut self, record: u64) {
        self.turns.drain(..self.turns.partition_point(|turn| turn.record <= record).saturating_sub(1));
        self.requests.retain(|request| request.record >= record);
        self.items.retain(|item| item.position.record >= record);
        self.saved_copies.retain(|copy| copy.record >= record);
        self.marks.retain(|mark| mark.record >= record);
        self.broken_lines.retain(|line| line.record >= record);
    }
}

impl Tokens {
    /// Combines the two, part by part.
    pub(super) fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            cached_input: combine(self.cached_input, other.cached_input),
            output: combine(self.output, other.output),
            reasoning_output: combine(self.reasoning_output, other.reasoning_output),
        }
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| sum.zip(part, u64::saturating_add))
    }
}
