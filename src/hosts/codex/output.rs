//! A tool call and what the model was sent in return, in both of Codex's calling styles.

use jiff::Timestamp;
use serde::Deserialize;

use super::cut::TOKEN_BYTES;
use super::event::{parse, payload};
use super::{Cut, Flaw};

/// Stands in the middle of a stored copy that was over 64 KiB.
const STORAGE_MARKER: &str = "\n... command output truncated for persistence ...\n";

#[derive(Clone, Debug)]
pub struct Call {
    pub at: Timestamp,
    /// A shell line or, in code mode, JavaScript. Empty for a tool that runs neither.
    pub command: String,
    pub workdir: Option<String>,
}

/// The record of a tool's output, not yet parsed.
#[derive(Debug)]
pub struct Output {
    pub call_id: String,
    /// When the call was made, and its record. `None` if that line is lost.
    pub(super) call: Option<(Timestamp, Vec<u8>)>,
    pub(super) line: Vec<u8>,
    pub(super) executions: Vec<Vec<u8>>,
    pub(super) assumed_limit: usize,
}

/// What a call gave back.
#[derive(Debug)]
pub struct Reply {
    /// One for a direct call; in code mode, one for each thing the script printed.
    pub bodies: Vec<Body>,
    /// The command exited with an error, or the script threw.
    pub has_failed: bool,
    /// The rollout does not record the size limit, so an inferred cut rests on the configured one.
    pub is_limit_assumed: bool,
}

#[derive(Debug)]
pub struct Body {
    /// In code mode, its index in the record's `output`.
    pub item: Option<usize>,
    /// What the command printed, without Codex's envelope, wrapper and warning.
    pub text: String,
    pub exit_code: Option<i64>,
    pub cut: Option<Cut>,
}

/// Codex's own record of a command that ran. The model never sees it.
#[derive(Debug, Deserialize)]
pub struct Execution {
    #[serde(default)]
    command: Vec<String>,
    pub exit_code: Option<i64>,
    aggregated_output: Option<String>,
}

impl Output {
    pub fn call(&self) -> Option<Call> {
        #[derive(Deserialize)]
        struct Payload {
            arguments: Option<String>,
            input: Option<String>,
        }
        #[derive(Default, Deserialize)]
        struct Arguments {
            cmd: Option<String>,
            workdir: Option<String>,
        }
        let (at, line) = self.call.as_ref()?;
        let Payload { arguments, input } = payload(line).ok()?;
        let Arguments { cmd, workdir } = arguments.and_then(|text| parse(text.as_bytes()).ok()).unwrap_or_default();
        Some(Call { at: *at, command: cmd.or(input).unwrap_or_default(), workdir })
    }

    /// The commands of interest that ended between the call and its output.
    pub fn executions(&self) -> impl Iterator<Item = Execution> {
        #[derive(Deserialize)]
        struct Payload {
            item: Execution,
        }
        self.executions.iter().filter_map(|line| payload(line).ok()).map(|payload: Payload| payload.item)
    }

    pub fn reply(&self) -> Result<Reply, Flaw> {
        #[derive(Deserialize)]
        struct Line {
            payload: Payload,
            #[serde(default)]
            metadata: serde_json::Value,
        }
        #[derive(Deserialize)]
        struct Payload {
            #[serde(default)]
            output: serde_json::Value,
        }
        let Line { payload, metadata } = parse(&self.line)?;
        // A limit in a form that we do not know is only unrecorded, and spoils no output.
        let limit = metadata["fallback_token_limit_override"].as_f64().map(|limit| limit as usize);
        Ok(match payload.output {
            serde_json::Value::String(text) => Reply::direct(text, limit),
            serde_json::Value::Array(items) => Reply {
                is_limit_assumed: limit.is_none(),
                ..Reply::scripted(items, limit.unwrap_or(self.assumed_limit))
            },
            _ => Reply { bodies: Vec::new(), has_failed: false, is_limit_assumed: false },
        })
    }
}

impl Reply {
    /// No limit is assumed here: a direct output past the default shows that the limit was raised.
    fn direct(mut text: String, limit: Option<usize>) -> Self {
        let is_wrapped = ["Chunk ID: ", "Wall time: "].iter().any(|start| text.starts_with(start));
        let envelope = text.split_once("\nOutput:\n").filter(|_| is_wrapped).map(|(_, body)| text.len() - body.len());
        let whole = text.len();
        let envelope: String = text.drain(..envelope.unwrap_or(0)).collect();
        let exit_code = envelope.lines().find_map(|line| line.strip_prefix("Process exited with code ")?.parse().ok());
        let mut body = Body::new(None, text, exit_code);
        if let Some(limit) = limit {
            body.fit(whole, limit);
        }
        Self { has_failed: exit_code.is_some_and(|code| code != 0), bodies: vec![body], is_limit_assumed: false }
    }

    /// The items share the limit in order: one is cut, and those after it are not sent at all.
    fn scripted(items: Vec<serde_json::Value>, mut limit: usize) -> Self {
        let mut reply = Self { bodies: Vec::new(), has_failed: false, is_limit_assumed: false };
        for (index, mut item) in items.into_iter().enumerate() {
            let Some(serde_json::Value::String(text)) = item.get_mut("text").map(serde_json::Value::take) else {
                continue;
            };
            let whole = text.len();
            if index == 0 && text.starts_with("Script ") {
                reply.has_failed = text.starts_with("Script failed");
            } else {
                let mut body = Body::printed(index, text);
                body.fit(whole, limit);
                reply.has_failed |= body.exit_code.is_some_and(|code| code != 0);
                reply.bodies.push(body);
            }
            limit = limit.saturating_sub(whole.div_ceil(TOKEN_BYTES));
        }
        reply
    }
}

impl Body {
    fn new(item: Option<usize>, mut text: String, exit_code: Option<i64>) -> Self {
        let cut = Cut::take_visible(&mut text, item.is_some());
        Self { item, text, exit_code, cut }
    }

    /// A script prints either a command's output, or the whole result object around it.
    fn printed(item: usize, text: String) -> Self {
        #[derive(Deserialize)]
        struct Wrapper {
            exit_code: Option<i64>,
            output: String,
        }
        let may_wrap = text.starts_with('{') && memchr::memmem::find(text.as_bytes(), b"\"chunk_id\"").is_some();
        match may_wrap.then(|| parse::<Wrapper>(text.as_bytes())) {
            Some(Ok(wrapper)) => Self::new(Some(item), wrapper.output, wrapper.exit_code),
            _ => Self::new(Some(item), text, None),
        }
    }

    /// Applies the cut that Codex makes when it sends `whole` bytes under a limit in its tokens.
    fn fit(&mut self, whole: usize, limit: usize) {
        let budget = limit.saturating_mul(TOKEN_BYTES);
        if whole > budget {
            // The envelope or the wrapper's escapes took their share of the budget.
            let share = self.text.len() as u128 * budget as u128 / whole as u128;
            self.cut = Cut::to_fit(&self.text, share as usize, self.cut.take());
        }
    }

    /// What the model got before the gap and after it. With no cut, everything and nothing.
    pub fn received(&self) -> (&str, &str) {
        self.cut.as_ref().map_or((&self.text, ""), |cut| (&self.text[..cut.gap.start], &self.text[cut.gap.end..]))
    }
}

impl Execution {
    /// The shell line, without the shell that ran it.
    pub fn command(&self) -> String {
        match self.command.as_slice() {
            [_, flag, line] if flag.starts_with('-') && flag.ends_with('c') => line.clone(),
            words => words.join(" "),
        }
    }

    /// The stored output: whole, or its start and end if Codex dropped the middle.
    pub fn output(&self) -> (&str, Option<&str>) {
        let text = self.aggregated_output.as_deref().unwrap_or_default();
        match memchr::memmem::find(text.as_bytes(), STORAGE_MARKER.as_bytes()) {
            Some(at) => (&text[..at], Some(&text[at + STORAGE_MARKER.len()..])),
            None => (text, None),
        }
    }
}
