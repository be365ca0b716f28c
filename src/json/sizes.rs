//! Where a text's bytes go, and which of its values it holds more than once.

use std::cmp::Reverse;
use std::ops::Range;

use super::diff::fingerprint::fingerprint_each;
use super::{Node, PagedText, Str};
use crate::fs::Problem;

/// Shorter values, such as `true` or `"open"`, repeat in any document and are not worth a mark.
const SMALLEST_REPEAT: usize = 16;

/// A value that stands elsewhere too.
#[derive(Debug)]
struct Repeat {
    start: u64,
    bytes: u32,
    others: u32,
    /// Where the first of the others starts.
    twin: u64,
    /// The bytes of the second and later occurrences that start before this one.
    repeated_before: u64,
}

/// The repeated values of one text, found in one pass. White space and key order do not count.
#[derive(Debug, Default)]
pub struct Repeats {
    /// In file order.
    repeats: Vec<Repeat>,
    repeated_bytes: u64,
}

/// What a value weighs.
#[derive(Clone, Copy, Debug)]
pub struct Weight {
    /// Of source text.
    pub bytes: u64,
    /// In how many other places of the text the same value stands.
    pub repeats: usize,
    /// The offset of the first of those places.
    pub twin: Option<u64>,
    /// The part of `bytes` that repeats values from earlier in the text.
    pub repeated_bytes: u64,
}

impl Repeats {
    pub fn of(text: &PagedText) -> Result<Self, Problem> {
        let mut seen = Vec::new();
        for page in text.pages() {
            for child in page?.root().children() {
                fingerprint_each(child.value, 1, &mut |node, print| {
                    if node.size() >= SMALLEST_REPEAT {
                        seen.push((print, node.place().start, node.size() as u32));
                    }
                });
            }
        }
        seen.sort_unstable();
        let mut repeats = Vec::new();
        for same in seen.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1) {
            repeats.extend(same.iter().enumerate().map(|(nth, &(_, start, bytes))| Repeat {
                start,
                bytes,
                others: same.len() as u32 - 1,
                twin: same[usize::from(nth == 0)].1,
                repeated_before: 0,
            }));
        }
        repeats.sort_unstable_by_key(|repeat| repeat.start);
        let (mut repeated_bytes, mut counted_to) = (0, 0);
        for repeat in &mut repeats {
            repeat.repeated_before = repeated_bytes;
            if repeat.twin < repeat.start && repeat.start >= counted_to {
                repeated_bytes += u64::from(repeat.bytes);
                counted_to = repeat.start + u64::from(repeat.bytes);
            }
        }
        Ok(Self { repeats, repeated_bytes })
    }

    /// Weighs a node of `text`. The root of JSON Lines stands for every page.
    pub fn weigh_node(&self, text: &PagedText, node: Node<'_>) -> Weight {
        if node.is_lines() {
            let bytes = text.size() - text.first_page().root().place().start;
            Weight { bytes, repeats: 0, twin: None, repeated_bytes: self.repeated_bytes }
        } else {
            self.weigh(node.place())
        }
    }

    /// Weighs the value at `place`. Quick at any size.
    pub fn weigh(&self, place: Range<u64>) -> Weight {
        let first_from = |offset| self.repeats.get(self.repeats.partition_point(|repeat| repeat.start < offset));
        let before = |offset| first_from(offset).map_or(self.repeated_bytes, |repeat| repeat.repeated_before);
        let own = first_from(place.start).filter(|repeat| repeat.start == place.start);
        let is_later = own.is_some_and(|repeat| repeat.twin < repeat.start);
        let bytes = place.end - place.start;
        Weight {
            bytes,
            repeats: own.map_or(0, |repeat| repeat.others as usize),
            twin: own.map(|repeat| repeat.twin),
            repeated_bytes: if is_later { bytes } else { before(place.end) - before(place.start) },
        }
    }
}

/// A child of a container, without its page.
#[derive(Clone, Debug)]
pub struct Part<'a> {
    pub index: usize,
    pub key: Option<Str<'a>>,
    /// Of its value.
    pub place: Range<u64>,
}

/// The children of a node of `text`, largest first; equals keep their file order.
pub fn largest_first<'a>(text: &PagedText, node: Node<'a>) -> Result<Vec<Part<'a>>, Problem> {
    let mut parts = Vec::new();
    if node.is_lines() {
        for page in text.pages() {
            let page = page?;
            parts.extend(page.root().children().map(|it| Part { index: it.index, key: None, place: it.value.place() }));
        }
    } else {
        parts.extend(node.children().map(|it| Part { index: it.index, key: it.key, place: it.value.place() }));
    }
    parts.sort_by_key(|part| Reverse(part.place.end - part.place.start));
    Ok(parts)
}
