//! What is in the directories that hold captures and session directories.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::fs;
use crate::loopx::capture::{Problem, ProblemKind, Role, is_capture_name};
use crate::loopx::journal::{JOURNAL, LOCK};
use crate::model::{Area, CaptureId, SessionKey, Site};

/// How many entries of a directory are looked at to tell whether it holds captures.
const SAMPLE: usize = 64;

/// What is due for a look.
#[derive(Debug, Default)]
pub(super) struct Survey {
    /// With whether a listing has said that it is a real directory, which saves asking.
    pub captures: Vec<(CaptureId, bool)>,
    pub sessions: Vec<Arc<Path>>,
    /// Directories that cannot be listed.
    pub problems: Vec<Problem>,
}

/// The session in whose directory a capture lies.
pub(super) fn holder_of(capture: &Path) -> Option<SessionKey> {
    capture.parent()?.file_name()?.to_str()?.parse().ok().map(SessionKey)
}

impl Survey {
    pub fn of(areas: &[Area]) -> Self {
        let mut survey = Self::default();
        for area in areas {
            for entry in survey.list(&area.path) {
                survey.add_child(area, entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()), None);
            }
        }
        survey
    }

    /// Adds what a change at `path`, inside `area`, may have altered.
    pub fn add_change(&mut self, area: &Area, path: &Path) {
        let mut steps = path.strip_prefix(&area.path).into_iter().flat_map(Path::iter);
        if let Some(name) = steps.next() {
            self.add_child(area, area.path.join(name), false, steps.next().map(Path::new));
        }
    }

    fn list(&mut self, directory: &Path) -> Vec<std::fs::DirEntry> {
        fs::list::entries(directory).unwrap_or_else(|problem| {
            self.problems.push(ProblemKind::from(problem).at(directory));
            Vec::new()
        })
    }

    /// An area may itself be one capture, or one session's directory. Of a session, only `inner` is meant if given.
    fn add_child(&mut self, area: &Area, path: PathBuf, is_directory: bool, inner: Option<&Path>) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.parse::<crate::digest::FileDigest>().is_ok() {
            let inside = match inner {
                Some(inner) => vec![path.join(inner)],
                None if path.is_dir() && !path.is_symlink() => self.list(&path).iter().map(|it| it.path()).collect(),
                None => Vec::new(),
            };
            let is_capture = |path: &PathBuf| path.file_name().is_some_and(|it| is_capture_name(&it.to_string_lossy()));
            self.captures.extend(inside.into_iter().filter(is_capture).map(|path| (CaptureId(path.into()), false)));
            self.sessions.push(path.into());
        } else if name == JOURNAL || name == LOCK {
            self.sessions.push(area.path.as_path().into());
        } else if Role::named(&name).is_some() {
            self.captures.push((CaptureId(area.path.as_path().into()), true));
        } else if is_capture_name(&name)
            // `--decision-output-dir` lets the caller name a capture anything.
            || (area.site == Site::Chosen && fs::list::may_exist(&path.join(Role::Decision.file_name())))
        {
            self.captures.push((CaptureId(path.into()), is_directory));
        }
    }
}

/// The directories directly inside `root` that someone has pointed `--decision-output-root` at.
pub(super) fn chosen_inside(root: &Path) -> Result<Vec<PathBuf>, fs::Problem> {
    let is_capture = |entry: std::fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with("decision-")
            && entry.path().join(Role::Decision.file_name()).exists()
    };
    let mut found = Vec::new();
    for entry in fs::list::entries(root)?.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        // One that is closed to us may hold captures, so it is kept, and reported when it is surveyed.
        let sample = std::fs::read_dir(entry.path()).map(|inside| inside.take(SAMPLE).flatten().any(is_capture));
        if sample.unwrap_or_else(|error| error.kind() == std::io::ErrorKind::PermissionDenied) {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

/// Lists a directory of LoopX's. A link in its place is not followed.
pub(super) fn entries_unless_linked(directory: &Path) -> Result<Vec<std::fs::DirEntry>, Problem> {
    let entries = if directory.is_symlink() { Err(fs::Problem::Symlink) } else { fs::list::entries(directory) };
    entries.map_err(|problem| ProblemKind::from(problem).at(directory))
}
