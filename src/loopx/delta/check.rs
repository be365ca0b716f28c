//! Judging a delta against its base.

use std::sync::Arc;

use serde::Serialize;

use super::apply::{Rebuilt, apply};
use super::envelope::{Envelope, Mode, SCHEMA};
use crate::digest::ValueDigest;
use crate::json::canonical::{self, Dialect};
use crate::json::{Document, Kind, Node, TooDeep};

/// The binding keys on which a delta's two sides must agree.
const SCOPE_KEYS: [&str; 7] =
    ["projection_version", "surface", "goal_id", "agent_id", "session_id", "context_epoch", "continuity_generation"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Ok,
    BadEnvelope,
    Incompatible,
    BaseDigest,
    BadNode,
    BadReference,
    TypeMismatch,
    BadIndex,
    TargetDigest,
}

impl Verdict {
    pub(super) fn because(self, detail: impl Into<String>) -> Stop {
        Stop::Fault(self, detail.into())
    }
}

/// Why a delta got no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error(transparent)]
    TooDeep(#[from] TooDeep),
    #[error("the delta would rebuild a value larger than the limit of 1 GiB")]
    TooLarge,
}

/// What ends a check early.
pub(super) enum Stop {
    Fault(Verdict, String),
    Limit(Limit),
}

impl<T: Into<Limit>> From<T> for Stop {
    fn from(limit: T) -> Self {
        Self::Limit(limit.into())
    }
}

#[derive(Debug)]
pub struct Checked {
    pub verdict: Verdict,
    /// The verdict as a sentence. It may quote keys of the delta.
    pub detail: String,
    /// The digest of what the tree gave, right or wrong.
    pub context_digest: Option<ValueDigest>,
    /// What the tree gave, if it could be applied.
    pub rebuilt: Option<Rebuilt>,
}

impl Checked {
    /// The rebuilt value, if it is the one that the delta names.
    pub fn target(&self) -> Option<&Rebuilt> {
        if self.verdict == Verdict::Ok { self.rebuilt.as_ref() } else { None }
    }
}

/// Context digests that a caller has worked out already, so that they need not be again.
#[derive(Clone, Debug)]
pub struct KnownDigests {
    pub base: ValueDigest,
    /// A document that the delta is likely to rebuild byte for byte.
    pub view: Option<(Arc<Document>, ValueDigest)>,
}

/// Applies the delta envelope `delivery` to `base` and compares both context digests.
pub fn check(base: Node<'_>, known: Option<KnownDigests>, delivery: Node<'_>) -> Result<Checked, Limit> {
    match judge(base, known, &Envelope::read(delivery)) {
        Ok(checked) => Ok(checked),
        Err(Stop::Fault(verdict, detail)) => Ok(Checked { verdict, detail, context_digest: None, rebuilt: None }),
        Err(Stop::Limit(limit)) => Err(limit),
    }
}

fn judge(base: Node<'_>, known: Option<KnownDigests>, envelope: &Envelope<'_>) -> Result<Checked, Stop> {
    let [base_binding, target_binding, changes] = parts(envelope)?;
    let scope = |binding: Node<'_>| {
        binding.pick(SCOPE_KEYS).map(|value| value.map(|value| canonical::to_vec(value, Dialect::JavaScript)))
    };
    let sides = scope(base_binding).into_iter().zip(scope(target_binding));
    if let Some((key, _)) = SCOPE_KEYS.iter().zip(sides).find(|(_, (base, target))| base != target) {
        return Err(Verdict::Incompatible.because(format!("the base and the target differ in {key}")));
    }
    let (base_digest, view) = match known {
        Some(known) => (Some(known.base), known.view),
        None => (digest(base)?, None),
    };
    if !is_named_by(base_binding, base_digest) {
        return Err(Verdict::BaseDigest.because("this is not the base that the delta was made against"));
    }
    let rebuilt = apply(base, changes, view.as_ref().map(|(view, _)| view))?;
    let context_digest = match &view {
        Some((view, digest)) if Arc::ptr_eq(view, &rebuilt.document) => Some(*digest),
        _ => digest(rebuilt.document.root())?,
    };
    let (verdict, detail) = if is_named_by(target_binding, context_digest) {
        (Verdict::Ok, "the delta rebuilds its target")
    } else {
        (Verdict::TargetDigest, "the delta applies, but the result is not the target that it names")
    };
    Ok(Checked { verdict, detail: detail.into(), context_digest, rebuilt: Some(rebuilt) })
}

/// The base binding, the target binding and the change tree of a well-formed delta envelope.
fn parts<'a>(envelope: &Envelope<'a>) -> Result<[Node<'a>; 3], Stop> {
    let bad = |detail: &str| Verdict::BadEnvelope.because(detail);
    if !envelope.is_supported() {
        return Err(bad(&match envelope.schema_version.and_then(Node::string) {
            Some(version) => format!("version {version} is unsupported: only {SCHEMA} can be checked"),
            None => "there is no schema_version, so this is not a delivery envelope".into(),
        }));
    }
    if envelope.mode() != Some(Mode::Delta) {
        return Err(bad("the envelope's mode is not delta"));
    }
    if envelope.ancestry().is_none_or(|ancestry| ancestry == 0) {
        return Err(bad("ancestry is not an integer from 1 to 32"));
    }
    let binding = |node: Option<Node<'a>>| node.filter(|node| node.kind() == Kind::Object);
    Ok([
        binding(envelope.base).ok_or_else(|| bad("the base binding is missing"))?,
        binding(envelope.target).ok_or_else(|| bad("the target binding is missing"))?,
        envelope.changes.ok_or_else(|| bad("changes is missing"))?,
    ])
}

/// A value with no canonical form has no digest, and so matches none.
fn digest(value: Node<'_>) -> Result<Option<ValueDigest>, TooDeep> {
    match canonical::digest(value, Dialect::JavaScript) {
        Err(canonical::Error::TooDeep(limit)) => Err(limit),
        digest => Ok(digest.ok()),
    }
}

fn is_named_by(binding: Node<'_>, digest: Option<ValueDigest>) -> bool {
    digest.is_some() && digest == binding.get("context_digest").and_then(|named| named.deserialize().ok())
}
