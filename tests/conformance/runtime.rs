//! Homes that a transcription of LoopX wrote under the real Codex, with known answers.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, snapshot};
use crate::{fixture_json, unpack};

struct Case {
    name: String,
    sandbox: Sandbox,
    expected: Value,
}

fn cases() -> impl Iterator<Item = Case> {
    let Value::Object(homes) = fixture_json("runtime/expected.json") else { panic!("expected.json is no object") };
    assert_eq!(homes.len(), 18);
    homes.into_iter().map(|(name, expected)| Case {
        sandbox: unpack(&format!("runtime/{name}.tar.gz")),
        name,
        expected,
    })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

impl Case {
    fn home(&self) -> PathBuf {
        self.sandbox.path("home/operator")
    }

    fn run(&self, command: &str) -> Ran {
        self.sandbox.run([command, "--json", "--home", self.home().to_str().unwrap()])
    }

    fn without_transcripts(self) -> Self {
        std::fs::remove_dir_all(self.home().join(".codex/sessions")).unwrap();
        self
    }

    fn real(&self, relative: &Value) -> Value {
        relative.as_str().map_or(Value::Null, |path| json!(self.home().join(path)))
    }

    /// Each listed response with its session's id, after checking that every list is in true order.
    fn listed(&self) -> Vec<(Value, Value, &Value)> {
        let listed = self.run("sessions").json();
        let sessions = list(&listed["sessions"]).iter().map(|session| (&session["session_id"], &session["deliveries"]));
        let mut all = Vec::new();
        for (id, rows) in sessions.chain([(&Value::Null, &listed["unattributed"])]) {
            let truth = |row: &Value| {
                let found = list(&self.expected["deliveries"])
                    .iter()
                    .find(|it| it["turn_instance_id"] == row["turn_instance_id"]);
                found.unwrap_or_else(|| panic!("{}: invented {row}", self.name))
            };
            assert!(list(rows).iter().map(|row| truth(row)["n"].as_u64()).is_sorted(), "{}: out of order", self.name);
            all.extend(list(rows).iter().map(|row| (id.clone(), row.clone(), truth(row))));
        }
        all
    }

    fn assert_fields(&self, row: &Value, truth: &Value, pointers: &[&str]) {
        for pointer in pointers {
            let at = |value: &Value| value.pointer(pointer).cloned().unwrap_or_default();
            let expected =
                if pointer.ends_with("path") || *pointer == "/capture" { self.real(&at(truth)) } else { at(truth) };
            assert_eq!(at(row), expected, "{}: {pointer} of {}", self.name, truth["turn_instance_id"]);
        }
    }
}

const IDENTITY: [&str; 5] = ["/capture", "/goal_id", "/agent_id", "/mode", "/bound"];
const DIGESTS: [&str; 7] = [
    "/context_digest",
    "/sent/path",
    "/sent/sha256",
    "/recovery/path",
    "/recovery/sha256",
    "/baseline/path",
    "/baseline/sha256",
];

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_response_has_its_session_digests_and_cause() {
    for case in cases() {
        // The second listing comes from the scan cache.
        for _ in 0..2 {
            let rows = case.listed();
            assert_eq!(rows.len(), list(&case.expected["deliveries"]).len(), "{}", case.name);
            for (session, row, truth) in rows {
                assert_eq!(session, truth["session_id"], "{}", case.name);
                case.assert_fields(&row, truth, &[&IDENTITY[..], &DIGESTS, &["/sent/bytes", "/cause"]].concat());
                // Nothing outlives a deleted journal to say what was wrong with it.
                if truth["cause"] != "journal_discarded" {
                    case.assert_fields(&row, truth, &["/trigger"]);
                }
            }
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn the_tree_alone_makes_no_claim_that_is_confident_and_wrong() {
    for case in cases().map(Case::without_transcripts) {
        let rows = case.listed();
        let captures = list(&case.expected["deliveries"]).iter().filter(|it| !it["capture"].is_null()).count();
        assert_eq!(rows.iter().filter(|(_, row, _)| !row["capture"].is_null()).count(), captures, "{}", case.name);
        for (session, row, truth) in rows {
            case.assert_fields(&row, truth, &IDENTITY);
            assert!(session.is_null() || session == truth["session_id"], "{}", case.name);
            if truth["binding_in_tree"] == true {
                assert_eq!(session, truth["session_id"], "{}", case.name);
                case.assert_fields(&row, truth, &DIGESTS);
            }
            if row["confidence"] == "verified" || row["confidence"] == "recorded" {
                case.assert_fields(&row, truth, &["/cause"]);
            }
        }
    }
}

/// A healthy session of the same agent followed this one, so its finding is only a note.
fn is_replaced(case: &Case, session: &Value) -> bool {
    case.name == "mixed" && session["session_id"].to_string().contains("f525a6da")
}

/// The fixtures list causes of full responses only. In one, the agent also never settled its first turn.
fn standing(answer: &Value) -> Vec<&Value> {
    list(&answer["findings"])
        .iter()
        .filter(|finding| finding["severity"] != "info")
        .filter(|finding| finding["code"] != "turn_unsettled")
        .collect()
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn doctor_names_each_standing_cause_and_no_other() {
    for case in cases() {
        let ran = case.run("doctor");
        let answer = ran.json();
        let key = |it: &Value, cause: &str| {
            let trigger = if it[cause] == "journal_discarded" { &Value::Null } else { &it["trigger"] };
            format!("{} {} {trigger}", it["session_id"], it[cause])
        };
        let mut found: Vec<_> = standing(&answer).into_iter().map(|finding| key(finding, "code")).collect();
        let troubled =
            list(&case.expected["sessions"]).iter().filter(|it| !it["cause"].is_null() && !is_replaced(&case, it));
        let mut expected: Vec<_> = troubled.map(|session| key(session, "cause")).collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{}", case.name);
        let is_stuck = case.name == "refresh-due";
        assert_eq!(ran.code, i32::from(is_stuck || !expected.is_empty()), "{}", case.name);
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn doctor_gets_as_far_as_the_tree_alone_allows() {
    for case in cases().map(Case::without_transcripts) {
        let answer = case.run("doctor").json();
        let codes: Vec<_> = standing(&answer).into_iter().map(|finding| &finding["code"]).collect();
        let supported: Vec<_> = list(&case.expected["sessions"])
            .iter()
            .filter(|it| !is_replaced(&case, it))
            .map(|it| list(&it["tree_alone_supports"]))
            .collect();
        for verdicts in supported.iter().filter(|verdicts| !verdicts.is_empty()) {
            assert!(
                verdicts.iter().any(|verdict| codes.contains(&verdict)),
                "{}: {codes:?} lacks {verdicts:?}",
                case.name
            );
        }
        assert!(codes.iter().all(|code| supported.iter().any(|it| it.contains(code))), "{}: {codes:?}", case.name);
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn verify_fails_only_the_homes_whose_files_were_changed() {
    for case in cases() {
        let ran = case.run("verify");
        let answer = ran.json();
        let with = |status: &str| list(&answer["checks"]).iter().filter(|check| check["status"] == status).count();
        let (is_tampered, is_deleted) = (case.name == "baseline-tampered", case.name == "baseline-deleted");
        assert_eq!(
            (with("differs") > 0, with("missing") > 0, with("unreadable")),
            (is_tampered, is_deleted, 0),
            "{}",
            case.name
        );
        assert_eq!(ran.code, i32::from(is_tampered || is_deleted), "{}", case.name);
        let deltas = list(&case.expected["deliveries"]).iter().filter(|it| it["mode"] == "delta").count();
        let rebuilt =
            list(&answer["checks"]).iter().filter(|it| it["kind"] == "delta" && it["status"] == "matches").count();
        assert_eq!(rebuilt, deltas, "{}", case.name);
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn looking_changes_nothing() {
    let case = cases().find(|case| case.name == "mixed").unwrap();
    let before = snapshot(&case.home());
    assert_eq!(["sessions", "doctor", "verify"].map(|command| case.run(command).code), [0, 1, 0]);
    assert!(before == snapshot(&case.home()));
}
