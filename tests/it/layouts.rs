//! How the screens look that have no snapshot among their own tests.

use regex::Regex;
use serde_json::json;

use crate::browsing::wait_at;
use crate::sessions::script::Script;
use crate::support::Sandbox;
use crate::triage::{open, stable};

/// Three responses. The second changes nothing but its turn, and the third a value.
fn three_turns() -> Script {
    let script = Script::new();
    let mut thread = script.thread("s1");
    thread.extra = json!({"limit": 1});
    thread.full();
    thread.delta();
    thread.extra = json!({"limit": 2});
    thread.delta();
    script
}

pub fn without_times(text: &str) -> String {
    Regex::new(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d").unwrap().replace_all(text, "hh:mm:ss").into_owned()
}

#[test]
fn changes() {
    let script = three_turns();
    insta::assert_snapshot!(without_times(&stable(open(&script, 80, 24).wait_for("s1").send("3").wait_for("limit"))));
}

#[test]
fn live() {
    let script = three_turns();
    insta::assert_snapshot!(without_times(&stable(
        open(&script, 80, 24).wait_for("s1").send("5").wait_for("3 responses")
    )));
}

#[test]
fn preference() {
    let script = three_turns();
    let mut terminal = open(&script, 80, 24);
    terminal.wait_for("s1").send("6").wait_for("No loopx was found");
    insta::assert_snapshot!(without_times(&stable(&mut terminal)));
}

#[test]
fn sources() {
    let sandbox = Sandbox::new();
    ctxscope::demo::sources::write(&sandbox.path("")).unwrap();
    let mut terminal = sandbox.terminal(80, 24, ["--no-history"]);
    terminal.send("7").wait_for("! changed").send("/ship\r").wait_for("included in checks");
    insta::assert_snapshot!(without_times(&stable(&mut terminal)));
}

#[test]
fn braces_keep_the_pointer_across_turns_and_skip_turns_without_news() {
    let script = three_turns();
    let mut terminal = open(&script, 120, 30);
    terminal.wait_for("s1").send("2").wait_for("limit: 2");
    wait_at(terminal.send("p/limit\r"), "/limit");
    wait_at(terminal.send("{").wait_for("limit: 1"), "/limit");
    terminal.send("3").wait_for("limit").send("[").wait_for_no("limit").send("}").wait_for("limit");
}

#[test]
fn printed_packets_open_as_trees_and_are_compared_even_if_the_host_cut_them() {
    let script = Script::new();
    let mut thread = script.thread("s1");
    thread.extra = json!({"limit": 1});
    thread.inline();
    let (guard, rest) = (thread.command.clone(), "r".repeat(2000));
    let packet = json!({"ok": true, "mode": "should-run", "goal_id": "g", "agent_id": "a", "limit": 2, "rest": rest})
        .to_string();
    let [call, output] = crate::codex::call("cut", &guard, 0, &crate::codex::cut(&packet, 200));
    let item = json!({"type": "CommandExecution", "command": guard, "exit_code": 0, "aggregated_output": packet});
    thread.record("response_item", call["payload"].clone());
    thread.record("event_msg", json!({"type": "item_completed", "item": item}));
    thread.record("response_item", output["payload"].clone());
    thread.ran(&guard, 0, crate::codex::cut(&packet.replace("\"limit\":2", "\"limit\":3"), 200));

    let mut terminal = open(&script, 120, 30);
    terminal.wait_for("s1").send("2").wait_for("as far as it was recorded").wait_for("limit: 3");
    wait_at(terminal.send("p/limit\r"), "/limit");
    terminal.send("{").wait_for("before the host cut it").wait_for("limit: 2");
    wait_at(terminal.send("{").wait_for("limit: 1"), "/limit");
    terminal.send("3").wait_for("No whole copy").send("[").wait_for("1 → 2");
}
