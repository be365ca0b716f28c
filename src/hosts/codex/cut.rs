//! The two ways in which Codex takes the middle out of a tool's output.
//!
//! The tool cut leaves a marker in the rollout. The history cut is made only when the output is sent.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Codex sizes outputs in "tokens" of four bytes, which are not the provider's tokens.
pub const TOKEN_BYTES: usize = 4;
/// Every output with a tool cut holds one of these.
pub const CUT_NEEDLES: [&str; 3] = ["s truncated", "[... omitted ", "output limit reached"];
/// Every [`MARKER`] holds one of these, which are far quicker to rule out.
const MARKER_PARTS: [&str; 2] = ["truncated…", "[... omitted "];
/// Where Codex's count of the original stops.
const COUNT_CEILING: usize = 1 << 20;
/// How far rounding, to tokens and to characters, can move a gap from the middle.
const ROUNDING: usize = 16;

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let warning = r"Warning: truncated output \(original token count: ([0-9]+)\)\n";
    let (lines, omitted) = (r"Total output lines: [0-9]+\n", r"\.\.\. [0-9]+ bytes omitted \.\.\.\n");
    pattern(&format!("(?:{warning}(?:{lines}|{omitted}){{1,2}}|{lines})\n"))
});
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"…([0-9]+) (tokens|chars) truncated…|\[\.\.\. omitted ([0-9]+) of ([0-9]+) lines \.\.\.\]\n")
});

/// A cut that the text itself shows.
#[derive(Debug, PartialEq, Eq)]
pub struct ToolCut {
    pub gap: Range<usize>,
    pub original_bytes: Option<usize>,
    pub is_lower_bound: bool,
}

/// What is known of an output besides its text.
#[derive(Clone, Copy, Default)]
pub struct Clues {
    /// A program may print anything ahead of a command's output.
    pub is_printed: bool,
    /// The output is about as large as a limit, so that a marker with no header can be a cut.
    pub fills_a_limit: bool,
    /// The envelope's count of the original.
    pub original_tokens: Option<usize>,
}

struct Marker {
    range: Range<usize>,
    removed: Removed,
}

enum Removed {
    Tokens(usize),
    Characters(usize),
    Lines { omitted: usize, total: usize },
}

impl ToolCut {
    /// Finds a tool cut, and takes its header out of `text`.
    pub fn take(text: &mut String, clues: Clues) -> Option<Self> {
        if !MARKER_PARTS.iter().any(|part| memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some()) {
            return None;
        }
        let searched = if clues.is_printed { text.len() } else { text.floor_char_boundary(256) };
        let header =
            HEADER.captures(&text[..searched]).filter(|found| clues.is_printed || found.get_match().start() == 0);
        let Some(header) = header else { return Self::without_header(text, clues) };
        let (place, counted) = (header.get_match().range(), header.get(1).and_then(|it| it.as_str().parse().ok()));
        let original = counted.or(clues.original_tokens).map(|tokens: usize| tokens.saturating_mul(TOKEN_BYTES));
        let body = &text[place.end..];
        // Both ends are equally long. A program may print more after the second, so the counts are asked too.
        let misfit = |marker: &Marker| {
            let head = original.zip(marker.removed_bytes()).map(|(all, removed)| all.saturating_sub(removed) / 2);
            marker.distance_from_middle(body).min(head.map_or(usize::MAX, |head| head.abs_diff(marker.range.start)))
        };
        let marker = markers(body).min_by_key(misfit)?;
        if place.start > 0 && misfit(&marker) > ROUNDING {
            return None;
        }
        let original_bytes = original.or_else(|| marker.original_bytes(body));
        text.drain(place.clone());
        Some(Self {
            gap: place.start + marker.range.start..place.start + marker.range.end,
            is_lower_bound: original_bytes.is_some_and(|bytes| bytes.abs_diff(COUNT_CEILING) < 256),
            original_bytes,
        })
    }

    fn without_header(text: &str, clues: Clues) -> Option<Self> {
        let marker = markers(text).min_by_key(|marker| marker.distance_from_middle(text))?;
        let is_cut = match marker.removed {
            Removed::Lines { omitted, total } => {
                let is_own_line = text[..marker.range.start].ends_with('\n');
                is_own_line && text.lines().count().abs_diff(total.saturating_sub(omitted)) <= 4
            }
            // Codex's envelope may have been cut along with the text.
            _ => clues.fills_a_limit && marker.distance_from_middle(text) <= 256,
        };
        is_cut.then(|| Self { original_bytes: marker.original_bytes(text), gap: marker.range, is_lower_bound: false })
    }
}

impl Marker {
    fn distance_from_middle(&self, text: &str) -> usize {
        self.range.start.abs_diff(text.len() - self.range.end) / 2
    }

    fn removed_bytes(&self) -> Option<usize> {
        match self.removed {
            Removed::Tokens(tokens) => Some(tokens.saturating_mul(TOKEN_BYTES)),
            Removed::Characters(characters) => Some(characters),
            Removed::Lines { .. } => None,
        }
    }

    fn original_bytes(&self, text: &str) -> Option<usize> {
        Some(self.removed_bytes()?.saturating_add(text.len() - self.range.len()))
    }
}

fn markers(text: &str) -> impl Iterator<Item = Marker> {
    MARKER.captures_iter(text).filter_map(|found| {
        let number = |group| found.get(group)?.as_str().parse().ok();
        let removed = match found.get(2).map(|unit| unit.as_str()) {
            Some("tokens") => Removed::Tokens(number(1)?),
            Some(_) => Removed::Characters(number(1)?),
            None => Removed::Lines { omitted: number(3)?, total: number(4)? },
        };
        Some(Marker { range: found.get_match().range(), removed })
    })
}

/// What the history cut does to one text of an output.
#[derive(Debug, PartialEq, Eq)]
pub struct Sent {
    /// The bytes that are left out. Empty if the text is sent whole.
    pub gap: Range<usize>,
    /// What Codex sends in their place.
    pub notice: String,
}

/// The texts share `limit` tokens in order: one is cut, and those after it are not sent at all.
pub fn history_cut(texts: &[String], mut limit: usize) -> Vec<Sent> {
    let mut sent = Vec::new();
    let mut is_omitting = false;
    for (index, text) in texts.iter().enumerate() {
        let cost = text.len().div_ceil(TOKEN_BYTES);
        sent.push(if cost <= limit {
            Sent { gap: 0..0, notice: String::new() }
        } else if limit > 0 {
            let end = limit * TOKEN_BYTES / 2;
            let removed = (text.len() - limit * TOKEN_BYTES).div_ceil(TOKEN_BYTES);
            let gap = text.floor_char_boundary(end)..text.ceil_char_boundary(text.len() - end);
            Sent { gap, notice: format!("…{removed} tokens truncated…") }
        } else if std::mem::replace(&mut is_omitting, true) {
            Sent { gap: 0..text.len(), notice: String::new() }
        } else {
            Sent { gap: 0..text.len(), notice: format!("[omitted {} text items ...]", texts.len() - index) }
        });
        limit = limit.saturating_sub(cost);
    }
    sent
}

#[cfg(test)]
mod tests {
    use super::*;

    const WARNING: &str = "Warning: truncated output (original token count: 30)\n";

    fn original(text: &str, clues: Clues) -> Option<Option<usize>> {
        ToolCut::take(&mut text.to_owned(), clues).map(|cut| cut.original_bytes)
    }

    #[test]
    fn every_header_and_marker_is_a_cut() {
        let counted = Clues { original_tokens: Some(25), ..Clues::default() };
        let cases = [
            (format!("{WARNING}Total output lines: 1\n\nab…29 tokens truncated…yz"), Some(120)),
            (format!("{WARNING}Total output lines: 1\n\nab…116 chars truncated…yz"), Some(120)),
            (format!("{WARNING}... 70 bytes omitted ...\n\nab…9 tokens truncated…yz"), Some(120)),
            ("Total output lines: 1\n\nab…24 tokens truncated…yz".to_owned(), Some(100)),
        ];
        for (text, bytes) in cases {
            assert_eq!(original(&text, counted), Some(bytes), "{text}");
        }
        let lines = "a\n[... omitted 7 of 9 lines ...]\n\nz\n";
        assert_eq!(original(lines, Clues::default()), Some(None));
        assert_eq!(original(&format!("Total output lines: 9\n\n{lines}"), Clues::default()), Some(None));
    }

    #[test]
    fn a_bare_marker_is_a_cut_only_in_the_middle_of_an_output_at_its_limit() {
        let (full, end) = (Clues { fills_a_limit: true, ..Clues::default() }, "x".repeat(1000));
        assert_eq!(original(&format!("{end}…5 tokens truncated…{end}"), full), Some(Some(2020)));
        assert_eq!(original(&format!("{end}…5 tokens truncated…{end}"), Clues::default()), None);
        assert_eq!(original(&format!("…5 tokens truncated…{end}{end}"), full), None);
        assert_eq!(original("a\n[... omitted 7 of 900 lines ...]\nz", full), None);
    }

    #[test]
    fn texts_share_the_history_limit_in_order() {
        let sent = history_cut(&["a".repeat(47), "b".repeat(61_213), "c".into(), "d".into()], 12_000);
        assert!(sent[0].gap.is_empty());
        assert_eq!(sent[1], Sent { gap: 23_976..37_237, notice: "…3316 tokens truncated…".into() });
        assert_eq!([&sent[2].notice, &sent[3].notice], ["[omitted 2 text items ...]", ""]);
    }
}
