//! Codex's settings files, as far as hooks and output limits go.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fs::{self, Links, Problem};
use crate::home::{self, Home};
use crate::{json, text};

pub(super) const CONFIG_FILE: &str = "config.toml";
pub(super) const DEFAULT_OUTPUT_LIMIT: usize = 10_000;
const SETTINGS_LIMIT: u64 = 4 << 20;

/// A `config.toml`, or a `hooks.json`, which has only `hooks`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    pub tool_output_token_limit: Option<usize>,
    pub features: Features,
    pub projects: IndexMap<String, Project>,
    pub hooks: HookTable,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Features {
    pub hooks: Option<bool>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Project {
    pub trust_level: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct HookTable {
    /// By `<declaring file>:<event>:<group>:<handler>`.
    #[serde(default)]
    pub state: IndexMap<String, HookState>,
    #[serde(flatten)]
    pub events: IndexMap<String, Value>,
}

#[derive(Debug, Deserialize)]
pub(super) struct HookState {
    pub trusted_hash: Option<String>,
    pub enabled: Option<bool>,
}

impl Settings {
    /// An absent file says nothing. The error is why the file cannot be used.
    pub fn read(path: &Path, home: &Home) -> Result<Self, String> {
        // People link their settings in from elsewhere, but in a copy a link may lead to the original.
        let target = home::real(path);
        let links = if home.rebase(&target) == Some(target) { Links::Follow } else { Links::Refuse };
        let bytes = match fs::read(path, links, SETTINGS_LIMIT) {
            Err(Problem::Missing) => return Ok(Self::default()),
            other => other.map_err(|problem| problem.to_string())?,
        };
        if !path.ends_with(CONFIG_FILE) {
            return json::from_bytes(&bytes).map_err(|error| error.to_string());
        }
        // TOML's own message quotes the line, and this file can hold secrets.
        let text = text::decode(&bytes);
        toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("{} at line {}", error.message(), before.split('\n').count())
        })
    }
}

/// What today's settings say of `tool_output_token_limit`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputLimit {
    /// In Codex's four-byte tokens. `None` if no layer sets it.
    pub tokens: Option<usize>,
    /// The layer that sets it.
    pub file: Option<PathBuf>,
    /// False if a layer cannot be read.
    pub is_known: bool,
}

/// The limit for a thread whose recorded directory is `workspace`.
pub fn output_limit(codex_home: &Path, home: &Home, _workspace: Option<&Path>) -> OutputLimit {
    let file = codex_home.join(CONFIG_FILE);
    let Ok(settings) = Settings::read(&file, home) else { return OutputLimit::default() };
    let tokens = settings.tool_output_token_limit;
    OutputLimit { tokens, file: tokens.map(|_| file), is_known: true }
}
