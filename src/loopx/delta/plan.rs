//! Choosing, by size alone, how to send each value that differs from its old one.

use std::ops::Range;

use super::copies::{Copies, Source};
use super::facts::{Entry, Facts, List, Step, Sum, digits, entries, node_size};
use crate::json::canonical::Error;
use crate::json::diff::is_same_leaf;
use crate::json::{Kind, Node, recurse};

/// How to send a value.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub form: Form,
    pub size: usize,
    /// It holds a whole number that is unchanged at its path, which LoopX never sends again.
    is_pinned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Literal,
    Copy(Source),
    /// An index into the planner's edits.
    Edit(u32),
}

/// A child that an edit sends.
#[derive(Clone, Copy)]
pub(super) struct Sent<'a> {
    pub step: Step<'a>,
    pub value: Node<'a>,
    pub form: Form,
}

pub(super) struct Edit {
    /// In the planner's list of that name, as is `removed`.
    pub sent: Range<u32>,
    pub removed: Range<u32>,
    pub length: Option<u32>,
    /// The member that lists the nodes. Only `changed` can be left out, and only beside `values`.
    pub nodes_name: Option<&'static str>,
    /// Whether the literals go bare, under `values`.
    pub has_values: bool,
}

/// What an edit's children weigh, with its literals among the nodes and with them apart.
#[derive(Default)]
struct Weights {
    all_nodes: List,
    other_nodes: List,
    values: List,
    removed: List,
}

impl Weights {
    fn add(&mut self, entry: &Entry<'_>, facts: Facts, plan: Plan) {
        // As a key, an index has quotes.
        let key = entry.step_size + 1 + if matches!(entry.step, Step::Index(_)) { 2 } else { 0 };
        self.all_nodes.add(key + plan.size);
        if plan.form == Form::Literal {
            self.values.add(key + facts.size);
        } else {
            self.other_nodes.add(key + plan.size);
        }
    }

    /// Each bare value saves ten bytes and `values` costs twelve at most, so it pays from two on.
    fn has_values(&self) -> bool {
        self.values.count >= 2
    }

    fn nodes_name(&self, kind: Kind) -> Option<&'static str> {
        match kind {
            Kind::Array => Some("items"),
            _ if self.has_values() && self.other_nodes.count == 0 => None,
            _ => Some("changed"),
        }
    }

    fn edit_size(&self, kind: Kind, length: Option<usize>) -> usize {
        let mut edit = List::default();
        if let Some(name) = self.nodes_name(kind) {
            edit.add_member(name, if self.has_values() { self.other_nodes.size() } else { self.all_nodes.size() });
        }
        if let Some(length) = length {
            edit.add_member("length", digits(length));
        }
        if self.removed.count > 0 {
            edit.add_member("removed", self.removed.size());
        }
        if self.has_values() {
            edit.add_member("values", self.values.size());
        }
        edit.size()
    }
}

pub(super) struct Planner<'c, 'a> {
    copies: &'c Copies<'a>,
    pub edits: Vec<Edit>,
    pub sent: Vec<Sent<'a>>,
    pub removed: Vec<Step<'a>>,
    /// The children of the edits that are still being weighed, outermost first.
    pending: Vec<Sent<'a>>,
}

impl<'c, 'a> Planner<'c, 'a> {
    pub fn new(copies: &'c Copies<'a>) -> Self {
        Self { copies, edits: Vec::new(), sent: Vec::new(), removed: Vec::new(), pending: Vec::new() }
    }

    /// The facts of `new`, and how to send it. There is no plan if `old` is the same.
    pub fn plan(&mut self, new: Node<'a>, old: Option<Node<'a>>) -> Result<(Facts, Option<Plan>), Error> {
        let kind = new.kind();
        let (facts, plan) = if kind.is_container() && old.is_none_or(|old| old.kind() == kind) {
            recurse(|| self.edit_or_literal(new, old))?
        } else {
            let facts = Facts::of(new)?;
            let is_same = !kind.is_container() && old.is_some_and(|old| is_same_leaf(old, new));
            (facts, (!is_same).then(|| literal(facts)))
        };
        let Some(plan) = plan else { return Ok((facts, None)) };
        match self.copies.offer(kind, facts) {
            Some(copy) if copy.size < plan.size => {
                Ok((facts, Some(Plan { form: Form::Copy(copy.source), size: copy.size, ..plan })))
            }
            _ => Ok((facts, Some(plan))),
        }
    }

    fn edit_or_literal(&mut self, new: Node<'a>, old: Option<Node<'a>>) -> Result<(Facts, Option<Plan>), Error> {
        let kind = new.kind();
        let (first_pending, kept) = (self.pending.len(), (self.edits.len(), self.sent.len(), self.removed.len()));
        let mut old_items = old.into_iter().flat_map(Node::items);
        let mut old_members = OldMembers::of(old);
        let (mut sum, mut weights, mut is_pinned, mut old_length) = (Sum::default(), Weights::default(), false, 0);
        for entry in entries(new) {
            let counterpart = if kind == Kind::Array { old_items.next() } else { old_members.claim(&entry) };
            old_length += usize::from(counterpart.is_some());
            let (facts, plan) = self.plan(entry.value, counterpart)?;
            sum.add(&entry, facts);
            let Some(plan) = plan else {
                is_pinned |= facts.has_whole_number();
                continue;
            };
            is_pinned |= plan.is_pinned;
            weights.add(&entry, facts, plan);
            self.pending.push(Sent { step: entry.step, value: entry.value, form: plan.form });
        }
        let first_removed = self.removed.len();
        for entry in old_members.unclaimed() {
            weights.removed.add(entry.step_size);
            self.removed.push(entry.step);
        }
        let keeps_length = old.is_some() && old_length == sum.count() && old_items.next().is_none();
        let length = (kind == Kind::Array && !keeps_length).then_some(sum.count());
        let facts = sum.facts(kind);
        if keeps_length && weights.all_nodes.count + weights.removed.count == 0 {
            return Ok((facts, None));
        }

        let size = weights.edit_size(kind, length);
        if size >= literal(facts).size && !is_pinned {
            self.pending.truncate(first_pending);
            self.edits.truncate(kept.0);
            self.sent.truncate(kept.1);
            self.removed.truncate(kept.2);
            return Ok((facts, Some(literal(facts))));
        }
        let first_sent = self.sent.len();
        self.sent.extend(self.pending.drain(first_pending..));
        self.edits.push(Edit {
            sent: first_sent as u32..self.sent.len() as u32,
            removed: first_removed as u32..self.removed.len() as u32,
            length: length.map(|length| length as u32),
            nodes_name: weights.nodes_name(kind),
            has_values: weights.has_values(),
        });
        Ok((facts, Some(Plan { form: Form::Edit(self.edits.len() as u32 - 1), size, is_pinned })))
    }
}

fn literal(facts: Facts) -> Plan {
    Plan { form: Form::Literal, size: node_size("value", facts.size), is_pinned: false }
}

/// An old object's members by name, each with its position until a new member claims it.
struct OldMembers<'a>(Vec<(Entry<'a>, Option<usize>)>);

impl<'a> OldMembers<'a> {
    fn of(old: Option<Node<'a>>) -> Self {
        let mut members = Vec::new();
        if let Some(object) = old
            && object.kind() == Kind::Object
        {
            members.extend(entries(object).enumerate().map(|(position, entry)| (entry, Some(position))));
        }
        members.sort_unstable_by_key(|(entry, _)| entry.name);
        Self(members)
    }

    fn claim(&mut self, new: &Entry<'_>) -> Option<Node<'a>> {
        let at = self.0.binary_search_by_key(&new.name, |(entry, _)| entry.name).ok()?;
        self.0[at].1 = None;
        Some(self.0[at].0.value)
    }

    fn unclaimed(mut self) -> impl Iterator<Item = Entry<'a>> {
        self.0.retain(|(_, position)| position.is_some());
        self.0.sort_unstable_by_key(|&(_, position)| position);
        self.0.into_iter().map(|(entry, _)| entry)
    }
}
