//! Reads the places, and afterwards only what changes in them.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::{Either, Itertools};
use rayon::prelude::*;

use super::areas::{Area, Item};
use super::chain::{Explain, Surroundings};
use super::entry::Site;
use super::ledger::Ledger;
use super::memo::Memo;
use super::roster::Roster;
use super::shelf::{Kind, Shelf};
use super::transcript::Transcripts;
use super::turns::Turns;
use super::verify::{self, Check};
use super::visit::{Found, Visit};
use super::{Delivery, Problem, Progress, SessionKey, Setting, Timeline};
use crate::fs::Stamp;
use crate::history::History;
use crate::hosts::codex;
use crate::loopx::journal::SessionDirectory;
use crate::loopx::root::Places;

/// The first picture of a large home holds this many captures, and each next one eight times more.
const FIRST_BATCH: usize = 128;

pub struct Scanner {
    setting: Arc<Setting>,
    explain: Explain,
    shelf: Shelf,
    memo: Memo,
    has_loaded: bool,
    ledger: Ledger,
    roster: Roster,
    directories: HashMap<Arc<Path>, Arc<SessionDirectory>>,
    transcripts: Transcripts,
    turns: Turns,
    problems: Vec<Problem>,
    journal_changes: Vec<JournalChange>,
}

/// What one refresh found.
#[derive(Clone, Debug)]
pub struct Update {
    pub timeline: Arc<Timeline>,
    /// Rows that are new or read differently now, oldest first.
    pub changed: Vec<Arc<Delivery>>,
    pub journals: Vec<JournalChange>,
    /// The roots, the preference or the hooks changed.
    pub is_setting_changed: bool,
}

/// A session's directory, as it was and as it is.
#[derive(Clone, Debug)]
pub struct JournalChange {
    pub session: SessionKey,
    pub before: Option<Arc<SessionDirectory>>,
    pub after: Option<Arc<SessionDirectory>>,
}

type Items = Vec<(usize, Item)>;

impl Scanner {
    /// Reads nothing large: call [`load`](Self::load) next.
    pub fn new(places: Places, explain: Explain) -> Self {
        Self {
            setting: Setting::read(places).into(),
            explain,
            shelf: Shelf::default(),
            memo: Memo::default(),
            has_loaded: false,
            ledger: Ledger::default(),
            roster: Roster::default(),
            directories: HashMap::default(),
            transcripts: Transcripts::default(),
            turns: Turns::default(),
            problems: Vec::new(),
            journal_changes: Vec::new(),
        }
    }

    /// Has it remember what it reads and what journals say, and start from what is remembered.
    pub fn with_history(self, history: History) -> Self {
        Self { shelf: Shelf::new(history, &self.setting), ..self }
    }

    pub fn history(&self) -> &History {
        self.shelf.history()
    }

    pub fn places(&self) -> &Places {
        &self.setting.places
    }

    /// The directories whose changes matter, each to be watched recursively. Some may not exist.
    pub fn watched(&self) -> Vec<PathBuf> {
        let roots = self.places().roots.iter().flat_map(|root| [root.path.join("goals"), root.path.join("machine")]);
        let areas = self.setting.areas.iter().map(|area| area.path.clone());
        areas.chain(roots).chain(self.places().codex_home.iter().flat_map(|home| codex::directories(home))).collect()
    }

    /// Reads everything.
    pub fn load(&mut self) -> Arc<Timeline> {
        let (surveyed, ()) = rayon::join(|| survey(&self.setting), || self.shelf.open(Kind::Capture));
        self.problems = surveyed.1;
        self.read_everything(surveyed.0).timeline
    }

    /// Like [`load`](Self::load), but shows the newest captures first. `show` may give up on the rest.
    pub fn load_gradually(&mut self, mut show: impl FnMut(Arc<Timeline>) -> ControlFlow<()>) -> Option<Arc<Timeline>> {
        let (mut captures, sessions): (Items, Items) =
            self.survey().into_iter().partition(|(_, item)| matches!(item, Item::Capture { .. }));
        let (total, mut batch) = (captures.len(), FIRST_BATCH);
        if total > batch {
            captures.par_sort_by_cached_key(|(_, item)| {
                item.path().symlink_metadata().map_or(0, |it| Stamp::of(&it).modified_ns)
            });
            self.read_items(sessions.clone());
        }
        while captures.len() > batch {
            self.read_items(captures.split_off(captures.len() - batch));
            let progress = Progress { read: total - captures.len(), captures: total };
            show(self.settle(Some(progress)).timeline).continue_value()?;
            batch *= 8;
        }
        self.roster.restate(|_| true);
        captures.extend(sessions);
        Some(self.read_everything(captures).timeline)
    }

    /// Looks again at what `paths` may have changed. Its work depends on them, not on the home's size.
    pub fn refresh(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Update {
        let paths: Vec<_> = paths.into_iter().collect();
        let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        let whole = self.watched();
        if paths
            .iter()
            .any(|path| whole.iter().any(|watched| watched.starts_with(path) && !watched.ends_with("machine")))
        {
            return self.rescan();
        }
        let mut items = Items::new();
        let mut elsewhere = Vec::new();
        for path in paths {
            match self.area_holding(path) {
                Some(at) => items.extend(self.setting.areas[at].items_at(path).into_iter().map(|item| (at, item))),
                None => elsewhere.push(path),
            }
        }
        self.read_items(items.into_iter().unique().collect());
        elsewhere.retain(|path| !self.turns.refresh(path, &self.setting, &self.shelf, &mut self.ledger));
        elsewhere.retain(|path| !self.transcripts.note(path, &self.setting));
        self.transcripts.read_due(&self.setting, &self.shelf, &mut self.ledger, &mut self.roster);
        let setting = (!elsewhere.is_empty()).then(|| Setting::read(self.places().find_again()));
        match setting.filter(|setting| *setting != *self.setting) {
            Some(setting) if setting.areas != self.setting.areas || setting.places != *self.places() => self.rescan(),
            Some(setting) => {
                self.adopt(setting);
                Update { is_setting_changed: true, ..self.settle(None) }
            }
            None => self.settle(None),
        }
    }

    /// Looks at everything again, as after lost events. Unchanged files cost one `lstat` each.
    pub fn rescan(&mut self) -> Update {
        let setting = Setting::read(self.places().find_again());
        let is_setting_changed = setting != *self.setting;
        if setting.identities != self.setting.identities {
            // Another root at the same path has nothing to do with what we knew.
            *self = Self::new(setting.places, self.explain).with_history(self.history().clone());
        } else if is_setting_changed {
            self.adopt(setting);
        }
        let mut items = self.survey();
        let sessions =
            self.directories.keys().filter_map(|path| Some((self.area_holding(path)?, Item::Session(path.clone()))));
        items.extend(sessions.filter(|(_, item)| item.path().symlink_metadata().is_err()));
        Update { is_setting_changed, ..self.read_everything(items) }
    }

    /// Checks every digest of the responses and journals whose paths pass `wanted`.
    pub fn verify(&mut self, timeline: &Timeline, wanted: impl Fn(&Path) -> bool + Sync) -> Vec<Check> {
        let proofs = self.shelf.memo(Kind::Proof);
        let checks = verify::everything(timeline, &proofs, &wanted);
        self.shelf.save_memo(Kind::Proof, &proofs);
        checks
    }

    /// For a process that is about to end: freeing every row one by one takes a tenth of a warm scan.
    pub fn abandon(self) {
        std::mem::forget((self.ledger, self.roster, self.transcripts, self.turns));
    }

    fn adopt(&mut self, setting: Setting) {
        self.setting = setting.into();
        // A bound response is explained by its neighbours, not by today's settings.
        self.roster.restate(|row| !row.bound);
    }

    fn survey(&mut self) -> Items {
        let items;
        (items, self.problems) = survey(&self.setting);
        items
    }

    fn read_everything(&mut self, items: Items) -> Update {
        let is_first = !std::mem::replace(&mut self.has_loaded, true);
        if !is_first {
            let surveyed: HashSet<_> = items.iter().map(|(_, item)| item.path().as_os_str()).collect();
            self.visit_named(
                self.ledger.directories().filter(|path| !surveyed.contains(path.as_os_str())).cloned().collect(),
            );
        }
        self.read_items(items);
        if is_first {
            self.recall();
            self.shelf.free(Kind::Capture, |path| self.setting.areas.iter().any(|area| path.starts_with(&area.path)));
        }
        self.turns.read_all(&self.setting, &self.shelf, &mut self.ledger);
        self.turns.save(&mut self.shelf);
        self.transcripts.note_all(&self.setting);
        self.transcripts.read_due(&self.setting, &self.shelf, &mut self.ledger, &mut self.roster);
        self.transcripts.save(&mut self.shelf);
        let update = self.settle(None);
        self.shelf.tidy_memo(Kind::Comparison, &self.memo);
        [Kind::Capture, Kind::Memory].into_iter().for_each(|kind| self.shelf.free(kind, |_| true));
        update
    }

    /// Brings back the rows of captures that only the history still knows.
    fn recall(&mut self) {
        self.memo = self.shelf.memo(Kind::Comparison);
        let is_pruned = |path: &Path| {
            self.ledger.get(&path.to_string_lossy()).is_none_or(|entry| entry.capture.is_none())
                && self.setting.areas.iter().any(|area| path.starts_with(&area.path))
        };
        for (path, capture) in self.shelf.pruned(is_pruned) {
            let site = self.area_holding(&path).map_or(Site::Chosen, |at| self.setting.areas[at].site);
            self.ledger.set_capture(&path, site, Some(capture), None);
            self.shelf.memory(&path).into_iter().for_each(|record| self.ledger.remember(&path, record));
        }
    }

    /// The innermost area that `path` lies in.
    fn area_holding(&self, path: &Path) -> Option<usize> {
        let holding = self.setting.areas.iter().enumerate().filter(|(_, area)| path.starts_with(&area.path));
        holding.max_by_key(|(_, area)| area.path.as_os_str().len()).map(|(at, _)| at)
    }

    fn read_items(&mut self, items: Items) {
        let (visits, sessions): (Vec<_>, Vec<_>) = items.into_iter().partition_map(|(area, item)| match item {
            Item::Capture { path, holder, is_directory } => {
                Either::Left(Visit { path, holder, is_directory, area: Some(area) })
            }
            Item::Session(path) => Either::Right((area, path)),
        });
        self.visit(visits);
        let read = |(area, path): (usize, Arc<Path>)| {
            let Area { home, owner, .. } = &self.setting.areas[area];
            let directory = SessionDirectory::read(&path, home, *owner);
            (path, directory.map(Arc::new))
        };
        let directories: Vec<_> = sessions.into_par_iter().map(read).collect();
        directories.into_iter().for_each(|(path, directory)| self.set_directory(path, directory));
    }

    fn set_directory(&mut self, path: Arc<Path>, after: Option<Arc<SessionDirectory>>) {
        if self.directories.get(&path) == after.as_ref() {
            return;
        }
        let before = self.directories.remove(&path);
        let Some(session) = after.as_ref().or(before.as_ref()).map(|directory| directory.digest()) else { return };
        // A directory that sessions share passes from one to the next.
        if let Some(former) = before.as_ref().map(|directory| directory.digest()).filter(|former| *former != session) {
            self.roster.set_directory(former, &path, None);
        }
        self.roster.set_directory(session, &path, after.clone());
        if let Some(directory) = &after {
            self.ledger.hear_journal(directory);
            self.transcripts.note_session(session);
            self.directories.insert(path, directory.clone());
        }
        self.journal_changes.push(JournalChange { session, before, after });
    }

    fn visit_named(&mut self, paths: Vec<Arc<Path>>) {
        let visits = paths.into_iter().map(|path| Visit {
            area: self.area_holding(&path),
            path,
            holder: None,
            is_directory: false,
        });
        self.visit(visits.collect());
    }

    fn visit(&mut self, visits: Vec<Visit>) {
        let area = |visit: &Visit| visit.area.map(|at| &self.setting.areas[at]);
        let look = |visit: Visit| {
            let home = area(&visit).map_or(&self.setting.places.home, |area| &area.home);
            let found = visit.look(home, &self.ledger, &self.shelf)?;
            Some((area(&visit).map_or(Site::Chosen, |area| area.site), visit, found))
        };
        let changes: Vec<_> = visits.into_par_iter().filter_map(look).collect();
        for (site, Visit { path, holder, .. }, Found { capture, is_new, memory }) in changes {
            memory.into_iter().for_each(|record| self.ledger.remember(&path, record));
            self.ledger.set_capture(&path, site, capture, holder);
            if is_new {
                self.ledger.mark_unsaved(&path);
            }
        }
    }

    /// Turns what was read into rows and sessions.
    fn settle(&mut self, progress: Option<Progress>) -> Update {
        while let Some(named) = Some(self.ledger.unvisited()).filter(|named| progress.is_none() && !named.is_empty()) {
            self.visit_named(named);
        }
        self.ledger.link_unnamed_bases();
        let explain = progress.is_none().then_some(self.explain);
        let around = Surroundings { explain, setting: &self.setting, memo: &self.memo };
        let mut changed = self.roster.settle(self.ledger.take_rows(), around);
        changed.sort_by_key(|row| (row.at, row.written_ns));
        if progress.is_none() {
            let [captures, memories] = self.ledger.take_unsaved();
            self.shelf.save_memories(memories);
            self.shelf.save_captures(captures);
            self.shelf.save_memo(Kind::Comparison, &self.memo);
        }
        let timeline = Timeline {
            setting: self.setting.clone(),
            sessions: self.roster.sessions(),
            unattributed: self.roster.unattributed(),
            progress,
            problems: self
                .problems
                .iter()
                .chain(self.turns.problems())
                .chain(&self.setting.problems)
                .cloned()
                .collect(),
        };
        Update {
            timeline: timeline.into(),
            changed,
            journals: std::mem::take(&mut self.journal_changes),
            is_setting_changed: false,
        }
    }
}

/// Everything in the areas, and the areas that cannot be listed.
fn survey(setting: &Setting) -> (Items, Vec<Problem>) {
    let surveys = setting.areas.iter().enumerate().map(|(at, area)| Ok((at, area.survey()?)));
    let (found, problems): (Vec<_>, _) = surveys.partition_result();
    (found.into_iter().flat_map(|(at, items)| items.into_iter().map(move |item| (at, item))).collect(), problems)
}
