//! Reads zstd and gzip streams, told by their first bytes and never by a file's name.

use std::io::{self, Read};

use super::{Bytes, Problem};
use crate::text::Size;

/// The most that one stream may unpack to. A small file can unpack without end.
pub const UNPACKED_LIMIT: u64 = 4 << 30;

/// How many first bytes [`is_packed`] needs.
pub const MAGIC_LENGTH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Zstd,
    Gzip,
}

impl Format {
    fn of(first_bytes: &[u8]) -> Option<Self> {
        match first_bytes {
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Zstd => "zstd",
            Self::Gzip => "gzip",
        }
    }
}

pub fn is_packed(first_bytes: &[u8]) -> bool {
    Format::of(first_bytes).is_some()
}

/// What `stream` unpacks to, or `stream` as it is if it is not packed.
///
/// Reading fails if the packed data is damaged or cut short, or passes [`UNPACKED_LIMIT`].
pub fn unpacked(stream: Box<dyn Read + Send>) -> io::Result<Box<dyn Read + Send>> {
    unpacked_up_to(stream, UNPACKED_LIMIT)
}

/// What the packed `bytes` unpack to, which may be `limit` bytes at most.
pub fn read_unpacked(bytes: Bytes, limit: u64) -> Result<Bytes, Problem> {
    let mut text = Vec::new();
    unpacked_up_to(Box::new(io::Cursor::new(bytes.to_vec())), limit)?.read_to_end(&mut text)?;
    Ok(text.into())
}

fn unpacked_up_to(mut stream: Box<dyn Read + Send>, limit: u64) -> io::Result<Box<dyn Read + Send>> {
    let mut first_bytes = Vec::new();
    stream.by_ref().take(MAGIC_LENGTH as u64).read_to_end(&mut first_bytes)?;
    let format = Format::of(&first_bytes);
    let whole = io::Cursor::new(first_bytes).chain(stream);
    let Some(format) = format else { return Ok(Box::new(whole)) };
    let decoder: Box<dyn Read + Send> = match format {
        Format::Zstd => Box::new(zstd::Decoder::new(whole)?),
        Format::Gzip => Box::new(flate2::read::MultiGzDecoder::new(whole)),
    };
    Ok(Box::new(Unpacker { decoder, format, unpacked: 0, limit }))
}

struct Unpacker {
    decoder: Box<dyn Read + Send>,
    format: Format,
    unpacked: u64,
    limit: u64,
}

impl Read for Unpacker {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let name = self.format.name();
        let count = self.decoder.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::new(error.kind(), format!("the {name} data is cut short")),
            kind => io::Error::new(kind, format!("the {name} data cannot be unpacked: {error}")),
        })?;
        self.unpacked += count as u64;
        if self.unpacked > self.limit {
            let message = format!("unpacks to more than the limit of {}", Size(self.limit).binary());
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn zstd(text: &str) -> Vec<u8> {
        zstd::encode_all(text.as_bytes(), 3).unwrap()
    }

    fn gzip(text: &str) -> Vec<u8> {
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast()).read_to_end(&mut packed).unwrap();
        packed
    }

    fn read(bytes: Vec<u8>, limit: u64) -> Result<String, String> {
        let stream = unpacked_up_to(Box::new(io::Cursor::new(bytes)), limit).unwrap();
        io::read_to_string(stream).map_err(|error| error.to_string())
    }

    #[test]
    fn joined_archives_unpack_whole_and_plain_text_passes() {
        for pack in [zstd, gzip] {
            assert_eq!(read([pack("one "), pack("two")].concat(), 7).unwrap(), "one two");
        }
        for plain in ["", "1", "longer than the limit"] {
            assert_eq!(read(plain.into(), 7).unwrap(), plain);
        }
    }

    #[test]
    fn damage_and_the_limit_are_errors_that_name_the_cause() {
        let cut = |mut bytes: Vec<u8>| {
            bytes.truncate(bytes.len() - 3);
            read(bytes, 99).unwrap_err()
        };
        assert_eq!(cut(zstd("some text")), "the zstd data is cut short");
        assert_eq!(cut(gzip("some text")), "the gzip data is cut short");
        assert!(read(b"\x1f\x8bnot really gzip".into(), 99).unwrap_err().starts_with("the gzip data cannot be"));
        assert_eq!(read(zstd(&"x".repeat(1025)), 1024).unwrap_err(), "unpacks to more than the limit of 1 KiB");
    }
}
