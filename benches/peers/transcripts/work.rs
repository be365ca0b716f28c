//! What an agent runs and what that prints, whatever its host.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::inputs::Prose;

pub const WORKSPACE: &str = "/srv/projects/ledger";
pub const GOAL: &str = "ledger";

/// Stand for the turn's id and time in a prepared reply.
const TURN: &str = "@TURN@";
const TIME: &str = "@TIME@";

pub struct Command {
    pub script: String,
    pub output: String,
    pub is_guard: bool,
}

/// Outputs that are made once and shared by all threads.
pub struct Outputs {
    packets: Vec<String>,
    receipts: Vec<String>,
    listings: Vec<String>,
    pub prose: Vec<String>,
}

impl Outputs {
    pub fn new() -> Self {
        let mut prose = Prose::new();
        // Most commands print little, and a few print more than any limit.
        let listing_bytes = |step: usize| if step % 40 == 39 { 60_000 } else { 60 + (step % 40).pow(3) / 3 };
        Self {
            packets: (0..21).map(|step| reply(&mut prose, "should-run", 40_000 + step * 2_000)).collect(),
            receipts: (0..6).map(|step| reply(&mut prose, "spend-slot", 8_000 + step * 1_000)).collect(),
            listings: (0..120).map(|step| source_code(&mut prose, listing_bytes(step))).collect(),
            prose: (0..40).map(|step| prose.markdown(100 + step * 40)).collect(),
        }
    }
}

/// One of LoopX's replies: about sixty top-level fields, and a quote in every dozen bytes.
fn reply(prose: &mut Prose, mode: &str, bytes: usize) -> String {
    let mut reply = json!({
        "ok": true,
        "mode": mode,
        "goal_id": GOAL,
        "should_run": true,
        "heartbeat_receipt": {"turn_instance_id": TURN, "status": "committed", "recorded_at": TIME},
        "agent_identity": {"agent_id": "main", "registered": true},
    });
    let mut size = 0;
    for field in 0.. {
        let (name, value) = match field % 9 {
            0 => ("summary", rows(prose, bytes / 2_200)),
            1 | 5 => ("policy", rows(prose, 1)),
            2 | 6 => ("reason", json!(prose.sentence())),
            _ => ("allowed", json!(field % 2 == 0)),
        };
        size += value.to_string().len() + 14;
        reply[if field == 27 { "interaction_contract".to_owned() } else { format!("{name}_{field}") }] = value;
        if size >= bytes {
            break;
        }
    }
    format!("{reply}\n")
}

fn rows(prose: &mut Prose, count: usize) -> Value {
    let mut rows = Map::new();
    for index in 0..count {
        let row = json!({
            "schema_version": "todo_item_v0",
            "status": "open",
            "index": index,
            "text": prose.sentence(),
            "required_write_scopes": ["src/**", "tests/**"],
            "review": {"independently_verified": false, "claimed_by": null, "task_class": "advancement_task"},
            "next_command": format!("loopx --format json todo update --goal-id {GOAL} --turn-instance-id {TURN}"),
        });
        rows.insert(format!("todo_{:08x}", (index as u32).wrapping_mul(0x9e37_79b9)), row);
    }
    rows.into()
}

fn source_code(prose: &mut Prose, bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        let line = text.len();
        text += &format!("def step_{line}(row):\n    # {}\n    return row[\"total\"] + {line}\n\n", prose.sentence());
    }
    text
}

/// The random choices and the clock of one thread.
pub struct Work<'a> {
    pub outputs: &'a Outputs,
    pub rng: Rng,
    pub now: Timestamp,
    pub uses_loopx: bool,
}

impl<'a> Work<'a> {
    /// Moves the clock on a little, and spells the time.
    pub fn tick(&mut self) -> String {
        self.now += SignedDuration::from_millis(self.rng.i64(5..900));
        format!("{:.3}", self.now)
    }

    /// A version 7 UUID, which starts with the time.
    pub fn uuid(&mut self) -> String {
        let (time, random) = (self.now.as_millisecond(), self.rng.u64(..));
        let (first, second) = (self.rng.u16(..0x1000), self.rng.u16(..0x1000));
        format!("{:08x}-{:04x}-7{first:03x}-8{second:03x}-{:012x}", time >> 16, time & 0xffff, random >> 16)
    }

    pub fn id(&mut self, prefix: &str) -> String {
        format!("{prefix}_{:024x}", self.rng.u128(..) >> 32)
    }

    pub fn prose(&mut self) -> &'a str {
        self.pick(&self.outputs.prose)
    }

    fn pick(&mut self, texts: &'a [String]) -> &'a str {
        &texts[self.rng.usize(..texts.len())]
    }

    /// The commands of a turn. With LoopX, it asks the guard first and spends its slot last.
    pub fn turn(&mut self, turn_id: &str) -> Vec<Command> {
        let mut commands = Vec::new();
        for _ in 0..if self.uses_loopx { self.rng.u8(1..5) } else { self.rng.u8(3..12) } {
            let script = format!("sed -n '1,400p' src/step_{}.py && git status --short", self.rng.u8(..));
            commands.push(Command { script, output: self.pick(&self.outputs.listings).to_owned(), is_guard: false });
        }
        if self.uses_loopx {
            commands.insert(0, self.quota("should-run", &self.outputs.packets, turn_id));
            commands.push(self.quota("spend-slot", &self.outputs.receipts, turn_id));
        }
        commands
    }

    fn quota(&mut self, subcommand: &str, replies: &'a [String], turn_id: &str) -> Command {
        let script = format!(
            "TURN={turn_id}\nloopx --registry {WORKSPACE}/.loopx/registry.json --format json quota {subcommand} \
             --goal-id {GOAL} --agent-id main --codex-app --turn-instance-id \"${{TURN:?}}\""
        );
        let output = self.pick(replies).replace(TURN, turn_id).replace(TIME, &format!("{:.6}", self.now));
        Command { script, output, is_guard: subcommand == "should-run" }
    }
}
