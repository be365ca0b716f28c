//! What is said about a thing, built once. `cli` prints it and `ui` draws it.

pub(crate) mod activity;
pub(crate) mod before_after;
mod cells;
pub(crate) mod doctor;
pub mod json;
pub(crate) mod response;
pub(crate) mod session;
mod table;
pub(crate) mod timeline;
pub(crate) mod trends;
pub(crate) mod turn;
pub(crate) mod usage;
pub(crate) mod verdict;
pub(crate) mod window;

pub(crate) use cells::{Cell, Field, Link, Tone, plain};
pub(crate) use table::{Column, Row, Widths, aligned, dotted};
