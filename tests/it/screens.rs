//! The Sessions and Doctor screens on the demo's home, through the real binary.

use crate::browsing::wait_at;
use crate::support::terminal::Terminal;
use crate::support::{Sandbox, snapshot};

fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(["demo", "--write", "home"]).code, 0);
    sandbox
}

fn open(sandbox: &Sandbox, columns: u16, rows: u16) -> Terminal {
    let mut terminal = sandbox.terminal(columns, rows, ["--home", "home"]);
    terminal.wait_for("Doctor").wait_for("●");
    terminal
}

#[test]
fn a_session_leads_to_a_delta_and_to_a_value_in_its_recovery_file() {
    let sandbox = home();
    let mut terminal = open(&sandbox, 80, 24);
    terminal.send("/ledger\r\r").wait_for("✓ rebuilds in full").wait_for("digests verified");
    terminal.send("\r").wait_for("required-context.json ─").wait_for("✓ matches");
    wait_at(terminal.send("p/goal_id\r"), "/goal_id");
    wait_at(terminal.send("\t").wait_for("projection.json ─"), "/goal_id");
    terminal.send("\x1b").wait_for("✓ rebuilds in full").send("yc").wait_for("Sent the recovery command");
}

#[test]
fn doctor_leads_from_a_problem_to_its_session() {
    let sandbox = home();
    let mut terminal = open(&sandbox, 140, 40);
    terminal.send("4").wait_for("Problems").wait_for("hooks missing").wait_for("baseline tampered").wait_for("fix ");
    terminal.send("R").wait_for("# ctxscope report").send("q").wait_for("Problems");
    terminal.send("i").wait_for("offered").wait_for("cause");
}

#[test]
fn a_search_of_every_capture_marks_where_the_text_appears() {
    let sandbox = home();
    let mut terminal = open(&sandbox, 140, 40);
    terminal.send("fhb-0002\r").wait_for("+ appears").wait_for("− vanishes");
    terminal.send("\r").wait_for("match ");
    let found = sandbox.run(["grep", "hb-0002", "--home", "home", "--json"]).json();
    assert!(
        found["matches"].as_array().unwrap().iter().any(|hit| hit["pointer"] == "/heartbeat_receipt/turn_instance_id")
    );
}

#[test]
fn browsing_leaves_a_home_unchanged() {
    let sandbox = home();
    let before = snapshot(&sandbox.path("home"));
    let mut terminal = open(&sandbox, 140, 40);
    terminal.send("/ledger\r\r\r").wait_for("sha256");
    for (keys, sight) in [
        ("\t", "projection.json ─"),
        ("3", "3 Changes"),
        ("4", "This machine"),
        ("5", "5 Live"),
        ("6", "saved"),
        ("7jjl", "Release"),
        ("1u", "counted"),
    ] {
        terminal.send(keys).wait_for(sight);
    }
    assert_eq!(terminal.send("q").finish(), 0);
    for command in [
        "sessions",
        "verify",
        "doctor",
        "usage",
        "report",
        "metrics",
        "grep ledger",
        "pref show",
        "stores list",
        "sections check",
    ] {
        assert!(sandbox.run(command.split(' ').chain(["--home", "home"])).code < 2, "{command}");
    }
    assert!(before == snapshot(&sandbox.path("home")));
}

#[test]
fn an_empty_machine_says_where_it_looked_and_offers_the_demo() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.terminal(80, 24, [""; 0]);
    terminal.wait_for("/.codex/loopx").send("D").wait_for("DEMO").wait_for("turn unsettled");
    assert_eq!(terminal.send("q").finish(), 0);
    assert!(!sandbox.path(".loopx").exists());
}

#[test]
fn capture_opens_on_the_selected_response_and_keeps_its_place_while_that_stays_selected() {
    let sandbox = home();
    let mut terminal = open(&sandbox, 140, 40);
    terminal.send("/ledger\r\rg").wait_for("hb-0001").send("2").wait_for("hb-0001 ").wait_for("sha256");
    wait_at(terminal.send("p/goal_id\r"), "/goal_id");
    wait_at(terminal.send("1").wait_for("offered").send("2"), "/goal_id");
    terminal.send("1j2").wait_for("sha256").wait_for_no("hb-0001").wait_for("hb-0002");
}

#[test]
fn a_key_that_cannot_act_says_why_and_help_explains_the_words_on_screen() {
    let sandbox = home();
    let mut terminal = open(&sandbox, 80, 24);
    terminal.send("=").wait_for("= does nothing now: show usage or trends first");
    terminal.send("Z").wait_for("Z does nothing on this screen");
    terminal.send("?").wait_for("Press ? again").send("?").wait_for("full, delta, inline, error");
    assert!(!terminal.text().contains("context-mode"));
}
