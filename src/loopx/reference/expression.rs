//! The ways that packets and people spell a place in a document.

use std::sync::LazyLock;

use regex::Regex;

use crate::json::{Node, Pointer};
use crate::text::pattern;

/// One step of `$.a[0]["b c"][0:2]`.
static STEP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\.([^.\[\]\s]+)|\[([0-9]+)\]|\["([^"]*)"\]|\['([^']*)'\]|\[[0-9]*:[0-9]*\]"#));

/// Reads `/a/0`, `#/a/0` or `$.a[0]`. A slice such as `[0:2]` stands for its array.
pub fn parse_place(text: &str) -> Option<Pointer> {
    match text.split_at_checked(1) {
        Some(("#", fragment)) => percent_decoded(fragment)?.parse().ok(),
        Some(("$", steps)) => path_expression(steps),
        _ => text.parse().ok(),
    }
}

/// The place that `written` selects, or else its nearest parent and a sentence that says why.
pub fn nearest_place(root: Node<'_>, written: &str) -> (Pointer, Option<String>) {
    match parse_place(written).map(|pointer| root.select(&pointer).map(|_| pointer)) {
        Some(Ok(pointer)) => (pointer, None),
        Some(Err(miss)) => (miss.reached.clone(), Some(format!("Stopped at the nearest parent: {miss}."))),
        None => {
            let cause = written.parse::<Pointer>().err().map(|cause| cause.to_string()).unwrap_or_default();
            (Pointer::default(), Some(format!("\"{written}\" is not a pointer: {cause}.")))
        }
    }
}

fn path_expression(steps: &str) -> Option<Pointer> {
    let (mut pointer, mut read) = (Pointer::default(), 0);
    for step in STEP.captures_iter(steps) {
        read += step.get(0)?.len();
        if let Some(token) = step.iter().skip(1).flatten().next() {
            pointer.push(token.as_str());
        }
    }
    (read == steps.len()).then_some(pointer)
}

fn percent_decoded(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.extend(hex::decode(digits).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_pointer() {
        for text in ["/a b/0/c~1d", "#/a%20b/0/c~1d", "$['a b'][0].c/d", r#"$["a b"][0].c/d[0:2]"#] {
            assert_eq!(parse_place(text).unwrap().as_str(), "/a b/0/c~1d", "{text}");
        }
        for text in ["$.50 each", "$a", "$.a..b", "#a", "#/%zz", "a/b"] {
            assert_eq!(parse_place(text), None, "{text}");
        }
    }
}
