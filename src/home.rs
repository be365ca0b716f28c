//! The home directory under inspection: the user's own, or a copy from somewhere else.
//!
//! Other programs record absolute paths. In a copy those name the original, which we must never
//! read, so every recorded path goes through [`Home::rebase`] first.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Home {
    directory: Option<PathBuf>,
    /// Named with `--home`: this process's environment says nothing about it.
    is_named: bool,
    /// Where the home stood when its files were written, if that is known.
    recorded: Option<PathBuf>,
    /// Directories copied on their own, as (where they were, where they are). The first that fits wins.
    moves: Vec<(PathBuf, PathBuf)>,
}

impl Home {
    /// The home of the user who runs us. There may be none.
    pub fn own() -> Self {
        let directory = std::env::home_dir().filter(|path| !path.as_os_str().is_empty());
        let home = Self { directory: directory.as_deref().map(real), ..Self::default() };
        match directory {
            Some(spelled) => home.with_spelling(&spelled),
            None => home,
        }
    }

    /// `directory` as a home, whatever the environment says.
    pub fn named(directory: &Path) -> Self {
        Self { directory: Some(real(directory)), is_named: true, ..Self::default() }
    }

    /// This home, whose files were written while it stood at `recorded`.
    pub fn recorded_at(self, recorded: &Path) -> Self {
        Self { recorded: Some(recorded.to_owned()), ..self }
    }

    /// This home, where what files call `recorded` now stands at `actual`.
    pub fn with_move(mut self, recorded: &Path, actual: &Path) -> Self {
        self.moves.insert(0, (recorded.to_owned(), actual.to_owned()));
        self
    }

    /// Other programs record a directory as it was `spelled` to them, which may be through a link.
    pub(crate) fn with_spelling(self, spelled: &Path) -> Self {
        let actual = real(spelled);
        if spelled.is_absolute() && actual != spelled { self.with_move(spelled, &actual) } else { self }
    }

    pub fn directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    /// The path of `relative` inside the home, if there is a home.
    pub fn join(&self, relative: impl AsRef<Path>) -> Option<PathBuf> {
        Some(self.directory()?.join(relative))
    }

    /// Whether the home was named with `--home`.
    pub fn is_named(&self) -> bool {
        self.is_named
    }

    /// Whether its files were written somewhere else, so that recorded inodes mean nothing here.
    pub fn is_copy(&self) -> bool {
        self.recorded.is_some() && self.recorded != self.directory
    }

    /// Whether the programs of this machine and user are those that use it.
    pub fn is_ours(&self) -> bool {
        !self.is_named && !self.is_copy()
    }

    /// A non-empty environment variable, unless the home was named.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        std::env::var_os(name).filter(|value| !self.is_named && !value.is_empty())
    }

    /// A [variable](Self::variable) that names a path.
    pub fn path_variable(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(|value| real(&self.expand(Path::new(&value))))
    }

    /// `path` with a leading `~` replaced by the home.
    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").ok().and_then(|rest| self.join(rest)).unwrap_or_else(|| path.to_owned())
    }

    /// Where a path recorded in a file is now. `None` if it lies outside a named or copied home.
    pub fn rebase(&self, recorded: impl AsRef<Path>) -> Option<PathBuf> {
        let path = normal(&self.expand(recorded.as_ref()));
        let moved = |from: &Path, to: &Path| Some(normal(&to.join(path.strip_prefix(from).ok()?)));
        // One of the two may lie inside the other, so the longer prefix is tried first.
        let either = |from: &Path, to: &Path| {
            let (first, second) = if from.as_os_str().len() > to.as_os_str().len() { (from, to) } else { (to, from) };
            moved(first, to).or_else(|| moved(second, to))
        };
        if let Some(found) = self.moves.iter().find_map(|(from, to)| either(from, to)) {
            return Some(found);
        }
        if self.is_ours() {
            return path.is_absolute().then_some(path);
        }
        let here = self.directory()?;
        either(self.recorded.as_deref().or_else(|| usual_home_of(&path)).unwrap_or(here), here)
    }

    /// Whether the real path `path` may be read: in a copied home, only what is inside the copy.
    pub fn reaches(&self, path: &Path) -> bool {
        self.rebase(path).as_deref() == Some(path)
    }

    /// The directory, if the user named it.
    pub fn named_directory(&self) -> Option<&Path> {
        if self.is_named() { self.directory() } else { None }
    }

    /// `path` for people to read, with `~` for the home. Not for commands to copy.
    pub fn abbreviate(&self, path: &Path) -> String {
        match self.directory().filter(|home| home.parent().is_some()).and_then(|home| path.strip_prefix(home).ok()) {
            Some(rest) if rest.as_os_str().is_empty() => "~".to_owned(),
            Some(rest) => format!("~/{}", rest.display()),
            None => path.display().to_string(),
        }
    }
}

/// The absolute path with links resolved, or as near as a path that does not exist allows.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

/// Serializes a path as text even when it is not UTF-8, for `#[serde(serialize_with)]`.
pub fn lossy<S: serde::Serializer>(path: &impl AsRef<Path>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.as_ref().to_string_lossy())
}

/// Resolves `.` and `..` in the text, so that a prefix test cannot be walked around.
pub(crate) fn normal(path: &Path) -> PathBuf {
    let mut result = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(result.pop()),
            _ => result.push(component),
        }
    }
    result
}

/// The home that `path` is in, going by where Linux and macOS put homes.
fn usual_home_of(path: &Path) -> Option<&Path> {
    let holds_homes = |parent: &Path| ["/home", "/Users", "/var/home"].iter().any(|usual| parent == Path::new(usual));
    path.ancestors().find(|home| *home == Path::new("/root") || home.parent().is_some_and(holds_homes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rebased(home: &Home, path: &str) -> Option<String> {
        home.rebase(path).map(|path| path.display().to_string())
    }

    #[test]
    fn a_copy_never_leads_back_to_the_original() {
        let home = Home::named(Path::new("/srv/ann/copy")).recorded_at(Path::new("/srv/ann"));
        assert_eq!(rebased(&home, "/srv/ann/.loopx/a").unwrap(), "/srv/ann/copy/.loopx/a");
        assert_eq!(rebased(&home, "/srv/ann/copy/.loopx/a").unwrap(), "/srv/ann/copy/.loopx/a");
        assert_eq!(rebased(&home, "~/x").unwrap(), "/srv/ann/copy/x");
        for outside in ["/srv/annex/a", "/srv/ann/../../etc/passwd", "/dev/zero", "relative"] {
            assert_eq!(rebased(&home, outside), None, "{outside}");
        }
    }

    #[test]
    fn without_a_recorded_home_the_usual_places_serve() {
        let home = Home::named(Path::new("/copy"));
        assert_eq!(rebased(&home, "/Users/ann/app/x").unwrap(), "/copy/app/x");
        assert_eq!(rebased(&home, "/opt/x"), None);
    }

    #[test]
    fn a_moved_directory_leaves_other_paths_alone() {
        let home = Home::default().with_move(Path::new("/old/place"), Path::new("/new"));
        assert_eq!(rebased(&home, "/old/place/a").unwrap(), "/new/a");
        assert_eq!(rebased(&home, "/opt/x").unwrap(), "/opt/x");
    }

    #[test]
    fn paths_inside_the_home_are_abbreviated() {
        let home = Home::named(Path::new("/copy"));
        let shown = ["/copy", "/copy/a", "/copy2"].map(|path| home.abbreviate(Path::new(path)));
        assert_eq!(shown, ["~", "~/a", "/copy2"]);
    }
}
