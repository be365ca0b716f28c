//! The one pass that checks a text against the JSON grammar and fills the index, and the skips
//! that move over text already checked. Nothing here recurses.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use super::block::Block;
use super::error::{ErrorKind, Fault};
use super::index::{CHECKPOINT_GAP, Checkpoint, Extent, Index};

/// Bounds the scanner's own stack. Whole-value work stops far earlier.
const OPEN_DEPTH_LIMIT: usize = 1 << 21;

/// From this depth on every container gets an extent. Each level would otherwise skip all those inside it again.
const NOTED_DEPTH: usize = 32;

#[derive(Clone, Copy)]
struct Open {
    start: u32,
    children: u32,
    next_checkpoint: usize,
    closer: u8,
}

/// A fault, and where the text that could not be read begins.
pub(super) struct Stop {
    pub fault: Fault,
    pub rest: usize,
}

pub(super) struct Scanner {
    pub index: Index,
    open: Vec<Open>,
    /// Whether Python's bare `NaN` and `Infinity` count as numbers.
    non_finite: bool,
}

impl Scanner {
    pub fn new(length: usize, non_finite: bool) -> Self {
        Self { index: Index::for_length(length), open: Vec::new(), non_finite }
    }

    /// Checks the value that starts at `at`, and returns its end.
    pub fn value(&mut self, text: &[u8], mut at: usize) -> Result<usize, Stop> {
        self.open.clear();
        loop {
            let start = at;
            let stop = |fault| Stop { fault, rest: start };
            match text.get(at) {
                Some(b'"') => {
                    at = check_string(text, at, &mut self.index).map_err(stop)?;
                    self.note(start, at, 0);
                }
                Some(&opener @ (b'{' | b'[')) => {
                    if self.open.len() == self.index.depth {
                        if self.index.depth == OPEN_DEPTH_LIMIT {
                            let cause = "nested deeper than the limit of 2,097,152 levels";
                            return Err(stop(Fault { kind: ErrorKind::Limit, cause, byte: at }));
                        }
                        self.index.depth += 1;
                    }
                    let closer = opener + 2;
                    at = skip_space(text, at + 1);
                    if text.get(at) == Some(&closer) {
                        at += 1;
                    } else {
                        let next_checkpoint = at + CHECKPOINT_GAP;
                        self.open.push(Open { start: start as u32, children: 1, next_checkpoint, closer });
                        if closer == b'}' {
                            at = check_key(text, at, &mut self.index)?;
                        }
                        continue;
                    }
                }
                _ => {
                    at = check_scalar(text, at, self.non_finite).map_err(stop)?;
                    self.note(start, at, 0);
                }
            }
            // Close containers until one of them has another child.
            loop {
                let Some(open) = self.open.last_mut() else { return Ok(at) };
                at = skip_space(text, at);
                match text.get(at) {
                    Some(b',') => {
                        at = skip_space(text, at + 1);
                        if at >= open.next_checkpoint {
                            open.next_checkpoint = at + CHECKPOINT_GAP;
                            let checkpoint =
                                Checkpoint { container: open.start, child: open.children, offset: at as u32 };
                            self.index.checkpoints.push(checkpoint);
                        }
                        open.children += 1;
                        if open.closer == b'}' {
                            at = check_key(text, at, &mut self.index)?;
                        }
                        break;
                    }
                    Some(&byte) if byte == open.closer => {
                        at += 1;
                        let Open { start, children, .. } = *open;
                        self.open.pop();
                        if self.open.len() >= NOTED_DEPTH {
                            self.index.extents.push(Extent { start, end: at as u32, children });
                        } else {
                            self.note(start as usize, at, children);
                        }
                    }
                    _ => {
                        open.children += 1;
                        let cause = if open.closer == b'}' { "expected ',' or '}'" } else { "expected ',' or ']'" };
                        return Err(Stop { fault: unexpected(text, at, cause), rest: at });
                    }
                }
            }
        }
    }

    #[inline]
    fn note(&mut self, start: usize, end: usize, children: u32) {
        if end - start >= self.index.threshold {
            self.index.extents.push(Extent { start: start as u32, end: end as u32, children });
        }
    }

    /// After a fault, ends every open container at `end`, so what came before stays readable.
    pub fn close_all(&mut self, end: usize) {
        self.index.unclosed = self.open.iter().map(|open| open.start).collect();
        let closed =
            self.open.drain(..).map(|open| Extent { start: open.start, end: end as u32, children: open.children });
        self.index.extents.extend(closed);
    }
}

#[cold]
fn unexpected(text: &[u8], at: usize, cause: &'static str) -> Fault {
    if at < text.len() {
        Fault { kind: ErrorKind::Syntax, cause, byte: at }
    } else {
        Fault { kind: ErrorKind::Truncated, cause: "truncated: the text stops inside a value", byte: text.len() }
    }
}

/// Checks `"key":` and returns where the value starts.
#[inline(always)]
fn check_key(text: &[u8], start: usize, index: &mut Index) -> Result<usize, Stop> {
    let stop = |fault| Stop { fault, rest: start };
    if text.get(start) != Some(&b'"') {
        return Err(stop(unexpected(text, start, "expected a key in double quotes")));
    }
    let at = skip_space(text, check_string(text, start, index).map_err(stop)?);
    if text.get(at) != Some(&b':') {
        return Err(stop(unexpected(text, at, "expected ':'")));
    }
    Ok(skip_space(text, at + 1))
}

#[inline(always)]
fn check_string(text: &[u8], start: usize, index: &mut Index) -> Result<usize, Fault> {
    let at = next_special(text, start + 1);
    if text.get(at) == Some(&b'"') { Ok(at + 1) } else { check_rest_of_string(text, at, index) }
}

fn check_rest_of_string(text: &[u8], from: usize, index: &mut Index) -> Result<usize, Fault> {
    dispatch!(Level::new(), simd => check_string_blocks(simd, text, from, index))
}

/// Checks a string from its first escape on.
#[inline(always)]
fn check_string_blocks<S: Simd>(simd: S, text: &[u8], from: usize, index: &mut Index) -> Result<usize, Fault> {
    let mut block = Block::first(simd, text, from);
    loop {
        let ends = (block.bytes_equal_to(b'"') | block.bytes.simd_lt(0x20).to_bitmask()) & !block.letters;
        for at in block.places(ends | block.rare_letters()) {
            let is_letter = block.letters >> (at - block.start) & 1 == 1;
            match text.get(at) {
                Some(b'"') => return Ok(at + 1),
                _ if !is_letter => return Err(unexpected(text, at, "a raw control character inside a string")),
                Some(b'b' | b'f' | b'r' | b't') => {}
                letter => {
                    index.has_optional_escapes = true;
                    if letter != Some(&b'/') {
                        check_unicode_escape(text, at - 1)?;
                    }
                }
            }
        }
        block = block.next(text);
    }
}

fn check_unicode_escape(text: &[u8], at: usize) -> Result<(), Fault> {
    let escape = &text[at + 1..text.len().min(at + 6)];
    let is_sound =
        escape.split_first().is_none_or(|(&letter, digits)| letter == b'u' && digits.iter().all(u8::is_ascii_hexdigit));
    match escape.len() {
        _ if !is_sound => Err(Fault { kind: ErrorKind::Escape, cause: "an invalid escape", byte: at }),
        5 => Ok(()),
        _ => Err(unexpected(text, text.len(), "")),
    }
}

/// The first quote, backslash or control character from `at` on, or the end of the text.
#[inline(always)]
pub(super) fn next_special(text: &[u8], mut at: usize) -> usize {
    while let Some(bytes) = text.get(at..).and_then(<[u8]>::first_chunk::<16>) {
        let found = special_bytes(bytes);
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    while text.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)) {
        at += 1;
    }
    at
}

/// With the vectors that every processor has, since most strings are too short to repay a choice.
#[inline]
fn special_bytes(bytes: &[u8; 16]) -> u64 {
    dispatch!(Level::baseline(), simd => {
        let bytes = u8x16::load_array_ref(simd, bytes);
        (bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_lt(0x20)).to_bitmask()
    })
}

#[inline(always)]
fn check_scalar(text: &[u8], start: usize, non_finite: bool) -> Result<usize, Fault> {
    let word = |word: &[u8]| match &text[start..] {
        rest if rest.starts_with(word) => Ok(start + word.len()),
        rest if word.starts_with(rest) => Err(text.len()),
        _ => Err(start),
    };
    let end = match text.get(start) {
        Some(b'-') if non_finite && text.get(start + 1) == Some(&b'I') => word(b"-Infinity"),
        Some(b'-' | b'0'..=b'9') => check_number(text, start),
        Some(b't') => word(b"true"),
        Some(b'f') => word(b"false"),
        Some(b'n') => word(b"null"),
        Some(b'N') if non_finite => word(b"NaN"),
        Some(b'I') if non_finite => word(b"Infinity"),
        _ => Err(start),
    };
    // `01` and `nullx` are one bad token, not a good one followed by rubbish.
    let whole = end.and_then(|end| if text.get(end).is_some_and(is_word_byte) { Err(start) } else { Ok(end) });
    whole.map_err(|at| unexpected(text, at, "expected a value"))
}

/// The number's end, or the place to report.
#[inline(always)]
fn check_number(text: &[u8], start: usize) -> Result<usize, usize> {
    let digits = |from: usize| match text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 if from == text.len() => Err(from),
        0 => Err(start),
        count => Ok(from + count),
    };
    let mut at = start + usize::from(text[start] == b'-');
    at = if text.get(at) == Some(&b'0') { at + 1 } else { digits(at)? };
    if text.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

#[inline(always)]
fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-')
}

#[inline(always)]
pub(super) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// The end of the checked string that starts at `start`, if it ends before `limit`.
#[inline(always)]
pub(super) fn skip_string(text: &[u8], start: usize, limit: usize) -> Option<usize> {
    let text = &text[..limit.min(text.len())];
    let at = next_special(text, start + 1);
    if *text.get(at)? == b'"' { Some(at + 1) } else { skip_rest_of_string(text, at) }
}

fn skip_rest_of_string(text: &[u8], from: usize) -> Option<usize> {
    dispatch!(Level::new(), simd => skip_string_blocks(simd, text, from))
}

#[inline(always)]
fn skip_string_blocks<S: Simd>(simd: S, text: &[u8], from: usize) -> Option<usize> {
    let mut block = Block::first(simd, text, from);
    while block.start < text.len() {
        if let Some(quote) = block.places(block.bytes_equal_to(b'"') & !block.letters).next() {
            return Some(quote + 1);
        }
        block = block.next(text);
    }
    None
}

/// The end of the checked number or literal that starts at `start`.
#[inline]
pub(super) fn skip_scalar(text: &[u8], start: usize) -> usize {
    start + text[start..].iter().take_while(|byte| is_word_byte(byte)).count()
}

/// The end of the checked container that starts at `start`.
pub(super) fn skip_container(text: &[u8], start: usize) -> usize {
    dispatch!(Level::new(), simd => skip_container_blocks(simd, text, start))
}

#[inline(always)]
fn skip_container_blocks<S: Simd>(simd: S, text: &[u8], start: usize) -> usize {
    let (mut block, mut depth, mut in_strings) = (Block::first(simd, text, start), 0, 0u64);
    while block.start < text.len() {
        // Each quote flips every bit after it, starting from how the block before ended.
        in_strings = (block.bytes_equal_to(b'"') & !block.letters) ^ (in_strings >> 63);
        for shift in [1, 2, 4, 8, 16, 32] {
            in_strings ^= in_strings << shift;
        }
        // Square brackets differ from curly ones in this bit alone.
        let curly = block.bytes | 0x20;
        let openers = curly.simd_eq(b'{').to_bitmask() & !in_strings;
        let closers = curly.simd_eq(b'}').to_bitmask() & !in_strings;
        // Only a block with enough closers can hold the end.
        if closers.count_ones() >= depth {
            for (closed, at) in (1..).zip(block.places(closers)) {
                let before = (1 << (at - block.start)) - 1;
                if depth + (openers & before).count_ones() == closed {
                    return at + 1;
                }
            }
        }
        depth = depth + openers.count_ones() - closers.count_ones();
        block = block.next(text);
    }
    text.len()
}
