//! Tests against files that the real systems wrote, found through `CTXSCOPE_FIXTURES`.
//!
//! Run them with `cargo test --test conformance -- --ignored`.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod changes;
mod claude_code;
mod codec;
mod context_mode;
mod host_cases;
mod json;
mod live;
mod preference;
mod reader;
mod rollout;
mod runtime;
mod runtime_later;
mod sections;
mod turns;
mod window;

use std::path::PathBuf;

use serde_json::Value;
use support::Sandbox;

/// The path of a fixture. Without the fixtures a test fails rather than passes.
fn fixture(name: &str) -> PathBuf {
    let directory = std::env::var_os("CTXSCOPE_FIXTURES").expect("CTXSCOPE_FIXTURES must name the fixtures directory");
    PathBuf::from(directory).join(name).canonicalize().unwrap_or_else(|error| panic!("fixture {name}: {error}"))
}

fn fixture_json(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(fixture(name)).unwrap()).unwrap()
}

/// The rows of a JSON Lines fixture, which must have some.
fn fixture_rows(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(fixture(name)).unwrap();
    let rows: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!rows.is_empty(), "{name} is empty");
    rows
}

/// Unpacks an archive into a new sandbox, keeping modes and times.
fn unpack(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let status =
        std::process::Command::new("tar").arg("-xpzf").arg(fixture(name)).current_dir(sandbox.path("")).status();
    assert!(status.unwrap().success(), "could not unpack {name}");
    sandbox
}
