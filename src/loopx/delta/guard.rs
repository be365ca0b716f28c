//! The number guard. LoopX encodes in JavaScript, where some of Python's numbers lose their
//! spelling, so it drops the base rather than risk them.

use std::fmt;

use foldhash::HashSet;

use super::whole_number;
use crate::json::canonical::is_integer;
use crate::json::{DEPTH_LIMIT, Node, Pointer, SharedPointer, TooDeep, Trail, recurse};

const LARGEST_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// The number that made a response full.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NumberGuard {
    /// An integer beyond ±(2^53−1). Every response is full while it is there.
    UnsafeInteger(Pointer),
    /// A number such as `1.0` came, went, moved or changed.
    WholeFloat(Pointer),
}

impl fmt::Display for NumberGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnsafeInteger(pointer) => write!(f, "the integer at {pointer} is beyond ±(2^53−1)"),
            Self::WholeFloat(pointer) => write!(f, "a whole number spelled as a float differs at {pointer}"),
        }
    }
}

/// Whether LoopX would refuse `base` for the sake of a number, and for which.
pub fn number_guard(base: Node<'_>, current: Node<'_>) -> Result<Option<NumberGuard>, TooDeep> {
    if base.document().depth().max(current.document().depth()) > DEPTH_LIMIT {
        return Err(TooDeep);
    }
    let (before, after) = (Numbers::of(base), Numbers::of(current));
    if let Some(pointer) = after.unsafe_integer.or(before.unsafe_integer) {
        return Ok(Some(NumberGuard::UnsafeInteger(pointer)));
    }
    let differing = before.whole_floats.symmetric_difference(&after.whole_floats);
    Ok(differing.map(|(pointer, _)| pointer.to_pointer()).min().map(NumberGuard::WholeFloat))
}

struct Numbers<'a> {
    trail: Trail<'a>,
    unsafe_integer: Option<Pointer>,
    whole_floats: HashSet<(SharedPointer, &'a str)>,
}

impl<'a> Numbers<'a> {
    fn of(root: Node<'a>) -> Self {
        let mut numbers = Self { trail: Trail::new(root), unsafe_integer: None, whole_floats: HashSet::default() };
        numbers.collect(root);
        numbers
    }

    fn collect(&mut self, node: Node<'a>) {
        if node.kind().is_container() {
            return recurse(|| node.children().for_each(|child| self.collect(child.value)));
        }
        let Some(spelling) = node.number() else { return };
        if !is_integer(spelling) {
            if whole_number(node).is_some() {
                self.whole_floats.insert((self.trail.seek(node.range().start).shared_pointer(), spelling));
            }
        } else if self.unsafe_integer.is_none() && !is_safe(spelling) {
            self.unsafe_integer = Some(self.trail.seek(node.range().start).pointer());
        }
    }
}

fn is_safe(integer: &str) -> bool {
    integer.parse::<i64>().is_ok_and(|value| value.unsigned_abs() <= LARGEST_SAFE_INTEGER)
}
