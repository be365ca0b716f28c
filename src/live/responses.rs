//! Decides when a response is finished, so that each is announced once and none half written.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::Timestamp;

use super::event::{Event, EventKind, Level};
use crate::diagnose::{self, Why};
use crate::loopx::journal::Journal;
use crate::model::{Mode, Model, Response, ResponseId, TurnId, Witness};
use crate::text::{Name, Size};

/// A response that nothing marks as finished is judged after this long without a change.
pub(super) const QUIET: Duration = Duration::from_secs(2);

/// While its journal stands between two writes, it is given this long: the encoder may be slow.
const STALLED: Duration = Duration::from_secs(30);

struct Waiting {
    row: Arc<Response>,
    changed: Instant,
    due: Instant,
}

#[derive(Default)]
pub(super) struct Responses {
    /// With the time of each, so that old ones can be forgotten.
    told: HashMap<ResponseId, Timestamp>,
    /// Nothing older is news.
    since: Timestamp,
    /// What was said of those that were judged unfinished.
    guessed: HashMap<ResponseId, Mode>,
    /// Turns announced from their receipt alone, whose transcript may yet tell of the same response.
    receipts: HashMap<TurnId, Timestamp>,
    waiting: HashMap<ResponseId, Waiting>,
    /// The guard calls whose cut has been told. A transcript may show it after the response was announced.
    cuts: HashSet<(Timestamp, Option<Name>)>,
}

impl Responses {
    /// Takes what is there as old news, unless it is being written right now.
    pub fn of(model: &Model) -> Self {
        let (mut responses, now) = (Self { since: Timestamp::MIN, ..Self::default() }, Timestamp::now());
        for row in model.responses() {
            responses.cuts.extend(costly_cut(row));
            let is_fresh = || now.duration_since(row.at).unsigned_abs() < QUIET;
            // A row that is bound, but to no session, had its journal move on before we came.
            if !row.is_complete && (row.mode == Mode::Error || row.session.is_some()) && is_fresh() {
                responses.wait_for(row);
            } else {
                responses.told.insert(row.id.clone(), row.at);
            }
        }
        responses
    }

    /// Another root stands at `path`, where old names may come again.
    pub fn forget_under(&mut self, path: &Path) {
        self.told.retain(|id, _| !lies_under(id, path));
        self.guessed.retain(|id, _| !lies_under(id, path));
    }

    /// The root at `path` is gone, and nothing in it will be finished.
    pub fn abandon_under(&mut self, path: &Path) {
        self.waiting.retain(|id, _| !lies_under(id, path));
    }

    pub fn forget_before(&mut self, since: Timestamp) {
        self.since = since;
        self.told.retain(|_, at| *at >= since);
        self.guessed.retain(|id, _| self.told.contains_key(id));
        self.receipts.retain(|_, at| *at >= since);
        self.cuts.retain(|(at, _)| *at >= since);
    }

    /// How many responses it knows of.
    pub fn count(&self) -> usize {
        self.told.len()
    }

    /// The time of the response after which `count` more were told.
    pub fn time_before_latest(&self, count: usize) -> Option<Timestamp> {
        self.told.values().copied().k_largest(count + 1).nth(count)
    }

    pub fn is_news(&self, row: &Response) -> bool {
        row.at >= self.since && !self.told.contains_key(&row.id)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.values().map(|waiting| waiting.due).min()
    }

    /// The captures that are about to be judged, and deserve a last look.
    pub fn due_captures(&self, now: Instant) -> impl Iterator<Item = &Path> {
        self.waiting
            .values()
            .filter(move |waiting| waiting.due <= now)
            .filter_map(|it| it.row.capture())
            .map(|path| &**path)
    }

    /// The responses that `changed` finishes, and those that had been quiet for long enough at `now`.
    pub fn finished(&mut self, changed: &[Arc<Response>], model: &Model, now: Instant) -> Vec<Event> {
        let (mut finished, mut cut_rows) = (Vec::new(), Vec::new());
        for row in changed {
            if let Some(cut) = costly_cut(row)
                && cut.0 >= self.since
                && self.cuts.insert(cut)
            {
                cut_rows.push((EventKind::RequirementsCut, row.clone()));
            }
            if !self.is_news(row) {
                if row.is_complete && self.guessed.remove(&row.id).is_some_and(|mode| mode != row.mode) {
                    finished.push((EventKind::DeliveryRevised, row.clone()));
                }
            } else if is_only_named(row) {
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
            if waiting.changed.elapsed() < STALLED && is_being_encoded(&waiting.row, model) {
                self.waiting.insert(id, Waiting { due: now + QUIET, ..waiting });
            } else if is_still_shown(&waiting.row, model) {
                finished.extend(self.tell(waiting.row));
            }
        }
        if !finished.is_empty() {
            self.waiting.retain(|_, waiting| is_still_shown(&waiting.row, model));
        }
        finished.append(&mut cut_rows);
        finished.sort_by_key(|(_, row)| row.at);
        finished.into_iter().map(|(kind, row)| event(kind, row, model)).collect()
    }

    fn wait_for(&mut self, row: &Arc<Response>) {
        // A row also changes when its neighbours do, and that must not keep it waiting.
        let files = |row: &Response| (row.files.as_ref().map(Arc::as_ptr), row.claims.len());
        let now = Instant::now();
        match self.waiting.get_mut(&row.id) {
            Some(waiting) if files(&waiting.row) == files(row) => waiting.row = row.clone(),
            _ => _ = self.waiting.insert(row.id.clone(), Waiting { row: row.clone(), changed: now, due: now + QUIET }),
        }
    }

    fn tell(&mut self, row: Arc<Response>) -> Option<(EventKind, Arc<Response>)> {
        self.told.insert(row.id.clone(), row.at);
        if !row.is_complete {
            self.guessed.insert(row.id.clone(), row.mode);
        }
        match row.turn() {
            Some(turn) if is_receipt(&row) => _ = self.receipts.insert(turn, row.at),
            Some(turn) if self.receipts.remove(&turn).is_some() => {
                return (row.mode != Mode::Inline).then_some((EventKind::DeliveryRevised, row));
            }
            _ => {}
        }
        Some((EventKind::Delivery, row))
    }
}

/// Transcripts go on naming captures that are long gone, and a new root has them read again.
fn is_only_named(row: &Response) -> bool {
    row.is_pruned && row.claims.iter().all(|claim| claim.witness != Witness::Journal)
}

/// The time and id of its guard call, if the host cut requirements out of that.
fn costly_cut(row: &Response) -> Option<(Timestamp, Option<Name>)> {
    let guard = &row.call.as_ref()?.guard;
    (!guard.lost_fields.as_ref()?.requirements.is_empty()).then(|| (guard.at, guard.call_id.clone()))
}

fn is_receipt(row: &Response) -> bool {
    matches!(row.id, ResponseId::Receipt(_))
}

fn lies_under(id: &ResponseId, root: &Path) -> bool {
    match id {
        ResponseId::Capture(capture) => capture.starts_with(root),
        ResponseId::TurnJournal(journal) => journal.starts_with(root),
        ResponseId::Call { .. } | ResponseId::Receipt(_) => false,
    }
}

/// Its session's journal names it, but not yet what was sent.
fn is_being_encoded(row: &Response, model: &Model) -> bool {
    let journal = row.session.and_then(|key| model.session(key)?.journal()).filter(|journal| !journal.is_reset());
    let is_read = |journal: &Journal| journal.candidate.as_ref().is_some_and(|read| read.target == row.binding);
    let unread = journal.filter(|journal| !is_read(journal));
    let latest = unread.and_then(|journal| journal.latest.as_ref()).filter(|latest| latest.mode.is_none());
    let named = latest.and_then(|latest| latest.own_file()?.path.parent());
    !row.is_complete && named.is_some() && named == row.capture().map(|path| &**path)
}

/// A receipt loses its row as soon as the turn leaves anything better.
fn is_still_shown(row: &Response, model: &Model) -> bool {
    !is_receipt(row) || model.shows(row)
}

fn event(kind: EventKind, row: Arc<Response>, model: &Model) -> Event {
    let why = diagnose::why(&model.step(&row));
    let is_plain_delta = row.mode == Mode::Delta && row.problems.is_empty() && row.cut().is_none();
    let finding = if is_plain_delta { None } else { diagnose::finding_at(&row, model) };
    let level = match Level::of(finding.as_ref()) {
        _ if kind == EventKind::RequirementsCut => Level::Fault,
        Level::Routine if row.mode == Mode::Delta => Level::Saving,
        level => level,
    };
    let notable = why.as_ref().filter(|why| !why.is_lack_of_feature(&model.machine));
    let text = match (kind, &row.call) {
        (EventKind::RequirementsCut, Some(call)) => {
            let lost = call.guard.lost_fields.as_ref().and_then(|lost| lost.requirements_in_words());
            format!("{} cut {} out of a packet", call.host, lost.unwrap_or_default())
        }
        (EventKind::DeliveryRevised, _) => format!("correction: {}", sentence(&row, notable)),
        _ => sentence(&row, notable),
    };
    let names: Vec<&str> = [&row.goal_id, &row.agent_id].into_iter().flatten().map(|name| &**name).collect();
    Event {
        session_id: row.session_id.clone(),
        session: row.session,
        subject: names.join(" · "),
        response_id: Some(row.id.to_string().into()),
        identity: row.id.to_string(),
        response: Some(row.clone()),
        why: why.clone(),
        likely_session: model.likely_session(&row),
        ..Event::new(kind, level, text)
    }
}

/// `delta, 11.8 KB of 51.5 KB · hb-0002`, `full, 51.6 KB: baseline reset · hb-0003`.
fn sentence(row: &Response, why: Option<&Why>) -> String {
    let mut text = row.mode.to_string();
    if let Some(bytes) = row.offered_bytes() {
        text += &format!(", {}", Size(bytes));
    }
    if let (Mode::Delta, Some(bytes)) = (row.mode, row.full_bytes()) {
        text += &format!(" of {}", Size(bytes));
    }
    if let Some(why) = why {
        text += &format!(": {}", why.label());
    }
    if let Some(call) = row.call.as_ref().filter(|call| call.cut.is_some()) {
        text += &format!(", cut by {}", call.host);
    }
    if let Some(turn) = &row.turn_instance_id {
        text += &format!(" · {turn}");
    }
    text
}
