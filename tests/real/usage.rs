//! `usage` against the model's own log.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{Machine, RAISED_LIMIT, Reply, Request, Until};

pub const DIRECT: &str = "gpt-5.5";
pub const CODE_MODE: &str = "gpt-6-sol";
const UNLISTED: &str = "a-model-outside-the-catalogue";

/// The bytes that the model received of each output that lost its middle, Codex's envelope included, by call id.
fn cuts_received(requests: &[Request]) -> BTreeMap<String, u64> {
    let marker = Regex::new(r"…\d+ (tokens|chars) truncated…").unwrap();
    let outputs = requests.iter().flat_map(Request::outputs).filter(|output| marker.is_match(&output.text));
    outputs.map(|output| (output.call_id, output.text.len() as u64)).collect()
}

/// Compares every thread, and returns how many cuts there were.
#[track_caller]
fn assert_usage_equals_the_log(machine: &Machine) -> usize {
    let mut threads: BTreeMap<String, Vec<Request>> = BTreeMap::new();
    for request in machine.requests() {
        threads.entry(request.thread.clone()).or_default().push(request);
    }
    let usage = machine.ctxscope(&["usage"]);
    let mut count = 0;
    for (thread, requests) in &threads {
        let session = usage["sessions"].as_array().unwrap().iter().find(|session| session["session_id"] == **thread);
        let session = session.unwrap_or_else(|| panic!("{thread} is not in {usage}"));
        let sum = |part: fn(&Request) -> u64| json!(requests.iter().map(part).sum::<u64>());
        assert_eq!(session["tokens"]["input"], sum(|request| request.tokens.input));
        assert_eq!(session["tokens"]["cached_input"], sum(|request| request.tokens.cached_input));
        assert_eq!(session["tokens"]["output"], sum(|request| request.tokens.output));
        assert_eq!(session["tokens"]["reasoning_output"], sum(|request| request.tokens.reasoning_output));

        let of_cut =
            |cut: &Value| (cut["call_id"].as_str().unwrap().to_owned(), cut["received_bytes"].as_u64().unwrap());
        let cuts: BTreeMap<_, _> = session["cuts"].as_array().unwrap().iter().map(of_cut).collect();
        assert_eq!(cuts, cuts_received(requests), "{session}");
        count += cuts.len();
    }
    count
}

/// Two heartbeats in one thread, then a turn that prints 170 KB.
pub fn work(model: &str, settings: &str) -> Machine {
    let machine = Machine::new(model, settings);
    let goal = machine.goal("notes", 2);
    machine.heartbeat(&goal, Until::Spent);
    machine.heartbeat(&goal, Until::Spent);
    let mut replies = vec![Reply::Say("Counted.".into()), Reply::Run("seq 30000".into())];
    machine.turn(&goal.id, goal.thread.borrow().as_deref(), "Count.", move |_| replies.pop().unwrap());
    machine
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn with_a_raised_limit_packets_arrive_whole() {
    let machine = work(DIRECT, RAISED_LIMIT);
    assert_eq!(assert_usage_equals_the_log(&machine), 1);
    let outputs = machine.requests().pop().unwrap().outputs();
    let is_spend =
        |text: &str| serde_json::from_str::<Value>(text).is_ok_and(|it| it["mode"] == "spend-slot" && it["ok"] == true);
    assert_eq!(outputs.iter().filter(|output| is_spend(output.body())).count(), 2);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn the_default_limit_cuts_packets() {
    assert!(assert_usage_equals_the_log(&work(DIRECT, "")) > 1);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn a_model_outside_the_catalogue_gets_every_packet_cut() {
    assert_eq!(assert_usage_equals_the_log(&work(UNLISTED, "")), 3);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn code_mode_cuts_what_the_rollout_stores_whole() {
    assert!(assert_usage_equals_the_log(&work(CODE_MODE, "tool_output_token_limit = 6000")) > 1);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn a_turn_that_loopx_starts_is_counted() {
    let machine = Machine::new(DIRECT, "");
    let result = machine.run_once(&machine.goal("notes", 2), "true");
    assert_eq!(result["status"], "committed", "{result}");
    assert_eq!(machine.requests().len(), 1);
    assert_eq!(assert_usage_equals_the_log(&machine), 0);
}
