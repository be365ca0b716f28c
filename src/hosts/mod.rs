//! What the programs that run agents leave on disk, as one model for all of them.
//!
//! A host's adapter turns the lines of its transcript into a [`Transcript`], which holds no text.
//! It does no I/O: `scan` finds the files and feeds it their lines.

mod claude_code;
pub mod codex;
mod glance;
mod output;
mod saved_copy;
mod text;
mod transcript;

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

pub(crate) use claude_code::BashLimit;
pub(crate) use output::{Execution, FullerCopy, Part, StoredOutput, ToolCall, ToolOutput};
use regex::bytes::Regex;
pub(crate) use saved_copy::{CopyFile, SavedCopy};
use serde::{Deserialize, Serialize};
pub(crate) use text::{Base, ItemText, decode_cut_string};
pub(crate) use transcript::{
    Counted, Cut, CutForm, CutKind, Item, ItemKind, Mark, MarkKind, Occupancy, Parent, Relation, Request, Tokens,
    Transcript, Turn, TurnEnd,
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
    #[strum(to_string = "Claude Code")]
    ClaudeCode,
}

/// Whose requests a transcript holds. A host may give one session several files that grow side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thread {
    Main,
    /// A sub-agent that has no session of its own.
    SubAgent,
    /// Calls that the host made for its own ends, such as a compaction.
    HostCalls,
}

/// A file that is named like a transcript.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TranscriptFile {
    pub host: Host,
    pub session_id: Name,
    /// The same wherever the file is moved, and packed or not. A session's later files sort last.
    pub name: Name,
    pub thread: Thread,
    pub is_packed: bool,
}

/// What to take from a transcript. Lines that hold none of it are never parsed.
#[derive(Clone, Debug)]
pub struct Interest {
    needles: Regex,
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
    ClaudeCode(Box<claude_code::Parser>),
}

impl Host {
    /// Whose record `line` is. Codex's oldest records bear no sign, so it has all that are not another's.
    pub fn of_record(line: &[u8]) -> Self {
        if claude_code::is_record(line) { Self::ClaudeCode } else { Self::Codex }
    }

    /// Whether LoopX can send it references and deltas, rather than whole packets.
    pub fn gets_deltas(self) -> bool {
        self == Self::Codex
    }

    /// Whether a session's sub-agents and compaction calls are in files beside its own.
    pub fn has_side_transcripts(self) -> bool {
        self == Self::ClaudeCode
    }

    /// Whether a fork may hold its parent's requests with nothing to tell them from its own.
    pub fn copies_requests_unmarked(self) -> bool {
        self == Self::ClaudeCode
    }

    /// Where, in the host's home, is the output that `transcript` says it saved at `recorded`. `None` if it saves none there.
    pub fn saved_copy(self, host_home: &Path, recorded: &Path, transcript: &Path) -> Option<PathBuf> {
        match self {
            Self::Codex => None,
            Self::ClaudeCode => claude_code::saved_copy(host_home, recorded, transcript),
        }
    }

    /// Whether `folder` is one for such copies, and so holds no transcript.
    pub fn saves_outputs_in(self, folder: &Path) -> bool {
        self == Self::ClaudeCode && folder.ends_with(claude_code::SAVED_OUTPUTS)
    }

    /// What a tool printed, given its result or the saved copy of that.
    pub fn unwrapped(self, result: &str) -> String {
        match self {
            Self::Codex => result.to_owned(),
            Self::ClaudeCode => claude_code::unwrapped(result),
        }
    }

    /// The directories under the host's home that hold transcripts, each with how many levels of folders.
    pub fn directories(self, home: &Path) -> Vec<(PathBuf, usize)> {
        match self {
            Self::Codex => codex::directories(home),
            Self::ClaudeCode => claude_code::directories(home),
        }
    }

    /// `None` unless `path` is named like one of this host's transcripts.
    pub fn recognise(self, path: &Path) -> Option<TranscriptFile> {
        match self {
            Self::Codex => codex::recognise(path),
            Self::ClaudeCode => claude_code::recognise(path),
        }
    }

    /// The limit for a tool's output that the settings in the host's home and in `workspace` give today.
    pub fn output_limit(self, host_home: &Path, home: &Home, workspace: Option<&Path>) -> Option<usize> {
        match self {
            Self::Codex => codex::output_limit(host_home, home, workspace).tokens,
            Self::ClaudeCode => None,
        }
    }

    /// The history that a transcript begins with, if its first line says that another file holds it.
    pub fn base(self, first_line: &Line<'_>) -> Option<Base> {
        if self == Self::Codex { codex::base(first_line) } else { None }
    }

    /// Where the text of a tool's output stands in its transcript.
    pub fn output_pointer(self, record: u64, part: Option<usize>) -> Pointer {
        match self {
            Self::Codex => codex::output_pointer(record_pointer(record), part),
            Self::ClaudeCode => claude_code::output_pointer(record_pointer(record), part),
        }
    }
}

pub fn record_pointer(record: u64) -> Pointer {
    Pointer::default().join(&record.to_string())
}

/// A file's name without the ending that packing gave it.
fn unpacked_name(name: &str) -> &str {
    name.strip_suffix(".zst").or_else(|| name.strip_suffix(".gz")).unwrap_or(name)
}

/// The end of `needle`, from the letter before its first `-` or `_`.
fn from_first_joint(needle: &str) -> &str {
    needle.find(['-', '_']).and_then(|joint| needle.get(joint.checked_sub(1)?..)).unwrap_or(needle)
}

fn hash_id(id: &str) -> u64 {
    foldhash::quality::FixedState::default().hash_one(id)
}

/// The record that a pointer into a transcript lies in.
pub fn record_at(pointer: &Pointer) -> Option<u64> {
    pointer.tokens().next()?.parse().ok()
}

impl Interest {
    /// The tool outputs whose call or text holds one of `needles`, those that were cut, and those with a record inside.
    pub fn in_outputs_with(needles: &[&str]) -> Self {
        let of_cuts = codex::CUT_NEEDLES.iter().chain(&claude_code::CUT_NEEDLES);
        let all = needles.iter().chain(of_cuts).chain(&[codex::RECORD_START]);
        // The search stops wherever a needle's first four bytes stand, and the start of a word stands everywhere.
        let patterns: Vec<_> = all.map(|needle| regex::escape(from_first_joint(needle))).collect();
        let needles = Regex::new(&patterns.join("|")).unwrap_or_else(|error| unreachable!("{error}"));
        Self { needles, has_all_items: false, output_limit: None, key_in_prompt: |_| None }
    }

    /// `text` is JSON, so only a record's own start could match at its first byte.
    fn is_in(&self, text: &[u8]) -> bool {
        self.needles.is_match(text.get(1..).unwrap_or_default())
    }
}

impl Parser {
    pub fn new(host: Host) -> Self {
        match host {
            Host::Codex => Self::Codex(codex::Parser::default()),
            Host::ClaudeCode => Self::ClaudeCode(Box::default()),
        }
    }

    /// Adds the next line to `transcript`. Returns the tool outputs of interest in it, with their text.
    pub fn read(&mut self, line: &Line<'_>, interest: &Interest, transcript: &mut Transcript) -> Vec<ToolOutput> {
        let read = match self {
            Self::Codex(parser) => parser.read(line, interest, transcript).map(Vec::from_iter),
            Self::ClaudeCode(parser) => parser.read(line, interest, transcript),
        };
        read.unwrap_or_else(|BrokenLine| {
            transcript.broken_lines.push(line.position);
            Vec::new()
        })
    }

    /// The text of an item that it has read, given the item's line. `None` if the line does not hold it.
    pub fn item_text(&self, line: &Line<'_>, item: &Item, interest: &Interest) -> Option<ItemText> {
        match self {
            Self::Codex(parser) => parser.item_text(line, item, interest),
            Self::ClaudeCode(_) => claude_code::item_text(line, item),
        }
    }

    /// Makes what has been read the [base](Host::base) of a fork, whose own lines come next.
    pub fn hand_down(&mut self, transcript: &mut Transcript) {
        let mut items = std::mem::take(&mut transcript.items);
        for item in &mut items {
            item.is_inherited = true;
        }
        *transcript = Transcript { items, ..Transcript::new(transcript.host) };
        if let Self::Codex(parser) = self {
            *parser = parser.for_fork();
        }
    }

    /// Whether it holds text for a later line. Text is never stored, so a stored copy could not go on.
    pub fn holds_text(&self) -> bool {
        match self {
            Self::Codex(parser) => parser.holds_text(),
            Self::ClaudeCode(parser) => parser.holds_text(),
        }
    }
}

/// A line that is not a whole record of a shape that we know, or is too long to keep.
#[derive(Clone, Copy, Debug)]
struct BrokenLine;
