//! Reads what holds for the whole machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::areas::{chosen_inside, entries_unless_linked};
use crate::config::{Acceptance, Settings};
use crate::fs::{self, Access, Stamp};
use crate::home::real;
use crate::hosts::BashLimit;
use crate::hosts::codex::hooks::{Aim, Hooks};
use crate::hosts::codex::output_limit;
use crate::loopx::capture::ProblemKind;
use crate::loopx::journal::{Expect, UnsafeFile};
use crate::loopx::preference::{Configuration, Entry, Overview, Saved, Status, Store};
use crate::loopx::root::{Places, Root, Route};
use crate::loopx::turns;
use crate::model::{Area, LimitSetting, Machine, Preference, PreferenceChange, Site};

/// LoopX's retention spares captures that are younger than this.
const RETAINED_HOURS: i64 = 24;

/// `workspaces` are the recorded directories of the sessions, since hooks depend on them.
pub(super) fn read(places: Places, workspaces: &BTreeSet<PathBuf>) -> Machine {
    let hooks = places.codex_home.as_deref().map(|codex_home| Hooks::read(codex_home, &places.home, workspaces));
    let hooks = hooks.unwrap_or_default();
    let mut machine = Machine {
        journal_places: hooks.declared.iter().map(|hook| journal_place(&hook.aim, &places)).collect(),
        hooks,
        output_limits: output_limits(&places, workspaces),
        bash_limit: places.claude_home.as_deref().map(bash_limit),
        preference: places.root().map(read_preference).unwrap_or_default(),
        owner: places.root().map_or_else(fs::current_user, owner_of),
        problems: places.problems.iter().map(|(path, problem)| ProblemKind::from(problem.clone()).at(path)).collect(),
        ..Machine::default()
    };
    for root in &places.roots {
        add_root(&mut machine, root);
    }
    if let Some(path) = Settings::path() {
        match Acceptance::load(&path) {
            Ok(all) => machine.accepted = all.into_iter().filter_map(|it| with_its_root(it, &places)).collect(),
            Err(error) => machine.problems.push(ProblemKind::Invalid(error.root_cause().to_string()).at(&path)),
        }
    }
    let mut outer = Vec::new();
    for path in &places.captures {
        let is_native = path.ancestors().take(2).any(|it| it.ends_with("context-delivery"));
        outer.push((path.clone(), if is_native { Site::Native } else { Site::Chosen }));
    }
    // Hooks may keep journals in a place of their own. Another root's are that root's business.
    if places.roots.iter().all(|root| root.route != Route::Flag) {
        let own = machine.journal_places.iter().flatten().filter(|path| !path.ends_with("context-delivery"));
        outer.extend(own.map(|path| (path.clone(), Site::Native)));
    }
    // Behind a link, a root's own captures would be found a second time.
    for native in places.roots.iter().map(Root::context_delivery) {
        let target = real(&native);
        outer.retain(|(path, _)| *path == native || *path != target);
    }
    for (path, site) in outer {
        let area = Area { path, site, home: places.home.clone(), owner: machine.owner };
        add_area(&mut machine, area);
    }
    Machine { places, ..machine }
}

fn with_its_root(acceptance: Acceptance, places: &Places) -> Option<(Option<PathBuf>, Acceptance)> {
    let root = places.roots.iter().find(|root| real(&root.path) == real(&acceptance.root))?;
    Some((Some(root.path.clone()), acceptance))
}

fn output_limits(places: &Places, workspaces: &BTreeSet<PathBuf>) -> BTreeMap<Option<PathBuf>, LimitSetting> {
    let mut limits = BTreeMap::new();
    let Some(codex_home) = &places.codex_home else { return limits };
    for workspace in workspaces.iter().cloned().map(Some).chain([None]) {
        let limit = output_limit(codex_home, &places.home, workspace.as_deref());
        let written = limit.file.as_deref().map(|file| super::modified(&real(file)));
        limits.insert(workspace, LimitSetting { limit, written });
    }
    limits
}

fn bash_limit(claude_home: &Path) -> (BashLimit, Timestamp) {
    let limit = BashLimit::read(claude_home);
    let written = super::modified(&real(&limit.file));
    (limit, written)
}

fn add_root(machine: &mut Machine, root: &Root) {
    let (native, owner) = (root.context_delivery(), owner_of(root));
    let area = |path, site| Area { path, site, home: root.home.clone(), owner };
    machine.unsafe_roots.extend(UnsafeFile::at(&native, Expect::Directory, owner));
    machine.has_native_directory |= native.symlink_metadata().is_ok();
    if let Ok(sweep) = root.retention_clock().metadata() {
        // Whole hours, so that the answer does not change with every sweep.
        let hour = Stamp::of(&sweep).modified().as_second() / 3600 - RETAINED_HOURS;
        machine.pruned_before = machine.pruned_before.max(Timestamp::from_second(hour * 3600).ok());
    }
    // In a copy, a link in its place may lead back to the original.
    if !native.is_symlink() || root.home.reaches(&real(&native)) {
        add_area(machine, area(native, Site::Native));
    } else {
        machine.problems.push(ProblemKind::Outside.at(&native));
    }
    match chosen_inside(&root.path) {
        Ok(chosen) => chosen.into_iter().for_each(|path| add_area(machine, area(path, Site::Chosen))),
        Err(problem) => return machine.problems.push(ProblemKind::from(problem).at(&root.path)),
    }
    match turns::goals(&root.path) {
        Ok(goals) => machine.goals.extend(goals),
        Err(problem) => machine.problems.push(problem),
    }
    match entries_unless_linked(&root.path.join("goals")) {
        Ok(entries) => {
            let directories = entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            machine.goal_directories.extend(directories.map(|entry| entry.path().into()));
            machine.goal_directories.sort();
        }
        Err(problem) => machine.problems.push(problem),
    }
}

fn add_area(machine: &mut Machine, area: Area) {
    if machine.areas.iter().all(|known| known.path != area.path) {
        machine.areas.push(area);
    }
}

fn read_preference(root: &Root) -> Preference {
    let store = Store::of(root);
    let Overview { configuration, saved } = Overview::of(&store);
    let problem = match &saved {
        Saved::Invalid(why) | Saved::Unreadable(why) => Some(why.clone()),
        Saved::Value(_) | Saved::Nothing => configuration.as_ref().and_then(Configuration::problem),
    };
    let written = store.path().metadata().ok().map(|metadata| Stamp::of(&metadata).modified());
    let revision = configuration.as_ref().map(Configuration::revision);
    let current = PreferenceChange {
        at: written.unwrap_or(Timestamp::MIN),
        revision,
        saved: Some(saved.clone()),
        prior_revision: None,
    };
    Preference {
        changes: preference_changes(&store, current),
        written,
        path: store.path(),
        saved,
        namespaces: configuration.iter().flat_map(|it| it.namespaces().into_keys().map(String::from)).collect(),
        problem: problem.map(|problem| format!("configuration.json: {problem}")),
    }
}

/// The changes that left a receipt, and the one to `current` if it did not.
fn preference_changes(store: &Store, current: PreferenceChange) -> Vec<PreferenceChange> {
    // With the receipts out of reach, what held before the last write is unknown. `pref history` says why.
    let entries = store.history().unwrap_or_default();
    let at_first = |revision, saved| PreferenceChange { at: Timestamp::MIN, revision, saved, prior_revision: None };
    let mut changes = Vec::new();
    for entry in entries.into_iter().filter(|it| matches!(it.status, Status::Applied | Status::RolledBack)) {
        let Entry { at, prior_revision, applied_revision, before, after, .. } = entry;
        if changes.is_empty() {
            changes.push(at_first(prior_revision, before));
        }
        changes.push(PreferenceChange { at, revision: applied_revision, saved: after, prior_revision });
    }
    match changes.last() {
        Some(last) if last.revision == current.revision => {}
        Some(last) => changes.push(PreferenceChange { at: current.at.max(last.at), ..current }),
        None if current.at == Timestamp::MIN => changes.push(current),
        None => changes.extend([at_first(None, None), current]),
    }
    changes
}

/// The directory that a hook's journals go into.
fn journal_place(aim: &Aim, places: &Places) -> Option<PathBuf> {
    let here = |path: &Path| places.home.rebase(path).map(|path| real(&path));
    match aim {
        Aim::Directory(path) | Aim::Root(path) => here(path),
        Aim::RuntimeRoot(root) => Some(here(root)?.join("context-delivery")),
        Aim::Default => places.root().map(Root::context_delivery),
    }
}

/// Who LoopX runs as: the root's owner, whoever is looking at it.
fn owner_of(root: &Root) -> u32 {
    root.path.metadata().map_or_else(|_| fs::current_user(), |metadata| Access::of(&metadata).owner)
}
