//! The case on a context-mode store.

use std::path::Path;

use anyhow::Result;
use ctxscope::text::Size;
use rusqlite::{Connection, params};

use crate::bench::{Bench, medians, take_turns};
use crate::homes;
use crate::inputs::{Input, Prose};
use crate::table::{self, Target};
use crate::terminal::Terminal;

const SOURCE_BYTES: usize = 400_000;
const CHUNK_BYTES: usize = 4_000;

const CHUNK_COLUMNS: &str = "title, content, source_id UNINDEXED, content_type UNINDEXED, source_category UNINDEXED, \
    session_id UNINDEXED, event_id UNINDEXED, timestamp UNINDEXED";

/// A home that holds only a content store of about `bytes`.
fn home_with_store(bench: &Bench, bytes: u64) -> Result<Input> {
    let bytes = bench.sized(bytes).max(1_000_000);
    let path = bench.cached(&format!("store-{bytes}"), |home| {
        let directory = home.join(".claude/context-mode/content");
        std::fs::create_dir_all(&directory)?;
        write_store(&directory.join("0123456789abcdef.db"), bytes)
    })?;
    Ok(Input { path, name: format!("{} store", Size(bytes)) })
}

fn write_store(path: &Path, bytes: u64) -> Result<()> {
    let mut store = Connection::open(path)?;
    store.execute_batch(&format!(
        "PRAGMA synchronous = OFF;
         CREATE TABLE sources (id INTEGER PRIMARY KEY AUTOINCREMENT, label TEXT, chunk_count INTEGER,
             code_chunk_count INTEGER DEFAULT 0, indexed_at TEXT DEFAULT (datetime('now')), file_path TEXT, content_hash TEXT);
         CREATE TABLE vocabulary (word TEXT PRIMARY KEY);
         CREATE VIRTUAL TABLE chunks USING fts5({CHUNK_COLUMNS}, tokenize = 'porter unicode61');
         CREATE VIRTUAL TABLE chunks_trigram USING fts5({CHUNK_COLUMNS}, tokenize = 'trigram');"
    ))?;
    let mut prose = Prose::new();
    while path.metadata()?.len() < bytes {
        let source = store.transaction()?;
        let chunks = SOURCE_BYTES / CHUNK_BYTES;
        let label = prose.sentence();
        source.execute("INSERT INTO sources (label, chunk_count) VALUES (?, ?)", params![label, chunks])?;
        let id = source.last_insert_rowid();
        for _ in 0..chunks {
            let (title, content) = (prose.sentence(), prose.markdown(CHUNK_BYTES));
            for table in ["chunks", "chunks_trigram"] {
                let insert =
                    format!("INSERT INTO {table} (title, content, source_id, content_type) VALUES (?, ?, ?, 'prose')");
                source.prepare_cached(&insert)?.execute(params![title, content, id])?;
            }
        }
        source.commit()?;
    }
    Ok(store.pragma_update(None, "journal_mode", "wal")?)
}

pub fn first_screen(bench: &Bench) -> Result<()> {
    let homes = [home_with_store(bench, 1_000_000_000)?, home_with_store(bench, 1_000_000)?];
    let samples = take_turns(homes.each_ref().map(|home| homes::on(bench, home, &[])), |program| {
        let mut terminal = Terminal::start(program)?;
        terminal.wait_for("Sources")?;
        terminal.send("7")?;
        terminal.time_to("Stored text")
    })?;
    let times = medians(&samples, |time| *time);
    table::compare(
        &format!("Sources screen, first rows, {}", homes[0].name),
        times,
        &homes[1].name,
        Target::Within(2.0),
    );
    Ok(())
}
