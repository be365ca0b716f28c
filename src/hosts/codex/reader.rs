//! Streams a rollout as events, pairing each tool output with its call.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem;
use regex::bytes::Regex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::config::DEFAULT_OUTPUT_LIMIT;
use super::cut::{TOKEN_BYTES, WARNING};
use super::event::{parse, payload};
use super::files::{self, Stream};
use super::head::{Head, Kind};
use super::lines::{LINE_LIMIT, Line, Lines, Position};
use super::{Event, Flaw, Output, Record};
use crate::fs::{self, Links, Problem};
use crate::text::grouped;

/// Calls that never get an output are forgotten past this many, or past [`LINE_LIMIT`] bytes.
const OPEN_CALL_LIMIT: usize = 64;

/// A file with this many broken lines is something else, and may be endless.
const BROKEN_LINE_LIMIT: u64 = 100_000;

const LIMIT_KEY: &[u8] = b"\"fallback_token_limit_override\":";

/// Which events a reader wants. Lines that hold none of them are never parsed.
#[derive(Clone, Debug)]
pub struct Interest {
    needles: Option<Regex>,
    has_tokens: bool,
    output_limit: usize,
}

impl Interest {
    /// Outputs that were cut, and those whose call or text holds one of `needles`.
    pub fn in_outputs_with(needles: &[&str]) -> Self {
        let patterns: Vec<_> = needles.iter().chain([&WARNING]).map(|needle| regex::escape(needle)).collect();
        Self { needles: Regex::new(&patterns.join("|")).ok(), has_tokens: false, output_limit: DEFAULT_OUTPUT_LIMIT }
    }

    /// Token counts too.
    pub fn and_tokens(self) -> Self {
        Self { has_tokens: true, ..self }
    }

    /// The [configured limit](super::output_limit), for rollouts that do not record theirs.
    pub fn under_limit(self, output_limit: usize) -> Self {
        Self { output_limit, ..self }
    }

    fn is_in(&self, line: &[u8]) -> bool {
        self.needles.as_ref().is_none_or(|needles| needles.is_match(line))
    }

    /// Codex cuts its history at a fifth above the limit for tools.
    fn history_limit(&self) -> usize {
        self.output_limit.saturating_add(self.output_limit / 5)
    }

    /// Whether the output on `line` can be over its limit. That is among the last fields, or assumed for a script.
    fn may_be_cut(&self, line: &[u8]) -> bool {
        let end = &line[line.len().saturating_sub(256)..];
        let recorded = memmem::rfind(end, LIMIT_KEY).and_then(|at| {
            let digits = end[at + LIMIT_KEY.len()..].trim_ascii_start().split(|byte| !byte.is_ascii_digit()).next()?;
            str::from_utf8(digits).ok()?.parse::<usize>().ok()
        });
        let has = |text: &[u8]| memmem::find(line, text).is_some();
        let has_limit = || has(LIMIT_KEY) || has(b"\"input_text\"");
        line.len() / TOKEN_BYTES >= recorded.unwrap_or(self.history_limit()) && has_limit()
    }
}

/// How far a rollout has been read. It holds none of the rollout's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The oldest call that has no output yet. Reading on starts here, to find its command again.
    replay: Position,
    /// Everything before this offset has been reported.
    pub offset: u64,
    has_meta: bool,
    is_between_turns: bool,
    at: Timestamp,
}

struct OpenCall {
    id: String,
    position: Position,
    at: Timestamp,
    line: Vec<u8>,
    executions: Vec<Vec<u8>>,
}

/// Yields records until the file ends. Then ask it [why](Self::problem) and [where](Self::cursor).
pub struct Reader {
    lines: Lines<Stream>,
    state: State,
    broken_lines: u64,
    problem: Option<Problem>,
}

struct State {
    interest: Interest,
    cursor: Cursor,
    open: VecDeque<OpenCall>,
    open_bytes: usize,
}

impl Reader {
    /// Reads a rollout that was found in a Codex home, from `cursor` on.
    pub fn open(path: &Path, cursor: Cursor, interest: &Interest) -> Result<Self, Problem> {
        Ok(Self::new(files::open(path, Links::Refuse, cursor.replay.offset)?, cursor, interest))
    }

    /// Reads what the user named: a file, a pipe, or standard input for `-`.
    pub fn open_named(path: &Path, interest: &Interest) -> Result<Self, Problem> {
        let stream = match fs::open_pipe(path)? {
            Some(pipe) => files::unpack(pipe)?,
            None => files::open(path, Links::Follow, 0)?,
        };
        Ok(Self::new(stream, Cursor::default(), interest))
    }

    fn new(stream: Stream, cursor: Cursor, interest: &Interest) -> Self {
        let state = State { interest: interest.clone(), cursor, open: VecDeque::new(), open_bytes: 0 };
        Self { lines: Lines::new(stream, cursor.replay), state, broken_lines: 0, problem: None }
    }

    pub fn cursor(&self) -> Cursor {
        let (next, cursor) = (self.lines.position(), self.state.cursor);
        let replay = self.state.open.front().map_or(next, |call| call.position);
        Cursor { replay, offset: next.offset.max(cursor.offset), ..cursor }
    }

    /// Whether the file ends in half a line, as it does while Codex writes it.
    pub fn is_unfinished(&self) -> bool {
        self.lines.is_unfinished()
    }

    /// What stopped the reading before the end of the file.
    pub fn problem(&self) -> Option<&Problem> {
        self.problem.as_ref()
    }
}

impl Iterator for Reader {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        while self.problem.is_none() {
            let line = self.lines.next_line().map_err(|error| self.problem = Some(error.into())).ok()??;
            let event = self.state.read(&line).unwrap_or_else(|flaw| Some(Event::Broken(flaw)));
            self.broken_lines += u64::from(matches!(event, Some(Event::Broken(_))));
            if self.broken_lines == BROKEN_LINE_LIMIT {
                self.problem = Some(Problem::Io(format!("has {} or more broken lines", grouped(BROKEN_LINE_LIMIT))));
            }
            let Position { offset, record, line } = line.position;
            if let Some(event) = event.filter(|_| offset >= self.state.cursor.offset) {
                return Some(Record { index: record, line: line + 1, at: self.state.cursor.at, event });
            }
        }
        None
    }
}

impl State {
    fn read(&mut self, line: &Line<'_>) -> Result<Option<Event>, Flaw> {
        let text = line.text;
        let head = if line.is_clipped {
            let needs_no_payload =
                |head: &Head<'_>| matches!(head.kind, Kind::Other | Kind::Execution | Kind::Compacted);
            Head::glance(text).filter(needs_no_payload).ok_or(Flaw::TooLong)?
        } else {
            Head::of(text).ok_or(Flaw::Invalid)?
        };
        if head.kind != Kind::Other {
            let at = str::from_utf8(&head.timestamp).ok().and_then(|text| text.parse().ok());
            self.cursor.at = at.unwrap_or(self.cursor.at);
        }
        Ok(match head.kind {
            // A sub-agent's file repeats its parent's on the second line.
            Kind::Meta if !std::mem::replace(&mut self.cursor.has_meta, true) => Some(Event::Meta(payload(text)?)),
            Kind::TurnContext => Event::workspace(text)?,
            Kind::TurnStarted => self.cross_turn_bound(false, Some(Event::TurnStarted)),
            Kind::TurnCompleted => self.cross_turn_bound(true, None),
            Kind::TurnAborted => self.cross_turn_bound(true, Some(Event::TurnAborted)),
            Kind::SettingsApplied => self.cursor.is_between_turns.then_some(Event::Resumed),
            Kind::Compacted => Some(Event::Compacted),
            Kind::Usage if self.interest.has_tokens => Event::usage(text)?,
            Kind::TokenCount if self.interest.has_tokens => Event::running(text)?,
            Kind::Call => self.open_call(line).map(|()| None)?,
            Kind::Execution if !line.is_clipped => self.keep_execution(text).map(|()| None)?,
            Kind::Output => self.close_call(&head.call_id, text)?.map(|output| Event::Output(output.into())),
            _ => check_single(line).map(|()| None)?,
        })
    }

    fn cross_turn_bound(&mut self, is_end: bool, event: Option<Event>) -> Option<Event> {
        self.cursor.is_between_turns = is_end;
        self.open.clear();
        self.open_bytes = 0;
        event
    }

    fn open_call(&mut self, line: &Line<'_>) -> Result<(), Flaw> {
        #[derive(Deserialize)]
        struct Id {
            #[serde(default)]
            call_id: String,
        }
        let id = payload::<Id>(line.text)?.call_id;
        while !self.open.is_empty() && (self.open.len() >= OPEN_CALL_LIMIT || !self.has_room_for(line.text)) {
            self.take_call(0);
        }
        self.open_bytes += line.text.len();
        let (position, at) = (line.position, self.cursor.at);
        self.open.push_back(OpenCall { id, position, at, line: line.text.to_vec(), executions: Vec::new() });
        Ok(())
    }

    /// A direct call's execution bears the call's id. A script's belongs to the latest call.
    fn keep_execution(&mut self, line: &[u8]) -> Result<(), Flaw> {
        if self.open.is_empty() || !self.has_room_for(line) || !self.interest.is_in(line) {
            return check_whole_if_joined(line);
        }
        let start = &line[..line.len().min(512)];
        let names = |call: &OpenCall| memmem::find(start, format!("\"{}\"", call.id).as_bytes()).is_some();
        let latest = self.open.len() - 1;
        let owner = self.open.iter().take(latest).position(names).unwrap_or(latest);
        self.open[owner].executions.push(line.to_vec());
        self.open_bytes += line.len();
        Ok(())
    }

    fn close_call(&mut self, id: &[u8], line: &[u8]) -> Result<Option<Output>, Flaw> {
        let call = self.open.iter().rposition(|call| call.id.as_bytes() == id).and_then(|index| self.take_call(index));
        let is_wanted =
            call.as_ref().is_some_and(|call| !call.executions.is_empty() || self.interest.is_in(&call.line));
        if !(is_wanted || self.interest.may_be_cut(line) || self.interest.is_in(line)) {
            return check_whole_if_joined(line).map(|()| None);
        }
        let (call, executions) = call.map(|call| ((call.at, call.line), call.executions)).unzip();
        Ok(Some(Output {
            call_id: String::from_utf8_lossy(id).into_owned(),
            call,
            line: line.to_vec(),
            executions: executions.unwrap_or_default(),
            assumed_limit: self.interest.history_limit(),
        }))
    }

    fn has_room_for(&self, line: &[u8]) -> bool {
        self.open_bytes + line.len() <= LINE_LIMIT / 2
    }

    fn take_call(&mut self, index: usize) -> Option<OpenCall> {
        let call = self.open.remove(index)?;
        self.open_bytes -= call.line.len() + call.executions.iter().map(Vec::len).sum::<usize>();
        Some(call)
    }
}

fn check_single(line: &Line<'_>) -> Result<(), Flaw> {
    if line.is_clipped { Ok(()) } else { check_whole_if_joined(line.text) }
}

/// After a crash, the next record is appended to half of the last. Both ends of that line look sound.
fn check_whole_if_joined(line: &[u8]) -> Result<(), Flaw> {
    static START: LazyLock<memmem::Finder<'_>> = LazyLock::new(|| memmem::Finder::new(b"{\"timestamp\""));
    match START.find(&line[1..]) {
        Some(_) => parse(line).map(|IgnoredAny| ()),
        None => Ok(()),
    }
}
