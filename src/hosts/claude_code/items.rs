//! What a record has the model sent, piece by piece.

use std::borrow::Cow;

use super::output::{self, Found};
use super::record::{Field, Record};
use crate::hosts::{Item, ItemKind, ItemText};
use crate::json::{Document, Node};
use crate::lines::Line;
use crate::text::{Name, as_name};

pub struct Piece<'a> {
    pub kind: ItemKind,
    pub index: Option<u32>,
    pub text: Cow<'a, str>,
    pub call_id: Option<Name>,
}

pub fn pieces<'a>(record: &Record<'a>) -> Vec<Piece<'a>> {
    let piece = |kind, index, text| Piece { kind, index, text, call_id: None };
    if record.shape.0.is_some() {
        let [system, tools] = record.shape.pick(["system", "tools"]);
        let instructions = ItemKind::Instructions;
        return vec![piece(instructions, Some(0), text_of(system)), piece(instructions, Some(1), source(tools))];
    }
    if record.attachment.0.is_some() {
        return Vec::from_iter(attachment_text(record).map(|text| piece(ItemKind::Instructions, None, text)));
    }
    let speaker = match record {
        _ if record.kind.is("assistant") => ItemKind::Assistant,
        Record { is_summary: true, .. } => ItemKind::Summary,
        Record { is_meta: true, .. } => ItemKind::Instructions,
        _ => ItemKind::User,
    };
    let content = record.message.get("content");
    if let Some(text) = content.text() {
        return vec![piece(speaker, None, text)];
    }
    let mut found = Vec::new();
    for (index, block) in (0..).zip(content.items()) {
        let (kind, text, call_id) = match block.get("type").text().as_deref() {
            Some("tool_result") => (ItemKind::ToolOutput, text_of(block.get("content")), block.get("tool_use_id")),
            Some("tool_use") => (ItemKind::ToolCall, source(block.get("input")), block.get("id")),
            Some("thinking") => (ItemKind::Reasoning, text_of(block.get("thinking")), Field::default()),
            _ => (speaker, block_text(block), Field::default()),
        };
        found.push(Piece { kind, index: Some(index), text, call_id: call_id.text().and_then(|id| as_name(&id)) });
    }
    found
}

pub fn item_text(line: &Line<'_>, item: &Item) -> Option<ItemText> {
    let document = Document::parse(line.text.to_vec()).ok()?;
    let record = Record::of(document.root());
    let piece = pieces(&record).into_iter().find(|piece| piece.index == item.index)?;
    let mut text = ItemText { sent: piece.text.into_owned(), ..ItemText::default() };
    let block = item.index.and_then(|index| record.message.get("content").items().nth(index as usize));
    let [name, input, is_error] = block.unwrap_or_default().pick(["name", "input", "is_error"]);
    if piece.kind == ItemKind::ToolCall {
        text.tool = name.text().map(Cow::into_owned);
        if name.is("Bash") {
            text.scripts.extend(input.get("command").text().map(Cow::into_owned));
        }
    } else if piece.kind == ItemKind::ToolOutput {
        let found = Found::in_result(&text.sent, is_error.is_true(), &record);
        text.parts = vec![output::part(&text.sent, is_error.is_true(), found.as_ref(), &record)];
    }
    Some(text)
}

/// Older versions do not record how they worded an attachment, so its content stands in.
fn attachment_text<'a>(record: &Record<'a>) -> Option<Cow<'a, str>> {
    if record.rendered.0.is_some() {
        return Some(record.rendered.items().filter_map(|it| it.get("content").text()).collect::<String>().into());
    }
    let content = record.attachment.get("content");
    content.text().or_else(|| content.get("file").get("content").text()).filter(|text| !text.is_empty())
}

/// Of a string, or of a list of blocks.
pub fn text_of(content: Field<'_>) -> Cow<'_, str> {
    content.text().unwrap_or_else(|| content.items().map(block_text).collect::<String>().into())
}

/// What is not text, such as an image, counts as it is written.
fn block_text(block: Field<'_>) -> Cow<'_, str> {
    block.get("text").text().unwrap_or_else(|| source(block))
}

fn source(field: Field<'_>) -> Cow<'_, str> {
    field.0.map(Node::text).unwrap_or_default()
}
