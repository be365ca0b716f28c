//! Tests of the real binary and the public library that need nothing but the checkout.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod changes;
mod codex;
mod delta;
mod demo;
mod doctor;
mod history;
mod json_index;
mod live;
mod preference;
mod reader;
mod report;
mod sessions;
mod sources;
