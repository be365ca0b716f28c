use ctxscope::json::canonical::{self, Dialect};
use ctxscope::json::{Document, Layout};
use serde_json::{Map, Value};

use crate::support::Sandbox;
use crate::{fixture, fixture_json, fixture_rows, unpack};

fn entries(case: &Value, field: &str) -> Map<String, Value> {
    case[field].as_object().cloned().unwrap_or_default()
}

fn assert_place(found: &ctxscope::json::ParseError, expected: &Value, name: &str) {
    let found = serde_json::to_value(found).unwrap();
    for field in ["kind", "byte", "line", "column"] {
        assert_eq!(found[field], expected[field], "{name}: {field}");
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn json_cases_give_their_values_and_errors() {
    let sandbox = Sandbox::new();
    for (name, case) in fixture_json("json-cases/expected.json").as_object().unwrap() {
        let path = fixture(&format!("json-cases/{name}"));
        let get = |arguments: &[&str]| sandbox.run([&["get", path.to_str().unwrap()], arguments].concat());
        for (field, flags) in [("values", &[][..]), ("decoded", &["--raw"])] {
            for (pointer, expected) in entries(case, field) {
                let printed = get(&[&[pointer.as_str()], flags].concat()).stdout;
                assert_eq!(printed, format!("{}\n", expected.as_str().unwrap()), "{name} {pointer}");
            }
        }
        for pointer in case["missing"].as_array().into_iter().flatten() {
            assert_eq!(get(&[pointer.as_str().unwrap()]).code, 1, "{name} {pointer}");
        }

        let document = Document::salvage(std::fs::read(&path).unwrap(), Layout::for_path(&path));
        let select = |pointer: &str| document.root().select(&pointer.parse().unwrap()).unwrap();
        for (pointer, expected) in entries(case, "keys") {
            assert_eq!(select(&pointer).members().map(|(key, _)| key.decode()).collect::<Value>(), expected, "{name}");
        }
        for (pointer, expected) in entries(case, "record_errors") {
            assert_place(select(&pointer).error().unwrap(), &expected, name);
            assert_eq!(get(&[&pointer]).code, 2, "{name} {pointer}");
        }
        assert_eq!(document.error().is_some(), case.get("error").is_some(), "{name}");
        if let Some(error) = document.error() {
            assert_place(error, &case["error"], name);
            let refused = get(&[""]);
            assert!(refused.code == 2 && refused.stderr.contains(&error.to_string()), "{name}: {}", refused.stderr);
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_valid_json_text_prints_back_unchanged() {
    let sandbox = unpack("json-accept.tar.gz");
    let paths = std::fs::read_dir(sandbox.path("json-accept")).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect();
    assert!(cases.len() > 90);
    for path in cases {
        let text = std::fs::read_to_string(&path).unwrap();
        assert_eq!(
            sandbox.run(["get", path.to_str().unwrap(), ""]).stdout,
            format!("{}\n", text.trim_ascii()),
            "{path:?}"
        );
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn digests_equal_those_of_loopx() {
    let sandbox = Sandbox::new();
    for case in fixture_rows("codec/digests.jsonl") {
        let text = case["json"].as_str().unwrap();
        sandbox.write("case.json", text);
        let ran = sandbox.run(["digest", "--json", "case.json"]);
        let Some(expected) = case["canonical"].as_str() else {
            assert_eq!(ran.code, 2, "{}", case["id"]);
            continue;
        };
        let spelled = canonical::to_vec(Document::parse(text).unwrap().root(), Dialect::JavaScript).unwrap();
        assert_eq!(String::from_utf8(spelled).unwrap(), expected, "{}", case["id"]);
        for field in ["file_sha256", "context_digest"] {
            assert_eq!(ran.json()[field], case[field], "{}", case["id"]);
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn json_cases_are_searched_decoded_and_shown_safely() {
    let sandbox = Sandbox::new();
    for (name, case) in fixture_json("json-cases/expected.json").as_object().unwrap() {
        let path = fixture(&format!("json-cases/{name}"));
        for (text, expected) in entries(case, "search") {
            let found = sandbox.run(["grep", "--json", &text, path.to_str().unwrap()]).json();
            let pointers = found["matches"].as_array().unwrap().iter().map(|found| found["pointer"].clone());
            assert_eq!(pointers.collect::<Value>(), expected, "{name} {text}");
        }
        let mut terminal = sandbox.terminal(81, 24, [&path]);
        terminal.wait_for(name);
        for pointer in entries(case, "values").keys() {
            terminal.send(&format!("p{pointer}\rr")).wait_for("enter close").send("\r").wait_for_no("enter close");
        }
        assert_eq!(terminal.send("Gsjmq").finish(), 0, "{name}");
        let written = String::from_utf8_lossy(&terminal.written);
        for text in case["never_on_terminal"].as_array().into_iter().flatten() {
            assert!(!written.contains(text.as_str().unwrap()), "{name}: {text}");
        }
    }
}
