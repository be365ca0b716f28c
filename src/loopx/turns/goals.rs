//! The goals of a runtime root.

use std::path::{Path, PathBuf};

use crate::json::Node;
use crate::loopx::capture::record::name;
use crate::loopx::capture::{Name, Problem, ProblemKind, read_object};

const REGISTRY_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Goal {
    pub id: Name,
    /// The project's directory, as recorded.
    pub repo: Option<PathBuf>,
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

impl Goal {
    fn of(row: Node<'_>) -> Option<Self> {
        Some(Self {
            id: name(row, "id")?,
            repo: row.get("repo").and_then(Node::string).map(|path| path.into_owned().into()),
        })
    }
}

fn items(list: Option<Node<'_>>) -> impl Iterator<Item = Node<'_>> {
    list.into_iter().flat_map(Node::items)
}
