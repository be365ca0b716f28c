//! Writing JSON in LoopX's layout while other people's values keep their spellings.

use std::fmt;

use serde::Serialize;

use super::error::Error;
use crate::digest::ValueDigest;
use crate::json::canonical::{self, Dialect};
use crate::json::{Document, Node, pretty};

/// A JSON object under construction. Unlike `serde_json::Value` it can carry any number that LoopX can.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    members: Vec<String>,
}

impl Record {
    /// The fields of a struct or map.
    pub fn of(fields: impl Serialize) -> Self {
        Self::default().with_all(fields)
    }

    pub(super) fn with_all(mut self, fields: impl Serialize) -> Self {
        for (key, value) in serde_json::json!(fields).as_object().into_iter().flatten() {
            self = self.with(key, value);
        }
        self
    }

    /// The members of `object` as they are spelled, but for `left_out`.
    pub(super) fn without(object: Option<Node<'_>>, left_out: &str) -> Self {
        let mut record = Self::default();
        for (key, value) in object.into_iter().flat_map(Node::members).filter(|(key, _)| !key.is(left_out)) {
            record = record.with_node(&key.decode(), Some(value));
        }
        record
    }

    pub fn with(self, key: &str, value: impl Serialize) -> Self {
        self.with_source(key, &serde_json::json!(value).to_string())
    }

    /// Adds a value as it is spelled, or null.
    pub fn with_node(self, key: &str, value: Option<Node<'_>>) -> Self {
        self.with_source(key, &String::from_utf8_lossy(&value.map_or(b"null".into(), pretty::compact)))
    }

    /// Adds a value given as JSON text.
    pub fn with_source(mut self, key: &str, source: &str) -> Self {
        self.members.push(format!("{}:{source}", serde_json::json!(key)));
        self
    }

    pub fn digest(&self) -> Result<ValueDigest, Error> {
        canonical::digest(self.parse()?.root(), Dialect::Python).map_err(Error::unwritable)
    }

    /// The text of a file that holds this record.
    pub fn file_text(&self) -> Result<String, Error> {
        Ok(file_text(self.parse()?.root()))
    }

    fn parse(&self) -> Result<Document, Error> {
        Document::parse_python(self.to_string()).map_err(Error::unwritable)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}}", self.members.join(","))
    }
}

/// `node` indented by two spaces, with a final newline.
pub fn file_text(node: Node<'_>) -> String {
    String::from_utf8_lossy(&pretty::indented(node)).into_owned() + "\n"
}

/// The present, as LoopX spells it: to the microsecond, without a fraction of zero.
pub fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now()).replace(".000000", "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_changes_and_spellings_do_not() {
        let source = "{\"\\u00e9\" :[1.10,\r\n NaN, \" a \\/\"], \"none\": { }}";
        let text = Record::default().with("ok", true).with_source("kept", source).file_text().unwrap();
        let expected = "{\n  \"ok\": true,\n  \"kept\": {\n    \"\\u00e9\": [\n      1.10,\n      NaN,\n      \
                        \" a \\/\"\n    ],\n    \"none\": {}\n  }\n}\n";
        assert_eq!(text, expected);
    }
}
