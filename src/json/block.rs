//! Looks at 64 bytes of JSON at a time, and knows which of them are escaped. JSON inside a string has an
//! escape in every dozen bytes, and stopping at each would cost more than all the rest of reading it.

use wide::u8x16;

pub(super) const BLOCK: usize = 64;

const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;

/// Some bytes of a text. In each mask, bit `n` stands for the byte at `start + n`.
pub(super) struct Block {
    pub start: usize,
    lanes: [u8x16; 4],
    /// The backslashes that begin an escape.
    pub escapes: u64,
    /// The bytes that follow one of those.
    pub letters: u64,
}

impl Block {
    /// The block at `start`, which must not be inside an escape. Past the end of the text, it holds zeros.
    #[inline(always)]
    pub fn first(text: &[u8], start: usize) -> Self {
        Self::new(text, start, 0)
    }

    #[inline(always)]
    pub fn next(&self, text: &[u8]) -> Self {
        Self::new(text, self.start + BLOCK, self.escapes >> (BLOCK - 1))
    }

    /// `carried` is 1 if the block before ended with the backslash of an escape.
    #[inline(always)]
    fn new(text: &[u8], start: usize, carried: u64) -> Self {
        let bytes = padded(text, start);
        let (chunks, _) = bytes.as_chunks::<16>();
        let lanes = [chunks[0].into(), chunks[1].into(), chunks[2].into(), chunks[3].into()];
        let mut block = Self { start, lanes, escapes: 0, letters: 0 };
        // In a run of backslashes, every second one begins an escape. The subtraction borrows through
        // each run, which tells the runs that start at an even place from those that start at an odd one.
        let backslashes = block.bytes_equal_to(b'\\') & !carried;
        block.escapes = (((backslashes << 1) | ODD_BITS).wrapping_sub(backslashes) ^ ODD_BITS) & backslashes;
        block.letters = block.escapes << 1 | carried;
        block
    }

    #[inline(always)]
    pub fn bytes_equal_to(&self, byte: u8) -> u64 {
        self.mask(|lane| lane.simd_eq(u8x16::splat(byte)))
    }

    /// The bytes that `mark` sets.
    #[inline(always)]
    pub fn mask(&self, mark: impl Fn(u8x16) -> u8x16) -> u64 {
        let bits = |lane: usize| u64::from(mark(self.lanes[lane]).to_bitmask()) << (16 * lane);
        bits(0) | bits(1) | bits(2) | bits(3)
    }

    /// Where the bytes of `mask` are in the text, in order.
    #[inline(always)]
    pub fn places(&self, mut mask: u64) -> impl Iterator<Item = usize> + use<> {
        let start = self.start;
        std::iter::from_fn(move || {
            let bit = (mask != 0).then(|| mask.trailing_zeros())?;
            mask &= mask - 1;
            Some(start + bit as usize)
        })
    }
}

/// A block's worth of `text` from `start` on, with zeros after its end.
#[inline(always)]
pub(super) fn padded(text: &[u8], start: usize) -> [u8; BLOCK] {
    let rest = text.get(start..).unwrap_or(&[]);
    if let Some(bytes) = rest.first_chunk() {
        return *bytes;
    }
    let mut bytes = [0; BLOCK];
    bytes[..rest.len()].copy_from_slice(rest);
    bytes
}
