//! `turns`, and what the doctor and the metrics say of turns, on the demo's homes.

use std::path::PathBuf;
use std::time::Duration;

use ctxscope::demo::{DemoHome, Goal, Heartbeat, RunOnce};
use ctxscope::history::History;
use ctxscope::model::Outcome;
use ctxscope::scan::Scanner;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::sessions::script::Script;
use crate::support::{Sandbox, files_under};

fn fleet(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run([&["demo", "--write", "home"], flags].concat()).code, 0);
    sandbox
}

fn listed(sandbox: &Sandbox, arguments: &[&str], key: &str) -> Vec<Value> {
    sandbox.run([&["--home", "home", "--json"], arguments].concat()).json()[key].as_array().unwrap().clone()
}

fn outcomes(sandbox: &Sandbox, agent: &str) -> String {
    let turns = listed(sandbox, &["turns", "--agent", agent], "turns");
    turns.iter().map(|turn| turn["outcome"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_fault_shows_in_the_turns_the_doctor_and_the_metrics() {
    let sandbox = fleet(&["--sessions", "5", "--turns", "1", "--faults"]);
    assert_eq!(outcomes(&sandbox, "worker-001"), "settled unsettled recovery recovery");
    assert_eq!(outcomes(&sandbox, "worker-002"), "settled failed failed failed");
    assert_eq!(outcomes(&sandbox, "worker-003"), "settled unsettled");
    let cut = &listed(&sandbox, &["turns", "--agent", "worker-001"], "turns")[1];
    assert!(cut["received_bytes"].as_u64().unwrap() < cut["offered_bytes"].as_u64().unwrap(), "{cut}");

    let findings = listed(&sandbox, &["doctor"], "findings");
    let fix = |agent: &str, code: &str| {
        let finding = findings.iter().find(|it| it["agent_id"] == agent && it["code"] == code).unwrap();
        finding["fix_command"].as_str().unwrap()
    };
    assert!(fix("worker-001", "turn_unsettled").contains("refresh-state"));
    assert!(fix("worker-002", "turns_failing").contains("inspect-journal"));
    let spend = fix("worker-003", "turn_unsettled");
    assert!(spend.contains("spend-slot") && !spend.contains("refresh-state"), "{spend}");

    let metrics = sandbox.run(["--home", "home", "metrics"]).stdout;
    assert_eq!(metrics.lines().filter(|line| line.starts_with("ctxscope_agent_stuck{")).count(), 3);
    assert!(metrics.contains(r#"ctxscope_turns{goal="invoice-mailer",agent="worker-002",outcome="failed"} 3"#));
    assert_eq!(sandbox.run(["--home", "home", "--json", "report"]).json()["turns"]["failed"], 3);
}

#[test]
fn turns_before_and_after_a_change_stand_side_by_side() {
    let sandbox = fleet(&["--sessions", "2", "--turns", "4", "--days", "2"]);
    let groups = listed(&sandbox, &["turns", "--by", "delivery,preference"], "groups");
    let summary = |it: &Value| json!([it["key"]["delivery"], it["outcomes"], it["input_tokens"]["measured"]]);
    assert_eq!(
        json!(Vec::from_iter(groups.iter().map(summary))),
        json!([["off", {"settled": 4}, 4], ["on", {"settled": 4}, 4]])
    );
    assert_ne!(groups[0]["key"]["preference"], groups[1]["key"]["preference"]);
    assert_eq!(listed(&sandbox, &["turns", "--since", "18h"], "turns").len(), 4);
    assert!(listed(&sandbox, &["pref", "history"], "transactions").iter().all(|it| it["problem"].is_null()));

    std::fs::remove_dir_all(sandbox.path("home/.codex/sessions")).unwrap();
    let unknown = json!({"measured": 0, "sum": null, "median": null, "min": null, "max": null});
    assert_eq!(listed(&sandbox, &["turns", "--by", "model"], "groups")[0]["input_tokens"], unknown);
}

#[test]
fn a_title_stays_text_in_a_spreadsheet_and_a_wrong_name_is_refused() {
    let sandbox = fleet(&["--sessions", "1", "--turns", "1"]);
    for store in files_under(&sandbox.path("home/.loopx/authority")) {
        let text = std::fs::read_to_string(&store).unwrap();
        std::fs::write(store, text.replace(r#""title":""#, r#""title":"=SUM(1,2) "#)).unwrap();
    }
    let csv = sandbox.run(["--home", "home", "turns", "--csv"]).stdout;
    assert!(csv.lines().count() == 2 && csv.contains(r#","'=SUM(1,2) "#), "{csv}");
    let ran = sandbox.run(["--home", "home", "turns", "--goal", "ledger"]);
    assert!(ran.code == 2 && ran.stderr.contains("ledger-export"), "{}", ran.stderr);
}

#[test]
fn a_blocker_in_the_index_of_runs_closes_a_turn_without_a_spend() {
    let sandbox = Sandbox::new();
    let home = DemoHome::new(&sandbox.path("home")).unwrap();
    home.start(Goal::InvoiceMailer, "a").unwrap().heartbeat(Heartbeat::WrittenBack).unwrap();
    assert_eq!(outcomes(&sandbox, "a"), "unsettled");
    let run = json!({
        "generated_at": "2027-01-02T10:00:00+00:00", "goal_id": "invoice-mailer", "agent_id": "a",
        "turn_instance_id": "hb-0001", "blocked_retry": {},
    });
    sandbox.write("home/.loopx/goals/invoice-mailer/runs/index.jsonl", format!("{run}\n"));
    assert_eq!(outcomes(&sandbox, "a"), "stopped");
}

#[test]
fn a_poll_closes_only_the_turn_that_took_its_monitor() {
    let sandbox = Sandbox::new();
    let home = DemoHome::new(&sandbox.path("home")).unwrap();
    home.start(Goal::InvoiceMailer, "a").unwrap().heartbeat(Heartbeat::WrittenBack).unwrap();
    let turns = sandbox.run(["turns", "--home", "home", "--json"]).json();
    let mut index = String::new();
    for (todo_id, outcome) in [(&json!("todo_other"), "unsettled"), (&turns["turns"][0]["todo_id"], "stopped")] {
        let run = json!({
            "generated_at": "2027-01-02T10:00:00+00:00", "goal_id": "invoice-mailer", "agent_id": "a",
            "turn_instance_id": "hb-0001", "todo_id": todo_id, "quota_monitor_poll_commit": {},
        });
        index += &format!("{run}\n");
        sandbox.write("home/.loopx/goals/invoice-mailer/runs/index.jsonl", &index);
        assert_eq!(outcomes(&sandbox, "a"), outcome);
    }
}

const LOG: &str = "home/.loopx/goals/invoice-mailer/rollout-event-log.jsonl";

/// Appends a heartbeat of agent `a` that took `todo` and was never heard of again.
fn take_todo(sandbox: &Sandbox, minute: u8, todo: &str, status: &str) {
    let row = json!({
        "event_kind": "quota_should_run", "recorded_at": format!("2020-01-02T10:{minute:02}:00Z"), "status": status,
        "goal_id": "invoice-mailer", "agent_id": "a", "run_id": format!("t{minute}"),
        "details": {"todo_id": todo, "closeout_required": status == "normal_run"},
    });
    ctxscope::fs::write::append(&sandbox.path(LOG), format!("{row}\n").as_bytes()).unwrap();
}

fn set_todos(sandbox: &Sandbox, todos: Value) {
    let hash = ctxscope::digest::FileDigest::of("invoice-mailer").hex();
    let store = format!("home/.loopx/authority/file-v0/authority-store-{}.json", &hash[..16]);
    sandbox.write(store, json!({"head": {"todos": todos}}).to_string());
}

fn unsettled(sandbox: &Sandbox, key: &str, flags: &[&str]) -> Value {
    let findings = listed(sandbox, &[&["doctor"], flags].concat(), "findings");
    findings.iter().filter(|it| it["code"] == "turn_unsettled").map(|it| it[key].clone()).collect()
}

#[test]
fn unsettled_turns_on_one_todo_are_a_note_until_one_holds_up_its_agent() {
    let sandbox = Sandbox::new();
    DemoHome::new(&sandbox.path("home")).unwrap();
    let steps = [
        ("normal_run", json!(["error"])),
        ("normal_run", json!(["info"])),
        ("unsettled_host_turn_recovery", json!(["error", "error"])),
    ];
    for (minute, (status, severities)) in (0..).zip(steps) {
        take_todo(&sandbox, minute, "same", status);
        assert_eq!(unsettled(&sandbox, "severity", &[]), severities);
    }
}

#[test]
fn only_the_newest_turn_without_a_spend_holds_up_its_agent() {
    let sandbox = Sandbox::new();
    let home = DemoHome::new(&sandbox.path("home")).unwrap();
    take_todo(&sandbox, 1, "reopened", "normal_run");
    take_todo(&sandbox, 2, "next", "normal_run");
    assert_eq!(unsettled(&sandbox, "severity", &[]), json!(["error", "error"]));

    set_todos(&sandbox, json!([{"todo_id": "next", "status": "blocked"}]));
    assert_eq!(unsettled(&sandbox, "severity", &[]), json!(["info"]));
    let recent = Scanner::new(home.places(), History::off()).since(Timestamp::now()).load();
    let findings = ctxscope::diagnose::findings(&recent, Timestamp::now());
    assert!(!findings.iter().any(|it| it.agent_id.is_some() && it.is_standing()), "{findings:?}");
}

#[test]
fn an_unsettled_turn_is_only_likely_while_a_file_that_could_close_it_is_unreadable() {
    let sandbox = Sandbox::new();
    let mut agent = DemoHome::new(&sandbox.path("home")).unwrap().start(Goal::InvoiceMailer, "a").unwrap();
    agent.heartbeat(Heartbeat::WrittenBack).unwrap();
    assert_eq!(unsettled(&sandbox, "confidence", &[]), json!(["recorded"]));
    let log = std::fs::read_to_string(sandbox.path(LOG)).unwrap();
    sandbox.write(LOG, format!("{log}{{\"event_kind\":\"quota_spend\n"));
    assert_eq!(unsettled(&sandbox, "confidence", &[]), json!(["inferred"]));
    sandbox.write(LOG, log);
    std::fs::remove_dir_all(sandbox.path("home/.loopx/authority")).unwrap();
    assert_eq!(unsettled(&sandbox, "confidence", &[]), json!(["inferred"]));
}

/// Three failed Turns, the first two of them five hours ago. Returns their journals.
fn three_failures(sandbox: &Sandbox) -> Vec<PathBuf> {
    let home = DemoHome::new(&sandbox.path("home")).unwrap();
    let mut agent = home.ago(Duration::from_hours(5)).start(Goal::InvoiceMailer, "a").unwrap();
    for is_last in [false, false, true] {
        if is_last {
            agent.catch_up();
        }
        agent.run_once(RunOnce::Failed).unwrap();
    }
    let files = files_under(&sandbox.path("home/.loopx/goals/invoice-mailer/turns"));
    files.into_iter().filter(|path| path.parent().unwrap().ends_with("turns")).collect()
}

#[test]
fn failures_in_a_row_count_from_before_the_range() {
    let sandbox = Sandbox::new();
    three_failures(&sandbox);
    assert_eq!(listed(&sandbox, &["turns", "--since", "1h"], "turns").len(), 1);
    assert_eq!(listed(&sandbox, &["doctor", "--since", "1h"], "findings")[0]["code"], "turns_failing");
}

#[test]
fn a_run_without_its_record_is_unknown_and_the_doctor_names_the_file() {
    let sandbox = Sandbox::new();
    for (minute, journal) in (0..).zip(three_failures(&sandbox)) {
        take_todo(&sandbox, minute, "todo", "turn_run_once");
        std::fs::write(journal, "{").unwrap();
    }
    let turns = listed(&sandbox, &["turns"], "turns");
    assert!(
        turns.len() == 3 && turns.iter().all(|it| it["outcome"] == "unknown" && it["spent"].is_null()),
        "{turns:?}"
    );
    let findings = listed(&sandbox, &["doctor"], "findings");
    assert_eq!(findings.iter().filter(|it| it["code"] == "damaged_file" && it["severity"] == "warning").count(), 3);
}

#[test]
fn a_copy_with_new_file_times_does_not_make_a_run_long() {
    let sandbox = Sandbox::new();
    let name = format!("{}.json", "a".repeat(64));
    let journal =
        json!({"schema_version": "loopx_turn_journal_v0", "goal_id": "g", "status": "failed", "turn_key": "k"});
    sandbox.write(format!("home/.loopx/goals/g/turns/{name}"), journal.to_string());
    for (minutes_ago, is_known) in [(1, true), (300, false)] {
        let began = Timestamp::now() - Duration::from_mins(minutes_ago);
        let decision = json!({"projection_envelope": {"observed_at": began}});
        sandbox.write(format!("home/.loopx/goals/g/turns/decisions/{name}"), decision.to_string());
        assert_eq!(listed(&sandbox, &["turns"], "turns")[0]["seconds"].is_number(), is_known);
    }
}

#[test]
fn a_filtered_call_with_its_goal_in_a_variable_is_joined_by_time() {
    let stage = Script::new();
    let mut thread = stage.thread("t");
    thread.record("event_msg", json!({"type": "task_started"}));
    thread.ask("loopx quota should-run --goal-id $GOAL --begin-turn | jq .should_run");
    stage.home.turn("g", "a", "first".into()).write_guard_row(Heartbeat::Settled).unwrap();
    thread.answer(0, "true");
    assert_eq!(stage.json("turns")["turns"][0]["session_id"], "t");
}

#[test]
fn forgetting_old_turns_keeps_the_one_that_holds_up_its_agent() {
    let sandbox = Sandbox::new();
    let home = DemoHome::new(&sandbox.path("home")).unwrap();
    let mut agent = home.ago(Duration::from_hours(5)).start(Goal::InvoiceMailer, "a").unwrap();
    for heartbeat in [Heartbeat::Settled, Heartbeat::Cut, Heartbeat::HeldUp] {
        agent.heartbeat(heartbeat).unwrap();
    }
    let (now, scanner) = (Timestamp::now(), || Scanner::new(home.places(), History::off()));
    let (since, mut forgetful) = (now - Duration::from_hours(1), scanner());
    assert_eq!(forgetful.load().turns().count(), 3);
    for model in [forgetful.forget_before(since).model, scanner().since(since).load()] {
        assert_eq!(Vec::from_iter(model.turns().map(|turn| turn.outcome(now))), [Outcome::Unsettled]);
    }
}

#[test]
fn a_turn_journal_that_cannot_be_read_is_named() {
    let sandbox = Sandbox::new();
    DemoHome::new(&sandbox.path("home")).unwrap();
    let journal = sandbox.write(format!("home/.loopx/goals/docs-site/turns/{}.json", "a".repeat(64)), "{\"a\": 1,}");
    let said = sandbox.run(["--home", "home", "turns"]).stderr;
    assert!(said.contains(&format!("{}: expected a key", journal.display())), "{said}");
}
