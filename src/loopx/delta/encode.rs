//! The change tree that LoopX would build against a saved file, and what it weighs.
//!
//! A plan is chosen by size alone and written afterwards, so no text is built and thrown away.

use serde_json::{Map, Value, json};

use super::copies::Copies;
use super::envelope::{Basis, Binding, Mode, SCHEMA};
use super::plan::Planner;
use super::write::Writer;
use crate::json::canonical::Error;
use crate::json::{DEPTH_LIMIT, Node, TooDeep};

/// What a full envelope weighs beside its binding and its value.
const FULL_FRAME: usize = r#"{"schema_version":"context_delivery_v1","mode":"full","target":,"ancestry":0,"reason":"delta_not_smaller","context":}"#.len();

/// What a saved-file delta's envelope weighs beyond that: mostly LoopX's instruction to the model.
const DELTA_SURCHARGE: usize = 728;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changes {
    /// The tree as compact JSON, with numbers spelled as the current value spells them.
    pub text: String,
    /// The tree as canonical JSON, which is how LoopX weighs it.
    pub changes_bytes: usize,
    /// The current value as canonical JSON.
    pub context_bytes: usize,
}

impl Changes {
    /// LoopX's codec test: a delta must be strictly smaller than the full envelope.
    pub fn is_smaller(&self, base: &Binding) -> bool {
        self.changes_bytes + binding_size(base) + DELTA_SURCHARGE < self.context_bytes
    }

    /// The size of LoopX's envelope for this delta, before it adds `recovery` and `baseline_reference`.
    pub fn delta_bytes(&self, base: &Binding, target: &Binding) -> usize {
        FULL_FRAME + DELTA_SURCHARGE + binding_size(base) + binding_size(target) + self.changes_bytes
    }

    /// The text of a `delivery.json` with this tree, followed by the members of `more`.
    pub fn envelope(&self, base: &Binding, target: &Binding, more: Map<String, Value>) -> String {
        let head =
            json!({"schema_version": SCHEMA, "mode": Mode::Delta, "target": target, "base": base, "ancestry": 1});
        let mut tail = Map::from_iter([("continuity_basis".to_owned(), json!(Basis::CapturedFile))]);
        tail.extend(more);
        let (head, tail) = (head.to_string(), Value::Object(tail).to_string());
        format!("{},\"changes\":{},{}\n", &head[..head.len() - 1], self.text, &tail[1..])
    }
}

fn binding_size(binding: &Binding) -> usize {
    json!(binding).to_string().len()
}

/// Encodes `current` against the saved file `base`, with nothing forced.
pub fn make(base: Node<'_>, current: Node<'_>) -> Result<Changes, Error> {
    if base.document().depth().max(current.document().depth()) > DEPTH_LIMIT {
        return Err(TooDeep.into());
    }
    let copies = Copies::offered_by(base)?;
    let mut planner = Planner::new(&copies);
    let (facts, plan) = planner.plan(current, Some(base))?;
    let Some(plan) = plan else {
        return Ok(Changes { text: "null".to_owned(), changes_bytes: "null".len(), context_bytes: facts.size });
    };
    let mut writer = Writer { planner: &planner, copies: &copies, out: Vec::with_capacity(plan.size) };
    writer.node(current, plan.form);
    let text = String::from_utf8(writer.out).map_err(|_| Error::Broken)?;
    Ok(Changes { text, changes_bytes: plan.size, context_bytes: facts.size })
}
