//! The values of the base that a change tree may copy, and the shortest path to each.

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
        let mut offers = Vec::new();
        copies.visit(base, None, List::default(), &mut offers)?;
        // In a loop of their own, the waits for a large table overlap.
        copies.offers.reserve(offers.len());
        for (class, offer) in offers {
            let best = copies.offers.entry(class).or_insert(offer);
            if offer.size < best.size {
                *best = offer;
            }
        }
        Ok(copies)
    }

    /// The smallest node that copies a value with these facts.
    pub fn offer(&self, kind: Kind, facts: Facts) -> Option<Offer> {
        self.offers.get(&class_to_copy(kind, facts)?).copied()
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

    /// Adds what `node` and the values inside it offer, and returns its facts.
    fn visit(
        &mut self,
        node: Node<'a>,
        source: Source,
        path: List,
        offers: &mut Vec<(Class, Offer)>,
    ) -> Result<Facts, Error> {
        let kind = node.kind();
        let facts = if kind.is_container() {
            let mut sum = Sum::default();
            for entry in entries(node) {
                let mut longer = path;
                longer.add(entry.step_size);
                let (place, offered) = (self.steps.len() as u32, offers.len());
                self.steps.push((source, entry.step));
                sum.add(&entry, recurse(|| self.visit(entry.value, Some(place), longer, offers))?);
                if offers.len() == offered {
                    self.steps.pop();
                }
            }
            sum.facts(kind)
        } else {
            Facts::of_scalar(node)?
        };
        let offer = Offer { size: node_size("from", path.size()), source };
        // A copy that is no smaller than the value spelled out is never chosen.
        if let Some(class) = class_to_copy(kind, facts)
            && offer.size < node_size("value", facts.size)
        {
            offers.push((class, offer));
        }
        Ok(facts)
    }
}

fn class_to_copy(kind: Kind, facts: Facts) -> Option<Class> {
    if kind == Kind::String || kind.is_container() { facts.class } else { None }
}
