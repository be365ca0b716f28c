//! The responses of one session in order, each seen beside those before it.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use super::memo::Memo;
use super::{Boundary, Delivery, DeliveryId, Mark, MarkKind, Mode, Session, Setting, Why};
use crate::loopx::delta::Basis;

/// Chooses the cause of a response that was not a delta.
pub type Explain = fn(&Step<'_>) -> Why;

/// What is needed to explain any row.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    /// `None` while rows are still missing, when any cause would be a guess.
    pub explain: Option<Explain>,
    pub setting: &'a Setting,
    pub memo: &'a Memo,
}

/// One response, and the facts around it.
pub struct Step<'a> {
    pub delivery: &'a Delivery,
    /// Its session, certain or likely. Only the header: the lists of rows are empty.
    pub session: Option<&'a Session>,
    pub setting: &'a Setting,
    /// The only response of the session before, if both sessions lasted a single turn.
    pub short_predecessor: Option<&'a Delivery>,
    pub(super) memo: &'a Memo,
    earlier: &'a [Arc<Delivery>],
    links: Links,
}

/// Positions among the earlier rows.
#[derive(Clone, Copy, Debug, Default)]
struct Links {
    previous: Option<usize>,
    anchor: Option<usize>,
    first_unbound: Option<usize>,
}

impl Links {
    fn after(self, at: usize, row: &Delivery) -> Self {
        if row.binding.is_some() {
            Self { previous: Some(at), anchor: Some(at), first_unbound: None }
        } else if row.bound {
            Self { previous: Some(at), first_unbound: None, ..self }
        } else {
            Self { first_unbound: self.first_unbound.or((row.mode == Mode::Full).then_some(at)), ..self }
        }
    }
}

impl<'a> Step<'a> {
    /// The last earlier response in which a journal took part. Its view is this one's baseline.
    pub fn previous(&self) -> Option<&'a Delivery> {
        self.links.previous.map(|at| &*self.earlier[at])
    }

    /// The last earlier response whose binding is known.
    pub fn anchor(&self) -> Option<&'a Delivery> {
        self.links.anchor.map(|at| &*self.earlier[at])
    }

    /// The first unbound full response since [`previous`](Self::previous), not counting this one.
    pub fn first_unbound(&self) -> Option<&'a Delivery> {
        self.links.first_unbound.map(|at| &*self.earlier[at])
    }

    /// The rows after [`previous`](Self::previous), up to this one.
    fn since_previous(&self) -> impl Iterator<Item = &'a Delivery> + use<'a> {
        self.earlier[self.links.previous.map_or(0, |at| at + 1)..].iter().map(|row| &**row).chain([self.delivery])
    }

    /// What the transcript shows since [`previous`](Self::previous).
    pub fn marks(&self) -> Vec<Mark> {
        self.since_previous().filter_map(Delivery::call).flat_map(|call| call.before.iter().copied()).collect()
    }

    pub fn transcript(&self) -> Option<&'a Arc<Path>> {
        self.delivery.call.as_ref().map(|(path, _)| path)
    }

    /// Whether one transcript covers everything since [`previous`](Self::previous), with no line lost.
    pub fn is_witnessed(&self) -> bool {
        let is_sound = |row: &Delivery| {
            row.call.as_ref().is_some_and(|(path, call)| {
                Some(path) == self.transcript() && !call.before.iter().any(|mark| mark.kind == MarkKind::BrokenLine)
            })
        };
        self.previous().is_none_or(|previous| previous.call.is_some()) && self.since_previous().all(is_sound)
    }

    /// Whether an early build made the session, in which only a fully read response is a baseline.
    pub fn is_early_build(&self) -> Option<bool> {
        let in_journal = || self.session?.journal()?.latest.as_ref()?.basis;
        let basis = self.delivery.basis.or_else(|| self.anchor()?.basis).or_else(in_journal);
        let has_required_view = |row: &Delivery| row.original.is_some();
        let is_later = has_required_view(self.delivery) || self.previous().is_some_and(has_required_view);
        basis.map(|basis| basis == Basis::NativeHookAssumption).or(is_later.then_some(false))
    }

    fn boundary(&self) -> Option<Boundary> {
        let (ours, theirs) = (self.delivery.binding.as_ref()?, self.anchor()?.binding.as_ref()?);
        let boundary = || Boundary { epoch: ours.context_epoch.clone(), trigger: Mark::reset_among(&self.marks()) };
        (ours.context_epoch != theirs.context_epoch).then(boundary)
    }
}

impl Surroundings<'_> {
    /// Explains a response that has no session to be seen in.
    pub fn explain_alone(&self, delivery: &Delivery) -> Option<Why> {
        let (setting, memo, links) = (self.setting, self.memo, Links::default());
        self.explain(&Step { delivery, session: None, setting, short_predecessor: None, memo, earlier: &[], links })
    }

    fn explain(&self, step: &Step<'_>) -> Option<Why> {
        self.explain.filter(|_| step.delivery.mode != Mode::Delta).map(|explain| explain(step))
    }
}

#[derive(Debug, Default)]
pub(super) struct Chain {
    pub rows: Vec<Arc<Delivery>>,
    /// Beside each row: whether it has to be explained again.
    stale: Vec<bool>,
    added: Vec<Arc<Delivery>>,
    removed: HashSet<DeliveryId>,
}

impl Chain {
    pub fn add(&mut self, row: Arc<Delivery>) {
        self.added.push(row);
    }

    pub fn remove(&mut self, id: DeliveryId) {
        self.removed.insert(id);
    }

    /// Has the rows that pass `test` explained again. Returns whether there are any.
    pub fn restate(&mut self, test: impl Fn(&Delivery) -> bool) -> bool {
        self.rows.iter().zip(&mut self.stale).filter(|(row, _)| test(row)).map(|(_, stale)| *stale = true).count() > 0
    }

    pub fn restate_first(&mut self) {
        self.stale.iter_mut().take(1).for_each(|stale| *stale = true);
    }

    pub fn has_one_turn(&self) -> bool {
        let ends = self.rows.first().zip(self.rows.last());
        let is_same_turn = |first: &Delivery, last: &Delivery| first.turn_instance_id == last.turn_instance_id;
        ends.is_some_and(|(first, last)| {
            self.rows.len() == 1 || (first.turn_instance_id.is_some() && is_same_turn(first, last))
        })
    }

    /// Applies additions and removals. New responses come last, so only the tail is handled.
    pub fn merge(&mut self) {
        let mut start = self.rows.len();
        let mut sought = self.removed.len();
        let oldest = self.added.iter().map(|row| row.at).min();
        while let Some(row) =
            self.rows[..start].last().filter(|row| sought > 0 || oldest.is_some_and(|at| row.at >= at))
        {
            sought -= usize::from(self.removed.contains(&row.id));
            start -= 1;
        }
        let removed = std::mem::take(&mut self.removed);
        let mut follows_removal = false;
        let kept = self.rows.drain(start..).zip(self.stale.drain(start..)).filter_map(|(row, stale)| {
            let is_removed = removed.contains(&row.id);
            let stale = stale | std::mem::replace(&mut follows_removal, is_removed);
            (!is_removed).then_some((row, stale))
        });
        let mut tail: Vec<_> = kept.chain(std::mem::take(&mut self.added).into_iter().map(|row| (row, true))).collect();
        tail.sort_by(|(a, _), (b, _)| (a.at, a.written_ns, &a.id).cmp(&(b.at, b.written_ns, &b.id)));
        for (row, stale) in tail {
            self.rows.push(row);
            self.stale.push(stale);
        }
    }

    /// Explains the stale rows, and those that look back at one. Returns the rows that changed.
    pub fn explain(
        &mut self,
        session: &Session,
        short_predecessor: Option<&Delivery>,
        around: Surroundings<'_>,
    ) -> Vec<Arc<Delivery>> {
        let Some(first) = self.stale.iter().position(|stale| *stale) else { return Vec::new() };
        let start = self.rows[..first].iter().rposition(|row| row.binding.is_some()).unwrap_or(0);
        let (mut links, mut looks_back, mut due) = (Links::default(), false, Vec::new());
        for (at, row) in self.rows.iter().enumerate().skip(start) {
            if self.stale[at] || looks_back {
                due.push((at, links));
            }
            looks_back = self.stale[at] || (looks_back && row.binding.is_none());
            links = links.after(at, row);
        }
        let explain = |(at, links): (usize, Links)| {
            let (setting, memo, earlier) = (around.setting, around.memo, &self.rows[..at]);
            let step = Step {
                delivery: &self.rows[at],
                session: Some(session),
                setting,
                short_predecessor,
                memo,
                earlier,
                links,
            };
            (at, step.boundary(), around.explain(&step))
        };
        let answers: Vec<_> = due.into_par_iter().map(explain).collect();
        let mut changed = Vec::new();
        for (at, boundary, why) in answers {
            let row = &mut self.rows[at];
            if std::mem::take(&mut self.stale[at]) || row.why != why || row.boundary != boundary {
                let draft = Arc::make_mut(row);
                (draft.boundary, draft.why) = (boundary, why);
                changed.push(row.clone());
            }
        }
        changed
    }
}
