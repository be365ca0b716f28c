//! Whether Codex would run LoopX's hooks, and where they keep their journals.
//!
//! Hooks can also come from flags, plugins or managed configuration, which leave nothing here to
//! read. So a hook is "not found in these files", never "not installed".

mod declaration;
mod loader;
mod matcher;
mod trust;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexMap;
use serde::Serialize;

use super::config::{CONFIG_FILE, Projects};
use crate::home::Home;
use crate::json::Pointer;
pub use declaration::Aim;
use loader::{File, Loader};

/// The events on which LoopX wants its hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display, strum::EnumString)]
pub enum HookEvent {
    SessionStart,
    PreCompact,
    PostCompact,
    PostToolUse,
    Interrupt,
}

/// From best to worst. Only a trusted hook runs, and Codex is silent about the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Trusted,
    /// It is trusted, but its matcher misses an occasion that LoopX needs.
    Unmatched,
    /// Its declaration has changed since it was trusted.
    Modified,
    Untrusted,
    Disabled,
    /// Its file does not reach the thread's worktree.
    #[strum(to_string = "not loaded")]
    Unloaded,
    /// Its own file, or a `config.toml` that applies, cannot be used.
    Broken,
    #[strum(to_string = "not found")]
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
    pub fault: Option<Fault>,
}

/// Why a hook does not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    verdict: Verdict,
    /// The file to look at.
    pub file: PathBuf,
    /// A sentence that names the file and the key at fault.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hooks {
    /// Each declaration once, with the best verdict that it has anywhere.
    pub declared: Vec<Hook>,
    /// Every file that was sought, whether or not it exists.
    pub looked: Vec<PathBuf>,
    /// Files that Codex wants and cannot use, each with the words that follow its name in a sentence.
    pub problems: Vec<(PathBuf, String)>,
    /// The first is for directories in which only the user's layer counts.
    setups: Vec<Setup>,
    /// The index of each directory's setup.
    workspaces: BTreeMap<PathBuf, usize>,
}

/// How things stand for the threads of one directory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Setup {
    hooks: Vec<Hook>,
    problem: Option<(PathBuf, String)>,
}

impl HookEvent {
    pub const ALL: [Self; 5] =
        [Self::SessionStart, Self::PreCompact, Self::PostCompact, Self::PostToolUse, Self::Interrupt];

    /// Its name in trust keys and hashes.
    fn key(self) -> &'static str {
        match self {
            Self::SessionStart => "session_start",
            Self::PreCompact => "pre_compact",
            Self::PostCompact => "post_compact",
            Self::PostToolUse => "post_tool_use",
            Self::Interrupt => "interrupt",
        }
    }
}

impl Hooks {
    /// Reads the user's files, and those that apply in each listed project and in each of `workspaces`,
    /// which are threads' directories as recorded.
    pub fn read(codex_home: &Path, home: &Home, workspaces: &BTreeSet<PathBuf>) -> Self {
        let user = Rc::new(File::read(codex_home.join(CONFIG_FILE), home));
        let projects = Projects::new(&user.settings, codex_home, home);
        let mut loader = Loader::new(&user, codex_home, home);
        let mut hooks = Self { setups: vec![loader.setup(&[])], ..Self::default() };

        let listed = user.settings.projects.keys().map(Path::new).chain(trust::sub_folders(&user.settings));
        for workspace in listed.chain(workspaces.iter().map(PathBuf::as_path)) {
            if hooks.workspaces.contains_key(workspace) {
                continue;
            }
            let setup = loader.setup(&projects.layers(workspace));
            let mut index = 0;
            if setup != hooks.setups[0] {
                index = hooks.setups.len();
                hooks.setups.push(setup);
            }
            hooks.workspaces.insert(workspace.to_owned(), index);
        }

        let mut declared: IndexMap<_, &Hook> = IndexMap::new();
        for hook in hooks.setups.iter().flat_map(|setup| &setup.hooks) {
            let best = declared.entry((&hook.file, hook.pointer.to_string())).or_insert(hook);
            if hook.verdict < best.verdict {
                *best = hook;
            }
        }
        hooks.declared = declared.into_values().cloned().collect();
        hooks.looked = loader.looked.into_iter().collect();
        hooks.problems = loader.problems.into_iter().collect();
        hooks
    }

    /// The hook for `event` that comes nearest to running in `workspace`, or anywhere if that is unknown.
    pub fn best(&self, event: HookEvent, workspace: Option<&Path>) -> Option<&Hook> {
        let hooks = match workspace {
            Some(workspace) => &self.setup(workspace)?.hooks,
            None => &self.declared,
        };
        hooks.iter().filter(|hook| hook.event == event).min_by_key(|hook| hook.verdict)
    }

    pub fn verdict(&self, event: HookEvent, workspace: Option<&Path>) -> Verdict {
        match self.best(event, workspace) {
            Some(hook) => hook.verdict,
            // The file that cannot be read may well declare it.
            None if self.problem(workspace).is_some() => Verdict::Broken,
            None => Verdict::NotFound,
        }
    }

    /// The first of the [problems](Self::problems) that bears on `workspace`, or on any if that is unknown.
    pub fn problem(&self, workspace: Option<&Path>) -> Option<&(PathBuf, String)> {
        match workspace {
            Some(workspace) => self.setup(workspace)?.problem.as_ref(),
            None => self.problems.first(),
        }
    }

    /// A directory that was not read is taken to be like the nearest one above it that was.
    fn setup(&self, workspace: &Path) -> Option<&Setup> {
        let index = workspace.ancestors().find_map(|folder| self.workspaces.get(folder));
        self.setups.get(index.copied().unwrap_or(0))
    }
}
