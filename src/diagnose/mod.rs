//! Pure rules from facts to causes and findings.
//!
//! Nothing here does I/O or asks the time. [`why`] gives every response that was not a delta its cause. [`findings`] says which of
//! those causes stand, and [`checklist`] walks from the installed LoopX down to each session.

mod catalog;
mod checklist;
mod finding;
mod hooks;
mod machine;
mod reset;
mod rules;
mod standing;
mod why;

pub use catalog::{About, Fix, Nature};
pub use checklist::{Item, Subject, Verdict, checklist};
pub use finding::{Code, Finding, Issue, Severity, merged};
pub use reset::{NewEpoch, Reset};
pub use rules::why;
pub use standing::{cut_in_words, findings};
pub use why::{Cause, Confidence, Evidence, Trigger, Why};

use jiff::Timestamp;

use crate::loopx::preference::Probe;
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
    if let Some(finding) = finding.flatten().filter(is_news) {
        findings.insert(findings.partition_point(|known| known.severity > finding.severity), finding);
    }
    Examination { checklist: item.into_iter().chain(checklist(model, &findings)).collect(), findings }
}
