//! Summaries that leave the program: a report that is safe to share, and metrics.

mod markdown;
mod metrics;
mod redacted;
mod stand_ins;

pub use metrics::metrics;
pub use redacted::Report;

use crate::hosts::codex::hooks::{HookEvent, Verdict};
use crate::model::Model;

/// How near each of LoopX's hooks comes to running.
fn hook_verdicts(model: &Model) -> impl Iterator<Item = (HookEvent, Verdict)> {
    let events: &[HookEvent] = if model.is_without_codex() { &[] } else { &HookEvent::ALL };
    events.iter().map(|&event| (event, model.machine.hooks.verdict(event, None)))
}
