//! The SQLite file: its schema, its size limit, and the ways in which it can be unusable.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params};

use super::{Kind, RootId, Row};
use crate::fs;

/// Rows are dropped to keep the file under this size.
pub const SIZE_LIMIT: u64 = 128 << 20;

/// Step `n` takes the schema from version `n` to the next.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE shelf (root BLOB NOT NULL, kind TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL);
    CREATE UNIQUE INDEX shelf_by_key ON shelf (kind, root, key);
    CREATE INDEX shelf_by_root ON shelf (kind, root);
    CREATE INDEX shelf_by_age ON shelf (kind);
"];

pub const SCHEMA_VERSION: usize = MIGRATIONS.len();

/// How many rows are dropped before the size is looked at again.
const EVICTED_AT_ONCE: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("is locked by another program; recording resumes when that lets go")]
    Locked,
    #[error("is corrupt; `ctxscope history clear` starts a new one")]
    Damaged,
    #[error("is from a newer ctxscope (schema {0}, ours is {SCHEMA_VERSION}); upgrade, or move it away")]
    Newer(usize),
    #[error("is another program's database; move it away")]
    Foreign,
    #[error("cannot be written: {0}")]
    Unwritable(String),
    #[error("there is no home directory to keep it in; set HOME or XDG_DATA_HOME")]
    NoHome,
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged,
            _ => Self::Unwritable(error.to_string()),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Unwritable(error.to_string())
    }
}

/// A row to store, or with no value, to remove.
#[derive(Debug)]
pub(super) struct Change {
    pub root: RootId,
    pub kind: Kind,
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

#[derive(Debug)]
pub(super) struct Database {
    connection: Connection,
    size_limit: u64,
}

impl Database {
    /// With no path, the database lives in memory.
    pub fn open(path: Option<&Path>, patience: Duration) -> Result<Self, Fault> {
        let connection = path.map_or_else(|| Ok(Connection::open_in_memory()?), connect)?;
        let mut database = Self { connection, size_limit: SIZE_LIMIT };
        let deadline = Instant::now() + patience;
        // SQLite does not wait for a rival that is turning the write-ahead log on at the same moment.
        while let Err(fault) = database.waiting(patience)?.prepare() {
            if fault != Fault::Locked || Instant::now() >= deadline {
                return Err(fault);
            }
            std::thread::sleep(patience / 50);
        }
        Ok(database)
    }

    pub fn waiting(&mut self, patience: Duration) -> Result<&mut Self, Fault> {
        self.connection.busy_timeout(patience)?;
        Ok(self)
    }

    /// Writes nothing before it knows that the file is ours.
    fn prepare(&mut self) -> Result<(), Fault> {
        let found = version(&self.connection)?;
        // With the log, readers never wait, and a commit survives a kill without a sync of its own.
        self.connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304;",
        )?;
        if found < SCHEMA_VERSION {
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            MIGRATIONS[version(&transaction)?..].iter().try_for_each(|step| transaction.execute_batch(step))?;
            transaction.pragma_update(None, "user_version", SCHEMA_VERSION)?;
            transaction.commit()?;
        }
        Ok(())
    }

    pub fn latest(&self, root: &RootId, kind: Kind, count: usize) -> Result<Vec<Row>, Fault> {
        let query = "SELECT key, value FROM shelf WHERE kind = ? AND root = ? ORDER BY rowid DESC";
        let mut statement = self.connection.prepare_cached(query)?;
        let rows = statement.query_map(params![kind.name(), root.0.0], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut rows: Vec<_> = rows.take(count).collect::<Result<_, _>>()?;
        rows.reverse();
        Ok(rows)
    }

    pub fn count(&self, kind: Kind) -> Result<u64, Fault> {
        Ok(self.connection.query_row("SELECT count(*) FROM shelf WHERE kind = ?", [kind.name()], |row| row.get(0))?)
    }

    pub fn apply(&mut self, changes: &[Change]) -> Result<(), Fault> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // A newer ctxscope may have taken the file over while we ran.
        version(&transaction)?;
        for batch in changes.chunks(EVICTED_AT_ONCE as usize) {
            batch.iter().try_for_each(|change| store(&transaction, change).map(drop))?;
            evict(&transaction, self.size_limit)?;
        }
        Ok(transaction.commit()?)
    }

    /// Rebuilds the file too, so that nothing lingers in free pages or in the log.
    pub fn clear(&mut self) -> Result<(), Fault> {
        Ok(self.connection.execute_batch("DELETE FROM shelf; VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")?)
    }
}

fn connect(path: &Path) -> Result<Connection, Fault> {
    match path.metadata() {
        Ok(found) if found.is_file() && found.len() == 0 => fs::write::set_mode(path, 0o600)?,
        Ok(found) => fs::require_regular(&found).map_err(|problem| Fault::Unwritable(format!("it {problem}")))?,
        // SQLite would follow the umask. Its log and index files take their mode from this one.
        Err(_) => {
            path.parent().filter(|parent| !parent.is_dir()).map_or(Ok(()), fs::write::private_directory)?;
            fs::write::append(path, b"")?;
        }
    }
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?)
}

/// The schema's version, if it is one that we can use.
fn version(connection: &Connection) -> Result<usize, Fault> {
    let query = "SELECT user_version, (SELECT count(*) FROM sqlite_schema),
        EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'shelf') FROM pragma_user_version";
    let (version, objects, is_ours): (i64, u64, bool) =
        connection.prepare_cached(query)?.query_row([], |row| row.try_into())?;
    match usize::try_from(version) {
        Ok(newer) if newer > SCHEMA_VERSION => Err(Fault::Newer(newer)),
        Ok(0) if objects == 0 => Ok(0),
        Ok(version @ 1..) if is_ours => Ok(version),
        _ => Err(Fault::Foreign),
    }
}

fn store(connection: &Connection, Change { root, kind, key, value }: &Change) -> rusqlite::Result<usize> {
    let (root, kind) = (root.0.0, kind.name());
    match value {
        // Replacing gives a new rowid, so rowids order rows by their last write.
        Some(value) => {
            connection.prepare_cached("REPLACE INTO shelf VALUES (?, ?, ?, ?)")?.execute((root, kind, key, value))
        }
        None => connection
            .prepare_cached("DELETE FROM shelf WHERE root = ? AND kind = ? AND key = ?")?
            .execute((root, kind, key)),
    }
}

/// Drops the oldest rows of the least valuable kind until the pages in use fit. Freed pages are reused.
fn evict(connection: &Connection, limit: u64) -> rusqlite::Result<()> {
    let used = "SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    let oldest = "DELETE FROM shelf WHERE rowid IN (SELECT rowid FROM shelf WHERE kind = ? ORDER BY rowid LIMIT ?)";
    let mut kinds = Kind::ALL.iter().peekable();
    // A little is kept free, for the rows that arrive before the next look.
    while connection.prepare_cached(used)?.query_row([], |row| row.get::<_, u64>(0))? > limit - limit / 16 {
        let Some(kind) = kinds.peek() else { break };
        if connection.prepare_cached(oldest)?.execute((kind.name(), EVICTED_AT_ONCE))? == 0 {
            kinds.next();
        }
    }
    Ok(())
}

/// Removes the file, with its log and index.
pub(super) fn delete(path: &Path) -> Result<(), Fault> {
    for suffix in ["-wal", "-shm", ""] {
        let mut file = path.as_os_str().to_owned();
        file.push(suffix);
        match std::fs::remove_file(file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_the_limit_caches_go_before_captures_and_old_rows_before_new() {
        let directory = tempfile::tempdir().unwrap();
        let (path, root) = (directory.path().join("history"), RootId::of(directory.path()).unwrap());
        let mut database = Database { size_limit: 2 << 20, ..Database::open(Some(&path), Duration::ZERO).unwrap() };
        let mut fill = |kind, rows: std::ops::Range<u32>| {
            let change = |key: u32| Change { root, kind, key: key.to_be_bytes().into(), value: Some(vec![0; 900]) };
            database.apply(&rows.map(change).collect::<Vec<_>>()).unwrap();
            [Kind::Capture, Kind::Proof].map(|kind| database.latest(&root, kind, usize::MAX).unwrap())
        };
        fill(Kind::Capture, 0..1000);
        let [captures, proofs] = fill(Kind::Proof, 0..5000);
        assert_eq!(captures.len(), 1000);
        assert_eq!(proofs.last().unwrap().0, 4999u32.to_be_bytes());
        let [captures, proofs] = fill(Kind::Capture, 1000..5000);
        assert!(proofs.is_empty() && captures[0].0 != [0; 4]);
        drop(database);
        assert!(path.metadata().unwrap().len() <= 2 << 20);
    }
}
