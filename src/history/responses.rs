//! The table of responses, for when LoopX has pruned a capture or a journal has moved on.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result};

use super::columns::{Reader, Writer, nanoseconds};
use crate::digest::FileDigest;
use crate::loopx::capture::{Contents, FileRef, Measured, Mode, Packet, Payload, Record, Role};
use crate::loopx::delta::{Binding, SCHEMA};
use crate::text::Name;

/// What is known of the response in one capture.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Remembered {
    /// What its files held. It stands in for them once they are gone.
    pub files: RememberedFiles,
    pub session: Option<FileDigest>,
    pub session_id: Option<Name>,
    /// What its witnesses said, taken together.
    pub record: Record,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RememberedFiles {
    pub at: Timestamp,
    pub written_ns: i64,
    pub packet: Packet,
    pub mode: Option<Mode>,
    pub is_bare: bool,
    pub view: Option<(Role, u64)>,
    pub measured: Option<FileDigest>,
}

impl RememberedFiles {
    pub fn of(contents: &Contents) -> Self {
        Self {
            at: contents.at.unwrap_or_default(),
            written_ns: contents.written_ns,
            packet: Packet { refusal_reason: None, recorded_at: None, observed_at: None, ..contents.packet.clone() },
            mode: contents.mode,
            is_bare: contents.payload == Payload::Bare,
            view: contents.view,
            measured: contents.measured.delivery,
        }
    }

    pub fn contents(&self) -> Contents {
        Contents {
            packet: self.packet.clone(),
            at: Some(self.at),
            written_ns: self.written_ns,
            mode: self.mode,
            payload: if self.is_bare { Payload::Bare } else { Payload::Absent },
            view: self.view,
            measured: Measured { delivery: self.measured, ..Measured::default() },
            ..Contents::default()
        }
    }
}

impl Remembered {
    /// Tells whether a stored row is this one, without reading the rest of it.
    pub fn checksum(&self) -> i64 {
        foldhash::quality::FixedState::default().hash_one(self).cast_signed()
    }

    /// Adds what was known `earlier` and no witness says now.
    pub fn fill(&mut self, earlier: &Self) {
        self.record.fill(&earlier.record);
        self.session = self.session.or(earlier.session);
        if self.session_id.is_none() && self.session == earlier.session {
            self.session_id.clone_from(&earlier.session_id);
        }
    }
}

pub fn insert(connection: &Connection, root: i64, capture: &Path, response: &Remembered) -> Result<()> {
    let Remembered { files, record, .. } = response;
    let mut row = Writer::default();
    row.value(root).text(Some(capture.display())).value(response.checksum());
    row.value(nanoseconds(files.at)).value(files.written_ns);
    row.text(files.packet.goal_id.as_ref()).text(files.packet.agent_id.as_ref());
    row.text(files.packet.turn_instance_id.as_ref());
    row.value(files.packet.is_refusal).text(files.packet.error_code.as_ref());
    row.text(files.mode).value(files.is_bare);
    row.text(files.view.map(|(role, _)| role.file_name())).count(files.view.map(|(_, bytes)| bytes));
    row.text(files.measured).text(response.session).text(response.session_id.as_ref());
    row.text(record.mode).text(record.basis).count(record.ancestry);
    row.value(record.is_unbound).text(record.stateless_reason.as_ref());
    row.text(record.decision_sha256).text(record.decision_hash);
    for file in [&record.sent, &record.recovery, &record.baseline, &record.original].map(Option::as_ref) {
        // The capture's own files go by their names alone.
        row.text(file.map(|file| file.path.strip_prefix(capture).unwrap_or(&file.path).display()));
        row.text(file.and_then(|file| file.sha256)).count(file.and_then(|file| file.bytes));
    }
    let binding = record.target.as_deref();
    row.text(binding.map(|it| it.context_digest)).text(binding.map(|it| &it.surface));
    row.text(binding.map(|it| &it.goal_id)).text(binding.map(|it| &it.agent_id));
    row.text(binding.map(|it| &it.session_id)).text(binding.map(|it| &it.context_epoch));
    row.text(binding.and_then(|it| it.continuity_generation.as_ref())).text(binding.map(|it| &it.capture_id));
    row.replace_into("responses", connection)
}

pub fn get(connection: &Connection, root: i64, capture: &Path) -> Result<Option<Remembered>> {
    let mut statement = connection.prepare_cached("SELECT * FROM responses WHERE root = ? AND capture = ?")?;
    statement.query_row((root, capture.to_string_lossy()), |row| read(&mut Reader { row, next: 3 }, capture)).optional()
}

/// The capture and checksum of each row since `since`.
pub fn checksums(connection: &Connection, root: i64, since: Timestamp) -> Result<Vec<(PathBuf, i64)>> {
    let query = "SELECT capture, checksum FROM responses WHERE root = ? AND at_ns >= ?";
    let mut statement = connection.prepare_cached(query)?;
    statement.query_map((root, nanoseconds(since)), |row| Ok((row.get::<_, String>(0)?.into(), row.get(1)?)))?.collect()
}

fn read(row: &mut Reader<'_>, capture: &Path) -> Result<Remembered> {
    let files = RememberedFiles {
        at: row.time()?,
        written_ns: row.value()?,
        packet: Packet {
            goal_id: row.value()?,
            agent_id: row.value()?,
            turn_instance_id: row.value()?,
            is_refusal: row.value()?,
            error_code: row.value()?,
            ..Packet::default()
        },
        mode: row.parsed()?,
        is_bare: row.value()?,
        view: row.value::<Option<String>>()?.and_then(|name| Role::named(&name)).zip(row.count()?),
        measured: row.parsed()?,
    };
    let (session, session_id) = (row.parsed()?, row.value()?);
    let record = Record {
        mode: row.parsed()?,
        basis: row.parsed()?,
        ancestry: row.count()?,
        is_unbound: row.value()?,
        stateless_reason: row.value()?,
        decision_sha256: row.parsed()?,
        decision_hash: row.parsed()?,
        sent: read_file(row, capture)?,
        recovery: read_file(row, capture)?,
        baseline: read_file(row, capture)?,
        original: read_file(row, capture)?,
        target: read_binding(row)?.map(Into::into),
        unsupported: None,
    };
    Ok(Remembered { files, session, session_id, record })
}

fn read_file(row: &mut Reader<'_>, capture: &Path) -> Result<Option<FileRef>> {
    let (path, sha256, bytes) = (row.value::<Option<String>>()?, row.parsed()?, row.count()?);
    Ok(path.map(|path| FileRef { sha256, ..FileRef::found(&capture.join(path), bytes) }))
}

fn read_binding(row: &mut Reader<'_>) -> Result<Option<Binding>> {
    let Some(context_digest) = row.parsed()? else { return Ok(None) };
    Ok(Some(Binding {
        projection_version: SCHEMA.into(),
        context_digest,
        surface: row.value()?,
        goal_id: row.value()?,
        agent_id: row.value()?,
        session_id: row.value()?,
        context_epoch: row.value()?,
        continuity_generation: row.value()?,
        capture_id: row.value()?,
    }))
}
