//! What differs between two values. White space, key order and escapes are not differences.

mod align;
pub(super) mod fingerprint;
mod runs;
mod words;

use std::borrow::Cow;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Serialize;

use super::canonical::{self, Dialect};
use super::{Child, DEPTH_LIMIT, Kind, Node, Pointer, Str, TooDeep, recurse};
use align::{Pairing, align, row_id};
use fingerprint::Fingerprints;
use runs::Runs;
pub use words::{Piece, Side, word_changes};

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
    pub pointer: Pointer,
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
    let mut differ = Differ {
        id_keys,
        runs: Runs::default(),
        prints: Fingerprints::default(),
        path: Vec::new(),
        changes: Vec::new(),
    };
    differ.compare(old, new);
    Ok(differ.changes)
}

/// Whether two values that are not both containers of one kind are the same. `1` is not `1.0`.
pub fn is_same_leaf(old: Node<'_>, new: Node<'_>) -> bool {
    match (old.as_str(), new.as_str()) {
        _ if old.raw() == new.raw() => true,
        (Some(old), Some(new)) => (old.has_escapes() || new.has_escapes()) && old.code_points() == new.code_points(),
        _ if (old.kind(), new.kind()) == (Kind::Number, Kind::Number) => {
            canonical::to_vec(old, Dialect::Python) == canonical::to_vec(new, Dialect::Python)
        }
        _ => false,
    }
}

/// One step down both documents. A side has none where the value was added or removed.
#[derive(Clone, Copy)]
struct Step<'a> {
    old: Option<Child<'a>>,
    new: Option<Child<'a>>,
    row: Option<Node<'a>>,
    is_row: bool,
}

struct Differ<'a, 'keys> {
    id_keys: &'keys [&'keys str],
    runs: Runs,
    prints: Fingerprints,
    path: Vec<Step<'a>>,
    changes: Vec<Change<'a>>,
}

impl<'a> Differ<'a, '_> {
    fn compare(&mut self, old: Node<'a>, new: Node<'a>) {
        match (old.kind(), new.kind()) {
            (Kind::Object, Kind::Object) => recurse(|| self.objects(old, new)),
            (Kind::Array, Kind::Array) => recurse(|| self.arrays(old, new)),
            _ if is_same_leaf(old, new) => {}
            _ => self.record(ChangeKind::Changed, Some(old), Some(new)),
        }
    }

    fn objects(&mut self, old: Node<'a>, new: Node<'a>) {
        let child = |(key, value)| Child { index: 0, offset: 0, key: Some(key), value };
        let (mut old, new): (Vec<_>, _) = (members(old).into_iter().collect(), members(new));
        let mut counterparts = vec![None; new.len()];
        old.retain(|(name, member)| new.get_index_of(name).map(|at| counterparts[at] = Some(child(*member))).is_none());
        for (member, old) in new.into_values().zip(counterparts) {
            self.step(old, Some(child(member)), false);
        }
        for (_, member) in old {
            self.step(Some(child(member)), None, false);
        }
    }

    fn arrays(&mut self, old: Node<'a>, new: Node<'a>) {
        let (old, new) = self.runs.differing_items(old, new);
        for Pairing { old: from, new: to, is_moved } in align(&old, &new, self.id_keys, &mut self.prints) {
            self.step(from.map(|at| old[at]), to.map(|at| new[at]), is_moved);
        }
    }

    fn step(&mut self, old: Option<Child<'a>>, new: Option<Child<'a>>, is_moved: bool) {
        let values = (old.map(|child| child.value), new.map(|child| child.value));
        if !is_moved && matches!(values, (Some(old), Some(new)) if self.runs.is_same_text(old, new)) {
            return;
        }
        let own_id = new.or(old).filter(|child| child.key.is_none()).and_then(|item| row_id(item.value, self.id_keys));
        self.path.push(Step { old, new, row: own_id.or_else(|| self.path.last()?.row), is_row: own_id.is_some() });
        match values {
            (Some(old), Some(new)) => {
                if is_moved {
                    self.record(ChangeKind::Moved, Some(old), Some(new));
                }
                self.compare(old, new);
            }
            (None, new) => self.record(ChangeKind::Added, None, new),
            (old, None) => self.record(ChangeKind::Removed, old, None),
        }
        self.path.pop();
    }

    fn record(&mut self, kind: ChangeKind, old: Option<Node<'a>>, new: Option<Node<'a>>) {
        let place = |node, side: fn(&Step<'a>) -> Option<Child<'a>>| Placed {
            pointer: self.path.iter().filter_map(side).map(|child| child.token()).collect(),
            node,
        };
        let (old, new) = (old.map(|node| place(node, |step| step.old)), new.map(|node| place(node, |step| step.new)));
        let (row, is_row) = self.path.last().map_or((None, false), |step| (step.row, step.is_row));
        self.changes.push(Change { kind, old, new, row, is_row });
    }
}
