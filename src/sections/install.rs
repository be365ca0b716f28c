//! Finding installs, and reading inside one without being led out of it.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use super::Fault;
use super::discovery::visible_names;
use super::markdown::Markdown;
use crate::fs::{self, Bytes, Links};
use crate::home::{Home, real};

pub(super) const MANIFEST: &str = "Context.json";
const FILE_LIMIT: u64 = 64 << 20;

/// As many links as Linux follows in one path.
const LINK_LIMIT: usize = 40;

/// Where the installer puts things: the variable that moves a place, and its default.
const PLACES: [(Option<&str>, &str); 5] = [
    (Some("CLAUDE_CONFIG_DIR"), ".claude"),
    (Some("OPENCODE_CONFIG_DIR"), ".config/opencode"),
    (None, ".hermes"),
    (None, ".cursor"),
    (None, ".openclaw"),
];

/// A directory that holds `skills/` and perhaps `LIFEOS/`.
#[derive(Clone, Debug)]
pub struct Install {
    pub root: PathBuf,
    home: Home,
}

/// Why a path is not the file or folder that was wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PathProblem {
    Missing,
    Escapes,
}

impl Install {
    pub fn at(root: &Path, home: &Home) -> Self {
        let root = real(root);
        Self { home: home.clone().with_move(&root, &root), root }
    }

    /// Where an install may be, likeliest first.
    pub fn places(home: &Home) -> Vec<PathBuf> {
        let place = |(variable, default): (Option<&str>, &str)| {
            [variable.and_then(|name| home.path_variable(name)), home.join(default)]
        };
        PLACES.into_iter().flat_map(place).flatten().unique().collect()
    }

    /// The installs that may have system sources or a manifest. Plain skill folders are not installs.
    pub fn find(home: &Home) -> Vec<Self> {
        let anywhere = Self { root: PathBuf::new(), home: home.clone() };
        let roots = Self::places(home).into_iter().filter_map(|place| anywhere.resolve(&place)).unique();
        let installs = roots.filter(|root| home.reaches(root)).map(|root| Self::at(&root, home));
        installs
            .filter(|install| {
                install.has_system() || install.skill_names().is_err() || !install.manifest_skills().is_empty()
            })
            .collect()
    }

    pub fn has_system(&self) -> bool {
        self.resolve(&self.root.join("LIFEOS")).is_some_and(|path| path.is_dir())
    }

    /// The names in `skills/` that may have a manifest, sound or not. [`Self::check`] says if it cannot be listed.
    pub fn manifest_skills(&self) -> Vec<String> {
        let mut names = self.skill_names().unwrap_or_default();
        names.retain(|name| self.skill_folder(name).is_some_and(|it| fs::list::may_exist(&it.join(MANIFEST))));
        names
    }

    pub fn skill_names(&self) -> Result<Vec<String>, Fault> {
        self.resolve(&self.skills()).map_or(Ok(Vec::new()), |skills| visible_names(&skills))
    }

    pub(super) fn skills(&self) -> PathBuf {
        self.root.join("skills")
    }

    /// Where the folder of a skill leads, if it is there.
    pub fn skill_folder(&self, name: &str) -> Option<PathBuf> {
        self.resolve(&self.skills().join(name))
    }

    /// The real path of `path`, if it exists. In a copied home, absolute links are rebased on the way.
    pub(super) fn resolve(&self, path: &Path) -> Option<PathBuf> {
        if self.home.is_ours() {
            return path.canonicalize().ok();
        }
        let steps = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut reached, mut ahead, mut links) = (PathBuf::new(), steps(path), 0);
        while let Some(step) = ahead.pop() {
            if Path::new(&step).components().eq([Component::ParentDir]) {
                reached.pop();
                continue;
            }
            reached.push(step);
            if reached.symlink_metadata().ok()?.is_symlink() {
                links += 1;
                if links > LINK_LIMIT {
                    return None;
                }
                let mut target = reached.read_link().ok()?;
                if target.is_absolute() {
                    target = self.home.rebase(&target).unwrap_or(target);
                }
                ahead.extend(steps(&target));
                reached.pop();
            }
        }
        Some(reached.components().collect())
    }

    /// The real path of `path`, which must lie strictly inside the real folder `base`.
    pub(super) fn inside(&self, base: &Path, path: &Path) -> Result<PathBuf, PathProblem> {
        let found = self.resolve(path).ok_or(PathProblem::Missing)?;
        if found != base && found.starts_with(base) { Ok(found) } else { Err(PathProblem::Escapes) }
    }

    /// Like [`Self::inside`], for a regular file.
    pub(super) fn file_inside(&self, base: &Path, path: &Path) -> Result<PathBuf, PathProblem> {
        self.inside(base, path).and_then(|found| if found.is_file() { Ok(found) } else { Err(PathProblem::Escapes) })
    }

    /// Reads a file whose path is already real.
    pub(super) fn read(&self, path: &Path) -> Result<Bytes, Fault> {
        if !self.home.reaches(path) {
            return Err(Fault::unreadable(path, "lies outside the home under inspection"));
        }
        fs::read(path, Links::Refuse, FILE_LIMIT).map_err(|problem| Fault::unreadable(path, problem))
    }

    pub(super) fn read_markdown(&self, path: &Path) -> Result<Markdown, Fault> {
        Ok(Markdown::parse(path.to_owned(), &self.read(path)?))
    }
}
