//! Turns what a scan found into events, in the order in which things happened.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashSet;

use super::event::{Event, EventKind, Level};
use super::journals::Journals;
use super::responses::Responses;
use super::sessions;
use super::turns::Turns;
use crate::history::RootId;
use crate::loopx::root::Places;
use crate::model::{Machine, Model};
use crate::scan::Update;
use crate::scan::history_roots;

pub(super) struct EventBuilder {
    pub responses: Responses,
    pub turns: Turns,
    /// As of the last look.
    pub model: Arc<Model>,
    journals: Journals,
    pub roots: Vec<(PathBuf, RootId)>,
}

impl EventBuilder {
    /// One for whom `model` is no news.
    pub fn of(model: &Arc<Model>) -> Self {
        Self {
            responses: Responses::of(model),
            turns: Turns::of(model, jiff::Timestamp::now()),
            model: model.clone(),
            journals: Journals::of(model),
            roots: history_roots(&model.machine.places),
        }
    }

    /// `now` is a moment before the scan began.
    pub fn build(&mut self, update: &Update, now: Instant) -> Vec<Event> {
        let model = &update.model;
        let mut events = self.root_events(&model.machine.places);
        events.extend(self.preference_event(&model.machine));
        let journals: Vec<_> = update.journals.iter().flat_map(|change| self.journals.events(change)).collect();
        let responses = self.responses.finished(&update.changed, model, now);
        // One scan can find a response and the reset after it, or a reset and the response after that.
        let ended: HashSet<_> =
            journals.iter().filter_map(|it| it.journal.as_ref()?.before.as_ref()?.context_epoch.as_deref()).collect();
        let (earlier, later): (Vec<_>, Vec<_>) = responses.into_iter().partition(|event| {
            let binding = event.response.as_ref().and_then(|row| row.binding.as_ref());
            binding.is_some_and(|binding| ended.contains(&*binding.context_epoch))
        });
        let before = std::mem::replace(&mut self.model, model.clone());
        let changed = sessions::changed(&before, model);
        events.extend(earlier.into_iter().chain(journals));
        events.extend(changed.iter().filter_map(|change| change.compaction(model)));
        events.extend(later);
        events.extend(changed.iter().filter_map(sessions::Change::lost_baseline));
        events.extend(self.turns.events(model, jiff::Timestamp::now()));
        for event in &mut events {
            event.at = jiff::Timestamp::now();
            self.name_session(event, model);
        }
        events
    }

    /// Names the event's session, and gives a response its journal.
    fn name_session(&mut self, event: &mut Event, model: &Model) {
        let Some(key) = event.session else { return };
        let Some(session) = model.session(key) else {
            event.subject = event.session_id.as_deref().map_or_else(|| key.short(), str::to_owned);
            return;
        };
        event.session_id = event.session_id.take().or_else(|| session.id.clone());
        event.subject = match event.subject.as_str() {
            "" => session.title(),
            names => format!("{names} · {}", session.short_id()),
        };
        let capture = event.response.as_ref().and_then(|row| row.capture());
        if let Some((directory, capture)) = session.directory.as_ref().zip(capture) {
            event.journal = self.journals.around(&directory.path, capture);
        }
    }

    fn root_events(&mut self, places: &Places) -> Vec<Event> {
        let before = std::mem::replace(&mut self.roots, history_roots(places));
        let mut events = Vec::new();
        for (path, _) in before.iter().filter(|root| !self.roots.contains(root)) {
            self.responses.abandon_under(path);
            self.journals.forget_under(path);
            let text = format!("{} is gone", places.home.abbreviate(path));
            events.push(Event::new(EventKind::RootChanged, Level::Warning, text));
        }
        for (path, _) in self.roots.iter().filter(|root| !before.contains(root)) {
            self.responses.forget_under(path);
            let text = format!("{} appeared", places.home.abbreviate(path));
            let event = Event::new(EventKind::RootChanged, Level::Routine, text);
            events.push(Event { identity: path.display().to_string(), ..event });
        }
        events
    }

    fn preference_event(&self, machine: &Machine) -> Option<Event> {
        let (before, now) = (&self.model.machine.preference, &machine.preference);
        if (now.written, &now.problem) == (before.written, &before.problem) {
            return None;
        }
        let what = match &now.saved {
            same if *same == before.saved => "machine configuration changed, with the same preference".to_owned(),
            value if value.is_entry() => format!("preference saved: {value}"),
            _ => "preference removed".to_owned(),
        };
        let (level, text) = match &now.problem {
            Some(problem) => (Level::Fault, problem.clone()),
            None if now.is_delta_off() => (Level::Warning, format!("{what}; no more deltas")),
            None => (Level::Routine, format!("{what}; each session's next response will be full")),
        };
        let event = Event::new(EventKind::PreferenceChanged, level, text);
        Some(Event { identity: now.written.unwrap_or(event.at).to_string(), ..event })
    }
}
