-- The columns of context-mode's two databases that ctxscope reads.
PRAGMA content.journal_mode = WAL;
PRAGMA sessions.journal_mode = WAL;
PRAGMA content.synchronous = OFF;
PRAGMA sessions.synchronous = OFF;

CREATE TABLE content.sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT, label TEXT, chunk_count INTEGER, code_chunk_count INTEGER DEFAULT 0,
    indexed_at TEXT DEFAULT (datetime('now', '-35 minutes')), file_path TEXT, content_hash TEXT
);
CREATE VIRTUAL TABLE content.chunks USING fts5(
    title, content, source_id UNINDEXED, content_type UNINDEXED, session_id UNINDEXED, tokenize = 'porter unicode61'
);
CREATE VIRTUAL TABLE content.chunks_trigram USING fts5(
    title, content, source_id UNINDEXED, content_type UNINDEXED, session_id UNINDEXED, tokenize = 'trigram'
);
CREATE TABLE content.vocabulary (word TEXT PRIMARY KEY);

CREATE TABLE sessions.session_meta (
    session_id TEXT PRIMARY KEY, project_dir TEXT, started_at TEXT DEFAULT (datetime('now', '-40 minutes')),
    last_event_at TEXT DEFAULT (datetime('now', '-20 minutes')), event_count INTEGER, compact_count INTEGER
);
CREATE TABLE sessions.session_events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, type TEXT, data TEXT, created_at TEXT
);
CREATE INDEX sessions.events_by_session ON session_events (session_id);
CREATE TABLE sessions.session_resume (
    id INTEGER PRIMARY KEY, session_id TEXT UNIQUE, snapshot TEXT, event_count INTEGER,
    created_at TEXT DEFAULT (datetime('now', '-22 minutes')), consumed INTEGER
);
CREATE TABLE sessions.tool_calls (session_id TEXT, tool TEXT, calls INTEGER, bytes_returned INTEGER);
