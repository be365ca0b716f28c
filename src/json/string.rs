//! JSON strings: decoding their escapes, and writing them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use super::block::{BLOCK, Block, padded};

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

    /// Copies a whole block for each run of plain text, and lets the next run overwrite the excess.
    fn unescape(self, out: &mut Vec<u8>, lone_surrogate: fn(u32) -> [u8; 3]) {
        let (text, mut read, mut written) = (self.0, 0, out.len());
        out.resize(written + text.len() + BLOCK, 0);
        let room = out.as_mut_slice();
        let mut block = Block::first(text, 0);
        while block.start < text.len() {
            for escape in block.places(block.escapes) {
                // The second half of a surrogate pair was read with the first.
                let Some(plain) = escape.checked_sub(read) else { continue };
                room[written..written + BLOCK].copy_from_slice(&padded(text, read));
                written += plain;
                let letter = text[escape + 1];
                if letter != b'u' {
                    room[written] = ESCAPED_BYTES[usize::from(letter)];
                    (read, written) = (escape + 2, written + 1);
                    continue;
                }
                let (code, length) = escape_at(&text[escape..]);
                read = escape + length;
                if let Some(c) = char::from_u32(code) {
                    written += c.encode_utf8(&mut room[written..]).len();
                } else {
                    room[written..written + 3].copy_from_slice(&lone_surrogate(code));
                    written += 3;
                }
            }
            let plain = text.len().min(block.start + BLOCK).saturating_sub(read);
            room[written..written + BLOCK].copy_from_slice(&padded(text, read));
            (read, written) = (read + plain, written + plain);
            block = block.next(text);
        }
        out.truncate(written);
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
    match text[1] {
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
    while let Some(plain) = rest.iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..0x20 | 0xed)) {
        out.extend_from_slice(&rest[..plain]);
        rest = &rest[plain..];
        let mut length = 1;
        match *rest {
            [byte @ (b'"' | b'\\'), ..] => out.extend([b'\\', byte]),
            [0x08, ..] => out.extend(b"\\b"),
            [0x09, ..] => out.extend(b"\\t"),
            [0x0a, ..] => out.extend(b"\\n"),
            [0x0c, ..] => out.extend(b"\\f"),
            [0x0d, ..] => out.extend(b"\\r"),
            [0xed, second @ 0xa0..=0xbf, third, ..] => {
                let unit = 0xd000 | u32::from(second & 0x3f) << 6 | u32::from(third & 0x3f);
                out.extend(format!("\\u{unit:04x}").bytes());
                length = 3;
            }
            [0xed, ..] => out.push(0xed),
            _ => out.extend(format!("\\u{:04x}", rest[0]).bytes()),
        }
        rest = &rest[length..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}
