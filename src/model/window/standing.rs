//! Whether a request held each requirement that binds the agent now, and if not, why.

use std::ops::Range;

use serde::Serialize;

use super::wordings::{Wording, last_in};
use super::{LoopxTurn, Window};
use crate::loopx::requirements::Requirement;
use crate::text::Name;

/// The requirements of one goal as they stand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Current {
    pub goal_id: Option<Name>,
    pub basis: Basis,
    pub requirements: Vec<Requirement>,
    /// Their earlier wordings, as far as the store keeps them.
    pub earlier: Vec<Requirement>,
}

/// Where the current requirements were found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The goal's own store.
    Store,
    /// The saved file of the session's latest response.
    Capture,
    /// The latest packets and pages in the transcript.
    Transcript,
}

/// What needs attention sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It fell in the gap of a cut.
    Cut,
    /// The request held another wording.
    Outdated,
    /// An earlier request held it.
    Compacted,
    Unknown,
    NotRead,
    InWindow,
}

#[derive(Clone, Debug)]
pub struct Standing {
    pub goal_id: Option<Name>,
    pub requirement: Requirement,
    pub basis: Basis,
    pub status: Status,
    /// The item that shows it, and that item's time.
    pub evidence: Option<(u32, jiff::Timestamp)>,
    /// The wording that the request held in its place.
    pub held_text: Option<Name>,
    /// `None` if no turn of this session had this wording.
    pub origin: Option<Origin>,
}

/// The turn in which a wording first appeared.
#[derive(Clone, Debug)]
pub struct Origin {
    pub number: usize,
    pub turn: LoopxTurn,
    /// It took the place of another.
    pub is_rewording: bool,
}

impl Window {
    /// For a goal that `current` does not cover, the transcript's own latest statement stands in.
    pub(super) fn standings(&self, items: &Range<u32>, current: &[Current]) -> Vec<Standing> {
        let mut goals: Vec<_> = current.iter().map(|goal| (&goal.goal_id, goal.basis, &goal.requirements)).collect();
        for (goal_id, requirements) in &self.stated {
            if !current.iter().any(|goal| goal.goal_id == *goal_id || goal_id.is_none()) {
                goals.push((goal_id, Basis::Transcript, requirements));
            }
        }
        let is_doubted = !self.doubts(items).is_empty();
        let mut standings = Vec::new();
        for (goal_id, basis, requirements) in goals {
            for requirement in requirements {
                let mut standing = Standing {
                    goal_id: goal_id.clone(),
                    requirement: requirement.clone(),
                    basis,
                    status: Status::Unknown,
                    evidence: None,
                    held_text: None,
                    origin: None,
                };
                if let Some(wording) = self.wordings.get(goal_id.as_ref(), requirement) {
                    let (status, item, held_text) = self.judge(wording, items, is_doubted);
                    standing.evidence = item.map(|item| (item, self.transcript.items[item as usize].at));
                    (standing.status, standing.held_text, standing.origin) = (status, held_text, self.origin(wording));
                }
                standings.push(standing);
            }
        }
        standings
    }

    fn judge(&self, wording: &Wording, items: &Range<u32>, is_doubted: bool) -> (Status, Option<u32>, Option<Name>) {
        // A broken line may have been a compaction, so only what follows it is sure to be held.
        let sure = self.last_broken_line(items).map_or(items.start, |(before, _)| before.max(items.start))..items.end;
        if let Some(item) = wording.last_sighting_in(&sure) {
            return (Status::InWindow, Some(item), None);
        }
        if is_doubted {
            return (Status::Unknown, wording.last_sighting_in(&(0..items.end)), None);
        }
        let held_others =
            self.other_wordings(wording).filter_map(|other| Some((other.last_sighting_in(items)?, other)));
        if let Some((item, other)) = held_others.max_by_key(|(item, _)| *item) {
            return (Status::Outdated, Some(item), Some(other.requirement.text.clone()));
        }
        // A packet lists every requirement, so one that was known by then and is not in it was in its gap.
        let blind_cut = last_in(&self.blind_cuts, items);
        let was_known = |cut: &u32| wording.first_item().is_some_and(|first| first < *cut);
        if let Some(item) = last_in(&wording.losses, items).max(blind_cut.filter(was_known)) {
            return (Status::Cut, Some(item), None);
        }
        let so_far = 0..items.end;
        if let Some(item) = wording.last_sighting_in(&so_far) {
            return (Status::Compacted, Some(item), None);
        }
        if let Some(item) = last_in(&wording.losses, &so_far) {
            return (Status::Cut, Some(item), None);
        }
        if blind_cut.is_some()
            || self.lacks_parent
            || self.broken_lines.first().is_some_and(|(before, _)| *before <= items.end)
        {
            return (Status::Unknown, blind_cut, None);
        }
        (Status::NotRead, None, None)
    }

    fn other_wordings<'a>(&'a self, of: &'a Wording) -> impl Iterator<Item = &'a Wording> {
        self.wordings.all.iter().filter(move |other| {
            let is_of_the_goal = other.goal_id == of.goal_id || other.goal_id.is_none();
            is_of_the_goal && other.requirement.id == of.requirement.id && other.requirement.text != of.requirement.text
        })
    }

    fn origin(&self, wording: &Wording) -> Option<Origin> {
        let first = wording.first_item()?;
        let (number, turn) = self.turn_of(first)?;
        let is_rewording = self.other_wordings(wording).any(|other| other.first_item().is_some_and(|it| it < first));
        Some(Origin { number, turn: turn.clone(), is_rewording })
    }
}
