//! Reads a transcript that the user named, which may lie outside any home.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::files::TranscriptFiles;
use super::reading::{Limits, Reading, not_a_transcript};
use crate::fs;
use crate::hosts::{Host, Thread, TranscriptFile};
use crate::loopx::root::Places;
use crate::model::SessionTranscript;
use crate::scan::growing::Bookmark;
use crate::text::Name;

/// How many folders deep a session's own directory holds transcripts.
const SIDE_LEVELS: usize = 2;

/// Reads a transcript that the user named: a file, a pipe, or `-`. Fails if nothing in it can be read.
pub fn read_named(path: &Path, places: &Places) -> Result<Arc<SessionTranscript>, fs::Problem> {
    let mut reading = Reading { is_host_unknown: true, ..Reading::new(Host::default()) };
    let mut bookmark = Bookmark::default();
    let problem = bookmark.read_named(path, reading.reader(path, places, &Limits::default())).err();
    if reading.content.last_active.is_none() {
        return Err(problem.unwrap_or_else(|| not_a_transcript("Codex or Claude Code")));
    }
    let host = reading.content.host;
    reading.progress.bookmark = bookmark;
    let name: Name = (*path.to_string_lossy()).into();
    let named = host.recognise(path).map(|file| file.session_id);
    let session_id = reading.content.session_id.clone().or(named).unwrap_or_else(|| name.clone());
    let file = TranscriptFile { host, session_id, name, thread: Thread::Main, is_packed: false };
    Ok(reading.finish(&file, path.into(), problem).1)
}

/// The files of the sub-agents and the host's own calls that lie beside a transcript that the user named.
pub fn read_side_transcripts(main: &SessionTranscript, places: &Places) -> Vec<Arc<SessionTranscript>> {
    let host = main.content.host;
    if !host.has_side_transcripts() || fs::is_pipe(&main.path) {
        return Vec::new();
    }
    let Some(directory) = main.path.parent() else { return Vec::new() };
    let directories = [(directory.to_owned(), 0), (directory.join(&*main.session_id), SIDE_LEVELS)];
    let (mut found, limits) = (TranscriptFiles::of(host, &directories, &places.home).files, Limits::default());
    found.retain(|(file, path)| file.thread != Thread::Main && **path != *main.path);
    let read = |(file, path): (TranscriptFile, PathBuf)| {
        let mut reading = Reading::new(host);
        let problem = reading.read_on(&path, places, &limits).err();
        reading.finish(&file, path.into(), problem).1
    };
    found.into_par_iter().map(read).filter(|side| side.session_id == main.session_id).collect()
}
