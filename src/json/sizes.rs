//! Where a document's bytes go, and which of its values it holds more than once.

use std::cmp::Reverse;
use std::ops::Range;

use super::diff::fingerprint::fingerprint_each;
use super::{Child, Node};

/// Shorter values, such as `true` or `"open"`, repeat in any document and are not worth a mark.
const SMALLEST_REPEAT: usize = 16;

/// A value that stands elsewhere too.
#[derive(Debug)]
struct Repeat {
    range: Range<u32>,
    others: u32,
    /// Where the first of the others starts.
    twin: u32,
    /// The bytes of the second and later occurrences that start before this one.
    repeated_before: u32,
}

/// The repeated values of one document, found in one pass. White space and key order do not count.
#[derive(Debug, Default)]
pub struct Repeats {
    /// In file order.
    repeats: Vec<Repeat>,
    repeated_bytes: u32,
}

/// What a value weighs.
#[derive(Clone, Copy, Debug)]
pub struct Weight {
    /// Of source text.
    pub bytes: usize,
    /// In how many other places of the document the same value stands.
    pub repeats: usize,
    /// The offset of the first of those places.
    pub twin: Option<usize>,
    /// The part of `bytes` that repeats values from earlier in the document.
    pub repeated_bytes: usize,
}

impl Repeats {
    pub fn of(root: Node<'_>) -> Self {
        let mut seen = Vec::new();
        for child in root.children() {
            fingerprint_each(child.value, 1, &mut |node, print| {
                if node.size() >= SMALLEST_REPEAT {
                    seen.push((print, node.id(), node.range().end as u32));
                }
            });
        }
        seen.sort_unstable();
        let mut repeats = Vec::new();
        for same in seen.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1) {
            repeats.extend(same.iter().enumerate().map(|(nth, &(_, start, end))| Repeat {
                range: start..end,
                others: same.len() as u32 - 1,
                twin: same[usize::from(nth == 0)].1,
                repeated_before: 0,
            }));
        }
        repeats.sort_unstable_by_key(|repeat| repeat.range.start);
        let (mut repeated_bytes, mut counted_to) = (0, 0);
        for repeat in &mut repeats {
            repeat.repeated_before = repeated_bytes;
            if repeat.twin < repeat.range.start && repeat.range.start >= counted_to {
                repeated_bytes += repeat.range.len() as u32;
                counted_to = repeat.range.end;
            }
        }
        Self { repeats, repeated_bytes }
    }

    /// Quick at any size.
    pub fn weigh(&self, node: Node<'_>) -> Weight {
        let range = node.range();
        let first_from =
            |offset| self.repeats.get(self.repeats.partition_point(|it| (it.range.start as usize) < offset));
        let before = |offset| first_from(offset).map_or(self.repeated_bytes, |repeat| repeat.repeated_before) as usize;
        let own = first_from(range.start).filter(|repeat| repeat.range.start == node.id());
        let is_later = own.is_some_and(|repeat| repeat.twin < repeat.range.start);
        Weight {
            bytes: range.len(),
            repeats: own.map_or(0, |repeat| repeat.others as usize),
            twin: own.map(|repeat| repeat.twin as usize),
            repeated_bytes: if is_later { range.len() } else { before(range.end) - before(range.start) },
        }
    }
}

/// The children of `node`, largest first; equals keep their file order.
pub fn largest_first(node: Node<'_>) -> Vec<Child<'_>> {
    let mut children: Vec<_> = node.children().collect();
    children.sort_by_key(|child| Reverse(child.value.size()));
    children
}
