//! The kind and size of what the model is sent, besides tool outputs.

use crate::hosts::ItemKind;
use crate::json::Node;

/// `summary` is the text of the compaction that the item came with, if it came with one.
pub fn kind_and_bytes(item: Node<'_>, summary: Option<&str>) -> (ItemKind, u64) {
    let text = |key| item.get(key).and_then(Node::string).unwrap_or_default();
    let pieces = |key| item.get(key).into_iter().flat_map(Node::items).filter_map(|piece| piece.get("text")?.string());
    let length = |key| pieces(key).map(|text| text.len()).sum::<usize>();
    let (kind, bytes) = match &*text("type") {
        "message" => {
            let is_summary = summary.is_some_and(|summary| pieces("content").any(|text| text == summary));
            let kind = match &*text("role") {
                _ if is_summary => ItemKind::Summary,
                "user" => ItemKind::User,
                "assistant" => ItemKind::Assistant,
                _ => ItemKind::Instructions,
            };
            (kind, length("content"))
        }
        "reasoning" => (ItemKind::Reasoning, length("summary") + length("content") + text("encrypted_content").len()),
        "compaction" => (ItemKind::Summary, text("encrypted_content").len()),
        "function_call" => (ItemKind::ToolCall, text("arguments").len()),
        "custom_tool_call" => (ItemKind::ToolCall, text("input").len()),
        "additional_tools" => (ItemKind::Instructions, item.get("tools").map_or(0, Node::size)),
        other if other.ends_with("_call") => (ItemKind::ToolCall, item.size()),
        other if other.ends_with("_output") => (ItemKind::ToolOutput, item.size()),
        _ => (ItemKind::Instructions, item.size()),
    };
    (kind, bytes as u64)
}
