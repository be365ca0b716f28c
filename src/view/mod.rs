//! What is said about a thing, built once. `cli` prints it and `ui` draws it.

pub mod json;
pub mod response;
pub mod usage;
