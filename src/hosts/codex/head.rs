//! Tells what a line of a rollout holds from its first few fields, so most lines need no parsing.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::hosts::glance::{Fields, ends_outside_string};

/// The records that we read. Codex writes many more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Meta,
    TurnContext,
    TurnStarted,
    TurnCompleted,
    TurnAborted,
    /// The event that announces a user's message. The message itself is an item.
    Prompt,
    SettingsApplied,
    Compacted,
    Usage,
    TokenCount,
    Call,
    Execution,
    Output,
    /// Anything else that the model is sent.
    Item,
    Other,
}

impl Kind {
    fn of(record: &[u8], payload: &[u8], item: &[u8]) -> Self {
        match (record, payload) {
            (b"session_meta", _) => Self::Meta,
            (b"turn_context", _) => Self::TurnContext,
            (b"compacted", _) => Self::Compacted,
            (b"token_usage_record", _) => Self::Usage,
            (b"event_msg", b"task_started") => Self::TurnStarted,
            (b"event_msg", b"task_complete") => Self::TurnCompleted,
            (b"event_msg", b"turn_aborted") => Self::TurnAborted,
            (b"event_msg", b"thread_settings_applied") => Self::SettingsApplied,
            (b"event_msg", b"user_message") => Self::Prompt,
            (b"event_msg", b"token_count") => Self::TokenCount,
            (b"event_msg", b"item_completed") if item == b"CommandExecution" => Self::Execution,
            (b"response_item", b"function_call" | b"custom_tool_call") => Self::Call,
            (b"response_item", b"function_call_output" | b"custom_tool_call_output") => Self::Output,
            (b"response_item", _) => Self::Item,
            // The oldest rollouts hold their items bare.
            (b"function_call" | b"function_call_output" | b"message" | b"reasoning", b"") => {
                Self::of(b"response_item", record, b"")
            }
            _ => Self::Other,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Head<'a> {
    pub kind: Kind,
    pub timestamp: Cow<'a, [u8]>,
    pub ordinal: Option<u64>,
    /// Of an output; else empty.
    pub call_id: Cow<'a, [u8]>,
}

impl<'a> Head<'a> {
    /// `None` if the line is not a JSON object.
    pub fn of(line: &'a [u8]) -> Option<Self> {
        if looks_closed(line)
            && let Some(head) = Self::glance(line)
        {
            return Some(head);
        }
        Self::parse(line)
    }

    /// Reads a line whose fields come in Codex's own order. `None` for any other.
    pub fn glance(line: &'a [u8]) -> Option<Self> {
        let mut fields = Fields::of(line)?;
        let timestamp = fields.string(b"timestamp")?.into();
        let ordinal = fields.number(b"ordinal");
        let record = fields.string(b"type")?;
        let (mut payload, mut item, mut call_id) = (&b""[..], &b""[..], &b""[..]);
        if matches!(record, b"event_msg" | b"response_item") {
            fields.object(b"payload")?;
            payload = fields.string(b"type")?;
        }
        if payload == b"item_completed" {
            fields.object(b"item")?;
            item = fields.string(b"type")?;
        }
        let kind = Kind::of(record, payload, item);
        if kind == Kind::Output {
            call_id = fields.string(b"call_id")?;
        }
        Some(Self { kind, timestamp, ordinal, call_id: call_id.into() })
    }

    fn parse(line: &[u8]) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Level {
            r#type: String,
            timestamp: String,
            ordinal: Option<f64>,
            call_id: String,
            #[serde(alias = "item")]
            payload: Option<Box<Level>>,
        }
        line.starts_with(b"{").then_some(())?;
        // An object of any other shape is a record of a kind we do not know.
        let unknown = |_| serde_json::from_slice(line).map(|IgnoredAny| Level::default());
        let record = serde_json::from_slice::<Level>(line).or_else(unknown).ok()?;
        let payload = record.payload.unwrap_or_default();
        let item = payload.payload.unwrap_or_default();
        Some(Self {
            kind: Kind::of(record.r#type.as_bytes(), payload.r#type.as_bytes(), item.r#type.as_bytes()),
            timestamp: record.timestamp.into_bytes().into(),
            ordinal: record.ordinal.map(|ordinal| ordinal as u64),
            call_id: (record.call_id + &payload.call_id).into_bytes().into(),
        })
    }
}

/// Whether the line ends as a record does, rather than somewhere inside a string.
fn looks_closed(line: &[u8]) -> bool {
    line.ends_with(b"}}") && ends_outside_string(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = r#"{"timestamp": "T", "ordinal": 4, "type":"response_item","payload":{"type":"function_call_output","id":"x","call_id":"c","output":"{\"a\":{\"b\":1}} more"}}"#;

    #[test]
    fn a_glance_agrees_with_parsing() {
        let head = Head::glance(OUTPUT.as_bytes()).unwrap();
        assert_eq!((head.kind, &*head.call_id), (Kind::Output, &b"c"[..]));
        assert_eq!(Some(head), Head::parse(OUTPUT.as_bytes()));
    }

    #[test]
    fn no_start_of_a_line_passes_for_a_record() {
        for end in 0..OUTPUT.len() {
            assert_eq!(Head::of(&OUTPUT.as_bytes()[..end]), None, "{}", &OUTPUT[..end]);
        }
    }
}
