//! Simulated time, and files that bear it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use crate::fs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clock {
    Present,
    /// Stands still until it is advanced. What it writes is backdated.
    Past(Timestamp),
}

impl Clock {
    pub fn ago(duration: Duration) -> Self {
        Self::Past(Timestamp::now().checked_sub(duration).unwrap_or_default())
    }

    pub fn now(self) -> Timestamp {
        if let Self::Past(then) = self { then } else { Timestamp::now() }
    }

    pub fn advance(&mut self, duration: Duration) {
        if let Self::Past(then) = self {
            *then = then.checked_add(duration).unwrap_or(*then);
        }
    }

    /// As LoopX spells times.
    pub fn micros(self) -> String {
        format!("{:.6}", self.now())
    }

    /// Writes a private file beside its place and renames it there, as LoopX does.
    pub fn publish(self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut draft = tempfile::Builder::new().prefix(".decision-").tempfile_in(path.parent().unwrap_or(path))?;
        draft.write_all(bytes)?;
        self.date(draft.path())?;
        Ok(draft.persist(path).map(drop)?)
    }

    pub fn append(self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        fs::write::append(path, bytes)?;
        self.date(path)
    }

    /// Backdates a file or directory.
    pub fn date(self, path: &Path) -> io::Result<()> {
        let Self::Past(then) = self else { return Ok(()) };
        File::open(path)?.set_modified(then.try_into().map_err(io::Error::other)?)
    }

    /// A version 7 UUID, which like Codex's ids starts with the time.
    pub fn uuid(self) -> String {
        let time = self.now().as_millisecond();
        format!("{:08x}-{:04x}-7{}-a{}-{}", time >> 16, time & 0xffff, random_hex(3), random_hex(3), random_hex(12))
    }
}

pub(super) fn random_hex(digits: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(16)).take(digits).collect()
}

/// `value` as one line of compact JSON, the form of every file that LoopX saves.
pub(super) fn line(value: &serde_json::Value) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).unwrap_or_default();
    bytes.push(b'\n');
    bytes
}
