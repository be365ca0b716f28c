//! The doctor's advice, followed as it is printed; what it quotes; and accepting a finding.

use std::path::Path;
use std::process::Command;

use ctxscope::demo::{Goal, Heartbeat};
use ctxscope::fs::write::set_mode;
use ctxscope::hosts::codex::hooks::Verdict;
use ctxscope::loopx::preference::Switch;
use regex::Regex;
use serde_json::{Value, json};

use crate::sessions::script::Script;
use crate::support::{files_under, finish};
use crate::triage::{fleet, open, stable};

#[track_caller]
fn only(stage: &Script, code: &str) -> Value {
    let found = stage.standing();
    assert!(found.len() == 1 && found[0]["code"] == code, "{found:#?}");
    found[0].clone()
}

/// Runs a finding's command in a shell, from another directory. Returns what it printed.
#[track_caller]
fn follow(stage: &Script, finding: &Value, more: &str) -> String {
    let directory = Path::new(env!("CARGO_BIN_EXE_ctxscope")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.env_clear().envs(stage.sandbox.environment()).env("PATH", format!("{}:/usr/bin:/bin", directory.display()));
    let script = format!("{} {more}", finding["fix_command"].as_str().unwrap());
    let ran = finish(shell.current_dir("/").args(["-c", &script]));
    assert_eq!(ran.code, 0, "{script}\n{}", ran.stderr);
    ran.stdout
}

fn switched_off() -> Script {
    let stage = Script::new();
    stage.save_preference(Switch::Off);
    stage.thread("s1").inline();
    stage
}

#[test]
fn turning_the_preference_on_acts_on_the_examined_root_and_names_the_threads_to_resume() {
    let stage = switched_off();
    let finding = only(&stage, "preference_off");
    for flag in ["", "--yes"] {
        assert!(follow(&stage, &finding, flag).contains("until you resume it in Codex: g · a · s1"));
    }
    assert!(stage.standing().is_empty());
    assert!(stage.run(&["doctor"]).stdout.contains("began while deltas were off"));
}

#[test]
fn a_thread_that_began_while_off_is_only_told_to_resume() {
    let stage = Script::new();
    stage.declare_hooks("", Verdict::Trusted);
    let mut thread = stage.thread("s1");
    thread.inline();
    stage.save_preference(Switch::On);
    thread.unbound();
    let finding = only(&stage, "hooks_missing");
    assert_eq!((&finding["trigger"], &finding["fix_command"]), (&json!("began_off"), &Value::Null));
    thread.full();
    assert!(stage.standing().is_empty());
}

#[test]
fn taking_out_the_switch_that_turns_delivery_off_clears_its_finding() {
    for (command, named) in
        [("GUARD --context-delivery off", "`off` flag"), ("LOOPX_CONTEXT_DELIVERY=off GUARD", "Unset")]
    {
        let stage = Script::new();
        let mut thread = stage.thread("s1");
        let plain = thread.command.clone();
        thread.command = command.replace("GUARD", &plain);
        thread.inline();
        assert!(only(&stage, "not_activated")["fix"].as_str().unwrap().contains(named));
        thread.command = plain;
        thread.full();
        assert_eq!(stage.standing(), [] as [Value; 0]);
    }
}

#[test]
fn trusting_the_hooks_and_resuming_clears_their_finding() {
    let stage = Script::new();
    stage.declare_hooks("", Verdict::Untrusted);
    let mut thread = stage.thread("s1");
    thread.unbound();
    assert_eq!(only(&stage, "hooks_missing")["trigger"], "untrusted");
    std::fs::remove_file(stage.path(".codex/config.toml")).unwrap();
    stage.declare_hooks("", Verdict::Trusted);
    thread.full();
    assert_eq!(stage.standing(), [] as [Value; 0]);
}

#[test]
fn each_chmod_clears_its_finding() {
    for code in ["unsafe_root", "unsafe_session_dir", "journal_discarded", "baseline_unsafe"] {
        let stage = Script::new();
        let mut thread = stage.thread("s1");
        let capture = thread.full();
        let path = match code {
            "unsafe_root" => stage.path(".loopx/context-delivery"),
            "unsafe_session_dir" => thread.session.directory(),
            "journal_discarded" => thread.session.directory().join("session.json"),
            _ => capture.join("projection.json"),
        };
        if code == "unsafe_session_dir" {
            thread.fail_after(&[ctxscope::demo::Role::Decision]);
        }
        set_mode(&path, 0o755).unwrap();
        follow(&stage, &only(&stage, code), "");
        assert_eq!(stage.standing(), [] as [Value; 0], "{code}");
    }
}

#[test]
fn the_advised_limit_clears_a_cut_reader_page() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    thread.full();
    // About 30,000 tokens, of which Codex keeps 10,000.
    let page = json!({"ok": true, "schema_version": "context_capture_page_v1", "content": "x".repeat(119_930)});
    thread.ran("loopx quota context-read --offset 0", 0, page);
    thread.delta();
    let advice = only(&stage, "output_cut")["fix"].as_str().unwrap().to_owned();
    let parts = Regex::new(r"`(.+)` at the top of (\S+),").unwrap().captures(&advice).unwrap();
    assert_eq!(&parts[1], "tool_output_token_limit = 33000");
    std::fs::write(&parts[2], "tool_output_token_limit = 20000").unwrap();
    only(&stage, "output_cut");
    std::fs::write(&parts[2], &parts[1]).unwrap();
    assert!(stage.standing().is_empty());
}

#[test]
fn a_failed_read_is_quoted_but_never_stored() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    for _ in 0..3 {
        thread.full();
        let error = format!("no-such-zebra\u{1b}[2J{}", "!".repeat(9000));
        let page = json!({"ok": false, "schema_version": "context_capture_page_v1", "error": error});
        thread.ran("loopx quota context-read --capture-file /f --select /zebra", 1, page);
        thread.session.epoch += 1;
    }
    let printed = stage.run(&["doctor"]).stdout;
    assert!(printed.contains("context-read --select /zebra") && printed.contains("no-such-zebra"), "{printed}");
    assert!(!printed.contains('\u{1b}') && printed.len() < 3000);
    open(&stage, 120, 40).wait_for("Needs attention").send("4").wait_for("no-such-zebra");
    for command in ["report", "metrics"] {
        assert!(!stage.run(&[command]).stdout.contains("zebra"));
    }
    for file in files_under(&stage.sandbox.path("")).into_iter().filter(|file| !file.starts_with(stage.path(""))) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("zebra"), "{file:?}");
    }
}

#[test]
fn a_rejection_has_loopxs_own_reason() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    thread.ran(&thread.command.clone(), 1, json!({"ok": false, "reason": "the goal is not registered"}));
    assert_eq!(only(&stage, "rejected")["evidence"][1]["text"], "LoopX said: the goal is not registered");
}

#[test]
fn a_transcript_that_cannot_be_read_fails_the_doctor() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    thread.full();
    std::fs::write(thread.transcript(), "not a transcript\n").unwrap();
    let ran = stage.run(&["doctor"]);
    assert!(ran.code == 1 && ran.stdout.contains("cannot be read"), "{}", ran.stdout);
}

#[test]
fn an_accepted_finding_alarms_nowhere_until_it_is_taken_back() {
    let stage = switched_off();
    let alarms = || (stage.run(&["doctor"]).code == 1, stage.run(&["metrics"]).stdout.contains("standing_causes{"));
    assert_eq!(stage.run(&["doctor", "--accept", "preference_of"]).code, 2);
    stage.run(&["doctor", "--accept", "preference_off", "--agent", "another"]);
    assert_eq!(alarms(), (true, true));
    stage.run(&["doctor", "--accept", "preference_off", "s1"]);
    assert_eq!(alarms(), (false, false));
    assert!(stage.run(&["doctor"]).stdout.contains("preference off (accepted)"));
    assert_eq!(stage.run(&["doctor", "--revoke", "preference_off"]).code, 0);
    assert_eq!(alarms(), (true, true));
    assert_eq!(stage.run(&["doctor", "--revoke", "preference_off"]).code, 2);
}

#[test]
fn an_acceptance_holds_for_the_root_of_its_goal_wherever_that_is_listed() {
    let stage = Script::new();
    stage.thread("s1").unbound();
    let (own, other) = (stage.path(".loopx"), stage.path("other"));
    std::fs::create_dir(&other).unwrap();
    let doctor = |roots: &[&Path], more: &[&str]| {
        let roots = roots.iter().flat_map(|root| ["--runtime-root", root.to_str().unwrap()]);
        stage.run(&["doctor"].into_iter().chain(roots).chain(more.iter().copied()).collect::<Vec<_>>()).code
    };
    doctor(&[&other], &["--accept", "hooks_missing"]);
    assert_eq!(doctor(&[&other, &own], &[]), 1);
    doctor(&[&other, &own], &["--accept", "hooks_missing", "s1"]);
    assert_eq!([doctor(&[&other, &own], &[]), doctor(&[&own, &other], &[]), doctor(&[&own], &[])], [0; 3]);
}

#[test]
fn a_guard_is_told_to_name_its_host_only_if_it_does_not() {
    for (flag, is_told) in [("--codex-app", false), ("", true)] {
        let stage = Script::new();
        stage.save_preference(Switch::On);
        let mut thread = stage.thread("s1");
        thread.command = thread.command.replace("--codex-app", flag);
        thread.inline();
        assert_eq!(only(&stage, "not_activated")["fix"].as_str().unwrap().contains("--codex-app"), is_told);
    }
}

#[test]
fn both_ways_out_of_an_unsettled_turn_can_be_copied() {
    let stage = Script::new();
    let mut agent = stage.home.start(Goal::InvoiceMailer, "night").unwrap();
    agent.heartbeat(Heartbeat::Cut).unwrap();
    let found = stage.standing().into_iter().find(|it| it["code"] == "turn_unsettled").unwrap();
    assert!(found["block_command"].as_str().unwrap().ends_with("--status blocked"));
    let mut terminal = open(&stage, 100, 30);
    terminal.wait_for("Needs attention").send("4").wait_for("This machine").send("y").wait_for("commands that settle");
    terminal.send("b").wait_for("Sent the command that blocks its Todo");
}

#[test]
fn doctor_opens_on_the_problem_of_the_selected_session() {
    let sandbox = crate::support::Sandbox::new();
    let mut terminal = sandbox.terminal(100, 30, ["demo"]);
    terminal.wait_for("Needs attention").send("/doc-writer\r4").wait_for("╭ hooks missing");
}

#[test]
fn a_later_change_of_the_preference_does_not_put_an_earlier_cause_in_doubt() {
    let stage = Script::new();
    stage.home.save_preference(Switch::On).unwrap();
    stage.thread("s1").inline();
    stage.home.save_preference(Switch::Off).unwrap();
    stage.home.save_preference(Switch::On).unwrap();
    only(&stage, "not_activated");
}

#[test]
fn one_key_accepts_and_another_previews_the_fix() {
    let stage = switched_off();
    let mut terminal = open(&stage, 100, 30);
    terminal.wait_for("(1)").send("4").wait_for("how sure").send("A").wait_for("(accepted)").wait_for_no("(1)");
    stage.run(&["doctor", "--revoke", "preference_off"]);
    terminal.wait_for("(1)");
    let mut terminal = open(&stage, 100, 30);
    terminal.wait_for("(1)").send("4").wait_for("how sure").send("W");
    terminal.wait_for("Preview: set on").wait_for("until you resume");
}

#[test]
fn the_screen_leads_with_the_sick_among_sixty_sessions() {
    let stage = fleet(59);
    let mut terminal = open(&stage, 80, 24);
    terminal.wait_for("Needs attention").send("4").wait_for("This machine").wait_for("evidence");
    insta::assert_snapshot!(stable(&mut terminal));
}

#[test]
fn a_pasted_envelope_opens_its_decision_and_checks_its_value() {
    let sandbox = crate::support::Sandbox::new();
    let path = sandbox.write("decision.json", r#"{"b": 1.0, "a": true}"#);
    let envelope = json!({
        "reads": [{"path": sandbox.write("STATE.md", "# State"), "sha256": "0".repeat(64)}],
        "detail_ref": {"captured_decision": {"path": path}},
        "action_signature": {"source_decision_hash": ctxscope::digest::ValueDigest::of(r#"{"a":true,"b":1}"#)},
    });
    for (status, code) in [("matches", 0), ("differs", 1)] {
        let ran = sandbox.run(["--json", "open", &envelope.to_string()]);
        assert_eq!((&ran.json()["path"], &ran.json()["digest_status"], ran.code), (&json!(path), &json!(status), code));
        sandbox.write("decision.json", "{}");
    }
}

#[test]
fn hooks_that_loopx_ignores_get_no_tick() {
    let stage = Script::new();
    stage.thread("s1").full();
    stage.declare_hooks("--context-delivery off", Verdict::Trusted);
    assert_eq!(only(&stage, "hooks_missing")["trigger"], "flag");
    std::fs::remove_file(stage.path(".codex/config.toml")).unwrap();
    stage.declare_hooks("--context-delivery off --delta-delivery auto", Verdict::Trusted);
    assert_eq!(stage.standing(), [] as [Value; 0]);
}

#[test]
fn asking_again_through_a_filter_does_not_clear_a_cut() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    let guard = "loopx --format json quota should-run --goal-id g --agent-id a --turn-instance-id t";
    let packet = format!(r#"{{"ok":true,"mode":"should-run","goal_id":"g","text":"{}"}}"#, "x".repeat(50_000));
    thread.ran(guard, 0, ctxscope::demo::cut_to(1000, &packet));
    thread.ran(&format!("{guard} | jq .ok"), 0, "true");
    let stands = || stage.standing().iter().any(|finding| finding["code"] == "output_cut");
    assert!(stands());
    thread.ran("loopx --format json quota should-run --goal-id g --agent-id a --begin-turn | jq .ok", 0, "true");
    assert!(!stands());
}
