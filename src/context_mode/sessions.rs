//! Sessions, their events, and what each left for its next compaction.

use std::path::Path;

use foldhash::HashSet;
use itertools::Itertools;
use jiff::Timestamp;
use rusqlite::Connection;
use serde::Serialize;

use super::{Error, Store};
use crate::sqlite::{Database, Fields, batched, has_table, is_blank, rows};
use crate::text::{Size, counted, date_time, grouped};

#[derive(Clone, Debug, Serialize)]
pub struct Session {
    pub session_id: String,
    pub project_dir: Option<String>,
    pub started_at: Option<Timestamp>,
    pub last_event_at: Option<Timestamp>,
    /// The server's own count, which rises once per batch of events.
    pub event_count: u64,
    /// The events that are stored. Repeats are dropped and old ones evicted, so this undercounts.
    pub rows: u64,
    pub compact_count: u64,
    pub resume: Option<Resume>,
    pub tool_calls: Vec<ToolCalls>,
    #[serde(skip)]
    database: Database,
}

/// The text built before the last compaction.
#[derive(Clone, Debug, Serialize)]
pub struct Resume {
    pub snapshot: String,
    pub event_count: u64,
    pub created_at: Option<Timestamp>,
    /// A hook took it. That does not show that the agent was given it.
    pub consumed: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolCalls {
    pub tool: String,
    pub calls: u64,
    pub bytes_returned: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub id: u64,
    /// An open set.
    #[serde(rename = "type")]
    pub kind: String,
    pub category: String,
    pub data: String,
    pub bytes_avoided: u64,
    pub bytes_returned: u64,
    pub source_hook: String,
    pub created_at: Option<Timestamp>,
}

impl Store {
    /// Oldest first. A database that cannot be read is one error among them.
    pub fn sessions(&self) -> Vec<Result<Session, Error>> {
        let of_database = |database: &Database| {
            database.read(|connection| {
                let mut sessions = list(connection, database)?;
                for session in &mut sessions {
                    session.fill(connection)?;
                }
                Ok(sessions)
            })
        };
        self.sessions.iter().map(of_database).flatten_ok().collect()
    }

    /// The sessions whose chunks the server hides from this project's searches.
    pub(super) fn sessions_of_other_projects(&self) -> Result<HashSet<String>, Error> {
        let mut foreign = HashSet::default();
        for database in &self.sessions {
            for session in database.read(|connection| list(connection, database))? {
                if let (Some(its), Some(ours)) = (&session.project_dir, &self.project)
                    && Path::new(its) != ours
                {
                    foreign.insert(session.session_id);
                }
            }
        }
        Ok(foreign)
    }
}

fn list(connection: &Connection, database: &Database) -> rusqlite::Result<Vec<Session>> {
    if is_blank(connection)? {
        return Ok(Vec::new());
    }
    batched(connection, ("session_meta", "true", ""), |row| Session {
        session_id: row.text("session_id"),
        project_dir: row.filled("project_dir"),
        started_at: row.time("started_at"),
        last_event_at: row.time("last_event_at"),
        event_count: row.count("event_count"),
        rows: 0,
        compact_count: row.count("compact_count"),
        resume: None,
        tool_calls: Vec::new(),
        database: database.clone(),
    })
}

impl Session {
    fn fill(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        let sql = "SELECT count(*) AS rows FROM session_events WHERE session_id = ?1";
        self.rows = rows(connection, sql, [&self.session_id], |row| row.count("rows"))?.into_iter().sum();
        let resumes = self.rows_in(connection, "session_resume", |row| Resume {
            snapshot: row.text("snapshot"),
            event_count: row.count("event_count"),
            created_at: row.time("created_at"),
            consumed: row.count("consumed") > 0,
        });
        self.resume = resumes?.pop();
        self.tool_calls = self.rows_in(connection, "tool_calls", |row| ToolCalls {
            tool: row.text("tool"),
            calls: row.count("calls"),
            bytes_returned: row.count("bytes_returned"),
        })?;
        Ok(())
    }

    fn rows_in<T>(
        &self,
        connection: &Connection,
        table: &str,
        read: impl Fn(&Fields<'_>) -> T,
    ) -> rusqlite::Result<Vec<T>> {
        if !has_table(connection, table)? {
            return Ok(Vec::new());
        }
        batched(connection, (table, "session_id = ?1", &self.session_id), read)
    }

    /// Oldest first.
    pub fn events(&self) -> Result<Vec<Event>, Error> {
        self.database.read(|connection| {
            self.rows_in(connection, "session_events", |row| Event {
                id: row.count("id"),
                kind: row.text("type"),
                category: row.text("category"),
                data: row.text("data"),
                bytes_avoided: row.count("bytes_avoided"),
                bytes_returned: row.count("bytes_returned"),
                source_hook: row.text("source_hook"),
                created_at: row.time("created_at"),
            })
        })
    }

    /// Its facts for people, each with its name.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        let time = |at: Option<Timestamp>| at.map_or("not recorded".into(), date_time);
        let snapshot = self.resume.as_ref().map_or("none".into(), |resume| {
            format!(
                "{} from {}; {}",
                Size(resume.snapshot.len() as u64),
                counted(resume.event_count as usize, "event"),
                resume.fate()
            )
        });
        vec![
            ("started", time(self.started_at)),
            ("last event", time(self.last_event_at)),
            ("events", format!("{} stored; repeats are dropped, so there may have been more", grouped(self.rows))),
            ("compacted", counted(self.compact_count as usize, "time")),
            ("snapshot", snapshot),
        ]
    }
}

impl Resume {
    /// Whether it was taken up, claiming no more than is known.
    pub fn fate(&self) -> &'static str {
        if self.consumed { "marked consumed, which does not prove that the agent saw it" } else { "not consumed" }
    }
}
