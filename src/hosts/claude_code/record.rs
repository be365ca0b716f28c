//! The fields of a record, and what its first few say before it is parsed.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem;

use crate::hosts::glance::{Fields, ends_outside_string};
use crate::hosts::{BrokenLine, Tokens};
use crate::json::{Document, Kind, Node};

/// What a line is, as far as its start shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Glance<'a> {
    /// With its own type.
    Attachment(&'a [u8]),
    ToolResult,
    /// With the record's type.
    Other(&'a [u8]),
}

impl<'a> Glance<'a> {
    /// `None` unless the fields come in Claude Code's own order.
    pub fn at(line: &'a [u8]) -> Option<Self> {
        let mut fields = Fields::of(line)?;
        let mut ahead = fields;
        let Some(kind) = fields.string(b"type") else {
            ahead.object(b"attachment")?;
            return ahead.string(b"type").map(Self::Attachment);
        };
        if kind == b"user" && first_block(fields) == Some(b"tool_result") {
            return Some(Self::ToolResult);
        }
        Some(Self::Other(kind))
    }
}

fn first_block(mut fields: Fields<'_>) -> Option<&[u8]> {
    fields.object(b"message")?;
    fields.first_item(b"content")?;
    fields.string(b"type")
}

/// After a crash, the next record is appended to half of the last. Both ends of that line look sound.
pub fn looks_whole(line: &[u8]) -> bool {
    static START: LazyLock<memmem::Finder<'_>> = LazyLock::new(|| memmem::Finder::new(b"{\"parentUuid\""));
    line.ends_with(b"}") && ends_outside_string(line) && START.find(&line[1..]).is_none()
}

pub fn is_record(line: &[u8]) -> bool {
    Document::parse(line.to_vec()).is_ok_and(|record| record.root().get("sessionId").is_some())
}

/// A member that a record may lack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Field<'a>(pub Option<Node<'a>>);

impl<'a> Field<'a> {
    pub fn get(self, key: &str) -> Self {
        Self(self.0.and_then(|node| node.get(key)))
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        self.0?.string()
    }

    pub fn is(self, text: &str) -> bool {
        self.0.and_then(Node::as_str).is_some_and(|found| found.is(text))
    }

    pub fn is_true(self) -> bool {
        self.0.and_then(Node::as_bool) == Some(true)
    }

    pub fn number(self) -> Option<u64> {
        self.0?.as_u64()
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.0.into_iter().flat_map(Node::items).map(|item| Self(Some(item)))
    }

    /// Several members in one pass.
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        self.0.map_or([None; N], |node| node.pick(keys)).map(Self)
    }
}

#[derive(Debug, Default)]
pub struct Record<'a> {
    pub kind: Field<'a>,
    pub subtype: Field<'a>,
    pub uuid: Field<'a>,
    timestamp: Field<'a>,
    pub session_id: Field<'a>,
    pub agent_id: Field<'a>,
    pub cwd: Field<'a>,
    pub version: Field<'a>,
    pub prompt_id: Field<'a>,
    pub message: Field<'a>,
    pub is_meta: bool,
    pub is_sidechain: bool,
    pub is_summary: bool,
    pub is_api_error: bool,
    /// Names the record of its request, in the versions that keep one.
    pub request: Field<'a>,
    /// In a fork's copy of a response, the session that asked for it.
    pub requested_by: Field<'a>,
    pub attachment: Field<'a>,
    pub rendered: Field<'a>,
    pub compaction: Field<'a>,
    pub shape: Field<'a>,
    pub shape_hash: Field<'a>,
    /// The host's own copies of a tool's result, which the model never saw.
    pub host_result: Field<'a>,
    pub mcp_meta: Field<'a>,
    pub file_refusal: Field<'a>,
}

impl<'a> Record<'a> {
    pub fn of(root: Node<'a>) -> Self {
        let mut record = Self::default();
        for (key, value) in root.members() {
            let field = Field(Some(value));
            match key.raw() {
                b"type" => record.kind = field,
                b"subtype" => record.subtype = field,
                b"uuid" => record.uuid = field,
                b"timestamp" => record.timestamp = field,
                b"sessionId" => record.session_id = field,
                b"agentId" => record.agent_id = field,
                b"cwd" => record.cwd = field,
                b"version" => record.version = field,
                b"promptId" => record.prompt_id = field,
                b"message" => record.message = field,
                b"isMeta" => record.is_meta = field.is_true(),
                b"isSidechain" => record.is_sidechain = field.is_true(),
                b"isCompactSummary" => record.is_summary = field.is_true(),
                b"isApiErrorMessage" => record.is_api_error = field.is_true(),
                b"requestRef" => record.request = field,
                b"requestSessionId" => record.requested_by = field,
                b"attachment" => record.attachment = field,
                b"rendered" => record.rendered = field,
                b"compactMetadata" => record.compaction = field,
                b"shape" => record.shape = field,
                b"shapeHash" => record.shape_hash = field,
                b"toolUseResult" => record.host_result = field,
                b"mcpMeta" => record.mcp_meta = field,
                b"toolResultFileRefusal" => record.file_refusal = field,
                _ => {}
            }
        }
        record
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.timestamp.text()?.parse().ok()
    }
}

/// The three counts of input are disjoint. `None` if `usage` counts nothing.
pub fn tokens(usage: Field<'_>) -> Result<Option<Tokens>, BrokenLine> {
    let [fresh, written, read, output, details] = usage.pick([
        "input_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
        "output_tokens",
        "output_tokens_details",
    ]);
    let count = |field: Field<'_>| match field.0.filter(|node| node.kind() != Kind::Null) {
        Some(node) => node.as_u64().ok_or(BrokenLine),
        None => Ok(0),
    };
    let tokens = Tokens {
        input: count(fresh)?.saturating_add(count(written)?).saturating_add(count(read)?),
        cached_input: count(read)?,
        output: count(output)?,
        reasoning_output: count(details.get("thinking_tokens"))?,
    };
    Ok(fresh.number().or(output.number()).map(|_| tokens))
}
