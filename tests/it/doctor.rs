//! Every cause, staged and then diagnosed through the command line.

use ctxscope::demo::Role;
use ctxscope::diagnose::{Cause, Issue, Trigger};
use ctxscope::fs::write::set_mode;
use ctxscope::hosts::codex::hooks::Verdict;
use ctxscope::loopx::preference::{Delta, Generation, RequestedValue, Switch};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::sessions::script::{Script, Thread};

/// `cause` or `cause/trigger`.
fn spelled(value: &Value, key: &str) -> String {
    [&value[key], &value["trigger"]].into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join("/")
}

fn standing(stage: &Script) -> Vec<String> {
    stage.standing().iter().map(|finding| spelled(finding, "code")).collect()
}

fn latest(stage: &Script) -> Value {
    let listed = stage.json("sessions");
    let session = listed["sessions"].as_array().unwrap().iter().find(|session| session["session_id"] == "s1");
    session.unwrap()["deliveries"].as_array().unwrap().last().unwrap().clone()
}

/// Plays `script` in a new thread, and checks the cause of its last response and whether that stands.
#[track_caller]
fn check(cause: &str, stands: bool, script: impl FnOnce(&Script, &mut Thread)) {
    let stage = Script::new();
    script(&stage, &mut stage.thread("s1"));
    assert_eq!(spelled(&latest(&stage), "cause"), cause);
    assert_eq!(standing(&stage), Vec::from_iter(stands.then_some(cause)));
}

/// A full response, then `times` more, each after `between`.
fn fulls(thread: &mut Thread, times: usize, between: impl Fn(&mut Thread, std::path::PathBuf)) {
    let mut capture = thread.full();
    for _ in 0..times {
        between(thread, capture);
        capture = thread.full();
    }
}

#[test]
fn a_healthy_session_says_so_and_exits_zero() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    fulls(&mut thread, 1, |thread, _| thread.compact());
    thread.delta();
    let ran = stage.run(&["doctor"]);
    assert!(ran.code == 0 && ran.stdout.contains("s1: healthy, 1 delta in 3 responses"), "{}", ran.stdout);
}

#[test]
fn a_reset_stands_only_once_it_repeats() {
    check("epoch_changed/compaction", false, |_, thread| fulls(thread, 1, |thread, _| thread.compact()));
    check("epoch_changed/compaction", true, |_, thread| fulls(thread, 2, |thread, _| thread.compact()));
    for (cause, event) in
        [("epoch_changed/interrupt", "turn_aborted"), ("epoch_changed/resume", "thread_settings_applied")]
    {
        check(cause, true, |_, thread| {
            fulls(thread, 2, |thread, _| {
                thread.record("event_msg", json!({"type": "task_complete"}));
                thread.record("event_msg", json!({"type": event}));
                thread.session.epoch += 1;
            });
        });
    }
}

#[test]
fn bindings_that_differ_name_what_changed() {
    check("scope_changed/agent", true, |_, thread| fulls(thread, 2, |thread, _| thread.session.agent_id.push('x')));
    check("config_changed", true, |_, thread| {
        fulls(thread, 2, |it, _| it.session.generation.get_or_insert_default().push('x'))
    });
    check("workspace_changed", true, |_, thread| {
        fulls(thread, 2, |thread, _| {
            thread.session.epoch += 1;
            thread.session.cwd += "/sub";
        });
    });
}

#[test]
fn a_baseline_is_judged_as_loopx_judges_it() {
    let view = |capture: std::path::PathBuf| capture.join("projection.json");
    check("baseline_missing", true, |_, thread| fulls(thread, 2, |_, it| std::fs::remove_file(view(it)).unwrap()));
    check("baseline_tampered", true, |stage, thread| fulls(thread, 2, |_, it| stage.append(view(it), "")));
    check("baseline_unsafe", false, |_, thread| fulls(thread, 1, |_, it| set_mode(&view(it), 0o644).unwrap()));
    check("baseline_too_large", true, |_, thread| {
        thread.extra = json!({"bulk": "x".repeat(8 << 20)});
        fulls(thread, 1, |_, _| {});
    });
}

#[test]
fn the_encoder_finds_numbers_and_sizes() {
    check("numeric_guard", true, |_, thread| {
        thread.extra = json!({"id": 9_007_199_254_740_993_u64});
        fulls(thread, 2, |_, _| {});
    });
    check("numeric_guard", false, |_, thread| fulls(thread, 1, |thread, _| thread.extra = json!({"compute": 1.0})));
    for (cause, length) in [("delta_not_smaller", 100), ("full_cheaper", 1500)] {
        check(cause, true, |_, thread| {
            thread.extra = json!({"requirements": "x".repeat(length)});
            fulls(thread, 2, |_, _| {});
        });
    }
}

#[test]
fn without_evidence_full_is_never_called_cheaper() {
    let stage = Script::new();
    fulls(&mut stage.thread("s1"), 2, |_, _| {});
    let row = latest(&stage);
    assert_eq!((&row["cause"], &row["confidence"]), (&Value::Null, &json!("unknown")));
    assert_eq!(
        row["candidates"],
        json!(["baseline_missing", "baseline_tampered", "baseline_unsafe", "reconstruction_failed"])
    );
    assert_eq!(standing(&stage), ["unexplained"]);
}

#[test]
fn early_builds_have_causes_of_their_own() {
    check("not_read", true, |_, thread| {
        thread.session.is_early = true;
        fulls(thread, 2, |_, _| {});
    });
    check("source_not_reusable", true, |_, thread| {
        (thread.session.is_early, thread.extra) = (true, json!({"work_context": {"complete": false}}));
        fulls(thread, 2, |thread, _| thread.read_to_end());
    });
    check("cwd_mismatch", true, |_, thread| {
        thread.session.is_early = true;
        thread.full();
        std::fs::remove_file(thread.session.directory().join("session.json")).unwrap();
        thread.workdir = Some("/srv/app/src".into());
        thread.unbound();
    });
}

#[test]
fn a_session_for_each_turn_stands_from_the_third() {
    let stage = Script::new();
    for (id, expected) in [("s1", 0), ("s2", 0), ("s3", 3)] {
        stage.thread(id).full();
        assert_eq!(standing(&stage), vec!["new_session"; expected]);
    }
}

#[test]
fn missing_hooks_say_why_they_do_not_run() {
    let cases = [
        ("untrusted", "", Verdict::Untrusted),
        ("modified", "", Verdict::Modified),
        ("disabled", "", Verdict::Disabled),
        ("other_root", "--runtime-root ~/elsewhere", Verdict::Trusted),
    ];
    for (trigger, arguments, trust) in cases {
        check(&format!("hooks_missing/{trigger}"), true, |stage, thread| {
            stage.declare_hooks(arguments, trust);
            thread.unbound();
        });
    }
}

#[test]
fn unbound_responses_are_told_apart() {
    check("encoder_failed", true, |_, thread| drop(thread.unbound_from(&[Role::Projection, Role::Delivery])));
    check("no_previous_target", false, |_, thread| drop([thread.unbound(), thread.full()]));
    check("journal_discarded/journal_corrupt", true, |stage, thread| {
        thread.full();
        stage.append(thread.session.directory().join("session.json"), "}");
        thread.unbound();
    });
    check("foreign_journal", true, |stage, thread| {
        stage.declare_hooks("--codex-context-dir ~/shared", Verdict::Trusted);
        stage.home.clock.publish(&stage.path("shared/session.json"), br#"{"session_id": "other"}"#).unwrap();
        set_mode(&stage.path("shared"), 0o700).unwrap();
        thread.unbound();
        std::fs::remove_dir_all(thread.session.directory()).unwrap();
    });
    check("delta_off", true, |stage, thread| {
        let value = RequestedValue { delta: Some(Delta::Off), ..RequestedValue::of(Switch::On) };
        stage.home.overwrite_preference(Generation::TwoSwitches, value).unwrap();
        thread.unbound_from(&[Role::Projection]);
    });
    check("no_thread_id", true, |_, thread| drop(thread.unbound_from(&[Role::Projection])));
}

#[test]
fn calls_with_no_native_response_are_told_apart() {
    let with = |more: &'static str| {
        move |_: &Script, thread: &mut Thread| {
            thread.command = more.replace("GUARD", &thread.command);
            thread.inline();
        }
    };
    check("not_activated/flag", true, with("GUARD --context-delivery off"));
    check("not_activated/environment", true, with("LOOPX_CONTEXT_DELIVERY=off GUARD"));
    check("not_activated", false, with("GUARD"));
    check("other_location", true, with("GUARD --decision-handoff-socket s"));
    check("other_location", true, |_, thread| {
        thread.extra = json!({"runtime_root": "/srv/other"});
        thread.inline();
    });
    check("rejected", true, |_, thread| thread.ran(&thread.command.clone(), 1, json!({"ok": false, "reason": "no"})));
    check("no_thread_id", true, |_, thread| thread.fail_after(&[]));
    check("output_limit", true, |_, thread| {
        thread.command.push_str(" --max-page-output-bytes 100");
        thread.fail_after(&[Role::Projection]);
    });
}

#[test]
fn a_cause_that_was_put_right_no_longer_stands() {
    let stage = Script::new();
    stage.save_preference(Switch::Off);
    let mut thread = stage.thread("s1");
    thread.full();
    thread.inline();
    assert_eq!(standing(&stage), ["preference_off"]);
    stage.save_preference(Switch::On);
    assert_eq!((standing(&stage).len(), spelled(&latest(&stage), "cause").as_str()), (0, "preference_off"));

    thread.fail_after(&[]);
    set_mode(&thread.session.directory(), 0o755).unwrap();
    let finding = &stage.json("doctor")["findings"][0];
    assert_eq!(finding["fix_command"], format!("chmod 700 {}", thread.session.directory().display()));
}

#[test]
fn a_broken_line_lowers_confidence_and_says_so() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    fulls(&mut thread, 1, |thread, _| thread.compact());
    assert_eq!(latest(&stage)["confidence"], "recorded");
    stage.append(thread.transcript(), "{\"timestamp\":\"2026");
    thread.compact();
    thread.full();
    assert_eq!(latest(&stage)["confidence"], "inferred");
    assert!(stage.run(&["doctor"]).stdout.contains("of the transcript is broken"));
}

#[test]
fn a_loopx_without_deltas_is_told_plainly() {
    let stage = Script::new();
    stage.thread("s1").inline();
    let ran = stage.run(&["doctor"]);
    assert!(
        ran.code == 0
            && ran.stdout.contains("always print the whole packet")
            && ran.stdout.contains("--decision-output-root")
    );
}

#[test]
fn the_manual_lists_every_cause_with_its_fix() {
    let manual = include_str!("../../docs/causes.md");
    let row = |code: &str| manual.lines().find(|line| line.starts_with(&format!("| `{code}` |"))).unwrap_or_default();
    for cause in Cause::VARIANTS {
        let about = cause.about();
        assert!(row(cause.into()).contains(about.meaning) && row(cause.into()).contains(about.advice), "{cause}");
    }
    assert!(Issue::VARIANTS.iter().all(|issue| row(issue.into()).contains(issue.meaning())));
    assert!(Trigger::VARIANTS.iter().all(|trigger| manual.contains(&format!("`{trigger}`"))));
}

#[test]
fn a_compaction_explains_a_full_response_though_older_captures_were_deleted() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    let first = thread.full();
    thread.compact();
    thread.full();
    std::fs::remove_dir_all(first).unwrap();
    assert_eq!(latest(&stage)["cause"], "epoch_changed");
}
