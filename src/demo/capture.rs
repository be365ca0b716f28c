//! The files of one guard call, and what the guard prints about them.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Clock, Role, joined};
use crate::digest::FileDigest;
use crate::home::Home;
use crate::loopx::capture::{PRIVATE_FILE_LIMIT, read_digest};
use crate::loopx::reader::{self, Flags, Reply};
use crate::model::Mode;

const FULL_INSTRUCTION: &str = "Read the file with `command` before working, or select from it what the todo needs.";
pub(super) const DELTA_INSTRUCTION: &str =
    "The file lists what differs from the baseline. If in doubt, read `recovery` instead.";

/// What one call of the guard came to.
#[derive(Clone, Debug)]
pub struct Response {
    pub mode: Mode,
    /// `None` when the packet was printed inline.
    pub capture: Option<PathBuf>,
    /// What the agent was shown.
    pub printed: String,
}

/// A capture directory that is being filled.
pub struct Capture {
    directory: PathBuf,
    clock: Clock,
    pub(super) decision: SavedFile,
}

/// A file of a capture, as it was when it was saved.
#[derive(Clone, Debug, Serialize)]
pub struct SavedFile {
    pub(super) path: PathBuf,
    pub(super) sha256: FileDigest,
    total_bytes: usize,
}

impl Response {
    pub fn inline(packet: &Value) -> Self {
        Self { mode: Mode::Inline, capture: None, printed: format!("{packet}\n") }
    }
}

impl Capture {
    pub(super) fn begin(directory: PathBuf, clock: Clock, decision: &Value) -> io::Result<Self> {
        let decision = SavedFile::publish(&clock, directory.join(Role::Decision.file_name()), decision)?;
        Ok(Self { directory, clock, decision })
    }

    pub fn save(&self, role: Role, json: impl Display) -> io::Result<SavedFile> {
        SavedFile::publish(&self.clock, self.directory.join(role.file_name()), json)
    }

    /// A full response in which no journal took part.
    pub fn send_unbound(self, view: &SavedFile) -> io::Result<Response> {
        self.send(Mode::Full, view, view, json!({}))
    }

    /// The guard has decided, and fails to present its decision. Returns what it prints.
    pub fn fail(self) -> String {
        let error = json!({"ok": false, "mode": "should-run", "error_code": "quota_decision_transport_failed"});
        joined(error, json!({"captured_decision": self.decision.reference()})).to_string()
    }

    /// The response that points at `sent`, with the members of `more`.
    pub(super) fn send(self, mode: Mode, sent: &SavedFile, view: &SavedFile, more: Value) -> io::Result<Response> {
        self.clock.date(&self.directory)?;
        let head =
            json!({"ok": true, "capture_sha256": self.decision.sha256, "recovery": view.reference(), "mode": mode});
        let mut printed = joined(joined(head, sent.reference()), more);
        printed["instruction"] = json!(if mode == Mode::Delta { DELTA_INSTRUCTION } else { FULL_INSTRUCTION });
        Ok(Response { mode, capture: Some(self.directory), printed: format!("{printed}\n") })
    }
}

impl SavedFile {
    fn publish(clock: &Clock, path: PathBuf, json: impl Display) -> io::Result<Self> {
        let text = format!("{json}\n");
        clock.publish(&path, text.as_bytes())?;
        Ok(Self { path, sha256: FileDigest::of(&text), total_bytes: text.len() })
    }

    /// The command that selects `pointers` from it, or with none reads it from its start.
    pub fn read_command(&self, pointers: &[&str]) -> String {
        reader::loopx_command(&self.path.to_string_lossy(), self.sha256, pointers)
    }

    /// What that command prints, from the real reader.
    pub fn read(&self, pointers: &[&str]) -> Reply {
        let flags = Flags {
            capture_file: Some(self.path.clone()),
            capture_sha256: Some(self.sha256.hex()),
            select: pointers.iter().map(|pointer| pointer.to_string()).collect(),
            ..Flags::default()
        };
        reader::read(&flags, &Home::default())
    }

    pub(super) fn reference(&self) -> Value {
        joined(json!(self), json!({"command": self.read_command(&[])}))
    }

    pub(super) fn is_intact(&self) -> bool {
        read_digest(&self.path, PRIVATE_FILE_LIMIT) == Ok(self.sha256)
    }
}
