//! What holds for the whole machine: its roots, the saved preference and Codex's hooks.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::areas::{Area, chosen_inside};
use super::entry::Site;
use super::{Evidence, Session, Trigger};
use crate::fs::{self, Access, Stamp};
use crate::loopx::journal::{Expect, Refusal};
use crate::loopx::preference::{Configuration, Saved, Store};
use crate::loopx::root::{Places, Root};

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub places: Places,
    pub preference: Preference,
    /// `context-delivery` directories that LoopX refuses.
    pub unsafe_roots: Vec<Refusal>,
    /// LoopX deletes old captures here.
    pub has_retention: bool,
    has_native_directory: bool,
    owner: u32,
    pub(super) areas: Vec<Area>,
    /// The device and inode of each root.
    pub(super) identities: Vec<(u64, u64)>,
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

/// Why LoopX's SessionStart hook would not give a session its journal.
#[derive(Clone, Debug)]
pub struct HookFault {
    /// `None` when it was not found at all.
    pub trigger: Option<Trigger>,
    pub evidence: Evidence,
}

impl Preference {
    fn read(root: &Root) -> Self {
        let store = Store::of(root);
        let configuration = store.load();
        let saved = configuration.as_ref().map_or(Saved::Nothing, Configuration::saved);
        let flaw = configuration.map_or_else(Some, |configuration| configuration.flaw());
        let (value, problem) = match &saved {
            Saved::Value(value) => (Some(*value), flaw),
            Saved::Invalid(why) | Saved::Unreadable(why) => (None, Some(why.clone())),
            Saved::Nothing => (None, flaw),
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
        let owner_of = |root: &Root| match root.path.metadata() {
            // A copy belongs to whoever unpacked it, and a named home may be another user's.
            Ok(metadata) if root.is_copy || places.home.is_named() => Access::of(&metadata).owner,
            _ => fs::current_user(),
        };
        let refusal = |root: &Root| Refusal::at(&root.context_delivery(), Expect::Directory, owner_of(root));
        let identity = |root: &Root| root.path.metadata().ok().map(|it| Stamp::of(&it)).map(|it| (it.device, it.inode));
        let mut setting = Self {
            preference: places.root().map(Preference::read).unwrap_or_default(),
            unsafe_roots: places.roots.iter().filter_map(refusal).collect(),
            has_retention: places.roots.iter().any(Root::has_retention),
            has_native_directory: places.roots.iter().any(|root| root.context_delivery().symlink_metadata().is_ok()),
            owner: places.root().map_or_else(fs::current_user, owner_of),
            areas: Vec::new(),
            identities: places.roots.iter().filter_map(identity).collect(),
            places: Places::default(),
        };
        for root in &places.roots {
            let (native, owner) = (root.context_delivery(), owner_of(root));
            // In a copy, a link in its place may lead back to the original.
            if !native.is_symlink() || root.home.rebase(crate::home::real(&native)) == Some(crate::home::real(&native))
            {
                setting.add_area(Area { path: native, site: Site::Native, home: root.home.clone(), owner });
            }
            let chosen = |path| Area { path, site: Site::Chosen, home: root.home.clone(), owner };
            chosen_inside(&root.path).into_iter().map(chosen).for_each(|area| setting.add_area(area));
        }
        for path in &places.captures {
            let site = if path.ancestors().take(2).any(|it| it.ends_with("context-delivery")) {
                Site::Native
            } else {
                Site::Chosen
            };
            setting.add_outer_area(path, site, &places);
        }
        Self { places, ..setting }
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

    pub fn hook_fault(&self, _: Option<&Session>) -> Option<HookFault> {
        None
    }

    /// The hook that makes all sessions share one journal.
    pub fn shared_journal(&self) -> Option<Evidence> {
        None
    }
}
