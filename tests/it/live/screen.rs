//! The Live screen.

use super::{Machine, Recorder};
use crate::support::terminal::Terminal;

fn live(machine: &Machine) -> Terminal {
    let mut terminal = machine.sandbox.terminal(100, 30, ["--home".as_ref(), machine.stage.home().as_os_str()]);
    terminal.send("5").wait_for("watching ~/.loopx");
    terminal
}

#[test]
fn it_follows_pauses_and_filters() {
    let machine = Machine::new();
    let mut terminal = live(&machine);
    let mut agent = machine.agent();
    agent.respond().unwrap();
    terminal.wait_for("cold start · hb-0001").wait_for("turn settled").send(" ").wait_for("paused");
    agent.respond().unwrap();
    assert!(!terminal.wait_for("2 waiting").text().contains("hb-0002"));
    terminal.send(" ").wait_for("hb-0002").send("k").wait_for("1 newer");
    agent.compact().unwrap();
    terminal.wait_for("3 newer").send("F").wait_for("following").wait_for("next response will be full");
    terminal.send("/delta\r").wait_for("1 of 8").wait_for_no("cold start");
    terminal.send("\x1b").wait_for("cold start");
    assert_eq!(terminal.send("q").finish(), 0);
}

#[test]
fn other_screens_follow_a_projects_hooks() {
    let machine = Machine::new();
    machine.agent().respond().unwrap();
    let mut terminal = live(&machine);
    terminal.send("4").wait_for("trusted");
    std::fs::remove_file(machine.stage.home().join("projects/ledger-export/.codex/hooks.json")).unwrap();
    assert_eq!(terminal.wait_for_no("trusted").send("q").finish(), 0);
}

#[test]
fn an_earlier_runs_events_lead_to_the_journal_and_the_capture() {
    let machine = Machine::new();
    let mut watch = Recorder::start(&mut machine.command());
    machine.agent().respond().unwrap();
    watch.settle().kill();
    let mut terminal = live(&machine);
    terminal.wait_for("cold start · hb-0001").send("/cold\rd").wait_for("context_epoch").wait_for("before");
    terminal.send("5").wait_for("cold start").send("\r").wait_for("goal_id");
    assert_eq!(terminal.send("q").finish(), 0);
}
