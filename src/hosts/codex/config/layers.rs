//! Which `.codex` folders of a project apply to a thread, going by the thread's directory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Settings;
use crate::fs::{self, Links};
use crate::home::{self, Home};
use crate::text;

const SETTINGS_FOLDER: &str = ".codex";
const GIT: &str = ".git";
const GIT_FILE_LIMIT: u64 = 64 << 10;

/// A `.codex` folder that Codex looks for. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer {
    /// Where it is now.
    pub directory: PathBuf,
    /// Where its hooks come from: in a linked worktree, the same folder of the main checkout.
    pub hooks_directory: PathBuf,
    /// The folder that holds it, as recorded.
    pub folder: PathBuf,
    /// The key under `[projects]` that decides its trust, or else the one that is lacking.
    pub project_key: String,
    /// Codex loads nothing from a layer that is not.
    pub is_trusted: bool,
}

/// The user's list of projects.
pub struct Projects<'a> {
    user: &'a Settings,
    codex_home: &'a Path,
    home: &'a Home,
    /// The keys of `[projects]`, by where each folder is now.
    keys: HashMap<PathBuf, &'a str>,
}

impl<'a> Projects<'a> {
    pub fn new(user: &'a Settings, codex_home: &'a Path, home: &'a Home) -> Self {
        let mut keys = HashMap::new();
        // Codex compares keys as text, so `~/app` and `/srv/app/` name no folder.
        for key in user.projects.keys().filter(|key| key.starts_with('/') && !key[1..].ends_with('/')) {
            if let Some(folder) = home.rebase(key) {
                keys.insert(folder, key.as_str());
            }
        }
        Self { user, codex_home, home, keys }
    }

    /// Whether `workspace` is in a trusted project that a copied home does not hold.
    pub fn is_out_of_reach(&self, workspace: &Path) -> bool {
        self.home.rebase(workspace).is_none()
            && self.user.projects.keys().any(|key| workspace.starts_with(key) && self.is_trusted(key))
    }

    /// The layers for a thread whose recorded directory is `workspace`, outermost first.
    pub fn layers(&self, workspace: &Path) -> Vec<Layer> {
        let mut folders: Vec<(&Path, PathBuf)> =
            workspace.ancestors().map_while(|folder| Some((folder, self.home.rebase(folder)?))).collect();
        let checkout = folders.iter().find(|(_, now)| has_marker(now, GIT)).map(|(_, now)| now.clone());
        let main_checkout = checkout.as_deref().and_then(|checkout| self.main_checkout(checkout));
        // With no project root above it, only the directory itself is looked at.
        folders.truncate(folders.iter().position(|(_, now)| self.is_project_root(now)).unwrap_or(0) + 1);
        let Some((recorded_root, root)) = folders.last() else { return Vec::new() };

        let mut layers = Vec::new();
        for (folder, now) in folders.iter().rev() {
            let directory = now.join(SETTINGS_FOLDER);
            if self.is_users(&directory) {
                continue;
            }
            let mut hooks_directory = directory.clone();
            if let (Some(checkout), Some(main)) = (&checkout, &main_checkout)
                && let Ok(inside) = directory.strip_prefix(checkout)
            {
                hooks_directory = main.join(inside);
            }
            let deciders = [Some(now), Some(root), main_checkout.as_ref().or(checkout.as_ref())];
            let key = deciders.into_iter().flatten().find_map(|folder| self.key_of(folder));
            layers.push(Layer {
                directory,
                hooks_directory,
                folder: folder.to_path_buf(),
                project_key: key.map_or_else(|| recorded_root.display().to_string(), str::to_owned),
                is_trusted: key.is_some_and(|key| self.is_trusted(key)),
            });
        }
        layers
    }

    /// Whether `directory` is the user's own layer, as it is for a thread started in the home directory.
    fn is_users(&self, directory: &Path) -> bool {
        directory == self.codex_home || (directory.is_dir() && home::real(directory) == home::real(self.codex_home))
    }

    /// The key that gives `folder` a trust level.
    fn key_of(&self, folder: &Path) -> Option<&'a str> {
        let key = self.keys.get(folder).or_else(|| self.keys.get(&home::real(folder)))?;
        self.user.projects[*key].trust_level.as_ref().map(|_| *key)
    }

    fn is_trusted(&self, key: &str) -> bool {
        self.user.projects[key].trust_level.as_deref() == Some("trusted")
    }

    fn is_project_root(&self, folder: &Path) -> bool {
        match &self.user.project_root_markers {
            Some(markers) => markers.iter().any(|marker| has_marker(folder, marker)),
            None => has_marker(folder, GIT),
        }
    }

    /// The main checkout, if `checkout` is a linked worktree: its `.git` is a file naming `MAIN/.git/worktrees/NAME`.
    fn main_checkout(&self, checkout: &Path) -> Option<PathBuf> {
        // Codex too takes any other `.git` for that of an ordinary checkout.
        let bytes = fs::read(&checkout.join(GIT), Links::Refuse, GIT_FILE_LIMIT).ok()?;
        let text = text::decode(&bytes);
        let git_directory = self.home.rebase(checkout.join(text.strip_prefix("gitdir:")?.trim()))?;
        let worktrees = git_directory.parent().filter(|parent| parent.ends_with("worktrees"))?;
        Some(worktrees.parent()?.parent()?.to_owned())
    }
}

fn has_marker(folder: &Path, marker: &str) -> bool {
    let path = folder.join(marker);
    if marker == GIT && path.is_dir() { path.join("HEAD").exists() } else { path.exists() }
}
