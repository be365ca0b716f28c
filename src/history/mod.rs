//! What we remember between runs, in one SQLite file: ids, digests, sizes and times, never capture text.
//!
//! It is a shelf of keyed rows per root. Nothing depends on it: when it cannot be used, reads come
//! back empty, and [`History::trouble`] says why.

mod database;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use database::{Change, Database, Fault};
pub use database::{SCHEMA_VERSION, SIZE_LIMIT};

use crate::digest::FileDigest;
use crate::fs::Stamp;

/// How long another writer is waited for, the first time.
const PATIENCE: Duration = Duration::from_secs(1);

/// How many changes are held back while the file is locked.
const BACKLOG: usize = 20_000;

/// A key and its value.
pub type Row = (Vec<u8>, Vec<u8>);

/// What a row is about. At the size limit, the earlier kinds go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Proof,
    Log,
    Transcript,
    /// What a watcher announced, with the journal's versions before and after.
    Event,
    /// A capture's row and whose it was, which nothing can rebuild once LoopX has moved on.
    Capture,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Proof, Self::Log, Self::Transcript, Self::Event, Self::Capture];

    pub fn name(self) -> &'static str {
        match self {
            Self::Proof => "proof",
            Self::Log => "log",
            Self::Transcript => "transcript",
            Self::Event => "event",
            Self::Capture => "capture",
        }
    }
}

/// One directory, as opposed to another that is later unpacked at the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RootId(FileDigest);

impl RootId {
    /// `None` unless `directory` is one.
    pub fn of(directory: &Path) -> Option<Self> {
        let metadata = directory.metadata().ok().filter(|metadata| metadata.is_dir())?;
        let Stamp { device, inode, .. } = Stamp::of(&metadata);
        let born = metadata.created().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let identity = format!("{device} {inode} {} ", born.as_nanos());
        Some(Self(FileDigest::of([identity.as_bytes(), directory.as_os_str().as_encoded_bytes()].concat())))
    }
}

/// A handle on the history. Clones share one connection, which is opened at its first use.
#[derive(Clone, Debug, Default)]
pub struct History(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    place: Place,
    database: Option<Database>,
    fault: Option<Fault>,
    backlog: Vec<Change>,
}

#[derive(Debug, Default)]
enum Place {
    #[default]
    Nowhere,
    Memory,
    File(PathBuf),
}

impl History {
    /// The user's history, in the platform's data directory.
    pub fn open() -> Self {
        let homeless = || Self::of(State { fault: Some(Fault::NoHome), ..State::default() });
        crate::config::data_directory().map_or_else(homeless, |directory| Self::at(directory.join("history.sqlite")))
    }

    pub fn at(path: PathBuf) -> Self {
        Self::of(State { place: Place::File(path), ..State::default() })
    }

    /// One that ends with this process.
    pub fn temporary() -> Self {
        Self::of(State { place: Place::Memory, ..State::default() })
    }

    /// One that remembers nothing.
    pub fn off() -> Self {
        Self::default()
    }

    fn of(state: State) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// False if it is off or beyond use, so that rows need not be made for it.
    pub fn is_on(&self) -> bool {
        self.state().is_on()
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.state().path().map(Path::to_owned)
    }

    /// Why it is not being kept, and what to do about that.
    pub fn trouble(&self) -> Option<String> {
        let state = self.state();
        let fault = state.fault.as_ref()?;
        Some(state.path().map_or_else(|| fault.to_string(), |path| format!("{} {fault}", path.display())))
    }

    /// Every row of a kind, the least recently written first.
    pub fn rows(&self, root: &RootId, kind: Kind) -> Vec<Row> {
        self.latest(root, kind, usize::MAX)
    }

    /// The last `count` of [`rows`](Self::rows).
    pub fn latest(&self, root: &RootId, kind: Kind, count: usize) -> Vec<Row> {
        self.state().attempt(|database| database.latest(root, kind, count)).unwrap_or_default()
    }

    /// Adds or replaces rows, all or none. They survive a kill as soon as this returns.
    pub fn put(&self, root: &RootId, kind: Kind, rows: impl IntoIterator<Item = Row>) {
        self.write(rows.into_iter().map(|(key, value)| Change { root: *root, kind, key, value: Some(value) }));
    }

    pub fn remove(&self, root: &RootId, kind: Kind, keys: impl IntoIterator<Item = Vec<u8>>) {
        self.write(keys.into_iter().map(|key| Change { root: *root, kind, key, value: None }));
    }

    /// Also writes what was held back while the file was locked.
    fn write(&self, changes: impl Iterator<Item = Change>) {
        if !self.is_on() {
            return;
        }
        let changes: Vec<_> = changes.collect();
        let mut state = self.state();
        let mut due = std::mem::take(&mut state.backlog);
        due.extend(changes);
        if !due.is_empty() && state.attempt(|database| database.apply(&due)).is_none() && state.is_on() {
            state.backlog = due.split_off(due.len().saturating_sub(BACKLOG));
        }
    }

    /// How many rows there are of each kind, for all roots. `None` on [`trouble`](Self::trouble).
    pub fn counts(&self) -> Option<Vec<(Kind, u64)>> {
        self.state().attempt(|database| Kind::ALL.into_iter().map(|kind| Ok((kind, database.count(kind)?))).collect())
    }

    /// Forgets everything, in place, so that running watchers go on recording. A damaged file is deleted.
    pub fn clear(&self) -> Result<(), String> {
        let mut state = self.state();
        state.backlog.clear();
        state.attempt(Database::clear);
        if let (Some(Fault::Damaged), Some(path)) = (&state.fault, state.path()) {
            state.fault = database::delete(path).err();
        }
        drop(state);
        self.trouble().map_or(Ok(()), Err)
    }
}

impl State {
    fn path(&self) -> Option<&Path> {
        if let Place::File(path) = &self.place { Some(path) } else { None }
    }

    fn is_on(&self) -> bool {
        !matches!(self.place, Place::Nowhere) && matches!(self.fault, None | Some(Fault::Locked))
    }

    /// A lock is tried again, without waiting. After any other fault the file is left alone.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Database) -> Result<T, Fault>) -> Option<T> {
        if !self.is_on() {
            return None;
        }
        let patience = if self.fault.is_some() { Duration::ZERO } else { PATIENCE };
        let database = self.database.take().map_or_else(|| Database::open(self.path(), patience), Ok);
        let outcome = database.and_then(|database| work(self.database.insert(database).waiting(patience)?));
        // Reads go on under a writer's lock, so they do not show that it is over.
        self.fault = outcome.as_ref().err().cloned().or((!self.backlog.is_empty()).then_some(Fault::Locked));
        if !self.is_on() {
            self.database = None;
        }
        outcome.ok()
    }
}
