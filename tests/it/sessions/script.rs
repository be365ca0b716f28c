//! Writes what LoopX and Codex would leave, one response at a time. It decides nothing: each test
//! says which response comes next, so that it can stage causes the demo's agent never meets.

use std::cell::Cell;
use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ctxscope::digest::FileDigest;
use ctxscope::json::Document;
use ctxscope::json::canonical::{self, Dialect};
use ctxscope::loopx::delta::{self, Binding};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const START: i64 = 1_780_000_000;

pub struct Script {
    pub sandbox: Sandbox,
    seconds: Cell<i64>,
}

/// One Codex thread. Its public fields shape the responses that follow.
pub struct Thread<'a> {
    stage: &'a Script,
    pub id: String,
    pub agent: String,
    pub epoch: u32,
    pub generation: Option<String>,
    /// Writes as the early builds do.
    pub is_early: bool,
    pub command: String,
    pub cwd: String,
    pub workdir: Option<String>,
    /// Merged into each packet.
    pub extra: Value,
    previous: Option<(Value, Binding, Vec<u8>)>,
}

/// The files of one call, before it is answered.
struct Call {
    directory: PathBuf,
    packet: Value,
    decision: FileDigest,
}

pub fn chmod(path: &Path, mode: u32) {
    std::fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

impl Script {
    pub fn new() -> Self {
        let stage = Self { sandbox: Sandbox::new(), seconds: Cell::new(START) };
        let registry = json!({"common_runtime_root": stage.path(".loopx"), "goals": [{"id": "g", "repo": "/srv/app"}]});
        stage.write(".loopx/registry.global.json", &registry);
        stage
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.sandbox.path("home").join(name)
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_second(self.seconds.replace(self.seconds.get() + 1)).unwrap()
    }

    /// Writes a private file, and returns a reference to it.
    pub fn write(&self, name: impl AsRef<Path>, value: &Value) -> Value {
        let (path, text) = (self.path(name), format!("{value}\n"));
        self.sandbox.write(&path, &text);
        path.ancestors().skip(1).take(2).for_each(|directory| chmod(directory, 0o700));
        chmod(&path, 0o600);
        let written = std::time::UNIX_EPOCH + std::time::Duration::from_secs(self.now().as_second() as u64);
        File::open(&path).unwrap().set_modified(written).unwrap();
        json!({"path": path, "sha256": FileDigest::of(&text), "total_bytes": text.len()})
    }

    pub fn append(&self, name: impl AsRef<Path>, line: impl std::fmt::Display) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        writeln!(File::options().create(true).append(true).open(path).unwrap(), "{line}").unwrap();
    }

    pub fn save_preference(&self, entry: Value) {
        let configuration =
            json!({"schema_version": "loopx_machine_configuration_v0", "namespaces": {"context_delivery": entry}});
        self.write(".loopx/machine/configuration.json", &configuration);
    }

    /// Declares LoopX's SessionStart hook with `arguments`, and records `state` for it.
    pub fn declare_hook(&self, arguments: &str, state: impl FnOnce(&str) -> String) {
        let handler = json!({"async": false, "command": format!("loopx quota context-hook --codex-app {arguments}"), "timeout": 10, "type": "command"});
        let hash = FileDigest::of(json!({"event_name": "session_start", "hooks": [handler]}).to_string());
        let file = self.write(".codex/hooks.json", &json!({"hooks": {"SessionStart": [{"hooks": [handler]}]}}));
        let key = format!("{}:session_start:0:0", file["path"].as_str().unwrap());
        self.append(
            ".codex/config.toml",
            format!("[hooks.state.{key:?}]\n{}", state(&format!("trusted_hash = \"sha256:{hash}\""))),
        );
    }

    pub fn thread(&self, id: &str) -> Thread<'_> {
        let thread = Thread {
            stage: self,
            id: id.into(),
            agent: "a".into(),
            epoch: 0,
            generation: None,
            is_early: false,
            command: "loopx --format json quota should-run --goal-id g --codex-app --begin-turn".into(),
            cwd: "/srv/app".into(),
            workdir: None,
            extra: json!({}),
            previous: None,
        };
        thread.record("session_meta", json!({"id": id, "cwd": thread.cwd}));
        thread
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.sandbox.run(arguments.iter().copied().chain(["--home", self.path("").to_str().unwrap()]))
    }

    pub fn json(&self, command: &str) -> Value {
        self.run(&[command, "--json"]).json()
    }
}

impl Thread<'_> {
    pub fn transcript(&self) -> PathBuf {
        self.stage.path(format!(".codex/sessions/2026/05/28/rollout-2026-05-28T20-26-40-{}.jsonl", self.id))
    }

    pub fn directory(&self) -> PathBuf {
        self.stage.path(".loopx/context-delivery").join(FileDigest::of(&self.id).hex())
    }

    pub fn record(&self, kind: &str, payload: Value) {
        self.stage.append(self.transcript(), json!({"timestamp": self.stage.now(), "type": kind, "payload": payload}));
    }

    /// Records a command and what it printed.
    pub fn ran(&self, command: &str, code: i32, printed: impl std::fmt::Display) {
        self.asked(command);
        self.answered(code, printed);
    }

    fn asked(&self, command: &str) {
        let arguments = json!({"cmd": command, "workdir": self.workdir}).to_string();
        self.record(
            "response_item",
            json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": "c"}),
        );
    }

    fn answered(&self, code: i32, printed: impl std::fmt::Display) {
        let output =
            format!("Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code {code}\nOutput:\n{printed}\n");
        self.record("response_item", json!({"type": "function_call_output", "call_id": "c", "output": output}));
    }

    /// Begins a turn, and leaves its receipt.
    fn packet(&self) -> Value {
        self.record("turn_context", json!({"cwd": self.cwd}));
        self.asked(&self.command);
        let at = self.stage.now();
        let turn = format!("t{}", at.as_second() - START);
        let receipt = json!({"event_kind": "quota_should_run", "goal_id": "g", "agent_id": self.agent, "recorded_at": at, "details": {"turn_instance_id": turn}});
        self.stage.append(".loopx/goals/g/rollout-event-log.jsonl", receipt);
        let mut packet = json!({
            "ok": true, "mode": "should-run", "goal_id": "g",
            "heartbeat_receipt": {"turn_instance_id": turn, "recorded_at": at},
            "agent_identity": {"agent_id": self.agent},
            "requirements": "Private words that do not change. ".repeat(600),
        });
        packet.as_object_mut().unwrap().extend(self.extra.as_object().unwrap().clone());
        packet
    }

    fn decide(&self) -> Call {
        let packet = self.packet();
        let name = FileDigest::of(packet.to_string()).short();
        let directory = self.stage.path(format!(".loopx/context-delivery/decision-{name}"));
        if !self.directory().join("lock").exists() {
            self.stage.write(self.directory().join("lock"), &Value::Null);
        }
        let decision =
            self.stage.write(directory.join("decision.json"), &packet)["sha256"].as_str().unwrap().parse().unwrap();
        Call { directory, packet, decision }
    }

    fn respond(&self, call: Call, mode: &str, sent: &Value, mut more: Value) -> PathBuf {
        more.as_object_mut().unwrap().extend(sent.as_object().unwrap().clone());
        (more["ok"], more["mode"], more["capture_sha256"]) = (true.into(), mode.into(), json!(call.decision));
        self.answered(0, more);
        call.directory
    }

    /// Saves the view, and makes it the next baseline.
    fn bind(&mut self, call: &Call) -> (Value, Binding) {
        let view = self.stage.write(call.directory.join("projection.json"), &call.packet);
        let document = Document::parse(call.packet.to_string()).unwrap();
        let target = Binding {
            projection_version: delta::SCHEMA.into(),
            surface: "quota_packet".into(),
            goal_id: "g".into(),
            agent_id: self.agent.clone(),
            session_id: self.id.clone(),
            context_epoch: format!("{:032x}", self.epoch),
            continuity_generation: self.generation.clone(),
            capture_id: call.decision.hex(),
            context_digest: canonical::digest(document.root(), Dialect::JavaScript).unwrap(),
        };
        self.previous = Some((view.clone(), target.clone(), document.bytes().to_vec()));
        (view, target)
    }

    fn save_journal(&self, view: &Value, sent: &Value, target: &Binding) {
        let (mut recovery, mut pending) = (view.clone(), sent.clone());
        (recovery["target"], pending["ancestry"]) = (json!(target), u8::from(view != sent).into());
        if !self.is_early {
            recovery["continuity_basis"] = "captured_file".into();
        }
        let journal = json!({"session_id": self.id, "cwd": self.cwd, "context_epoch": target.context_epoch, "recovery": recovery, "pending": pending});
        self.stage.write(self.directory().join("session.json"), &journal);
    }

    pub fn full(&mut self) -> PathBuf {
        let call = self.decide();
        let (view, target) = self.bind(&call);
        self.save_journal(&view, &view, &target);
        self.respond(call, "full", &view, json!({"recovery": view, "target": target}))
    }

    pub fn delta(&mut self) -> PathBuf {
        let (call, (baseline, base, text)) = (self.decide(), self.previous.take().unwrap());
        let (view, target) = self.bind(&call);
        let (before, now) = (Document::parse(text).unwrap(), Document::parse(call.packet.to_string()).unwrap());
        let mut more = json!({"recovery": view, "baseline_reference": baseline});
        let envelope =
            delta::make(before.root(), now.root()).unwrap().envelope(&base, &target, more.as_object().unwrap().clone());
        let sent = self.stage.write(call.directory.join("delivery.json"), &serde_json::from_str(&envelope).unwrap());
        self.save_journal(&view, &sent, &target);
        more["target"] = json!(target);
        self.respond(call, "delta", &sent, more)
    }

    /// A full response with no binding, from these files. The last is the one sent.
    pub fn unbound_from(&self, names: &[&str]) -> PathBuf {
        let call = self.decide();
        let sent: Vec<_> = names.iter().map(|name| self.stage.write(call.directory.join(name), &call.packet)).collect();
        self.respond(call, "full", sent.last().unwrap(), json!({}))
    }

    pub fn unbound(&self) -> PathBuf {
        self.unbound_from(&["delivery.json"])
    }

    pub fn inline(&self) {
        self.answered(0, self.packet());
    }

    /// The guard decides, saves these files too, and then fails to answer.
    pub fn fail_after(&self, names: &[&str]) {
        let call = self.decide();
        names.iter().for_each(|name| drop(self.stage.write(call.directory.join(name), &call.packet)));
        let saved = json!({"path": call.directory.join("decision.json")});
        self.answered(1, json!({"ok": false, "mode": "should-run", "error_code": "quota_decision_transport_failed", "captured_decision": saved}));
    }

    pub fn read_to_end(&self) {
        let digest = &self.previous.as_ref().unwrap().0["sha256"];
        let page = json!({"ok": true, "schema_version": "context_capture_page_v1", "sha256": digest, "eof": true});
        self.ran("loopx quota context-read --offset 0", 0, page);
    }
}
