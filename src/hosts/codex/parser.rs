//! Turns the records of a rollout into a transcript. It goes by the shape of each record, not by the
//! version, since a newer Codex may resume an older thread.

use foldhash::HashSet;
use jiff::Timestamp;

use serde::{Deserialize, Serialize};

use super::config::DEFAULT_OUTPUT_LIMIT;
use super::cut::TOKEN_BYTES;
use super::head::{Head, Kind};
use super::items;
use super::open_calls::OpenCalls;
use super::output::{Limit, Output};
use super::record::{Meta, TurnRecord, document, parse, payload, recorded_limit, skip};
use super::tokens::{TokenCount, Usage, UsageRecord};
use crate::hosts::{
    BrokenLine, Counted, Interest, Item, ItemKind, ItemText, Mark, MarkKind, Parent, Relation, Request, Tokens,
    ToolOutput, Transcript, Turn, TurnEnd, hash_id,
};
use crate::json::Node;
use crate::lines::Line;
use crate::text::{Name, as_name};

/// The default of a model whose limit is 10,000 bytes.
const BYTE_SIZED_OUTPUT_LIMIT: usize = 2_500;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parser {
    has_meta: bool,
    ownership: Ownership,
    /// Older versions do not say that a turn has started.
    announces_turns: bool,
    is_between_turns: bool,
    model: Option<Name>,
    running_total: Option<Usage>,
    has_usage_records: bool,
    /// The first item since the last compaction, and the first of the reply that is being recorded.
    window_start: u32,
    reply_start: Option<u32>,
    #[serde(skip)]
    response_ids: HashSet<u64>,
    #[serde(skip)]
    open: OpenCalls,
}

/// Where a thread's own records begin, after those that it copied from its parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Ownership {
    #[default]
    Own,
    FromOrdinal(u64),
    /// With the first turn whose id is later than the thread's. Both begin with the time.
    FromLaterTurn,
}

/// One line, and where its facts go.
struct Step<'a> {
    line: &'a Line<'a>,
    at: Timestamp,
    interest: &'a Interest,
    transcript: &'a mut Transcript,
}

impl Parser {
    pub(in crate::hosts) fn holds_text(&self) -> bool {
        !self.open.is_empty()
    }

    pub(in crate::hosts) fn read(
        &mut self,
        line: &Line<'_>,
        interest: &Interest,
        transcript: &mut Transcript,
    ) -> Result<Option<ToolOutput>, BrokenLine> {
        let head = if line.is_clipped { Head::glance(line.text) } else { Head::of(line.text) }.ok_or(BrokenLine)?;
        if let Ownership::FromOrdinal(first) = self.ownership
            && head.ordinal.is_some_and(|ordinal| ordinal >= first)
        {
            self.ownership = Ownership::Own;
        }
        if head.kind == Kind::Other {
            return skip(line).map(|()| None);
        }
        // A record with no time of its own has that of the one before.
        let written = str::from_utf8(&head.timestamp).ok().and_then(|text| text.parse().ok());
        let at = written.or(transcript.last_active).unwrap_or_default();
        transcript.last_active = transcript.last_active.max(Some(at));
        let step = &mut Step { line, at, interest, transcript };
        if head.kind == Kind::Item && self.is_own() {
            note_key(step);
        }
        match head.kind {
            // A child's file repeats its parent's on the second line.
            Kind::Meta if !self.has_meta => self.read_meta(parse(line)?, step),
            Kind::TurnStarted => self.start_turn(parse(line)?, step),
            Kind::Prompt if !self.announces_turns => self.add_turn(step),
            Kind::TurnContext => self.describe_turn(parse(line)?, step),
            Kind::TurnCompleted if parse::<TurnRecord>(line)?.error.is_some() => self.end_turn(TurnEnd::Failed, step),
            Kind::TurnCompleted => self.end_turn(TurnEnd::Completed, step),
            Kind::TurnAborted => self.end_turn(TurnEnd::Interrupted, step),
            Kind::SettingsApplied if self.is_between_turns => self.mark(MarkKind::Resume, step),
            Kind::Compacted => self.compact(step)?,
            Kind::Usage => self.add_usage(parse(line)?, step)?,
            Kind::TokenCount => self.add_running_total(parse(line)?, step),
            Kind::Item if interest.has_all_items => self.add_item(payload(&document(line)?), None, None, step),
            Kind::Call => self.open_call(step)?,
            Kind::Execution => {
                skip(line)?;
                self.open.keep_execution(line.text, interest);
            }
            Kind::Output => return self.close_call(&head.call_id, step),
            _ => skip(line)?,
        }
        Ok(None)
    }

    pub(in crate::hosts) fn item_text(&self, line: &Line<'_>, item: &Item, interest: &Interest) -> Option<ItemText> {
        let record = document(line).ok()?;
        let node = match item.index {
            Some(index) => payload(&record).get("replacement_history")?.child(index as usize)?.value,
            None => payload(&record),
        };
        if item.index.is_some() || Head::of(line.text)?.kind != Kind::Output {
            return Some(items::text(node));
        }
        let limit = self.limit_of(line.text, interest);
        let output = node.get("output").map(|output| Output::of(output, limit, true)).unwrap_or_default();
        Some(ItemText { sent: output.sent.unwrap_or_default(), parts: output.parts, ..ItemText::default() })
    }

    /// A fork goes on with its parent's window, and with nothing else of it.
    pub(in crate::hosts) fn for_fork(&self) -> Self {
        Self { window_start: self.window_start, ..Self::default() }
    }

    fn is_own(&self) -> bool {
        self.ownership == Ownership::Own
    }

    fn read_meta(&mut self, meta: Meta, step: &mut Step<'_>) {
        self.has_meta = true;
        self.ownership = match meta.subagent_history_start_ordinal {
            Some(first) => Ownership::FromOrdinal(first),
            None if meta.forked_from_id.is_some() && meta.history_base.is_none() => Ownership::FromLaterTurn,
            None => Ownership::Own,
        };
        let relation = if meta.parent_thread_id.is_some() { Relation::SubAgent } else { Relation::Fork };
        let parent = meta.parent_thread_id.or(meta.forked_from_id).and_then(|id| as_name(&id));
        let transcript = &mut *step.transcript;
        transcript.parent = parent.map(|session_id| Parent { session_id, relation });
        transcript.session_id = as_name(&meta.id);
        transcript.version = as_name(&meta.cli_version);
        transcript.workspace = meta.cwd.map(Into::into);
    }

    fn start_turn(&mut self, turn: TurnRecord, step: &mut Step<'_>) {
        let is_later = turn.turn_id.as_deref() > step.transcript.session_id.as_deref();
        if self.ownership == Ownership::FromLaterTurn && is_later {
            self.ownership = Ownership::Own;
        }
        self.announces_turns = true;
        step.transcript.shows_turns = true;
        self.add_turn(step);
    }

    fn add_turn(&mut self, step: &mut Step<'_>) {
        self.is_between_turns = false;
        // What an interrupted reply left is sent with the next request.
        self.reply_start = None;
        self.open.clear();
        if self.is_own() {
            let turn = Turn {
                record: step.line.position.record,
                started: step.at,
                end: None,
                model: self.model.clone(),
                key: None,
            };
            step.transcript.shows_turns = true;
            step.transcript.turns.push(turn);
        }
    }

    fn describe_turn(&mut self, turn: TurnRecord, step: &mut Step<'_>) {
        if turn.model.is_some() && turn.model.as_deref() != self.model.as_deref() {
            self.model = turn.model.as_deref().and_then(as_name);
        }
        if !self.is_own() {
            return;
        }
        if let Some(current) = step.transcript.turns.last_mut().filter(|current| current.end.is_none()) {
            current.model.clone_from(&self.model);
        }
        if let Some(cwd) = turn.cwd.filter(|cwd| step.transcript.workspace.as_deref() != Some(cwd)) {
            let has_moved = step.transcript.workspace.replace(cwd.into()).is_some();
            if has_moved && step.transcript.turns.len() != 1 {
                self.mark(MarkKind::Moved, step);
            }
        }
    }

    fn end_turn(&mut self, end: TurnEnd, step: &mut Step<'_>) {
        self.is_between_turns = self.is_own();
        self.open.clear();
        if let Some(current) = step.transcript.turns.last_mut() {
            current.end.get_or_insert((step.at, end));
        }
        if end == TurnEnd::Interrupted {
            self.mark(MarkKind::Interrupt, step);
        }
    }

    fn mark(&self, kind: MarkKind, step: &mut Step<'_>) {
        if self.is_own() {
            step.transcript.marks.push(Mark { kind, record: step.line.position.record, at: step.at });
        }
    }

    fn compact(&mut self, step: &mut Step<'_>) -> Result<(), BrokenLine> {
        self.mark(MarkKind::Compaction, step);
        (self.window_start, self.reply_start) = (step.transcript.items.len() as u32, None);
        // It happened, even if what it kept is too long to read.
        if step.line.is_clipped && !step.interest.has_all_items {
            return Ok(());
        }
        let record = document(step.line)?;
        let text = |key| payload(&record).get(key).and_then(Node::string).filter(|text| !text.is_empty());
        let id = text("compaction_response_id").map(|id| hash_id(&id));
        if let Some(request) = step.transcript.requests.last_mut().filter(|last| id.is_some() && last.id == id) {
            request.is_compaction = true;
        }
        if step.interest.has_all_items
            && let Some(kept) = payload(&record).get("replacement_history")
        {
            let summary = text("message");
            for (index, item) in kept.items().enumerate() {
                self.add_item(item, Some(index as u32), summary.as_deref(), step);
            }
            self.reply_start = None;
        }
        Ok(())
    }

    fn add_usage(&mut self, record: UsageRecord, step: &mut Step<'_>) -> Result<(), BrokenLine> {
        let threads = record.thread_id.as_deref().zip(step.transcript.session_id.as_deref());
        let is_own = threads.map_or(self.is_own(), |(theirs, ours)| theirs == ours);
        let (Some(usage), true) = (record.usage, is_own) else {
            self.reply_start = None;
            return Ok(());
        };
        if let Some(count) = usage.missing_count() {
            return Err(step.lacks(count));
        }
        if self.response_ids.is_empty() {
            self.response_ids.extend(step.transcript.requests.iter().filter_map(|request| request.id));
        }
        self.has_usage_records = true;
        let id = record.response_id.map(|id| hash_id(&id));
        if id.is_none_or(|id| self.response_ids.insert(id)) {
            self.add_request(id, usage.tokens(), Counted::Recorded, step);
        }
        Ok(())
    }

    /// The running total counts only until the first record of a response.
    fn add_running_total(&mut self, count: TokenCount, step: &mut Step<'_>) {
        let Some(running) = count.info else { return };
        let growth = running.growth(self.running_total.replace(running.total_token_usage));
        if !self.is_own() {
            self.reply_start = None;
            return;
        }
        step.transcript.occupancy = Some(running.occupancy());
        if !self.has_usage_records && growth != Tokens::default() {
            self.add_request(None, growth, Counted::FromRunningTotal, step);
        }
    }

    /// A request is recorded after its reply, which it did not hold.
    fn add_request(&mut self, id: Option<u64>, tokens: Tokens, counted: Counted, step: &mut Step<'_>) {
        let held = self.window_start..self.reply_start.take().unwrap_or(step.transcript.items.len() as u32);
        let (record, at) = (step.line.position.record, step.at);
        step.transcript.requests.push(Request { record, at, id, tokens, counted, is_compaction: false, held });
    }

    fn item(&self, kind: ItemKind, bytes: u64, call_id: Option<Name>, step: &Step<'_>) -> Item {
        let (position, at) = (step.line.position, step.at);
        Item { kind, position, index: None, at, bytes, call_id, cut: None, is_inherited: !self.is_own() }
    }

    fn add_item(&mut self, node: Node<'_>, index: Option<u32>, summary: Option<&str>, step: &mut Step<'_>) {
        let (kind, bytes) = items::kind_and_bytes(node, summary);
        if matches!(kind, ItemKind::Reasoning | ItemKind::ToolCall | ItemKind::Assistant) {
            self.reply_start.get_or_insert(step.transcript.items.len() as u32);
        }
        let call_id = node.get("call_id").and_then(|id| as_name(&id.string()?));
        let item = Item { index, ..self.item(kind, bytes, call_id, step) };
        step.transcript.items.push(item);
    }

    fn open_call(&mut self, step: &mut Step<'_>) -> Result<(), BrokenLine> {
        let record = document(step.line)?;
        let call = payload(&record);
        let [id, arguments, input] = call.pick(["call_id", "arguments", "input"]);
        let id = id.and_then(Node::string).ok_or_else(|| step.lacks("call_id"))?;
        arguments.or(input).ok_or_else(|| step.lacks("arguments"))?;
        if step.interest.has_all_items {
            self.add_item(call, None, None, step);
        }
        self.open.open(id.into_owned(), step.at, step.line.text);
        Ok(())
    }

    fn close_call(&mut self, id: &[u8], step: &mut Step<'_>) -> Result<Option<ToolOutput>, BrokenLine> {
        let (text, interest) = (step.line.text, step.interest);
        let open = self.open.close(id);
        let limit = self.limit_of(text, interest);
        step.transcript.uses_configured_limit |= limit.is_assumed;
        if !interest.has_all_items {
            if !self.is_own() {
                return skip(step.line).map(|()| None);
            }
            let may_be_cut = text.len() / TOKEN_BYTES >= limit.tokens;
            // This search also finds a second record on the line, so the line need not be searched again.
            if !(may_be_cut || open.is_of_interest(interest) || interest.is_in(text)) {
                return Ok(None);
            }
        }
        let record = document(step.line)?;
        let output = payload(&record).get("output").ok_or_else(|| step.lacks("output"))?;
        let output = Output::of(output, limit, interest.has_all_items);
        let (call_id, cut) = (as_name(&String::from_utf8_lossy(id)), output.cut().map(Box::new));
        if cut.is_some() || interest.has_all_items {
            let item = Item { cut, ..self.item(ItemKind::ToolOutput, output.sent_bytes, call_id.clone(), step) };
            step.transcript.items.push(item);
        }

        let (call, executions) = open.parse();
        Ok(Some(ToolOutput {
            position: step.line.position,
            at: step.at,
            call_id,
            call,
            parts: output.parts,
            sent: output.sent,
            is_direct: output.is_direct,
            has_failed: output.has_failed,
            executions,
        }))
    }

    /// The limit that the output on `line` records, or else the one that follows from today's settings.
    fn limit_of(&self, line: &[u8], interest: &Interest) -> Limit {
        if let Some(tokens) = recorded_limit(line) {
            return Limit { tokens, is_assumed: false, cuts_direct_calls: true };
        }
        let is_old = !self.announces_turns && self.model.is_some();
        let is_sized_in_bytes = is_old && self.model.as_deref() == Some("gpt-5.2");
        let default = if is_sized_in_bytes { BYTE_SIZED_OUTPUT_LIMIT } else { DEFAULT_OUTPUT_LIMIT };
        let tool_limit = interest.output_limit.unwrap_or(default);
        // Codex cuts its history at a fifth above the limit for tools.
        Limit { tokens: tool_limit.saturating_add(tool_limit / 5), is_assumed: true, cuts_direct_calls: is_old }
    }
}

impl Step<'_> {
    fn lacks(&mut self, member: &str) -> BrokenLine {
        self.transcript.lacks(member, self.line.position)
    }
}

/// Gives the current turn its key, if this is a user's message that has one.
fn note_key(step: &mut Step<'_>) {
    if let Some(key) = (step.interest.key_in_prompt)(step.line.text)
        && let Ok(record) = document(step.line)
        && payload(&record).get("role").and_then(Node::string).as_deref() == Some("user")
        && let Some(turn) = step.transcript.turns.last_mut()
    {
        turn.key = Some(key);
    }
}
