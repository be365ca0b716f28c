//! The words in which a response is explained. `rules` chooses among them.

use std::path::Path;

use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

use super::Exemption;
use crate::json::Pointer;
use crate::loopx::journal::UnsafeFile;
use crate::model::{Location, Machine, Preference};

/// Every route to a response that is not a delta. `docs/causes.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    PreferenceOff,
    NotActivated,
    OtherLocation,
    Rejected,
    GuardRefused,
    TransportFailed,
    UnsafeRoot,
    UnsafeSessionDir,
    NoThreadId,
    OutputLimit,
    DeltaOff,
    HooksMissing,
    JournalDiscarded,
    CwdMismatch,
    ForeignJournal,
    EncoderFailed,
    ColdStart,
    NewSession,
    EpochChanged,
    WorkspaceChanged,
    BaselineMissing,
    BaselineTampered,
    BaselineUnsafe,
    BaselineTooLarge,
    ScopeChanged,
    ConfigChanged,
    NoPreviousTarget,
    NumericGuard,
    NotRead,
    FullRefreshDue,
    SourceNotReusable,
    DeltaNotSmaller,
    FullCheaper,
    ReconstructionFailed,
}

/// Refines a cause, where the evidence allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Trigger {
    Compaction,
    Interrupt,
    FailedRead,
    Resume,
    Untrusted,
    Modified,
    Disabled,
    BrokenFile,
    Matcher,
    Worktree,
    OtherRoot,
    Goal,
    Agent,
    Surface,
    Flag,
    Environment,
    JournalMode,
    JournalCorrupt,
    NoHost,
    BeganOff,
}

/// How we know, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Confidence {
    Unknown,
    /// It follows from evidence that we show.
    Inferred,
    /// A file says so.
    Recorded,
    /// We checked the bytes.
    Verified,
}

/// One observation, and where to see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Evidence {
    pub text: String,
    /// It may be a directory, or a file that is gone.
    #[serde(flatten)]
    pub location: Option<Location>,
}

/// Why a response was not a delta.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Why {
    /// `None` when the evidence favours none of the candidates.
    pub cause: Option<Cause>,
    pub trigger: Option<Trigger>,
    pub confidence: Confidence,
    /// Other causes that the evidence does not rule out.
    pub candidates: Vec<Cause>,
    pub evidence: Vec<Evidence>,
    /// The file or directory that LoopX refuses, if that is the cause.
    pub refusal: Option<UnsafeFile>,
    /// Set if the call was never meant to get a delta.
    pub exemption: Option<Exemption>,
}

impl Evidence {
    /// Something that no file shows, such as the lack of one.
    pub fn note(text: impl Into<String>) -> Self {
        Self { text: text.into(), location: None }
    }

    pub fn at(location: Location, text: impl Into<String>) -> Self {
        Self { text: text.into(), location: Some(location) }
    }

    /// A top-level field of a file.
    pub fn field(path: &Path, key: &str, text: impl Into<String>) -> Self {
        Self::at(Location { path: path.into(), pointer: Pointer::default().join(key) }, text)
    }

    pub fn file(path: &Path, text: impl Into<String>) -> Self {
        Self::at(Location::of_file(path), text)
    }

    pub fn preference(preference: &Preference, text: impl Into<String>) -> Self {
        Self::field(&preference.path, "namespaces", text)
    }
}

impl Why {
    pub fn new(cause: Cause, confidence: Confidence, evidence: Evidence) -> Self {
        Self { cause: Some(cause), confidence, ..Self::unknown(&[], evidence) }
    }

    pub fn refused(cause: Cause, confidence: Confidence, refusal: &UnsafeFile) -> Self {
        let name = refusal.path.file_name().unwrap_or_default().to_string_lossy();
        let evidence = Evidence::file(&refusal.path, format!("{} {}", crate::text::clip(&name, 24), refusal.reason));
        Self { refusal: Some(refusal.clone()), ..Self::new(cause, confidence, evidence) }
    }

    pub fn unknown(candidates: &[Cause], evidence: Evidence) -> Self {
        let (candidates, evidence) = (candidates.to_vec(), vec![evidence]);
        Self {
            cause: None,
            trigger: None,
            confidence: Confidence::Unknown,
            candidates,
            evidence,
            refusal: None,
            exemption: None,
        }
    }

    /// Whether it says only that this machine's LoopX has no deltas, which holds for every response.
    pub fn is_lack_of_feature(&self, machine: &Machine) -> bool {
        self.cause == Some(Cause::NotActivated) && !machine.has_feature()
    }

    pub fn by(self, trigger: impl Into<Option<Trigger>>) -> Self {
        Self { trigger: trigger.into(), ..self }
    }

    pub fn and(mut self, evidence: impl IntoIterator<Item = Evidence>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    /// Names what else it could have been, which makes it an inference at best.
    pub fn or(mut self, candidates: &[Cause]) -> Self {
        self.candidates.extend(candidates);
        self.at_most(Confidence::Inferred)
    }

    pub fn at_most(self, confidence: Confidence) -> Self {
        Self { confidence: self.confidence.min(confidence), ..self }
    }
}
