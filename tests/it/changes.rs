//! `diff`, `sizes` and the Changes screen.

use ctxscope::json::diff::{Change, ChangeKind, diff};
use ctxscope::json::{Document, Pointer};
use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::delta::{delivery, random_pair};
use crate::json_index::rounds;
use crate::support::Sandbox;

/// Each change as `kind pointer`, with `(volatile)` after those that are.
fn changes(old: impl ToString, new: impl ToString) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write("a", old.to_string());
    sandbox.write("b", new.to_string());
    let ran = sandbox.run(["diff", "a", "b", "--json"]);
    let line = |it: &Value| {
        let volatile = if it["volatile"] == true { " (volatile)" } else { "" };
        format!("{} {}{volatile}", it["kind"].as_str().unwrap(), it["pointer"].as_str().unwrap())
    };
    let lines: Vec<_> = ran.json()["changes"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(ran.code, i32::from(!lines.is_empty()));
    lines
}

/// Rebuilds the new value at `to` from the old one at `from` and the changes alone.
fn replay(old: &Value, (from, to): (&Pointer, &Pointer), changes: &[Change<'_>]) -> Value {
    let at = |kind, pointer: &Pointer| {
        let side = |it: &Change<'_>| {
            if kind == ChangeKind::Removed { it.old.clone() } else { it.new.clone() }.unwrap().pointer.to_pointer()
        };
        changes.iter().find(|it| it.kind == kind && side(it) == *pointer)
    };
    let value = |change: &Change<'_>| change.new.as_ref().unwrap().node.deserialize::<Value>().unwrap();
    let is_gone = |token: &str| at(ChangeKind::Removed, &from.join(token)).is_some();
    let arrivals =
        changes.iter().filter(|it| matches!(it.kind, ChangeKind::Added | ChangeKind::Moved)).filter_map(|it| {
            let pointer = &it.new.as_ref()?.pointer.to_pointer();
            let token = pointer.tokens().last()?.into_owned();
            (to.join(&token) == *pointer).then_some((token, it))
        });
    match (at(ChangeKind::Changed, to), old) {
        (Some(change), _) => value(change),
        (_, Value::Object(members)) => {
            let kept = members.iter().filter(|(key, _)| !is_gone(key));
            let kept = kept.map(|(key, old)| (key.clone(), replay(old, (&from.join(key), &to.join(key)), changes)));
            Value::Object(kept.chain(arrivals.map(|(key, change)| (key, value(change)))).collect())
        }
        (_, Value::Array(items)) => {
            let arrivals: Vec<_> = arrivals.collect();
            let source = |change: &Change<'_>| change.old.as_ref()?.pointer.token()?.parse::<usize>().ok();
            let has_moved = |index| arrivals.iter().any(|(_, change)| source(change) == Some(index));
            let mut staying = (0..items.len()).filter(|&index| !is_gone(&index.to_string()) && !has_moved(index));
            let item = |position: usize| {
                let index = match arrivals.iter().find(|(token, _)| *token == position.to_string()) {
                    Some((_, change)) if change.kind == ChangeKind::Added => return Some(value(change)),
                    Some((_, change)) => source(change)?,
                    None => staying.next()?,
                };
                Some(replay(&items[index], (&from.join(&index.to_string()), &to.join(&position.to_string())), changes))
            };
            (0..).map_while(item).collect()
        }
        _ => old.clone(),
    }
}

#[test]
fn the_changes_are_enough_to_rebuild_the_new_value() {
    for seed in rounds(200) {
        let mut rng = Rng::with_seed(seed);
        let (old, new) = random_pair(&mut rng);
        let texts = [if rng.u8(..4) == 0 { format!("{old:#}") } else { old.to_string() }, new.to_string()];
        let [a, b] = texts.map(|text| Document::parse(text).unwrap());
        let changes = diff(a.root(), b.root(), &["id"]).unwrap();
        assert_eq!(changes.is_empty(), old == new, "seed {seed}");
        if changes.len() < 100 {
            assert_eq!(replay(&old, (&Pointer::default(), &Pointer::default()), &changes), new, "seed {seed}");
        }
    }
}

#[test]
fn spelling_is_no_change_but_an_integer_turned_float_is() {
    assert!(
        changes(r#"{"a":"é/","b":[1e-07]}"#, "\u{feff}{\r\n \"b\": [ 1e-7 ],\r\n \"a\": \"\\u00e9\\/\"}").is_empty()
    );
    assert_eq!(changes("[1,9007199254740992]", "[1.0,9007199254740993]"), ["changed /0", "changed /1"]);
    assert_eq!(changes("[5,1]", "[5,12]"), ["changed /1"]);
}

#[test]
fn rows_are_matched_by_id_and_shifting_is_not_moving() {
    let rows =
        |ids: &str, done| json!(ids.chars().map(|id| json!({ "todo_id": id, "done": id == done })).collect_vec());
    assert_eq!(changes(rows("abcd", ' '), rows("xabd", 'b')), ["added /0", "removed /2", "changed /2/done"]);
    assert_eq!(changes(rows("abcd", ' '), rows("bcda", 'a')), ["moved /3", "changed /3/done"]);
}

#[test]
fn rows_without_an_id_are_matched_by_likeness() {
    let old = json!([{ "name": "lint", "runs": 1 }]);
    let new = json!([{ "name": "build", "runs": 7 }, { "name": "lint", "runs": 2 }]);
    assert_eq!(changes(old, new), ["added /0", "changed /1/runs"]);
    assert_eq!(changes("{\"n\":1}\n{\"n\":2}\n", "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n"), ["added /2"]);
}

fn packet(turn: u32, flag: &str, requirements: &[&str]) -> Value {
    let rows =
        requirements.iter().map(|id| json!({ "id": id, "description": format!("Keep {id} intact") })).collect_vec();
    json!({
        "command": format!("loopx spend --turn-instance-id turn-{turn} {flag}"),
        "receipt": { "turn_instance_id": format!("turn-{turn}"), "recorded_at": format!("2031-05-06T07:08:0{turn}Z") },
        "todo": { "criterion_ids": requirements },
        "contract": { "criteria": rows },
        "summary": { "criteria": rows },
    })
}

#[test]
fn requirements_lead_and_only_churn_is_folded() {
    assert_eq!(
        changes(packet(1, "--dry-run", &["order"]), packet(2, "--execute", &["header", "order"])),
        [
            "added /contract/criteria/0",
            "added /summary/criteria/0",
            "added /todo/criterion_ids/0",
            "changed /command",
            "changed /receipt/turn_instance_id (volatile)",
            "changed /receipt/recorded_at (volatile)",
        ]
    );
    assert!(changes(packet(1, "", &[]), packet(2, "", &[])).iter().all(|change| change.ends_with("(volatile)")));

    let todo = |day: u8| json!({ "due_at": format!("2031-05-0{day}T00:00:00Z"), "todo_id": format!("todo_{day}") });
    assert_eq!(changes(todo(1), todo(2)), ["changed /due_at", "changed /todo_id"]);
}

#[test]
fn capture_directories_are_compared_by_their_projections() {
    let sandbox = Sandbox::new();
    for (name, requirements) in [("a", &["order"][..]), ("b", &["header", "order"])] {
        sandbox.write(format!("{name}/projection.json"), packet(1, "", requirements).to_string());
        sandbox.write(format!("{name}/required-context.json"), "{}");
    }
    let text = sandbox.run(["diff", "a", "b"]).stdout;
    assert!(text.contains("+ requirement header") && text.contains("and 2 more places"), "{text}");
    assert_eq!(sandbox.run(["diff", "a/required-context.json", "b"]).code, 0);

    let ran = sandbox.run(["diff", "a", "."]);
    assert!(ran.code == 2 && ran.stderr.contains("not a capture"), "{}", ran.stderr);
}

#[test]
fn sizes_come_largest_first_with_repeats_marked() {
    let sandbox = Sandbox::new();
    sandbox.write("f", r#"{"n":1,"a/b":{"x":"0123456789","y":2},"list":[true,{"y":2,"x":"0123456789"}]}"#);
    assert_eq!(
        sandbox.run(["sizes", "f", "--json"]).json()["children"],
        json!([
            { "pointer": "/list", "bytes": 31, "repeats": 0, "repeated_bytes": 24, "same_as": null },
            { "pointer": "/a~1b", "bytes": 24, "repeats": 1, "repeated_bytes": 0, "same_as": "/list/1" },
            { "pointer": "/n", "bytes": 1, "repeats": 0, "repeated_bytes": 0, "same_as": null },
        ])
    );
    assert_eq!(sandbox.run(["sizes", "f", "/absent"]).code, 1);
}

#[test]
fn the_screen_compares_two_paths_and_opens_a_change() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", packet(1, "--dry-run", &["order"]).to_string());
    sandbox.write("b.json", packet(2, "--execute", &["header", "order"]).to_string());
    let mut terminal = sandbox.terminal(100, 30, ["--no-history"]);
    terminal.send("3").wait_for("No packet is left whole here").send("=a.json\rb.json\r");
    terminal.wait_for("+ requirement header  Keep header intact").wait_for("3 places").wait_for("--execute+}");
    assert!(!terminal.text().contains("recorded_at"));
    terminal.send("G\r").wait_for("/receipt/recorded_at");
    terminal.send("/dry\r").wait_for_no("requirement header").send("j\r").wait_for("command: \"loopx spend");
    terminal.send("3").resize(1, 1).send("\tjG").resize(100, 30).wait_for("a.json → b.json");
    assert_eq!(terminal.send("q").finish(), 0);
}

#[test]
fn the_screen_marks_where_each_value_of_a_delta_came_from() {
    let sandbox = Sandbox::new();
    let (base, current) = (json!({ "kept": 1, "old": "moves" }), json!({ "kept": 1, "old": "fresh", "new": "moves" }));
    let tree = json!({ "changed": { "new": { "from": ["old"] }, "old": { "value": "fresh" } } });
    sandbox.write("base.json", base.to_string());
    sandbox.write("delta.json", delivery(&base, &current, tree));
    let mut terminal = sandbox.terminal(140, 30, ["--no-history"]);
    terminal.send("3").wait_for("No packet is left whole here");
    terminal.send("=base.json\rdelta.json\rb").wait_for("resent unchanged").wait_for("inherited");
    for (value, origin) in [("kept: 1", "inherited"), ("old: \"fresh\"", "sent"), ("new: \"moves\"", "copied")] {
        let text = terminal.text();
        assert!(
            text.lines().filter_map(|line| line.split_once(value)).any(|(_, rest)| rest.contains(origin)),
            "{text}"
        );
    }
    assert_eq!(terminal.send("q").finish(), 0);
}

/// Both sides of a pair with 3,000 changes, 4,000 levels down.
fn deep_pair(item: impl Fn(&str, usize) -> String) -> [String; 2] {
    ["a", "b"].map(|side| {
        let items = (0..3000).map(|number| item(side, number)).join(",");
        format!("{}[{items}]{}", "{\"a\":".repeat(4000), "}".repeat(4000))
    })
}

/// Spelled out, the pointers of the changes would take 100 MB.
#[test]
#[cfg(target_os = "linux")]
fn many_changes_deep_down_take_little_memory() {
    let sandbox = Sandbox::new();
    let peak_after = |command: &[&str]| {
        // The command is still alive after its first byte, since the rest does not fit the pipe.
        let mut child = sandbox.command().args(command).stdout(std::process::Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
        let bytes = |name: &str| {
            let amount = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            amount.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
        };
        // How much of the program's own file is mapped depends on the page cache.
        bytes("VmHWM:") - bytes("RssFile:")
    };
    let [old, new] = deep_pair(|side, number| format!("{{\"id\":{number},\"text\":\"{side}\",\"more\":\"{side}\"}}"));
    sandbox.write("a", old);
    sandbox.write("b", new);
    for command in [&["diff", "a", "b"][..], &["diff", "a", "b", "--json"], &["grep", "a", "a"]] {
        assert!(peak_after(command) < 32_000_000, "{command:?}");
    }
}

#[test]
fn a_deep_change_has_its_whole_pointer() {
    let [old, new] = deep_pair(|side, number| format!("\"{side}{number}\"")).map(|text| Document::parse(text).unwrap());
    let changes = diff(old.root(), new.root(), &["id"]).unwrap();
    assert_eq!(changes.len(), 3000);
    assert_eq!(changes[2999].new.as_ref().unwrap().pointer.to_string(), "/a".repeat(4000) + "/2999");
}

#[test]
fn of_shuffled_rows_only_those_out_of_order_have_moved() {
    // Ten interleaved runs: the longest ascending choice takes one whole run, and one row of each other.
    let rows = |ids: Vec<u32>| json!(ids.into_iter().map(|id| json!({ "id": id })).collect_vec());
    let dealt = (0..10).flat_map(|run| (0..2000).map(move |row| row * 10 + run)).collect();
    let found = changes(rows((0..20_000).collect()), rows(dealt));
    assert!(found.iter().all(|change| change.starts_with("moved")));
    assert_eq!(found.len(), 20_000 - 2009);
}

#[test]
fn the_column_of_names_fits_the_last_position_of_a_long_array() {
    let sandbox = Sandbox::new();
    sandbox.write("a", json!(vec![0; 1001]).to_string());
    sandbox.write("b", json!(vec![1; 1001]).to_string());
    let text = sandbox.run(["diff", "a", "b"]).stdout;
    assert!(text.contains("  ~ 0     0 → 1\n") && text.contains("  ~ 1000  0 → 1\n"), "{text}");
}
