//! Which directories the kernel watches.
//!
//! inotify takes one watch per directory from a quota that all of a user's programs share. Captures
//! are written once, so only the newest get one. FSEvents watches a whole tree for the same price.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use itertools::Itertools;
use notify::{Config, ErrorKind, EventKindMask, PathOp, RecommendedWatcher, Watcher, WatcherKind};

use crate::loopx::capture::is_capture_name;

/// An older capture's removal is still reported, by its parent. An edit waits for the next full look,
/// unless the capture is on screen.
const WATCHED_CAPTURES: usize = 512;

/// How far below a tree directories matter: Claude Code keeps its compaction calls four folders down.
pub(super) const DEPTH: usize = 4;

/// Why the kernel cannot be relied on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Polling {
    #[error("--poll was given")]
    Asked,
    #[error(
        "the system is out of file watches; raise {}",
        if is_per_directory() { "fs.inotify.max_user_watches" } else { "the limit on open files" }
    )]
    OutOfWatches,
    #[error("files cannot be watched: {0}")]
    Failed(String),
}

impl Polling {
    /// Directories vanish all the time, and what we may not read we cannot show either.
    pub(super) fn unless_harmless(error: &notify::Error) -> Result<(), Self> {
        use std::io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
        match &error.kind {
            ErrorKind::PathNotFound | ErrorKind::WatchNotFound => Ok(()),
            ErrorKind::Io(error) if matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) => Ok(()),
            ErrorKind::MaxFilesWatch => Err(Self::OutOfWatches),
            _ => Err(Self::Failed(error.to_string())),
        }
    }
}

pub(super) struct Watches {
    watcher: RecommendedWatcher,
    directories: HashSet<PathBuf>,
    /// The oldest first.
    captures: VecDeque<PathBuf>,
    /// Captures that keep their watch, whether or not they are among the newest.
    attended: Vec<PathBuf>,
}

fn is_per_directory() -> bool {
    RecommendedWatcher::kind() == WatcherKind::Inotify
}

pub(super) fn is_capture(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(is_capture_name)
}

fn subdirectories(directory: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    // People link folders of transcripts to another disk. A link in a capture's place is not followed.
    let is_followed = |path: PathBuf| !is_capture(&path) && path.is_dir();
    let is_directory = move |entry: &std::fs::DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && is_followed(entry.path())))
    };
    entries.filter(is_directory).map(|entry| entry.path())
}

/// FSEvents goes by where files really are, so what a link in a tree leads to needs a watch of its own.
fn linked_folders(directory: &Path, depth: usize) -> Vec<PathBuf> {
    let mut linked = Vec::new();
    for folder in subdirectories(directory).filter(|folder| !is_capture(folder)) {
        if depth > 1 {
            linked.extend(linked_folders(&folder, depth - 1));
        }
        if folder.is_symlink() {
            linked.push(folder);
        }
    }
    linked
}

impl Watches {
    pub fn new(handler: impl notify::EventHandler) -> Result<Self, Polling> {
        if !is_per_directory() {
            // FSEvents gets a twelfth of the limit on open files: 21 folders by default, and each project takes one.
            crate::fs::process::raise_open_file_limit();
        }
        // The default mask includes opens, so our own reads would wake us.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(handler, config).map_err(|error| Polling::Failed(error.to_string()))?;
        Ok(Self { watcher, directories: HashSet::default(), captures: VecDeque::new(), attended: Vec::new() })
    }

    /// Watches all of `trees`, and the nearest directory at or above each of `anchors`, and nothing else.
    /// Every watch is set anew, since another directory may stand at its path by now.
    pub fn reset(&mut self, trees: &[PathBuf], anchors: &[&Path]) -> Result<(), Polling> {
        let mut stale = std::mem::take(&mut self.directories);
        stale.extend(self.captures.drain(..));
        // A directory can appear between the look and the watch on its parent.
        loop {
            let nearest = anchors.iter().filter_map(|anchor| anchor.ancestors().find(|path| path.is_dir()));
            let new =
                nearest.filter(|path| !self.directories.contains(*path)).unique().map(Path::to_owned).collect_vec();
            if new.is_empty() {
                break;
            }
            self.apply(new.iter().map(PathOp::watch_non_recursive))?;
            self.directories.extend(new);
        }
        if is_per_directory() {
            self.descend(trees.iter().flat_map(subdirectories).collect(), Vec::new())?;
        } else {
            let linked = trees.iter().flat_map(|tree| linked_folders(tree, DEPTH)).collect_vec();
            self.apply(trees.iter().chain(&linked).map(PathOp::watch_recursive))?;
            self.directories.extend(linked);
        }
        stale.retain(|path| !self.needs(path));
        self.apply(stale.into_iter().map(PathOp::unwatch))
    }

    /// Replaces the attended captures, and returns those that had no watch until now.
    pub fn attend_to(&mut self, captures: Vec<PathBuf>) -> Result<Vec<PathBuf>, Polling> {
        let new = captures.iter().filter(|path| !self.needs(path)).cloned().collect_vec();
        let mut stale = std::mem::replace(&mut self.attended, captures);
        stale.retain(|path| !self.needs(path));
        self.apply(stale.into_iter().map(PathOp::unwatch).chain(new.iter().map(PathOp::watch_non_recursive)))?;
        Ok(new)
    }

    pub fn attends_to(&self, path: &Path) -> bool {
        self.attended.iter().any(|capture| path.starts_with(capture))
    }

    fn needs(&self, path: &PathBuf) -> bool {
        self.directories.contains(path) || self.attended.contains(path) || self.captures.contains(path)
    }

    /// Takes in directories that have appeared in a tree.
    pub fn add(&mut self, mut arrivals: Vec<PathBuf>) -> Result<(), Polling> {
        if !is_per_directory() {
            return Ok(());
        }
        let operations = self.keep_newest(arrivals.extract_if(.., |path| is_capture(path)).collect());
        self.descend(arrivals, operations)
    }

    /// Each level is watched before it is listed, so nothing falls between the two.
    /// `operations` are sent with the first level's, since each sending waits for another thread.
    fn descend(&mut self, mut level: Vec<PathBuf>, mut operations: Vec<PathOp>) -> Result<(), Polling> {
        let mut captures = Vec::new();
        for _ in 0..DEPTH {
            captures.extend(level.extract_if(.., |path| is_capture(path)));
            self.apply(operations.drain(..).chain(level.iter().map(PathOp::watch_non_recursive)))?;
            let below = level.iter().flat_map(subdirectories).collect();
            self.directories.extend(std::mem::replace(&mut level, below));
        }
        let operations = self.keep_newest(captures);
        self.apply(operations)
    }

    /// What it takes to watch the newest of `captures`, in the place of the oldest so far.
    fn keep_newest(&mut self, mut captures: Vec<PathBuf>) -> Vec<PathOp> {
        captures.sort_by_cached_key(|path| path.symlink_metadata().and_then(|metadata| metadata.modified()).ok());
        let newest = captures.split_off(captures.len().saturating_sub(WATCHED_CAPTURES));
        let excess = (self.captures.len() + newest.len()).saturating_sub(WATCHED_CAPTURES);
        let retired = self.captures.drain(..excess).filter(|path| !self.attended.contains(path));
        let operations = retired.map(PathOp::unwatch).chain(newest.iter().map(PathOp::watch_non_recursive)).collect();
        self.captures.extend(newest);
        operations
    }

    fn apply(&mut self, operations: impl IntoIterator<Item = PathOp>) -> Result<(), Polling> {
        let mut operations = Vec::from_iter(operations);
        while !operations.is_empty() {
            let Err(failure) = self.watcher.update_paths(operations) else { break };
            Polling::unless_harmless(&failure.source)?;
            operations = failure.remaining;
        }
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn linked_folders_are_found_below_a_tree() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        std::fs::create_dir_all(at("tree/2027/01")).unwrap();
        std::fs::create_dir(at("disk")).unwrap();
        std::os::unix::fs::symlink(at("disk"), at("tree/2027/02")).unwrap();
        assert_eq!(linked_folders(&at("tree"), DEPTH), [at("tree/2027/02")]);
    }

    #[test]
    fn old_captures_get_no_watch() {
        let tree = tempfile::tempdir().unwrap();
        let make = |name: String| {
            std::fs::create_dir(tree.path().join(&name)).unwrap();
            tree.path().join(name)
        };
        (0..WATCHED_CAPTURES + 50).for_each(|number| drop(make(format!("decision-{number:08}"))));
        let session = make("0".repeat(64));
        let mut watches = Watches::new(|_| {}).unwrap();
        let trees = [tree.path().to_owned()];
        watches.reset(&trees, &[tree.path()]).unwrap();
        let newest = make("decision-newest00".to_owned());
        watches.add(vec![newest.clone()]).unwrap();
        let watched = watches.watcher.watched_paths().unwrap();
        assert_eq!(watched.len(), WATCHED_CAPTURES + 2);
        assert!([session, newest].iter().all(|path| watched.iter().any(|it| it.path == *path)));
    }
}
