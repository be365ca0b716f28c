//! An item's text, read from its record when it is shown or searched, and never kept.

use super::Part;

#[derive(Clone, Debug, Default)]
pub struct ItemText {
    /// Exactly as the model was sent it, its pieces joined with nothing between them.
    pub sent: String,
    /// Of a tool's output: what was printed, without the host's wrapping.
    pub parts: Vec<Part>,
    /// Of a call: the tool's name, and the shell scripts that it runs or may run.
    pub tool: Option<String>,
    pub scripts: Vec<String>,
    /// More was sent, which only the provider can read.
    pub is_encrypted: bool,
}

/// The history that a fork begins with and that only its parent's file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Base {
    pub session_id: crate::text::Name,
    /// How many records it has, counting those that the parent inherited in the same way.
    pub records: u64,
}
