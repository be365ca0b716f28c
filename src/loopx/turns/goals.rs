//! The goals of a runtime root, and the Codex threads that work on them.

use std::path::{Path, PathBuf};

use super::entries;
use crate::json::Node;
use crate::loopx::capture::record::name;
use crate::loopx::capture::{Name, Problem, ProblemKind, read_object};

const REGISTRY_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Goal {
    pub id: Name,
    /// The project's directory, as recorded.
    pub repo: Option<PathBuf>,
    pub threads: Vec<ThreadBinding>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadBinding {
    pub thread_id: Name,
}

/// The goals in a root's global registry. With no registry there are none.
pub fn goals(root: &Path) -> Result<Vec<Goal>, Problem> {
    let path = root.join("registry.global.json");
    match read_object(&path, REGISTRY_LIMIT) {
        Ok(registry) => Ok(items(registry.root().get("goals")).filter_map(Goal::of).collect()),
        Err(ProblemKind::Unreadable(crate::fs::Problem::Missing)) => Ok(Vec::new()),
        Err(damage) => Err(damage.at(&path)),
    }
}

/// The directory of each goal, named by its id. A goal keeps it after leaving the registry.
pub fn goal_directories(root: &Path) -> Vec<PathBuf> {
    let mut directories = entries(&root.join("goals"));
    directories.retain(|path| path.symlink_metadata().is_ok_and(|found| found.is_dir()));
    directories
}

impl Goal {
    fn of(row: Node<'_>) -> Option<Self> {
        let bindings = items(row.dig(&["coordination", "thread_agent_bindings"]));
        Some(Self {
            id: name(row, "id")?,
            repo: row.get("repo").and_then(Node::string).map(|path| path.into_owned().into()),
            threads: bindings.filter_map(|it| Some(ThreadBinding { thread_id: name(it, "thread_id")? })).collect(),
        })
    }
}

fn items(list: Option<Node<'_>>) -> impl Iterator<Item = Node<'_>> {
    list.into_iter().flat_map(Node::items)
}
