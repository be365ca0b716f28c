//! One response to one guard call, with everything that any witness says of it.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Capture, ResponseId, Run, SessionKey, Trace, TurnId};
use crate::digest::ValueDigest;
use crate::history::{Remembered, RememberedFiles};
use crate::hosts::{Cut, Host, SavedCopy};
use crate::json::Pointer;
use crate::loopx::calls::{GuardCall, Invocation, LostFields, Printed};
use crate::loopx::capture::{FileRef, Listing, Mode, Problem, ProblemKind, Record};
use crate::loopx::delta::{Basis, Binding};
use crate::loopx::reader::loopx_command;
use crate::loopx::turns::TurnJournal;
use crate::text::Name;

/// A place that can be opened. In a transcript or log, the pointer's first token is the record.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Location {
    #[serde(serialize_with = "crate::home::lossy")]
    pub path: Arc<Path>,
    pub pointer: Pointer,
}

/// Who made a claim. Where they disagree, the earlier in this list is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Witness {
    Transcript,
    Sidecar,
    /// The response's own `delivery.json`.
    Envelope,
    Journal,
    /// A delta that names this response as its base.
    LaterDelta,
    /// What witnesses said earlier, which may be gone by now.
    History,
    /// A journal's note that it was read to its end. That has the epoch of the read, not of the response.
    JournalRead,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub witness: Witness,
    /// The file that says so.
    pub source: Arc<Path>,
    pub record: Arc<Record>,
}

/// A guard call, and the transcript that holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub host: Host,
    pub transcript: Arc<Path>,
    pub guard: Arc<GuardCall>,
    /// Where the host put the output instead of sending it.
    pub saved_copy: Option<Box<SavedCopy>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    pub id: ResponseId,
    pub at: Timestamp,
    /// The time of its capture's first file, which tells apart the responses of one second.
    pub(super) written_ns: i64,
    pub session_id: Option<Name>,
    /// The session that a witness ties it to.
    pub session: Option<SessionKey>,
    pub goal_id: Option<Name>,
    pub agent_id: Option<Name>,
    pub turn_instance_id: Option<Name>,
    /// The guard itself said no.
    pub is_refusal: bool,
    pub error_code: Option<Name>,
    pub mode: Mode,
    /// A journal took part, even if its binding is lost.
    pub bound: bool,
    pub binding: Option<Arc<Binding>>,
    pub basis: Option<Basis>,
    pub ancestry: Option<u64>,
    /// Its whole capture is gone, as old ones are under LoopX's retention.
    pub is_pruned: bool,
    /// The file that the agent was pointed at.
    pub sent: Option<FileRef>,
    /// The full view.
    pub recovery: Option<FileRef>,
    /// What a delta names as its base file. Early builds name none: see [`base`](Self::base).
    pub baseline: Option<FileRef>,
    pub(super) unnamed_base: Option<Box<FileRef>>,
    /// The packet before evidence was deferred, when that is another file than the view.
    pub original: Option<FileRef>,
    pub decision: Option<FileRef>,
    /// The canonical digest of the decision, which only an envelope records.
    pub decision_hash: Option<ValueDigest>,
    /// A Turn journal or a receipt in the event log, for a response that left no capture.
    pub trace: Option<Arc<Trace>>,
    pub call: Option<Call>,
    pub files: Option<Arc<Capture>>,
    pub claims: Box<[Claim]>,
    pub problems: Vec<Problem>,
    /// Something shows that LoopX finished this response. Otherwise it may be half written.
    pub is_complete: bool,
}

impl Location {
    pub fn of_file(path: &Path) -> Self {
        Self { path: path.into(), pointer: Pointer::default() }
    }
}

impl Claim {
    /// What `claims` say together. Where they disagree, the earlier counts.
    pub(super) fn merge<'a>(claims: impl IntoIterator<Item = &'a Self>) -> Record {
        let mut record = Record::default();
        for claim in claims {
            record.fill(&claim.record);
        }
        record
    }
}

impl Deref for Call {
    type Target = GuardCall;

    fn deref(&self) -> &GuardCall {
        &self.guard
    }
}

impl Call {
    /// The guard's output in the transcript.
    pub fn location(&self) -> Location {
        Location { path: self.transcript.clone(), pointer: self.host.output_pointer(self.record, self.part) }
    }

    /// Whether all of a packet is in the transcript, or in a copy that the host saved.
    pub fn has_whole_packet(&self) -> bool {
        let is_copied = self.lost_fields.as_ref().is_some_and(|lost| lost.is_complete);
        let is_measured = matches!(self.printed, Printed::Packet { bytes: Some(_), .. });
        self.was_shown && is_measured && (self.cut.is_none() || is_copied)
    }

    /// `TRANSCRIPT#RECORD`, with `.2` after it for the second packet of one output.
    pub fn packet_name(&self) -> PathBuf {
        let mut name = self.transcript.as_os_str().to_owned();
        name.push(format!("#{}", self.packet_number()));
        name.into()
    }

    pub fn packet_number(&self) -> String {
        if self.rank == 0 { self.record.to_string() } else { format!("{}.{}", self.record, self.rank + 1) }
    }
}

impl Response {
    /// Sorts responses, oldest first.
    pub fn order(&self) -> (Timestamp, i64, &ResponseId) {
        (self.at, self.written_ns, &self.id)
    }

    /// The capture directory. It may be gone.
    pub fn capture(&self) -> Option<&Arc<Path>> {
        if let ResponseId::Capture(capture) = &self.id { Some(&capture.0) } else { None }
    }

    pub fn turn(&self) -> Option<TurnId> {
        let (goal_id, turn_instance_id) = (self.goal_id.clone()?, self.turn_instance_id.clone()?);
        Some(TurnId { goal_id, turn_instance_id, agent_id: self.agent_id.clone() })
    }

    /// The bytes that the agent was pointed at, or was shown inline.
    pub fn offered_bytes(&self) -> Option<u64> {
        match self.printed() {
            Some(Printed::Packet { bytes, .. }) => *bytes,
            _ => self.sent.as_ref().and_then(|sent| sent.bytes).or_else(|| self.turn_journal()?.envelope_bytes),
        }
    }

    /// The bytes of the full view, to set against [`offered_bytes`](Self::offered_bytes).
    pub fn full_bytes(&self) -> Option<u64> {
        if self.mode == Mode::Delta { self.recovery.as_ref()?.bytes } else { self.offered_bytes() }
    }

    pub fn printed(&self) -> Option<&Printed> {
        self.call.as_ref().map(|call| &call.printed)
    }

    /// What the guard's command line said.
    pub fn invocation(&self) -> Option<&Invocation> {
        self.call.as_ref()?.invocation.as_ref()
    }

    pub fn cut(&self) -> Option<&Cut> {
        self.call.as_ref()?.cut.as_ref()
    }

    pub fn saved_copy(&self) -> Option<&SavedCopy> {
        self.call.as_ref()?.saved_copy.as_deref()
    }

    /// The fields of a cut packet that fell in the gap. Its saved decision names those that no copy shows.
    pub fn lost_fields(&self) -> Option<Arc<LostFields>> {
        let lost = self.call.as_ref()?.lost_fields.as_ref()?;
        match self.files.as_ref().map(|files| &files.contents.fields) {
            Some(fields) if !lost.is_complete && !fields.is_empty() => Some(lost.completed_from(fields).into()),
            _ => Some(lost.clone()),
        }
    }

    /// The `loopx turn run-once` that it was given to.
    pub fn run(&self) -> Option<&Run> {
        self.trace.as_ref()?.run.as_deref()
    }

    pub fn turn_journal(&self) -> Option<&TurnJournal> {
        self.run()?.journal.as_ref().ok()
    }

    pub fn listing(&self) -> Option<&Listing> {
        self.files.as_ref()?.listing.as_ref()
    }

    /// Its binding, unless the only witness of it may have another epoch.
    pub fn exact_binding(&self) -> Option<&Binding> {
        let claim = self.claims.iter().find(|claim| claim.record.target.is_some())?;
        if claim.witness == Witness::JournalRead { None } else { self.binding.as_deref() }
    }

    /// A file of it has a format that we do not know, so that nothing follows from what it seems to lack.
    pub fn unsupported(&self) -> Option<&Problem> {
        self.problems.iter().find(|problem| matches!(problem.kind, ProblemKind::Unsupported(_)))
    }

    /// The file that a delta applies to.
    pub fn base(&self) -> Option<&FileRef> {
        self.baseline.as_ref().or(self.unnamed_base.as_deref())
    }

    /// The capture that holds that file.
    pub fn base_capture(&self) -> Option<&Path> {
        self.base().filter(|base| !base.is_outside)?.path.parent()
    }

    /// The guard's output in the transcript.
    pub fn transcript_location(&self) -> Option<Location> {
        self.call.as_ref().map(Call::location)
    }

    /// The best place to see what the agent got: the full view, else wherever the packet survives.
    pub fn location(&self) -> Option<Location> {
        let whole = |file: &Option<FileRef>| Some(Location::of_file(&file.as_ref().filter(|it| self.has(it))?.path));
        let printed = self.transcript_location();
        let is_inline = matches!(self.printed(), Some(Printed::Packet { .. }));
        let view = [&self.recovery, &self.original, &self.sent].into_iter().find_map(whole);
        view.or_else(|| Some(Location::of_file(self.saved_copy()?.path()?)))
            .or_else(|| if is_inline { printed.clone() } else { None })
            .or_else(|| self.trace.as_ref().map(|trace| trace.location.clone()))
            .or_else(|| whole(&self.decision))
            .or(printed)
    }

    /// Whether `file` can be opened, as far as the listing of its capture shows.
    fn has(&self, file: &FileRef) -> bool {
        let is_gone = self.listing().is_some_and(|it| it.role_of(&file.path).is_some_and(|role| !it.has(role)));
        !file.is_outside && !self.is_pruned && !is_gone
    }

    /// The full view, unless it lies outside the inspected copy.
    pub fn readable_view(&self) -> Option<&FileRef> {
        self.recovery.as_ref().filter(|view| !view.is_outside)
    }

    /// The command that reads the full view from where it is now. It needs a recorded digest.
    pub fn recovery_command(&self) -> Option<String> {
        let view = self.readable_view()?;
        Some(loopx_command(view.path.to_str()?, view.sha256?, &[]))
    }

    /// What our history should keep of it. `None` unless its capture has been read and understood.
    pub fn to_remember(&self) -> Option<Remembered> {
        let contents = &self.files.as_ref()?.contents;
        if contents.packet.goal_id.is_none() || self.unsupported().is_some() {
            return None;
        }
        let mut record = Claim::merge(self.claims.iter().filter(|claim| claim.witness != Witness::JournalRead));
        record.drop_outside_files();
        let (session, session_id) = (self.session.map(|key| key.0), self.session_id.clone());
        Some(Remembered { files: RememberedFiles::of(contents), session, session_id, record })
    }
}
