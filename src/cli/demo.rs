//! `ctxscope demo`: something to look at on a machine with no LoopX.

use std::path::{Path, PathBuf};

use clap::value_parser;

use super::output::{Tone, plain};
use super::{Answer, Options, Output};
use crate::text::shell_command;
use crate::{demo, home};

const DEFAULT_SESSIONS: u32 = 4;
const DEFAULT_TURNS: u32 = 10;

/// Each capture takes about 0.2 MB, so this many are 200 GB.
const CAPTURE_LIMIT: u64 = 1_000_000;

#[derive(Debug, clap::Args)]
pub struct Demo {
    /// Only write the home, into a new or empty directory
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    write: Option<PathBuf>,

    /// Write N sessions instead of the six samples [default with the flags below: 4]
    #[arg(long, value_name = "N", requires = "write", value_parser = value_parser!(u32).range(1..))]
    sessions: Option<u32>,

    /// Give each of those sessions M turns, at about 0.2 MB a turn [default: 10]
    #[arg(long, value_name = "M", requires = "write", value_parser = value_parser!(u32).range(1..))]
    turns: Option<u32>,

    /// Spread those turns over N days, with the preference off for the first half
    #[arg(long, value_name = "N", requires = "write", value_parser = value_parser!(u32).range(1..=3650))]
    days: Option<u32>,

    /// Put four of every 20 sessions in trouble: stuck, failing, unspent and tampered with
    #[arg(long, requires = "write")]
    faults: bool,
}

impl Demo {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let Some(directory) = &self.write else {
            anyhow::ensure!(
                out.is_terminal(),
                "the demo needs a terminal; `ctxscope demo --write DIR` only writes its home"
            );
            return super::browse::show(crate::ui::Start::Demo(Box::new(demo::Running::start()?)), options);
        };
        if self.sessions.or(self.turns).or(self.days).is_some() || self.faults {
            let (sessions, turns) = (self.sessions.unwrap_or(DEFAULT_SESSIONS), self.turns.unwrap_or(DEFAULT_TURNS));
            let is_within = u64::from(sessions) * u64::from(turns) <= CAPTURE_LIMIT;
            anyhow::ensure!(is_within, "that is past the limit of a million captures; lower --sessions or --turns");
            demo::Fleet { sessions, turns, days: self.days, has_faults: self.faults }.write(directory)?;
        } else {
            demo::write(directory)?;
        }
        report(&home::real(directory), out)?;
        Ok(Answer::Yes)
    }
}

fn report(home: &Path, out: &mut Output) -> std::io::Result<()> {
    let home = home.to_string_lossy();
    if out.wants_json() {
        return out.json(&serde_json::json!({"home": home}));
    }
    out.line([plain("Wrote a demo home. Look at it with:")])?;
    out.line([plain("  "), Tone::Accent.of(shell_command(["ctxscope", "--home", &home]))])
}
