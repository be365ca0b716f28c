//! What a watcher says of turns and baselines.

use std::process::{Command, Stdio};

use ctxscope::demo::{DemoHome, Goal, Heartbeat, RunOnce};

use super::Machine;
use super::recorder::Recorder;
use crate::support::Sandbox;

#[track_caller]
fn assert_ends(watch: &mut Recorder, outcome: &str, level: &str) {
    let event = watch.next("turn_ended");
    assert!(event["outcome"] == outcome && event["level"] == level, "{event}");
}

#[test]
fn each_end_is_told_once_and_is_a_fault_only_where_the_doctor_finds_one() {
    let sandbox = Sandbox::new();
    let home = DemoHome::new(&sandbox.path("home")).unwrap();
    let mut watch = Recorder::start(sandbox.command().args(["--home", "home"]));
    let mut agent = home.start(Goal::InvoiceMailer, "codex-night").unwrap();
    agent.respond().unwrap();
    assert_ends(&mut watch, "settled", "routine");
    for level in ["routine", "routine", "fault"] {
        agent.run_once(RunOnce::Failed).unwrap();
        assert_ends(&mut watch, "failed", level);
    }
    agent.heartbeat(Heartbeat::WrittenBack).unwrap();
    assert_ends(&mut watch, "unsettled", "fault");
    assert_eq!(watch.settle().kinds().iter().filter(|kind| **kind == "turn_ended").count(), 5);
    // A turn this quick may end before its response is read.
    let first_response = watch.events.iter().find(|event| event["event"] == "delivery").unwrap();
    assert_eq!(first_response["level"], "routine");
}

#[test]
fn a_killed_turn_ends_though_no_file_changes() {
    let machine = Machine::new();
    let mut process = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    machine.agent().run_once(RunOnce::HeldBy(process.id())).unwrap();
    let mut watch = Recorder::start(&mut machine.command());
    let listed = crate::support::finish(machine.command().args(["turns", "--json"])).json();
    assert_eq!(listed["turns"][0]["outcome"], "running");
    process.kill().unwrap();
    process.wait().unwrap();
    assert_ends(&mut watch, "unsettled", "warning");
}

#[test]
fn a_compaction_is_told_if_it_dropped_a_packet() {
    let machine = Machine::new();
    let mut agent = machine.agent();
    agent.respond().unwrap();
    let mut watch = Recorder::start(&mut machine.command());
    agent.compact().unwrap();
    assert_eq!(watch.next("requirements_compacted")["session_id"], agent.session_id());
    agent.compact().unwrap();
    assert_eq!(watch.settle().kinds().iter().filter(|kind| **kind == "requirements_compacted").count(), 1);
}

#[test]
fn a_deleted_baseline_is_told_before_the_next_response() {
    let machine = Machine::new();
    let mut agent = machine.agent();
    let capture = agent.respond().unwrap().capture.unwrap();
    let mut watch = Recorder::start(&mut machine.command());
    std::fs::remove_file(capture.join("required-context.json")).unwrap();
    let event = watch.next("baseline_lost");
    assert!(event["session_id"] == agent.session_id() && event["level"] == "warning", "{event}");
}
