//! A sample home, written in LoopX's, Codex's and Claude Code's own shapes and order, and an agent that works in it.
//!
//! [`write`] makes the home that `ctxscope demo` shows. Tests make their own:
//!
//! ```
//! use ctxscope::demo::{Goal, DemoHome};
//! use ctxscope::model::Mode;
//!
//! let directory = tempfile::tempdir()?;
//! let home = DemoHome::new(directory.path())?;
//! home.install_hooks(Goal::LedgerExport)?;
//! let mut agent = home.start(Goal::LedgerExport, "codex-main")?;
//! assert_eq!(agent.respond()?.mode, Mode::Full);
//! assert_eq!(agent.respond()?.mode, Mode::Delta);
//! agent.compact()?;
//! assert_eq!(agent.respond()?.mode, Mode::Full);
//! # anyhow::Ok(())
//! ```
//!
//! An agent's guard decides each response. For what it would never do, a test calls the writers itself, one step at a
//! time: [`Session`], [`Capture`], [`CodexTranscript`] and [`DemoHome::turn`].

mod agent;
mod capture;
mod claude_agent;
mod claude_transcript;
mod clock;
mod codex_transcript;
mod goal;
mod guard;
mod home;
mod hooks;
mod packet;
mod running;
mod samples;
mod session;
pub mod sources;
mod turn;
mod view;

use std::io;
use std::path::Path;

pub use agent::Agent;
pub use capture::{Capture, Response};
pub use claude_agent::ClaudeAgent;
pub use clock::Clock;
pub use codex_transcript::{CodexTranscript, cut_to};
pub use goal::Goal;
pub use home::DemoHome;
pub use running::Running;
pub(crate) use samples::{Fleet, write};
use serde_json::Value;
pub use session::Session;
pub use turn::{Heartbeat, RunOnce};

pub use crate::loopx::capture::Role;

/// Makes the directory that `path` lies in, and returns it.
fn make_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    std::fs::create_dir_all(parent)?;
    Ok(parent)
}

fn write_file(path: &Path, text: &str) -> io::Result<()> {
    make_parent(path)?;
    std::fs::write(path, text)
}

fn random_hex(digits: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(16)).take(digits).collect()
}

/// `value` as one line of compact JSON, the form of every file that LoopX saves.
fn line(value: &Value) -> Vec<u8> {
    format!("{value}\n").into_bytes()
}

/// The members of `object`, followed by those of `more`.
fn joined(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}
