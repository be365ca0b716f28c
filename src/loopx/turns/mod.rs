//! What every LoopX keeps about goals and their turns. For 2.1.1, which has no deltas, it is all there is.

mod exchange;
mod gap;
mod goals;
mod journal;
mod receipts;

use std::path::{Path, PathBuf};

pub use exchange::Exchange;
pub use gap::{LostFields, lost_fields};
pub use goals::{Goal, ThreadBinding, goal_directories, goals};
pub use journal::{TurnJournal, is_turn_journal, turn_journals};
pub use receipts::{EVENT_LOG, Receipt, Receipts};

/// What stands in `directory`, in name order. A link in its place is not followed.
fn entries(directory: &Path) -> Vec<PathBuf> {
    let listing = std::fs::read_dir(directory).ok().filter(|_| !directory.is_symlink());
    let mut paths: Vec<_> = listing.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort_unstable();
    paths
}
