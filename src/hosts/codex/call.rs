//! The record of a tool call, and Codex's own record of a command that ran.

use std::sync::LazyLock;

use jiff::Timestamp;

use super::record::payload;
use crate::hosts::{Execution, StoredOutput, ToolCall};
use crate::json::{Document, Node};
use crate::text::shell_command;

/// Stands in the middle of a stored copy that was over 64 KiB.
const STORAGE_MARKER: &str = "\n... command output truncated for persistence ...\n";

pub fn tool_call(at: Timestamp, payload: Node<'_>) -> ToolCall {
    let mut call = ToolCall { at, ..ToolCall::default() };
    let text = |key| payload.get(key).and_then(Node::string);
    if let Some(program) = text("input") {
        // A patch is not a program, and may quote any command.
        if text("name").as_deref() != Some("apply_patch") {
            call.scripts = string_literals(&program);
        }
    } else if let Some(Ok(arguments)) = text("arguments").map(|text| Document::parse(text.into_owned())) {
        let arguments = arguments.root();
        call.scripts.extend(arguments.get("cmd").or_else(|| arguments.get("command")).map(script));
        call.directory = arguments.get("workdir").and_then(Node::string).map(String::from);
    }
    call
}

/// `None` if the line is broken.
pub fn execution(line: Vec<u8>) -> Option<Execution> {
    let record = Document::parse(line).ok()?;
    let [command, exit_code, output] =
        payload(&record).get("item")?.pick(["command", "exit_code", "aggregated_output"]);
    let (script, output) = (script(command?), output.map(Node::detach));
    let exit_code = exit_code.and_then(|code| code.number()?.parse().ok());
    let decode = move || stored_output(output.map(|output| output.node(&record)));
    Some(Execution { script, exit_code, output: LazyLock::new(Box::new(decode)) })
}

fn stored_output(output: Option<Node<'_>>) -> StoredOutput {
    let mut start = output.and_then(Node::string).map(String::from).unwrap_or_default();
    let mut end = None;
    if let Some(at) = memchr::memmem::find(start.as_bytes(), STORAGE_MARKER.as_bytes()) {
        end = Some(start.split_off(at + STORAGE_MARKER.len()));
        start.truncate(at);
    }
    StoredOutput { start, end }
}

/// A command that is given as a line, or as its words.
fn script(command: Node<'_>) -> String {
    command.string().map_or_else(|| shell_command(command.items().filter_map(Node::string)), String::from)
}

/// The strings in a code-mode program, any of which it may hand to a shell.
fn string_literals(program: &str) -> Vec<String> {
    let (mut literals, mut rest) = (Vec::new(), program.chars());
    while let Some(c) = rest.next() {
        let after = rest.as_str();
        match c {
            '/' if after.starts_with('/') => rest = after.split_once('\n').unwrap_or_default().1.chars(),
            '/' if after.starts_with('*') => rest = after.split_once("*/").unwrap_or_default().1.chars(),
            '"' | '\'' | '`' => literals.push(literal(&mut rest, c)),
            _ => {}
        }
    }
    literals.retain(|literal| literal.contains(' '));
    literals
}

fn literal(rest: &mut std::str::Chars<'_>, quote: char) -> String {
    let mut text = String::new();
    while let Some(c) = rest.next() {
        match c {
            _ if c == quote => break,
            '\\' => match rest.next() {
                Some('n') => text.push('\n'),
                Some('t') => text.push('\t'),
                Some('u') => {
                    let digits: String = rest.take(4).collect();
                    text.extend(u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32));
                }
                other => text.extend(other),
            },
            _ => text.push(c),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_gives_its_strings_but_not_its_comments() {
        let program = "// don't run 'a b'\nrun({\"cmd\": \"T=1\\nc \\\"d\\\"\"}); /* \"e f\" */ run(`g ${h}`)";
        assert_eq!(string_literals(program), ["T=1\nc \"d\"", "g ${h}"]);
    }
}
