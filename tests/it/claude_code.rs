//! Claude Code as a host, on transcripts that the demo's code writes.

use std::fs;

use ctxscope::demo::{ClaudeAgent, DemoHome, Goal};
use serde_json::{Value, json};

use crate::live::recorder::Recorder;
use crate::support::{Sandbox, files_under};

const GUARD: &str = "loopx --format json quota should-run --goal-id g --agent-id a";

fn start() -> (Sandbox, ClaudeAgent) {
    let sandbox = Sandbox::new();
    let agent = DemoHome::new(&sandbox.path("home")).unwrap().start_claude_code(Goal::InvoiceMailer, "claude");
    (sandbox, agent)
}

fn ask(sandbox: &Sandbox, command: &str) -> Value {
    sandbox.run(["--home", "home", "--json", command]).json()
}

fn usage(sandbox: &Sandbox) -> Value {
    ask(sandbox, "usage")["sessions"][0].take()
}

fn finding(sandbox: &Sandbox, code: &str) -> Option<Value> {
    ask(sandbox, "doctor")["findings"].as_array().unwrap().iter().find(|it| it["code"] == code).cloned()
}

fn packet(state: &str, padding: usize) -> String {
    json!({"ok": true, "mode": "should-run", "goal_id": "g", "notes": "n".repeat(padding), "state": state}).to_string()
}

#[test]
fn each_response_counts_once_with_sub_agents_and_compaction_calls() {
    let (sandbox, mut agent) = start();
    agent.respond_with_sub_agent().unwrap();
    agent.transcript.compact().unwrap();
    agent.respond().unwrap();

    let mut input_by_id = std::collections::BTreeMap::new();
    for file in files_under(&sandbox.path("home/.claude")).iter().filter(|it| it.extension().unwrap() != "txt") {
        for line in fs::read_to_string(file).unwrap().lines() {
            let record: Value = serde_json::from_str(line).unwrap();
            for (answer, id) in [(&record["message"], "id"), (&record["attachment"]["came"], "requestId")] {
                if let Some(id) = answer[id].as_str() {
                    let count = |key| answer["usage"][key].as_u64().unwrap();
                    input_by_id
                        .insert(id.to_owned(), count("cache_creation_input_tokens") + count("cache_read_input_tokens"));
                }
            }
        }
    }
    // Five in the main thread, two of the sub-agent's and the compaction.
    assert_eq!(input_by_id.len(), 8);
    let usage = usage(&sandbox);
    assert_eq!(usage["tokens"]["input"], input_by_id.values().sum::<u64>());
    assert_eq!(usage["tokens"]["output"], 8 * 90);
    assert_eq!(usage["sub_agents"][0]["tokens"]["output"], 2 * 90);
    assert_eq!(usage["host_call_tokens"]["output"], 90);
    assert_eq!(json!([usage["turns"], usage["compactions"], usage["tokens_are_lower_bound"]]), json!([2, 1, false]));

    let mut terminal = sandbox.terminal(140, 40, ["--home", "home"]);
    terminal.wait_for("hb-0002").send("u").wait_for("sub-agent-").wait_for("compaction calls");
}

#[test]
fn each_form_of_cut_is_told_apart_and_a_quoted_marker_is_none() {
    let (sandbox, mut agent) = start();
    let transcript = &mut agent.transcript;
    transcript.prompt("Go.").unwrap();
    transcript.bash("cat big", &"x".repeat(40_000)).unwrap();
    let saved = transcript.save(&"y".repeat(120_000)).unwrap();
    let withheld = format!(
        "Error: result (120,000 characters) exceeds maximum allowed tokens. Output has been saved to {}.",
        saved.display()
    );
    let failed = format!("Exit code 1\n{0}\n\n... [700 characters truncated] ...\n\n{0}", "z".repeat(5_000));
    let tail = format!("{}\n\n... [9 lines truncated] ...", "w".repeat(30_000));
    let refused = "File content (300KB) exceeds maximum allowed size (256KB).";
    for (tool, text, is_error, copy) in [
        ("mcp__notes__list", withheld.as_str(), false, json!(null)),
        ("Bash", &failed, true, json!(null)),
        ("Bash", &tail, false, json!({"stdout": tail})),
        ("Read", "1\tfirst", false, json!({"file": {"truncatedByTokenCap": true}})),
        ("Read", refused, true, json!(null)),
        ("Bash", "A log says\n\n... [9 lines truncated] ...\n\nand <persisted-output> too.", false, json!(null)),
    ] {
        let id = transcript.call(tool, &json!({"command": "true"})).unwrap();
        transcript.result(&id, text, is_error, &copy).unwrap();
    }
    let usage = usage(&sandbox);
    let cuts = usage["cuts"].as_array().unwrap().iter().map(|cut| json!([cut["form"], cut["original_bytes"]]));
    let expected = json!([
        ["saved_with_preview", 40_000],
        ["saved_no_preview", 120_000],
        ["failed_command_cut", 10_700],
        ["tail_cut", null],
        ["read_partial", null],
        ["read_refused", null],
    ]);
    assert_eq!(Value::from_iter(cuts), expected);
    assert_eq!(usage["cuts"][2]["received_bytes"], failed.len());
}

#[test]
fn a_saved_packet_names_its_lost_fields_and_whether_it_was_read_back() {
    let (sandbox, mut agent) = start();
    let saved = agent.respond_reading_copy().unwrap().unwrap();
    assert_eq!(finding(&sandbox, "output_cut").unwrap()["severity"], "info");
    agent.respond().unwrap();
    let cuts = usage(&sandbox)["cuts"].take();
    assert_eq!(cuts[0]["saved_copy"]["path"], json!(saved));
    assert_eq!(cuts[0]["original_bytes"], fs::metadata(&saved).unwrap().len());
    assert!(cuts[0]["saved_copy"]["read_whole_by"].is_string() && cuts[1]["saved_copy"]["read_whole_by"].is_null());
    let cut = finding(&sandbox, "output_cut").unwrap();
    assert_eq!(cut["severity"], "warning");
    assert!(cut["evidence"].to_string().contains("scheduler_hint"), "{cut}");

    fs::remove_file(saved).unwrap();
    assert_eq!(usage(&sandbox)["cuts"][0]["saved_copy"]["status"], "missing");
}

#[test]
fn a_cut_stops_standing_once_the_limit_has_been_raised_enough() {
    let (sandbox, mut agent) = start();
    agent.respond().unwrap();
    let judged = |settings: &str| {
        let file = fs::File::open(sandbox.write("home/.claude/settings.json", settings)).unwrap();
        // The kernel's clock for files is coarse.
        file.set_modified(std::time::SystemTime::now()).unwrap();
        let cut = finding(&sandbox, "output_cut").unwrap();
        (cut["severity"].as_str().unwrap().to_owned(), cut["fix"].as_str().unwrap().to_owned())
    };
    for (settings, severity, advice) in [
        ("{}", "warning", "Set `\"bashOutputMaxChars\": 128000`"),
        (r#"{"bashOutputMaxChars": 31000}"#, "warning", "Set `\"bashOutputMaxChars\": 128000`"),
        (r#"{"bashOutputMaxChars": 128000,"#, "warning", "cannot be read"),
        ("\u{feff}{\r\n\"bashOutputMaxChars\": 128000}", "info", "has since been raised"),
    ] {
        let (found, fix) = judged(settings);
        assert!(found == severity && fix.contains(advice), "{settings}: {found}, {fix}");
    }
    agent.respond().unwrap();
    let again = finding(&sandbox, "output_cut").unwrap();
    assert!(again["severity"] == "warning" && again["fix"].as_str().unwrap().contains("already"), "{again}");
}

#[test]
fn a_broken_line_costs_only_itself_and_unknown_records_are_skipped() {
    let (sandbox, mut agent) = start();
    agent.respond().unwrap();
    agent.respond().unwrap();
    let (sound, text) = (usage(&sandbox), fs::read_to_string(agent.transcript.path()).unwrap());
    let unknown = r#"{"type":"weather","message":{"id":"m","usage":{"input_tokens":7}},"sessionId":"other"}"#;
    let torn = r#"{"parentUuid":null,"type":"user","message":{"ro"#;
    let miscounted = r#"{"type":"assistant","message":{"id":"m","usage":{"input_tokens":"7"}}}"#;
    for (extra, broken_lines) in [(unknown, 0), (torn, 1), (miscounted, 1)] {
        let mut lines: Vec<_> = text.lines().collect();
        lines.insert(3, extra);
        fs::write(agent.transcript.path(), lines.join("\n") + "\n").unwrap();
        let usage = usage(&sandbox);
        for key in ["tokens", "turns", "guard_calls"] {
            assert_eq!(usage[key], sound[key], "{extra}");
        }
        assert_eq!(usage["coverage"][0]["broken_lines"], broken_lines, "{usage}");
    }
}

#[test]
fn a_renamed_member_makes_a_transcript_unsupported_and_not_empty() {
    let (sandbox, mut agent) = start();
    agent.respond().unwrap();
    let text = fs::read_to_string(agent.transcript.path()).unwrap();
    assert_eq!(finding(&sandbox, "unsupported_format"), None);
    for member in ["tool_use_id", "input", "input_tokens", "output_tokens"] {
        fs::write(agent.transcript.path(), text.replace(&format!("\"{member}\":"), "\"renamed\":")).unwrap();
        let problem = usage(&sandbox)["coverage"][0]["problem"].to_string();
        assert!(problem.contains(&format!("has no `{member}`")), "{problem}");
        assert_eq!(finding(&sandbox, "unsupported_format").unwrap()["severity"], "warning");
    }
}

#[test]
fn watch_sees_a_first_session_and_a_response_that_is_appended() {
    let (sandbox, mut agent) = start();
    let mut watch = Recorder::start(sandbox.command().args(["--home", "home"]));
    for turn in ["hb-0001", "hb-0002"] {
        agent.respond().unwrap();
        let event = watch.next_where(|event| event["event"] == "delivery" && event["turn_instance_id"] == turn);
        assert_eq!(json!([event["mode"], event["session_id"]]), json!(["inline", agent.transcript.session_id()]));
    }
}

#[test]
fn packets_are_compared_whether_inline_saved_aside_or_wrapped_by_mcp() {
    let (sandbox, mut agent) = start();
    let transcript = &mut agent.transcript;
    transcript.prompt("Go.").unwrap();
    transcript.bash(GUARD, &format!("A warning first.\n{}", packet("first", 10))).unwrap();
    let id = transcript.call("mcp__loopx__should_run", &json!({})).unwrap();
    transcript.result(&id, &json!({"result": packet("second", 10)}).to_string(), false, &json!(null)).unwrap();
    let saved = transcript.bash(GUARD, &packet("third", 40_000)).unwrap().unwrap();

    let diff = |a: u32, b: u32| {
        let [a, b] = [a, b].map(|record| format!("{}#{record}", transcript.path().display()));
        sandbox.run(["--home", "home", "diff", &a, &b])
    };
    assert!(diff(3, 6).stdout.contains(r#""first" → "second""#));
    assert!(diff(6, 9).stdout.contains(r#""second" → "third""#));
    assert!(diff(3, 4).stderr.contains("records 3, 6, 9"), "{}", diff(3, 4).stderr);
    fs::remove_file(saved).unwrap();
    assert!(diff(6, 9).stderr.contains("no whole copy"));
}

#[test]
fn the_changes_screen_opens_packets_that_were_saved_aside() {
    let (sandbox, mut agent) = start();
    agent.respond().unwrap();
    agent.respond().unwrap();
    let mut terminal = sandbox.terminal(140, 40, ["--home", "home"]);
    terminal.wait_for("hb-0002").send("3").wait_for("hb-0001 → hb-0002").wait_for("ids, times and counters");
}

#[test]
fn a_machine_with_only_claude_code_says_nothing_of_codex() {
    let (sandbox, mut agent) = start();
    agent.respond().unwrap();
    for command in ["doctor", "report", "sessions", "usage", "turns", "metrics"] {
        let said = sandbox.run(["--home", "home", command]).stdout;
        assert!(!said.is_empty() && !said.contains("Codex") && !said.contains("hook"), "{said}");
    }
}

#[test]
fn a_refusal_is_not_blamed_on_a_turn_id_that_this_host_does_not_need() {
    let (sandbox, mut agent) = start();
    agent.transcript.prompt("Go.").unwrap();
    let id = agent.transcript.call("Bash", &json!({"command": GUARD})).unwrap();
    let refusal = json!({"ok": false, "mode": "should-run", "goal_id": "g", "error_code": "no_such_goal"});
    agent.transcript.result(&id, &format!("Exit code 1\n{refusal}"), true, &json!(null)).unwrap();
    assert_eq!(finding(&sandbox, "rejected"), None);
    assert!(finding(&sandbox, "guard_refused").unwrap()["evidence"].to_string().contains("no_such_goal"));
}

fn main_transcript(sandbox: &Sandbox) -> std::path::PathBuf {
    let projects = sandbox.path("home/.claude/projects");
    files_under(&projects).into_iter().find(|path| path.ancestors().nth(2) == Some(&projects)).unwrap()
}

#[test]
fn a_session_in_two_project_folders_counts_once_from_its_longer_file() {
    let (sandbox, mut agent) = start();
    agent.respond().unwrap();
    let path = main_transcript(&sandbox);
    let older = fs::read(&path).unwrap();
    agent.respond().unwrap();
    let alone = usage(&sandbox);
    sandbox.write(format!("home/.claude/projects/--moved/{}", path.file_name().unwrap().display()), older);
    assert_eq!(usage(&sandbox), alone);
}

#[test]
fn saved_outputs_are_found_after_their_project_folder_is_renamed() {
    let (sandbox, mut agent) = start();
    agent.respond_reading_copy().unwrap().unwrap();
    let bytes = usage(&sandbox)["cuts"][0]["original_bytes"].take();
    fs::rename(main_transcript(&sandbox).parent().unwrap(), sandbox.path("home/.claude/projects/--moved")).unwrap();
    let cut = usage(&sandbox)["cuts"][0].take();
    assert_eq!((&cut["saved_copy"]["status"], &cut["original_bytes"]), (&json!("present"), &bytes));
    assert!(cut["saved_copy"]["path"].as_str().unwrap().contains("/--moved/"));

    // A link to itself cannot be looked into, even by root.
    let folder = std::path::Path::new(cut["saved_copy"]["path"].as_str().unwrap()).parent().unwrap();
    fs::remove_dir_all(folder).unwrap();
    std::os::unix::fs::symlink(folder, folder).unwrap();
    assert_eq!(usage(&sandbox)["cuts"][0]["saved_copy"]["status"], "unreadable");
}

#[test]
fn a_turn_pays_for_the_compaction_in_its_middle() {
    let (sandbox, mut agent) = start();
    agent.respond().unwrap();
    agent.transcript.compact().unwrap();
    agent.transcript.bash("ls", "README").unwrap();
    assert!(usage(&sandbox)["host_call_tokens"]["input"].as_u64().unwrap() > 0);
    assert_eq!(ask(&sandbox, "turns")["turns"][0]["tokens"], usage(&sandbox)["tokens"]);
}

#[test]
fn a_fork_knows_the_packets_that_it_inherited() {
    let (sandbox, mut agent) = start();
    agent.transcript.prompt("Go.").unwrap();
    agent.transcript.bash(GUARD, &packet("ready", 10)).unwrap();
    agent.transcript.bash("ls", "README").unwrap();
    let mut copied = String::new();
    for line in fs::read_to_string(main_transcript(&sandbox)).unwrap().lines() {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["requestSessionId"] = std::mem::replace(&mut record["sessionId"], json!("fork"));
        copied += &format!("{record}\n");
    }
    sandbox.write("fork.jsonl", copied);
    let items = sandbox.run(["--json", "window", "fork.jsonl"]).json()["items"].take();
    assert!(
        items.as_array().unwrap().iter().any(|it| it["category"] == "packet" && it["is_inherited"] == true),
        "{items}"
    );
}
