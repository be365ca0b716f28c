//! Says when the file that a session's next delta would build on is lost.

use foldhash::HashMap;

use super::event::{Event, EventKind, Level};
use crate::model::{BaselineState, Model, Session, SessionKey};

/// The sessions whose next baseline was lost at the last look, and how.
pub(super) struct Baselines(HashMap<SessionKey, &'static str>);

impl Baselines {
    pub fn of(model: &Model) -> Self {
        Self(model.sessions.iter().filter_map(|session| Some((session.key, loss(session)?))).collect())
    }

    pub fn events(&mut self, model: &Model) -> Vec<Event> {
        let before = std::mem::replace(self, Self::of(model));
        let mut events = Vec::new();
        for (key, loss) in self.0.iter().filter(|(key, loss)| before.0.get(key) != Some(loss)) {
            let Some(view) = model.session(*key).and_then(|session| session.next_baseline()) else { continue };
            let text = format!("baseline {loss}: next response will be full");
            let event = Event::new(EventKind::BaselineLost, Level::Warning, text);
            events.push(Event { session: Some(*key), identity: format!("{} {loss}", view.path.display()), ..event });
        }
        events
    }
}

fn loss(session: &Session) -> Option<&'static str> {
    match session.baselines.next.as_ref()? {
        BaselineState::Missing => Some("deleted"),
        BaselineState::Changed { .. } => Some("changed"),
        BaselineState::Unsafe(_) => Some("no longer private"),
        BaselineState::Intact | BaselineState::NotRecorded | BaselineState::Unreadable => None,
    }
}
