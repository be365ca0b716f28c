//! What has been heard about one response, and how that becomes a row.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::compare::hash;
use super::{Call, Capture, Claim, Delivery, DeliveryId, FileRef, Mode, Name, Problem, SessionKey, Trace, Witness};
use crate::fs;
use crate::loopx::capture::guard::Printed;
use crate::loopx::capture::{Listing, Packet, Payload, ProblemKind, Record, Role};
use crate::loopx::journal::directory_digest;

/// Where a capture was found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Site {
    /// Only named by another file so far.
    #[default]
    Unvisited,
    /// Among native deliveries, where a lone decision means that something went wrong.
    Native,
    /// In a directory of the caller's choice, where a lone decision is all there ever is.
    Chosen,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub directory: Option<FileRef>,
    pub site: Site,
    pub capture: Option<Arc<Capture>>,
    /// Sorted by witness.
    pub claims: Vec<Claim>,
    pub call: Option<(Arc<Path>, Arc<Call>)>,
    /// The session whose transcript, journal or directory holds it.
    pub holder: Option<(SessionKey, Option<Name>)>,
    pub trace: Option<Arc<Trace>>,
    pub unnamed_base: Option<FileRef>,
    /// When a journal first named it.
    pub named_at: Option<Timestamp>,
}

impl Entry {
    /// Files a claim in place of what its source said before. Returns whether that is news.
    pub fn hear(&mut self, mut claim: Claim) -> bool {
        let is_same = |old: &Claim| old.witness == claim.witness && old.source.as_os_str() == claim.source.as_os_str();
        let Some(old) = self.claims.iter_mut().find(|old| is_same(old)) else {
            self.claims.insert(self.claims.partition_point(|old| old.witness <= claim.witness), claim);
            return true;
        };
        // A reset drops `pending`, but what it said stays true.
        if claim.witness == Witness::Journal && claim.record.target == old.record.target {
            Arc::make_mut(&mut claim.record).fill(&old.record);
        }
        std::mem::replace(old, claim) != *old
    }

    /// What the claims that pass `test` say together.
    pub fn record(&self, test: impl Fn(Witness) -> bool) -> Record {
        let mut record = Record::default();
        self.claims.iter().filter(|claim| test(claim.witness)).for_each(|claim| record.fill(&claim.record));
        record
    }

    pub fn listing(&self) -> Option<&Listing> {
        self.capture.as_ref()?.listing.as_ref()
    }

    fn printed(&self) -> Option<&Printed> {
        self.call.as_ref().map(|(_, call)| &call.printed)
    }

    /// `None` if there is too little to show: not even the mode.
    pub fn row(&self, id: &DeliveryId) -> Option<Delivery> {
        let mut record = self.record(|_| true);
        let packet = self.packet(&record);
        let mode = self.mode(&record, &packet)?;
        let contents = self.capture.as_ref().map(|capture| &capture.contents);
        self.complete(&mut record, mode);
        let bound_to = record.target.as_ref().map(|binding| binding.session_id.as_str());
        let (session, session_id) = match (bound_to, self.holder.clone()) {
            (Some(id), Some((key, Some(held)))) if *held == *id => (Some(key), Some(held)),
            (Some(id), _) => (Some(directory_digest(id)), Some(id.into())),
            (None, holder) => holder.map_or((None, None), |(key, id)| (Some(key), id)),
        };
        let at = contents.and_then(|contents| contents.at).or(self.call.as_ref().map(|(_, call)| call.at));
        let turn = self.trace.as_ref().and_then(|trace| trace.turn.as_ref());
        let decision = self.listing().and_then(|it| it.file(Role::Decision)).or_else(|| turn?.decision.clone());
        let unrecorded = record.recovery.as_ref().filter(|view| view.sha256.is_none() && !view.is_outside);
        let unrecorded = unrecorded.filter(|_| record.target.is_some());
        Some(Delivery {
            id: id.clone(),
            at: at.or(self.trace.as_ref().map(|trace| trace.at)).or(self.named_at).unwrap_or_default(),
            written_ns: contents.map_or(0, |contents| contents.written_ns),
            session_id,
            session,
            likely_session: None,
            is_complete: self.is_complete(&packet),
            goal_id: packet.goal_id,
            agent_id: packet.agent_id,
            turn_instance_id: packet.turn_instance_id,
            is_refusal: contents.map_or(packet.is_refusal, |contents| contents.packet.is_refusal),
            error_code: packet.error_code,
            mode,
            bound: self.is_bound(&record, mode),
            capture: self.directory.as_ref().map(|directory| directory.path.clone()),
            is_pruned: self.directory.as_ref().is_some_and(|it| !it.is_outside) && self.listing().is_none(),
            decision: decision.map(|file| FileRef { sha256: record.capture_id(), ..file }),
            decision_hash: record.decision_hash.or_else(|| turn?.decision_hash),
            measured_view: unrecorded.and_then(|view| hash(&view.path)),
            problems: self.problems(&record),
            binding: record.target,
            basis: record.basis,
            ancestry: record.ancestry,
            sent: record.sent,
            recovery: record.recovery,
            baseline: record.baseline,
            unnamed_base: self.unnamed_base.clone(),
            original: record.original,
            trace: self.trace.clone(),
            call: self.call.clone(),
            files: self.capture.clone(),
            claims: self.claims.clone(),
            boundary: None,
            why: None,
        })
    }

    fn packet(&self, record: &Record) -> Packet {
        let mut packet = self.capture.as_ref().map(|capture| capture.contents.packet.clone()).unwrap_or_default();
        let flags = self.call.as_ref().and_then(|(_, call)| call.invocation.as_ref()).map(|flags| &flags.ids);
        let traced = self.trace.as_ref().map(|trace| &trace.ids);
        [self.printed().and_then(Printed::packet), traced, flags].into_iter().flatten().for_each(|it| packet.fill(it));
        if let Some(binding) = &record.target {
            packet.goal_id.get_or_insert_with(|| binding.goal_id.as_str().into());
            packet.agent_id.get_or_insert_with(|| binding.agent_id.as_str().into());
        }
        packet
    }

    fn mode(&self, record: &Record, packet: &Packet) -> Option<Mode> {
        let contents = self.capture.as_ref().map(|capture| &capture.contents);
        let native = self.printed().and_then(Printed::mode).or(record.mode).or(contents.and_then(|it| it.mode));
        let has_failed = self.call.as_ref().is_some_and(|(_, call)| call.has_failed);
        let is_known = contents.is_some() || self.call.is_some() || self.trace.is_some();
        let is_error = packet.is_refusal || has_failed || (self.site == Site::Native && self.call.is_none());
        native.or(is_known.then_some(if is_error { Mode::Error } else { Mode::Inline }))
    }

    fn is_bound(&self, record: &Record, mode: Mode) -> bool {
        let is_whole_response = |claim: &&Claim| claim.record.decision_sha256.is_some();
        let denies = self.claims.iter().filter(is_whole_response).any(|claim| claim.record.target.is_none());
        let is_bare = || record.sent.as_ref().is_some_and(|sent| sent.path.ends_with(Role::Delivery.file_name()));
        match mode {
            Mode::Delta => true,
            Mode::Full => record.target.is_some() || !(denies || is_bare()),
            Mode::Inline | Mode::Error => false,
        }
    }

    fn is_complete(&self, packet: &Packet) -> bool {
        let is_last_word = |claim: &Claim| claim.witness != Witness::Envelope && claim.record.mode.is_some();
        self.call.is_some()
            || packet.is_refusal
            || self.claims.iter().any(is_last_word)
            || self.capture.as_ref().is_some_and(|capture| capture.contents.payload == Payload::Bare)
    }

    /// Fills in the files that no claim names from what the directory holds.
    fn complete(&self, record: &mut Record, mode: Mode) {
        if !matches!(mode, Mode::Full | Mode::Delta) {
            record.original = None;
            return;
        }
        let listing = self.listing();
        if let (Some(capture), Some(directory)) = (&self.capture, &self.directory) {
            let file = |role: Role, bytes| FileRef::found(&directory.path.join(role.file_name()), bytes);
            let view = || capture.contents.view.map(|(role, bytes)| file(role, Some(bytes)));
            if record.sent.is_none() && capture.contents.payload != Payload::Absent {
                record.sent = Some(file(Role::Delivery, None));
            }
            if record.recovery.is_none() {
                record.recovery = record.sent.clone().filter(|_| mode == Mode::Full).or_else(view);
            }
            let own = [&mut record.sent, &mut record.recovery];
            own.into_iter().flatten().for_each(|own| capture.contents.pinned.iter().for_each(|(_, it)| own.fill(it)));
        }
        if let (Mode::Full, Some(view)) = (mode, &mut record.recovery) {
            let sent = record.sent.get_or_insert_with(|| view.clone());
            sent.fill(view);
            view.fill(sent);
        }
        let original = record.original.take().or_else(|| listing?.file(Role::Projection));
        let is_view = |file: &FileRef| record.recovery.as_ref().is_some_and(|view| view.is_at(&file.path));
        record.original = original.filter(|file| !is_view(file));
        for file in [&mut record.sent, &mut record.recovery, &mut record.original].into_iter().flatten() {
            file.bytes = file.bytes.or_else(|| Some(listing?.stamp(listing?.role_of(&file.path)?)?.size));
        }
    }

    fn problems(&self, record: &Record) -> Vec<Problem> {
        let mut problems = self.capture.as_ref().map(|capture| capture.problems.clone()).unwrap_or_default();
        if let Some(directory) = self.directory.as_ref().filter(|directory| directory.is_outside) {
            problems.push(ProblemKind::Outside.at(&directory.path));
        }
        problems.extend(self.trace.as_ref().and_then(|trace| trace.problem.clone()));
        let Some(listing) = self.listing() else { return problems };
        for file in [&record.sent, &record.recovery].into_iter().flatten() {
            let damage = match (listing.role_of(&file.path).map(|role| listing.stamp(role)), file.bytes) {
                (Some(None), _) => ProblemKind::Unreadable(fs::Problem::Missing),
                (Some(Some(now)), Some(recorded)) if now.size != recorded => {
                    ProblemKind::Resized { found: now.size, recorded }
                }
                _ => continue,
            };
            if !problems.iter().any(|problem| file.path.starts_with(&problem.path)) {
                problems.push(damage.at(&file.path));
            }
        }
        problems
    }
}
