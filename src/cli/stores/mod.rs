mod list;
mod report;
mod search;
mod sessions;

use std::path::PathBuf;

use anyhow::Context;
use serde_json::{Value, json};

use super::output::{Tone, plain, tell};
use super::{Answer, Options, Output};
use crate::context_mode::{Root, Store};
use crate::home::Home;
use crate::loopx::root::Places;

#[derive(Debug, clap::Args)]
pub struct Stores {
    /// Only this store folder, Gestalt workspace or .db file (repeatable) [default: all that are found]
    #[arg(long, global = true, value_name = "DIR")]
    store: Vec<PathBuf>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the indexed sources, and whether their files are still the same
    List,
    /// Print the chunks of a source
    Chunks {
        /// Its label, or a part of it
        source: String,
    },
    /// Search as the agent's own search ranks, marking the hits it would be given
    Search(search::Arguments),
    /// List sessions, or show one with its events and resume snapshot
    Sessions {
        /// A session id, or its start
        id: Option<String>,
    },
    /// Show reply bytes and provider tokens apart, and the tool's savings as its claim
    Stats,
    /// Check all reports, or page through one as the agent would
    Report(report::Arguments),
}

impl Stores {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let found = Found::new(&self.store, options.places()?)?;
        let answer = match self.action.unwrap_or(Action::List) {
            Action::List => list::sources(&found, out),
            Action::Chunks { source } => list::chunks(&found, &source, out),
            Action::Search(arguments) => arguments.run(&found, out),
            Action::Sessions { id: None } => sessions::list(&found, out),
            Action::Sessions { id: Some(id) } => sessions::show(&found, &id, out),
            Action::Stats => sessions::stats(&found, out),
            Action::Report(arguments) => arguments.run(&found, out),
        }?;
        let is_whole = found.roots.iter().all(|root| root.problem.is_none());
        Ok(if is_whole { answer } else { Answer::No })
    }
}

struct Found {
    roots: Vec<Root>,
    home: Home,
}

impl Found {
    fn new(named: &[PathBuf], Places { home, codex_home, .. }: Places) -> anyhow::Result<Self> {
        let open = |path: &PathBuf| {
            Root::named(path, &home).with_context(|| {
                format!("--store {}: no content/ or sessions/ there; try ~/.claude/context-mode", path.display())
            })
        };
        let roots = match named {
            [] => Root::find(&home, codex_home.as_deref()),
            _ => named.iter().map(open).collect::<anyhow::Result<_>>()?,
        };
        for root in &roots {
            if let Some(problem) = &root.problem {
                tell(format_args!("{} {problem}; skipped", root.path.display()));
            }
        }
        if roots.iter().all(|root| root.stores.is_empty() && root.problem.is_none()) {
            let usual = "~/.claude, ~/.codex, the other hosts' folders or a workspace's .gestalt";
            let place = named.first().map_or(usual.into(), |path| path.to_string_lossy());
            tell(format_args!("no context-mode store in {place}; name one with --store"));
        }
        Ok(Self { roots, home })
    }

    fn stores(&self) -> impl Iterator<Item = (&Root, &Store)> {
        self.roots.iter().flat_map(|root| root.stores.iter().map(move |store| (root, store)))
    }

    fn print_heading(&self, root: &Root, store: &Store, out: &mut Output) -> std::io::Result<()> {
        out.heading(store.name(), format_args!("{} · {}", root.host, self.home.abbreviate(&root.path)))
    }
}

/// The objects `parts` as one.
fn merged(parts: impl IntoIterator<Item = Value>) -> Value {
    let members = |part| if let Value::Object(members) = part { members } else { serde_json::Map::new() };
    parts.into_iter().flat_map(members).collect()
}

/// The fields that say which store something is in.
fn identity(root: &Root, store: &Store) -> Value {
    json!({"root": root.path.to_string_lossy(), "key": store.key})
}

fn print_fields(fields: Vec<(&'static str, String)>, out: &mut Output) -> std::io::Result<()> {
    out.table(
        &[],
        fields.into_iter().map(|(name, value)| vec![plain(""), Tone::Dim.of(format!("{name:10}")), plain(value)]),
    )
}

fn print_problem(problem: impl std::fmt::Display, out: &mut Output) -> std::io::Result<()> {
    out.line([Tone::Bad.of(format!("  ✗ {problem}"))])
}
