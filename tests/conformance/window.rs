//! Windows and requirements against the logs of the servers that the real hosts talked to.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::{fixture, fixture_json, unpack};

fn window(home: &Sandbox, session: &str, request: Option<usize>) -> Value {
    let request = request.map(|request| format!("--request={request}"));
    home.run(["--home", "home/operator", "--json", "window", session].into_iter().chain(request.as_deref())).json()
}

fn rows(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn with_status<'a>(window: &'a Value, status: &str) -> Vec<&'a str> {
    let found = rows(&window["requirements"]).iter().filter(|requirement| requirement["status"] == status);
    found.map(|requirement| requirement["id"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_request_holds_the_outputs_that_the_server_received() {
    let home = unpack("turns/home.tar.gz");
    for session in rows(&fixture_json("turns/expected.json")["sessions"]) {
        let id = session["session_id"].as_str().unwrap();
        for (index, expected) in rows(&session["requests"]).iter().enumerate() {
            let window = window(&home, id, Some(index + 1));
            assert_eq!(rows(&window["requests"]).len(), rows(&session["requests"]).len(), "{id}");
            let (request, items) = (&window["requests"][index], rows(&window["items"]));
            let outputs = items.iter().filter(|item| item["kind"] == "tool_output");
            let outputs: Value = outputs.map(|it| json!({"call_id": it["call_id"], "bytes": it["bytes"]})).collect();
            assert_eq!(
                json!([request["input_tokens"], request["is_compaction"], outputs, window["cautions"]]),
                json!([expected["input_tokens"], expected["compaction"], expected["tool_outputs"], []]),
                "{id}, request {}",
                index + 1
            );
            assert_eq!(request["bytes"], items.iter().map(|item| item["bytes"].as_u64().unwrap()).sum::<u64>());
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_requirement_is_in_the_window_or_not_as_the_server_saw() {
    let home = unpack("turns/home.tar.gz");
    for session in rows(&fixture_json("turns/expected.json")["sessions"]) {
        let file = format!("home/operator/{}", session["rollout"].as_str().unwrap());
        for name in [session["session_id"].as_str().unwrap(), &file] {
            let window = window(&home, name, None);
            let held = |it: &Value| json!({"goal_id": it["goal_id"], "id": it["id"], "in_window": it["status"] == "in_window"});
            assert_eq!(rows(&window["requirements"]).iter().map(held).collect::<Value>(), session["requirements"]);
            assert_eq!(with_status(&window, "unknown"), [""; 0], "{name}");
        }
    }
    let stale = window(&home, "d767", None);
    assert_eq!([with_status(&stale, "not_read"), with_status(&stale, "outdated")], [["label-reprint"], ["retention"]]);
    assert_eq!(with_status(&window(&home, "6028", None), "cut").len(), 7);
    let summarised = window(&home, "6a70", None);
    assert_eq!(with_status(&summarised, "compacted").len(), rows(&summarised["requirements"]).len() - 1);
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn a_requirement_read_in_a_page_is_in_the_window_until_the_compaction() {
    let home = unpack("runtime/compaction.tar.gz");
    let last = window(&home, "c4bf", None);
    let compaction = rows(&last["requests"]).iter().position(|request| request["is_compaction"] == true).unwrap() + 1;
    for request in 1..=rows(&last["requests"]).len() {
        let expected = match request {
            ..=2 => "not_read",
            _ if request <= compaction => "in_window",
            _ => "compacted",
        };
        assert!(with_status(&window(&home, "c4bf", Some(request)), expected).contains(&"never-overwrite"), "{request}");
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn a_fork_holds_its_parents_items_or_says_that_it_cannot_tell() {
    let (sandbox, codex) = (Sandbox::new(), fixture("rollout/codex-0.177"));
    let fork = sandbox.run(["--codex-home", codex.to_str().unwrap(), "--json", "window", "1a5c"]).json();
    assert!(fork["items"][0]["is_inherited"] == true && fork["cautions"] == json!([]), "{fork}");

    let is_fork = |path: &std::path::PathBuf| path.to_str().unwrap().ends_with("1a5c.jsonl");
    let file = crate::support::files_under(&codex).into_iter().find(is_fork).unwrap();
    sandbox.write("alone.jsonl", std::fs::read(file).unwrap());
    let alone = sandbox.run(["--json", "window", "alone.jsonl"]).json();
    assert!(alone["cautions"][0].as_str().unwrap().contains("parent"), "{alone}");
    assert!(rows(&alone["items"]).len() < rows(&fork["items"]).len());
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn claude_codes_requests_have_the_sizes_that_the_server_counted() {
    let home = unpack("claude-code/home.tar.gz");
    for (id, session) in fixture_json("claude-code/expected.json")["sessions"].as_object().unwrap() {
        let file = format!("home/operator/{}", session["file"].as_str().unwrap());
        for name in [id, &file] {
            let window = window(&home, name, None);
            let sizes: Value = rows(&window["requests"]).iter().map(|it| it["input_tokens"].clone()).collect();
            assert_eq!(sizes, session["context_tokens_by_response"], "{name}");
        }
    }
    // Nothing arrived of this session's only packet, but its saved copy shows what it held.
    assert_eq!(with_status(&window(&home, "2f79", None), "cut").len(), 24);
}
