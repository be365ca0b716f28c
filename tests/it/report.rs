//! What leaves the machine: `report` and `metrics`.

use ctxscope::digest::FileDigest;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::codex::{call, lines, record, rollout_name};
use crate::support::Sandbox;

const MARKER: &str = "zqxmarker";

/// A home in which every name, path and free text holds the marker. Returns those names.
fn plant(sandbox: &Sandbox) -> Vec<String> {
    let names = ["home", "goal", "agent", "session", "turn", "epoch", "text"].map(|name| format!("{name}-{MARKER}"));
    let [home, goal, agent, session, turn, epoch, text] = &names;
    let write = |name: &str, contents: String| sandbox.write(format!("{home}/{name}"), contents);
    let repo = sandbox.path(home).join(text);
    write(
        ".loopx/registry.global.json",
        json!({"goals": [{"id": goal, "repo": repo, "display_name": text}]}).to_string(),
    );
    let entry = json!({"schema_version": text, "mode": text});
    write(
        ".loopx/machine/configuration.json",
        json!({"namespaces": {"context_delivery": entry, text: {}}}).to_string(),
    );

    let packet = json!({
        "ok": true, "mode": "should-run", "goal_id": goal, "agent_identity": {"agent_id": agent}, "error_code": text,
        "heartbeat_receipt": {"turn_instance_id": turn}, "reason": text, text: text,
    });
    let capture = format!(".loopx/context-delivery/decision-{MARKER}");
    write(&format!("{capture}/decision.json"), packet.to_string());
    let view = write(&format!("{capture}/projection.json"), packet.to_string());
    write(&format!(".loopx/context-delivery/decision-bad{MARKER}/delivery.json"), format!("{{{text}"));
    let digest = FileDigest::of(text);
    let target = json!({
        "projection_version": "context_delivery_v1", "surface": text, "goal_id": goal, "agent_id": agent,
        "session_id": session, "context_epoch": epoch, "capture_id": digest, "context_digest": format!("sha256:{digest}"),
    });
    let recovery = json!({"path": view, "sha256": digest, "command": text, "target": target});
    let journal = json!({"session_id": session, "cwd": repo, "context_epoch": epoch, "recovery": recovery});
    write(&format!(".loopx/context-delivery/{}/session.json", FileDigest::of(session)), journal.to_string());
    let turn_journal =
        json!({"schema_version": "loopx_turn_journal_v0", "goal_id": goal, "status": text, "result_kind": text});
    write(&format!(".loopx/goals/{goal}/turns/{digest}.json"), turn_journal.to_string());

    let meta = record("session_meta", json!({"id": session, "cwd": repo, "cli_version": format!("0.1.2-{text}")}));
    let guard = format!("loopx quota should-run --goal-id {goal} --agent-id {agent} --turn-instance-id {text}");
    write(
        &rollout_name(session),
        lines([meta].into_iter().chain(call(text, &guard, 0, &packet.to_string()))) + text + "\n",
    );
    let handler =
        json!({"type": "command", "command": format!("/{text}/loopx quota context-hook --codex-context-root /{text}")});
    write(".codex/hooks.json", json!({"hooks": {"SessionStart": [{"hooks": [handler]}]}}).to_string());
    write(".codex/config.toml", format!("{text} = ["));
    names.into()
}

#[test]
fn no_planted_marker_or_digest_of_one_reaches_a_report() {
    let sandbox = Sandbox::new();
    let names = plant(&sandbox);
    let run = |arguments: &[&str]| sandbox.run(["--home", &names[0]].iter().chain(arguments));
    assert!(run(&["sessions", "--json"]).stdout.contains(MARKER));
    for arguments in [&["report"][..], &["report", "--json"]] {
        let report = run(arguments).stdout;
        for expected in ["session-1", "goal-1", "agent-1", "epoch-1", "0.1.2", "broken", "differs"] {
            assert!(report.contains(expected), "no {expected} in {report}");
        }
        assert!(!report.contains(MARKER) && !report.contains('/'), "{report}");
        assert!(names.iter().all(|name| !report.contains(&FileDigest::of(name).short())), "{report}");
        assert_eq!(run(arguments).stdout, report);
    }
}

#[test]
fn an_empty_home_still_gives_both() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(["report"]).stdout.contains("No sessions were found"));
    assert!(sandbox.run(["metrics"]).stdout.contains("\nctxscope_sessions 0\n"));
}

/// The metrics of a home whose event log has one guard call for each goal and age in minutes.
fn metrics_of(calls: impl IntoIterator<Item = (String, i64)>) -> String {
    let (sandbox, now) = (Sandbox::new(), Timestamp::now());
    let rows = calls.into_iter().enumerate().map(|(turn, (goal, minutes))| {
        json!({
            "event_kind": "quota_should_run", "goal_id": goal, "agent_id": "a",
            "recorded_at": now - SignedDuration::from_mins(minutes), "details": {"ok": true, "turn_instance_id": format!("t{turn}")},
        })
    });
    sandbox.write(".loopx/registry.global.json", "{}");
    sandbox.write(".loopx/goals/g/rollout-event-log.jsonl", lines(rows));
    sandbox.run(["metrics"]).stdout
}

#[test]
fn a_streak_starts_again_after_a_long_pause() {
    let metrics = metrics_of([600, 75, 40, 5].map(|minutes| ("g".to_owned(), minutes)));
    assert!(metrics.contains("ctxscope_full_streak_seconds{goal=\"g\",agent=\"a\"} 4200\n"), "{metrics}");
    assert!(metrics.contains("ctxscope_responses{goal=\"g\",agent=\"a\",mode=\"inline\"} 4\n"), "{metrics}");
}

#[test]
fn labels_are_escaped_bounded_and_never_repeat() {
    let long = |end: &str| ("n".repeat(100) + end, 1);
    let goals = (0..80).map(|goal| (format!("g{goal}"), 10 + goal));
    let metrics = metrics_of(goals.chain([("a\"b\\c".into(), 0), long("1"), long("2")]));
    let series: Vec<_> = metrics.lines().filter(|line| line.starts_with("ctxscope_last_response_age")).collect();
    assert_eq!(series.len(), 50, "49 of their own, as two share one, and the rest together");
    assert!(series.iter().all(|line| line.len() < 140));
    assert!(metrics.contains(r#"{goal="a\"b\\c",agent="a"}"#) && metrics.contains(r#"{goal="(other)","#), "{metrics}");
}
