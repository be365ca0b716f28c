//! What to say of Claude Code: it gets no deltas, and each route has its own limit.

use super::{Code, Confidence, Evidence, Exemption, Finding, Fix, Issue, Severity, Why};
use crate::hosts::CutForm;
use crate::model::{Machine, Mode, Response};

/// The value that was seen to let a large packet through.
const BASH_LIMIT: u64 = 128_000;

/// Why a packet was sent whole, if its host is the reason.
pub(super) fn no_deltas(response: &Response) -> Option<Why> {
    let call = response.call.as_ref().filter(|call| !call.host.gets_deltas() && response.mode == Mode::Inline)?;
    let evidence = Evidence::at(call.location(), format!("the guard was called from {}", call.host));
    Some(Why { exemption: Some(Exemption::NoDeltas), confidence: Confidence::Recorded, ..Why::unknown(&[], evidence) })
}

/// Gives the note about such packets its own code, since nothing is unexplained.
pub(super) fn named(finding: Finding, why: &Why) -> Finding {
    if why.exemption != Some(Exemption::NoDeltas) {
        return finding;
    }
    Finding { code: Code::Issue(Issue::HostWithoutDeltas), bytes_wasted: 0, ..finding }
}

/// The finding for a cut packet. It stands until the agent has read the saved copy, or the limit has been raised.
pub(super) fn cut_finding(
    response: &Response,
    is_latest: bool,
    evidence: Evidence,
    machine: &Machine,
) -> Option<Finding> {
    let (advice, was_raised) = cut_advice(response, machine)?;
    let was_read = response.saved_copy().is_some_and(|copy| copy.read_whole_by.is_some());
    let severity = if is_latest && !was_read && !was_raised { Severity::Warning } else { Severity::Info };
    let finding = Finding::issue(Issue::OutputCut, severity, evidence, Fix::new(advice));
    Some(Finding { confidence: Confidence::Recorded, ..finding })
}

/// What gets a packet through on the route that `response` took, and whether that has been done since.
fn cut_advice(response: &Response, machine: &Machine) -> Option<(String, bool)> {
    let (cut, flags) = (response.cut()?, response.invocation());
    let shorter = if flags.is_some_and(|flags| flags.asks_for_envelope) {
        "have the agent redirect the guard's output to a file, and read that"
    } else {
        "have the agent run `loopx quota should-run` through Bash with --turn-envelope, which prints less"
    };
    if flags.is_some_and(|flags| flags.is_through_mcp) {
        return Some((format!("No setting is known to lift the limit for LoopX's MCP tool, so {shorter}."), false));
    }
    if cut.form == CutForm::FailedCommandCut {
        let advice = "A command that fails keeps 10,000 characters, whatever the settings. Have the agent add \
                      --turn-envelope to the guard and `|| true` after it; a refusal still says `\"ok\": false`.";
        return Some((advice.to_owned(), false));
    }
    let needed = cut.original_bytes.unwrap_or(BASH_LIMIT);
    let can_be_raised = cut.form == CutForm::SavedWithPreview && needed <= BASH_LIMIT;
    let (Some((limit, written)), true) = (&machine.bash_limit, can_be_raised) else {
        return Some((format!("To get it under the limit, {shorter}."), false));
    };
    let file = limit.file.display();
    let raise = format!("Set `\"bashOutputMaxChars\": {BASH_LIMIT}` in {file} and resume the session, or {shorter}.");
    Some(match &limit.value {
        Ok(Some(value)) if *value >= needed && *written > response.at => {
            (format!("Resume the session: bashOutputMaxChars has since been raised to {value}, which fits."), true)
        }
        Ok(Some(value)) if *value >= needed => {
            let advice = format!(
                "{file} already sets bashOutputMaxChars to {value}, which fits. Resume the session, and see that the \
                 project's own settings do not lower it."
            );
            (advice, false)
        }
        Ok(_) => (raise, false),
        Err(reason) => (format!("{raise} That file cannot be read now: {reason}."), false),
    })
}
