//! Says when a compaction takes a goal's requirements out of the model's window.

use std::sync::Arc;

use foldhash::HashMap;

use super::event::{Event, EventKind, Level};
use crate::model::{Model, Session, SessionKey};
use crate::text::counted;

/// The sessions as they were at the last look.
pub(super) struct Compactions(HashMap<SessionKey, Arc<Session>>);

impl Compactions {
    pub fn of(model: &Model) -> Self {
        Self(model.sessions.iter().map(|session| (session.key, session.clone())).collect())
    }

    pub fn events(&mut self, model: &Model) -> Vec<Event> {
        let Self(earlier) = std::mem::replace(self, Self::of(model));
        let mut events = Vec::new();
        for session in &model.sessions {
            let (key, before) = (session.key, earlier.get(&session.key));
            if before.is_some_and(|before| Arc::ptr_eq(before, session)) {
                continue;
            }
            let Some(record) = latest(session) else { continue };
            if before.and_then(|before| latest(before)) == Some(record) {
                continue;
            }
            let requirements = match session.goal_id.as_ref().and_then(|goal| model.requirements(goal)) {
                Some([]) => continue,
                Some(all) => counted(all.len(), "requirement"),
                None => "any requirements".to_owned(),
            };
            // Only the text of the summary could say more, and facts hold none.
            let text =
                format!("{} compacted: {requirements} left the window, unless the summary kept them", session.host());
            let event = Event::new(EventKind::RequirementsCompacted, Level::Routine, text);
            events.push(Event { session: Some(key), identity: format!("{} {record}", *key), ..event });
        }
        events
    }
}

/// The record of its latest compaction that dropped a packet. Two with no guard call between them count as the first.
fn latest(session: &Session) -> Option<u64> {
    let transcript = session.transcript()?;
    let last = transcript.content.compactions().last()?.record;
    let guards = &transcript.calls.guards;
    let dropped = guards[..guards.partition_point(|guard| guard.record < last)].last()?;
    transcript.content.compactions().map(|mark| mark.record).find(|record| *record > dropped.record)
}
