//! Sorts out what the kernel says has changed. Its answers are hints: the disk is the truth.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use notify::EventKind;
use notify::event::{CreateKind, ModifyKind};

use super::watches::{DEPTH, Polling, Watches, is_capture};
use crate::loopx::root::Places;

/// LoopX writes under this name first, and then links or renames.
const DRAFT_PREFIX: &str = ".decision-";

/// The files of a Codex home that decide about hooks. Its databases change all the time.
const CODEX_SETTINGS: [&str; 2] = ["hooks.json", "config.toml"];

pub(super) type Hint = notify::Result<notify::Event>;

/// What a run of hints asks for.
#[derive(Debug, Default)]
pub(super) struct Dirty {
    pub paths: BTreeSet<PathBuf>,
    /// Hints were lost, or a watched directory itself came or went.
    pub is_everything: bool,
}

pub(super) struct Hints {
    watches: Watches,
    /// Everything below these matters.
    trees: Vec<PathBuf>,
    /// These and their own entries matter.
    roots: Vec<PathBuf>,
    /// Only these matter.
    files: Vec<PathBuf>,
}

impl Hints {
    pub fn new(send: impl FnMut(Hint) + Send + 'static) -> Result<Self, Polling> {
        Ok(Self { watches: Watches::new(send)?, trees: Vec::new(), roots: Vec::new(), files: Vec::new() })
    }

    /// Watches `trees` and the roots, or what is missing of them from above.
    pub fn arm(&mut self, places: &Places, trees: Vec<PathBuf>) -> Result<(), Polling> {
        self.trees = trees;
        self.roots = places.roots.iter().map(|root| &root.path).chain(&places.looked).cloned().collect();
        self.files = places.codex_home.iter().flat_map(|home| CODEX_SETTINGS.map(|name| home.join(name))).collect();
        let anchors: Vec<_> = self.anchors().cloned().collect();
        self.watches.reset(&self.trees, &anchors)
    }

    /// False once a scan has found other places than those that are watched.
    pub fn covers(&self, trees: &[PathBuf]) -> bool {
        self.trees == trees
    }

    fn anchors(&self) -> impl Iterator<Item = &PathBuf> {
        self.trees.iter().chain(&self.roots).chain(&self.files)
    }

    /// Says what `hints` ask for, or why there will be no more of them.
    pub fn sift(&mut self, hints: Vec<Hint>) -> Result<Dirty, Polling> {
        let (mut dirty, mut arrivals) = (Dirty::default(), BTreeSet::new());
        for hint in hints {
            let event = hint.or_else(|error| Polling::unless_harmless(&error).map(|()| notify::Event::default()))?;
            dirty.is_everything |= event.need_rescan();
            let may_be_directory =
                matches!(event.kind, EventKind::Create(CreateKind::Folder) | EventKind::Modify(ModifyKind::Name(_)));
            for path in event.paths.into_iter().filter(|path| self.matters(path)) {
                dirty.is_everything |= self.trees.iter().chain(&self.roots).any(|anchor| anchor.starts_with(&path));
                if may_be_directory && self.is_in_tree(&path) && path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                    arrivals.insert(path.clone());
                }
                dirty.paths.insert(path);
            }
        }
        if !dirty.is_everything {
            // What was written before a new directory had its watch is never reported.
            self.watches.add(arrivals.iter().cloned().collect())?;
            arrivals.iter().for_each(|directory| add_entries(directory, DEPTH, &mut dirty.paths));
        }
        Ok(dirty)
    }

    fn is_in_tree(&self, path: &Path) -> bool {
        self.trees.iter().any(|tree| path.starts_with(tree))
    }

    fn matters(&self, path: &Path) -> bool {
        let is_draft =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()));
        !is_draft
            && (self.is_in_tree(path)
                || self.roots.iter().any(|root| path.parent() == Some(root))
                || self.anchors().any(|anchor| anchor.starts_with(path)))
    }
}

/// The scanner lists a capture itself.
fn add_entries(directory: &Path, depth: usize, paths: &mut BTreeSet<PathBuf>) {
    if is_capture(directory) {
        return;
    }
    for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
        if depth > 1 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            add_entries(&entry.path(), depth - 1, paths);
        }
        paths.insert(entry.path());
    }
}

#[cfg(test)]
mod tests {
    use notify::event::Flag;
    use notify::{Error, ErrorKind};

    use super::*;

    #[test]
    fn an_overflow_asks_for_everything() {
        let overflow = notify::Event::new(EventKind::Other).set_flag(Flag::Rescan);
        assert!(Hints::new(drop).unwrap().sift(vec![Ok(overflow)]).unwrap().is_everything);
    }

    #[test]
    fn only_a_lasting_error_ends_the_hints() {
        let sift = |kind| Hints::new(drop).unwrap().sift(vec![Err(Error::new(kind))]).err();
        assert_eq!(sift(ErrorKind::PathNotFound), None);
        assert_eq!(sift(ErrorKind::MaxFilesWatch), Some(Polling::OutOfWatches));
    }
}
