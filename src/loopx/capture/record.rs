//! What LoopX writes down about one response. Transcripts, sidecars, deltas and journals each
//! hold a part of it, in much the same words.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::digest::{FileDigest, ValueDigest};
use crate::home::Home;
use crate::json::Node;
use crate::loopx::delta::{Basis, Binding};

/// The id of a goal, agent, turn, session or epoch.
pub type Name = Arc<str>;

/// Ids are short. A longer string in an id's place is content, which we must not keep.
const NAME_LIMIT: usize = 256;

/// What the agent was answered with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Full,
    Delta,
    /// The packet itself was printed: native delivery took no part.
    Inline,
    Error,
}

/// A file, as some record names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRef {
    /// Where it is now; as recorded if it [is outside](Self::is_outside).
    pub path: Arc<Path>,
    pub sha256: Option<FileDigest>,
    pub bytes: Option<u64>,
    /// It lies outside the inspected copy, so it must not be read.
    pub is_outside: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub mode: Option<Mode>,
    pub target: Option<Arc<Binding>>,
    pub basis: Option<Basis>,
    pub ancestry: Option<u64>,
    /// The file that the agent was pointed at.
    pub sent: Option<FileRef>,
    /// The full view.
    pub recovery: Option<FileRef>,
    pub baseline: Option<FileRef>,
    /// The packet before evidence was deferred.
    pub original: Option<FileRef>,
    /// The file digest of `decision.json`.
    pub decision_sha256: Option<FileDigest>,
    /// Its canonical digest, which only an envelope records.
    pub decision_hash: Option<ValueDigest>,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Full => "full",
            Self::Delta => "delta",
            Self::Inline => "inline",
            Self::Error => "error",
        })
    }
}

impl FileRef {
    /// A file that we found ourselves.
    pub fn found(path: &Path, bytes: Option<u64>) -> Self {
        Self { path: path.into(), sha256: None, bytes, is_outside: false }
    }

    /// A path that another file recorded.
    pub fn recorded(path: &str, home: &Home) -> Self {
        match home.rebase(path) {
            Some(path) => Self::found(&path, None),
            None => Self { is_outside: true, ..Self::found(Path::new(path), None) },
        }
    }

    /// Reads `{path, sha256, total_bytes}`.
    pub(crate) fn of(node: Node<'_>, home: &Home) -> Option<Self> {
        Some(Self {
            sha256: parsed(node, "sha256"),
            bytes: node.get("total_bytes").and_then(Node::as_u64),
            ..Self::recorded(&node.get("path")?.string()?, home)
        })
    }

    pub(crate) fn at(holder: Node<'_>, key: &str, home: &Home) -> Option<Self> {
        Self::of(holder.get(key)?, home)
    }

    /// Rebased paths have one spelling, so their bytes can be compared, which is much quicker.
    pub fn is_at(&self, path: &Path) -> bool {
        self.path.as_os_str() == path.as_os_str()
    }

    /// Takes what `other` knows of the same file.
    pub fn fill(&mut self, other: &Self) {
        if self.is_at(&other.path) {
            self.sha256 = self.sha256.or(other.sha256);
            self.bytes = self.bytes.or(other.bytes);
        }
    }
}

impl Record {
    /// Reads the response that the agent was given, from a transcript or a sidecar.
    pub(crate) fn of_response(node: Node<'_>, home: &Home) -> Option<Self> {
        let mode = node.get("mode")?.deserialize().ok()?;
        let sent = FileRef::of(node, home)?;
        Some(Self {
            mode: Some(mode),
            target: binding(node, "target"),
            basis: basis(node),
            recovery: FileRef::at(node, "recovery", home).or_else(|| (mode == Mode::Full).then(|| sent.clone())),
            sent: Some(sent),
            baseline: FileRef::at(node, "baseline_reference", home),
            decision_sha256: parsed(node, "capture_sha256"),
            ..Self::default()
        })
    }

    /// A full view that was named as a baseline.
    pub(crate) fn of_view(view: Option<FileRef>, target: Option<Arc<Binding>>) -> Self {
        Self { recovery: view, target, ..Self::default() }
    }

    /// One of the files in the capture directory that this record is about.
    pub fn own_file(&self) -> Option<&FileRef> {
        self.sent.as_ref().or(self.recovery.as_ref()).or(self.original.as_ref())
    }

    /// The recorded digest of `decision.json`, which is also the capture's id.
    pub fn capture_id(&self) -> Option<FileDigest> {
        self.decision_sha256.or_else(|| self.target.as_ref()?.capture_id.parse().ok())
    }

    /// Adds what `other` knows and this does not.
    pub fn fill(&mut self, other: &Self) {
        self.mode = self.mode.or(other.mode);
        self.basis = self.basis.or(other.basis);
        self.ancestry = self.ancestry.or(other.ancestry);
        self.decision_sha256 = self.decision_sha256.or(other.decision_sha256);
        self.decision_hash = self.decision_hash.or(other.decision_hash);
        if self.target.is_none() {
            self.target.clone_from(&other.target);
        }
        let ours = [&mut self.sent, &mut self.recovery, &mut self.baseline, &mut self.original];
        for (ours, theirs) in ours.into_iter().zip([&other.sent, &other.recovery, &other.baseline, &other.original]) {
            match (ours.as_mut(), theirs) {
                (Some(ours), Some(theirs)) => ours.fill(theirs),
                (None, _) => ours.clone_from(theirs),
                (Some(_), None) => {}
            }
        }
    }
}

pub(crate) fn as_name(text: &str) -> Option<Name> {
    (1..=NAME_LIMIT).contains(&text.len()).then(|| text.into())
}

/// The id under `key`.
pub(crate) fn name(holder: Node<'_>, key: &str) -> Option<Name> {
    as_name(&holder.get(key)?.string()?)
}

/// The digest or time under `key`.
pub(crate) fn parsed<T: FromStr>(holder: Node<'_>, key: &str) -> Option<T> {
    holder.get(key)?.string()?.parse().ok()
}

pub(crate) fn binding(holder: Node<'_>, key: &str) -> Option<Arc<Binding>> {
    holder.get(key)?.deserialize().ok()
}

pub(crate) fn basis(holder: Node<'_>) -> Option<Basis> {
    holder.get("continuity_basis")?.deserialize().ok()
}
