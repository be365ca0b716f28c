//! A row as the path that leads to it, and the moves from one row to its neighbours.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::{Outline, Row};
use crate::json::{Child, DEPTH_LIMIT, Document, Node, Str};

/// Opens a subtree down to a depth, overriding every older fold inside it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rule {
    pub open_above: usize,
    pub made: u64,
}

/// One level of a path: a child, detached from its document's lifetime.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    index: u32,
    pub offset: u32,
    key_end: u32,
    pub start: u32,
    end: u32,
    /// Stands for the pointer, so that folds outlive a reload.
    pub identity: u64,
    inherited: Rule,
}

/// The root first, so never empty.
pub(super) type Path = Vec<Step>;

impl Outline {
    fn rule(&self, step: Step) -> Rule {
        self.rules.get(&step.identity).copied().filter(|own| own.made > step.inherited.made).unwrap_or(step.inherited)
    }

    pub(super) fn is_open(&self, path: &[Step]) -> bool {
        let (step, depth) = (last(path), path.len() - 1);
        let rule = self.rule(step);
        let toggled = self.toggles.get(&step.identity).filter(|&&(_, made)| made > rule.made);
        depth < DEPTH_LIMIT && toggled.map_or(depth < rule.open_above, |&(is_open, _)| is_open)
    }

    pub(super) fn child(&self, step: Step) -> Child<'_> {
        let (offset, key_end) = (step.offset as usize, step.key_end as usize);
        let key = (key_end > offset).then(|| Str::from_quoted(&self.document.bytes()[offset..key_end]));
        Child {
            index: step.index as usize,
            offset,
            key,
            value: Node::new(&self.document, step.start as usize, step.end as usize),
        }
    }

    pub(super) fn step(&self, parent: &[Step], child: Child<'_>) -> Step {
        let parent = last(parent);
        let token = child.key.map(|key| &key.raw()[..key.raw().len().min(256)]).ok_or(child.index);
        Step {
            index: child.index as u32,
            offset: child.offset as u32,
            key_end: (child.offset + child.key.map_or(0, |key| key.raw().len() + 2)) as u32,
            start: child.value.id(),
            end: child.value.range().end as u32,
            identity: FixedState::default().hash_one((parent.identity, token)),
            inherited: self.rule(parent),
        }
    }

    pub(super) fn row(&self, path: &[Step]) -> Row<'_> {
        let child = self.child(last(path));
        Row { depth: path.len() - 1, child, is_open: child.value.has_children().then(|| self.is_open(path)) }
    }

    /// Moves `path` by up to `rows`, and returns how far it got.
    pub(super) fn walk(&self, path: &mut Path, rows: isize) -> usize {
        (0..rows.unsigned_abs()).take_while(|_| if rows > 0 { self.next(path) } else { self.previous(path) }).count()
    }

    pub(super) fn next(&self, path: &mut Path) -> bool {
        match Some(self.child(last(path)).value).filter(|_| self.is_open(path)).and_then(|node| node.children().next())
        {
            Some(first) => path.push(self.step(path, first)),
            None => return self.next_sibling(path),
        }
        true
    }

    /// Moves to the next row that is not inside the one at `path`.
    pub(super) fn next_sibling(&self, path: &mut Path) -> bool {
        for depth in (1..path.len()).rev() {
            if let Some(sibling) = self.child(path[depth - 1]).value.children_following(self.child(path[depth])).next()
            {
                path.truncate(depth);
                path.push(self.step(path, sibling));
                return true;
            }
        }
        false
    }

    pub(super) fn previous(&self, path: &mut Path) -> bool {
        if path.len() == 1 {
            return false;
        }
        let earlier = path.pop().and_then(|step| step.index.checked_sub(1));
        if let Some(sibling) = earlier.and_then(|index| self.child(last(path)).value.child(index as usize)) {
            path.push(self.step(path, sibling));
            self.sink(path);
        }
        true
    }

    /// Moves to the last row inside the one at `path`.
    pub(super) fn sink(&self, path: &mut Path) {
        while self.is_open(path)
            && let node = self.child(last(path)).value
            && let Some(child) = node.count().checked_sub(1).and_then(|index| node.child(index))
        {
            path.push(self.step(path, child));
        }
    }
}

pub(super) fn root_step(document: &Document) -> Step {
    let (root, offset) = (document.root(), document.root().range().start as u32);
    Step {
        index: 0,
        offset,
        key_end: offset,
        start: root.id(),
        end: root.range().end as u32,
        identity: 0,
        inherited: Rule::default(),
    }
}

pub(super) fn last(path: &[Step]) -> Step {
    path[path.len() - 1]
}
