//! Keeps responses in our history, and brings back what no file says any more.
//!
//! A stored row is read only when the files say less than it does, which its checksum tells.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use rayon::prelude::*;

use super::areas::holder_of;
use crate::history::{History, Remembered, RootId};
use crate::loopx::root::Places;
use crate::model::{Capture, CaptureId, Facts, Machine, Response, ResponseId, Site};

#[derive(Debug, Default)]
pub(super) struct Archive {
    pub history: History,
    /// What lies in none of these is kept with the first.
    pub roots: Vec<(PathBuf, RootId)>,
    checksums: HashMap<CaptureId, i64>,
    generation: u64,
}

/// The directories that the history files things under.
pub fn history_roots(places: &Places) -> Vec<(PathBuf, RootId)> {
    let directories = places.roots.iter().map(|root| &root.path).chain(&places.captures);
    directories.filter_map(|path| Some((path.clone(), RootId::of(path)?))).collect()
}

impl Archive {
    pub fn new(history: History, places: &Places) -> Self {
        Self { history, roots: history_roots(places), ..Self::default() }
    }

    fn root_of(&self, path: &Path) -> Option<RootId> {
        self.roots.iter().find(|(root, _)| path.starts_with(root)).or(self.roots.first()).map(|(_, id)| *id)
    }

    /// Learns which responses the history has.
    pub fn open(&mut self, since: Timestamp) {
        let stored = self.roots.iter().flat_map(|(_, root)| self.history.checksums(root, since));
        self.checksums = stored.map(|(path, checksum)| (CaptureId(path.into()), checksum)).collect();
        self.generation = self.history.generation();
    }

    /// The stored captures in the inspected areas that are not among the facts.
    pub fn missing(&self, facts: &Facts, machine: &Machine) -> Vec<CaptureId> {
        let is_missing = |id: &&CaptureId| facts.capture(id).is_none() && machine.area_holding(id).is_some();
        self.checksums.keys().filter(is_missing).cloned().collect()
    }

    /// Puts what is remembered of a capture in the place of its files, or else takes it out of the facts.
    pub fn stand_in(&mut self, id: &CaptureId, machine: &Machine, facts: &mut Facts) {
        let remembered = self.stored(id);
        let site = machine.area_holding(id).map_or(Site::Named, |area| area.site);
        let capture =
            remembered.as_ref().map(|it| Capture::new(None, it.files.contents(), Vec::new(), site, holder_of(id)));
        facts.set_capture(id, capture.map(Arc::new));
        facts.set_remembered(id, remembered);
    }

    fn stored(&self, id: &CaptureId) -> Option<Remembered> {
        self.checksums.get(id)?;
        self.history.response(self.root_of(id)?, &id.0)
    }

    /// Stores what is new in `responses`, and adds to the facts whatever they have lost.
    pub fn reconcile(&mut self, responses: &[Arc<Response>], facts: &mut Facts) {
        if !self.history.is_on() {
            return;
        }
        let differing = responses.par_iter().filter_map(|response| {
            let (ResponseId::Capture(id), now) = (&response.id, response.to_remember()?) else { return None };
            (self.checksums.get(id) != Some(&now.checksum())).then_some((id, now))
        });
        for (id, now) in differing.collect::<Vec<_>>() {
            let Some(root) = self.root_of(id) else { continue };
            let (stored, mut all) = (self.stored(id), now.clone());
            if let Some(stored) = &stored {
                all.fill(stored);
            }
            if all != now {
                facts.set_remembered(id, Some(all.clone()));
            }
            let checksum = all.checksum();
            if self.checksums.insert(id.clone(), checksum) != Some(checksum) {
                self.history.add_response(root, id.0.clone(), all);
            }
        }
    }

    /// Whether the history's file has been replaced since we last asked, so that everything must be stored again.
    pub fn was_replaced(&mut self) -> bool {
        let was_replaced = std::mem::replace(&mut self.generation, self.history.generation()) != self.generation;
        if was_replaced {
            self.checksums.clear();
        }
        was_replaced
    }

    /// Keeps track only of the captures that are among the facts.
    pub fn forget_others(&mut self, facts: &Facts, since: Timestamp) {
        self.checksums.retain(|id, _| facts.capture(id).is_some());
        self.history.trim_if_temporary(since);
    }
}
