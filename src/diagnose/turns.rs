//! Agents that are stuck or keep failing, with LoopX's own way out. It is shown, and never run.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Confidence, Evidence, Finding, Fix, Issue, Scope, Severity};
use crate::loopx::turns::key_of_journal;
use crate::model::{Agent, Model, Outcome, Turn};
use crate::text::{counted, date_time, shell_command, shell_word};

/// So many failures in a row need a hand. LoopX keeps no such count.
const FAILURES: usize = 3;

/// What stands against `agent` at `now`.
pub fn of_agent(agent: &Agent, model: &Model, now: Timestamp) -> Vec<Finding> {
    let (heartbeats, runs): (Vec<_>, Vec<_>) = agent.unsettled(now).partition(|turn| turn.run().is_none());
    let finding = |turn: &Arc<Turn>| unsettled(turn, agent, model, now);
    let mut found: Vec<_> = runs.into_iter().map(finding).collect();
    match heartbeats[..] {
        // LoopX gave it a second Todo with the first turn unsettled, so this LoopX does not hold it up.
        [first, .., latest] if held_up_by(first, agent, now) == 0 => {
            let fix = Fix::new("Nothing, for as long as LoopX goes on giving it work.");
            let mut note = Finding { severity: Severity::Info, fix, ..finding(latest) };
            let text = format!("{} turns are unsettled, but LoopX has gone on giving it work", heartbeats.len());
            note.evidence.push(Evidence::note(text));
            found.push(note);
        }
        _ => found.extend(heartbeats.into_iter().map(finding)),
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
    let held_up = held_up_by(turn, agent, now);
    if held_up > 0 && turn.run().is_none() {
        finding.evidence.push(Evidence::note(format!("it has held up {}", counted(held_up, "later turn"))));
    }
    finding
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
            true => ("Deal with the reason, then repeat", " --retry-failed-turn"),
            false => ("Repeat", ""),
        };
        let advice = format!(
            "{first} your `loopx turn run-once` command with `--resume-turn-key {}{retry}` in place of any \
             --turn-instance-id. This changes nothing, and says where it would resume.",
            shell_word(&key)
        );
        self.in_project(advice).then(self.loopx("turn inspect-journal", &["--turn-key", &key], retry))
    }
}
