//! Finds the hosts' transcripts, and reads each once and then only what is appended to it.

mod files;
mod known;
mod named;
mod reading;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use files::TranscriptFiles;
use jiff::Timestamp;
use known::Known;
pub(crate) use named::{read_named, read_side_transcripts};
use rayon::prelude::*;
pub(super) use reading::{INTEREST, Limits, check_broken_lines, not_a_transcript};

use super::cache::Cache;
use crate::hosts::TranscriptFile;
use crate::loopx::capture::Problem;
use crate::loopx::root::Places;
use crate::model::{Facts, SessionTranscript};
use crate::text::Name;

/// What reading needs from the scanner.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub places: &'a Places,
    pub cache: &'a Cache,
    pub since: Timestamp,
}

#[derive(Debug, Default)]
pub(super) struct Transcripts {
    known: BTreeMap<Name, Known>,
    limits: Limits,
    /// Directories that could not be listed.
    pub problems: Vec<Problem>,
    /// Each transcript as it was and as it is, until the facts are [told](Self::tell).
    replaced: Vec<[Option<Arc<SessionTranscript>>; 2]>,
}

impl Transcripts {
    /// Lists the hosts' directories, and drops the transcripts that are gone. Returns all the others.
    pub fn find(&mut self, places: &Places) -> Vec<Name> {
        let mut listed = TranscriptFiles::default();
        for (host, home) in places.hosts() {
            listed = listed.join(TranscriptFiles::of(host, &host.directories(home), &places.home));
        }
        let mut found = listed.files;
        self.problems = listed.problems;
        found.sort_by(|(a, at_a), (b, at_b)| (&a.name, at_a.as_os_str()).cmp(&(&b.name, at_b.as_os_str())));
        // Of a plain and a packed copy, the host uses the plain one. Of two alike, the longer has all of the other.
        let merit =
            |(file, path): &(TranscriptFile, PathBuf)| (!file.is_packed, path.metadata().map_or(0, |it| it.len()));
        found.dedup_by(|later, kept| {
            let is_copy = later.0.name == kept.0.name;
            if is_copy && merit(later) > merit(kept) {
                std::mem::swap(later, kept);
            }
            is_copy
        });
        let mut before = std::mem::take(&mut self.known);
        for (file, path) in found {
            let known = match before.remove(&file.name) {
                Some(known) => known.moved(file, path),
                None => Known::new(file, path),
            };
            self.known.insert(known.file.name.clone(), known);
        }
        for (_, transcript) in before.into_values().filter_map(|gone| gone.read) {
            self.replaced.push([Some(transcript), None]);
        }
        self.known.keys().cloned().collect()
    }

    /// The transcripts that changes at `paths`, in the hosts' directories, may have touched.
    pub fn touched_by(&mut self, paths: &[&Path], places: &Places) -> Vec<Name> {
        let mut names = Vec::new();
        for path in paths {
            let mut holders = places.hosts().filter(|(_, home)| path.starts_with(home));
            let file = holders.find_map(|(host, _)| host.recognise(path));
            if file.is_none() {
                names.extend(self.known.values().filter(|it| it.has_copy_under(path)).map(|it| it.file.name.clone()));
            }
            match file.as_ref().and_then(|file| self.known.get(&file.name)) {
                Some(known) if *known.path == **path && path.exists() => names.push(known.file.name.clone()),
                None if file.is_none() && path.is_file() => {}
                // One that comes or goes may be another's packed or archived form.
                _ => {
                    let all = self.find(places);
                    let is_new = |known: &Known| known.transcript().is_none_or(|read| read.path != known.path);
                    let is_named = |known: &Known| paths.iter().any(|path| known.path.starts_with(path));
                    let is_due = |known: &Known| {
                        is_new(known) || is_named(known) || paths.iter().any(|path| known.has_copy_under(path))
                    };
                    return all.into_iter().filter(|name| is_due(&self.known[name])).collect();
                }
            }
        }
        names.dedup();
        names
    }

    /// Looks the output limits up anew. Returns the transcripts that rest on one.
    pub fn forget_limits(&mut self) -> Vec<Name> {
        self.limits = Limits::default();
        let depends = |known: &&Known| known.transcript().is_some_and(|read| read.content.uses_configured_limit);
        self.known.values().filter(depends).map(|known| known.file.name.clone()).collect()
    }

    /// The transcripts whose session's id starts or ends with `id`.
    pub fn of_sessions_like(&self, id: &str) -> Vec<Name> {
        let is_like = |known: &&Known| known.file.session_id.starts_with(id) || known.file.session_id.ends_with(id);
        self.known.values().filter(is_like).map(|known| known.file.name.clone()).collect()
    }

    /// When the first turn or request of a transcript that has been read began.
    pub fn start_of(&self, name: &Name) -> Option<Timestamp> {
        let content = &self.known.get(name)?.transcript()?.content;
        let first_request = content.requests.first().map(|request| request.at);
        content.turns.first().map(|turn| turn.started).into_iter().chain(first_request).min()
    }

    /// Oldest first.
    pub fn sort_by_age(&self, names: &mut [Name]) {
        names.par_sort_by_cached_key(|name| super::modified(&self.known[name].path));
    }

    pub fn read(&mut self, names: &[Name], context: Context<'_>) {
        let mut due: Vec<_> = names.iter().filter_map(|name| self.known.remove(name)).collect();
        let replaced: Vec<_> = due.par_iter_mut().map(|known| known.catch_up(context, &self.limits)).collect();
        for (known, old) in due.into_iter().zip(replaced) {
            if let Some(old) = old {
                self.replaced.push([old, known.transcript().cloned()]);
            }
            self.known.insert(known.file.name.clone(), known);
        }
    }

    /// Reading needs no facts, so that it can go on beside the rest of a scan.
    pub fn tell(&mut self, facts: &mut Facts) {
        for [old, new] in std::mem::take(&mut self.replaced) {
            facts.replace_transcript(old.as_deref(), new.as_ref());
        }
    }

    pub fn save(&mut self, cache: &Cache) {
        self.known.par_iter_mut().for_each(|(_, known)| known.save(cache));
    }

    /// Drops what the transcripts said before `since`.
    pub fn forget_before(&mut self, since: Timestamp) {
        for known in self.known.values_mut() {
            let Some(old) = known.transcript().cloned() else { continue };
            if super::modified(&known.path) < since {
                known.read = None;
            }
            known.trim(since);
            self.replaced.push([Some(old), known.transcript().cloned()]);
        }
    }
}
