//! Pure rules from facts to causes and findings.
//!
//! [`scanner`] gives every response that was not a delta its cause. [`findings`] says which of
//! those causes stand, and [`checklist`] walks from the installed LoopX down to each session.

mod catalog;
mod checklist;
mod finding;
mod machine;
mod rules;
mod standing;

pub use catalog::{About, Fix, Nature};
pub use checklist::{Item, Subject, Verdict, checklist};
pub use finding::{Code, Finding, Issue, Severity, merged};
pub use machine::installed;
pub use standing::findings;

use crate::loopx::preference::Probe;
use crate::loopx::root::Places;
use crate::timeline::{Scanner, Timeline};

/// A scanner whose rows have causes.
pub fn scanner(places: Places) -> Scanner {
    Scanner::new(places, rules::explain)
}

/// Everything that the doctor has to say.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Examination {
    pub findings: Vec<Finding>,
    pub checklist: Vec<Item>,
}

/// The findings and the checklist, with what the installed LoopX adds to both if it was asked.
pub fn examine(timeline: &Timeline, probe: Option<&Probe>) -> Examination {
    let mut findings = findings(timeline);
    let (item, finding) = probe.map(|probe| installed(probe, timeline)).unzip();
    let is_news = |new: &Finding| new.is_standing() || findings.iter().all(|known| known.code != new.code);
    if let Some(finding) = finding.flatten().filter(is_news) {
        findings.insert(findings.partition_point(|known| known.severity > finding.severity), finding);
    }
    Examination { checklist: item.into_iter().chain(checklist(timeline, &findings)).collect(), findings }
}
