//! Full responses in which no journal took part. They repeat until the cause is removed.

use super::{Rule, shown_by, thread_id_unset, turn};
use crate::diagnose::Confidence::{Inferred, Recorded};
use crate::diagnose::hooks::{hook_fault, hostless_hook, shared_journal};
use crate::diagnose::{Cause, Evidence, Trigger, Why};
use crate::loopx::capture::{Payload, Role};
use crate::loopx::journal::{UnsafeFile, UnsafeReason};
use crate::loopx::preference::Saved;
use crate::model::{Mode, Preference, Response, Session, Step};
use crate::text::date_time;

pub const RULES: &[Rule] =
    &[stateless_view, no_thread_id, encoder_failed, foreign_journal, cwd_mismatch, journal_discarded];

/// Later builds give a view with no binding to callers that cannot have deltas.
fn stateless_view(step: &Step<'_>) -> Option<Why> {
    let row = step.response;
    let is_bare = row.sent.as_ref().is_none_or(|sent| sent.path.ends_with(Role::Delivery.file_name()));
    if is_bare && !row.is_stateless() {
        return None;
    }
    let off = |text| Some(Why::new(Cause::DeltaOff, Recorded, shown_by(row, text)));
    let preference = &step.model.machine.preference;
    let was_off = preference.was(row.at, Saved::is_delta_off);
    match row.invocation() {
        Some(flags) if flags.drops_thread_id => Some(thread_id_unset(row)),
        Some(flags) if flags.delta_off => {
            off("the guard ran with --delta-delivery off").map(|why| why.by(Trigger::Flag))
        }
        Some(flags) if !flags.has_turn => off("the guard ran with no turn id"),
        None if row.is_stateless() && row.turn_instance_id.is_none() => off("its packet has no turn id"),
        _ if preference.is_delta_off() && was_off != Some(false) => {
            let why = Why::new(
                Cause::DeltaOff,
                Recorded,
                Evidence::preference(preference, "the saved preference turns deltas off"),
            );
            Some(if was_off.is_some() { why } else { why.at_most(Inferred) })
        }
        Some(flags) if !flags.declares_supported_host => {
            off("the guard call named no host that gets deltas").map(|why| why.by(Trigger::NoHost))
        }
        _ if row.is_stateless() => {
            off("LoopX marked it as not for deltas (`progressive_only`), as it does with deltas off, no turn id or \
             another host")
        }
        Some(_) if was_off == Some(false) => {
            let evidence = shown_by(row, "the response names no session, though the call asked for deltas");
            Some(Why::new(Cause::NoThreadId, Inferred, evidence).or(&[Cause::DeltaOff]))
        }
        _ => Some(
            Why::new(Cause::DeltaOff, Inferred, shown_by(row, "the response names no session"))
                .or(&[Cause::NoThreadId]),
        ),
    }
}

/// Later builds save a view beside the bare one that they send when they cannot tell the session.
fn no_thread_id(step: &Step<'_>) -> Option<Why> {
    let row = step.response;
    let contents = &row.files.as_ref()?.contents;
    if contents.navigation.is_none() || contents.view.is_none() {
        return None;
    }
    if row.invocation().is_some_and(|flags| flags.drops_thread_id) {
        return Some(thread_id_unset(row));
    }
    let is_in_journal = row.listing().is_some_and(|listing| {
        let latest = step.session.and_then(|session| session.journal()?.latest.as_ref()?.recovery.as_ref());
        latest.is_some_and(|view| listing.role_of(&view.path).is_some())
    });
    let evidence = shown_by(row, "a response was saved, but no session journal names it");
    // A failed encoder leaves no required view.
    let is_whole = row.listing().is_some_and(|listing| listing.has(Role::Required));
    let has_no_directory = step.session.is_none_or(|session| session.directory.is_none());
    (!is_in_journal && (is_whole || has_no_directory)).then(|| Why::new(Cause::NoThreadId, Inferred, evidence))
}

fn encoder_failed(step: &Step<'_>) -> Option<Why> {
    let row = step.response;
    let contents = &row.files.as_ref()?.contents;
    (contents.payload == Payload::Bare && contents.view.is_some()).then(|| {
        let text = "a response was saved for the session journal, and then the whole packet was printed instead";
        Why::new(Cause::EncoderFailed, Recorded, Evidence { text: text.into(), location: row.location() })
    })
}

fn foreign_journal(step: &Step<'_>) -> Option<Why> {
    let directory = step.session.and_then(|session| session.directory.as_ref());
    let named = directory.and_then(|directory| Some((directory, directory.journal.as_ref()?.session_id.as_ref()?)));
    if let Some((directory, other)) = named.filter(|(directory, _)| directory.session_id().is_none()) {
        let evidence = Evidence::field(
            &directory.journal_path(),
            "session_id",
            format!("the session journal belongs to session {other}"),
        );
        return Some(Why::new(Cause::ForeignJournal, Recorded, evidence));
    }
    let is_flagged = step.response.invocation().is_some_and(|flags| flags.shares_directory);
    let flagged =
        is_flagged.then(|| shown_by(step.response, "the guard ran with --codex-context-dir, which sessions share"));
    let evidence = shared_journal(&step.model.machine).or(flagged)?;
    if hook_fault(&step.model.machine, step.session).is_some() {
        return None;
    }
    Some(Why::new(Cause::ForeignJournal, Inferred, evidence).or(&[Cause::HooksMissing, Cause::JournalDiscarded]))
}

/// Early builds delete the journal when the guard runs outside the session's workspace.
fn cwd_mismatch(step: &Step<'_>) -> Option<Why> {
    let first = step.first_unbound().unwrap_or(step.response);
    let elsewhere = first.call.as_ref()?.ran_elsewhere.as_ref()?;
    let had_journal = step.previous().is_some() || hook_fault(&step.model.machine, step.session).is_none();
    let why = Why::new(
        Cause::CwdMismatch,
        Recorded,
        shown_by(first, format!("the guard of {} ran in {elsewhere}", turn(first))),
    );
    match step.is_early_build() {
        Some(true) => Some(why),
        None if had_journal => Some(why.or(&[Cause::JournalDiscarded])),
        _ => None,
    }
}

fn journal_discarded(step: &Step<'_>) -> Option<Why> {
    let directory = step.session?.directory.as_ref();
    if let Some(refusal) = directory.and_then(|directory| directory.journal_refusal.as_ref()) {
        return Some(bad_journal(refusal).at_most(Inferred));
    }
    let previous = step.previous()?;
    let evidence =
        shown_by(previous, format!("{} was noted in the session journal, and this response was not", turn(previous)));
    let why = Why::new(Cause::JournalDiscarded, Recorded, evidence);
    let may_have_strayed = step.is_early_build() != Some(false) && step.response.call.is_none();
    let why = if may_have_strayed { why.or(&[Cause::CwdMismatch]) } else { why };
    Some(why.by(step.session?.discarded_for.map(journal_trigger)))
}

/// A journal that LoopX will not use, and deletes at its next hook.
pub fn bad_journal(refusal: &UnsafeFile) -> Why {
    Why::refused(Cause::JournalDiscarded, crate::diagnose::Confidence::Verified, refusal)
        .by(journal_trigger(refusal.reason))
}

fn journal_trigger(reason: UnsafeReason) -> Trigger {
    match reason {
        UnsafeReason::Loose { .. } | UnsafeReason::OtherOwner | UnsafeReason::Symlink => Trigger::JournalMode,
        UnsafeReason::WrongKind | UnsafeReason::TooLarge | UnsafeReason::Corrupt => Trigger::JournalCorrupt,
    }
}

pub fn hooks_missing(step: &Step<'_>) -> Why {
    let unbound = shown_by(step.response, "every response was the whole packet, with no session journal");
    let why = Why::new(Cause::HooksMissing, Recorded, unbound);
    let mut elsewhere = step.session.iter().flat_map(|session| &session.other_directories);
    if let Some(other) = elsewhere.find(|directory| directory.usable_journal().is_some()) {
        let home = &step.model.machine.places.home;
        let mut text = format!(
            "the hooks keep its session journal in {}",
            home.abbreviate(other.path.parent().unwrap_or(&other.path))
        );
        if let Some(ours) = step.response.capture().and_then(|capture| capture.parent()) {
            text += &format!(", and the guard uses {}", home.abbreviate(ours));
        }
        let evidence = Evidence::file(&other.journal_path(), text);
        return why.and([evidence]).by(Trigger::OtherRoot);
    }
    let machine = &step.model.machine;
    if let Some(fault) = hook_fault(machine, step.session).or_else(|| hostless_hook(machine, step.session)) {
        return why.and([fault.evidence]).by(fault.trigger);
    }
    if let Some(evidence) = began_off(step) {
        return why.and([evidence]).by(Trigger::BeganOff);
    }
    let sound =
        Evidence::note("the hooks look sound now, so they may have been added or trusted after the session began");
    why.and([sound]).or(&[Cause::JournalDiscarded])
}

/// A session's first response, if it came without deltas and the preference may be why.
pub fn first_while_off<'a>(session: &'a Session, preference: &Preference) -> Option<&'a Response> {
    let first = session.responses.first()?;
    let was_on = preference.was(first.at, |saved| saved.is_entry() && !saved.is_delta_off()) == Some(true);
    (!was_on && (first.mode == Mode::Inline || first.is_stateless())).then_some(first)
}

/// The hooks do nothing while deltas are off, and only a thread's start makes its journal.
fn began_off(step: &Step<'_>) -> Option<Evidence> {
    let preference = &step.model.machine.preference;
    let first = first_while_off(step.session?, preference)?;
    let written = preference.written.filter(|written| *written > first.at)?;
    let text =
        format!("{} came while deltas were off; the preference was written at {}", turn(first), date_time(written));
    Some(Evidence::preference(preference, text))
}
