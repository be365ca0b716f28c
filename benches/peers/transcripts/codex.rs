//! Writes a thread as Codex 0.177 does.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::work::{Command, WORKSPACE, Work};
use super::{Thread, Totals};
use crate::inputs::{Out, create};

const MODEL: &str = "gpt-5.5";
/// A direct call's output is cut at this many bytes. A program's is cut later, when it is sent.
const OUTPUT_LIMIT: usize = 40_000;
const HISTORY_LIMIT_TOKENS: usize = 12_000;
/// The most that Codex keeps in its own record of a command.
const STORED_LIMIT: usize = 64 << 10;
const COMPACTION_TOKENS: u64 = 200_000;

pub struct Rollout<'a> {
    work: Work<'a>,
    path: PathBuf,
    out: Out,
    id: String,
    turn_id: String,
    ordinal: u64,
    /// The model writes programs that call the tools.
    is_code_mode: bool,
    held: u64,
    cached: u64,
    spent: [u64; 3],
    cuts: u64,
}

impl<'a> Rollout<'a> {
    pub fn begin(home: &Path, mut work: Work<'a>) -> Result<Self> {
        let (id, is_code_mode) = (work.uuid(), work.rng.bool());
        let name = work.now.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S");
        let path = home.join(format!(".codex/sessions/{name}-{id}.jsonl"));
        let meta = json!({
            "id": id, "timestamp": work.tick(), "cwd": WORKSPACE, "originator": "codex_exec", "cli_version": "0.177.4",
            "source": "exec", "model_provider": "openai", "base_instructions": {"text": work.prose().repeat(12)},
            "history_mode": "paginated",
        });
        let (out, turn_id) = (create(&path)?, String::new());
        let mut rollout = Self {
            work,
            path,
            out,
            id,
            turn_id,
            ordinal: 0,
            is_code_mode,
            held: 9_000,
            cached: 0,
            spent: [0; 3],
            cuts: 0,
        };
        rollout.record("session_meta", json!({ "payload": meta }))?;
        Ok(rollout)
    }

    fn record(&mut self, kind: &str, rest: Value) -> Result<()> {
        let head = json!({"timestamp": self.work.tick(), "ordinal": self.ordinal, "type": kind});
        self.ordinal += 1;
        Ok(writeln!(self.out, "{}", super::joined(head, rest))?)
    }

    fn event(&mut self, payload: Value) -> Result<()> {
        self.record("event_msg", json!({ "payload": payload }))
    }

    /// Something that the model is sent.
    fn item(&mut self, mut payload: Value) -> Result<()> {
        payload["internal_chat_message_metadata_passthrough"] = json!({"turn_id": self.turn_id});
        let metadata = json!({
            "history_sequence": self.ordinal, "client_authored": false,
            "fallback_token_limit_override": HISTORY_LIMIT_TOKENS,
        });
        self.record("response_item", json!({"payload": payload, "metadata": metadata}))
    }

    /// Codex's own copy of an item.
    fn completed(&mut self, item: Value) -> Result<()> {
        let at = self.work.now.as_millisecond();
        self.event(json!({
            "type": "item_completed", "thread_id": self.id, "turn_id": self.turn_id, "item": item,
            "started_at_ms": at, "completed_at_ms": at,
        }))
    }

    fn message(&mut self, role: &str, part: &str, copy: &str) -> Result<()> {
        let (id, text) = (self.work.id("msg"), self.work.prose());
        self.item(json!({"type": "message", "id": id, "role": role, "content": [{"type": part, "text": text}]}))?;
        self.completed(json!({"type": copy, "id": id, "content": [{"type": "text", "text": text}]}))
    }

    fn count_tokens(&mut self) -> Result<()> {
        let usage = |[input, cached, output]: [u64; 3]| {
            json!({
                "input_tokens": input, "cached_input_tokens": cached, "cache_write_input_tokens": 0,
                "output_tokens": output, "reasoning_output_tokens": output / 2, "total_tokens": input + output,
            })
        };
        let last = [self.held, self.cached, self.work.rng.u64(50..300) * 2];
        self.spent = std::array::from_fn(|at| self.spent[at] + last[at]);
        (self.cached, self.held) = (self.held, self.held + last[2]);
        let record = json!({
            "thread_id": self.id, "turn_id": self.turn_id, "session_id": self.id, "root_turn_id": self.turn_id,
            "response_id": self.work.id("resp"), "model": MODEL, "usage": usage(last),
            "turn_token_usage": usage(self.spent), "thread_token_usage": usage(self.spent),
        });
        self.record("token_usage_record", json!({ "payload": record }))?;
        let info = json!({
            "total_token_usage": usage(self.spent), "last_token_usage": usage(last), "model_context_window": 258_400,
        });
        let limits = json!({"limit_id": "codex", "primary": null, "secondary": null, "credits": null});
        self.event(json!({"type": "token_count", "info": info, "rate_limits": limits}))
    }

    fn run(&mut self, Command { script, output, .. }: Command) -> Result<()> {
        let (call_id, id) = (self.work.id("call"), self.work.id("fc"));
        let thought: String = (0..300).map(|_| self.work.rng.alphanumeric()).collect();
        self.item(json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": thought}))?;
        self.completed(json!({"type": "Reasoning", "id": id, "summary_text": [], "raw_content": []}))?;
        let arguments = json!({"cmd": script, "yield_time_ms": 30_000}).to_string();
        self.item(if self.is_code_mode {
            let program = format!("const r = await tools.exec_command({arguments});\ntext(r.output);");
            json!({"type": "custom_tool_call", "id": id, "call_id": call_id, "name": "exec", "input": program})
        } else {
            json!({"type": "function_call", "id": id, "name": "exec_command", "arguments": arguments, "call_id": call_id})
        })?;
        self.count_tokens()?;
        let stored = without_middle(&output, STORED_LIMIT, "\n... command output truncated for persistence ...\n");
        self.completed(json!({
            "type": "CommandExecution", "id": if self.is_code_mode { &id } else { &call_id },
            "command": ["/bin/bash", "-c", script], "cwd": format!("file://{WORKSPACE}"),
            "parsed_cmd": [{"type": "unknown", "cmd": script}], "status": "completed", "aggregated_output": stored,
            "exit_code": 0,
        }))?;
        self.held += output.len().min(OUTPUT_LIMIT) as u64 / 4;
        if !self.is_code_mode {
            self.cuts += u64::from(output.len() > OUTPUT_LIMIT);
            return self.item(
                json!({"type": "function_call_output", "id": id, "call_id": call_id, "output": direct(&output)}),
            );
        }
        let status = "Script completed\nWall time 0.4 seconds\nOutput:\n";
        self.cuts += u64::from(status.len().div_ceil(4) + output.len().div_ceil(4) > HISTORY_LIMIT_TOKENS);
        let parts = [status, &output].map(|text| json!({"type": "input_text", "text": text}));
        self.item(json!({"type": "custom_tool_call_output", "id": id, "call_id": call_id, "output": parts}))
    }
}

impl<'a> Thread<'a> for Rollout<'a> {
    fn work(&mut self) -> &mut Work<'a> {
        &mut self.work
    }

    fn turn(&mut self, commands: Vec<Command>) -> Result<()> {
        self.turn_id = self.work.uuid();
        self.event(json!({"type": "task_started", "turn_id": self.turn_id, "model_context_window": 258_400}))?;
        let context = json!({"turn_id": self.turn_id, "cwd": WORKSPACE, "approval_policy": "never", "model": MODEL});
        self.record("turn_context", json!({ "payload": context }))?;
        if self.held > COMPACTION_TOKENS {
            let summary = self.work.prose();
            let kept = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": summary}]});
            self.record("compacted", json!({"payload": {"message": summary, "replacement_history": [kept]}}))?;
            (self.held, self.cached) = (9_000, 0);
        }
        self.message("user", "input_text", "UserMessage")?;
        for command in commands {
            self.run(command)?;
        }
        self.message("assistant", "output_text", "AgentMessage")?;
        self.count_tokens()?;
        self.event(json!({"type": "task_complete", "turn_id": self.turn_id}))
    }

    fn end(self) -> Result<(PathBuf, Totals)> {
        super::close(self.out, self.work.now)?;
        Ok((self.path, Totals { tokens: self.spent[0] + self.spent[2], cuts: self.cuts }))
    }
}

/// A direct call's output, in its envelope.
fn direct(output: &str) -> String {
    let tokens = output.len().div_ceil(4);
    let mut text = format!(
        "Chunk ID: 3fa9c1\nWall time: 0.4000 seconds\nProcess exited with code 0\nOriginal token count: {tokens}\nOutput:\n"
    );
    if output.len() > OUTPUT_LIMIT {
        let lines = output.lines().count();
        text += &format!("Warning: truncated output (original token count: {tokens})\nTotal output lines: {lines}\n\n");
    }
    let marker = format!("…{} tokens truncated…", tokens.saturating_sub(OUTPUT_LIMIT / 4));
    text + &without_middle(output, OUTPUT_LIMIT, &marker)
}

fn without_middle(text: &str, limit: usize, marker: &str) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2));
    [&text[..head], marker, &text[tail..]].concat()
}
