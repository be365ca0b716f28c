//! Stores of context-mode, the MCP server that keeps bulky tool output in SQLite.
//!
//! A [`Root`] is one host's or one workspace's folder. It holds a [`Store`] per project, and the
//! reports and counters, which name no project.

mod counters;
mod discovery;
mod expiry;
mod measurements;
mod paging;
mod project;
mod ranking;
mod reports;
mod search;
mod sessions;
mod sources;
mod store;
mod tokens;

use std::path::{Path, PathBuf};

pub(crate) use counters::CountersFile;
pub(crate) use discovery::Host;
pub use discovery::Root;
pub(crate) use expiry::Expiry;
pub(crate) use measurements::{Coverage, Measurements};
pub(crate) use paging::{BUDGETS, DEFAULT_BUDGET, Page};
pub(crate) use reports::{ProblemKind, Report, ReportFile, Summary};
pub use search::Search;
pub(crate) use search::{Hit, Outcome, Results};
pub(crate) use sessions::{Event, Session, ToolCalls};
pub(crate) use sources::{Chunk, ContentType, Source, State};
pub use store::Store;
pub(crate) use tokens::Tokens;

use crate::fs::{self, Problem};
pub(crate) use crate::sqlite::Error;

/// The paths in `folder` with their names, sorted.
fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>, Problem> {
    let found = fs::list::entries(folder)?.into_iter();
    let mut entries: Vec<_> = found.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path())).collect();
    entries.sort();
    Ok(entries)
}
