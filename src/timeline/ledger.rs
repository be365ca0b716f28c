//! Files each witness's word under the response that it is about.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rayon::prelude::*;

use super::compare::hash;
use super::entry::{Entry, Site};
use super::{Call, Capture, Claim, Delivery, DeliveryId, FileRef, Name, SessionKey, Trace, Witness};
use crate::loopx::capture::{Packet, Payload, Record, Role};
use crate::loopx::journal::{SessionDirectory, directory_digest};

/// How many neighbours are tried when only a digest or a time says which capture is meant.
const NEIGHBOURS: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    entries: HashMap<DeliveryId, Entry>,
    dirty: HashSet<DeliveryId>,
    /// Captures that were read anew, and those of which a journal has said something new.
    unsaved: [HashSet<DeliveryId>; 2],
    /// The captures of each goal, by time.
    captures: HashMap<Option<Name>, BTreeSet<(Timestamp, DeliveryId)>>,
    /// Turns that left more than a receipt.
    covered: HashSet<TurnKey>,
    receipts: HashMap<TurnKey, (Timestamp, DeliveryId)>,
    receipt_times: BTreeMap<Timestamp, usize>,
}

type TurnKey = u64;

fn turn_key(ids: &Packet) -> Option<TurnKey> {
    Some(foldhash::quality::FixedState::default().hash_one((ids.goal_id.as_ref()?, ids.turn_instance_id.as_ref()?)))
}

pub(super) fn id_of(path: &Path) -> DeliveryId {
    (*path.to_string_lossy()).into()
}

impl Ledger {
    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.entries.get(id)
    }

    /// The capture directories that have been visited.
    pub fn directories(&self) -> impl Iterator<Item = &Arc<Path>> {
        let visited = self.entries.values().filter(|entry| entry.site != Site::Unvisited);
        visited.filter_map(|entry| entry.directory.as_ref()).map(|directory| &directory.path)
    }

    /// Directories that some record has just named, and that we have not looked into.
    pub fn unvisited(&self) -> Vec<Arc<Path>> {
        let entries = self.dirty.iter().filter_map(|id| self.entries.get(id));
        let named = entries.filter(|entry| entry.site == Site::Unvisited).filter_map(|entry| entry.directory.as_ref());
        named.filter(|directory| !directory.is_outside).map(|directory| directory.path.clone()).collect()
    }

    /// Whether a turn that left only a receipt was asked in this stretch of time.
    pub fn has_lone_receipt(&self, from: Timestamp, to: Timestamp) -> bool {
        from <= to && self.receipt_times.range(from..=to).next().is_some()
    }

    /// The entry of the directory that holds `file`, without marking it as changed.
    fn holding(&mut self, file: &FileRef) -> (DeliveryId, &mut Entry) {
        let directory = file.path.parent().unwrap_or(&file.path);
        let id = id_of(directory);
        let entry = self.entries.entry(id.clone()).or_default();
        entry
            .directory
            .get_or_insert_with(|| FileRef { is_outside: file.is_outside, ..FileRef::found(directory, None) });
        (id, entry)
    }

    fn touch(&mut self, id: &DeliveryId) -> &mut Entry {
        self.dirty.insert(id.clone());
        self.entries.entry(id.clone()).or_default()
    }

    /// Records what stands at `directory` now. With `None`, what was known of it stays as a pruned row.
    pub fn set_capture(
        &mut self,
        directory: &Arc<Path>,
        site: Site,
        capture: Option<Arc<Capture>>,
        holder: Option<SessionKey>,
    ) {
        let id = id_of(directory);
        let entry = self.touch(&id);
        entry.site = site;
        entry.directory = Some(FileRef { path: directory.clone(), sha256: None, bytes: None, is_outside: false });
        entry.holder = entry.holder.take().or(holder.map(|key| (key, None)));
        let Some(capture) = capture else {
            let known = entry.capture.take().filter(|capture| capture.contents.packet.goal_id.is_some());
            let pruned = known.map(|it| Capture { listing: None, contents: it.contents.clone(), problems: Vec::new() });
            entry.capture = pruned.map(Arc::new);
            return;
        };
        let contents = &capture.contents;
        let old = entry.capture.replace(capture.clone());
        entry.claims.retain(|claim| !matches!(claim.witness, Witness::Sidecar | Witness::Envelope));
        if let Some((sidecar, record)) = &contents.navigation {
            entry.hear(Claim { witness: Witness::Sidecar, source: sidecar.clone(), record: record.clone() });
        }
        if let Payload::Envelope { own, base, .. } = &contents.payload {
            let source = own.sent.as_ref().map_or(directory, |sent| &sent.path);
            entry.hear(Claim { witness: Witness::Envelope, source: source.clone(), record: own.clone() });
            base.iter().for_each(|base| drop(self.hear(Witness::LaterDelta, source, base)));
        }
        let place = |capture: &Capture| (capture.contents.at.unwrap_or_default(), id.clone());
        if let Some(old) = old {
            self.captures.entry(old.contents.packet.goal_id.clone()).or_default().remove(&place(&old));
        }
        self.captures.entry(contents.packet.goal_id.clone()).or_default().insert(place(&capture));
        self.cover(&contents.packet);
    }

    /// Files `record` under the directory that it names. Returns that entry's id if it was news.
    fn hear(&mut self, witness: Witness, source: &Arc<Path>, record: &Arc<Record>) -> Option<DeliveryId> {
        let (id, entry) = self.holding(record.own_file()?);
        entry.hear(Claim { witness, source: source.clone(), record: record.clone() }).then(|| {
            self.dirty.insert(id.clone());
            id
        })
    }

    pub fn remember(&mut self, directory: &Arc<Path>, record: Arc<Record>) {
        self.touch(&id_of(directory)).hear(Claim { witness: Witness::History, source: directory.clone(), record });
    }

    pub fn hear_journal(&mut self, directory: &SessionDirectory) {
        let Some(journal) = &directory.journal else { return };
        let source = directory.journal_path().into();
        for record in [&journal.candidate, &journal.compared, &journal.latest].into_iter().flatten() {
            let Some(file) = record.own_file() else { continue };
            let (id, entry) = self.holding(file);
            entry.named_at = entry.named_at.or(directory.journal_stamp.map(|stamp| stamp.modified()));
            if record.target.is_some() {
                let news = self.hear(Witness::Journal, &source, record);
                self.unsaved[1].extend(news);
            } else if let Some(session) = journal.session_id.as_ref().filter(|_| entry.holder.is_none()) {
                // Until encoding ends, the file it names is not yet the view; whose it is, is settled.
                self.touch(&id).holder = Some((directory_digest(session), Some(session.clone())));
            }
        }
    }

    pub fn add_call(&mut self, transcript: &Arc<Path>, session: &(SessionKey, Option<Name>), call: &Arc<Call>) {
        let mut ids = call.printed.packet().cloned().unwrap_or_default();
        call.invocation.iter().for_each(|invocation| ids.fill(&invocation.ids));
        let named = call.printed.own_file().map(|file| self.holding(file).0);
        let id = named.or_else(|| self.capture_during(call, &ids));
        let id = id.unwrap_or_else(|| format!("{}#{}", transcript.display(), call.pointer()).into());
        let entry = self.touch(&id);
        // A response that is printed again later, as from a saved copy, is not a second call.
        if entry.call.as_ref().is_none_or(|(_, first)| first.at >= call.at) {
            entry.call = Some((transcript.clone(), call.clone()));
            entry.holder = Some(session.clone());
        }
        if let Some(record) = call.printed.record() {
            entry.hear(Claim { witness: Witness::Transcript, source: transcript.clone(), record: record.clone() });
        }
        self.cover(&ids);
    }

    /// The capture of the same turn that was written while `call` ran, since a packet names none.
    fn capture_during(&self, call: &Call, ids: &Packet) -> Option<DeliveryId> {
        let second = |at: Timestamp, later| Timestamp::from_second(at.as_second() + later).unwrap_or(at);
        let (from, to) = (second(call.started.min(call.at), 0), second(call.at, 1));
        let during = self.captures.get(&ids.goal_id)?.range((from, DeliveryId::default())..(to, DeliveryId::default()));
        let fits = |id: &&DeliveryId| {
            self.entries
                .get(*id)
                .filter(|entry| entry.call.is_none())
                .and_then(|entry| entry.capture.as_ref())
                .is_some_and(|capture| {
                    let theirs = &capture.contents.packet;
                    let agree = |ours: &Option<Name>, theirs: &Option<Name>| ours.is_none() || ours == theirs;
                    agree(&ids.turn_instance_id, &theirs.turn_instance_id) && agree(&ids.agent_id, &theirs.agent_id)
                })
        };
        during.take(NEIGHBOURS).map(|(_, id)| id).find(fits).cloned()
    }

    /// Takes back what a transcript said, because it is gone or was rewritten.
    pub fn forget_transcript(&mut self, transcript: &Path) {
        for (id, entry) in &mut self.entries {
            if entry.call.take_if(|(path, _)| **path == *transcript).is_some() {
                entry.claims.retain(|claim| claim.witness != Witness::Transcript);
                entry.holder = None;
                self.dirty.insert(id.clone());
            }
        }
    }

    pub fn set_turn(&mut self, journal: &Path, trace: Option<Trace>) {
        trace.iter().for_each(|trace| self.cover(&trace.ids));
        self.touch(&id_of(journal)).trace = trace.map(Arc::new);
    }

    pub fn is_covered(&self, ids: &Packet) -> bool {
        turn_key(ids).is_none_or(|turn| self.covered.contains(&turn) || self.receipts.contains_key(&turn))
    }

    /// Adds a row for a turn that is not [covered](Self::is_covered).
    pub fn add_receipt(&mut self, trace: Trace) {
        let Some(turn) = turn_key(&trace.ids) else { return };
        let id: DeliveryId = format!("{}#{}", trace.location.path.display(), trace.location.pointer).into();
        self.receipts.insert(turn, (trace.at, id.clone()));
        *self.receipt_times.entry(trace.at).or_default() += 1;
        self.touch(&id).trace = Some(trace.into());
    }

    fn cover(&mut self, ids: &Packet) {
        let Some(turn) = turn_key(ids) else { return };
        self.covered.insert(turn);
        let Some((at, id)) = self.receipts.remove(&turn) else { return };
        self.touch(&id).trace = None;
        match self.receipt_times.get_mut(&at) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.receipt_times.remove(&at)),
        }
    }

    /// Early deltas name their base only by the digest of its decision, so nearby captures are tried.
    pub fn link_unnamed_bases(&mut self) {
        let links: Vec<_> = self.dirty.par_iter().filter_map(|id| Some((id.clone(), self.unnamed_base(id)?))).collect();
        for (id, (base_id, claim)) in links {
            let base = self.touch(&base_id);
            base.hear(claim);
            let listed = base.listing().and_then(|listing| listing.file(listing.view()?));
            let view = base.record(|_| true).recovery.or(listed);
            self.touch(&id).unnamed_base = view;
        }
    }

    fn unnamed_base(&self, id: &DeliveryId) -> Option<(DeliveryId, Claim)> {
        let entry = self.entries.get(id).filter(|entry| entry.unnamed_base.is_none())?;
        let contents = &entry.capture.as_ref()?.contents;
        let Payload::Envelope { own, base: Some(base), .. } = &contents.payload else { return None };
        let wanted = base.capture_id().filter(|_| own.baseline.is_none())?;
        let earlier = self.captures.get(&contents.packet.goal_id)?.range(..(contents.at?, id.clone())).rev();
        let neighbours: Vec<_> =
            earlier.take(NEIGHBOURS).filter_map(|(_, id)| Some((id, self.entries.get(id)?))).collect();
        let recorded = |entry: &Entry| entry.claims.iter().find_map(|claim| claim.record.capture_id());
        let measured = |entry: &Entry| hash(&entry.listing()?.path(Role::Decision));
        let (base_id, _) =
            neighbours.into_iter().find(|(_, it)| recorded(it).or_else(|| measured(it)) == Some(wanted))?;
        let source = own.sent.as_ref()?.path.clone();
        Some((base_id.clone(), Claim { witness: Witness::LaterDelta, source, record: base.clone() }))
    }

    /// The row of each changed entry, or `None` where there is no row any more.
    /// Entries whose directory is yet to be visited wait, since they would look pruned.
    pub fn take_rows(&mut self) -> Vec<(DeliveryId, Option<Arc<Delivery>>)> {
        let waits =
            |entry: &Entry| entry.site == Site::Unvisited && entry.directory.as_ref().is_some_and(|it| !it.is_outside);
        let ready: Vec<_> = self.dirty.extract_if(|id| !self.entries.get(id).is_some_and(waits)).collect();
        self.dirty.shrink_to_fit();
        ready
            .into_par_iter()
            .map(|id| (id.clone(), self.entries.get(&id).and_then(|entry| entry.row(&id)).map(Arc::new)))
            .collect()
    }

    pub fn mark_unsaved(&mut self, directory: &Path) {
        self.unsaved[0].insert(id_of(directory));
    }

    pub fn take_unsaved(&mut self) -> [Vec<&Entry>; 2] {
        std::mem::take(&mut self.unsaved).map(|ids| ids.iter().filter_map(|id| self.entries.get(id)).collect())
    }
}
