//! Simulated time, and files that bear it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::{make_parent, random_hex};
use crate::fs;

/// Real time by default. In the past it stands still until it is advanced, and backdates what it writes.
/// Clones share their time.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    past: Arc<Mutex<Option<Timestamp>>>,
    /// How long it takes to save a file or make a record.
    tick: Duration,
}

impl Clock {
    /// Begins at `start`, and takes `tick` over each file and record.
    pub fn at(start: Timestamp, tick: Duration) -> Self {
        Self { past: Arc::new(Mutex::new(Some(start))), tick }
    }

    /// Shows the same time, but goes on by itself.
    pub(super) fn fork(&self) -> Self {
        Self { past: Arc::new(Mutex::new(*self.past.lock())), tick: self.tick }
    }

    pub(super) fn is_present(&self) -> bool {
        self.past.lock().is_none()
    }

    pub fn now(&self) -> Timestamp {
        self.past.lock().unwrap_or_else(Timestamp::now)
    }

    pub(super) fn advance(&self, duration: Duration) {
        if let Some(then) = &mut *self.past.lock() {
            *then = then.checked_add(duration).unwrap_or(*then);
        }
    }

    pub(super) fn tick(&self) {
        self.advance(self.tick);
    }

    pub(super) fn catch_up(&self) {
        *self.past.lock() = None;
    }

    /// As LoopX spells times.
    pub(super) fn micros(&self) -> String {
        format!("{:.6}", self.now())
    }

    /// Writes a private file beside its place and renames it there, as LoopX does.
    pub fn publish(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut draft = tempfile::Builder::new().prefix(".decision-").tempfile_in(make_parent(path)?)?;
        draft.write_all(bytes)?;
        self.date(draft.path())?;
        draft.persist(path)?;
        self.tick();
        Ok(())
    }

    pub(super) fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        make_parent(path)?;
        fs::write::append(path, bytes)?;
        self.date(path)
    }

    /// Backdates a file or directory.
    pub(super) fn date(&self, path: &Path) -> io::Result<()> {
        let Some(then) = *self.past.lock() else { return Ok(()) };
        File::open(path)?.set_modified(then.try_into().map_err(io::Error::other)?)
    }

    /// A version 7 UUID, which like Codex's ids starts with the time.
    pub(super) fn uuid(&self) -> String {
        let time = self.now().as_millisecond();
        format!("{:08x}-{:04x}-7{}-a{}-{}", time >> 16, time & 0xffff, random_hex(3), random_hex(3), random_hex(12))
    }
}
