//! `stats-*.json`: one server process's counters. They overlap, so they are never added up.

use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Root;
use crate::fs::{self, Links};
use crate::text::{Size, grouped};

const FILE_LIMIT: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct CountersFile {
    pub name: String,
    pub path: PathBuf,
    pub counters: Result<Counters, String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Counters {
    #[serde(rename(deserialize = "schemaVersion"))]
    pub schema_version: u64,
    pub version: Option<String>,
    pub total_calls: Option<u64>,
    pub bytes_returned: Option<u64>,
    pub bytes_indexed: Option<u64>,
    pub kept_out: Option<u64>,
    /// Kept under a name of their own, so that no script takes them for measurements.
    #[serde(skip_deserializing)]
    pub claimed: Claims,
}

/// The tool's own savings: bytes over four, rows times 256, and a list price.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Claims {
    pub reduction_pct: Option<f64>,
    pub tokens_saved: Option<f64>,
    pub tokens_saved_lifetime: Option<f64>,
    pub dollars_saved_session: Option<f64>,
    pub dollars_saved_lifetime: Option<f64>,
}

impl Root {
    pub fn counters(&self) -> Vec<CountersFile> {
        let files = self.entries("sessions").into_iter();
        let files = files.filter(|(name, _)| name.starts_with("stats-") && name.ends_with(".json"));
        let read = |(name, path): (String, PathBuf)| {
            let bytes = fs::read(&path, Links::Refuse, FILE_LIMIT).map_err(|problem| problem.to_string());
            CountersFile { counters: bytes.and_then(|bytes| Counters::parse(&bytes)), name, path }
        };
        files.map(read).collect()
    }
}

impl Counters {
    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let read = || Ok(Self { claimed: crate::json::from_bytes(bytes)?, ..crate::json::from_bytes(bytes)? });
        let counters = read().map_err(|error: serde_json::Error| format!("not a stats file: {error}"))?;
        match counters.schema_version {
            2 | 3 => Ok(counters),
            other => Err(format!("schema version {other} is unsupported")),
        }
    }

    /// Its figures for people, each with its name.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        let size = |bytes: Option<u64>| bytes.map_or("unknown".into(), |bytes| Size(bytes).to_string());
        let returned = match self.schema_version {
            2 => format!("{} of reply text", size(self.bytes_returned)),
            _ => format!("at least {} of serialized replies", size(self.bytes_returned)),
        };
        vec![
            ("calls", self.total_calls.map_or("unknown".into(), grouped)),
            ("returned", returned),
            ("indexed", size(self.bytes_indexed)),
            ("its claim", self.claimed.summary()),
        ]
    }
}

impl Claims {
    fn summary(&self) -> String {
        let claims = [
            self.reduction_pct.map(|percent| format!("{percent}% kept out")),
            self.tokens_saved.map(|tokens| format!("{} tokens saved", grouped(tokens as u64))),
        ];
        let claims = claims.into_iter().flatten().join(", ");
        if claims.is_empty() { "none".into() } else { format!("{claims} (its own estimate, not a measurement)") }
    }
}
