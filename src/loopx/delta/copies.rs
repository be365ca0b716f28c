//! The values of the base that a change tree may copy, and the shortest path to each.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::facts::{Class, Facts, List, Step, Sum, entries, node_size};
use crate::json::canonical::Error;
use crate::json::{Kind, Node, recurse};

/// A place in the base, as an index into the steps. The root has none.
pub(super) type Source = Option<u32>;

#[derive(Clone, Copy)]
pub(super) struct Offer {
    /// Of the node that copies the value.
    pub size: usize,
    pub source: Source,
}

#[derive(Default)]
pub(super) struct Copies<'a> {
    offers: HashMap<Class, Offer>,
    /// Each place on the way to an offer, with the place of its container.
    steps: Vec<(Source, Step<'a>)>,
}

impl<'a> Copies<'a> {
    pub fn offered_by(base: Node<'a>) -> Result<Self, Error> {
        let mut copies = Self::default();
        copies.visit(base, None, List::default())?;
        Ok(copies)
    }

    /// The smallest node that copies a value with these facts.
    pub fn offer(&self, kind: Kind, facts: Facts) -> Option<Offer> {
        if may_be_copied(kind, facts) { self.offers.get(&facts.class).copied() } else { None }
    }

    /// The steps from the root to `source`.
    pub fn path(&self, mut source: Source) -> Vec<Step<'a>> {
        let mut path = Vec::new();
        while let Some(at) = source {
            let (container, step) = self.steps[at as usize];
            path.push(step);
            source = container;
        }
        path.reverse();
        path
    }

    /// Returns the node's facts, and whether it or a value inside it is on offer.
    fn visit(&mut self, node: Node<'a>, source: Source, path: List) -> Result<(Facts, bool), Error> {
        let kind = node.kind();
        let mut holds_offer = false;
        let facts = if kind.is_container() {
            let mut sum = Sum::default();
            for entry in entries(node) {
                let mut longer = path;
                longer.add(entry.step_size);
                let place = self.steps.len() as u32;
                self.steps.push((source, entry.step));
                let (facts, is_needed) = recurse(|| self.visit(entry.value, Some(place), longer))?;
                if !is_needed {
                    self.steps.pop();
                }
                holds_offer |= is_needed;
                sum.add(&entry, facts);
            }
            sum.facts(kind)
        } else {
            Facts::of_scalar(node)?
        };
        let offer = Offer { size: node_size("from", path.size()), source };
        // A copy that is no smaller than the value spelled out is never chosen.
        if may_be_copied(kind, facts) && offer.size < node_size("value", facts.size) {
            holds_offer |= self.keep_if_best(facts.class, offer);
        }
        Ok((facts, holds_offer))
    }

    fn keep_if_best(&mut self, class: Class, offer: Offer) -> bool {
        match self.offers.entry(class) {
            Entry::Occupied(best) if best.get().size <= offer.size => false,
            place => {
                place.insert_entry(offer);
                true
            }
        }
    }
}

fn may_be_copied(kind: Kind, facts: Facts) -> bool {
    (kind == Kind::String || kind.is_container()) && !facts.has_whole_number
}
