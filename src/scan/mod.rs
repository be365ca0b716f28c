//! All reading for the model: once everything, and afterwards only what changes.

mod archive;
mod areas;
mod baselines;
mod cache;
mod call_writer;
mod captures;
mod goals;
mod growing;
mod machine;
mod packets;
mod quotes;
mod refresh;
mod saved_copies;
mod stores;
mod transcripts;
mod update;
pub(crate) mod verify;
pub(crate) mod window;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use archive::Archive;
pub(crate) use archive::history_roots;
use areas::Survey;
pub(crate) use baselines::compare;
pub(crate) use cache::Cache;
pub use captures::capture_files;
use captures::{Due, Found};
use foldhash::{HashMap, HashSet};
use goals::Goals;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
pub(crate) use packets::{printed_packet, printed_text};
pub(crate) use quotes::failure_at;
use rayon::prelude::*;
use stores::Stores;
use transcripts::{Context, Transcripts};
pub(crate) use transcripts::{read_named, read_side_transcripts};
use update::Settled;
pub use update::{JournalChange, Update};

use crate::fs::Stamp;
use crate::history::History;
use crate::loopx::journal::SessionDirectory;
use crate::loopx::root::Places;
use crate::loopx::turns::STORES;
use crate::model::{CaptureId, Facts, Join, Machine, Model, Problem, Progress, SessionKey};
use crate::text::Name;

/// The first picture of a large home holds this many captures or transcripts, and each next one eight times more.
const FIRST_BATCH: usize = 64;

/// How far the time of a file may be from the times that are written in it.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_hours(24);

pub struct Scanner {
    machine: Arc<Machine>,
    /// The directories that sessions work in, for which hooks have been read.
    workspaces: BTreeSet<PathBuf>,
    since: Timestamp,
    cache: Arc<Cache>,
    archive: Archive,
    facts: Facts,
    join: Join,
    directories: HashMap<Arc<Path>, Arc<SessionDirectory>>,
    transcripts: Transcripts,
    goals: Goals,
    stores: Stores,
    /// Areas and session directories that could not be listed.
    problems: Vec<Problem>,
    journal_changes: Vec<JournalChange>,
}

/// The epoch if it cannot be told, which only ever puts a file among the old ones for sorting.
fn modified(path: &Path) -> Timestamp {
    Stamp::at(path).map(|it| it.modified()).unwrap_or_default()
}

impl Scanner {
    /// Reads nothing large: call [`load`](Self::load) next.
    pub fn new(places: Places, history: History) -> Self {
        crate::fs::process::keep_freed_memory();
        Self {
            cache: Cache::new(&history, &places).into(),
            archive: Archive::new(history, &places),
            machine: machine::read(places, &BTreeSet::new()).into(),
            workspaces: BTreeSet::new(),
            since: Timestamp::MIN,
            facts: Facts::default(),
            join: Join::default(),
            directories: HashMap::default(),
            transcripts: Transcripts::default(),
            goals: Goals::default(),
            stores: Stores::default(),
            problems: Vec::new(),
            journal_changes: Vec::new(),
        }
    }

    /// Has it pass over what was written before `since`. A little of that is read all the same, to explain the rest.
    pub fn since(self, since: Timestamp) -> Self {
        Self { since, ..self }
    }

    /// Has it pass over what was written well before the sessions with these ids, or parts of ids, began.
    /// If one has no transcript to say when that was, nothing is passed over.
    pub fn since_start_of(mut self, ids: &[&str]) -> Self {
        self.transcripts.find(&self.machine.places);
        let mut starts = Vec::new();
        for id in ids {
            let names = self.transcripts.of_sessions_like(id);
            if names.is_empty() {
                return self;
            }
            self.read_transcripts(&names);
            starts.extend(names.iter().map(|name| self.transcripts.start_of(name)));
        }
        let earliest = starts.into_iter().min().flatten();
        let since = earliest.and_then(|start| start.checked_sub(CLOCK_MARGIN).ok());
        self.since(since.unwrap_or(Timestamp::MIN))
    }

    pub fn history(&self) -> &History {
        &self.archive.history
    }

    pub fn places(&self) -> &Places {
        &self.machine.places
    }

    /// Whether a Turn's process was alive at the last look. Its death changes no file, so look again soon.
    pub fn has_live_process(&self) -> bool {
        self.goals.has_live_process()
    }

    /// The directories whose changes matter, each to be watched recursively. Some may not exist.
    pub fn watched(&self) -> Vec<PathBuf> {
        let roots =
            self.places().roots.iter().flat_map(|root| ["goals", "machine", STORES].map(|name| root.path.join(name)));
        self.machine.areas.iter().map(|area| area.path.clone()).chain(roots).chain(self.host_directories()).collect()
    }

    fn host_directories(&self) -> impl Iterator<Item = PathBuf> {
        self.places().hosts().flat_map(|(host, home)| host.directories(home)).map(|(directory, _)| directory)
    }

    /// Reads everything.
    pub fn load(&mut self) -> Arc<Model> {
        let (survey, ()) = rayon::join(|| Survey::of(&self.machine.areas), || self.archive.open(self.since));
        self.read_everything(survey).model
    }

    /// Like [`load`](Self::load), but shows the newest files first. `show` may give up on the rest.
    pub fn load_gradually(&mut self, mut show: impl FnMut(Arc<Model>) -> ControlFlow<()>) -> Option<Arc<Model>> {
        let (mut survey, mut names) =
            rayon::join(|| Survey::of(&self.machine.areas), || self.transcripts.find(&self.machine.places));
        let (total, mut batch) = (survey.captures.len() + names.len(), FIRST_BATCH);
        if total > batch {
            survey.captures.par_sort_by_cached_key(|(id, _)| modified(id));
            self.transcripts.sort_by_age(&mut names);
            self.read_sessions(survey.sessions.clone());
        }
        while survey.captures.len() + names.len() > batch {
            // A transcript may be large, so the captures go first.
            match survey.captures.split_off(survey.captures.len().saturating_sub(batch)) {
                newest if newest.is_empty() => self.read_transcripts(&names.split_off(names.len() - batch)),
                newest => self.read_captures(newest),
            }
            self.join.update(&mut self.facts, &self.machine);
            let drafts = self.join.take_drafts();
            let progress = Some(Progress { read: total - survey.captures.len() - names.len(), files: total });
            show(self.join.publish(drafts, &mut self.facts, self.machine.clone()).with(progress, Vec::new()).into())
                .continue_value()?;
            batch *= 8;
            // The whole comes soon after a picture this large, whose join would only delay it.
            if survey.captures.len() + names.len() < 4 * batch {
                break;
            }
        }
        // The partial pictures were joined without the history or the baselines.
        self.join = Join::default();
        self.facts.change_everything();
        self.archive.open(self.since);
        Some(self.read_everything(survey).model)
    }

    /// Checks every digest of the responses and journals whose paths pass `wanted`.
    pub fn verify(&self, model: &Model, wanted: impl Fn(&Path) -> bool + Sync) -> Vec<verify::Check> {
        let checks = verify::everything(model, &self.cache, &wanted);
        self.cache.save();
        checks
    }

    /// Writes what waits for the history. A watcher calls it after a [`refresh`](Self::refresh), once it has added its events.
    pub fn commit(&mut self, model: &Model) {
        self.history().commit();
        if self.archive.was_replaced() {
            self.archive.reconcile(&model.responses().cloned().collect_vec(), &mut self.facts);
            self.history().commit();
        }
    }

    /// For a process that is about to end: freeing every response one by one takes a tenth of a warm scan.
    pub fn abandon(self) {
        std::mem::forget((self.facts, self.join, self.transcripts));
    }

    fn read_machine(&mut self, places: Places) {
        let machine = machine::read(places, &self.workspaces);
        if machine != *self.machine {
            if machine.owner != self.machine.owner {
                self.join.redraft();
            }
            self.machine = machine.into();
        }
    }

    fn read_everything(&mut self, survey: Survey) -> Settled {
        let (mut transcripts, machine, cache) =
            (std::mem::take(&mut self.transcripts), self.machine.clone(), self.cache.clone());
        let context = Context { places: &machine.places, cache: &cache, since: self.since };
        let read_transcripts = || {
            let names = transcripts.find(context.places);
            transcripts.read(&names, context);
            transcripts.save(context.cache);
        };
        rayon::join(|| self.read_roots(survey), read_transcripts);
        transcripts.tell(&mut self.facts);
        self.transcripts = transcripts;
        let settled = self.settle();
        self.commit(&settled.model);
        self.cache.save();
        settled
    }

    fn read_roots(&mut self, survey: Survey) {
        self.problems = survey.problems;
        let (machine, cache, since) = (&*self.machine, &*self.cache, self.since);
        let due = Due::of(survey.captures, &self.facts);
        let read_goals = || {
            self.stores.read_all(machine, &mut self.facts);
            self.goals.read_all(&machine.goal_directories, cache, since, &mut self.facts);
        };
        let ((), found) = rayon::join(read_goals, || due.skip_before(since).look(machine, cache));
        self.take_in(found);
        let missing = self.archive.missing(&self.facts, &self.machine);
        self.read_captures(missing.into_iter().map(|id| (id, false)).collect());
        self.read_sessions(survey.sessions);
    }

    fn read_transcripts(&mut self, names: &[Name]) {
        let context = Context { places: &self.machine.places, cache: &self.cache, since: self.since };
        self.transcripts.read(names, context);
        self.transcripts.tell(&mut self.facts);
    }

    fn read_captures(&mut self, captures: Vec<(CaptureId, bool)>) {
        self.take_in(Due::of(captures, &self.facts).look(&self.machine, &self.cache));
    }

    fn take_in(&mut self, captures: Vec<(Found, CaptureId)>) {
        for (found, id) in captures {
            match found {
                Found::Capture(capture) => self.facts.set_capture(&id, Some(capture)),
                Found::Nothing if self.facts.capture(&id).is_none_or(|known| known.listing.is_some()) => {
                    self.archive.stand_in(&id, &self.machine, &mut self.facts);
                }
                Found::Nothing | Found::Unchanged => {}
            }
        }
    }

    fn read_sessions(&mut self, paths: Vec<Arc<Path>>) {
        let read = |path: Arc<Path>| {
            let area = self.machine.area_holding(&path);
            (area.and_then(|area| SessionDirectory::read(&path, &area.home, area.owner)).map(Arc::new), path)
        };
        for (after, path) in paths.into_iter().unique().collect_vec().into_par_iter().map(read).collect::<Vec<_>>() {
            if self.directories.get(&path) == after.as_ref() {
                continue;
            }
            let before = self.directories.remove(&path);
            let Some(session) = after.as_ref().or(before.as_ref()).map(|it| SessionKey(it.digest())) else { continue };
            self.facts.replace_directory(before.as_deref(), after.as_ref());
            if let Some(directory) = &after {
                if directory.journal_stamp.is_some() && self.archive.history.is_on() {
                    self.facts.set_discarded_for(session, directory.journal_refusal.as_ref().map(|it| it.reason));
                }
                self.directories.insert(path, directory.clone());
            }
            self.journal_changes.push(JournalChange { session, before, after });
        }
    }

    /// Joins the facts, and reads whatever the result calls for, until nothing more changes.
    fn settle(&mut self) -> Settled {
        let (mut changed, mut visited) = (Vec::new(), HashSet::default());
        loop {
            let joined = self.join.update(&mut self.facts, &self.machine);
            let mut unseen = joined.unseen_captures;
            // Each delta names the one before, and a time limit is there to end that chain.
            if self.since == Timestamp::MIN {
                unseen.extend(joined.unseen_bases);
            }
            unseen.retain(|id| visited.insert(id.clone()));
            self.archive.reconcile(&joined.changed, &mut self.facts);
            self.read_captures(unseen.into_iter().map(|id| (id, false)).collect());
            changed.extend(joined.changed);
            if !self.facts.has_changed() {
                break;
            }
        }
        let mut drafts = self.join.take_drafts();
        let known = self.workspaces.len();
        self.workspaces
            .extend(drafts.iter().filter(|it| it.uses_loopx()).filter_map(|it| Some(it.workspace()?.into())));
        if self.workspaces.len() > known {
            let areas = self.machine.areas.clone();
            self.read_machine(self.places().clone());
            if self.machine.areas != areas {
                // A workspace's own hooks keep journals in a place that we have not read.
                self.join.redraft();
                let mut settled = self.read_everything(Survey::of(&self.machine.areas));
                settled.changed.splice(..0, changed);
                return settled;
            }
        }
        drafts.par_iter_mut().for_each(|it| it.baselines = baselines::check(it, self.machine.owner, &self.cache));
        let problems = [&self.machine.problems, &self.problems, &self.transcripts.problems].into_iter().flatten();
        let problems = problems.chain(self.goals.problems()).chain(self.stores.problems()).cloned().collect();
        let model = Arc::new(self.join.publish(drafts, &mut self.facts, self.machine.clone()).with(None, problems));
        Settled { model, changed, journals: std::mem::take(&mut self.journal_changes) }
    }
}
