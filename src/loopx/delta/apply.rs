//! Applying a change tree. The result is pieced together from the text of the base and of the
//! delta, so number spellings survive and untouched values are never parsed.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use super::check::{Limit, Stop, Verdict};
use super::tree::{Change, Slot, position};
use crate::fs::DOCUMENT_LIMIT;
use crate::json::canonical::index_key;
use crate::json::diff::{Members, members};
use crate::json::{DEPTH_LIMIT, Document, Kind, Node, Pointer, Str, TooDeep, recurse};

/// How a value of a rebuilt document got there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    /// Spelled out in the delta.
    Sent,
    /// Taken from another place in the base.
    Copied,
    /// Left as the base has it.
    Inherited,
    /// A container whose children have origins of their own.
    Edited,
}

/// A value of the rebuilt document that a node of the tree made.
#[derive(Clone, Debug)]
struct Mark {
    range: Range<usize>,
    origin: Origin,
    /// The bytes of the delta that made it.
    cost: usize,
    /// The nearest mark around this one that is not an edit.
    parent: Option<usize>,
}

#[derive(Debug)]
pub struct Rebuilt {
    pub document: Arc<Document>,
    /// In order of their start. A copy that was then edited has two.
    marks: Vec<Mark>,
}

impl Rebuilt {
    /// How a value of the document got there, and the bytes of the delta that it took.
    pub fn origin(&self, node: Node<'_>) -> (Origin, usize) {
        let start = node.range().start;
        let nearest = self.marks.partition_point(|mark| mark.range.start <= start).checked_sub(1);
        let mut around = std::iter::successors(nearest, |&at| self.marks[at].parent).map(|at| &self.marks[at]);
        let own = around.clone().take_while(|mark| mark.range.start == start).map(|mark| (mark.origin, mark.cost));
        own.reduce(|(origin, edit), (_, copy)| (origin, edit + copy)).unwrap_or_else(|| {
            match around.find(|mark| mark.range.contains(&start) && mark.origin != Origin::Edited) {
                Some(mark) if mark.origin == Origin::Sent => (Origin::Sent, node.size()),
                mark => (mark.map_or(Origin::Inherited, |mark| mark.origin), 0),
            }
        })
    }
}

/// If the result is the text of `expected`, it shares that document.
pub(super) fn apply<'a>(base: Node<'a>, changes: Node<'a>, expected: Option<&Arc<Document>>) -> Result<Rebuilt, Stop> {
    let mut builder =
        Builder { base, objects: HashMap::default(), path: vec![], text: vec![], marks: vec![], open: None };
    if changes.kind() == Kind::Null {
        builder.text.extend_from_slice(base.raw());
    } else {
        let copied = builder.weigh_copies(changes, 0).map_err(|stop| builder.locate(stop))?;
        let most = base.size().saturating_add(changes.size()).saturating_add(copied);
        builder.text.reserve(most.min(DOCUMENT_LIMIT as usize));
        builder.node(changes, Some(base)).map_err(|stop| builder.locate(stop))?;
    }
    if builder.text.len() as u64 > DOCUMENT_LIMIT {
        return Err(Limit::TooLarge.into());
    }
    let document = match expected {
        Some(expected) if expected.bytes().trim_ascii_end() == builder.text => expected.clone(),
        _ => Document::parse(builder.text).map_err(|error| Verdict::BadNode.because(error.to_string()))?.into(),
    };
    Ok(Rebuilt { document, marks: builder.marks })
}

struct Builder<'a> {
    base: Node<'a>,
    /// The objects that copies have passed through, so that many copies do not rescan one.
    objects: HashMap<u32, Members<'a>>,
    /// The keys that lead to the node in hand. A fault leaves them in place.
    path: Vec<Str<'a>>,
    text: Vec<u8>,
    marks: Vec<Mark>,
    /// The innermost mark being written that is not an edit.
    open: Option<usize>,
}

impl<'a> Builder<'a> {
    fn locate(&self, stop: Stop) -> Stop {
        let Stop::Fault(verdict, detail) = stop else { return stop };
        let pointer: Pointer = self.path.iter().map(|key| key.decode()).collect();
        verdict.because(format!("at {}: {detail}", if pointer.is_root() { "the root" } else { pointer.as_str() }))
    }

    /// The bytes that the tree copies. A few copies can ask for gigabytes, so this comes before any writing.
    fn weigh_copies(&mut self, node: Node<'a>, depth: usize) -> Result<usize, Stop> {
        if depth > 2 * DEPTH_LIMIT {
            return Err(TooDeep.into());
        }
        let mut copied = 0;
        match Change::read(node)? {
            Change::Literal(_) => {}
            Change::Copy { from, edit } => {
                copied = self.resolve(from)?.size();
                copied += edit.map_or(Ok(0), |edit| recurse(|| self.weigh_copies(edit, depth + 1)))?;
            }
            Change::Array { slots, .. } | Change::Object { slots } => {
                for (key, slot) in slots.into_values() {
                    let Slot::Node(child) = slot else { continue };
                    self.path.push(key);
                    copied += recurse(|| self.weigh_copies(child, depth + 1))?;
                    self.path.pop();
                }
            }
        }
        if copied as u64 > DOCUMENT_LIMIT { Err(Limit::TooLarge.into()) } else { Ok(copied) }
    }

    fn resolve(&mut self, from: Node<'a>) -> Result<Node<'a>, Stop> {
        let found = from.items().try_fold(self.base, |parent, step| match parent.kind() {
            Kind::Object => {
                let members = self.objects.entry(parent.id()).or_insert_with(|| members(parent));
                members.get(&*step.as_str()?.code_points()).map(|&(_, value)| value)
            }
            _ => parent.child(position(step)?).map(|item| item.value),
        });
        found.filter(|found| found.kind().is_container() || found.kind() == Kind::String).ok_or_else(|| {
            let from = crate::text::clip(&from.text(), 120).into_owned();
            Verdict::BadReference.because(format!("the base has no string, array or object at {from}"))
        })
    }

    fn node(&mut self, node: Node<'a>, old: Option<Node<'a>>) -> Result<(), Stop> {
        match Change::read(node)? {
            Change::Literal(value) => self.sent(value),
            Change::Copy { from, edit } => {
                let copy = self.resolve(from)?;
                self.marked(Origin::Copied, from, |this| match edit {
                    Some(edit) => recurse(|| this.node(edit, Some(copy))),
                    None => this.write(copy),
                })
            }
            Change::Array { slots, length } => {
                self.marked(Origin::Edited, node, |this| this.array(&slots, length, require(old, Kind::Array)?))
            }
            Change::Object { slots } => {
                self.marked(Origin::Edited, node, |this| this.object(slots, require(old, Kind::Object)?))
            }
        }
    }

    fn sent(&mut self, value: Node<'a>) -> Result<(), Stop> {
        self.marked(Origin::Sent, value, |this| this.write(value))
    }

    fn write(&mut self, value: Node<'a>) -> Result<(), Stop> {
        self.text.extend_from_slice(value.raw());
        Ok(())
    }

    fn marked(
        &mut self,
        origin: Origin,
        source: Node<'a>,
        write: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mark = self.marks.len();
        let parent = self.open;
        if origin != Origin::Edited {
            self.open = Some(mark);
        }
        self.marks.push(Mark { range: self.text.len()..self.text.len(), origin, cost: source.size(), parent });
        write(self)?;
        self.open = parent;
        self.marks[mark].range.end = self.text.len();
        Ok(())
    }

    fn slot(&mut self, key: Str<'a>, slot: Slot<'a>, old: Option<Node<'a>>) -> Result<(), Stop> {
        self.path.push(key);
        match slot {
            Slot::Node(node) => recurse(|| self.node(node, old))?,
            Slot::Value(value) => self.sent(value)?,
            Slot::Removed => return Err(Verdict::BadReference.because("a key that is not there is removed")),
        }
        self.path.pop();
        Ok(())
    }

    fn array(
        &mut self,
        slots: &Members<'a, Slot<'a>>,
        length: Option<usize>,
        old: Option<Node<'a>>,
    ) -> Result<(), Stop> {
        let length = length.unwrap_or_else(|| old.map_or(0, Node::count));
        let mut listed = HashMap::default();
        for (name, &(key, slot)) in slots {
            let index = index_key(name).map(|index| index as usize).filter(|&index| index < length);
            let outside = || Verdict::BadIndex.because(format!("{key:?} is not a position in an array of {length}"));
            listed.insert(index.ok_or_else(outside)?, (key, slot));
        }
        let mut old_items = old.into_iter().flat_map(Node::items);
        self.text.push(b'[');
        // A huge length ends at its first hole, which the old array and the delta bound.
        for index in 0..length {
            if index > 0 {
                self.text.push(b',');
            }
            match (listed.get(&index), old_items.next()) {
                (Some(&(key, slot)), old) => self.slot(key, slot, old)?,
                (None, Some(old)) => self.write(old)?,
                (None, None) => return Err(Verdict::BadIndex.because(format!("new position {index} is left unset"))),
            }
        }
        self.text.push(b']');
        Ok(())
    }

    fn object(&mut self, slots: Members<'a, Slot<'a>>, old: Option<Node<'a>>) -> Result<(), Stop> {
        let old = old.map(members).unwrap_or_default();
        self.text.push(b'{');
        let first = self.text.len();
        for (name, &(key, value)) in &old {
            let slot = slots.get(name).map(|&(_, slot)| slot);
            if !matches!(slot, Some(Slot::Removed)) {
                self.key(key, first);
                match slot {
                    Some(slot) => self.slot(key, slot, Some(value))?,
                    None => self.write(value)?,
                }
            }
        }
        for (_, (key, slot)) in slots.into_iter().filter(|(name, _)| !old.contains_key(name)) {
            self.key(key, first);
            self.slot(key, slot, None)?;
        }
        self.text.push(b'}');
        Ok(())
    }

    /// Starts a member of the object whose first member goes at `first`.
    fn key(&mut self, key: Str<'a>, first: usize) {
        self.text.extend_from_slice(if self.text.len() > first { b",\"" } else { b"\"" });
        self.text.extend_from_slice(key.raw());
        self.text.extend_from_slice(b"\":");
    }
}

fn require(old: Option<Node<'_>>, kind: Kind) -> Result<Option<Node<'_>>, Stop> {
    match old.map(Node::kind) {
        Some(found) if found != kind => Err(Verdict::TypeMismatch.because(format!(
            "an {} edit meets a value of type {}",
            kind.name(),
            found.name()
        ))),
        _ => Ok(old),
    }
}
