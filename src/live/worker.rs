//! The watcher's thread.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use itertools::Itertools;
use jiff::Timestamp;

use super::event::{Event, EventKind, Level};
use super::event_builder::EventBuilder;
use super::hints::{Dirty, Hint, Hints, Scope};
use super::responses::QUIET;
use super::{Notice, Polling, Purpose, Status};
use crate::loopx::turns::EVENT_LOG;
use crate::model::{Model, Outcome, Response, Witness};
use crate::scan::{Scanner, Update, history_roots};
use crate::text::counted;

/// The rest between two looks at everything: at least this long, and this many times as long as a look.
struct Pace(Duration, u32);

const POLLING: Pace = Pace(Duration::from_millis(250), 20);
/// Hints can fail silently, as on a network mount.
const WATCHING: Pace = Pace(Duration::from_secs(30), 4000);
/// A process that is killed changes no file, so a running Turn's is looked for this often.
const PROCESS_CHECK: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(1800);

/// How many of the latest responses a recorder keeps in memory, besides those of the last few seconds.
const RECORDER_RESPONSES: usize = 256;
const RECORDER_MARGIN: Duration = Duration::from_secs(10);

pub(super) enum Message {
    Hint(Hint),
    AttendTo(Vec<PathBuf>),
    Stop,
}

pub(super) struct Worker {
    scanner: Scanner,
    report: Box<dyn FnMut(Notice) + Send>,
    events: EventBuilder,
    /// `Err` says why we poll instead.
    hints: Result<Hints, Polling>,
    scope: Scope,
    status: Option<Status>,
    shown: Arc<Model>,
    /// Since when a newer model has been held back, because a response was half written.
    held_since: Option<Instant>,
    next_rescan: Instant,
    purpose: Purpose,
    /// How many responses a recorder may know of before it forgets the older ones.
    forgets_at: usize,
}

impl Worker {
    /// Reads everything, and shows it as it comes. `None` if told to stop meanwhile.
    pub fn load(
        mut scanner: Scanner,
        mut report: Box<dyn FnMut(Notice) + Send>,
        purpose: Purpose,
        is_stopped: &AtomicBool,
    ) -> Option<Self> {
        let shown = scanner.load_gradually(|partial| {
            report(Notice::Model(partial));
            if is_stopped.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        report(Notice::Model(shown.clone()));
        Some(Self {
            scope: Scope::new(&shown.machine, scanner.watched()),
            scanner,
            report,
            events: EventBuilder::of(&shown),
            hints: Err(Polling::Asked),
            status: None,
            shown,
            held_since: None,
            next_rescan: Instant::now(),
            purpose,
            forgets_at: 2 * RECORDER_RESPONSES,
        })
    }

    /// Without a sender for hints, it polls.
    pub fn begin_watching(mut self, hints: Option<Sender<Message>>) -> Self {
        if let Some(sender) = hints {
            self.hints = Hints::new(move |hint| drop(sender.send(Message::Hint(hint))));
        }
        // Things may have changed between the load and the watches.
        let (now, ready) = (Instant::now(), self.ready());
        let update = self.rescan();
        self.announce(vec![ready]);
        self.take_in(update, now);
        self
    }

    pub fn run(mut self, messages: &Receiver<Message>) {
        while let Some(messages) = self.wait(messages) {
            let now = Instant::now();
            let dirty = self.classify(messages);
            if dirty.is_everything || now >= self.next_rescan {
                let update = self.rescan();
                self.take_in(update, now);
            } else if !dirty.paths.is_empty() || self.deadline().is_some() {
                let update = self.refresh(dirty, now);
                self.take_in(update, now);
            }
        }
    }

    /// `now` is a moment before the scan began.
    fn take_in(&mut self, update: Update, now: Instant) {
        let update = self.confirmed(update);
        if !Arc::ptr_eq(&update.model.machine, &self.events.model.machine) {
            self.follow_scope(&update.model, now);
        }
        let events = self.events.build(&update, now);
        let is_eventful = !events.is_empty();
        self.announce(events);
        self.show(update.model, is_eventful);
        if self.purpose == Purpose::Record && self.events.responses.count() > self.forgets_at {
            self.forget_old_responses();
        }
    }

    /// Other places call for other watches, which the next rescan sets.
    fn follow_scope(&mut self, model: &Model, now: Instant) {
        let scope = Scope::new(&model.machine, self.scanner.watched());
        if scope != self.scope {
            (self.scope, self.next_rescan) = (scope, now);
        }
    }

    /// Nobody browses a recorder's model, so it needs only enough to explain the next responses.
    fn forget_old_responses(&mut self) {
        let Some(since) = self.events.responses.time_before_latest(RECORDER_RESPONSES) else { return };
        // A clock that was wrong once must not make us deaf to the present.
        let since = since.min(Timestamp::now() - RECORDER_MARGIN);
        self.events.responses.forget_before(since);
        self.forgets_at = self.events.responses.count() + RECORDER_RESPONSES;
        let (now, update) = (Instant::now(), self.scanner.forget_before(since));
        self.events.turns.forget_before(since, &update.model);
        let events = self.events.build(&update, now);
        self.announce(events);
        self.show(update.model, true);
    }

    fn ready(&self) -> Event {
        let places = self.scanner.places();
        let roots: Vec<_> = history_roots(places).iter().map(|(path, _)| places.home.abbreviate(path)).collect();
        let text = if roots.is_empty() {
            let looked: Vec<_> = places.looked.iter().map(|path| places.home.abbreviate(path)).collect();
            format!("no LoopX state yet; waiting for it in {}", looked.join(" and "))
        } else {
            let sessions = counted(self.shown.sessions.len(), "session");
            let responses = counted(self.shown.responses().count(), "response");
            format!("watching {}: {sessions}, {responses}", roots.join(" and "))
        };
        Event::new(EventKind::Ready, Level::Routine, text)
    }

    /// When something falls due without a hint: a quiet response, a held model, a locked history, a turn's end.
    fn deadline(&self) -> Option<Instant> {
        let history = self.scanner.history();
        let retry = (history.is_on() && history.trouble().is_some()).then(|| Instant::now() + QUIET);
        let process = self.scanner.has_live_process().then(|| Instant::now() + PROCESS_CHECK);
        let silence = self.events.turns.deadline().map(|due| {
            // One that is past is due at once.
            let wait = Duration::try_from(Timestamp::now().duration_until(due)).unwrap_or_default();
            Instant::now() + wait.min(LONGEST_REST)
        });
        [self.events.responses.deadline(), self.held_since.map(|since| since + QUIET), retry, process, silence]
            .into_iter()
            .flatten()
            .min()
    }

    /// Sleeps until there is something to do. `None` means stop.
    fn wait(&self, messages: &Receiver<Message>) -> Option<Vec<Message>> {
        let deadline = self.deadline().map_or(self.next_rescan, |due| due.min(self.next_rescan));
        let first = match messages.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Err(RecvTimeoutError::Disconnected) => return None,
            received => received.ok(),
        };
        let all: Vec<_> = first.into_iter().chain(messages.try_iter()).collect();
        if all.iter().any(|message| matches!(message, Message::Stop)) { None } else { Some(all) }
    }

    fn classify(&mut self, messages: Vec<Message>) -> Dirty {
        let (mut hints, mut attended) = (Vec::new(), None);
        for message in messages {
            match message {
                Message::Hint(hint) => hints.push(hint),
                Message::AttendTo(captures) => attended = Some(captures),
                Message::Stop => {}
            }
        }
        let Ok(source) = &mut self.hints else { return Dirty::default() };
        let classified = source.classify(hints).and_then(|mut dirty| {
            if let Some(captures) = attended {
                dirty.paths.extend(source.attend_to(captures)?);
            }
            Ok(dirty)
        });
        classified.unwrap_or_else(|reason| {
            self.hints = Err(reason);
            Dirty { is_everything: true, ..Dirty::default() }
        })
    }

    /// Sets the watches first, so that whatever the scan misses is reported.
    fn rescan(&mut self) -> Update {
        let began = Instant::now();
        if let Ok(hints) = &mut self.hints
            && let Err(reason) = hints.arm(&self.scope)
        {
            self.hints = Err(reason);
        }
        let update = self.scanner.rescan();
        let Pace(least, factor) = if self.hints.is_ok() { WATCHING } else { POLLING };
        self.next_rescan = Instant::now() + (began.elapsed() * factor).clamp(least, LONGEST_REST);
        self.follow_scope(&update.model, began);
        update
    }

    fn refresh(&mut self, mut dirty: Dirty, now: Instant) -> Update {
        dirty.paths.extend(self.events.responses.due_captures(now).map(ToOwned::to_owned));
        self.scanner.refresh(dirty.paths)
    }

    /// A scan is no snapshot: it can list a capture just before its last file and read the journal just
    /// after, or read the journal just before its last write and the transcript just after. Likewise it can
    /// read an event log just before a turn's spend, and the transcript just after its end.
    fn confirmed(&mut self, mut update: Update) -> Update {
        let news = update.changed.iter().filter(|row| row.is_complete && self.events.responses.is_news(row));
        let mut doubtful: Vec<_> = news.flat_map(|row| doubtful_paths(row, &update.model)).unique().collect();
        let (now, goals) = (Timestamp::now(), &update.model.machine.goal_directories);
        for (agent, turn) in self.events.turns.ended(&update.model, now) {
            let log = goals.iter().find(|goal| goal.ends_with(&*agent.goal_id)).map(|goal| goal.join(EVENT_LOG));
            doubtful.extend(log.filter(|log| turn.outcome(now) != Outcome::Settled && !doubtful.contains(log)));
        }
        if !doubtful.is_empty() {
            let again = self.scanner.refresh(doubtful);
            let replaced: foldhash::HashSet<_> = again.changed.iter().map(|row| row.id.clone()).collect();
            update.changed.retain(|row| !replaced.contains(&row.id));
            update.changed.extend(again.changed);
            update.journals.extend(again.journals);
            update.model = again.model;
        }
        update
    }

    /// Events are recorded under the first root.
    fn announce(&mut self, events: Vec<Event>) {
        if let Some((_, root)) = self.events.roots.first() {
            for event in &events {
                self.scanner.history().add_event(*root, event.row());
            }
        }
        // Whatever a recorder has printed must survive a kill. A screen need not wait for that.
        if self.purpose == Purpose::Record {
            self.commit();
        }
        if !events.is_empty() {
            (self.report)(Notice::Events(events));
        }
        if self.purpose == Purpose::Browse {
            self.commit();
        }
    }

    fn commit(&mut self) {
        self.scanner.commit(&self.events.model);
        let status =
            Status { polling: self.hints.as_ref().err().cloned(), history_trouble: self.scanner.history().trouble() };
        if self.status.as_ref() != Some(&status) {
            (self.report)(Notice::Status(self.status.insert(status).clone()));
        }
    }

    fn show(&mut self, model: Arc<Model>, is_eventful: bool) {
        // Time alone can end a turn, and the same model then has other findings.
        if self.shown.is_same_as(&model) && !is_eventful {
            self.held_since = None;
            return;
        }
        let is_unsettled = !is_eventful && self.events.responses.deadline().is_some();
        if !is_unsettled || self.held_since.get_or_insert_with(Instant::now).elapsed() >= QUIET {
            (self.shown, self.held_since) = (model.clone(), None);
            (self.report)(Notice::Model(model));
        }
    }
}

/// The witnesses that lag behind the one that calls `row` complete.
fn doubtful_paths(row: &Response, model: &Model) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if row.is_pruned || !row.problems.is_empty() {
        paths.extend(row.capture().map(|path| path.to_path_buf()));
    }
    let has_last_write =
        row.claims.iter().any(|claim| claim.witness == Witness::Journal && claim.record.mode.is_some());
    if row.bound
        && !has_last_write
        && let Some(session) = row.session.and_then(|key| model.session(key))
    {
        paths.extend(session.directory.as_ref().map(|directory| directory.journal_path()));
    }
    paths
}
