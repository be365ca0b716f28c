//! What each file says, as `scan` read it, and which of it has changed since the last join.
//!
//! Every index here is a set, so the facts do not depend on the order in which they were read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::Outcome;
use super::ids::OrderedSet;
use super::{CaptureId, Location, SessionKey, Site, TurnFacts, TurnId};
use crate::digest::FileDigest;
use crate::history::Remembered;
use crate::hosts::{Thread, Transcript, record_pointer};
use crate::loopx::calls::Calls;
use crate::loopx::capture::{Contents, FileRef, Listing, Packet, Payload, Problem};
use crate::loopx::journal::{SessionDirectory, UnsafeReason};
use crate::loopx::turns::{Process, Row, RowKind, TurnJournal, key_of_journal};
use crate::text::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capture {
    /// `None` once the directory is gone, and only our history knows of it.
    pub listing: Option<Listing>,
    pub contents: Contents,
    pub problems: Vec<Problem>,
    pub site: Site,
    /// The session in whose directory it lies.
    pub holder: Option<SessionKey>,
    /// The session that its own files or its place tie it to.
    pub(super) session: Option<SessionKey>,
}

/// One transcript of a session, as far as it has been read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionTranscript {
    pub path: Arc<Path>,
    /// See [`crate::hosts::TranscriptFile::name`].
    pub name: Name,
    pub session_id: Name,
    pub thread: Thread,
    pub content: Transcript,
    pub calls: Calls,
    /// What stopped the reading.
    pub problem: Option<Problem>,
    /// It ends in half a line, as it does while its host writes it.
    pub is_unfinished: bool,
}

/// A Turn journal or a receipt in an event log: all that some responses leave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    /// The receipt, or the envelope inside the Turn journal.
    pub location: Location,
    pub at: Timestamp,
    pub ids: Packet,
    /// `None` for a receipt.
    pub run: Option<Box<Run>>,
}

/// One `loopx turn run-once`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub journal: Result<TurnJournal, Problem>,
    pub decision: Option<FileRef>,
    /// When its journal was last written. `None` in a copy that gave its files new times.
    pub written: Option<Timestamp>,
    /// Only while its journal says that it is in progress.
    pub process: Option<Process>,
}

#[derive(Debug, Default)]
pub struct Facts {
    captures: HashMap<CaptureId, Arc<Capture>>,
    captures_by_time: BTreeSet<(Timestamp, CaptureId)>,
    /// By the digest of their decision, for the early builds that name a base by nothing else.
    captures_by_decision: BTreeSet<(FileDigest, CaptureId)>,
    captures_by_holder: BTreeSet<(SessionKey, CaptureId)>,
    remembered: HashMap<CaptureId, Arc<Remembered>>,
    /// Under each session that they mention.
    sessions: HashMap<SessionKey, SessionFacts>,
    /// The first guard row of each turn.
    receipts: BTreeMap<TurnId, Arc<Trace>>,
    receipts_by_time: BTreeSet<(Timestamp, TurnId)>,
    runs: HashMap<Arc<Path>, Arc<Trace>>,
    runs_by_key: BTreeSet<(FileDigest, Arc<Path>)>,
    pub turns: TurnFacts,
    pub(super) changes: Changes,
}

#[derive(Debug, Default)]
pub(super) struct SessionFacts {
    /// With how many facts tie each to the session: its own files, and our history.
    pub captures: BTreeMap<CaptureId, u8>,
    pub directories: BTreeMap<Arc<Path>, Arc<SessionDirectory>>,
    pub transcripts: BTreeMap<Name, Arc<SessionTranscript>>,
    /// What was wrong with its journal when we last saw one.
    pub discarded_for: Option<UnsafeReason>,
}

#[derive(Debug, Default)]
pub(super) struct Changes {
    pub sessions: HashSet<SessionKey>,
    pub captures: OrderedSet<CaptureId>,
    pub turns: OrderedSet<TurnId>,
    pub runs: HashSet<Arc<Path>>,
    /// The times of the captures and receipts among them.
    pub times: Option<RangeInclusive<Timestamp>>,
}

impl Capture {
    pub fn new(
        listing: Option<Listing>,
        contents: Contents,
        problems: Vec<Problem>,
        site: Site,
        holder: Option<SessionKey>,
    ) -> Self {
        let own = if let Payload::Envelope { own, .. } = &contents.payload { Some(own) } else { None };
        let mut records = contents.navigation.iter().map(|(_, record)| record).chain(own);
        let binding = records.find_map(|record| record.target.as_ref());
        let session = binding.map(|binding| SessionKey::of(&binding.session_id)).or(holder);
        Self { listing, contents, problems, site, holder, session }
    }
}

impl SessionTranscript {
    /// Whether it shows every call up to its last record.
    pub fn is_sound(&self) -> bool {
        self.problem.is_none() && self.content.broken_lines.is_empty()
    }

    /// Its own session, and any other that LoopX bound one of its calls to.
    fn sessions(&self) -> BTreeSet<SessionKey> {
        let others = self.calls.guards.iter().filter_map(|call| call.bound_session());
        others.filter(|id| *id != &*self.session_id).chain([&*self.session_id]).map(SessionKey::of).collect()
    }
}

/// The session whose directory it is, and any other that its journal speaks of.
fn sessions_of(directory: &SessionDirectory) -> BTreeSet<SessionKey> {
    let mut sessions = BTreeSet::from([SessionKey(directory.digest())]);
    if let Some(journal) = &directory.journal {
        sessions.extend(journal.session_id.as_deref().map(SessionKey::of));
        sessions.extend(journal.target().map(|binding| SessionKey::of(&binding.session_id)));
    }
    sessions
}

impl Facts {
    pub fn capture(&self, id: &CaptureId) -> Option<&Arc<Capture>> {
        self.captures.get(id)
    }

    pub fn captures(&self) -> impl Iterator<Item = (&CaptureId, &Arc<Capture>)> {
        self.captures.iter()
    }

    /// Those that lie in a directory of this session.
    pub fn captures_held_by(&self, session: SessionKey) -> impl Iterator<Item = &CaptureId> {
        let later = self.captures_by_holder.range((session, first_capture())..);
        later.take_while(move |(holder, _)| *holder == session).map(|(_, id)| id)
    }

    pub fn set_capture(&mut self, id: &CaptureId, capture: Option<Arc<Capture>>) {
        let old = match &capture {
            Some(capture) => self.captures.insert(id.clone(), capture.clone()),
            None => self.captures.remove(id),
        };
        for (capture, is_present) in [(old, false), (capture, true)] {
            let Some(capture) = capture else { continue };
            self.changes.captures.insert(id.clone());
            if let Some(holder) = capture.holder {
                set_member(&mut self.captures_by_holder, (holder, id.clone()), is_present);
            }
            if capture.site == Site::Named {
                continue;
            }
            let at = capture.contents.at.unwrap_or_default();
            self.changes.include(at);
            set_member(&mut self.captures_by_time, (at, id.clone()), is_present);
            if let Some(digest) = capture.contents.measured.decision {
                set_member(&mut self.captures_by_decision, (digest, id.clone()), is_present);
            }
            self.tie(id, capture.session, is_present);
        }
    }

    pub(super) fn remembered(&self, id: &CaptureId) -> Option<&Arc<Remembered>> {
        self.remembered.get(id)
    }

    pub fn set_remembered(&mut self, id: &CaptureId, remembered: Option<Remembered>) {
        if self.remembered.get(id).map(Arc::as_ref) == remembered.as_ref() {
            return;
        }
        self.changes.captures.insert(id.clone());
        if let Some(old) = self.remembered.remove(id) {
            self.tie(id, old.session.map(SessionKey), false);
        }
        if let Some(remembered) = remembered {
            self.tie(id, remembered.session.map(SessionKey), true);
            self.remembered.insert(id.clone(), remembered.into());
        }
    }

    fn tie(&mut self, id: &CaptureId, session: Option<SessionKey>, is_tied: bool) {
        let Some(session) = session else { return };
        let captures = &mut self.changed_session(session).captures;
        let ties = captures.entry(id.clone()).or_default();
        *ties = if is_tied { *ties + 1 } else { *ties - 1 };
        if *ties == 0 {
            captures.remove(id);
        }
    }

    fn changed_session(&mut self, key: SessionKey) -> &mut SessionFacts {
        self.changes.sessions.insert(key);
        self.sessions.entry(key).or_default()
    }

    pub fn replace_directory(&mut self, old: Option<&SessionDirectory>, new: Option<&Arc<SessionDirectory>>) {
        if let Some(old) = old {
            for key in sessions_of(old) {
                self.changed_session(key).directories.remove(&old.path);
            }
        }
        if let Some(new) = new {
            for key in sessions_of(new) {
                self.changed_session(key).directories.insert(new.path.clone(), new.clone());
            }
        }
    }

    pub fn set_discarded_for(&mut self, key: SessionKey, reason: Option<UnsafeReason>) {
        self.changed_session(key).discarded_for = reason;
    }

    pub fn replace_transcript(&mut self, old: Option<&SessionTranscript>, new: Option<&Arc<SessionTranscript>>) {
        for key in self.turns.replace_attempts(old, new.map(Arc::as_ref)) {
            self.change_run(key);
        }
        if let Some(old) = old {
            for key in old.sessions() {
                self.changed_session(key).transcripts.remove(&old.name);
            }
        }
        if let Some(new) = new {
            for key in new.sessions() {
                self.changed_session(key).transcripts.insert(new.name.clone(), new.clone());
            }
        }
    }

    /// Takes in rows that follow those of `log` that are here already.
    pub fn add_rows(&mut self, log: &Arc<Path>, rows: &[Row]) {
        for row in rows {
            let Some(turn) = TurnId::of(&row.ids) else { continue };
            self.turns.add_row(log, &turn, row);
            if !matches!(row.kind, RowKind::Guard { .. }) || self.receipts.contains_key(&turn) {
                continue;
            }
            let location = Location { path: log.clone(), pointer: record_pointer(row.record) };
            let trace = Trace { location, at: row.at, ids: row.ids.clone(), run: None };
            self.receipts_by_time.insert((row.at, turn.clone()));
            self.receipts.insert(turn.clone(), trace.into());
            self.changes.include(row.at);
            self.changes.turns.insert(turn);
        }
    }

    pub fn remove_rows_of(&mut self, log: &Path) {
        let turns = self.receipts.iter().filter(|(_, receipt)| *receipt.location.path == *log);
        self.remove_rows(turns.map(|(turn, _)| turn.clone()).collect());
        self.turns.remove_waivers(log);
    }

    /// Drops the turns whose rows all came before `since`. One that is unsettled is kept, and with it the next
    /// that was closed without a spend, which keeps it from holding up its agent.
    pub fn forget_rows_before(&mut self, since: Timestamp) {
        let (mut done, mut owing) = (Vec::new(), HashSet::default());
        for turn in self.turns_during(Timestamp::MIN..=since) {
            let Some((rows, ending)) = self.turns.rows(turn).zip(self.turns.ending_by_rows(turn)) else {
                done.push(turn.clone());
                continue;
            };
            let agent = (&turn.goal_id, &turn.agent_id);
            let is_kept = if ending.hides_earlier_turns {
                owing.remove(&agent)
            } else if ending.outcome != Outcome::Unsettled {
                false
            } else {
                owing.insert(agent);
                true
            };
            if !is_kept && rows.last_at < since {
                done.push(turn.clone());
            }
        }
        self.remove_rows(done);
        self.turns.forget_waivers_without_rows();
    }

    fn remove_rows(&mut self, turns: Vec<TurnId>) {
        self.turns.remove_rows(&turns);
        for turn in turns {
            let Some(receipt) = self.receipts.remove(&turn) else { continue };
            self.receipts_by_time.remove(&(receipt.at, turn.clone()));
            self.changes.include(receipt.at);
            self.changes.turns.insert(turn);
        }
    }

    pub fn set_run(&mut self, journal: &Arc<Path>, trace: Option<Trace>) {
        match trace {
            Some(trace) => self.runs.insert(journal.clone(), trace.into()),
            None => self.runs.remove(journal),
        };
        self.changes.runs.insert(journal.clone());
        if let Some(key) = key_of_journal(journal) {
            set_member(&mut self.runs_by_key, (key, journal.clone()), self.runs.contains_key(journal));
            self.change_run(key);
        }
    }

    /// Which session a run-once Turn belongs to, or what it says, may have changed.
    fn change_run(&mut self, key: FileDigest) {
        self.changes.sessions.extend(self.turns.attempts(key).map(|(_, session)| session));
        if let Some(journal) = self.run_with_key(key).map(|trace| trace.location.path.clone()) {
            self.changes.runs.insert(journal);
        }
    }

    pub fn has_changed(&self) -> bool {
        let Changes { sessions, captures, turns, runs, .. } = &self.changes;
        !(sessions.is_empty() && captures.is_empty() && turns.is_empty() && runs.is_empty())
    }

    /// For a new [`Join`](super::Join), to which all of it is news.
    pub fn change_everything(&mut self) {
        self.changes.sessions.extend(self.sessions.keys());
        self.changes.captures.extend(self.captures.keys().cloned());
        self.changes.turns.extend(self.receipts.keys().cloned());
        self.changes.runs.extend(self.runs.keys().cloned());
        self.turns.change_everything();
    }

    pub(super) fn session(&self, key: SessionKey) -> Option<&SessionFacts> {
        self.sessions.get(&key)
    }

    pub(super) fn forget_session_if_empty(&mut self, key: SessionKey) {
        let is_empty =
            |it: &SessionFacts| it.captures.is_empty() && it.directories.is_empty() && it.transcripts.is_empty();
        if self.sessions.get(&key).is_some_and(is_empty) {
            self.sessions.remove(&key);
        }
    }

    pub(super) fn run(&self, journal: &Path) -> Option<&Arc<Trace>> {
        self.runs.get(journal)
    }

    pub(super) fn run_with_key(&self, key: FileDigest) -> Option<&Arc<Trace>> {
        let (found, journal) = self.runs_by_key.range((key, first_capture().0)..).next()?;
        if *found == key { self.runs.get(journal) } else { None }
    }

    /// The session that was last given the Turn with this journal.
    pub(super) fn session_of_run(&self, journal: &Path) -> Option<SessionKey> {
        let key = key_of_journal(journal)?;
        let (_, session) = self.turns.attempts(key).next_back()?;
        (*self.run_with_key(key)?.location.path == *journal).then_some(session)
    }

    pub(super) fn receipt(&self, turn: &TurnId) -> Option<&Arc<Trace>> {
        self.receipts.get(turn)
    }

    /// The turns that have a receipt, of those that `turn` may mean.
    pub(super) fn turns_like(&self, turn: &TurnId) -> impl Iterator<Item = &TurnId> {
        let later = self.receipts.range(turn.of_any_agent()..).map(|(other, _)| other);
        later.take_while(|other| other.goal_id == turn.goal_id && other.turn_instance_id == turn.turn_instance_id)
    }

    pub(super) fn turns(&self) -> impl Iterator<Item = &TurnId> {
        self.receipts.keys()
    }

    /// The turns that were first asked during `times`.
    pub(super) fn turns_during(&self, times: RangeInclusive<Timestamp>) -> impl Iterator<Item = &TurnId> {
        let first = TurnId { goal_id: Name::default(), turn_instance_id: Name::default(), agent_id: None };
        let later = self.receipts_by_time.range((*times.start(), first)..);
        later.take_while(move |(at, _)| times.contains(at)).map(|(_, turn)| turn)
    }

    pub(super) fn captures_during(&self, times: RangeInclusive<Timestamp>) -> impl Iterator<Item = &CaptureId> {
        let later = self.captures_by_time.range((*times.start(), first_capture())..);
        later.take_while(move |(at, _)| times.contains(at)).map(|(_, id)| id)
    }

    pub(super) fn capture_with_decision(&self, digest: FileDigest) -> Option<&CaptureId> {
        let (found, id) = self.captures_by_decision.range((digest, first_capture())..).next()?;
        (*found == digest).then_some(id)
    }
}

impl Changes {
    fn include(&mut self, at: Timestamp) {
        let (first, last) = self.times.take().map_or((at, at), RangeInclusive::into_inner);
        self.times = Some(first.min(at)..=last.max(at));
    }
}

fn first_capture() -> CaptureId {
    CaptureId(Path::new("").into())
}

fn set_member<T: Ord>(set: &mut BTreeSet<T>, member: T, is_present: bool) {
    if is_present {
        set.insert(member);
    } else {
        set.remove(&member);
    }
}
