//! Turns that left no capture: receipts in a goal's event log, and Turn journals.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::ledger::Ledger;
use super::shelf::Shelf;
use super::{FileRef, Location, Name, Problem, Setting};
use crate::digest::ValueDigest;
use crate::loopx::capture::Packet;

#[derive(Clone, Debug)]
pub struct Trace {
    /// The receipt, or the envelope inside the Turn journal.
    pub location: Location,
    pub at: Timestamp,
    pub ids: Packet,
    /// `None` for a receipt.
    pub turn: Option<Turn>,
    pub problem: Option<Problem>,
}

/// What the journal of one `loopx turn run-once` says.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Turn {
    pub status: Option<Name>,
    pub result_kind: Option<Name>,
    pub envelope_bytes: Option<u64>,
    #[serde(skip)]
    pub decision: Option<FileRef>,
    pub decision_hash: Option<ValueDigest>,
}

#[derive(Debug, Default)]
pub(super) struct Turns {}

impl Turns {
    pub fn refresh(&mut self, _: &Path, _: &Setting, _: &mut Ledger) -> bool {
        false
    }
    pub fn read_all(&mut self, _: &Setting, _: &mut Shelf, _: &mut Ledger) {}
    pub fn save(&mut self, _: &mut Shelf) {}
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        std::iter::empty()
    }
}
