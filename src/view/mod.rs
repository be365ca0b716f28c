//! What is said about a thing, built once. `cli` prints it and `ui` draws it.

pub mod activity;
pub mod before_after;
mod cells;
pub mod digest;
pub mod doctor;
pub mod json;
pub mod response;
pub mod session;
mod table;
pub mod timeline;
pub mod trends;
pub mod turn;
pub mod usage;
pub mod window;

pub use cells::{Cell, Field, Link, Tone, plain};
pub use table::{Column, Row, Widths, aligned, dotted};
