//! The filter of the session list. It finds whatever a row shows, and the codes and ids behind that.

use jiff::Timestamp;

use crate::diagnose;
use crate::json::search::Query;
use crate::model::{Model, Response};
use crate::text;
use crate::view::activity::Activity;
use crate::view::timeline::{self, Entry};
use crate::view::{Row, plain, session};

/// Fewer characters would turn up in most digests.
const SHORTEST_DIGEST: usize = 6;

pub(super) struct Filter<'a> {
    query: Query,
    model: &'a Model,
    now: Timestamp,
}

impl<'a> Filter<'a> {
    /// `None` for no text.
    pub fn new(text: &str, model: &'a Model) -> Option<Self> {
        Some(Self { query: Query::filter(text.trim())?, model, now: Timestamp::now() })
    }

    /// Keeps the entries that fit, and says whether `activity` is to be listed. Fitting by name keeps them all.
    pub fn narrow(&self, activity: &Activity, entries: &mut Vec<Entry>) -> bool {
        let name = session::title(activity, self.model);
        let id = activity.session().and_then(|session| session.id.as_ref());
        let goal = activity.goal.as_deref().map(|goal| self.model.goal_name(goal));
        if self.query.is_match(&name)
            || goal.is_some_and(|goal| self.query.is_match(goal))
            || activity.goal.iter().chain(id).any(|id| self.query.is_match(id))
        {
            return true;
        }
        // A turn and its calls stay together.
        let mut fitting = Vec::new();
        for turn in entries.chunk_by(|_, next| matches!(next, Entry::Call(..))) {
            if turn.iter().any(|entry| self.fits(entry, activity)) {
                fitting.extend_from_slice(turn);
            }
        }
        if fitting.iter().any(Entry::is_selectable) {
            *entries = fitting;
            return true;
        }
        !fitting.is_empty()
            || self.is_in(&session::row(activity, plain(name), self.model, self.now))
            || session::always_whole(activity, self.model).is_some_and(|words| self.query.is_match(&words))
    }

    fn is_in(&self, row: &Row) -> bool {
        row.iter().any(|cells| self.query.is_match(&cells.iter().map(|cell| cell.text.as_str()).collect::<String>()))
    }

    fn fits(&self, entry: &Entry, activity: &Activity) -> bool {
        if let Entry::Reset(epoch) = entry {
            return self.query.is_match(&timeline::reset_in_words(epoch));
        }
        entry.row(activity, self.model, self.now, text::date_time).is_some_and(|row| self.is_in(&row))
            || entry.own_response().is_some_and(|response| self.is_behind(response))
    }

    /// Whether the turn's id, the mode, the cause's code, the capture or a digest has the text.
    fn is_behind(&self, response: &Response) -> bool {
        let why = diagnose::why(&self.model.step(response));
        let words = [
            response.turn_instance_id.as_deref(),
            why.as_ref().and_then(|why| why.cause).map(<&str>::from),
            why.as_ref().and_then(|why| why.trigger).map(<&str>::from),
            response.capture().and_then(|capture| capture.file_name()?.to_str()),
        ];
        let mut digests = [&response.sent, &response.recovery].into_iter().filter_map(|file| file.as_ref()?.sha256);
        words.into_iter().flatten().any(|word| self.query.is_match(word))
            || self.query.is_match(&response.mode.to_string())
            || (self.query.length() >= SHORTEST_DIGEST && digests.any(|digest| self.query.is_match(&digest.hex())))
    }
}
