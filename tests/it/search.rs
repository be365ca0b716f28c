//! Search held to a plain walk over decoded values, and `grep` through the binary.

use ctxscope::json::search::{Case, Query, Syntax};
use ctxscope::json::{Document, Layout, Pointer, Trail};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::json_index::{damage, random_text, random_value, rounds};
use crate::support::Sandbox;

fn walk(value: &Value, key: Option<&str>, at: &Pointer, needle: &str, found: &mut Vec<Pointer>) {
    let own = match value {
        Value::String(text) => text.contains(needle),
        Value::Array(_) | Value::Object(_) => false,
        scalar => scalar.to_string().contains(needle),
    };
    if own || key.is_some_and(|key| key.contains(needle)) {
        found.push(at.clone());
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        walk(item, None, &at.join(&index.to_string()), needle, found);
    }
    for (key, member) in value.as_object().into_iter().flatten() {
        walk(member, Some(key), &at.join(key), needle, found);
    }
}

fn pointers(document: &Document, query: &Query) -> Vec<Pointer> {
    let mut trail = Trail::new(document.root());
    query.find(document, || false).into_iter().map(|start| trail.seek(start as usize).pointer()).collect()
}

#[test]
fn search_finds_what_a_walk_over_decoded_values_finds() {
    for seed in rounds(150) {
        let mut rng = Rng::with_seed(seed);
        let value = json!([random_value(&mut rng, 3)]);
        let mut text = serde_json::to_string_pretty(&value).unwrap();
        if rng.bool() {
            text = text.replace('宽', "\\u5BBD").replace('🙂', "\\ud83d\\ude42").replace('/', "\\/");
        }
        let needle: String = random_text(&mut rng).chars().chain(['a']).take(rng.usize(1..3)).collect();
        let mut expected = Vec::new();
        walk(&value, None, &Pointer::default(), &needle, &mut expected);
        let document = Document::parse(text.clone()).unwrap();
        for (pattern, syntax) in [(needle.clone(), Syntax::Literal), (regex::escape(&needle), Syntax::Regex)] {
            let query = Query::new(&pattern, syntax, Case::Exact).unwrap();
            assert_eq!(pointers(&document, &query), expected, "seed {seed}, {needle:?}");

            let mut damaged = text.clone().into_bytes();
            damage(&mut rng, &mut damaged);
            pointers(&Document::salvage(damaged, if rng.bool() { Layout::Lines } else { Layout::Single }), &query);
        }
    }
}

#[test]
fn a_large_document_is_searched_in_pieces_without_losing_a_match() {
    let rows: Vec<_> = (0..40_000)
        .map(|number| json!({ "note": format!("row {number} of a long list, padded to some length") }))
        .collect();
    let document = Document::parse(serde_json::to_string(&rows).unwrap()).unwrap();
    assert_eq!(Query::filter("PADDED").unwrap().find(&document, || false).len(), 0);
    assert_eq!(Query::filter("padded").unwrap().find(&document, || false).len(), rows.len());
}

#[test]
fn grep_reads_decoded_text_with_smart_case() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", r#"{"Plan": "\u5199\u4e0b a plan", "n": [120, "a.c", "abc"]}"#);
    let found = |arguments: &[&str]| {
        let ran = sandbox.run([&["grep", "--json"], arguments, &["a.json"]].concat());
        (
            ran.code,
            ran.json()["matches"].as_array().unwrap().iter().map(|hit| hit["pointer"].clone()).collect::<Value>(),
        )
    };
    assert_eq!(found(&["写下"]), (0, json!(["/Plan"])));
    assert_eq!(found(&["plan"]), (0, json!(["/Plan"])));
    assert_eq!(found(&["A plan"]), (1, json!([])));
    assert_eq!(found(&["a.c"]), (0, json!(["/n/1"])));
    assert_eq!(found(&["--regex", "^(a.c|12.)$"]), (0, json!(["/n/0", "/n/1", "/n/2"])));
    assert_eq!(sandbox.run(["grep", "--regex", "(", "a.json"]).code, 2);
    assert_eq!(sandbox.run(["grep", "plan", "gone.json"]).code, 2);
}
