//! The archive of what cannot be read again: ids, digests, sizes and times, never capture text.
//!
//! Nothing depends on it. While it cannot be used, reads find only what is waiting to be written, and
//! [`History::trouble`] says why.

mod columns;
mod database;
mod events;
pub(crate) mod file;
mod format_1;
mod responses;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use database::Database;
pub(crate) use database::{SCHEMA_VERSION, SIZE_LIMIT};
pub use events::EventRow;
use file::Error;
use indexmap::IndexMap;
use jiff::Timestamp;
use parking_lot::Mutex;
pub(crate) use responses::{Remembered, RememberedFiles};

use crate::digest::FileDigest;
use crate::fs::Stamp;

/// How long another writer is waited for, the first time.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a file that failed is left alone.
const REST: Duration = Duration::from_secs(1);
/// How many rows of each table wait while the file cannot be written.
const BACKLOG_LIMIT: usize = 20_000;

/// One directory, as opposed to another that is later unpacked at the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RootId {
    identity: FileDigest,
    /// It took in the device's number, which changes with a remount.
    format_1_identity: FileDigest,
}

impl RootId {
    /// `None` unless `directory` is one.
    pub fn of(directory: &Path) -> Option<Self> {
        let metadata = directory.metadata().ok().filter(|metadata| metadata.is_dir())?;
        let Stamp { device, inode, .. } = Stamp::of(&metadata);
        let born = metadata.created().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let identity =
            [format!("{inode} {} ", born.as_nanos()).as_bytes(), directory.as_os_str().as_encoded_bytes()].concat();
        let with_device = [format!("{device} ").as_bytes(), &identity].concat();
        Some(Self { identity: FileDigest::of(identity), format_1_identity: FileDigest::of(with_device) })
    }
}

/// A handle on the history. Clones share one connection, which is opened at its first use.
#[derive(Clone, Debug, Default)]
pub struct History(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    place: Place,
    database: Option<Database>,
    error: Option<(Error, Instant)>,
    backlog: Backlog,
    /// How often the file has been found deleted or replaced.
    replacements: u64,
}

#[derive(Debug, Default)]
enum Place {
    #[default]
    Nowhere,
    Memory,
    File(PathBuf),
}

/// Rows that are yet to be written, oldest first.
#[derive(Debug, Default)]
struct Backlog {
    events: VecDeque<(RootId, EventRow)>,
    responses: IndexMap<(RootId, Arc<Path>), Remembered>,
}

impl History {
    /// The user's history, in the platform's data directory.
    pub fn open() -> Self {
        match crate::config::data_directory() {
            Some(directory) => Self::at(directory.join("history.sqlite")),
            None => Self::of(State { error: Some((Error::NoHome, Instant::now())), ..State::default() }),
        }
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

    /// For a watcher, which must remember what journals said for as long as it runs.
    pub fn or_temporary(self) -> Self {
        if self.is_on() { self } else { Self::temporary() }
    }

    fn of(state: State) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn is_on(&self) -> bool {
        !matches!(self.0.lock().place, Place::Nowhere)
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.0.lock().path().map(Path::to_owned)
    }

    /// Why it is not being kept, and what to do about that.
    pub fn trouble(&self) -> Option<String> {
        let state = self.0.lock();
        let (error, _) = state.error.as_ref()?;
        Some(state.path().map_or_else(|| error.to_string(), |path| format!("{} {error}", path.display())))
    }

    /// Changes when the file has been replaced, so that what was written before is gone.
    pub fn generation(&self) -> u64 {
        self.0.lock().replacements
    }

    /// The last `count` events of `root`, oldest first.
    pub fn events(&self, root: &RootId, count: usize) -> Vec<EventRow> {
        self.0.lock().read(root, |connection, root| events::latest(connection, root, count))
    }

    pub fn add_event(&self, root: RootId, event: EventRow) {
        self.0.lock().backlog.events.push_back((root, event));
    }

    /// The capture of each response of `root` since `since`, with its [checksum](Remembered::checksum).
    pub fn checksums(&self, root: &RootId, since: Timestamp) -> Vec<(PathBuf, i64)> {
        self.0.lock().read(root, |connection, root| responses::checksums(connection, root, since))
    }

    pub fn response(&self, root: RootId, capture: &Arc<Path>) -> Option<Remembered> {
        let mut state = self.0.lock();
        let waiting = state.backlog.responses.get(&(root, capture.clone())).cloned();
        waiting.or_else(|| state.read(&root, |connection, root| responses::get(connection, root, capture)))
    }

    pub fn add_response(&self, root: RootId, capture: Arc<Path>, response: Remembered) {
        self.0.lock().backlog.responses.insert((root, capture), response);
    }

    /// Writes what was added, all or none. It survives a kill as soon as this returns, or waits for the next call.
    pub fn commit(&self) {
        let mut state = self.0.lock();
        let mut backlog = std::mem::take(&mut state.backlog);
        let is_empty = backlog.events.is_empty() && backlog.responses.is_empty();
        if (is_empty && state.error.is_none()) || state.attempt(|database| database.write(&backlog)).is_some() {
            state.error = None;
        } else if !matches!(state.place, Place::Nowhere) {
            backlog.events.drain(..backlog.events.len().saturating_sub(BACKLOG_LIMIT));
            backlog.responses.drain(..backlog.responses.len().saturating_sub(BACKLOG_LIMIT));
            state.backlog = backlog;
        }
    }

    /// One that lives in memory must not grow for ever, and nobody will ask it about old rows.
    pub fn trim_if_temporary(&self, since: Timestamp) {
        let mut state = self.0.lock();
        if matches!(state.place, Place::Memory) {
            state.attempt(|database| database.delete_before(since));
        }
    }

    /// How many events and responses there are, for all roots. `None` on [`trouble`](Self::trouble).
    pub fn counts(&self) -> Option<(u64, u64)> {
        let query = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM responses)";
        self.0.lock().attempt(|database| Ok(database.connection.query_row(query, [], |row| row.try_into())?))
    }

    /// Forgets everything, in place, so that running watchers go on recording. A corrupt file is deleted.
    pub fn clear(&self) -> Result<(), String> {
        let mut state = self.0.lock();
        state.backlog = Backlog::default();
        state.attempt(Database::clear);
        if let (Some((Error::Corrupt, _)), Some(path)) = (&state.error, state.path()) {
            state.error = file::delete(path).err().map(|error| (error, Instant::now()));
        }
        drop(state);
        self.trouble().map_or(Ok(()), Err)
    }
}

impl State {
    fn path(&self) -> Option<&Path> {
        if let Place::File(path) = &self.place { Some(path) } else { None }
    }

    /// A failure shows in [`History::trouble`].
    fn read<T: Default>(
        &mut self,
        root: &RootId,
        query: impl FnOnce(&rusqlite::Connection, i64) -> rusqlite::Result<T>,
    ) -> T {
        let read = |database: &mut Database| match database.find_root(root)? {
            Some(root) => Ok(query(&database.connection, root)?),
            None => Ok(T::default()),
        };
        self.attempt(read).unwrap_or_default()
    }

    /// After a failure nothing is waited for. Only a commit shows that the trouble is over.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Database) -> Result<T, Error>) -> Option<T> {
        let is_resting = self.error.as_ref().is_some_and(|(error, at)| *error != Error::Locked && at.elapsed() < REST);
        if is_resting || matches!(self.place, Place::Nowhere) {
            return None;
        }
        let patience = if self.error.is_some() { Duration::ZERO } else { PATIENCE };
        let outcome = self.database(patience).and_then(work);
        if let Err(error) = &outcome {
            self.error = Some((error.clone(), Instant::now()));
            if *error != Error::Locked && self.path().is_some() {
                self.database = None;
            }
        }
        outcome.ok()
    }

    fn database(&mut self, patience: Duration) -> Result<&mut Database, Error> {
        let database = match self.database.take() {
            Some(database) if database.is_at(self.path()) => database,
            stale => {
                self.replacements += u64::from(stale.is_some());
                drop(stale);
                Database::open(self.path(), patience)?
            }
        };
        database.connection.busy_timeout(patience)?;
        Ok(self.database.insert(database))
    }
}
