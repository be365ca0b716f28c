//! Keeps the items that the next request will hold together, at the end of the list.
//!
//! What outlives a compaction, or a change of the system text and tools, is not recorded again, so
//! here it is listed again.

use std::ops::Range;

use foldhash::HashMap;

use super::record::Record;
use crate::hosts::Item;

#[derive(Clone, Debug, Default)]
pub struct Window {
    start: usize,

    /// The system text and tools, by their hash.
    shapes: HashMap<String, Vec<Item>>,
    /// The shape that the window begins with, and that of the next request.
    shape: Option<String>,
    next_shape: Option<String>,
    /// The number of each record in the window, by its uuid.
    records: HashMap<String, u64>,
    /// What a compaction kept. It follows the summary.
    preserved: Vec<Item>,
}

impl Window {
    /// Takes in a record, and the items that it holds.
    pub fn add(&mut self, record: &Record<'_>, own: Vec<Item>, items: &mut Vec<Item>) {
        if let Some(hash) = record.shape_hash.text() {
            if !own.is_empty() {
                self.shapes.entry(hash.to_string()).or_insert(own);
            }
            self.next_shape = Some(hash.into_owned());
            return;
        }
        if let (Some(uuid), Some(first)) = (record.uuid.text(), own.first()) {
            self.records.insert(uuid.into_owned(), first.position.record);
        }
        items.extend(own);
        if record.is_summary {
            items.append(&mut self.preserved);
        }
    }

    pub fn compact(&mut self, boundary: &Record<'_>, items: &[Item]) {
        let uuids = boundary.compaction.get("preservedMessages").get("uuids");
        let kept: HashMap<_, _> = uuids.items().filter_map(|uuid| self.records.remove_entry(&*uuid.text()?)).collect();
        let is_kept = |item: &&Item| kept.values().any(|record| *record == item.position.record);
        self.preserved = items.iter().skip(self.start).filter(is_kept).cloned().collect();
        (self.start, self.shape, self.records) = (items.len(), None, kept);
    }

    /// What a request that is made now holds.
    pub fn hold(&mut self, items: &mut Vec<Item>) -> Range<u32> {
        self.start = self.start.min(items.len());
        let items_of = |shape: &Option<String>| shape.as_ref().and_then(|hash| self.shapes.get(hash));
        if self.shape != self.next_shape
            && let Some(next) = items_of(&self.next_shape)
        {
            let messages: Vec<_> =
                items[self.start..].iter().skip(items_of(&self.shape).map_or(0, Vec::len)).cloned().collect();

            self.start = items.len();
            items.extend(next.iter().cloned().chain(messages));
            self.shape.clone_from(&self.next_shape);
        }

        self.start as u32..items.len() as u32
    }
}
