//! A goal's requirements, as packets and reader pages state them.
//!
//! A cut packet is not JSON, and a page holds a slice of one inside a string, so this searches text.

use std::collections::VecDeque;
use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;
use serde::Deserialize;

use crate::hosts::decode_cut_string;
use crate::json::write_string;
use crate::text::{Name, as_name, pattern};

/// The lists whose rows are requirements.
pub const LISTS: [&str; 2] = ["criteria", "requirements"];
/// A text is escaped once in a packet, again in a page, and again if a program prints that as a value.
const ESCAPE_LEVELS: usize = 3;
const PLAIN_START: usize = 32;

/// A pattern that began with the key's opening quote would have the search stop at every quote.
static LIST: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"(?:{})\\*": ?\["#, LISTS.join("|"))));
static GOAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#""goal_id\\*": ?\\*"([^"\\]+)"#));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub id: Name,
    pub text: Name,
}

/// The requirements that some text lists.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stated {
    /// Each once, in the first wording found.
    pub requirements: Vec<Requirement>,
    /// A list of them was read to its end.
    pub has_whole_list: bool,
}

/// A page of `context-read`.
#[derive(Debug, Deserialize)]
pub struct Page {
    pub offset: u64,
    pub total_bytes: u64,
    pub content: String,
    #[serde(default)]
    pub sha256: Option<String>,
    #[serde(default)]
    pub selection_sha256: Option<String>,
}

impl Stated {
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut stated = Self::default();
        for text in texts {
            stated.add(text, ESCAPE_LEVELS);
        }
        stated
    }

    fn add(&mut self, mut text: &str, levels: usize) {
        while let Some(found) = LIST.find(text) {
            if !text[..found.start()].ends_with('"') {
                text = &text[found.end()..];
            } else if !found.as_str().contains('\\') {
                text = self.add_rows(&text[found.end()..]);
            } else {
                let (inner, rest) = unescape(&text[found.start()..]);
                if levels > 0 {
                    self.add(&format!("\"{inner}"), levels - 1);
                }
                text = rest;
            }
        }
    }

    /// Reads rows from just inside a list, and returns the text after them.
    fn add_rows<'a>(&mut self, mut text: &'a str) -> &'a str {
        #[derive(Deserialize)]
        struct Row {
            id: Name,
            description: Name,
        }
        loop {
            let mut rows = serde_json::Deserializer::from_str(text).into_iter::<Row>();
            let Some(Ok(row)) = rows.next() else { return text };
            let is_new = !self.requirements.iter().any(|known| known.id == row.id);
            if is_new
                && !row.description.is_empty()
                && let Some(id) = as_name(&row.id)
            {
                self.requirements.push(Requirement { id, text: row.description });
            }
            text = text[rows.byte_offset()..].trim_start();
            match text.strip_prefix(',') {
                Some(rest) => text = rest,
                None => {
                    self.has_whole_list |= text.starts_with(']');
                    return text;
                }
            }
        }
    }
}

/// Decodes the rest of a JSON string, which may be cut short. Returns it, and what follows it.
fn unescape(text: &str) -> (String, &str) {
    let mut end = 0;
    while let Some(at) = text.as_bytes().get(end..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest)) {
        end += at;
        if text.as_bytes()[end] != b'\\' {
            return (decode_cut_string(&text[..end]).unwrap_or_default(), &text[end..]);
        }
        end += 2;
    }
    (decode_cut_string(text).unwrap_or_default(), "")
}

/// The goal that a packet in `text` names first.
pub fn goal_in(text: &str) -> Option<Name> {
    as_name(&GOAL.captures(text)?[1])
}

/// Whether `text` stands whole in `sent`, in any of its [`spellings`].
pub fn stands_in(text: &str, sent: [&str; 2]) -> bool {
    let holds = |wanted: &[u8]| {
        let finder = memmem::Finder::new(wanted);
        sent.iter().any(|sent| sent.len() >= text.len() && finder.find(sent.as_bytes()).is_some())
    };
    // Every spelling starts with these, so most texts that are absent need none made.
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !b"\"\\".contains(byte);
    let plain = text.bytes().take(PLAIN_START).take_while(is_plain).count();
    holds(&text.as_bytes()[..plain]) && spellings(text).any(|spelling| holds(spelling.as_bytes()))
}

/// Every way in which `text` may stand in what a model is sent: as it is, or escaped for JSON up to three times.
pub fn spellings(text: &str) -> impl Iterator<Item = String> {
    let mut waiting = VecDeque::from([(text.to_owned(), 0)]);
    std::iter::from_fn(move || {
        let (spelling, level) = waiting.pop_front()?;
        if level < ESCAPE_LEVELS {
            let mut quoted = Vec::with_capacity(spelling.len() + 64);
            write_string(spelling.as_bytes(), &mut quoted);
            let escaped = crate::text::decode(&quoted);
            let escaped = &escaped[1..escaped.len() - 1];
            if escaped != spelling {
                waiting.push_back((escaped.to_owned(), level + 1));
            }
            if !escaped.is_ascii() {
                waiting.push_back((in_ascii(escaped), level + 1));
            }
        }
        Some(spelling)
    })
}

/// As Python's `json.dumps` writes it by default.
fn in_ascii(mut text: &str) -> String {
    let mut ascii = String::with_capacity(2 * text.len());
    loop {
        let (plain, rest) = text.split_at(encoding_rs::Encoding::ascii_valid_up_to(text.as_bytes()));
        ascii += plain;
        let Some(c) = rest.chars().next() else { return ascii };
        for unit in c.encode_utf16(&mut [0; 2]) {
            ascii += "\\u";
            ascii.extend(
                [12, 8, 4, 0].into_iter().filter_map(|shift| char::from_digit((*unit >> shift & 15).into(), 16)),
            );
        }
        text = &rest[c.len_utf8()..];
    }
}

impl Page {
    /// The whole pages in a command's output.
    pub fn all_in(output: &str) -> impl Iterator<Item = Self> {
        output.lines().filter(|line| line.starts_with('{')).filter_map(|line| serde_json::from_str(line).ok())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TEXT: &str = "Say \"宽\"\nand \\ stop.";

    fn packet() -> String {
        json!({"goal_id": "g", "criteria": [{"id": "a", "description": TEXT}, {"id": "b", "description": "B"}]})
            .to_string()
    }

    #[test]
    fn requirements_are_found_at_every_level_of_escaping() {
        let mut text = packet();
        for _ in 0..ESCAPE_LEVELS {
            let stated = Stated::of([text.as_str()]);
            assert_eq!((&*stated.requirements[0].text, stated.requirements.len()), (TEXT, 2));
            assert!(stated.has_whole_list && goal_in(&text).as_deref() == Some("g"));
            assert!(stands_in(TEXT, ["", &text]) && !stands_in(TEXT, [&text.replace("stop", "go"), ""]));
            text = json!({"content": text}).to_string();
        }
        assert!(spellings("宽😀").any(|spelling| spelling == r"\\u5bbd\\ud83d\\ude00"));
    }

    #[test]
    fn a_cut_list_gives_only_its_whole_rows() {
        let page = json!({"content": packet()}).to_string();
        for end in (0..page.len()).filter(|end| page.is_char_boundary(*end)) {
            let stated = Stated::of([&page[..end]]);
            assert_eq!(stated.requirements.len(), page[..end].matches('}').count().min(2), "{}", &page[..end]);
            assert_eq!(stated.has_whole_list, page[..end].contains(']'));
        }
    }
}
