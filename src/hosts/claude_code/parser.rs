//! Turns the records of a Claude Code transcript into a [`Transcript`]. It goes by the shape of each
//! record, not by the version, and reads in the file's order, since parallel calls branch.

use std::sync::LazyLock;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::calls::{OpenCall, missing_member, note_reading};
use super::items::{pieces, text_of};
use super::output::{self, Found};
use super::record::{Field, Glance, Record, looks_whole, tokens};
use super::window::Window;
use crate::hosts::{
    BrokenLine, Counted, Cut, Interest, Item, ItemKind, Mark, MarkKind, Occupancy, Parent, Part, Relation, Request,
    SavedCopy, Tokens, ToolOutput, Transcript, Turn, TurnEnd, hash_id,
};
use crate::json::Document;
use crate::lines::Line;
use crate::text::{Name, as_name};

/// Calls of one response past this many are forgotten.
const OPEN_CALL_LIMIT: usize = 256;
/// How far back the lines of one response are sought.
const RECENT_REQUESTS: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parser {
    /// When the file's first prompt was queued. A response from before that is a copy.
    opened: Option<Timestamp>,
    /// The latest response was copied from the session that this one was forked from.
    is_copying: bool,
    prompt_id: Option<Name>,
    response_id: Option<u64>,
    #[serde(skip)]
    open: Vec<OpenCall>,
    #[serde(skip)]
    window: Window,
}

/// One record, and where its facts go.
struct Step<'a> {
    line: &'a Line<'a>,
    record: &'a Record<'a>,
    at: Timestamp,
    interest: &'a Interest,
    transcript: &'a mut Transcript,
    /// The items of this record.
    items: Vec<Item>,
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
    ) -> Result<Vec<ToolOutput>, BrokenLine> {
        if !self.needs(line.text, interest, transcript) && (line.is_clipped || looks_whole(line.text)) {
            return Ok(Vec::new());
        }
        if line.is_clipped || !line.text.starts_with(b"{") {
            return Err(BrokenLine);
        }
        let document = Document::parse(line.text.to_vec()).map_err(|_| BrokenLine)?;
        let record = &Record::of(document.root());
        let kind = record.kind.text().unwrap_or_default();
        // A record with no time of its own has that of the one before.
        let at = record.time().or(transcript.last_active).unwrap_or_default();
        let step = &mut Step { line, record, at, interest, transcript, items: Vec::new() };
        let mut outputs = Vec::new();
        match &*kind {
            "user" => outputs = self.read_user(step)?,
            "assistant" => self.read_response(step)?,
            "attachment" => self.read_attachment(step)?,
            "system" if record.subtype.is("compact_boundary") => self.compact(step),
            "api-request" | "api-request-shape" => self.list_pieces(step),
            "queue-operation" if step.transcript.last_active.is_none() => self.opened = self.opened.or(record.time()),
            _ => {}
        }
        if interest.has_all_items {
            self.window.add(record, std::mem::take(&mut step.items), &mut step.transcript.items);
        } else {
            step.transcript.items.append(&mut step.items);
        }
        Ok(outputs)
    }

    /// False for a line whose start shows that it holds nothing of interest. Those are most of a file's bytes.
    fn needs(&self, line: &[u8], interest: &Interest, transcript: &Transcript) -> bool {
        match Glance::at(line) {
            None | Some(Glance::Other(b"user" | b"assistant" | b"system" | b"attachment")) => true,
            Some(Glance::Other(b"queue-operation")) => transcript.last_active.is_none(),
            Some(Glance::Other(b"api-request" | b"api-request-shape")) => interest.has_all_items,
            Some(Glance::Other(_)) => false,
            Some(Glance::Attachment(kind)) => {
                interest.has_all_items || kind == b"model_call" || (kind.starts_with(b"hook") && interest.is_in(line))
            }
            Some(Glance::ToolResult) => {
                interest.has_all_items || self.open.iter().any(|call| call.is_of_interest) || interest.is_in(line)
            }
        }
    }

    fn read_user(&mut self, step: &mut Step<'_>) -> Result<Vec<ToolOutput>, BrokenLine> {
        step.note_activity();
        let content = step.record.message.get("content");
        step.check_blocks(content)?;
        let is_result = |(_, block): &(usize, Field<'_>)| block.get("type").is("tool_result");
        let results: Vec<_> = content.items().enumerate().filter(is_result).collect();
        if results.is_empty() && !step.record.is_summary {
            self.read_prompt(content, step);
        }
        self.list_pieces(step);
        Ok(results.into_iter().filter_map(|(index, block)| self.read_result(index, block, step)).collect())
    }

    fn read_prompt(&mut self, content: Field<'_>, step: &mut Step<'_>) {
        let id = name(step.record.prompt_id);
        let is_local_answer = content.text().is_some_and(|text| text.starts_with("<local-command-stdout>"));
        let is_new = if id.is_some() { id != self.prompt_id } else { !step.record.is_meta && !is_local_answer };
        if is_new {
            (self.prompt_id, self.is_copying) = (id, false);
            self.open.clear();
            let key = (step.interest.key_in_prompt)(step.line.text);
            let turn = Turn { record: step.line.position.record, started: step.at, end: None, model: None, key };
            step.transcript.turns.push(turn);
            step.note_workspace();
        }
        if is_local_answer {
            step.set_end(Some(TurnEnd::Completed));
        }
    }

    /// A response has one line for each of its blocks, and each repeats its id and usage.
    fn read_response(&mut self, step: &mut Step<'_>) -> Result<(), BrokenLine> {
        step.note_activity();
        let record = step.record;
        let [id, model, content, stop_reason, usage] =
            record.message.pick(["id", "model", "content", "stop_reason", "usage"]);
        let (id, tokens) = (id.text().map(|id| hash_id(&id)), step.tokens(usage)?);
        if std::mem::replace(&mut self.response_id, id) != id {
            self.open.clear();
        }
        let source = name(record.requested_by).filter(|source| !record.session_id.is(source));
        self.is_copying = source.is_some() || self.opened.is_some_and(|opened| step.at < opened);
        if self.is_copying {
            self.prompt_id = None;
            step.disown_so_far(source);
            // The calls were the parent's, but their outputs are in this window too.
            if step.interest.has_all_items {
                self.open_calls(content, step);
            }
            self.list_pieces(step);
            return Ok(());
        }
        if record.is_api_error {
            step.set_end(Some(TurnEnd::Failed));
            return Ok(());
        }
        if model.is("<synthetic>") {
            return Ok(());
        }
        let has_ended = stop_reason.text().is_some_and(|reason| reason != "tool_use");
        step.set_end(has_ended.then_some(TurnEnd::Completed));
        if let Some(turn) = step.transcript.turns.last_mut().filter(|turn| turn.model.is_none()) {
            turn.model = name(model);
        }
        if let Some(tokens) = tokens {
            // The versions that do not record a request do not record the calls that they make on the side.
            step.transcript.omits_requests |= record.request.0.is_none();
            self.add_request(id, tokens, false, step);
        }
        step.check_blocks(content)?;
        self.open_calls(content, step);
        self.list_pieces(step);
        Ok(())
    }

    fn open_calls(&mut self, content: Field<'_>, step: &Step<'_>) {
        let calls = content.items().filter_map(|block| OpenCall::of(block, step.at, step.interest));
        self.open.extend(calls.take(OPEN_CALL_LIMIT - self.open.len()));
    }

    /// Of the lines with one id, that with the most output counts.
    fn add_request(&mut self, id: Option<u64>, tokens: Tokens, is_compaction: bool, step: &mut Step<'_>) {
        let transcript = &mut *step.transcript;
        let mut recent = transcript.requests.iter_mut().rev().take(RECENT_REQUESTS);
        match recent.find(|request| id.is_some() && request.id == id) {
            Some(known) if known.tokens.output >= tokens.output => return,
            Some(known) => known.tokens = tokens,
            None => {
                let held = if step.interest.has_all_items { self.window.hold(&mut transcript.items) } else { 0..0 };
                let (record, at, counted) = (step.line.position.record, step.at, Counted::Recorded);
                transcript.requests.push(Request { record, at, id, tokens, counted, is_compaction, held });
            }
        }
        transcript.occupancy = Some(Occupancy { tokens: tokens.input.saturating_add(tokens.output), window: None });
    }

    fn read_attachment(&mut self, step: &mut Step<'_>) -> Result<(), BrokenLine> {
        let [kind, source, answer, content] = step.record.attachment.pick(["type", "source", "came", "content"]);
        if kind.is("model_call") {
            step.note_activity();
            if let Some(tokens) = step.tokens(answer.get("usage"))? {
                let id = answer.get("requestId").text().map(|id| hash_id(&id));
                self.add_request(id, tokens, source.is("compact"), step);
            }
            return Ok(());
        }
        self.list_pieces(step);
        if kind.text().is_some_and(|kind| kind.starts_with("hook"))
            && let Some(text) = content.text().or_else(|| content.items().find_map(Field::text))
            && let Some(found) = Found::preview(&text)
        {
            self.add_cut(found.cut(&text, step.record), found.saved_at, None, None, step);
        }
        Ok(())
    }

    fn compact(&mut self, step: &mut Step<'_>) {
        step.note_activity();
        let mark = Mark { kind: MarkKind::Compaction, record: step.line.position.record, at: step.at };
        if self.opened.is_none_or(|opened| step.at >= opened) {
            step.transcript.marks.push(mark);
        }
        self.window.compact(step.record, &step.transcript.items);
    }

    fn read_result(&mut self, index: usize, block: Field<'_>, step: &mut Step<'_>) -> Option<ToolOutput> {
        let [id, content, is_error] = block.pick(["tool_use_id", "content", "is_error"]);
        let (call_id, text, has_failed) = (name(id), text_of(content), is_error.is_true());
        let found = Found::in_result(&text, has_failed, step.record);
        if let Some((found, cut)) = &found {
            self.add_cut(*cut, found.saved_at, Some(index as u32), call_id.clone(), step);
        }
        let open = self.open.remove(self.open.iter().position(|call| id.is(&call.id))?);
        if let Some(input) = &open.names_copy {
            if !has_failed {
                let bytes = if found.is_some() { 0 } else { text.len() as u64 };
                note_reading(&mut step.transcript.saved_copies, input, call_id.as_ref(), bytes, step.record);
            }
            return None;
        }
        let part = Part { index: Some(index), ..output::part(&text, has_failed, found.as_ref(), step.record) };
        Some(ToolOutput {
            position: step.line.position,
            at: step.at,
            call_id,
            call: Some(open.call),
            parts: vec![part],
            sent: step.interest.has_all_items.then(|| text.to_string()),
            is_direct: true,
            has_failed,
            executions: LazyLock::new(Box::new(Vec::new)),
        })
    }

    fn add_cut(
        &self,
        cut: Cut,
        saved_at: Option<&str>,
        index: Option<u32>,
        call_id: Option<Name>,
        step: &mut Step<'_>,
    ) {
        if !self.is_copying
            && let Some(path) = saved_at
        {
            let copy = SavedCopy::new(step.line.position.record, call_id.clone(), path, cut.original_bytes);
            step.transcript.saved_copies.extend(copy);
        }
        if !step.interest.has_all_items {
            let kind = if index.is_some() { ItemKind::ToolOutput } else { ItemKind::Instructions };
            step.items.push(self.item(kind, index, cut.received_bytes, call_id, step));
        }
        if let Some(item) = step.items.iter_mut().find(|item| item.index == index) {
            item.cut = Some(cut.into());
        }
    }

    fn list_pieces(&self, step: &mut Step<'_>) {
        if !step.interest.has_all_items {
            return;
        }
        for piece in pieces(step.record) {
            step.items.push(self.item(piece.kind, piece.index, piece.text.len() as u64, piece.call_id, step));
        }
    }

    fn item(&self, kind: ItemKind, index: Option<u32>, bytes: u64, call_id: Option<Name>, step: &Step<'_>) -> Item {
        let (position, at) = (step.line.position, step.at);
        Item { kind, position, index, at, bytes, call_id, cut: None, is_inherited: self.is_copying }
    }
}

impl Step<'_> {
    /// There is no header: each record says whose it is.
    fn note_activity(&mut self) {
        let (record, transcript) = (self.record, &mut *self.transcript);
        transcript.last_active = transcript.last_active.max(Some(self.at));
        if transcript.session_id.is_some() {
            return;
        }
        (transcript.session_id, transcript.version) = (name(record.session_id), name(record.version));
        transcript.shows_turns = true;
        if record.is_sidechain
            && let Some(agent) = name(record.agent_id)
        {
            let parent = transcript.session_id.replace(format!("agent-{agent}").into());
            transcript.parent = parent.map(|session_id| Parent { session_id, relation: Relation::SubAgent });
        }
        self.note_workspace();
    }

    /// A `usage` that says anything must have both counts, or the missing one would pass for zero.
    fn tokens(&mut self, usage: Field<'_>) -> Result<Option<Tokens>, BrokenLine> {
        let counted = tokens(usage)?;
        let says_anything = usage.0.is_some_and(|usage| usage.members().next().is_some());
        match ["input_tokens", "output_tokens"].into_iter().find(|count| usage.get(count).0.is_none()) {
            Some(count) if says_anything => Err(self.transcript.lacks(count, self.line.position)),
            _ => Ok(counted),
        }
    }

    fn check_blocks(&mut self, content: Field<'_>) -> Result<(), BrokenLine> {
        match content.items().find_map(missing_member) {
            Some(member) => Err(self.transcript.lacks(member, self.line.position)),
            None => Ok(()),
        }
    }

    fn note_workspace(&mut self) {
        if let Some(cwd) = self.record.cwd.text().filter(|cwd| self.transcript.workspace.as_deref() != Some(cwd)) {
            self.transcript.workspace = Some(cwd.into());
        }
    }

    fn set_end(&mut self, end: Option<TurnEnd>) {
        if let Some(turn) = self.transcript.turns.last_mut() {
            turn.end = end.map(|end| (self.at, end));
        }
    }

    /// Only responses show that they were copied. Whatever stands before one was copied with it.
    fn disown_so_far(&mut self, source: Option<Name>) {
        let transcript = &mut *self.transcript;
        let is_sub_agent = transcript.parent.as_ref().is_some_and(|parent| parent.relation == Relation::SubAgent);
        if !is_sub_agent && let Some(session_id) = source {
            transcript.parent = Some(Parent { session_id, relation: Relation::Fork });
        }
        if !transcript.requests.is_empty() {
            return;
        }
        transcript.turns.clear();
        transcript.marks.clear();
        transcript.saved_copies.clear();
        for item in transcript.items.iter_mut().rev().take_while(|item| !item.is_inherited) {
            item.is_inherited = true;
        }
    }
}

fn name(field: Field<'_>) -> Option<Name> {
    as_name(&field.text()?)
}
