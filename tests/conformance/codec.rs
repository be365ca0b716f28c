//! The delta codec against answers from LoopX's own.

use ctxscope::json::Document;
use ctxscope::loopx::delta::{Binding, make, number_guard};
use serde_json::{Value, json};

use crate::fixture_rows;
use crate::support::{Ran, Sandbox};

/// Runs `delta ACTION` on two of a vector's documents.
fn run(sandbox: &Sandbox, action: &str, row: &Value, second: &str) -> Ran {
    for name in ["base", second] {
        sandbox.write(name, row[name].as_str().unwrap());
    }
    sandbox.run(["delta", action, "base", second, "--json"])
}

fn envelope(row: &Value) -> Value {
    serde_json::from_str(row["delivery"].as_str().unwrap()).unwrap()
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_delta_rebuilds_its_target_and_its_bytes_add_up() {
    let sandbox = Sandbox::new();
    for row in fixture_rows("codec/deltas.jsonl") {
        let checked = run(&sandbox, "check", &row, "delivery");
        assert_eq!((checked.code, &checked.json()["verdict"]), (0, &json!("ok")), "{}", row["id"]);
        assert_eq!(checked.json()["context_digest"], envelope(&row)["target"]["context_digest"]);

        let shares = run(&sandbox, "bytes", &row, "delivery").json()["shares"].take();
        let sum: u64 = shares.as_object().unwrap().values().filter_map(Value::as_u64).sum();
        assert_eq!(sum as usize, row["delivery"].as_str().unwrap().len(), "{}", row["id"]);
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_faulty_delta_gets_its_verdict() {
    let sandbox = Sandbox::new();
    for row in fixture_rows("codec/invalid-deltas.jsonl") {
        let checked = run(&sandbox, "check", &row, "delivery");
        assert_eq!(checked.json()["verdict"], row["expect"], "{}", row["id"]);
        assert_eq!(checked.code, i32::from(row["expect"] != "ok"));
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn saved_file_trees_are_the_ones_loopx_builds() {
    let sandbox = Sandbox::new();
    let mut rows = fixture_rows("codec/deltas.jsonl");
    rows.retain(|row| row["basis"] == "captured_file" && row["forced"] == json!([]));
    assert!(!rows.is_empty());
    for row in rows {
        let made = run(&sandbox, "make", &row, "current").json();
        assert_eq!(made["changes"], envelope(&row)["changes"], "{}", row["id"]);
        assert_eq!(made["changes_bytes"], row["changes_bytes"], "{}", row["id"]);
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn the_size_test_and_the_number_guard_choose_as_loopx_does() {
    let mut judged = 0;
    for row in fixture_rows("codec/reasons.jsonl") {
        let request = Document::parse(row["request"].as_str().unwrap()).unwrap();
        let at = |keys: &[&str]| request.root().dig(keys);
        let is_saved_file = at(&["continuity", "basis"]).is_some_and(|basis| basis.raw() == b"\"captured_file\"");
        let (Some(base), Some(current), true) = (at(&["baseline", "context"]), at(&["context"]), is_saved_file) else {
            continue;
        };
        if row["entry"] == "native" {
            assert_eq!(number_guard(base, current).unwrap().is_some(), row["mode"] == "full", "{}", row["id"]);
        }
        if row["mode"] == "delta" || row["reason"] == "delta_not_smaller" {
            let binding: Binding = at(&["baseline", "target"]).unwrap().deserialize().unwrap();
            let changes = make(base, current).unwrap();
            assert_eq!(changes.is_smaller(&binding), row["mode"] == "delta", "{}", row["id"]);
            if let Some(expected) = row["delta_bytes"].as_u64() {
                assert_eq!(changes.delta_bytes(&binding, &binding) as u64, expected, "{}", row["id"]);
            }
            judged += 1;
        }
    }
    assert!(judged > 0);
}
