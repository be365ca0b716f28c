//! Where a delta's bytes went.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::{Envelope, Origin, Rebuilt};
use crate::json::diff::{is_same_leaf, members};
use crate::json::{Child, Kind, Node, SharedPointer, recurse};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Share {
    /// Sent values that differ from the base's at the same place.
    Changed,
    /// Sent values that the base has at the same place already.
    Resent,
    /// The paths that copies name.
    Copies,
    /// The tree around those: keys, wrappers, lengths and removals.
    Structure,
    /// Everything beside the tree: bindings, references and LoopX's instruction.
    Envelope,
}

impl Share {
    pub fn label(self) -> &'static str {
        match self {
            Self::Changed => "changed values",
            Self::Resent => "resent unchanged",
            Self::Copies => "paths of copies",
            Self::Structure => "keys, brackets",
            Self::Envelope => "LoopX's wrapper",
        }
    }
}

/// Bytes of the delta spent on one value of the rebuilt document.
#[derive(Clone, Debug, Serialize)]
pub struct Cost {
    pub pointer: SharedPointer,
    pub share: Share,
    pub bytes: usize,
    /// Where the rebuilt document has the value.
    #[serde(skip)]
    pub offset: usize,
}

/// Counted in the text of the delivery file, so the shares add up to its size.
#[derive(Clone, Debug)]
pub struct Breakdown {
    pub total: usize,
    /// Largest first.
    pub shares: [(Share, usize); 5],
    /// Largest first. Structure and envelope belong to no value.
    pub costs: Vec<Cost>,
    /// In the rebuilt document, ascending.
    resent: Vec<Range<usize>>,
}

impl Breakdown {
    /// `rebuilt` is what checking `delivery` against `base` gave.
    pub fn of(base: Node<'_>, delivery: Node<'_>, rebuilt: &Rebuilt) -> Self {
        let mut finder = CostFinder { rebuilt, costs: Vec::new() };
        finder.value(&Arc::default(), rebuilt.document.root(), Some(base));
        let mut costs = finder.costs;
        let resent_costs = costs.iter().filter(|cost| cost.share == Share::Resent);
        let resent_ranges = resent_costs.map(|cost| cost.offset..cost.offset + cost.bytes).collect();
        costs.sort_by_key(|cost| Reverse(cost.bytes));

        let total = delivery.document().bytes().len();
        let tree = Envelope::read(delivery).changes.map_or(0, Node::size);
        let sum = |share| (share, costs.iter().filter(|cost| cost.share == share).map(|cost| cost.bytes).sum());
        let structure = tree - costs.iter().map(|cost| cost.bytes).sum::<usize>();
        let [changed, resent, copies] = [Share::Changed, Share::Resent, Share::Copies].map(sum);
        let mut shares = [changed, resent, copies, (Share::Structure, structure), (Share::Envelope, total - tree)];
        shares.sort_by_key(|&(_, bytes)| Reverse(bytes));
        Self { total, shares, costs, resent: resent_ranges }
    }

    /// Whether a value of the rebuilt document is resent unchanged, or part of one that is.
    pub fn is_resent(&self, node: Node<'_>) -> bool {
        let start = node.range().start;
        let next = self.resent.partition_point(|range| range.end <= start);
        self.resent.get(next).is_some_and(|range| range.contains(&start))
    }
}

struct CostFinder<'r> {
    rebuilt: &'r Rebuilt,
    costs: Vec<Cost>,
}

impl CostFinder<'_> {
    fn charge(&mut self, pointer: &SharedPointer, value: Node<'_>, share: Share, bytes: usize) {
        if bytes > 0 {
            self.costs.push(Cost { pointer: pointer.clone(), share, bytes, offset: value.range().start });
        }
    }

    fn value(&mut self, pointer: &Arc<SharedPointer>, new: Node<'_>, old: Option<Node<'_>>) {
        match self.rebuilt.origin(new) {
            (Origin::Inherited, _) => {}
            (Origin::Copied, bytes) => self.charge(pointer, new, Share::Copies, bytes),
            (Origin::Edited, _) => {
                for (child, old) in paired_children(new, old) {
                    recurse(|| self.value(&Arc::new(pointer.child(&child)), child.value, old));
                }
            }
            (Origin::Sent, _) => {
                let first = self.costs.len();
                self.find_resent(pointer, new, old);
                let resent: usize = self.costs[first..].iter().map(|cost| cost.bytes).sum();
                self.charge(pointer, new, Share::Changed, new.size() - resent);
            }
        }
    }

    /// Charges the largest parts of `new` that equal their old value, and says whether all of it does.
    fn find_resent(&mut self, pointer: &Arc<SharedPointer>, new: Node<'_>, old: Option<Node<'_>>) -> bool {
        let Some(old) = old.filter(|old| old.kind() == new.kind()) else { return false };
        let first = self.costs.len();
        let mut is_same = if new.kind().is_container() { new.count() == old.count() } else { is_same_leaf(old, new) };
        for (child, old) in paired_children(new, Some(old)) {
            is_same &= recurse(|| self.find_resent(&Arc::new(pointer.child(&child)), child.value, old));
        }
        if is_same {
            self.costs.truncate(first);
            self.charge(pointer, new, Share::Resent, new.size());
        }
        is_same
    }
}

/// Each child of `new`, with the child that `old` has at the same key or position.
fn paired_children<'a>(new: Node<'a>, old: Option<Node<'a>>) -> impl Iterator<Item = (Child<'a>, Option<Node<'a>>)> {
    let old_members = match old {
        Some(old) if new.kind() == Kind::Object => members(old),
        _ => Default::default(),
    };
    let mut old_items = old.into_iter().flat_map(Node::items);
    new.children().map(move |child| match child.key {
        Some(key) => (child, old_members.get(&key.code_points()).map(|&(_, value)| value)),
        None => (child, old_items.next()),
    })
}
