//! Says when a turn ends: once, and again only if its outcome changes, as when it is settled late.

use std::cmp::Ordering;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::event::{Event, EventKind, Level};
use crate::diagnose::{self, Code, Issue};
use crate::model::{Agent, Model, Name, Outcome, Turn};

/// The turns as they stood at the last look.
pub(super) struct Turns {
    agents: Vec<Arc<Agent>>,
    looked_at: Timestamp,
    /// A turn that ended before this has been forgotten, and is no news if it shows again.
    since: Timestamp,
}

/// What an event says of its turn.
#[derive(Clone, Debug, Serialize)]
pub struct EndedTurn {
    pub goal_id: Name,
    pub agent_id: Option<Name>,
    pub turn_instance_id: Name,
    pub todo_id: Option<Name>,
    pub todo_title: Option<Name>,
    pub outcome: Outcome,
    pub reason: Option<String>,
}

impl Turns {
    /// One for whom what has ended in `model` is no news.
    pub fn of(model: &Model, now: Timestamp) -> Self {
        Self { agents: model.agents.clone(), looked_at: now, since: Timestamp::MIN }
    }

    /// `model` has lost what came before `since`, which changes no outcome.
    pub fn forget_before(&mut self, since: Timestamp, model: &Model) {
        (self.agents, self.since) = (model.agents.clone(), since);
    }

    /// When silence will next end a turn.
    pub fn deadline(&self) -> Option<Timestamp> {
        let open = self.agents.iter().flat_map(|agent| &agent.open);
        open.filter_map(|turn| turn.open_until()).filter(|until| *until > self.looked_at).min()
    }

    /// The turns that have ended since the last look, oldest first.
    pub fn ended<'a>(&self, model: &'a Model, now: Timestamp) -> Vec<(&'a Agent, &'a Arc<Turn>)> {
        let mut ended = Vec::new();
        // Both lists are in order, and most of their agents are the same allocation.
        let order = |before: &&Arc<Agent>, agent: &&Arc<Agent>| {
            if Arc::ptr_eq(before, agent) {
                Ordering::Equal
            } else {
                (&before.goal_id, &before.agent_id).cmp(&(&agent.goal_id, &agent.agent_id))
            }
        };
        for pair in self.agents.iter().merge_join_by(&model.agents, order) {
            let (before, Some(agent)) = pair.left_and_right() else { continue };
            let unchanged = match before {
                Some(before) if Arc::ptr_eq(before, agent) => agent.turns.len(),
                Some(before) => before.turns.iter().zip(&agent.turns).take_while(|(a, b)| Arc::ptr_eq(a, b)).count(),
                None => 0,
            };
            for turn in agent.turns[unchanged..].iter().chain(&agent.open) {
                if !turn.is_over(now) || turn.outcome(now) == Outcome::Unknown {
                    continue;
                }
                let is_news = match before.and_then(|before| before.turn(&turn.id.turn_instance_id, turn.at)) {
                    Some(old) => !old.is_over(self.looked_at) || old.outcome(self.looked_at) != turn.outcome(now),
                    None => turn.last_at >= self.since,
                };
                if is_news {
                    ended.push((&**agent, turn));
                }
            }
        }
        ended.sort_by(|(_, a), (_, b)| a.order().cmp(&b.order()));
        ended.dedup_by(|(_, a), (_, b)| Arc::ptr_eq(a, b));
        ended
    }

    pub fn events(&mut self, model: &Model, now: Timestamp) -> Vec<Event> {
        let events = self.ended(model, now).into_iter().map(|(agent, turn)| event(turn, agent, model, now)).collect();
        (self.agents, self.looked_at) = (model.agents.clone(), now);
        events
    }
}

fn event(turn: &Turn, agent: &Agent, model: &Model, now: Timestamp) -> Event {
    let (id, outcome) = (&turn.id, turn.outcome(now));
    let issue = match outcome {
        Outcome::Failed => Some(Issue::TurnsFailing),
        Outcome::Unsettled | Outcome::Recovery => Some(Issue::TurnUnsettled),
        _ => None,
    };
    let finding = issue.and_then(|issue| {
        let of_agent = diagnose::turn_findings(agent, model, now).into_iter();
        of_agent.filter(|finding| finding.code == Code::Issue(issue)).max_by_key(|finding| finding.severity)
    });
    let todo = turn.todo().map(|todo| format!(" on \"{todo}\"")).unwrap_or_default();
    let reason = turn.reason(now).map(|reason| format!(": {reason}")).unwrap_or_default();
    let text = format!("turn {outcome}{todo}{reason} · {}", id.turn_instance_id);
    let names: Vec<&str> = [&*id.goal_id].into_iter().chain(id.agent_id.as_deref()).collect();
    Event {
        session: turn.session(),
        subject: names.join(" · "),
        response_id: turn.responses.last().map(|response| response.id.to_string().into()),
        identity: format!("{names:?} {} {outcome} {:?}", id.turn_instance_id, turn.run().and_then(|run| run.written)),
        recorded_text: Some(format!("turn {outcome} · {}", id.turn_instance_id)),
        turn: Some(Box::new(EndedTurn {
            goal_id: id.goal_id.clone(),
            agent_id: id.agent_id.clone(),
            turn_instance_id: id.turn_instance_id.clone(),
            todo_id: turn.todo_id.clone(),
            todo_title: turn.todo_title.clone(),
            outcome,
            reason: turn.reason(now).map(str::to_owned),
        })),
        ..Event::new(EventKind::TurnEnded, Level::of(finding.as_ref()), text)
    }
}
