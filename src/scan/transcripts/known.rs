//! Keeps one transcript up to date, from what we or the cache have of it and what its file has gained.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::Context;
use super::reading::{Limits, Progress, Reading};
use crate::fs::{self, Stamp};
use crate::hosts::{Transcript, TranscriptFile};
use crate::loopx::calls::Calls;
use crate::model::SessionTranscript;
use crate::scan::cache::{Cache, CacheKind};
use crate::scan::growing::Change;

/// So many guard calls from before the time of interest are kept, to explain the first ones after it.
const EARLIER_CALLS: usize = 8;

#[derive(Debug)]
pub struct Known {
    pub file: TranscriptFile,
    pub path: Arc<Path>,
    pub read: Option<(Progress, Arc<SessionTranscript>)>,
    is_saved: bool,
    /// Its start has been forgotten, so it must not be saved as a whole.
    is_trimmed: bool,
}

impl Known {
    pub fn new(file: TranscriptFile, path: PathBuf) -> Self {
        Self { file, path: path.into(), read: None, is_saved: false, is_trimmed: false }
    }

    /// The same transcript, as it is found now.
    pub fn moved(self, file: TranscriptFile, path: PathBuf) -> Self {
        Self { file, path: path.into(), ..self }
    }

    pub fn transcript(&self) -> Option<&Arc<SessionTranscript>> {
        self.read.as_ref().map(|(_, transcript)| transcript)
    }

    pub fn has_copy_under(&self, path: &Path) -> bool {
        self.read.as_ref().is_some_and(|(progress, _)| progress.saved_copies.iter().any(|seen| seen.lies_under(path)))
    }

    /// Returns `None` if nothing changed, else what it said before.
    pub fn catch_up(&mut self, context: Context<'_>, limits: &Limits) -> Option<Option<Arc<SessionTranscript>>> {
        let (host, path) = (self.file.host, self.path.clone());
        // A failure shows again, and is reported, when the file is opened.
        let stamp = fs::list::metadata(&path).ok().flatten().map(|metadata| Stamp::of(&metadata));
        if self.read.is_none() && stamp.is_some_and(|stamp| stamp.modified() < context.since) {
            return None;
        }
        let change = |progress: &Progress, content: &Transcript| match stamp {
            Some(stamp) if !progress.is_outdated(content, &path, context.places, limits) => {
                progress.change(&path, stamp)
            }
            _ => Change::Rewritten,
        };
        let earlier = match &self.read {
            Some((progress, read)) => match change(progress, &read.content) {
                Change::Nothing if read.path == path => return None,
                Change::Rewritten => None,
                change => {
                    let (progress, content, calls) = (progress.clone(), read.content.clone(), read.calls.clone());
                    Some((change, Reading { progress, content, calls, is_host_unknown: false }))
                }
            },
            None => {
                let usable = |stored: Reading| match change(&stored.progress, &stored.content) {
                    Change::Rewritten => None,
                    change => Some((change, stored)),
                };
                let recent = context.cache.get_recent(&path, context.since).and_then(usable);
                self.is_trimmed = recent.is_some();
                let whole = || context.cache.get(CacheKind::Transcript, &path).and_then(usable);
                recent.or_else(whole)
            }
        };
        let (change, mut reading) = earlier.unwrap_or_else(|| (Change::Rewritten, Reading::new(host)));
        let has_more = change != Change::Nothing;
        self.is_saved = self.read.is_none() && !has_more;
        self.is_trimmed &= change != Change::Rewritten;
        let problem = if has_more { reading.read_on(&path, context.places, limits).err() } else { None };
        let old = self.read.replace(reading.finish(&self.file, path, problem)).map(|(_, old)| old);
        if context.since > Timestamp::MIN {
            // Caching each append that a watcher sees would cost the square of the length.
            if old.is_none() {
                self.save(context.cache);
            }
            let has_shrunk = self.trim(context.since);
            if old.is_none()
                && (has_shrunk || (has_more && self.is_trimmed))
                && let Some(row) = self.row()
            {
                context.cache.put_recent(&self.path, context.since, &row);
            }
        }
        Some(old)
    }

    pub fn save(&mut self, cache: &Cache) {
        if self.is_saved || self.is_trimmed {
            return;
        }
        if let Some(row) = self.row() {
            cache.put(CacheKind::Transcript, &self.path, &row);
        }
        self.is_saved = true;
    }

    /// What the cache gives back as a [`Reading`].
    fn row(&self) -> Option<(Progress, &Transcript, &Calls)> {
        let (progress, read) = self.read.as_ref().filter(|(_, read)| read.problem.is_none())?;
        let can_go_on = progress.can_go_on && !progress.parser.holds_text();
        Some((Progress { can_go_on, ..progress.clone() }, &read.content, &read.calls))
    }

    /// Returns whether anything was dropped.
    pub fn trim(&mut self, since: Timestamp) -> bool {
        let Some((_, read)) = &mut self.read else { return false };
        let SessionTranscript { content, calls, .. } = &**read;
        let earlier_calls = calls.guards.partition_point(|call| call.at < since);
        let earlier_requests = content.requests.partition_point(|request| request.at < since);
        let first_kept = match calls.guards.get(earlier_calls.saturating_sub(EARLIER_CALLS)) {
            Some(call) if earlier_calls > EARLIER_CALLS => call.record,
            None if earlier_requests > 1 => content.requests[earlier_requests - 1].record,
            _ => return false,
        };
        let read = Arc::make_mut(read);
        read.content.forget_before(first_kept);
        read.calls.forget_before(first_kept);
        self.is_trimmed = true;
        true
    }
}
