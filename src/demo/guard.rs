//! What LoopX decides in one session: whether a packet goes inline, as a full view or as a delta.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::capture::SavedFile;
use super::session::BoundView;
use super::{Response, Role, Session, joined, view};
use crate::digest::FileDigest;
use crate::fs::Stamp;
use crate::loopx::delta::{self, Changes};
use crate::loopx::preference::Store;

#[derive(Debug)]
pub(super) struct Guard {
    pub session: Session,
    pub store: Store,
    /// Without them there is no journal.
    pub has_hooks: bool,
    /// The latest full view.
    pub view: Option<SavedFile>,
}

impl Guard {
    /// The hook of a start, a compaction, an interrupt or a failed read.
    pub fn reset(&mut self) -> io::Result<()> {
        if self.has_hooks { self.session.reset() } else { Ok(()) }
    }

    /// Delivers `packet` as the saved preference, the journal and the baseline allow.
    pub fn answer(&mut self, mut packet: Value) -> anyhow::Result<Response> {
        let preference = self.store.saved().value();
        let wants_view = preference.is_none_or(|it| it.allows_progressive_reads());
        let wants_delta = preference.is_none_or(|it| it.allows_deltas());
        if !wants_view && !wants_delta {
            return Ok(Response::inline(&packet));
        }
        // The decision is the packet with what is never shown.
        let trace = json!({"checked": ["registry", "quota", "todos", "claims"], "blocked_by": []});
        let capture = self.session.begin_capture(&joined(packet.clone(), json!({"decision_trace": trace})))?;

        let is_bound = self.has_hooks && wants_delta;
        let mut role = if self.has_hooks { Role::Projection } else { Role::Delivery };
        if self.has_hooks && wants_view {
            let projection = capture.save(role, &packet)?;
            if is_bound {
                self.session.note_view(&projection)?;
            }
            (role, packet) = (Role::Required, view::required(packet, &projection));
        }
        if !is_bound {
            let view = self.view.insert(capture.save(role, &packet)?);
            return Ok(capture.send_unbound(view)?);
        }

        self.session.generation = generation(&self.store.path());
        let view = self.session.bind(&capture, role, &packet)?;
        self.session.note_view(self.view.insert(view.file.clone()))?;
        let changes = self.changes_to(&view)?;
        Ok(self.session.send(capture, view, changes)?)
    }

    /// `None` if the response must be full.
    fn changes_to(&self, view: &BoundView) -> anyhow::Result<Option<Changes>> {
        let Some(base) = &self.session.baseline else { return Ok(None) };
        if !view.target.continues(&base.target) || !base.file.is_intact() {
            return Ok(None);
        }
        let (before, now) = (base.document.root(), view.document.root());
        let changes = delta::make(before, now)?;
        let is_usable = changes.is_smaller(&base.target) && delta::number_guard(before, now)?.is_none();
        Ok(is_usable.then_some(changes))
    }
}

/// Changes whenever the machine configuration is written.
fn generation(configuration: &Path) -> Option<String> {
    let Stamp { device, inode, modified_ns, size, .. } = Stamp::of(&configuration.metadata().ok()?);
    Some(FileDigest::of(format!("({device}, {inode}, {modified_ns}, {size})")).hex())
}
