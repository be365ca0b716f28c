//! Asks the kernel which paths changed. Its answers are hints: the disk is the truth.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use notify::event::{CreateKind, ModifyKind};
use notify::{Config, ErrorKind, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::history::RootId;
use crate::loopx::root::Places;

/// LoopX writes under this name first, and then links or renames.
const DRAFT_PREFIX: &str = ".decision-";

/// The files of a Codex home that decide about hooks. Its databases change all the time.
const CODEX_SETTINGS: [&str; 2] = ["hooks.json", "config.toml"];

/// How far a new directory is searched: Codex makes `year/month/day/file` at once.
const NEW_DEPTH: usize = 4;

pub(super) type Hint = notify::Result<notify::Event>;

/// What a run of hints asks for.
#[derive(Debug, Default)]
pub(super) struct Dirty {
    pub paths: BTreeSet<PathBuf>,
    /// Hints were lost, or a watched directory itself came or went.
    pub is_everything: bool,
}

pub(super) struct Hints {
    watcher: RecommendedWatcher,
    /// What is watched, and which directory stood there when the watch was set.
    armed: BTreeMap<PathBuf, (RecursiveMode, RootId)>,
    /// Everything below these matters.
    trees: Vec<PathBuf>,
    /// These and their own entries matter.
    roots: Vec<PathBuf>,
    /// Only these matter.
    files: Vec<PathBuf>,
}

/// Why the kernel cannot be relied on.
fn reason(error: &notify::Error) -> String {
    match error.kind {
        ErrorKind::MaxFilesWatch => "the system is out of file watches; raise fs.inotify.max_user_watches".to_owned(),
        _ => format!("files cannot be watched: {error}"),
    }
}

/// Directories vanish all the time, and what we may not read we cannot show either.
fn is_harmless(error: &notify::Error) -> bool {
    use std::io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    match &error.kind {
        ErrorKind::Io(error) => matches!(error.kind(), NotFound | NotADirectory | PermissionDenied),
        kind => matches!(kind, ErrorKind::PathNotFound | ErrorKind::WatchNotFound),
    }
}

impl Hints {
    pub fn new(send: impl FnMut(Hint) + Send + 'static) -> Result<Self, String> {
        // The default mask includes opens, so our own reads would wake us.
        let config = Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let watcher = RecommendedWatcher::new(send, config).map_err(|error| reason(&error))?;
        Ok(Self { watcher, armed: BTreeMap::new(), trees: Vec::new(), roots: Vec::new(), files: Vec::new() })
    }

    /// Watches `trees` and the roots, or what is missing of them from above. Returns whether any watch is new.
    pub fn arm(&mut self, places: &Places, trees: Vec<PathBuf>) -> Result<bool, String> {
        self.trees = trees;
        self.roots = places.roots.iter().map(|root| &root.path).chain(&places.looked).cloned().collect();
        self.files = places.codex_home.iter().flat_map(|home| CODEX_SETTINGS.map(|name| home.join(name))).collect();
        let wanted = self.wanted();
        for (path, _) in self.armed.extract_if(.., |path, watch| wanted.get(path) != Some(watch)) {
            // The watch of a deleted directory is already gone.
            let _ = self.watcher.unwatch(&path);
        }
        let mut is_new = false;
        for (path, watch) in wanted {
            if !self.armed.contains_key(&path) {
                match self.watcher.watch(&path, watch.0) {
                    Err(error) if !is_harmless(&error) => return Err(reason(&error)),
                    _ => is_new = self.armed.insert(path, watch).is_none(),
                }
            }
        }
        Ok(is_new)
    }

    fn wanted(&self) -> BTreeMap<PathBuf, (RecursiveMode, RootId)> {
        let mut wanted = BTreeMap::new();
        for path in self.anchors() {
            let Some((nearest, id)) = path.ancestors().find_map(|path| Some((path, RootId::of(path)?))) else {
                continue;
            };
            let is_tree = self.trees.iter().any(|tree| tree == nearest);
            let mode = if is_tree { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
            wanted.insert(nearest.to_owned(), (mode, id));
        }
        wanted
    }

    fn anchors(&self) -> impl Iterator<Item = &PathBuf> {
        self.trees.iter().chain(&self.roots).chain(&self.files)
    }

    /// Sorts out what `hints` ask for, or says why there will be no more of them.
    pub fn sift(&mut self, hints: Vec<Hint>) -> Result<Dirty, String> {
        let (mut dirty, mut arrivals) = (Dirty::default(), Vec::new());
        for hint in hints {
            let event = match hint {
                Ok(event) => event,
                Err(error) if is_harmless(&error) => continue,
                Err(error) => return Err(reason(&error)),
            };
            if event.need_rescan() {
                // Directories made during the overflow have no watch, so all are set again.
                std::mem::take(&mut self.armed).keys().for_each(|path| drop(self.watcher.unwatch(path)));
                dirty.is_everything = true;
            }
            let may_be_directory =
                matches!(event.kind, EventKind::Create(CreateKind::Folder) | EventKind::Modify(ModifyKind::Name(_)));
            for path in event.paths.into_iter().filter(|path| self.matters(path)) {
                dirty.is_everything |= self.trees.iter().chain(&self.roots).any(|anchor| anchor.starts_with(&path));
                arrivals.extend((may_be_directory && path.is_dir()).then(|| path.clone()));
                dirty.paths.insert(path);
            }
        }
        if !arrivals.is_empty() && !dirty.is_everything {
            // A new directory is reported before it is watched. This call is answered by the same
            // thread, so afterwards every write is either on the disk already or will be reported.
            let _ = self.watcher.configure(Config::default());
            arrivals.iter().for_each(|directory| add_entries(directory, NEW_DEPTH, &mut dirty.paths));
        }
        Ok(dirty)
    }

    fn matters(&self, path: &Path) -> bool {
        let is_draft =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()));
        !is_draft
            && (self.trees.iter().any(|tree| path.starts_with(tree))
                || self.roots.iter().any(|root| path.parent() == Some(root))
                || self.anchors().any(|anchor| anchor.starts_with(path)))
    }
}

fn add_entries(directory: &Path, depth: usize, paths: &mut BTreeSet<PathBuf>) {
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

    use super::*;

    #[test]
    fn an_overflow_asks_for_everything_and_for_new_watches() {
        let tree = tempfile::tempdir().unwrap();
        let mut hints = Hints::new(drop).unwrap();
        let arm = |hints: &mut Hints| hints.arm(&Places::default(), vec![tree.path().to_owned()]).unwrap();
        assert!(arm(&mut hints) && !arm(&mut hints));
        let overflow = notify::Event::new(EventKind::Other).set_flag(Flag::Rescan);
        assert!(hints.sift(vec![Ok(overflow)]).unwrap().is_everything);
        assert!(arm(&mut hints));
    }

    #[test]
    fn running_out_of_watches_names_the_setting() {
        let refusal = Hints::new(drop).unwrap().sift(vec![Err(notify::Error::new(ErrorKind::MaxFilesWatch))]);
        assert!(refusal.unwrap_err().contains("max_user_watches"));
    }
}
