//! Agents that are stuck or keep failing, with LoopX's own way out. It is shown, and never run.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::{Confidence, Evidence, Finding, Fix, Issue, Scope, Severity};
use crate::loopx::turns::{EVENT_LOG, RUN_INDEX, key_of_journal};
use crate::model::{Agent, Model, Outcome, Turn};
use crate::text::{counted, date_time, shell_command, shell_word};

/// So many failures in a row need a hand. LoopX keeps no such count.
const FAILURES: usize = 3;

/// What stands against `agent` at `now`.
pub fn of_agent(agent: &Agent, model: &Model, now: Timestamp) -> Vec<Finding> {
    let (heartbeats, runs): (Vec<_>, Vec<_>) = agent.unsettled(now).partition(|turn| turn.run().is_none());
    let finding = |turn: &Arc<Turn>| unsettled(turn, agent, model, now);
    let mut found: Vec<_> = runs.into_iter().map(finding).collect();
    let note = |turn: &Arc<Turn>, why: String| {
        let fix = Fix::new("Nothing, for as long as LoopX goes on giving it work.");
        let mut note = Finding { severity: Severity::Info, fix, ..finding(turn) };
        note.evidence.push(Evidence::note(why));
        note
    };
    let (hidden, seen) = heartbeats.split_at(hidden_from_loopx(&heartbeats, agent));
    if let Some(latest) = hidden.last() {
        found.push(note(latest, "LoopX does not look past a later turn that was closed without a spend".into()));
    }
    match seen {
        // LoopX gave out the Todo of an unsettled turn again, so this LoopX does not hold agents up.
        [first, .., latest]
            if held_up_by(first, agent, now) == 0 && !seen.iter().map(|it| &it.todo_id).all_unique() =>
        {
            let why = format!("{} turns are unsettled, but LoopX has gone on giving it work", seen.len());
            found.push(note(latest, why));
        }
        _ => found.extend(seen.iter().copied().map(finding)),
    }
    let failures: Vec<&Turn> = agent.latest_failures(now).map(|turn| &**turn).collect();
    if failures.len() >= FAILURES {
        found.push(failing(&failures, model, now));
    }
    for finding in &mut found {
        finding.apply_acceptance(&model.machine);
    }
    found
}

/// How many of the `unsettled` heartbeats, oldest first, can hold up nothing any more.
fn hidden_from_loopx(unsettled: &[&Arc<Turn>], agent: &Agent) -> usize {
    let Some(first) = unsettled.first() else { return 0 };
    let mut later = agent.turns.iter().rev().take_while(|turn| turn.order() > first.order());
    let Some(hider) = later.find(|turn| turn.hides_earlier_turns()) else { return 0 };
    unsettled.partition_point(|turn| turn.order() < hider.order())
}

fn unsettled(turn: &Turn, agent: &Agent, model: &Model, now: Timestamp) -> Finding {
    let commands = Commands { turn, model };
    // Only a heartbeat holds up the turns after it.
    let (severity, fix) = match turn.run() {
        Some(_) => (Severity::Warning, commands.resume(false)),
        None => (Severity::Error, commands.settle()),
    };
    let mut finding = about(turn, Finding::issue(Issue::TurnUnsettled, severity, evidence(turn, now), fix), model);
    let answer = |is_done| if is_done { "yes" } else { "no" };
    let progress = format!(
        "work reported (written back): {}; quota spent: {}",
        answer(turn.is_written_back),
        answer(turn.is_spent)
    );
    finding.evidence.push(Evidence::note(progress));
    if turn.open_until().is_some() {
        finding.confidence = Confidence::Inferred;
        let text = format!("no file shows its end, and none shows any work since {}", date_time(turn.last_at));
        finding.evidence.push(Evidence::note(text));
    }
    if turn.run().is_none() {
        let held_up = held_up_by(turn, agent, now);
        if held_up > 0 {
            finding.evidence.push(Evidence::note(format!("it has held up {}", counted(held_up, "later turn"))));
        }
        for doubt in doubts(turn, model) {
            finding.confidence = Confidence::Inferred;
            finding.evidence.push(doubt);
        }
    }
    finding
}

/// What could not be read, and might show that the heartbeat `turn` owes nothing.
fn doubts(turn: &Turn, model: &Model) -> Vec<Evidence> {
    let (goal_id, mut doubts) = (&*turn.id.goal_id, Vec::new());
    if turn.todo_id.is_some() && !model.has_todos(goal_id) {
        doubts.push(Evidence::note("the goal's Todos could not be read here, and its Todo may have been closed"));
    }
    for log in [EVENT_LOG, RUN_INDEX].map(|log| Path::new(goal_id).join(log)) {
        for problem in model.problems.iter().filter(|problem| problem.path.ends_with(&log)) {
            doubts.push(Evidence::file(&problem.path, format!("{problem}; its settlement may be there")));
        }
    }
    doubts
}

/// How many of the turns after `turn` were told to settle an earlier one.
fn held_up_by(turn: &Turn, agent: &Agent, now: Timestamp) -> usize {
    let later = agent.turns.iter().rev().take_while(|later| later.at > turn.at);
    later.filter(|later| later.outcome(now) == Outcome::Recovery).count()
}

/// `failures` are newest first.
fn failing(failures: &[&Turn], model: &Model, now: Timestamp) -> Finding {
    let latest = failures[0];
    let fix = Commands { turn: latest, model }.resume(true);
    let mut finding =
        about(latest, Finding::issue(Issue::TurnsFailing, Severity::Error, evidence(latest, now), fix), model);
    finding.title = format!("{} turns failed", failures.len());
    finding.evidence.extend(failures[1..FAILURES].iter().map(|turn| evidence(turn, now)));
    if finding.session.is_none() {
        finding.session = failures.iter().find_map(|turn| turn.session());
        finding.session_id = finding.session.and_then(|key| model.session(key)?.id.clone());
    }
    finding
}

fn about(turn: &Turn, finding: Finding, model: &Model) -> Finding {
    let session = turn.session().and_then(|key| model.session(key));
    Finding {
        session: session.map(|session| session.key),
        session_id: session.and_then(|session| session.id.clone()),
        goal_id: Some(turn.id.goal_id.clone()),
        agent_id: turn.id.agent_id.clone(),
        confidence: Confidence::Recorded,
        latest: turn.responses.last().map(|response| response.id.clone()),
        ..finding
    }
}

fn evidence(turn: &Turn, now: Timestamp) -> Evidence {
    let todo = turn.todo().map(|todo| format!(" on \"{todo}\"")).unwrap_or_default();
    let reason = turn.reason(now).unwrap_or("no reason is recorded");
    Evidence { text: format!("turn {}{todo}: {reason}", turn.id.turn_instance_id), location: turn.location() }
}

/// LoopX's commands for one turn.
struct Commands<'a> {
    turn: &'a Turn,
    model: &'a Model,
}

impl Commands<'_> {
    fn scope(&self) -> Scope<'_> {
        let response = self.turn.responses.first().map(|response| &**response);
        Scope { machine: &self.model.machine, session: None, response }
    }

    /// `subcommand` and `flags` are our own words, between spaces. `values` may be anything.
    fn loopx(&self, subcommand: &str, values: &[&str], flags: &str) -> String {
        let mut words: Vec<_> = subcommand.split(' ').chain(["--goal-id", &self.turn.id.goal_id]).collect();
        words.extend(self.turn.id.agent_id.iter().flat_map(|agent| ["--agent-id", agent]));
        self.scope().loopx(words.into_iter().chain(values.iter().copied()).chain(flags.split_whitespace()))
    }

    /// LoopX finds the goal's registry from the project's directory.
    fn in_project(&self, advice: String) -> Fix {
        let machine = &self.model.machine;
        let repo = machine.goal(&self.turn.id.goal_id).and_then(|goal| machine.places.home.rebase(goal.repo.as_ref()?));
        match repo {
            Some(repo) => Fix::new(advice).then(shell_command(["cd", &repo.to_string_lossy()])),
            None => Fix::new(format!("{advice} Run this in the goal's project.")),
        }
    }

    fn settle(&self) -> Fix {
        let mut ids = Vec::from_iter(self.turn.todo_id.iter().flat_map(|todo| ["--todo-id", todo]));
        let block = self.loopx(
            "todo update",
            &[&ids[..], &["--reason", "Its turn ended unsettled"]].concat(),
            "--status blocked",
        );
        ids.extend(["--turn-instance-id", &self.turn.id.turn_instance_id]);
        let spend = self.loopx("quota spend-slot", &ids, "--slots 1 --source heartbeat --execute");
        if self.turn.is_written_back {
            return self
                .in_project("Its work was written back, so do not do it again. Record the spend.".into())
                .then(spend);
        }
        let (advice, block_command) = match self.turn.todo_id {
            Some(_) => (
                "Look at what the turn really did, then run one of these. If it made no progress, block its Todo. Only if it did, settle it.",
                self.in_project(String::new()).then(block).command(),
            ),
            None => {
                ("Look at what the turn really did. Only if it made progress, settle it with the commands below.", None)
            }
        };
        let guard = self.loopx("quota should-run", &ids, self.scope().host_flag());
        ids.extend(["--vision-unchanged-reason", "Settled after its turn had ended"]);
        let progress = "--classification validated_progress --delivery-batch-scale implementation \
                        --delivery-outcome outcome_progress";
        let settle = self.in_project(advice.into()).then(guard).then(self.loopx("refresh-state", &ids, progress));
        Fix { block_command, ..settle.then(spend) }
    }

    /// The journal does not hold the host's and the validation's options, so we cannot spell out the whole command.
    fn resume(&self, has_failed: bool) -> Fix {
        let journal = self.turn.run_response().and_then(|response| response.trace.as_ref());
        let Some(key) = journal.and_then(|trace| key_of_journal(&trace.location.path)) else {
            return Fix::new("Deal with the reason, then run the turn again.");
        };
        let key = format!("sha256:{}", key.hex());
        let (first, retry) = match has_failed {
            true => ("Mend what made it fail, then repeat", " --retry-failed-turn"),
            false => ("Repeat", ""),
        };
        let advice = format!(
            "{first} your `loopx turn run-once` command with `--resume-turn-key {}{retry}` in place of any \
             --turn-instance-id. The command below only shows where it would resume.",
            shell_word(&key)
        );
        self.in_project(advice).then(self.loopx("turn inspect-journal", &["--turn-key", &key], retry))
    }
}
