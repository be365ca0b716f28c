//! Whether Codex would run LoopX's hooks, and where they keep their journals.
//!
//! Hooks can also come from flags, plugins or managed configuration, which leave nothing here to
//! read. So a hook is "not found in these files", never "not installed".

mod declaration;
mod trust;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::config::{CONFIG_FILE, Settings};
use crate::home::Home;
use crate::json::Pointer;
pub use declaration::Aim;
use trust::Trust;

/// The events on which LoopX wants its hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum HookEvent {
    SessionStart,
    PreCompact,
    PostCompact,
    PostToolUse,
    Interrupt,
}

/// From best to worst. Only a trusted hook runs, and Codex is silent about the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Trusted,
    /// Its declaration has changed since it was trusted.
    Modified,
    Untrusted,
    Disabled,
    NotFound,
}

/// One declaration of `quota context-hook`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    pub event: HookEvent,
    pub verdict: Verdict,
    pub file: PathBuf,
    /// Of its command. In a TOML file, the same path through the tables.
    pub pointer: Pointer,
    /// The project that it applies to, as recorded. `None` for the user's own hooks.
    pub project: Option<PathBuf>,
    /// As written: a name to find on `PATH`, or a path.
    pub program: Option<String>,
    /// Its LoopX command, from the program on.
    pub words: Vec<String>,
    pub aim: Aim,
    /// Why it does not run: a sentence that names the file and the key at fault.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hooks {
    pub declared: Vec<Hook>,
    /// Every file that was sought, whether or not it exists.
    pub looked: Vec<PathBuf>,
    /// Files that could not be used, and why.
    pub problems: Vec<(PathBuf, String)>,
    /// `[features] hooks = false`.
    pub are_switched_off: bool,
}

impl HookEvent {
    pub const ALL: [Self; 5] =
        [Self::SessionStart, Self::PreCompact, Self::PostCompact, Self::PostToolUse, Self::Interrupt];

    /// Its name in declarations, and in trust keys.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::SessionStart => ("SessionStart", "session_start"),
            Self::PreCompact => ("PreCompact", "pre_compact"),
            Self::PostCompact => ("PostCompact", "post_compact"),
            Self::PostToolUse => ("PostToolUse", "post_tool_use"),
            Self::Interrupt => ("Interrupt", "interrupt"),
        }
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names().0)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Trusted => "trusted",
            Self::Modified => "modified",
            Self::Untrusted => "untrusted",
            Self::Disabled => "disabled",
            Self::NotFound => "not found",
        })
    }
}

impl Hooks {
    /// Reads the user's files, and those of every project that the user's configuration lists.
    pub fn read(codex_home: &Path, home: &Home, _workspaces: &BTreeSet<PathBuf>) -> Self {
        let mut hooks = Self::default();
        let user = hooks.load(codex_home, home);
        let [_, (_, config)] = &user;
        hooks.are_switched_off = config.features.hooks == Some(false);
        let trust = Trust::new(config, codex_home, home);
        hooks.declared.extend(user.iter().flat_map(|(file, settings)| declaration::hooks(file, settings, &trust)));

        for (recorded, project) in &config.projects {
            let directory = home.rebase(recorded).map(|project| project.join(".codex"));
            let Some(directory) = directory.filter(|directory| directory != codex_home && directory.is_dir()) else {
                continue;
            };
            let is_loaded = project.trust_level.as_deref() == Some("trusted");
            for (file, settings) in hooks.load(&directory, home) {
                hooks.declared.extend(declaration::hooks(&file, &settings, &trust).map(|hook| Hook {
                    project: Some(recorded.into()),
                    verdict: if is_loaded { hook.verdict } else { Verdict::Untrusted },
                    ..hook
                }));
            }
        }
        if hooks.are_switched_off {
            hooks.declared.iter_mut().for_each(|hook| hook.verdict = Verdict::Disabled);
        }
        hooks
    }

    fn load(&mut self, directory: &Path, home: &Home) -> [(PathBuf, Settings); 2] {
        ["hooks.json", CONFIG_FILE].map(|name| {
            let file = directory.join(name);
            self.looked.push(file.clone());
            let settings = Settings::read(&file, home).map_err(|why| self.problems.push((file.clone(), why)));
            (file, settings.unwrap_or_default())
        })
    }

    /// The hook for `event` that comes nearest to running in `workspace`, or anywhere if that is unknown.
    pub fn best(&self, event: HookEvent, workspace: Option<&Path>) -> Option<&Hook> {
        let applies = |hook: &&Hook| hook.project.as_ref().zip(workspace).is_none_or(|(top, at)| at.starts_with(top));
        self.declared.iter().filter(|hook| hook.event == event).filter(applies).min_by_key(|hook| hook.verdict)
    }

    pub fn verdict(&self, event: HookEvent, workspace: Option<&Path>) -> Verdict {
        self.best(event, workspace).map_or(Verdict::NotFound, |hook| hook.verdict)
    }
}
