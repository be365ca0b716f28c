//! `window` and the Window screen, on transcripts written here in Codex's shapes.

use std::io::Write;

use serde_json::{Value, json};

use crate::codex::{call, cut, lines, record, rollout_name, spent};
use crate::layouts::without_times;
use crate::support::Sandbox;

const GUARD: &str = "loopx --format json quota should-run --goal-id g --agent-id a";
const READER: &str = "loopx --format json quota context-read --capture-file /c.json";
const FIRST: (&str, &str) = ("first", "Dates are written as \"2027-03-04\".");
const MIDDLE: (&str, &str) = ("middle", "No file is ever overwritten.");

/// A thread in which every command is one request.
struct Thread {
    records: Vec<Value>,
    requests: u64,
}

impl Thread {
    fn new() -> Self {
        let mut thread =
            Self { records: vec![record("session_meta", json!({"id": "s-1", "cwd": "/app"}))], requests: 0 };
        thread.records.push(record("event_msg", json!({"type": "task_started"})));
        thread.records.push(record("response_item", message("user", "Advance the goal.")));
        thread
    }

    fn answered(&mut self) -> &mut Self {
        self.requests += 1;
        self.records.push(spent(&format!("r{}", self.requests), 1000 * self.requests));
        self
    }

    fn ran(&mut self, command: &str, code: u8, printed: &str) -> &mut Self {
        let [call, output] = call(&format!("c{}", self.requests), command, code, printed);
        self.records.push(call);
        self.answered().records.push(output);
        self
    }

    /// The host's own record of the command has all of the packet.
    fn got_cut(&mut self, packet: &str) -> &mut Self {
        self.ran(GUARD, 0, &cut(packet, 400));
        let item = json!({"type": "CommandExecution", "command": GUARD, "exit_code": 0, "aggregated_output": packet});
        let execution = record("event_msg", json!({"type": "item_completed", "item": item}));
        self.records.insert(self.records.len() - 1, execution);
        self
    }

    fn said(&mut self, text: &str) -> &mut Self {
        self.records.push(record("response_item", message("assistant", text)));
        self.answered()
    }

    fn compacted(&mut self, summary: &str) -> &mut Self {
        let kept = json!({"message": summary, "replacement_history": [message("user", summary)]});
        self.records.push(record("compacted", kept));
        self
    }

    fn text(&self) -> String {
        lines(self.records.clone())
    }

    fn statuses(&self) -> String {
        statuses(&window(self.text(), &[]))
    }
}

fn message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})
}

/// The first requirement stands near its start, and the others in its middle.
fn packet(turn: &str, requirements: &[(&str, &str)]) -> String {
    let row = |(id, text): &(&str, &str)| json!({"id": id, "description": text, "note": "n".repeat(300)});
    let criteria: Vec<_> = requirements.iter().map(row).collect();
    let receipt = json!({"turn_instance_id": turn});
    json!({"ok": true, "mode": "should-run", "goal_id": "g", "heartbeat_receipt": receipt, "criteria": criteria, "rest": "r".repeat(600)})
        .to_string()
}

fn page(whole: &str, range: std::ops::Range<usize>) -> String {
    let (offset, total, content) = (range.start, whole.len(), &whole[range]);
    json!({"ok": true, "schema_version": "context_capture_page_v1", "offset": offset, "total_bytes": total, "content": content})
        .to_string()
}

fn window(transcript: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", transcript);
    sandbox.run(["--json", "window", "t.jsonl"].iter().chain(flags)).json()
}

fn column(rows: &Value, key: &str) -> String {
    let cells: Vec<_> = rows.as_array().unwrap().iter().map(|row| row[key].to_string().replace('"', "")).collect();
    cells.join(" ")
}

fn statuses(window: &Value) -> String {
    column(&window["requirements"], "status")
}

#[test]
fn a_request_holds_what_came_before_its_reply_and_after_the_last_compaction() {
    let mut thread = Thread::new();
    thread.ran("ls", 0, "README").said("Done.").compacted("We listed files.").said("Go on.");
    let kinds = |request| column(&window(thread.text(), &["--request", request])["items"], "kind");
    assert_eq!([kinds("1"), kinds("2"), kinds("3")], ["user", "user tool_call tool_output", "summary"]);
    let last = window(thread.text(), &[]);
    assert_eq!(column(&last["requests"], "input_tokens"), "1000 2000 3000");
    assert_eq!(last["requests"][2]["bytes"], "We listed files.".len());

    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", thread.text());
    let past_the_end = sandbox.run(["window", "t.jsonl", "--request", "4"]);
    assert!(past_the_end.code == 2 && past_the_end.stderr.contains("has 3 requests"), "{}", past_the_end.stderr);
}

#[test]
fn a_requirement_is_held_cut_compacted_outdated_or_not_read() {
    let (whole, reworded) = (packet("t1", &[FIRST, MIDDLE]), packet("t2", &[FIRST, ("middle", "Ask first.")]));
    assert_eq!(Thread::new().ran(GUARD, 0, &whole).said("").statuses(), "in_window in_window");
    assert_eq!(Thread::new().ran(GUARD, 0, &whole).statuses(), "not_read not_read");
    assert_eq!(Thread::new().got_cut(&whole).said("").statuses(), "in_window cut");
    assert_eq!(Thread::new().ran(GUARD, 0, &whole).got_cut(&reworded).said("").statuses(), "in_window outdated");
    assert_eq!(
        Thread::new().ran(GUARD, 0, &whole).said("").compacted(MIDDLE.1).said("").statuses(),
        "compacted in_window"
    );
    // A file held it before any packet had stated it.
    assert_eq!(Thread::new().ran("cat spec", 0, MIDDLE.1).got_cut(&whole).said("").statuses(), "in_window in_window");
}

#[test]
fn a_text_that_spans_pages_counts_only_if_they_are_consecutive() {
    let whole = packet("t1", &[FIRST, MIDDLE]);
    let seam = whole.find("ever over").unwrap();
    let read = |ranges: &[std::ops::Range<usize>]| {
        let mut thread = Thread::new();
        thread.ran(GUARD, 0, &whole).said("").compacted("Nothing.");
        for range in ranges {
            thread.ran(READER, 0, &page(&whole, range.clone()));
        }
        thread.said("").statuses()
    };
    assert_eq!(read(&[0..seam, seam..seam + 4, seam + 4..whole.len()]), "in_window in_window");
    assert_eq!(read(&[0..seam, seam + 4..whole.len()]), "in_window compacted");
}

#[test]
fn what_the_rules_do_not_cover_is_unknown() {
    let whole = packet("t1", &[FIRST, MIDDLE]);
    let mut on_the_server = Thread::new();
    let kept = json!({"message": "", "replacement_history": [{"type": "compaction", "encrypted_content": "gAAA"}]});
    on_the_server.ran(GUARD, 0, &whole).said("").records.push(record("compacted", kept));
    assert_eq!(on_the_server.said("").statuses(), "unknown unknown");

    let mut thread = Thread::new();
    let before = thread.ran(GUARD, 0, &whole).text();
    let after = lines(thread.ran("cat spec", 0, MIDDLE.1).said("").records.split_off(before.lines().count()));
    let broken = window(format!("{before}{{\"timestamp\":\n{after}"), &[]);
    assert_eq!(statuses(&broken), "unknown in_window");
    assert!(broken["cautions"][0].as_str().unwrap().starts_with("line 7 is broken"), "{broken}");
}

#[test]
fn a_packed_or_resaved_transcript_gives_the_same_window() {
    let text = Thread::new().ran("cat spec", 0, MIDDLE.1).got_cut(&packet("t1", &[FIRST, MIDDLE])).said("").text();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(text.as_bytes()).unwrap();
    let expected = window(&text, &[]);
    assert_eq!(window(packed.finish().unwrap(), &[]), expected);
    assert_eq!(window(format!("\u{feff}{}", text.replace('\n', "\r\n")), &[]), expected);
}

#[test]
fn a_cut_names_the_requirements_that_it_cost_and_keeps_none_of_their_text() {
    let sandbox = Sandbox::new();
    sandbox.write(rollout_name("s-1"), Thread::new().got_cut(&packet("t1", &[FIRST, MIDDLE])).said("").text());
    let usage = sandbox.run(["usage", "s-1"]).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(usage.contains("lost 1 requirement (middle); in the gap: criteria"), "{usage}");
    assert_eq!(statuses(&sandbox.run(["--json", "window", "s-1"]).json()), "in_window cut");
    for (path, (_, bytes)) in crate::support::snapshot(&sandbox.path("")) {
        let has_text = String::from_utf8_lossy(&bytes).contains(MIDDLE.1);
        assert_eq!(has_text, path.ends_with(rollout_name("s-1")), "{}", path.display());
    }
}

fn story() -> Thread {
    let (mut thread, notes) = (Thread::new(), "A line of the notes.\n".repeat(40));
    thread.ran(GUARD, 0, &packet("t1", &[FIRST, ("middle", "Ask first.")])).said("Started.").compacted("Work began.");
    thread.ran("cat notes.md", 0, &notes).ran("cat notes.md", 0, &notes).ran("make test", 2, "1 failed");
    thread.got_cut(&packet("t2", &[FIRST, MIDDLE])).said("Stuck.");
    thread
}

#[test]
fn the_screen_shows_a_named_transcript_and_leads_from_a_requirement_to_the_gap() {
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", story().text());
    let mut terminal = sandbox.terminal(80, 24, ["t.jsonl"]);
    terminal.wait_for("t.jsonl").send("8").wait_for("request 7 of 7").wait_for("left out").wait_for("? help");
    assert!(terminal.text().starts_with(" 1 Sessions 2 Capture 3 Changes 4 Doctor 5 Live 6 Prefs 7 Sources 8 Window"));
    insta::assert_snapshot!("items", without_times(terminal.text().split_once('\n').unwrap().1));
    terminal.send("\t").wait_for("enter evidence");
    insta::assert_snapshot!("requirements", without_times(terminal.text().split_once('\n').unwrap().1));

    terminal.send("\r\r").wait_for("cut: Codex left out").wait_for_no("Items");
    terminal.send("q").wait_for("Items").send("o").wait_for("function_call_output");
    terminal.send("8/failed\r").wait_for("1 of 5 with “failed”").wait_for("$ make test");
    terminal.send("\x1b").wait_for("Items · 5 ").send("{").wait_for("request 2 of 7");
    terminal.send("G\r").wait_for("heartbeat_receipt:");
}

#[test]
fn the_screen_follows_a_live_session_and_live_says_what_a_cut_cost() {
    let (sandbox, mut thread) = (Sandbox::new(), story());
    sandbox.write(".loopx/registry.global.json", json!({"goals": [{"id": "g"}]}).to_string());
    let path = sandbox.write(rollout_name("s-1"), thread.text());
    let mut terminal = sandbox.terminal(140, 40, [""; 0]);
    terminal.wait_for("watching").send("8").wait_for("request 7 of 7").wait_for("1 of 2 in the window");
    let known = thread.records.len();
    let mut added =
        thread.got_cut(&packet("t3", &[FIRST, MIDDLE, ("third", "Log no names.")])).said("").records.split_off(known);
    for record in &mut added {
        record["timestamp"] = json!(jiff::Timestamp::now());
    }
    std::fs::File::options().append(true).open(path).unwrap().write_all(lines(added).as_bytes()).unwrap();
    terminal.wait_for("request 9 of 9").wait_for("1 of 3 in the window");
    terminal.send("5").wait_for("Codex cut 2 requirements (middle, third) out of a packet");
}

#[test]
fn a_shortened_requirement_is_not_found_inside_its_old_wording() {
    let longer = format!("{} Except on Sundays.", MIDDLE.1);
    let mut thread = Thread::new();
    thread.ran(GUARD, 0, &packet("t1", &[("middle", &longer)])).said("Done.");
    thread.ran(GUARD, 0, &packet("t2", &[MIDDLE])).said("Done.");
    assert_eq!(statuses(&window(thread.text(), &["--request", "2"])), "outdated");
    assert_eq!(thread.statuses(), "in_window");
}

#[test]
fn a_compaction_drops_items_though_no_request_is_on_record() {
    let mut thread = Thread::new();
    thread.ran(GUARD, 0, &packet("t1", &[MIDDLE])).compacted("We asked LoopX.");
    thread.records.retain(|record| record["type"] != "token_usage_record");
    let window = window(thread.text(), &[]);
    assert_eq!((column(&window["items"], "kind"), statuses(&window)), ("summary".into(), "compacted".into()));
}

#[test]
fn entering_an_earlier_turn_again_begins_no_new_one() {
    let mut thread = Thread::new();
    for turn in ["t1", "t2", "t1", "t2"] {
        thread.ran(GUARD, 0, &packet(turn, &[FIRST]));
    }
    thread.ran(GUARD, 0, &packet("t3", &[FIRST, MIDDLE])).said("Done.");
    assert_eq!(column(&window(thread.text(), &[])["requirements"], "first_turn"), "1 3");
}

#[test]
fn a_search_among_the_requirements_narrows_them() {
    let (sandbox, mut thread) = (Sandbox::new(), Thread::new());
    thread.ran(GUARD, 0, &packet("t1", &[FIRST, MIDDLE])).said("Done.");
    sandbox.write("t.jsonl", thread.text());
    let mut terminal = sandbox.terminal(80, 24, ["t.jsonl"]);
    terminal.wait_for("t.jsonl").send("8").wait_for("2 of 2 in the window");
    terminal.send("\t/overwritten\r").wait_for("with “overwritten” · 1 of 1 in the window");
    terminal.send("\x1b").wait_for("Requirements · 2 of 2 in the window");
}

#[test]
fn a_list_that_only_a_cut_packet_gives_is_said_to_be_incomplete() {
    let mut thread = Thread::new();
    thread.ran(GUARD, 0, &cut(&packet("t1", &[FIRST, MIDDLE]), 500)).said("Done.");
    let window = window(thread.text(), &[]);
    assert_eq!(column(&window["requirements"], "id"), "first");
    assert_eq!(window["cautions"], json!(["a cut may have hidden more requirements than are listed"]));
}
