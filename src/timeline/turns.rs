//! Turns that left no capture: receipts in a goal's event log, and Turn journals.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::call::record_pointer;
use super::ledger::Ledger;
use super::shelf::{Kind, Shelf};
use super::transcript::Extent;
use super::{FileRef, Location, Name, Problem, Setting};
use crate::digest::ValueDigest;
use crate::fs::Stamp;
use crate::loopx::capture::{Packet, ProblemKind};
use crate::loopx::turns::{self, EVENT_LOG, Receipts, TurnJournal};

/// Under retention, a receipt older than this has probably just outlived its capture.
const RETAINED_SECONDS: i64 = 24 * 3600;

#[derive(Clone, Debug)]
pub struct Trace {
    /// The receipt, or the envelope inside the Turn journal.
    pub location: Location,
    pub at: Timestamp,
    pub ids: Packet,
    /// `None` for a receipt.
    pub turn: Option<Turn>,
    pub problem: Option<Problem>,
}

/// What the journal of one `loopx turn run-once` says.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Turn {
    pub status: Option<Name>,
    pub result_kind: Option<Name>,
    pub failed_phase: Option<Name>,
    pub envelope_bytes: Option<u64>,
    #[serde(skip)]
    pub decision: Option<FileRef>,
    pub decision_hash: Option<ValueDigest>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Log {
    extent: Option<Extent>,
    receipts: Receipts,
    /// How many of its receipts the ledger has been offered.
    #[serde(skip)]
    filed: usize,
    #[serde(skip)]
    is_unsaved: bool,
}

/// The change times of a Turn's journal and of its decision.
type Version = (i64, Option<i64>);

#[derive(Debug, Default)]
pub(super) struct Turns {
    logs: HashMap<Arc<Path>, Log>,
    journals: HashMap<PathBuf, Version>,
    problems: BTreeMap<Arc<Path>, Problem>,
}

impl Turns {
    /// Reads what changed at `path`. Returns false if that is not inside a goal's directory.
    pub fn refresh(&mut self, path: &Path, setting: &Setting, shelf: &Shelf, ledger: &mut Ledger) -> bool {
        let goal_of = |goals: PathBuf| Some(goals.join(path.strip_prefix(&goals).ok()?.iter().next()?));
        let Some(goal) = setting.places.roots.iter().find_map(|root| goal_of(root.path.join("goals"))) else {
            return false;
        };
        let journal = goal.join("turns").join(path.file_name().unwrap_or_default());
        if turns::is_turn_journal(&journal) && path.starts_with(goal.join("turns")) {
            self.read_journals(vec![journal], shelf, ledger);
        } else if goal.join("turns").starts_with(path) {
            self.read_journals(turns::turn_journals(&goal), shelf, ledger);
        }
        if goal.join(EVENT_LOG).starts_with(path) {
            self.read_logs(vec![goal.join(EVENT_LOG)], setting, shelf, ledger);
        }
        true
    }

    pub fn read_all(&mut self, setting: &Setting, shelf: &Shelf, ledger: &mut Ledger) {
        let goals: Vec<_> = setting.places.roots.iter().flat_map(|root| turns::goal_directories(&root.path)).collect();
        let gone = self.journals.keys().filter(|path| !path.exists()).cloned();
        self.read_journals(
            goals.iter().flat_map(|goal| turns::turn_journals(goal)).chain(gone).collect(),
            shelf,
            ledger,
        );
        self.read_logs(goals.iter().map(|goal| goal.join(EVENT_LOG)).collect(), setting, shelf, ledger);
    }

    fn read_journals(&mut self, paths: Vec<PathBuf>, shelf: &Shelf, ledger: &mut Ledger) {
        let stamp = |path: &Path| path.symlink_metadata().ok().map(|metadata| Stamp::of(&metadata));
        let read = |path: PathBuf| {
            let (Some(own), decision) = (stamp(&path), stamp(&TurnJournal::decision_of(&path))) else {
                return Some((path, None));
            };
            let version = (own.changed_ns, decision.map(|stamp| stamp.changed_ns));
            if self.journals.get(&path) == Some(&version) {
                return None;
            }
            let cached = shelf.get::<(Version, TurnJournal)>(Kind::Turn, &path).filter(|(known, _)| *known == version);
            let is_new = cached.is_none();
            let journal = cached.map_or_else(|| TurnJournal::read(&path), |(_, journal)| Ok(journal));
            let trace = trace_of(&path, &journal, own, decision);
            Some((path, Some((version, trace, journal.ok().filter(|_| is_new)))))
        };
        let mut unsaved = Vec::new();
        for (path, found) in paths.into_par_iter().filter_map(read).collect::<Vec<_>>() {
            let Some((version, trace, new)) = found else {
                self.journals.remove(&path);
                ledger.set_turn(&path, None);
                continue;
            };
            ledger.set_turn(&path, Some(trace));
            self.journals.insert(path.clone(), version);
            unsaved.extend(new.map(|journal| (path, (version, journal))));
        }
        shelf.put(Kind::Turn, unsaved.iter().map(|(path, row)| (path.as_path(), row)).collect());
    }

    fn read_logs(&mut self, paths: Vec<PathBuf>, setting: &Setting, shelf: &Shelf, ledger: &mut Ledger) {
        let taken: Vec<_> =
            paths.into_iter().map(|path| (self.logs.remove(path.as_path()), Arc::<Path>::from(path))).collect();
        let read = |(log, path): (Option<Log>, Arc<Path>)| {
            let mut log = log.or_else(|| shelf.get(Kind::Log, &path)).unwrap_or_default();
            let failure = log.catch_up(&path).err();
            let broken = Some(log.receipts.broken_lines as usize).filter(|count| *count > 0);
            let damage = failure.or(broken.map(ProblemKind::BrokenLines));
            (path, log, damage)
        };
        let oldest = if setting.has_retention { Timestamp::now().as_second() - RETAINED_SECONDS } else { i64::MIN };
        for (path, mut log, damage) in taken.into_par_iter().map(read).collect::<Vec<_>>() {
            for receipt in log.receipts.rows[log.filed..].iter().filter(|receipt| receipt.at.as_second() >= oldest) {
                if !ledger.is_covered(&receipt.ids) {
                    let location = Location { path: path.clone(), pointer: record_pointer(receipt.record) };
                    ledger.add_receipt(Trace {
                        location,
                        at: receipt.at,
                        ids: receipt.ids.clone(),
                        turn: None,
                        problem: None,
                    });
                }
            }
            log.filed = log.receipts.rows.len();
            self.problems.remove(&path);
            self.problems.extend(damage.map(|damage| (path.clone(), damage.at(&path))));
            self.logs.insert(path, log);
        }
    }

    pub fn save(&mut self, shelf: &mut Shelf) {
        let unsaved = self
            .logs
            .iter_mut()
            .filter_map(|(path, log)| std::mem::take(&mut log.is_unsaved).then_some((&**path, &*log)));
        shelf.put(Kind::Log, unsaved.collect());
        shelf.release(Kind::Log, |path| !self.logs.contains_key(path));
        shelf.release(Kind::Turn, |path| !self.journals.contains_key(path));
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.values()
    }
}

impl Log {
    fn catch_up(&mut self, path: &Path) -> Result<(), ProblemKind> {
        let Ok(stamp) = path.symlink_metadata().map(|metadata| Stamp::of(&metadata)) else {
            *self = Self::default();
            return Ok(());
        };
        match self.extent {
            Some(extent) if extent.is_current(stamp) => return Ok(()),
            Some(extent) if extent.has_only_grown(path, stamp) => {}
            _ => *self = Self::default(),
        }
        let more = Receipts::read(path, self.receipts.next)?;
        self.receipts.rows.extend(more.rows);
        self.receipts.broken_lines += more.broken_lines;
        self.receipts.next = more.next;
        (self.extent, self.is_unsaved) = (Some(Extent::of(path, stamp)), true);
        Ok(())
    }
}

fn trace_of(path: &Path, journal: &Result<TurnJournal, ProblemKind>, own: Stamp, decision: Option<Stamp>) -> Trace {
    let whole = Location { path: path.into(), pointer: Default::default() };
    let decision = decision.map(|stamp| FileRef::found(&TurnJournal::decision_of(path), Some(stamp.size)));
    let journal = match journal {
        Ok(journal) => journal.clone(),
        Err(damage) => {
            let goal_id =
                path.ancestors().nth(2).and_then(Path::file_name).map(|goal| (*goal.to_string_lossy()).into());
            let (ids, turn) = (Packet { goal_id, ..Packet::default() }, Some(Turn { decision, ..Turn::default() }));
            return Trace { location: whole, at: own.modified(), ids, turn, problem: Some(damage.clone().at(path)) };
        }
    };
    let TurnJournal { ids, status, result_kind, failed_phase, envelope_bytes, decision_hash } = journal;
    // A recorded digest with no file beside it is for `verify` to report.
    let decision = decision.or_else(|| decision_hash.map(|_| FileRef::found(&TurnJournal::decision_of(path), None)));
    Trace {
        location: if envelope_bytes.is_some() { Location { pointer: TurnJournal::envelope(), ..whole } } else { whole },
        at: ids.observed_at.unwrap_or(own.modified()),
        ids,
        turn: Some(Turn { status, result_kind, failed_phase, envelope_bytes, decision, decision_hash }),
        problem: None,
    }
}
