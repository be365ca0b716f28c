//! What Claude Code leaves on disk: transcripts, and the outputs that it saved aside.

mod calls;
mod files;
mod items;
mod output;
mod parser;
mod record;
mod settings;
mod window;

pub(super) use files::{SAVED_OUTPUTS, directories, recognise, saved_copy};
pub(super) use items::item_text;
pub(super) use output::{CUT_NEEDLES, output_pointer, unwrapped};
pub use parser::Parser;
pub(super) use record::is_record;
pub use settings::BashLimit;
