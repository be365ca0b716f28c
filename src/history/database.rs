//! The history's file: its versions, its roots and its size limit.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::columns::nanoseconds;
use super::file::{self, Error};
use super::{Backlog, RootId, events, format_1, responses};
use crate::digest::FileDigest;
use crate::fs::Stamp;
use jiff::Timestamp;

pub const SCHEMA_VERSION: usize = 2;
/// Rows are dropped to keep the file under this size.
pub const SIZE_LIMIT: u64 = 512 << 20;
/// How many rows are written, or dropped, before the size is looked at again.
const BATCH: usize = 256;

#[derive(Debug)]
pub struct Database {
    pub connection: Connection,
    /// Of the file that was opened. `None` in memory.
    inode: Option<u64>,
    size_limit: u64,
    /// How many rows this connection has written.
    written: usize,
}

impl Database {
    /// With no path, the database lives in memory.
    pub fn open(path: Option<&Path>, patience: Duration) -> Result<Self, Error> {
        let connection = match path {
            Some(path) => file::connect(path)?,
            None => Connection::open_in_memory()?,
        };
        connection.busy_timeout(patience)?;
        let mut database = Self { connection, inode: path.and_then(inode), size_limit: SIZE_LIMIT, written: 0 };
        let deadline = Instant::now() + patience;
        // SQLite does not wait for a rival that is turning the write-ahead log on at the same moment.
        while let Err(error) = database.prepare() {
            if error != Error::Locked || Instant::now() >= deadline {
                return Err(error);
            }
            std::thread::sleep(patience / 50);
        }
        Ok(database)
    }

    /// False once the file has been deleted or replaced.
    pub fn is_at(&self, path: Option<&Path>) -> bool {
        path.and_then(inode) == self.inode
    }

    /// Writes nothing before it knows that the file is ours.
    fn prepare(&mut self) -> Result<(), Error> {
        let found = version(&self.connection)?;
        file::use_write_ahead_log(&self.connection)?;
        if found == SCHEMA_VERSION {
            return Ok(());
        }
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have been quicker.
        let found = version(&transaction)?;
        if found < 2 {
            transaction.execute_batch(include_str!("schema.sql"))?;
        }
        if found == 1 {
            format_1::migrate(&transaction)?;
        }
        transaction.pragma_update(None, "user_version", SCHEMA_VERSION)?;
        Ok(transaction.commit()?)
    }

    /// `None` if nothing is kept for `root`. Rows of format 1 become its own here.
    pub fn find_root(&self, root: &RootId) -> rusqlite::Result<Option<i64>> {
        if let Some(number) = find_root(&self.connection, root.identity)? {
            return Ok(Some(number));
        }
        let earlier = find_root(&self.connection, root.format_1_identity)?;
        if let Some(number) = earlier {
            self.connection.execute("UPDATE roots SET identity = ? WHERE id = ?", (root.identity.0, number))?;
        }
        Ok(earlier)
    }

    /// Writes all of `backlog` or none of it.
    pub fn write(&mut self, backlog: &Backlog) -> Result<(), Error> {
        let transaction = rusqlite::Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        // A newer ctxscope may have taken the file over while we ran.
        if transaction.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0)) != Ok(SCHEMA_VERSION) {
            version(&transaction)?;
        }
        let number = |root: &RootId| self.find_root(root)?.map_or_else(|| root_number(&transaction, root.identity), Ok);
        let mut written = self.written;
        let mut count_row = || {
            written += 1;
            if written % BATCH == 1 { make_room(&transaction, self.size_limit) } else { Ok(()) }
        };
        for (root, event) in &backlog.events {
            events::insert(&transaction, number(root)?, event)?;
            count_row()?;
        }
        for ((root, capture), response) in &backlog.responses {
            responses::insert(&transaction, number(root)?, capture, response)?;
            count_row()?;
        }
        transaction.commit()?;
        self.written = written;
        Ok(())
    }

    pub fn delete_before(&mut self, since: Timestamp) -> Result<(), Error> {
        for table in ["events", "responses"] {
            self.connection.execute(&format!("DELETE FROM {table} WHERE at_ns < ?"), [nanoseconds(since)])?;
        }
        Ok(())
    }

    pub fn clear(&mut self) -> Result<(), Error> {
        self.connection.execute_batch("DELETE FROM events; DELETE FROM responses; DELETE FROM roots;")?;
        Ok(file::shrink(&self.connection)?)
    }
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| Stamp::of(&metadata).inode)
}

fn find_root(connection: &Connection, identity: FileDigest) -> rusqlite::Result<Option<i64>> {
    let mut statement = connection.prepare_cached("SELECT id FROM roots WHERE identity = ?")?;
    statement.query_row([identity.0], |row| row.get(0)).optional()
}

pub fn root_number(connection: &Connection, identity: FileDigest) -> rusqlite::Result<i64> {
    if let Some(number) = find_root(connection, identity)? {
        return Ok(number);
    }
    connection.execute("INSERT INTO roots (identity) VALUES (?)", [identity.0])?;
    Ok(connection.last_insert_rowid())
}

/// The schema's version, if it is one that we can use.
fn version(connection: &Connection) -> Result<usize, Error> {
    let query = "SELECT user_version, (SELECT count(*) FROM sqlite_schema),
        EXISTS (SELECT 1 FROM sqlite_schema WHERE name IN ('shelf', 'responses_by_time')) FROM pragma_user_version";
    let (version, objects, is_ours): (i64, u64, bool) =
        connection.prepare_cached(query)?.query_row([], |row| row.try_into())?;
    match usize::try_from(version) {
        Ok(newer) if newer > SCHEMA_VERSION => Err(Error::Newer(newer)),
        Ok(0) if objects == 0 => Ok(0),
        Ok(version @ 1..) if is_ours => Ok(version),
        _ => Err(Error::Foreign),
    }
}

/// Drops the oldest rows of whichever root and table has most, so that a large home cannot crowd out a small one.
fn make_room(connection: &Connection, limit: u64) -> rusqlite::Result<()> {
    let largest = "SELECT 'events', root, count(*) FROM events GROUP BY root
        UNION ALL SELECT 'responses', root, count(*) FROM responses GROUP BY root ORDER BY 3 DESC LIMIT 1";
    while file::is_nearly_full(connection, limit)? {
        let found = connection.query_row(largest, [], |row| Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)?)));
        let Some((table, root)) = found.optional()? else { break };
        let oldest = format!("SELECT rowid FROM {table} WHERE root = ? ORDER BY at_ns LIMIT {BATCH}");
        connection.execute(&format!("DELETE FROM {table} WHERE rowid IN ({oldest})"), [root])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::history::{Remembered, RememberedFiles};

    #[test]
    fn at_the_limit_the_largest_root_loses_its_oldest_rows() {
        let directory = tempfile::tempdir().unwrap();
        let [small, large] = [directory.path(), Path::new("/")].map(|path| RootId::of(path).unwrap());
        let mut database = Database { size_limit: 1 << 20, ..Database::open(None, Duration::ZERO).unwrap() };
        let mut backlog = Backlog::default();
        for (root, count) in [(small, 10), (large, 5000)] {
            for second in 0..count {
                let files = RememberedFiles { at: Timestamp::constant(second, 0), ..RememberedFiles::default() };
                let capture = Path::new(&format!("/{second:0100}")).into();
                backlog.responses.insert((root, capture), Remembered { files, ..Remembered::default() });
            }
        }
        database.write(&backlog).unwrap();
        let kept = |root| responses::checksums(&database.connection, root, Timestamp::MIN).unwrap();
        assert_eq!(kept(1).len(), 10);
        assert!(kept(2).len() < 5000 && kept(2).last().unwrap().0.ends_with(format!("{:0100}", 4999)));
    }
}
