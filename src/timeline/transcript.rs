//! Codex's transcripts as a second witness.

use std::path::Path;
use std::sync::Arc;

use super::ledger::Ledger;
use super::roster::Roster;
use super::shelf::Shelf;
use super::{Mark, Problem, SessionKey, Setting};

#[derive(Clone, Debug, PartialEq)]
pub struct TranscriptState {
    pub path: Arc<Path>,
    pub problem: Option<Problem>,
    pub broken_lines: u64,
    /// What has happened since the session's last guard call.
    pub since: Vec<Mark>,
}

impl TranscriptState {
    pub fn is_sound(&self) -> bool {
        self.problem.is_none() && self.broken_lines == 0
    }
}

#[derive(Debug, Default)]
pub(super) struct Transcripts {}

impl Transcripts {
    pub fn note(&mut self, _: &Path, _: &Setting) -> bool {
        false
    }
    pub fn note_all(&mut self, _: &Setting) {}
    pub fn note_session(&mut self, _: SessionKey) {}
    pub fn read_due(&mut self, _: &Setting, _: &mut Shelf, _: &mut Ledger, _: &mut Roster) {}
    pub fn save(&mut self, _: &mut Shelf) {}
}
