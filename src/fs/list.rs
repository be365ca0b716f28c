//! Listing a directory, where one that is not there is empty and one that cannot be read is not.

use std::fs::{DirEntry, Metadata};
use std::path::Path;

use super::Problem;

pub fn entries(directory: &Path) -> Result<Vec<DirEntry>, Problem> {
    match std::fs::read_dir(directory) {
        Ok(entries) => Ok(entries.collect::<Result<_, _>>()?),
        Err(error) => match (Problem::from(error), metadata(directory)?) {
            (Problem::Missing, None) => Ok(Vec::new()),
            (Problem::Missing, Some(found)) if found.is_symlink() => Err(Problem::Io("is a link to nothing".into())),
            (Problem::Missing, Some(_)) => Err(Problem::Io("is not a directory".into())),
            (problem, _) => Err(problem),
        },
    }
}

/// False only if we could look, and nothing stands at `path`.
pub fn may_exist(path: &Path) -> bool {
    !matches!(metadata(path), Ok(None))
}

/// Of whatever stands at `path`, without following a link. `None` if nothing does.
pub fn metadata(path: &Path) -> Result<Option<Metadata>, Problem> {
    match path.symlink_metadata().map_err(Problem::from) {
        Err(Problem::Missing) => Ok(None),
        other => other.map(Some),
    }
}
