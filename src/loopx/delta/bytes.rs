//! Where a delta's bytes went.

use std::cmp::Reverse;

use serde::Serialize;

use super::{Envelope, Origin, Rebuilt};
use crate::json::diff::{is_same_leaf, members};
use crate::json::{Child, Kind, Node, Pointer, recurse};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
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
    pub fn name(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Resent => "resent",
            Self::Copies => "copies",
            Self::Structure => "structure",
            Self::Envelope => "envelope",
        }
    }

    pub fn label(self) -> &'static str {
        if self == Self::Resent { "resent unchanged" } else { self.name() }
    }
}

/// Bytes of the delta spent on one value of the rebuilt document.
#[derive(Clone, Debug, Serialize)]
pub struct Cost {
    pub pointer: Pointer,
    pub share: Share,
    pub bytes: usize,
}

/// Counted in the text of the delivery file, so the shares add up to its size.
#[derive(Clone, Debug)]
pub struct Breakdown {
    pub total: usize,
    /// Largest first.
    pub shares: [(Share, usize); 5],
    /// Largest first. Structure and envelope belong to no value.
    pub costs: Vec<Cost>,
}

impl Breakdown {
    /// `rebuilt` is what checking `delivery` against `base` gave.
    pub fn of(base: Node<'_>, delivery: Node<'_>, rebuilt: &Rebuilt) -> Self {
        let mut tally = Tally { rebuilt, pointer: Pointer::default(), costs: Vec::new() };
        tally.value(rebuilt.document.root(), Some(base));
        let mut costs = tally.costs;
        costs.sort_by_key(|cost| Reverse(cost.bytes));

        let total = delivery.document().bytes().len();
        let tree = Envelope::read(delivery).changes.map_or(0, Node::size);
        let sum = |share| (share, costs.iter().filter(|cost| cost.share == share).map(|cost| cost.bytes).sum());
        let structure = tree - costs.iter().map(|cost| cost.bytes).sum::<usize>();
        let [changed, resent, copies] = [Share::Changed, Share::Resent, Share::Copies].map(sum);
        let mut shares = [changed, resent, copies, (Share::Structure, structure), (Share::Envelope, total - tree)];
        shares.sort_by_key(|&(_, bytes)| Reverse(bytes));
        Self { total, shares, costs }
    }
}

struct Tally<'r> {
    rebuilt: &'r Rebuilt,
    pointer: Pointer,
    costs: Vec<Cost>,
}

impl Tally<'_> {
    fn charge(&mut self, share: Share, bytes: usize) {
        if bytes > 0 {
            self.costs.push(Cost { pointer: self.pointer.clone(), share, bytes });
        }
    }

    fn value(&mut self, new: Node<'_>, old: Option<Node<'_>>) {
        match self.rebuilt.origin(new) {
            (Origin::Inherited, _) => {}
            (Origin::Copied, bytes) => self.charge(Share::Copies, bytes),
            (Origin::Edited, _) => self.children(new, old, Self::value),
            (Origin::Sent, _) => {
                let first = self.costs.len();
                self.find_resent(new, old);
                let resent: usize = self.costs[first..].iter().map(|cost| cost.bytes).sum();
                self.charge(Share::Changed, new.size() - resent);
            }
        }
    }

    /// Charges the largest parts of `new` that equal their old value, and says whether all of it does.
    fn find_resent(&mut self, new: Node<'_>, old: Option<Node<'_>>) -> bool {
        let Some(old) = old.filter(|old| old.kind() == new.kind()) else { return false };
        let first = self.costs.len();
        let mut is_same = if new.kind().is_container() { new.count() == old.count() } else { is_same_leaf(old, new) };
        self.children(new, Some(old), |this, new, old| is_same &= this.find_resent(new, old));
        if is_same {
            self.costs.truncate(first);
            self.charge(Share::Resent, new.size());
        }
        is_same
    }

    /// Visits each child of `new` with the child that `old` has at the same key or position.
    fn children<'a>(
        &mut self,
        new: Node<'a>,
        old: Option<Node<'a>>,
        mut visit: impl FnMut(&mut Self, Node<'a>, Option<Node<'a>>),
    ) {
        let old_members = old.filter(|_| new.kind() == Kind::Object).map(members).unwrap_or_default();
        let mut old_items = old.into_iter().flat_map(Node::items);
        for child @ Child { key, value, .. } in new.children() {
            let old = key.map_or_else(|| old_items.next(), |key| Some(old_members.get(&key.code_points())?.1));
            self.pointer.push(&child.token());
            recurse(|| visit(self, value, old));
            self.pointer.pop();
        }
    }
}
