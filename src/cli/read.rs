use super::{Answer, Options, Output};
use crate::home::Home;
use crate::loopx::reader::{self, Flags};

/// Read a page of a capture, as `loopx quota context-read` does
///
/// Flags, view bytes, digests and offsets are LoopX's, so a cursor from either tool works in the
/// other. Exits 0 with a page and 1 with a refusal, both on standard output. Nothing is written.
#[derive(Debug, clap::Args)]
pub struct Read {
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    _ignored: Ignored,
}

/// Flags that LoopX takes with any `quota` command, and that mean nothing to its reader either.
#[derive(Debug, clap::Args)]
struct Ignored {
    #[arg(long, hide = true, action = clap::ArgAction::Append, aliases = [
        "cli-bin", "turn-instance-id", "goal-instance-id", "runtime-profile", "host-surface", "execution-mode",
        "scheduler-owner", "context-delivery", "delta-delivery", "decision-output-dir", "decision-output-root",
    ])]
    registry: Vec<String>,
    #[arg(long, hide = true, action = clap::ArgAction::Count, alias = "verbose")]
    codex_app: u8,
}

impl Read {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        // Paths mean what they mean to LoopX unless a copy is named, and then cursors must name it too.
        let home = if options.home.is_some() { options.home()? } else { Home::own() };
        let reply = reader::read(&self.flags, &home);
        out.verbatim(reply.text.as_bytes())?;
        Ok(reply.refused.is_none().into())
    }
}
