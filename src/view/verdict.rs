//! Short verdicts, in the same words and tones on screens and in commands.

use super::{Cell, Tone};
use crate::context_mode::State;
use crate::json::diff::ChangeKind;
use crate::live::Level;
use crate::scan::verify::Status;

/// The heading of the changes that come with every turn.
pub const VOLATILE: &str = "ids, times and counters";
pub const DEFERRED: &str = "These files leave out what is read on demand. To see that too, compare their directories.";

/// Its sign, and a space.
pub fn of_change(kind: ChangeKind) -> Cell {
    let tone = match kind {
        ChangeKind::Added => Tone::Good,
        ChangeKind::Removed => Tone::Bad,
        ChangeKind::Changed | ChangeKind::Moved => Tone::Warning,
    };
    tone.of(format_args!("{} ", kind.sign()))
}

pub fn of_source(state: &State) -> Cell {
    let tone = match state {
        State::Fresh => Tone::Good,
        State::Changed | State::Unknown(_) => Tone::Warning,
        State::Missing => Tone::Bad,
        State::NoFile => Tone::Dim,
    };
    tone.of(state.label())
}

pub fn tone_of_level(level: Level) -> Tone {
    match level {
        Level::Saving => Tone::Delta,
        Level::Routine => Tone::Plain,
        Level::Warning => Tone::Warning,
        Level::Fault => Tone::Bad,
    }
}

pub fn of_digest(status: impl Into<Status>) -> Cell {
    match status.into() {
        Status::Matches => Tone::Good.of("✓ matches"),
        Status::NotRecorded => Tone::Dim.of("not recorded"),
        Status::Missing => Tone::Bad.of("✗ missing"),
        Status::Unreadable => Tone::Bad.of("✗ unreadable"),
        Status::Differs => Tone::Bad.of("✗ differs"),
    }
}
