//! The Sessions screen and the lists of the commands: who is in trouble, and narrowing what is shown.

use std::time::Duration;

use ctxscope::demo::{Clock, CodexTranscript, Goal, Heartbeat};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::sessions::script::{PROJECT, Script, Thread};
use crate::support::{Sandbox, terminal::Terminal};

fn thread(script: &Script, id: &str, agent: &str) -> Thread {
    let mut thread = script.thread(id);
    thread.session.agent_id = agent.into();
    thread
}

/// One agent whose hooks are missing, then `healthy` sound ones, and a session without LoopX with a sub-agent.
pub fn fleet(healthy: usize) -> Script {
    let script = Script::new();
    let mut unhooked = thread(&script, "s-unhooked", "writer");
    unhooked.unbound();
    unhooked.unbound();
    for number in 0..healthy {
        let mut sound = thread(&script, &format!("s-{number:02}"), &format!("worker-{number:02}"));
        sound.full();
        sound.delta();
        sound.compact();
        sound.full();
        sound.delta();
    }
    script.thread("s-alone").ran("ls", 0, "README");
    CodexTranscript::begin(&script.home, "s-child", PROJECT, Some("s-alone")).unwrap();
    script
}

pub fn open(script: &Script, columns: u16, rows: u16) -> Terminal {
    script.sandbox.terminal(columns, rows, ["--home", "home"])
}

/// The screen between the tabs and the footer. Ages, and what depends on the sandbox's path, are masked.
pub fn stable(terminal: &mut Terminal) -> String {
    terminal.wait_for_no("checking…").wait_for("? help");
    while terminal.read(Duration::from_millis(100)) {}
    let text = terminal.text();
    let body: Vec<_> = text.lines().skip(1).collect();
    let varying = Regex::new(r"\b[0-9a-f]{8}\b|[\d.]+ [KM]B|[ \d]{3}\dd\b").unwrap();
    let mask = |found: &Captures<'_>| match found[0].rsplit_once(' ').filter(|(_, unit)| unit.ends_with('B')) {
        Some((size, unit)) => format!("{} {unit}", "#".repeat(size.len())),
        None if found[0].len() == 5 => "  AGE".to_owned(),
        None => "#".repeat(8),
    };
    let masked = varying.replace_all(&body[..body.len() - 1].join("\n"), mask).into_owned();
    // A fix's command holds the sandbox's path, which decides where it wraps.
    masked.split("│ run ").next().unwrap().to_owned()
}

#[test]
fn the_first_screen_leads_with_the_trouble_among_sixty_sessions() {
    let script = fleet(59);
    let screen = stable(open(&script, 80, 24).wait_for("Needs attention (1)").wait_for("evidence"));
    // The words of the evidence and the fix, below these rows, have their own tests.
    insta::assert_snapshot!(screen.lines().take(10).collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_wide_screen_has_the_cause_the_timeline_and_the_files() {
    let script = fleet(2);
    let mut terminal = open(&script, 160, 45);
    terminal.wait_for("Needs attention").send("jj\r").wait_for("digests verified");
    insta::assert_snapshot!(stable(&mut terminal));
}

#[test]
fn sessions_without_loopx_are_out_of_the_way_with_their_sub_agents() {
    let script = fleet(0);
    let mut terminal = open(&script, 80, 24);
    terminal.wait_for("2 other sessions");
    assert!(!terminal.text().contains("sub-agent"));
    insta::assert_snapshot!(stable(terminal.send("G\rjj").wait_for("s-child")));
}

#[test]
fn the_filter_finds_what_rows_show_and_one_key_returns_to_the_problem() {
    let script = fleet(2);
    let mut terminal = open(&script, 80, 24);
    terminal.wait_for("Needs attention").send("/compaction\r").wait_for_no("writer").wait_for("baseline reset");
    assert!(!terminal.text().contains("cold start"));
    terminal.send("\x1b").wait_for("writer").send("n").wait_for("s-unhooked ─");
    terminal.send("/2 deltas in\r").wait_for_no("writer").wait_for("worker-01");
    terminal.send("\x1b").wait_for("writer").send("sb").wait_for("by bytes");
    let text = terminal.text();
    assert!(text.find("worker-0") < text.find("writer"), "{text}");
    terminal.send("@1h\r").wait_for("Nothing happened in that time").send("@\x15soon\r").wait_for("give an age");
}

#[test]
fn a_session_that_served_two_goals_is_under_both() {
    let script = Script::new();
    let mut thread = script.thread("s-both");
    thread.full();
    thread.extra = json!({"goal_id": "second"});
    thread.command = thread.command.replace("--goal-id g", "--goal-id second");
    thread.inline();
    let mut terminal = open(&script, 100, 40);
    terminal.wait_for("▾ second").wait_for("▾ g");
    let rows = terminal.text().lines().filter(|row| row.starts_with('│') && row.contains("s-both")).count();
    assert!(rows >= 2, "{}", terminal.text());
}

#[test]
fn a_goal_has_the_tokens_of_its_own_sessions_and_of_a_shared_one_only_its_turns() {
    let script = Script::new();
    let mut shared = script.home.start(Goal::InvoiceMailer, "b").unwrap();
    shared.respond().unwrap();
    shared.respond_with(|packet| packet["goal_id"] = "second".into()).unwrap();
    let mut claude = script.home.start_claude_code(Goal::InvoiceMailer, "c");
    claude.respond().unwrap();
    claude.transcript.prompt("Something else.").unwrap();
    claude.transcript.bash("ls", "README").unwrap();

    let sum = |command: &str, list: &str, has: &dyn Fn(&Value) -> bool| {
        let answer = script.run(&[command, "--json"]).json();
        let rows = answer[list].as_array().unwrap().iter().filter(|row| has(row));
        rows.map(|row| row["tokens"]["input"].as_u64().unwrap()).sum::<u64>()
    };
    let of_claude = sum("usage", "sessions", &|row| row["host"] == "claude-code");
    let of_codex = sum("usage", "sessions", &|row| row["host"] == "codex");
    let of_second = sum("turns", "turns", &|row| row["goal_id"] == "second");
    assert!(of_second > 0 && of_claude > sum("turns", "turns", &|row| row["agent_id"] == "c"));
    let mut terminal = open(&script, 130, 45);
    terminal.wait_for("All goals");
    for (name, tokens) in [
        ("▾ invoice-mailer", of_claude + of_codex - of_second),
        ("▾ second", of_second),
        ("All goals", of_claude + of_codex),
    ] {
        let text = terminal.text().replace(',', "");
        assert!(text.lines().any(|row| row.contains(name) && row.contains(&format!(" {tokens} "))), "{tokens}\n{text}");
    }
}

#[test]
fn an_old_capture_on_screen_is_watched_and_no_row_has_a_tick() {
    let script = Script::new();
    let mut thread = script.thread("s1");
    let oldest = thread.full();
    (0..520).for_each(|_| drop(thread.full()));
    let mut terminal = open(&script, 170, 45);
    terminal.wait_for("watching").wait_for("521 turns").send("\rg").wait_for("cold start").wait_for("verified");
    script.append(oldest.join("projection.json"), "");
    terminal.wait_for("✗ differs").wait_for("failed a check").send("3]").wait_for("→ t");
    terminal.send("1").wait_for("failed a check");
    assert!(terminal.text().lines().take(6).all(|row| !row.contains('✓')));
}

#[test]
fn a_range_keeps_exactly_what_lies_in_it_and_changes_no_cause() {
    let script = fleet(1);
    let rows = |arguments: &[&str]| -> Vec<Value> {
        let listed = script.run(&[&["sessions", "--json", "--no-history"], arguments].concat()).json();
        let sessions = listed["sessions"].as_array().unwrap().iter();
        sessions.flat_map(|session| session["deliveries"].as_array().unwrap().clone()).collect()
    };
    let all = rows(&[]);
    let (since, until) = (all[3]["time"].as_str().unwrap(), all[4]["time"].as_str().unwrap());
    assert_eq!(rows(&["--since", since, "--until", until]), all[3..=4]);
    assert_eq!(rows(&["--since", "1h"]), [Value::Null; 0]);

    let usage = script.run(&["usage", "s-00", "--json", "--since", since, "--until", until]).json();
    let usage = &usage["sessions"][0];
    assert_eq!([&usage["guard_calls"]["full"], &usage["guard_calls"]["delta"], &usage["compactions"]], [1, 1, 1]);
    assert_eq!([script.run(&["doctor"]).code, script.run(&["doctor", "--since", since]).code], [1, 0]);
    let refused = script.run(&["usage", "--since", "1h", "--until", "2h"]);
    assert!(refused.code == 2 && refused.stderr.contains("ends before it begins"), "{}", refused.stderr);
}

#[test]
fn a_range_gives_the_same_answer_from_the_cached_end_of_a_thread() {
    let script = Script::new();
    let mut thread = script.thread("s1");
    (0..30).for_each(|_| thread.inline());
    let listed = script.run(&["sessions", "--json", "--no-history"]).json();
    let time = |turn: usize| listed["sessions"][0]["deliveries"][turn]["time"].as_str().unwrap();
    // Later, the same, earlier and later again, while the thread grows.
    for turn in [20, 20, 25, 12, 28, 0] {
        for command in ["usage", "turns"] {
            let arguments = [command, "--json", "--since", time(turn)];
            let uncached = script.run(&[&arguments[..], &["--no-history"]].concat()).json();
            assert_eq!(script.run(&arguments).json(), uncached, "{command} from turn {turn}");
        }
        thread.inline();
    }
    assert_eq!(script.json("history")["rows"]["recent"], 2);
    assert_eq!(script.json("usage")["sessions"][0]["guard_calls"]["inline"], 36);
}

#[test]
fn a_thread_of_several_megabytes_keeps_every_call_in_order() {
    let script = Script::new();
    let mut thread = script.thread("s1");
    (0..170).for_each(|_| thread.inline());
    let listed = script.json("sessions");
    let responses = listed["sessions"][0]["deliveries"].as_array().unwrap();
    assert!(responses.iter().map(|response| response["time"].as_str().unwrap()).is_sorted());
    assert_eq!(
        script.run(&["usage", "--json", thread.transcript().to_str().unwrap()]).json()["sessions"][0]["guard_calls"]["inline"],
        170
    );
}

#[test]
fn a_named_session_needs_no_transcript_from_before_it_began() {
    let script = Script::new();
    let (old, mut new) = (script.thread("s-old"), script.thread("s-new"));
    new.inline();
    new.record("token_usage_record", json!({"usage": {"input_tokens": 7, "output_tokens": 1}}));
    std::fs::File::open(old.transcript()).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let usage = script.run(&["usage", "new", "--json"]).json();
    assert_eq!(usage["sessions"][0]["tokens"]["input"], 7);
    assert_eq!(script.json("history")["rows"]["transcript"], 1);
    assert_eq!(script.run(&["usage", "old", "--json"]).json()["sessions"][0]["session_id"], "s-old");
}

#[test]
fn text_lists_lead_with_trouble_and_name_the_goal_and_agent() {
    let script = fleet(1);
    let listed = script.run(&["sessions"]).stdout;
    assert!(listed.starts_with("Needs attention\n") && listed.lines().nth(2).unwrap().contains("hooks"), "{listed}");
    assert!(script.run(&["usage"]).stdout.contains("worker-00 · g"));
}

/// Two agents of a LoopX without deltas. One settles its turns; the other left one unsettled and is held up by it.
fn stuck() -> Script {
    let script = Script::new();
    script.home.register(&[("g", Some("Ship the label printer to every depot"), PROJECT.into())]).unwrap();
    let (day, night) = (("day", Heartbeat::Settled), ("night", Heartbeat::Settled));
    let turns = [day, night, day, ("night", Heartbeat::Cut), ("night", Heartbeat::HeldUp)];
    for (minute, (agent, heartbeat)) in (1..).zip(turns) {
        let clock = Clock::at(format!("2026-05-28T21:0{minute}:00Z").parse().unwrap(), Duration::ZERO);
        let mut turn = script.home.with_clock(clock).turn("g", agent, format!("turn-{minute}"));
        turn.todo_id = Some(format!("todo-{minute}"));
        turn.write_guard_row(heartbeat).unwrap();
        turn.write_settlement(heartbeat).unwrap();
    }
    script
}

#[test]
fn without_deltas_the_rows_show_outcomes_and_the_filter_finds_them() {
    let script = stuck();
    let mut terminal = open(&script, 80, 24);
    terminal
        .wait_for("Ship the label")
        .send("/night\r\r")
        .wait_for("enter open")
        .wait_for("no deltas")
        .wait_for("no saved file to check");
    let text = terminal.text();
    assert!(["●!r", "todo-4", "neither written"].iter().all(|it| text.contains(it)), "{text}");
    assert!(!text.contains("not activated"), "{text}");
    terminal.send("/\x15recovery\r\r").wait_for("with “recovery”").wait_for("held up").wait_for_no("todo-2");
}

#[test]
fn one_key_shows_the_charts_and_the_groups() {
    let script = stuck();
    let mut terminal = open(&script, 80, 24);
    terminal.wait_for("Ship the label").send("/day\rkt").wait_for("Turns by delivery").send("=a");
    terminal.wait_for("Turns by agent").wait_for("day  2 turns: 2 settled");
    insta::assert_snapshot!(stable(&mut terminal));
}

#[test]
fn after_an_apply_the_preference_screen_sets_before_against_after() {
    let sandbox = crate::support::Sandbox::new();
    let mut terminal = sandbox.terminal(80, 24, ["demo"]);
    terminal.wait_for("Needs attention").send("6").wait_for("revision");
    terminal.send("\r").wait_for("nothing is written").send("a").wait_for("Applied").send("\r");
    terminal.wait_for("Around the last change");
    let counts = Regex::new(r"turns +[1-9]\d* +\d+ │").unwrap();
    terminal.wait_until("both counts", |terminal| counts.is_match(&terminal.text()));
    assert_eq!(terminal.send("q").finish(), 0);
}

#[test]
fn a_fold_or_a_sideways_key_that_cannot_act_says_why() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(["demo", "--write", "home"]).code, 0);
    let mut terminal = sandbox.terminal(80, 24, ["--home", "home"]);
    terminal.wait_for("turn unsettled").send(" ").wait_for("This row has nothing to fold.");
    terminal.send("4").wait_for_no("nothing to fold").send(" ").wait_for("This row has nothing to fold.");
    terminal.send("5l").wait_for("nothing here to unfold");
    terminal.send("6h").wait_for("nothing here to fold");
    terminal
        .send("7")
        .wait_for("Stored text")
        .wait_for_no("nothing here")
        .send("Gllllllll")
        .wait_for("nothing here to unfold");

    sandbox.write("a.json", r#"{"a": 1, "b": 2}"#);
    let mut terminal = sandbox.terminal(80, 24, ["a.json"]);
    terminal.wait_for("a.json").wait_for("b").send("H").wait_for("This is the top of the document.");
    terminal.send("K").wait_for("No sibling comes before");
    terminal.send("C").wait_for("like that already");
    terminal.send("GJ").wait_for("No sibling comes after");
    terminal.send("l").wait_for("nothing here to unfold");
    terminal.send("K").wait_for_no("nothing here").wait_for("/a").wait_for_no("No sibling");
}
