//! Real Codex runs real LoopX against a scripted model, and ctxscope must agree with what happened.
//!
//! `.ci/test-real` installs both programs and runs these tests.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod fixes;
mod harness;
mod hooks;
#[path = "../support/mod.rs"]
mod support;
mod turns;
mod usage;
mod window;
