//! A row as the path that leads to it, and the moves from one row to its neighbours.
//!
//! A page that cannot be read stops a move as the end of the text would. The text keeps the reason.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::{Outline, Row};
use crate::json::{Child, DEPTH_LIMIT, Document, NodeRange, Pointer, Str};

/// Opens a subtree down to a depth, overriding every older fold inside it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rule {
    pub open_above: usize,
    pub made: u64,
}

/// One level of a path: a child, detached from its page's lifetime.
#[derive(Clone, Copy, Debug)]
struct Step {
    index: usize,
    offset: u32,
    key_end: u32,
    value: NodeRange,
    /// Stands for the pointer, so that folds outlive a reload.
    identity: u64,
    inherited: Rule,
}

#[derive(Clone, Debug)]
pub(super) struct Path {
    /// The page that holds the row. The root's is the first.
    pub page: Arc<Document>,
    /// The page's root first, so never empty.
    steps: Vec<Step>,
}

impl Path {
    pub fn root_of(page: Arc<Document>) -> Self {
        let (value, offset) = (page.root().detach(), page.root().range().start as u32);
        let root = Step { index: 0, offset, key_end: offset, value, identity: 0, inherited: Rule::default() };
        Self { page, steps: vec![root] }
    }

    pub fn depth(&self) -> usize {
        self.steps.len() - 1
    }

    fn last(&self) -> Step {
        self.steps[self.depth()]
    }

    pub fn identity(&self) -> u64 {
        self.last().identity
    }

    /// Orders rows as the outline does.
    pub fn position(&self) -> (u64, usize) {
        (self.page.offset_in_text(self.last().offset as usize), self.depth())
    }

    pub fn pointer(&self) -> Pointer {
        (1..=self.depth()).map(|depth| self.child_at(depth).token()).collect()
    }

    pub fn child(&self) -> Child<'_> {
        self.child_at(self.depth())
    }

    fn child_at(&self, depth: usize) -> Child<'_> {
        let step = self.steps[depth];
        let (offset, key_end) = (step.offset as usize, step.key_end as usize);
        let key = (key_end > offset).then(|| Str::from_quoted(&self.page.bytes()[offset..key_end]));
        Child { index: step.index, offset, key, value: step.value.node(&self.page) }
    }
}

impl Outline {
    pub(super) fn root(&self) -> Path {
        Path::root_of(self.text.first_page().clone())
    }

    /// Shortens `path` to `depth`, if it is deeper.
    pub(super) fn climb_to(&self, path: &mut Path, depth: usize) {
        if depth == 0 {
            *path = self.root();
        } else {
            path.steps.truncate(depth + 1);
        }
    }

    fn rule(&self, step: Step) -> Rule {
        self.rules.get(&step.identity).copied().filter(|own| own.made > step.inherited.made).unwrap_or(step.inherited)
    }

    fn is_open_at(&self, path: &Path, depth: usize) -> bool {
        let step = path.steps[depth];
        let rule = self.rule(step);
        let toggled = self.toggles.get(&step.identity).filter(|&&(_, made)| made > rule.made);
        depth < DEPTH_LIMIT && toggled.map_or(depth < rule.open_above, |&(is_open, _)| is_open)
    }

    pub(super) fn is_open(&self, path: &Path) -> bool {
        self.is_open_at(path, path.depth())
    }

    /// `child` is a child of the selected row, on the same page.
    pub(super) fn move_cursor_into(&mut self, child: Child<'_>) {
        self.cursor.steps.push(self.step(self.cursor.last(), child));
    }

    fn step(&self, parent: Step, child: Child<'_>) -> Step {
        let token = child.key.map(|key| &key.raw()[..key.raw().len().min(256)]).ok_or(child.index);
        Step {
            index: child.index,
            offset: child.offset as u32,
            key_end: (child.offset + child.key.map_or(0, |key| key.raw().len() + 2)) as u32,
            value: child.value.detach(),
            identity: FixedState::default().hash_one((parent.identity, token)),
            inherited: self.rule(parent),
        }
    }

    /// The row at `depth` of `path`.
    pub(super) fn row<'p>(&self, path: &'p Path, depth: usize) -> Row<'p> {
        let child = path.child_at(depth);
        let is_open = child.value.has_children().then(|| self.is_open_at(path, depth));
        let records = if depth == 0 { self.text.records().map(|count| (count, self.text.size())) } else { None };
        Row { depth, child, is_open, records }
    }

    /// Moves `path` to child number `index` of its row at `depth`, on whichever page that is.
    fn move_to_child(&self, path: &mut Path, depth: usize, index: usize) -> bool {
        let mut other_page = None;
        if depth == 0 && self.text.records().is_some() {
            let Ok(page) = self.text.page_of_record(index) else { return false };
            other_page = Some(Path::root_of(page));
        }
        let from = other_page.as_ref().unwrap_or(path);
        let Some(child) = from.child_at(depth).value.child(index) else { return false };
        let step = self.step(from.steps[depth], child);
        if let Some(root) = other_page {
            *path = root;
        }
        path.steps.truncate(depth + 1);
        path.steps.push(step);
        true
    }

    /// Moves `path` by up to `rows`, and returns how far it got.
    pub(super) fn walk(&self, path: &mut Path, rows: isize) -> usize {
        (0..rows.unsigned_abs()).take_while(|_| if rows > 0 { self.next(path) } else { self.previous(path) }).count()
    }

    pub(super) fn next(&self, path: &mut Path) -> bool {
        (self.is_open(path) && self.move_to_child(path, path.depth(), 0)) || self.next_sibling(path)
    }

    /// Moves to the next row that is not inside the one at `path`.
    pub(super) fn next_sibling(&self, path: &mut Path) -> bool {
        for depth in (1..=path.depth()).rev() {
            if let Some(sibling) = path.child_at(depth - 1).value.children_following(path.child_at(depth)).next() {
                let step = self.step(path.steps[depth - 1], sibling);
                path.steps.truncate(depth);
                path.steps.push(step);
                return true;
            }
        }
        match (path.steps.get(1), self.text.records()) {
            (Some(record), Some(records)) if record.index + 1 < records => {
                self.move_to_child(path, 0, record.index + 1)
            }
            _ => false,
        }
    }

    pub(super) fn previous(&self, path: &mut Path) -> bool {
        let Some(parent) = path.depth().checked_sub(1) else { return false };
        match path.last().index.checked_sub(1) {
            Some(index) if self.move_to_child(path, parent, index) => self.sink(path),
            Some(_) => return false,
            None => self.climb_to(path, parent),
        }
        true
    }

    /// Moves to the last row inside the one at `path`.
    pub(super) fn sink(&self, path: &mut Path) {
        while self.is_open(path)
            && let Some(last) = self.row(path, path.depth()).count().checked_sub(1)
            && self.move_to_child(path, path.depth(), last)
        {}
    }
}
