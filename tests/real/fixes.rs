//! The doctor's advice, followed as it is printed.

use regex::Regex;
use serde_json::Value;

use crate::harness::{Machine, Until};
use crate::support::files_under;

fn finding(machine: &Machine, code: &str) -> Value {
    let answer = machine.sandbox.run(["--json", "doctor"]).json();
    let found = answer["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {answer}")).clone()
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn the_advised_limit_lets_packets_through_and_the_advised_directory_keeps_decisions() {
    let machine = Machine::new("gpt-5.5", "tool_output_token_limit = 3000");
    let goal = machine.goal("notes", 2);
    machine.heartbeat(&goal, Until::Asked);
    let cut = finding(&machine, "output_cut");
    assert_eq!(cut["severity"], "warning");
    machine.configure(&Regex::new("`(.+)`").unwrap().captures(cut["fix"].as_str().unwrap()).unwrap()[1]);
    machine.heartbeat(&goal, Until::Asked);
    let cut = finding(&machine, "output_cut");
    assert_eq!((cut["severity"].as_str(), cut["responses"].as_u64()), (Some("info"), Some(1)));

    let note = finding(&machine, "not_activated");
    machine.shell(note["fix_command"].as_str().unwrap());
    let flag = Regex::new(r"(--decision-output-root) (\S+)").unwrap().captures(note["fix"].as_str().unwrap()).unwrap();
    let guard = ["quota", "should-run", "--goal-id", &goal.id, "--agent-id", &goal.agent, "--codex-app"];
    machine.loopx(&goal, &[&guard[..], &["--turn-instance-id", "kept", &flag[1], &flag[2]]].concat());
    assert!(files_under(flag[2].as_ref()).iter().any(|file| file.ends_with("decision.json")));
    assert!(machine.ctxscope(&["sessions"]).to_string().contains(&flag[2]));
}
