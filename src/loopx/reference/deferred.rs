//! What a required view left in the original capture.

use std::collections::HashMap;

use itertools::Itertools;

use crate::json::{DEPTH_LIMIT, Kind, Node, Pointer, recurse};
use crate::loopx::paste::Target;
use crate::text::{clip, counted};

/// An outcome has a handful of members; counting them first keeps a wide object cheap.
const OUTCOME_MEMBER_LIMIT: usize = 64;

/// Whether the view says that material was taken out of this node. Cheap enough for every row.
pub fn has_deferred(node: Node<'_>) -> bool {
    node.kind() == Kind::Object
        && node.count() <= OUTCOME_MEMBER_LIMIT
        && node.get("supporting_material_pointer").is_some()
}

/// The members that `original` has and `view` lacks, as pointers below `at`, where both stand.
///
/// The rules of deferral change between versions, so the two files are compared instead.
pub fn deferred(view: Node<'_>, original: Node<'_>, at: &Pointer) -> Vec<Pointer> {
    let mut found = Vec::new();
    collect(view, original, &mut at.clone(), DEPTH_LIMIT, &mut found);
    found
}

fn collect(view: Node<'_>, original: Node<'_>, at: &mut Pointer, levels: usize, found: &mut Vec<Pointer>) {
    // A shared row is elsewhere in the view, not deferred.
    if levels == 0
        || view.kind() != original.kind()
        || view.raw() == original.raw()
        || view.get("context_ref").is_some()
    {
        return;
    }
    let kept: HashMap<_, _> = view.children().map(|child| (child.token(), child.value)).collect();
    for child in original.children() {
        let token = child.token();
        at.push(&token);
        match kept.get(&token) {
            Some(&kept) => recurse(|| collect(kept, child.value, at, levels - 1, found)),
            None => found.push(at.clone()),
        }
        at.pop();
    }
}

/// Selects, in the opened original, the fields that `view` left out below `place`.
pub(super) fn select_deferred(target: &mut Target, view: Node<'_>, place: &Pointer) {
    let (Ok(kept), Ok(whole)) = (view.select(place), target.document.root().select(place)) else { return };
    let fields = deferred(kept, whole, place);
    let Some(first) = fields.first() else { return };
    let names = fields.iter().map(|field| &field.as_str()[place.as_str().len() + 1..]).join(", ");
    target.notes.push(format!("The required view deferred {}: {}.", counted(fields.len(), "field"), clip(&names, 200)));
    target.focus = first.clone();
    target.pointers = fields;
}
