//! The pages in which the agent would fetch a report.

use std::ops::RangeInclusive;

use serde::Serialize;
use serde_json::json;

use super::Report;
use crate::digest::FileDigest;

/// The bytes that a whole serialized reply may take.
pub const DEFAULT_BUDGET: usize = 2048;
pub const BUDGETS: RangeInclusive<usize> = 1024..=65536;

/// Spelled as the server spells it, which decides how much room is left for `chunk`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<'a> {
    pub report: String,
    pub sha256: FileDigest,
    /// Of the whole report.
    pub bytes: usize,
    pub offset: usize,
    pub next_offset: Option<usize>,
    pub chunk: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("offset {offset} is inside a character, which starts at {start}")]
    InsideCharacter { offset: usize, start: usize },
    #[error("offset {offset} is at or past the end of the report's {bytes} bytes")]
    PastEnd { offset: usize, bytes: usize },
}

impl Page<'_> {
    /// The size of the MCP result that would carry it.
    pub fn reply_bytes(&self) -> usize {
        json!({"content": [{"type": "text", "text": json!(self).to_string()}]}).to_string().len()
    }
}

impl Report {
    /// The longest run of whole characters from `offset` whose reply fits in `budget`.
    pub fn page(&self, offset: usize, budget: usize) -> Result<Page<'_>, Refusal> {
        let (bytes, start) = (self.text.len(), self.text.floor_char_boundary(offset));
        if offset >= bytes {
            return Err(Refusal::PastEnd { offset, bytes });
        } else if start != offset {
            return Err(Refusal::InsideCharacter { offset, start });
        }
        let report = format!("report-{}", self.sha256);
        let blank = Page { report, sha256: self.sha256, bytes, offset, next_offset: None, chunk: "" };
        let (mut used, mut end) = (blank.reply_bytes() - "null".len(), offset);
        // The last page says `null`, which may be shorter than an offset: it can fit where a shorter page does not.
        for (at, c) in self.text[offset..].char_indices() {
            let next = offset + at + c.len_utf8();
            used += escaped_twice(c);
            if used + if next == bytes { "null".len() } else { next.ilog10() as usize + 1 } <= budget {
                end = next;
            } else if used > budget {
                break;
            }
        }
        Ok(Page { next_offset: (end < bytes).then_some(end), chunk: &self.text[offset..end], ..blank })
    }

    pub fn pages(&self, budget: usize) -> impl Iterator<Item = Page<'_>> {
        let next = move |page: &Page<'_>| self.page(page.next_offset.filter(|next| *next > page.offset)?, budget).ok();
        std::iter::successors(self.page(0, budget).ok(), next)
    }
}

/// The bytes that `c` takes in a JSON string inside a JSON string.
fn escaped_twice(c: char) -> usize {
    match c {
        '"' | '\\' => 4,
        '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 3,
        ..' ' => 7,
        _ => c.len_utf8(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_are_as_long_as_the_budget_allows_and_add_up_to_the_report() {
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text: String = (0..rng.usize(1..6000))
                .filter_map(|_| rng.choice("aaaa\"\\\n\u{1}é宽🙂".chars().collect::<Vec<_>>()))
                .collect();
            let (report, budget) = (Report { sha256: FileDigest::of(&text), text }, rng.usize(1024..3000));
            assert_eq!(report.pages(budget).map(|page| page.chunk).collect::<String>(), report.text);
            for page in report.pages(budget) {
                assert!(page.reply_bytes() <= budget, "seed {seed}");
                let Some(end) = page.next_offset.map(|next| report.text.ceil_char_boundary(next + 1)) else { continue };
                let next_offset = (end < report.text.len()).then_some(end);
                let longer = Page { chunk: &report.text[page.offset..end], next_offset, ..page };
                assert!(longer.reply_bytes() > budget, "seed {seed}");
            }
        }
    }
}
