//! Revisions, plans, rollbacks and histories that LoopX itself produced.

mod peer;

use std::process::Command;

use ctxscope::fs::write::set_mode;
use ctxscope::loopx::preference::{
    Change, Configuration, DELTA_KEY, Delta, Editor, Generation, Plan, Preference, Record, Referee, RequestedValue,
    Store, Support,
};
use ctxscope::loopx::root::Places;
use serde_json::{Value, from_value, json};

use super::{fixture, fixture_rows};
use crate::support::{Sandbox, finish};

const STORE: &str = ".loopx/machine/configuration.json";
const GENERATIONS: [(&str, Generation); 4] = [
    ("P1", Generation::OptIn),
    ("P3", Generation::Antigravity),
    ("P4", Generation::DeltaSwitch),
    ("P5", Generation::TwoSwitches),
];

fn home_with(stored_text: &Value) -> Sandbox {
    let home = Sandbox::new();
    std::fs::create_dir(home.path(".loopx")).unwrap();
    stored_text.as_str().map(|text| home.write(STORE, text));
    home
}

fn stored_text(home: &Sandbox) -> Value {
    json!(std::fs::read_to_string(home.path(STORE)).ok())
}

fn value_of(record: &Record) -> Value {
    serde_json::from_str(&record.to_string()).unwrap()
}

fn without(mut object: Value, keys: &[&str]) -> Value {
    object.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
    object
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn revisions_are_loopxs() {
    for row in fixture_rows("preference/revisions.jsonl") {
        let home = home_with(&row["stored_text"]);
        if let Some(encoded) = row["stored_base64"].as_str() {
            let decoded =
                Command::new("base64").arg("-d").stdin(std::fs::File::open(home.write("b", encoded)).unwrap()).output();
            home.write(STORE, decoded.unwrap().stdout);
        }
        let shown = home.run(["pref", "show", "--json"]);
        assert_eq!(shown.json()["revision"], row["revision"], "{}", row["name"]);
        assert_eq!(shown.code, i32::from(row["error"].is_string()), "{}", row["name"]);
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn each_generation_takes_stores_and_shows_values_as_loopx_does() {
    for row in fixture_rows("preference/values.jsonl") {
        let saved = Configuration::default().with_entry(&row["value"].to_string()).unwrap().saved();
        for (name, generation) in GENERATIONS {
            let stored = saved.value().filter(|value| generation.takes(*value)).map(|it| generation.normalize(it));
            let expected = &row["result"][name];
            assert_eq!(json!(stored).to_string(), expected["stored"].to_string(), "{name} {}", row["value"]);
            assert_eq!(json!(stored.map(|it| generation.show(it))), expected["shown"], "{name} {}", row["value"]);
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn generations_are_told_apart_by_their_catalogs() {
    let known = GENERATIONS.map(|(name, generation)| (name, Support::Known(generation)));
    for (name, support) in known.into_iter().chain([("P0", Support::Lacking)]) {
        let home = Sandbox::new();
        std::fs::copy(fixture(&format!("preference/describe/{name}.json")), home.path("loopx.json")).unwrap();
        let program = home.write("loopx", "#!/bin/sh\ncat \"$0.json\"\n");
        set_mode(&program, 0o700).unwrap();
        assert_eq!(Referee::find(Some(&program)).probe().support(), support, "{name}");
    }
}

/// Our plan for a row. LoopX merges a partial `input` over the stored value; we are told every switch.
fn plan_for(row: &Value, editor: &Editor, generation: Generation) -> Plan {
    if row["operation"] == "remove" {
        return editor.preview(&Change::Remove).unwrap().plan;
    }
    let current = editor.store.read().unwrap();
    let mut merged = json!(current.saved().value().filter(|_| generation > Generation::DefaultOn));
    row["input"].as_object().unwrap().iter().for_each(|(key, value)| merged[key] = value.clone());
    let value: Preference = from_value(merged).unwrap();
    let wish = RequestedValue {
        mode: value.mode,
        delta: value.delta_delivery.or(generation.has(DELTA_KEY).then_some(Delta::Auto)),
        antigravity: from_value(row["input"]["antigravity_mode"].clone()).unwrap(),
    };
    if generation.grant(wish, None).schema_version == value.schema_version {
        return editor.preview(&Change::Set(wish)).unwrap().plan;
    }
    // The editor never goes back to an older schema, but the plan for doing so must still be right.
    let desired = current.with_entry(&json!(generation.normalize(value)).to_string()).unwrap();
    Plan::update(current, desired).unwrap().shown_by(generation).unwrap()
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn plans_and_written_text_are_loopxs() {
    let mut rows = fixture_rows("preference/plans.jsonl");
    rows.retain(|row| row["siblings_kept"] == true && row["operation"] != "replace");
    assert!(!rows.is_empty());
    for row in rows {
        let (_, generation) = GENERATIONS.into_iter().find(|(name, _)| row["generation"] == *name).unwrap();
        let home = home_with(&row["stored_text"]);
        let editor = Editor::new(&Places::of_home(&home.path("")), Referee::simulated(generation)).unwrap();
        let plan = plan_for(&row, &editor, generation);
        assert_eq!(value_of(&plan.record()), row["plan"], "{}", row["name"]);
        editor.store.execute(&plan, &mut |_| {}).unwrap();
        assert_eq!(stored_text(&home), row["text_after"], "{}", row["name"]);
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn rollbacks_are_planned_refused_and_executed_as_loopx_does() {
    for row in fixture_rows("preference/rollbacks.jsonl") {
        let (name, id) = (&row["name"], row["transaction_id"].as_str().unwrap());
        let home = home_with(&row["stored_text"]);
        for (directory, text) in [("transactions", &row["receipt_text"]), ("backups", &row["backup_text"])] {
            text.as_str().map(|text| home.write(format!(".loopx/machine/configuration/{directory}/{id}.json"), text));
        }
        let rollback = ["--json", "--unchecked", "pref", "rollback", id];
        let preview = home.run(rollback);
        assert_eq!(preview.code, row["exit"], "{name}: {}", preview.stderr);
        if preview.code != 0 {
            assert_eq!(home.run(rollback.iter().chain(&["--yes"])).code, 2, "{name}");
            assert_eq!(stored_text(&home), row["stored_text"], "{name}");
            continue;
        }
        assert_eq!(without(preview.json(), &["loopx_check"]), row["plan"], "{name}");
        let executed = home.run(rollback.iter().chain(&["--apply", row["plan"]["plan_revision"].as_str().unwrap()]));
        assert_eq!(executed.code == 0, row["execute_exit"] == 0, "{name}: {}", executed.stderr);
        let varying = ["rollback_id", "rollback_ref", "rolled_back_at", "error", "code", "plan"];
        assert_eq!(without(executed.json(), &varying), without(row["execute"].clone(), &varying), "{name}");
        assert_eq!(stored_text(&home), row["text_after"], "{name}");
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn history_lists_loopxs_receipts_in_the_order_it_wrote_them() {
    for directory in fixture("preference/histories").read_dir().unwrap().map(Result::unwrap) {
        let steps = fixture_rows(&format!("preference/histories/{}/steps.jsonl", directory.file_name().display()));
        let written = steps.iter().map(|step| &step["output"]);
        let written = written.filter(|output| output["status"] == "applied" || output["status"] == "rolled_back");
        let identity = |entry: &Value| ["status", "transaction_id", "rollback_id"].map(|key| entry[key].clone());

        let home = Sandbox::new();
        let listed = finish(home.command().args(["pref", "history", "--json", "--runtime-root"]).arg(directory.path()));
        let listed: Vec<_> = listed.json()["transactions"].as_array().unwrap().iter().map(identity).collect();
        assert_eq!(listed, written.map(identity).collect::<Vec<_>>());
        assert!(Store::at(&directory.path()).history().unwrap().iter().all(|entry| entry.problem.is_none()));
    }
}
