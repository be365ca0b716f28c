//! Reference files (`*.reader.json`): a capture's path and digest, and perhaps a pinned view of it.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::view::LIST_DEPTHS;
use super::{Selection, Shape};
use crate::digest::FileDigest;
use crate::json::{Node, Pointer};

const SCHEMA: &str = "context_capture_read_reference_v1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sidecar {
    pub path: PathBuf,
    pub sha256: FileDigest,
    pub pin: Option<Pin>,
    /// Written for one LoopX executable, whose pages and cursors are then terser.
    pub is_route_bound: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    /// `None` when the fields are left to LoopX's initial read.
    pub selection: Option<Selection>,
    pub sha256: FileDigest,
    /// Older references recorded pointers as typed, but hashed the sorted view.
    pub may_be_sorted: bool,
    /// LoopX rewrites the text of some rows in a way we cannot repeat.
    pub is_rewritten: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidSidecar {
    #[error("is not a reader reference: its schema_version should be {SCHEMA}")]
    Foreign,
    #[error("is a reader reference of an unsupported version: only {SCHEMA} is known")]
    Unsupported,
    #[error("is a malformed reader reference: {0}")]
    Malformed(String),
}

#[derive(Deserialize)]
struct Written {
    path: PathBuf,
    sha256: FileDigest,
    selection: Option<WrittenSelection>,
    selection_paths: Option<Vec<Vec<Value>>>,
    reader_argv: Option<Vec<PathBuf>>,
    #[serde(default)]
    observed_read: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSelection {
    select: Option<Vec<String>>,
    initial_read: bool,
    list_fields: bool,
    list_depth: Option<usize>,
    sha256: FileDigest,
    #[serde(default)]
    present_goal_narrative: bool,
}

impl Sidecar {
    pub fn of(root: Node<'_>) -> Result<Self, InvalidSidecar> {
        match root.get("schema_version").and_then(Node::string).as_deref() {
            Some(SCHEMA) => {}
            Some(other) if other.starts_with(SCHEMA.trim_end_matches('1')) => return Err(InvalidSidecar::Unsupported),
            _ => return Err(InvalidSidecar::Foreign),
        }
        let written: Written = root.deserialize().map_err(|error| InvalidSidecar::Malformed(error.to_string()))?;
        written.check().map_err(|fault| InvalidSidecar::Malformed(fault.to_owned()))
    }
}

impl Written {
    fn check(self) -> Result<Sidecar, &'static str> {
        if self.reader_argv.as_ref().is_some_and(|route| !route.first().is_some_and(|program| program.is_absolute())) {
            return Err("reader_argv does not start with an absolute path");
        }
        let is_appended = !self.observed_read["text_append"].is_null();
        let pin = self.selection.map(|pin| pin.check(self.selection_paths.as_deref(), is_appended)).transpose()?;
        Ok(Sidecar { path: self.path, sha256: self.sha256, pin, is_route_bound: self.reader_argv.is_some() })
    }
}

impl WrittenSelection {
    fn check(self, paths: Option<&[Vec<Value>]>, is_appended: bool) -> Result<Pin, &'static str> {
        let pointers = self.select.filter(|pointers| !pointers.is_empty());
        let pointers = pointers.or_else(|| self.list_fields.then(|| vec![String::new()]));
        if pointers.is_none() && !self.initial_read {
            return Err("its selection selects nothing");
        }
        if self.list_depth.is_some_and(|depth| !self.list_fields || !LIST_DEPTHS.contains(&depth)) {
            return Err("list_depth must be 1 to 8, and needs list_fields");
        }
        let typed = pointers.iter().flatten().map(|pointer| pointer.parse().ok());
        if paths.is_some_and(|paths| !paths.iter().map(|path| spell(path)).eq(typed)) {
            return Err("selection_paths does not spell the selected pointers");
        }
        let shape = if self.list_fields { Shape::Index { depth: self.list_depth } } else { Shape::Values };
        Ok(Pin {
            selection: pointers.map(|pointers| Selection { pointers, shape, is_in_row_order: true }),
            sha256: self.sha256,
            may_be_sorted: paths.is_none(),
            is_rewritten: self.present_goal_narrative || is_appended,
        })
    }
}

fn spell(path: &[Value]) -> Option<Pointer> {
    let token = |step: &Value| step.as_str().map(str::to_owned).or_else(|| Some(step.as_u64()?.to_string()));
    path.iter().map(token).collect()
}
