//! Changes to a goal's requirements. A packet states each requirement many times over, so one
//! change to it is many changes to the JSON.

use std::cell::OnceCell;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::{container_key, latest, spelled};
use crate::json::diff::{Change, ChangeKind};
use crate::json::{Node, SharedPointer, Trail, recurse};
use crate::loopx::requirements::LISTS;

/// A change further below a requirement's row than this is listed with the other changes.
const FIELD_LEVELS: usize = 16;

type Ids = IndexSet<String, RandomState>;

/// What makes two changes the same news.
#[derive(PartialEq, Eq, Hash)]
struct Subject<'a> {
    id: String,
    kind: ChangeKind,
    /// The changed part of the requirement, with its old and new text. `None` for the whole.
    field: Option<(String, [Option<&'a [u8]>; 2])>,
}

impl Subject<'_> {
    /// What is asked for comes before how far it has got, and order comes last.
    fn rank(&self) -> u8 {
        match &self.field {
            _ if self.kind == ChangeKind::Moved => 2,
            Some((field, _)) if field != "description" => 1,
            _ => 0,
        }
    }

    fn title(self) -> String {
        match self.field {
            Some((field, _)) => format!("{} · {field}", self.id),
            None => self.id,
        }
    }
}

pub(super) struct Requirements<'a> {
    roots: [Node<'a>; 2],
    trails: [Trail<'a>; 2],
    /// Every requirement of each side. Finding them reads the whole document, so it waits until needed.
    ids: [OnceCell<Ids>; 2],
}

impl<'a> Requirements<'a> {
    pub fn new(roots: [Node<'a>; 2]) -> Self {
        Self { roots, trails: roots.map(Trail::new), ids: Default::default() }
    }

    /// Splits `changes` into titled groups about requirements, and the rest.
    pub fn sort_out(mut self, mut changes: Vec<Change<'a>>) -> (Vec<(String, Vec<Change<'a>>)>, Vec<Change<'a>>) {
        let mut groups = IndexMap::<_, Vec<_>, RandomState>::default();
        // In this order, so that a group starts with the requirement itself.
        for find in [Self::stated, Self::contained] {
            changes.retain(|change| {
                let Some(subject) = find(&mut self, change) else { return true };
                groups.entry(subject).or_default().push(change.clone());
                false
            });
        }
        changes.retain(|change| {
            let Some(group) = cited(change).and_then(|subject| groups.get_mut(&subject)) else { return true };
            group.push(change.clone());
            false
        });
        let groups = groups.into_iter().sorted_by_key(|(subject, _)| subject.rank());
        (groups.map(|(subject, group)| (subject.title(), group)).collect(), changes)
    }

    /// The change is to a row of a requirement list, or inside one.
    fn stated(&mut self, change: &Change<'a>) -> Option<Subject<'a>> {
        let side = latest(change)?;
        let is_row = |pointer: &SharedPointer| is_list(container_key(pointer));
        let levels = side.pointer.ancestors().take(FIELD_LEVELS + 1).position(is_row)?;
        let steps = self.trails[usize::from(change.new.is_some())].seek(side.node.range().start).steps();
        let (row, below) = steps[steps.len().checked_sub(levels + 1)?..].split_first()?;
        let id = spelled(row.value.get("id")?);
        let texts = [&change.old, &change.new].map(|side| side.as_ref().map(|side| side.node.raw()));
        let field = (levels > 0).then(|| (below.iter().map(|step| step.token()).join("/"), texts));
        Some(Subject { id, kind: change.kind, field })
    }

    /// A whole section came or went, with requirements that the other side has nowhere.
    fn contained(&mut self, change: &Change<'a>) -> Option<Subject<'a>> {
        if change.kind == ChangeKind::Moved {
            return None;
        }
        for (side, other, kind) in [(&change.new, 0, ChangeKind::Added), (&change.old, 1, ChangeKind::Removed)] {
            let Some(side) = side else { continue };
            let mut ids = ids_in(side.node, is_list(side.pointer.key()));
            ids.retain(|id| !self.ids[other].get_or_init(|| ids_in(self.roots[other], false)).contains(id));
            if !ids.is_empty() {
                return Some(Subject { id: ids.iter().join(", "), kind, field: None });
            }
        }
        None
    }
}

fn is_list(key: Option<&str>) -> bool {
    key.is_some_and(|key| LISTS.contains(&key))
}

/// The change is to a Todo's list of the requirements that it serves.
fn cited<'a>(change: &Change<'a>) -> Option<Subject<'a>> {
    let side = latest(change)?;
    let kind = if change.kind == ChangeKind::Changed { ChangeKind::Added } else { change.kind };
    (container_key(&side.pointer) == Some("criterion_ids")).then(|| Subject {
        id: spelled(side.node),
        kind,
        field: None,
    })
}

fn ids_in(node: Node<'_>, is_list: bool) -> Ids {
    fn collect(node: Node<'_>, is_list: bool, ids: &mut Ids) {
        for child in node.children() {
            if is_list && let Some(id) = child.value.get("id") {
                ids.insert(spelled(id));
            }
            let is_list = child.key.is_some_and(|key| LISTS.iter().any(|list| key.is(list)));
            recurse(|| collect(child.value, is_list, ids));
        }
    }
    let mut ids = Ids::default();
    collect(node, is_list, &mut ids);
    ids
}
