//! `sessions` and `verify`, and the scanner behind them.

pub mod script;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ctxscope::diagnose;
use ctxscope::history::History;
use ctxscope::loopx::root::Places;
use ctxscope::model::Model;
use ctxscope::scan::Scanner;
use script::Script;
use serde_json::{Value, json};

/// A session of a full response and two deltas, and their captures.
fn healthy() -> (Script, [PathBuf; 3]) {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    let captures = [thread.full(), thread.delta(), thread.delta()];
    (stage, captures)
}

fn column(rows: &Value, key: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// The exit code of `verify`, and `kind status` for each check that did not match.
fn verified(stage: &Script, paths: &[&Path]) -> (i32, Vec<String>) {
    let ran =
        stage.run(&[vec!["verify", "--json"], paths.iter().map(|path| path.to_str().unwrap()).collect()].concat());
    let answer = ran.json();
    let others = answer["checks"].as_array().unwrap().iter().filter(|check| check["status"] != "matches");
    (ran.code, others.map(|check| format!("{} {}", check["kind"], check["status"]).replace('"', "")).collect())
}

#[test]
fn a_session_lists_its_responses_oldest_first() {
    let (stage, captures) = healthy();
    let listed = stage.json("sessions");
    let rows = &listed["sessions"][0]["deliveries"];
    assert_eq!(column(rows, "capture"), captures.clone().map(|capture| json!(capture)));
    assert_eq!(column(rows, "mode"), ["full", "delta", "delta"]);
    assert_eq!(rows[2]["baseline"], rows[1]["recovery"]);
    assert_eq!(listed["unattributed"], json!([]));
    assert_eq!(verified(&stage, &[]), (0, vec![]));
    assert_eq!(stage.run(&["sessions", "nobody"]).code, 2);
}

#[test]
fn a_copied_home_is_read_in_place_of_the_original() {
    let (stage, captures) = healthy();
    let copy = stage.sandbox.path("copy of home");
    std::process::Command::new("cp").arg("-pR").args([&stage.path(""), &copy]).status().unwrap();
    stage.append(captures[0].join("projection.json"), "");
    for arguments in [vec!["--home".as_ref(), copy.as_path()], vec![&copy]] {
        let ran = stage.sandbox.run([Path::new("verify"), "--json".as_ref()].into_iter().chain(arguments));
        assert_eq!(ran.code, 0, "{}", ran.stdout);
        assert!(
            column(&ran.json()["checks"], "path")
                .iter()
                .all(|path| Path::new(path.as_str().unwrap()).starts_with(&copy))
        );
    }
}

#[test]
fn verify_tells_changed_bytes_from_a_changed_value() {
    let (stage, captures) = healthy();
    let view = captures[1].join("projection.json");
    assert_eq!(verified(&stage, &[]).0, 0);
    stage.append(&view, "");
    assert_eq!(verified(&stage, &[]), (1, vec!["recovery differs".into(), "baseline differs".into()]));
    std::fs::write(&view, std::fs::read_to_string(&view).unwrap().replace("Private", "Altered")).unwrap();
    assert_eq!(verified(&stage, &[&captures[2]]).1, ["baseline differs", "delta differs"]);
    assert_eq!(verified(&stage, &[&captures[0].join("projection.json")]), (0, vec![]));
}

#[test]
fn a_pruned_capture_is_no_failure_but_the_next_baseline_is() {
    let (stage, captures) = healthy();
    std::fs::remove_dir_all(&captures[0]).unwrap();
    assert_eq!(verified(&stage, &[]).0, 0);
    assert_eq!(stage.json("sessions")["sessions"][0]["deliveries"][0]["pruned"], true);
    std::fs::remove_dir_all(&captures[2]).unwrap();
    assert_eq!(verified(&stage, &[]).0, 1);
}

#[test]
fn a_damaged_file_costs_one_row() {
    let damages: [fn(&Path); 5] = [
        |path| crate::support::make_fifo(path),
        |path| std::os::unix::fs::symlink("/dev/zero", path).unwrap(),
        |path| std::fs::write(path, "{\"ok\":true,\"goal_id\":\"g").unwrap(),
        |path| std::fs::write(path, "[1]\n").unwrap(),
        |path| std::fs::File::create(path).unwrap().set_len(2 << 30).unwrap(),
    ];
    for damage in damages {
        for name in ["decision.json", "projection.json", "delivery.json", "session.json"] {
            let (stage, captures) = healthy();
            let is_journal = name == "session.json";
            let path = if is_journal { stage.session("s1").directory() } else { captures[1].clone() }.join(name);
            std::fs::remove_file(&path).unwrap();
            damage(&path);
            let session = &stage.json("sessions")["sessions"][0];
            let marked: Vec<_> = column(&session["deliveries"], "problems").iter().map(|it| !it.is_null()).collect();
            assert_eq!(
                (marked, session["problems"] != json!([])),
                (vec![false, !is_journal, false], is_journal),
                "{name}"
            );
            assert_eq!(verified(&stage, &[]).0, 1, "{name}");
        }
    }
}

#[test]
fn a_reference_out_of_the_home_is_never_followed() {
    let (stage, captures) = healthy();
    let secret = stage.sandbox.write("outside/decision-x/projection.json", "{}");
    let delivery = captures[2].join("delivery.json");
    let baseline = captures[1].join("projection.json");
    let text =
        std::fs::read_to_string(&delivery).unwrap().replace(baseline.to_str().unwrap(), secret.to_str().unwrap());
    std::fs::write(&delivery, text).unwrap();
    std::fs::remove_dir_all(stage.path(".codex")).unwrap();
    let answer = stage.json("verify");
    let check = answer["checks"].as_array().unwrap().iter().find(|check| check["path"] == json!(secret)).unwrap();
    assert_eq!((&check["status"], &check["detail"]), (&json!("missing"), &json!("lies outside the inspected home")));
}

#[test]
fn with_nothing_there_it_says_where_it_looked() {
    let sandbox = crate::support::Sandbox::new();
    let ran = sandbox.run(["sessions"]);
    assert!(
        ran.code == 0 && ran.stdout.contains(".codex/loopx") && ran.stdout.contains("ctxscope demo"),
        "{}",
        ran.stdout
    );
    assert_eq!(sandbox.run(["sessions", "--home", "absent"]).code, 2);
    assert_eq!(
        crate::support::finish(sandbox.command().env_remove("HOME").args(["verify", "--captures", "."])).code,
        0
    );
}

#[test]
fn a_refresh_shares_the_rows_it_did_not_touch() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    (0..140).for_each(|_| drop(thread.full()));
    let (mut scanner, mut pictures) = (Scanner::new(Places::of_home(&stage.path("")), History::off()), Vec::new());
    let show = |partial: Arc<Model>| {
        pictures.push(partial.responses().count());
        std::ops::ControlFlow::Continue(())
    };
    let before = scanner.load_gradually(show).unwrap();
    assert_eq!(
        (pictures, before.responses().filter(|row| diagnose::why(&before.step(row)).is_some()).count()),
        (vec![64], 140)
    );

    let update = scanner.refresh([thread.delta(), thread.session.directory(), thread.transcript().to_owned()]);
    let shared = before.responses().zip(update.model.responses()).filter(|(old, new)| Arc::ptr_eq(old, new)).count();
    assert_eq!((shared, update.changed.len()), (139, 2));
    assert!(scanner.rescan().changed.is_empty());
}

#[test]
fn a_watcher_keeps_what_the_journal_forgets() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    let mut scanner = Scanner::new(Places::of_home(&stage.path("")), History::temporary());
    for _ in 0..3 {
        thread.session.epoch += 1;
        let capture = thread.full();
        std::fs::remove_file(thread.transcript()).unwrap();
        scanner.refresh([stage.path(".loopx"), capture]);
    }
    let watched = scanner.rescan().model;
    assert_eq!((watched.sessions[0].witnessed().count(), watched.unattributed.len()), (3, 0));
    assert_eq!(stage.run(&["sessions", "--json", "--no-history"]).json()["unattributed"].as_array().unwrap().len(), 2);
}

#[test]
fn the_history_keeps_attributions_and_pruned_rows_but_no_text() {
    let stage = Script::new();
    let mut thread = stage.thread("s1");
    let mut turn = || {
        thread.session.epoch += 1;
        let capture = thread.full();
        stage.json("verify");
        std::fs::remove_file(thread.transcript()).unwrap();
        capture
    };
    let captures = [turn(), turn(), turn()];
    std::fs::remove_dir_all(&captures[0]).unwrap();
    let rows = &stage.json("sessions")["sessions"][0]["deliveries"];
    assert_eq!(column(rows, "capture"), captures.map(|capture| json!(capture)));
    assert_eq!(column(rows, "cause"), ["cold_start", "epoch_changed", "epoch_changed"]);

    let saved = std::process::Command::new("grep")
        .args(["-rl", "--exclude-dir=home", "Private words", "."])
        .current_dir(stage.sandbox.path(""))
        .output();
    assert_eq!(saved.unwrap().status.code(), Some(1));
}

#[test]
fn capture_files_are_listed_oldest_first() {
    let (stage, captures) = healthy();
    let files = ctxscope::scan::capture_files(Places::of_home(&stage.path(""))).0;
    let decisions: Vec<_> = files.iter().filter(|file| file.ends_with("decision.json")).cloned().collect();
    assert_eq!((files.len(), decisions), (8, captures.map(|capture| capture.join("decision.json")).to_vec()));
}

#[test]
fn a_recorded_file_that_is_missing_from_its_capture_fails() {
    let (stage, captures) = healthy();
    std::fs::remove_file(captures[2].join("decision.json")).unwrap();
    assert_eq!(verified(&stage, &[]), (1, vec!["decision missing".into()]));
}

#[test]
fn a_link_in_place_of_the_captures_doubles_nothing() {
    let (stage, _) = healthy();
    stage.declare_hooks("", ctxscope::hosts::codex::hooks::Verdict::Trusted);
    std::fs::rename(stage.path(".loopx/context-delivery"), stage.path("disk")).unwrap();
    std::os::unix::fs::symlink("../disk", stage.path(".loopx/context-delivery")).unwrap();
    assert_eq!(column(&stage.json("sessions")["sessions"][0]["deliveries"], "mode"), ["full", "delta", "delta"]);
}

#[test]
fn a_session_whose_directory_was_wiped_is_not_healthy() {
    let (stage, _) = healthy();
    for entry in std::fs::read_dir(stage.path(".loopx/context-delivery")).unwrap() {
        std::fs::remove_dir_all(entry.unwrap().path()).unwrap();
    }
    assert_eq!(stage.standing()[0]["code"], "journal_discarded");
    assert!(stage.run(&["verify"]).stdout.starts_with("Nothing is left to check"));
}
