//! Where rollouts lie, and what their names say.

use std::path::{Path, PathBuf};

use crate::hosts::{Host, Thread, TranscriptFile, unpacked_name};

/// `sessions/YYYY/MM/DD`.
const DATE_LEVELS: usize = 3;

pub fn directories(codex_home: &Path) -> Vec<(PathBuf, usize)> {
    vec![(codex_home.join("sessions"), DATE_LEVELS), (codex_home.join("archived_sessions"), DATE_LEVELS)]
}

/// `rollout-TIME-THREAD.jsonl`. A reverted thread goes on in `…THREAD_ROLLOUT.jsonl`.
pub fn recognise(path: &Path) -> Option<TranscriptFile> {
    let name = path.file_name()?.to_str()?;
    let plain = unpacked_name(name);
    let stem = plain.strip_suffix(".jsonl")?;
    let ids = stem.strip_prefix("rollout-")?.get("YYYY-MM-DDThh-mm-ss".len()..)?.strip_prefix('-')?;
    let thread = ids.split('_').next().filter(|id| !id.is_empty())?;
    Some(TranscriptFile {
        host: Host::Codex,
        session_id: thread.into(),
        name: stem.into(),
        thread: Thread::Main,
        is_packed: plain != name,
    })
}
