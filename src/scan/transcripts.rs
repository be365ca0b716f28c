//! Finds the hosts' transcripts, and reads each once and then only what is appended to it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::HashMap;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cache::{Cache, CacheKind};
use super::call_writer::CallWriter;
use super::growing::{Bookmark, Change};
use super::saved_copies::{self, Seen};
use crate::fs::{self, Stamp};
use crate::home::{self, Home};
use crate::hosts::{Host, Interest, Parser, Thread, Transcript, TranscriptFile};
use crate::lines::Line;
use crate::loopx::calls::{self, Calls};
use crate::loopx::capture::{Problem, ProblemKind};
use crate::loopx::root::Places;
use crate::model::{Facts, SessionTranscript};
use crate::text::{Name, grouped};

/// A file with this many broken lines is something else, and may be endless.
const BROKEN_LINE_LIMIT: usize = 100_000;
/// So many guard calls from before the time of interest are kept, to explain the first ones after it.
const EARLIER_CALLS: usize = 8;

/// How many folders deep a session's own directory holds transcripts.
const SIDE_LEVELS: usize = 2;

pub(super) static INTEREST: LazyLock<Interest> = LazyLock::new(|| {
    let mut interest = Interest::in_outputs_with(&calls::NEEDLES);
    interest.key_in_prompt = crate::loopx::turns::key_in_prompt;
    interest
});

type Workspace = Option<Arc<str>>;

/// All that is needed to read on in one transcript, besides what it has said so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Progress {
    bookmark: Bookmark,
    parser: Parser,
    /// The configured output limit that each of its directories was read under.
    limits: Vec<(Workspace, Option<usize>)>,
    saved_copies: Vec<Seen>,
    /// False for a stored copy that was taken between a call and its output.
    can_go_on: bool,
}

/// A transcript that is being read.
#[derive(Serialize, Deserialize)]
struct Reading {
    progress: Progress,
    content: Transcript,
    calls: Calls,
    /// It was named by the user, so only its records can tell.
    #[serde(skip)]
    is_host_unknown: bool,
}

#[derive(Debug)]
struct Known {
    file: TranscriptFile,
    path: Arc<Path>,
    read: Option<(Progress, Arc<SessionTranscript>)>,
    is_saved: bool,
    /// Its start has been forgotten, so it must not be saved as a whole.
    is_trimmed: bool,
}

/// Today's output limits, looked up once for each directory.
#[derive(Debug, Default)]
pub(super) struct Limits(Mutex<HashMap<(Host, Workspace), Option<usize>>>);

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
}

impl Transcripts {
    /// Lists the hosts' directories, and drops the transcripts that are gone. Returns all the others.
    pub fn find(&mut self, places: &Places, facts: &mut Facts) -> Vec<Name> {
        let mut found = Vec::new();
        self.problems.clear();
        for (host, home) in places.hosts() {
            for (directory, levels) in host.directories(home) {
                self.list(host, &directory, levels, &places.home, &mut found);
            }
        }
        // Of a plain and a packed copy, the host uses the plain one.
        found.sort_by(|(a, at_a), (b, at_b)| (a.is_packed, at_a.as_os_str()).cmp(&(b.is_packed, at_b.as_os_str())));
        let mut before = std::mem::take(&mut self.known);
        for (file, path) in found {
            self.known.entry(file.name.clone()).or_insert_with(|| match before.remove(&file.name) {
                Some(known) => Known { file, path: path.into(), ..known },
                None => Known { file, path: path.into(), read: None, is_saved: false, is_trimmed: false },
            });
        }
        for (_, transcript) in before.into_values().filter_map(|gone| gone.read) {
            facts.replace_transcript(Some(&transcript), None);
        }
        self.known.keys().cloned().collect()
    }

    fn list(
        &mut self,
        host: Host,
        directory: &Path,
        levels: usize,
        home: &Home,
        found: &mut Vec<(TranscriptFile, PathBuf)>,
    ) {
        // People link these folders to another disk. In a copy, such a link leads back to the original.
        let leaves = |top: &Path| directory.starts_with(top) && !home::real(directory).starts_with(top);
        if home.is_copy() && directory.is_symlink() && home.directory().is_some_and(leaves) {
            return self.problems.push(ProblemKind::Outside.at(directory));
        }
        let entries = match fs::list::entries(directory) {
            Ok(entries) => entries,
            Err(problem) => return self.problems.push(ProblemKind::from(problem).at(directory)),
        };
        for entry in entries {
            let path = entry.path();
            if let Some(file) = host.recognise(&path) {
                found.push((file, path));
            } else if levels > 0
                && entry.file_type().is_ok_and(|it| it.is_dir() || (it.is_symlink() && !path.is_file()))
            {
                self.list(host, &path, levels - 1, home, found);
            }
        }
    }

    /// The transcripts that changes at `paths`, in the hosts' directories, may have touched.
    pub fn touched_by(&mut self, paths: &[&Path], places: &Places, facts: &mut Facts) -> Vec<Name> {
        let mut names = Vec::new();
        for path in paths {
            let file = places.hosts().find_map(|(host, home)| host.recognise(path).filter(|_| path.starts_with(home)));
            if file.is_none() {
                names.extend(self.known.values().filter(|it| it.has_copy_under(path)).map(|it| it.file.name.clone()));
            }
            match file.as_ref().and_then(|file| self.known.get(&file.name)) {
                Some(known) if *known.path == **path && path.exists() => names.push(known.file.name.clone()),
                None if file.is_none() && path.is_file() => {}
                // One that comes or goes may be another's packed or archived form.
                _ => {
                    let all = self.find(places, facts);
                    let is_new = |known: &Known| known.read.as_ref().is_none_or(|(_, read)| read.path != known.path);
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
        let depends = |known: &&Known| known.read.as_ref().is_some_and(|(_, read)| read.content.uses_configured_limit);
        self.known.values().filter(depends).map(|known| known.file.name.clone()).collect()
    }

    /// The transcripts whose session's id starts or ends with `id`.
    pub fn of_sessions_like(&self, id: &str) -> Vec<Name> {
        let is_like = |known: &&Known| known.file.session_id.starts_with(id) || known.file.session_id.ends_with(id);
        self.known.values().filter(is_like).map(|known| known.file.name.clone()).collect()
    }

    /// When the first turn or request of a transcript that has been read began.
    pub fn start_of(&self, name: &Name) -> Option<Timestamp> {
        let content = &self.known.get(name)?.read.as_ref()?.1.content;
        let first_request = content.requests.first().map(|request| request.at);
        content.turns.first().map(|turn| turn.started).into_iter().chain(first_request).min()
    }

    /// Oldest first.
    pub fn sort_by_age(&self, names: &mut [Name]) {
        names.par_sort_by_cached_key(|name| super::modified(&self.known[name].path));
    }

    pub fn read(&mut self, names: &[Name], context: Context<'_>, facts: &mut Facts) {
        let mut due: Vec<_> = names.iter().filter_map(|name| self.known.remove(name)).collect();
        let replaced: Vec<_> = due.par_iter_mut().map(|known| known.catch_up(context, &self.limits)).collect();
        for (known, old) in due.into_iter().zip(replaced) {
            if let Some(old) = old {
                facts.replace_transcript(old.as_deref(), known.read.as_ref().map(|(_, transcript)| transcript));
            }
            self.known.insert(known.file.name.clone(), known);
        }
    }

    pub fn save(&mut self, cache: &Cache) {
        self.known.par_iter_mut().for_each(|(_, known)| known.save(cache));
    }

    /// Drops what the transcripts said before `since`.
    pub fn forget_before(&mut self, since: Timestamp, facts: &mut Facts) {
        for known in self.known.values_mut() {
            let Some((_, old)) = known.read.clone() else { continue };
            if super::modified(&known.path) < since {
                known.read = None;
            }
            known.trim(since);
            facts.replace_transcript(Some(&old), known.read.as_ref().map(|(_, transcript)| transcript));
        }
    }
}

impl Known {
    fn has_copy_under(&self, path: &Path) -> bool {
        self.read.as_ref().is_some_and(|(progress, _)| progress.saved_copies.iter().any(|seen| seen.lies_under(path)))
    }

    /// Returns `None` if nothing changed, else what it said before.
    fn catch_up(&mut self, context: Context<'_>, limits: &Limits) -> Option<Option<Arc<SessionTranscript>>> {
        let (host, path) = (self.file.host, self.path.clone());
        // A failure shows again, and is reported, when the file is opened.
        let stamp = fs::list::metadata(&path).ok().flatten().map(|metadata| Stamp::of(&metadata));
        if self.read.is_none() && stamp.is_some_and(|stamp| stamp.modified() < context.since) {
            return None;
        }
        let change = |progress: &Progress, content: &Transcript| {
            let is_outdated =
                |(workspace, limit): &(Workspace, _)| limits.of(host, workspace, context.places) != *limit;
            match stamp.map(|stamp| progress.bookmark.change(&path, stamp)) {
                _ if content.uses_configured_limit && progress.limits.iter().any(is_outdated) => Change::Rewritten,
                _ if progress.saved_copies.iter().any(|seen| seen.is_outdated(host, context.places)) => {
                    Change::Rewritten
                }
                Some(Change::Appended) if !progress.can_go_on => Change::Rewritten,
                change => change.unwrap_or(Change::Rewritten),
            }
        };
        let earlier = match &self.read {
            Some((progress, read)) => match change(progress, &read.content) {
                Change::Nothing if read.path == path => return None,
                Change::Rewritten => (Change::Rewritten, None),
                change => {
                    let (progress, content, calls) = (progress.clone(), read.content.clone(), read.calls.clone());
                    (change, Some(Reading { progress, content, calls, is_host_unknown: false }))
                }
            },
            None => {
                let usable = |stored: Reading| match change(&stored.progress, &stored.content) {
                    Change::Rewritten => None,
                    change => Some((change, Some(stored))),
                };
                let recent = context.cache.get_recent(&path, context.since).and_then(usable);
                self.is_trimmed = recent.is_some();
                let whole = || context.cache.get(CacheKind::Transcript, &path).and_then(usable);
                recent.or_else(whole).unwrap_or((Change::Rewritten, None))
            }
        };
        self.is_saved = self.read.is_none() && earlier.0 == Change::Nothing;
        self.is_trimmed &= earlier.0 != Change::Rewritten;
        let (mut reading, has_more) = match earlier {
            (change @ (Change::Nothing | Change::Appended), Some(reading)) => (reading, change == Change::Appended),
            _ => (Reading::new(host), true),
        };
        let mut problem = None;
        if has_more {
            let mut bookmark = reading.progress.bookmark;
            problem = bookmark.read_on(&path, reading.reader(context.places, limits)).err();
            reading.progress.bookmark = bookmark;
        }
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

    fn save(&mut self, cache: &Cache) {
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
    fn trim(&mut self, since: Timestamp) -> bool {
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

impl Reading {
    fn new(host: Host) -> Self {
        let progress = Progress {
            bookmark: Bookmark::default(),
            parser: Parser::new(host),
            limits: Vec::new(),
            saved_copies: Vec::new(),
            can_go_on: true,
        };
        Self { progress, content: Transcript::new(host), calls: Calls::default(), is_host_unknown: false }
    }

    /// Takes in one line after another.
    fn reader<'a>(
        &'a mut self,
        places: &'a Places,
        limits: &Limits,
    ) -> impl FnMut(&Line<'_>) -> ControlFlow<fs::Problem> {
        let (mut interest, mut workspace) = (INTEREST.clone(), None);
        let Self { progress, content, calls, is_host_unknown } = self;
        let mut calls = CallWriter::new(calls, &places.home);
        move |line| {
            if *is_host_unknown && content.last_active.is_none() && Host::of_record(line.text) != Host::default() {
                content.host = Host::of_record(line.text);
                (progress.parser, *is_host_unknown) = (Parser::new(content.host), false);
            }
            if workspace.as_ref() != Some(&content.workspace) {
                let current = workspace.insert(content.workspace.clone());
                interest.output_limit = limits.of(content.host, current, places);
                progress.limits.retain(|(known, _)| known != current);
                progress.limits.push((current.clone(), interest.output_limit));
            }
            let outputs = progress.parser.read(line, &interest, content);
            saved_copies::find(line.position.record, content, places, &mut progress.saved_copies);
            for mut output in outputs {
                saved_copies::complete(&mut output, content);
                calls.add(output, content);
            }
            check_broken_lines(content)
        }
    }

    fn finish(
        self,
        file: &TranscriptFile,
        path: Arc<Path>,
        mut problem: Option<fs::Problem>,
    ) -> (Progress, Arc<SessionTranscript>) {
        let Self { progress, content, calls, .. } = self;
        if content.last_active.is_none() && !content.broken_lines.is_empty() {
            problem.get_or_insert_with(|| not_a_transcript(content.host));
        }
        let session_id = match &content.parent {
            Some(parent) if file.thread != Thread::Main => &parent.session_id,
            _ => &file.session_id,
        };
        let transcript = SessionTranscript {
            name: file.name.clone(),
            session_id: session_id.clone(),
            thread: file.thread,
            content,
            calls,
            problem: problem.map(|problem| ProblemKind::from(problem).at(&path)),
            is_unfinished: progress.bookmark.is_unfinished,
            path,
        };
        (progress, transcript.into())
    }
}

pub(super) fn check_broken_lines(transcript: &Transcript) -> ControlFlow<fs::Problem> {
    if transcript.broken_lines.len() < BROKEN_LINE_LIMIT {
        return ControlFlow::Continue(());
    }
    ControlFlow::Break(fs::Problem::Io(format!("has {} or more broken lines", grouped(BROKEN_LINE_LIMIT as u64))))
}

/// The transcripts in those of `directories` that can be listed.
pub(super) fn files_in(host: Host, directories: &[(PathBuf, usize)], home: &Home) -> Vec<(TranscriptFile, PathBuf)> {
    let mut found = Vec::new();
    for (directory, levels) in directories {
        Transcripts::default().list(host, directory, *levels, home, &mut found);
    }
    found
}

pub(super) fn not_a_transcript(host: impl std::fmt::Display) -> fs::Problem {
    fs::Problem::Io(format!("holds no record of a {host} transcript, which has one JSON object to a line"))
}

impl Limits {
    pub(super) fn of(&self, host: Host, workspace: &Workspace, places: &Places) -> Option<usize> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry((host, workspace.clone())).or_insert_with(|| {
            host.output_limit(places.home_of(host)?, &places.home, workspace.as_deref().map(Path::new))
        })
    }
}

/// Reads a transcript that the user named: a file, a pipe, or `-`. Fails if nothing in it can be read.
pub fn read_named(path: &Path, places: &Places) -> Result<Arc<SessionTranscript>, fs::Problem> {
    let mut reading = Reading { is_host_unknown: true, ..Reading::new(Host::default()) };
    let mut bookmark = Bookmark::default();
    let problem = bookmark.read_named(path, reading.reader(places, &Limits::default())).err();
    if reading.content.last_active.is_none() {
        return Err(problem.unwrap_or_else(|| not_a_transcript("Codex or Claude Code")));
    }
    let host = reading.content.host;
    reading.progress.bookmark = bookmark;
    let name: Name = (*path.to_string_lossy()).into();
    let named = host.recognise(path).map(|file| file.session_id);
    let session_id = reading.content.session_id.clone().or(named).unwrap_or_else(|| name.clone());
    Ok(reading
        .finish(
            &TranscriptFile { host, session_id, name, thread: Thread::Main, is_packed: false },
            path.into(),
            problem,
        )
        .1)
}

/// The files of the sub-agents and the host's own calls that lie beside a transcript that the user named.
pub fn read_side_transcripts(main: &SessionTranscript, places: &Places) -> Vec<Arc<SessionTranscript>> {
    let (host, mut found) = (main.content.host, Vec::new());
    let has_any = host.has_side_transcripts() && !fs::is_pipe(&main.path);
    let Some(directory) = main.path.parent().filter(|_| has_any) else { return Vec::new() };
    let mut lister = Transcripts::default();
    lister.list(host, directory, 0, &places.home, &mut found);
    lister.list(host, &directory.join(&*main.session_id), SIDE_LEVELS, &places.home, &mut found);
    found.retain(|(file, path)| file.thread != Thread::Main && **path != *main.path);
    let read = |(file, path): (TranscriptFile, PathBuf)| {
        let (mut reading, mut bookmark) = (Reading::new(host), Bookmark::default());
        let problem = bookmark.read_on(&path, reading.reader(places, &lister.limits)).err();
        reading.progress.bookmark = bookmark;
        reading.finish(&file, path.into(), problem).1
    };
    found.into_par_iter().map(read).filter(|side| side.session_id == main.session_id).collect()
}
