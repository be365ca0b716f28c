//! Sorts rows into sessions, and guesses the session of those that no witness places.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rayon::prelude::*;

use super::chain::{Chain, Surroundings};
use super::delivery::Order;
use super::{BaselineState, Delivery, DeliveryId, Mode, Name, Session, SessionKey, TranscriptState};
use crate::loopx::journal::{SessionDirectory, UnsafeReason};

/// Without hooks a session's directory is made just after its first decision.
const FIRST_CONTACT_SECONDS: i64 = 2;

/// How many of the sessions begun before a response are considered for it.
const RIVALS: usize = 16;

/// A goal and an agent.
type Stream = (Name, Name);

fn stream_of(row: &Delivery) -> Option<Stream> {
    row.goal_id.clone().zip(row.agent_id.clone())
}

fn shifted(at: Timestamp, seconds: i64) -> Timestamp {
    Timestamp::from_second(at.as_second() + seconds).unwrap_or(at)
}

#[derive(Debug, Default)]
struct Group {
    id: Option<Name>,
    directories: Vec<Arc<SessionDirectory>>,
    discarded_for: Option<UnsafeReason>,
    transcript: Option<TranscriptState>,
    chain: Chain,
    /// Where it stands in [`Roster::by_stream`].
    indexed: Option<(Option<Stream>, Timestamp)>,
    /// The time of its last response that a witness shows to be bound.
    bound_until: Option<Timestamp>,
    had_one_turn: bool,
    published: Option<Timestamp>,
}

impl Group {
    /// The directory that its guard uses: the one beside its latest capture.
    fn directory(&self) -> Option<&Arc<SessionDirectory>> {
        let area = || self.chain.rows.iter().rev().find_map(|row| row.capture.as_ref()?.parent());
        let beside = || area().and_then(|area| self.directories.iter().find(|it| it.path.parent() == Some(area)));
        (self.directories.len() > 1).then(beside).flatten().or(self.directories.first())
    }

    fn started(&self) -> Option<Timestamp> {
        let contacts = self.directories.iter().filter_map(|directory| directory.started);
        contacts.chain(self.chain.rows.first().map(|row| row.at)).min()
    }

    /// Whether a response of its goal and agent, made after it began, can be its own.
    fn may_hold(&self, row: &Delivery) -> bool {
        let has_journal = self.directory().is_some_and(|directory| directory.usable_journal().is_some());
        let is_while_bound = self.bound_until.is_some_and(|until| row.at <= until);
        // A sound transcript would have named it, unless it stops short.
        let is_past = |transcript: &TranscriptState| row.at > transcript.until && row.mode == Mode::Full;
        self.transcript.as_ref().is_none_or(|transcript| !transcript.is_sound() || is_past(transcript))
            && match row.mode {
                _ if row.bound => is_while_bound,
                Mode::Full => !has_journal || is_while_bound,
                Mode::Inline => row.capture.is_none() && row.trace.as_ref().is_some_and(|it| it.turn.is_none()),
                Mode::Delta | Mode::Error => true,
            }
    }

    fn header(&self, key: SessionKey, around: Surroundings<'_>) -> Option<Session> {
        let (started, last) = (self.started()?, self.chain.rows.last());
        let directory = self.directory().cloned();
        let stream = self.indexed.as_ref().and_then(|(stream, _)| stream.clone());
        let others = self.directories.iter().filter(|it| directory.as_ref().is_none_or(|ours| !Arc::ptr_eq(ours, it)));
        let journal = directory.as_ref().and_then(|it| it.usable_journal()).filter(|journal| !journal.is_reset());
        let latest = journal.and_then(|journal| journal.latest.as_ref()).filter(|latest| latest.target.is_some());
        let view = latest.and_then(|latest| latest.recovery.as_ref()).filter(|_| around.explain.is_some());
        Some(Session {
            discarded_for: self.discarded_for,
            next_baseline: view.map(|view| BaselineState::of(view, around.setting.owner(), around.memo)),
            key,
            id: self.id.clone(),
            goal_id: stream.clone().map(|(goal, _)| goal).or_else(|| last?.goal_id.clone()),
            agent_id: stream.map(|(_, agent)| agent),
            started,
            last_active: last.map_or(started, |row| row.at.max(started)),
            other_directories: others.cloned().collect(),
            directory,
            transcript: self.transcript.clone(),
            deliveries: Vec::new(),
            likely: Vec::new(),
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    groups: HashMap<SessionKey, Group>,
    dirty: HashSet<SessionKey>,
    /// Where each row stands: its order, and its session whether certain or likely.
    places: HashMap<DeliveryId, (Order, Option<SessionKey>)>,
    /// Sessions by their start. Those with no known response are under `None`.
    by_stream: HashMap<Option<Stream>, BTreeSet<(Timestamp, SessionKey)>>,
    sessions: BTreeMap<(Reverse<Timestamp>, SessionKey), Arc<Session>>,
    unattributed: BTreeMap<Order, Arc<Delivery>>,
    /// The last snapshot of those, until they change.
    shared_unattributed: Option<Arc<[Arc<Delivery>]>>,
    /// Unattributed rows that wait to be placed.
    strays: Vec<Arc<Delivery>>,
}

impl Roster {
    pub fn knows(&self, key: SessionKey) -> bool {
        self.groups.contains_key(&key)
    }

    fn touch(&mut self, key: SessionKey) -> &mut Group {
        self.dirty.insert(key);
        self.groups.entry(key).or_default()
    }

    /// Replaces the session's directory at `path`.
    pub fn set_directory(&mut self, key: SessionKey, path: &Path, directory: Option<Arc<SessionDirectory>>) {
        let group = self.touch(key);
        let old = group.directories.iter().position(|it| *it.path == *path).map(|at| group.directories.remove(at));
        let condition = |it: &Arc<SessionDirectory>| (it.refusal.clone(), it.usable_journal().is_some());
        if old.as_ref().map(condition) != directory.as_ref().map(condition) {
            group.chain.restate(|row| row.binding.is_none());
        }
        if let Some(standing) = directory.as_ref().filter(|directory| directory.journal_stamp.is_some()) {
            group.discarded_for = standing.journal_refusal.as_ref().map(|refusal| refusal.reason);
        }
        group.id = group.id.take().or_else(|| directory.as_ref()?.session_id().cloned());
        group.directories.extend(directory);
    }

    pub fn set_transcript(&mut self, key: SessionKey, id: &Name, transcript: Option<TranscriptState>) {
        let group = self.touch(key);
        if group.transcript.as_ref().map(TranscriptState::is_sound)
            != transcript.as_ref().map(TranscriptState::is_sound)
        {
            group.bound_until = None;
        }
        (group.id, group.transcript) = (Some(id.clone()), transcript);
    }

    /// Has the rows that pass `test` explained again.
    pub fn restate(&mut self, test: impl Fn(&Delivery) -> bool) {
        self.dirty.extend(self.groups.iter_mut().filter_map(|(key, group)| group.chain.restate(&test).then_some(*key)));
        let alone = self.unattributed.values().filter(|row| row.likely_session.is_none() && test(row));
        alone.cloned().collect::<Vec<_>>().iter().for_each(|row| self.unseat(row));
    }

    /// Takes in changed rows, and returns every row that is new or reads differently now.
    pub fn settle(
        &mut self,
        rows: Vec<(DeliveryId, Option<Arc<Delivery>>)>,
        around: Surroundings<'_>,
    ) -> Vec<Arc<Delivery>> {
        if !self.strays.is_empty() {
            let fresh: HashSet<_> = rows.iter().map(|(id, _)| id).collect();
            self.strays.retain(|stray| !fresh.contains(&stray.id));
        }
        for (id, row) in rows {
            self.withdraw(&id);
            match row {
                Some(row) if row.session.is_some() => self.seat(row),
                Some(row) => self.strays.push(row),
                None => {}
            }
        }
        if let Some(from) = self.merge() {
            let later = self.unattributed.range((shifted(from, -FIRST_CONTACT_SECONDS), 0, DeliveryId::default())..);
            let misplaced = later.map(|(_, row)| row).filter(|row| self.guess(row) != row.likely_session);
            misplaced.cloned().collect::<Vec<_>>().iter().for_each(|row| self.unseat(row));
        }
        let mut changed = self.seat_strays(around);
        self.merge();
        changed.extend(self.explain(around));
        for row in changed.iter().filter(|row| row.session.is_none()) {
            self.unattributed.insert(row.order(), row.clone());
            self.shared_unattributed = None;
        }
        changed
    }

    fn withdraw(&mut self, id: &DeliveryId) {
        let Some((order, key)) = self.places.remove(id) else { return };
        key.into_iter().for_each(|key| self.touch(key).chain.remove(id.clone()));
        if self.unattributed.remove(&order).is_some() {
            self.shared_unattributed = None;
        }
    }

    fn unseat(&mut self, row: &Arc<Delivery>) {
        self.withdraw(&row.id);
        self.strays.push(row.clone());
    }

    fn seat(&mut self, row: Arc<Delivery>) {
        let Some(key) = row.session.or(row.likely_session) else { return };
        self.places.insert(row.id.clone(), (row.order(), Some(key)));
        let group = self.touch(key);
        group.id = group.id.take().or_else(|| row.session_id.clone());
        group.chain.add(row);
    }

    /// Returns the rows that found no session, explained.
    fn seat_strays(&mut self, around: Surroundings<'_>) -> Vec<Arc<Delivery>> {
        let (mut strays, mut alone) = (std::mem::take(&mut self.strays), Vec::new());
        strays.sort_by_cached_key(|row| row.order());
        for mut row in strays {
            Arc::make_mut(&mut row).likely_session = self.guess(&row);
            match row.likely_session {
                Some(key) => {
                    // Its first response is all that tells whose an anonymous session is.
                    if let Some((None, start)) = self.groups.get(&key).and_then(|group| group.indexed.clone()) {
                        self.index(key, Some((stream_of(&row), start)));
                    }
                    self.seat(row);
                }
                None => {
                    self.places.insert(row.id.clone(), (row.order(), None));
                    alone.push(row);
                }
            }
        }
        alone
            .par_iter_mut()
            .map(Arc::make_mut)
            .for_each(|row| (row.why, row.boundary) = (around.explain_alone(row), None));
        alone
    }

    fn guess(&self, row: &Delivery) -> Option<SessionKey> {
        let latest = (shifted(row.at, FIRST_CONTACT_SECONDS), crate::digest::Sha256([0; 32]));
        let candidates = |stream: Option<Stream>| {
            let begun =
                self.by_stream.get(&stream).into_iter().flat_map(move |all| all.range(..latest).rev().take(RIVALS));
            begun.copied().filter(|(_, key)| self.groups.get(key).is_some_and(|group| group.may_hold(row)))
        };
        let mut own = candidates(Some(stream_of(row)?));
        let chosen = match row.mode {
            _ if row.bound => own.next().filter(|_| own.next().is_none()),
            Mode::Inline => own.next(),
            _ => {
                let is_first_contact = |(start, _): &(Timestamp, _)| *start >= shifted(row.at, -FIRST_CONTACT_SECONDS);
                let first_contact = candidates(None).take_while(is_first_contact).last();
                first_contact.or_else(|| own.next()).or_else(|| candidates(None).next())
            }
        };
        chosen.map(|(_, key)| key)
    }

    /// Brings the changed sessions' rows in order. Returns the time from which guesses may be wrong now.
    fn merge(&mut self) -> Option<Timestamp> {
        let mut doubtful = Vec::new();
        for key in self.dirty.iter().copied().collect::<Vec<_>>() {
            let Some(group) = self.groups.get_mut(&key) else { continue };
            group.chain.merge();
            let newest_first = || group.chain.rows.iter().rev();
            let has_witness = group.id.is_some();
            let witnessed = || newest_first().take_while(move |_| has_witness).filter(|row| row.session.is_some());
            let stream = witnessed().chain(newest_first()).find_map(|row| stream_of(row));
            let place = group.started().map(|started| (stream, started));
            let until = witnessed().find(|row| row.binding.is_some()).map(|row| row.at);
            doubtful.extend(std::mem::replace(&mut group.bound_until, until).or(group.started()));
            self.index(key, place);
        }
        doubtful.into_iter().min()
    }

    fn index(&mut self, key: SessionKey, place: Option<(Option<Stream>, Timestamp)>) {
        let Some(group) = self.groups.get_mut(&key).filter(|group| group.indexed != place) else { return };
        if let Some((stream, start)) = std::mem::replace(&mut group.indexed, place.clone()) {
            self.by_stream.entry(stream).or_default().remove(&(start, key));
        }
        if let Some((stream, start)) = place {
            self.by_stream.entry(stream).or_default().insert((start, key));
        }
    }

    /// The sessions of the same goal and agent that began just before and just after this one.
    fn neighbours(&self, key: SessionKey) -> Option<(Option<SessionKey>, Option<SessionKey>)> {
        let (stream, start) = self.groups.get(&key)?.indexed.as_ref()?;
        let (all, ours) = (self.by_stream.get(stream).filter(|_| stream.is_some())?, (*start, key));
        Some((all.range(..ours).next_back().map(|it| it.1), all.range(ours..).nth(1).map(|it| it.1)))
    }

    fn short_predecessor(&self, key: SessionKey) -> Option<Arc<Delivery>> {
        let short = |key| self.groups.get(&key).map(|group| &group.chain).filter(|chain| chain.has_one_turn());
        short(key).and(short(self.neighbours(key)?.0?))?.rows.last().cloned()
    }

    fn explain(&mut self, around: Surroundings<'_>) -> Vec<Arc<Delivery>> {
        for key in self.dirty.iter().copied().collect::<Vec<_>>() {
            let group = self.touch(key);
            let has_one_turn = group.chain.has_one_turn();
            if std::mem::replace(&mut group.had_one_turn, has_one_turn) != has_one_turn {
                let next = self.neighbours(key).and_then(|(_, next)| next);
                [Some(key), next].into_iter().flatten().for_each(|key| self.touch(key).chain.restate_first());
            }
        }
        let keys: Vec<_> =
            std::mem::take(&mut self.dirty).into_iter().map(|key| (key, self.short_predecessor(key))).collect();
        let taken = keys.into_iter().filter_map(|(key, before)| Some((key, before, self.groups.remove(&key)?)));
        let explain = |(key, before, mut group): (SessionKey, Option<Arc<Delivery>>, Group)| {
            let mut session = group.header(key, around);
            let changed = session.as_ref().map(|session| group.chain.explain(session, before.as_deref(), around));
            if let Some(session) = &mut session {
                session.likely.clone_from(&group.chain.rows);
                session.deliveries = session.likely.iter().filter(|row| row.session.is_some()).cloned().collect();
            }
            (key, group, session, changed)
        };
        let explained: Vec<_> = taken.collect::<Vec<_>>().into_par_iter().map(explain).collect();
        let mut all = Vec::new();
        for (key, mut group, session, changed) in explained {
            let published = std::mem::replace(&mut group.published, session.as_ref().map(|it| it.last_active));
            published.into_iter().for_each(|at| drop(self.sessions.remove(&(Reverse(at), key))));
            self.sessions.extend(session.map(|session| ((Reverse(session.last_active), key), session.into())));
            self.groups.insert(key, group);
            all.extend(changed.into_iter().flatten());
        }
        all
    }

    pub fn sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.values().cloned().collect()
    }

    pub fn unattributed(&mut self) -> Arc<[Arc<Delivery>]> {
        self.shared_unattributed.get_or_insert_with(|| self.unattributed.values().cloned().collect()).clone()
    }
}
