//! The number guard. LoopX encodes in JavaScript, where some of Python's numbers lose their
//! spelling, so it drops the base rather than risk them.

use std::collections::BTreeSet;
use std::fmt;

use super::whole_number;
use crate::json::canonical::is_integer;
use crate::json::{Child, DEPTH_LIMIT, Node, Pointer, TooDeep, recurse};

const LARGEST_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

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
    let (mut before, mut after) = (Numbers::default(), Numbers::default());
    before.collect(base, &mut Vec::new())?;
    after.collect(current, &mut Vec::new())?;
    let differing = before.whole_floats.symmetric_difference(&after.whole_floats).next();
    let whole_float = differing.map(|(pointer, _)| NumberGuard::WholeFloat(pointer.clone()));
    Ok(after.unsafe_integer.or(before.unsafe_integer).map(NumberGuard::UnsafeInteger).or(whole_float))
}

#[derive(Default)]
struct Numbers<'a> {
    unsafe_integer: Option<Pointer>,
    whole_floats: BTreeSet<(Pointer, &'a str)>,
}

impl<'a> Numbers<'a> {
    fn collect(&mut self, node: Node<'a>, path: &mut Vec<Child<'a>>) -> Result<(), TooDeep> {
        if path.len() > DEPTH_LIMIT {
            return Err(TooDeep);
        }
        let pointer = || path.iter().map(Child::token).collect();
        match node.number() {
            Some(spelling) if is_integer(spelling) => {
                if whole_number(node).is_none_or(|value| value.abs() > LARGEST_SAFE_INTEGER) {
                    self.unsafe_integer.get_or_insert_with(pointer);
                }
            }
            Some(spelling) => self.whole_floats.extend(whole_number(node).map(|_| (pointer(), spelling))),
            None => {
                for child in node.children() {
                    path.push(child);
                    recurse(|| self.collect(child.value, path))?;
                    path.pop();
                }
            }
        }
        Ok(())
    }
}
