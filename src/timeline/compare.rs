//! Looks at a response's baseline again, to see what LoopX saw when it chose full.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::memo::Memo;
use super::{Delivery, FileRef, Step};
use crate::digest::FileDigest;
use crate::fs::{self, Links, Stamp};
use crate::loopx::capture::{PRIVATE_FILE_LIMIT, SCAN_LIMIT, read_object};
use crate::loopx::delta::{self, NumberGuard};
use crate::loopx::journal::{Expect, UnsafeFile};

/// The two references that LoopX adds to a saved delta, with paths of ordinary length.
const REFERENCES_BYTES: usize = 1500;

/// A full view, judged as LoopX judges a baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BaselineState {
    Intact,
    /// It is there and safe, but no digest of it survives.
    NotRecorded,
    /// Outside the copy, or closed to us.
    Unreadable,
    Missing,
    Refused(UnsafeFile),
    Changed {
        at: jiff::Timestamp,
    },
}

/// What our encoder makes of two views.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    /// The pointer of an integer too large for JavaScript.
    pub unsafe_integer: Option<String>,
    /// The pointer of a whole float that came, went or changed.
    pub whole_float: Option<String>,
    /// LoopX's codec would have found the delta smaller than the full envelope.
    pub is_smaller: bool,
    /// About what `delivery.json` would have weighed.
    pub delta_bytes: u64,
    pub full_bytes: u64,
    /// Either view has an incomplete work context, which early builds refuse to reuse.
    pub has_unusable_source: bool,
}

impl BaselineState {
    /// `owner` is who LoopX runs as. The bytes are hashed again whenever the file's stamp is new.
    pub(super) fn of(view: &FileRef, owner: u32, memo: &Memo) -> Self {
        if view.is_outside {
            return Self::Unreadable;
        }
        let metadata = match view.path.symlink_metadata().map_err(fs::Problem::from) {
            Ok(metadata) => metadata,
            Err(fs::Problem::Missing) => return Self::Missing,
            Err(_) => return Self::Unreadable,
        };
        if let Some(refusal) = UnsafeFile::of(&view.path, &metadata, Expect::File, owner) {
            return Self::Refused(refusal);
        }
        let stamp = Stamp::of(&metadata);
        match view.sha256.map(|recorded| memo.get_or(stamp, || hash(&view.path)).map(|found| found == recorded)) {
            None => Self::NotRecorded,
            Some(None) => Self::Unreadable,
            Some(Some(true)) => Self::Intact,
            Some(Some(false)) => Self::Changed { at: stamp.modified() },
        }
    }
}

pub(super) fn hash(path: &Path) -> Option<FileDigest> {
    Some(FileDigest::of(&*fs::read(path, Links::Refuse, SCAN_LIMIT).ok()?))
}

impl Comparison {
    /// What a delta from `earlier` to `later` would have weighed. Reads both views.
    pub fn between(earlier: &Delivery, later: &Delivery) -> Option<Self> {
        let read = |row: &Delivery| {
            let view = row.recovery.as_ref().filter(|view| !view.is_outside)?;
            read_object(&view.path, PRIVATE_FILE_LIMIT).ok()
        };
        let (base, current) = (read(earlier)?, read(later)?);
        let (changes, guard) =
            (delta::make(base.root(), current.root()).ok()?, delta::number_guard(base.root(), current.root()));
        let usual = usual_binding();
        let binding = earlier.binding.as_deref().or(later.binding.as_deref()).unwrap_or(&usual);
        let (unsafe_integer, whole_float) = match guard.ok()? {
            Some(NumberGuard::UnsafeInteger(pointer)) => (Some(pointer.to_string()), None),
            Some(NumberGuard::WholeFloat(pointer)) => (None, Some(pointer.to_string())),
            None => (None, None),
        };
        Some(Self {
            unsafe_integer,
            whole_float,
            is_smaller: changes.is_smaller(binding),
            delta_bytes: (changes.delta_bytes(binding, binding) + REFERENCES_BYTES) as u64,
            full_bytes: current.bytes().len() as u64,
            has_unusable_source: [&base, &current]
                .into_iter()
                .any(|view| !crate::loopx::capture::is_reusable(view.root())),
        })
    }
}

/// Stands in where no binding survives: only its length matters.
fn usual_binding() -> delta::Binding {
    let of_length = |length| "0".repeat(length);
    delta::Binding {
        projection_version: delta::SCHEMA.into(),
        surface: "quota_packet".into(),
        goal_id: of_length(12),
        agent_id: of_length(12),
        session_id: of_length(36),
        context_epoch: of_length(32),
        continuity_generation: None,
        capture_id: of_length(64),
        context_digest: crate::digest::Sha256([0; 32]),
    }
}

/// The same questions, with answers remembered for as long as the files keep their stamps.
impl Step<'_> {
    pub fn baseline_state(&self, view: &FileRef) -> BaselineState {
        BaselineState::of(view, self.setting.owner(), self.memo)
    }

    pub fn compare_with(&self, earlier: &Delivery) -> Option<Comparison> {
        let stamp = |row: &Delivery| {
            let view = row.recovery.as_ref().filter(|view| !view.is_outside)?;
            Some(Stamp::of(&view.path.symlink_metadata().ok()?))
        };
        self.memo.get_or((stamp(earlier)?, stamp(self.delivery)?), || Comparison::between(earlier, self.delivery))
    }
}
