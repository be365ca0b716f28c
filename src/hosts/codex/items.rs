//! The kind and text of what the model is sent, besides tool outputs.

use jiff::Timestamp;

use super::call;
use crate::hosts::{ItemKind, ItemText};
use crate::json::Node;

/// `summary` is the text of the compaction that the item came with, if it came with one.
pub fn kind_and_bytes(item: Node<'_>, summary: Option<&str>) -> (ItemKind, u64) {
    let (kind, text) = kind_and_text(item);
    let is_summary = kind == ItemKind::User && summary.is_some_and(|summary| text == summary);
    (if is_summary { ItemKind::Summary } else { kind }, (text.len() + string(item, ENCRYPTED).len()) as u64)
}

pub fn text(item: Node<'_>) -> ItemText {
    let (kind, sent) = kind_and_text(item);
    let mut text = ItemText { sent, is_encrypted: !string(item, ENCRYPTED).is_empty(), ..ItemText::default() };
    if kind == ItemKind::ToolCall {
        text.tool = item.get("name").or_else(|| item.get("type")).and_then(Node::string).map(String::from);
        text.scripts = call::tool_call(Timestamp::default(), item).scripts;
    }
    text
}

const ENCRYPTED: &str = "encrypted_content";

fn kind_and_text(item: Node<'_>) -> (ItemKind, String) {
    match &*string(item, "type") {
        "message" => {
            let kind = match &*string(item, "role") {
                "user" => ItemKind::User,
                "assistant" => ItemKind::Assistant,
                _ => ItemKind::Instructions,
            };
            (kind, joined(item, "content"))
        }
        "reasoning" => (ItemKind::Reasoning, joined(item, "summary") + &joined(item, "content")),
        "compaction" => (ItemKind::Summary, String::new()),
        "function_call" => (ItemKind::ToolCall, string(item, "arguments")),
        "custom_tool_call" => (ItemKind::ToolCall, string(item, "input")),
        "additional_tools" => (ItemKind::Instructions, item.get("tools").unwrap_or(item).text().into_owned()),
        other if other.ends_with("_call") => (ItemKind::ToolCall, item.text().into_owned()),
        other if other.ends_with("_output") => (ItemKind::ToolOutput, item.text().into_owned()),
        _ => (ItemKind::Instructions, item.text().into_owned()),
    }
}

fn string(item: Node<'_>, key: &str) -> String {
    item.get(key).and_then(Node::string).unwrap_or_default().into_owned()
}

/// The texts of the pieces listed under `key`.
fn joined(item: Node<'_>, key: &str) -> String {
    item.get(key).into_iter().flat_map(Node::items).filter_map(|piece| piece.get("text")?.string()).collect()
}
