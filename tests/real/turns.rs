//! Outcomes against what LoopX did, and each printed way out against LoopX itself.

#[path = "../it/live/recorder.rs"]
mod recorder;

use std::process::Stdio;
use std::time::Duration;

use recorder::Recorder;
use serde_json::Value;

use crate::harness::{Goal, Machine, RAISED_LIMIT, Until};
use crate::support::finish;

fn findings(machine: &Machine) -> Vec<Value> {
    let all = machine.ctxscope(&["doctor"])["findings"].as_array().unwrap().clone();
    all.into_iter().filter(|finding| finding["code"].as_str().unwrap().starts_with("turn")).collect()
}

#[track_caller]
fn only_finding(machine: &Machine, code: &str) -> Value {
    let mut findings = findings(machine);
    assert!(findings.len() == 1 && findings[0]["code"] == code, "{findings:?}");
    findings.remove(0)
}

/// The last piece of code in a finding's advice.
fn quoted(finding: &Value) -> &str {
    finding["fix"].as_str().unwrap().rsplit('`').nth(1).unwrap()
}

/// Runs the finding's command, then `run-once` again as it advises.
fn resume(machine: &Machine, goal: &Goal, finding: &Value) {
    machine.shell(finding["fix_command"].as_str().unwrap());
    let flags: Vec<_> = quoted(finding).split(' ').collect();
    let result = finish(&mut machine.run_once_command(goal, "true", &flags)).json();
    assert_eq!(result["status"], "committed", "{result}");
    assert_eq!(findings(machine), [] as [Value; 0]);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn a_watcher_tells_a_settled_a_failed_and_an_unsettled_turn_once_each() {
    let machine = Machine::new("gpt-5.5", RAISED_LIMIT);
    let goal = machine.goal("notes", 2);
    let mut watch = Recorder::start(&mut machine.sandbox.command());
    machine.heartbeat(&goal, Until::Spent);
    machine.run_once(&goal, "false");
    machine.heartbeat(&goal, Until::Bound);
    for (outcome, level) in [("settled", "routine"), ("failed", "routine"), ("unsettled", "fault")] {
        let event = watch.next("turn_ended");
        assert!(event["outcome"] == outcome && event["level"] == level, "{event}");
    }
    assert_eq!(watch.settle().kinds().iter().filter(|kind| **kind == "turn_ended").count(), 3);
    assert!(watch.deliveries().all(|event| event["level"] == "routine"));

    let turns = machine.ctxscope(&["turns"]);
    let counted: u64 =
        turns["turns"].as_array().unwrap().iter().map(|it| it["tokens"]["input"].as_u64().unwrap()).sum();
    assert_eq!(counted, machine.requests().iter().map(|request| request.tokens.input).sum::<u64>());
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn each_way_out_of_an_unsettled_heartbeat_frees_the_agent() {
    let machine = Machine::new("gpt-5.5", RAISED_LIMIT);
    let goal = machine.goal("notes", 3);
    for until in [Until::Bound, Until::WrittenBack] {
        machine.heartbeat(&goal, until);
        machine.shell(only_finding(&machine, "turn_unsettled")["fix_command"].as_str().unwrap());
        assert_eq!(findings(&machine), [] as [Value; 0]);
    }
    machine.heartbeat(&goal, Until::Bound);
    machine.shell(only_finding(&machine, "turn_unsettled")["block_command"].as_str().unwrap());
    machine.heartbeat(&goal, Until::Spent);
    let turns = machine.ctxscope(&["turns"]);
    let outcomes: Vec<_> = turns["turns"].as_array().unwrap().iter().map(|turn| &turn["outcome"]).collect();
    assert_eq!(outcomes, ["settled", "settled", "stopped", "settled"]);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn a_closed_turn_hides_an_earlier_unsettled_one() {
    let machine = Machine::new("gpt-5.5", "");
    let goal = machine.goal("notes", 0);
    let loopx = |line: String| machine.loopx(&goal, &line.split(' ').collect::<Vec<_>>());
    let who = format!("--goal-id notes --agent-id {}", goal.agent);
    let [one, two, _] = ["One", "Two", "Three"].map(|text| {
        let added = loopx(format!("todo add --goal-id notes --text {text} --role agent --task-class advancement_task"));
        added["todo_id"].as_str().unwrap().to_owned()
    });
    let ask =
        |turn: &str| loopx(format!("quota should-run {who} --codex-app --turn-instance-id {turn}"))["decision"].take();
    let set = |todo, status| loopx(format!("todo update {who} --todo-id {todo} --reason test --status {status}"));
    ask(&format!("first --todo-id {one}"));
    set(&one, "blocked");
    ask(&format!("second --todo-id {two}"));
    set(&one, "open");
    assert_eq!(ask("third"), "unsettled_host_turn_recovery");
    assert!(findings(&machine).iter().any(|finding| finding["severity"] == "error"));

    set(&two, "blocked");
    assert_eq!(ask("fourth"), "run");
    assert_eq!(only_finding(&machine, "turn_unsettled")["severity"], "info");
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn a_monitors_poll_closes_its_turn() {
    let machine = Machine::new("gpt-5.5", "");
    let goal = machine.goal("notes", 0);
    let loopx = |line: String| machine.loopx(&goal, &line.split(' ').collect::<Vec<_>>());
    let monitor = "--task-class continuous_monitor --target-key build --cadence 30m --watch-only";
    let added = loopx(format!(
        "todo add --goal-id notes --text Watch --role agent {monitor} --next-due-at 2020-01-01T00:00:00Z"
    ));
    let (agent, todo) = (&goal.agent, added["todo_id"].as_str().unwrap());
    let who = format!("--goal-id notes --agent-id {agent}");
    let ask = |turn| loopx(format!("quota should-run {who} --codex-app --turn-instance-id {turn}"))["decision"].take();
    assert_eq!([ask("first"), ask("second")], ["run", "unsettled_host_turn_recovery"]);
    only_finding(&machine, "turn_unsettled");

    loopx(format!("todo claim {who} --todo-id {todo} --claimed-by {agent} --task-lease-idempotency-key one"));
    let observed = "--target-key build --result-hash same --use-current-task-lease --execute";
    loopx(format!("quota monitor-poll {who} --todo-id {todo} --turn-instance-id first {observed}"));
    assert_eq!(ask("third"), "skip");
    assert_eq!(machine.ctxscope(&["turns"])["turns"][0]["outcome"], "stopped");
    assert_eq!(findings(&machine), [] as [Value; 0]);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn retrying_the_latest_of_three_failures_clears_them() {
    let machine = Machine::new("gpt-5.5", "");
    let goal = machine.goal("notes", 2);
    for _ in 0..3 {
        assert_eq!(machine.run_once(&goal, "false")["status"], "failed");
    }
    resume(&machine, &goal, &only_finding(&machine, "turns_failing"));
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn a_killed_turn_is_not_left_as_running_and_can_be_resumed() {
    let machine = Machine::new("gpt-5.5", "");
    let goal = machine.goal("notes", 2);
    // A validation that lasts as long as the process that started it.
    let script =
        machine.sandbox.write("validate", "#!/bin/sh\ntouch ../begun\nwhile kill -0 $PPID; do sleep 0.2; done\n");
    machine.shell("chmod +x validate");
    let mut watch = Recorder::start(&mut machine.sandbox.command());
    let mut command = machine.run_once_command(&goal, script.to_str().unwrap(), &["--turn-instance-id", "killed"]);
    let mut loopx = command.stdout(Stdio::null()).spawn().unwrap();
    while !machine.sandbox.path("begun").exists() {
        assert_eq!(loopx.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(100));
    }
    let outcome = machine.ctxscope(&["turns"])["turns"][0]["outcome"].take();
    loopx.kill().unwrap();
    loopx.wait().unwrap();
    assert_eq!(outcome, "running");
    assert_eq!(watch.next("turn_ended")["outcome"], "unsettled");
    resume(&machine, &goal, &only_finding(&machine, "turn_unsettled"));
}
