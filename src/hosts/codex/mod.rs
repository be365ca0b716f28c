//! What Codex leaves on disk: rollouts, which are its transcripts, and its settings.

mod call;
mod config;
mod cut;
mod files;
mod head;
pub mod hooks;
mod items;
mod open_calls;
mod output;
mod parser;
mod record;
mod tokens;

pub(crate) use config::DEFAULT_OUTPUT_LIMIT;
pub use config::{OutputLimit, output_limit};
pub(super) use cut::CUT_NEEDLES;
pub(super) use files::{directories, recognise};
pub(super) use output::output_pointer;
pub(crate) use parser::Parser;
pub(super) use record::{RECORD_START, base};
