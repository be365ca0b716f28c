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

pub(crate) use crate::sqlite::Error;
pub(crate) use counters::CountersFile;
pub(crate) use discovery::Host;
pub use discovery::Root;
pub(crate) use expiry::Threat;
pub(crate) use measurements::{Coverage, Measurements};
pub(crate) use paging::{BUDGETS, DEFAULT_BUDGET, Page};
pub(crate) use reports::{ProblemKind, Report, ReportFile, Summary};
pub use search::Search;
pub(crate) use search::{Hit, Outcome, Results};
pub(crate) use sessions::{Event, Session, ToolCalls};
pub(crate) use sources::{Chunk, ContentType, Source, State};
pub use store::Store;
pub(crate) use tokens::{Role, Tokens};

/// Shows an enum's variant as its JSON name does.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

display_as_serialized!(ContentType, Coverage, Role, reports::Kind, tokens::Counter);

/// The paths in `folder` with their names, sorted. Nothing if it cannot be listed.
fn entries(folder: &std::path::Path) -> Vec<(String, std::path::PathBuf)> {
    let found = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> = found.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path())).collect();
    entries.sort();
    entries
}
