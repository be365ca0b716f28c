//! Writes a session's transcript as Codex does.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::clock::{Clock, line, random_hex};

const CONTEXT_WINDOW: u64 = 258_400;

/// What the model holds before any tool has spoken.
const PROMPT_TOKENS: u64 = 5_200;
const OUTPUT_TOKENS: u64 = 240;
const REASONING_TOKENS: u64 = 128;
const BYTES_PER_TOKEN: usize = 4;

/// In tokens: what LoopX asks operators to allow.
pub(super) const OUTPUT_LIMIT: usize = 20_000;

/// How long a command runs, in simulated time.
const COMMAND_TIME: Duration = Duration::from_millis(900);

#[derive(Debug)]
pub(super) struct Rollout {
    pub path: PathBuf,
    session_id: String,
    workspace: String,
    turn_id: String,
    ordinal: u64,
    /// In tokens, for the latest call.
    output_limit: usize,
    /// Records that are not yet in the file.
    unwritten: Vec<u8>,
    /// Tokens in the model's context, and how many of those it has seen before.
    held: u64,
    cached: u64,
}

impl Rollout {
    pub fn begin(codex_home: &Path, session_id: &str, workspace: &str, clock: Clock) -> io::Result<Self> {
        let now = clock.now();
        let directory = codex_home.join(now.strftime("sessions/%Y/%m/%d").to_string());
        std::fs::create_dir_all(&directory)?;
        let mut rollout = Self {
            path: directory.join(format!("rollout-{}-{session_id}.jsonl", now.strftime("%Y-%m-%dT%H-%M-%S"))),
            session_id: session_id.to_owned(),
            workspace: workspace.to_owned(),
            turn_id: String::new(),
            ordinal: 0,
            output_limit: OUTPUT_LIMIT,
            unwritten: Vec::new(),
            held: PROMPT_TOKENS,
            cached: 0,
        };
        let meta = json!({
            "id": session_id,
            "timestamp": format!("{now:.3}"),
            "cwd": workspace,
            "originator": "ctxscope-demo",
            "cli_version": "0.162.1",
            "history_mode": "paginated",
        });
        rollout.record(clock, "session_meta", meta);
        rollout.flush(clock).map(|()| rollout)
    }

    fn record(&mut self, clock: Clock, kind: &str, payload: Value) {
        let timestamp = format!("{:.3}", clock.now());
        self.unwritten
            .extend(line(&json!({"timestamp": timestamp, "ordinal": self.ordinal, "type": kind, "payload": payload})));
        self.ordinal += 1;
    }

    pub fn flush(&mut self, clock: Clock) -> io::Result<()> {
        clock.append(&self.path, &std::mem::take(&mut self.unwritten))
    }

    pub fn start_turn(&mut self, clock: Clock) {
        self.start_turn_with(clock, "Heartbeat: ask LoopX what to do, and do one step of it.");
    }

    pub fn start_turn_with(&mut self, clock: Clock, prompt: &str) {
        self.turn_id = clock.uuid();
        let started = json!({"type": "task_started", "turn_id": self.turn_id, "model_context_window": CONTEXT_WINDOW});
        self.record(clock, "event_msg", started);
        self.record(clock, "turn_context", json!({"turn_id": self.turn_id, "cwd": self.workspace, "model": "demo"}));
        self.held += (prompt.len() / BYTES_PER_TOKEN) as u64;
        let prompt = [json!({"type": "input_text", "text": prompt})];
        self.record(clock, "response_item", json!({"type": "message", "role": "user", "content": prompt}));
    }

    pub fn end_turn(&mut self, clock: Clock) -> io::Result<()> {
        self.count_tokens(clock);
        self.record(clock, "event_msg", json!({"type": "task_complete", "turn_id": self.turn_id}));
        self.flush(clock)
    }

    /// Returns the call's id.
    pub fn call(&mut self, clock: Clock, command: &str) -> String {
        self.call_limited_to(OUTPUT_LIMIT, clock, command)
    }

    /// Like [`call`](Self::call), asking for at most `tokens` of its output.
    pub fn call_limited_to(&mut self, tokens: usize, clock: Clock, command: &str) -> String {
        self.output_limit = tokens;
        let id = format!("call_{:04}", self.ordinal);
        let arguments = json!({"cmd": command, "workdir": self.workspace, "max_output_tokens": tokens}).to_string();
        let call = json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": id});
        self.record(clock, "response_item", call);
        self.count_tokens(clock);
        id
    }

    pub fn output(&mut self, clock: &mut Clock, call_id: &str, exit_code: u8, text: &str) {
        clock.advance(COMMAND_TIME);
        let (chunk, seconds) = (random_hex(6), COMMAND_TIME.as_secs_f32());
        let tokens = text.len().div_ceil(BYTES_PER_TOKEN);
        let text = cut_to(self.output_limit, text);
        let output = format!(
            "Chunk ID: {chunk}\nWall time: {seconds:.4} seconds\nProcess exited with code {exit_code}\n\
             Original token count: {tokens}\nOutput:\n{text}"
        );
        self.held += tokens.min(self.output_limit) as u64;
        self.record(
            *clock,
            "response_item",
            json!({"type": "function_call_output", "call_id": call_id, "output": output}),
        );
    }

    /// One answer of the model.
    fn count_tokens(&mut self, clock: Clock) {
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
        self.record(clock, "token_usage_record", record);
        let info = json!({"last_token_usage": usage, "model_context_window": CONTEXT_WINDOW});
        self.record(clock, "event_msg", json!({"type": "token_count", "info": info}));
        (self.cached, self.held) = (self.held, self.held + OUTPUT_TOKENS);
    }

    pub fn compacted(&mut self, clock: Clock) -> io::Result<()> {
        let summary = "Summary so far: several todos are done and committed. Ask LoopX for the next.";
        self.record(
            clock,
            "compacted",
            json!({"message": summary, "replacement_history": [], "window_id": clock.uuid()}),
        );
        (self.held, self.cached) = (PROMPT_TOKENS, 0);
        self.flush(clock)
    }

    pub fn aborted(&mut self, clock: Clock) -> io::Result<()> {
        self.record(
            clock,
            "event_msg",
            json!({"type": "turn_aborted", "turn_id": self.turn_id, "reason": "interrupted"}),
        );
        self.flush(clock)
    }
}

/// Drops the middle of an output that is over `limit` tokens.
fn cut_to(limit: usize, text: &str) -> String {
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
