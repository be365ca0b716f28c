//! The words in which a response is explained. `diagnose` holds the rules that choose among them.

use std::path::Path;

use serde::Serialize;

use super::Location;
use crate::json::Pointer;
use crate::loopx::journal::UnsafeFile;

/// Declares an enum whose variants have stable codes, used in JSON and in text alike.
macro_rules! coded {
    ($(#[$about:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        pub enum $name {
            $($(#[$note])* #[serde(rename = $code)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn code(self) -> &'static str {
                match self {
                    $(Self::$variant => $code,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.code())
            }
        }
    };
}
pub(crate) use coded;

coded! {
    /// Every route to a response that is not a delta. `docs/causes.md` describes each.
    Cause {
        PreferenceOff = "preference_off",
        NotActivated = "not_activated",
        OtherLocation = "other_location",
        Rejected = "rejected",
        GuardRefused = "guard_refused",
        UnsafeRoot = "unsafe_root",
        UnsafeSessionDir = "unsafe_session_dir",
        NoThreadId = "no_thread_id",
        OutputLimit = "output_limit",
        DeltaOff = "delta_off",
        HooksMissing = "hooks_missing",
        JournalDiscarded = "journal_discarded",
        CwdMismatch = "cwd_mismatch",
        ForeignJournal = "foreign_journal",
        EncoderFailed = "encoder_failed",
        ColdStart = "cold_start",
        NewSession = "new_session",
        EpochChanged = "epoch_changed",
        WorkspaceChanged = "workspace_changed",
        BaselineMissing = "baseline_missing",
        BaselineTampered = "baseline_tampered",
        BaselineUnsafe = "baseline_unsafe",
        BaselineTooLarge = "baseline_too_large",
        ScopeChanged = "scope_changed",
        ConfigChanged = "config_changed",
        NoPreviousTarget = "no_previous_target",
        NumericGuard = "numeric_guard",
        NotRead = "not_read",
        FullRefreshDue = "full_refresh_due",
        SourceNotReusable = "source_not_reusable",
        DeltaNotSmaller = "delta_not_smaller",
        FullCheaper = "full_cheaper",
        ReconstructionFailed = "reconstruction_failed",
    }
}

coded! {
    /// Refines a cause, where the evidence allows.
    Trigger {
        Compaction = "compaction",
        Interrupt = "interrupt",
        FailedRead = "failed_read",
        Resume = "resume",
        Untrusted = "untrusted",
        Modified = "modified",
        Disabled = "disabled",
        OtherRoot = "other_root",
        Goal = "goal",
        Agent = "agent",
        Surface = "surface",
        Flag = "flag",
        Environment = "environment",
        JournalMode = "journal_mode",
        JournalCorrupt = "journal_corrupt",
    }
}

coded! {
    /// How we know, weakest first.
    Confidence {
        Unknown = "unknown",
        /// It follows from evidence that we show.
        Inferred = "inferred",
        /// A file says so.
        Recorded = "recorded",
        /// We checked the bytes.
        Verified = "verified",
    }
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
        Self::at(Location { path: path.into(), pointer: Pointer::default() }, text)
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
        Self { cause: None, trigger: None, confidence: Confidence::Unknown, candidates, evidence, refusal: None }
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
