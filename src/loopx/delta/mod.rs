//! The delta codec: LoopX's `context_delivery_v1` envelope and its change tree.
//!
//! LoopX validates a delta by encoding it again, which refuses correct trees from its other
//! generations. We [`check`] one by applying it and comparing digests.

mod apply;
mod bytes;
mod check;
mod copies;
mod encode;
mod envelope;
mod facts;
mod guard;
pub(crate) mod news;
mod plan;
mod tree;
mod write;

pub use apply::Origin;
pub(crate) use apply::Rebuilt;
pub use bytes::Breakdown;
pub(crate) use bytes::{Cost, Share};
pub(crate) use check::{Checked, KnownDigests};
pub use check::{Verdict, check};
pub use encode::{Changes, make};
pub(crate) use envelope::{Basis, Envelope, Mode};
pub use envelope::{Binding, SCHEMA};
pub(crate) use guard::NumberGuard;
pub use guard::number_guard;

use crate::json::Node;

/// The value of a number that has no fraction, however it is spelled: JavaScript's idea of an integer.
fn whole_number(node: Node<'_>) -> Option<f64> {
    node.number()?.parse().ok().filter(|value: &f64| value.fract() == 0.0)
}
