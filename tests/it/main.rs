//! Tests of the real binary and the public library that need nothing but the checkout.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod json_index;
