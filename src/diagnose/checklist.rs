//! The doctor's checklist: each link of the chain that a delta needs, in order.

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::{Finding, Severity};
use crate::hosts::codex::hooks::{self, HookEvent};
use crate::text::counted;
use crate::timeline::{Evidence, Location, Mode, Session, SessionKey, Setting, Timeline, coded};

coded! {
    Subject {
        LoopX = "loopx",
        Root = "root",
        Preference = "preference",
        Hooks = "hooks",
        Session = "session",
    }
}

coded! {
    Verdict {
        Good = "ok",
        /// Neither good nor bad, or not known.
        Note = "note",
        Warning = "warning",
        Bad = "error",
    }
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

/// From the installed LoopX through the root, preference and hooks to each session. Does no I/O.
pub fn checklist(timeline: &Timeline, findings: &[Finding]) -> Vec<Item> {
    let setting = &*timeline.setting;
    let mut worst = HashMap::default();
    for finding in findings.iter().filter(|finding| finding.is_standing()) {
        worst.entry(finding.session).or_insert(finding);
    }
    let sessions = timeline.sessions.iter().map(|it| session(it, worst.get(&Some(it.key)).copied()));
    roots(setting).into_iter().chain(preference(setting)).chain(hooks(setting)).chain(sessions).collect()
}

fn roots(setting: &Setting) -> Vec<Item> {
    let places = &setting.places;
    let item = |verdict, text: String| Item::new(Subject::Root, verdict, Evidence::note(text));
    let name = |path| places.home.abbreviate(path);
    let found =
        places.roots.iter().map(|root| match setting.unsafe_roots.iter().find(|it| it.path.starts_with(&root.path)) {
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

fn preference(setting: &Setting) -> Option<Item> {
    let preference = &setting.preference;
    let (verdict, text) = match &preference.problem {
        Some(problem) => (Verdict::Bad, problem.as_str()),
        None if preference.is_off => (Verdict::Warning, "saved off"),
        None if preference.is_delta_off => (Verdict::Warning, "saved with deltas off"),
        None if preference.is_saved => (Verdict::Good, "saved on"),
        None if setting.has_feature() => (Verdict::Good, "none saved, so LoopX's default applies"),
        None => (Verdict::Note, "none saved"),
    };
    let evidence = if preference.written.is_some() { preference.evidence(text) } else { Evidence::note(text) };
    setting.places.root().map(|_| Item::new(Subject::Preference, verdict, evidence))
}

fn hooks(setting: &Setting) -> Vec<Item> {
    let (hooks, home) = (&setting.hooks, &setting.places.home);
    let unreadable = hooks.problems.iter().map(|(path, why)| (Verdict::Warning, Evidence::file(path, why)));
    let states = HookEvent::ALL.into_iter().chunk_by(|event| hooks.verdict(*event, None));
    let states = states.into_iter().map(|(verdict, mut events)| format!("{}: {verdict}", events.join(", "))).join("; ");
    let are_trusted = HookEvent::ALL.iter().all(|event| hooks.verdict(*event, None) == hooks::Verdict::Trusted);
    let projects: Option<Vec<_>> = hooks.declared.iter().map(|hook| hook.project.as_ref()).unique().collect();
    let reach =
        projects.map(|projects| format!(", for {} only", counted(projects.len(), "project"))).unwrap_or_default();
    let lack = if setting.has_feature() { Verdict::Warning } else { Verdict::Note };
    let summary = match (hooks.declared.first(), setting.hook_fault(None)) {
        (None, _) => {
            let looked = hooks.looked.iter().map(|path| home.abbreviate(path)).join(", ");
            (Verdict::Note, Evidence::note(format!("none of LoopX's found in {looked}")))
        }
        (Some(_), Some(fault)) if are_trusted => (lack, fault.evidence),
        (Some(hook), None) if are_trusted => {
            (Verdict::Good, Evidence::hook(hook, format!("all five are declared and trusted{reach}")))
        }
        (Some(hook), _) => (lack, Evidence::hook(hook, states)),
    };
    let summary = Some(summary).filter(|_| !hooks.looked.is_empty());
    unreadable.chain(summary).map(|(verdict, evidence)| Item::new(Subject::Hooks, verdict, evidence)).collect()
}

fn session(session: &Session, worst: Option<&Finding>) -> Item {
    let deltas = session.likely.iter().filter(|row| row.mode == Mode::Delta).count();
    let is_native = session.likely.last().is_some_and(|row| row.bound) || deltas > 0;
    let (verdict, state) = match worst {
        Some(finding) => (finding.severity.into(), finding.title.as_str()),
        None if session.likely.is_empty() => (Verdict::Note, "no response yet"),
        None if is_native => (Verdict::Good, "healthy"),
        None => (Verdict::Note, "no deltas"),
    };
    let is_reset = worst.is_none() && session.journal().is_some_and(|journal| journal.is_reset());
    let next = if is_reset { "; reset since, so the next will be full" } else { "" };
    let text = format!(
        "{}: {state}, {} in {}{next}",
        session.title(),
        counted(deltas, "delta"),
        counted(session.likely.len(), "response")
    );
    Item { session: Some(session.key), ..Item::new(Subject::Session, verdict, Evidence::note(text)) }
}
