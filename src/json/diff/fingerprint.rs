//! A quick hash of a value that is blind to white space, key order and escapes.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use crate::json::{DEPTH_LIMIT, Node, recurse};

pub fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

pub fn fingerprint(node: Node<'_>) -> u64 {
    fingerprint_each(node, 0, &mut |_, _| {})
}

/// Also shows `visit` every value inside, children before their container.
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
