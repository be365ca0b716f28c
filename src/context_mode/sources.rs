//! What was indexed, and whether its file still says the same.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::Connection;
use serde::Serialize;

use super::{Error, Store};
use crate::digest::FileDigest;
use crate::fs::{self, Links, Problem};
use crate::home::real;
use crate::sqlite::{BATCH, Fields, batched, is_blank, rows};
use crate::text::Size;

#[derive(Clone, Debug, Serialize)]
pub struct Source {
    pub id: i64,
    pub label: String,
    pub chunk_count: u64,
    pub code_chunk_count: u64,
    pub indexed_at: Option<Timestamp>,
    /// As it was recorded.
    pub file_path: Option<String>,
    pub content_hash: Option<FileDigest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Fresh,
    Changed,
    Missing,
    NoFile,
    /// With why it could not be compared.
    Unknown(#[serde(skip)] String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case")]
pub enum ContentType {
    Code,
    Prose,
}

#[derive(Clone, Debug, Serialize)]
pub struct Chunk {
    /// Its row in both full-text tables.
    #[serde(rename = "chunk")]
    pub row: i64,
    pub source_id: i64,
    pub title: String,
    pub content: String,
    pub content_type: ContentType,
    pub session_id: Option<String>,
}

impl State {
    /// Its name for people, after a mark.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Fresh => "✓ fresh",
            Self::Changed => "! changed",
            Self::Missing => "✗ missing",
            Self::NoFile => "· no file",
            Self::Unknown(_) => "? unknown",
        }
    }

    /// What it means for the agent.
    pub fn meaning(&self) -> &str {
        match self {
            Self::Fresh => "the file still has the digest that was indexed",
            Self::Changed => "the file differs; the server indexes it again at its next search, if it is newer",
            Self::Missing => "the file is gone, and the server keeps serving its old text",
            Self::NoFile => "output or text that was indexed directly, so there is nothing to compare",
            Self::Unknown(why) => why,
        }
    }
}

impl Source {
    fn read(row: &Fields<'_>) -> Self {
        Self {
            id: row.integer("id").unwrap_or_default(),
            label: row.text("label"),
            chunk_count: row.count("chunk_count"),
            code_chunk_count: row.count("code_chunk_count"),
            indexed_at: row.time("indexed_at"),
            file_path: row.filled("file_path"),
            content_hash: row.text("content_hash").parse().ok(),
        }
    }
}

impl Chunk {
    /// `prose, 1.2 KB`.
    pub fn summary(&self) -> String {
        format!("{}, {}", self.content_type, Size(self.content.len() as u64))
    }

    /// From `SELECT rowid AS row, *`.
    pub(super) fn read(row: &Fields<'_>) -> Self {
        Self {
            row: row.integer("row").unwrap_or_default(),
            source_id: row.integer("source_id").unwrap_or_default(),
            title: row.text("title"),
            content: row.text("content"),
            content_type: if row.text("content_type") == "code" { ContentType::Code } else { ContentType::Prose },
            session_id: row.filled("session_id"),
        }
    }
}

impl Store {
    /// Oldest first.
    pub fn sources(&self) -> Result<Vec<Source>, Error> {
        let Some(content) = &self.content else { return Ok(Vec::new()) };
        content.read(|connection| {
            if is_blank(connection)? {
                Ok(Vec::new())
            } else {
                batched(connection, ("sources", "true", ""), Source::read)
            }
        })
    }

    /// Where the file of `source` is now, unless that is outside a copied home.
    pub fn file_of(&self, source: &Source) -> Option<PathBuf> {
        let path = self.home.rebase(source.file_path.as_ref()?)?;
        self.home.reaches(&real(&path)).then_some(path)
    }

    /// Reads and hashes the file of `source`.
    pub fn state(&self, source: &Source) -> State {
        if source.file_path.is_none() {
            return State::NoFile;
        }
        let Some(path) = self.file_of(source) else {
            return State::Unknown("the file is outside the home under inspection".into());
        };
        match (fs::read(&path, Links::Follow, fs::DOCUMENT_LIMIT), source.content_hash) {
            (Err(Problem::Missing), _) => State::Missing,
            (Err(problem), _) => State::Unknown(format!("the file cannot be read: {problem}")),
            (Ok(_), None) => State::Unknown("no digest was recorded".into()),
            // The server hashes the text it decoded, not the bytes.
            (Ok(bytes), Some(hash)) if FileDigest::of(&*String::from_utf8_lossy(&bytes)) == hash => State::Fresh,
            (Ok(_), Some(_)) => State::Changed,
        }
    }

    /// The first `most` chunks of `source`, in order.
    pub fn chunks(&self, source: &Source, most: usize) -> Result<Vec<Chunk>, Error> {
        let wanted = most.min(source.chunk_count.try_into().unwrap_or(usize::MAX));
        let Some(content) = &self.content else { return Ok(Vec::new()) };
        content.read(|connection| {
            // Since it was listed, the source may have been replaced. Then no scan would find it.
            if !connection.prepare("SELECT 1 FROM sources WHERE id = ?1")?.exists([source.id])? {
                return Ok(Vec::new());
            }
            let run = scan(connection, source.id, first_row(connection, source.id)?, wanted)?;
            if run.len() == wanted { Ok(run) } else { scan(connection, source.id, 0, wanted) }
        })
    }
}

/// Nothing indexes chunks by source. But each source is appended whole with a new id, so bisection finds it.
fn first_row(connection: &Connection, source_id: i64) -> rusqlite::Result<i64> {
    let sql = "SELECT source_id FROM chunks WHERE rowid >= ?1 ORDER BY rowid LIMIT 1";
    let (mut low, mut high) = (0, i64::MAX);
    while low < high {
        let middle = low.midpoint(high);
        match rows(connection, sql, [middle], |row| row.integer("source_id"))?.pop().flatten() {
            Some(found) if found < source_id => low = middle + 1,
            _ => high = middle,
        }
    }
    Ok(low)
}

/// Up to `wanted` chunks of a source, from row `from` on.
fn scan(connection: &Connection, source_id: i64, from: i64, wanted: usize) -> rusqlite::Result<Vec<Chunk>> {
    let sql = "SELECT rowid AS row, * FROM chunks WHERE rowid >= ?1 ORDER BY rowid LIMIT ?2";
    let (mut chunks, mut next) = (Vec::new(), Some(from));
    while chunks.len() < wanted
        && let Some(from) = next
    {
        let batch = rows(connection, sql, (from, BATCH.min(wanted - chunks.len())), Chunk::read)?;
        next = batch.last().and_then(|last| last.row.checked_add(1));
        chunks.extend(batch.into_iter().filter(|chunk| chunk.source_id == source_id));
    }
    Ok(chunks)
}
