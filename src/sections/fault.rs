use std::fmt;

use serde::Serialize;

/// The class of a refusal. All but `unreadable` are refusals of the real loaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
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

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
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
