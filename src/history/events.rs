//! The table of what watchers announced.

use jiff::Timestamp;
use rusqlite::{Connection, Result};

use super::columns::{Reader, Writer, nanoseconds};
use crate::digest::FileDigest;
use crate::text::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventRow {
    /// The same in every watcher that sees this change, so that it is kept once.
    pub identity: FileDigest,
    pub at: Timestamp,
    pub kind: String,
    pub level: String,
    pub session_id: Option<Name>,
    pub session_key: Option<FileDigest>,
    pub subject: String,
    pub text: String,
    pub response_id: Option<Name>,
    /// The journal's ids, digests and sizes before and after, in the JSON that `watch` prints.
    pub journal: Option<String>,
}

pub fn insert(connection: &Connection, root: i64, event: &EventRow) -> Result<()> {
    let mut row = Writer::default();
    row.value(root).value(event.identity.0.to_vec()).value(nanoseconds(event.at));
    row.value(event.kind.clone()).value(event.level.clone());
    row.text(event.session_id.as_ref()).text(event.session_key);
    row.value(event.subject.clone()).value(event.text.clone());
    row.text(event.response_id.as_ref()).text(event.journal.as_ref());
    row.replace_into("events", connection)
}

/// The last `count`, oldest first.
pub fn latest(connection: &Connection, root: i64, count: usize) -> Result<Vec<EventRow>> {
    let mut statement =
        connection.prepare_cached("SELECT * FROM events WHERE root = ? ORDER BY at_ns DESC, rowid DESC")?;
    let rows = statement.query_map([root], |row| {
        let mut row = Reader { row, next: 1 };
        Ok(EventRow {
            identity: crate::digest::Sha256(row.value()?),
            at: row.time()?,
            kind: row.value()?,
            level: row.value()?,
            session_id: row.value()?,
            session_key: row.parsed()?,
            subject: row.value()?,
            text: row.value()?,
            response_id: row.value()?,
            journal: row.value()?,
        })
    })?;
    let mut events = rows.take(count).collect::<Result<Vec<_>>>()?;
    events.reverse();
    Ok(events)
}
