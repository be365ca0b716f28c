//! Outputs of LoopX that the host cut before the model saw them.

use jiff::Timestamp;

use super::{Confidence, Evidence, Finding, Fix, Issue, Scope, Severity};
use crate::hosts::codex::DEFAULT_OUTPUT_LIMIT;
use crate::hosts::{Cut, CutKind, Host};
use crate::loopx::calls::Printed;
use crate::model::{Location, Machine, Response, Session};
use crate::text::{Size, clock};

/// What LoopX's own setup asks for. It fits a reader page.
const ADVISED_TOKENS: u64 = 20_000;
const BYTES_PER_TOKEN: u64 = 4;

/// The cut outputs of guards among `responses`. They stand while the latest response is one.
pub(super) fn of_guards(responses: &[&Response], scope: Scope<'_>) -> Option<Finding> {
    let response = responses.iter().rfind(|response| response.cut().is_some())?;
    // Asking again in the same turn, through a filter, brings back nothing that was cut.
    let is_asked_again = |later: &&&Response| {
        later.printed() == Some(&Printed::Other)
            && later.turn_instance_id.is_some()
            && later.turn_instance_id == response.turn_instance_id
    };
    let is_latest = responses.iter().rfind(|it| !is_asked_again(it)).is_some_and(|last| last.id == response.id);
    let evidence = Evidence { text: cut_in_words(response)?, location: response.transcript_location() };
    let mut finding = match response.call.as_ref()?.host {
        Host::Codex => finding(response.cut()?, response.at, is_latest, evidence, scope),
        Host::ClaudeCode => super::claude_code::cut_finding(response, is_latest, evidence, scope.machine)?,
    };
    finding.evidence.extend(gap_in_words(response).map(Evidence::note));
    Some(Finding {
        responses: responses.iter().filter(|response| response.cut().is_some()).count(),
        latest: Some(response.id.clone()),
        ..finding
    })
}

/// The largest cut page of `context-read`. Later deltas build on it, so it stands while the limit is unchanged.
pub(super) fn of_reads(session: &Session, machine: &Machine) -> Option<Finding> {
    let transcript = session.transcript().filter(|transcript| transcript.content.host.gets_deltas())?;
    let cuts = transcript.calls.reads.iter().filter_map(|read| Some((read, read.cut.as_ref()?)));
    let (read, cut) = cuts.max_by_key(|(_, cut)| cut.original_bytes)?;
    let host = transcript.content.host;
    let location = Location { path: transcript.path.clone(), pointer: host.output_pointer(read.record, read.part) };
    let text = format!("{} at {}", sizes_in_words(cut, host, "a page of context-read"), clock(read.at));
    let scope = Scope { machine, session: Some(session), response: None };
    Some(Finding {
        title: "context-read page cut".into(),
        meaning: "The model got only part of a saved response, and later deltas assume that it got all of it.",
        ..finding(cut, read.at, true, Evidence::at(location, text), scope)
    })
}

fn finding(cut: &Cut, at: Timestamp, is_current: bool, evidence: Evidence, scope: Scope<'_>) -> Finding {
    let machine = scope.machine;
    // A tenth more, since packets grow.
    let needed = cut.original_bytes.unwrap_or(0).div_ceil(BYTES_PER_TOKEN);
    let advised = (needed + needed / 10).next_multiple_of(1000).max(ADVISED_TOKENS);
    let setting = machine.output_limits.get(&scope.session.and_then(Session::workspace).map(Into::into));
    let tokens = setting.and_then(|it| it.limit.tokens).unwrap_or(DEFAULT_OUTPUT_LIMIT) as u64;
    let fits = tokens >= if cut.original_bytes.is_some() { needed } else { advised };
    let was_raised = fits && setting.is_some_and(|it| it.written > Some(at));

    let user_file = machine.places.codex_home.as_ref().map(|home| home.join("config.toml"));
    let file = setting.and_then(|it| it.limit.file.clone()).or(user_file);
    let file = file.map_or("Codex's config.toml".into(), |file| file.display().to_string());
    let advice = if was_raised {
        format!("Resume the session: tool_output_token_limit has since been raised to {tokens}, which fits.")
    } else if fits {
        format!(
            "tool_output_token_limit is {tokens}, which fits, so the call or an override asked for less. Have the \
             agent pass a max_output_tokens of {advised}, and resume the session."
        )
    } else {
        format!(
            "Set `tool_output_token_limit = {advised}` at the top of {file}, then resume the session. \
             If the agent passes max_output_tokens, that must be as high."
        )
    };
    let severity = if is_current && !was_raised { Severity::Warning } else { Severity::Info };
    Finding {
        confidence: if cut.kind == CutKind::Inferred { Confidence::Inferred } else { Confidence::Recorded },
        ..Finding::issue(Issue::OutputCut, severity, evidence, Fix::new(advice))
    }
}

fn sizes_in_words(cut: &Cut, host: Host, what: &str) -> String {
    let mut text = format!("{host} {}cut {what}", if cut.kind == CutKind::Inferred { "must have " } else { "" });
    if let Some(original) = cut.original_bytes {
        text += &format!(" from {}{}", if cut.is_lower_bound { "at least " } else { "" }, Size(original));
    }
    text + &format!(" to {}", Size(cut.received_bytes))
}

/// What the host did to the output of a guard, if it cut it.
pub fn cut_in_words(response: &Response) -> Option<String> {
    let mut text = sizes_in_words(response.cut()?, response.call.as_ref()?.host, "the output");
    if let Some(lost) = response.lost_fields().filter(|lost| !lost.names.is_empty()) {
        let commands = lost.has_next_commands.then(|| "the next commands".to_owned());
        let dropped: Vec<_> = lost.requirements_in_words().into_iter().chain(commands).collect();
        if !dropped.is_empty() {
            text += &format!(", dropping {}", dropped.join(" and "));
        }
    }
    Some(text)
}

/// The fields that the cut took. They can fill a pane, so they come after whatever says what to do.
pub fn gap_in_words(response: &Response) -> Option<String> {
    let lost = response.lost_fields().filter(|lost| !lost.names.is_empty())?;
    Some(format!("in the gap: {}{}", lost.names.join(", "), if lost.is_complete { "" } else { " and more" }))
}
