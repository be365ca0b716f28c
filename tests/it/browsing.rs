//! The Capture screen and the reader, through the real binary in a pseudo-terminal.

use std::io::Write;

use crate::support::terminal::Terminal;
use crate::support::{Sandbox, make_fifo};

const DOCUMENT: &str = r##"{"title": "Export the ledger", "price": 2.50, "rules": [
  {"id": "naming", "text": "# Naming\n\nFiles are **dated**.\n\u5199\u4e0b\u7ed3\u679c"},
  {"id": "format", "text": "a\u001b]0;title\u0007\u202eb", "context_ref": "/rules/0"}],
 "call": "{\"cmd\": [\"ls\", 1]}"}"##;

fn open(sandbox: &Sandbox, arguments: &[&str]) -> Terminal {
    sandbox.write("plan.json", DOCUMENT);
    let mut terminal = sandbox.terminal(80, 24, [&["plan.json"], arguments].concat());
    terminal.wait_for("? help");
    terminal
}

/// The line above the footer, which always starts with the pointer.
pub fn wait_at<'a>(terminal: &'a mut Terminal, pointer: &str) -> &'a mut Terminal {
    terminal.wait_until(pointer, |terminal| {
        terminal.text().lines().nth_back(1).and_then(|line| line.split_whitespace().next()) == Some(pointer)
    })
}

#[test]
fn a_file_opens_unfolded_at_the_pointer_given() {
    let sandbox = Sandbox::new();
    let mut terminal = open(&sandbox, &["/rules/0/text"]);
    wait_at(&mut terminal, "/rules/0/text").wait_for("? help");
    insta::assert_snapshot!(terminal.text().split_once('\n').unwrap().1);
}

#[test]
fn control_and_direction_characters_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = open(&sandbox, &["/rules/1/text"]);
    terminal.send("r").wait_for("plain ·").wait_for(r"a\u001b]0;title\u0007\u202eb").send("qq").finish();
    let written = String::from_utf8_lossy(&terminal.written);
    assert!(!written.contains("\x1b]0;") && !written.contains('\u{202e}'));
}

#[test]
fn search_finds_escaped_text_and_lists_matches() {
    let sandbox = Sandbox::new();
    let mut terminal = open(&sandbox, &[]);
    wait_at(terminal.send("/写下\r"), "/rules/0/text").wait_for("match 1 of 1");
    wait_at(terminal.send("g/^(naming|format)$\rn"), "/rules/1/id").wait_for("regex match 2 of 2");
    terminal.send("m").wait_for("/rules/0/id  \"naming\"").wait_for_no("price");
}

#[test]
fn enter_follows_references_and_unfolds_strings_and_esc_returns() {
    let sandbox = Sandbox::new();
    let mut terminal = open(&sandbox, &["/rules/1/context_ref"]);
    wait_at(terminal.send("\r"), "/rules/0");
    wait_at(terminal.send("\x1b"), "/rules/1/context_ref");
    wait_at(terminal.send("G\rG"), "/cmd/1").wait_for("JSON inside /call");
    wait_at(terminal.send("\x1b"), "/call");
}

#[test]
fn a_pointer_completes_and_a_missing_one_lands_on_its_parent() {
    let sandbox = Sandbox::new();
    let mut terminal = open(&sandbox, &[]);
    wait_at(terminal.send("pru\t/1/te\t\r"), "/rules/1/text");
    wait_at(terminal.send("p/rules/9\r"), "/rules").wait_for("has items 0 to 1");
    wait_at(terminal.send("["), "/rules/1/text");
}

#[test]
fn values_are_copied_saved_and_piped_exactly() {
    let sandbox = Sandbox::new();
    let mut terminal = open(&sandbox, &["/price"]);
    terminal.send("yv").wait_for("Sent the exact value");
    assert!(String::from_utf8_lossy(&terminal.written).contains("\x1b]52;c;Mi41MA=="));
    terminal.send("S\r").wait_for("Saved").send("S\r").wait_for("not saved");
    assert_eq!(std::fs::read_to_string(sandbox.path("price.json")).unwrap(), "2.50\n");
    terminal
        .send("|c")
        .wait_for_no("not saved")
        .send("tr 2 9\r")
        .wait_for("9.50")
        .wait_for("Press Enter")
        .send("\r")
        .wait_for("? help");
}

#[test]
fn sizes_lead_with_the_largest_child() {
    let sandbox = Sandbox::new();
    let mut terminal = open(&sandbox, &[]);
    wait_at(terminal.send("s"), "/rules").wait_for("in all");
    wait_at(terminal.send("ll"), "/rules/0/text");
    wait_at(terminal.send("h"), "/rules/0");
}

#[test]
fn a_changed_file_reloads_in_place() {
    let sandbox = Sandbox::new();
    let mut terminal = open(&sandbox, &["/rules/1/id"]);
    wait_at(&mut terminal, "/rules/1/id");
    std::fs::rename(
        sandbox.write("next", DOCUMENT.replace("\"price\"", "\"added\": [1], \"cost\"")),
        sandbox.path("plan.json"),
    )
    .unwrap();
    wait_at(terminal.wait_for("cost: 2.50"), "/rules/1/id");
}

#[test]
fn an_open_pipe_is_followed_and_its_bad_lines_are_marked() {
    let sandbox = Sandbox::new();
    make_fifo(sandbox.path("log.jsonl"));
    let mut terminal = sandbox.terminal(80, 24, ["log.jsonl"]);
    let mut pipe = std::fs::File::options().write(true).open(sandbox.path("log.jsonl")).unwrap();
    pipe.write_all(b"{\"n\": 0}\n{oops\n").unwrap();
    terminal.wait_for("1: ✗ expected a key").send("F").wait_for("following");
    pipe.write_all(b"{\"n\": 2}\n").unwrap();
    wait_at(&mut terminal, "/2/n");
}

#[test]
fn a_large_cut_file_shows_its_readable_part_to_the_last_row() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.json", format!("[{}\"the end is", "{\"n\": 12345678},\n".repeat(100_000)));
    wait_at(sandbox.terminal(80, 24, ["cut.json"]).wait_for("n: 12345678").send("G"), "/100000")
        .wait_for("line 100001, column 12");
}

#[test]
fn deep_rows_keep_room_for_their_text_and_their_matches_stay_apart() {
    let sandbox = Sandbox::new();
    let text = "The exported file is valid UTF-8 with no mark";
    let mut copy = serde_json::json!({ "rules": vec![serde_json::json!({ "description": text }); 2] });
    for _ in 0..10 {
        copy = serde_json::json!({ "wrapper_with_a_long_name": copy });
    }
    sandbox.write("deep.json", serde_json::json!({ "first": copy, "second": copy }).to_string());
    let mut terminal = sandbox.terminal(80, 24, ["deep.json"]);
    terminal.wait_for("? help").send("v/exported\r").wait_for("match 1 of 4").wait_for("valid UTF-8 with");
    terminal.send("m");
    for label in ["/first/…/rules/0/description", "/first/…/rules/1/description", "/second/…/rules/1/description"]
    {
        terminal.wait_for(label);
    }
}
