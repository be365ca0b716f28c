//! One small rule per cause. For each kind of response they are tried in order, and the first
//! that finds its evidence answers.

mod bound;
mod unbound;
mod undelivered;

use crate::diagnose::{Cause, Confidence, Evidence, Exemption, Why};
use crate::hosts::record_pointer;
use crate::model::{Location, Mode, Response, Step};

pub use bound::bad_baseline;
pub use unbound::{bad_journal, first_while_off};

type Rule = fn(&Step<'_>) -> Option<Why>;

/// Why a response was not a delta. `None` for a delta, and while a load is under way, when any cause is a guess.
pub fn why(step: &Step<'_>) -> Option<Why> {
    if step.response.mode == Mode::Delta || step.model.progress.is_some() {
        return None;
    }
    if let Some(problem) = step.response.unsupported() {
        return Some(Why::unknown(&[], Evidence::file(&problem.path, problem.to_string())));
    }
    if let Some(why) = super::claude_code::no_deltas(step.response) {
        return Some(why);
    }
    Some(Why { exemption: Exemption::of(step), ..explain(step) })
}

fn explain(step: &Step<'_>) -> Why {
    let (rules, otherwise): (&[Rule], fn(&Step<'_>) -> Why) = match step.response.mode {
        Mode::Inline => (undelivered::INLINE, undelivered::not_activated),
        Mode::Error => (undelivered::ERROR, undelivered::rejected),
        Mode::Full if !step.response.bound => (unbound::RULES, unbound::hooks_missing),
        Mode::Full | Mode::Delta => (bound::RULES, bound::unexplained),
    };
    let why = rules.iter().find_map(|rule| rule(step)).unwrap_or_else(|| otherwise(step));
    // These show in the response's own files, whoever's it is.
    if matches!(why.cause, Some(Cause::GuardRefused | Cause::TransportFailed | Cause::EncoderFailed))
        || step.response.run().is_some()
        || step.is_witnessed()
    {
        return why;
    }
    why.at_most(Confidence::Inferred).and([doubt(step)])
}

/// Says what the transcript fails to show.
fn doubt(step: &Step<'_>) -> Evidence {
    if let Some(stretch) = step.since_previous()
        && let Some(line) = stretch.broken_line()
    {
        let location = Location { path: stretch.transcript.path.clone(), pointer: record_pointer(line.record) };
        return Evidence::at(location, format!("record {} of the transcript is broken", line.record));
    }
    Evidence::note(match step.session.map(|session| session.transcript()) {
        _ if step.session.is_some() && step.response.session.is_none() => {
            "no transcript names it: its session is a guess from goal, agent and time"
        }
        None => "no transcript or session journal ties it to a session",
        Some(None) => "no transcript of this session was found, so earlier responses may be unseen",
        Some(Some(state)) if state.problem.is_some() => "the session's transcript cannot be read",
        Some(Some(_)) => "the transcript does not show all of this stretch; it may still be being written",
    })
}

/// Points at the response itself: in the transcript if it is there.
fn shown_by(row: &Response, text: impl Into<String>) -> Evidence {
    Evidence { text: text.into(), location: row.transcript_location().or_else(|| row.location()) }
}

fn thread_id_unset(row: &Response) -> Why {
    Why::new(Cause::NoThreadId, Confidence::Recorded, shown_by(row, "the guard ran with CODEX_THREAD_ID unset"))
}

/// How a response is named in a sentence.
fn turn(row: &Response) -> String {
    row.turn_instance_id.as_ref().map_or_else(|| "an earlier response".to_owned(), |turn| format!("turn {turn}"))
}
