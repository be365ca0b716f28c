//! What happened in one goal, agent or session: its turns, with their guard calls under them.

use std::sync::Arc;

use jiff::Timestamp;

use super::activity::{Activity, Scope};
use super::session::{agent_name, goal_and_agent};
use super::{Cell, Column, Row, Tone, dotted, plain, response};
use crate::diagnose::NewEpoch;
use crate::model::{Measure, Mode, Model, Outcome, Response, Turn};
use crate::text::{self, Size, grouped};
use crate::view;

const BAR_CELLS: usize = 10;

#[derive(Clone, Debug)]
pub enum Entry {
    /// LoopX started afresh before the response below.
    Reset(Box<NewEpoch>),
    /// With its last guard call. If it has several, they follow.
    Turn { turn: Arc<Turn>, last_call: Arc<Response>, has_calls_below: bool },
    /// Numbered from 1 within its turn.
    Call(usize, Arc<Response>),
    /// A response that belongs to no turn.
    Alone(Arc<Response>),
}

/// The cells of a row, by name.
#[derive(Default)]
struct Cells {
    outcome: Option<Cell>,
    todo: Option<Cell>,
    sent: Option<Mode>,
    offered: Option<u64>,
    share: Vec<Cell>,
    received: Option<u64>,
    tokens: Option<Cell>,
    took: Option<Cell>,
    model: Option<Cell>,
    why: Vec<Cell>,
}

/// What varies is given up last: how it was sent where there can be deltas, and otherwise what the turn was for.
pub fn columns(activity: &Activity) -> [Column; 13] {
    let rank = |with_deltas, without| if activity.always_whole.is_none() { with_deltas } else { without };
    [
        Column::text("when", 0),
        Column::text("who", 1).cut_to(12),
        Column::text("turn", rank(6, 9)).cut_to(10),
        Column::text("outcome", rank(2, 0)),
        Column::text("Todo", rank(4, 1)).cut_to(18),
        Column::text("sent", rank(0, 8)),
        Column::number("offered", rank(0, 3)),
        Column::text("of full", 3),
        Column::number("received", rank(8, 4)),
        Column::number("tokens in", rank(5, 2)),
        Column::number("took", rank(7, 5)),
        Column::text("model", rank(9, 6)).cut_to(14),
        Column::text("why", 0).cut_to(28),
    ]
}

/// Oldest first.
pub fn entries(activity: &Activity, model: &Model) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(activity.responses.len());
    let reset = |response: &Response| {
        let epoch = if activity.sessions.len() == 1 { NewEpoch::before(&model.step(response)) } else { None };
        epoch.map(|epoch| Entry::Reset(Box::new(epoch)))
    };
    for (turn, calls) in activity.calls_by_turn(model) {
        let (first, last_call) = (calls[0], calls[calls.len() - 1].clone());
        entries.extend(reset(first));
        entries.push(match turn {
            Some(turn) => Entry::Turn { turn: turn.clone(), last_call, has_calls_below: calls.len() > 1 },
            None => Entry::Alone(last_call),
        });
        if calls.len() > 1 {
            entries.push(Entry::Call(1, first.clone()));
        }
        for (at, &call) in calls.iter().enumerate().skip(1) {
            entries.extend(reset(call));
            entries.push(Entry::Call(at + 1, call.clone()));
        }
    }
    entries
}

impl Entry {
    pub fn response(&self) -> Option<&Arc<Response>> {
        match self {
            Self::Reset(_) => None,
            Self::Turn { last_call: response, .. } | Self::Call(_, response) | Self::Alone(response) => Some(response),
        }
    }

    pub fn turn(&self) -> Option<&Arc<Turn>> {
        if let Self::Turn { turn, .. } = self { Some(turn) } else { None }
    }

    /// The response, unless another row speaks for it.
    pub fn own_response(&self) -> Option<&Arc<Response>> {
        if matches!(self, Self::Turn { has_calls_below: true, .. }) { None } else { self.response() }
    }

    pub fn is_selectable(&self) -> bool {
        !matches!(self, Self::Reset(_))
    }

    /// Whether the two stand for the same thing, perhaps as of different models.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self.turn(), other.turn()) {
            (Some(ours), Some(theirs)) => ours.id == theirs.id,
            (None, None) => self.response().zip(other.response()).is_some_and(|(ours, theirs)| ours.id == theirs.id),
            _ => false,
        }
    }

    /// Whether something went wrong in it.
    pub fn is_problem(&self, now: Timestamp) -> bool {
        self.turn().is_some_and(|turn| view::turn::is_problem(turn.outcome(now)))
            || self.own_response().is_some_and(|it| it.mode == Mode::Error || !it.problems.is_empty())
    }

    /// `None` for a rule across the table. `when` spells a time.
    pub fn row(
        &self,
        activity: &Activity,
        model: &Model,
        now: Timestamp,
        when: fn(Timestamp) -> String,
    ) -> Option<Row> {
        let response = self.response()?;
        let mut cells = self.own_response().map(|own| Cells::of_call(own, activity, model)).unwrap_or_default();
        let (mut at, mut names) = (response.at, [None, None]);
        match self {
            Self::Call(number, _) => cells.outcome = Some(Tone::Dim.of(format_args!("└ call {number}"))),
            _ => {
                let id = response.turn_instance_id.as_deref().map(|id| plain(text::clip_start(id, 20)));
                names = [who(response, activity, model), id];
            }
        }
        if matches!(self, Self::Alone(_)) && !activity.turns.is_empty() {
            cells.outcome = Some(Tone::Dim.of("  no turn"));
        }
        if let Self::Turn { turn, has_calls_below, .. } = self {
            cells.add_turn(turn, now);
            if *has_calls_below {
                (at, cells.sent, cells.offered) = (turn.at, turn.mode(), turn.offered_bytes());
            }
        }
        let size = |bytes: Option<u64>| Vec::from_iter(bytes.map(|bytes| plain(Size(bytes))));
        let [who, id] = names.map(Vec::from_iter);
        let is_at_its_turn =
            matches!(self, Self::Call(..)) && model.turn_of(response).is_some_and(|it| when(it.at) == when(at));
        let mut row = vec![
            if is_at_its_turn { Vec::new() } else { vec![Tone::Dim.of(when(at))] },
            who,
            id,
            Vec::from_iter(cells.outcome),
            Vec::from_iter(cells.todo),
            if activity.always_whole.is_some() { Vec::new() } else { Vec::from_iter(cells.sent.map(response::mode)) },
            size(cells.offered),
            cells.share,
            size(cells.received),
            Vec::from_iter(cells.tokens),
            Vec::from_iter(cells.took),
            Vec::from_iter(cells.model),
            dotted(cells.why),
        ];
        if matches!(self, Self::Call(..)) {
            row.iter_mut().flatten().filter(|cell| cell.tone == Tone::Plain).for_each(|cell| cell.tone = Tone::Dim);
        }
        Some(row)
    }
}

impl Cells {
    fn of_call(response: &Response, activity: &Activity, model: &Model) -> Self {
        let call = if response.mode == Mode::Inline { response.call.as_ref() } else { None };
        Self {
            sent: Some(response.mode),
            offered: response.offered_bytes(),
            share: if activity.deltas > 0 { share(response) } else { Vec::new() },
            received: call.map(|call| call.received_bytes),
            why: response::remarks(response, activity.always_whole.as_ref(), model),
            ..Self::default()
        }
    }

    fn add_turn(&mut self, turn: &Turn, now: Timestamp) {
        let outcome = turn.outcome(now);
        if outcome != Outcome::Unknown {
            self.outcome = Some(view::turn::outcome(outcome));
        }
        self.todo = turn.todo().map(plain);
        self.received = turn.received_bytes();
        self.tokens = turn.tokens().map(|tokens| plain(grouped(tokens.input)));
        self.took = Measure::Seconds.of(turn).map(|took| plain(view::turn::amount(Measure::Seconds, took)));
        self.model = turn.model().map(|model| Tone::Dim.of(model));
        let place = if view::turn::is_problem(outcome) { 0 } else { self.why.len() };
        self.why.splice(place..place, turn.reason(now).map(plain));
    }
}

pub fn reset_in_words(epoch: &NewEpoch) -> String {
    let trigger = epoch.reset.as_ref().map(|reset| format!("{reset} · ")).unwrap_or_default();
    format!("{trigger}LoopX starts afresh")
}

fn who(response: &Response, activity: &Activity, model: &Model) -> Option<Cell> {
    if !activity.has_several_agents {
        return None;
    }
    let (goal, agent) = (response.goal_id.as_deref(), response.agent_id.as_deref());
    Some(match activity.scope {
        Scope::Goal(_) => plain(agent_name(agent)),
        _ => plain(goal_and_agent(goal, agent, model)),
    })
}

/// What was offered against the full view, as a line: blocks of equal length would merge into a slab.
fn share(response: &Response) -> Vec<Cell> {
    let Some((offered, full)) = response.offered_bytes().zip(response.full_bytes()) else { return Vec::new() };
    let filled = (offered.min(full) as f64 / full.max(1) as f64 * BAR_CELLS as f64).ceil() as usize;
    vec![response::mode(response.mode).tone.of("━".repeat(filled)), Tone::Dim.of("┄".repeat(BAR_CELLS - filled))]
}
