//! JSON as byte ranges of the original text, so spellings, key order and duplicates all survive.
//!
//! A [`Document`] is checked in one pass that also notes where its large values end. A [`Node`]
//! is a range of it; children are found on demand. `serde_json::Value` is for small control files.
//! JSON Lines of any size is a [`PagedText`]: a table of documents that each hold some of its records.

mod block;
pub mod canonical;
pub mod diff;
mod document;
mod error;
pub mod grep;
mod index;
mod node;
pub mod outline;
mod page_reader;
mod paged;
mod pointer;
pub mod pretty;
mod records;
mod scan;
pub mod search;
mod shared_pointer;
pub mod sizes;
mod string;
mod trail;

pub use document::{Document, Layout};
pub use error::{ErrorKind, ParseError};
pub use node::{Child, Children, Kind, Node, NodeRange};
pub use page_reader::{LARGE_FILE, PageReader};
pub use paged::{BadLines, Loader, PagedText};
pub use pointer::{InvalidPointer, Miss, MissKind, Pointer};
pub use shared_pointer::SharedPointer;
pub use string::{Str, write_string};
pub use trail::Trail;

/// The deepest nesting that whole-value work (digest, diff, delta) takes on.
pub const DEPTH_LIMIT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the value is nested deeper than the limit of 4,096 levels")]
pub struct TooDeep;

/// Runs one level of a recursion, growing the stack when it runs low.
#[inline]
pub fn recurse<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(64 << 10, 1 << 20, level)
}

/// Reads a small control file into `T`, whatever its byte order mark.
pub fn from_bytes<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_str(&crate::text::decode(bytes))
}
