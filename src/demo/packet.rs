//! The packet that `loopx quota should-run` would print: LoopX's field names around invented work.
//!
//! As in real ones, most of it stands still from turn to turn, while receipts, commands and progress move.

use serde_json::{Value, json};

use super::Goal;
use super::goal::GoalText;
use super::turn::Turn;
use crate::digest::FileDigest;

/// From this turn of a session on, the goal has one more requirement.
pub(super) const ADDED_REQUIREMENT_TURN: usize = 4;

/// Where a packet lists its requirements.
pub(super) const OUTCOMES: &str = "/planning_horizon/core_goal/acceptance_contract/outcome_requirements/outcomes";

const RECENT_RUNS: usize = 12;

/// An id's ending, and a sentence in which `{}` stands for a part of the goal.
const REQUIREMENTS: [(&str, &str); 4] = [
    ("behaves", "The {} gives the documented result for every case in `tests/cases`, the empty and the largest too."),
    ("fails-clearly", "When the {} cannot finish, it names the record at fault and leaves earlier output untouched."),
    ("repeats", "Running the {} twice on the same input changes nothing the second time. 重复运行不得产生重复数据。"),
    ("documented", "The runbook tells an operator how to start, check and undo the {}, with commands that work."),
];

/// A priority, a title and a note, with `{}` as above.
const TODOS: [(&str, &str, &str); 4] = [
    (
        "P0",
        "Pin down today's behaviour of the {} with tests",
        "Use last month's samples.\n\n- keep them small\n- no real names",
    ),
    ("P0", "Build the new {} behind a switch", "The switch is **off** by default, and `make test` passes both ways."),
    (
        "P1",
        "Handle bad input and interruptions in the {}",
        "Try a cut file, a full disk and a kill. 每种失败都要有明确的提示。",
    ),
    ("P2", "Write the runbook section on the {}", "Three headings: *start*, *check*, *undo*. Paste real output."),
];

/// A step, its subcommand, and when it applies.
const SETTLEMENT: [(&str, &str, &str); 6] = [
    ("claim", "todo claim", "Before touching any file, so that no other agent takes the same work."),
    ("note", "todo update", "After each finding that the next turn would otherwise have to make again."),
    ("review", "goal review-requirement", "When a requirement's evidence has changed. Name the test that shows it."),
    ("complete", "todo complete", "Only when the tests pass and the change is committed."),
    ("refresh", "refresh-state", "After any write, so that the next packet is made from what is true now."),
    ("spend", "quota spend-slot", "Last, and once. A turn that did no work spends nothing."),
];

pub(super) struct Packet<'a> {
    pub goal: Goal,
    pub turn: &'a Turn,
    /// Counts the session's turns from 1.
    pub number: usize,
}

impl Packet<'_> {
    fn stable_id(&self, name: impl std::fmt::Display, digits: usize) -> String {
        FileDigest::of(format!("{} {name}", self.goal.id())).hex()[..digits].to_owned()
    }

    fn registry(&self) -> String {
        self.turn.home.registry(self.goal)
    }

    /// A todo takes two turns, and after the last the list starts over.
    fn progress(&self) -> usize {
        (self.number / 2 + 2) % (self.goal.text().parts.len() * TODOS.len())
    }

    pub fn whole(&self) -> Value {
        let selected = self.todo(self.progress());
        json!({
            "ok": true,
            "mode": "should-run",
            "goal_id": self.goal.id(),
            "decision": "run",
            "should_run": true,
            "reason": "Invented for the ctxscope demo: no real agent, project or LoopX took part.",
            "recommended_action": selected["text"],
            "heartbeat_receipt": {
                "schema_version": "heartbeat_quota_receipt_v0",
                "turn_instance_id": self.turn.id,
                "status": "committed",
                "event_id": self.turn.event_id(),
                "recorded_at": self.turn.home.clock.micros(),
                "closeout_required": true,
            },
            "agent_identity": {"schema_version": "peer_agent_identity_v1", "agent_id": self.turn.agent_id, "registered": true},
            "registry": self.registry(),
            "runtime_root": self.turn.home.root(),
            "quota": {"compute": 1.0, "window_hours": 24, "allowed_slots": 1440, "spent_slots": self.number - 1},
            "state": "eligible",
            "effective_action": "normal_run",
            "selected_todo": selected,
            "interaction_contract": {
                "agent_channel": {"must_attempt": true, "work_context": self.work_context()},
                "cli_channel": {"settlement_plan": {"ordered_steps": self.settlement(&selected)}},
            },
            "planning_horizon": {"core_goal": {"title": self.goal.text().title, "acceptance_contract": self.contract()}},
            "agent_todo_summary": self.todo_summary(),
            "user_todo_summary": {"schema_version": "todo_summary_v0", "open_count": 0, "items": []},
            "recent_runs": self.recent_runs(),
            "requires_user_action": false,
            "scheduler_hint": {"interval_minutes": 5, "computed_at": self.turn.home.clock.micros()},
        })
    }

    /// The goal's Todos and requirements, as its store holds them. No Todo is ever closed there.
    pub fn stored_state(&self) -> Value {
        let todos = (0..self.goal.text().parts.len() * TODOS.len()).map(|index| self.todo(index));
        let todos = todos.map(|todo| json!({"todo_id": todo["todo_id"], "title": todo["title"], "status": "open"}));
        let mut criteria = Vec::new();
        for outcome in (0..self.goal.text().parts.len()).map(|part| self.outcome(part)) {
            let requirements = outcome["requirements"].as_array().into_iter().flatten();
            criteria.extend(requirements.map(|it| json!({"id": it["id"], "description": it["description"]})));
        }
        json!({"todos": Vec::from_iter(todos), "goal_acceptance": {"revision": 1, "document": {"criteria": criteria}}})
    }

    fn work_context(&self) -> Value {
        let source = |name: &str, reason: &str, content: Value| {
            let command = format!("loopx --registry {} {} --goal-id {}", self.registry(), name, self.goal.id());
            json!({"source": name, "command": command, "reason": reason, "ordering": "before_work", "content": content})
        };
        let revision = format!("sqlite:{}", self.stable_id(self.number, 32));
        let state_file = format!(".loopx/goals/{}/ACTIVE_GOAL_STATE.md", self.goal.id());
        json!({
            "complete": true,
            "instruction": "Read the goal's state and its requirements first. Work on the selected todo only.",
            "sources": [
                source(
                    "goal_acceptance",
                    "What must be true before the goal is done.",
                    json!({"status": "loaded", "provider_revision": revision, "goal_acceptance_contract": self.contract()}),
                ),
                source(
                    "goal_state",
                    "Where the work stands, in the owner's words.",
                    json!({"state_file": state_file, "excluded_todo_regions": [], "text": self.state_page()}),
                ),
            ],
        })
    }

    fn contract(&self) -> Value {
        let outcomes: Vec<_> = (0..self.goal.text().parts.len()).map(|part| self.outcome(part)).collect();
        json!({"outcome_requirements": {"schema_version": "loopx_goal_outcomes_v0", "outcomes": outcomes}})
    }

    fn outcome(&self, index: usize) -> Value {
        let part = self.goal.text().parts[index];
        let id = part.to_lowercase().replace(' ', "-");
        let listed = REQUIREMENTS.iter().enumerate().map(|(at, (name, text))| {
            requirement(&format!("{id}-{name}"), &text.replace("{}", part), index * TODOS.len() + at < self.progress())
        });
        let is_extended = index == 0 && self.number >= ADDED_REQUIREMENT_TURN;
        let added =
            is_extended.then(|| requirement(&format!("{id}-owner-request"), self.goal.text().added_requirement, false));
        json!({
            "id": id,
            "objective": format!("The {part} is finished, tested and safe to leave running."),
            "sources": [
                {"ref": format!("docs/design.md#{id}"), "summary": format!("The design note's section on the {part}.")},
                {"ref": "docs/kickoff.md", "summary": self.goal.text().purpose},
            ],
            "requirements": listed.chain(added).collect::<Vec<_>>(),
        })
    }

    fn todo(&self, index: usize) -> Value {
        let (part, (priority, title, note)) = (self.goal.text().parts[index / TODOS.len()], TODOS[index % TODOS.len()]);
        let title = title.replace("{}", part);
        json!({
            "schema_version": "todo_item_v0",
            "todo_id": format!("todo_{}", self.stable_id(&title, 24)),
            "index": index + 1,
            "status": if index < self.progress() { "done" } else { "open" },
            "priority": priority,
            "title": title,
            "text": format!("[{priority}] {title}. Keep the change small enough to review in one sitting, and stop \
                             to ask if it would alter anything outside the {part}."),
            "note": note,
            "task_class": "advancement_task",
            "claimed_by": (index <= self.progress()).then_some(&self.turn.agent_id),
            "required_write_scopes": ["src/**", "tests/**", "docs/**"],
        })
    }

    fn todo_summary(&self) -> Value {
        let items: Vec<_> = (0..self.goal.text().parts.len() * TODOS.len()).map(|index| self.todo(index)).collect();
        let open = &items[self.progress()..];
        json!({
            "schema_version": "todo_summary_v0",
            "total_count": items.len(),
            "open_count": open.len(),
            "items": items,
            "first_open_items": open[..open.len().min(5)],
            "claimed_open_items": open[..1],
        })
    }

    fn settlement(&self, todo: &Value) -> Vec<Value> {
        let (registry, root, Turn { agent_id, id: turn_id, .. }) = (self.registry(), self.turn.home.root(), self.turn);
        let (goal, todo) = (self.goal.id(), todo["todo_id"].as_str().unwrap_or_default());
        let step = |(name, words, precondition): &(&str, &str, &str)| {
            let command = format!(
                "loopx --registry {registry} --runtime-root {root} --format json {words} --goal-id {goal} \
                 --agent-id {agent_id} --todo-id {todo} --turn-instance-id {turn_id}"
            );
            json!({
                "step": name,
                "precondition": precondition,
                "effect_id": format!("{goal}:{agent_id}:{todo}:{turn_id}:{name}"),
                "preview_command": format!("{command} --dry-run"),
                "command": format!("{command} --execute"),
            })
        };
        SETTLEMENT.iter().map(step).collect()
    }

    fn recent_runs(&self) -> Vec<Value> {
        let run = |number: usize| {
            let part = self.goal.text().parts[number % self.goal.text().parts.len()];
            json!({
                "run_id": self.stable_id(format_args!("run {number}"), 16),
                "classification": "bounded_delivery",
                "summary": format!("Worked on the {part}. `make test`: {} passed, 0 failed. Committed, and left a note \
                                    on what the next turn should look at first.", 40 + 3 * number),
                "commit": self.stable_id(format_args!("commit {number}"), 40),
            })
        };
        (self.number..self.number + RECENT_RUNS).rev().map(run).collect()
    }

    /// The goal's state file, in Markdown.
    fn state_page(&self) -> String {
        let GoalText { title, purpose, parts, .. } = self.goal.text();
        let row = |part: &&str| format!("| {part} | `src/{}/` | tests, then a review |\n", part.replace(' ', "_"));
        let section = |part: &&str| {
            let rules: String =
                REQUIREMENTS.iter().map(|(_, text)| format!("- {}\n", text.replace("{}", part))).collect();
            format!("\n### The {part}\n\n{rules}")
        };
        format!(
            "# {title}\n\n{purpose}\n\n## Ground rules\n\n1. One todo a turn, and **commit before settling**.\n\
             2. Never edit a sample to make a test pass.\n3. 不确定时先记录问题，不要猜测。\n\n\
             ```sh\nmake test && git commit -a\n```\n\n## Parts\n\n| Part | Where | Done after |\n|---|---|---|\n{}{}",
            parts.iter().map(row).collect::<String>(),
            parts.iter().map(section).collect::<String>(),
        )
    }
}

fn requirement(id: &str, description: &str, is_met: bool) -> Value {
    let (status, note) = if is_met {
        ("met", "Its test failed before the change and passes now. I also ran it by hand on the largest sample.")
    } else {
        ("open", "Nothing shows this yet. The first step is a test that fails for the right reason.")
    };
    json!({
        "id": id,
        "description": description,
        "required": true,
        "agent_review": {
            "status": status,
            "independently_verified": false,
            "note": note,
            "evidence_refs": [format!("tests/{id}.rs")],
        },
    })
}
