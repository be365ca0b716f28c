//! The flags of `loopx quota context-read`, shared by `read` and by pasted commands.

use std::path::PathBuf;

use super::{Selection, Shape};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// The page, with its digests and its cursor
    #[default]
    Json,
    /// The page's content alone
    Markdown,
}

/// Digests and pointers stay text here: a malformed one is a refusal, not a usage error.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(args_override_self = true, allow_negative_numbers = true)]
pub struct Flags {
    /// The capture to read
    #[arg(long, value_name = "PATH")]
    pub capture_file: Option<PathBuf>,

    /// The SHA-256 of all its bytes
    #[arg(long, value_name = "HEX")]
    pub capture_sha256: Option<String>,

    /// A *.reader.json file that names the capture and its digest
    #[arg(long, value_name = "PATH")]
    pub reference_file: Option<PathBuf>,

    /// Read the current view of the session whose journal is in DIR
    #[arg(long, value_name = "DIR")]
    pub codex_context_dir: Option<PathBuf>,

    /// Read the current view of session $CODEX_THREAD_ID under DIR
    #[arg(long, value_name = "DIR")]
    pub codex_context_root: Option<PathBuf>,

    /// The goal that the session's current view must be for
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<String>,

    /// The agent that the session's current view must be for
    #[arg(long, value_name = "ID")]
    pub agent_id: Option<String>,

    /// Return the value at this JSON Pointer (repeatable)
    #[arg(long, value_name = "POINTER")]
    pub select: Vec<String>,

    /// List the fields under each pointer instead of returning values
    #[arg(long)]
    pub list: bool,

    /// How many levels to list, 1 to 8 [default: 1]
    #[arg(long, value_name = "N")]
    pub list_depth: Option<i128>,

    /// The digest of the view that a cursor continues
    #[arg(long, value_name = "HEX")]
    pub selection_sha256: Option<String>,

    /// Refused: only LoopX knows which fields it would choose
    #[arg(long)]
    pub initial_read: bool,

    /// Start at this byte of the file or view
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub offset: i128,

    /// The most content bytes in a page [default: 64000]
    #[arg(long, value_name = "N")]
    pub page_bytes: Option<i128>,

    /// The most bytes to print [default: 64000, or none if --page-bytes is given]
    #[arg(long, value_name = "N")]
    pub max_page_output_bytes: Option<i128>,

    /// How to print the page
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl Flags {
    /// The view that these flags ask for, if any.
    pub fn selection(&self) -> Option<Selection> {
        let depth = self.list_depth.and_then(|depth| depth.try_into().ok());
        let shape = if self.list { Shape::Index { depth } } else { Shape::Values };
        let pointers = if self.select.is_empty() { vec![String::new()] } else { self.select.clone() };
        (self.list || !self.select.is_empty()).then_some(Selection { pointers, shape, is_in_row_order: false })
    }
}
