//! Reading a text off the UI thread: in stages, from a pipe, and again when it changes.

use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::Capture;
use crate::digest::FileDigest;
use crate::fs::{self, Links, Problem, Stamp, unpack};
use crate::json::{Document, LARGE_FILE, Layout, Loader, PageReader, PagedText, Pointer};
use crate::ui::jobs::Job;

/// One `stat` this often costs nothing, and works on every kind of mount.
const FOLLOW_EVERY: Duration = Duration::from_millis(250);
/// A text that opens at a record is first drawn once this many more have been read, to fill the screen.
const RECORDS_AFTER: usize = 40;
/// What a pipe has given is shown this soon, unless showing it takes long.
const PIPE_DELAY: Duration = Duration::from_millis(30);

/// How much of its source a text holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    /// The start of a large file, while the rest is read.
    FirstRows,
    /// What a pipe that is still open has given so far.
    SoFar,
    Whole,
}

/// One version of a text.
#[derive(Clone, Debug)]
pub(super) struct Version {
    pub text: Arc<PagedText>,
    pub extent: Extent,
    pub digest: Option<FileDigest>,
    /// `None` unless it came from a regular file.
    pub stamp: Option<Stamp>,
}

impl Version {
    pub fn of_text(text: String) -> Self {
        Self::new(Arc::new(Document::salvage(text, Layout::Either)).into(), Extent::Whole)
    }

    fn new(text: PagedText, extent: Extent) -> Self {
        Self { text: Arc::new(text), extent, digest: None, stamp: None }
    }
}

/// A regular file whose reading has begun.
pub(super) struct OpenFile {
    loader: Loader,
    digest: Option<FileDigest>,
    stamp: Stamp,
}

/// A large file is hashed only if it must be.
pub(super) fn open(path: &Path, links: Links, must_hash: bool) -> Result<OpenFile, Problem> {
    let (mut file, metadata) = fs::open(path, links)?;
    let stamp = Stamp::of(&metadata);
    let mut digest = None;
    if must_hash || stamp.size < LARGE_FILE {
        digest = Some(FileDigest::of_stream((&file).take(stamp.size))?);
        file.rewind()?;
    }
    Ok(OpenFile { loader: Loader::new(PageReader::of_file(file, metadata, Layout::for_path(path))?), digest, stamp })
}

impl OpenFile {
    /// If the file is large, `show_early` gets its start as soon as that reaches `pointer`.
    pub fn read(mut self, job: &Job, pointer: &Pointer, show_early: impl FnOnce(Version)) -> Result<Version, Problem> {
        let records = if pointer.is_root() { 0 } else { pointer.record().saturating_add(RECORDS_AFTER) };
        if self.stamp.size >= LARGE_FILE && self.advance_while(job, |loader| loader.records() < records)? {
            show_early(Version::new(self.loader.so_far(), Extent::FirstRows));
        }
        self.finish(job)
    }

    fn finish(mut self, job: &Job) -> Result<Version, Problem> {
        self.advance_while(job, |_| true)?;
        Ok(Version {
            digest: self.digest,
            stamp: Some(self.stamp),
            ..Version::new(self.loader.so_far(), Extent::Whole)
        })
    }

    /// Returns whether there may be more to read.
    fn advance_while(&mut self, job: &Job, goes_on: impl Fn(&Loader) -> bool) -> io::Result<bool> {
        while goes_on(&self.loader) {
            if job.is_cancelled() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            if !self.loader.advance()? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Sends each new version of a file until cancelled.
pub(super) fn follow(job: &Job, path: &Path, links: Links, must_hash: bool, mut known: Version) {
    let mut pause = FOLLOW_EVERY;
    let mut is_doubted = false;
    loop {
        std::thread::sleep(std::mem::replace(&mut pause, FOLLOW_EVERY));
        let stamp = path.metadata().ok().map(|metadata| Stamp::of(&metadata));
        if job.is_cancelled() {
            return;
        }
        let has_stale_page = known.text.failure().is_some();
        if stamp == known.stamp && !has_stale_page {
            continue;
        }
        let began = Instant::now();
        let version = reopen(path, links, must_hash, &known).and_then(|file| file.finish(job));
        // A large file that keeps being rewritten takes a fifth of a core at most.
        pause = pause.max(4 * began.elapsed());
        // A file rewritten in place is cut for a moment, which would throw the cursor.
        let is_sound = version.as_ref().is_ok_and(|version| version.text.first_page().error().is_none());
        is_doubted = !is_sound && !is_doubted;
        if is_doubted {
            continue;
        }
        match &version {
            Ok(version) => known = version.clone(),
            // Nothing more is tried until the file changes again.
            Err(_) => known = Version { stamp, ..Version::of_text(String::new()) },
        }
        let path = path.to_owned();
        job.send(move |capture: &mut Capture, shell| capture.reloaded(&path, version, shell));
    }
}

/// Goes on from the end of `known` if the same file has only grown, and else starts over.
fn reopen(path: &Path, links: Links, must_hash: bool, known: &Version) -> Result<OpenFile, Problem> {
    let (_, metadata) = fs::open(path, links)?;
    let stamp = Stamp::of(&metadata);
    let is_same_file = known.stamp.is_some_and(|known| (known.device, known.inode) == (stamp.device, stamp.inode));
    if is_same_file
        && !must_hash
        && let Some(loader) = known.text.resume(metadata)
    {
        return Ok(OpenFile { loader, digest: None, stamp });
    }
    open(path, links, must_hash)
}

/// Reads a pipe to its end, handing `show` what has come whenever it pauses or has run a while.
pub(super) fn drain(path: &Path, mut show: impl FnMut(Version)) -> Result<Version, Problem> {
    let Some(pipe) = fs::open_pipe(path)? else { return Err(Problem::Missing) };
    let stream = Box::new(Interrupted::new(unpack::unpacked(pipe)?));
    let mut loader = Loader::new(PageReader::of_stream(stream, Layout::for_path(path)));
    loop {
        match loader.advance() {
            Ok(true) => {}
            Ok(false) => return Ok(Version::new(loader.so_far(), Extent::Whole)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                show(Version::new(loader.so_far(), Extent::SoFar));
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// A stream that answers `WouldBlock` once, a moment after it has given something new.
struct Interrupted {
    chunks: mpsc::Receiver<io::Result<Vec<u8>>>,
    chunk: io::Cursor<Vec<u8>>,
    due: Option<Instant>,
    interrupted_at: Option<Instant>,
    delay: Duration,
}

impl Interrupted {
    fn new(mut stream: Box<dyn Read + Send>) -> Self {
        let (sender, chunks) = mpsc::sync_channel(64);
        std::thread::spawn(move || {
            let mut block = [0; 64 << 10];
            loop {
                let chunk = stream.read(&mut block).map(|length| block[..length].to_vec());
                if matches!(&chunk, Ok(bytes) if bytes.is_empty()) || sender.send(chunk).is_err() {
                    return;
                }
            }
        });
        Self { chunks, chunk: io::Cursor::default(), due: None, interrupted_at: None, delay: PIPE_DELAY }
    }
}

impl Read for Interrupted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(interrupted_at) = self.interrupted_at.take() {
            // Showing takes a fifth of the time at most.
            self.delay = PIPE_DELAY.max(4 * interrupted_at.elapsed());
        }
        loop {
            if let length @ 1.. = self.chunk.read(buffer)? {
                return Ok(length);
            }
            let now = Instant::now();
            if self.due.take_if(|due| *due <= now).is_some() {
                self.interrupted_at = Some(now);
                return Err(io::ErrorKind::WouldBlock.into());
            }
            match self.chunks.recv_timeout(self.due.map_or(Duration::MAX, |due| due - now)) {
                Ok(chunk) => self.chunk = io::Cursor::new(chunk?),
                Err(mpsc::RecvTimeoutError::Timeout) => continue,
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(0),
            }
            self.due.get_or_insert(Instant::now() + self.delay);
        }
    }
}
