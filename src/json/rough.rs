//! The members of an object, found without checking their values. That is ten times as quick as checking
//! them, for a text of which only a few small values are wanted.

use std::ops::Range;

use super::scan::{skip_container, skip_scalar, skip_space, skip_string};
use super::{Document, Layout, Str};

pub struct Member<'a> {
    pub key: Str<'a>,
    /// From its key to the end of its value, or of the text if that stops sooner.
    pub range: Range<usize>,
}

/// Those of the object that `text` starts with, as far as they can be told apart.
pub fn members(text: &str) -> impl Iterator<Item = Member<'_>> {
    let text = text.as_bytes();
    let (mut at, mut separator) = (0, b'{');
    std::iter::from_fn(move || {
        let after = |at: usize, byte: u8| (text.get(at) == Some(&byte)).then(|| skip_space(text, at + 1));
        let start = after(at, separator).filter(|start| text.get(*start) == Some(&b'"'))?;
        let key_end = skip_string(text, start, text.len())?;
        let value = after(skip_space(text, key_end), b':')?;
        let end = match text.get(value) {
            Some(b'"') => skip_string(text, value, text.len()).unwrap_or(text.len()),
            Some(b'{' | b'[') => skip_container(text, value),
            _ => skip_scalar(text, value),
        };
        (at, separator) = (skip_space(text, end), b',');
        Some(Member { key: Str::from_quoted(&text[start..key_end]), range: start..end })
    })
}

/// An object of only the members called `keys`, checked as far as they can be read.
pub fn pick(text: &str, keys: &[&[&str]]) -> Document {
    let mut kept = vec![b'{'];
    for Member { key, range } in members(text) {
        let name = key.code_points();
        if keys.iter().copied().flatten().any(|wanted| wanted.as_bytes() == &*name) {
            if kept.len() > 1 {
                kept.push(b',');
            }
            kept.extend_from_slice(&text.as_bytes()[range]);
        }
    }
    kept.push(b'}');
    Document::salvage(kept, Layout::Single)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"{ "a" : [1, {"b":"]\"}"}], "\u0063":"x\\", "d":-1.5e3 ,"e":{"f":{}},"g":null}"#;

    #[test]
    fn wherever_the_text_stops_it_has_the_members_that_checking_finds() {
        for end in 1..=TEXT.len() {
            let document = Document::salvage(&TEXT[..end], Layout::Single);
            let checked = document.root().children().filter(|child| child.key.is_some());
            let checked: Vec<_> = checked.map(|child| (child.token(), child.offset)).collect();
            let rough: Vec<_> = members(&TEXT[..end]).map(|member| (member.key.decode(), member.range.start)).collect();
            assert_eq!(rough, checked, "{}", &TEXT[..end]);
        }
    }

    #[test]
    fn only_the_wanted_members_are_kept() {
        assert_eq!(pick(TEXT, &[&["c"], &["e", "b"]]).bytes(), br#"{"\u0063":"x\\","e":{"f":{}}}"#);
    }

    #[test]
    fn no_text_panics() {
        let pieces = ["{", "}", "[", "]", "\"", "\\", "\\u", "d8", ":", ",", "1", " ", "宽", "\"k\":"];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = format!("{{\"{text}");
            assert!(members(&text).all(|member| member.key.decode().len() <= 3 * member.range.len()));
        }
    }
}
