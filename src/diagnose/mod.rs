//! Pure rules from facts to causes and findings.
//!
//! [`scanner`] gives every response that was not a delta its cause. [`findings`] says which of
//! those causes stand, and [`checklist`] walks from the installed LoopX down to each session.

mod catalog;
mod checklist;
mod findings;
mod machine;
mod rules;

pub use catalog::{About, Fix, Nature};
pub use checklist::{Item, Subject, Verdict, checklist};
pub use findings::{Code, Finding, Issue, Severity, findings, merged};
pub use machine::installed;

use crate::loopx::root::Places;
use crate::timeline::Scanner;

/// A scanner whose rows have causes.
pub fn scanner(places: Places) -> Scanner {
    Scanner::new(places, rules::explain)
}
