//! Full responses in which the journal took part. LoopX gives most of them one and the same
//! internal reason, and stores none.

use super::{Rule, shown_by, turn};
use crate::diagnose::Confidence::{Inferred, Recorded, Verified};
use crate::diagnose::Reset;
use crate::diagnose::{Cause, Evidence, Trigger, Why};
use crate::loopx::calls::ReadOutcome;
use crate::loopx::capture::EARLIER_FILE_LIMIT;
use crate::loopx::delta::Binding;
use crate::loopx::journal::UnsafeReason;
use crate::model::{BaselineState, Comparison, FileRef, Mode, Step};
use crate::text::{Size, date_time};

pub const RULES: &[Rule] = &[
    no_previous_target,
    new_session,
    cold_start,
    epoch_changed,
    scope_changed,
    config_changed,
    damaged_baseline,
    full_refresh_due,
    not_read,
    encoded,
    reset_seen,
    large_baseline,
];

/// The most deltas that early builds chain.
const CHAIN_LIMIT: u64 = 32;

/// A first response comes soon after a session's first contact.
const FIRST_RESPONSE_SECONDS: i64 = 600;

/// What a delta costs beyond its file: a longer reference, and the paging of a second file.
const DELTA_OVERHEAD_BYTES: u64 = 1000;

fn no_previous_target(step: &Step<'_>) -> Option<Why> {
    let unbound = step.first_unbound()?;
    let evidence = shown_by(
        unbound,
        format!("{} was not noted in a session journal, so a delta had nothing to build on", turn(unbound)),
    );
    Some(Why::new(Cause::NoPreviousTarget, Recorded, evidence))
}

fn new_session(step: &Step<'_>) -> Option<Why> {
    if step.previous().is_some() {
        return None;
    }
    let before = step.short_predecessor()?;
    let text = format!("{} of this goal and agent had a session to itself, and so has this turn", turn(before));
    Some(Why::new(Cause::NewSession, Inferred, shown_by(before, text)).or(&[Cause::ColdStart]))
}

fn cold_start(step: &Step<'_>) -> Option<Why> {
    let waited = step.response.at.as_second() - step.session?.started.as_second();
    (step.previous().is_none() && (step.is_witnessed() || waited <= FIRST_RESPONSE_SECONDS)).then(|| {
        Why::new(Cause::ColdStart, Recorded, shown_by(step.response, "no earlier response of its session was saved"))
    })
}

fn has_both_bindings(step: &Step<'_>) -> bool {
    step.response.exact_binding().is_some()
        && step.previous().is_some_and(|previous| previous.exact_binding().is_some())
}

/// A cause that shows as a difference between two bindings.
fn binding_changed(step: &Step<'_>, cause: Cause, text: String) -> Why {
    Why::new(cause, if has_both_bindings(step) { Recorded } else { Inferred }, shown_by(step.response, text))
}

/// Adds what the transcript says drew the new epoch.
fn with_trigger(step: &Step<'_>, mut why: Why) -> Why {
    let Some(reset) = Reset::before(step) else {
        return if step.is_witnessed() { why } else { why.or(&[Cause::WorkspaceChanged]) };
    };
    if reset.trigger.is_none() {
        why.cause = Some(Cause::WorkspaceChanged);
    }
    why.evidence.insert(0, reset.evidence());
    why.by(reset.trigger)
}

fn epoch_changed(step: &Step<'_>) -> Option<Why> {
    let (theirs, ours) = step.bindings().filter(|(theirs, ours)| theirs.context_epoch != ours.context_epoch)?;
    let short = |binding: &Binding| crate::text::fit(&binding.context_epoch, 8).to_owned();
    let text = format!("LoopX started afresh: its epoch went from {} to {}", short(theirs), short(ours));
    Some(with_trigger(step, binding_changed(step, Cause::EpochChanged, text)))
}

fn scope_changed(step: &Step<'_>) -> Option<Why> {
    let (theirs, ours) = step.bindings()?;
    let parts = [
        (Trigger::Goal, &theirs.goal_id, &ours.goal_id),
        (Trigger::Agent, &theirs.agent_id, &ours.agent_id),
        (Trigger::Surface, &theirs.surface, &ours.surface),
    ];
    let (trigger, before, now) = parts.into_iter().find(|(_, before, now)| before != now)?;
    Some(binding_changed(step, Cause::ScopeChanged, format!("the {trigger} went from {before} to {now}")).by(trigger))
}

fn config_changed(step: &Step<'_>) -> Option<Why> {
    step.bindings().filter(|(theirs, ours)| theirs.continuity_generation != ours.continuity_generation)?;
    let why = binding_changed(
        step,
        Cause::ConfigChanged,
        "the response records another version of the machine configuration".into(),
    );
    let (preference, since) = (&step.model.machine.preference, step.anchor()?.at);
    let written = preference.written.filter(|written| (since..=step.response.at).contains(written));
    Some(why.and(
        written.map(|written| Evidence::preference(preference, format!("it was written at {}", date_time(written)))),
    ))
}

fn damaged_baseline(step: &Step<'_>) -> Option<Why> {
    let previous = step.previous()?;
    let view = previous.recovery.as_ref()?;
    let state = &step.baseline_check()?.state;
    let why = bad_baseline(view, state)?;
    // Damage done after this response cannot have caused it.
    let is_in_time = match *state {
        BaselineState::Changed { at } => at <= step.response.at,
        BaselineState::Missing if previous.is_pruned && step.model.machine.pruned_before.is_some() => return None,
        // After a reset, LoopX does not look for the baseline.
        BaselineState::Missing if reset_seen(step).is_some() => return None,
        BaselineState::Missing => !previous.is_pruned,
        _ => true,
    };
    Some(if is_in_time && has_both_bindings(step) { why } else { why.at_most(Inferred) })
}

/// Why LoopX would not take `view` as a baseline.
pub fn bad_baseline(view: &FileRef, state: &BaselineState) -> Option<Why> {
    let at_view = |cause, text: String| Some(Why::new(cause, Verified, Evidence::file(&view.path, text)));
    match state {
        BaselineState::Missing => {
            at_view(Cause::BaselineMissing, "the baseline (the saved response to build on) is gone".into())
        }
        BaselineState::Changed { at } => at_view(
            Cause::BaselineTampered,
            format!("the baseline differs from its recorded digest; written {}", date_time(*at)),
        ),
        BaselineState::Unsafe(refusal) if refusal.reason == UnsafeReason::TooLarge => {
            Some(Why::refused(Cause::BaselineTooLarge, Verified, refusal))
        }
        BaselineState::Unsafe(refusal) => Some(Why::refused(Cause::BaselineUnsafe, Verified, refusal)),
        BaselineState::Intact | BaselineState::NotRecorded | BaselineState::Unreadable => None,
    }
}

/// Earlier builds have the lower limit, and no file says which build this is.
fn large_baseline(step: &Step<'_>) -> Option<Why> {
    let view = step.previous()?.recovery.as_ref().filter(|view| view.bytes > Some(EARLIER_FILE_LIMIT))?;
    let text = format!("the baseline weighs {}, and earlier builds take only 2 MiB", Size(view.bytes?));
    Some(Why::new(Cause::BaselineTooLarge, Inferred, Evidence::file(&view.path, text)))
}

fn full_refresh_due(step: &Step<'_>) -> Option<Why> {
    let previous = step.previous().filter(|previous| previous.ancestry >= Some(CHAIN_LIMIT))?;
    let evidence = Evidence::field(
        &previous.sent.as_ref()?.path,
        "ancestry",
        format!("{} was the 32nd delta in a row", turn(previous)),
    );
    Some(Why::new(Cause::FullRefreshDue, Recorded, evidence))
}

fn not_read(step: &Step<'_>) -> Option<Why> {
    if step.is_early_build() != Some(true) || !step.is_witnessed() {
        return None;
    }
    let previous = step.previous()?;
    let files = [&previous.sent, &previous.recovery].map(|file| file.as_ref().and_then(|file| file.sha256));
    let reads = step.since_previous()?.reads();
    let was_read =
        reads.iter().any(|it| matches!(it.outcome, ReadOutcome::Finished(file) if files.contains(&Some(file))));
    let text = || format!("the transcript shows no read of {} to its end", turn(previous));
    (!was_read).then(|| Why::new(Cause::NotRead, Inferred, shown_by(previous, text())))
}

/// Encodes the delta that LoopX did not save, and applies its tests to it.
fn encoded(step: &Step<'_>) -> Option<Why> {
    let comparison = step.baseline_check()?.comparison.as_ref()?;
    let rules = [numeric_guard, source_not_reusable, delta_not_smaller, full_cheaper];
    let why = rules.into_iter().find_map(|rule| rule(step, comparison))?;
    Some(if has_both_bindings(step) { why } else { why.at_most(Inferred) })
}

fn numeric_guard(step: &Step<'_>, comparison: &Comparison) -> Option<Why> {
    let (pointer, text) = match (&comparison.unsafe_integer, &comparison.whole_float) {
        (Some(pointer), _) => (pointer, "an integer is beyond ±(2^53−1)"),
        (_, Some(pointer)) => (pointer, "a whole number spelled as a float differs from the baseline"),
        (None, None) => return None,
    };
    let mut location = step.response.location()?;
    location.pointer = pointer.parse().unwrap_or_default();
    let why = Why::new(Cause::NumericGuard, Verified, Evidence::at(location, format!("{text}, at {pointer}")));
    (step.is_early_build() != Some(true)).then_some(why)
}

fn source_not_reusable(step: &Step<'_>, comparison: &Comparison) -> Option<Why> {
    (comparison.has_unusable_source && step.is_early_build() == Some(true)).then(|| {
        let text = "the work context of this packet or the one before is incomplete, or repeats a source";
        Why::new(Cause::SourceNotReusable, Verified, Evidence { text: text.into(), location: step.response.location() })
    })
}

fn weights(step: &Step<'_>, comparison: &Comparison) -> Evidence {
    let (delta, full) = (Size(comparison.delta_bytes), Size(comparison.full_bytes));
    Evidence {
        text: format!("a delta would weigh about {delta}, and the full response weighs {full}"),
        location: step.response.location(),
    }
}

fn delta_not_smaller(step: &Step<'_>, comparison: &Comparison) -> Option<Why> {
    (!comparison.is_smaller).then(|| Why::new(Cause::DeltaNotSmaller, Verified, weights(step, comparison)))
}

/// The price depends on paths and page sizes, so only a near tie, or the journal's word, allows this.
fn full_cheaper(step: &Step<'_>, comparison: &Comparison) -> Option<Why> {
    let journal = step.session.and_then(|session| session.journal());
    let is_ours = |journal: &&crate::loopx::journal::Journal| journal.target() == step.response.binding.as_deref();
    let was_made = journal.filter(is_ours).is_some_and(|journal| journal.compared.is_some());
    let is_near = comparison.delta_bytes + DELTA_OVERHEAD_BYTES >= comparison.full_bytes * 9 / 10;
    let why = Why::new(Cause::FullCheaper, if was_made { Recorded } else { Inferred }, weights(step, comparison));
    match step.is_early_build() {
        Some(true) => is_near.then_some(Why { cause: Some(Cause::DeltaNotSmaller), ..why }),
        _ => (was_made || is_near).then_some(why),
    }
}

/// With a binding lost, a reset seen in the transcript or the journal is the best evidence left.
fn reset_seen(step: &Step<'_>) -> Option<Why> {
    if has_both_bindings(step) || step.previous().is_none() {
        return None;
    }
    let session = step.session?;
    let is_marked = Reset::before(step).is_some_and(|reset| reset.trigger != Some(Trigger::Resume));
    let evidence = match &session.directory {
        _ if is_marked => shown_by(step.response, "its files are gone"),
        Some(directory) if session.journal()?.is_reset() && step.bindings().is_none() => Evidence::field(
            &directory.journal_path(),
            "context_epoch",
            "LoopX started afresh again after the session's latest response",
        ),
        _ => return None,
    };
    Some(with_trigger(step, Why::new(Cause::EpochChanged, Inferred, evidence)))
}

/// Lists what is left, rather than settle on "full was cheaper".
pub fn unexplained(step: &Step<'_>) -> Why {
    use Cause::*;
    let row = step.response;
    let mut candidates = match step.previous() {
        None => vec![ColdStart, NewSession, EpochChanged, WorkspaceChanged, ScopeChanged, ConfigChanged],
        Some(_) if has_both_bindings(step) => Vec::new(),
        Some(_) => vec![EpochChanged, WorkspaceChanged, ScopeChanged, ConfigChanged],
    };
    candidates.extend([BaselineMissing, BaselineTampered, BaselineUnsafe]);
    candidates.extend((step.is_early_build() != Some(false)).then_some(NotRead));
    candidates.extend((row.call.is_none() && row.mode == Mode::Full).then_some(OutputLimit));
    if !has_both_bindings(step) {
        return Why::unknown(
            &candidates,
            shown_by(row, "no file says which session this response, or the one before, was for"),
        );
    }
    let comparison = step.baseline_check().and_then(|check| check.comparison.as_ref());
    candidates.extend(if comparison.is_some() {
        &[ReconstructionFailed][..]
    } else {
        &[NumericGuard, DeltaNotSmaller, FullCheaper]
    });
    Why::unknown(
        &candidates,
        shown_by(row, "session, goal and agent are unchanged, and no fault of the baseline shows now"),
    )
    .and(comparison.map(|comparison| weights(step, comparison)))
}
