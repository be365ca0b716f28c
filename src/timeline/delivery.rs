//! One response to one guard call, with everything that any witness says of it.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Call, FileRef, Mark, Mode, Name, Problem, SessionKey, Trace, Turn, Why};
use crate::digest::{FileDigest, ValueDigest};
use crate::json::Pointer;
use crate::loopx::capture::guard::{Invocation, Printed};
use crate::loopx::capture::{Contents, Listing, Payload, Record};
use crate::loopx::delta::{Basis, Binding};
use crate::text::shell_command;

/// Stays the same across refreshes and runs. For a capture it is the directory's path.
pub type DeliveryId = Arc<str>;

/// A place that can be opened. In a transcript or log, the pointer's first token is the record.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Location {
    #[serde(serialize_with = "crate::home::lossy")]
    pub path: Arc<Path>,
    pub pointer: Pointer,
}

#[derive(Clone, Debug)]
pub struct Capture {
    /// `None` once the directory is gone, and only our history knows of it.
    pub listing: Option<Listing>,
    pub contents: Contents,
    pub problems: Vec<Problem>,
}

/// Who made a claim. Where they disagree, the earlier in this list is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    Transcript,
    Sidecar,
    /// The response's own `delivery.json`.
    Envelope,
    Journal,
    /// A delta that names this response as its base.
    LaterDelta,
    /// A version of the journal that we saw and LoopX has since replaced.
    History,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub witness: Witness,
    /// The file that says so.
    pub source: Arc<Path>,
    pub record: Arc<Record>,
}

/// The start of a new epoch, just before a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boundary {
    pub epoch: String,
    /// Only a transcript shows what drew it.
    pub trigger: Option<Mark>,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: DeliveryId,
    pub at: Timestamp,
    pub(super) written_ns: i64,
    pub session_id: Option<Name>,
    /// The session that a witness ties it to.
    pub session: Option<SessionKey>,
    /// For an unattributed response: a guess from goal, agent and time.
    pub likely_session: Option<SessionKey>,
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
    /// The capture directory. It may be gone.
    pub capture: Option<Arc<Path>>,
    /// The whole directory is gone, as old ones are under LoopX's retention.
    pub is_pruned: bool,
    /// The file that the agent was pointed at.
    pub sent: Option<FileRef>,
    /// The full view.
    pub recovery: Option<FileRef>,
    /// What a delta names as its base file. Early builds name none: see [`base`](Self::base).
    pub baseline: Option<FileRef>,
    pub(super) unnamed_base: Option<FileRef>,
    /// The packet before evidence was deferred, when that is another file than the view.
    pub original: Option<FileRef>,
    /// The digest of a bound view as we found it, where early builds recorded none.
    pub(super) measured_view: Option<FileDigest>,
    pub decision: Option<FileRef>,
    /// The canonical digest of the decision, which only an envelope records.
    pub decision_hash: Option<ValueDigest>,
    /// A Turn journal or a receipt in the event log, for a response that left no capture.
    pub trace: Option<Arc<Trace>>,
    /// The call, and the transcript that holds it.
    pub call: Option<(Arc<Path>, Arc<Call>)>,
    pub files: Option<Arc<Capture>>,
    pub claims: Vec<Claim>,
    pub problems: Vec<Problem>,
    /// Something shows that LoopX finished this response. Otherwise it may be half written.
    pub is_complete: bool,
    pub boundary: Option<Boundary>,
    /// `None` for a delta.
    pub why: Option<Why>,
}

/// Sorts responses, oldest first.
pub(super) type Order = (Timestamp, i64, DeliveryId);

impl Delivery {
    pub(super) fn order(&self) -> Order {
        (self.at, self.written_ns, self.id.clone())
    }

    /// The bytes that the agent was pointed at, or was shown inline.
    pub fn offered_bytes(&self) -> Option<u64> {
        match self.printed() {
            Some(Printed::Packet { bytes, .. }) => {
                Some(self.call()?.cut.as_ref().map_or(*bytes, |cut| cut.original_bytes))
            }
            _ => self.sent.as_ref().and_then(|sent| sent.bytes).or_else(|| self.turn()?.envelope_bytes),
        }
    }

    /// The bytes of the full view, to set against [`offered_bytes`](Self::offered_bytes).
    pub fn full_bytes(&self) -> Option<u64> {
        if self.mode == Mode::Delta { self.recovery.as_ref()?.bytes } else { self.offered_bytes() }
    }

    pub fn call(&self) -> Option<&Call> {
        self.call.as_ref().map(|(_, call)| &**call)
    }

    pub fn printed(&self) -> Option<&Printed> {
        self.call().map(|call| &call.printed)
    }

    /// What the guard's command line said.
    pub fn invocation(&self) -> Option<&Invocation> {
        self.call()?.invocation.as_ref()
    }

    pub fn turn(&self) -> Option<&Turn> {
        self.trace.as_ref()?.turn.as_ref()
    }

    pub fn listing(&self) -> Option<&Listing> {
        self.files.as_ref()?.listing.as_ref()
    }

    /// What else to say in its row: a Turn's status, a cut, a pruned capture, damaged files.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let status = self.turn().and_then(|turn| turn.status.as_ref()).map(|status| format!("Turn {status}"));
        let cut = self.call().and_then(|call| call.cut.as_ref()).map(|_| "cut by Codex".to_owned());
        let pruned = self.is_pruned.then(|| "capture gone".to_owned());
        [status, cut, pruned].into_iter().flatten().chain(self.problems.iter().map(ToString::to_string))
    }

    pub fn payload(&self) -> Option<&Payload> {
        self.files.as_ref().map(|files| &files.contents.payload)
    }

    /// The file that a delta applies to.
    pub fn base(&self) -> Option<&FileRef> {
        self.baseline.as_ref().or(self.unnamed_base.as_ref())
    }

    /// The guard's output in the transcript.
    pub fn transcript_location(&self) -> Option<Location> {
        self.call.as_ref().map(|(path, call)| Location { path: path.clone(), pointer: call.pointer() })
    }

    /// The best place to see what the agent got: the full view, else wherever the packet survives.
    pub fn location(&self) -> Option<Location> {
        let whole = |file: &Option<FileRef>| {
            let file = file.as_ref().filter(|file| !file.is_outside && !self.is_pruned && !self.lacks(file))?;
            Some(Location { path: file.path.clone(), pointer: Pointer::default() })
        };
        let printed = self.transcript_location();
        let views = whole(&self.recovery).or_else(|| whole(&self.original)).or_else(|| whole(&self.sent));
        let inline = || printed.clone().filter(|_| matches!(self.printed(), Some(Printed::Packet { .. })));
        let traced = || self.trace.as_ref().map(|trace| trace.location.clone());
        views.or_else(inline).or_else(traced).or_else(|| whole(&self.decision)).or(printed)
    }

    fn lacks(&self, file: &FileRef) -> bool {
        self.listing().is_some_and(|listing| listing.role_of(&file.path).is_some_and(|role| !listing.has(role)))
    }

    /// The command that reads the full view from where it is now. It needs a recorded digest.
    pub fn recovery_command(&self) -> Option<String> {
        let view = self.recovery.as_ref().filter(|view| !view.is_outside)?;
        let (path, digest) = (view.path.to_str()?, view.sha256?.hex());
        let words = ["loopx", "--format", "json", "quota", "context-read", "--capture-file", path];
        Some(shell_command(words.into_iter().chain(["--capture-sha256", &digest, "--offset", "0"])))
    }

    pub fn cause(&self) -> Option<super::Cause> {
        self.why.as_ref()?.cause
    }
}

#[derive(serde::Serialize)]
struct Reference<'a> {
    path: Cow<'a, str>,
    sha256: Option<FileDigest>,
    bytes: Option<u64>,
    /// False when the digest is missing, or is only what we measured.
    recorded: bool,
}

fn reference(file: &Option<FileRef>, measured: Option<FileDigest>) -> Option<Reference<'_>> {
    file.as_ref().map(|file| Reference {
        path: file.path.to_string_lossy(),
        sha256: file.sha256.or(measured),
        bytes: file.bytes,
        recorded: file.sha256.is_some(),
    })
}

/// The public JSON form, shared by `sessions` and `watch`.
impl Serialize for Delivery {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (binding, why) = (self.binding.as_deref(), self.why.as_ref());
        let measured = match self.payload() {
            Some(Payload::Envelope { measured, .. }) => Some(*measured),
            _ => self.measured_view,
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("capture", &self.capture.as_deref().map(Path::to_string_lossy))?;
        map.serialize_entry("time", &self.at)?;
        map.serialize_entry("turn_instance_id", &self.turn_instance_id)?;
        map.serialize_entry("goal_id", &self.goal_id)?;
        map.serialize_entry("agent_id", &self.agent_id)?;
        map.serialize_entry("mode", &self.mode)?;
        map.serialize_entry("bound", &self.bound)?;
        map.serialize_entry("context_epoch", &binding.map(|binding| &binding.context_epoch))?;
        map.serialize_entry("context_digest", &binding.map(|binding| binding.context_digest))?;
        map.serialize_entry("offered_bytes", &self.offered_bytes())?;
        map.serialize_entry("sent", &reference(&self.sent, measured))?;
        map.serialize_entry("recovery", &reference(&self.recovery, self.measured_view))?;
        map.serialize_entry("baseline", &reference(&self.baseline, None))?;
        map.serialize_entry("cause", &self.cause())?;
        map.serialize_entry("trigger", &why.and_then(|why| why.trigger))?;
        map.serialize_entry("confidence", &why.map(|why| why.confidence))?;
        self.serialize_extras(&mut map)?;
        map.end()
    }
}

impl Delivery {
    /// The fields that are left out when they have nothing to say.
    fn serialize_extras<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        fn some<M: SerializeMap>(map: &mut M, key: &str, value: Option<impl Serialize>) -> Result<(), M::Error> {
            value.map_or(Ok(()), |value| map.serialize_entry(key, &value))
        }
        let problems: Vec<_> = self.problems.iter().map(ToString::to_string).collect();
        let is_elsewhere = matches!(self.mode, Mode::Inline | Mode::Error);
        some(map, "candidates", self.why.as_ref().map(|why| &why.candidates).filter(|causes| !causes.is_empty()))?;
        some(map, "continuity_basis", self.basis.filter(|_| self.mode == Mode::Delta))?;
        some(map, "error_code", self.error_code.as_ref())?;
        some(map, "packet", is_elsewhere.then(|| self.location()).flatten())?;
        some(map, "decision", reference(&self.decision, None).filter(|_| is_elsewhere))?;
        some(map, "turn_journal", self.turn())?;
        some(map, "cut", self.call().and_then(|call| call.cut.as_ref()))?;
        some(map, "likely_session", self.likely_session)?;
        some(map, "pruned", self.is_pruned.then_some(true))?;
        some(map, "problems", Some(problems).filter(|problems| !problems.is_empty()))
    }
}
