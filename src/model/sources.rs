//! Everything that speaks of one response, and how that becomes a [`Response`].

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Call, Capture, Claim, Facts, Response, ResponseId, SessionKey, Site, Trace, Witness};
use crate::fs;
use crate::loopx::calls::Printed;
use crate::loopx::capture::{FileRef, Listing, Mode, Packet, Payload, Problem, ProblemKind, Record, Role};
use crate::text::Name;

#[derive(Clone, Debug, Default)]
pub(super) struct Sources {
    /// Its capture lies outside the inspected copy.
    pub is_outside: bool,
    pub capture: Option<Arc<Capture>>,
    /// Sorted by witness.
    pub claims: Vec<Claim>,
    pub call: Option<Call>,
    /// Whose it is, unless a binding says otherwise.
    pub holder: Option<(SessionKey, Option<Name>)>,
    pub trace: Option<Arc<Trace>>,
    /// The turn whose receipt was written while its call ran.
    pub turn_by_time: Option<Packet>,
    pub unnamed_base: Option<FileRef>,
    /// When a journal that names it was written.
    pub named_at: Option<Timestamp>,
}

impl Sources {
    /// What the files of a capture and our history say. Others add to it.
    pub fn of(id: &ResponseId, facts: &Facts) -> Self {
        let mut sources = Self::default();
        let ResponseId::Capture(id) = id else { return sources };
        if let Some(remembered) = facts.remembered(id) {
            sources.claim(Witness::History, &id.0, &remembered.record.clone().into());
            sources.holder = remembered.session.map(|key| (SessionKey(key), remembered.session_id.clone()));
        }
        let Some(capture) = facts.capture(id) else { return sources };
        if let Some((sidecar, record)) = &capture.contents.navigation {
            sources.claim(Witness::Sidecar, sidecar, record);
        }
        if let Payload::Envelope { own, .. } = &capture.contents.payload {
            sources.claim(Witness::Envelope, own.sent.as_ref().map_or(&id.0, |sent| &sent.path), own);
        }
        if let Some(holder) = capture.holder {
            sources.holder = Some((holder, None));
        }
        Self { capture: Some(capture.clone()), ..sources }
    }

    pub fn claim(&mut self, witness: Witness, source: &Arc<Path>, record: &Arc<Record>) {
        let at = self.claims.partition_point(|claim| claim.witness <= witness);
        self.claims.insert(at, Claim { witness, source: source.clone(), record: record.clone() });
    }

    pub fn listing(&self) -> Option<&Listing> {
        self.capture.as_ref()?.listing.as_ref()
    }

    fn printed(&self) -> Option<&Printed> {
        self.call.as_ref().map(|call| &call.printed)
    }

    /// `None` if there is too little to show: not even the mode.
    pub fn into_response(self, id: ResponseId) -> Option<Response> {
        let mut record = Claim::merge(&self.claims);
        let packet = self.packet(&record);
        let mode = self.mode(&record, &packet)?;
        let contents = self.capture.as_ref().map(|capture| &capture.contents);
        let directory = if let ResponseId::Capture(directory) = &id { Some(directory.0.clone()) } else { None };
        self.add_unnamed_files(&mut record, mode, directory.as_deref());

        let bound_to = record.target.as_ref().map(|binding| &binding.session_id);
        let (session, session_id) = match (bound_to, self.holder.clone()) {
            (Some(id), Some((key, Some(held)))) if held == *id => (Some(key), Some(held)),
            (Some(id), _) => (Some(SessionKey::of(id)), Some(id.clone())),
            (None, Some((key, id))) => (Some(key), id),
            (None, None) => (None, None),
        };
        let at = contents.and_then(|contents| contents.at).or(self.call.as_ref().map(|call| call.at));
        let run = self.trace.as_ref().and_then(|trace| trace.run.as_ref());
        let decision = self.listing().and_then(|it| it.file(Role::Decision)).or_else(|| run?.decision.clone());
        Some(Response {
            at: at.or(self.trace.as_ref().map(|trace| trace.at)).or(self.named_at).unwrap_or_default(),
            written_ns: contents.map_or(0, |contents| contents.written_ns),
            session_id,
            session,
            is_complete: self.is_complete(&packet),
            is_refusal: packet.is_refusal && !packet.has_failed_in_transport(),
            goal_id: packet.goal_id,
            agent_id: packet.agent_id,
            turn_instance_id: packet.turn_instance_id,
            error_code: packet.error_code,
            mode,
            bound: is_bound(&record, mode),
            is_pruned: directory.is_some() && !self.is_outside && self.listing().is_none(),
            decision: decision.map(|file| FileRef { sha256: record.capture_id(), ..file }),
            decision_hash: record.decision_hash.or_else(|| run?.journal.as_ref().ok()?.decision_hash),
            problems: self.problems(&record, directory.as_deref()),
            id,
            binding: record.target,
            basis: record.basis,
            ancestry: record.ancestry,
            sent: record.sent,
            recovery: record.recovery,
            baseline: record.baseline,
            original: record.original,
            unnamed_base: self.unnamed_base.map(Box::new),
            trace: self.trace,
            call: self.call,
            files: self.capture,
            claims: self.claims.into(),
        })
    }

    fn packet(&self, record: &Record) -> Packet {
        let mut packet = self.capture.as_ref().map(|capture| capture.contents.packet.clone()).unwrap_or_default();
        let called = self.call.as_ref().map(|call| call.ids());
        let traced = self.trace.as_ref().map(|trace| &trace.ids);
        for other in [called.as_ref(), traced, self.turn_by_time.as_ref()].into_iter().flatten() {
            packet.fill(other);
        }
        if let Some(binding) = &record.target {
            packet.goal_id.get_or_insert_with(|| binding.goal_id.clone());
            packet.agent_id.get_or_insert_with(|| binding.agent_id.clone());
        }
        // An early build prints a failure after a decision that it has saved as a success.
        if let Some(capture) = self.capture.as_ref().filter(|capture| capture.contents.packet.goal_id.is_some()) {
            packet.is_refusal = capture.contents.packet.is_refusal;
        }
        packet
    }

    fn mode(&self, record: &Record, packet: &Packet) -> Option<Mode> {
        let of_files = self.capture.as_ref().and_then(|capture| capture.contents.mode);
        if let Some(mode) = self.printed().and_then(Printed::mode).or(record.mode).or(of_files) {
            return Some(mode);
        }
        let has_failed = match &self.call {
            Some(call) => call.has_failed,
            None => self.capture.as_ref().is_some_and(|capture| capture.site == Site::Native),
        };
        let is_known = self.capture.is_some() || self.call.is_some() || self.trace.is_some();
        is_known.then_some(if packet.is_refusal || has_failed { Mode::Error } else { Mode::Inline })
    }

    fn is_complete(&self, packet: &Packet) -> bool {
        let is_last_word = |claim: &Claim| claim.witness != Witness::Envelope && claim.record.mode.is_some();
        self.call.is_some()
            || packet.is_refusal
            || self.claims.iter().any(is_last_word)
            || self.capture.as_ref().is_some_and(|capture| capture.contents.payload == Payload::Bare)
    }

    /// Fills in the files that no claim names from what the directory holds.
    fn add_unnamed_files(&self, record: &mut Record, mode: Mode, directory: Option<&Path>) {
        if !matches!(mode, Mode::Full | Mode::Delta) {
            record.original = None;
            return;
        }
        if let (Some(capture), Some(directory)) = (&self.capture, directory) {
            let contents = &capture.contents;
            let file = |role: Role, bytes| FileRef::found(&directory.join(role.file_name()), bytes);
            if record.sent.is_none() && contents.payload != Payload::Absent {
                record.sent = Some(file(Role::Delivery, None));
            }
            if record.recovery.is_none() {
                record.recovery = match &record.sent {
                    Some(sent) if mode == Mode::Full => Some(sent.clone()),
                    _ => contents.view.map(|(role, bytes)| file(role, Some(bytes))),
                };
            }
            for own in [&mut record.sent, &mut record.recovery].into_iter().flatten() {
                for (_, pinned) in &contents.pinned {
                    own.fill(pinned);
                }
            }
        }
        if let (Mode::Full, Some(view)) = (mode, &mut record.recovery) {
            let sent = record.sent.get_or_insert_with(|| view.clone());
            sent.fill(view);
            view.fill(sent);
        }
        let listing = self.listing();
        let original = record.original.take().or_else(|| listing?.file(Role::Projection));
        let is_view = |file: &FileRef| record.recovery.as_ref().is_some_and(|view| view.is_at(&file.path));
        record.original = original.filter(|file| !is_view(file));
        for file in [&mut record.sent, &mut record.recovery, &mut record.original].into_iter().flatten() {
            file.bytes = file.bytes.or_else(|| Some(listing?.stamp(listing?.role_of(&file.path)?)?.size));
        }
    }

    fn problems(&self, record: &Record, directory: Option<&Path>) -> Vec<Problem> {
        let mut problems = self.capture.as_ref().map(|capture| capture.problems.clone()).unwrap_or_default();
        if self.is_outside
            && let Some(directory) = directory
        {
            problems.push(ProblemKind::Outside.at(directory));
        }
        if let Some(Err(problem)) = self.trace.as_ref().and_then(|trace| Some(&trace.run.as_ref()?.journal)) {
            problems.push(problem.clone());
        }
        for claim in &self.claims {
            if let Some(what) = &claim.record.unsupported {
                problems.push(ProblemKind::Unsupported(what.clone()).at(&claim.source));
                break;
            }
        }
        let Some(listing) = self.listing() else { return problems };
        for file in [&record.sent, &record.recovery].into_iter().flatten() {
            let kind = match (listing.role_of(&file.path).map(|role| listing.stamp(role)), file.bytes) {
                (Some(None), _) => ProblemKind::Unreadable(fs::Problem::Missing),
                (Some(Some(now)), Some(recorded)) if now.size != recorded => {
                    ProblemKind::Resized { found: now.size, recorded }
                }
                _ => continue,
            };
            if !problems.iter().any(|problem| file.path.starts_with(&problem.path)) {
                problems.push(kind.at(&file.path));
            }
        }
        problems
    }
}

fn is_bound(record: &Record, mode: Mode) -> bool {
    let is_bare = record.sent.as_ref().is_some_and(|sent| sent.path.ends_with(Role::Delivery.file_name()));
    let is_unbound = record.is_unbound || record.stateless_reason.is_some() || is_bare;
    match mode {
        Mode::Delta => true,
        Mode::Full => record.target.is_some() || !is_unbound,
        Mode::Inline | Mode::Error => false,
    }
}
