//! LoopX's own words for a call that failed. Unlike the rest of this module they are text, and must not be stored.

use itertools::Itertools;

use super::command::Commands;
use super::printed::objects;
use crate::hosts::ToolOutput;
use crate::json::{Document, Layout, Node};
use crate::text::{self, shell_command};

/// The most that is kept of each text.
const CHARACTERS: usize = 300;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Failure {
    /// The `context-read` of the call, with the flags that choose what it reads.
    pub read: Option<String>,
    pub reason: Option<String>,
}

impl Failure {
    pub fn of_reply(reply: Node<'_>) -> Self {
        let has_failed = reply.get("ok").and_then(Node::as_bool) == Some(false);
        let reason = ["error", "reason", "error_code"].into_iter().find_map(|key| reply.get(key)?.string());
        Self { read: None, reason: if has_failed { reason.map(|reason| clipped(&reason)) } else { None } }
    }

    pub fn of_output(output: &ToolOutput) -> Self {
        let mut replies = output.parts.iter().flat_map(|part| objects(&part.text));
        let mut reason = replies.find_map(|text| Self::of_reply(Document::salvage(text, Layout::Single).root()).reason);
        if reason.is_none() && output.has_failed {
            // A usage error or a traceback ends with its cause.
            let lines = output.parts.iter().flat_map(|part| part.text.lines());
            reason = lines.rev().find(|line| !line.trim().is_empty()).map(clipped);
        }
        let commands = Commands::of(output.call.iter().flat_map(|call| &call.scripts));
        let reads = commands.readers.iter().map(|reader| choice(&reader.texts())).join("; ");
        Self { read: (!reads.is_empty()).then(|| clipped(&reads)), reason }
    }
}

/// Leaves out the file and its digest, which would fill the line.
fn choice(words: &[String]) -> String {
    let mut kept = vec!["context-read"];
    for (at, word) in words.iter().enumerate() {
        let is_value = at > 0 && matches!(words[at - 1].as_str(), "--select" | "--offset");
        if is_value || ["--select", "--list", "--offset"].iter().any(|flag| word.starts_with(flag)) {
            kept.push(word);
        }
    }
    shell_command(kept)
}

fn clipped(text: &str) -> String {
    let mut kept: String = text.trim().chars().take(CHARACTERS).collect();
    if kept.len() < text.trim().len() {
        kept.push('…');
    }
    text::visible(&kept).into_owned()
}
