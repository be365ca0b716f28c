//! A quick hash of a value that is blind to white space, key order and escapes.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::json::{DEPTH_LIMIT, Node, recurse};

pub fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Remembers the fingerprints of large values, which every level above them would work out again.
#[derive(Default)]
pub struct Fingerprints {
    /// By the address of the text, which tells apart the values of several documents.
    large: HashMap<usize, u64>,
}

impl Fingerprints {
    const LARGE: usize = 1 << 10;

    pub fn of(&mut self, node: Node<'_>) -> u64 {
        let address = |node: Node<'_>| (node.size() >= Self::LARGE).then(|| node.raw().as_ptr().addr());
        let known = address(node).and_then(|address| self.large.get(&address).copied());
        known.unwrap_or_else(|| {
            fingerprint_each(node, 0, &mut |node, print| self.large.extend(address(node).map(|at| (at, print))))
        })
    }
}

/// The fingerprint of `node`. Shows `visit` every value inside, children before their container.
pub fn fingerprint_each<'a>(node: Node<'a>, depth: usize, visit: &mut impl FnMut(Node<'a>, u64)) -> u64 {
    let kind = node.kind();
    let print = match node.as_str() {
        Some(string) => hash((kind as u8, string.code_points())),
        None if kind.is_container() && depth < DEPTH_LIMIT => recurse(|| {
            let children = node.children().map(|child| {
                let value = fingerprint_each(child.value, depth + 1, visit);
                child.key.map_or_else(|| hash((child.index, value)), |key| hash((key.code_points(), value)))
            });
            hash((kind as u8, children.fold(0, u64::wrapping_add)))
        }),
        None => hash(node.raw()),
    };
    visit(node, print);
    print
}
