//! Laying a value out again without respelling any of it.

use super::Node;
use super::scan::{skip_space, skip_string};

/// Deeper levels are indented no further, so that the output stays in proportion to the input.
const INDENT_LIMIT: usize = 64;

/// The value over several lines, indented by two.
pub fn indented(node: Node<'_>) -> Vec<u8> {
    lay_out(node, true)
}

/// The value on one line, with no spaces.
pub fn compact(node: Node<'_>) -> Vec<u8> {
    lay_out(node, false)
}

fn lay_out(node: Node<'_>, is_indented: bool) -> Vec<u8> {
    let text = node.raw();
    // Lines and unreadable text are not one value.
    if node.holds_the_cut() || node.error().is_some() || node.is_lines() {
        return text.to_vec();
    }
    let mut out = Vec::with_capacity(text.len());
    let new_line = |out: &mut Vec<u8>, depth: usize| {
        if is_indented {
            out.push(b'\n');
            out.resize(out.len() + 2 * depth.min(INDENT_LIMIT), b' ');
        }
    };
    let (mut at, mut depth) = (0, 0);
    while let Some(&byte) = text.get(at) {
        let end = if byte == b'"' { skip_string(text, at, text.len()).unwrap_or(text.len()) } else { at + 1 };
        let next = skip_space(text, end);
        out.extend_from_slice(&text[at..end]);
        match (byte, text.get(next)) {
            (b'{' | b'[', Some(b'}' | b']')) => {}
            (b'{' | b'[', _) => {
                depth += 1;
                new_line(&mut out, depth);
            }
            (_, Some(b'}' | b']')) => {
                depth -= 1;
                new_line(&mut out, depth);
            }
            (b',', _) => new_line(&mut out, depth),
            (b':', _) if is_indented => out.push(b' '),
            _ => {}
        }
        at = next;
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Document;

    #[test]
    fn only_the_spaces_change() {
        let document = Document::parse(r#"{ "a" : [1.10, { }, [ "x, \"]" ]], "a":1E3 }"#).unwrap();
        assert_eq!(compact(document.root()), br#"{"a":[1.10,{},["x, \"]"]],"a":1E3}"#);
        let expected = "{\n  \"a\": [\n    1.10,\n    {},\n    [\n      \"x, \\\"]\"\n    ]\n  ],\n  \"a\": 1E3\n}";
        assert_eq!(String::from_utf8(indented(document.root())).unwrap(), expected);
    }
}
