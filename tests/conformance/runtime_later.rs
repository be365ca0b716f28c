//! Homes in the shapes of later LoopX, with known answers.

use std::process::Command;

use serde_json::Value;

use crate::support::Sandbox;
use crate::{fixture, fixture_json};

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn check_responses(name: &str, listed: &Value, expected: &[Value]) {
    let of_sessions = list(&listed["sessions"]).iter().flat_map(|session| list(&session["deliveries"]));
    let mut rows: Vec<_> = of_sessions.chain(list(&listed["unattributed"])).collect();
    rows.sort_by_key(|row| row["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert_eq!(rows.len(), expected.len(), "{name}");
    for (row, expected) in rows.into_iter().zip(expected) {
        for (key, value) in expected.as_object().unwrap() {
            if key == "cause_or_candidate" {
                assert!(row["cause"] == *value || list(&row["candidates"]).contains(value), "{name}: {row}");
            } else {
                assert_eq!(row[key], *value, "{name}: {key} of {row}");
            }
        }
    }
}

fn check_findings(name: &str, findings: &[Value], expected: &Value) {
    let wanted = &expected["standing"];
    for finding in findings {
        let fix = format!("{} {}", finding["fix"], finding["fix_command"]).to_lowercase();
        let has = |word: &Value| fix.contains(&word.as_str().unwrap().to_lowercase());
        assert!(!list(&expected["no_fix_has"]).iter().any(has), "{name}: {fix}");
        if finding["severity"] != "info" {
            assert_eq!((&finding["code"], &finding["trigger"]), (&wanted["code"], &wanted["trigger"]), "{name}");
            assert!(list(&wanted["fix_has"]).iter().all(has), "{name}: {fix}");
        }
    }
    assert_eq!(findings.iter().any(|finding| finding["severity"] != "info"), !wanted.is_null(), "{name}");
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_case_has_its_responses_findings_and_advice() {
    let sandbox = Sandbox::new();
    let mut tar = Command::new("tar");
    tar.arg("-xpf").arg(fixture("runtime-later/cases.tar.xz")).current_dir(sandbox.path(""));
    assert!(tar.status().unwrap().success());
    let cases = fixture_json("runtime-later/expected.json");
    let cases: Vec<_> = cases.as_object().unwrap().iter().filter(|(_, case)| case.is_object()).collect();
    assert!(cases.len() >= 25);
    for (name, expected) in cases {
        let run =
            |command| sandbox.run(["--no-history", "--json", "--home", &format!("{name}/home/operator"), command]);
        check_responses(name, &run("sessions").json(), list(&expected["responses"]));
        let doctor = run("doctor");
        check_findings(name, list(&doctor.json()["findings"]), expected);
        assert_eq!(doctor.code, expected["doctor_exit"], "{name}");
        assert_eq!(run("verify").code, 0, "{name}");
    }
}
