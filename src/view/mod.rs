//! What is said about a thing, built once. `cli` prints it and `ui` draws it.

mod cells;
pub mod digest;
pub mod json;
pub mod response;
pub mod usage;

pub use cells::{Cell, Field, Link, Tone, plain};
