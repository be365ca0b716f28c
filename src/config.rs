//! Where ctxscope keeps its own files, and what the user has set there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use directories::ProjectDirs;
use serde::Deserialize;

use crate::fs::{self, Links};
use crate::text;

fn directories() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "ctxscope")
}

/// The directory of the history database. `None` when there is no home directory.
pub fn data_directory() -> Option<PathBuf> {
    Some(directories()?.data_local_dir().to_owned())
}

/// Whether the terminal says that it understands no escape sequence, as Emacs's shell and many logs do.
pub fn is_dumb_terminal() -> bool {
    std::env::var_os("TERM").is_some_and(|name| name == "dumb")
}

/// False when `NO_COLOR` is set, or the terminal is dumb.
pub fn wants_colour() -> bool {
    !is_dumb_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Reads a settings or theme file.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = fs::read(path, Links::Follow, 1 << 20).with_context(|| path.display().to_string())?;
    Ok(text::decode(&bytes).into_owned())
}

/// `settings.toml`. Everything in it is a patch over the defaults.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub theme: Option<String>,
    pub ascii: bool,
    pub mouse: bool,
    /// Role → style.
    pub colors: BTreeMap<String, String>,
    /// Screen → action → keys.
    pub keys: BTreeMap<String, BTreeMap<String, Vec<String>>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { theme: None, ascii: false, mouse: true, colors: BTreeMap::new(), keys: BTreeMap::new() }
    }
}

impl Settings {
    pub fn path() -> Option<PathBuf> {
        Some(directories()?.config_dir().join("settings.toml"))
    }

    pub fn load() -> anyhow::Result<Self> {
        let Some(path) = Self::path().filter(|path| fs::list::may_exist(path)) else { return Ok(Self::default()) };
        toml::from_str(&read_text(&path)?).with_context(|| path.display().to_string())
    }

    /// Sets `theme` in the file, leaving the rest as the user wrote it. Returns the file's path.
    pub fn save_theme(name: &str) -> anyhow::Result<PathBuf> {
        let path = Self::path().context("there is no home directory")?;
        // Settings are often a link into a repository of dotfiles.
        let path = path.canonicalize().unwrap_or(path);
        let mut settings: toml_edit::DocumentMut =
            if path.exists() { read_text(&path)? } else { String::new() }.parse()?;
        settings["theme"] = toml_edit::value(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write::replace(&path, settings.to_string().as_bytes())?;
        Ok(path)
    }
}
