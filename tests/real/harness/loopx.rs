//! Running the real LoopX: a Goal, and the two ways in which it gives Codex a turn.

use std::cell::{Cell, RefCell};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Machine, Reply, Request, succeed};
use crate::support::{files_under, finish};

/// A Goal with one agent, in a project folder of the Goal's name.
pub struct Goal {
    pub id: String,
    pub agent: String,
    /// The Codex thread that its heartbeats wake, once there has been one.
    pub thread: RefCell<Option<String>>,
    turns: Cell<u32>,
}

/// How far the agent goes in a heartbeat. It also stops at a packet that was cut, or that says not to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    Asked = 1,
    Bound,
    WrittenBack,
    Spent,
}

impl Goal {
    fn next_turn_id(&self) -> String {
        self.turns.set(self.turns.get() + 1);
        format!("turn-{}", self.turns.get())
    }
}

impl Machine {
    /// Runs `loopx` in the Goal's project. It must succeed.
    #[track_caller]
    pub fn loopx(&self, goal: &Goal, arguments: &[&str]) -> Value {
        succeed(self.command("loopx", &goal.id).args(["--format", "json"]).args(arguments)).json()
    }

    /// Makes a project, and in it a Goal with `todos` open Todos.
    pub fn goal(&self, id: &str, todos: usize) -> Goal {
        let goal = Goal { id: id.into(), agent: "codex-main".into(), thread: RefCell::default(), turns: Cell::new(0) };
        self.sandbox.write(format!("{id}/README.md"), "# Notes\n");
        succeed(self.command("git", id).args(["init", "--quiet"]));
        self.loopx(&goal, &["bootstrap", "--project", ".", "--goal-id", id, "--objective", "Keep the notes in order"]);
        self.loopx(&goal, &["register-agent", "--goal-id", id, "--agent-id", &goal.agent, "--execute"]);
        for number in 1..=todos {
            let text = format!("Write chapter {number} of the notes");
            let kind = ["--role", "agent", "--task-class", "advancement_task"];
            self.loopx(&goal, &[&["todo", "add", "--goal-id", id, "--text", &text], &kind[..]].concat());
        }
        goal
    }

    /// Wakes the Goal's thread with LoopX's own prompt, as the Codex App does. Returns the turn's id.
    pub fn heartbeat(&self, goal: &Goal, until: Until) -> String {
        let prompt =
            self.loopx(goal, &["heartbeat-prompt", "--goal-id", &goal.id, "--agent-id", &goal.agent, "--codex-app"]);
        let turn_id = goal.next_turn_id();
        let mut agent = Agent { turn_id: turn_id.clone(), until, steps: 0, commands: Vec::new() };
        let thread = goal.thread.take();
        let prompt = prompt["task_body"].as_str().unwrap();
        let thread = self.turn(&goal.id, thread.as_deref(), prompt, move |request| agent.reply(request));
        goal.thread.replace(Some(thread));
        turn_id
    }

    /// One `loopx turn run-once` with Codex as its host, in which the model reports progress.
    /// `validation` is the program that judges it, such as `true` or `false`. Returns what LoopX prints.
    pub fn run_once(&self, goal: &Goal, validation: &str) -> Value {
        finish(&mut self.run_once_command(goal, validation, &["--turn-instance-id", &goal.next_turn_id()])).json()
    }

    /// The same, not yet started. `turn` are the flags that say which Turn it is.
    pub fn run_once_command(&self, goal: &Goal, validation: &str, turn: &[&str]) -> std::process::Command {
        self.model.follow(|request| Reply::Say(progress_report(&request.prompt()).to_string()));
        let mut command = self.command("loopx", &goal.id);
        command.args(["--format", "json", "turn", "run-once", "--goal-id", &goal.id, "--agent-id", &goal.agent]);
        command.args(turn).args(["--project", ".", "--host", "codex-cli"]);
        command.args(["--codex-sandbox", "danger-full-access", "--execute"]);
        command.args(["--validation-command-json", &json!([validation]).to_string()]);
        command
    }

    /// Ends the Node process that LoopX left behind for this home, which would idle for five minutes.
    pub(super) fn stop_loopx_runtime(&self) {
        for directory in std::fs::read_dir(self.sandbox.path("tmp")).unwrap().map(Result::unwrap) {
            if !directory.file_name().to_string_lossy().starts_with("loopx-effect-runtime-") {
                continue;
            }
            for file in files_under(&directory.path()).iter().filter(|file| file.extension() == Some("json".as_ref())) {
                let record: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
                if let Some(pid) = record["pid"].as_i64().and_then(|pid| Pid::from_raw(pid as i32)) {
                    // It may have ended by itself.
                    let _ = kill_process(pid, Signal::KILL);
                }
            }
        }
    }
}

/// A model that does as LoopX says: it runs the command in the prompt, then those in each packet.
struct Agent {
    turn_id: String,
    until: Until,
    steps: usize,
    commands: Vec<String>,
}

impl Agent {
    fn reply(&mut self, request: &Request) -> Reply {
        if self.steps == 0 {
            let prompt = request.prompt();
            let block = prompt.split("```").find(|block| block.starts_with("sh\n")).unwrap();
            self.commands.push(block["sh\n".len()..].trim().replace("<current_time_iso>", &self.turn_id));
        } else if self.commands.is_empty() {
            self.commands = next_commands(request.outputs().pop().unwrap().body());
        }
        if self.commands.is_empty() || self.steps == self.until as usize {
            return Reply::Say("That is all for now.".into());
        }
        self.steps += 1;
        Reply::Run(self.commands.remove(0))
    }
}

/// What a packet tells the agent to run, with the blanks filled in.
fn next_commands(output: &str) -> Vec<String> {
    let Ok(packet) = serde_json::from_str::<Value>(output) else { return Vec::new() };
    if packet["decision"] != "run" {
        return Vec::new();
    }
    let channel = &packet["interaction_contract"]["cli_channel"];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    if channel["selection_required"] == true {
        let selection = &channel["selection_command"];
        let line = format!("{} {}", text(&selection["route_prefix"]), text(&selection["command_args_template"]));
        return vec![line.replace("{todo_id}", &text(&packet["selected_todo"]["todo_id"]))];
    }
    let fill = |line: String| {
        line.replace("<validated_progress>", "validated_progress")
            .replace("<scale>", "implementation")
            .replace("<outcome>", "outcome_progress --vision-unchanged-reason 'The plan holds'")
    };
    channel["next_cli_actions"].as_array().unwrap().iter().map(text).map(fill).collect()
}

/// The typed result that `run-once` asks of its host.
fn progress_report(prompt: &str) -> Value {
    let turn_key = regex::Regex::new(r#""turn_key":\s*"(sha256:[0-9a-f]{64})""#).unwrap();
    json!({
        "schema_version": "loopx_turn_result_v0",
        "turn_key": turn_key.captures(prompt).unwrap()[1],
        "result_kind": "validated_progress",
        "completed_phases": ["host_execute", "typed_result"],
        "classification": "chapter_written",
        "summary": "Wrote a chapter",
        "recommended_action": "Write the next chapter",
        "next_action": "Write the next chapter",
        "vision_unchanged_reason": "The plan holds",
        "delivery_batch_scale": "implementation",
        "delivery_outcome": "outcome_progress",
        "work_evidence": ["README.md"],
        "validation_evidence": ["the chapter is there"],
        "path_delta_mode": "unchanged",
        "agent_vision_json": "",
        "progress_observation_json": "",
    })
}
