//! One thread of a Claude Code session, written in the shapes of version 2.1.358.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Clock, joined, line, random_hex};

const BASH_LIMIT: usize = 30_000;
const PREVIEW_CHARACTERS: usize = 2_000;
const BYTES_PER_TOKEN: usize = 4;
/// The system text and the tools.
const OPENING_TOKENS: usize = 14_000;
const OUTPUT_TOKENS: usize = 90;

#[derive(Clone, Debug, Default)]
pub struct ClaudeTranscript {
    clock: Clock,
    path: PathBuf,
    /// Holds the session's saved outputs and its other threads.
    folder: PathBuf,
    session_id: String,
    /// `None` in the main thread.
    agent_id: Option<String>,
    workspace: String,
    prompt_id: String,
    latest_record: Option<String>,
    /// The tokens of the latest request, and those that have come since.
    cached_tokens: usize,
    new_tokens: usize,
}

impl ClaudeTranscript {
    pub(super) fn begin(claude_home: &Path, workspace: String, clock: Clock) -> Self {
        let session_id = clock.uuid();
        let folder = claude_home.join("projects").join(project_name(&workspace)).join(&session_id);
        let path = folder.with_extension("jsonl");
        Self { clock, path, folder, session_id, workspace, new_tokens: OPENING_TOKENS, ..Self::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    pub fn prompt(&mut self, text: &str) -> io::Result<()> {
        self.prompt_id = self.clock.uuid();
        self.user(text.into(), json!({}))
    }

    /// The model's last word on a prompt.
    pub fn answer(&mut self, text: &str) -> io::Result<()> {
        self.respond(json!({"type": "text", "text": text}), "end_turn")
    }

    /// The model calls a tool. Returns the call's id.
    pub fn call(&mut self, tool: &str, input: &Value) -> io::Result<String> {
        let id = format!("toolu_{}", random_hex(24));
        self.respond(json!({"type": "tool_use", "name": tool, "input": input, "id": id}), "tool_use")?;
        Ok(id)
    }

    /// The model receives `text`, and the host keeps `host_copy` beside it.
    pub fn result(&mut self, call_id: &str, text: &str, is_error: bool, host_copy: &Value) -> io::Result<()> {
        let block = json!({"tool_use_id": call_id, "type": "tool_result", "content": text, "is_error": is_error});
        self.user(json!([block]), json!({"toolUseResult": host_copy}))
    }

    /// Runs a command that succeeds. Returns where its output was saved, if it was too large to send.
    pub fn bash(&mut self, command: &str, output: &str) -> io::Result<Option<PathBuf>> {
        let id = self.call("Bash", &json!({"command": command}))?;
        if output.len() <= BASH_LIMIT {
            self.result(&id, output.trim_end(), false, &json!({"stdout": output.trim_end(), "stderr": ""}))?;
            return Ok(None);
        }
        let path = self.save(output)?;
        let start: String = output.chars().take(PREVIEW_CHARACTERS).collect();
        let preview = format!(
            "<persisted-output>\nOutput too large ({}KB). Full output saved to: {}\n\n\
             Preview (first 2KB):\n{start}\n...\n</persisted-output>",
            output.len() / 1024,
            path.display(),
        );
        let stdout = &output[..output.floor_char_boundary(BASH_LIMIT)];
        let copy = json!({"stdout": stdout, "persistedOutputPath": path, "persistedOutputSize": output.len()});
        self.result(&id, &preview, false, &copy)?;
        Ok(Some(path))
    }

    /// Writes an output where the host saves those that it does not send.
    pub fn save(&self, output: &str) -> io::Result<PathBuf> {
        let path = self.folder.join("tool-results").join(format!("{}.txt", random_hex(9)));
        super::write_file(&path, output)?;
        self.clock.date(&path)?;
        Ok(path)
    }

    /// The model reads all of a file with the Read tool.
    pub fn read(&mut self, path: &Path) -> io::Result<()> {
        let (id, text) = (self.call("Read", &json!({"file_path": path}))?, std::fs::read_to_string(path)?);
        let numbered: Vec<_> = (1..).zip(text.split('\n')).map(|(number, line)| format!("{number}\t{line}")).collect();
        let file = json!({"filePath": path, "numLines": numbered.len(), "startLine": 1, "totalLines": numbered.len()});
        self.result(&id, &numbered.join("\n"), false, &json!({"type": "text", "file": file}))
    }

    /// A sub-agent does `work` in a file of its own, and hands back only its last words.
    pub fn delegate(&mut self, task: &str, work: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        const REPORT: &str = "Done. Nothing stands in the way.";
        let id = self.call("Agent", &json!({"prompt": task}))?;
        let agent_id = random_hex(17);
        let mut agent = self.side_thread(&agent_id, &format!("agent-{agent_id}.jsonl"));
        agent.user(task.into(), json!({}))?;
        work(&mut agent)?;
        agent.answer(REPORT)?;
        self.result(&id, REPORT, false, &json!({"status": "completed", "agentId": agent_id}))
    }

    /// The host has the history summed up, in a call that only a side file records.
    pub fn compact(&mut self) -> io::Result<()> {
        let (usage, request_id) = (self.count_request(), format!("req_{}", random_hex(24)));
        let call =
            json!({"type": "model_call", "source": "compact", "came": {"requestId": request_id, "usage": usage}});
        let mut calls = self.side_thread("model-calls", "model-calls/calls.jsonl.record");
        calls.record(json!({"attachment": call, "type": "attachment"}))?;

        let metadata = json!({"trigger": "auto", "preTokens": self.cached_tokens, "postTokens": OUTPUT_TOKENS});
        let before = self.latest_record.take();
        self.record(json!({
            "logicalParentUuid": before,
            "type": "system",
            "subtype": "compact_boundary",
            "compactMetadata": metadata,
        }))?;
        (self.cached_tokens, self.new_tokens) = (0, OPENING_TOKENS);
        self.user("So far: two todos are done. Ask LoopX for the next.".into(), json!({"isCompactSummary": true}))
    }

    fn side_thread(&self, agent_id: &str, file: &str) -> Self {
        Self {
            path: self.folder.join("subagents").join(file),
            agent_id: Some(agent_id.to_owned()),
            latest_record: None,
            cached_tokens: 0,
            new_tokens: OPENING_TOKENS,
            ..self.clone()
        }
    }

    fn user(&mut self, content: Value, more: Value) -> io::Result<()> {
        self.new_tokens += content.to_string().len() / BYTES_PER_TOKEN;
        let mut record = json!({"promptId": self.prompt_id, "type": "user", "message": {"role": "user"}});
        record["message"]["content"] = content;
        self.record(joined(record, more))
    }

    /// Each block has a line of its own, which repeats the response's id and usage.
    fn respond(&mut self, last_block: Value, stop_reason: &str) -> io::Result<()> {
        let (id, request, usage) = (format!("msg_{}", random_hex(24)), self.clock.uuid(), self.count_request());
        for block in [json!({"type": "thinking", "thinking": "One step at a time."}), last_block] {
            let message = json!({
                "id": id,
                "role": "assistant",
                "model": "demo",
                "content": [block],
                "stop_reason": stop_reason,
                "usage": usage,
            });
            self.record(json!({"message": message, "requestRef": request, "type": "assistant"}))?;
        }
        Ok(())
    }

    fn count_request(&mut self) -> Value {
        let usage = json!({
            "input_tokens": 0,
            "cache_creation_input_tokens": self.new_tokens,
            "cache_read_input_tokens": self.cached_tokens,
            "output_tokens": OUTPUT_TOKENS,
        });
        self.cached_tokens += std::mem::replace(&mut self.new_tokens, OUTPUT_TOKENS);
        usage
    }

    fn record(&mut self, own: Value) -> io::Result<()> {
        self.clock.advance(Duration::from_millis(600));
        let uuid = self.clock.uuid();
        let parent = self.latest_record.replace(uuid.clone());
        let mut record = json!({"parentUuid": parent, "isSidechain": self.agent_id.is_some()});
        if let Some(agent_id) = &self.agent_id {
            record["agentId"] = json!(agent_id);
        }
        let common = json!({
            "uuid": uuid,
            "timestamp": format!("{:.3}", self.clock.now()),
            "cwd": self.workspace,
            "sessionId": self.session_id,
            "version": "2.1.358",
        });
        self.clock.append(&self.path, &line(&joined(joined(record, own), common)))
    }
}

/// Held to a length that any file system takes.
fn project_name(workspace: &str) -> String {
    workspace.replace(['/', '.', '_', ' '], "-").chars().take(60).collect()
}
