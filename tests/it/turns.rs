//! `turns`, and what the doctor and the metrics say of turns, on the demo's homes.

use std::time::Duration;

use ctxscope::demo::{DemoHome, Goal, Heartbeat};
use ctxscope::history::History;
use ctxscope::model::Outcome;
use ctxscope::scan::Scanner;
use jiff::Timestamp;
use serde_json::{Value, json};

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

#[test]
fn unsettled_turns_that_hold_up_nothing_are_a_note_until_one_does() {
    let sandbox = Sandbox::new();
    let mut agent = DemoHome::new(&sandbox.path("home")).unwrap().start(Goal::InvoiceMailer, "a").unwrap();
    let steps = [(Heartbeat::WrittenBack, "error"), (Heartbeat::WrittenBack, "info"), (Heartbeat::HeldUp, "error")];
    for (heartbeat, severity) in steps {
        agent.heartbeat(heartbeat).unwrap();
        let findings = listed(&sandbox, &["doctor"], "findings");
        assert_eq!(findings.iter().find(|it| it["code"] == "turn_unsettled").unwrap()["severity"], severity);
    }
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
