//! Says when a compaction takes a goal's requirements out of the model's window.

use foldhash::HashMap;

use super::event::{Event, EventKind, Level};
use crate::model::{Model, Session, SessionKey};
use crate::text::counted;

/// For each session, the record of its latest compaction that dropped a packet.
pub(super) struct Compactions(HashMap<SessionKey, u64>);

impl Compactions {
    pub fn of(model: &Model) -> Self {
        Self(model.sessions.iter().filter_map(|session| Some((session.key, latest(session)?))).collect())
    }

    pub fn events(&mut self, model: &Model) -> Vec<Event> {
        let before = std::mem::replace(self, Self::of(model));
        let mut events = Vec::new();
        for (key, record) in self.0.iter().filter(|(key, record)| before.0.get(key) != Some(record)) {
            let Some(session) = model.session(*key) else { continue };
            let requirements = match session.goal_id.as_ref().and_then(|goal| model.requirements(goal)) {
                Some([]) => continue,
                Some(all) => counted(all.len(), "requirement"),
                None => "any requirements".to_owned(),
            };
            // Only the text of the summary could say more, and facts hold none.
            let text =
                format!("{} compacted: {requirements} left the window, unless the summary kept them", session.host());
            let event = Event::new(EventKind::RequirementsCompacted, Level::Routine, text);
            events.push(Event { session: Some(*key), identity: format!("{} {record}", **key), ..event });
        }
        events
    }
}

/// Two compactions with no guard call between them count as the first.
fn latest(session: &Session) -> Option<u64> {
    let transcript = session.transcript()?;
    let last = transcript.content.compactions().last()?.record;
    let guards = &transcript.calls.guards;
    let dropped = guards[..guards.partition_point(|guard| guard.record < last)].last()?;
    transcript.content.compactions().map(|mark| mark.record).find(|record| *record > dropped.record)
}
