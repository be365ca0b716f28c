//! Making, checking and weighing deltas.

use ctxscope::digest::ValueDigest;
use ctxscope::json::canonical::{self, Dialect};
use ctxscope::json::{DEPTH_LIMIT, Document};
use ctxscope::loopx::delta::{Binding, Breakdown, Changes, Origin, SCHEMA, Verdict, check, make, number_guard};
use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::json_index::{damage, random_text, random_value, rounds};
use crate::support::Sandbox;

fn parse(text: impl ToString) -> Document {
    Document::parse(text.to_string()).unwrap()
}

fn digest(document: &Document) -> ValueDigest {
    canonical::digest(document.root(), Dialect::JavaScript).unwrap()
}

fn binding(document: &Document) -> Binding {
    let fields = json!({
        "projection_version": SCHEMA, "surface": "quota_packet", "goal_id": "g", "agent_id": "a", "session_id": "s",
        "context_epoch": "e", "capture_id": "c", "context_digest": digest(document),
    });
    serde_json::from_value(fields).unwrap()
}

/// An envelope that claims `tree` turns `base` into `current`.
pub fn delivery(base: impl ToString, current: impl ToString, tree: impl ToString) -> String {
    let changes = Changes { text: tree.to_string(), changes_bytes: 0, context_bytes: 0 };
    changes.envelope(&binding(&parse(base)), &binding(&parse(current)), Map::new())
}

/// Edits, drops, adds, repeats or reorders a few values at any depth.
pub fn mutate(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::Array(items) if !items.is_empty() && rng.u8(..8) > 0 => {
            for _ in 0..rng.usize(1..4).min(items.len()) {
                let (at, other) = (rng.usize(..items.len()), rng.usize(..items.len()));
                match rng.u8(..6) {
                    0 => drop(items.remove(at)),
                    1 => items.insert(at, random_value(rng, 1)),
                    2 => items.insert(at, items[other].clone()),
                    3 => items.swap(at, other),
                    _ => mutate(rng, &mut items[at]),
                }
            }
        }
        Value::Object(members) if !members.is_empty() && rng.u8(..8) > 0 => {
            for _ in 0..rng.usize(1..4).min(members.len()) {
                let key = members.keys().nth(rng.usize(..members.len())).unwrap().clone();
                match rng.u8(..5) {
                    0 => drop(members.swap_remove(&key)),
                    1 => drop(members.insert(random_text(rng), members[&key].clone())),
                    _ => mutate(rng, &mut members[&key]),
                }
            }
        }
        _ => *value = random_value(rng, 2),
    }
}

pub fn random_pair(rng: &mut Rng) -> (Value, Value) {
    let base = json!({ "rows": [random_value(rng, 2), random_value(rng, 2)], "tree": random_value(rng, 3) });
    let mut current = base.clone();
    mutate(rng, &mut current);
    (base, current)
}

#[test]
fn what_is_made_checks_and_weighs_what_it_says() {
    for seed in rounds(150) {
        let (base, current) = random_pair(&mut Rng::with_seed(seed));
        let (old, new) = (parse(format!("{base:#}")), parse(&current));
        let changes = make(old.root(), new.root()).unwrap();
        let size = |document: &Document| canonical::to_vec(document.root(), Dialect::JavaScript).unwrap().len();
        assert_eq!((changes.changes_bytes, changes.context_bytes), (size(&parse(&changes.text)), size(&new)));

        let delta = parse(delivery(&base, &current, &changes.text));
        let checked = check(old.root(), None, delta.root()).unwrap();
        let rebuilt = checked.target().unwrap_or_else(|| panic!("seed {seed}: {}", checked.detail));
        assert_eq!(rebuilt.document.root().deserialize::<Value>().unwrap(), current, "seed {seed}");
        let breakdown = Breakdown::of(old.root(), delta.root(), rebuilt);
        assert_eq!(breakdown.shares.iter().map(|(_, bytes)| bytes).sum::<usize>(), delta.bytes().len());
    }
}

#[test]
fn a_damaged_tree_passes_only_if_it_still_gives_the_target() {
    let mut refused = 0;
    for seed in rounds(150) {
        let mut rng = Rng::with_seed(seed);
        let (base, current) = random_pair(&mut rng);
        let (old, new) = (parse(&base), parse(&current));
        let changes = make(old.root(), new.root()).unwrap().text;
        let (mut bytes, mut tree) = (changes.clone().into_bytes(), serde_json::from_str(&changes).unwrap());
        damage(&mut rng, &mut bytes);
        mutate(&mut rng, &mut tree);
        for tree in [String::from_utf8_lossy(&bytes).into_owned(), tree.to_string()] {
            let Ok(delta) = Document::parse(delivery(&base, &current, tree)) else { continue };
            match check(old.root(), None, delta.root()).unwrap().target() {
                Some(rebuilt) => assert_eq!(digest(&rebuilt.document), digest(&new), "seed {seed}"),
                None => refused += 1,
            }
        }
    }
    assert!(refused > 0);
}

#[test]
fn each_fault_has_its_verdict_and_names_its_place() {
    let base = json!({ "list": ["a", "b"], "count": 1 });
    let cases = [
        (json!({ "changed": { "list": {} } }), Verdict::BadNode, "/list"),
        (json!({ "values": { "count": 2 }, "removed": ["count"] }), Verdict::BadNode, "listed twice"),
        (json!({ "changed": { "copy": { "from": ["count"] } } }), Verdict::BadReference, "/copy"),
        (json!({ "removed": ["absent"] }), Verdict::BadReference, "/absent"),
        (json!({ "changed": { "count": { "items": {} } } }), Verdict::TypeMismatch, "/count"),
        (json!({ "changed": { "list": { "items": {}, "length": 1e300 } } }), Verdict::BadIndex, "position 2"),
        (json!({ "values": { "count": 2 } }), Verdict::TargetDigest, "not the target"),
    ];
    for (tree, verdict, detail) in cases {
        let checked = check(parse(&base).root(), None, parse(delivery(&base, &base, &tree)).root()).unwrap();
        assert!(checked.verdict == verdict && checked.detail.contains(detail), "{tree}: {checked:?}");
    }
}

#[test]
fn copies_that_multiply_are_refused_before_they_are_made() {
    let sandbox = Sandbox::new();
    let base = json!({ "text": "x".repeat(1 << 20) });
    let copies: Map<_, _> = (0..2000).map(|key| (key.to_string(), json!({ "from": [] }))).collect();
    sandbox.write("base", base.to_string());
    sandbox.write("delta", delivery(&base, &base, json!({ "changed": copies })));
    let ran = sandbox.run(["delta", "check", "base", "delta"]);
    assert!(ran.code == 2 && ran.stderr.contains("limit of 1 GiB"), "{}", ran.stderr);
}

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_past_it() {
    let nested = |levels, leaf| format!("{}{leaf}{}", "{\"k\":".repeat(levels), "}".repeat(levels));
    let (base, current) = (nested(DEPTH_LIMIT - 1, "[7,\"a\"]"), nested(DEPTH_LIMIT - 1, "[7,\"b\"]"));
    let tree = make(parse(&base).root(), parse(&current).root()).unwrap().text;
    let checked = check(parse(&base).root(), None, parse(delivery(&base, &current, tree)).root()).unwrap();
    assert_eq!(checked.verdict, Verdict::Ok);
    assert!(make(parse(&base).root(), parse(nested(DEPTH_LIMIT, "[]")).root()).is_err());
}

#[test]
fn every_value_knows_its_origin_and_resent_bytes_are_told_apart() {
    let base = json!({ "kept": [1], "old": { "note": "moves" }, "row": { "same": "0123456789", "state": "a" } });
    let current = json!({ "kept": [1], "new": { "note": "moves" }, "row": { "same": "0123456789", "state": "b" } });
    let tree =
        json!({ "changed": { "new": { "from": ["old"] }, "row": { "value": current["row"] } }, "removed": ["old"] });
    let (old, delta) = (parse(&base), parse(delivery(&base, &current, tree)));
    let rebuilt = check(old.root(), None, delta.root()).unwrap().rebuilt.unwrap();

    let origin = |pointer: &str| rebuilt.origin(rebuilt.document.root().select(&pointer.parse().unwrap()).unwrap()).0;
    let origins = ["", "/kept/0", "/new/note", "/row/state"].map(origin);
    assert_eq!(origins, [Origin::Edited, Origin::Inherited, Origin::Copied, Origin::Sent]);
    assert_eq!(
        json!(Breakdown::of(old.root(), delta.root(), &rebuilt).costs),
        json!([
            { "pointer": "/row", "share": "changed", "bytes": 21 },
            { "pointer": "/row/same", "share": "resent", "bytes": 12 },
            { "pointer": "/new", "share": "copies", "bytes": 7 },
        ])
    );
}

#[test]
fn the_number_guard_trips_on_whole_floats_and_huge_integers_only() {
    let trips = |old, new| number_guard(parse(old).root(), parse(new).root()).unwrap().is_some();
    assert!(!trips("[2.0, 0.25, 9007199254740991]", "[2.0, 0.75, -9007199254740991]"));
    assert!(trips("[2.0, 3]", "[3, 2.0]"));
    assert!(trips("[9007199254740992]", "[9007199254740992]"));
}

#[test]
fn the_commands_keep_number_spellings() {
    let sandbox = Sandbox::new();
    let (base, current) = (r#"{"load":1,"size":2.50}"#, r#"{"load":1.0,"size":2.50}"#);
    sandbox.write("base", base);
    sandbox.write("current", current);
    let made = sandbox.run(["delta", "make", "base", "current"]);
    assert!(made.stderr.contains("/load"), "{}", made.stderr);
    sandbox.write("delta", delivery(base, current, made.stdout));
    assert_eq!(sandbox.run(["delta", "apply", "base", "delta"]).stdout.trim(), current);

    sandbox.write("other", "{}");
    let wrong = sandbox.run(["delta", "check", "other", "delta", "--json"]);
    assert_eq!((wrong.code, &wrong.json()["verdict"]), (1, &json!("base_digest")));
}
