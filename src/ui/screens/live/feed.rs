//! The events in view: those that pass the filter, less those that came during a pause.

use std::collections::VecDeque;
use std::rc::Rc;

use jiff::Timestamp;

use crate::json::search::Query;
use crate::live::Event;
use crate::ui::widgets::List;

/// Past this many events the oldest are dropped. The history keeps more.
const LIMIT: usize = 10_000;

#[derive(Default)]
pub struct Feed {
    events: VecDeque<Rc<Event>>,
    shown: VecDeque<Rc<Event>>,
    /// What has come since the pause began.
    held: Option<VecDeque<Event>>,
    filter: Option<Query>,
    /// The cursor stays on its event, instead of moving to each new one.
    stays_on_event: bool,
    pub list: List,
}

impl Feed {
    pub fn push(&mut self, event: Event) {
        if let Some(held) = &mut self.held {
            held.drain(..held.len().saturating_sub(LIMIT - 1));
            return held.push_back(event);
        }
        let event = Rc::new(event);
        let mut cursor = self.list.selected().unwrap_or(0);
        self.shown.extend(self.passes(&event).then(|| event.clone()));
        self.events.push_back(event);
        if self.events.len() > LIMIT
            && let Some(oldest) = self.events.pop_front()
            && self.shown.pop_front_if(|first| Rc::ptr_eq(first, &oldest)).is_some()
        {
            cursor = cursor.saturating_sub(1);
        }
        self.place(cursor);
    }

    pub fn began(&self) -> Option<Timestamp> {
        self.events.front().map(|event| event.at)
    }

    pub fn prepend(&mut self, earlier: Vec<Event>) {
        earlier.into_iter().rev().for_each(|event| self.events.push_front(Rc::new(event)));
        self.apply_filter();
    }

    pub fn set_filter(&mut self, text: &str) {
        self.filter = Query::filter(text);
        self.apply_filter();
    }

    fn passes(&self, event: &Event) -> bool {
        let texts = [&*event.subject, &event.text, event.session_id.as_deref().unwrap_or_default()];
        self.filter.as_ref().is_none_or(|filter| texts.into_iter().any(|text| filter.is_match(text)))
    }

    fn apply_filter(&mut self) {
        let selected = self.selected().map(|event| event.at);
        self.shown = self.events.iter().filter(|event| self.passes(event)).cloned().collect();
        self.place(self.shown.partition_point(|event| Some(event.at) < selected));
    }

    fn place(&mut self, cursor: usize) {
        let last = self.shown.len().saturating_sub(1);
        self.list.renumber(cursor.min(last), self.shown.len());
        if !self.stays_on_event {
            self.list.select(last);
        }
    }

    pub fn toggle_pause(&mut self) {
        match self.held.take() {
            Some(held) => held.into_iter().for_each(|event| self.push(event)),
            None => self.held = Some(VecDeque::new()),
        }
    }

    pub fn follow(&mut self) {
        self.stays_on_event = false;
        self.place(0);
    }

    pub fn stop_following(&mut self) {
        self.stays_on_event = true;
    }

    /// Call when the user has moved the cursor. On the last event it follows.
    pub fn moved(&mut self) {
        self.stays_on_event = self.newer() > 0;
    }

    pub fn is_following(&self) -> bool {
        !self.stays_on_event
    }

    /// How many events stand below the cursor.
    pub fn newer(&self) -> usize {
        self.list.selected().map_or(0, |cursor| self.shown.len() - cursor - 1)
    }

    /// How many events wait for the pause to end, if there is one.
    pub fn waiting(&self) -> Option<usize> {
        self.held.as_ref().map(VecDeque::len)
    }

    pub fn filter(&self) -> Option<&Query> {
        self.filter.as_ref()
    }

    /// How many events pass the filter, and how many there are.
    pub fn counts(&self) -> (usize, usize) {
        (self.shown.len(), self.events.len())
    }

    pub fn selected(&self) -> Option<&Rc<Event>> {
        self.shown.get(self.list.selected()?)
    }

    /// The cursor and the rows that it moves over, for drawing.
    pub fn view(&mut self) -> (&mut List, &VecDeque<Rc<Event>>) {
        (&mut self.list, &self.shown)
    }
}
