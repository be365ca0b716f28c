//! `diff` and `sizes` on packets that LoopX 2.1.1 printed.

use serde_json::Value;

use crate::support::Sandbox;
use crate::{fixture, unpack};

fn changes(a: &str, b: &str) -> Vec<Value> {
    let packet = |name| fixture(&format!("loopx-2.1.1/packets/{name}.json"));
    let ran = Sandbox::new().run(["diff".into(), packet(a), packet(b), "--json".into()]);
    assert_eq!(ran.code, 1);
    ran.json()["changes"].as_array().unwrap().clone()
}

fn real(changes: &[Value]) -> Vec<&str> {
    changes.iter().filter(|it| it["volatile"] == false).map(|it| it["pointer"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn an_idle_turn_has_no_real_change() {
    let changes = changes("07", "08");
    assert_eq!((changes.len(), real(&changes)), (46, vec![]));
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn its_capture_directories_have_none_either() {
    let home = unpack("loopx-2.1.1/home.tar.gz");
    let ran = home.run(["diff", ".loopx/decisions/decision-y84izi2x", ".loopx/decisions/decision-r6u7gg8p"]);
    assert!(ran.stdout.contains("No real change"), "{}", ran.stdout);
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn an_added_requirement_leads_and_its_neighbours_do_not_change() {
    let changes = changes("02", "06");
    assert_eq!([&changes[0]["requirement"], &changes[0]["kind"]], ["output-naming", "added"]);
    assert!(changes[0]["pointer"].as_str().unwrap().ends_with("/content/contract/criteria/8"));
    let is_about_criteria = |it: &&Value| it["pointer"].as_str().unwrap().contains("/criteri");
    assert!(changes.iter().filter(is_about_criteria).all(|it| it["requirement"] == "output-naming"));
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn requirements_lead_when_their_whole_section_is_new() {
    assert!(changes("01", "02")[0]["requirement"].as_str().unwrap().contains("utf8-output"));
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn a_new_todo_is_not_folded() {
    assert!(real(&changes("06", "07")).contains(&"/user_todo_summary/first_open_items/0"));
}
