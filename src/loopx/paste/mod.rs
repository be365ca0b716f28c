//! Paste anything: a command, cursor, reference or response becomes a file, a node and a verdict.
//!
//! Text is only ever parsed. [`Address::parse`] needs no I/O; [`Target::open`] reads the files.

mod address;
mod command;
mod locate;
mod target;

use std::path::PathBuf;

pub use address::{Address, Source};
pub(crate) use locate::Origin;
pub use target::Target;

use super::reader::{InvalidSidecar, SessionError};
use crate::fs::Problem;
use crate::home::Home;

/// The most text taken as one paste.
pub const PASTE_LIMIT: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "the text names no capture; paste a `quota context-read` command, a response, a reference file, \
         a {{path, sha256}} object or a path"
    )]
    NotARead,
    #[error("the command names no capture: it needs --capture-file, --reference-file or --codex-context-dir")]
    NoSource,
    #[error("the digest has {0} characters where 64 hex digits should be; copy the whole of it, or leave it out")]
    BadDigest(usize),
    #[error("the command cannot be read: {0}; copy the whole of it")]
    BadCommand(String),
    #[error("the text is larger than the limit of 16 MiB; save it and open the file")]
    TooLong,
    #[error("the pasted text {0}")]
    PastedSidecar(InvalidSidecar),
    #[error("{} {cause}", .path.display())]
    Sidecar { path: PathBuf, cause: InvalidSidecar },
    #[error("{}: {problem}{}", .path.display(), advice(.problem))]
    File { path: PathBuf, problem: Problem },
    #[error("{} lies outside the inspected home, so it was not read; to see it anyway, open it by name", .0.display())]
    Outside(PathBuf),
    #[error("the reference is a loop: it leads back to {0}")]
    Loop(String),
    #[error("this pointer is into another file, which the document does not name; open that file and go to it there")]
    NoOwner,
    #[error(transparent)]
    Session(#[from] SessionError),
}

fn advice(problem: &Problem) -> &'static str {
    match problem {
        Problem::Missing => "; LoopX prunes old captures, and one from another machine needs --home with its copy",
        Problem::NotRegular("directory") => "; `ctxscope DIR` opens a capture directory",
        _ => "",
    }
}

/// Opens what `text` names.
pub fn open(text: &str, home: &Home) -> Result<Target, Error> {
    Target::open(Address::parse(text)?, Origin::Pasted, home)
}
