//! The databases that share one project key.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Host, Root, project, reports};
use crate::home::Home;
use crate::sqlite::Database;

#[derive(Clone, Debug)]
pub struct Store {
    /// The start of the SHA-256 of the project's path.
    pub key: String,
    /// The path that gives the key, as it was recorded.
    pub project: Option<PathBuf>,
    pub(super) content: Option<Database>,
    /// More than one where linked worktrees were used.
    pub(super) sessions: Vec<Database>,
    /// Written by the current Gestalt, which tells hits apart by row rather than by title.
    pub(super) is_gestalt: bool,
    /// Rebases the paths that this store records.
    pub(super) home: Home,
}

impl Store {
    pub(super) fn all_in(root: &Root, home: &Home) -> Vec<Self> {
        let has_reports = reports::FOLDERS.iter().any(|it| root.path.join(it).exists());
        let is_gestalt = root.host == Host::Workspace || has_reports;
        let mut stores = BTreeMap::new();
        for folder in ["content", "sessions"] {
            for (name, path) in root.entries(folder) {
                let Some(key) = Self::key_of(&name) else { continue };
                let store = stores.entry(key.clone()).or_insert_with(|| Self {
                    key,
                    project: None,
                    content: None,
                    sessions: Vec::new(),
                    is_gestalt,
                    home: home.clone(),
                });
                match folder {
                    "content" => store.content = Some(Database(path)),
                    _ => store.sessions.push(Database(path)),
                }
            }
        }
        stores.into_values().map(|store| project::identify(store, root)).collect()
    }

    /// The key in `<key>.db` or `<key>__<suffix>.db`.
    pub(super) fn key_of(file_name: &str) -> Option<String> {
        file_name.strip_suffix(".db")?.split("__").next().map(String::from)
    }

    /// The project's last component, or the key where the project is not known.
    pub fn name(&self) -> String {
        let name = self.project.as_ref().and_then(|project| project.file_name());
        name.map_or_else(|| self.key.clone(), |name| name.to_string_lossy().into_owned())
    }

    /// Where the project is now.
    pub fn project_folder(&self) -> Option<PathBuf> {
        self.home.rebase(self.project.as_ref()?)
    }

    /// What its databases and their logs take on disk.
    pub fn disk_bytes(&self) -> u64 {
        let files = self.content.iter().chain(&self.sessions).filter_map(|database| database.files().ok());
        files.map(|files| files.main.size + files.log.map_or(0, |log| log.size)).sum()
    }
}
