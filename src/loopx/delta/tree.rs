//! The grammar of a change tree, read one node at a time.

use super::check::{Stop, Verdict};
use super::whole_number;
use crate::json::diff::Members;
use crate::json::{Kind, Node, Str};

pub(super) enum Change<'a> {
    Literal(Node<'a>),
    Copy { from: Node<'a>, edit: Option<Node<'a>> },
    Array { slots: Members<'a, Slot<'a>>, length: Option<usize> },
    Object { slots: Members<'a, Slot<'a>> },
}

/// What an edit does at one key or position.
#[derive(Clone, Copy)]
pub(super) enum Slot<'a> {
    /// Applies a node of the tree.
    Node(Node<'a>),
    /// Sets a bare value.
    Value(Node<'a>),
    Removed,
}

impl<'a> Change<'a> {
    pub fn read(node: Node<'a>) -> Result<Self, Stop> {
        let mut fields = Fields(node.members().collect());
        if fields.0.is_empty() {
            return Err(bad("a node must be an object that is not empty"));
        }
        let change = if let Some(value) = fields.take("value") {
            Self::Literal(value)
        } else if let Some(from) = fields.take_kind("from", Kind::Array)? {
            Self::Copy { from, edit: fields.take("edit") }
        } else if fields.0.iter().any(|(key, _)| key.is("items")) {
            let length = fields.take("length").map(|length| position(length).ok_or("length must be an integer from 0"));
            Self::Array { length: length.transpose().map_err(bad)?, slots: fields.slots("items")? }
        } else {
            let mut slots = fields.slots("changed")?;
            for key in fields.take_kind("removed", Kind::Array)?.into_iter().flat_map(Node::items) {
                list(&mut slots, key.as_str().ok_or_else(|| bad("removed must list strings"))?, Slot::Removed)?;
            }
            Self::Object { slots }
        };
        match fields.0.first() {
            Some((key, _)) => Err(bad(format!("{key:?} does not belong in this form of node"))),
            None => Ok(change),
        }
    }
}

/// A length or an index. One too large for memory becomes the largest.
pub(super) fn position(number: Node<'_>) -> Option<usize> {
    whole_number(number).filter(|&value| value >= 0.0).map(|value| value as usize)
}

/// The members of a node that its form has not claimed yet.
struct Fields<'a>(Vec<(Str<'a>, Node<'a>)>);

impl<'a> Fields<'a> {
    fn take(&mut self, name: &str) -> Option<Node<'a>> {
        self.0.extract_if(.., |(key, _)| key.is(name)).last().map(|(_, value)| value)
    }

    fn take_kind(&mut self, name: &str, kind: Kind) -> Result<Option<Node<'a>>, Stop> {
        match self.take(name) {
            Some(value) if value.kind() != kind => Err(bad(format!("{name} must be an {}", kind.name()))),
            value => Ok(value),
        }
    }

    /// The nodes under `name` and the bare values under `values`.
    fn slots(&mut self, name: &str) -> Result<Members<'a, Slot<'a>>, Stop> {
        let mut slots = Members::default();
        for (name, slot) in [(name, Slot::Node as fn(_) -> _), ("values", Slot::Value)] {
            let Some(object) = self.take_kind(name, Kind::Object)? else { continue };
            let listed: Members<'a, _> =
                object.members().map(|(key, value)| (key.code_points(), (key, slot(value)))).collect();
            if slots.is_empty() {
                slots = listed;
                continue;
            }
            for (key, slot) in listed.into_values() {
                list(&mut slots, key, slot)?;
            }
        }
        Ok(slots)
    }
}

fn list<'a>(slots: &mut Members<'a, Slot<'a>>, key: Str<'a>, slot: Slot<'a>) -> Result<(), Stop> {
    match slots.insert(key.code_points(), (key, slot)) {
        Some(_) => Err(bad(format!("{key:?} is listed twice"))),
        None => Ok(()),
    }
}

fn bad(detail: impl Into<String>) -> Stop {
    Verdict::BadNode.because(detail)
}
