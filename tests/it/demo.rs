//! The demo home, and the stage that other tests build their homes on.

use std::time::Duration;

use ctxscope::demo::{Agent, DemoHome, Goal, Running};
use ctxscope::diagnose;
use ctxscope::diagnose::{Cause, Trigger};
use ctxscope::history::History;
use ctxscope::loopx::preference::Switch;
use ctxscope::model::Mode;
use ctxscope::scan::Scanner;
use serde_json::{Value, json};

use crate::support::Sandbox;

fn hooked(sandbox: &Sandbox) -> (DemoHome, Agent) {
    let stage = DemoHome::new(&sandbox.path("demo")).unwrap();
    stage.install_hooks(Goal::LedgerExport).unwrap();
    let agent = stage.start(Goal::LedgerExport, "codex-main").unwrap();
    (stage, agent)
}

fn read(path: impl AsRef<std::path::Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// For each session, its goal and the cause of each response, or its mode where there is no cause.
fn stories(sandbox: &Sandbox, home: &str) -> Value {
    let listing = sandbox.run(["sessions", "--json", "--home", home]).json();
    assert_eq!(listing["unattributed"], json!([]));
    let story = |session: &Value| {
        let rows = session["deliveries"].as_array().unwrap();
        let words: Vec<_> = rows.iter().map(|row| row["cause"].as_str().or(row["mode"].as_str()).unwrap()).collect();
        let name = if rows[0]["agent_id"] == "claude-day" { &rows[0]["agent_id"] } else { &rows[0]["goal_id"] };
        (name.as_str().unwrap().to_owned(), words.join(" "))
    };
    listing["sessions"].as_array().unwrap().iter().map(story).collect()
}

#[test]
fn the_demo_home_tells_its_stories_wherever_it_is_moved() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(["demo", "--write", "it's a démo"]).code, 0);
    let expected = json!({
        "ledger-export": "cold_start delta delta delta delta delta",
        "search-index": "cold_start delta delta delta epoch_changed delta delta",
        "photo-sync": "cold_start delta baseline_tampered delta",
        "docs-site": "hooks_missing hooks_missing hooks_missing hooks_missing",
        "claude-day": "inline inline inline",
        "invoice-mailer": (["not_activated"; 6].join(" ")),
    });
    assert_eq!(stories(&sandbox, "it's a démo"), expected);

    std::fs::rename(sandbox.path("it's a démo"), sandbox.path("moved")).unwrap();
    assert_eq!(stories(&sandbox, "moved"), expected);
    let checks = sandbox.run(["verify", "--json", "--home", "moved"]).json();
    let failed: Vec<_> = checks["checks"].as_array().unwrap().iter().filter(|it| it["status"] == "differs").collect();
    assert_eq!(failed.len(), 1, "{failed:?}");
}

#[test]
fn a_fleet_has_the_captures_asked_for_and_nothing_wrong() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(["demo", "--write", "fleet", "--sessions", "5", "--turns", "3"]).code, 0);
    let listing = sandbox.run(["sessions", "--json", "--home", "fleet"]).json();
    let counts = listing["sessions"].as_array().unwrap().iter().map(|it| it["deliveries"].as_array().unwrap().len());
    assert_eq!(counts.collect::<Vec<_>>(), [3; 5]);
    for command in ["verify", "doctor"] {
        let ran = sandbox.run([command, "--home", "fleet"]);
        assert_eq!(ran.code, 0, "{}", ran.stdout);
    }
}

#[test]
fn it_refuses_to_write_over_anything_or_past_its_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("taken/notes", "mine");
    let refusals: [(&[&str], &str); 5] = [
        (&["--write", "taken"], "not empty"),
        (&["--write", "taken/notes"], "cannot create"),
        (&["--write", "new", "--sessions", "0"], "--sessions"),
        (&["--write", "new", "--sessions", "4000000000", "--turns", "4000000000"], "limit"),
        (&[], "--write"),
    ];
    for (arguments, words) in refusals {
        let ran = sandbox.run([&["demo"], arguments].concat());
        assert!(ran.code == 2 && ran.stderr.contains(words), "{arguments:?}: {}", ran.stderr);
    }
    assert_eq!(std::fs::read_dir(sandbox.path("taken")).unwrap().count(), 1);
    assert!(!sandbox.path("new").exists());
}

#[test]
fn each_step_leaves_the_evidence_of_its_own_cause() {
    let sandbox = Sandbox::new();
    let (stage, mut agent) = hooked(&sandbox);
    agent.respond().unwrap();
    for step in [Agent::compact, Agent::interrupt, Agent::fail_read, Agent::tamper] {
        step(&mut agent).unwrap();
        agent.respond().unwrap();
    }
    agent.respond_with(|packet| packet["quota"]["compute"] = json!(0.5)).unwrap();

    let model = Scanner::new(stage.places(), History::off()).load();
    let causes = model
        .responses()
        .map(|row| diagnose::why(&model.step(row)).unwrap())
        .map(|why| (why.cause.unwrap(), why.trigger));
    let expected = [
        (Cause::ColdStart, None),
        (Cause::EpochChanged, Some(Trigger::Compaction)),
        (Cause::EpochChanged, Some(Trigger::Interrupt)),
        (Cause::EpochChanged, Some(Trigger::FailedRead)),
        (Cause::BaselineTampered, None),
        (Cause::NumericGuard, None),
    ];
    assert_eq!(causes.collect::<Vec<_>>(), expected);
}

#[test]
fn the_agent_obeys_the_saved_preference() {
    let sandbox = Sandbox::new();
    let stage = DemoHome::new(&sandbox.path("demo")).unwrap();
    stage.install_hooks(Goal::LedgerExport).unwrap();
    let mut agent = stage.ago(Duration::from_hours(1)).start(Goal::LedgerExport, "codex-main").unwrap();
    agent.respond().unwrap();
    agent.catch_up();
    stage.save_preference(Switch::Off).unwrap();
    assert_eq!(agent.respond().unwrap().mode, Mode::Inline);
    assert_eq!(stories(&sandbox, "demo")["ledger-export"], "cold_start preference_off");

    let set = |words: &[&str]| sandbox.run([&["pref", "set", "--yes", "--home", "demo"], words].concat()).code;
    assert_eq!(set(&["on", "--delta", "off"]), 0);
    assert_eq!([(); 2].map(|()| agent.respond().unwrap().mode), [Mode::Full; 2]);
    assert!(stories(&sandbox, "demo")["ledger-export"].as_str().unwrap().ends_with("delta_off delta_off"));

    stage.save_preference(Switch::On).unwrap();
    assert_eq!([(); 2].map(|()| agent.respond().unwrap().mode), [Mode::Full, Mode::Delta]);
}

#[test]
fn neither_a_backup_of_a_capture_nor_a_healed_preference_raises_an_alarm() {
    let sandbox = Sandbox::new();
    let stage = DemoHome::new(&sandbox.path("demo")).unwrap();
    stage.install_hooks(Goal::LedgerExport).unwrap();
    let mut agent = stage.start(Goal::LedgerExport, "codex-main").unwrap();
    let capture = agent.respond().unwrap().capture.unwrap();
    let copied = std::process::Command::new("cp").arg("-Rp").arg(&capture).arg(capture.with_extension("bak")).status();
    assert!(copied.unwrap().success());
    sandbox.write("demo/.loopx/context-delivery/context-map.json", "{}");
    stage.save_preference(Switch::Off).unwrap();
    assert_eq!([(); 2].map(|()| agent.respond().unwrap().mode), [Mode::Inline; 2]);
    stage.save_preference(Switch::On).unwrap();
    agent.compact().unwrap();
    agent.respond().unwrap();
    assert_eq!(stories(&sandbox, "demo")["ledger-export"], "cold_start preference_off preference_off epoch_changed");
    let listing = sandbox.run(["sessions", "--json", "--home", "demo"]).json();
    assert_eq!(listing["sessions"][0]["deliveries"][1]["confidence"], "recorded");
    let doctor = sandbox.run(["doctor", "--home", "demo"]);
    assert_eq!(doctor.code, 0, "{}", doctor.stdout);
}

#[test]
fn the_preference_of_a_past_response_is_known_only_where_the_receipts_have_no_gap() {
    let sandbox = Sandbox::new();
    let stage = DemoHome::new(&sandbox.path("demo")).unwrap();
    let mut agent = stage.start(Goal::LedgerExport, "codex-main").unwrap();
    let pref =
        |words: &[&str]| assert_eq!(sandbox.run([&["--home", "demo", "pref"], words, &["--yes"]].concat()).code, 0);
    let verdicts = || {
        let listing = sandbox.run(["sessions", "--json", "--home", "demo"]).json();
        let rows = listing["sessions"][0]["deliveries"].as_array().unwrap();
        rows.iter().map(|row| format!("{} {}", row["cause"], row["confidence"]).replace('"', "")).collect::<Vec<_>>()
    };
    let configuration = sandbox.path("demo/.loopx/machine/configuration.json");
    stage.save_preference(Switch::Off).unwrap();
    let off = std::fs::read(&configuration).unwrap();
    agent.respond().unwrap();
    pref(&["remove"]);
    assert_eq!(verdicts(), ["preference_off recorded"]);

    stage.save_preference(Switch::On).unwrap();
    std::fs::write(&configuration, &off).unwrap();
    agent.respond().unwrap();
    let later = std::time::SystemTime::now() + Duration::from_secs(5);
    std::fs::File::open(&configuration).unwrap().set_modified(later).unwrap();
    assert_eq!(verdicts(), ["preference_off recorded", "preference_off inferred"]);
}

#[test]
fn an_option_takes_a_value_that_is_also_a_command() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(["demo", "--write", "demo"]).code, 0);
    for words in [&["--home", "demo"][..], &["--home", "demo", "sessions"], &["sessions", "--home", "demo"]] {
        assert!(sandbox.run(words).stdout.contains("codex-main"), "{words:?}");
    }
}

#[test]
fn turning_delivery_off_is_no_cause_of_what_came_before_and_on_names_only_threads_that_began_meanwhile() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(["demo", "--write", "demo"]).code, 0);
    let set = |words: &[&str]| sandbox.run([&["--home", "demo", "pref", "set"], words].concat()).stdout;
    let before = stories(&sandbox, "demo");
    assert!(set(&["off", "--yes"]).contains("no session gets deltas by default"));
    assert_eq!(stories(&sandbox, "demo"), before);
    let findings = sandbox.run(["--home", "demo", "--json", "doctor"]).json();
    let off = findings["findings"].as_array().unwrap().iter().filter(|it| it["code"] == "preference_off");
    assert_eq!(off.map(|it| it["session_id"].is_null()).collect::<Vec<_>>(), [true]);
    let preview = set(&["on"]);
    assert!(preview.contains("first response is full") && !preview.contains("resume"), "{preview}");
}

#[test]
fn a_view_is_of_a_real_size_and_its_references_lead_somewhere() {
    let sandbox = Sandbox::new();
    let capture = hooked(&sandbox).1.respond().unwrap().capture.unwrap();
    let file = capture.join("required-context.json");
    assert!((45_000..60_000).contains(&file.metadata().unwrap().len()));

    let view = read(file);
    let projection = read(view["context_details"]["path"].as_str().unwrap());
    let outcome = &view["planning_horizon"]["core_goal"]["acceptance_contract"]["outcome_requirements"]["outcomes"][1];
    let original = projection.pointer(outcome["supporting_material_pointer"].as_str().unwrap()).unwrap();
    assert!(outcome.get("sources").is_none() && original["sources"].is_array() && original["id"] == outcome["id"]);
    let shared = view["agent_todo_summary"]["first_open_items"][0]["context_ref"].as_str().unwrap();
    assert_eq!(view.pointer(shared), Some(&view["selected_todo"]));
}

#[test]
fn a_running_demo_leaves_nothing_behind() {
    let demo = Running::start().unwrap();
    let root = demo.places().root().unwrap().path.clone();
    assert!(root.join("context-delivery").is_dir() && demo.history().path().is_none());
    drop(demo);
    assert!(!root.parent().unwrap().exists());
}
