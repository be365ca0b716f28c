//! Reads a JSON Lines file that another program appends to, so that an append costs only its own bytes.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::digest::FileDigest;
use crate::fs::{self, Links, Problem, Stamp, unpack};
use crate::lines::{Line, Lines, Position};
use crate::text;

/// So many bytes before its old end must be unchanged for a longer file to count as appended to.
const SEAM: u64 = 1024;
/// The most that a file saved as UTF-16 may weigh, since it is decoded in one piece.
const RECODED_LIMIT: u64 = 256 << 20;

/// A line this near is quicker to read up to than to seek.
const NEAR: u64 = 128 << 10;

/// From this many bytes on, a second thread saves more than it costs.
const LONG: u64 = 8 << 20;

type Stream = Box<dyn Read + Send>;

/// How far a file has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The inode, size and change time of the file as it was read.
    version: Option<(u64, u64, i64)>,
    /// `None` if it is packed or recoded, and so can only be read from the start.
    seam: Option<FileDigest>,
    position: Position,
    pub is_unfinished: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Nothing,
    Appended,
    Rewritten,
}

impl Bookmark {
    /// What has happened to the file since, given that it has `stamp` now.
    pub fn change(&self, path: &Path, stamp: Stamp) -> Change {
        match self.version {
            Some(version) if version == (stamp.inode, stamp.size, stamp.changed_ns) => Change::Nothing,
            Some((inode, size, _)) if inode == stamp.inode && size < stamp.size && self.seam.is_some() => {
                let found = fs::open(path, Links::Refuse).and_then(|(file, _)| Ok(seam(&file, size)?));
                if found.ok() == self.seam { Change::Appended } else { Change::Rewritten }
            }
            _ => Change::Rewritten,
        }
    }

    /// Hands `each` the lines after the bookmark, until it fails. After an error, the file counts as rewritten.
    pub fn read_on(&mut self, path: &Path, each: impl FnMut(&Line<'_>) -> Result<(), Problem>) -> Result<(), Problem> {
        self.version = None;
        let (mut file, metadata) = fs::open(path, Links::Refuse)?;
        let (stamp, start) = (Stamp::of(&metadata), first_bytes(&mut file)?);
        let is_plain = is_plain(&start);
        self.seam = if is_plain { Some(seam(&file, stamp.size)?) } else { None };
        file.seek(SeekFrom::Start(self.position.offset))?;
        let stream = if is_plain { Box::new(file) } else { as_utf8(Box::new(file))? };
        self.read_lines(stream, stamp.size >= self.position.offset + LONG, each)?;
        self.version = Some((stamp.inode, stamp.size, stamp.changed_ns));
        Ok(())
    }

    /// Reads what the user named: a file, a pipe, or standard input for `-`.
    pub fn read_named(
        &mut self,
        path: &Path,
        each: impl FnMut(&Line<'_>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        match fs::open_pipe(path)? {
            Some(pipe) => self.read_lines(as_utf8(pipe)?, false, each),
            None => self.read_on(path, each),
        }
    }

    fn read_lines(
        &mut self,
        stream: Stream,
        is_long: bool,
        mut each: impl FnMut(&Line<'_>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let mut lines = Lines::new(stream, self.position);
        if is_long {
            lines.read_ahead(each)?;
        } else {
            while let Some(line) = lines.next_line()? {
                each(&line)?;
            }
        }
        (self.position, self.is_unfinished) = (lines.position(), lines.is_unfinished());
        Ok(())
    }
}

/// Reads lines whose positions are known, in the file's order.
pub struct LinesAt {
    /// `None` if it is packed or recoded, so that the lines between have to be read too.
    plain: Option<std::fs::File>,
    lines: Lines<Stream>,
}

impl LinesAt {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let (mut file, _) = fs::open(path, Links::Refuse)?;
        let plain = if is_plain(&first_bytes(&mut file)?) { Some(file.try_clone()?) } else { None };
        file.rewind()?;
        Ok(Self { plain, lines: Lines::new(as_utf8(Box::new(file))?, Position::default()) })
    }

    pub fn line(&mut self, position: Position) -> Result<Line<'_>, Problem> {
        if position.offset > self.lines.position().offset + NEAR
            && let Some(file) = &mut self.plain
        {
            file.seek(SeekFrom::Start(position.offset))?;
            self.lines = Lines::new(Box::new(file.try_clone()?), position);
        }
        while self.lines.position().record < position.record && self.lines.next_line()?.is_some() {}
        Ok(self.lines.next_line()?.filter(|line| line.position == position).ok_or_else(fs::changed)?)
    }
}

fn is_plain(start: &[u8]) -> bool {
    !unpack::is_packed(start) && !is_utf16(start)
}

fn seam(mut file: &std::fs::File, end: u64) -> io::Result<FileDigest> {
    let start = file.seek(SeekFrom::Start(end.saturating_sub(SEAM)))?;
    let mut bytes = Vec::with_capacity(SEAM as usize);
    file.take(end - start).read_to_end(&mut bytes)?;
    Ok(FileDigest::of(bytes))
}

/// The text of a stream that may be packed, or saved as UTF-16.
fn as_utf8(stream: Stream) -> Result<Stream, Problem> {
    let mut stream = unpack::unpacked(stream)?;
    let start = first_bytes(&mut stream)?;
    let is_recoded = is_utf16(&start);
    let whole = io::Cursor::new(start).chain(stream);
    if !is_recoded {
        return Ok(Box::new(whole));
    }
    Ok(Box::new(io::Cursor::new(text::decode(&fs::read_stream(whole, RECODED_LIMIT)?).into_owned())))
}

fn first_bytes(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(4);
    stream.take(4).read_to_end(&mut start)?;
    Ok(start)
}

fn is_utf16(start: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8)
}
