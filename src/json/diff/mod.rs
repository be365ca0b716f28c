//! What differs between two values. White space, key order and escapes are not differences.

mod align;
pub(super) mod fingerprint;
mod order;
mod runs;
mod words;

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use super::canonical::{Dialect, spell_number};
use super::{Child, DEPTH_LIMIT, Kind, Node, SharedPointer, Str, TooDeep, recurse};
use align::{Pairing, align, row_id};
use fingerprint::Fingerprints;
use runs::Runs;
pub(crate) use words::{Piece, Side, word_changes};

/// Fewer items than this are not worth waking a thread for.
const ITEMS_PER_THREAD: usize = 4096;

/// An object's members by decoded key. Of duplicates the last value wins, in the first one's place.
pub type Members<'a, T = Node<'a>> = IndexMap<Cow<'a, [u8]>, (Str<'a>, T), RandomState>;

pub fn members(object: Node<'_>) -> Members<'_> {
    object.members().map(|(key, value)| (key.code_points(), (key, value))).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
    /// A row left its order. Rows that only shift because others came or went have not moved.
    Moved,
}

impl ChangeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
            Self::Moved => "moved",
        }
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Added => "+",
            Self::Removed => "-",
            Self::Changed => "~",
            Self::Moved => "↕",
        }
    }
}

/// A value and where its document has it.
#[derive(Clone, Debug)]
pub struct Placed<'a> {
    pub pointer: SharedPointer,
    pub node: Node<'a>,
}

#[derive(Clone, Debug)]
pub struct Change<'a> {
    pub kind: ChangeKind,
    pub old: Option<Placed<'a>>,
    pub new: Option<Placed<'a>>,
    /// The id of the nearest array row that holds the change, or is it.
    pub row: Option<Node<'a>>,
    /// Whether the change is to that row as a whole.
    pub is_row: bool,
}

/// The changes from `old` to `new`, in document order.
///
/// Array rows are matched by the first of `id_keys` that they have, else by content.
pub fn diff<'a>(old: Node<'a>, new: Node<'a>, id_keys: &[&str]) -> Result<Vec<Change<'a>>, TooDeep> {
    if old.document().depth().max(new.document().depth()) > DEPTH_LIMIT {
        return Err(TooDeep);
    }
    let mut differ = Differ { id_keys, runs: Runs::default(), prints: Fingerprints::default(), changes: Vec::new() };
    let [old, new] = [old, new].map(|node| Placed { pointer: SharedPointer::default(), node });
    differ.compare(old, new, None, false);
    Ok(differ.changes)
}

/// Whether two values that are not both containers of one kind are the same. `1` is not `1.0`.
pub fn is_same_leaf(old: Node<'_>, new: Node<'_>) -> bool {
    match (old.as_str(), new.as_str()) {
        _ if old.raw() == new.raw() => true,
        (Some(old), Some(new)) => (old.has_escapes() || new.has_escapes()) && old.code_points() == new.code_points(),
        _ => old.number().zip(new.number()).is_some_and(|(old, new)| is_same_number(old, new)),
    }
}

fn is_same_number(old: &str, new: &str) -> bool {
    spell_number(old, Dialect::Python, |old| spell_number(new, Dialect::Python, |new| old == new)) == Ok(Ok(true))
}

/// What became of a child's place among the others.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Kept,
    Moved,
    MovedWithSameText,
}

impl Order {
    fn of(old: Option<Child<'_>>, new: Option<Child<'_>>, is_moved: bool) -> Self {
        match (old, new) {
            (Some(old), Some(new)) if is_moved && old.value.raw() == new.value.raw() => Self::MovedWithSameText,
            _ if is_moved => Self::Moved,
            _ => Self::Kept,
        }
    }
}

/// The two containers whose children are being compared.
struct Containers<'a> {
    old: Arc<SharedPointer>,
    new: Arc<SharedPointer>,
    /// The id of the nearest row that holds them.
    row: Option<Node<'a>>,
}

struct Differ<'a, 'keys> {
    id_keys: &'keys [&'keys str],
    runs: Runs,
    prints: Fingerprints,
    changes: Vec<Change<'a>>,
}

impl<'a> Differ<'a, '_> {
    fn compare(&mut self, old: Placed<'a>, new: Placed<'a>, row: Option<Node<'a>>, is_row: bool) {
        let kind = old.node.kind();
        if kind.is_container() && kind == new.node.kind() {
            let old_pointer = Arc::new(old.pointer);
            let new_pointer = if *old_pointer == new.pointer { old_pointer.clone() } else { Arc::new(new.pointer) };
            let containers = Containers { old: old_pointer, new: new_pointer, row };
            match kind {
                Kind::Object => recurse(|| self.objects(old.node, new.node, &containers)),
                _ => recurse(|| self.arrays(old.node, new.node, &containers)),
            }
        } else if !is_same_leaf(old.node, new.node) {
            self.changes.push(Change { kind: ChangeKind::Changed, old: Some(old), new: Some(new), row, is_row });
        }
    }

    fn objects(&mut self, old: Node<'a>, new: Node<'a>, containers: &Containers<'a>) {
        let child = |(key, value)| Child { index: 0, offset: 0, key: Some(key), value };
        let new = members(new);
        let mut counterparts = vec![None; new.len()];
        let mut removed = Vec::new();
        for (name, member) in members(old) {
            match new.get_index_of(&name) {
                Some(at) => counterparts[at] = Some(child(member)),
                None => removed.push(child(member)),
            }
        }
        for (member, old) in new.into_values().zip(counterparts) {
            self.children(old, Some(child(member)), Order::Kept, containers);
        }
        for old in removed {
            self.children(Some(old), None, Order::Kept, containers);
        }
    }

    fn arrays(&mut self, old: Node<'a>, new: Node<'a>, containers: &Containers<'a>) {
        let (old, new) = self.runs.differing_items(old, new);
        // Moved rows lie all over memory, and fetching many at once lets the waits for them overlap.
        let fetch = |pairing: &Pairing| {
            let (old, new) = (pairing.old.map(|at| old[at]), pairing.new.map(|at| new[at]));
            (old, new, Order::of(old, new, pairing.is_moved))
        };
        let mut fetched = Vec::new();
        for batch in align(&old, &new, self.id_keys, &mut self.prints).chunks(4 * ITEMS_PER_THREAD) {
            batch.par_iter().with_min_len(ITEMS_PER_THREAD).map(fetch).collect_into_vec(&mut fetched);
            for &(old, new, order) in &fetched {
                self.children(old, new, order, containers);
            }
        }
    }

    /// Compares two children that stand for each other. A side has none where the value was added or removed.
    fn children(&mut self, old: Option<Child<'a>>, new: Option<Child<'a>>, order: Order, within: &Containers<'a>) {
        if order == Order::Kept && old.zip(new).is_some_and(|(old, new)| self.runs.is_same_text(old.value, new.value)) {
            return;
        }
        let own_id = match new.or(old) {
            Some(item) if item.key.is_none() => row_id(item.value, self.id_keys),
            _ => None,
        };
        let (row, is_row) = (own_id.or(within.row), own_id.is_some());
        let change = |kind, old, new| Change { kind, old, new, row, is_row };
        let old = old.map(|child| Placed { pointer: within.old.child(&child), node: child.value });
        let new = new.map(|child| Placed { pointer: within.new.child(&child), node: child.value });
        match (old, new) {
            (None, new) => self.changes.push(change(ChangeKind::Added, None, new)),
            (old, None) => self.changes.push(change(ChangeKind::Removed, old, None)),
            (old, new) if order == Order::MovedWithSameText => self.changes.push(change(ChangeKind::Moved, old, new)),
            (Some(old), Some(new)) => {
                if order == Order::Moved {
                    self.changes.push(change(ChangeKind::Moved, Some(old.clone()), Some(new.clone())));
                }
                self.compare(old, new, row, is_row);
            }
        }
    }
}
