//! Decides when a response is finished, so that each is announced once and none half written.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::event::{Event, Kind, Level};
use crate::loopx::journal::Journal;
use crate::text::Size;
use crate::timeline::{Delivery, DeliveryId, Mode, Name, Timeline, Witness};

/// A response that nothing marks as finished is judged after this long without a change.
pub(super) const QUIET: Duration = Duration::from_secs(2);

/// While its journal stands between two writes, it is given this long: the encoder may be slow.
const STALLED: Duration = Duration::from_secs(30);

type TurnKey = (Option<Name>, Option<Name>);

struct Waiting {
    row: Arc<Delivery>,
    changed: Instant,
    due: Instant,
}

#[derive(Default)]
pub(super) struct Responses {
    told: HashSet<DeliveryId>,
    /// What was said of those that were judged unfinished.
    guessed: HashMap<DeliveryId, Mode>,
    /// Turns announced from their receipt alone, whose transcript may yet tell of the same response.
    receipts: HashSet<TurnKey>,
    waiting: HashMap<DeliveryId, Waiting>,
}

impl Responses {
    /// Takes what is there as old news, unless it is being written right now.
    pub fn of(timeline: &Timeline) -> Self {
        let (mut responses, now) = (Self::default(), Timestamp::now());
        for row in timeline.deliveries() {
            let is_fresh = || now.duration_since(row.at).unsigned_abs() < QUIET;
            // A row that is bound, but to no session, had its journal move on before we came.
            if !row.is_complete && (row.mode == Mode::Error || row.session.is_some()) && is_fresh() {
                responses.wait_for(row);
            } else {
                responses.told.insert(row.id.clone());
            }
        }
        responses
    }

    /// Another root stands at `path`, where old names may come again.
    pub fn forget_under(&mut self, path: &Path) {
        let is_elsewhere = |id: &DeliveryId| !Path::new(&**id).starts_with(path);
        self.told.retain(is_elsewhere);
        self.guessed.retain(|id, _| is_elsewhere(id));
    }

    /// The root at `path` is gone, and nothing in it will be finished.
    pub fn abandon_under(&mut self, path: &Path) {
        self.waiting.retain(|id, _| !Path::new(&**id).starts_with(path));
    }

    pub fn is_news(&self, row: &Delivery) -> bool {
        !self.told.contains(&row.id)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.values().map(|waiting| waiting.due).min()
    }

    /// The captures that are about to be judged, and deserve a last look.
    pub fn due_captures(&self, now: Instant) -> impl Iterator<Item = &Path> {
        self.waiting.values().filter(move |waiting| waiting.due <= now).filter_map(|it| it.row.capture.as_deref())
    }

    /// The responses that `changed` finishes, and those that had been quiet for long enough at `now`.
    pub fn hear(&mut self, changed: &[Arc<Delivery>], timeline: &Timeline, now: Instant) -> Vec<Event> {
        let mut finished = Vec::new();
        for row in changed {
            if self.told.contains(&row.id) {
                let guess = row.is_complete.then(|| self.guessed.remove(&row.id)).flatten();
                finished.extend(guess.filter(|mode| *mode != row.mode).map(|_| (Kind::DeliveryRevised, row.clone())));
            } else if is_hearsay(row) {
                self.waiting.remove(&row.id);
            } else if row.is_complete && row.session.is_some() {
                self.waiting.remove(&row.id);
                finished.extend(self.tell(row.clone()));
            } else {
                self.wait_for(row);
            }
        }
        let due: Vec<_> = self.waiting.extract_if(|_, waiting| waiting.due <= now).collect();
        for (id, waiting) in due {
            if waiting.changed.elapsed() < STALLED && is_being_encoded(&waiting.row, timeline) {
                self.waiting.insert(id, Waiting { due: now + QUIET, ..waiting });
            } else if is_still_shown(&waiting.row, timeline) {
                finished.extend(self.tell(waiting.row));
            }
        }
        if !finished.is_empty() {
            self.waiting.retain(|_, waiting| is_still_shown(&waiting.row, timeline));
        }
        finished.sort_by_key(|(_, row)| row.at);
        finished.into_iter().map(|(kind, row)| event(kind, row)).collect()
    }

    fn wait_for(&mut self, row: &Arc<Delivery>) {
        // A row also changes when its neighbours do, and that must not keep it waiting.
        let files = |row: &Delivery| (row.files.as_ref().map(Arc::as_ptr), row.claims.len());
        let now = Instant::now();
        match self.waiting.get_mut(&row.id) {
            Some(waiting) if files(&waiting.row) == files(row) => waiting.row = row.clone(),
            _ => _ = self.waiting.insert(row.id.clone(), Waiting { row: row.clone(), changed: now, due: now + QUIET }),
        }
    }

    fn tell(&mut self, row: Arc<Delivery>) -> Option<(Kind, Arc<Delivery>)> {
        self.told.insert(row.id.clone());
        if !row.is_complete {
            self.guessed.insert(row.id.clone(), row.mode);
        }
        let turn = (row.goal_id.clone(), row.turn_instance_id.clone());
        if is_receipt(&row) {
            self.receipts.insert(turn);
        } else if self.receipts.remove(&turn) {
            return (row.mode != Mode::Inline).then_some((Kind::DeliveryRevised, row));
        }
        Some((Kind::Delivery, row))
    }
}

/// Transcripts go on naming captures that are long gone, and a new root has them read again.
fn is_hearsay(row: &Delivery) -> bool {
    row.is_pruned && row.claims.iter().all(|claim| claim.witness != Witness::Journal)
}

fn is_receipt(row: &Delivery) -> bool {
    row.capture.is_none() && row.call.is_none() && row.turn().is_none()
}

/// Its session's journal names it, but not yet what was sent.
fn is_being_encoded(row: &Delivery, timeline: &Timeline) -> bool {
    let journal = row.session.and_then(|key| timeline.session(key)?.journal()).filter(|journal| !journal.is_reset());
    let is_read = |journal: &Journal| journal.candidate.as_ref().is_some_and(|read| read.target == row.binding);
    let unread = journal.filter(|journal| !is_read(journal));
    let latest = unread.and_then(|journal| journal.latest.as_ref()).filter(|latest| latest.mode.is_none());
    let named = latest.and_then(|latest| latest.own_file()?.path.parent());
    !row.is_complete && named.is_some() && named == row.capture.as_deref()
}

/// A receipt loses its row as soon as the turn leaves anything better.
fn is_still_shown(row: &Delivery, timeline: &Timeline) -> bool {
    let rows = &timeline.unattributed;
    let same_time = rows[rows.partition_point(|other| other.at < row.at)..].iter().take_while(|it| it.at == row.at);
    !is_receipt(row) || row.session.is_some() || { same_time }.any(|other| other.id == row.id)
}

fn event(kind: Kind, row: Arc<Delivery>) -> Event {
    let level = match row.mode {
        _ if !row.problems.is_empty() => Level::Fault,
        Mode::Error => Level::Fault,
        Mode::Delta => Level::Saving,
        Mode::Full if row.bound => Level::Routine,
        Mode::Full | Mode::Inline => Level::Warning,
    };
    let prefix = if kind == Kind::DeliveryRevised { "after all: " } else { "" };
    let names: Vec<&str> = [&row.goal_id, &row.agent_id].into_iter().flatten().map(|name| &**name).collect();
    Event {
        session_id: row.session_id.clone(),
        session: row.session,
        subject: names.join(" · "),
        delivery_id: Some(row.id.clone()),
        identity: row.id.to_string(),
        delivery: Some(row.clone()),
        ..Event::new(kind, level, format!("{prefix}{}", sentence(&row)))
    }
}

/// `delta, 11.8 KB of 51.5 KB · hb-0002`, `full, 51.6 KB: epoch changed · hb-0003`.
fn sentence(row: &Delivery) -> String {
    let mode = match row.mode {
        Mode::Full => "full",
        Mode::Delta => "delta",
        Mode::Inline => "inline",
        Mode::Error => "error",
    };
    let parts = [
        Some(mode.to_owned()),
        row.offered_bytes().map(|bytes| format!(", {}", Size(bytes))),
        row.full_bytes().filter(|_| row.mode == Mode::Delta).map(|bytes| format!(" of {}", Size(bytes))),
        row.why.as_ref().map(|why| format!(": {}", why.label())),
        row.turn_instance_id.as_ref().map(|turn| format!(" · {turn}")),
    ];
    parts.into_iter().flatten().collect()
}
