//! Writes `session.json` through the versions that LoopX takes it through.

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::clock::{Clock, line, random_hex};
use crate::digest::FileDigest;
use crate::fs::{self, Links};
use crate::json::Document;
use crate::loopx::capture::PRIVATE_FILE_LIMIT;
use crate::loopx::delta::{Basis, Binding};
use crate::loopx::journal::JOURNAL;
use crate::model::Mode;
use crate::text::shell_command;

/// A file of a capture, as it was when it was saved.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Saved {
    pub path: PathBuf,
    pub sha256: FileDigest,
    total_bytes: usize,
}

impl Saved {
    pub fn publish(clock: Clock, path: PathBuf, bytes: &[u8]) -> io::Result<Self> {
        clock.publish(&path, bytes)?;
        Ok(Self { path, sha256: FileDigest::of(bytes), total_bytes: bytes.len() })
    }

    pub fn command(&self) -> String {
        let words = ["loopx", "--format", "json", "quota", "context-read", "--capture-file"];
        let (path, digest) = (self.path.to_string_lossy(), self.sha256.hex());
        shell_command(words.into_iter().chain([&path, "--capture-sha256", &digest, "--offset", "0"]))
    }

    pub fn reference(&self) -> Value {
        let mut reference = json!(self);
        reference["command"] = self.command().into();
        reference
    }

    /// `None` if it has been changed or removed since.
    pub fn read_intact(&self) -> Option<Document> {
        let bytes = fs::read(&self.path, Links::Refuse, PRIVATE_FILE_LIMIT).ok()?;
        (FileDigest::of(&*bytes) == self.sha256).then(|| Document::parse(bytes).ok())?
    }
}

#[derive(Debug)]
pub(super) struct Journal {
    path: PathBuf,
    fields: Value,
    /// What `recovery` names.
    view: Option<Saved>,
    target: Option<Binding>,
}

impl Journal {
    pub fn begin(directory: &Path, session_id: &str, cwd: String, clock: Clock) -> io::Result<Self> {
        let fields = json!({"session_id": session_id, "cwd": cwd, "context_epoch": random_hex(32)});
        let journal = Self { path: directory.join(JOURNAL), fields, view: None, target: None };
        journal.save(clock).map(|()| journal)
    }

    pub fn epoch(&self) -> &str {
        self.fields["context_epoch"].as_str().unwrap_or_default()
    }

    pub fn baseline(&self) -> Option<(Saved, Binding)> {
        self.view.clone().zip(self.target.clone())
    }

    /// Resets with no response between them draw one epoch.
    pub fn reset(&mut self, clock: Clock) -> io::Result<()> {
        if self.fields.as_object_mut().and_then(|fields| fields.shift_remove("pending")).is_some() {
            self.fields["context_epoch"] = random_hex(32).into();
        }
        self.save(clock)
    }

    /// Names a view that is not yet encoded.
    pub fn prepare(&mut self, clock: Clock, view: &Saved, goal_id: &str, agent_id: &str) -> io::Result<()> {
        (self.view, self.target) = (Some(view.clone()), None);
        self.fields["recovery"] = view.reference();
        self.fields["recovery"]["goal_id"] = goal_id.into();
        self.fields["recovery"]["agent_id"] = agent_id.into();
        self.fields.as_object_mut().and_then(|fields| fields.shift_remove("pending"));
        self.save_in_passing(clock)
    }

    /// Adds the binding. `pending` names the view for now, even if a delta is on its way.
    pub fn bind(&mut self, clock: Clock, target: &Binding, has_delta: bool) -> io::Result<()> {
        self.target = Some(target.clone());
        self.fields["recovery"]["target"] = json!(target);
        self.fields["recovery"]["continuity_basis"] = json!(Basis::CapturedFile);
        self.set_pending(json!(self.view), has_delta);
        self.save_in_passing(clock)
    }

    /// The last write of a response.
    pub fn send(&mut self, clock: Clock, sent: &Saved, mode: Mode) -> io::Result<()> {
        self.set_pending(json!(sent), mode == Mode::Delta);
        self.save(clock)
    }

    fn set_pending(&mut self, mut file: Value, is_delta: bool) {
        file["ranges"] = json!({});
        file["target"] = json!(self.target);
        file["ancestry"] = u8::from(is_delta).into();
        self.fields["pending"] = file;
    }

    /// Only a watcher can see these versions, and nobody watches the past.
    fn save_in_passing(&self, clock: Clock) -> io::Result<()> {
        if clock == Clock::Present { self.save(clock) } else { Ok(()) }
    }

    fn save(&self, clock: Clock) -> io::Result<()> {
        clock.publish(&self.path, &line(&self.fields))
    }
}
