//! Real rollouts against the log of the server that answered them, and hooks against Codex's verdicts.

use std::path::Path;
use std::process::Command;

use ctxscope::home::Home;
use ctxscope::hosts::codex::hooks::{HookEvent, Hooks};
use serde_json::{Value, json};

use crate::support::{Sandbox, finish};
use crate::{fixture, fixture_json, unpack};

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn tokens_and_cuts_equal_what_the_server_saw() {
    for (name, expected) in fixture_json("rollout/expected.json").as_object().unwrap() {
        let path = fixture(&format!("rollout/{name}"));
        let usage = Sandbox::new().run([Path::new("--json"), Path::new("usage"), &path]).json()["sessions"][0].take();
        for part in ["input", "cached_input", "output", "reasoning_output"] {
            assert_eq!(usage["tokens"][part], expected["usage_served"][format!("{part}_tokens")], "{name}");
        }
        for (ours, theirs) in [("session_id", "thread_id"), ("compactions", "compactions"), ("turns", "turns")] {
            assert_eq!(usage[ours], expected[theirs], "{name}");
        }
        let kind = |output: &Value| if output["recorded_truncated_tokens"] == 0 { "inferred" } else { "visible" };
        let sent_cut =
            expected["tool_outputs"].as_array().unwrap().iter().filter(|it| it["sent_truncated_tokens"] != 0);
        let found = usage["cuts"].as_array().unwrap().iter().map(|cut| json!([cut["call_id"], cut["kind"]]));
        assert_eq!(
            Vec::from_iter(found),
            Vec::from_iter(sent_cut.map(|it| json!([it["call_id"], kind(it)]))),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn hook_verdicts_equal_codexs_own() {
    for version in ["0.162", "0.177"] {
        let hooks = Hooks::read(&fixture(&format!("rollout/codex-{version}")), &Home::default(), &Default::default());
        let listed = fixture_json(&format!("rollout/hooks-list-{version}.json"));
        for event in HookEvent::ALL {
            let is_it = |hook: &&Value| hook["eventName"].as_str().unwrap().eq_ignore_ascii_case(&event.to_string());
            let theirs = listed["data"][0]["hooks"].as_array().unwrap().iter().find(is_it).unwrap();
            let expected = if theirs["enabled"] == true { theirs["trustStatus"].as_str().unwrap() } else { "disabled" };
            assert_eq!(hooks.verdict(event, None).to_string(), expected, "{version} {event}");
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn usage_counts_every_guard_call_and_reports_name_nobody() {
    for (name, expected) in fixture_json("runtime/expected.json").as_object().unwrap() {
        let sandbox = unpack(&format!("runtime/{name}.tar.gz"));
        let run = |command: &str| sandbox.run(["--home", "home/operator", "--json", command]);
        let (usage, deliveries) = (run("usage").json(), expected["deliveries"].as_array().unwrap());
        for mode in ["full", "delta", "inline", "error"] {
            let counts =
                usage["sessions"].as_array().unwrap().iter().map(|it| it["guard_calls"][mode].as_u64().unwrap());
            assert_eq!(
                counts.sum::<u64>(),
                deliveries.iter().filter(|it| it["mode"] == mode).count() as u64,
                "{name} {mode}"
            );
        }
        let report = run("report").stdout;
        let names = deliveries
            .iter()
            .flat_map(|it| ["session_id", "goal_id", "agent_id", "turn_instance_id"].map(|key| &it[key]));
        for private in names.filter_map(Value::as_str).chain(["operator", "/"]) {
            assert!(report.contains("session-1") && !report.contains(private), "{name}: {private}");
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES, and promtool on PATH"]
fn prometheus_takes_the_metrics_and_the_example_alert() {
    let promtool = |command: &mut Command| {
        let ran = finish(command);
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    };
    let sandbox = unpack("runtime/mixed.tar.gz");
    let row = json!({
        "event_kind": "quota_should_run", "goal_id": "a\"b\\c\n宽", "agent_id": "},x=\"",
        "recorded_at": "2027-01-02T10:00:00Z", "details": {"turn_instance_id": "t"},
    });
    sandbox.write("home/operator/.loopx/goals/odd/rollout-event-log.jsonl", format!("{row}\n"));
    let metrics = sandbox.run(["--home", "home/operator", "metrics"]).stdout;
    assert!(metrics.contains(r#"ctxscope_standing_causes{cause="epoch_changed",severity="warning"} 1"#), "{metrics}");
    let page = std::fs::File::open(sandbox.write("page.prom", &metrics)).unwrap();
    promtool(Command::new("promtool").args(["check", "metrics"]).stdin(page));

    let checkout = Path::new(env!("CARGO_MANIFEST_DIR"));
    promtool(
        Command::new("promtool").args(["test", "rules", "tests/conformance/alerts.test.yml"]).current_dir(checkout),
    );
    let rules = std::fs::read_to_string(checkout.join("docs/alerts.yml")).unwrap();
    for metric in
        rules.split(|c: char| !c.is_ascii_lowercase() && c != '_').filter(|word| word.starts_with("ctxscope_"))
    {
        assert!(metrics.contains(&format!("# TYPE {metric} gauge")), "the alert uses {metric}");
    }
}
