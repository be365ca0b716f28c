//! What to open, and reading it off the UI thread: in stages, from a pipe, and again when it changes.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Context;

use super::Capture;
use crate::digest::FileDigest;
use crate::fs::{self, Bytes, Links, Problem, Stamp};
use crate::json::search::Query;
use crate::json::{Document, Layout, Pointer};
use crate::loopx::capture::Role;
use crate::ui::jobs::Job;

/// Above this size the first rows are drawn before the rest is read, and nothing is hashed unasked.
const LARGE: u64 = 1 << 20;
const FIRST_ROWS: usize = 96 << 10;
/// One `stat` this often costs nothing, and works on every kind of mount.
const FOLLOW_EVERY: Duration = Duration::from_millis(250);

/// The files of a capture, the most telling first.
const CAPTURE_FILES: [Role; 6] =
    [Role::Required, Role::Projection, Role::Delivery, Role::Decision, Role::Handoff, Role::Failure];

#[derive(Clone, Debug)]
pub(super) enum Source {
    File(PathBuf, Links),
    Text { name: String, text: String },
    Pasted(String),
}

/// A document to show, and where in it to start.
#[derive(Clone, Debug)]
pub struct Opening {
    pub(super) source: Source,
    pub(super) pointer: Option<Pointer>,
    pub(super) label: Option<String>,
    pub(super) recorded: Option<FileDigest>,
    pub(super) query: Option<Query>,
}

impl Opening {
    fn new(source: Source) -> Self {
        Self { source, pointer: None, label: None, recorded: None, query: None }
    }

    /// A file, capture directory, pipe or `-` that the user named. It opens fully unfolded.
    pub fn named(path: impl Into<PathBuf>) -> Self {
        Self::new(Source::File(path.into(), Links::Follow))
    }

    /// A file or capture directory that we found. It opens folded to its top level.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(Source::File(path.into(), Links::Refuse))
    }

    /// JSON that is in no file of its own.
    pub fn text(name: impl Into<String>, text: String) -> Self {
        Self::new(Source::Text { name: name.into(), text })
    }

    /// Whatever was pasted: a command, a reference, a response, a path or a pointer.
    pub fn pasted(text: String) -> Self {
        Self::new(Source::Pasted(text))
    }

    pub fn at(self, pointer: Pointer) -> Self {
        Self { pointer: Some(pointer), ..self }
    }

    /// Says whose the file is, such as the turn's name, in the title.
    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Has the file checked against the digest recorded for it.
    pub fn recorded(self, recorded: Option<FileDigest>) -> Self {
        Self { recorded, ..self }
    }

    pub fn searching(self, query: Option<Query>) -> Self {
        Self { query, ..self }
    }
}

/// How much of its source a document holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    /// The start of a large file, while the rest is read.
    FirstRows,
    /// What a pipe that is still open has given so far.
    SoFar,
    Whole,
}

/// One version of a document.
#[derive(Clone, Debug)]
pub(super) struct Version {
    pub document: Arc<Document>,
    pub extent: Extent,
    pub digest: Option<FileDigest>,
    /// `None` unless it came from a regular file.
    pub stamp: Option<Stamp>,
}

impl Version {
    pub fn of(bytes: impl Into<Bytes>, layout: Layout, extent: Extent) -> Self {
        Self { document: Arc::new(Document::salvage(bytes, layout)), extent, digest: None, stamp: None }
    }
}

/// The file that `path` stands for, and the files of its capture, if it is part of one.
pub(super) fn locate(path: &Path) -> anyhow::Result<(PathBuf, Vec<PathBuf>)> {
    let files_in = |directory: &Path| -> Vec<_> {
        CAPTURE_FILES
            .iter()
            .map(|role| directory.join(role.file_name()))
            .filter(|file| file.symlink_metadata().is_ok())
            .collect()
    };
    let path = std::path::absolute(path)?;
    if path.is_dir() {
        let files = files_in(&path);
        let first = files.first().with_context(|| {
            format!("{}: a directory with none of {}", path.display(), CAPTURE_FILES.map(Role::file_name).join(", "))
        })?;
        return Ok((first.clone(), files));
    }
    let files = path.parent().map(files_in).filter(|files| files.contains(&path));
    Ok((path, files.unwrap_or_default()))
}

/// Reads a file. If it is large, `show_early` gets its first rows as soon as they are there.
pub(super) fn read(
    path: &Path,
    links: Links,
    must_hash: bool,
    show_early: impl FnOnce(Version),
) -> Result<Version, Problem> {
    let (mut file, metadata) = fs::open(path, links)?;
    if path.extension().is_some_and(|extension| extension == "zst") {
        let bytes = fs::read_stream(zstd::Decoder::new(file)?, fs::DOCUMENT_LIMIT)?;
        return Ok(Version::of(bytes, Layout::for_path(&path.with_extension("")), Extent::Whole));
    }
    let layout = Layout::for_path(path);
    if (LARGE..=layout.size_limit()).contains(&metadata.len()) {
        let mut start = vec![0; FIRST_ROWS];
        file.read_exact(&mut start)?;
        show_early(Version::of(start, layout, Extent::FirstRows));
    }
    let bytes = fs::read_opened(&file, &metadata, layout.size_limit())?;
    let digest = (must_hash || metadata.len() < LARGE).then(|| FileDigest::of(&*bytes));
    Ok(Version { digest, stamp: Some(Stamp::of(&metadata)), ..Version::of(bytes, layout, Extent::Whole) })
}

/// Sends each new version of a file until cancelled.
pub(super) fn follow(job: &Job, path: &Path, links: Links, mut known: Version) {
    let mut pause = FOLLOW_EVERY;
    let mut doubted = None;
    loop {
        std::thread::sleep(std::mem::replace(&mut pause, FOLLOW_EVERY));
        let stamp = path.metadata().ok().map(|metadata| Stamp::of(&metadata));
        if job.is_cancelled() {
            return;
        } else if stamp == known.stamp {
            continue;
        }
        let began = Instant::now();
        let version = read(path, links, known.digest.is_some(), drop);
        // A large file that keeps growing takes a fifth of a core at most.
        pause = pause.max(4 * began.elapsed());
        // A file rewritten in place is cut for a moment, which would throw the cursor.
        let is_sound = version.as_ref().is_ok_and(|version| version.document.error().is_none());
        if !is_sound && doubted.replace(stamp).is_none() {
            continue;
        }
        doubted = None;
        match &version {
            Ok(version) => known = version.clone(),
            Err(_) => known.stamp = stamp,
        }
        let path = path.to_owned();
        job.send(move |capture: &mut Capture, shell| capture.reloaded(&path, version, shell));
    }
}

/// Reads a pipe to its end, handing `show` what has come whenever it pauses or has run a while.
pub(super) fn drain(path: &Path, mut show: impl FnMut(Version)) -> Result<Version, Problem> {
    let Some(mut pipe) = fs::open_pipe(path)? else { return Err(Problem::Missing) };
    let (sender, chunks) = mpsc::sync_channel(64);
    std::thread::spawn(move || {
        let mut block = [0; 64 << 10];
        loop {
            let chunk = pipe.read(&mut block).map(|length| block[..length].to_vec());
            if matches!(&chunk, Ok(bytes) if bytes.is_empty()) || sender.send(chunk).is_err() {
                return;
            }
        }
    });
    let layout = Layout::for_path(path);
    let (mut bytes, mut due, mut rest) = (Vec::new(), None::<Instant>, Duration::from_millis(30));
    loop {
        match chunks.recv_timeout(due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()))) {
            Ok(chunk) => bytes.extend(chunk?),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(Version::of(bytes, layout, Extent::Whole)),
        }
        if bytes.len() as u64 > layout.size_limit() {
            return Err(Problem::TooLarge { limit: layout.size_limit() });
        }
        let began = Instant::now();
        if *due.get_or_insert(began + rest) <= began {
            show(Version::of(bytes.clone(), layout, Extent::SoFar));
            (due, rest) = (None, rest.max(4 * began.elapsed()));
        }
    }
}
