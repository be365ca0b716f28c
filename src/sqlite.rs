//! Reading a database that an agent may be writing, without delaying it or leaving a trace.
//!
//! context-mode's server truncates its log after every tool call and waits up to 30 s for readers to let it.
//! So a connection lives for one question, opens no transaction, and reads long tables in batches.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row};

use crate::fs::{self, Problem, Stamp};

/// Rows per statement.
pub(crate) const BATCH: usize = 256;
const ATTEMPTS: usize = 6;
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {cause}", .path.display())]
pub struct Error {
    pub path: PathBuf,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Database(pub PathBuf);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    /// No log. An ordinary read-only open would create one and leave it behind.
    Immutable,
    /// A log that we cannot share, indexed in our own memory with no locks.
    Unlocked,
    /// A log with its shared index: a server may be at work.
    Shared,
}

/// The versions of a database's files.
#[derive(PartialEq, Eq)]
pub(crate) struct Files {
    pub main: Stamp,
    /// Only if it is not empty.
    pub log: Option<Stamp>,
    is_shared: bool,
}

impl Database {
    /// Judges by name alone: closing a descriptor would drop the locks that SQLite holds in other threads.
    pub fn files(&self) -> Result<Files, Error> {
        let stamp = |suffix: &str| {
            let mut name = self.0.clone().into_os_string();
            name.push(suffix);
            let found = Path::new(&name).symlink_metadata().map_err(Problem::from);
            match found.and_then(|found| fs::require_regular(&found).map(|()| version(&found))) {
                Err(Problem::Missing) => Ok(None),
                other => other.map(Some).map_err(|problem| Error { path: name.into(), cause: problem.to_string() }),
            }
        };
        stamp("-journal")?;
        let (log, index) = (stamp("-wal")?, stamp("-shm")?);
        let main = stamp("")?.ok_or_else(|| self.error(Problem::Missing))?;
        Ok(Files { main, is_shared: log.is_some() && index.is_some(), log: log.filter(|log| log.size > 0) })
    }

    /// Asks `question` of a fresh connection, and again if the files changed under one that took no locks.
    pub fn read<T>(&self, question: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let mut can_share = true;
        for _ in 0..ATTEMPTS {
            let before = self.files()?;
            let access = match before.log {
                _ if before.is_shared && can_share => Access::Shared,
                Some(_) => Access::Unlocked,
                None => Access::Immutable,
            };
            let answer = self.open(access).and_then(|connection| question(&connection));
            let code = answer.as_ref().err().and_then(rusqlite::Error::sqlite_error_code);
            if access == Access::Shared && matches!(code, Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly)) {
                can_share = false;
            } else if access == Access::Shared || self.files()? == before {
                return answer.map_err(|error| self.error(error));
            }
        }
        Err(self.error("it kept changing while it was read; try again"))
    }

    fn open(&self, access: Access) -> rusqlite::Result<Connection> {
        let mut uri = String::from("file:");
        for byte in self.0.as_os_str().as_encoded_bytes() {
            let _ = write!(uri, "%{byte:02x}");
        }
        uri.push_str(match access {
            Access::Immutable => "?immutable=1",
            Access::Unlocked => "?vfs=unix-none",
            Access::Shared => "",
        });
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(uri, flags)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // A store has no views, and one in a foreign file could run for ever.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        if access == Access::Unlocked {
            connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
        }
        connection.pragma_update(None, "query_only", true)?;
        Ok(connection)
    }

    fn error(&self, cause: impl ToString) -> Error {
        Error { path: self.0.clone(), cause: cause.to_string() }
    }
}

/// Run as root, SQLite sets the owner of a log that it opens. That moves its change time and nothing else.
fn version(metadata: &std::fs::Metadata) -> Stamp {
    Stamp { changed_ns: 0, ..Stamp::of(metadata) }
}

/// Runs a statement to its end.
pub(crate) fn rows<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl Fn(&Fields<'_>) -> T,
) -> rusqlite::Result<Vec<T>> {
    connection.prepare_cached(sql)?.query_map(params, |row| Ok(read(&Fields(row))))?.collect()
}

/// The rows of `table` that meet `condition`, in `rowid` order and in short statements. `?1` is `argument`.
pub(crate) fn batched<T>(
    connection: &Connection,
    (table, condition, argument): (&str, &str, &str),
    read: impl Fn(&Fields<'_>) -> T,
) -> rusqlite::Result<Vec<T>> {
    let sql = format!("SELECT rowid AS row, * FROM {table} WHERE {condition} AND rowid > ?2 ORDER BY 1 LIMIT {BATCH}");
    let (mut all, mut after) = (Vec::new(), i64::MIN);
    loop {
        let batch = rows(connection, &sql, (argument, after), |row| (row.integer("row"), read(row)))?;
        let next = batch.get(BATCH - 1).and_then(|(row, _)| *row);
        all.extend(batch.into_iter().map(|(_, value)| value));
        let Some(next) = next else { return Ok(all) };
        after = next;
    }
}

pub(crate) fn has_table(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    connection.prepare("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?1")?.exists([name])
}

/// Whether the server created the file but no table yet.
pub(crate) fn is_blank(connection: &Connection) -> rusqlite::Result<bool> {
    Ok(!connection.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?)
}

/// A row read by column name. Old stores lack columns, and SQLite lets any column hold any type.
pub(crate) struct Fields<'a>(&'a Row<'a>);

impl Fields<'_> {
    /// `None` if it is absent, null or empty.
    pub fn filled(&self, column: &str) -> Option<String> {
        let bytes = self.0.get_ref(column).ok()?.as_bytes().ok().filter(|bytes| !bytes.is_empty())?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn text(&self, column: &str) -> String {
        self.filled(column).unwrap_or_default()
    }

    /// The server binds whole numbers as reals, and full-text tables keep them so.
    pub fn integer(&self, column: &str) -> Option<i64> {
        match self.0.get_ref(column).ok()? {
            ValueRef::Integer(number) => Some(number),
            ValueRef::Real(number) => Some(number as i64),
            _ => self.filled(column)?.parse().ok(),
        }
    }

    pub fn count(&self, column: &str) -> u64 {
        self.integer(column).and_then(|number| number.try_into().ok()).unwrap_or(0)
    }

    /// SQLite's own spelling of a time, which is in UTC.
    pub fn time(&self, column: &str) -> Option<Timestamp> {
        let text = self.filled(column)?;
        text.parse().or_else(|_| format!("{text}Z").parse()).ok()
    }
}
