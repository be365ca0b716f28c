//! Every recorded run of the real `ContextLoad` and `SystemContext`, through our command line.

use serde_json::{Value, json};

use crate::support::Ran;
use crate::{fixture_json, unpack};

/// Our spelling of a recorded command.
fn arguments(case: &Value) -> Vec<&str> {
    let mut words: Vec<_> = case["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    match case["tool"].as_str().unwrap() {
        "ContextLoad" => words.swap(0, 1),
        _ => words.insert(0, "system"),
    }
    [vec!["sections", "--json", "--root", case["root"].as_str().unwrap()], words].concat()
}

/// We may add fields, but only at the top and to the sections of a load.
fn assert_fields(ours: &Value, expected: &Value, name: &str) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(ours[key], *value, "{key} of {name}");
    }
}

fn compare(case: &Value, ran: &Ran, name: &str) {
    if case["error"] == "usage" {
        return assert_eq!(ran.code, 2, "{name}");
    }
    assert_eq!(ran.code, case["exit"], "{name}: {}", ran.stderr);
    let ours = ran.json();
    match &case["json"] {
        Value::Array(listed) if case["args"] == json!(["list"]) => {
            let (ours, expected) = (ours["sources"].as_array().unwrap().split_at(13), listed.split_at(13));
            assert_eq!((ours.0, ours.1.len()), (expected.0, expected.1.len()), "{name}");
            assert!(expected.1.iter().all(|skill| ours.1.contains(skill)), "{name}");
        }
        Value::Array(_) => assert_eq!(ours["hits"], case["json"], "{name}"),
        Value::Object(_) => assert_fields(&ours, &case["json"], name),
        _ => {
            for key in ["error", "subject", "count", "body", "body_bytes", "stdout_bytes", "path", "sha256", "content"]
            {
                assert_eq!(ours[key], case[key], "{key} of {name}");
            }
            for (index, section) in case["sections"].as_array().into_iter().flatten().enumerate() {
                assert_fields(&ours["sections"][index], section, name);
            }
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_case_matches_in_content_order_hash_and_error_class() {
    let sandbox = unpack("sections/home.tar.gz");
    let home = sandbox.path("home/operator").display().to_string();
    let expected = fixture_json("sections/expected.json");
    for recorded in expected["cases"].as_array().unwrap() {
        let rebase =
            |text: String, key| text.replace(&format!("{key}\":\"/home/operator"), &format!("{key}\":\"{home}"));
        let case: Value =
            serde_json::from_str(&["root", "path"].into_iter().fold(recorded.to_string(), rebase)).unwrap();
        // Links are resolved one way in the user's own home and another in a copy.
        for place in [vec![], vec!["--home", &home]] {
            let words = [arguments(&case), place].concat();
            compare(&case, &sandbox.run(&words), &words.join(" "));
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn check_finds_every_refusal_that_the_loader_met() {
    let sandbox = unpack("sections/home.tar.gz");
    let ran = sandbox.run(["sections", "check", "--json", "--home", "home/operator"]);
    assert_eq!(ran.code, 1);
    let faults = ran.json()["faults"].as_array().unwrap().clone();
    assert!(faults.iter().all(|fault| fault["skill"] != "Bakery" && fault["skill"].is_string()));
    let of_the_request =
        ["usage", "unknown_request", "empty_query", "bad_skill_name", "skill_missing", "manifest_missing"];
    for case in fixture_json("sections/expected.json")["cases"].as_array().unwrap() {
        if case["tool"] == "ContextLoad" && case["error"].as_str().is_some_and(|it| !of_the_request.contains(&it)) {
            let wanted = (&case["args"][0], &case["error"], &case["subject"]);
            assert!(faults.iter().any(|it| (&it["skill"], &it["error"], &it["subject"]) == wanted), "{case}");
        }
    }
}
