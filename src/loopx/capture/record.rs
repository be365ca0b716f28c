//! What LoopX writes down about one response. Transcripts, sidecars, deltas and journals each
//! hold a part of it, in much the same words.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::digest::{FileDigest, ValueDigest};
use crate::home::Home;
use crate::json::{Kind, Node};
use crate::loopx::delta::{Basis, Binding, SCHEMA};

use crate::text::{Name, as_name};

/// What the agent was answered with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Full,
    Delta,
    /// The packet itself was printed: native delivery took no part.
    Inline,
    Error,
}

/// A file, as some record names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileRef {
    /// Where it is now; as recorded if it [is outside](Self::is_outside).
    pub path: Arc<Path>,
    pub sha256: Option<FileDigest>,
    pub bytes: Option<u64>,
    /// It lies outside the inspected copy, so it must not be read.
    pub is_outside: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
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
    /// It is the whole response, and has no binding.
    pub is_unbound: bool,
    /// LoopX's own word for why it gave a stateless view.
    pub stateless_reason: Option<Name>,
    /// What in it is of a format that we do not know. Whatever else it seems to lack may be there.
    pub unsupported: Option<Name>,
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
        let (mode, sent) = (node.get("mode")?, FileRef::of(node, home)?);
        let mut record = Self {
            basis: basis(node),
            baseline: FileRef::at(node, "baseline_reference", home),
            decision_sha256: parsed(node, "capture_sha256"),
            is_unbound: node.get("target").is_none(),
            stateless_reason: stateless_reason(node),
            ..Self::of_view(FileRef::at(node, "recovery", home), node.get("target"))
        };

        match mode.deserialize() {
            Ok(mode) => record.mode = Some(mode),
            Err(_) => record.unsupported = Some("a mode that is neither full nor delta".into()),
        }
        if record.mode == Some(Mode::Full) {
            record.recovery.get_or_insert_with(|| sent.clone());
        }
        Some(Self { sent: Some(sent), ..record })
    }

    /// A full view, and the binding that some file gives for it.
    pub(crate) fn of_view(view: Option<FileRef>, binding: Option<Node<'_>>) -> Self {
        let mut record = Self { recovery: view, ..Self::default() };
        match binding.filter(|binding| binding.kind() != Kind::Null).map(Node::deserialize::<Binding>) {
            Some(Ok(binding)) if *binding.projection_version == *SCHEMA => record.target = Some(binding.into()),
            Some(Ok(binding)) => return Self::unsupported_version(&binding.projection_version, Some(record)),
            // Only a missing field is named: serde's other messages quote the value.
            Some(Err(error)) => {
                let message = error.to_string();
                let missing = message.strip_prefix("missing field ").and_then(|rest| rest.split(' ').next());
                record.unsupported = Some(match missing {
                    Some(field) => format!("a binding without {field}").into(),
                    None => "a binding of another shape".into(),
                });
            }
            None => {}
        }
        record
    }

    /// As much of a record as could be read, in a version that we do not know.
    pub(crate) fn unsupported_version(version: &str, read: Option<Self>) -> Self {
        Self { unsupported: Some(version_in_words(version)), ..read.unwrap_or_default() }
    }

    /// One of the files in the capture directory that this record is about.
    pub fn own_file(&self) -> Option<&FileRef> {
        self.sent.as_ref().or(self.recovery.as_ref()).or(self.original.as_ref())
    }

    /// The recorded digest of `decision.json`, which is also the capture's id.
    pub fn capture_id(&self) -> Option<FileDigest> {
        self.decision_sha256.or_else(|| self.target.as_ref()?.capture_id.parse().ok())
    }

    pub fn drop_outside_files(&mut self) {
        for file in [&mut self.sent, &mut self.recovery, &mut self.baseline, &mut self.original] {
            file.take_if(|file| file.is_outside);
        }
    }

    /// Adds what `other` knows and this does not.
    pub fn fill(&mut self, other: &Self) {
        self.mode = self.mode.or(other.mode);
        self.basis = self.basis.or(other.basis);
        self.ancestry = self.ancestry.or(other.ancestry);
        self.decision_sha256 = self.decision_sha256.or(other.decision_sha256);
        self.decision_hash = self.decision_hash.or(other.decision_hash);
        self.is_unbound |= other.is_unbound;
        self.target = self.target.take().or_else(|| other.target.clone());
        self.stateless_reason = self.stateless_reason.take().or_else(|| other.stateless_reason.clone());
        self.unsupported = self.unsupported.take().or_else(|| other.unsupported.clone());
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

pub(super) fn version_in_words(version: &str) -> Name {
    format!("version {}", crate::text::clip(version, 64)).into()
}

/// The id under `key`.
pub(crate) fn name(holder: Node<'_>, key: &str) -> Option<Name> {
    as_name(&holder.get(key)?.string()?)
}

/// The digest or time under `key`.
pub(crate) fn parsed<T: FromStr>(holder: Node<'_>, key: &str) -> Option<T> {
    holder.get(key)?.string()?.parse().ok()
}

pub(crate) fn stateless_reason(response: Node<'_>) -> Option<Name> {
    name(response.get("context_delivery")?, "reason").filter(|reason| &**reason == "progressive_only")
}

pub(crate) fn basis(holder: Node<'_>) -> Option<Basis> {
    holder.get("continuity_basis")?.deserialize().ok()
}

/// A reason in words, cut to what a few lines can show.
pub(crate) fn sentence(node: Node<'_>) -> Option<Name> {
    Some(crate::text::clip(&node.string()?, 400).into())
}

/// The canonical digest that a turn envelope records for its decision.
pub(crate) fn decision_hash(envelope: Node<'_>) -> Option<ValueDigest> {
    parsed(envelope.get("action_signature")?, "source_decision_hash")
}
