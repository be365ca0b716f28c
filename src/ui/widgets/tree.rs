//! A folding tree of rows that are all known. Documents use `json::outline` instead.

use std::collections::HashMap;
use std::hash::Hash;

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::List;
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::Mouse;
use crate::ui::shell::Shell;
use crate::ui::theme::Role;

/// A row. Its children are the deeper rows that follow it.
#[derive(Clone, Debug)]
pub struct Branch<K> {
    /// Stays the same when the rows are replaced, so that cursor and folds do too.
    pub key: K,
    pub depth: usize,
    pub starts_open: bool,
}

#[derive(Clone, Debug)]
pub struct Tree<K> {
    branches: Vec<Branch<K>>,
    /// Indexes of the branches with no folded ancestor.
    shown: Vec<usize>,
    folds: HashMap<K, bool>,
    list: List,
    /// No row below the top level has children.
    is_flush: bool,
}

impl<K> Default for Tree<K> {
    fn default() -> Self {
        Self { branches: Vec::new(), shown: Vec::new(), folds: HashMap::new(), list: List::default(), is_flush: false }
    }
}

impl<K: Clone + Eq + Hash> Tree<K> {
    /// Replaces the rows, given parents first.
    pub fn set(&mut self, branches: Vec<Branch<K>>) {
        let selected = self.selected().cloned();
        self.is_flush = branches.iter().all(|branch| branch.depth < 2);
        self.branches = branches;
        self.lay_out(selected.as_ref());
    }

    /// Like [`set`](Self::set), but a leaf is always indented beyond its parent.
    pub fn set_indented(&mut self, branches: Vec<Branch<K>>) {
        self.set(branches);
        self.is_flush = false;
    }

    fn lay_out(&mut self, selected: Option<&K>) {
        let mut folded_at = usize::MAX;
        let is_shown = |&index: &usize| {
            let depth = self.branches[index].depth;
            let is_shown = depth <= folded_at;
            if is_shown {
                folded_at = if self.fold(index) == Some(false) { depth } else { usize::MAX };
            }
            is_shown
        };
        self.shown = (0..self.branches.len()).filter(is_shown).collect();
        match self.shown.iter().position(|&index| Some(&self.branches[index].key) == selected) {
            Some(row) => self.list.renumber(row, self.shown.len()),
            None => self.list.set_len(self.shown.len()),
        }
    }

    /// Whether a branch is open; `None` if it has no children.
    fn fold(&self, index: usize) -> Option<bool> {
        let branch = &self.branches[index];
        let has_children = self.branches.get(index + 1).is_some_and(|next| next.depth > branch.depth);
        has_children.then(|| self.folds.get(&branch.key).copied().unwrap_or(branch.starts_open))
    }

    fn parent(&self, index: usize) -> Option<usize> {
        self.branches[..index].iter().rposition(|above| above.depth < self.branches[index].depth)
    }

    fn index(&self) -> Option<usize> {
        self.shown.get(self.list.selected()?).copied()
    }

    /// How many rows are not folded away.
    pub fn height(&self) -> usize {
        self.shown.len()
    }

    pub fn selected(&self) -> Option<&K> {
        self.index().map(|index| &self.branches[index].key)
    }

    pub fn is_folded(&self) -> bool {
        self.index().is_some_and(|index| self.fold(index) == Some(false))
    }

    /// Moves the cursor to `key`, unfolding what hides it.
    pub fn select(&mut self, key: &K) {
        let found = self.branches.iter().position(|branch| branch.key == *key);
        let ancestors: Vec<_> = std::iter::successors(found, |&index| self.parent(index)).skip(1).collect();
        self.folds.extend(ancestors.into_iter().map(|index| (self.branches[index].key.clone(), true)));
        self.lay_out(Some(key));
    }

    /// Folds or unfolds the selected row. Returns false if it has no children.
    pub fn toggle(&mut self) -> bool {
        let Some((index, is_open)) = self.index().and_then(|index| Some((index, self.fold(index)?))) else {
            return false;
        };
        let key = self.branches[index].key.clone();
        self.folds.insert(key.clone(), !is_open);
        self.lay_out(Some(&key));
        true
    }

    /// The same for the fold key, which says why if it cannot act.
    pub fn toggle_or_explain(&mut self, shell: &mut Shell) {
        if !self.toggle() {
            shell.say(Role::Dim, "This row has nothing to fold.");
        }
    }

    /// Left folds or climbs, and right unfolds or descends. Returns whether anything happened.
    pub fn motion(&mut self, motion: Motion) -> bool {
        let Some(index) = self.index() else { return false };
        match (motion, self.fold(index)) {
            (Motion::Left, Some(true)) | (Motion::Right, Some(false)) => self.toggle(),
            (Motion::Right, Some(true)) => self.list.motion(Motion::Down),
            (Motion::Left, _) => {
                let row = self.parent(index).and_then(|parent| self.shown.binary_search(&parent).ok());
                if let Some(row) = row {
                    self.list.select(row);
                }
                row.is_some()
            }
            _ => self.list.motion(motion),
        }
    }

    /// Returns whether the mouse was on this tree. A double click is the caller's to act on.
    pub fn mouse(&mut self, mouse: Mouse) -> bool {
        self.list.mouse(mouse)
    }

    /// `row` is given a row's key and the cells left after its indent and arrow.
    pub fn draw(
        &mut self,
        canvas: &mut Canvas,
        area: Rect,
        has_keys: bool,
        mut row: impl FnMut(&K, usize) -> Line<'static>,
    ) {
        let theme = canvas.theme;
        let mut list = std::mem::take(&mut self.list);
        list.draw(canvas, area, has_keys, |number, cells| {
            let index = self.shown[number];
            let arrow = self.fold(index).map_or("  ", |is_open| if is_open { "▾ " } else { "▸ " });
            // A leaf needs no room for an arrow, so its text starts under its parent's.
            let depth = self.branches[index].depth.saturating_sub(usize::from(self.is_flush && arrow == "  "));
            let indent = (2 * depth).min(cells / 2);
            let mut line = row(&self.branches[index].key, cells.saturating_sub(indent + 2));
            line.spans.insert(0, theme.span(Role::Dim, " ".repeat(indent) + arrow));
            line
        });
        self.list = list;
    }
}
