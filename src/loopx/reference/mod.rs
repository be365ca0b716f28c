//! References inside a document, and where each leads.
//!
//! [`Link::at`] reads no file and is cheap enough for every visible row. [`Link::follow`] may read.

mod deferred;
mod expression;

use std::collections::HashSet;
use std::path::Path;

pub use deferred::{deferred, has_deferred};
pub use expression::nearest_place;
pub(crate) use expression::parse_place;

use super::paste::{Address, Error, Origin, Source, Target};
use super::reader::Selection;
use crate::home::Home;
use crate::json::{Document, Kind, Node, Pointer};

/// No reference is longer, so a larger value is not even decoded.
const LINK_LIMIT: usize = 16 << 10;

/// How many references in a row are followed in one step.
const CHAIN_LIMIT: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    /// A place in the same packet: `context_ref`, `$.a.b`, `#/a`.
    Packet(Pointer),
    /// A place in the original capture, where the required view's deferred material is.
    Original(Pointer),
    /// A place in the current view that a response or page speaks of.
    CurrentView(Pointer),
    /// Another file: `{path, sha256}`, a reference file or a read command.
    File(Box<Address>),
}

#[derive(Debug)]
pub enum Destination {
    /// In the same document. The note says why, if this is only the nearest parent.
    Here {
        pointer: Pointer,
        note: Option<String>,
    },
    Elsewhere(Box<Target>),
}

impl Link {
    /// The reference that `node`, which stands at `pointer`, holds or is part of.
    pub fn at(node: Node<'_>, pointer: &Pointer) -> Option<Self> {
        if node.size() > LINK_LIMIT {
            return None;
        }
        match node.kind() {
            Kind::String => Self::of_string(node, pointer),
            Kind::Object => match node.get("context_ref") {
                Some(shared) => Some(Self::Packet(shared.string()?.parse().ok()?)),
                None => Self::of_object(node),
            },
            _ => None,
        }
    }

    /// A few words on where this leads, for the row or the footer.
    pub fn hint(&self) -> String {
        match self {
            Self::Packet(_) => "this packet".to_owned(),
            Self::Original(_) => "the original capture".to_owned(),
            Self::CurrentView(_) => "the current view".to_owned(),
            Self::File(address) => match &address.source {
                Source::File { path, .. } | Source::Decision { path, .. } | Source::Reference(path) => {
                    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
                }
                Source::Session(_) => "a session's current view".to_owned(),
            },
        }
    }

    /// Follows the link that stands at `from` in `document`, which was read from `path`.
    pub fn follow(self, document: &Document, from: &Pointer, path: &Path, home: &Home) -> Result<Destination, Error> {
        let root = document.root();
        let open = |address| Target::open(address, Origin::Within(path), home).map(Box::new);
        let open_at = |address, place: &Pointer| {
            let selection = Selection::of(place.as_str());
            open(Address {
                selection: Some(selection),
                selection_sha256: None,
                offset: 0,
                notes: Vec::new(),
                ..address
            })
        };
        let target = match self {
            Self::File(address) => open(*address)?,
            // A delta holds pieces of a packet, whose references mean the whole of it.
            Self::Packet(place) if is_delta(root) => open_at(named_by(root, from, &["recovery"])?, &place)?,
            Self::Packet(place) => return within_packet(root, from, place),
            Self::CurrentView(place) => open_at(named_by(root, from, &["recovery", "reference_file"])?, &place)?,
            Self::Original(place) => {
                let mut target = open_at(original(root, from)?, &place)?;
                deferred::select_deferred(&mut target, root, &place);
                target
            }
        };
        Ok(Destination::Elsewhere(target))
    }

    fn of_object(object: Node<'_>) -> Option<Self> {
        Some(Self::File(Box::new(Address::of_object(object)?.ok()?)))
    }

    fn of_string(node: Node<'_>, pointer: &Pointer) -> Option<Self> {
        let text = node.string()?;
        let mut keys = pointer.as_str().rsplit('/');
        let (key, parent, grandparent) = (keys.next()?, keys.next().unwrap_or(""), keys.next().unwrap_or(""));
        let is_in = |list: &str| parent == list;
        let holder = || node.document().root().select(&parent_of(pointer)).ok();
        match key {
            "context_ref" => text.parse().ok().map(Self::Packet),
            "supporting_material_pointer" => text.parse().ok().map(Self::Original),
            _ if grandparent == "unread_context_index" && (is_in("pointers") || is_in("source_blocks")) => {
                text.parse().ok().map(Self::Original)
            }
            "pointer" if grandparent == "field_index" => text.parse().ok().map(Self::CurrentView),
            _ if is_in("previously_delivered_fields") => text.parse().ok().map(Self::CurrentView),
            "path" | "source_path" | "sha256" | "capture_file" => match holder().and_then(Self::of_object) {
                None if parent == "captured_decision" && key == "path" => Self::of_text(&text),
                link => link,
            },
            "reference_file" | "first_read_reference" => {
                Some(Self::File(Box::new(Source::Reference(text.into_owned().into()).into())))
            }
            _ if text.starts_with("$.") || text.starts_with("#/") => parse_place(&text).map(Self::Packet),
            _ if key.contains("command") || key == "full_decision" => Self::of_command(&text),
            _ => None,
        }
    }

    fn of_command(text: &str) -> Option<Self> {
        if text.contains(" quota ") || text.starts_with("cat -- ") { Self::of_text(text) } else { None }
    }

    fn of_text(text: &str) -> Option<Self> {
        Some(Self::File(Box::new(Address::parse(text).ok()?)))
    }
}

fn parent_of(pointer: &Pointer) -> Pointer {
    let mut parent = pointer.clone();
    parent.pop();
    parent
}

/// The values that enclose `pointer`, from the root down.
fn enclosing<'a>(root: Node<'a>, pointer: &Pointer) -> Vec<Node<'a>> {
    let mut tokens = pointer.tokens();
    std::iter::successors(Some(root), |node| Some(node.step(&tokens.next()?).ok()?.value)).collect()
}

fn is_delta(root: Node<'_>) -> bool {
    root.get("changes").is_some() && root.get("recovery").is_some()
}

/// The file that the nearest enclosing object with one of `keys` names there.
fn named_by(root: Node<'_>, from: &Pointer, keys: &[&str]) -> Result<Address, Error> {
    let named = |node: &Node<'_>| {
        let member = keys.iter().find_map(|key| node.get(key))?;
        Address::of_object(if member.kind() == Kind::Object { member } else { *node })
    };
    enclosing(root, from).iter().rev().find_map(named).unwrap_or(Err(Error::NoOwner))
}

/// The capture that a required view was made from.
fn original(root: Node<'_>, from: &Pointer) -> Result<Address, Error> {
    let in_delta = || Address::of_object(root.dig(&["changes", "changed", "context_details", "values"])?);
    named_by(root, from, &["context_details"])
        .or_else(|_| named_by(root, from, &["source"]))
        .or_else(|error| in_delta().unwrap_or(Err(error)))
}

/// Follows references that lead to references, to the value at their end.
fn within_packet(root: Node<'_>, from: &Pointer, mut place: Pointer) -> Result<Destination, Error> {
    let mut from = from.clone();
    let mut seen = HashSet::from([from.clone()]);
    loop {
        let found = in_scope(root, &from, &place);
        let Ok(node) = root.select(&found) else {
            let (pointer, note) = nearest_place(root, found.as_str());
            return Ok(Destination::Here { pointer, note });
        };
        let Some(Link::Packet(next)) = Link::at(node, &found) else {
            return Ok(Destination::Here { pointer: found, note: None });
        };
        if !seen.insert(found.clone()) {
            return Err(Error::Loop(found.to_string()));
        }
        if seen.len() > CHAIN_LIMIT {
            return Ok(Destination::Here { pointer: found, note: None });
        }
        (from, place) = (found, next);
    }
}

/// `$` is usually the packet, but sometimes an enclosing object, such as a settlement plan.
fn in_scope(root: Node<'_>, from: &Pointer, place: &Pointer) -> Pointer {
    let scopes = enclosing(root, from);
    let mut packet_first = scopes.iter().enumerate().take(1).chain(scopes.iter().enumerate().rev());
    let depth = packet_first.find(|(_, node)| node.select(place).is_ok()).map_or(0, |(depth, _)| depth);
    from.tokens().take(depth).chain(place.tokens()).collect()
}
