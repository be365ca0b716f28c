//! What Codex leaves on disk: rollouts, which are its transcripts, and its hook settings.

mod config;
mod cut;
mod event;
mod files;
mod head;
pub mod hooks;
pub mod lines;
mod output;
mod reader;

pub use config::{OutputLimit, output_limit};
pub use cut::{Cut, CutKind};
pub use event::{Event, Flaw, Meta, Record, Tokens};
pub use files::{Rollout, directories, rollouts};
pub use output::{Body, Call, Execution, Output, Reply};
pub use reader::{Cursor, Interest, Reader};
