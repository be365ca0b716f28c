//! Finds rollouts by their names alone, and opens them.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::fs::{self, Links, Problem};
use crate::text;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// The most that a compressed rollout may unpack to. A small file can unpack without end.
const UNPACKED_LIMIT: u64 = 4 << 30;

/// The most that a rollout saved as UTF-16 may weigh, since it is decoded in one piece.
const RECODED_LIMIT: u64 = 256 << 20;

/// `sessions/YYYY/MM/DD`.
const DATE_LEVELS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollout {
    /// The session id that hooks receive. A reverted thread has several rollouts.
    pub thread_id: String,
    pub path: PathBuf,
}

impl Rollout {
    /// `None` unless `path` is named like a rollout.
    pub fn at(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let stem = name.strip_suffix(".zst").unwrap_or(name).strip_suffix(".jsonl")?;
        let ids = stem.strip_prefix("rollout-")?.get("YYYY-MM-DDThh-mm-ss".len()..)?.strip_prefix('-')?;
        let thread_id = ids.split('_').next().filter(|id| !id.is_empty())?;
        Some(Self { thread_id: thread_id.to_owned(), path: path.to_owned() })
    }

    fn plain_name(&self) -> &[u8] {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        name.strip_suffix(b".zst").unwrap_or(name)
    }
}

/// The two directories that hold rollouts. Either may be absent.
pub fn directories(codex_home: &Path) -> [PathBuf; 2] {
    ["sessions", "archived_sessions"].map(|name| codex_home.join(name))
}

/// Every rollout of a Codex home, oldest first. Opens none of them.
pub fn rollouts(codex_home: &Path) -> Vec<Rollout> {
    let mut found = Vec::new();
    directories(codex_home).iter().for_each(|directory| collect(directory, DATE_LEVELS, &mut found));
    // Of a plain and a compressed copy, Codex uses the plain one.
    let is_packed = |rollout: &Rollout| rollout.path.extension().is_some_and(|extension| extension == "zst");
    found.sort_by_cached_key(|rollout| (rollout.plain_name().to_vec(), is_packed(rollout)));
    found.dedup_by(|later, earlier| later.plain_name() == earlier.plain_name());
    found
}

fn collect(directory: &Path, levels: usize, found: &mut Vec<Rollout>) {
    for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
        match Rollout::at(&entry.path()) {
            Some(rollout) => found.push(rollout),
            None if levels > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
                collect(&entry.path(), levels - 1, found);
            }
            None => {}
        }
    }
}

pub(super) type Stream = Box<dyn Read + Send>;

/// The text of the rollout at `path`, from `offset` of that text on.
pub(super) fn open(path: &Path, links: Links, offset: u64) -> Result<Stream, Problem> {
    let (mut file, _) = fs::open(path, links)?;
    let start = first_bytes(&mut file)?;
    let is_plain = start != ZSTD_MAGIC && !is_utf16(&start);
    file.seek(SeekFrom::Start(if is_plain { offset } else { 0 }))?;
    if is_plain {
        return Ok(Box::new(file));
    }
    let mut text = unpack(Box::new(file))?;
    io::copy(&mut text.by_ref().take(offset), &mut io::sink())?;
    Ok(text)
}

/// The text of a stream that may be compressed.
pub(super) fn unpack(mut stream: Stream) -> Result<Stream, Problem> {
    let start = first_bytes(&mut stream)?;
    let whole = io::Cursor::new(start.clone()).chain(stream);
    Ok(if start == ZSTD_MAGIC {
        Box::new(Bounded(zstd::Decoder::new(whole)?.take(UNPACKED_LIMIT)))
    } else if is_utf16(&start) {
        Box::new(io::Cursor::new(text::decode(&fs::read_stream(whole, RECODED_LIMIT)?).into_owned()))
    } else {
        Box::new(whole)
    })
}

fn first_bytes(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    stream.take(ZSTD_MAGIC.len() as u64).read_to_end(&mut start)?;
    Ok(start)
}

fn is_utf16(start: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8)
}

/// Fails at its limit, where `Take` would pretend that the file ended.
struct Bounded<R>(io::Take<R>);

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.limit() == 0 {
            let limit = text::Size(UNPACKED_LIMIT).binary();
            return Err(io::Error::other(format!("unpacks to more than the limit of {limit}")));
        }
        self.0.read(buffer).map_err(|error| io::Error::other(format!("cannot be unpacked: {error}")))
    }
}
