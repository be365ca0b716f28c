//! Findings about the machine as a whole, which hold even before a response shows them.

use super::{Code, Finding, Fix, Severity};
use crate::timeline::Confidence::{Recorded, Verified};
use crate::timeline::{Cause, Evidence, Setting, Timeline, Why};

pub(super) const WITHOUT_FEATURE: &str = "This LoopX always sends the whole packet: 2.1.1 and older have no deltas.";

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
    found.extend(timeline.problems.iter().map(|problem| Finding::damage(problem, Severity::Warning)));
    found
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
    if finding.code != Code::Cause(Cause::NotActivated) || setting.has_feature() {
        return finding;
    }
    let advice =
        "To keep each decision, add --decision-output-root DIR to the guard, and open them with --captures DIR.";
    Finding {
        title: "always full".into(),
        meaning: WITHOUT_FEATURE,
        fix: Fix { advice: advice.into(), ..Fix::default() },
        ..finding
    }
}
