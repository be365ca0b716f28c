//! Codex's transcripts as a second witness: which to open, and how far each has been read.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::hearing::Hearing;
use super::ledger::Ledger;
use super::roster::Roster;
use super::shelf::{Kind, Shelf};
use super::{Evidence, Mark, Name, Problem, SessionKey, Setting};
use crate::digest::FileDigest;
use crate::fs::{self, Links, Stamp};
use crate::hosts::codex::{self, Cursor, Event, Interest, Reader, Rollout};
use crate::loopx::capture::ProblemKind;
use crate::loopx::capture::guard::OUTPUT_NEEDLES;
use crate::loopx::journal::directory_digest;
use crate::text::counted;

/// So many bytes before its old end must be unchanged for a longer file to count as appended to.
const SEAM: u64 = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct TranscriptState {
    pub path: Arc<Path>,
    /// The directory of its latest turn, as recorded.
    pub cwd: Option<String>,
    /// The time of the last record that we read.
    pub until: Timestamp,
    /// What stopped the reading.
    pub problem: Option<Problem>,
    pub broken_lines: usize,
    /// It ends in half a line, as it does while Codex writes it.
    pub is_unfinished: bool,
    /// What has happened since the session's last guard call.
    pub since: Vec<Mark>,
}

impl TranscriptState {
    /// Whether it shows every call up to [`until`](Self::until).
    pub fn is_sound(&self) -> bool {
        self.problem.is_none() && self.broken_lines == 0
    }

    /// What keeps it from being a whole witness, if it could be read at all.
    pub fn flaw(&self) -> Option<Evidence> {
        let text = match self.broken_lines {
            0 if self.is_unfinished => "the transcript ends in half a line; it may still be being written".to_owned(),
            0 => return None,
            count => {
                format!("the transcript has {}, so causes near there are less certain", counted(count, "broken line"))
            }
        };
        Some(Evidence::file(&self.path, text))
    }
}

/// How far a file that only grows has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Extent {
    inode: u64,
    size: u64,
    changed_ns: i64,
    seam: Option<FileDigest>,
}

impl Extent {
    pub fn of(path: &Path, stamp: Stamp) -> Self {
        Self { inode: stamp.inode, size: stamp.size, changed_ns: stamp.changed_ns, seam: seam(path, stamp.size) }
    }

    pub fn is_current(&self, stamp: Stamp) -> bool {
        (self.inode, self.size, self.changed_ns) == (stamp.inode, stamp.size, stamp.changed_ns)
    }

    pub fn has_only_grown(&self, path: &Path, stamp: Stamp) -> bool {
        self.inode == stamp.inode && self.size < stamp.size && self.seam.is_some() && self.seam == seam(path, self.size)
    }
}

fn seam(path: &Path, end: u64) -> Option<FileDigest> {
    let (mut file, _) = fs::open(path, Links::Refuse).ok()?;
    let start = file.seek(SeekFrom::Start(end.saturating_sub(SEAM))).ok()?;
    FileDigest::of_stream(file.take(end - start)).ok()
}

/// What has been taken from one rollout.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Transcript {
    extent: Option<Extent>,
    /// The time and directory on its first line, which tell whether it can concern LoopX.
    opening: Option<(Timestamp, Option<String>)>,
    cursor: Cursor,
    hearing: Hearing,
    is_unfinished: bool,
    #[serde(skip)]
    problem: Option<fs::Problem>,
    /// How many of its calls are in the ledger.
    #[serde(skip)]
    filed: usize,
    #[serde(skip)]
    is_unsaved: bool,
}

impl Transcript {
    /// Reads on, or from the start if the file was rewritten.
    fn catch_up(&mut self, path: &Path, stamp: Stamp, interest: &Interest, setting: &Setting) {
        match self.extent {
            Some(extent) if extent.is_current(stamp) && self.problem.is_none() => return,
            Some(extent) if extent.has_only_grown(path, stamp) => {}
            _ => *self = Self { opening: self.opening.take(), ..Self::default() },
        }
        (self.extent, self.is_unsaved) = (Some(Extent::of(path, stamp)), true);
        match Reader::open(path, self.cursor, interest) {
            Ok(mut reader) => {
                reader.by_ref().for_each(|record| self.hearing.hear(record, &setting.places.home));
                (self.cursor, self.is_unfinished) = (reader.cursor(), reader.is_unfinished());
                self.problem = reader.problem().cloned();
            }
            Err(problem) => self.problem = Some(problem),
        }
    }

    /// Whether a rollout that no LoopX file names can still hold guard calls.
    fn may_concern_loopx(
        &mut self,
        path: &Path,
        stamp: Stamp,
        interest: &Interest,
        setting: &Setting,
        ledger: &Ledger,
    ) -> bool {
        if self.opening.is_none() {
            let first = Reader::open(path, Cursor::default(), interest).ok().and_then(|mut reader| reader.next());
            self.opening =
                first.map(|record| (record.at, if let Event::Meta(meta) = record.event { meta.cwd } else { None }));
            self.is_unsaved = self.opening.is_some();
        }
        self.opening.as_ref().is_some_and(|(started, cwd)| {
            cwd.as_ref().is_some_and(|cwd| setting.is_in_a_project(Path::new(cwd)))
                || ledger.has_lone_receipt(*started, stamp.modified())
        })
    }

    fn state(&self, path: &Arc<Path>) -> TranscriptState {
        TranscriptState {
            path: path.clone(),
            cwd: self.hearing.cwd.clone(),
            until: self.hearing.until,
            problem: self.problem.clone().map(|problem| ProblemKind::from(problem).at(path)),
            broken_lines: self.hearing.broken_lines,
            is_unfinished: self.is_unfinished,
            since: self.hearing.since.clone(),
        }
    }
}

/// A rollout's path as bytes, since comparing paths by component is slow.
type Key = std::ffi::OsString;

#[derive(Debug)]
struct Known {
    path: Arc<Path>,
    thread: Name,
    session: SessionKey,
    /// `None` until it is first looked at.
    transcript: Option<Transcript>,
}

#[derive(Debug, Default)]
pub(super) struct Transcripts {
    known: HashMap<Key, Known>,
    by_session: HashMap<SessionKey, BTreeSet<Key>>,
    /// With whether each is still to be used. In order of name, so a reverted thread's newest comes last.
    due: BTreeMap<Key, bool>,
}

impl Transcripts {
    /// Takes note of a change at `path`. Returns false if that is not among the rollouts.
    pub fn note(&mut self, path: &Path, setting: &Setting) -> bool {
        let mut directories = setting.places.codex_home.iter().flat_map(|home| codex::directories(home));
        if !directories.any(|directory| path.starts_with(directory)) {
            return false;
        }
        let is_known = self.known.contains_key(path.as_os_str());
        match Rollout::at(path) {
            Some(rollout) if is_known && path.exists() => self.add(rollout),
            None if !path.is_dir() && path.exists() => {}
            // One that comes or goes may be another's packed or archived form.
            _ => self.note_all(setting),
        }
        true
    }

    pub fn note_all(&mut self, setting: &Setting) {
        self.due.extend(self.known.keys().map(|key| (key.clone(), false)));
        setting.places.codex_home.iter().flat_map(|home| codex::rollouts(home)).for_each(|rollout| self.add(rollout));
    }

    /// A session has come to light, so its rollouts concern LoopX after all.
    pub fn note_session(&mut self, session: SessionKey) {
        for key in self.by_session.get(&session).into_iter().flatten() {
            self.due.entry(key.clone()).or_insert(true);
        }
    }

    fn add(&mut self, Rollout { thread_id, path }: Rollout) {
        let (key, session) = (path.as_os_str().to_owned(), directory_digest(&thread_id));
        self.by_session.entry(session).or_default().insert(key.clone());
        let known = || Known { path: path.into(), thread: thread_id.into(), session, transcript: None };
        self.known.entry(key.clone()).or_insert_with(known);
        self.due.insert(key, true);
    }

    pub fn read_due(&mut self, setting: &Setting, shelf: &Shelf, ledger: &mut Ledger, roster: &mut Roster) {
        let mut due = Vec::new();
        for (key, is_used) in std::mem::take(&mut self.due) {
            let Some(known) = self.known.remove(&key) else { continue };
            if is_used {
                due.push((known.transcript.as_ref().map(|it| (it.filed, it.extent)), known));
                continue;
            }
            self.by_session.entry(known.session).or_default().remove(&key);
            if known.transcript.is_some_and(|transcript| transcript.extent.is_some()) {
                ledger.forget_transcript(&known.path);
                roster.set_transcript(known.session, &known.thread, None);
            }
        }
        if due.is_empty() {
            return;
        }
        let interest = Interest::in_outputs_with(&OUTPUT_NEEDLES).under_limit(setting.output_limit);
        due.par_iter_mut().for_each(|(_, known)| known.read(&interest, setting, shelf, ledger, roster));
        for (before, mut known) in due {
            known.file(before, ledger, roster);
            self.known.insert(known.path.as_os_str().to_owned(), known);
        }
    }

    /// Saves what changed, and drops from the history the rollouts that are gone.
    pub fn save(&mut self, shelf: &mut Shelf) {
        let transcripts = self.known.values_mut().filter_map(|known| Some((&*known.path, known.transcript.as_mut()?)));
        let unsaved = transcripts.filter(|(_, transcript)| transcript.is_unsaved && transcript.problem.is_none());
        let rows = unsaved.map(|(path, transcript)| {
            transcript.is_unsaved = false;
            (path, &*transcript)
        });
        shelf.put(Kind::Transcript, rows.collect());
        shelf.release(Kind::Transcript, |path| !path.exists());
    }
}

impl Known {
    fn read(&mut self, interest: &Interest, setting: &Setting, shelf: &Shelf, ledger: &Ledger, roster: &Roster) {
        let Ok(metadata) = self.path.symlink_metadata() else { return };
        let (path, stamp) = (&*self.path, Stamp::of(&metadata));
        let transcript = self.transcript.get_or_insert_with(|| shelf.get(Kind::Transcript, path).unwrap_or_default());
        let is_named = transcript.extent.is_some() || roster.knows(self.session) || setting.binds_thread(&self.thread);
        if is_named || transcript.may_concern_loopx(path, stamp, interest, setting, ledger) {
            transcript.catch_up(path, stamp, interest, setting);
        }
    }

    /// Enters its new calls in the ledger. `before` is how far it had been filed and read.
    fn file(&mut self, before: Option<(usize, Option<Extent>)>, ledger: &mut Ledger, roster: &mut Roster) {
        let Some(transcript) = self.transcript.as_mut().filter(|transcript| transcript.extent.is_some()) else {
            return;
        };
        if before == Some((transcript.filed, transcript.extent)) {
            return;
        }
        if before.is_some_and(|(filed, _)| filed > transcript.filed) {
            ledger.forget_transcript(&self.path);
        }
        let session = (self.session, Some(self.thread.clone()));
        transcript.hearing.calls[transcript.filed..]
            .iter()
            .for_each(|call| ledger.add_call(&self.path, &session, call));
        transcript.filed = transcript.hearing.calls.len();
        roster.set_transcript(self.session, &self.thread, Some(transcript.state(&self.path)));
    }
}
