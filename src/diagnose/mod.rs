//! Pure rules from facts to causes and findings.
//!
//! Nothing here does I/O or asks the time. [`why`] gives every response that was not a delta its cause. [`findings`] says which of
//! those causes stand, and [`checklist`] walks from the installed LoopX down to each session.

mod catalog;
mod checklist;
mod claude_code;
mod cuts;
mod exemption;
mod finding;
mod fix;
mod hooks;
mod machine;
mod reset;
mod rules;
mod series;
mod standing;
#[cfg(test)]
mod tests;
mod turns;
mod why;

pub(crate) use catalog::Nature;
pub(crate) use checklist::{Item, Subject, Verdict, checklist};
pub(crate) use cuts::{cut_in_words, gap_in_words};
pub(crate) use exemption::Exemption;
pub use finding::Issue;
pub(crate) use finding::{Code, Finding, Severity, merged};
pub(crate) use fix::{Fix, Scope};
pub(crate) use reset::{NewEpoch, Reset};
pub use rules::why;
pub use standing::findings;
pub(crate) use standing::{finding_at, threads_without_journal};
pub(crate) use turns::of_agent as turn_findings;
pub use why::{Cause, Trigger};
pub(crate) use why::{Confidence, Evidence, Why};

use jiff::Timestamp;

use crate::loopx::preference::{Change, Probe};
use crate::model::Model;

/// Everything that the doctor has to say.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Examination {
    pub findings: Vec<Finding>,
    pub checklist: Vec<Item>,
}

/// The findings and the checklist, with what the installed LoopX adds to both if it was asked.
pub fn examine(model: &Model, probe: Option<&Probe>, now: Timestamp) -> Examination {
    let mut findings = findings(model, now);
    let (item, finding) = probe.map(|probe| machine::installed(probe, model)).unzip();
    let is_news = |new: &Finding| new.is_standing() || findings.iter().all(|known| known.code != new.code);
    if let Some(mut finding) = finding.flatten().filter(is_news) {
        finding.apply_acceptance(&model.machine);
        findings.insert(findings.partition_point(|known| known.severity > finding.severity), finding);
    }
    // Where the entry has to go, changing its value is no advice.
    if findings.iter().any(|finding| matches!(finding.fix.preference, Some(Change::Remove))) {
        findings.retain(|finding| !matches!(finding.fix.preference, Some(Change::Set(_))));
    }
    // The LoopX that was examined may not be the one that a later command would find.
    let loopx = probe.and_then(Probe::installed).and_then(|installed| installed.program.as_deref());
    for finding in &mut findings {
        if let Some(change) = finding.fix.preference.clone() {
            finding.fix = Fix::of_preference(&finding.fix.advice, change, &model.machine, loopx);
        }
    }
    Examination { checklist: item.into_iter().chain(checklist(model, &findings)).collect(), findings }
}
