//! A sample home, written in LoopX's, Codex's and Claude Code's own shapes and order, and an agent that works in it.
//!
//! [`write`] makes the home that `ctxscope demo` shows. Tests stage their own:
//!
//! ```
//! use ctxscope::demo::{Goal, DemoHome};
//! use ctxscope::model::Mode;
//!
//! let directory = tempfile::tempdir()?;
//! let stage = DemoHome::new(directory.path())?;
//! stage.install_hooks(Goal::LedgerExport)?;
//! let mut agent = stage.start(Goal::LedgerExport, "codex-main")?;
//! assert_eq!(agent.respond()?.mode, Mode::Full);
//! assert_eq!(agent.respond()?.mode, Mode::Delta);
//! agent.compact()?;
//! assert_eq!(agent.respond()?.mode, Mode::Full);
//! # anyhow::Ok(())
//! ```

mod agent;
mod claude_agent;
mod claude_transcript;
mod clock;
mod goal;
mod guard;
mod home;
mod journal;
mod packet;
mod records;
mod rollout;
mod running;
pub mod sources;
mod story;
mod view;

pub use agent::Agent;
pub use claude_agent::ClaudeAgent;
pub(crate) use claude_transcript::ClaudeTranscript;
pub use goal::Goal;
pub use home::DemoHome;
pub use records::{Heartbeat, RunOnce};
pub use running::Running;
pub(crate) use story::{Fleet, write};

/// Writes a file, with its directories.
fn write_file(path: &std::path::Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::write(path, text)
}
