//! What earlier scans read and worked out: ids, digests, sizes and times, never text.
//!
//! It is disposable. A row is used only while its files are unchanged, and a file that cannot be used, or is
//! of another format, is passed over or started anew without a word.

use std::hash::{BuildHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::digest::FileDigest;
use crate::history::History;
use crate::history::file::{self, Error};
use crate::loopx::root::Places;

/// Raise it when a cached type, or the way that one is read from files, changes.
const FORMAT: u32 = 11;
const SIZE_LIMIT: u64 = 512 << 20;
/// Rows are written once they weigh this much together.
const BATCH_BYTES: usize = 2 << 20;
/// How many answers are also held in memory.
const RECENT_ANSWERS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum CacheKind {
    /// What follows from some bytes, under their digest or their file's stamp.
    Proof,
    /// Event logs and Turn journals.
    Log,
    Transcript,
    /// The end of a long transcript or log, so that asking about a day does not cost a year.
    Recent,
    #[strum(serialize = "scanned_capture")]
    Capture,
}

type Key = [u8; 16];

#[derive(Debug, Default)]
pub struct Cache {
    /// Rows hold rebased paths, so they are good only under the same rebasing.
    salt: u64,
    has_file: bool,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// Until the file is opened.
    path: Option<PathBuf>,
    connection: Option<Connection>,
    unsaved: Vec<(Key, CacheKind, Vec<u8>)>,
    unsaved_bytes: usize,
    recent_answers: HashMap<Key, Vec<u8>>,
}

/// Collects what `Hash` writes, so that a key can be given a digest that does not collide.
#[derive(Default)]
struct KeyBytes(Vec<u8>);

impl Hasher for KeyBytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}

fn key_of(parts: impl Hash) -> Key {
    let mut bytes = KeyBytes::default();
    parts.hash(&mut bytes);
    let digest = FileDigest::of(bytes.0).0;
    std::array::from_fn(|at| digest[at])
}

impl Cache {
    /// It lies beside the history, and there is none without that.
    pub fn path(history: &History) -> Option<PathBuf> {
        Some(history.path()?.with_file_name("scan-cache.sqlite"))
    }

    pub(super) fn new(history: &History, places: &Places) -> Self {
        let homes: Vec<_> = places.roots.iter().map(|root| &root.home).chain([&places.home]).collect();
        let (salt, path) = (foldhash::quality::FixedState::default().hash_one(homes), Self::path(history));
        Self { salt, has_file: path.is_some(), state: Mutex::new(State { path, ..State::default() }) }
    }

    /// What was read from the file or directory at `path`. The caller checks that it is still true.
    pub(super) fn get<T: DeserializeOwned>(&self, kind: CacheKind, path: &Path) -> Option<T> {
        let key = self.has_file.then(|| key_of((kind, self.salt, path.as_os_str())))?;
        let row = self.state.lock().get(&key)?;
        postcard::from_bytes(&row).ok()
    }

    pub(super) fn put(&self, kind: CacheKind, path: &Path, value: &impl Serialize) {
        if self.has_file
            && let Ok(row) = postcard::to_stdvec(value)
        {
            let key = key_of((kind, self.salt, path.as_os_str()));
            self.state.lock().put(key, kind, row);
        }
    }

    /// What was read from the file at `path`, less some of what it said before `since`.
    pub(super) fn get_recent<T: DeserializeOwned>(&self, path: &Path, since: Timestamp) -> Option<T> {
        if since == Timestamp::MIN {
            return None;
        }
        let (complete_since, value): (Timestamp, T) = self.get(CacheKind::Recent, path)?;
        (complete_since <= since).then_some(value)
    }

    pub(super) fn put_recent(&self, path: &Path, since: Timestamp, value: &impl Serialize) {
        self.put(CacheKind::Recent, path, &(since, value));
    }

    /// Does `work` unless its answer is known. `question` must hold all that it depends on. Failures are not kept.
    pub(super) fn answer<T: Serialize + DeserializeOwned, E>(
        &self,
        question: impl Hash,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let key = key_of(question);
        let mut state = self.state.lock();
        let known = state.recent_answers.get(&key).cloned().or_else(|| state.get(&key));
        drop(state);
        if let Some(Ok(answer)) = known.map(|row| postcard::from_bytes(&row)) {
            return Ok(answer);
        }
        let answer = work()?;
        if let Ok(row) = postcard::to_stdvec(&answer) {
            let mut state = self.state.lock();
            if state.recent_answers.len() == RECENT_ANSWERS {
                state.recent_answers.clear();
            }
            state.recent_answers.insert(key, row.clone());
            state.put(key, CacheKind::Proof, row);
        }
        Ok(answer)
    }

    /// Ends a run of reads, which share one transaction. What was put waits for [`save`](Self::save).
    pub(super) fn rest(&self) {
        self.state.lock().attempt_if_open(end_reading);
    }

    pub(super) fn save(&self) {
        self.state.lock().save();
    }

    /// How many rows of each kind the cache at `path` has.
    pub fn counts(path: &Path) -> Vec<(&'static str, u64)> {
        let mut state = State { path: path.exists().then(|| path.to_owned()), ..State::default() };
        let query = "SELECT count(*) FROM rows WHERE kind = ?";
        let names = <CacheKind as strum::VariantArray>::VARIANTS.iter().map(<&str>::from);
        names
            .map(|name| (name, state.attempt(|it| it.query_row(query, [name], |row| row.get(0))).unwrap_or(0)))
            .collect()
    }

    /// Deletes the cache at `path`. A running watcher goes on with the file that it has open.
    pub fn clear(path: &Path) -> Result<(), String> {
        file::delete(path).map_err(|error| format!("{} {error}", path.display()))
    }
}

impl State {
    fn get(&mut self, key: &Key) -> Option<Vec<u8>> {
        self.attempt(|connection| {
            if connection.is_autocommit() {
                connection.prepare_cached("BEGIN")?.execute([])?;
            }
            let mut statement = connection.prepare_cached("SELECT value FROM rows WHERE key = ?")?;
            statement.query_row([key], |row| row.get(0)).optional()
        })?
    }

    fn put(&mut self, key: Key, kind: CacheKind, row: Vec<u8>) {
        self.unsaved_bytes += size_of::<(Key, CacheKind, Vec<u8>)>() + row.len();
        self.unsaved.push((key, kind, row));
        if self.unsaved_bytes >= BATCH_BYTES {
            self.save();
        }
    }

    fn save(&mut self) {
        self.attempt_if_open(end_reading);
        let rows = std::mem::take(&mut self.unsaved);
        self.unsaved_bytes = 0;
        if rows.is_empty() {
            return;
        }
        self.attempt(|connection| {
            let transaction = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            // Replacing gives a new rowid, so rowids order rows by their last write.
            let mut statement = transaction.prepare("REPLACE INTO rows VALUES (?, ?, ?)")?;
            for (key, kind, row) in &rows {
                statement.execute((key, <&str>::from(kind), row))?;
            }
            drop(statement);
            let oldest = "DELETE FROM rows WHERE rowid IN (SELECT rowid FROM rows ORDER BY rowid LIMIT 256)";
            while file::is_nearly_full(&transaction, SIZE_LIMIT)? && transaction.execute(oldest, [])? > 0 {}
            transaction.commit()
        });
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Option<T> {
        if let Some(path) = self.path.take() {
            self.connection = match open(&path) {
                Err(Error::Corrupt) => file::delete(&path).and_then(|()| open(&path)).ok(),
                other => other.ok(),
            };
        }
        self.attempt_if_open(work)
    }

    fn attempt_if_open<T>(&mut self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Option<T> {
        let connection = self.connection.as_mut()?;
        let outcome = work(connection).map_err(Error::from);
        if outcome.as_ref().is_err_and(|error| *error == Error::Corrupt) {
            // The next run starts a new one.
            let path = self.connection.take()?.path().map(PathBuf::from)?;
            file::delete(&path).ok()?;
        }
        outcome.ok()
    }
}

fn end_reading(connection: &mut Connection) -> rusqlite::Result<()> {
    if connection.is_autocommit() { Ok(()) } else { connection.prepare_cached("COMMIT")?.execute([]).map(drop) }
}

fn open(path: &Path) -> Result<Connection, Error> {
    let connection = file::connect(path)?;
    connection.busy_timeout(Duration::from_millis(200))?;
    file::use_write_ahead_log(&connection)?;
    let format = FileDigest::of(format!("{FORMAT} {}", env!("CARGO_PKG_VERSION"))).0;
    let format = i32::from_le_bytes([format[0], format[1], format[2], format[3]]);
    if connection.query_row("PRAGMA user_version", [], |row| row.get::<_, i32>(0))? != format {
        connection.execute_batch(&format!(
            "BEGIN IMMEDIATE; DROP TABLE IF EXISTS rows; PRAGMA user_version = {format};
             CREATE TABLE rows (key BLOB NOT NULL UNIQUE, kind TEXT NOT NULL, value BLOB NOT NULL); COMMIT;"
        ))?;
    }
    Ok(connection)
}
