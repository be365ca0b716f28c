//! Codex's settings, as far as hooks and output limits go: the user's layer, then each project's.

mod file;
mod layers;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::home::Home;
pub(super) use file::{CONFIG_FILE, Group, HOOKS_FILE, Handler, HookState, Settings, Unusable};
pub(super) use layers::{Layer, Projects};

pub const DEFAULT_OUTPUT_LIMIT: usize = 10_000;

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

impl OutputLimit {
    fn set(tokens: usize, file: PathBuf) -> Self {
        Self { tokens: Some(tokens), file: Some(file), is_known: true }
    }
}

/// The limit for a thread whose recorded directory is `workspace`.
pub fn output_limit(codex_home: &Path, home: &Home, workspace: Option<&Path>) -> OutputLimit {
    let file = codex_home.join(CONFIG_FILE);
    let Ok(user) = Settings::read(&file, home) else { return OutputLimit::default() };
    let mut limit = match user.tool_output_token_limit {
        Some(tokens) => OutputLimit::set(tokens, file),
        None => OutputLimit { is_known: true, ..OutputLimit::default() },
    };
    let Some(workspace) = workspace else { return limit };
    let projects = Projects::new(&user, codex_home, home);
    if projects.is_out_of_reach(workspace) {
        limit.is_known = false;
    }
    for layer in projects.layers(workspace).iter().filter(|layer| layer.is_trusted) {
        let file = layer.directory.join(CONFIG_FILE);
        match Settings::read(&file, home).map(|settings| settings.tool_output_token_limit) {
            Ok(Some(tokens)) => limit = OutputLimit::set(tokens, file),
            Ok(None) => {}
            Err(_) => limit.is_known = false,
        }
    }
    limit
}
