//! The rules, on a model that is joined in memory from transcripts alone.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::findings;
use crate::config::Acceptance;
use crate::home::Home;
use crate::hosts::{Host, Interest, Parser, Thread, Transcript};
use crate::lines::{Lines, Position};
use crate::loopx::calls::{Calls, NEEDLES};
use crate::model::{Facts, Join, Machine, Model, SessionTranscript};

const GUARD: &str = "loopx --format json quota should-run --goal-id g --agent-id a";

/// A guard call: its second, its flags, and what it printed.
type Call = (i64, String, Value);

fn packet(second: i64, flags: &str, mut printed: Value) -> Call {
    (printed["mode"], printed["goal_id"]) = ("should-run".into(), "g".into());
    printed["heartbeat_receipt"] = json!({"turn_instance_id": format!("t{second}")});
    (second, format!("--turn-instance-id t{second} {flags}"), printed)
}

fn inline(second: i64, flags: &str) -> Call {
    packet(second, flags, json!({"ok": true}))
}

fn refusal(second: i64) -> Call {
    packet(second, "--codex-app", json!({"ok": false, "projection_envelope": {"observed_at": at(second)}}))
}

fn query(second: i64) -> Call {
    (second, String::new(), json!({"ok": true, "mode": "should-run", "goal_id": "g"}))
}

/// A full response that names no session.
fn unbound(second: i64, flags: &str) -> Call {
    let (path, digest) = (format!("/r/context-delivery/decision-{second}/delivery.json"), "0".repeat(64));
    let printed = json!({"ok": true, "mode": "full", "path": path, "sha256": digest, "capture_sha256": digest});
    (second, format!("--turn-instance-id t{second} {flags}"), printed)
}

fn bound(second: i64, session: &str) -> Call {
    let (_, flags, mut printed) = unbound(second, "--codex-app");
    printed["path"] = format!("/r/context-delivery/decision-{second}/projection.json").into();
    printed["target"] = json!({
        "projection_version": "context_delivery_v1", "surface": "quota_packet", "goal_id": "g", "agent_id": "a",
        "session_id": session, "context_epoch": "e".repeat(32), "capture_id": "0".repeat(64),
        "context_digest": format!("sha256:{}", "1".repeat(64)),
    });
    (second, flags, printed)
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_780_000_000 + second * 60).unwrap()
}

fn transcript(id: &str, calls: &[Call]) -> Arc<SessionTranscript> {
    let mut text = String::new();
    for (second, flags, printed) in calls {
        let arguments = json!({"cmd": format!("{GUARD} {flags}")}).to_string();
        let output = format!("Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 0\nOutput:\n{printed}\n");
        for payload in [
            json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": "c"}),
            json!({"type": "function_call_output", "call_id": "c", "output": output}),
        ] {
            text += &format!("{}\n", json!({"timestamp": at(*second), "type": "response_item", "payload": payload}));
        }
    }
    let (mut parser, mut content) = (Parser::new(Host::Codex), Transcript::new(Host::Codex));
    let (mut calls, interest) = (Calls::default(), Interest::in_outputs_with(&NEEDLES));
    let mut lines = Lines::new(text.as_bytes(), Position::default());
    while let Some(line) = lines.next_line().unwrap() {
        for output in parser.read(&line, &interest, &mut content) {
            calls.add(&output, &content, &Home::default());
        }
    }
    let (path, name) = (Path::new(id).into(), id.into());
    Arc::new(SessionTranscript {
        path,
        name,
        session_id: id.into(),
        content,
        calls,
        problem: None,
        is_unfinished: false,
        thread: Thread::Main,
    })
}

fn model(sessions: &[(&str, &[Call])], accepted: &[Acceptance]) -> Model {
    let machine = Arc::new(Machine {
        has_native_directory: true,
        accepted: accepted.iter().map(|it| (None, it.clone())).collect(),
        ..Machine::default()
    });
    let (mut facts, mut join) = (Facts::default(), Join::default());
    for (id, calls) in sessions {
        facts.replace_transcript(None, Some(&transcript(id, calls)));
    }
    join.update(&mut facts, &machine);
    let drafts = join.take_drafts();
    join.publish(drafts, &mut facts, machine)
}

fn standing(sessions: &[(&str, &[Call])]) -> Vec<String> {
    let all = findings(&model(sessions, &[]), Timestamp::MAX);
    all.into_iter().filter(|finding| finding.is_standing()).map(|finding| finding.title).collect()
}

#[test]
fn a_query_neither_stands_nor_hides_what_does() {
    assert!(standing(&[("s", &[bound(1, "s"), query(2), query(3)])]).is_empty());
    assert_eq!(standing(&[("s", &[unbound(1, "-A"), query(2), query(3)])]), ["hooks missing"]);
}

#[test]
fn delivery_turned_off_stands_unless_the_turn_had_its_response() {
    let (_, flags, printed) = inline(1, "--context-delivery off");
    assert!(standing(&[("s", &[bound(1, "s"), (2, flags, printed)])]).is_empty());
    let next_turn = inline(2, "--context-delivery off");
    assert_eq!(standing(&[("s", &[bound(1, "s"), next_turn])]), ["delivery not used (flag)"]);
}

#[test]
fn a_refusal_stands_once_it_repeats() {
    assert!(standing(&[("s", &[bound(1, "s"), refusal(2)])]).is_empty());
    assert_eq!(standing(&[("s", &[bound(1, "s"), refusal(2), refusal(3)])]), ["turn refused"]);
}

#[test]
fn a_healthy_session_clears_only_those_that_ended_before_it() {
    let sick = [unbound(1, "-A"), unbound(3, "-A")];
    assert!(standing(&[("sick", &sick), ("sound", &[bound(4, "sound"), refusal(5)])]).is_empty());
    assert_eq!(standing(&[("sick", &sick), ("sound", &[bound(2, "sound")])]), ["hooks missing"]);
    assert_eq!(standing(&[("sick", &sick), ("asking", &[query(4)])]), ["hooks missing"]);
}

#[test]
fn the_command_for_hooks_has_the_host_goal_and_agent() {
    for host in ["--codex-app", "--runtime-profile codex_app_ssh_goal"] {
        let all = findings(&model(&[("s", &[unbound(1, host)])], &[]), Timestamp::MAX);
        let expected = format!("loopx --format json quota context-config {host} --goal-id g --agent-id a");
        assert_eq!(all[0].fix.commands, [expected]);
    }
}

#[test]
fn an_acceptance_counts_for_its_own_agent_alone() {
    for (agent, is_accepted) in [(None, true), (Some("a"), true), (Some("b"), false)] {
        let (code, agent) = ("hooks_missing".into(), agent.map(String::from));
        let acceptance = Acceptance { code, root: "/r".into(), goal: None, agent };
        let all = findings(&model(&[("s", &[unbound(1, "-A")])], &[acceptance]), Timestamp::MAX);
        assert_eq!((all[0].is_accepted, all[0].is_standing()), (is_accepted, !is_accepted));
    }
}
