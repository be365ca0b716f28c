//! What the programs that run agents leave on disk, as one model for all of them.
//!
//! A host's adapter turns the lines of its transcript into a [`Transcript`], which holds no text.
//! It does no I/O: `scan` finds the files and feeds it their lines.

pub mod codex;
mod output;
mod transcript;

use std::path::{Path, PathBuf};

pub use output::{Execution, Part, ToolCall, ToolOutput};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
pub use transcript::{
    Counted, Cut, CutKind, Item, ItemKind, Mark, MarkKind, Occupancy, Parent, Relation, Request, Tokens, Transcript,
    Turn, TurnEnd,
};

use crate::digest::FileDigest;
use crate::home::Home;
use crate::json::Pointer;
use crate::lines::Line;
use crate::text::Name;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    #[default]
    Codex,
}

/// A file that is named like a transcript.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TranscriptFile {
    pub host: Host,
    pub session_id: Name,
    /// The same wherever the file is moved, and packed or not. A session's later files sort last.
    pub name: Name,
    pub is_packed: bool,
}

/// What to take from a transcript. Lines that hold none of it are never parsed.
#[derive(Clone, Debug)]
pub struct Interest {
    needles: Option<Regex>,
    /// Keep every item, and not only the outputs that were cut.
    pub has_all_items: bool,
    /// The host's limit for a tool's output as it is configured today, for records that do not give theirs.
    pub output_limit: Option<usize>,
    /// Finds, in the record of a prompt, the key by which the program that wrote it knows the turn.
    pub key_in_prompt: fn(&[u8]) -> Option<FileDigest>,
}

/// What an adapter must remember from one line to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Parser {
    Codex(codex::Parser),
}

impl Host {
    /// The directories under the host's home that hold transcripts, each with how many levels of folders.
    pub fn directories(self, home: &Path) -> Vec<(PathBuf, usize)> {
        match self {
            Self::Codex => codex::directories(home),
        }
    }

    /// `None` unless `path` is named like one of this host's transcripts.
    pub fn recognise(self, path: &Path) -> Option<TranscriptFile> {
        match self {
            Self::Codex => codex::recognise(path),
        }
    }

    /// The limit for a tool's output that the settings in the host's home and in `workspace` give today.
    pub fn output_limit(self, host_home: &Path, home: &Home, workspace: Option<&Path>) -> Option<usize> {
        match self {
            Self::Codex => codex::output_limit(host_home, home, workspace).tokens,
        }
    }

    /// Where the text of a tool's output stands in its transcript.
    pub fn output_pointer(self, record: u64, part: Option<usize>) -> Pointer {
        match self {
            Self::Codex => codex::output_pointer(record_pointer(record), part),
        }
    }
}

pub fn record_pointer(record: u64) -> Pointer {
    Pointer::default().join(&record.to_string())
}

impl Interest {
    /// The tool outputs whose call or text holds one of `needles`, and those that were cut.
    pub fn in_outputs_with(needles: &[&str]) -> Self {
        let patterns: Vec<_> = needles.iter().chain(&codex::CUT_NEEDLES).map(|needle| regex::escape(needle)).collect();
        Self {
            needles: Regex::new(&patterns.join("|")).ok(),
            has_all_items: false,
            output_limit: None,
            key_in_prompt: |_| None,
        }
    }

    fn is_in(&self, line: &[u8]) -> bool {
        self.needles.as_ref().is_none_or(|needles| needles.is_match(line))
    }
}

impl Parser {
    pub fn new(host: Host) -> Self {
        match host {
            Host::Codex => Self::Codex(codex::Parser::default()),
        }
    }

    /// Adds the next line to `transcript`. Returns the tool outputs of interest in it, with their text.
    pub fn read(&mut self, line: &Line<'_>, interest: &Interest, transcript: &mut Transcript) -> Vec<ToolOutput> {
        let read = match self {
            Self::Codex(parser) => parser.read(line, interest, transcript).map(Vec::from_iter),
        };
        read.unwrap_or_else(|BrokenLine| {
            transcript.broken_lines.push(line.position);
            Vec::new()
        })
    }

    /// Whether it holds text for a later line. Text is never stored, so a stored copy could not go on.
    pub fn holds_text(&self) -> bool {
        match self {
            Self::Codex(parser) => parser.holds_text(),
        }
    }
}

/// A line that is not a whole record, or is too long to keep.
#[derive(Clone, Copy, Debug)]
struct BrokenLine;
