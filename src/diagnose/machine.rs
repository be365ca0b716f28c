//! Findings about the machine as a whole, which hold even before a response shows them.

use super::{Code, Finding, Fix, Issue, Item, Severity, Subject, Verdict};
use crate::hosts::codex::hooks::{self, HookEvent};
use crate::loopx::capture::ProblemKind;
use crate::loopx::preference::{Installed, Probe, Store, Support};
use crate::timeline::Confidence::{Inferred, Recorded, Verified};
use crate::timeline::{Cause, Evidence, HookFault, Setting, Timeline, Trigger, Why};

const WITHOUT_FEATURE: &str =
    "LoopX has never made a native delivery here. 2.1.1 and older always send the full packet.";

/// The first line of the checklist, and what follows from it. Reads the machine configuration.
pub fn installed(probe: &Probe, timeline: &Timeline) -> (Item, Option<Finding>) {
    let item = |verdict, more: &str| Item::new(Subject::LoopX, verdict, Evidence::note(format!("{probe}{more}")));
    let setting = &*timeline.setting;
    let Some(installed) = probe.installed() else {
        return (item(if *probe == Probe::NotFound { Verdict::Note } else { Verdict::Warning }, ""), None);
    };
    if let Some(finding) = unknown_namespaces(installed, setting) {
        return (item(Verdict::Bad, " refuses the saved configuration"), Some(finding));
    }
    let not_activated = |text: String| Why::new(Cause::NotActivated, Inferred, Evidence::note(text));
    match installed.support {
        Support::Lacking => {
            let why = not_activated(format!("{installed} does not know context delivery"));
            let finding = without_feature(Finding::of(&why, Severity::Info));
            (item(Verdict::Note, " has no deltas, and always sends the full packet"), Some(finding))
        }
        Support::Known(_) => {
            let is_unused = !setting.has_feature() && timeline.deliveries().any(|row| row.turn().is_none());
            let why = not_activated(format!("{installed} has context delivery, but no guard call has used it"));
            (item(Verdict::Good, " has context delivery"), is_unused.then(|| Finding::standing(&why)))
        }
        Support::Unknown => (item(Verdict::Note, " has a kind of context delivery that we do not know"), None),
    }
}

fn unknown_namespaces(installed: &Installed, setting: &Setting) -> Option<Finding> {
    let unknown = installed.unknown_namespaces(&Store::of(setting.places.root()?).load().ok()?);
    let evidence =
        setting.preference.evidence(format!("{installed} does not know {}, so every agent stops", unknown.join(", ")));
    let mut finding = rejection(evidence, "Remove the entry from the machine configuration, or update LoopX.");
    if unknown.iter().any(|name| name == crate::loopx::preference::NAMESPACE) {
        (finding.fix.command, finding.fix.is_preference) = (Some("ctxscope pref remove".into()), true);
    }
    (!unknown.is_empty()).then_some(finding)
}

pub(super) fn findings(timeline: &Timeline) -> Vec<Finding> {
    let setting = &*timeline.setting;
    let preference = &setting.preference;
    let unsafe_roots = setting.unsafe_roots.iter().map(|refusal| Why::refused(Cause::UnsafeRoot, Verified, refusal));
    let off = match (preference.is_off, preference.is_delta_off) {
        (true, _) => Some(Why::new(Cause::PreferenceOff, Recorded, preference.evidence("the saved preference is off"))),
        (_, true) => {
            Some(Why::new(Cause::DeltaOff, Recorded, preference.evidence("the saved preference turns deltas off")))
        }
        _ => None,
    };
    let mut found: Vec<_> = unsafe_roots.chain(off).map(|why| Finding::standing(&why)).collect();
    let conflict = setting.places.conflict.as_ref().map(|conflict| Evidence::note(conflict.to_string()));
    found.extend(
        conflict.map(|evidence| {
            rejection(evidence, "Keep LoopX's state in one real directory, or pass it --runtime-root.")
        }),
    );
    let unreadable = preference.problem.as_ref().map(|problem| Evidence::file(&preference.path, problem));
    found.extend(
        unreadable
            .map(|evidence| rejection(evidence, "Repair the machine configuration, or restore it from its backups.")),
    );
    found.extend(hooks(timeline));
    if !setting.has_feature() && timeline.is_empty() && setting.places.root().is_some() {
        let why = Why::new(Cause::NotActivated, Inferred, Evidence::note("the root has no context-delivery directory"));
        found.push(without_feature(Finding::of(&why, Severity::Info)));
    }
    // A line cut by a crash stays in its log for ever, and harms nothing.
    let severity = |damage: &ProblemKind| {
        if matches!(damage, ProblemKind::BrokenLines(_)) { Severity::Info } else { Severity::Warning }
    };
    found.extend(timeline.problems.iter().map(|problem| Finding::damage(problem, severity(&problem.damage))));
    found
}

/// Hooks that are declared but do not run. Those not found may come from where we cannot look.
fn hooks(timeline: &Timeline) -> Option<Finding> {
    let setting = Some(&*timeline.setting).filter(|setting| setting.has_feature())?;
    if let Some(HookFault { trigger, evidence }) = setting.hook_fault(None) {
        let is_served =
            trigger == Some(Trigger::OtherRoot) && timeline.sessions.iter().any(|it| it.journal().is_some());
        let why = Why::new(Cause::HooksMissing, Recorded, evidence).by(trigger);
        return (trigger.is_some() && !is_served).then(|| Finding::standing(&why));
    }
    let event =
        HookEvent::ALL.into_iter().find(|event| setting.hooks.verdict(*event, None) != hooks::Verdict::Trusted)?;
    let (hook, verdict) = (setting.hooks.best(event, None), setting.hooks.verdict(event, None));
    let text = format!("the {event} hook is {verdict}");
    let evidence = hook.map_or_else(|| Evidence::note(&text), |hook| Evidence::hook(hook, &text));
    let advice = "Declare and trust all five hooks that `loopx quota context-config` prints.";
    Some(Finding {
        confidence: Recorded,
        ..Finding::issue(Issue::HooksIncomplete, Severity::Warning, evidence, advice)
    })
}

/// Something that makes LoopX turn every call away.
fn rejection(evidence: Evidence, advice: &str) -> Finding {
    Finding {
        fix: Fix { advice: advice.into(), ..Fix::default() },
        ..Finding::standing(&Why::new(Cause::Rejected, Verified, evidence))
    }
}

/// Rewords `not_activated` for a LoopX in which there is nothing to activate.
pub(super) fn for_this_loopx(finding: Finding, setting: &Setting) -> Finding {
    let has_none = finding.code == Code::Cause(Cause::NotActivated) && !setting.has_feature();
    if has_none { without_feature(finding) } else { finding }
}

fn without_feature(finding: Finding) -> Finding {
    let advice =
        "To keep each decision, add --decision-output-root DIR to the guard, and open them with --captures DIR.";
    Finding {
        title: "always full".into(),
        meaning: WITHOUT_FEATURE,
        fix: Fix { advice: advice.into(), ..Fix::default() },
        ..finding
    }
}
