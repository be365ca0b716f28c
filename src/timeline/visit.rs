//! One look at a capture directory, which reads its files only if neither we nor the cache know them.

use std::path::Path;
use std::sync::Arc;

use super::entry::Site;
use super::ledger::Ledger;
use super::shelf::Shelf;
use super::{Capture, SessionKey};
use crate::fs::{self, Stamp};
use crate::home::Home;
use crate::loopx::capture::{Contents, Listing, ProblemKind, Record};

/// A capture directory that is due for a look.
pub(super) struct Visit {
    pub path: Arc<Path>,
    pub holder: Option<SessionKey>,
    pub is_directory: bool,
    /// Its index among the areas. `None` for one that only a record names.
    pub area: Option<usize>,
}

/// What a look found, if anything had changed.
pub(super) struct Found {
    /// `None` if nothing is there.
    pub capture: Option<Arc<Capture>>,
    /// It was read from the files, and not from the cache.
    pub is_new: bool,
    pub memory: Option<Arc<Record>>,
}

impl Visit {
    /// `None` if the directory is as we last saw it.
    pub fn look(&self, home: &Home, ledger: &Ledger, shelf: &Shelf) -> Option<Found> {
        let entry = ledger.get(&self.path.to_string_lossy()).filter(|entry| entry.site != Site::Unvisited);
        let found = |capture: Option<Capture>, is_new| Found {
            capture: capture.map(Arc::new),
            is_new,
            memory: shelf.memory(&self.path),
        };
        let known = entry.and_then(|entry| entry.listing());
        let Some(listing) = self.list().filter(|listing| !listing.is_empty()) else {
            return (entry.is_none() || known.is_some()).then(|| found(None, false));
        };
        if known.is_some_and(|known| known.fingerprint == listing.fingerprint && known.problems == listing.problems) {
            return None;
        }
        if let Some(contents) = shelf.contents(&listing) {
            return Some(found(Some(Capture { listing: Some(listing), contents, problems: Vec::new() }), false));
        }
        let (mut contents, problems) = Contents::read(&listing, home);
        contents.at = contents.at.or_else(|| Some(Stamp::of(&self.path.symlink_metadata().ok()?).modified()));
        Some(found(Some(Capture { listing: Some(listing), contents, problems }), true))
    }

    /// Lists a capture without following a link that stands in its place.
    pub fn list(&self) -> Option<Listing> {
        let path = self.path.clone();
        let damage = match (!self.is_directory).then(|| path.symlink_metadata()) {
            None => return Listing::read(path),
            Some(Ok(metadata)) if metadata.is_dir() => return Listing::read(path),
            Some(Ok(metadata)) if metadata.is_symlink() => ProblemKind::Unreadable(fs::Problem::Symlink),
            Some(Ok(_)) => ProblemKind::NotADirectory,
            Some(Err(_)) => return None,
        };
        Some(Listing::damaged(path, damage))
    }
}
