//! Guarded reads and every POSIX call we make.
//!
//! Any file of a damaged tree may be a FIFO, a device or a link, so files are opened without
//! blocking and judged by their descriptor.

pub(crate) mod list;
pub(crate) mod process;
pub(crate) mod unpack;
pub mod write;

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Deref;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;

use memmap2::MmapMut;
use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags};

use crate::text::Size;

/// The most one document may weigh.
pub const DOCUMENT_LIMIT: u64 = 1 << 30;

/// From this size on, page faults cost more than the read itself.
const HUGE_READ: usize = 4 << 20;

/// What to do when the last component of a path is a symbolic link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Links {
    /// For paths the user named.
    Follow,
    /// For paths found in, or named by, another program's files.
    Refuse,
}

/// Why a file could not be read. Cheap to keep in the row it spoils.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("no such file")]
    Missing,
    #[error("is a symbolic link")]
    Symlink,
    #[error("is a {0}, not a regular file")]
    NotRegular(&'static str),
    #[error("is larger than the limit of {}", Size(*.limit).binary())]
    TooLarge { limit: u64 },
    #[error("{0}")]
    Io(String),
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Missing,
            _ => Self::Io(error.to_string()),
        }
    }
}

/// The contents of a file.
#[derive(Debug)]
pub enum Bytes {
    Heap(Vec<u8>),
    /// Anonymous memory, never the file itself: a mapped file that shrinks kills the process.
    Pages(MmapMut),
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Pages(pages) => pages,
        }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Heap(bytes)
    }
}

impl From<String> for Bytes {
    fn from(text: String) -> Self {
        Self::Heap(text.into_bytes())
    }
}

impl From<&str> for Bytes {
    fn from(text: &str) -> Self {
        Self::Heap(text.as_bytes().to_vec())
    }
}

/// Opens a regular file for reading. Never blocks, whatever stands at `path`.
pub fn open(path: &Path, links: Links) -> Result<(File, Metadata), Problem> {
    let mut flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    flags.set(OFlags::NOFOLLOW, links == Links::Refuse);
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Ok(descriptor) => File::from(descriptor),
        Err(rustix::io::Errno::LOOP) if links == Links::Refuse => return Err(Problem::Symlink),
        Err(errno) => return Err(io::Error::from(errno).into()),
    };
    let metadata = file.metadata()?;
    require_regular(&metadata)?;
    Ok((file, metadata))
}

/// Names what stands in place of a regular file.
pub fn require_regular(metadata: &Metadata) -> Result<(), Problem> {
    let kind = metadata.file_type();
    if kind.is_file() {
        Ok(())
    } else if kind.is_symlink() {
        Err(Problem::Symlink)
    } else if kind.is_dir() {
        Err(Problem::NotRegular("directory"))
    } else if kind.is_fifo() {
        Err(Problem::NotRegular("FIFO"))
    } else if kind.is_socket() {
        Err(Problem::NotRegular("socket"))
    } else {
        Err(Problem::NotRegular("device"))
    }
}

/// Reads a regular file of at most `limit` bytes.
pub fn read(path: &Path, links: Links, limit: u64) -> Result<Bytes, Problem> {
    let (file, metadata) = open(path, links)?;
    read_opened(&file, &metadata, limit)
}

/// Reads the whole of a file that [`open`] gave.
pub fn read_opened(file: &File, metadata: &Metadata, limit: u64) -> Result<Bytes, Problem> {
    if metadata.len() > limit {
        return Err(Problem::TooLarge { limit });
    }
    let size = metadata.len() as usize;
    if size >= HUGE_READ {
        return Ok(read_into_pages(file, size)?);
    }
    // The size is known, so one call usually does it, with no second one to find the end.
    let mut bytes = Vec::with_capacity(size);
    while bytes.len() < size {
        let offset = bytes.len() as u64;
        if rustix::io::pread(file, spare_capacity(&mut bytes), offset).map_err(io::Error::from)? == 0 {
            break;
        }
    }
    Ok(Bytes::Heap(bytes))
}

/// Fills `into` from `offset` on, where the file was known to have that much.
pub fn read_range(file: &File, offset: u64, into: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(into, offset).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => changed(),
        _ => error,
    })
}

/// The error for a file that no longer holds what it did.
pub fn changed() -> io::Error {
    io::Error::other("changed while it was being read")
}

/// Reads what the user named: a file, a pipe, or standard input for `-`.
pub fn read_named(path: &Path, limit: u64) -> Result<Bytes, Problem> {
    match open_pipe(path)? {
        Some(pipe) => read_stream(pipe, limit),
        None => read(path, Links::Follow, limit),
    }
}

/// Whether `path` is `-` or a pipe, which can be read only once and may never end.
pub fn is_pipe(path: &Path) -> bool {
    path == Path::new("-") || path.metadata().is_ok_and(|found| found.file_type().is_fifo())
}

/// Opens `path` if it [is a pipe](is_pipe), waiting for its writer.
pub fn open_pipe(path: &Path) -> io::Result<Option<Box<dyn Read + Send>>> {
    Ok(if path == Path::new("-") {
        Some(Box::new(io::stdin()))
    } else if is_pipe(path) {
        Some(Box::new(File::open(path)?))
    } else {
        None
    })
}

/// Reads a stream of at most `limit` bytes.
pub fn read_stream(stream: impl Read, limit: u64) -> Result<Bytes, Problem> {
    let mut bytes = Vec::new();
    stream.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(Problem::TooLarge { limit });
    }
    Ok(Bytes::Heap(bytes))
}

/// Fills huge pages from two threads, since clearing and copying them is most of a large open.
fn read_into_pages(file: &File, size: usize) -> io::Result<Bytes> {
    let mut pages = MmapMut::map_anon(size)?;
    // Only a hint: the read is right without it.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    let (front, back) = pages.split_at_mut(size / 2);
    let middle = front.len() as u64;
    std::thread::scope(|scope| {
        let helper = scope.spawn(|| file.read_exact_at(back, middle));
        file.read_exact_at(front, 0)?;
        helper.join().unwrap_or_else(|_| Err(io::Error::other("the reading thread failed")))
    })?;
    Ok(Bytes::Pages(pages))
}

/// What identifies one version of a file without reading it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    pub modified_ns: i64,
    /// Unlike the modification time, this cannot be set back.
    pub changed_ns: i64,
}

impl Stamp {
    /// Of `path` itself, not of where it may lead. `None` if it cannot be told.
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&path.symlink_metadata().ok()?))
    }

    pub fn of(metadata: &Metadata) -> Self {
        let nanoseconds = |seconds: i64, part: i64| seconds.saturating_mul(1_000_000_000).saturating_add(part);
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            modified_ns: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed_ns: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn modified(&self) -> jiff::Timestamp {
        jiff::Timestamp::from_nanosecond(self.modified_ns.into()).unwrap_or_default()
    }
}

/// Who owns a file, and its permission bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub owner: u32,
    pub mode: u32,
}

impl Access {
    pub fn of(metadata: &Metadata) -> Self {
        Self { owner: metadata.uid(), mode: metadata.mode() & 0o7777 }
    }

    /// No permission for group or others.
    pub fn is_private(self) -> bool {
        self.mode & 0o077 == 0
    }
}

pub fn current_user() -> u32 {
    rustix::process::geteuid().as_raw()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_what_stands_in_place_of_a_file() {
        let dir = tempfile::tempdir().unwrap();
        let at = |name: &str| dir.path().join(name);
        std::fs::write(at("file"), "12345").unwrap();
        std::os::unix::fs::symlink(at("file"), at("link")).unwrap();
        std::process::Command::new("mkfifo").arg(at("fifo")).status().unwrap();

        let problem = |name, limit| read(&at(name), Links::Refuse, limit).unwrap_err();
        assert_eq!(problem("gone", 9), Problem::Missing);
        assert_eq!(problem("link", 9), Problem::Symlink);
        assert_eq!(problem("fifo", 9), Problem::NotRegular("FIFO"));
        assert_eq!(problem("", 9), Problem::NotRegular("directory"));
        assert_eq!(problem("file", 4), Problem::TooLarge { limit: 4 });
        assert_eq!(&*read(&at("link"), Links::Follow, 5).unwrap(), b"12345");
    }

    #[test]
    fn a_large_file_is_read_whole() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let bytes = b"0123456".repeat(HUGE_READ / 7 + 2);
        std::fs::write(&file, &bytes).unwrap();
        assert!(*read(file.path(), Links::Follow, DOCUMENT_LIMIT).unwrap() == *bytes);
    }
}
