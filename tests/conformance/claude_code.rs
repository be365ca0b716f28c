//! Real Claude Code transcripts against the log of the server that answered them.

use serde_json::{Value, json};

use crate::support::{Sandbox, files_under};
use crate::{fixture, fixture_json};

const HOME: &str = "home/operator";

fn unpacked() -> (Sandbox, Value) {
    let is_archive = |path: &std::path::PathBuf| path.extension().is_some_and(|it| it == "gz");
    let archive = files_under(&fixture("claude-code")).into_iter().find(is_archive).unwrap();
    (crate::unpack(archive.to_str().unwrap()), fixture_json("claude-code/expected.json"))
}

fn rows(value: &Value) -> &Vec<Value> {
    value.as_array().unwrap()
}

fn session<'a>(answer: &'a Value, id: &str) -> &'a Value {
    rows(&answer["sessions"]).iter().find(|session| session["session_id"] == id).unwrap()
}

fn ours(tokens: &Value) -> [u64; 3] {
    ["input", "cached_input", "output"].map(|part| tokens[part].as_u64().unwrap())
}

fn theirs(usage: &Value) -> [u64; 3] {
    let count = |part: &str| usage[format!("{part}_tokens")].as_u64().unwrap();
    let cached = count("cache_read_input");
    [count("input") + count("cache_creation_input") + cached, cached, count("output")]
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn tokens_and_cuts_equal_what_the_files_can_give() {
    let (sandbox, expected) = unpacked();
    let answer = sandbox.run(["--home", HOME, "--json", "usage"]).json();
    let all = rows(&answer["sessions"]).iter().map(|session| ours(&session["tokens"]));
    let total = all.fold([0; 3], |sum, part| [0, 1, 2].map(|at| sum[at] + part[at]));
    assert_eq!(total, theirs(&expected["home"]["usage_recorded"]));

    for (id, expected) in expected["sessions"].as_object().unwrap() {
        let file = format!("{HOME}/{}", expected["file"].as_str().unwrap());
        let named = sandbox.run(["--json", "usage", &file]).json();
        assert_eq!(session(&named, id)["tokens"], session(&answer, id)["tokens"], "{id}");

        let usage = session(&answer, id);
        assert_eq!(ours(&usage["tokens"]), theirs(&expected["usage_recorded"]), "{id}");
        assert_eq!(usage["tokens_are_lower_bound"], expected["usage_recorded"] != expected["usage_served"]["total"]);
        assert_eq!(usage["compactions"], rows(&expected["compactions"]).len(), "{id}");
        assert_eq!(rows(&usage["sub_agents"]).len(), rows(&expected["subagent_files"]).len(), "{id}");
        assert_eq!((&usage["turns"], &usage["forked_from"]), (&expected["prompts_sent"], &expected["forked_from"]));
        assert_eq!(rows(&usage["cuts"]).len(), rows(&expected["cuts"]).len(), "{id}");
        for expected in rows(&expected["cuts"]) {
            let cut = rows(&usage["cuts"]).iter().find(|cut| cut["call_id"] == expected["tool_use_id"]).unwrap();
            for (ours, theirs) in [("form", "kind"), ("line", "line"), ("received_bytes", "received_bytes")] {
                assert_eq!(cut[ours], expected[theirs], "{cut}");
            }
            let saved = expected["saved_file"].as_str().map(|file| sandbox.path(HOME).join(file));
            assert_eq!(cut["saved_copy"]["path"], json!(saved));
            if cut["is_lower_bound"] == true {
                assert!(cut["original_bytes"].as_u64() <= expected["produced_bytes"].as_u64());
            } else if saved.is_some() || !cut["original_bytes"].is_null() {
                assert_eq!(cut["original_bytes"], expected["produced_bytes"], "{cut}");
            }
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_response_joins_its_goal_and_turn_with_the_fields_that_it_lost() {
    let (sandbox, expected) = unpacked();
    let places = ctxscope::loopx::root::Places::of_home(&sandbox.path(HOME));
    let model = ctxscope::scan::Scanner::new(places, ctxscope::history::History::off()).load();
    for (id, expected) in expected["sessions"].as_object().unwrap() {
        let responses: Vec<_> = model.find_session(id).unwrap().witnessed().collect();
        assert_eq!(responses.len(), rows(&expected["loopx_responses"]).len(), "{id}");
        for (response, expected) in responses.into_iter().zip(rows(&expected["loopx_responses"])) {
            let call_id = &response.call.as_ref().unwrap().call_id;
            let read_by = response.saved_copy().map(|copy| &copy.read_whole_by);
            assert_eq!(
                json!([call_id, response.goal_id, !response.is_refusal, read_by]),
                json!(["tool_use_id", "goal_id", "ok", "read_back_whole_by"].map(|key| &expected[key]))
            );
            if expected["ok"] == true {
                let ids = json!([response.agent_id, response.turn_instance_id]);
                assert_eq!(ids, json!(["cc", expected["turn_id"]]), "{call_id:?}");
            }
            let lost = response.lost_fields().unwrap_or_default();
            match expected["delivery"].as_str().unwrap() {
                "filtered_by_command" => assert_eq!((response.cut(), response.offered_bytes()), (None, None)),
                "failed_command_cut" | "tail_cut" => {
                    assert!(!lost.is_complete && !lost.names.is_empty() && response.offered_bytes().is_none());
                    assert!(lost.names.iter().all(|name| rows(&expected["fields_lost"]).contains(&json!(name))));
                }
                _ => {
                    assert_eq!(json!(lost.names), expected["fields_lost"], "{call_id:?}");
                    assert_eq!(json!(response.offered_bytes()), expected["packet_bytes"], "{call_id:?}");
                }
            }
        }
    }
}
