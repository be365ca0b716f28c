//! One of our own SQLite files, and the ways in which it can be unusable.

use std::io;
use std::path::Path;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::SCHEMA_VERSION;
use crate::fs;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("is locked by another program; recording resumes when that lets go")]
    Locked,
    #[error("is corrupt; `ctxscope history clear` starts a new one")]
    Corrupt,
    #[error("is from a newer ctxscope (schema {0}, ours is {SCHEMA_VERSION}); upgrade, or move it away")]
    Newer(usize),
    #[error("is another program's database; move it away")]
    Foreign,
    #[error("cannot be written: {0}")]
    Unwritable(String),
    #[error("there is no home directory to keep it in; set HOME or XDG_DATA_HOME")]
    NoHome,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Corrupt,
            _ => Self::Unwritable(error.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Unwritable(error.to_string())
    }
}

/// Opens the file, creating it private if it is not there.
pub fn connect(path: &Path) -> Result<Connection, Error> {
    match path.metadata() {
        Ok(found) if found.is_file() && found.len() == 0 => fs::write::set_mode(path, 0o600)?,
        Ok(found) => fs::require_regular(&found).map_err(|problem| Error::Unwritable(format!("it {problem}")))?,
        // SQLite would follow the umask. Its log and index files take their mode from this one.
        Err(_) => {
            if let Some(parent) = path.parent().filter(|parent| !parent.is_dir()) {
                fs::write::private_directory(parent)?;
            }
            // The log of a deleted database would be replayed into the new one.
            if !path.is_symlink() {
                delete_beside(path, &["-wal", "-shm"])?;
            }
            fs::write::append(path, b"")?;
        }
    }
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?)
}

/// With the log, readers never wait, and a commit survives a kill without a sync of its own.
pub fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304;")
}

/// Whether the pages in use come near `limit`. Freed pages are used again, so the file stays under it.
pub fn is_nearly_full(connection: &Connection, limit: u64) -> rusqlite::Result<bool> {
    let query = "SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    Ok(connection.prepare_cached(query)?.query_row([], |row| row.get::<_, u64>(0))? > limit - limit / 16)
}

/// Rebuilds the file, so that nothing deleted lingers in free pages or in the log.
pub fn shrink(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
}

/// Removes the file, with its log and index.
pub fn delete(path: &Path) -> Result<(), Error> {
    delete_beside(path, &["-wal", "-shm", ""])
}

fn delete_beside(path: &Path, suffixes: &[&str]) -> Result<(), Error> {
    for suffix in suffixes {
        let mut file = path.as_os_str().to_owned();
        file.push(suffix);
        match std::fs::remove_file(file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
