//! Why a loader would refuse.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

/// The class of a refusal. All but `unreadable` are refusals of the real loaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    BadSkillName,
    SkillMissing,
    SkillEscapes,
    ManifestMissing,
    ManifestEscapes,
    ManifestJson,
    ManifestVersion,
    ManifestList,
    ManifestMaps,
    BadId,
    BadSection,
    BadBodyOnly,
    UnknownReference,
    Cycle,
    FileNotRelativeMd,
    FileMissing,
    FileEscapes,
    HeadingMissing,
    HeadingAmbiguous,
    UnknownRequest,
    EmptyQuery,
    UnknownSource,
    BadSourcePath,
    SourceMissing,
    SourceEscapes,
    BaseEscapes,
    PointerInvalid,
    PointerEscapes,
    BadOffset,
    Unreadable,
}

impl Code {
    /// A fault of this class about `subject`: an id, a file or a heading.
    pub(super) fn about(self, subject: &str, message: impl Into<String>) -> Fault {
        Fault { subject: Some(subject.to_owned()), ..self.because(message) }
    }

    pub(super) fn because(self, message: impl Into<String>) -> Fault {
        Fault { code: self, subject: None, message: message.into() }
    }
}

/// Why a loader would deliver nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message} ({code})")]
pub struct Fault {
    #[serde(rename = "error")]
    pub code: Code,
    pub subject: Option<String>,
    pub message: String,
}

impl Fault {
    pub(super) fn unreadable(path: &Path, why: impl Display) -> Self {
        Code::Unreadable.because(format!("{}: {why}", path.display()))
    }
}
