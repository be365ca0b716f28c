//! The Preference screen, through the real binary in a terminal.

use super::*;
use crate::support::terminal::Terminal;

const ESC: &str = "\x1b";

fn open(machine: &Machine) -> Terminal {
    let referee: &[_] = if machine.path("loopx").exists() { &["--loopx", "./loopx"] } else { &[] };
    let mut terminal = machine.terminal(80, 24, referee);
    terminal.wait_for("Sessions").send("6").wait_for("What each kind of guard call gets");
    terminal
}

#[test]
fn preview_apply_readback_and_rollback() {
    let machine = Machine::new();
    machine.install(&catalog_with_two_switches(), "");
    let mut terminal = open(&machine);
    terminal.wait_for("nothing saved: the default applies").wait_for("antigravity_mode");

    terminal.send("j\r").wait_for("on, delta off (v1)").wait_for("→ full").wait_for("no session gets deltas");
    assert_eq!(machine.text(), None);
    terminal.send("a").wait_for("✓ Read it back from disk").wait_for("matches the plan");
    assert_eq!(machine.entry(), json!({ "schema_version": V1, "mode": "on", "delta_delivery": "off" }));

    terminal.send("\r").wait_for("nothing saved → on, delta off (v1)");
    terminal.send("\t\r").wait_for("deletes the configuration").send("a").wait_for("Applied: rollback");
    assert_eq!(machine.text(), None);
    terminal.send("\r").wait_for("2 changes").resize(1, 1).resize(140, 40).wait_for("undid that change");
    assert_eq!(terminal.send("q").finish(), 0);
}

#[test]
fn escape_writes_nothing_and_a_stale_plan_is_previewed_again() {
    let machine = Machine::saved("on");
    let mut terminal = open(&machine);
    terminal.send("-").wait_for("check   not confirmed").send(ESC).wait_for("What each kind of guard call gets");
    terminal.send("-").wait_for("check   not confirmed");
    machine.store("on", r#"{"colour": "blue"}"#);
    terminal.send("a").wait_for("This is the new plan");
    assert_eq!(machine.entry()["mode"], "on");
    terminal.send("a").wait_for("Applied: set off");
    assert_eq!((&machine.entry()["mode"], &machine.namespace("notes")["colour"]), (&json!("off"), &json!("blue")));
    terminal.send("U").wait_for("restores the whole configuration").send("a").wait_for("Applied: rollback");
    assert_eq!(machine.entry()["mode"], "on");
    terminal.wait_for("- off").send("-").wait_for("Preview: set off");
}

#[test]
fn stopped_agents_are_announced_and_removal_is_offered() {
    let machine = Machine::saved("off");
    machine.install(&json!([{ "namespace": "notes" }]), "");
    let mut terminal = open(&machine);
    terminal.wait_for("Agents are stopped").wait_for("cannot set");
    terminal.send("x").wait_for("Preview: remove").wait_for("a apply").send("a").wait_for("Applied: remove");
    terminal.send("\r").wait_for("cannot set").wait_for_no("Agents are stopped");
    assert_eq!(machine.entry(), Value::Null);
}

#[test]
fn a_loopx_that_hangs_holds_up_neither_the_screen_nor_removal() {
    let machine = Machine::saved("on");
    machine.install(&catalog_with_two_switches(), "exec sleep 30");
    let mut terminal = open(&machine);
    terminal.send("-").wait_for("Asking LoopX").send(ESC).wait_for("What each kind of guard call gets");
    terminal.send("x").wait_for("a apply").send("a").wait_for("Applied: remove");
    terminal.send("\r").wait_for("asking LoopX");
    assert_eq!(terminal.send("q").finish(), 0);
}

#[test]
fn what_cannot_be_edited_says_why() {
    let machine = Machine::saved("on");
    set_mode(&machine.path(".loopx/machine"), 0o500).unwrap();
    assert!(!open(&machine).wait_for("read-only").text().contains("x remove"));
    set_mode(&machine.path(".loopx/machine"), 0o700).unwrap();
    machine.write(STORE, "{\"cut");
    assert!(!open(&machine).wait_for("The configuration cannot be read").text().contains("o on"));
}

#[test]
fn the_demo_edits_its_own_store_and_never_runs_loopx() {
    let machine = Machine::saved("on");
    machine.install(&catalog_with_two_switches(), "touch called");
    let before = machine.text();
    let mut terminal = machine.terminal(80, 24, ["--loopx", "./loopx", "demo"]);
    terminal.wait_for("DEMO").send("6").wait_for("the simulated LoopX").wait_for_no("reading…");
    assert!(!terminal.text().contains("None yet"), "the simulated agent's responses are listed");
    terminal.send("-").wait_for("a apply").send("a").wait_for("read back  off, delta off (v1)");
    assert_eq!(terminal.send("q").finish(), 0);
    assert_eq!((machine.text(), machine.path("called").exists()), (before, false));
}
