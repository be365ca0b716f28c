//! LoopX's side of one session: its hooks, and the guard that answers with a full view or a delta.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::clock::{Clock, line, random_hex};
use super::journal::{Journal, Saved};
use super::{DemoHome, view};
use crate::digest::FileDigest;
use crate::fs::Stamp;
use crate::json::Document;
use crate::json::canonical::{self, Dialect};
use crate::loopx::capture::Role;
use crate::loopx::delta::{self, Basis, Binding};
use crate::loopx::journal::{LOCK, directory_digest};
use crate::loopx::preference;
use crate::model::Mode;

const FULL_INSTRUCTION: &str = "Read the file with `command` before working, or select from it what the todo needs.";
const DELTA_INSTRUCTION: &str = "The file lists what differs from the baseline. If in doubt, read `recovery` instead.";

/// What one call of the guard came to.
#[derive(Clone, Debug)]
pub struct Response {
    pub mode: Mode,
    /// `None` when the packet was printed inline.
    pub capture: Option<PathBuf>,
    /// What the agent was shown.
    pub printed: String,
}

#[derive(Debug)]
pub(super) struct Guard {
    stage: DemoHome,
    pub goal_id: &'static str,
    pub agent_id: String,
    pub session_id: String,
    /// `None` where the SessionStart hook never ran.
    pub journal: Option<Journal>,
    /// The latest full view.
    pub view: Option<Saved>,
}

/// A capture directory that is being filled.
struct Capture {
    directory: PathBuf,
    clock: Clock,
    decision: FileDigest,
}

impl Response {
    pub(super) fn inline(packet: &Value) -> Self {
        Self { mode: Mode::Inline, capture: None, printed: format!("{packet}\n") }
    }
}

impl Capture {
    fn begin(stage: &DemoHome, clock: Clock, packet: &mut Value) -> std::io::Result<Self> {
        let directory = stage.private_directory(&format!("decision-{}", random_hex(8)))?;
        // The decision is the packet with what is never shown.
        packet["decision_trace"] = json!({"checked": ["registry", "quota", "todos", "claims"], "blocked_by": []});
        let decision = Saved::publish(clock, directory.join(Role::Decision.file_name()), &line(packet))?.sha256;
        packet.as_object_mut().and_then(|packet| packet.shift_remove("decision_trace"));
        Ok(Self { directory, clock, decision })
    }

    fn save(&self, role: Role, bytes: &[u8]) -> std::io::Result<Saved> {
        Saved::publish(self.clock, self.directory.join(role.file_name()), bytes)
    }

    /// The response that points at `sent`, with the members of `more`.
    fn respond(self, mode: Mode, sent: &Saved, view: &Saved, more: Map<String, Value>) -> anyhow::Result<Response> {
        self.clock.date(&self.directory)?;
        let head = json!({"ok": true, "capture_sha256": self.decision, "recovery": view.reference(), "mode": mode});
        let instruction = if mode == Mode::Delta { DELTA_INSTRUCTION } else { FULL_INSTRUCTION };
        let parts = [members(head), members(sent.reference()), more, members(json!({"instruction": instruction}))];
        let printed = format!("{}\n", Value::from_iter(parts.into_iter().flatten()));
        Ok(Response { mode, capture: Some(self.directory), printed })
    }
}

fn members(object: Value) -> Map<String, Value> {
    if let Value::Object(members) = object { members } else { Map::new() }
}

impl Guard {
    pub fn new(stage: DemoHome, goal_id: &'static str, agent_id: &str, session_id: String) -> Self {
        Self { stage, goal_id, agent_id: agent_id.to_owned(), session_id, journal: None, view: None }
    }

    /// The SessionStart hook.
    pub fn start_session(&mut self, clock: Clock, workspace: String) -> std::io::Result<()> {
        self.journal = Some(Journal::begin(&self.contact(clock)?, &self.session_id, workspace, clock)?);
        Ok(())
    }

    /// The hook of a compaction, an interrupt or a failed read.
    pub fn reset(&mut self, clock: Clock) -> std::io::Result<()> {
        self.journal.as_mut().map_or(Ok(()), |journal| journal.reset(clock))
    }

    /// The session's directory, made with its lock at the first contact.
    fn contact(&self, clock: Clock) -> std::io::Result<PathBuf> {
        let directory = self.stage.private_directory(&directory_digest(&self.session_id).hex())?;
        if !directory.join(LOCK).exists() {
            clock.append(&directory.join(LOCK), b"")?;
        }
        Ok(directory)
    }

    /// Delivers `packet` as the saved preference, the journal and the baseline allow.
    pub fn answer(&mut self, clock: Clock, mut packet: Value) -> anyhow::Result<Response> {
        let (wants_view, wants_delta) = match self.stage.store().saved() {
            preference::Saved::Value(value) => (value.allows_progressive_reads(), value.allows_deltas()),
            _ => (true, true),
        };
        if !wants_view && !wants_delta {
            return Ok(Response::inline(&packet));
        }
        let capture = Capture::begin(&self.stage, clock, &mut packet)?;
        self.contact(clock)?;
        let mut bytes = line(&packet);
        let mut view = capture.save(if self.journal.is_some() { Role::Projection } else { Role::Delivery }, &bytes)?;
        let mut journal = self.journal.take_if(|_| wants_delta);
        let base = journal.as_ref().and_then(Journal::baseline);
        journal.iter_mut().try_for_each(|journal| journal.prepare(clock, &view, self.goal_id, &self.agent_id))?;
        if wants_view && view.path.ends_with(Role::Projection.file_name()) {
            bytes = line(&view::required(packet, details(&view)));
            view = capture.save(Role::Required, &bytes)?;
            journal.iter_mut().try_for_each(|journal| journal.prepare(clock, &view, self.goal_id, &self.agent_id))?;
        }
        self.view = Some(view.clone());
        let Some(mut journal) = journal else { return capture.respond(Mode::Full, &view, &view, Map::new()) };
        let response = self.encode(capture, &mut journal, base, &view, &Document::parse(bytes)?);
        self.journal = Some(journal);
        response
    }

    fn encode(
        &self,
        capture: Capture,
        journal: &mut Journal,
        base: Option<(Saved, Binding)>,
        view: &Saved,
        current: &Document,
    ) -> anyhow::Result<Response> {
        let target = self.binding(&capture, journal, current)?;
        let mut more = members(json!({"target": target}));
        let encoded =
            base.map(|(file, base)| encode_against(&file, &base, current, view, &target)).transpose()?.flatten();
        journal.bind(capture.clock, &target, encoded.is_some())?;
        let Some((envelope, baseline)) = encoded else {
            journal.send(capture.clock, view, Mode::Full)?;
            return capture.respond(Mode::Full, view, view, more);
        };
        let sent = capture.save(Role::Delivery, envelope.as_bytes())?;
        journal.send(capture.clock, &sent, Mode::Delta)?;
        more.extend(members(json!({"continuity_basis": Basis::CapturedFile, "baseline_reference": baseline})));
        capture.respond(Mode::Delta, &sent, view, more)
    }

    fn binding(&self, capture: &Capture, journal: &Journal, view: &Document) -> anyhow::Result<Binding> {
        Ok(Binding {
            projection_version: delta::SCHEMA.to_owned(),
            surface: "quota_packet".to_owned(),
            goal_id: self.goal_id.to_owned(),
            agent_id: self.agent_id.clone(),
            session_id: self.session_id.clone(),
            context_epoch: journal.epoch().to_owned(),
            continuity_generation: generation(&self.stage.store().path()),
            capture_id: capture.decision.hex(),
            context_digest: canonical::digest(view.root(), Dialect::JavaScript)?,
        })
    }
}

/// The text of `delivery.json` and the reference to its baseline, unless the response must be full.
fn encode_against(
    file: &Saved,
    base: &Binding,
    current: &Document,
    view: &Saved,
    target: &Binding,
) -> anyhow::Result<Option<(String, Value)>> {
    let is_compatible =
        (&base.context_epoch, &base.continuity_generation) == (&target.context_epoch, &target.continuity_generation);
    let Some(previous) = file.read_intact().filter(|_| is_compatible) else { return Ok(None) };
    let changes = delta::make(previous.root(), current.root())?;
    if !changes.is_smaller(base) || delta::number_guard(previous.root(), current.root())?.is_some() {
        return Ok(None);
    }
    let more =
        json!({"instruction": DELTA_INSTRUCTION, "recovery": view.reference(), "baseline_reference": file.reference()});
    Ok(Some((format!("{}\n", changes.envelope(base, target, members(more)).trim_end()), file.reference())))
}

/// The required view's `context_details`.
fn details(projection: &Saved) -> Value {
    json!({
        "path": projection.path,
        "sha256": projection.sha256,
        "command_template": format!("{} --select '<pointer>'", projection.command()),
        "instruction": "Sources, review notes and evidence were left out. Select them from this file when needed.",
    })
}

/// Changes whenever the machine configuration is written.
fn generation(configuration: &Path) -> Option<String> {
    let Stamp { device, inode, modified_ns, size, .. } = Stamp::of(&configuration.metadata().ok()?);
    Some(FileDigest::of(format!("({device}, {inode}, {modified_ns}, {size})")).hex())
}
