//! What a model held in each request, and which requirements were among it.
//!
//! A [`Window`] is handed each item's text once, as the transcript is read. It keeps sizes, hashes and
//! the requirements' own wordings. It lives in memory only: nothing here is cached or remembered.

mod holding;
mod standing;
mod wordings;

use std::hash::BuildHasher;
use std::ops::Range;

pub use holding::{Category, Doubt, Holding, Row};
use indexmap::IndexMap;
use jiff::Timestamp;
pub use standing::{Basis, Current, Standing, Status};
use wordings::{Wordings, last_in};

use crate::hosts::{Item, ItemKind, ItemText, ToolOutput, Transcript};
use crate::loopx::calls::{Calls, Printed};
use crate::loopx::requirements::{Page, Requirement, Stated, goal_in};
use crate::text::Name;

/// `loopx turn run-once` puts its packet in the prompt.
const ENVELOPE: &str = "loopx_turn_envelope";
/// So much of the pages before is joined to a page. No requirement is longer.
const SPAN_LIMIT: usize = 64 << 10;
/// How far back a turn is looked for that is entered again.
const RECENT_TURNS: usize = 256;

#[derive(Debug, Default)]
pub struct Window {
    /// With every item.
    pub transcript: Transcript,
    /// It begins with its parent's history, which could not be read.
    pub lacks_parent: bool,
    /// Beside each item.
    notes: Vec<Note>,
    turns: Vec<LoopxTurn>,
    /// Each broken line, with the number of items before it.
    broken_lines: Vec<(u32, u64)>,
    /// The number of items before each compaction.
    compactions: Vec<u32>,
    wordings: Wordings,
    /// By goal: the requirements as its packets and pages last stated them.
    stated: IndexMap<Option<Name>, Vec<Requirement>>,
    goal_id: Option<Name>,
    /// The cut packets of which no copy shows all the requirements.
    blind_cuts: Vec<u32>,
    /// Some packet or page has listed every requirement.
    has_whole_list: bool,
    pages: Option<Pages>,
}

#[derive(Clone, Copy, Debug)]
struct Note {
    category: Category,
    /// Of its text without the host's wrapping.
    hash: u64,
    exit_code: Option<i32>,
    is_encrypted: bool,
}

/// Where a turn of LoopX's begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopxTurn {
    pub item: u32,
    pub at: Timestamp,
    pub id: Option<Name>,
}

/// The end of the consecutive reader pages that were read last.
#[derive(Debug, Default)]
struct Pages {
    /// The digests of the file and of the selection, and the size of what is paged.
    source: (Option<String>, Option<String>, u64),
    next_offset: u64,
    text: String,
    /// Where in `text` each page begins, and its item.
    starts: Vec<(usize, u32)>,
}

/// One request, as a chart needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestSize {
    pub input_tokens: u64,
    pub bytes: u64,
    /// It asked for the summary.
    pub is_compaction: bool,
    /// It is the first after a compaction.
    pub follows_compaction: bool,
    /// The number of the turn of LoopX's whose packet it is the first to hold.
    pub turn: Option<usize>,
}

impl Window {
    pub fn new(transcript: Transcript) -> Self {
        Self { transcript, ..Self::default() }
    }

    /// The items that have been handed over so far.
    pub fn noted(&self) -> u32 {
        self.notes.len() as u32
    }

    /// Has the items from now on searched for these too. Returns whether any wording is new.
    pub fn expect(&mut self, current: &[Current]) -> bool {
        let mut is_new = false;
        for Current { goal_id, requirements, earlier, .. } in current {
            for requirement in requirements.iter().chain(earlier) {
                is_new |= self.wordings.learn(goal_id.as_ref(), requirement);
            }
        }
        is_new
    }

    /// The goals that its packets name.
    pub fn goals(&self) -> impl Iterator<Item = &Name> {
        self.stated.keys().flatten()
    }

    pub fn note_compaction(&mut self) {
        self.compactions.push(self.noted());
    }

    /// Takes in the next item if it is an earlier one that the adapter has listed again. Returns whether it is.
    pub fn note_again(&mut self) -> bool {
        let (number, items) = (self.noted(), &self.transcript.items);
        let item = &items[number as usize];
        let is_same = |it: &Item| (it.position, it.index, it.at) == (item.position, item.index, item.at);
        let Some(earlier) = items[..number as usize].iter().rposition(is_same) else { return false };
        self.notes.push(self.notes[earlier]);
        let earlier = earlier as u32;
        for wording in &mut self.wordings.all {
            if wording.last_sighting_in(&(earlier..earlier + 1)).is_some() {
                wording.add_sighting(number, number);
            }
            if wording.losses.binary_search(&earlier).is_ok() {
                wording.losses.push(number);
            }
        }
        if self.blind_cuts.binary_search(&earlier).is_ok() {
            self.blind_cuts.push(number);
        }
        true
    }

    /// The number of items before the last compaction that came before `items`.
    fn compaction_before(&self, items: &Range<u32>) -> Option<u32> {
        last_in(&self.compactions, &(0..items.start + 1))
    }

    pub fn note_broken_line(&mut self, line: u64) {
        self.broken_lines.push((self.noted(), line));
    }

    /// Takes in the text of the transcript's next item. `calls` must have been given its `output`.
    ///
    /// Returns whether it stated a new wording, for which earlier items have not been [searched](Self::search).
    pub fn note(&mut self, text: &ItemText, output: Option<&ToolOutput>, calls: &Calls) -> bool {
        let (number, known) = (self.noted(), self.wordings.all.len());
        let category = self.categorise(text, output, calls);
        let hasher = foldhash::quality::FixedState::default();
        let hash = match text.parts.as_slice() {
            [] => hasher.hash_one(&text.sent),
            parts => hasher.hash_one(parts.iter().map(|part| &part.text).collect::<Vec<_>>()),
        };
        let exit_code = exit_code(text, output).map(|code| code as i32);
        self.notes.push(Note { category, hash, exit_code, is_encrypted: text.is_encrypted });

        let is_cut = self.transcript.items[number as usize].cut.is_some();
        let (copies, is_whole_copy) = fullest_copies(text, output);
        if matches!(category, Category::Packet | Category::ReaderPage) {
            let stated = Stated::of(copies.iter().copied());
            if category == Category::Packet && !is_whole_copy && !stated.has_whole_list {
                self.blind_cuts.push(number);
            }
            self.has_whole_list |= stated.has_whole_list;
            let is_complete = category == Category::Packet && is_whole_copy && stated.has_whole_list;
            self.state(stated, is_complete);
        }
        if category == Category::ReaderPage {
            for part in text.parts.iter().filter(|part| part.cut.is_none()) {
                for page in Page::all_in(&part.text) {
                    self.join_page(page, number);
                }
            }
        }
        self.search(number, text);
        if is_cut {
            self.note_losses(number, &copies);
        }
        self.wordings.all.len() > known
    }

    /// Looks for every known wording in an item.
    pub fn search(&mut self, item: u32, text: &ItemText) {
        for (wording, _) in self.wordings.find(&text.sent) {
            self.wordings.all[wording].add_sighting(item, item);
        }
    }

    fn note_losses(&mut self, item: u32, copies: &[&str]) {
        for copy in copies {
            for (wording, _) in self.wordings.find(copy) {
                let wording = &mut self.wordings.all[wording];
                if wording.sightings.last() != Some(&(item, item)) && wording.losses.last() != Some(&item) {
                    wording.losses.push(item);
                }
            }
        }
    }

    /// Also notes the turn of LoopX's that the next item begins, if it begins one.
    fn categorise(&mut self, text: &ItemText, output: Option<&ToolOutput>, calls: &Calls) -> Category {
        let item = &self.transcript.items[self.notes.len()];
        let (kind, at) = (item.kind, item.at);
        if kind == ItemKind::User && text.sent.contains(ENVELOPE) {
            // A compaction may keep such a prompt, which does not begin its turn again.
            let hash = foldhash::quality::FixedState::default().hash_one(&text.sent);
            if !self.notes.iter().rev().any(|note| note.hash == hash) {
                self.enter_turn(at, goal_in(&text.sent), None);
            }
            return Category::Packet;
        }
        let Some(output) = output else { return Category::of(kind) };
        let record = output.position.record;
        let guard = calls.guards.last().filter(|guard| guard.record == record && guard.call_id == output.call_id);
        if let Some(guard) = guard {
            let ids = guard.ids();
            self.enter_turn(at, ids.goal_id, ids.turn_instance_id);
        }
        if calls.reads.last().is_some_and(|read| read.record == record) {
            Category::ReaderPage
        } else if guard.is_some_and(|guard| guard.was_shown && guard.printed != Printed::Other) {
            Category::Packet
        } else {
            Category::Output
        }
    }

    fn enter_turn(&mut self, at: Timestamp, goal_id: Option<Name>, id: Option<Name>) {
        if goal_id.is_some() {
            self.goal_id = goal_id;
            self.stated.entry(self.goal_id.clone()).or_default();
        }
        // With no id to go by, the guard is asked once for each of the host's turns.
        let host_turn = self.transcript.turns.last().map(|turn| turn.started);
        let is_same = |last: &LoopxTurn| match (&last.id, &id) {
            (Some(last), Some(id)) => last == id,
            _ => host_turn.is_some_and(|started| started <= last.at),
        };
        // To settle an earlier turn, the agent asks the guard about that one again.
        let is_known = id.is_some() && self.turns.iter().rev().take(RECENT_TURNS).any(|turn| turn.id == id);
        match self.turns.last_mut() {
            _ if is_known => {}
            Some(last) if is_same(last) => last.id = last.id.take().or(id),
            _ => self.turns.push(LoopxTurn { item: self.notes.len() as u32, at, id }),
        }
    }

    /// Only a whole packet shows that a requirement has been dropped.
    fn state(&mut self, stated: Stated, is_complete: bool) {
        if stated.requirements.is_empty() {
            return;
        }
        let latest = self.stated.entry(self.goal_id.clone()).or_default();
        if is_complete {
            latest.clear();
        }
        for requirement in stated.requirements {
            self.wordings.learn(self.goal_id.as_ref(), &requirement);
            match latest.iter_mut().find(|known| known.id == requirement.id) {
                Some(known) => *known = requirement,
                None => latest.push(requirement),
            }
        }
    }

    /// A text that begins on one page and ends on a later one counts.
    fn join_page(&mut self, page: Page, item: u32) {
        let source = (page.sha256, page.selection_sha256, page.total_bytes);
        let earlier = self.pages.take().filter(|pages| pages.source == source && pages.next_offset == page.offset);
        let mut pages = earlier.unwrap_or(Pages { source, ..Pages::default() });
        let seam = pages.text.len();
        pages.starts.push((seam, item));
        pages.text += &page.content;
        pages.next_offset = page.offset.saturating_add(page.content.len() as u64);
        if seam > 0 {
            self.state(Stated::of([pages.text.as_str()]), false);
            for (wording, place) in self.wordings.find(&pages.text) {
                let first = pages.starts.iter().rfind(|(start, _)| *start <= place.start);
                if place.end > seam
                    && let Some((_, first)) = first
                {
                    self.wordings.all[wording].add_sighting(*first, item);
                }
            }
        }
        let dropped = pages.text.floor_char_boundary(pages.text.len().saturating_sub(SPAN_LIMIT));
        pages.text.drain(..dropped);
        pages.starts.drain(..pages.starts.partition_point(|(start, _)| *start <= dropped).saturating_sub(1));
        for (start, _) in &mut pages.starts {
            *start = start.saturating_sub(dropped);
        }
        self.pages = Some(pages);
    }

    /// The turn of LoopX's that `item` is in, counted from 1.
    pub fn turn_of(&self, item: u32) -> Option<(usize, &LoopxTurn)> {
        let number = self.turns.partition_point(|turn| turn.item <= item);
        Some((number, self.turns.get(number.checked_sub(1)?)?))
    }

    pub fn sizes(&self) -> Vec<RequestSize> {
        let mut sums = vec![0];
        for item in &self.transcript.items {
            sums.push(sums[sums.len() - 1] + item.bytes);
        }
        let mut sizes = Vec::with_capacity(self.transcript.requests.len());
        let mut before: Option<Range<u32>> = None;
        for request in &self.transcript.requests {
            let held = &request.held;
            let turns = |end: u32| self.turns.partition_point(|turn| turn.item < end);
            let begins_turn = turns(held.end) > turns(before.as_ref().map_or(held.start, |before| before.end));
            sizes.push(RequestSize {
                input_tokens: request.tokens.input,
                bytes: sums[held.end as usize] - sums[held.start as usize],
                is_compaction: request.is_compaction,
                follows_compaction: self.compaction_before(held)
                    > before.as_ref().and_then(|it| self.compaction_before(it)),
                turn: begins_turn.then(|| turns(held.end)),
            });
            before = Some(held.clone());
        }
        sizes
    }

    /// The first request that held `item`.
    pub fn first_request_with(&self, item: u32) -> Option<usize> {
        self.transcript.requests.iter().position(|request| request.held.contains(&item))
    }
}

/// The first failure among an output's commands, or else the last command's code.
fn exit_code(text: &ItemText, output: Option<&ToolOutput>) -> Option<i64> {
    let mut codes: Vec<_> = text.parts.iter().filter_map(|part| part.exit_code).collect();
    if codes.is_empty()
        && let Some(output) = output
    {
        codes.extend(output.executions.iter().filter_map(|execution| execution.exit_code));
    }
    codes.iter().copied().find(|code| *code != 0).or(codes.last().copied())
}

/// All that is on record of an item, as it was before any cut, and whether that is all there was.
fn fullest_copies<'a>(text: &'a ItemText, output: Option<&'a ToolOutput>) -> (Vec<&'a str>, bool) {
    if text.parts.is_empty() {
        return (vec![&text.sent], true);
    }
    let (mut copies, mut is_whole) = (Vec::new(), true);
    for (number, part) in text.parts.iter().enumerate() {
        let (head, tail) = part.received();
        // The output's own part may have been given a saved copy.
        let (start, end) = match output.and_then(|output| Some((output, output.parts.get(number)?))) {
            Some((output, part)) => output.fullest_copy(part),
            None => (head, part.cut.map(|_| tail)),
        };
        copies.push(start);
        copies.extend(end);
        is_whole &= end.is_none();
    }
    (copies, is_whole)
}
