//! What one request held.

use std::ops::Range;

use foldhash::HashMap;
use jiff::Timestamp;

use super::{Current, LoopxTurn, Standing, Window};
use crate::hosts::{Cut, ItemKind, Request};

/// Shorter texts, such as `ok`, are equal by chance.
const COPY_FLOOR: u64 = 200;

/// An item's kind, with what LoopX sent set apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Packet,
    ReaderPage,
    Output,
    Instructions,
    /// Messages, calls and reasoning.
    Conversation,
    Summary,
}

/// Why the items may not be all that the request held, or may be more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// By its number in the file.
    BrokenLine(u64),
    /// The provider compacted the history, and what it kept cannot be read.
    UnreadableSummary,
    UnreadableParent,
}

#[derive(Clone, Debug)]
pub struct Holding {
    /// With its index. `None` while no request has been answered, when the items are those that wait to be sent.
    pub request: Option<(usize, Request)>,
    pub items: Range<u32>,
    pub rows: Vec<Row>,
    /// The bytes of each category that has any, the largest first.
    pub shares: Vec<(Category, u64)>,
    pub turn: Option<(usize, LoopxTurn)>,
    pub requirements: Vec<Standing>,
    pub doubts: Vec<Doubt>,
    /// It is the last request, and the history has been compacted since.
    pub is_compacted_since: bool,
    /// Only cut packets say what the requirements are.
    pub may_lack_requirements: bool,
}

/// An item as a person reads it: a call and its output are one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub item: u32,
    /// The call whose output it is.
    pub call: Option<u32>,
    pub at: Timestamp,
    pub kind: ItemKind,
    pub category: Category,
    /// With its call's.
    pub bytes: u64,
    pub exit_code: Option<i32>,
    pub cut: Option<Cut>,
    /// Which copy of its text it is in this request, from 1.
    pub copy: u32,
}

impl Category {
    pub(super) fn of(kind: ItemKind) -> Self {
        match kind {
            ItemKind::Instructions => Self::Instructions,
            ItemKind::ToolOutput => Self::Output,
            ItemKind::Summary => Self::Summary,
            ItemKind::User | ItemKind::Assistant | ItemKind::Reasoning | ItemKind::ToolCall => Self::Conversation,
        }
    }
}

impl Holding {
    pub fn bytes(&self) -> u64 {
        self.shares.iter().map(|(_, bytes)| bytes).sum()
    }
}

impl Window {
    /// What request `index` held; with `None`, or past the end, the last. `current` must have been [expected](Self::expect).
    pub fn holding(&self, index: Option<usize>, current: &[Current]) -> Holding {
        let requests = &self.transcript.requests;
        let last = requests.len().checked_sub(1);
        let request = last.map(|last| index.unwrap_or(last).min(last)).map(|index| (index, requests[index].clone()));
        let waiting = self.compactions.last().copied().unwrap_or(0)..self.noted();
        let items = request.as_ref().map_or(waiting, |(_, request)| request.held.clone());
        let latest_compaction = self.transcript.compactions().last().map(|mark| mark.record);
        Holding {
            rows: self.rows(&items),
            shares: self.shares(&items),
            turn: items.end.checked_sub(1).and_then(|item| self.turn_of(item)).map(|(number, it)| (number, it.clone())),
            requirements: self.standings(&items, current),
            doubts: self.doubts(&items),
            is_compacted_since: request
                .as_ref()
                .is_some_and(|(index, request)| Some(*index) == last && latest_compaction > Some(request.record)),
            may_lack_requirements: current.is_empty() && !self.has_whole_list && !self.blind_cuts.is_empty(),
            request,
            items,
        }
    }

    pub fn category(&self, item: u32) -> Category {
        self.notes[item as usize].category
    }

    fn shares(&self, items: &Range<u32>) -> Vec<(Category, u64)> {
        let mut shares: Vec<(Category, u64)> = Vec::new();
        for number in items.clone() {
            let (category, bytes) = (self.category(number), self.transcript.items[number as usize].bytes);
            match shares.iter_mut().find(|(known, _)| *known == category) {
                Some((_, sum)) => *sum += bytes,
                None => shares.push((category, bytes)),
            }
        }
        shares.retain(|(_, bytes)| *bytes > 0);
        shares.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
        shares
    }

    fn rows(&self, items: &Range<u32>) -> Vec<Row> {
        let mut rows: Vec<Row> = Vec::new();
        let (mut open_calls, mut copies) = (HashMap::default(), HashMap::<u64, u32>::default());
        for number in items.clone() {
            let (item, note) = (&self.transcript.items[number as usize], self.notes[number as usize]);
            let mut row = Row {
                item: number,
                call: None,
                at: item.at,
                kind: item.kind,
                category: note.category,
                bytes: item.bytes,
                exit_code: note.exit_code,
                cut: item.cut.as_deref().copied(),
                copy: 1,
            };
            if item.bytes >= COPY_FLOOR && !note.is_encrypted {
                let count = copies.entry(note.hash).or_default();
                *count += 1;
                row.copy = *count;
            }
            match (item.kind, &item.call_id) {
                (ItemKind::ToolCall, Some(id)) => drop(open_calls.insert(id, rows.len())),
                (ItemKind::ToolOutput, Some(id)) => {
                    if let Some(at) = open_calls.remove(id) {
                        rows[at] = Row { call: Some(rows[at].item), bytes: rows[at].bytes + row.bytes, ..row };
                        continue;
                    }
                }
                _ => {}
            }
            rows.push(row);
        }
        rows
    }

    pub(super) fn doubts(&self, items: &Range<u32>) -> Vec<Doubt> {
        let mut doubts = Vec::from_iter(self.last_broken_line(items).map(|(_, line)| Doubt::BrokenLine(line)));
        let notes = &self.notes[items.start as usize..items.end as usize];
        let is_unreadable = match notes.iter().rfind(|note| note.category == Category::Summary) {
            Some(summary) => summary.is_encrypted,
            None => self.compaction_before(items).is_some(),
        };
        if is_unreadable {
            doubts.push(Doubt::UnreadableSummary);
        }
        if self.lacks_parent && self.compaction_before(items).is_none() {
            doubts.push(Doubt::UnreadableParent);
        }
        doubts
    }

    /// Among `items`, or right after them: with the number of items before it.
    pub(super) fn last_broken_line(&self, items: &Range<u32>) -> Option<(u32, u64)> {
        let before_the_end = self.broken_lines.partition_point(|(before, _)| *before <= items.end);
        let last = self.broken_lines[..before_the_end].last().copied();
        // One that stands just before a compaction went with the rest.
        last.filter(|(before, _)| Some(*before) > self.compaction_before(items))
    }
}
