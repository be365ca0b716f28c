//! Moves the rows of format 1 into today's tables. That format kept JSON under keys in one table, `shelf`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::database::root_number;
use super::{EventRow, Remembered, RememberedFiles, events, responses};
use crate::digest::{FileDigest, Sha256};
use crate::loopx::capture::{Mode, Packet, Record, Role};
use crate::loopx::journal::directory_digest;
use crate::text::Name;

/// The first byte of a `capture` row's key, before the path.
const FILES: u8 = 0;
const JOURNAL_CLAIM: u8 = 1;

#[derive(Deserialize)]
struct Event {
    at: Timestamp,
    event: String,
    level: String,
    session_id: Option<Name>,
    session_key: Option<FileDigest>,
    subject: String,
    text: String,
    delivery_id: Option<Name>,
    journal: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Files {
    packet: Packet,
    at: Option<Timestamp>,
    written_ns: i64,
    mode: Option<Mode>,
    payload: Payload,
    navigation: Option<(IgnoredAny, Record)>,
    view: Option<(Role, u64)>,
}

#[derive(Deserialize)]
enum Payload {
    Absent,
    Bare,
    Damaged,
    Envelope { own: Box<Record>, base: Option<Box<Record>>, measured: FileDigest },
}

/// The other kinds of row were a cache. A row that the first release could not read either is left out.
pub fn migrate(connection: &Connection) -> Result<()> {
    let mut found = BTreeMap::<(i64, PathBuf), Remembered>::new();
    let mut claims = Vec::new();
    let mut statement = connection
        .prepare("SELECT root, kind, key, value FROM shelf WHERE kind IN ('event', 'capture') ORDER BY rowid")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let root = root_number(connection, Sha256(row.get(0)?))?;
        let (kind, key, value): (String, Vec<u8>, Vec<u8>) = (row.get(1)?, row.get(2)?, row.get(3)?);
        let path = || PathBuf::from(&*String::from_utf8_lossy(&key[1..]));
        match (kind.as_str(), key.first()) {
            ("event", _) => {
                if let Ok(event) = serde_json::from_slice::<Event>(&value) {
                    events::insert(connection, root, &event.row(&key))?;
                }
            }
            (_, Some(&FILES)) => {
                if let Ok((IgnoredAny, (IgnoredAny, files))) = serde_json::from_slice::<(_, (_, Files))>(&value) {
                    let (response, base) = files.remembered();
                    found.insert((root, path()), response);
                    claims.extend(base.and_then(|base| Some((root, capture_of(&base)?.to_owned(), base))));
                }
            }
            (_, Some(&JOURNAL_CLAIM)) => {
                if let Ok((IgnoredAny, record)) = serde_json::from_slice(&value) {
                    claims.push((root, path(), record));
                }
            }
            _ => {}
        }
    }
    for (root, capture, record) in claims {
        if let Some(response) = found.get_mut(&(root, capture)) {
            response.record.fill(&record);
        }
    }
    for ((root, capture), mut response) in found {
        response.session_id = response.record.target.as_ref().map(|binding| binding.session_id.clone());
        response.session = response.session_id.as_deref().map(directory_digest);
        response.record.drop_outside_files();
        responses::insert(connection, root, &capture, &response)?;
    }
    drop(rows);
    connection.execute_batch("DROP TABLE shelf")
}

fn capture_of(record: &Record) -> Option<&Path> {
    record.own_file()?.path.parent()
}

impl Event {
    fn row(self, key: &[u8]) -> EventRow {
        EventRow {
            identity: key.try_into().map_or_else(|_| FileDigest::of(key), Sha256),
            at: self.at,
            kind: self.event,
            level: self.level,
            session_id: self.session_id,
            session_key: self.session_key,
            subject: self.subject,
            text: self.text,
            response_id: self.delivery_id,
            journal: self.journal.map(|journal| journal.to_string()),
        }
    }
}

impl Files {
    /// With what a delta said of its base.
    fn remembered(self) -> (Remembered, Option<Record>) {
        let mut record =
            self.navigation.map(|(_, it)| Record { is_unbound: it.target.is_none(), ..it }).unwrap_or_default();
        let mut files = RememberedFiles {
            at: self.at.unwrap_or_default(),
            written_ns: self.written_ns,
            packet: self.packet,
            mode: self.mode,
            is_bare: matches!(self.payload, Payload::Bare),
            view: self.view,
            measured: None,
        };
        let mut of_base = None;
        if let Payload::Envelope { own, base, measured } = self.payload {
            record.fill(&own);
            (files.measured, of_base) = (Some(measured), base.map(|base| *base));
        }
        (Remembered { files, record, ..Remembered::default() }, of_base)
    }
}
