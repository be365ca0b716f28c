//! Where ctxscope keeps its own files, and what the user has set there.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use directories::ProjectDirs;
use serde::Deserialize;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use crate::fs::{self, Links};
use crate::text;

const ACCEPTANCE_KEYS: [&str; 4] = ["code", "root", "goal", "agent"];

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
    pub accepted: Vec<Acceptance>,
}

/// The operator's word that a finding is intended, for a whole root or for one goal or agent in it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    pub code: String,
    pub root: PathBuf,
    pub goal: Option<String>,
    pub agent: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            theme: None,
            ascii: false,
            mouse: true,
            colors: BTreeMap::new(),
            keys: BTreeMap::new(),
            accepted: Vec::new(),
        }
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
        Self::edit(|settings| {
            settings["theme"] = toml_edit::value(name);
            Ok(())
        })
    }

    fn edit(change: impl FnOnce(&mut DocumentMut) -> anyhow::Result<()>) -> anyhow::Result<PathBuf> {
        let path = Self::path().context("there is no home directory")?;
        // Settings are often a link into a repository of dotfiles.
        let path = path.canonicalize().unwrap_or(path);
        let text = if fs::list::may_exist(&path) { read_text(&path)? } else { String::new() };
        let mut settings = text.parse().with_context(|| path.display().to_string())?;
        change(&mut settings).with_context(|| path.display().to_string())?;
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write::replace(&path, settings.to_string().as_bytes())?;
        Ok(path)
    }
}

impl Acceptance {
    /// Those in the settings file at `path`. A mistaken setting of the UI's does not matter here.
    pub fn load(path: &Path) -> anyhow::Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            accepted: Vec<Acceptance>,
        }
        if !fs::list::may_exist(path) {
            return Ok(Vec::new());
        }
        Ok(toml::from_str::<File>(&read_text(path)?)?.accepted)
    }

    pub fn covers(&self, code: &str, goal: Option<&str>, agent: Option<&str>) -> bool {
        let fits = |ours: &Option<String>, theirs| ours.is_none() || ours.as_deref() == theirs;
        self.code == code && fits(&self.goal, goal) && fits(&self.agent, agent)
    }

    /// Adds it to the settings, once. Returns their path.
    pub fn save(&self) -> anyhow::Result<PathBuf> {
        Settings::edit(|settings| {
            let table = self.table()?;
            let tables = accepted_in(settings)?;
            if !tables.iter().any(|other| is_same(other, &table)) {
                tables.push(table);
            }
            Ok(())
        })
    }

    /// Takes it out of the settings. Returns their path.
    pub fn revoke(&self) -> anyhow::Result<PathBuf> {
        Settings::edit(|settings| {
            let table = self.table()?;
            accepted_in(settings)?.retain(|other| !is_same(other, &table));
            Ok(())
        })
    }

    fn table(&self) -> anyhow::Result<Table> {
        let root = self.root.to_str().context("the root's path is not UTF-8")?;
        let values = [Some(self.code.as_str()), Some(root), self.goal.as_deref(), self.agent.as_deref()];
        Ok(ACCEPTANCE_KEYS.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))).collect())
    }
}

impl fmt::Display for Acceptance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.code)?;
        if let Some(goal) = &self.goal {
            write!(f, ", goal {goal}")?;
        }
        if let Some(agent) = &self.agent {
            write!(f, ", agent {agent}")?;
        }
        write!(f, " in {}", self.root.display())
    }
}

fn accepted_in(settings: &mut DocumentMut) -> anyhow::Result<&mut ArrayOfTables> {
    let item = settings.entry("accepted").or_insert(toml_edit::array());
    item.as_array_of_tables_mut().context("write each entry of `accepted` as an [[accepted]] table")
}

fn is_same(ours: &Table, theirs: &Table) -> bool {
    ACCEPTANCE_KEYS.iter().all(|key| ours.get(key).and_then(Item::as_str) == theirs.get(key).and_then(Item::as_str))
}
