//! The user's record of trusted hooks, whose keys hold the absolute path of each declaring file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Verdict;
use crate::digest::ValueDigest;
use crate::home::{self, Home};
use crate::hosts::codex::config::{HookState, Settings};

pub(super) struct Trust<'a> {
    /// By the declaring file as it stands now, and the `<event>:<group>:<handler>` in it.
    entries: HashMap<(PathBuf, &'a str), &'a HookState>,
}

impl<'a> Trust<'a> {
    pub fn new(config: &'a Settings, codex_home: &Path, home: &Home) -> Self {
        let states: Vec<_> = config.hooks.state.iter().filter_map(|(key, state)| Some((split(key)?, state))).collect();
        let directories: Vec<_> = states.iter().filter_map(|((file, _), _)| file.parent()).collect();
        let home = match origin(&directories, config, codex_home, home) {
            Some(origin) => &home.clone().with_move(origin, codex_home),
            None => home,
        };
        let real_codex_home = home::real(codex_home);
        let mut entries = HashMap::new();
        for ((file, slot), state) in states {
            let (Some(directory), Some(name)) = (file.parent(), file.file_name()) else { continue };
            let now = if directory == codex_home { Some(directory.to_owned()) } else { home.rebase(directory) };
            let Some(now) = now else { continue };
            // Codex resolves no link in a key, but we cannot know by which path it reached its own home.
            let now = if home::real(&now) == real_codex_home { codex_home } else { &now };
            entries.insert((now.join(name), slot), state);
        }
        Self { entries }
    }

    pub fn verdict(&self, file: &Path, slot: &str, hash: ValueDigest) -> Verdict {
        match self.entries.get(&(file.to_owned(), slot)).copied() {
            Some(HookState { enabled: Some(false), .. }) => Verdict::Disabled,
            Some(HookState { trusted_hash: Some(trusted), .. }) if *trusted == hash.to_string() => Verdict::Trusted,
            Some(HookState { trusted_hash: Some(_), .. }) => Verdict::Modified,
            _ => Verdict::Untrusted,
        }
    }
}

/// The sub-folders of listed projects in which a hook was once trusted, as recorded.
pub(super) fn sub_folders(config: &Settings) -> impl Iterator<Item = &Path> {
    let folders = config.hooks.state.keys().filter_map(|key| split(key)?.0.parent()?.parent());
    folders.filter(|folder| is_in_project(config, folder))
}

fn is_in_project(config: &Settings, path: &Path) -> bool {
    path.ancestors().filter_map(Path::to_str).any(|folder| config.projects.contains_key(folder))
}

/// A path may hold colons, so the key is split from its end.
fn split(key: &str) -> Option<(&Path, &str)> {
    let (at, _) = key.rmatch_indices(':').nth(2)?;
    Some((Path::new(&key[..at]), &key[at + 1..]))
}

/// Where a Codex home that was copied on its own used to stand, going by its trust keys.
///
/// The Codex home in use is no copy: there, keys that name another place really trust nothing.
fn origin<'a>(directories: &[&'a Path], config: &Settings, codex_home: &Path, home: &Home) -> Option<&'a Path> {
    let in_use = home.path_variable("CODEX_HOME").or_else(|| home.join(".codex").map(|path| home::real(&path)));
    let is_in_use = home.is_ours() && in_use.as_deref() == Some(codex_home);
    let is_here = |directory: &&Path| *directory == codex_home || home.rebase(directory).as_deref() == Some(codex_home);
    if is_in_use || directories.iter().any(is_here) {
        return None;
    }
    let came_with_home = home.is_copy() && home.directory().is_some_and(|top| codex_home.starts_with(top));
    let is_of_project = |directory: &Path| directory.ends_with(".codex") && is_in_project(config, directory);
    let candidates =
        directories.iter().copied().filter(|directory| !came_with_home || home.rebase(directory).is_some());
    // A home directory is often listed as a project too, so a project's that is not here is the last choice.
    let stands_here = |now: PathBuf| now.is_dir() && Some(&now) != home.join(".codex").as_ref();
    let candidates = candidates.filter(|it| !(is_of_project(it) && home.rebase(it).is_some_and(stands_here)));
    candidates.min_by_key(|directory| (is_of_project(directory), directory.components().count()))
}
