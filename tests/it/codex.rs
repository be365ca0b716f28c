//! Rollouts, hooks and `usage`, on transcripts written here in Codex's shapes.

use std::io::Write;

use ctxscope::history::History;
use ctxscope::loopx::root::Places;
use ctxscope::scan::Scanner;
use serde_json::{Value, json};

use crate::json_index::{damage, rounds};
use crate::support::{Sandbox, make_fifo};

const GUARD: &str = "loopx --format json quota should-run --goal-id g --agent-id a --codex-app";

pub fn record(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2027-03-04T05:06:07Z", "type": kind, "payload": payload})
}

pub fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

pub fn rollout_name(id: &str) -> String {
    format!(".codex/sessions/2027/03/04/rollout-2027-03-04T05-06-07-{id}.jsonl")
}

/// A direct call and its output.
pub fn call(id: &str, command: &str, code: u8, printed: &str) -> [Value; 2] {
    let arguments = json!({"cmd": command}).to_string();
    let output = format!("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{printed}");
    [
        record("response_item", json!({"type": "function_call", "call_id": id, "arguments": arguments})),
        record("response_item", json!({"type": "function_call_output", "call_id": id, "output": output})),
    ]
}

/// A call in code mode, and what its script printed under a recorded `limit`.
fn script(id: &str, source: &str, printed: &[&str], limit: Option<u64>) -> [Value; 2] {
    let items = ["Script completed\nWall time 0.1 seconds\nOutput:\n"].iter().chain(printed);
    let items: Vec<_> = items.map(|text| json!({"type": "input_text", "text": text})).collect();
    let mut output =
        record("response_item", json!({"type": "custom_tool_call_output", "call_id": id, "output": items}));
    output["metadata"] = json!({"fallback_token_limit_override": limit});
    [record("response_item", json!({"type": "custom_tool_call", "call_id": id, "input": source})), output]
}

fn event(kind: &str) -> Value {
    record("event_msg", json!({"type": kind}))
}

pub fn spent(response: &str, input: u64) -> Value {
    let usage =
        json!({"input_tokens": input, "cached_input_tokens": 1, "output_tokens": 7, "reasoning_output_tokens": 2});
    record(
        "token_usage_record",
        json!({"response_id": response, "usage": usage, "thread_token_usage": {"input_tokens": 999}}),
    )
}

/// `text` as Codex's tool cut leaves it, with `kept` bytes at each end.
pub fn cut(text: &str, kept: usize) -> String {
    ctxscope::demo::cut_to(kept / 2, text)
}

fn packet() -> String {
    let filler = "x".repeat(300);
    let contract = json!({"text": filler, "cli_channel": {"next_cli_actions": ["go"]}});
    let packet = json!({"ok": true, "mode": "should-run", "goal_id": "g", "interaction_contract": contract, "middle": 1, "late": filler, "last": 2});
    format!("{packet}\n")
}

fn session() -> Vec<Value> {
    let meta = record("session_meta", json!({"id": "thread-one", "cli_version": "0.162.1"}));
    let failed = r#"{"ok":false,"schema_version":"context_capture_page_v1"}"#;
    [meta, event("task_started"), spent("r1", 100), spent("r1", 100), record("new_kind", json!([1]))]
        .into_iter()
        .chain(call("c1", GUARD, 0, &cut(&packet(), 100)))
        .chain([record("compacted", json!({"latest_token_usage_record": spent("r1", 100)})), spent("r2", 20)])
        .chain(call("c2", "loopx quota context-read --select /x", 1, failed))
        .chain([event("task_complete"), event("thread_settings_applied")])
        .collect()
}

fn usage_of(contents: impl AsRef<[u8]>) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("r.jsonl", contents);
    let ran = sandbox.run(["usage", "r.jsonl", "--json"]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran.json()["sessions"][0].take()
}

fn cuts_of(records: impl IntoIterator<Item = Value>) -> Vec<Value> {
    usage_of(lines([event("task_started")].into_iter().chain(records)))["cuts"].as_array().unwrap().clone()
}

#[test]
fn each_response_is_counted_once() {
    let usage = usage_of(lines(session()));
    assert_eq!(usage["tokens"], json!({"input": 120, "cached_input": 2, "output": 14, "reasoning_output": 4}));
    assert_eq!((&usage["session_id"], &usage["compactions"]), (&json!("thread-one"), &json!(1)));
    assert_eq!((&usage["reader"], &usage["guard_calls"]["inline"]), (&json!({"calls": 1, "failed": 1}), &json!(1)));
}

#[test]
fn the_running_total_serves_only_without_usage_records_and_unknown_is_not_zero() {
    let count = |info: Value| record("event_msg", json!({"type": "token_count", "info": info}));
    let info = json!({"total_token_usage": {"input_tokens": 50}, "last_token_usage": {"input_tokens": 50, "total_tokens": 9}, "model_context_window": 90});
    let usage = usage_of(lines([count(info.clone()), count(info), count(Value::Null)]));
    assert_eq!((&usage["tokens"]["input"], &usage["responses"]), (&json!(50), &Value::Null));
    assert_eq!(usage["occupancy"], json!({"tokens": 9, "window": 90}));
    assert_eq!(usage_of(lines([event("task_started")]))["tokens"], Value::Null);
}

#[test]
fn lost_fields_come_from_the_fullest_copy() {
    let [asked, answered] = call("c", GUARD, 0, &cut(&packet(), 100));
    let item =
        json!({"type": "CommandExecution", "id": "c", "command": ["sh", "-c", GUARD], "aggregated_output": packet()});
    let stored = record("event_msg", json!({"type": "item_completed", "item": item}));
    let lost = |records: &[Value]| cuts_of(records.to_vec())[0]["lost_fields"].clone();

    let whole = lost(&[asked.clone(), stored, answered.clone()]);
    assert_eq!(whole["names"], json!(["interaction_contract", "middle", "late"]));
    assert!(whole["is_complete"] == true && whole["has_next_commands"] == true);
    let alone = lost(&[asked, answered]);
    assert_eq!((&alone["names"], &alone["is_complete"]), (&json!(["interaction_contract"]), &json!(false)));
}

#[test]
fn cuts_are_found_in_scripts_and_wrappers() {
    let kinds =
        |records| cuts_of(records).iter().map(|cut| cut["kind"].as_str().unwrap().to_owned()).collect::<String>();
    let wrapper = json!({"chunk_id": "1", "exit_code": 0, "output": cut(&packet(), 100)}).to_string();
    assert_eq!(kinds(script("c", "", &[&wrapper], Some(12_000))), "visible");
    assert_eq!(kinds(script("c", "", &[&format!("first: {}", cut(&packet(), 100))], Some(12_000))), "visible");
    let half = "y".repeat(300);
    assert_eq!(kinds(script("c", "", &[&half, &half], Some(150))), "inferred");
    assert_eq!(kinds(script("c", "", &[&half, &half], Some(170))), "");
    assert_eq!(kinds(script("c", "", &[&"y".repeat(50_000)], None)), "inferred");
    assert_eq!(kinds(call("c", "cat big", 0, &"y".repeat(50_000))), "");
}

#[test]
fn a_quoted_marker_is_no_cut() {
    let quoted = format!("notes:\n{}", cut(&packet(), 100));
    assert_eq!(cuts_of(call("c", "cat notes", 0, &quoted)), [] as [Value; 0]);
    assert_eq!(cuts_of(script("c", "", &["a …5 tokens truncated… b"], Some(12_000))), [] as [Value; 0]);
}

#[test]
fn other_spellings_of_a_rollout_read_the_same() {
    let text = lines(session());
    let sorted = lines(session().into_iter().map(|mut record| {
        record.sort_all_objects();
        record
    }));
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let loose = format!("\u{feff}{}", text.replace('\n', "\r\n\n  "));
    let indented: String = session().iter().map(|record| format!("{record:#}\n")).collect();
    let packed = zstd::encode_all(text.as_bytes(), 3).unwrap();
    let figures = |usage: Value| ["session_id", "tokens", "guard_calls", "reader"].map(|key| usage[key].clone());
    for variant in [sorted.into(), indented.into(), utf16, loose.into(), packed, text.trim_end().into()] {
        assert_eq!(figures(usage_of(variant)), figures(usage_of(&text)));
    }
}

#[test]
fn broken_and_unfinished_lines_are_reported_and_cost_only_themselves() {
    let message = record("response_item", json!({"type": "message", "text": "hello"})).to_string();
    let joined = format!("{}{message}", &message[..message.len() - 5]);
    let huge = call("c", GUARD, 0, &"z".repeat(17 << 20))[1].to_string();
    let usage = usage_of(format!(
        "{}not json\n{joined}\n{huge}\n{}{{\"timestamp\":",
        lines(session()),
        lines([spent("r3", 1)])
    ));
    let coverage = &usage["coverage"][0];
    assert_eq!((&coverage["broken_lines"], &coverage["first_broken_line"]), (&json!(3), &json!(14)));
    assert_eq!((&coverage["is_unfinished"], &usage["tokens"]["input"]), (&json!(true), &json!(121)));
}

#[test]
fn a_renamed_member_makes_a_rollout_unsupported_and_not_empty() {
    for (member, line) in [("call_id", 6), ("arguments", 6), ("output", 7), ("input_tokens", 3), ("output_tokens", 3)] {
        let sandbox = Sandbox::new();
        let renamed = lines(session()).replace(&format!("\"{member}\":"), "\"renamed\":");
        sandbox.write(format!("home/{}", rollout_name("thread-one")), renamed);
        let ask = |command| sandbox.run(["--home", "home", "--json", command]);

        let problem = format!("has a format that this ctxscope does not know: line {line} has no `{member}`");
        assert_eq!(ask("usage").json()["sessions"][0]["coverage"][0]["problem"], problem);
        let findings = ask("doctor").json()["findings"].take();
        let count = |code| findings.as_array().unwrap().iter().filter(|it| it["code"] == code).count();
        assert_eq!((count("unsupported_format"), count("damaged_file")), (1, 0), "{findings}");
        assert_ne!(ask("verify").code, 0);
    }
}

#[test]
fn a_record_appended_to_half_an_output_or_execution_is_a_broken_line() {
    let in_order = |kind: &str, payload: &str| {
        format!(r#"{{"timestamp":"2027-03-04T05:06:07Z","type":"{kind}","payload":{{{payload}"#)
    };
    let next = in_order("event_msg", r#""type":"task_started"}}"#);
    for half in [
        in_order("response_item", r#""type":"function_call_output","call_id":"other","output":"pla"#),
        in_order("event_msg", r#""type":"item_completed","item":{"type":"CommandExecution","command":"should-run"#),
    ] {
        let [open, _] = call("c", GUARD, 0, "");
        let usage = usage_of(format!("{}{half}{next}\n", lines([event("task_started"), open])));
        assert_eq!(usage["coverage"][0]["first_broken_line"], 3, "{half}");
    }
}

#[test]
fn what_is_no_rollout_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "hello\n");
    for (argument, cause) in
        [("notes.txt", "no record of a Codex"), ("gone.jsonl", "no such file"), ("abc", "abc"), (".", "directory")]
    {
        let ran = sandbox.run(["usage", argument]);
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{argument}: {}", ran.stderr);
    }
}

#[test]
fn a_home_is_listed_by_thread_and_one_bad_rollout_costs_one_row() {
    let sandbox = Sandbox::new();
    sandbox.write(rollout_name("thread-one"), lines(session()));
    sandbox.write(format!("{}.zst", rollout_name("thread-one")), "an older copy");
    sandbox.write(rollout_name("thread-one_reverted"), lines([spent("r2", 20), spent("r9", 5)]));
    let archived = zstd::encode_all(lines([spent("r", 3)]).as_bytes(), 3).unwrap();
    sandbox.write(".codex/archived_sessions/rollout-2027-01-01T00-00-00-thread-two.jsonl.zst", archived);
    make_fifo(sandbox.path(rollout_name("thread-fifo")));

    let listed = sandbox.run(["usage", "--json"]).json();
    let inputs: Vec<_> =
        listed["sessions"].as_array().unwrap().iter().map(|it| it["tokens"]["input"].as_u64()).collect();
    assert_eq!(inputs, [Some(125), Some(3), None]);
    assert!(sandbox.run(["usage", "fifo"]).stdout.contains("is a FIFO"));
    let compared = sandbox.run(["usage", "one", "two"]).stdout;
    assert!(compared.contains("not a saving") && compared.contains("losing its next commands"), "{compared}");
    assert_eq!(sandbox.run(["usage", "thread"]).code, 2);
}

#[test]
fn reading_in_pieces_gives_what_reading_at_once_does_however_damaged() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(rollout_name("thread-one"), "");
    let scanner = || Scanner::new(Places::of_home(&sandbox.path("")), History::off());
    for seed in rounds(100) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut text = lines(session()).into_bytes();
        (0..rng.u8(..3)).for_each(|_| damage(&mut rng, &mut text));
        let (mut file, mut following) = (std::fs::File::create(&path).unwrap(), scanner());
        let mut model = following.load();
        for piece in text.chunks(rng.usize(40..900)) {
            file.write_all(piece).unwrap();
            model = following.refresh([&path]).model;
        }
        assert!(model.all_sessions().eq(scanner().load().all_sessions()), "seed {seed}");
    }
}

#[test]
fn a_thread_keeps_its_tokens_across_an_overflow_and_an_upgrade() {
    let usage = |input: u64, total: u64| json!({"input_tokens": input, "total_tokens": total});
    let count = |total: Value, last: Value| {
        record(
            "event_msg",
            json!({"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": last}}),
        )
    };
    let records = [
        count(usage(10, 10), usage(10, 10)),
        count(usage(30, 30), usage(20, 20)),
        count(usage(30, 30), usage(20, 20)),
        count(usage(0, 900), usage(0, 870)),
        count(usage(5, 905), usage(5, 5)),
        spent("r1", 100),
        count(usage(105, 1005), usage(100, 100)),
    ];
    assert_eq!(usage_of(lines(records))["tokens"]["input"], 135);
}

#[test]
fn a_fork_or_sub_agent_counts_only_its_own_work() {
    let started = |turn: &str| record("event_msg", json!({"type": "task_started", "turn_id": turn}));
    let legacy = json!({"id": "0002", "forked_from_id": "0000"});
    let paginated = json!({"id": "0002", "parent_thread_id": "0000", "subagent_history_start_ordinal": 6});
    for (meta, relation) in [(legacy, "fork"), (paginated, "sub_agent")] {
        let mut records = vec![record("session_meta", meta), started("0001"), spent("theirs", 100)];
        records.extend(call("c", GUARD, 0, &cut(&packet(), 100)));
        records.extend([record("compacted", json!({})), started("0003"), spent("ours", 7)]);
        for (ordinal, record) in records.iter_mut().enumerate() {
            record["ordinal"] = ordinal.into();
        }
        let usage = usage_of(lines(records));
        let own = ["/turns", "/compactions", "/tokens/input", "/guard_calls/inline", "/cuts", "/parent/relation"];
        assert_eq!(json!(own.map(|at| usage.pointer(at))), json!([1, 0, 7, 0, [], relation]));
    }
}

#[test]
fn an_assumed_limit_follows_the_settings_though_the_cache_is_warm() {
    let sandbox = Sandbox::new();
    sandbox.write(rollout_name("thread-one"), lines(script("c", "", &[&"y".repeat(50_000)], None)));
    let cuts = || sandbox.run(["usage", "--json"]).json()["sessions"][0]["cuts"].as_array().unwrap().len();
    assert_eq!((cuts(), cuts()), (1, 1));
    sandbox.write(".codex/config.toml", "tool_output_token_limit = 20000\n");
    assert_eq!(cuts(), 0);
}

/// `[inline calls, offered bytes, unmeasured calls, cut packets]` after these commands have printed these texts.
fn guard_calls_of(commands: &[(&str, &str)]) -> Value {
    let calls = commands.iter().enumerate().flat_map(|(at, (command, text))| call(&format!("c{at}"), command, 0, text));
    let usage = usage_of(lines([event("task_started")].into_iter().chain(calls)));
    let cuts = usage["cuts"].as_array().unwrap().iter().filter(|cut| cut["is_packet"] == true);
    let calls = &usage["guard_calls"];
    json!([calls["inline"], calls["offered_bytes"], calls["unmeasured"], cuts.count()])
}

#[test]
fn a_filtered_packet_has_no_size_and_a_saved_one_is_no_call() {
    let (packet, bytes) = (packet(), packet().len());
    assert_eq!(guard_calls_of(&[(&format!("{GUARD} | tee p"), &packet)]), json!([1, bytes, 0, 0]));
    assert_eq!(guard_calls_of(&[(&format!("{GUARD} | head -c 99"), &packet[..99])]), json!([1, 0, 1, 0]));
    assert_eq!(guard_calls_of(&[("tail -n1 heartbeat.log", &packet)]), json!([0, 0, 0, 0]));
    assert_eq!(guard_calls_of(&[("python3 show.py saved.json", &packet)]), json!([0, 0, 0, 0]));
    assert_eq!(guard_calls_of(&[("./heartbeat.sh --registry .loopx/registry.json", &packet)]), json!([1, bytes, 0, 0]));
}

#[test]
fn a_packet_that_went_to_a_file_is_the_answer_once_it_is_shown() {
    let (packet, saving) = (packet(), format!("{GUARD} > p.out"));
    assert_eq!(guard_calls_of(&[(&saving, ""), ("cat p.out", &packet)]), json!([1, packet.len(), 0, 0]));
    assert_eq!(guard_calls_of(&[(&saving, ""), ("jq -c . p.out", &packet)]), json!([1, 0, 1, 0]));
    assert_eq!(guard_calls_of(&[(&saving, ""), ("cat p.out", &cut(&packet, 100))])[3], 1);
    assert_eq!(
        guard_calls_of(&[(&saving, ""), ("head -c 99 p.out", &packet[..99]), ("cat p.out", &packet)])[1],
        packet.len()
    );
    let of_another = packet.replace(r#""goal_id":"g""#, r#""goal_id":"h""#);
    assert_eq!(guard_calls_of(&[(&saving, ""), ("cat old", &of_another)]), json!([0, 0, 1, 0]));
}

/// A script that runs the guard once, and prints these texts.
fn usage_of_script(packet: &str, printed: &[&str], limit: u64) -> Value {
    let [call, output] =
        script("c", &format!("const r = await tools.exec_command({{cmd: {GUARD:?}}})"), printed, Some(limit));
    let item = json!({"type": "CommandExecution", "command": GUARD, "exit_code": 0, "aggregated_output": packet});
    usage_of(lines([
        event("task_started"),
        call,
        record("event_msg", json!({"type": "item_completed", "item": item})),
        output,
    ]))
}

#[test]
fn a_script_offers_its_packet_once_however_it_prints_it() {
    let packet = packet();
    let (labelled, wrapped) = (format!("guard: {packet}"), json!({"exit_code": 0, "output": packet}).to_string());
    for printed in [&[&packet[..99]][..], &[&packet[..99], &packet], &[&labelled], &[&wrapped]] {
        let calls = &usage_of_script(&packet, printed, 10_000)["guard_calls"];
        assert_eq!(json!([calls["inline"], calls["offered_bytes"]]), json!([1, packet.len()]), "{printed:?}");
    }
    for printed in [labelled, wrapped] {
        assert_eq!(usage_of_script(&packet, &[&printed], 100)["cuts"][0]["is_packet"], true, "{printed}");
    }
}

#[test]
fn a_cut_in_a_wrapped_packet_falls_where_its_escapes_put_it() {
    let (quotes, plain) = ("\"".repeat(300), "x".repeat(300));
    let packet =
        json!({"ok": true, "mode": "should-run", "goal_id": "g", "quotes": quotes, "plain": plain, "kept": plain});
    let packet = format!("{packet}\n");
    let wrapped = json!({"chunk_id": "1", "output": packet}).to_string();
    // The last 400 bytes are sent, which hold all of `kept`.
    let lost = usage_of_script(&packet, &[&wrapped], 212)["cuts"][0]["lost_fields"].take();
    assert_eq!(lost["names"], json!(["quotes", "plain"]));
    assert!(lost.get("hole").is_none());
}
