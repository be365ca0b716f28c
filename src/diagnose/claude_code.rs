//! What to say of Claude Code: it gets no deltas, and each route has its own limit.

use super::{Aside, Code, Confidence, Evidence, Finding, Fix, Issue, Why};
use crate::hosts::CutForm;
use crate::model::{Mode, Response};

/// The value that was seen to let a large packet through.
const BASH_LIMIT: u64 = 128_000;

/// Why a packet was sent whole, if its host is the reason.
pub(super) fn no_deltas(response: &Response) -> Option<Why> {
    let call = response.call.as_ref().filter(|call| !call.host.gets_deltas() && response.mode == Mode::Inline)?;
    let evidence = Evidence::at(call.location(), format!("the guard was called from {}", call.host));
    Some(Why { aside: Some(Aside::NoDeltas), confidence: Confidence::Recorded, ..Why::unknown(&[], evidence) })
}

/// Gives the note about such packets its own code, since nothing is unexplained.
pub(super) fn named(finding: Finding, why: &Why) -> Finding {
    if why.aside != Some(Aside::NoDeltas) {
        return finding;
    }
    Finding { code: Code::Issue(Issue::HostWithoutDeltas), bytes_wasted: 0, ..finding }
}

/// What gets a packet through on the route that `response` took.
pub(super) fn cut_fix(response: &Response, settings: &str) -> Option<Fix> {
    let (cut, flags) = (response.cut()?, response.invocation());
    let shorter = if flags.is_some_and(|flags| flags.asks_for_envelope) {
        "have the agent redirect the guard's output to a file, and read that"
    } else {
        "have the agent run `loopx quota should-run` through Bash with --turn-envelope, which prints less"
    };
    Some(Fix::new(match cut.form {
        _ if flags.is_some_and(|flags| flags.is_through_mcp) => {
            format!("No setting is known to lift the limit for LoopX's MCP tool, so {shorter}.")
        }
        CutForm::FailedCommandCut => "A command that fails keeps 10,000 characters, whatever the settings. Have the \
             agent add --turn-envelope to the guard and `|| true` after it; a refusal still says `\"ok\": false`."
            .to_owned(),
        CutForm::SavedWithPreview if cut.original_bytes.is_none_or(|bytes| bytes <= BASH_LIMIT) => {
            format!("Set `\"bashOutputMaxChars\": {BASH_LIMIT}` in {settings} and resume the session, or {shorter}.")
        }
        _ => format!("To get it under the limit, {shorter}."),
    }))
}
