//! What happened in one goal, agent or session, row by row.

use std::sync::Arc;

use jiff::Timestamp;

use super::activity::{Activity, Scope};
use super::session::{agent_name, goal_and_agent};
use super::{Cell, Column, Row, Tone, dotted, plain, response};
use crate::diagnose::NewEpoch;
use crate::model::{Mode, Model, Response};
use crate::text::{self, Size};

const BAR_CELLS: usize = 10;

pub const COLUMNS: [Column; 7] = [
    Column::text("when", 0),
    Column::text("who", 1).cut_to(12),
    Column::text("turn", 2).cut_to(10),
    Column::text("sent", 0),
    Column::number("offered", 0),
    Column::text("of full", 3),
    Column::text("why", 0).cut_to(24),
];

#[derive(Clone, Debug)]
pub enum Entry {
    /// LoopX started afresh before the response below.
    Reset(Box<NewEpoch>),
    Response(Arc<Response>),
}

/// Oldest first.
pub fn entries(activity: &Activity, model: &Model) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(activity.responses.len());
    for response in &activity.responses {
        if activity.sessions.len() == 1 {
            entries.extend(NewEpoch::before(&model.step(response)).map(|epoch| Entry::Reset(Box::new(epoch))));
        }
        entries.push(Entry::Response(response.clone()));
    }
    entries
}

impl Entry {
    pub fn response(&self) -> Option<&Arc<Response>> {
        match self {
            Self::Reset(_) => None,
            Self::Response(response) => Some(response),
        }
    }

    pub fn is_selectable(&self) -> bool {
        !matches!(self, Self::Reset(_))
    }

    pub fn has_session(&self, model: &Model) -> bool {
        self.response().is_some_and(|response| model.session_of(response).is_some())
    }

    /// Whether the two stand for the same thing, perhaps as of different models.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.response().zip(other.response()).is_some_and(|(ours, theirs)| ours.id == theirs.id)
    }

    /// Whether something went wrong in it.
    pub fn is_problem(&self) -> bool {
        self.response().is_some_and(|it| it.mode == Mode::Error || !it.problems.is_empty() || it.cut().is_some())
    }

    /// `None` for a rule across the table. `when` spells a time.
    pub fn row(&self, activity: &Activity, model: &Model, when: impl Fn(Timestamp) -> String) -> Option<Row> {
        let response = self.response()?;
        let has_modes = activity.always_whole.is_none();
        let mode = (has_modes || response.mode == Mode::Error).then(|| response::mode(response));
        Some(vec![
            vec![Tone::Dim.of(when(response.at))],
            Vec::from_iter(who(response, activity, model)),
            Vec::from_iter(response.turn_instance_id.as_deref().map(|id| plain(text::clip_start(id, 20)))),
            Vec::from_iter(mode),
            Vec::from_iter(response.offered_bytes().map(|bytes| plain(Size(bytes)))),
            if activity.deltas > 0 { share(response) } else { Vec::new() },
            dotted(response::remarks(response, activity.always_whole.as_ref(), model)),
        ])
    }
}

pub fn reset_in_words(epoch: &NewEpoch) -> String {
    let trigger = epoch.reset.as_ref().map(|reset| format!("{reset} · ")).unwrap_or_default();
    format!("{trigger}LoopX starts afresh (epoch {})", text::fit(&epoch.epoch, 8))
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
    vec![response::mode(response).tone.of("━".repeat(filled)), Tone::Dim.of("┄".repeat(BAR_CELLS - filled))]
}
