//! From a path as written to the file that may be read for it.

use std::path::{Path, PathBuf};

use super::Error;
use crate::home::{Home, real};
use crate::loopx::capture::is_capture_name;
use crate::loopx::reader::real_place;

/// Who wrote a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin<'a> {
    /// The person, who may name any file of their own home's machine.
    Pasted,
    /// This file, which may lead only to the home and to its own neighbours.
    Within(&'a Path),
}

impl Origin<'_> {
    /// The real place of `written`. Its last component stays as it is, so that a link there can be refused.
    pub fn locate(self, written: &Path, home: &Home) -> Result<PathBuf, Error> {
        let outside = || Error::Outside(written.to_owned());

        let Self::Within(owner) = self else {
            return real_place(written, home).ok_or_else(outside);
        };
        let owner = real(owner);
        // A document from a pipe has no neighbours.
        let directory = owner.parent().unwrap_or(Path::new(""));
        let written = directory.join(home.expand(written));
        let path = in_same_tree(&written, directory).and_then(|path| real_place(&path, &Home::default()));
        let path = path.or_else(|| real_place(&written, home)).ok_or_else(outside)?;
        let beside = if is_capture_directory(directory) { directory.parent() } else { None };
        let neighbourhood = delivery_tree(directory).or(beside);
        let mut allowed = [home.directory(), Some(neighbourhood.unwrap_or(directory))].into_iter().flatten();
        if allowed.any(|place| place.parent().is_some() && path.starts_with(place)) { Ok(path) } else { Err(outside()) }
    }
}

/// A capture that was copied with its directory or tree names its neighbours by where they used to be.
fn in_same_tree(written: &Path, directory: &Path) -> Option<PathBuf> {
    if is_capture_directory(directory) && written.parent()?.file_name() == directory.file_name() {
        return Some(directory.join(written.file_name()?));
    }
    Some(delivery_tree(directory)?.join(written.strip_prefix(delivery_tree(written)?).ok()?))
}

fn delivery_tree(path: &Path) -> Option<&Path> {
    path.ancestors().find(|ancestor| ancestor.ends_with("context-delivery"))
}

fn is_capture_directory(directory: &Path) -> bool {
    directory.file_name().and_then(|name| name.to_str()).is_some_and(is_capture_name)
}
