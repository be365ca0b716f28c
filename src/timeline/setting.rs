//! What holds for the whole machine: its roots, the saved preference and Codex's hooks.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::Timestamp;

use super::areas::{Area, chosen_inside};
use super::entry::Site;
use super::{Evidence, Problem};
use crate::fs::{self, Access, Stamp};
use crate::history::RootId;
use crate::hosts::codex;
use crate::hosts::codex::hooks::Hooks;
use crate::loopx::journal::{Expect, UnsafeFile};
use crate::loopx::preference::{Configuration, Saved, Store};
use crate::loopx::root::{Places, Root, Route};
use crate::loopx::turns::{self, Goal};

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub places: Places,
    pub preference: Preference,
    pub hooks: Hooks,
    /// The goals in every root's registry.
    pub goals: Vec<Goal>,
    /// Registries that could not be read.
    pub problems: Vec<Problem>,
    /// `context-delivery` directories that LoopX refuses.
    pub unsafe_roots: Vec<UnsafeFile>,
    /// LoopX deletes old captures here.
    pub has_retention: bool,
    has_native_directory: bool,
    owner: u32,
    /// Where each of the declared hooks keeps journals, if that is inside what we inspect.
    pub(super) aims: Vec<Option<PathBuf>>,
    pub(super) output_limit: usize,
    pub(super) areas: Vec<Area>,
    pub(super) identities: Vec<(PathBuf, RootId)>,
}

/// The saved `context_delivery` preference of the first root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preference {
    pub path: PathBuf,
    /// When the configuration was last written. `None` if there is none.
    pub written: Option<Timestamp>,
    pub is_saved: bool,
    pub is_off: bool,
    pub is_delta_off: bool,
    pub problem: Option<String>,
}

impl Preference {
    fn read(root: &Root) -> Self {
        let store = Store::of(root);
        let configuration = store.load();
        let saved = configuration.as_ref().map_or(Saved::Nothing, Configuration::saved);
        let reason = configuration.map_or_else(Some, |configuration| configuration.flaw());
        let (value, problem) = match &saved {
            Saved::Value(value) => (Some(*value), reason),
            Saved::Invalid(why) | Saved::Unreadable(why) => (None, Some(why.clone())),
            Saved::Nothing => (None, reason),
        };
        Self {
            written: store.path().metadata().ok().map(|metadata| Stamp::of(&metadata).modified()),
            path: store.path(),
            is_saved: saved.is_entry(),
            is_off: value.is_some_and(|value| !value.allows_progressive_reads() && !value.allows_deltas()),
            is_delta_off: value.is_some_and(|value| !value.allows_deltas()),
            problem: problem.map(|problem| format!("configuration.json: {problem}")),
        }
    }

    pub fn evidence(&self, text: impl Into<String>) -> Evidence {
        Evidence::field(&self.path, "namespaces", text)
    }
}

impl Setting {
    pub(super) fn read(places: Places) -> Self {
        let owner = |root: &Root| owner_of(root, &places);
        let refusal = |root: &Root| UnsafeFile::at(&root.context_delivery(), Expect::Directory, owner(root));
        let identity = |root: &Root| Some((root.path.clone(), RootId::of(&root.path)?));
        let (goals, problems): (Vec<_>, _) =
            places.roots.iter().map(|root| turns::goals(&root.path)).partition_result();
        let codex_home = places.codex_home.as_deref();
        let hooks =
            codex_home.map(|codex_home| Hooks::read(codex_home, &places.home, &Default::default())).unwrap_or_default();
        let mut setting = Self {
            goals: goals.concat(),
            problems,
            aims: hooks.declared.iter().map(|hook| super::hooks::place_of(&hook.aim, &places)).collect(),
            hooks,
            output_limit: codex_home
                .map_or(0, |codex_home| codex::output_limit(codex_home, &places.home, None).tokens.unwrap_or(10_000)),
            preference: places.root().map(Preference::read).unwrap_or_default(),
            unsafe_roots: places.roots.iter().filter_map(refusal).collect(),
            has_retention: places.roots.iter().any(Root::has_retention),
            has_native_directory: places.roots.iter().any(|root| root.context_delivery().symlink_metadata().is_ok()),
            owner: places.root().map_or_else(fs::current_user, owner),
            areas: Vec::new(),
            identities: places.roots.iter().filter_map(identity).collect(),
            places: Places::default(),
        };
        setting.find_areas(&places);
        Self { places, ..setting }
    }

    fn find_areas(&mut self, places: &Places) {
        for root in &places.roots {
            let (native, owner) = (root.context_delivery(), owner_of(root, places));
            // In a copy, a link in its place may lead back to the original.
            if !native.is_symlink() || root.home.rebase(crate::home::real(&native)) == Some(crate::home::real(&native))
            {
                self.add_area(Area { path: native, site: Site::Native, home: root.home.clone(), owner });
            }
            let chosen = |path| Area { path, site: Site::Chosen, home: root.home.clone(), owner };
            chosen_inside(&root.path).into_iter().map(chosen).for_each(|area| self.add_area(area));
        }
        for path in &places.captures {
            let site = if path.ancestors().take(2).any(|it| it.ends_with("context-delivery")) {
                Site::Native
            } else {
                Site::Chosen
            };
            self.add_outer_area(path, site, places);
        }
        // Hooks may keep journals in a place of their own. Another root's are that root's business.
        let is_routed = places.roots.iter().all(|root| root.route != Route::Flag);
        for path in self.aims.clone().iter().flatten().filter(|path| is_routed && !path.ends_with("context-delivery")) {
            self.add_outer_area(path, Site::Native, places);
        }
    }

    fn add_outer_area(&mut self, path: &Path, site: Site, places: &Places) {
        self.add_area(Area { path: path.to_owned(), site, home: places.home.clone(), owner: self.owner });
    }

    fn add_area(&mut self, area: Area) {
        if self.areas.iter().all(|known| known.path != area.path) {
            self.areas.push(area);
        }
    }

    /// Who LoopX runs as.
    pub fn owner(&self) -> u32 {
        self.owner
    }

    /// Whether anything shows that this machine's LoopX has native context delivery.
    pub fn has_feature(&self) -> bool {
        self.has_native_directory || self.preference.is_saved
    }

    /// Whether `directory`, as recorded, lies in the project of a goal.
    pub(super) fn is_in_a_project(&self, directory: &Path) -> bool {
        self.goals.iter().filter_map(|goal| goal.repo.as_ref()).any(|repo| directory.starts_with(repo))
    }

    /// Whether the registry ties a Codex thread to a goal.
    pub(super) fn binds_thread(&self, thread: &str) -> bool {
        self.goals.iter().flat_map(|goal| &goal.threads).any(|binding| *binding.thread_id == *thread)
    }
}

/// Who LoopX runs as. A copy belongs to whoever unpacked it, and a named home may be another user's.
fn owner_of(root: &Root, places: &Places) -> u32 {
    let is_foreign = root.is_copy || root.route == Route::Flag || places.home.is_named();
    root.path
        .metadata()
        .ok()
        .filter(|_| is_foreign)
        .map_or_else(fs::current_user, |metadata| Access::of(&metadata).owner)
}
