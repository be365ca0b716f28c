//! Turns what a scan found into events, in the order in which things happened.

use std::path::PathBuf;
use std::time::Instant;

use foldhash::HashSet;

use super::event::{Event, Kind, Level, grounds};
use super::journals::Journals;
use super::responses::Responses;
use crate::history::RootId;
use crate::loopx::preference::Store;
use crate::loopx::root::Places;
use crate::timeline::{Preference, Setting, Timeline, Update};

pub(super) struct Narrator {
    pub responses: Responses,
    journals: Journals,
    roots: Vec<(PathBuf, RootId)>,
    preference: Preference,
    /// The saved preference in words.
    saved: Option<String>,
}

fn roots(places: &Places) -> Vec<(PathBuf, RootId)> {
    grounds(places).map(|(path, id)| (path.to_owned(), id)).collect()
}

fn saved(places: &Places) -> Option<String> {
    places.root().map(|root| Store::of(root).saved()).filter(|saved| saved.is_entry()).map(|saved| saved.to_string())
}

impl Narrator {
    /// One for whom `timeline` is no news.
    pub fn of(timeline: &Timeline) -> Self {
        let Setting { places, preference, .. } = &*timeline.setting;
        Self {
            responses: Responses::of(timeline),
            journals: Journals::of(timeline),
            roots: roots(places),
            preference: preference.clone(),
            saved: saved(places),
        }
    }

    /// `now` is a moment before the scan began.
    pub fn hear(&mut self, update: &Update, now: Instant) -> Vec<Event> {
        let timeline = &update.timeline;
        let mut events = self.hear_roots(&timeline.setting.places);
        events.extend(self.hear_preference(&timeline.setting));
        let journals: Vec<_> = update.journals.iter().flat_map(|change| self.journals.hear(change)).collect();
        let responses = self.responses.hear(&update.changed, timeline, now);
        // One scan can find a response and the reset after it, or a reset and the response after that.
        let ended: HashSet<_> =
            journals.iter().filter_map(|it| it.journal.as_ref()?.before.as_ref()?.context_epoch.as_deref()).collect();
        let (earlier, later): (Vec<_>, Vec<_>) = responses.into_iter().partition(|event| {
            let binding = event.delivery.as_ref().and_then(|row| row.binding.as_ref());
            binding.is_some_and(|binding| ended.contains(binding.context_epoch.as_str()))
        });
        events.extend(earlier.into_iter().chain(journals).chain(later));
        for event in &mut events {
            event.at = jiff::Timestamp::now();
            self.introduce(event, timeline);
        }
        events
    }

    /// Names the event's session, and gives a response its journal.
    fn introduce(&mut self, event: &mut Event, timeline: &Timeline) {
        let Some(key) = event.session else { return };
        let Some(session) = timeline.session(key) else {
            event.subject = event.session_id.as_deref().map_or_else(|| key.short(), str::to_owned);
            return;
        };
        event.session_id = event.session_id.take().or_else(|| session.id.clone());
        event.subject = match event.subject.as_str() {
            "" => session.title(),
            names => format!("{names} · {}", session.short_id()),
        };
        let capture = event.delivery.as_ref().and_then(|row| row.capture.as_ref());
        if let Some((directory, capture)) = session.directory.as_ref().zip(capture) {
            event.journal = self.journals.around(&directory.path, capture);
        }
    }

    fn hear_roots(&mut self, places: &Places) -> Vec<Event> {
        let before = std::mem::replace(&mut self.roots, roots(places));
        let mut events = Vec::new();
        for (path, _) in before.iter().filter(|root| !self.roots.contains(root)) {
            self.responses.abandon_under(path);
            self.journals.forget_under(path);
            let text = format!("{} is gone", places.home.abbreviate(path));
            events.push(Event::new(Kind::RootChanged, Level::Warning, text));
        }
        for (path, _) in self.roots.iter().filter(|root| !before.contains(root)) {
            self.responses.forget_under(path);
            let text = format!("{} appeared", places.home.abbreviate(path));
            let event = Event::new(Kind::RootChanged, Level::Routine, text);
            events.push(Event { identity: path.display().to_string(), ..event });
        }
        events
    }

    fn hear_preference(&mut self, setting: &Setting) -> Option<Event> {
        let now = &setting.preference;
        if (now.written, &now.problem) == (self.preference.written, &self.preference.problem) {
            return None;
        }
        self.preference = now.clone();
        let before = std::mem::replace(&mut self.saved, saved(&setting.places));
        let what = match &self.saved {
            same if *same == before => "machine configuration changed, with the same preference".to_owned(),
            Some(value) => format!("preference saved: {value}"),
            None => "preference removed".to_owned(),
        };
        let (level, text) = match &now.problem {
            Some(problem) => (Level::Fault, problem.clone()),
            None if now.is_delta_off => (Level::Warning, format!("{what}; no more deltas")),
            None => (Level::Routine, format!("{what}; each session's next response will be full")),
        };
        let event = Event::new(Kind::PreferenceChanged, level, text);
        Some(Event { identity: now.written.unwrap_or(event.at).to_string(), ..event })
    }
}
