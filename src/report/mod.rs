//! Summaries that leave the program: a session's usage, a report that is safe to share, and metrics.

mod markdown;
mod metrics;
mod redacted;
mod stand_ins;
pub mod usage;

pub use metrics::metrics;
pub use redacted::Report;

use crate::hosts::codex::hooks::{HookEvent, Verdict};
use crate::timeline::Timeline;

/// How near each of LoopX's hooks comes to running.
fn hook_verdicts(timeline: &Timeline) -> [(HookEvent, Verdict); HookEvent::ALL.len()] {
    HookEvent::ALL.map(|event| (event, timeline.setting.hooks.verdict(event, None)))
}
