//! The doctor's checklist: each link of the chain that a delta needs, in order.

use foldhash::HashMap;
use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

use super::{Finding, Severity, hooks};
use crate::diagnose::Evidence;
use crate::model::{Location, Machine, Mode, Model, Session, SessionKey};
use crate::text::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Subject {
    #[strum(serialize = "loopx")]
    #[serde(rename = "loopx")]
    LoopX,
    Root,
    Preference,
    Hooks,
    Session,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    #[strum(serialize = "ok")]
    #[serde(rename = "ok")]
    Good,
    /// Neither good nor bad, or not known.
    Note,
    Warning,
    #[strum(serialize = "error")]
    #[serde(rename = "error")]
    Bad,
}

#[derive(Clone, Debug, Serialize)]
pub struct Item {
    pub subject: Subject,
    pub verdict: Verdict,
    pub text: String,
    #[serde(skip)]
    pub session: Option<SessionKey>,
    /// A file to open for it.
    #[serde(flatten)]
    pub location: Option<Location>,
}

impl Item {
    pub(super) fn new(subject: Subject, verdict: Verdict, evidence: Evidence) -> Self {
        Self { subject, verdict, text: evidence.text, session: None, location: evidence.location }
    }
}

impl From<Severity> for Verdict {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Note,
            Severity::Warning => Self::Warning,
            Severity::Error => Self::Bad,
        }
    }
}

/// From the installed LoopX through the root, preference and hooks to each session, those in trouble first. Does no I/O.
pub fn checklist(model: &Model, findings: &[Finding]) -> Vec<Item> {
    let machine = &*model.machine;
    let mut worst = HashMap::default();
    for finding in findings.iter().filter(|finding| finding.is_standing()) {
        worst.entry(finding.session).or_insert(finding);
    }
    let mut sessions: Vec<_> = model.sessions.iter().map(|it| session(it, worst.get(&Some(it.key)).copied())).collect();
    sessions.sort_by_key(|item| item.verdict < Verdict::Warning);
    roots(machine).into_iter().chain(preference(machine, findings)).chain(hooks::items(model)).chain(sessions).collect()
}

fn roots(machine: &Machine) -> Vec<Item> {
    let places = &machine.places;
    let item = |verdict, text: String| Item::new(Subject::Root, verdict, Evidence::note(text));
    let name = |path| places.home.abbreviate(path);
    let found =
        places.roots.iter().map(|root| match machine.unsafe_roots.iter().find(|it| it.path.starts_with(&root.path)) {
            Some(refusal) => item(Verdict::Bad, format!("{} {}", name(&refusal.path), refusal.reason)),
            None => item(
                Verdict::Good,
                format!("{}, {}{}", name(&root.path), root.route, if root.is_copy { " (a copy)" } else { "" }),
            ),
        });
    let looked: Vec<_> = places.looked.iter().map(|path| name(path)).collect();
    let none =
        places.roots.is_empty().then(|| item(Verdict::Note, format!("none found; looked in {}", looked.join(" and "))));
    places.conflict.iter().map(|conflict| item(Verdict::Bad, conflict.to_string())).chain(found).chain(none).collect()
}

fn preference(machine: &Machine, findings: &[Finding]) -> Option<Item> {
    let preference = &machine.preference;
    let mut about_it = findings.iter().filter(|finding| finding.fix.preference.is_some());
    let is_accepted = about_it.clone().any(|it| it.is_accepted) && !about_it.any(Finding::is_standing);
    let (verdict, text) = match &preference.problem {
        Some(problem) => (Verdict::Bad, problem.as_str()),
        None if preference.is_delta_off() && is_accepted => {
            (Verdict::Note, "saved with deltas off, which you accepted")
        }
        None if preference.is_off() => (Verdict::Warning, "saved as off"),
        None if preference.is_delta_off() => (Verdict::Warning, "saved with deltas off"),
        None if preference.is_saved() => (Verdict::Good, "saved as on"),
        None if machine.has_feature() => (Verdict::Good, "none saved, so LoopX's default applies"),
        None => (Verdict::Note, "none saved"),
    };
    let evidence =
        if preference.written.is_some() { Evidence::preference(preference, text) } else { Evidence::note(text) };
    machine.places.root().map(|_| Item::new(Subject::Preference, verdict, evidence))
}

fn session(session: &Session, worst: Option<&Finding>) -> Item {
    let deltas = session.responses.iter().filter(|row| row.mode == Mode::Delta).count();
    let is_native = session.responses.last().is_some_and(|row| row.bound) || deltas > 0;
    let (verdict, state) = match worst {
        Some(finding) => (finding.severity.into(), finding.title.as_str()),
        None if session.responses.is_empty() => (Verdict::Note, "no response yet"),
        None if is_native => (Verdict::Good, "healthy"),
        None => (Verdict::Note, "gets no deltas"),
    };
    let is_reset = worst.is_none() && session.journal().is_some_and(|journal| journal.is_reset());
    let next = if is_reset { "; LoopX has started afresh since, so the next will be full" } else { "" };
    let responses = counted(session.responses.len(), "response");
    let counts = match (deltas, session.responses.len()) {
        (_, 0) => String::new(),
        (0, _) => format!(", {responses}"),
        _ => format!(", {} in {responses}", counted(deltas, "delta")),
    };
    let text = format!("{}: {state}{counts}{next}", session.title());
    Item { session: Some(session.key), ..Item::new(Subject::Session, verdict, Evidence::note(text)) }
}
