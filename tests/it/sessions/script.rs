//! Drives the demo's writers one response at a time, with small packets and a fixed clock. Each test says which
//! response comes next, so that it can stage causes that the demo's agent never meets.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ctxscope::demo::{Capture, Clock, CodexTranscript, DemoHome, Heartbeat, Response, Role, Session};
use ctxscope::hosts::codex::hooks::Verdict;
use ctxscope::loopx::delta;
use ctxscope::loopx::preference::{Generation, RequestedValue, Switch};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const START: i64 = 1_780_000_000;
pub const PROJECT: &str = "/srv/app";

pub struct Script {
    pub sandbox: Sandbox,
    pub home: DemoHome,
}

/// One Codex thread. Its public fields shape the responses that follow.
pub struct Thread {
    home: DemoHome,
    pub session: Session,
    transcript: CodexTranscript,
    pub command: String,
    /// Where commands run, if not in the session's own directory.
    pub workdir: Option<String>,
    /// Merged into each packet.
    pub extra: Value,
}

impl Script {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let clock = Clock::at(Timestamp::from_second(START).unwrap(), Duration::from_secs(1));
        let home = DemoHome::empty(&sandbox.path("home"), clock).unwrap();
        home.register(&[("g", None, PROJECT.into())]).unwrap();
        Self { sandbox, home }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.sandbox.path("home").join(name)
    }

    pub fn append(&self, name: impl AsRef<Path>, line: &str) {
        ctxscope::fs::write::append(&self.path(name), format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn save_preference(&self, mode: Switch) {
        self.home.overwrite_preference(Generation::OptIn, RequestedValue::of(mode)).unwrap();
    }

    pub fn declare_hooks(&self, arguments: &str, trust: Verdict) {
        self.home.declare_hooks(&self.path(".codex/hooks.json"), "loopx", arguments, trust).unwrap();
    }

    pub fn session(&self, id: &str) -> Session {
        self.home.session(id, "g", "a", PROJECT)
    }

    pub fn thread(&self, id: &str) -> Thread {
        Thread {
            home: self.home.clone(),
            session: self.session(id),
            transcript: CodexTranscript::begin(&self.home, id, PROJECT, None).unwrap(),
            command: "loopx --format json quota should-run --goal-id g --codex-app --begin-turn".into(),
            workdir: None,
            extra: json!({}),
        }
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.sandbox.run(arguments.iter().copied().chain(["--home", self.path("").to_str().unwrap()]))
    }

    pub fn json(&self, command: &str) -> Value {
        self.run(&[command, "--json"]).json()
    }

    /// The doctor's findings that need a hand.
    pub fn standing(&self) -> Vec<Value> {
        self.json("doctor")["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["severity"] != "info")
            .cloned()
            .collect()
    }
}

impl Thread {
    pub fn transcript(&self) -> &Path {
        self.transcript.path()
    }

    pub fn record(&mut self, kind: &str, payload: Value) {
        self.transcript.record(kind, payload);
        self.transcript.flush().unwrap();
    }

    pub fn compact(&mut self) {
        self.transcript.compact().unwrap();
        self.session.epoch += 1;
    }

    /// Records a command and what it printed.
    pub fn ran(&mut self, command: &str, code: u8, printed: impl ToString) {
        self.ask(command);
        self.answer(code, &printed.to_string());
    }

    pub fn ask(&mut self, command: &str) {
        self.transcript.call(command, self.workdir.as_ref().unwrap_or(&self.session.cwd), None);
    }

    pub fn answer(&mut self, code: u8, printed: &str) {
        self.transcript.output(code, printed);
        self.transcript.flush().unwrap();
    }

    /// Calls the guard, which leaves its row. Returns the packet.
    fn begin_turn(&mut self) -> Value {
        self.transcript.turn_context(&self.session.cwd);
        self.ask(&self.command.clone());
        let id = format!("t{}", self.home.clock.now().as_second() - START);
        let turn = self.home.turn(&self.session.goal_id, &self.session.agent_id, id);
        let mut packet = turn.bare_packet();
        turn.write_guard_row(Heartbeat::Settled).unwrap();
        packet["requirements"] = "Private words that do not change. ".repeat(600).into();
        packet.as_object_mut().unwrap().extend(self.extra.as_object().unwrap().clone());
        packet
    }

    fn begin_capture(&mut self) -> (Capture, Value) {
        let packet = self.begin_turn();
        (self.session.begin_capture(&packet).unwrap(), packet)
    }

    /// Returns the response's capture.
    fn receive(&mut self, response: Response) -> PathBuf {
        self.answer(0, &response.printed);
        response.capture.unwrap()
    }

    pub fn full(&mut self) -> PathBuf {
        let (capture, packet) = self.begin_capture();
        let view = self.session.bind(&capture, Role::Projection, &packet).unwrap();
        let response = self.session.send(capture, view, None).unwrap();
        self.receive(response)
    }

    pub fn delta(&mut self) -> PathBuf {
        let (capture, packet) = self.begin_capture();
        let view = self.session.bind(&capture, Role::Projection, &packet).unwrap();
        let base = self.session.baseline.as_ref().unwrap();
        let changes = delta::make(base.document.root(), view.document.root()).unwrap();
        let response = self.session.send(capture, view, Some(changes)).unwrap();
        self.receive(response)
    }

    /// A full response with no binding, from these files. The last is the one sent.
    pub fn unbound_from(&mut self, roles: &[Role]) -> PathBuf {
        let (capture, packet) = self.begin_capture();
        let files: Vec<_> = roles.iter().map(|role| capture.save(*role, &packet).unwrap()).collect();
        self.receive(capture.send_unbound(files.last().unwrap()).unwrap())
    }

    pub fn unbound(&mut self) -> PathBuf {
        self.unbound_from(&[Role::Delivery])
    }

    pub fn inline(&mut self) {
        let packet = self.begin_turn();
        self.answer(0, &Response::inline(&packet).printed);
    }

    /// The guard decides, saves these files too, and then fails to answer.
    pub fn fail_after(&mut self, roles: &[Role]) {
        let (capture, packet) = self.begin_capture();
        for role in roles {
            capture.save(*role, &packet).unwrap();
        }
        self.answer(1, &capture.fail());
    }

    /// A small packet takes one page.
    pub fn read_to_end(&mut self) {
        let file = self.session.baseline.as_ref().unwrap().file.clone();
        self.ran(&file.read_command(&[]), 0, file.read(&[]).text);
    }
}
