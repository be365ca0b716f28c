//! What goes wrong around a watcher.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use ctxscope::demo::Goal;
use ctxscope::history::History;
use serde_json::Value;

use super::{Machine, Recorder, distinct, furnish, publish};
use crate::support::Sandbox;

const HISTORY: &str = if cfg!(target_os = "macos") {
    "Library/Application Support/ctxscope/history.sqlite"
} else {
    ".local/share/ctxscope/history.sqlite"
};

pub fn recorded(machine: &Machine) -> Vec<Value> {
    let history = History::at(machine.sandbox.path(HISTORY));
    let events = ctxscope::live::recorded(&history, &machine.stage.places(), usize::MAX);
    assert_eq!(history.trouble(), None);
    events.iter().map(|event| serde_json::to_value(event).unwrap()).collect()
}

fn signal(watch: &Recorder, name: &str) {
    assert!(Command::new("kill").arg(name).arg(watch.process_id().to_string()).status().unwrap().success());
}

#[test]
fn a_kill_loses_no_event_that_was_printed() {
    let machine = Machine::new();
    let mut watch = Recorder::start(&mut machine.command());
    let mut agent = machine.agent();
    std::thread::scope(|scope| {
        scope.spawn(|| (0..20).for_each(|_| drop(agent.respond().unwrap())));
        (0..5).for_each(|_| drop(watch.next("delivery")));
        watch.kill();
    });
    let recorded = recorded(&machine);
    for printed in &watch.events {
        // The history keeps no Todo's title.
        let text = printed["text"].as_str().unwrap().replace(&format!(" on {}", printed["todo_title"]), "");
        assert!(recorded.iter().any(|it| it["at"] == printed["at"] && it["text"] == text), "{printed}");
    }
}

#[test]
fn a_root_may_appear_and_be_made_again() {
    let sandbox = Sandbox::new();
    let home = sandbox.path("operator");
    std::fs::create_dir(&home).unwrap();
    let mut watch = Recorder::start(sandbox.command().arg("--home").arg(&home));
    assert!(watch.events[0]["text"].as_str().unwrap().contains("waiting"));
    for _ in 0..2 {
        let mut agent = furnish(&sandbox).start(Goal::LedgerExport, "codex-main").unwrap();
        for mode in ["full", "delta"] {
            agent.respond().unwrap();
            assert_eq!(watch.next("delivery")["mode"], mode);
        }
        std::fs::remove_dir_all(&home).unwrap();
        watch.next("root_changed");
    }
    assert_eq!(watch.settle().deliveries().count(), 4, "{:#?}", watch.events);
}

#[test]
fn a_named_root_is_waited_for() {
    let sandbox = Sandbox::new();
    let mut watch = Recorder::start(sandbox.command().arg("--runtime-root").arg(sandbox.path("operator/.loopx")));
    furnish(&sandbox).start(Goal::LedgerExport, "codex-main").unwrap().respond().unwrap();
    assert_eq!(watch.next("delivery")["mode"], "full");
}

#[test]
fn removing_the_root_does_not_retell_what_transcripts_remember() {
    let machine = Machine::new();
    machine.agent().respond().unwrap();
    let mut watch = Recorder::start(&mut machine.command());
    std::fs::remove_dir_all(machine.stage.home().join(".loopx")).unwrap();
    watch.next("root_changed");
    assert_eq!(watch.settle().deliveries().count(), 0, "{:#?}", watch.events);
}

#[test]
fn a_flood_that_overflows_the_queue_hides_nothing() {
    let machine = Machine::new();
    let mut agent = machine.agent();
    let mut watch = Recorder::start(&mut machine.command());
    signal(&watch, "-STOP");
    let noise = machine.captures().join("noise");
    for _ in 0..10_000 {
        std::fs::write(&noise, "").and_then(|()| std::fs::remove_file(&noise)).unwrap();
    }
    machine.write_captures(0..3);
    let mut latecomer = machine.agent();
    signal(&watch, "-CONT");
    watch.next("session_started");
    [&mut agent, &mut latecomer].into_iter().for_each(|agent| drop(agent.respond().unwrap()));
    (0..5).for_each(|_| drop(watch.next("delivery")));
    assert_eq!((watch.settle().deliveries().count(), distinct(&watch)), (5, 5));
}

#[test]
fn a_damaged_journal_is_told_and_watching_goes_on() {
    let machine = Machine::new();
    let agent = machine.agent();
    let mut watch = Recorder::start(&mut machine.command());
    publish(&machine.journal(&agent), "{\"session_id\":");
    assert_eq!(watch.next("journal_damaged")["session_id"], agent.session_id());
    machine.agent().respond().unwrap();
    assert_eq!(watch.next("delivery")["mode"], "full");
}

#[test]
fn an_unsafe_journal_still_starts_its_session() {
    let machine = Machine::new();
    let (journal, aside) = (machine.journal(&machine.agent()), machine.sandbox.path("aside"));
    std::fs::rename(&journal, &aside).unwrap();
    std::fs::set_permissions(&aside, PermissionsExt::from_mode(0o644)).unwrap();
    let mut watch = Recorder::start(&mut machine.command());
    std::fs::rename(&aside, &journal).unwrap();
    watch.next("journal_damaged");
    assert_eq!(watch.kinds(), ["ready", "session_started", "journal_damaged"]);
}

#[test]
fn a_corrupt_history_is_reported_and_left_alone() {
    let machine = Machine::new();
    let rubbish = "not a database\n".repeat(100);
    let history = machine.sandbox.write(HISTORY, &rubbish);
    let mut watch = Recorder::start(&mut machine.command());
    machine.agent().respond().unwrap();
    watch.next("delivery");
    assert!(watch.kill().contains("without history"));
    assert_eq!(std::fs::read_to_string(history).unwrap(), rubbish);
}

#[test]
fn a_root_behind_a_symbolic_link_is_watched() {
    let machine = Machine::new();
    let (root, elsewhere) = (machine.stage.home().join(".loopx"), machine.sandbox.path("elsewhere"));
    std::fs::rename(&root, &elsewhere).unwrap();
    std::os::unix::fs::symlink(&elsewhere, &root).unwrap();
    let mut watch = Recorder::start(&mut machine.command());
    machine.agent().respond().unwrap();
    watch.next("delivery");
    assert_eq!(watch.settle().deliveries().count(), 1);
}
