//! The ways in which Codex takes the middle out of a tool's output.

use std::ops::Range;

use memchr::memmem;
use serde::Serialize;

/// Codex sizes outputs in "tokens" of four bytes, which are not the provider's tokens.
pub(super) const TOKEN_BYTES: usize = 4;

pub(super) const WARNING: &str = "Warning: truncated output (original token count: ";
const GAP_END: &str = " tokens truncated…";

/// How far rounding, to tokens and to characters, can move a gap from where its counts put it.
const ROUNDING: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CutKind {
    /// The rollout holds the output as it was sent, with Codex's markers.
    Visible,
    /// The rollout holds the output whole, but it is larger than Codex sends.
    Inferred,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    pub kind: CutKind,
    /// The part of the body's text that the model did not get. In a visible cut, the marker.
    pub gap: Range<usize>,
    /// For a visible cut this is rounded up to four bytes.
    pub original_bytes: u64,
    pub received_bytes: u64,
}

impl Cut {
    /// Finds a tool cut, and takes its warning out of `text`.
    ///
    /// A script may print anything ahead of an output, so there the warning need not come first.
    /// Its counts must then fit the place of the gap, or the text merely quotes a warning.
    pub(super) fn take_visible(text: &mut String, is_scripted: bool) -> Option<Self> {
        let start = if is_scripted { memmem::find(text.as_bytes(), WARNING.as_bytes())? } else { 0 };
        let (count, rest) = text[start..].strip_prefix(WARNING)?.split_once(")\nTotal output lines: ")?;
        let (original, (_, body)) = (count.parse::<usize>().ok()?, rest.split_once("\n\n")?);
        let misfit = |(gap, removed): &(Range<usize>, usize)| {
            gap.start.abs_diff(original.saturating_sub(*removed).saturating_mul(TOKEN_BYTES) / 2)
        };
        let (gap, _) = markers(body).min_by_key(misfit).filter(|found| start == 0 || misfit(found) <= ROUNDING)?;
        text.drain(start..text.len() - body.len());
        Some(Self {
            kind: CutKind::Visible,
            original_bytes: original.saturating_mul(TOKEN_BYTES) as u64,
            received_bytes: (text.len() - gap.len()) as u64,
            gap: start + gap.start..start + gap.end,
        })
    }

    /// The cut that leaves `budget` bytes of `text`, which `earlier` may have cut already.
    pub(super) fn to_fit(text: &str, budget: usize, earlier: Option<Self>) -> Option<Self> {
        if text.len() <= budget {
            return earlier;
        }
        let mut gap = text.floor_char_boundary(budget / 2)..text.ceil_char_boundary(text.len() - budget.div_ceil(2));
        let (mut kind, mut original_bytes) = (CutKind::Inferred, text.len() as u64);
        if let Some(earlier) = earlier {
            gap = gap.start.min(earlier.gap.start)..gap.end.max(earlier.gap.end);
            (kind, original_bytes) = (earlier.kind, earlier.original_bytes);
        }
        Some(Self { kind, original_bytes, received_bytes: (text.len() - gap.len()) as u64, gap })
    }
}

/// Each `…K tokens truncated…` in `text`, with its K.
fn markers(text: &str) -> impl Iterator<Item = (Range<usize>, usize)> {
    memmem::find_iter(text.as_bytes(), GAP_END).filter_map(|at| {
        let before = text[..at].trim_end_matches(|c: char| c.is_ascii_digit());
        Some((before.strip_suffix('…')?.len()..at + GAP_END.len(), text[before.len()..at].parse().ok()?))
    })
}
