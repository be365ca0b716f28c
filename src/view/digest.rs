//! The verdict on a digest, in the same words everywhere.

use super::{Cell, Tone};
use crate::scan::verify::Status;

pub fn verdict(status: impl Into<Status>) -> Cell {
    match status.into() {
        Status::Matches => Tone::Good.of("✓ matches"),
        Status::NotRecorded => Tone::Dim.of("not recorded"),
        Status::Missing => Tone::Bad.of("✗ missing"),
        Status::Unreadable => Tone::Bad.of("✗ unreadable"),
        Status::Differs => Tone::Bad.of("✗ differs"),
    }
}
