//! An item's text, read from its record when it is shown or searched, and never kept.

use super::Part;
use crate::json::{Document, Layout};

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

/// The text of a JSON string that may have been cut anywhere, even inside an escape. `inside` follows its opening quote.
pub fn decode_cut_string(inside: &str) -> Option<String> {
    /// A surrogate pair.
    const LONGEST_ESCAPE: usize = 12;
    for dropped in 0..LONGEST_ESCAPE {
        let Some(kept) = inside.get(..inside.len().checked_sub(dropped)?) else { continue };
        if let Some(text) = Document::salvage(format!("\"{kept}\""), Layout::Single).root().string() {
            // Half of a pair decodes as a replacement character, which the whole text does not have.
            let ends_in_pair =
                kept.rsplit_once("\\u").is_some_and(|(_, hex)| hex.len() == 4 && hex.starts_with(['d', 'D']));
            let start = if ends_in_pair { text.strip_suffix(char::REPLACEMENT_CHARACTER) } else { None };
            return Some(start.unwrap_or(&text).to_owned());
        }
    }
    None
}
