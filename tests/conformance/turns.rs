//! What the released LoopX 2.1.1 left on disk.

use ctxscope::json::Document;
use ctxscope::json::canonical::{self, Dialect};
use ctxscope::loopx::turns::{self, TurnJournal};
use serde_json::{Value, json};

use crate::{fixture, fixture_json, unpack};

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_turn_journal_is_read_and_its_decision_has_the_recorded_digest() {
    let home = unpack("loopx-2.1.1/home.tar.gz");
    let expected = fixture_json("loopx-2.1.1/expected.json");
    let expected = expected["turns"].as_array().unwrap();
    let files = crate::support::files_under(&home.path(".loopx/goals"));
    assert_eq!(files.iter().filter(|file| turns::is_turn_journal(file)).count(), expected.len());
    for turn in expected {
        let path = home.path(turn["journal"].as_str().unwrap());
        let journal = TurnJournal::read(&path).unwrap();
        let ids = &journal.ids;
        assert_eq!(
            json!([
                ids.goal_id,
                ids.agent_id,
                ids.turn_instance_id,
                ids.observed_at,
                journal.status,
                journal.result_kind
            ]),
            json!(
                ["goal_id", "agent_id", "turn_instance_id", "observed_at", "status", "result_kind"]
                    .map(|key| &turn[key])
            ),
        );
        let decision = Document::parse(std::fs::read(TurnJournal::decision_of(&path)).unwrap()).unwrap();
        assert_eq!(journal.decision_hash, Some(canonical::digest(decision.root(), Dialect::JavaScript).unwrap()));
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn a_capture_completes_the_fields_that_a_real_packet_lost() {
    let home = unpack("loopx-2.1.1/home.tar.gz");
    let codex = fixture("rollout/codex-0.177");
    let usage = home.run(["--home", ".", "--codex-home", codex.to_str().unwrap(), "--json", "usage", "3119"]).json();
    let [packet, envelope] = [0, 1].map(|index| &usage["sessions"][0]["cuts"][index]["lost_fields"]);
    let has = |name: &str| packet["names"].as_array().unwrap().contains(&json!(name));
    assert!(
        has("interaction_contract") && has("selected_todo") && !has("goal_id") && !has("scheduler_hint"),
        "{packet}"
    );
    assert!(packet["is_complete"] == true && packet["has_next_commands"] == true, "{packet}");
    assert_eq!(envelope["names"], json!(["work_context"]));
}

/// What a command prints for the home of 24 turns, and what is expected of that home.
fn of_turns_home(arguments: &[&str]) -> (Value, Value) {
    let home = unpack("turns/home.tar.gz");
    let before = crate::support::snapshot(&home.path("home"));
    let printed = home.run(["--home", "home/operator", "--json"].iter().chain(arguments)).json();
    assert!(before == crate::support::snapshot(&home.path("home")), "looking changed the home");
    (printed, fixture_json("turns/expected.json"))
}

fn rows<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().unwrap()
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_turn_has_its_todo_outcome_and_cost() {
    let (printed, expected) = of_turns_home(&["turns"]);
    assert_eq!(rows(&printed, "turns").len(), rows(&expected, "turns").len());
    for (ours, theirs) in rows(&printed, "turns").iter().zip(rows(&expected, "turns")) {
        for key in
            ["goal_id", "agent_id", "turn_instance_id", "session_id", "todo_id", "todo_title", "outcome", "model"]
        {
            assert_eq!(ours[key], theirs[key], "{key} of {theirs}");
        }
        assert_eq!(
            [&ours["tokens"]["input"], &ours["tokens"]["output"]],
            [&theirs["input_tokens"], &theirs["output_tokens"]]
        );
        if let Some(reason) = theirs["reason_contains"].as_str() {
            assert!(ours["reason"].as_str().unwrap().contains(reason), "{ours}");
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_agent_has_its_standing() {
    let (printed, expected) = of_turns_home(&["doctor"]);
    for agent in rows(&expected, "agents") {
        let is_own = |it: &&Value| it["goal_id"] == agent["goal_id"] && it["agent_id"] == agent["agent_id"];
        let codes = rows(&printed, "findings").iter().filter(is_own).filter_map(|it| it["code"].as_str());
        let codes: Vec<_> = codes.filter(|code| code.starts_with("turn")).collect();
        assert_eq!(codes, Vec::from_iter(agent["standing"].as_str()), "{agent}");
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn the_sums_by_model_are_those_of_its_turns() {
    let (printed, expected) = of_turns_home(&["turns", "--by", "model"]);
    let mut grouped = 0;
    for group in rows(&printed, "groups") {
        let turns: Vec<_> = rows(&expected, "turns").iter().filter(|it| it["model"] == group["key"]["model"]).collect();
        assert_eq!(group["turns"], turns.len());
        grouped += turns.len();
        for key in ["input_tokens", "output_tokens"] {
            let sum = turns.iter().filter_map(|turn| turn[key].as_u64()).reduce(|a, b| a + b);
            assert_eq!(group[key]["sum"], json!(sum), "{group}");
        }
    }
    assert_eq!(grouped, rows(&expected, "turns").len());
}
