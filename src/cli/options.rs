//! The options that every subcommand takes.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use jiff::Timestamp;

use crate::history::History;
use crate::home::Home;
use crate::loopx::preference::{Probe, Referee};
use crate::loopx::root::{Places, Request};
use crate::model::{Agent, Model, TimeRange};
use crate::scan::Scanner;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// Read this LoopX runtime root instead of finding it as LoopX does (repeatable)
    #[arg(long, global = true, value_name = "DIR")]
    pub runtime_root: Vec<PathBuf>,

    /// Read Codex's transcripts and hooks here [default: $CODEX_HOME or ~/.codex]
    #[arg(long, global = true, value_name = "DIR")]
    pub codex_home: Option<PathBuf>,

    /// Read Claude Code's transcripts here [default: $CLAUDE_CONFIG_DIR or ~/.claude]
    #[arg(long, global = true, value_name = "DIR")]
    pub claude_home: Option<PathBuf>,

    /// Also list the captures in this directory (repeatable)
    #[arg(long, global = true, value_name = "DIR")]
    pub captures: Vec<PathBuf>,

    /// Inspect DIR as the home directory, such as a copy from another machine
    #[arg(long, global = true, value_name = "DIR")]
    pub home: Option<PathBuf>,

    /// The loopx program to consult [default: the one on PATH]
    #[arg(long, global = true, value_name = "PATH")]
    pub loopx: Option<PathBuf>,

    /// Allow a first preference write when no loopx is there to check it
    #[arg(long, global = true)]
    pub unchecked: bool,

    /// A built-in theme, or a theme file
    #[arg(long, global = true, value_name = "NAME|FILE")]
    pub theme: Option<String>,

    /// Neither read nor write ctxscope's own history
    #[arg(long, global = true)]
    pub no_history: bool,

    /// Look for changes on a timer instead of through the kernel, as network mounts need
    #[arg(long, global = true)]
    pub poll: bool,

    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Options {
    /// Where to look. A directory that was named but is not there is a mistake, not an empty answer.
    pub fn places(&self) -> anyhow::Result<Places> {
        let places = self.awaited_places()?;
        require_directories("--runtime-root", &self.runtime_root, &places.home)?;
        require_directories("--captures", &self.captures, &places.home)?;
        Ok(places)
    }

    /// Like [`places`](Self::places), for a watcher: LoopX may be yet to make a named root.
    pub fn awaited_places(&self) -> anyhow::Result<Places> {
        let places = Places::find(&Request {
            home: self.home.clone(),
            runtime_roots: self.runtime_root.clone(),
            codex_home: self.codex_home.clone(),
            claude_home: self.claude_home.clone(),
            captures: self.captures.clone(),
        });
        require_directories("--home", self.home.as_slice(), &places.home)?;
        require_directories("--claude-home", self.claude_home.as_slice(), &places.home)?;
        require_directories("--codex-home", self.codex_home.as_slice(), &places.home)?;
        Ok(places)
    }

    /// A scanner of `places` that has read nothing yet.
    pub fn scanner_of(&self, places: Places) -> Scanner {
        Scanner::new(places, self.history())
    }

    /// Our own history, unless `--no-history` was given.
    pub fn history(&self) -> History {
        if self.no_history { History::off() } else { History::open() }
    }

    /// The `loopx` to ask about `places`. That of this machine says nothing about another's home.
    pub fn referee(&self, places: &Places) -> Option<Referee> {
        let referee = Referee::for_home(self.loopx.as_deref(), &places.home);
        (referee.known() != Some(&Probe::NotAsked)).then_some(referee)
    }

    /// Every session and response, with their causes.
    pub fn model(&self) -> anyhow::Result<Arc<Model>> {
        Ok(self.model_of(self.places()?))
    }

    pub fn model_of(&self, places: Places) -> Arc<Model> {
        self.model_within(places, TimeRange::ALL)
    }

    /// Passes over files that are older than `range`. The model may still hold things on either side of it.
    pub fn model_within(&self, places: Places, range: TimeRange) -> Arc<Model> {
        load_once(self.scanner_of(places).since(range.since))
    }

    /// The same, but with everything if failures in a row may have begun before `range`.
    pub fn model_for_findings(&self, places: Places, range: TimeRange) -> Arc<Model> {
        let model = self.model_within(places.clone(), range);
        let has_only_failed = |agent: &Arc<Agent>| {
            let within = agent.turns.len() - agent.turns.partition_point(|turn| turn.at < range.since);
            agent.latest_failures(Timestamp::now()).count() >= within.max(1)
        };
        if range.since > Timestamp::MIN && model.agents.iter().any(has_only_failed) {
            return self.model_of(places);
        }
        model
    }

    /// Holds all of the sessions that `ids` name, and may lack what came before them.
    pub fn model_for_sessions(&self, places: Places, ids: &[&str]) -> Arc<Model> {
        load_once(self.scanner_of(places).since_start_of(ids))
    }

    /// The home under inspection, ready to rebase recorded paths.
    pub fn home(&self) -> anyhow::Result<Home> {
        Ok(self.places()?.home)
    }
}

/// Reads everything, and says so if the history could not help.
pub fn load(scanner: &mut Scanner) -> Arc<Model> {
    let model = scanner.load();
    if let Some(trouble) = scanner.history().trouble() {
        super::output::tell(trouble);
    }
    model
}

fn load_once(mut scanner: Scanner) -> Arc<Model> {
    let model = load(&mut scanner);
    scanner.abandon();
    model
}

fn require_directories(flag: &str, paths: &[PathBuf], home: &Home) -> anyhow::Result<()> {
    for path in paths {
        ensure!(home.expand(path).is_dir(), "{flag} {}: no such directory", path.display());
    }
    Ok(())
}
