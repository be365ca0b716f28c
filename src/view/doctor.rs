//! Findings and the checklist in words.

use itertools::Itertools;

use super::{Cell, Field, Link, Tone, plain};
use crate::diagnose::{self, Cause, Confidence, Evidence, Finding, Fix, Verdict};
use crate::loopx::preference::Proposal;
use crate::model::Model;
use crate::text::counted;

/// So many threads are named in a sentence.
const THREADS_NAMED: usize = 5;

/// The sign of a verdict, in its tone.
pub fn mark(verdict: Verdict) -> Cell {
    match verdict {
        Verdict::Good => Tone::Good.of('✓'),
        Verdict::Note => Tone::Dim.of('·'),
        Verdict::Warning => Tone::Warning.of('!'),
        Verdict::Bad => Tone::Bad.of('✗'),
    }
}

/// Whose finding it is. `sessions` is how many it speaks for.
pub fn owner(finding: &Finding, sessions: usize) -> String {
    let mut names: Vec<_> = finding.goal_id.iter().chain(&finding.agent_id).map(ToString::to_string).collect();
    match (&finding.session_id, finding.session) {
        (_, None) => {}
        _ if sessions > 1 => names.push(counted(sessions, "session")),
        (Some(id), _) => names.push(crate::model::short_id(id).to_owned()),
        (None, Some(key)) => names.push(key.short()),
    }
    if names.is_empty() { "this machine".to_owned() } else { names.join(" · ") }
}

pub fn title(finding: &Finding) -> String {
    if finding.is_accepted { format!("{} (accepted)", finding.title) } else { finding.title.clone() }
}

/// Its mark, title and owner.
pub fn heading(finding: &Finding, sessions: usize) -> Vec<Cell> {
    let mark = mark(finding.severity.into());
    let tone = if finding.is_standing() { mark.tone } else { Tone::Plain };
    let title = tone.of(format_args!(" {}", title(finding)));
    vec![mark, title, Tone::Dim.of(format_args!("  {}", owner(finding, sessions)))]
}

/// Everything about a finding but its heading.
pub fn fields(finding: &Finding) -> Vec<Field> {
    let mut fields = vec![Field::new("cause", [plain(finding.meaning)])];
    fields.extend(evidence_and_fix(&finding.candidates, &finding.evidence, &finding.fix));
    if finding.responses > 0 {
        fields.push(Field::new("so far", [plain(finding.cost())]));
    }
    fields.push(Field::new("how sure", [plain(certainty(finding.confidence))]));
    fields.push(Field::new("code", [Tone::Dim.of(finding.code)]));
    fields
}

pub fn certainty(confidence: Confidence) -> &'static str {
    match confidence {
        Confidence::Verified => "certain: checked on disk",
        Confidence::Recorded => "confirmed: a file says so",
        Confidence::Inferred => "likely: it follows from the evidence",
        Confidence::Unknown => "the cause is not known",
    }
}

/// What else it could be, the evidence, and the fix.
pub fn evidence_and_fix(candidates: &[Cause], evidence: &[Evidence], fix: &Fix) -> Vec<Field> {
    let mut fields = Vec::new();
    if !candidates.is_empty() {
        fields.push(Field::new("may be", [plain(candidates.iter().map(|cause| cause.about().label).join(", "))]));
    }
    fields.extend(self::evidence("evidence", evidence));
    fields.push(Field::new("fix", [plain(&fix.advice)]));
    if let Some(change) = &fix.preference {
        let words = Tone::Accent.of("preview it on the Preference screen");
        fields.push(Field::new("", [words]).leading_to(Link::Preference(change.clone())));
    }
    let to_copy = |label, command: &String| {
        Field::new(label, [Tone::Accent.of(command)]).leading_to(Link::Command(command.clone()))
    };
    fields.extend(fix.block_command.iter().map(|command| to_copy("block", command)));
    let first = if fix.block_command.is_some() { "settle" } else { "run" };
    for (number, command) in fix.commands.iter().enumerate() {
        fields.push(to_copy(if number == 0 { first } else { "then" }, command));
    }
    fields
}

/// The first line has the `label`.
pub fn evidence(label: &'static str, evidence: &[Evidence]) -> Vec<Field> {
    let field = |(number, evidence): (usize, &Evidence)| Field {
        link: evidence.location.clone().map(Link::Evidence),
        ..Field::new(if number == 0 { label } else { "" }, [plain(&evidence.text)])
    };
    evidence.iter().enumerate().map(field).collect()
}

/// Names the threads that `proposal` will not reach by itself.
pub fn threads_to_resume(model: &Model, proposal: &Proposal) -> Option<String> {
    let threads = if proposal.turns_deltas_on() { diagnose::threads_without_journal(model) } else { Vec::new() };
    if threads.is_empty() {
        return None;
    }
    let mut names = threads.iter().take(THREADS_NAMED).map(|session| session.title()).join("; ");
    if threads.len() > THREADS_NAMED {
        names += &format!("; and {} more", threads.len() - THREADS_NAMED);
    }
    Some(format!("A session that began while deltas were off stays full until you resume it in Codex: {names}."))
}
