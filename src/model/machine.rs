//! What holds for the whole machine: its roots, the saved preference and the hosts' settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::config::Acceptance;
use crate::home::Home;
use crate::hosts::BashLimit;
use crate::hosts::codex::OutputLimit;
use crate::hosts::codex::hooks::{Hook, Hooks};
use crate::loopx::capture::Problem;
use crate::loopx::journal::UnsafeFile;
use crate::loopx::preference::{Revision, Saved};
use crate::loopx::root::{Places, Root, Route};
use crate::loopx::turns::Goal;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    pub places: Places,
    pub preference: Preference,
    pub hooks: Hooks,
    /// Codex's limit for a tool's output in each session's directory, and under `None` anywhere else.
    pub output_limits: BTreeMap<Option<PathBuf>, LimitSetting>,
    /// Claude Code's limit for a command's output, and when its file was last written.
    pub bash_limit: Option<(BashLimit, Timestamp)>,
    /// What the operator has accepted for these roots, each with the path by which its root is known here.
    pub accepted: Vec<(Option<PathBuf>, Acceptance)>,
    /// Beside each declared hook: where it keeps journals, if that is inside what we inspect.
    pub journal_places: Vec<Option<PathBuf>>,
    /// The goals in every root's registry.
    pub goals: Vec<Goal>,
    /// Each is named by its goal's id. A goal keeps it after leaving the registry.
    pub goal_directories: Vec<Arc<Path>>,
    pub areas: Vec<Area>,
    /// `context-delivery` directories that LoopX refuses.
    pub unsafe_roots: Vec<UnsafeFile>,
    /// Where LoopX deletes old captures: the time before which it may have.
    pub pruned_before: Option<Timestamp>,
    pub has_native_directory: bool,
    /// Who LoopX runs as.
    pub owner: u32,
    /// What could not be read to learn all this.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitSetting {
    pub limit: OutputLimit,
    /// When the file that sets it was last written.
    pub written: Option<Timestamp>,
}

/// The saved `context_delivery` preference of the first root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preference {
    pub path: PathBuf,
    /// When the configuration was last written. `None` if there is none.
    pub written: Option<Timestamp>,
    pub saved: Saved,
    /// Every entry of the configuration.
    pub namespaces: Vec<String>,
    pub problem: Option<String>,
    /// Oldest first. The first is what held before any change on record, and is dated [`Timestamp::MIN`].
    pub changes: Vec<PreferenceChange>,
}

/// The machine's settings from some time on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreferenceChange {
    pub at: Timestamp,
    /// Either is `None` where no file says.
    pub revision: Option<Revision>,
    pub saved: Option<Saved>,
    /// What its receipt says it replaced. If that is not the change before, something came between them.
    pub prior_revision: Option<Revision>,
}

/// A directory that holds captures and session directories.
#[derive(Clone, Debug, PartialEq)]
pub struct Area {
    pub path: PathBuf,
    pub site: Site,
    /// Rebases what its files record.
    pub home: Home,
    /// Who LoopX runs as there.
    pub owner: u32,
}

/// Where a capture was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// Among native deliveries, where a lone decision means that something went wrong.
    Native,
    /// In a directory of the caller's choice, where a lone decision is all there ever is.
    Chosen,
    /// In no area. It counts only for as long as another file names it.
    Named,
}

impl Preference {
    pub fn revision_at(&self, at: Timestamp) -> Option<Revision> {
        self.changes.iter().rfind(|change| change.at <= at)?.revision
    }

    /// Whether the value in force at `at` passed `test`. `None` if a write without a receipt may have come between.
    pub fn was(&self, at: Timestamp, test: impl Fn(&Saved) -> bool) -> Option<bool> {
        if self.written.is_some_and(|written| written <= at) {
            return Some(test(&self.saved));
        }
        let (earlier, later) = self.changes.split_at(self.changes.partition_point(|change| change.at <= at));
        match (earlier.last(), later.first()) {
            (Some(then), Some(next)) if next.prior_revision == then.revision => then.saved.as_ref().map(test),
            (_, None) if self.written.is_none() => Some(test(&self.saved)),
            _ => None,
        }
    }

    /// When the saved value changed, oldest first. Other settings of the machine change without it.
    pub fn switched(&self) -> impl Iterator<Item = Timestamp> {
        self.changes.windows(2).filter(|pair| pair[0].saved != pair[1].saved).map(|pair| pair[1].at)
    }

    pub fn is_saved(&self) -> bool {
        self.saved.is_entry()
    }

    pub fn is_off(&self) -> bool {
        self.saved.is_off()
    }

    pub fn is_delta_off(&self) -> bool {
        self.saved.is_delta_off()
    }
}

impl Machine {
    pub fn goal(&self, id: &str) -> Option<&Goal> {
        self.goals.iter().find(|goal| *goal.id == *id)
    }

    /// Whether anything shows that this machine's LoopX has native context delivery.
    pub fn has_feature(&self) -> bool {
        self.has_native_directory || self.preference.is_saved()
    }

    /// The root that holds a goal, or else the first.
    pub fn root_of(&self, goal_id: Option<&str>) -> Option<&Root> {
        let goal = goal_id.and_then(|id| self.goal_directories.iter().find(|it| it.ends_with(id)));
        goal.and_then(|goal| self.places.roots.iter().find(|root| goal.starts_with(&root.path))).or(self.places.root())
    }

    /// Where the operator has said that findings with `code` are intended for this goal and agent.
    pub fn acceptances(&self, code: &str, goal_id: Option<&str>, agent_id: Option<&str>) -> Vec<&Acceptance> {
        let covering = self.accepted.iter().filter(|(_, it)| it.covers(code, goal_id, agent_id));
        let of_root = covering.filter(|(path, _)| path.as_ref() == self.root_of(goal_id).map(|root| &root.path));
        of_root.map(|(_, it)| it).collect()
    }

    /// The innermost area that `path` lies in.
    pub fn area_holding(&self, path: &Path) -> Option<&Area> {
        let holding = self.areas.iter().filter(|area| path.starts_with(&area.path));
        holding.max_by_key(|area| area.path.as_os_str().len())
    }

    /// Where one of the declared hooks keeps journals.
    pub fn journal_place(&self, hook: &Hook) -> Option<&Path> {
        let at = self.hooks.declared.iter().position(|declared| declared.aim == hook.aim)?;
        self.journal_places[at].as_deref()
    }

    /// Whether the calls of `goal_id` are our business. Those of other roots are not, once a root is named.
    pub fn is_inspecting(&self, goal_id: Option<&str>) -> bool {
        let Places { roots, captures, .. } = &self.places;
        let is_narrowed =
            roots.iter().any(|root| root.route == Route::Flag) || (roots.is_empty() && !captures.is_empty());
        !is_narrowed || goal_id.is_some_and(|id| self.goal_directories.iter().any(|goal| goal.ends_with(id)))
    }
}
