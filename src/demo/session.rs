//! LoopX's side of one session, step by step. It writes what it is told to, and decides nothing.

use std::io;
use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::capture::{DELTA_INSTRUCTION, SavedFile};
use super::{Capture, DemoHome, Response, Role, joined, line, random_hex};
use crate::json::Document;
use crate::json::canonical::{self, Dialect};
use crate::loopx::delta::{self, Basis, Binding, Changes};
use crate::loopx::journal::{JOURNAL, LOCK, directory_digest};
use crate::model::Mode;

/// Its public fields shape the responses that follow.
#[derive(Debug, Default)]
pub struct Session {
    home: DemoHome,
    pub id: String,
    pub goal_id: String,
    pub agent_id: String,
    pub cwd: String,
    pub epoch: u128,
    pub generation: Option<String>,
    /// Writes its journal as the early builds do.
    pub is_early: bool,
    /// The view of the latest bound response.
    pub baseline: Option<BoundView>,
    recovery: Option<Value>,
    pending: Option<Value>,
}

#[derive(Debug)]
pub struct BoundView {
    pub file: SavedFile,
    pub document: Document,
    pub(super) target: Binding,
}

impl DemoHome {
    /// Writes nothing yet.
    pub fn session(&self, id: &str, goal_id: &str, agent_id: &str, cwd: &str) -> Session {
        Session {
            home: self.clone(),
            id: id.to_owned(),
            goal_id: goal_id.to_owned(),
            agent_id: agent_id.to_owned(),
            cwd: cwd.to_owned(),
            epoch: fastrand::u128(..),
            ..Session::default()
        }
    }
}

impl Session {
    pub fn directory(&self) -> PathBuf {
        self.home.context_delivery().join(directory_digest(&self.id).hex())
    }

    /// The first hook or guard of a session makes its directory and lock.
    fn make_directory(&self) -> io::Result<()> {
        self.home.make_private(&self.directory())?;
        let lock = self.directory().join(LOCK);
        if lock.exists() { Ok(()) } else { self.home.clock.publish(&lock, b"") }
    }

    pub fn begin_capture(&self, decision: &Value) -> io::Result<Capture> {
        self.make_directory()?;
        let directory = self.home.context_delivery().join(format!("decision-{}", random_hex(8)));
        self.home.make_private(&directory)?;
        Capture::begin(directory, self.home.clock.clone(), decision)
    }

    /// Saves a full view, and binds it to the session as that stands now.
    pub fn bind(&self, capture: &Capture, role: Role, view: &Value) -> anyhow::Result<BoundView> {
        let document = Document::parse(view.to_string())?;
        let target = Binding {
            projection_version: delta::SCHEMA.into(),
            surface: "quota_packet".into(),
            goal_id: self.goal_id.as_str().into(),
            agent_id: self.agent_id.as_str().into(),
            session_id: self.id.as_str().into(),
            context_epoch: format!("{:032x}", self.epoch).into(),
            continuity_generation: self.generation.as_deref().map(Into::into),
            capture_id: capture.decision.sha256.hex().into(),
            context_digest: canonical::digest(document.root(), Dialect::JavaScript)?,
        };
        Ok(BoundView { file: capture.save(role, document.root().text())?, document, target })
    }

    /// Sends `view` in full, or with `changes` from the baseline as a delta. Then `view` is the baseline.
    pub fn send(&mut self, capture: Capture, view: BoundView, changes: Option<Changes>) -> io::Result<Response> {
        let mode = if changes.is_some() { Mode::Delta } else { Mode::Full };
        let (mut sent, mut more) = (view.file.clone(), json!({"target": view.target}));
        let mut recovery = joined(self.recovery_of(&view.file), more.clone());
        if !self.is_early {
            recovery["continuity_basis"] = json!(Basis::CapturedFile);
        }
        self.recovery = Some(recovery);
        // `pending` names the view for now, even if a delta is on its way.
        self.set_pending(&sent, &view.target, mode);
        if let (Some(changes), Some(base)) = (changes, self.baseline.take()) {
            self.save_journal_in_passing()?;
            let references = Map::from_iter([
                ("instruction".to_owned(), DELTA_INSTRUCTION.into()),
                ("recovery".to_owned(), view.file.reference()),
                ("baseline_reference".to_owned(), base.file.reference()),
            ]);
            sent = capture.save(Role::Delivery, changes.envelope(&base.target, &view.target, references).trim_end())?;
            self.set_pending(&sent, &view.target, mode);
            more["continuity_basis"] = json!(Basis::CapturedFile);
            more["baseline_reference"] = base.file.reference();
        }
        self.save_journal()?;
        let view = self.baseline.insert(view);
        capture.send(mode, &sent, &view.file, more)
    }

    /// Resets with no response between them draw one epoch.
    pub(super) fn reset(&mut self) -> io::Result<()> {
        if self.pending.take().is_some() {
            self.epoch = fastrand::u128(..);
        }
        self.save_journal()
    }

    /// Has the journal name a view that is not yet encoded.
    pub(super) fn note_view(&mut self, view: &SavedFile) -> io::Result<()> {
        (self.recovery, self.pending) = (Some(self.recovery_of(view)), None);
        self.save_journal_in_passing()
    }

    fn recovery_of(&self, view: &SavedFile) -> Value {
        joined(view.reference(), json!({"goal_id": self.goal_id, "agent_id": self.agent_id}))
    }

    fn set_pending(&mut self, file: &SavedFile, target: &Binding, mode: Mode) {
        let ancestry = u8::from(mode == Mode::Delta);
        self.pending = Some(joined(json!(file), json!({"ranges": {}, "target": target, "ancestry": ancestry})));
    }

    /// Only a watcher can see these versions, and nobody watches the past.
    fn save_journal_in_passing(&self) -> io::Result<()> {
        if self.home.clock.is_present() { self.save_journal() } else { Ok(()) }
    }

    fn save_journal(&self) -> io::Result<()> {
        self.make_directory()?;
        let mut fields =
            json!({"session_id": self.id, "cwd": self.cwd, "context_epoch": format!("{:032x}", self.epoch)});
        for (name, value) in [("recovery", &self.recovery), ("pending", &self.pending)] {
            if let Some(value) = value {
                fields[name] = value.clone();
            }
        }
        self.home.clock.publish(&self.directory().join(JOURNAL), &line(&fields))
    }
}
