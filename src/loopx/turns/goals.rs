//! The goals of a runtime root.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::json::Node;
use crate::loopx::capture::record::name;
use crate::loopx::capture::{Name, Problem, read_if_present};
use crate::loopx::root::GLOBAL_REGISTRY;

const REGISTRY_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Goal {
    pub id: Name,
    pub display_name: Option<Name>,
    /// The runtime root whose registry lists it.
    pub root: Arc<Path>,
    /// The project's directory, as recorded.
    pub repo: Option<PathBuf>,
}

/// The goals in a root's global registry. With no registry there are none.
pub fn goals(root: &Path) -> Result<Vec<Goal>, Problem> {
    let Some(registry) = read_if_present(&root.join(GLOBAL_REGISTRY), REGISTRY_LIMIT)? else { return Ok(Vec::new()) };
    Ok(items(registry.root().get("goals")).filter_map(|row| Goal::of(row, root)).collect())
}

impl Goal {
    fn of(row: Node<'_>, root: &Path) -> Option<Self> {
        Some(Self {
            id: name(row, "id")?,
            display_name: name(row, "display_name"),
            root: root.into(),
            repo: row.get("repo").and_then(Node::string).map(|path| path.into_owned().into()),
        })
    }
}

pub(super) fn items(list: Option<Node<'_>>) -> impl Iterator<Item = Node<'_>> {
    list.into_iter().flat_map(Node::items)
}
