//! The rows of the left pane. They are built off the UI thread, and shown as a filtered tree.

use std::hash::{DefaultHasher, Hash, Hasher};

use foldhash::HashMap;

use super::item::Item;
use crate::json::search::Query;
use crate::ui::theme::Role;
use crate::ui::widgets::{Branch, Tree};

/// The same for the same row after a reload.
pub type Key = u64;

pub struct Row {
    pub label: String,
    pub role: Role,
    /// Shown at the far end.
    pub status: (Role, String),
    pub item: Item,
    starts_open: bool,
    key: Key,
    parent: Option<usize>,
    depth: usize,
}

/// Rows in tree order, parents first.
#[derive(Default)]
pub struct Rows {
    rows: Vec<Row>,
    by_key: HashMap<Key, usize>,
    /// The row that new ones go under.
    parent: Option<usize>,
}

#[derive(Default)]
pub struct Outline {
    rows: Rows,
    pub tree: Tree<Key>,
    pub filter: Option<Query>,
}

impl Row {
    pub fn new(label: impl ToString, item: Item) -> Self {
        let (label, status) = (label.to_string(), (Role::Dim, String::new()));
        Self { label, role: Role::Text, status, item, starts_open: false, key: 0, parent: None, depth: 0 }
    }

    /// A row that only tells something, in full in the other pane.
    pub fn note(role: Role, text: impl ToString) -> Self {
        Self::new(text.to_string(), Item::Note(text.to_string())).in_role(role)
    }

    pub fn problem(what: impl std::fmt::Display) -> Self {
        Self::note(Role::Bad, format!("✗ {what}"))
    }

    pub fn in_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn status(self, role: Role, text: impl ToString) -> Self {
        Self { status: (role, text.to_string()), ..self }
    }

    pub fn open_if(self, starts_open: bool) -> Self {
        Self { starts_open, ..self }
    }

    fn is_found_by(&self, filter: &Query) -> bool {
        filter.is_match(&self.label) || filter.is_match(&self.status.1)
    }
}

impl Rows {
    pub fn push(&mut self, row: Row) {
        let parent = self.parent.map(|index| &self.rows[index]);
        let mut hasher = DefaultHasher::new();
        (parent.map(|parent| parent.key), &row.label).hash(&mut hasher);
        if self.by_key.contains_key(&hasher.finish()) {
            self.rows.len().hash(&mut hasher);
        }
        let (key, depth) = (hasher.finish(), parent.map_or(0, |parent| parent.depth + 1));
        self.by_key.insert(key, self.rows.len());
        self.rows.push(Row { key, depth, parent: self.parent, ..row });
    }

    /// Adds `row`, and under it the rows that `children` adds.
    pub fn nest(&mut self, row: Row, children: impl FnOnce(&mut Self)) {
        self.push(row);
        let outer = self.parent.replace(self.rows.len() - 1);
        children(self);
        self.parent = outer;
    }

    pub fn extend(&mut self, rows: impl IntoIterator<Item = Row>) {
        rows.into_iter().for_each(|row| self.push(row));
    }

    pub fn get(&self, key: Key) -> Option<&Row> {
        self.by_key.get(&key).map(|&index| &self.rows[index])
    }

    /// The row with `key`, then its ancestors.
    fn lineage(&self, key: Key) -> impl Iterator<Item = &Row> {
        std::iter::successors(self.get(key), |row| row.parent.map(|index| &self.rows[index]))
    }

    /// Which rows `filter` leaves: those it finds, with what is above and below them.
    fn kept_by(&self, filter: &Query) -> Vec<bool> {
        let mut kept = Vec::with_capacity(self.rows.len());
        for row in &self.rows {
            kept.push(row.parent.is_some_and(|parent| kept[parent]) || row.is_found_by(filter));
        }
        for (index, row) in self.rows.iter().enumerate().rev() {
            if let Some(parent) = row.parent {
                kept[parent] |= kept[index];
            }
        }
        kept
    }
}

impl Outline {
    pub fn set(&mut self, rows: Rows) {
        self.rows = rows;
        self.lay_out();
    }

    /// A filter shows all it finds, so folds start afresh. The cursor stays if its row does.
    pub fn set_filter(&mut self, filter: Option<Query>) {
        let selected = self.tree.selected().copied();
        (self.filter, self.tree) = (filter, Tree::default());
        self.lay_out();
        let found = self.filter.as_ref().and_then(|it| self.rows.rows.iter().find(|row| row.is_found_by(it)));
        if let Some(key) = found.map(|row| row.key).or(selected) {
            self.tree.select(&key);
        }
    }

    fn lay_out(&mut self) {
        let kept = self.filter.as_ref().map(|filter| self.rows.kept_by(filter));
        let shown = self.rows.rows.iter().enumerate().filter(|(index, _)| kept.as_ref().is_none_or(|it| it[*index]));
        let branch =
            |row: &Row| Branch { key: row.key, depth: row.depth, starts_open: row.starts_open || kept.is_some() };
        self.tree.set(shown.map(|(_, row)| branch(row)).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.rows.is_empty()
    }

    pub fn selected(&self) -> Option<&Row> {
        self.lineage().next()
    }

    /// The selected row, then its ancestors.
    pub fn lineage(&self) -> impl Iterator<Item = &Row> {
        self.tree.selected().into_iter().flat_map(|&key| self.rows.lineage(key))
    }

    /// The tree to draw, with the rows and the filter that its keys refer to.
    pub fn parts(&mut self) -> (&mut Tree<Key>, &Rows, Option<&Query>) {
        (&mut self.tree, &self.rows, self.filter.as_ref())
    }
}
