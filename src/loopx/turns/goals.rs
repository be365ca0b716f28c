//! The goals of a runtime root, and the Codex threads that work on them.

use std::path::{Path, PathBuf};

use super::entries;
use crate::json::Node;
use crate::loopx::capture::record::name;
use crate::loopx::capture::{Damage, Name, PRIVATE_FILE_LIMIT, Problem, read_object};

const REGISTRY_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Goal {
    pub id: Name,
    pub display_name: Option<Name>,
    /// The project's directory, as recorded.
    pub repo: Option<PathBuf>,
    pub threads: Vec<ThreadBinding>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadBinding {
    pub thread_id: Name,
    pub agent_id: Option<Name>,
}

/// The goals in a root's global registry. With no registry there are none.
pub fn goals(root: &Path) -> Result<Vec<Goal>, Problem> {
    let path = root.join("registry.global.json");
    match read_object(&path, REGISTRY_LIMIT) {
        Ok(registry) => Ok(items(registry.root().get("goals")).filter_map(Goal::of).collect()),
        Err(Damage::Unreadable(crate::fs::Problem::Missing)) => Ok(Vec::new()),
        Err(damage) => Err(damage.at(&path)),
    }
}

/// The directory of each goal, named by its id. A goal keeps it after leaving the registry.
pub fn goal_directories(root: &Path) -> Vec<PathBuf> {
    let mut directories = entries(&root.join("goals"));
    directories.retain(|path| path.symlink_metadata().is_ok_and(|found| found.is_dir()));
    directories
}

/// The threads that `loopx turn run-once` started for a goal.
pub fn turn_sessions(goal_directory: &Path) -> Vec<ThreadBinding> {
    let files = entries(&goal_directory.join("turn-sessions"));
    let files = files.iter().filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    files
        .filter_map(|path| ThreadBinding::of(read_object(path, PRIVATE_FILE_LIMIT).ok()?.root(), "session_id"))
        .collect()
}

impl Goal {
    fn of(row: Node<'_>) -> Option<Self> {
        let bindings = items(row.dig(&["coordination", "thread_agent_bindings"]));
        Some(Self {
            id: name(row, "id")?,
            display_name: name(row, "display_name"),
            repo: row.get("repo").and_then(Node::string).map(|path| path.into_owned().into()),
            threads: bindings.filter_map(|binding| ThreadBinding::of(binding, "thread_id")).collect(),
        })
    }
}

impl ThreadBinding {
    fn of(row: Node<'_>, key: &str) -> Option<Self> {
        Some(Self { thread_id: name(row, key)?, agent_id: name(row, "agent_id") })
    }
}

fn items(list: Option<Node<'_>>) -> impl Iterator<Item = Node<'_>> {
    list.into_iter().flat_map(Node::items)
}
