//! Writes a session as Claude Code 2.1 does.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ctxscope::digest::FileDigest;
use serde_json::{Value, json};

use super::work::{Command, WORKSPACE, Work};
use super::{Thread, Totals, joined};
use crate::inputs::{Out, create};

const VERSION: &str = "2.1.358";
const MODEL: &str = "claude-opus-4-5";
/// Past these, the model gets a preview, and the output is saved aside.
const BASH_LIMIT: usize = 30_000;
const MCP_LIMIT: usize = 50_000;
const PREVIEW: usize = 2_000;

pub struct Session<'a> {
    work: Work<'a>,
    path: PathBuf,
    out: Out,
    id: String,
    parent: Option<String>,
    prompt_id: String,
    /// Tokens that the model has seen before, and those that are new to it.
    cached: u64,
    fresh: u64,
    totals: Totals,
}

impl<'a> Session<'a> {
    pub fn begin(home: &Path, mut work: Work<'a>) -> Result<Self> {
        let id = work.uuid();
        let path = home.join(format!(".claude/projects/{}/{id}.jsonl", WORKSPACE.replace('/', "-")));
        let (out, prompt_id, totals) = (create(&path)?, String::new(), Totals::default());
        let mut session = Self { work, path, out, id, parent: None, prompt_id, cached: 0, fresh: 14_000, totals };
        let (system, tools) = (session.work.prose().repeat(8), session.tools());
        let skills = session.work.prose().repeat(8);
        session.attach(json!({"type": "skill_listing", "content": skills}), &skills)?;
        session.attach(json!({"type": "prompt_snapshot", "systemPrompt": [system], "tools": tools}), "")?;
        let shape = json!({"system": [{"type": "text", "text": system}], "tools": tools});
        session.note("api-request-shape", json!({"shapeHash": FileDigest::of(&session.id), "shape": shape}))?;
        Ok(session)
    }

    fn tools(&mut self) -> Vec<Value> {
        let mut tools = Vec::new();
        for index in 0..14 {
            let option = json!({"description": self.work.prose(), "type": "string"});
            let schema = json!({"type": "object", "properties": {"command": option}, "required": ["command"]});
            tools.push(
                json!({"name": format!("Tool{index}"), "description": self.work.prose(), "input_schema": schema}),
            );
        }
        tools
    }

    /// A record outside the conversation.
    fn note(&mut self, kind: &str, rest: Value) -> Result<()> {
        let head = json!({"type": kind, "sessionId": self.id, "timestamp": self.work.tick(), "version": VERSION});
        Ok(writeln!(self.out, "{}", joined(head, rest))?)
    }

    /// A record of the conversation. Its time stands between `body` and the host's own `copies`.
    fn record(&mut self, body: Value, copies: Value) -> Result<()> {
        let uuid = self.work.uuid();
        let parts = [
            body,
            json!({"uuid": uuid, "timestamp": self.work.tick()}),
            copies,
            json!({"userType": "external", "cwd": WORKSPACE, "sessionId": self.id, "version": VERSION}),
        ];
        let head = json!({"parentUuid": self.parent.replace(uuid), "isSidechain": false});
        Ok(writeln!(self.out, "{}", parts.into_iter().fold(head, joined))?)
    }

    fn attach(&mut self, attachment: Value, rendered: &str) -> Result<()> {
        self.record(
            json!({"attachment": attachment, "type": "attachment"}),
            json!({"rendered": [{"content": rendered}]}),
        )
    }

    fn user(&mut self, content: Value, copies: Value) -> Result<()> {
        let message = json!({"role": "user", "content": content});
        self.record(json!({"promptId": self.prompt_id, "type": "user", "message": message}), copies)
    }

    /// One response: a line for each block, each with the same usage.
    fn respond(&mut self, blocks: &[Value], stop_reason: &str) -> Result<()> {
        let (request, id, output) = (self.work.uuid(), self.work.id("msg"), self.work.rng.u64(50..600));
        let hash = FileDigest::of(&request);
        let parameters = json!({"model": MODEL, "max_tokens": 128_000, "thinking": {"type": "adaptive"}});
        self.note("api-request-blob", json!({"hash": hash, "message": {"role": "assistant", "content": blocks}}))?;
        let shape = FileDigest::of(&self.id);
        self.note("api-request", json!({"id": request, "shapeHash": shape, "params": parameters, "tail": [hash]}))?;
        let usage = json!({
            "input_tokens": 6, "cache_creation_input_tokens": self.fresh, "cache_read_input_tokens": self.cached,
            "output_tokens": output, "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
            "service_tier": "standard",
            "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": self.fresh},
        });
        self.totals.tokens += 6 + self.fresh + self.cached + output;
        (self.cached, self.fresh) = (self.cached + self.fresh, output);
        let request_id = self.work.id("req");
        for block in blocks {
            let message = json!({
                "id": id, "type": "message", "role": "assistant", "model": MODEL, "content": [block],
                "stop_reason": stop_reason, "usage": usage,
            });
            let body = json!({"message": message, "requestId": request_id, "requestRef": request, "type": "assistant"});
            self.record(body, json!({}))?;
        }
        Ok(())
    }

    fn run(&mut self, Command { script, output, is_guard }: Command) -> Result<()> {
        let (id, is_mcp) = (self.work.id("toolu"), is_guard && self.work.rng.bool());
        let (name, input) =
            if is_mcp { ("mcp__loopx__should_run", json!({})) } else { ("Bash", json!({"command": script})) };
        let text = json!({"type": "text", "text": self.work.prose()});
        self.respond(&[text, json!({"type": "tool_use", "name": name, "input": input, "id": id})], "tool_use")?;

        let output = output.trim_end();
        let (whole, is_cut, mut copies) = if is_mcp {
            let result = json!({ "result": output });
            let whole = result.to_string();
            let copies = json!({"toolUseResult": whole, "mcpMeta": {"structuredContent": result}});
            let is_cut = whole.chars().count() > MCP_LIMIT;
            (whole, is_cut, copies)
        } else {
            let kept = &output[..output.floor_char_boundary(BASH_LIMIT)];
            let copies = json!({"toolUseResult": {"stdout": kept, "stderr": "", "interrupted": false}});
            (output.to_owned(), output.len() > BASH_LIMIT, copies)
        };
        let mut received = whole.clone();
        if is_cut {
            let saved = self.path.with_extension("").join(format!("tool-results/{id}.txt"));
            create(&saved)?.write_all(whole.as_bytes())?;
            received = format!(
                "<persisted-output>\nOutput too large ({}KB). Full output saved to: {}\n\nPreview (first 2KB):\n{}\n...\n\
                 </persisted-output>",
                whole.len() >> 10,
                saved.display(),
                &whole[..whole.floor_char_boundary(PREVIEW)],
            );
            if !is_mcp {
                copies["toolUseResult"]["persistedOutputPath"] = json!(saved);
                copies["toolUseResult"]["persistedOutputSize"] = json!(whole.len());
            }
        }
        self.totals.cuts += u64::from(is_cut);
        self.fresh += received.len() as u64 / 4;
        self.user(json!([{"tool_use_id": id, "type": "tool_result", "content": received, "is_error": false}]), copies)
    }
}

impl<'a> Thread<'a> for Session<'a> {
    fn work(&mut self) -> &mut Work<'a> {
        &mut self.work
    }

    fn turn(&mut self, commands: Vec<Command>) -> Result<()> {
        self.prompt_id = self.work.uuid();
        let (prompt, answer) = (self.work.prose(), self.work.prose());
        self.user(json!(prompt), json!({}))?;
        for command in commands {
            self.run(command)?;
        }
        self.respond(&[json!({"type": "text", "text": answer})], "end_turn")?;
        self.note("last-prompt", json!({"leafUuid": self.parent}))
    }

    fn end(self) -> Result<(PathBuf, Totals)> {
        super::close(self.out, self.work.now)?;
        Ok((self.path, self.totals))
    }
}
