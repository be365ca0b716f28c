//! Findings about the machine as a whole, which hold even before a response shows them.

use super::{Code, Finding, Fix, Item, Scope, Severity, Subject, Verdict, hooks};
use crate::diagnose::Confidence::{Inferred, Recorded, Verified};
use crate::diagnose::{Cause, Evidence, Why};
use crate::loopx::capture::ProblemKind;
use crate::loopx::preference::{Change, Installed, Probe, Support};
use crate::model::{Machine, Model};

const WITHOUT_FEATURE: &str = "LoopX has never saved a response here. 2.1.1 and older always print the whole packet.";

/// The first line of the checklist, and what follows from it.
pub fn installed(probe: &Probe, model: &Model) -> (Item, Option<Finding>) {
    let item = |verdict, more: &str| Item::new(Subject::LoopX, verdict, Evidence::note(format!("{probe}{more}")));
    let machine = &*model.machine;
    let scope = Scope::of_machine(machine);
    let Some(installed) = probe.installed() else {
        return (item(if *probe == Probe::NotFound { Verdict::Note } else { Verdict::Warning }, ""), None);
    };
    if let Some(finding) = unknown_namespaces(installed, machine) {
        return (item(Verdict::Bad, " refuses the saved configuration"), Some(finding));
    }
    let not_activated = |text: String| Why::new(Cause::NotActivated, Inferred, Evidence::note(text));
    match installed.support {
        Support::Lacking => {
            let why = not_activated(format!("{installed} does not know context delivery"));
            let finding = without_feature(Finding::of(&why, Severity::Info, scope), scope);
            (item(Verdict::Note, " has no deltas, and always prints the whole packet"), Some(finding))
        }
        Support::Known(_) => {
            let is_unused = !machine.has_feature() && model.responses().any(|row| row.run().is_none());
            let why = not_activated(format!("{installed} has context delivery, but no guard call has used it"));
            (item(Verdict::Good, " has context delivery"), is_unused.then(|| unused(&why, model)))
        }
        Support::Unknown => (item(Verdict::Note, " has a kind of context delivery that we do not know"), None),
    }
}

fn unused(why: &Why, model: &Model) -> Finding {
    let latest = model.responses().filter(|it| it.run().is_none()).max_by_key(|it| it.at);
    let scope = Scope { response: latest.map(|it| &**it), ..Scope::of_machine(&model.machine) };
    Finding { fix: scope.use_delivery(), ..Finding::standing(why, scope) }
}

fn unknown_namespaces(installed: &Installed, machine: &Machine) -> Option<Finding> {
    let unknown = installed.unknown_namespaces(machine.preference.namespaces.iter().cloned());
    let evidence = Evidence::preference(
        &machine.preference,
        format!("{installed} does not know {}, so every agent stops", unknown.join(", ")),
    );
    let advice = "Remove the entry from the machine configuration.";
    let mut finding = rejection(evidence, advice, machine);
    if unknown.iter().any(|name| name == crate::loopx::preference::NAMESPACE) {
        finding.fix = Fix::of_preference(advice, Change::Remove, machine, None);
    }
    (!unknown.is_empty()).then_some(finding)
}

pub(super) fn findings(model: &Model) -> Vec<Finding> {
    let machine = &*model.machine;
    let (preference, scope) = (&machine.preference, Scope::of_machine(machine));
    let unsafe_roots = machine.unsafe_roots.iter().map(|refusal| Why::refused(Cause::UnsafeRoot, Verified, refusal));
    let saved_off = |cause, text| Why::new(cause, Recorded, Evidence::preference(preference, text));
    let off = match (preference.is_off(), preference.is_delta_off()) {
        (true, _) => Some(saved_off(Cause::PreferenceOff, "the saved preference is off")),
        (_, true) => Some(saved_off(Cause::DeltaOff, "the saved preference turns deltas off")),
        _ => None,
    };
    let mut found: Vec<_> = unsafe_roots.chain(off).map(|why| Finding::standing(&why, scope)).collect();
    if let Some(conflict) = &machine.places.conflict {
        let advice = "Keep LoopX's state in one real directory, or pass it --runtime-root.";
        found.push(rejection(Evidence::note(conflict.to_string()), advice, machine));
    }
    if let Some(problem) = &preference.problem {
        let advice = "Repair the machine configuration, or restore it from its backups.";
        found.push(rejection(Evidence::file(&preference.path, problem), advice, machine));
    }
    found.extend(hooks::findings(model));
    if !machine.has_feature() && model.is_empty() && machine.places.root().is_some() {
        let why = Why::new(Cause::NotActivated, Inferred, Evidence::note("the root has no context-delivery directory"));
        found.push(without_feature(Finding::of(&why, Severity::Info, scope), scope));
    }
    // A line cut by a crash stays in its log for ever, and harms nothing.
    let severity = |kind: &ProblemKind| {
        if matches!(kind, ProblemKind::BrokenLines(_)) { Severity::Info } else { Severity::Warning }
    };
    found.extend(model.problems.iter().map(|problem| Finding::of_problem(problem, severity(&problem.kind), scope)));
    found.extend(model.unreadable_runs().map(|problem| Finding::of_problem(problem, Severity::Warning, scope)));
    // Unread, a transcript ties no session to LoopX, so those of the other sessions count too.
    let unread = model.blind_spots().filter(|problem| !model.problems.contains(problem));
    found.extend(unread.map(|problem| Finding::of_problem(problem, Severity::Warning, scope)));
    found
}

/// Something that makes LoopX turn every call away.
fn rejection(evidence: Evidence, advice: &str, machine: &Machine) -> Finding {
    let why = Why::new(Cause::Rejected, Verified, evidence);
    Finding { fix: Fix::new(advice), ..Finding::standing(&why, Scope::of_machine(machine)) }
}

/// Rewords `not_activated` for a LoopX in which there is nothing to activate.
pub(super) fn for_this_loopx(finding: Finding, scope: Scope<'_>) -> Finding {
    let has_none = finding.code == Code::Cause(Cause::NotActivated) && !scope.machine.has_feature();
    if has_none { without_feature(finding, scope) } else { finding }
}

fn without_feature(finding: Finding, scope: Scope<'_>) -> Finding {
    Finding { title: "always inline".into(), meaning: WITHOUT_FEATURE, fix: scope.keep_decisions(), ..finding }
}
