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
pub(crate) mod grep;
mod index;
mod node;
pub mod outline;
mod page_reader;
mod paged;
mod pointer;
pub(crate) mod pretty;
mod records;
pub(crate) mod rough;
mod scan;
pub mod search;
mod shared_pointer;
pub(crate) mod sizes;
mod string;
mod trail;

pub use document::{Document, Layout};
pub(crate) use error::ErrorKind;
pub use error::ParseError;
pub(crate) use node::{Child, NodeRange};
pub use node::{Kind, Node};
pub(crate) use page_reader::LARGE_FILE;
pub use page_reader::PageReader;
pub use paged::PagedText;
pub(crate) use paged::{BadLines, Loader};
pub use pointer::Pointer;
pub(crate) use pointer::{InvalidPointer, Miss, MissKind};
pub(crate) use shared_pointer::SharedPointer;
pub(crate) use string::{Str, write_string};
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
