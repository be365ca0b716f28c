//! A response in words.

use super::{Cell, Tone, plain};
use crate::diagnose::{self, Confidence, Why};
use crate::model::{Mode, Model, Response};

fn spelling(mode: Mode) -> (&'static str, Tone) {
    match mode {
        Mode::Full => ("F", Tone::Full),
        Mode::Delta => ("Δ", Tone::Delta),
        Mode::Inline => ("i", Tone::Full),
        Mode::Error => ("x", Tone::Bad),
    }
}

pub fn mark(mode: Mode) -> Cell {
    let (mark, tone) = spelling(mode);
    tone.of(mark)
}

pub fn mode(mode: Mode) -> Cell {
    spelling(mode).1.of(mode)
}

/// Its turn's id, or else its time.
pub fn turn_label(response: &Response) -> String {
    response.turn_instance_id.as_deref().map_or_else(|| crate::text::clock(response.at), str::to_owned)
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
    let guess = model.likely_session(response).map(|_| Tone::Dim.of("its session is a guess"));
    why.iter().map(cause).chain(notes(response)).chain(guess).collect()
}

/// Damaged files, a cut, a pruned capture.
pub fn notes(response: &Response) -> Vec<Cell> {
    let mut notes: Vec<_> = response.problems.iter().map(|problem| Tone::Bad.of(problem)).collect();
    if let Some(call) = response.call.as_ref().filter(|call| call.cut.is_some()) {
        notes.push(Tone::Warning.of(format_args!("cut by {}", call.host)));
    }
    if response.is_pruned {
        notes.push(Tone::Dim.of("files since deleted"));
    }
    notes
}
