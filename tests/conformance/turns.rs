//! What the released LoopX 2.1.1 left on disk.

use ctxscope::json::Document;
use ctxscope::json::canonical::{self, Dialect};
use ctxscope::loopx::turns::{self, TurnJournal};
use serde_json::json;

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
