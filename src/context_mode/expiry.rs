//! What the server is about to delete. It cleans up at its first use of a folder, without a word.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{Source, Store};
use crate::text::{age, counted};

const KEPT: SignedDuration = SignedDuration::from_hours(14 * 24);
const NOTICE: SignedDuration = SignedDuration::from_hours(2 * 24);
const LOG_KEPT: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "code")]
pub enum Expiry {
    #[serde(rename = "old_log")]
    Log { since: Timestamp },
    #[serde(rename = "old_store")]
    Store { since: Timestamp },
    #[serde(rename = "old_sources")]
    Sources { since: Timestamp, count: usize },
}

impl Store {
    pub fn expiries(&self, sources: &[Source], now: Timestamp) -> Vec<Expiry> {
        let Some(files) = self.content.as_ref().and_then(|content| content.files().ok()) else { return Vec::new() };
        let is_due = |since: &Timestamp| now.duration_since(*since) > KEPT - NOTICE;
        let mut expiries = Vec::new();
        if let Some(log) = files.log
            && now.duration_since(log.modified()) > LOG_KEPT
        {
            expiries.push(Expiry::Log { since: log.modified() });
        }
        if is_due(&files.main.modified()) {
            expiries.push(Expiry::Store { since: files.main.modified() });
        }
        let old: Vec<_> = sources.iter().filter_map(|source| source.indexed_at).filter(is_due).collect();
        if let Some(&since) = old.iter().min() {
            expiries.push(Expiry::Sources { since, count: old.len() });
        }
        expiries
    }
}

impl fmt::Display for Expiry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let old = |since| age(since, Timestamp::now());
        match *self {
            Self::Log { since } => write!(
                f,
                "its write-ahead log is {} old: the next server to use this folder deletes the whole index. \
                 Copy the .db and -wal files together to keep it",
                old(since)
            ),
            Self::Store { since } => {
                write!(f, "unchanged for {}: a server deletes an index after 14 days. Copy it to keep it", old(since))
            }
            Self::Sources { since, count } => write!(
                f,
                "{} indexed up to {} ago: a server deletes sources after 14 days. Index them again to keep them",
                counted(count, "source"),
                old(since)
            ),
        }
    }
}
