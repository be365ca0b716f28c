//! The one setting of Claude Code's that decides whether a packet arrives whole.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::fs::{self, Links, Problem};

const SIZE_LIMIT: u64 = 16 << 20;

/// `bashOutputMaxChars` in the user's settings. A project's own settings are not read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BashLimit {
    pub file: PathBuf,
    /// `Ok(None)` if it is not set. An error says why the file cannot be read.
    pub value: Result<Option<u64>, String>,
}

#[derive(Deserialize)]
struct Settings {
    #[serde(rename = "bashOutputMaxChars")]
    bash_limit: Option<u64>,
}

impl BashLimit {
    pub fn read(claude_home: &Path) -> Self {
        let file = claude_home.join("settings.json");
        let value = match fs::read(&file, Links::Follow, SIZE_LIMIT) {
            Ok(bytes) => match crate::json::from_bytes::<Settings>(&bytes) {
                Ok(settings) => Ok(settings.bash_limit),
                Err(error) => Err(format!("line {} is not valid", error.line())),
            },
            Err(Problem::Missing) => Ok(None),
            Err(problem) => Err(problem.to_string()),
        };
        Self { file, value }
    }
}
