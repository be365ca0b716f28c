//! Reads what LoopX keeps in each goal's directory: its event log and its Turn journals.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::areas::entries_unless_linked;
use super::cache::{Cache, CacheKind};
use super::growing::{Bookmark, Change};
use crate::fs::{self, Stamp};
use crate::lines::Line;
use crate::loopx::capture::{FileRef, Packet, Problem, ProblemKind};
use crate::loopx::turns::{EVENT_LOG, EventLog, Process, RUN_INDEX, TurnJournal, TurnStatus, is_turn_journal};
use crate::model::{Facts, Location, Run, Trace};

/// The longest that LoopX may take from looking at a goal to saving its decision.
const SAVING: SignedDuration = SignedDuration::from_mins(5);

/// The change times of a Turn's journal and of its decision.
type Version = (i64, Option<i64>);

#[derive(Debug, Default)]
pub(super) struct Goals {
    /// With how many broken lines each has.
    logs: HashMap<Arc<Path>, (Bookmark, usize)>,
    journals: HashMap<Arc<Path>, Version>,
    /// The journals that are in progress, with what was last seen of their processes.
    unfinished: BTreeMap<Arc<Path>, Process>,
    problems: BTreeMap<Arc<Path>, Problem>,
}

/// What a look at one log found.
struct LogChange {
    change: Change,
    bookmark: Bookmark,
    /// Only the rows that are new to the facts, but all its broken lines.
    log: EventLog,
    problem: Option<fs::Problem>,
}

impl Goals {
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.values()
    }

    /// Reads all of `goals`, and drops whatever was in any other.
    pub fn read_all(&mut self, goals: &[Arc<Path>], cache: &Cache, since: Timestamp, facts: &mut Facts) {
        self.problems.clear();
        let mut journals: Vec<_> = self.journals.keys().cloned().collect();
        let mut logs: Vec<_> = self.logs.keys().cloned().collect();
        for goal in goals {
            journals.extend(self.list_journals(goal));
            logs.extend(logs_of(goal));
        }
        self.read_journals(journals, cache, since, facts);
        self.read_logs(logs, cache, since, facts);
    }

    /// Reads what a change at `path`, inside the directory `goal`, may have touched.
    pub fn refresh(&mut self, goal: &Path, path: &Path, cache: &Cache, since: Timestamp, facts: &mut Facts) {
        let turns = goal.join("turns");
        let journal = turns.join(path.file_name().unwrap_or_default());
        if path.starts_with(&turns) && is_turn_journal(&journal) {
            self.read_journals(vec![journal.into()], cache, since, facts);
        } else if turns.join("decisions").starts_with(path) {
            let mut journals = self.list_journals(goal);
            journals.extend(self.journals.keys().filter(|known| known.starts_with(&turns)).cloned());
            self.read_journals(journals, cache, since, facts);
        }
        self.read_logs(logs_of(goal).filter(|log| log.starts_with(path)).collect(), cache, since, facts);
    }

    pub fn has_live_process(&self) -> bool {
        self.unfinished.values().any(|process| *process == Process::Alive)
    }

    /// Looks again at the Turns that are in progress.
    pub fn check_processes(&mut self, cache: &Cache, since: Timestamp, facts: &mut Facts) {
        self.read_journals(self.unfinished.keys().cloned().collect(), cache, since, facts);
    }

    pub fn forget_before(&mut self, since: Timestamp, facts: &mut Facts) {
        facts.forget_rows_before(since);
        for (journal, _) in
            self.journals.extract_if(|it, _| !self.unfinished.contains_key(it) && super::modified(it) < since)
        {
            facts.set_run(&journal, None);
        }
    }

    fn list_journals(&mut self, goal: &Path) -> Vec<Arc<Path>> {
        let directory: Arc<Path> = goal.join("turns").into();
        self.problems.remove(&directory);
        match turn_journals(&directory) {
            Ok(journals) => journals,
            Err(problem) => {
                self.problems.insert(directory, problem);
                Vec::new()
            }
        }
    }

    fn read_journals(&mut self, mut paths: Vec<Arc<Path>>, cache: &Cache, since: Timestamp, facts: &mut Facts) {
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        paths.dedup();
        let read = |path: Arc<Path>| {
            let known = self.journals.get(&path);
            let own = match fs::list::metadata(&path) {
                Ok(None) => return known.is_some().then_some((path, None)),
                // Reading it fails too, and says why.
                Err(_) => Stamp::default(),
                Ok(Some(metadata)) => Stamp::of(&metadata),
            };
            if known.is_none() && own != Stamp::default() && own.modified() < since {
                return None;
            }
            let decision = Stamp::at(&TurnJournal::decision_of(&path));
            let version = (own.changed_ns, decision.map(|stamp| stamp.changed_ns));
            let has_same_process = || self.unfinished.get(&path).is_none_or(|seen| *seen == process_of(&path, own));
            if known == Some(&version) && has_same_process() {
                return None;
            }
            let trace = trace_of(&path, read_journal(&path, version, cache), own, decision);
            Some((path, Some((version, trace))))
        };
        for (path, found) in paths.into_par_iter().filter_map(read).collect::<Vec<_>>() {
            let (version, trace) = found.unzip();
            match trace.as_ref().and_then(|trace| trace.run.as_ref()?.process) {
                Some(process) => self.unfinished.insert(path.clone(), process),
                None => self.unfinished.remove(&path),
            };
            facts.set_run(&path, trace);
            match version {
                Some(version) => self.journals.insert(path, version),
                None => self.journals.remove(&path),
            };
        }
    }

    fn read_logs(&mut self, mut paths: Vec<Arc<Path>>, cache: &Cache, since: Timestamp, facts: &mut Facts) {
        paths.sort_unstable();
        paths.dedup();
        let found: Vec<_> = paths.par_iter().map(|path| read_log(path, self.logs.get(path), cache, since)).collect();
        let mut has_old_rows = false;
        for (path, found) in paths.into_iter().zip(found) {
            self.problems.remove(&path);
            if self.logs.remove(&path).is_some() && found.as_ref().is_none_or(|it| it.change == Change::Rewritten) {
                facts.remove_rows_of(&path);
            }
            let Some(LogChange { bookmark, log, problem, .. }) = found else { continue };
            has_old_rows |= log.rows.iter().any(|row| row.at < since);
            facts.add_rows(&path, &log.rows);
            let broken = (log.broken_lines > 0).then_some(ProblemKind::BrokenLines(log.broken_lines));
            self.problems.extend(problem.map(ProblemKind::from).or(broken).map(|kind| (path.clone(), kind.at(&path))));
            self.logs.insert(path, (bookmark, log.broken_lines));
        }
        if has_old_rows {
            facts.forget_rows_before(since);
        }
    }
}

fn logs_of(goal: &Path) -> impl Iterator<Item = Arc<Path>> {
    [EVENT_LOG, RUN_INDEX].into_iter().map(|log| goal.join(log).into())
}

/// Of a Turn whose journal was in progress when it had the stamp `read`.
fn process_of(journal: &Path, read: Stamp) -> Process {
    let process = TurnJournal::process_of(journal);
    // It may have ended well since we read its journal.
    let has_moved_on = Stamp::at(journal).is_some_and(|now| now != read);
    if has_moved_on { Process::Alive } else { process }
}

/// The journals in a goal's `turns` directory.
pub(super) fn turn_journals(directory: &Path) -> Result<Vec<Arc<Path>>, Problem> {
    let paths = entries_unless_linked(directory)?.into_iter().map(|it| it.path());
    Ok(paths.filter(|path| is_turn_journal(path)).map(Arc::from).collect())
}

/// `None` if there is no such log.
fn read_log(path: &Path, known: Option<&(Bookmark, usize)>, cache: &Cache, since: Timestamp) -> Option<LogChange> {
    let stamp = fs::list::metadata(path).transpose()?.map(|metadata| Stamp::of(&metadata));
    let recent = if known.is_none() { cache.get_recent(path, since) } else { None };
    let mut is_trimmed = recent.is_some();
    let (mut bookmark, mut log) = match known {
        Some(&(bookmark, broken_lines)) => (bookmark, EventLog { broken_lines, ..EventLog::default() }),
        None => recent.or_else(|| cache.get(CacheKind::Log, path)).unwrap_or_default(),
    };
    let change = stamp.map_or(Change::Rewritten, |stamp| bookmark.change(path, stamp));
    if change == Change::Rewritten {
        (bookmark, log, is_trimmed) = Default::default();
    }
    let (has_more, mut problem) = (change != Change::Nothing, None);
    if has_more {
        let add_line = if path.ends_with(RUN_INDEX) { EventLog::add_run } else { EventLog::add_event };
        let add = |line: &Line<'_>| {
            add_line(&mut log, line);
            Ok(())
        };
        problem = bookmark.read_on(path, add).err();
    }
    if known.is_none() && problem.is_none() {
        if has_more && !is_trimmed {
            cache.put(CacheKind::Log, path, &(bookmark, &log));
        }
        let has_shrunk = since > Timestamp::MIN && log.forget_settled_before(since);
        if has_shrunk || (has_more && is_trimmed) {
            cache.put_recent(path, since, &(bookmark, &log));
        }
    }
    Some(LogChange { change, bookmark, log, problem })
}

fn read_journal(path: &Path, version: Version, cache: &Cache) -> Result<TurnJournal, Problem> {
    if let Some((stored, journal)) = cache.get::<(Version, TurnJournal)>(CacheKind::Log, path)
        && stored == version
    {
        return Ok(journal);
    }
    let journal = TurnJournal::read(path).map_err(|kind| kind.at(path))?;
    if journal.reason.is_none() {
        cache.put(CacheKind::Log, path, &(version, &journal));
    }
    Ok(journal)
}

fn trace_of(path: &Path, journal: Result<TurnJournal, Problem>, own: Stamp, decision: Option<Stamp>) -> Trace {
    let mut location = Location::of_file(path);
    let goal_id = path.ancestors().nth(2).and_then(Path::file_name).map(|goal| (*goal.to_string_lossy()).into());
    let mut ids = Packet { goal_id, ..Packet::default() };
    // A recorded digest with no file beside it is for `verify` to report.
    let mut has_decision = decision.is_some();
    if let Ok(journal) = &journal {
        ids.clone_from(&journal.ids);
        has_decision |= journal.decision_hash.is_some();
        if journal.envelope_bytes.is_some() {
            location.pointer = TurnJournal::envelope();
        }
    }
    // The decision is saved as the Turn begins.
    let times = ids.observed_at.zip(decision.map(|stamp| stamp.modified()));
    let has_new_times = times.is_some_and(|(began, saved)| saved.duration_since(began) > SAVING);
    let decision = has_decision.then(|| FileRef::found(&TurnJournal::decision_of(path), decision.map(|it| it.size)));
    let is_unfinished = journal.as_ref().is_ok_and(|journal| journal.status() == Some(TurnStatus::InProgress));
    let process = is_unfinished.then(|| process_of(path, own));
    let written = if has_new_times { None } else { Some(own.modified()) };
    let run = Run { journal, decision, written, process };
    Trace { location, at: ids.observed_at.unwrap_or(own.modified()), ids, run: Some(run.into()) }
}
