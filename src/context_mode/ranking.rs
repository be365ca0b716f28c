//! The arithmetic of the server's search: its terms, and the boost that orders its hits.
//!
//! The server is JavaScript, so lengths and distances are in UTF-16 units.

use foldhash::HashMap;
use itertools::Itertools;

use super::{Chunk, ContentType};

const STOP_WORDS: &str = "about add added after all also and are been being both but can could deps dev did does done \
    each fix fixed for from get good got had has have her here his how into its just let like make many may more most \
    much new not now old one only other our out over run running same say see she should some still such take test \
    tests than that the their them then there these they this those through too update updated updates use using very \
    was way were what when where which while who will with would year you your";

/// What FTS5 would read as syntax. A NUL would end its query early.
const SYNTAX: [char; 14] = ['\'', '"', '(', ')', '{', '}', '[', ']', '*', ':', '^', '~', '\0', '\u{feff}'];
const OPERATORS: [&str; 4] = ["and", "or", "not", "near"];

/// How far behind a term the next may start and still count as a phrase.
const PHRASE_GAP: usize = 30;
const PHRASES_COUNTED: usize = 4;

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop| stop.eq_ignore_ascii_case(word))
}

/// Without stop words, unless nothing would remain.
fn meaningful<'a>(words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let (stop, other): (Vec<_>, Vec<_>) = words.partition(|word| is_stop_word(word));
    if other.is_empty() { stop } else { other }
}

/// An FTS5 query in which every word is quoted text. Empty if there is no word.
fn any_of<'a>(words: impl Iterator<Item = &'a str>) -> String {
    meaningful(words.unique_by(|word| word.to_lowercase())).iter().map(|word| format!("\"{word}\"")).join(" OR ")
}

pub(super) fn stem_query(query: &str) -> String {
    let is_operator = |word: &str| OPERATORS.iter().any(|operator| operator.eq_ignore_ascii_case(word));
    any_of(query.replace(SYNTAX, " ").split_whitespace().filter(|word| !is_operator(word)))
}

pub(super) fn trigram_query(query: &str) -> String {
    any_of(query.replace(SYNTAX, "").split_whitespace().filter(|word| units(word) >= 3))
}

/// The words of `query` that may be misspelled.
pub(super) fn correctable(query: &str) -> Vec<String> {
    query.split_whitespace().map(str::to_lowercase).filter(|word| units(word) >= 3 && !is_stop_word(word)).collect()
}

/// How many edits may turn `word` into a known one.
pub(super) fn edits_allowed(word: &str) -> usize {
    match units(word) {
        ..=4 => 1,
        5..=12 => 2,
        _ => 3,
    }
}

/// The terms that decide the boost.
pub(super) struct Terms(Vec<String>);

impl Terms {
    pub fn of(query: &str) -> Self {
        let lower = query.to_lowercase();
        Self(meaningful(lower.split_whitespace().filter(|word| units(word) >= 2)).into_iter().map_into().collect())
    }

    pub fn boost(&self, chunk: &Chunk) -> f64 {
        let title = chunk.title.to_lowercase();
        let in_title = self.0.iter().filter(|term| title.contains(*term)).count();
        let weight = if chunk.content_type == ContentType::Code { 0.6 } else { 0.3 };
        let of_title = weight * (in_title as f64 / self.0.len().max(1) as f64);
        let (closeness, phrases) = self.proximity(&chunk.content).unwrap_or_default();
        of_title + closeness + phrases
    }

    /// `None` unless there are several terms and `content` has them all.
    fn proximity(&self, content: &str) -> Option<(f64, f64)> {
        let lower = (self.0.len() >= 2).then(|| content.to_lowercase())?;
        let found = |term: &String| Some(starts(&lower, term)).filter(|starts| !starts.is_empty());
        let places: HashMap<_, _> = self.0.iter().unique().map(|it| Some((it, found(it)?))).collect::<Option<_>>()?;
        let span = least_span(&places.values().collect_vec());
        let pairs = self.0.iter().tuple_windows().map(|(term, next)| pairs(&places[term], units(term), &places[next]));
        let phrases = pairs.sum::<usize>().min(PHRASES_COUNTED) as f64 / PHRASES_COUNTED as f64;
        Some((1.0 / (1.0 + span as f64 / units(content).max(1) as f64), 0.5 * phrases))
    }
}

/// Where `term` starts in `text`, overlaps included.
fn starts(text: &str, term: &str) -> Vec<usize> {
    let mut unit = 0;
    let place = |(at, c): (usize, char)| {
        let start = unit;
        unit += c.len_utf16();
        text[at..].starts_with(term).then_some(start)
    };
    text.char_indices().filter_map(place).collect()
}

/// The shortest stretch that holds a start from every list.
fn least_span(lists: &[&Vec<usize>]) -> usize {
    let merged = lists.iter().enumerate().map(|(list, starts)| starts.iter().map(move |&at| (at, list))).kmerge();
    let merged = merged.collect_vec();
    let (mut held, mut covered, mut first, mut least) = (vec![0_usize; lists.len()], 0, 0, usize::MAX);
    for &(end, list) in &merged {
        covered += usize::from(held[list] == 0);
        held[list] += 1;
        while covered == lists.len() {
            let (start, dropped) = merged[first];
            least = least.min(end - start);
            held[dropped] -= 1;
            covered -= usize::from(held[dropped] == 0);
            first += 1;
        }
    }
    least
}

/// How often a term of `length` is closely followed by the next. Each follower counts once.
fn pairs(starts: &[usize], length: usize, followers: &[usize]) -> usize {
    let mut followers = followers.iter().peekable();
    let is_followed = |start: &&usize| {
        let end = *start + length;
        while followers.next_if(|&&at| at < end).is_some() {}
        followers.next_if(|&&at| at <= end + PHRASE_GAP).is_some()
    };
    starts.iter().filter(is_followed).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn syntax_never_reaches_the_index() {
        assert_eq!(stem_query(r#"the a:b NEAR "Tide" tide*"#), r#""a" OR "b" OR "Tide""#);
        assert_eq!(trigram_query("it's a:b NEAR x\0yz"), r#""NEAR" OR "xyz""#);
        assert_eq!([stem_query("the"), stem_query("(*)")], [r#""the""#, ""]);
    }

    #[test]
    fn distances_count_utf16_units() {
        assert_eq!(starts("🙂aaa", "aa"), [2, 3]);
        assert_eq!(least_span(&[&vec![0, 50, 90], &vec![20, 58], &vec![47]]), 11);
        assert_eq!(pairs(&[0, 4, 100], 3, &[10, 134]), 1);
    }
}
