//! A session's journal, `session.json`.
