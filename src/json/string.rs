//! JSON strings: decoding their escapes, and writing them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x64};

use super::block::{BLOCK, Block};
use super::scan::next_special;

/// What each one-letter escape stands for, by its letter.
const ESCAPED_BYTES: [u8; 256] = {
    let mut bytes = [0; 256];
    bytes[b'"' as usize] = b'"';
    bytes[b'\\' as usize] = b'\\';
    bytes[b'/' as usize] = b'/';
    bytes[b'b' as usize] = 0x08;
    bytes[b'f' as usize] = 0x0c;
    bytes[b'n' as usize] = b'\n';
    bytes[b'r' as usize] = b'\r';
    bytes[b't' as usize] = b'\t';
    bytes
};

/// A string as its document spells it, without the quotes.
#[derive(Clone, Copy)]
pub struct Str<'a>(&'a [u8]);

impl<'a> Str<'a> {
    #[inline]
    pub(super) fn from_quoted(quoted: &'a [u8]) -> Self {
        Self(&quoted[1..quoted.len() - 1])
    }

    /// The source text between the quotes.
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn has_escapes(self) -> bool {
        // Most strings are keys, too short to repay a call.
        if self.0.len() < 32 {
            return self.0.iter().fold(false, |found, &byte| found | (byte == b'\\'));
        }
        memchr::memchr(b'\\', self.0).is_some()
    }

    /// Whether the decoded text is `text`.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        // Escapes only make a spelling longer.
        match self.0.len().cmp(&text.len()) {
            Ordering::Less => false,
            Ordering::Equal => self.0 == text.as_bytes() && !self.has_escapes(),
            Ordering::Greater => self.has_escapes() && self.decode() == text,
        }
    }

    /// The decoded text. Half a surrogate pair becomes U+FFFD.
    pub fn decode(self) -> Cow<'a, str> {
        if !self.has_escapes() {
            return encoding_rs::UTF_8.decode_without_bom_handling(self.0).0;
        }
        let mut bytes = Vec::new();
        self.decode_into(&mut bytes);
        Cow::Owned(encoding_rs::UTF_8.decode_without_bom_handling(&bytes).0.into_owned())
    }

    /// Appends the UTF-8 of [`decode`](Self::decode) to `out`.
    pub fn decode_into(self, out: &mut Vec<u8>) {
        if self.has_escapes() {
            self.unescape(out, |_| [0xef, 0xbf, 0xbd]);
        } else {
            out.extend_from_slice(self.0);
        }
    }

    /// The decoded bytes with lone surrogates kept (WTF-8), which order and compare as code points.
    #[inline]
    pub fn code_points(self) -> Cow<'a, [u8]> {
        if !self.has_escapes() {
            return Cow::Borrowed(self.0);
        }
        let mut bytes = Vec::new();
        self.unescape(&mut bytes, |unit| [0xed, 0x80 | (unit >> 6 & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8]);
        Cow::Owned(bytes)
    }

    /// Splits after about `length` bytes of source text, never inside a character or an escape.
    pub fn split_near(self, length: usize) -> (Self, Self) {
        let mut at = 0;
        while at < length.min(self.0.len()) {
            let limit = length.min(self.0.len());
            at = match memchr::memchr(b'\\', &self.0[at..limit]) {
                Some(plain) => at + plain + escape_at(&self.0[at + plain..]).1,
                None => limit,
            };
        }
        while self.0.get(at).is_some_and(|byte| byte & 0xc0 == 0x80) {
            at += 1;
        }
        (Self(&self.0[..at]), Self(&self.0[at..]))
    }

    fn unescape(self, out: &mut Vec<u8>, lone_surrogate: fn(u32) -> [u8; 3]) {
        out.reserve(self.0.len() + BLOCK);
        dispatch!(Level::new(), simd => unescape_blocks(simd, self.0, out, lone_surrogate));
    }
}

/// Decodes a block at once by dropping its backslashes, and stops only at a rare escape.
#[inline(always)]
fn unescape_blocks<S: Simd>(simd: S, text: &[u8], out: &mut Vec<u8>, lone_surrogate: fn(u32) -> [u8; 3]) {
    let mut read = 0;
    while read < text.len() {
        let block = Block::first(simd, text, read);
        // The letter of a backslash at the very end is not in the block.
        let stops = block.rare_letters() >> 1 | block.escapes & 1 << (BLOCK - 1);
        let length = (stops.trailing_zeros() as usize).min(text.len() - read);
        let kept = !block.escapes & !u64::MAX.unbounded_shl(length as u32);
        let newlines = mask8x64::from_bitmask(simd, block.letters & block.bytes_equal_to(b'n'));
        let bytes = newlines.select(u8x64::splat(simd, b'\n'), block.bytes);
        let end = out.len() + kept.count_ones() as usize;
        out.extend_from_slice(bytes.compress(mask8x64::from_bitmask(simd, kept)).as_slice());
        out.truncate(end);
        read += length;
        while stops != 0 && text.get(read) == Some(&b'\\') {
            let (code, length) = escape_at(&text[read..]);
            match char::from_u32(code) {
                Some(c) if c.is_ascii() => out.push(c as u8),
                Some(c) => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
                None => out.extend(lone_surrogate(code)),
            }
            read += length;
        }
    }
}

impl fmt::Debug for Str<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.decode().fmt(f)
    }
}

/// The code point and length of the checked escape that `text` starts with.
fn escape_at(text: &[u8]) -> (u32, usize) {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    match text.get(1).copied().unwrap_or(0) {
        b'u' => match (unit(0).unwrap_or(0xfffd), unit(6)) {
            (high @ 0xd800..0xdc00, Some(low @ 0xdc00..0xe000)) => {
                (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 12)
            }
            (code, _) => (code, 6),
        },
        letter => (ESCAPED_BYTES[usize::from(letter)].into(), 2),
    }
}

/// Writes UTF-8 or WTF-8 `text` as a JSON string, escaping only what both JavaScript and Python do.
pub fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut rest = text;
    loop {
        let (plain, after) = rest.split_at(next_special(rest, 0));
        write_plain(plain, out);
        let Some((&special, after)) = after.split_first() else { break };
        match special {
            b'"' | b'\\' => out.extend([b'\\', special]),
            0x08 => out.extend(b"\\b"),
            0x09 => out.extend(b"\\t"),
            0x0a => out.extend(b"\\n"),
            0x0c => out.extend(b"\\f"),
            0x0d => out.extend(b"\\r"),
            _ => out.extend(format!("\\u{special:04x}").bytes()),
        }
        rest = after;
    }
    out.push(b'"');
}

/// Of such text, only a lone surrogate needs an escape.
fn write_plain(text: &[u8], out: &mut Vec<u8>) {
    let mut written = 0;
    for at in memchr::memchr_iter(0xed, text) {
        if let [_, second @ 0xa0..=0xbf, third, ..] = text[at..]
            && at >= written
        {
            let unit = 0xd000 | u32::from(second & 0x3f) << 6 | u32::from(third & 0x3f);
            out.extend_from_slice(&text[written..at]);
            out.extend(format!("\\u{unit:04x}").bytes());
            written = at + 3;
        }
    }
    out.extend_from_slice(&text[written..]);
}
