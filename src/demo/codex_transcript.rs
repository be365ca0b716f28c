//! Writes a session's transcript as Codex does. Records reach the file at the next flush.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Clock, DemoHome, line, random_hex};

const CONTEXT_WINDOW: u64 = 258_400;

/// What the model holds before any tool has spoken.
const PROMPT_TOKENS: u64 = 5_200;
const OUTPUT_TOKENS: u64 = 240;
const REASONING_TOKENS: u64 = 128;
const BYTES_PER_TOKEN: usize = 4;

/// In tokens, for a call that asks for no other limit.
const DEFAULT_OUTPUT_LIMIT: usize = 10_000;

#[derive(Debug, Default)]
pub struct CodexTranscript {
    clock: Clock,
    path: PathBuf,
    session_id: String,
    turn_id: Option<String>,
    ordinal: u64,
    /// The id of the latest call, and the most tokens that it gets back.
    call_id: String,
    output_limit: usize,
    unwritten: Vec<u8>,
    /// Tokens in the model's context, and how many of those it has seen before.
    held: u64,
    cached: u64,
}

impl CodexTranscript {
    /// With a `parent`, it is the transcript of that session's sub-agent.
    pub fn begin(home: &DemoHome, session_id: &str, cwd: &str, parent: Option<&str>) -> io::Result<Self> {
        let now = home.clock.now();
        let name = format!("{}-{session_id}.jsonl", now.strftime("sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S"));
        let mut transcript = Self {
            clock: home.clock.clone(),
            path: home.codex_home().join(name),
            session_id: session_id.to_owned(),
            held: PROMPT_TOKENS,
            ..Self::default()
        };
        let mut meta = json!({
            "id": session_id,
            "timestamp": format!("{now:.3}"),
            "cwd": cwd,
            "originator": "ctxscope-demo",
            "cli_version": "0.162.1",
            "history_mode": "paginated",
        });
        if let Some(parent) = parent {
            meta["parent_thread_id"] = parent.into();
            meta["source"] = json!({"subagent": {"thread_spawn": {"parent_thread_id": parent}}});
        }
        transcript.record("session_meta", meta);
        transcript.flush()?;
        Ok(transcript)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn record(&mut self, kind: &str, payload: Value) {
        let timestamp = format!("{:.3}", self.clock.now());
        let record = json!({"timestamp": timestamp, "ordinal": self.ordinal, "type": kind, "payload": payload});
        self.unwritten.extend(line(&record));
        self.ordinal += 1;
        self.clock.tick();
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.clock.append(&self.path, &std::mem::take(&mut self.unwritten))
    }

    pub(super) fn start_turn(&mut self, cwd: &str, prompt: &str) {
        self.turn_id = Some(self.clock.uuid());
        let started = json!({"type": "task_started", "turn_id": self.turn_id, "model_context_window": CONTEXT_WINDOW});
        self.record("event_msg", started);
        self.turn_context(cwd);
        self.held += (prompt.len() / BYTES_PER_TOKEN) as u64;
        let prompt = [json!({"type": "input_text", "text": prompt})];
        self.record("response_item", json!({"type": "message", "role": "user", "content": prompt}));
    }

    pub fn turn_context(&mut self, cwd: &str) {
        self.record("turn_context", json!({"turn_id": self.turn_id, "cwd": cwd, "model": "demo"}));
    }

    pub(super) fn end_turn(&mut self) -> io::Result<()> {
        self.count_tokens();
        self.record("event_msg", json!({"type": "task_complete", "turn_id": self.turn_id}));
        self.flush()
    }

    /// The model runs `command`, and asks for at most `tokens` of its output.
    pub fn call(&mut self, command: &str, workdir: &str, tokens: Option<usize>) {
        self.call_id = format!("call_{:04}", self.ordinal);
        self.output_limit = tokens.unwrap_or(DEFAULT_OUTPUT_LIMIT);
        let arguments = json!({"cmd": command, "workdir": workdir, "max_output_tokens": tokens}).to_string();
        self.record(
            "response_item",
            json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": self.call_id}),
        );
    }

    /// What the latest call printed.
    pub fn output(&mut self, exit_code: u8, text: &str) {
        let tokens = text.len().div_ceil(BYTES_PER_TOKEN);
        let output = format!(
            "Chunk ID: {}\nWall time: 0.9000 seconds\nProcess exited with code {exit_code}\n\
             Original token count: {tokens}\nOutput:\n{}",
            random_hex(6),
            cut_to(self.output_limit, text)
        );
        self.held += tokens.min(self.output_limit) as u64;
        self.record(
            "response_item",
            json!({"type": "function_call_output", "call_id": self.call_id, "output": output}),
        );
    }

    /// One answer of the model.
    pub(super) fn count_tokens(&mut self) {
        let usage = json!({
            "input_tokens": self.held,
            "cached_input_tokens": self.cached,
            "output_tokens": OUTPUT_TOKENS,
            "reasoning_output_tokens": REASONING_TOKENS,
            "total_tokens": self.held + OUTPUT_TOKENS,
        });
        let response_id = format!("resp_{}", random_hex(16));
        let record =
            json!({"thread_id": self.session_id, "turn_id": self.turn_id, "response_id": response_id, "usage": usage});
        self.record("token_usage_record", record);
        let info = json!({"last_token_usage": usage, "model_context_window": CONTEXT_WINDOW});
        self.record("event_msg", json!({"type": "token_count", "info": info}));
        (self.cached, self.held) = (self.held, self.held + OUTPUT_TOKENS);
    }

    pub fn compact(&mut self) -> io::Result<()> {
        let summary = "Summary so far: several todos are done and committed. Ask LoopX for the next.";
        self.record(
            "compacted",
            json!({"message": summary, "replacement_history": [], "window_id": self.clock.uuid()}),
        );
        (self.held, self.cached) = (PROMPT_TOKENS, 0);
        self.flush()
    }

    pub(super) fn abort_turn(&mut self) -> io::Result<()> {
        self.record("event_msg", json!({"type": "turn_aborted", "turn_id": self.turn_id, "reason": "interrupted"}));
        self.flush()
    }
}

/// Drops the middle of an output that is over `limit` tokens.
pub fn cut_to(limit: usize, text: &str) -> String {
    let (tokens, half) = (text.len().div_ceil(BYTES_PER_TOKEN), limit * BYTES_PER_TOKEN / 2);
    if tokens <= limit {
        return text.to_owned();
    }
    let (head, tail) = (&text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..]);
    format!(
        "Warning: truncated output (original token count: {tokens})\nTotal output lines: {}\n\n\
         {head}…{} tokens truncated…{tail}",
        text.lines().count(),
        tokens - limit
    )
}
