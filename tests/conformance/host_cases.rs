//! The less common forms that real Codex and context-mode write.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::Ran;
use crate::{fixture_json, unpack};

/// Runs every case that has the expectation `key`, and names all that fail.
fn check_cases(key: &str, check: fn(&Value, &Ran)) {
    let cases = unpack("host-cases/cases.tar.gz");
    let expected = fixture_json("host-cases/expected.json");
    let chosen: Vec<_> = expected.as_object().unwrap().iter().filter(|(_, case)| case.get(key).is_some()).collect();
    assert!(!chosen.is_empty(), "no case has {key}");
    let mut failed = Vec::new();
    for (name, case) in chosen {
        let mut folder = cases.path(name);
        let base = case["overlay_on"].as_str().map(unpack);
        if let Some(base) = &base {
            copy_over(&folder, &base.path("home/operator"));
            folder = base.path("home/operator");
        }
        let words = case["command"].as_array().unwrap().iter();
        let ran = cases.run(words.map(|word| word.as_str().unwrap().replace("CASE", folder.to_str().unwrap())));
        if std::panic::catch_unwind(|| check(case, &ran)).is_err() {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
}

fn copy_over(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-R").arg(from.join(".")).arg(to).status().unwrap().success());
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_case_has_an_expectation_that_is_checked_here() {
    for (name, case) in fixture_json("host-cases/expected.json").as_object().unwrap() {
        assert!(["sessions", "stdout", "agent_hits", "hooks_work"].iter().any(|key| case.get(key).is_some()), "{name}");
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn tokens_turns_and_cuts_equal_the_servers_log() {
    check_cases("sessions", |case, ran| {
        let usage = ran.json();
        for (id, expected) in case["sessions"].as_object().unwrap() {
            let found = usage["sessions"].as_array().unwrap().iter().find(|session| session["session_id"] == **id);
            check_session(found.unwrap_or_else(|| panic!("{id} is not listed")), expected);
        }
    });
}

fn check_session(session: &Value, expected: &Value) {
    let calls = &session["guard_calls"];
    for (key, value) in expected.as_object().unwrap() {
        match key.as_str() {
            "tokens" => {
                for (part, count) in value.as_object().unwrap() {
                    assert_eq!(session["tokens"][part], *count, "{part}");
                }
            }
            "turns" => assert!(value.as_array().unwrap().contains(&session["turns"]), "{}", session["turns"]),
            "guard_calls" => {
                let counts = ["full", "delta", "inline", "error", "unknown"].map(|mode| calls[mode].as_u64().unwrap());
                assert_eq!(json!(counts.iter().sum::<u64>()), *value);
            }
            "offered_bytes" => assert_eq!(calls["offered_bytes"], *value),
            "cuts" => check_cuts(session["cuts"].as_array().unwrap(), value.as_array().unwrap()),
            other => panic!("unknown expectation {other}"),
        }
    }
}

fn check_cuts(cuts: &[Value], expected: &[Value]) {
    assert_eq!(cuts.len(), expected.len(), "{cuts:?}");
    for (cut, expected) in cuts.iter().zip(expected) {
        assert_eq!(cut["call_id"], expected["call_id"]);
        for key in ["received_bytes", "original_bytes"] {
            // The allowance is the fixture's own.
            if let Some(bytes) = expected[key].as_u64() {
                assert!(cut[key].as_u64().unwrap().abs_diff(bytes) <= (bytes / 50).max(600), "{key} of {cut}");
            }
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn packed_files_are_read() {
    check_cases("stdout", |case, ran| assert_eq!(ran.stdout.trim_end(), case["stdout"]));
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn a_search_names_the_hits_of_a_server_that_does_not_filter() {
    check_cases("agent_hits", |case, ran| {
        let found = ran.json();
        assert_eq!(found["unfiltered_agent_hits"].as_array().unwrap().len(), case["agent_hits"]);
        assert_eq!(found["stores"][0]["caveat"].is_string(), found["agent_hits"] != found["unfiltered_agent_hits"]);
    });
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn the_doctor_ticks_only_hooks_that_codex_runs() {
    check_cases("hooks_work", |case, ran| {
        let report = ran.json();
        let items: Vec<_> =
            report["checklist"].as_array().unwrap().iter().filter(|it| it["subject"] == "hooks").collect();
        assert!(!items.is_empty());
        for item in items {
            assert_eq!(item["verdict"] == "ok", case["hooks_work"], "{item}");
            let text = item["text"].as_str().unwrap();
            let names_the_setting = text.contains('`') && (text.contains("hooks.json") || text.contains("config.toml"));
            assert!(case["hooks_work"] == true || names_the_setting, "{text}");
        }
        assert_eq!(ran.code == 0, case["hooks_work"], "{}", ran.stdout);
    });
}
