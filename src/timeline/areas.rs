//! The directories that hold captures and session directories, and what is in them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::SessionKey;
use super::entry::Site;
use crate::fs;
use crate::home::Home;
use crate::loopx::capture::{Problem, ProblemKind, Role, is_capture_name};
use crate::loopx::journal::{JOURNAL, LOCK};

/// How many entries of a directory are looked at to tell whether it holds captures.
const SAMPLE: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Area {
    pub path: PathBuf,
    pub site: Site,
    /// Rebases what its files record.
    pub home: Home,
    /// Who LoopX runs as there.
    pub owner: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Item {
    Capture {
        path: Arc<Path>,
        /// The session in whose directory it lies.
        holder: Option<SessionKey>,
        /// The listing said that it is a real directory, which saves asking.
        is_directory: bool,
    },
    Session(Arc<Path>),
}

impl Item {
    pub fn path(&self) -> &Arc<Path> {
        let (Self::Capture { path, .. } | Self::Session(path)) = self;
        path
    }
}

impl Area {
    /// Everything in the area. It may itself be one capture, or one session's directory.
    pub fn survey(&self) -> Result<Vec<Item>, Problem> {
        let entries = match std::fs::read_dir(&self.path).map_err(fs::Problem::from) {
            Ok(entries) => entries,
            Err(fs::Problem::Missing) if !self.path.exists() => return Ok(Vec::new()),
            Err(fs::Problem::Missing) => return Err(ProblemKind::NotADirectory.at(&self.path)),
            Err(problem) => return Err(ProblemKind::from(problem).at(&self.path)),
        };
        let mut items = Vec::new();
        for entry in entries.flatten() {
            let item = self.child(&entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            if let Some(Item::Session(path)) = &item {
                items.extend(captures_of_session(path).filter(|_| **path != *self.path));
            }
            items.extend(item);
        }
        Ok(items)
    }

    /// What a change at `path`, inside the area, may have altered.
    pub fn items_at(&self, path: &Path) -> Vec<Item> {
        let mut steps = path.strip_prefix(&self.path).into_iter().flat_map(Path::iter);
        let Some(item) = steps.next().and_then(|name| self.child(&self.path.join(name), false)) else {
            return Vec::new();
        };
        let inner = match (&item, steps.next()) {
            (Item::Session(session), Some(name)) => {
                capture_of_session(session, &session.join(name)).into_iter().collect()
            }
            (Item::Session(session), None) => captures_of_session(session).collect(),
            (Item::Capture { .. }, _) => Vec::new(),
        };
        inner.into_iter().chain([item]).collect()
    }

    fn child(&self, path: &Path, is_directory: bool) -> Option<Item> {
        let name = path.file_name()?.to_string_lossy();
        let capture = |path: &Path, is_directory| Item::Capture { path: path.into(), holder: None, is_directory };
        if name.parse::<SessionKey>().is_ok() {
            Some(Item::Session(path.into()))
        } else if is_capture_name(&name) && !name.ends_with(".json") {
            Some(capture(path, is_directory))
        } else if name == JOURNAL || name == LOCK {
            Some(Item::Session(self.path.as_path().into()))
        } else if Role::ALL.iter().any(|role| role.file_name() == name) {
            Some(capture(&self.path, true))
        } else {
            // `--decision-output-dir` lets the caller name a capture anything.
            (self.site == Site::Chosen && path.join(Role::Decision.file_name()).exists())
                .then(|| capture(path, is_directory))
        }
    }
}

fn capture_of_session(session: &Path, path: &Path) -> Option<Item> {
    let holder = session.file_name()?.to_str()?.parse().ok();
    is_capture_name(path.file_name()?.to_str()?).then(|| Item::Capture {
        path: path.into(),
        holder,
        is_directory: false,
    })
}

fn captures_of_session(session: &Path) -> impl Iterator<Item = Item> {
    let entries = (!session.is_symlink()).then(|| std::fs::read_dir(session).ok()).flatten();
    entries.into_iter().flatten().flatten().filter_map(move |entry| capture_of_session(session, &entry.path()))
}

/// The directories directly inside `root` that someone has pointed `--decision-output-root` at.
pub(super) fn chosen_inside(root: &Path) -> Vec<PathBuf> {
    let entries = |path: &Path| std::fs::read_dir(path).into_iter().flatten().flatten();
    let is_capture = |entry: std::fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with("decision-")
            && entry.path().join(Role::Decision.file_name()).exists()
    };
    let directories =
        entries(root).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path());
    let mut found: Vec<_> = directories.filter(|path| entries(path).take(SAMPLE).any(is_capture)).collect();
    found.sort();
    found
}
