//! `window` against the model's own log.

use serde_json::{Value, json};

use crate::harness::{Machine, Reply, texts};
use crate::usage::{CODE_MODE, DIRECT, work};

/// An item of a request's `input`, as `window` describes one. A summary is sent as a user's message.
fn described(item: &Value) -> Value {
    let length = |key: &str| if item[key].is_null() { 0 } else { texts(&item[key]).concat().len() };
    let (kind, bytes) = match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
        ("message", Some(role @ ("user" | "assistant"))) => (role, length("content")),
        ("message", _) => ("instructions", length("content")),
        ("additional_tools", _) => ("instructions", item["tools"].to_string().len()),
        ("reasoning", _) => ("reasoning", length("summary") + length("content") + length("encrypted_content")),
        ("function_call" | "custom_tool_call", _) => ("tool_call", length("arguments") + length("input")),
        ("function_call_output" | "custom_tool_call_output", _) => ("tool_output", length("output")),
        (other, _) => panic!("an item of type {other}"),
    };
    json!([kind, item["call_id"], bytes])
}

/// Returns how many of the requests asked for a summary. `unrecorded` items lead each request.
#[track_caller]
fn assert_items_equal_the_log(machine: &Machine, unrecorded: usize) -> usize {
    let (requests, mut compactions) = (machine.requests(), 0);
    for (index, request) in requests.iter().enumerate() {
        let number = requests[..=index].iter().filter(|earlier| earlier.thread == request.thread).count();
        let window = machine.ctxscope(&["window", &request.thread, "--request", &number.to_string()]);
        let ours = |item: &Value| {
            let kind = item["kind"].as_str().unwrap().replace("summary", "user");
            json!([kind, item["call_id"], item["bytes"]])
        };
        let ours: Vec<_> = window["items"].as_array().unwrap().iter().map(ours).collect();
        // The message that asks for the summary is not recorded either.
        let asks = usize::from(window["requests"][number - 1]["is_compaction"] == true);
        let theirs: Vec<_> = request.input[unrecorded..request.input.len() - asks].iter().map(described).collect();
        assert_eq!(ours, theirs, "request {number} of {}", request.thread);
        assert_eq!(window["requests"][number - 1]["input_tokens"], request.tokens.input);
        compactions += asks;
    }
    compactions
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn with_direct_calls_the_items_are_those_that_the_model_received() {
    assert_items_equal_the_log(&work(DIRECT, ""), 1);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn in_code_mode_the_items_are_those_that_the_model_received() {
    assert_items_equal_the_log(&work(CODE_MODE, ""), 0);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn after_a_compaction_the_items_are_those_that_the_model_received() {
    let machine = Machine::new(CODE_MODE, "model_auto_compact_token_limit = 20000");
    let goal = machine.goal("notes", 1);
    let mut replies = vec![Reply::Run("seq 30000".into())];
    machine.turn(&goal.id, None, "Count.", move |_| replies.pop().unwrap_or(Reply::Say("Counted.".into())));
    assert!(assert_items_equal_the_log(&machine, 0) > 0);
}
