//! Skipping the text that two values share, without looking at its structure.

use std::iter::Peekable;
use std::ops::Range;

use crate::json::{Child, Node};

/// Long enough for `memcmp` to run at full speed, short enough to search again byte by byte.
const BLOCK: usize = 512;
/// From this many differing bytes on, each array is read by a thread of its own.
const LONG: usize = 1 << 20;

/// Text that both documents have: at `old` in one, and `shift` further on in the other.
#[derive(Default)]
struct Run {
    old: Range<usize>,
    shift: isize,
}

/// Remembers the longest stretch found equal, since every level above a change asks about it again.
#[derive(Default)]
pub(super) struct Runs {
    forward: Run,
    backward: Run,
}

impl Runs {
    pub fn is_same_text(&mut self, old: Node<'_>, new: Node<'_>) -> bool {
        old.size() == new.size() && self.prefix(old, new) == old.size()
    }

    /// The items of two arrays, less those at either end whose text is the same.
    pub fn differing_items<'a>(&mut self, old: Node<'a>, new: Node<'a>) -> (Vec<Child<'a>>, Vec<Child<'a>>) {
        // Only one of them has brackets, so equal text would mean nothing.
        if old.document().is_lines() != new.document().is_lines() {
            return (old.children().collect(), new.children().collect());
        }
        let (prefix, suffix) = (self.prefix(old, new), self.suffix(old, new));
        // An item that ends with the prefix may go on in the other array, as `1` does in `12`.
        let from_prefix =
            |array: Node<'a>| array.children_after(array.range().start + prefix.saturating_sub(1)).peekable();
        let (mut old_items, mut new_items) = (from_prefix(old), from_prefix(new));
        let before_suffix = |array: Node<'a>, items: &mut Peekable<_>| {
            let is_before = |item: &Child<'a>| array.range().end - item.offset > suffix;
            Vec::from_iter(std::iter::from_fn(|| items.next_if(is_before)))
        };
        let (mut of_old, mut of_new) = (|| before_suffix(old, &mut old_items), || before_suffix(new, &mut new_items));
        let is_long = old.size().min(new.size()) > prefix + suffix + LONG;
        let mut differing = if is_long { rayon::join(of_old, of_new) } else { (of_old(), of_new()) };
        loop {
            let old_left = old_items.peek().map_or(0, |item| old.range().end - item.offset);
            let new_left = new_items.peek().map_or(0, |item| new.range().end - item.offset);
            if old_left == new_left && old_left <= suffix {
                return differing;
            } else if old_left >= new_left {
                differing.0.extend(old_items.next());
            } else {
                differing.1.extend(new_items.next());
            }
        }
    }

    fn prefix(&mut self, old: Node<'_>, new: Node<'_>) -> usize {
        let (start, shift) = (old.range().start, new.range().start as isize - old.range().start as isize);
        let run = &self.forward;
        let known = if run.shift == shift && run.old.contains(&start) { run.old.end - start } else { 0 };
        let known = known.min(old.size()).min(new.size());
        let length = known + common_prefix(&old.raw()[known..], &new.raw()[known..]);
        if known == 0 {
            self.forward = Run { old: start..start + length, shift };
        }
        length
    }

    fn suffix(&mut self, old: Node<'_>, new: Node<'_>) -> usize {
        let (end, shift) = (old.range().end, new.range().end as isize - old.range().end as isize);
        let run = &self.backward;
        let known = if run.shift == shift && run.old.contains(&(end - 1)) { end - run.old.start } else { 0 };
        let known = known.min(old.size()).min(new.size());
        let length = known + common_suffix(&old.raw()[..old.size() - known], &new.raw()[..new.size() - known]);
        if known == 0 {
            self.backward = Run { old: end - length..end, shift };
        }
        length
    }
}

pub(super) fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let whole = BLOCK * a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

pub(super) fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let whole = BLOCK * a.rchunks_exact(BLOCK).zip(b.rchunks_exact(BLOCK)).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[..a.len() - whole], &b[..b.len() - whole]);
    whole + a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}
