//! Tests of the real binary and the public library that need nothing but the checkout.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod browsing;
mod changes;
mod claude_code;
mod codex;
mod consistency;
mod delta;
mod demo;
mod doctor;
mod fixes;
mod history;
mod hooks;
mod json_index;
mod layouts;
mod live;
mod monkey;
mod paging;
mod preference;
mod project;
mod reader;
mod released;
mod report;
mod screens;
mod search;
mod sessions;
mod sources;
mod terminal;
mod triage;
mod turns;
mod window;
