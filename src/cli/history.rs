//! `ctxscope history`: what we remember, and forgetting it.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde_json::{Map, json};

use super::output::{plain, tell};
use super::{Answer, Options, Output};
use crate::history::{self, SCHEMA_VERSION, SIZE_LIMIT};
use crate::live;
use crate::scan::Cache;
use crate::text::{self, Size};

#[derive(Debug, clap::Args)]
pub struct History {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Say where the history is and how much it holds (the default)
    Show,
    /// Print the events that watchers recorded for this root, oldest first
    Events {
        /// Only the last N
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Forget everything, for every root
    Clear,
}

impl History {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        ensure!(!options.no_history, "--no-history leaves `history` nothing to work on; drop the flag");
        let history = options.history();
        let path = history.path().with_context(|| history.trouble().unwrap_or_default())?;
        let cache = Cache::path(&history).unwrap_or_default();
        // Asking about a history is no reason to start one.
        let history = if path.symlink_metadata().is_ok() { history } else { history::History::temporary() };
        match self.action.unwrap_or(Action::Show) {
            Action::Show => show(&history, &path, &cache, out)?,
            Action::Events { limit } => {
                let events = live::recorded(&history, &options.places()?, limit.unwrap_or(usize::MAX));
                if let Some(trouble) = history.trouble() {
                    anyhow::bail!(trouble);
                }
                if events.is_empty() {
                    tell("no events are recorded for this root; `ctxscope watch` and the UI record them");
                }
                events.iter().try_for_each(|event| super::watch::print(event, text::date_time, out))?;
            }
            Action::Clear => {
                history.clear().and_then(|()| Cache::clear(&cache)).map_err(|trouble| anyhow!(trouble))?;
                if out.wants_json() {
                    out.json(&json!({"path": path.to_string_lossy(), "cleared": true}))?;
                } else {
                    out.line([plain(format_args!("Cleared {}", path.display()))])?;
                }
            }
        }
        Ok(Answer::Yes)
    }
}

fn show(history: &history::History, path: &Path, cache: &Path, out: &mut Output) -> anyhow::Result<()> {
    let (events, captures) = history.counts().with_context(|| history.trouble().unwrap_or_default())?;
    let (kept, cached) = ([("capture", captures), ("event", events)], Cache::counts(cache));
    let cache_bytes = cache.metadata().map_or(0, |file| file.len());
    let bytes = path.metadata().map_or(0, |file| file.len());
    if out.wants_json() {
        let rows: Map<_, _> =
            kept.iter().chain(&cached).map(|(kind, count)| (kind.to_string(), json!(count))).collect();
        return Ok(out.json(&json!({
            "path": path.to_string_lossy(),
            "bytes": bytes,
            "limit_bytes": SIZE_LIMIT,
            "schema_version": SCHEMA_VERSION,
            "rows": rows,
            "cache": {"path": cache.to_string_lossy(), "bytes": cache_bytes},
        }))?);
    }
    let rows = kept.map(|(kind, count)| text::counted(count as usize, kind));
    let facts = [
        ("file", path.display().to_string()),
        ("size", format!("{} of at most {}", Size(bytes), Size(SIZE_LIMIT).binary())),
        ("rows", rows.join(", ")),
        ("cache", format!("{}, {}", cache.display(), Size(cache_bytes))),
    ];
    Ok(out.facts(facts.map(|(name, value)| (name, plain(value))))?)
}
