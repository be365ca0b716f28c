//! Every known wording of every requirement, and the items in which it stood.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use regex::bytes::Regex;

use crate::loopx::requirements::{Requirement, spellings};
use crate::text::Name;

/// A search looks for this many first bytes of all spellings at once, and then compares the rest.
const ANCHOR: usize = 16;

#[derive(Debug)]
pub(super) struct Wording {
    pub goal_id: Option<Name>,
    pub requirement: Requirement,
    spellings: Vec<String>,
    /// The items that hold it whole, in order: one, or the first and last of the pages that it spans.
    pub sightings: Vec<(u32, u32)>,
    /// The items in whose gap it fell, in order.
    pub losses: Vec<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Wordings {
    pub all: Vec<Wording>,
    /// `None` after a wording was added.
    anchors: Option<Regex>,
}

impl Wording {
    /// The first item that had it, whether or not the model got it.
    pub fn first_item(&self) -> Option<u32> {
        self.sightings.first().map(|(first, _)| *first).into_iter().chain(self.losses.first().copied()).min()
    }

    /// Its latest sighting that lies wholly in `items`.
    pub fn last_sighting_in(&self, items: &Range<u32>) -> Option<u32> {
        let before_the_end = &self.sightings[..self.sightings.partition_point(|(_, last)| *last < items.end)];
        let mut inside = before_the_end.iter().rev().take_while(|(_, last)| *last >= items.start);
        inside.find(|(first, _)| *first >= items.start).map(|(first, _)| *first)
    }

    pub fn add_sighting(&mut self, first: u32, last: u32) {
        if let Err(at) = self.sightings.binary_search_by_key(&(last, first), |(first, last)| (*last, *first)) {
            self.sightings.insert(at, (first, last));
        }
    }
}

/// The last of the ordered `items` that lies in `range`.
pub(super) fn last_in(items: &[u32], range: &Range<u32>) -> Option<u32> {
    items[..items.partition_point(|item| *item < range.end)].last().copied().filter(|item| range.contains(item))
}

impl Wordings {
    pub fn get(&self, goal_id: Option<&Name>, requirement: &Requirement) -> Option<&Wording> {
        self.all.iter().find(|known| known.requirement == *requirement && known.goal_id.as_ref() == goal_id)
    }

    /// Returns whether it is new.
    pub fn learn(&mut self, goal_id: Option<&Name>, requirement: &Requirement) -> bool {
        if requirement.text.is_empty() || self.get(goal_id, requirement).is_some() {
            return false;
        }
        self.all.push(Wording {
            goal_id: goal_id.cloned(),
            requirement: requirement.clone(),
            spellings: spellings(&requirement.text).collect(),
            sightings: Vec::new(),
            losses: Vec::new(),
        });
        self.anchors = None;
        true
    }

    /// Each wording that stands whole in `text`, by its number, with where it stands.
    pub fn find(&mut self, text: &str) -> Vec<(usize, Range<usize>)> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let anchors = self.anchors.get_or_insert_with(|| {
            let spellings = self.all.iter().flat_map(|wording| &wording.spellings);
            let starts = spellings.map(|spelling| &spelling[..spelling.floor_char_boundary(ANCHOR)]).unique();
            let mut builder = regex::bytes::RegexBuilder::new(&starts.map(regex::escape).join("|"));
            builder.size_limit(usize::MAX).build().unwrap_or_else(|error| unreachable!("{error}"))
        });
        let (mut found, mut at): (Vec<(usize, Range<usize>)>, _) = (Vec::new(), 0);
        while let Some(anchor) = anchors.find_at(text.as_bytes(), at) {
            let rest = &text[anchor.start()..];
            for (number, wording) in self.all.iter().enumerate() {
                if let Some(spelling) = wording.spellings.iter().find(|spelling| rest.starts_with(*spelling)) {
                    found.push((number, anchor.start()..anchor.start() + spelling.len()));
                }
            }
            at = anchor.start() + 1;
        }
        // A requirement that was shortened still stands inside its old wording, which says something else.
        let mut longest = HashMap::<&Name, (&Name, usize)>::default();
        found.sort_by_key(|(_, place)| (place.start, Reverse(place.end)));
        found.retain(|(number, place)| {
            let Requirement { id, text } = &self.all[*number].requirement;
            if longest.get(id).is_some_and(|(other, end)| *other != text && place.end <= *end) {
                return false;
            }
            longest.insert(id, (text, place.end));
            true
        });
        found
    }
}
