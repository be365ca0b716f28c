//! The few fields that say whose packet this is.

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{name, parsed, sentence};
use crate::json::Node;
use crate::text::{Name, as_name};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Packet {
    pub goal_id: Option<Name>,
    pub agent_id: Option<Name>,
    pub turn_instance_id: Option<Name>,
    /// `ok: false`.
    pub is_refusal: bool,
    pub error_code: Option<Name>,
    /// LoopX's own sentence, kept for a refusal only.
    pub refusal_reason: Option<Name>,
    /// When the turn was first asked. Asking again repeats it.
    pub recorded_at: Option<Timestamp>,
    /// When this decision was made, in whole seconds.
    pub observed_at: Option<Timestamp>,
}

impl Packet {
    /// The members that [`of`](Self::of) reads.
    pub const KEYS: [&str; 8] = [
        "ok",
        "goal_id",
        "agent_id",
        "error_code",
        "reason",
        "agent_identity",
        "projection_envelope",
        "heartbeat_receipt",
    ];

    /// Reads a packet, decision or envelope in one pass. It may be cut short.
    pub fn of(root: Node<'_>) -> Self {
        let mut packet = Self::default();
        let (mut settled_agent, mut reason) = (None, None);
        for (key, value) in root.members() {
            let as_id = || as_name(&value.string()?);
            match &*key.decode() {
                "ok" => packet.is_refusal = value.as_bool() == Some(false),
                "goal_id" => packet.goal_id = as_id(),
                "agent_id" => packet.agent_id = as_id(),
                "error_code" => packet.error_code = as_id(),
                "reason" => reason = Some(value),
                "agent_identity" => packet.agent_id = name(value, "agent_id"),
                "projection_envelope" => packet.observed_at = parsed(value, "observed_at"),
                "heartbeat_receipt" => {
                    packet.turn_instance_id = name(value, "turn_instance_id");
                    packet.recorded_at = parsed(value, "recorded_at");
                    settled_agent = value.get("settlement_identity").and_then(|identity| name(identity, "agent_id"));
                }
                _ => {}
            }
        }
        packet.agent_id = packet.agent_id.take().or(settled_agent);
        if packet.is_refusal {
            packet.refusal_reason = reason.and_then(sentence);
        }
        packet
    }

    /// Whether no id that both know differs.
    pub fn may_be(&self, other: &Self) -> bool {
        let ours = [&self.goal_id, &self.agent_id, &self.turn_instance_id];
        let theirs = [&other.goal_id, &other.agent_id, &other.turn_instance_id];
        ours.into_iter().zip(theirs).all(|(ours, theirs)| ours.is_none() || theirs.is_none() || ours == theirs)
    }

    /// Takes the ids that `other` has and this lacks.
    pub fn fill(&mut self, other: &Self) {
        let ours = [&mut self.goal_id, &mut self.agent_id, &mut self.turn_instance_id, &mut self.error_code];
        let theirs = [&other.goal_id, &other.agent_id, &other.turn_instance_id, &other.error_code];
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            if ours.is_none() {
                ours.clone_from(theirs);
            }
        }
        self.is_refusal |= other.is_refusal;
    }

    /// The turn was admitted, and presenting it failed. That is no refusal, though it says `ok: false`.
    pub fn has_failed_in_transport(&self) -> bool {
        self.error_code.as_deref() == Some("quota_decision_transport_failed")
    }

    pub(super) fn is_identified(&self) -> bool {
        self.goal_id.is_some() && self.agent_id.is_some() && self.turn_instance_id.is_some()
    }
}

/// Whether early builds would take `view` as either side of a delta.
///
/// They refuse a work context that is incomplete, or in which two usable sources are the same thing.
pub fn is_reusable(view: Node<'_>) -> bool {
    let nested = || view.dig(&["interaction_contract", "agent_channel", "work_context"]);
    let Some(context) = view.get("work_context").or_else(nested) else { return true };
    let is_false = |node: Node<'_>, key| node.get(key).and_then(Node::as_bool) == Some(false);
    let identity = |row: Node<'_>| {
        let content =
            row.get("content").filter(|content| !is_false(*content, "ok") && !is_false(*content, "read_complete"))?;
        let source = name(row, "source")?;
        let id = match &*source {
            "goal_state" => content.get("state_file")?.string()?.into_owned(),
            "selected_todo" => content.dig(&["todo", "todo_id"])?.string()?.into_owned(),
            "goal_acceptance" => String::new(),
            _ => return None,
        };
        Some((source, id))
    };
    context.get("complete").and_then(Node::as_bool) == Some(true)
        && context.get("sources").into_iter().flat_map(Node::items).filter_map(identity).all_unique()
}
