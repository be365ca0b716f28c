//! The envelope around a full value or a change tree.

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use super::whole_number;
use crate::digest::ValueDigest;
use crate::json::Node;
use crate::text::Name;

pub const SCHEMA: &str = "context_delivery_v1";

/// The most deltas that one chain may hold.
const ANCESTRY_LIMIT: f64 = 32.0;

/// Whose value this is, in which stretch of a conversation, and what it hashes to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Binding {
    pub projection_version: Name,
    /// Such as `quota_packet`. Left open, since LoopX keeps adding them.
    pub surface: Name,
    pub goal_id: Name,
    pub agent_id: Name,
    pub session_id: Name,
    pub context_epoch: Name,
    pub continuity_generation: Option<Name>,
    /// Opaque. Under Codex, the file digest of `decision.json`.
    pub capture_id: Name,
    pub context_digest: ValueDigest,
}

impl Binding {
    /// Whether a delta can lead from `earlier` to this.
    pub fn continues(&self, earlier: &Self) -> bool {
        (&self.surface, &self.goal_id, &self.agent_id) == (&earlier.surface, &earlier.goal_id, &earlier.agent_id)
            && (&self.session_id, &self.context_epoch) == (&earlier.session_id, &earlier.context_epoch)
            && self.continuity_generation == earlier.continuity_generation
    }
}

/// LoopX leaves an absent generation out of its JSON. A binary form cannot leave a field out.
impl Serialize for Binding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_generation = self.continuity_generation.is_some() || !serializer.is_human_readable();
        let mut fields = serializer.serialize_struct("Binding", 8 + usize::from(has_generation))?;
        fields.serialize_field("projection_version", &self.projection_version)?;
        fields.serialize_field("surface", &self.surface)?;
        fields.serialize_field("goal_id", &self.goal_id)?;
        fields.serialize_field("agent_id", &self.agent_id)?;
        fields.serialize_field("session_id", &self.session_id)?;
        fields.serialize_field("context_epoch", &self.context_epoch)?;
        if has_generation {
            fields.serialize_field("continuity_generation", &self.continuity_generation)?;
        }
        fields.serialize_field("capture_id", &self.capture_id)?;
        fields.serialize_field("context_digest", &self.context_digest)?;
        fields.end()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Full,
    Delta,
}

/// Why LoopX believed that the agent has a delta's base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    /// The host saw the base in the model's input.
    Confirmed,
    /// The base was read to its end, and no reset was seen.
    NativeHookAssumption,
    /// The base file is intact. This says nothing about the model having read it.
    CapturedFile,
    #[serde(other)]
    Unknown,
}

/// The members of an envelope, found in one pass. Any may be missing, and others are ignored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Envelope<'a> {
    pub schema_version: Option<Node<'a>>,
    mode: Option<Node<'a>>,
    pub target: Option<Node<'a>>,
    pub base: Option<Node<'a>>,
    ancestry: Option<Node<'a>>,
    continuity_basis: Option<Node<'a>>,
    /// Why a full envelope is full.
    pub reason: Option<Node<'a>>,
    /// The complete value of a full envelope.
    pub context: Option<Node<'a>>,
    pub changes: Option<Node<'a>>,
    /// The reference to the current full file.
    pub recovery: Option<Node<'a>>,
    /// The reference to the base file.
    pub baseline_reference: Option<Node<'a>>,
}

impl<'a> Envelope<'a> {
    pub fn read(root: Node<'a>) -> Self {
        let mut envelope = Self::default();
        for (key, value) in root.members() {
            let member = match &*key.decode() {
                "schema_version" => &mut envelope.schema_version,
                "mode" => &mut envelope.mode,
                "target" => &mut envelope.target,
                "base" => &mut envelope.base,
                "ancestry" => &mut envelope.ancestry,
                "continuity_basis" => &mut envelope.continuity_basis,
                "reason" => &mut envelope.reason,
                "context" => &mut envelope.context,
                "changes" => &mut envelope.changes,
                "recovery" => &mut envelope.recovery,
                "baseline_reference" => &mut envelope.baseline_reference,
                _ => continue,
            };
            *member = Some(value);
        }
        envelope
    }

    /// Whether this is the one version that we can read.
    pub fn is_supported(&self) -> bool {
        self.schema_version.and_then(Node::as_str).is_some_and(|version| version.is(SCHEMA))
    }

    pub fn mode(&self) -> Option<Mode> {
        self.mode?.deserialize().ok()
    }

    /// How many deltas lie between the last full value and this one, if that is a possible number.
    pub fn ancestry(&self) -> Option<u8> {
        whole_number(self.ancestry?).filter(|count| (0.0..=ANCESTRY_LIMIT).contains(count)).map(|count| count as u8)
    }

    /// Meaningful for a delta only.
    pub fn basis(&self) -> Basis {
        self.continuity_basis.map_or(Basis::Confirmed, |basis| basis.deserialize().unwrap_or(Basis::Unknown))
    }
}
