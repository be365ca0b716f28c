//! Search over decoded keys and values.
//!
//! Decoding everything would be slow, so a literal is first sought in the raw text, together with
//! the escapes that could hide it. Only the tokens where that hits are decoded and tested.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;
use regex::bytes::{Regex, RegexBuilder};

use super::scan::{skip_scalar, skip_space, skip_string};
use super::{Document, Str, write_string};

/// The text is searched in parallel, in pieces of about this size.
const PIECE: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Literal,
    Regex,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Case {
    /// Case matters only if the text has a capital.
    #[default]
    Smart,
    Exact,
    Ignored,
}

#[derive(Clone, Debug)]
pub struct Query {
    decoded: Regex,
    /// The text as JSON usually spells it. A regex query has no sieves.
    plain: Option<Sieve>,
    /// That, or an escape that could hide it. Half as quick, and few documents need it.
    thorough: Option<Sieve>,
}

/// Finds, in raw text, a place in every token that can match. Compiled by the search that needs it.
#[derive(Clone, Debug)]
struct Sieve {
    builder: RegexBuilder,
    regex: OnceLock<Option<Regex>>,
}

impl Sieve {
    fn regex(&self) -> Option<&Regex> {
        self.regex.get_or_init(|| self.builder.build().ok()).as_ref()
    }
}

impl Query {
    pub fn new(text: &str, syntax: Syntax, case: Case) -> Result<Self, regex::Error> {
        // In a regex, the capital of `\S` or `\W` says nothing about case.
        let is_capital =
            |(at, c): (usize, char)| c.is_uppercase() && (syntax == Syntax::Literal || !text[..at].ends_with('\\'));
        let ignores_case = case == Case::Ignored || (case == Case::Smart && !text.char_indices().any(is_capital));
        let builder =
            |pattern: &str| RegexBuilder::new(pattern).case_insensitive(ignores_case).multi_line(true).clone();
        if syntax == Syntax::Regex {
            return Ok(Self { decoded: builder(text).build()?, plain: None, thorough: None });
        }
        let mut quoted = Vec::new();
        write_string(text.as_bytes(), &mut quoted);
        let spelled = regex::escape(&String::from_utf8_lossy(&quoted[1..quoted.len() - 1]));
        let hiding_escapes = if text.contains('/') { r"(?-i)\\[u/]" } else { r"(?-i)\\u" };
        let sieve = |pattern: &str| Some(Sieve { builder: builder(pattern), regex: OnceLock::new() });
        Ok(Self {
            decoded: builder(&regex::escape(text)).build()?,
            plain: sieve(&spelled),
            thorough: sieve(&format!("{spelled}|{hiding_escapes}")),
        })
    }

    fn sieve(&self, has_optional_escapes: bool) -> Option<&Regex> {
        if has_optional_escapes { &self.thorough } else { &self.plain }.as_ref()?.regex()
    }

    /// A smart-case literal, as the filters of lists take. `None` for no text.
    pub fn filter(text: &str) -> Option<Self> {
        if text.is_empty() { None } else { Self::new(text, Syntax::Literal, Case::Smart).ok() }
    }

    /// The length of the pattern.
    pub fn length(&self) -> usize {
        self.decoded.as_str().len()
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.decoded.is_match(text.as_bytes())
    }

    /// The non-empty matches in decoded `text`.
    pub fn ranges(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let ranges = self.decoded.find_iter(text.as_bytes()).map(|found| found.range());
        ranges.filter(|range| !range.is_empty() && text.get(range.clone()).is_some())
    }

    /// False if no document with these `bytes` can match, which spares parsing it.
    pub fn may_match(&self, bytes: &[u8]) -> bool {
        encoding_rs::Encoding::for_bom(bytes).is_some() || self.sieve(true).is_none_or(|sieve| sieve.is_match(bytes))
    }

    /// Where each matching key or value starts, in order, and once for a member that matches in
    /// both. [`Trail`](super::Trail) turns these into nodes.
    pub fn find(&self, document: &Document, is_cancelled: impl Fn() -> bool + Sync) -> Vec<u32> {
        let root = document.root().range();
        let mut starts = vec![root.start];
        for &landmark in &document.index.landmarks {
            if landmark as usize >= starts[starts.len() - 1] + PIECE {
                starts.push(landmark as usize);
            }
        }
        if starts.len() == 1 {
            return self.find_in(document, root);
        }
        starts.push(root.end);
        let pieces = starts.par_windows(2).filter(|_| !is_cancelled());
        pieces.flat_map_iter(|piece| self.find_in(document, piece[0]..piece[1])).collect()
    }

    fn find_in(&self, document: &Document, piece: Range<usize>) -> Vec<u32> {
        let text = &document.bytes()[..piece.end];
        let sieve = self.sieve(document.index.has_optional_escapes);
        let (mut found, mut decoded) = (Vec::new(), Vec::new());
        let (mut at, mut value_of_matched_key) = (piece.start, usize::MAX);
        loop {
            let candidate = match sieve {
                Some(sieve) => sieve.find_at(text, at).map_or(text.len(), |candidate| candidate.start()),
                None => at,
            };
            let Some(token) = token_reaching(document, text, at, candidate) else { return found };
            at = token.end;
            let raw = &text[token.clone()];
            let content = if raw.starts_with(b"\"") && document.index.broken(token.start).is_none() {
                decoded.clear();
                Str::from_quoted(raw).decode_into(&mut decoded);
                &decoded
            } else {
                raw
            };
            if token.start != value_of_matched_key && self.decoded.is_match(content) {
                found.push(token.start as u32);
                let after = skip_space(text, token.end);
                value_of_matched_key =
                    if text.get(after) == Some(&b':') { skip_space(text, after + 1) } else { usize::MAX };
            }
        }
    }
}

/// The first string, scalar or broken text that ends after `candidate`. `from` lies between tokens.
fn token_reaching(document: &Document, text: &[u8], from: usize, candidate: usize) -> Option<Range<usize>> {
    let index = &document.index;
    let mut at = from;
    if candidate >= text.len() {
        return None;
    } else if candidate > from {
        let passed = &index.landmarks[..index.landmarks.partition_point(|&landmark| landmark as usize <= candidate)];
        at = passed.last().map_or(from, |&landmark| from.max(landmark as usize));
    }
    loop {
        let end = match (index.broken(at), *text.get(at)?) {
            (Some(broken), _) => broken.end as usize,
            (_, b'"') => skip_string(text, at, text.len())?,
            (_, b'-' | b'0'..=b'9' | b'a'..=b'z') => skip_scalar(text, at),
            _ => {
                at += 1;
                continue;
            }
        };
        if end > candidate {
            return Some(at..end);
        }
        at = end;
    }
}
