//! Sorts out what the kernel says has changed. Its answers are hints: the disk is the truth.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use notify::EventKind;
use notify::event::{CreateKind, ModifyKind};

use super::watches::{DEPTH, Polling, Watches, is_capture};
use crate::model::Machine;

/// LoopX writes under this name first, and then links or renames.
const DRAFT_PREFIX: &str = ".decision-";

pub(super) type Hint = notify::Result<notify::Event>;

/// What a run of hints asks for.
#[derive(Debug, Default)]
pub(super) struct Dirty {
    pub paths: BTreeSet<PathBuf>,
    /// Hints were lost, or a watched directory itself came or went.
    pub is_everything: bool,
}

/// The paths whose changes matter. Any of them may be missing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Scope {
    /// Everything below these.
    trees: Vec<PathBuf>,
    /// These and their own entries.
    roots: Vec<PathBuf>,
    /// Only these: the databases beside Codex's settings change all the time.
    files: Vec<PathBuf>,
}

impl Scope {
    pub fn new(machine: &Machine, trees: Vec<PathBuf>) -> Self {
        let roots = machine.places.roots.iter().map(|root| &root.path).chain(&machine.places.looked);
        // Our own settings say which findings are accepted.
        let settings = crate::config::Settings::path().map(|path| crate::home::real(&path));
        let bash_limit = machine.bash_limit.as_ref().map(|(limit, _)| limit.file.clone());
        let files = machine.hooks.looked.iter().cloned().chain(settings).chain(bash_limit).collect();
        Self { trees, roots: roots.cloned().collect(), files }
    }

    fn directories(&self) -> impl Iterator<Item = &Path> {
        let holders = self.files.iter().filter_map(|file| file.parent());
        self.trees.iter().chain(&self.roots).map(PathBuf::as_path).chain(holders)
    }

    /// Whether it is one of the directories, or lies on the way to one.
    fn rests_on(&self, path: &Path) -> bool {
        self.directories().any(|directory| directory.starts_with(path))
    }

    fn has_in_tree(&self, path: &Path) -> bool {
        self.trees.iter().any(|tree| path.starts_with(tree))
    }

    fn holds(&self, path: &Path) -> bool {
        let is_draft =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()));
        !is_draft
            && (self.has_in_tree(path)
                || self.roots.iter().any(|root| path.parent() == Some(root))
                || self.files.iter().any(|file| file == path)
                || self.rests_on(path))
    }
}

pub(super) struct Hints {
    watches: Watches,
    scope: Scope,
}

impl Hints {
    pub fn new(send: impl FnMut(Hint) + Send + 'static) -> Result<Self, Polling> {
        Ok(Self { watches: Watches::new(send)?, scope: Scope::default() })
    }

    /// Watches `scope`, and what is missing of it from above.
    pub fn arm(&mut self, scope: &Scope) -> Result<(), Polling> {
        self.scope.clone_from(scope);
        self.watches.reset(&scope.trees, &scope.directories().collect::<Vec<_>>())
    }

    /// Watches `captures`, whatever their age. Returns those that may have changed unseen.
    pub fn attend_to(&mut self, captures: Vec<PathBuf>) -> Result<Vec<PathBuf>, Polling> {
        self.watches.attend_to(captures)
    }

    /// Says what `hints` ask for, or why there will be no more of them.
    pub fn classify(&mut self, hints: Vec<Hint>) -> Result<Dirty, Polling> {
        let (mut dirty, mut arrivals) = (Dirty::default(), BTreeSet::new());
        for hint in hints {
            let event = hint.or_else(|error| Polling::unless_harmless(&error).map(|()| notify::Event::default()))?;
            dirty.is_everything |= event.need_rescan();
            let may_be_directory =
                matches!(event.kind, EventKind::Create(CreateKind::Folder) | EventKind::Modify(ModifyKind::Name(_)));
            for path in event.paths.into_iter().filter(|path| self.scope.holds(path) || self.watches.attends_to(path)) {
                dirty.is_everything |= self.scope.rests_on(&path);
                if may_be_directory
                    && self.scope.has_in_tree(&path)
                    && path.symlink_metadata().is_ok_and(|it| it.is_dir())
                {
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
        assert!(Hints::new(drop).unwrap().classify(vec![Ok(overflow)]).unwrap().is_everything);
    }

    #[test]
    fn only_a_lasting_error_ends_the_hints() {
        let classify = |kind| Hints::new(drop).unwrap().classify(vec![Err(Error::new(kind))]).err();
        assert_eq!(classify(ErrorKind::PathNotFound), None);
        assert_eq!(classify(ErrorKind::MaxFilesWatch), Some(Polling::OutOfWatches));
    }
}
