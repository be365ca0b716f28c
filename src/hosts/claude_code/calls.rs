//! The tool calls of the latest response, kept until the next one so that results can be matched to them.

use jiff::Timestamp;
use memchr::memmem;

use super::files::SAVED_OUTPUTS;
use super::record::{Field, Record};
use crate::hosts::{Interest, SavedCopy, ToolCall};
use crate::text::Name;

#[derive(Clone, Debug)]
pub struct OpenCall {
    pub id: String,
    pub call: ToolCall,
    /// Its result must be read, whatever that holds.
    pub is_of_interest: bool,
    /// Its input, if that may name a saved copy. What it then prints is no new output.
    pub names_copy: Option<String>,
}

impl OpenCall {
    /// `None` unless `block` runs a command, calls an MCP tool or reads a saved copy.
    pub fn of(block: Field<'_>, at: Timestamp, interest: &Interest) -> Option<Self> {
        let [kind, id, name, input] = block.pick(["type", "id", "name", "input"]);
        if !kind.is("tool_use") {
            return None;
        }
        let (name, source) = (name.text()?, input.0?);
        let names_copy = memmem::find(source.raw(), SAVED_OUTPUTS.as_bytes()).map(|_| source.text().into_owned());
        let mut call = ToolCall { at, ..ToolCall::default() };
        if name == "Bash" {
            call.scripts.extend(input.get("command").text().map(Into::into));
        } else if let Some((_server, tool)) = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
            call.mcp_tool = Some(tool.to_owned());
        } else if names_copy.is_none() {
            return None;
        }
        let is_of_interest = names_copy.is_some() || interest.is_in(source.raw());
        Some(Self { id: id.text()?.into_owned(), call, is_of_interest, names_copy })
    }
}

/// What `block` lacks, if it is a call or a result that cannot be read without it.
pub fn missing_member(block: Field<'_>) -> Option<&'static str> {
    let needed: &[&str] = match &*block.get("type").text()? {
        "tool_use" => &["id", "name", "input"],
        "tool_result" => &["tool_use_id"],
        _ => &[],
    };
    needed.iter().copied().find(|member| block.get(member).0.is_none())
}

/// Notes what a call with `input` gave the model of the copy that it names: a result of `bytes`, in `record`.
pub fn note_reading(copies: &mut [SavedCopy], input: &str, call_id: Option<&Name>, bytes: u64, record: &Record<'_>) {
    let is_named = |copy: &&mut SavedCopy| copy.recorded.rsplit('/').next().is_some_and(|name| input.contains(name));
    let Some(copy) = copies.iter_mut().rfind(is_named).filter(|copy| copy.read_whole_by.is_none()) else { return };
    let page = record.host_result.get("file").pick(["startLine", "numLines", "totalLines"]).map(Field::number);
    let is_whole = match page {
        [Some(first), Some(count), Some(total)] => {
            let skipped = first.saturating_sub(1);
            if skipped <= copy.lines_read {
                copy.lines_read = copy.lines_read.max(skipped.saturating_add(count));
            }
            copy.lines_read >= total
        }
        // A command's output loses its last newline.
        _ => copy.bytes.is_some_and(|size| bytes + 1 >= size),
    };
    if is_whole {
        copy.read_whole_by = call_id.cloned();
    }
}
