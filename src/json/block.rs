//! Looks at 64 bytes of JSON at a time, and knows which of them are escaped. JSON inside a string has an
//! escape in every dozen bytes, and stopping at each would cost more than all the rest of reading it.
//!
//! A loop over blocks is compiled for each width of vector, and the processor's widest is chosen as it runs.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

pub(super) const BLOCK: usize = 64;

const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;

/// Some bytes of a text. In each mask, bit `n` stands for the byte at `start + n`.
pub(super) struct Block<S: Simd> {
    pub start: usize,
    pub bytes: u8x64<S>,
    /// The backslashes that begin an escape.
    pub escapes: u64,
    /// The bytes that follow one of those.
    pub letters: u64,
}

impl<S: Simd> Block<S> {
    /// The block at `start`, which must not be inside an escape. Past the end of the text, it holds zeros.
    #[inline(always)]
    pub fn first(simd: S, text: &[u8], start: usize) -> Self {
        Self::new(simd, text, start, 0)
    }

    #[inline(always)]
    pub fn next(&self, text: &[u8]) -> Self {
        Self::new(self.bytes.simd, text, self.start + BLOCK, self.escapes >> (BLOCK - 1))
    }

    /// `carried` is 1 if the block before ended with the backslash of an escape.
    #[inline(always)]
    fn new(simd: S, text: &[u8], start: usize, carried: u64) -> Self {
        let rest = text.get(start..).unwrap_or(&[]);
        let bytes = match rest.first_chunk() {
            Some(bytes) => u8x64::load_array_ref(simd, bytes),
            None => u8x64::load_array(simd, padded(rest)),
        };
        let mut block = Self { start, bytes, escapes: 0, letters: 0 };
        // In a run of backslashes, every second one begins an escape. The subtraction borrows through
        // each run, which tells the runs that start at an even place from those that start at an odd one.
        let backslashes = block.bytes_equal_to(b'\\') & !carried;
        block.escapes = (((backslashes << 1) | ODD_BITS).wrapping_sub(backslashes) ^ ODD_BITS) & backslashes;
        block.letters = block.escapes << 1 | carried;
        block
    }

    #[inline(always)]
    pub fn bytes_equal_to(&self, byte: u8) -> u64 {
        self.bytes.simd_eq(byte).to_bitmask()
    }

    /// The letters of all escapes but the three that are everywhere: `\"`, `\\` and `\n`.
    #[inline(always)]
    pub fn rare_letters(&self) -> u64 {
        self.letters & !(self.bytes_equal_to(b'"') | self.bytes_equal_to(b'\\') | self.bytes_equal_to(b'n'))
    }

    /// Where the bytes of `mask` are in the text, in order.
    #[inline(always)]
    pub fn places(&self, mut mask: u64) -> impl Iterator<Item = usize> + use<S> {
        let start = self.start;
        std::iter::from_fn(move || {
            let bit = (mask != 0).then(|| mask.trailing_zeros())?;
            mask &= mask - 1;
            Some(start + bit as usize)
        })
    }
}

fn padded(end: &[u8]) -> [u8; BLOCK] {
    let mut bytes = [0; BLOCK];
    bytes[..end.len()].copy_from_slice(end);
    bytes
}
