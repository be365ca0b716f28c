//! Where a root keeps its machine configuration. Reading takes no lock and creates nothing.

use std::path::{Path, PathBuf};

use super::configuration::{Configuration, Saved};
use super::error::Error;
use crate::fs::{self, Links, Problem};
use crate::home::real;
use crate::loopx::root::{Places, Root};

pub(super) const STORE_REF: &str = "machine/configuration.json";
pub(super) const RECEIPTS_REF: &str = "machine/configuration/transactions";
pub(super) const BACKUPS_REF: &str = "machine/configuration/backups";

/// A real store is a few kilobytes.
const STORE_LIMIT: u64 = 16 << 20;

/// Receipts and backups wrap a store and indent it further.
pub(super) const RECORD_LIMIT: u64 = 16 * STORE_LIMIT;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    root: PathBuf,
    links: Links,
}

impl Store {
    pub fn of(root: &Root) -> Self {
        // LoopX follows a linked store, but in a copied home the link leads to the original.
        Self { links: if root.is_copy { Links::Refuse } else { Links::Follow }, ..Self::at(&root.path) }
    }

    pub fn at(root: &Path) -> Self {
        Self { root: real(root), links: Links::Follow }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self) -> PathBuf {
        self.root.join(STORE_REF)
    }

    pub(super) fn directory(&self) -> PathBuf {
        self.root.join("machine")
    }

    pub fn read(&self) -> Result<Configuration, Error> {
        self.load().map_err(|cause| Error::UnreadableStore { path: self.path(), cause })
    }

    pub fn saved(&self) -> Saved {
        self.load().map_or_else(Saved::Unreadable, |configuration| configuration.saved())
    }

    /// The stored configuration, or why it has no revision.
    pub fn load(&self) -> Result<Configuration, String> {
        match fs::read(&self.path(), self.links, STORE_LIMIT) {
            Ok(bytes) => Configuration::parse(bytes),
            Err(Problem::Missing) => Ok(Configuration::default()),
            Err(problem) => Err(problem.to_string()),
        }
    }

    /// Why this store, the first of `places`, must not be written.
    pub(super) fn read_only(&self, places: &Places) -> Option<String> {
        if let [first, second, ..] = places.roots.as_slice() {
            let (first, second) = (first.path.display(), second.path.display());
            return Some(format!("both {first} and {second} are runtime roots. Choose one with --runtime-root"));
        }
        if let Some(used) = self.other_root_in_use(places) {
            return Some(format!(
                "LoopX uses {}, and a file in {} as well would make it refuse both",
                used.display(),
                self.root.display()
            ));
        }
        let directory = if self.directory().exists() { self.directory() } else { self.root.clone() };
        fs::write::obstacle(&directory).map(|obstacle| format!("{} {obstacle}", directory.display()))
    }

    /// The default root in use, if this is the other default root and still empty.
    fn other_root_in_use(&self, places: &Places) -> Option<PathBuf> {
        let by_default = Places::of_home(places.home.directory()?);
        let is_candidate = by_default.looked.iter().any(|path| real(path) == self.root);
        if !is_candidate || by_default.conflict.is_some() {
            return None;
        }
        let used = by_default.root()?;
        let has_state = used.path.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        (has_state && real(&used.path) != self.root).then(|| used.path.clone())
    }
}
