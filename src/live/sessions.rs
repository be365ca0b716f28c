//! Says what a changed session means: a compaction took its requirements, or its next baseline is lost.

use std::sync::Arc;

use super::event::{Event, EventKind, Level};
use crate::model::{BaselineState, Model, Session};
use crate::text::counted;

pub(super) struct Change<'a> {
    before: Option<&'a Session>,
    session: &'a Session,
}

/// The sessions of `model` that are new, or differ from those of `before`.
pub(super) fn changed<'a>(before: &'a Model, model: &'a Model) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    for session in &model.sessions {
        let old = before.session(session.key);
        if old.is_none_or(|old| !Arc::ptr_eq(old, session)) {
            changes.push(Change { before: old.map(Arc::as_ref), session });
        }
    }
    changes
}

impl Change<'_> {
    /// What `fact` says of the session, unless it said so before.
    fn news<T: PartialEq>(&self, fact: impl Fn(&Session) -> Option<T>) -> Option<T> {
        fact(self.session).filter(|now| self.before.and_then(&fact).as_ref() != Some(now))
    }

    pub fn compaction(&self, model: &Model) -> Option<Event> {
        let (session, record) = (self.session, self.news(latest_compaction)?);
        let requirements = match session.goal_id.as_ref().and_then(|goal| model.requirements(goal)) {
            Some([]) => return None,
            Some(all) => counted(all.len(), "requirement"),
            None => "any requirements".to_owned(),
        };
        // Only the text of the summary could say more, and facts hold none.
        let text =
            format!("{} compacted: {requirements} left the window, unless the summary kept them", session.host());
        let event = Event::new(EventKind::RequirementsCompacted, Level::Routine, text);
        Some(Event { session: Some(session.key), identity: format!("{} {record}", *session.key), ..event })
    }

    pub fn lost_baseline(&self) -> Option<Event> {
        let (loss, view) = (self.news(baseline_loss)?, self.session.next_baseline()?);
        let text = format!("baseline {loss}: next response will be full");
        let event = Event::new(EventKind::BaselineLost, Level::Warning, text);
        Some(Event { session: Some(self.session.key), identity: format!("{} {loss}", view.path.display()), ..event })
    }
}

/// The record of its latest compaction that dropped a packet. Two with no guard call between them count as the first.
fn latest_compaction(session: &Session) -> Option<u64> {
    let transcript = session.transcript()?;
    let last = transcript.content.compactions().last()?.record;
    let guards = &transcript.calls.guards;
    let dropped = guards[..guards.partition_point(|guard| guard.record < last)].last()?;
    transcript.content.compactions().map(|mark| mark.record).find(|record| *record > dropped.record)
}

fn baseline_loss(session: &Session) -> Option<&'static str> {
    match session.baselines.next.as_ref()? {
        BaselineState::Missing => Some("deleted"),
        BaselineState::Changed { .. } => Some("changed"),
        BaselineState::Unsafe(_) => Some("no longer private"),
        BaselineState::Intact | BaselineState::NotRecorded | BaselineState::Unreadable => None,
    }
}
