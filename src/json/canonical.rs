//! The two canonical spellings that LoopX hashes: one writer, two dialects.
//!
//! Neither is RFC 8785. Both sort keys by code point and keep the last of duplicate keys.

use std::borrow::Cow;

use super::{DEPTH_LIMIT, Kind, Node, Str, TooDeep, recurse, write_string};
use crate::digest::ValueDigest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Context digests and decision hashes: index keys first, every number a double.
    JavaScript,
    /// Reader views and preference revisions: exact integers, floats as `repr` spells them.
    Python,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a number is too large for a double, so the value has no canonical form")]
    NonFinite,
    #[error("a string holds half a surrogate pair, which UTF-8 cannot encode")]
    LoneSurrogate,
    #[error("part of the text is not JSON")]
    Broken,
    #[error(transparent)]
    TooDeep(#[from] TooDeep),
}

pub fn to_vec(node: Node<'_>, dialect: Dialect) -> Result<Vec<u8>, Error> {
    let mut out = Vec::with_capacity(node.size());
    write(node, dialect, &mut out)?;
    Ok(out)
}

pub fn digest(node: Node<'_>, dialect: Dialect) -> Result<ValueDigest, Error> {
    to_vec(node, dialect).map(ValueDigest::of)
}

/// Appends the canonical text of `node` to `out`.
pub fn write(node: Node<'_>, dialect: Dialect, out: &mut Vec<u8>) -> Result<(), Error> {
    write_to_depth(node, dialect, DEPTH_LIMIT, out)
}

/// Like [`write`], for text that wraps values and so may nest deeper than they do.
pub fn write_to_depth(node: Node<'_>, dialect: Dialect, levels: usize, out: &mut Vec<u8>) -> Result<(), Error> {
    let has_optional_escapes = node.document().index.has_optional_escapes;
    Writer { dialect, has_optional_escapes, out, members: Vec::new() }.value(node, levels)
}

/// The value of a key that JavaScript takes for an array index, and so lists first.
#[inline]
pub fn index_key(key: &[u8]) -> Option<u32> {
    let is_plain = matches!(key, [b'0'] | [b'1'..=b'9', ..]);
    is_plain.then(|| str::from_utf8(key).ok()?.parse().ok())?.filter(|&index| index != u32::MAX)
}

/// Whether a number is spelled with neither a fraction nor an exponent.
#[inline]
pub fn is_integer(spelling: &str) -> bool {
    spelling.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

struct Member<'a> {
    /// An index key's value, or the greatest, and then the name's first bytes. It settles most comparisons.
    rank: u64,
    name: Cow<'a, [u8]>,
    key: Str<'a>,
    value: Node<'a>,
}

struct Writer<'a, 'out> {
    dialect: Dialect,
    has_optional_escapes: bool,
    out: &'out mut Vec<u8>,
    /// The unwritten members of every open object, to spare an allocation for each.
    members: Vec<Member<'a>>,
}

impl<'a> Writer<'a, '_> {
    #[inline]
    fn value(&mut self, node: Node<'a>, levels: usize) -> Result<(), Error> {
        let below = || levels.checked_sub(1).ok_or(TooDeep);
        match node.kind() {
            Kind::Object => recurse(|| self.object(node, below()?)),
            Kind::Array => recurse(|| self.array(node, below()?)),
            Kind::String => self.string(Str::from_quoted(node.raw())),
            Kind::Number => write_number(node.number().ok_or(Error::Broken)?, self.dialect, self.out),
            Kind::Boolean | Kind::Null => {
                self.out.extend_from_slice(node.raw());
                Ok(())
            }
            Kind::Broken => Err(Error::Broken),
        }
    }

    fn array(&mut self, node: Node<'a>, levels: usize) -> Result<(), Error> {
        self.out.push(b'[');
        for child in node.children() {
            if child.index > 0 {
                self.out.push(b',');
            }
            self.value(child.value, levels)?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn object(&mut self, node: Node<'a>, levels: usize) -> Result<(), Error> {
        let base = self.members.len();
        for child in node.children() {
            let key = child.key.ok_or(Error::Broken)?;
            let name = key.code_points();
            let index =
                if self.dialect == Dialect::JavaScript { index_key(&name).unwrap_or(u32::MAX) } else { u32::MAX };
            let byte = |at: usize| name.get(at).copied().unwrap_or(0);
            let rank = u64::from(index) << 32 | u64::from(u32::from_be_bytes([byte(0), byte(1), byte(2), byte(3)]));
            self.members.push(Member { rank, name, key, value: child.value });
        }
        // Descending, so that popping gives them in order, the last of duplicates last.
        self.members[base..]
            .sort_unstable_by(|a, b| (b.rank, &b.name, b.value.id()).cmp(&(a.rank, &a.name, a.value.id())));
        let mut separator = b'{';
        while self.members.len() > base
            && let Some(member) = self.members.pop()
        {
            if self.members[base..].last().is_some_and(|later| later.rank == member.rank && later.name == member.name) {
                continue;
            }
            self.out.push(std::mem::replace(&mut separator, b','));
            self.string(member.key)?;
            self.out.push(b':');
            self.value(member.value, levels)?;
        }
        if separator == b'{' {
            self.out.push(separator);
        }
        self.out.push(b'}');
        Ok(())
    }

    #[inline]
    fn string(&mut self, string: Str<'_>) -> Result<(), Error> {
        let raw = string.raw();
        // Only `\u` and `\/` can have a different canonical spelling.
        let may_differ = self.has_optional_escapes
            && memchr::memchr_iter(b'\\', raw).any(|at| matches!(raw.get(at + 1), Some(b'u' | b'/')));
        if !may_differ {
            self.out.push(b'"');
            self.out.extend_from_slice(raw);
            self.out.push(b'"');
            return Ok(());
        }
        let text = string.code_points();
        if self.dialect == Dialect::Python && str::from_utf8(&text).is_err() {
            return Err(Error::LoneSurrogate);
        }
        write_string(&text, self.out);
        Ok(())
    }
}

/// Appends the canonical spelling of a number.
pub fn write_number(spelling: &str, dialect: Dialect, out: &mut Vec<u8>) -> Result<(), Error> {
    spell_number(spelling, dialect, |canonical| out.extend_from_slice(canonical.as_bytes()))
}

/// Hands `take` the canonical spelling of a number.
pub fn spell_number<T>(spelling: &str, dialect: Dialect, take: impl FnOnce(&str) -> T) -> Result<T, Error> {
    // A double holds any fifteen digits exactly.
    if is_integer(spelling) && (dialect == Dialect::Python || spelling.len() <= 15) {
        return Ok(take(if spelling == "-0" { "0" } else { spelling }));
    }
    let value: f64 = spelling.parse().map_err(|_| Error::Broken)?;
    match dialect {
        Dialect::JavaScript if !value.is_finite() => Err(Error::NonFinite),
        Dialect::Python if value.is_finite() => Ok(take(&python_float(value))),
        _ => Ok(take(ryu_js::Buffer::new().format(value))),
    }
}

/// Python's `repr`. The digits come from Ryū, since the standard library rounds ties up, not to even.
fn python_float(value: f64) -> String {
    let mut buffer = ryu_js::Buffer::new();
    let shortest = buffer.format_finite(value.abs());
    let sign = if value.is_sign_negative() { "-" } else { "" };
    if value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
        return format!("{sign}{shortest}{}", if shortest.contains('.') { "" } else { ".0" });
    }
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_start_matches('0');
    let leading_zeros = digits.len() - significant.len();
    let exponent = exponent.parse().unwrap_or(0) + whole.len() as i32 - 1 - leading_zeros as i32;
    let (first, rest) = significant.trim_end_matches('0').split_at(1);
    format!("{sign}{first}{}{rest}e{exponent:+03}", if rest.is_empty() { "" } else { "." })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Document;

    fn spell(text: &str, dialect: Dialect) -> Result<String, Error> {
        let document = Document::parse_python(text).unwrap();
        to_vec(document.root(), dialect).map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn only_javascript_lists_index_keys_first() {
        let text = r#"{"z":0, "12":{}, "3":[ ], "03":"\u00e9\/\u0007", "z":true, "4294967295":null}"#;
        assert_eq!(
            spell(text, Dialect::JavaScript).unwrap(),
            r#"{"3":[],"12":{},"03":"é/\u0007","4294967295":null,"z":true}"#
        );
        assert_eq!(
            spell(text, Dialect::Python).unwrap(),
            r#"{"03":"é/\u0007","12":{},"3":[],"4294967295":null,"z":true}"#
        );
    }

    #[test]
    fn each_dialect_spells_numbers_its_own_way() {
        let text = "[3.0, -0.0, -0, 4E2, 0.00002, 2.5e-7, 3e16, 12345678901234567890, 1.5e300]";
        assert_eq!(
            spell(text, Dialect::JavaScript).unwrap(),
            "[3,0,0,400,0.00002,2.5e-7,30000000000000000,12345678901234567000,1.5e+300]"
        );
        assert_eq!(
            spell(text, Dialect::Python).unwrap(),
            "[3.0,-0.0,0,400.0,2e-05,2.5e-07,3e+16,12345678901234567890,1.5e+300]"
        );
        assert_eq!(spell("[1e999]", Dialect::JavaScript), Err(Error::NonFinite));
        assert_eq!(spell("[1e999,NaN,-Infinity]", Dialect::Python).unwrap(), "[Infinity,NaN,-Infinity]");
    }

    #[test]
    fn only_javascript_can_write_a_lone_surrogate() {
        assert_eq!(spell(r#""\uD83Dx한""#, Dialect::JavaScript).unwrap(), r#""\ud83dx한""#);
        assert_eq!(spell(r#""\uD83Dx""#, Dialect::Python), Err(Error::LoneSurrogate));
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |levels: usize| "[".repeat(levels) + &"]".repeat(levels);
        assert_eq!(spell(&nested(DEPTH_LIMIT), Dialect::Python), Ok(nested(DEPTH_LIMIT)));
        assert_eq!(spell(&nested(DEPTH_LIMIT + 1), Dialect::Python), Err(Error::TooDeep(TooDeep)));
    }
}
