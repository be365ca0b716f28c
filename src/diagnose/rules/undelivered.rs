//! Calls that got no native delivery: the packet was printed inline, or an error was.

use itertools::Itertools;

use super::{Rule, shown_by, thread_id_unset};
use crate::diagnose::Confidence::{Inferred, Recorded, Verified};
use crate::diagnose::hooks::hook_fault;
use crate::diagnose::{Cause, Evidence, Trigger, Why};
use crate::loopx::calls::{Printed, Switch};
use crate::loopx::capture::Role;
use crate::loopx::preference::Saved;
use crate::model::{Response, Step};
use crate::text::date_time;

pub const INLINE: &[Rule] = &[
    run_once,
    switched_off,
    handed_off,
    other_runtime_root,
    preference_off,
    unsupported_host,
    hooks_elsewhere,
    preference_was_off,
];

pub const ERROR: &[Rule] =
    &[guard_refused, output_limit, unsafe_session_dir, transport_failed, no_thread_id, unsafe_root];

fn run_once(step: &Step<'_>) -> Option<Why> {
    step.response.run()?;
    let evidence = shown_by(step.response, "`loopx turn run-once` always hands its host the whole packet");
    Some(Why::new(Cause::NotActivated, Recorded, evidence))
}

fn switched_off(step: &Step<'_>) -> Option<Why> {
    let (trigger, text) = match step.response.invocation()?.delivery_off? {
        Switch::Flag => (Trigger::Flag, "the guard ran with --context-delivery off"),
        Switch::Environment => (Trigger::Environment, "the guard ran with LOOPX_CONTEXT_DELIVERY=off"),
    };
    Some(Why::new(Cause::NotActivated, Recorded, shown_by(step.response, text)).by(trigger))
}

fn handed_off(step: &Step<'_>) -> Option<Why> {
    let row = step.response;
    let has_request = row.listing().is_some_and(|listing| listing.has(Role::Handoff));
    (has_request || row.invocation().is_some_and(|flags| flags.hands_off)).then(|| {
        Why::new(
            Cause::OtherLocation,
            Recorded,
            shown_by(row, "the decision was left to the host to deliver, so no session journal notes it"),
        )
    })
}

fn other_runtime_root(step: &Step<'_>) -> Option<Why> {
    let Printed::Packet { runtime_root: Some(theirs), .. } = step.response.printed()? else { return None };
    let roots = &step.model.machine.places.roots;
    let is_ours = roots.is_empty() || roots.iter().any(|root| *root.path == *theirs.path);
    (!is_ours).then(|| {
        let evidence = shown_by(step.response, {
            let ours = roots.iter().map(|root| root.path.display()).join(" and ");
            format!("the guard used the runtime root {}, not {ours}", theirs.path.display())
        });
        Why::new(Cause::OtherLocation, Inferred, evidence).or(&[Cause::NotActivated])
    })
}

fn preference_off(step: &Step<'_>) -> Option<Why> {
    let preference = &step.model.machine.preference;
    let was_off = preference.was(step.response.at, Saved::is_off);
    let is_forced = step.response.invocation().is_some_and(|flags| flags.forces_delivery);
    if !was_off.unwrap_or(preference.is_off()) || is_forced {
        return None;
    }
    let text = if preference.is_off() { "the saved preference is off" } else { "the saved preference was off then" };
    let why = Why::new(Cause::PreferenceOff, Recorded, Evidence::preference(preference, text))
        .and([shown_by(step.response, "this turn got the whole packet")]);
    Some(if was_off.is_some() { why } else { why.or(&[Cause::NotActivated]) })
}

fn unsupported_host(step: &Step<'_>) -> Option<Why> {
    let flags = step.response.invocation()?;
    (step.model.machine.has_feature() && !flags.declares_supported_host && !flags.forces_delivery).then(|| {
        let evidence =
            shown_by(step.response, "the guard's command line declares no supported host, such as --codex-app");
        Why::new(Cause::NotActivated, Inferred, evidence)
    })
}

fn hooks_elsewhere(step: &Step<'_>) -> Option<Why> {
    if step.response.call.is_some() {
        return None;
    }
    let fault = hook_fault(&step.model.machine, step.session)?;
    (fault.trigger == Some(Trigger::OtherRoot))
        .then(|| Why::new(Cause::OtherLocation, Inferred, fault.evidence).or(&[Cause::NotActivated]))
}

/// The configuration has been rewritten since, and no receipt says from what.
fn preference_was_off(step: &Step<'_>) -> Option<Why> {
    let preference = &step.model.machine.preference;
    let written =
        preference.written.filter(|written| *written > step.response.at && step.model.machine.has_feature())?;
    if preference.was(step.response.at, Saved::is_off).is_some() {
        return None;
    }
    let evidence = Evidence::preference(
        preference,
        format!("the configuration was rewritten afterwards, at {}", date_time(written)),
    );
    let candidates = [Cause::PreferenceOff, Cause::NotActivated];
    // Native responses before it show that the caller and this LoopX can have them.
    Some(match step.previous() {
        Some(_) => Why::new(Cause::PreferenceOff, Inferred, evidence).or(&candidates[1..]),
        None => Why::unknown(&candidates, evidence),
    })
}

pub fn not_activated(step: &Step<'_>) -> Why {
    if !step.model.machine.has_feature() {
        let evidence = shown_by(step.response, "LoopX has never saved a response here; 2.1.1 and older cannot");
        return Why::new(Cause::NotActivated, Inferred, evidence);
    }
    let evidence = shown_by(step.response, "this turn got the whole packet, though the preference was not off");
    let others: &[_] = if step.response.call.is_some() { &[] } else { &[Cause::OtherLocation] };
    Why::new(Cause::NotActivated, Inferred, evidence).or(others)
}

fn guard_refused(step: &Step<'_>) -> Option<Why> {
    let row = step.response;
    let has_decided = match row.printed() {
        Some(Printed::Packet { packet, .. }) if row.capture().is_none() => {
            packet.turn_instance_id.is_some() || packet.observed_at.is_some() || !needs_turn_id(row)
        }
        _ => row.capture().is_some() || row.trace.is_some(),
    };
    let text = format!("the guard said no: {}", row.error_code.as_deref().unwrap_or("see its reason"));
    let in_decision = |file: &crate::model::FileRef| Evidence::field(&file.path, "reason", &text);
    let evidence = row.decision.as_ref().map_or_else(|| shown_by(row, &text), in_decision);
    (row.is_refusal && has_decided).then(|| Why::new(Cause::GuardRefused, Recorded, evidence))
}

/// Only delivery by reference needs one, so a host that gets whole packets calls the guard without.
fn needs_turn_id(response: &Response) -> bool {
    response.call.as_ref().is_none_or(|call| call.host.gets_deltas())
}

/// Whether the guard decided, and failed only afterwards.
fn failed_in_transport(step: &Step<'_>) -> bool {
    step.response.capture().is_some() || matches!(step.response.printed(), Some(Printed::TransportFailed { .. }))
}

fn output_limit(step: &Step<'_>) -> Option<Why> {
    let row = step.response;
    let has_view = row.listing().is_some_and(|listing| listing.view().is_some());
    (has_view && row.invocation()?.limits_output).then(|| {
        let evidence =
            shown_by(row, "the response was saved, but the call failed under its own --max-page-output-bytes");
        Why::new(Cause::OutputLimit, Inferred, evidence)
    })
}

fn unsafe_session_dir(step: &Step<'_>) -> Option<Why> {
    let directory = step.session?.directory.as_ref()?;
    if !failed_in_transport(step) {
        return None;
    }
    let admitted = shown_by(step.response, "LoopX let the turn run, but could prepare no response");
    match &directory.refusal {
        Some(refusal) => Some(Why::refused(Cause::UnsafeSessionDir, Verified, refusal).and([admitted])),
        None if directory.access_changed > Some(step.response.at) => {
            let mended = Evidence::file(&directory.path, "the mode or owner of its directory has been changed since");
            Some(Why::new(Cause::UnsafeSessionDir, Inferred, admitted).and([mended]).or(&[Cause::NoThreadId]))
        }
        None => None,
    }
}

fn transport_failed(step: &Step<'_>) -> Option<Why> {
    let row = step.response;
    if !row.files.as_ref()?.contents.packet.has_failed_in_transport() {
        return None;
    }
    let decision = row.decision.as_ref()?;
    let evidence = Evidence::field(
        &decision.path,
        "reason",
        "LoopX let the turn run, and then failed to put its response together",
    );
    Some(Why::new(Cause::TransportFailed, Recorded, evidence))
}

fn no_thread_id(step: &Step<'_>) -> Option<Why> {
    if !failed_in_transport(step) {
        return None;
    }
    let row = step.response;
    if row.invocation().is_some_and(|flags| flags.drops_thread_id) {
        return Some(thread_id_unset(row));
    }
    let evidence = shown_by(row, "the guard decided, but no response followed");
    Some(match &row.files {
        Some(files) if !files.problems.is_empty() || files.contents.view.is_some() => Why::unknown(&[], evidence),
        _ => Why::new(Cause::NoThreadId, Inferred, evidence).or(&[Cause::UnsafeSessionDir]),
    })
}

fn unsafe_root(step: &Step<'_>) -> Option<Why> {
    let Printed::Rejected { blames_privacy: true } = step.response.printed()? else { return None };
    let evidence = shown_by(step.response, "the guard stopped for want of a private directory");
    Some(match step.model.machine.unsafe_roots.first() {
        Some(refusal) => Why::refused(Cause::UnsafeRoot, Verified, refusal).and([evidence]),
        None => Why::new(Cause::UnsafeRoot, Inferred, evidence),
    })
}

pub fn rejected(step: &Step<'_>) -> Why {
    let row = step.response;
    let text = match row.invocation() {
        Some(flags) if !flags.has_turn && needs_turn_id(row) => {
            "LoopX rejected a call that had no --turn-instance-id or --begin-turn"
        }
        _ => "LoopX rejected the call before deciding",
    };
    let why = Why::new(Cause::Rejected, Recorded, shown_by(row, text));
    match step.model.machine.unsafe_roots.first() {
        Some(refusal) => Why::refused(Cause::UnsafeRoot, Inferred, refusal).and(why.evidence).or(&[Cause::Rejected]),
        None if row.printed() == Some(&Printed::Other) => why.at_most(Inferred),
        None => why,
    }
}
