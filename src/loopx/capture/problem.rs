//! What is wrong with one file. It costs that file's row and nothing more.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::digest::FileDigest;
use crate::fs::{self, Bytes};
use crate::json::{Document, Kind};
use crate::text::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub path: Arc<Path>,
    pub kind: ProblemKind,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProblemKind {
    #[error(transparent)]
    Unreadable(#[from] fs::Problem),
    /// With the line, column and byte.
    #[error("{0}")]
    Invalid(String),
    #[error("does not hold {0}")]
    Foreign(&'static str),
    /// It may well be sound: LoopX and the hosts change their formats often.
    #[error("has a format that this ctxscope does not know: {0}")]
    Unsupported(Name),
    #[error("is not a directory")]
    NotADirectory,
    #[error("has {found} bytes, but {recorded} were recorded")]
    Resized { found: u64, recorded: u64 },
    #[error("has {}", crate::text::counted(*.0, "broken line"))]
    BrokenLines(usize),
    #[error("lies outside the inspected home")]
    Outside,
}

impl ProblemKind {
    pub fn unsupported_version(version: &str) -> Self {
        Self::Unsupported(super::record::version_in_words(version))
    }

    pub fn at(self, path: &Path) -> Problem {
        Problem { path: path.into(), kind: self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.file_name().unwrap_or_default().display(), self.kind)
    }
}

/// Parses what must be one JSON object, as every file of LoopX's is.
pub fn parse_object(bytes: Bytes) -> Result<Document, ProblemKind> {
    let document = Document::parse(bytes).map_err(|error| ProblemKind::Invalid(error.to_string()))?;
    match document.root().kind() {
        Kind::Object => Ok(document),
        _ => Err(ProblemKind::Foreign("a JSON object")),
    }
}

/// Reads such a file.
pub fn read_object(path: &Path, limit: u64) -> Result<Document, ProblemKind> {
    parse_object(fs::read(path, fs::Links::Refuse, limit)?)
}

/// Reads such a file, unless there is none.
pub fn read_if_present(path: &Path, limit: u64) -> Result<Option<Document>, Problem> {
    match read_object(path, limit) {
        Ok(document) => Ok(Some(document)),
        Err(ProblemKind::Unreadable(fs::Problem::Missing)) => Ok(None),
        Err(kind) => Err(kind.at(path)),
    }
}

/// The digest of a file's bytes as they are now.
pub fn read_digest(path: &Path, limit: u64) -> Result<FileDigest, ProblemKind> {
    Ok(FileDigest::of(&*fs::read(path, fs::Links::Refuse, limit)?))
}
