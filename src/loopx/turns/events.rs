//! A goal's event log, which has a row for each guard call even when nothing else is saved, and its index of runs.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use memchr::memmem;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::lines::Line;
use crate::loopx::capture::Packet;
use crate::text::{Name, as_name};

/// In a goal's directory. Despite its name it is no Codex rollout.
pub const EVENT_LOG: &str = "rollout-event-log.jsonl";
/// In a goal's directory. It alone shows which turn a blocker or a monitor's poll closed.
pub const RUN_INDEX: &str = "runs/index.jsonl";

const GUARD: &str = "quota_should_run";
const WRITEBACK: &str = "refresh_state";
const SPEND: &str = "quota_spend";
const BLOCKER: &str = "blocked_retry";
const POLL: &str = "quota_monitor_poll_commit";

/// One row that says something of a turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// The first token of its pointer.
    pub record: u64,
    pub at: Timestamp,
    /// The turn id is absent when the guard was asked without one.
    pub ids: Packet,
    pub kind: RowKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowKind {
    Guard { answer: Answer, todo_id: Option<Name>, must_settle: bool },
    Writeback,
    Spend,
    Waiver(Waiver),
}

/// Something after which LoopX asks for no spend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Waiver {
    /// A writeback that named a blocker.
    Blocker,
    /// It counts only for a turn that took this Todo: a turn may poll a monitor beside its own work.
    Poll { todo_id: Name },
}

/// What the guard told the agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    #[default]
    Run,
    /// The same, to `turn run-once`. Only its journal says what became of that.
    RunOnce,
    /// With LoopX's word for why, such as `quota_skip`.
    Skip(Option<Name>),
    /// Settle an earlier turn first.
    Recover,
}

/// What the rows of one turn say together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TurnRows {
    /// The latest answer, and when it was given.
    pub answer: Answer,
    pub answered_at: Timestamp,
    pub last_at: Timestamp,
    pub todo_id: Option<Name>,
    pub must_settle: bool,
    pub is_written_back: bool,
    pub is_spent: bool,
}

/// What has been read of one log. It is only appended to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventLog {
    pub rows: Vec<Row>,
    pub broken_lines: usize,
}

#[derive(Deserialize)]
struct Event {
    event_kind: String,
    recorded_at: Timestamp,
    goal_id: Option<String>,
    agent_id: Option<String>,
    run_id: Option<String>,
    status: Option<String>,
    details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    ok: Option<bool>,
    turn_instance_id: Option<String>,
    todo_id: Option<String>,
    should_run: Option<bool>,
    closeout_required: Option<bool>,
}

#[derive(Deserialize)]
struct IndexedRun {
    generated_at: Timestamp,
    goal_id: Option<String>,
    agent_id: Option<String>,
    turn_instance_id: Option<String>,
    todo_id: Option<String>,
    blocked_retry: Option<IgnoredAny>,
    quota_monitor_poll_commit: Option<IgnoredAny>,
}

impl EventLog {
    /// Takes in a line of the [`EVENT_LOG`].
    pub fn add_event(&mut self, line: &Line<'_>) {
        self.add(line, &[GUARD, WRITEBACK, SPEND], Event::into_row);
    }

    /// Takes in a line of the [`RUN_INDEX`].
    pub fn add_run(&mut self, line: &Line<'_>) {
        self.add(line, &[BLOCKER, POLL], IndexedRun::into_row);
    }

    /// Drops the turns that ended before `since` and owe no spend. Returns whether there were any.
    pub fn forget_settled_before(&mut self, since: Timestamp) -> bool {
        let mut turns = HashMap::default();
        for row in &self.rows {
            let turn = (&row.ids.turn_instance_id, &row.ids.agent_id);
            turns.entry(turn).or_insert_with(|| TurnRows::new(row.at)).add(row);
        }
        // Not every row names its agent, so all that bear a kept turn's id stay.
        let is_kept = |(_, rows): &(_, TurnRows)| rows.last_at >= since || rows.lacks_spend();
        let kept: HashSet<_> = turns.into_iter().filter(is_kept).map(|((id, _), _)| id.clone()).collect();
        let before = self.rows.len();
        self.rows.retain(|row| matches!(row.kind, RowKind::Waiver(_)) || kept.contains(&row.ids.turn_instance_id));
        self.rows.len() < before
    }

    fn add<'a, T: Deserialize<'a>>(&mut self, line: &Line<'a>, needles: &[&str], to_row: fn(T, u64) -> Option<Row>) {
        if !needles.iter().any(|needle| memmem::find(line.text, needle.as_bytes()).is_some()) {
            self.broken_lines += usize::from(!line.text.starts_with(b"{") || !line.text.ends_with(b"}"));
            return;
        }
        match serde_json::from_slice(line.text) {
            Ok(parsed) => self.rows.extend(to_row(parsed, line.position.record)),
            Err(_) => self.broken_lines += 1,
        }
    }
}

fn name(text: Option<String>) -> Option<Name> {
    as_name(&text?)
}

impl Event {
    fn into_row(self, record: u64) -> Option<Row> {
        let details = self.details.unwrap_or_default();
        let kind = match self.event_kind.as_str() {
            GUARD => RowKind::Guard {
                answer: match (self.status.as_deref(), details.should_run) {
                    (Some("unsettled_host_turn_recovery"), _) => Answer::Recover,
                    (_, Some(false)) => Answer::Skip(name(self.status)),
                    (Some("turn_run_once"), _) => Answer::RunOnce,
                    _ => Answer::Run,
                },
                todo_id: name(details.todo_id),
                must_settle: details.closeout_required == Some(true),
            },
            WRITEBACK => RowKind::Writeback,
            SPEND => RowKind::Spend,
            _ => return None,
        };
        let ids = Packet {
            goal_id: name(self.goal_id),
            agent_id: name(self.agent_id),
            turn_instance_id: name(details.turn_instance_id.or(self.run_id)),
            is_refusal: details.ok == Some(false),
            recorded_at: Some(self.recorded_at),
            ..Packet::default()
        };
        Some(Row { record, at: self.recorded_at, ids, kind })
    }
}

impl IndexedRun {
    fn into_row(self, record: u64) -> Option<Row> {
        let waiver = match (self.blocked_retry, self.quota_monitor_poll_commit) {
            (Some(_), _) => Waiver::Blocker,
            (None, Some(_)) => Waiver::Poll { todo_id: name(self.todo_id)? },
            (None, None) => return None,
        };
        let ids = Packet {
            goal_id: name(self.goal_id),
            agent_id: name(self.agent_id),
            turn_instance_id: name(self.turn_instance_id),
            ..Packet::default()
        };
        Some(Row { record, at: self.generated_at, ids, kind: RowKind::Waiver(waiver) })
    }
}

impl TurnRows {
    /// Before its first row, which was written `at`, is added.
    pub fn new(at: Timestamp) -> Self {
        Self { answered_at: at, last_at: at, ..Self::default() }
    }

    pub fn add(&mut self, row: &Row) {
        self.last_at = self.last_at.max(row.at);
        match &row.kind {
            RowKind::Guard { answer, todo_id, must_settle } => {
                (self.answer, self.answered_at) = (answer.clone(), self.answered_at.max(row.at));
                self.todo_id = todo_id.clone().or(self.todo_id.take());
                self.must_settle |= must_settle;
            }
            RowKind::Writeback => self.is_written_back = true,
            RowKind::Waiver(_) => {}
            RowKind::Spend => self.is_spent = true,
        }
    }

    pub fn lacks_spend(&self) -> bool {
        self.must_settle && !self.is_spent
    }
}
