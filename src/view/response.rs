//! A response in words.

use super::{Cell, Tone, plain};
use crate::diagnose::{self, Confidence, Why};
use crate::model::{Mode, Model, Response};

/// Each mode's mark, for a legend.
pub const MARKS: [(&str, &str, Tone); 4] =
    [("F", "full", Tone::Full), ("Δ", "delta", Tone::Delta), ("i", "inline", Tone::Full), ("x", "error", Tone::Bad)];

fn spelling(mode: Mode) -> (&'static str, &'static str, Tone) {
    match mode {
        Mode::Full => MARKS[0],
        Mode::Delta => MARKS[1],
        Mode::Inline => MARKS[2],
        Mode::Error => MARKS[3],
    }
}

pub fn mark(response: &Response) -> Cell {
    let (mark, _, tone) = spelling(response.mode);
    tone.of(mark)
}

pub fn mode(response: &Response) -> Cell {
    let (_, word, tone) = spelling(response.mode);
    tone.of(word)
}

/// A cause, hedged if it is only inferred.
pub fn cause(why: &Why) -> Cell {
    match why.cause {
        None => Tone::Dim.of(why.label()),
        Some(_) if why.confidence == Confidence::Inferred => plain(format_args!("likely {}", why.label())),
        Some(_) => plain(why.label()),
    }
}

/// Why it was not a delta, unless the cause is the `usual` one, and whatever else is unusual.
pub fn remarks(response: &Response, usual: Option<&Why>, model: &Model) -> Vec<Cell> {
    let why = diagnose::why(&model.step(response)).filter(|why| usual.is_none_or(|usual| usual.cause != why.cause));
    let guess = model.likely_session(response).map(|_| Tone::Dim.of("session guessed"));
    why.iter().map(cause).chain(notes(response)).chain(guess).collect()
}

/// Damaged files, a cut, a pruned capture.
pub fn notes(response: &Response) -> Vec<Cell> {
    let mut notes: Vec<_> = response.problems.iter().map(|problem| Tone::Bad.of(problem)).collect();
    if let Some(status) = response.turn_journal().and_then(|journal| journal.status.as_ref()) {
        notes.push(Tone::Dim.of(format_args!("Turn {status}")));
    }
    if let Some(call) = response.call.as_ref().filter(|call| call.cut.is_some()) {
        notes.push(Tone::Warning.of(format_args!("cut by {}", call.host)));
    }
    if response.is_pruned {
        notes.push(Tone::Dim.of("capture gone"));
    }
    notes
}
