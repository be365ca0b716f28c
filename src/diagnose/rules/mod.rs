//! One small rule per cause. For each kind of response they are tried in order, and the first
//! that finds its evidence answers.

mod bound;
mod unbound;
mod undelivered;

use crate::timeline::{Cause, Confidence, Delivery, Evidence, MarkKind, Mode, Step, Why};

pub use bound::bad_baseline;
pub use unbound::bad_journal;

type Rule = fn(&Step<'_>) -> Option<Why>;

pub fn explain(step: &Step<'_>) -> Why {
    let (rules, otherwise): (&[Rule], fn(&Step<'_>) -> Why) = match step.delivery.mode {
        Mode::Inline => (undelivered::INLINE, undelivered::not_activated),
        Mode::Error => (undelivered::ERROR, undelivered::rejected),
        Mode::Full if !step.delivery.bound => (unbound::RULES, unbound::hooks_missing),
        Mode::Full | Mode::Delta => (bound::RULES, bound::unexplained),
    };
    let why = rules.iter().find_map(|rule| rule(step)).unwrap_or_else(|| otherwise(step));
    // These show in the response's own files, whoever's it is.
    if matches!(why.cause, Some(Cause::GuardRefused | Cause::EncoderFailed))
        || step.delivery.turn().is_some()
        || step.is_witnessed()
    {
        return why;
    }
    why.at_most(Confidence::Inferred).and([doubt(step)])
}

/// Says what the transcript fails to show.
fn doubt(step: &Step<'_>) -> Evidence {
    let broken = step.marks().into_iter().find(|mark| mark.kind == MarkKind::BrokenLine);
    if let Some((mark, transcript)) = broken.zip(step.transcript()) {
        return mark.evidence(transcript);
    }
    Evidence::note(match step.session.map(|session| &session.transcript) {
        _ if step.delivery.likely_session.is_some() => {
            "no transcript names it: its session is a guess from goal, agent and time"
        }
        None => "no transcript or journal ties it to a session",
        Some(None) => "no transcript of this session was found, so earlier responses may be unseen",
        Some(Some(state)) if state.problem.is_some() => "the session's transcript cannot be read",
        Some(Some(_)) => "the transcript does not show all of this stretch; it may still be being written",
    })
}

/// Points at the response itself: in the transcript if it is there.
fn shown_by(row: &Delivery, text: impl Into<String>) -> Evidence {
    Evidence { text: text.into(), location: row.transcript_location().or_else(|| row.location()) }
}

/// How a response is named in a sentence.
fn turn(row: &Delivery) -> String {
    row.turn_instance_id.as_ref().map_or_else(|| "an earlier response".to_owned(), |turn| format!("turn {turn}"))
}
