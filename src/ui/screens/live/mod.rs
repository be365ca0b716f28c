//! The Live screen: what is happening now, as sentences.

mod detail;
mod draw;
mod feed;

use std::sync::Arc;

use feed::Feed;
use jiff::Timestamp;
use ratatui::layout::Rect;

use super::capture::Opening;
use super::explain::Link;
use super::sessions::Sessions;
use crate::live::{self, Event, EventKind};
use crate::model::Response;
use crate::ui::canvas::Canvas;
use crate::ui::jobs::Slot;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::overlay::Typed;
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};
use crate::ui::shell::Shell;
use crate::ui::theme::Role;
use crate::ui::widgets::DetailPane;
use crate::view::json::EventJson;

/// How many recorded events are fetched to stand before this run's.
const EARLIER: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Open,
    Journal,
    Session,
    Pause,
    Resume,
    Follow,
    Filter,
    Copy,
    OtherPane,
}

#[derive(Default)]
pub struct Live {
    feed: Feed,
    filter: String,
    detail: DetailPane<Link>,
    is_in_detail: bool,
    has_recalled: bool,
}

impl Live {
    /// Takes in an event, whichever screen is in view.
    pub fn record(&mut self, event: Event) {
        self.feed.push(event);
    }

    fn set_filter(&mut self, text: String) {
        self.feed.set_filter(&text);
        self.filter = text;
    }

    /// The capture of a response, the journal of a session's event, or the screen of a setting.
    fn open(&mut self, event: &Event, shell: &mut Shell) {
        if self.is_in_detail
            && let Some(link) = self.detail.selected()
        {
            link.clone().follow(shell);
        } else if event.response_id.is_some() {
            match current_row(event, shell).as_ref().and_then(Opening::of_response) {
                Some(opening) => shell.open(opening),
                None => {
                    shell.say(Role::Warning, "! Its capture is gone. The Sessions screen shows what is remembered.")
                }
            }
        } else if let Some(opening) = detail::journal_opening(event) {
            shell.open(opening);
        } else if event.kind == EventKind::RequirementsCompacted {
            shell.shared.selection.set(event.session, None);
            shell.go(Tab::Window);
        } else {
            shell.go(if event.kind == EventKind::PreferenceChanged { Tab::Preference } else { Tab::Sessions });
        }
    }
}

/// The event's response as it stands now: its capture may have been pruned since.
fn current_row(event: &Event, shell: &Shell) -> Option<Arc<Response>> {
    let mut rows = shell.shared.model.iter().flat_map(|model| model.responses());
    rows.find(|row| event.response_id.as_deref() == Some(&row.id.to_string())).or(event.response.as_ref()).cloned()
}

impl Screen for Live {
    type Action = Action;

    const TAB: Tab = Tab::Live;
    const BINDINGS: &[Binding<Action>] = &[
        bind(Action::Open, "open", "enter", "open", "Open the capture, or what changed"),
        bind(Action::Journal, "journal", "d", "before/after", "Open the journal's before and after"),
        bind(Action::Pause, "pause", "space", "pause", "Hold new events back"),
        bind(Action::Resume, "resume", "space", "resume", "Show the events that were held back"),
        bind(Action::Follow, "follow", "F", "follow", "Keep the cursor on the newest event"),
        bind(Action::Filter, "filter", "/", "filter", "Filter by session, goal or words"),
        bind(Action::Session, "session", "i", "session", "Show it on the Sessions screen"),
        bind(Action::Copy, "copy", "y", "", "Copy the event as JSON"),
        bind(Action::OtherPane, "next-pane", "tab", "", "The other pane"),
    ];

    fn offers(&self, action: Action) -> bool {
        let event = self.feed.selected();
        match action {
            Action::Open | Action::Copy | Action::OtherPane => event.is_some(),
            Action::Journal => event.is_some_and(|event| event.journal.is_some()),
            Action::Session => event.is_some_and(|event| event.session.is_some() || event.response_id.is_some()),
            Action::Pause => self.feed.waiting().is_none(),
            Action::Resume => self.feed.waiting().is_some(),
            Action::Follow => !self.feed.is_following(),
            Action::Filter => true,
        }
    }

    fn why_not(&self, action: Action) -> &'static str {
        match action {
            Action::Follow => "the cursor already follows the newest event",
            _ if self.feed.selected().is_none() => "there is no event yet",
            Action::Journal => "the selected event changed no session journal",
            _ => "the selected event is about no session",
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        match (action, self.feed.selected().cloned()) {
            (Action::Pause | Action::Resume, _) => self.feed.toggle_pause(),
            (Action::Follow, _) => {
                self.is_in_detail = false;
                self.feed.follow();
            }
            (Action::Filter, _) => shell.ask("Filter", &self.filter, |live: &mut Self, typed: Typed, _| {
                live.is_in_detail = false;
                live.set_filter(typed.into_text());
            }),
            (_, None) => {}
            (Action::Open, Some(event)) => self.open(&event, shell),
            (Action::Journal, Some(event)) => {
                if let Some(opening) = detail::journal_opening(&event) {
                    shell.open(opening);
                }
            }
            (Action::Session, Some(event)) => {
                let (response, session) = (current_row(&event, shell).map(|row| row.id.clone()), event.session);
                shell.go_with(move |sessions: &mut Sessions, shell| sessions.reveal(response.as_ref(), session, shell));
            }
            (Action::Copy, Some(event)) => match serde_json::to_string(&EventJson::of(&event)) {
                Ok(line) => shell.copy("the event", line),
                Err(error) => shell.fail(error),
            },
            (Action::OtherPane, Some(_)) => {
                self.is_in_detail = !self.is_in_detail;
                self.feed.stop_following();
            }
        }
    }

    fn motion(&mut self, motion: Motion, _: &mut Shell) -> bool {
        if self.is_in_detail {
            return self.detail.motion(motion);
        }
        let has_moved = self.feed.list.motion(motion);
        if !matches!(motion, Motion::Left | Motion::Right) {
            self.feed.moved();
        }
        has_moved
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        self.is_in_detail = !self.feed.list.mouse(mouse) && self.detail.mouse(mouse);
        if self.is_in_detail {
            self.feed.stop_following()
        } else {
            self.feed.moved()
        }
        if mouse.gesture == Gesture::DoubleClick {
            self.act(Action::Open, shell);
        }
    }

    fn back(&mut self, _: &mut Shell) -> bool {
        if std::mem::take(&mut self.is_in_detail) {
            return true;
        }
        let was_filtered = !self.filter.is_empty();
        self.set_filter(String::new());
        was_filtered
    }

    fn refresh(&mut self, shell: &mut Shell) {
        if std::mem::replace(&mut self.has_recalled, true) {
            return;
        }
        let (history, places) = (shell.shared.history.clone(), shell.shared.places.clone());
        let began = self.feed.began().unwrap_or_else(Timestamp::now);
        // The history also holds this run's events, and the start of every other run.
        let is_earlier = move |event: &Event| event.at < began && event.kind != EventKind::Ready;
        let recall = move |_: &_| live::recorded(&history, &places, EARLIER).into_iter().filter(is_earlier).collect();
        shell.spawn(Slot::quiet("earlier"), recall, |live: &mut Self, events, _| live.feed.prepend(events));
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.draw_panes(canvas, area);
    }
}
