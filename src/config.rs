//! Where ctxscope keeps its own files, and what the user has set there.

use std::path::PathBuf;

use directories::ProjectDirs;

fn directories() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "ctxscope")
}

/// The directory of the history database. `None` when there is no home directory.
pub fn data_directory() -> Option<PathBuf> {
    Some(directories()?.data_local_dir().to_owned())
}

/// False when `NO_COLOR` is set.
pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
