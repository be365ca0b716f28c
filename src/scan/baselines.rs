//! Looks at baselines again, to see what LoopX saw when it chose full.

use super::cache::Cache;
use crate::fs::{self, Stamp};
use crate::loopx::capture::{self, FileRef, PRIVATE_FILE_LIMIT, read_digest, read_object};
use crate::loopx::delta::{self, NumberGuard};
use crate::loopx::journal::{Expect, UnsafeFile};
use crate::model::{BaselineCheck, BaselineState, Baselines, Comparison, Response, Session};

/// The two references that LoopX adds to a saved delta, with paths of ordinary length.
const REFERENCES_BYTES: usize = 1500;

/// `owner` is who LoopX runs as.
pub(super) fn check(session: &Session, owner: u32, cache: &Cache) -> Baselines {
    let mut baselines =
        Baselines { next: session.next_baseline().map(|it| state(it, owner, cache)), ..Baselines::default() };
    for doubtful in session.doubtful_responses() {
        let (earlier, later) = (doubtful.previous, doubtful.response);
        let Some(view) = &earlier.recovery else { continue };
        let stamps = if doubtful.is_worth_encoding { stamp(earlier).zip(stamp(later)) } else { None };
        let comparison = stamps.and_then(|stamps| cache.answer(stamps, || compare(earlier, later).ok_or(())).ok());
        baselines.earlier.insert(later.id.clone(), BaselineCheck { state: state(view, owner, cache), comparison });
    }
    baselines
}

/// The bytes are hashed again whenever the file's stamp is new.
fn state(view: &FileRef, owner: u32, cache: &Cache) -> BaselineState {
    let metadata = match fs::list::metadata(&view.path) {
        _ if view.is_outside => return BaselineState::Unreadable,
        Ok(Some(metadata)) => metadata,
        Ok(None) => return BaselineState::Missing,
        Err(_) => return BaselineState::Unreadable,
    };
    if let Some(refused) = UnsafeFile::of(&view.path, &metadata, Expect::File, owner) {
        return BaselineState::Unsafe(refused);
    }
    let (Some(recorded), stamp) = (view.sha256, Stamp::of(&metadata)) else { return BaselineState::NotRecorded };
    match cache.answer(stamp, || read_digest(&view.path, PRIVATE_FILE_LIMIT)) {
        Ok(found) if found == recorded => BaselineState::Intact,
        Ok(_) => BaselineState::Changed { at: stamp.modified() },
        Err(_) => BaselineState::Unreadable,
    }
}

fn stamp(response: &Response) -> Option<Stamp> {
    Stamp::at(&response.readable_view()?.path)
}

/// What a delta from `earlier` to `later` would have weighed. `None` unless both views can be read.
pub fn compare(earlier: &Response, later: &Response) -> Option<Comparison> {
    let read = |response: &Response| read_object(&response.readable_view()?.path, PRIVATE_FILE_LIMIT).ok();
    let (base, current) = (read(earlier)?, read(later)?);
    let changes = delta::make(base.root(), current.root()).ok()?;
    let usual = usual_binding();
    let binding = earlier.binding.as_deref().or(later.binding.as_deref()).unwrap_or(&usual);
    let (unsafe_integer, whole_float) = match delta::number_guard(base.root(), current.root()).ok()? {
        Some(NumberGuard::UnsafeInteger(pointer)) => (Some(pointer.to_string()), None),
        Some(NumberGuard::WholeFloat(pointer)) => (None, Some(pointer.to_string())),
        None => (None, None),
    };
    Some(Comparison {
        unsafe_integer,
        whole_float,
        is_smaller: changes.is_smaller(binding),
        delta_bytes: (changes.delta_bytes(binding, binding) + REFERENCES_BYTES) as u64,
        full_bytes: current.bytes().len() as u64,
        has_unusable_source: !capture::is_reusable(base.root()) || !capture::is_reusable(current.root()),
    })
}

/// Stands in where no binding survives: only its length matters.
fn usual_binding() -> delta::Binding {
    let of_length = |length| "0".repeat(length).into();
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
