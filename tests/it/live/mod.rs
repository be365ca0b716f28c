//! `watch` and the Live screen, on a home that changes under them.

mod faults;
pub mod recorder;
mod screen;
mod turns;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use ctxscope::demo::{Agent, DemoHome, Goal};
use ctxscope::loopx::journal::{JOURNAL, directory_digest};
use ctxscope::loopx::preference::Switch;
use recorder::Recorder;
use serde_json::{Value, json};

use crate::support::{Sandbox, finish};

/// A home with hooks and deltas, apart from the one that holds the history.
struct Machine {
    sandbox: Sandbox,
    stage: DemoHome,
}

impl Machine {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let stage = furnish(&sandbox);
        Self { sandbox, stage }
    }

    fn command(&self) -> Command {
        let mut command = self.sandbox.command();
        command.arg("--home").arg(self.stage.home());
        command
    }

    /// Like [`command`](Self::command), but it sees no transcripts.
    fn blind(&self) -> Command {
        std::fs::create_dir_all(self.sandbox.path("no-codex")).unwrap();
        let mut command = self.command();
        command.arg("--codex-home").arg(self.sandbox.path("no-codex"));
        command
    }

    fn agent(&self) -> Agent {
        self.stage.start(Goal::LedgerExport, "codex-main").unwrap()
    }

    fn captures(&self) -> PathBuf {
        self.stage.home().join(".loopx/context-delivery")
    }

    fn journal(&self, agent: &Agent) -> PathBuf {
        self.captures().join(directory_digest(agent.session_id()).hex()).join(JOURNAL)
    }

    /// Captures that no journal names, each of a turn of its own.
    fn write_captures(&self, numbers: std::ops::Range<usize>) {
        for number in numbers {
            let directory = self.captures().join(format!("decision-{number:08}"));
            std::fs::create_dir_all(&directory).unwrap();
            let packet =
                json!({"ok": true, "goal_id": "g", "agent_id": "a", "turn_instance_id": format!("t-{number}")});
            for name in ["decision.json", "projection.json", "required-context.json"] {
                publish(&directory.join(name), packet.to_string());
            }
        }
    }
}

fn furnish(sandbox: &Sandbox) -> DemoHome {
    let stage = DemoHome::new(&sandbox.path("operator")).unwrap();
    stage.install_hooks(Goal::LedgerExport).unwrap();
    stage.save_preference(Switch::On).unwrap();
    stage
}

fn publish(path: &Path, contents: impl AsRef<[u8]>) {
    let draft = tempfile::Builder::new().prefix(".decision-").tempfile_in(path.parent().unwrap()).unwrap();
    std::fs::write(&draft, contents).unwrap();
    draft.persist(path).unwrap();
}

fn distinct(recorder: &Recorder) -> usize {
    recorder.deliveries().map(|event| event["capture"].as_str().unwrap()).collect::<BTreeSet<_>>().len()
}

fn tells_a_session(arguments: &[&str]) -> String {
    let machine = Machine::new();
    let mut watch = Recorder::start(machine.command().args(arguments));
    let mut agent = machine.agent();
    assert_eq!(watch.next("session_started")["session_id"], agent.session_id());
    for mode in ["full", "delta"] {
        let capture = agent.respond().unwrap().capture;
        let event = watch.next("delivery");
        assert_eq!((&event["mode"], &event["capture"]), (&json!(mode), &json!(capture)));
        assert_eq!(event["session_id"], agent.session_id());
        assert_eq!(event["journal"]["after"]["pending"]["path"], event["sent"]["path"]);
    }
    agent.compact().unwrap();
    let journal = &watch.next("reset")["journal"];
    assert_ne!(journal["before"]["context_epoch"], journal["after"]["context_epoch"]);
    agent.respond().unwrap();
    assert_eq!(watch.next("delivery")["cause"], "epoch_changed");
    std::fs::remove_file(machine.journal(&agent)).unwrap();
    assert_eq!(watch.next("journal_discarded")["session_id"], agent.session_id());
    machine.stage.save_preference(Switch::Off).unwrap();
    watch.next("preference_changed");
    agent.respond().unwrap();
    assert_eq!(watch.next("delivery")["mode"], "inline");
    // These come from other files than the responses and resets, so either may be told first.
    let mut kinds = watch.settle().kinds();
    for (kind, count) in [("turn_ended", 4), ("requirements_compacted", 1)] {
        assert_eq!(kinds.extract_if(.., |it| *it == kind).count(), count, "{kind}");
    }
    assert_eq!(
        kinds.join(" "),
        "ready session_started delivery delivery reset delivery journal_discarded preference_changed delivery"
    );
    watch.kill()
}

#[test]
fn each_change_is_told_once() {
    assert_eq!(tells_a_session(&[]), "");
}

#[test]
fn polling_tells_the_same_and_says_so() {
    assert!(tells_a_session(&["--poll"]).contains("polling"));
}

#[test]
fn a_response_is_not_told_before_the_journals_last_write() {
    let machine = Machine::new();
    let mut agent = machine.agent();
    agent.respond().unwrap();
    let journal = machine.journal(&agent);
    let earlier = std::fs::read(&journal).unwrap();
    let capture = agent.respond().unwrap().capture.unwrap();
    let (last, aside) = (std::fs::read(&journal).unwrap(), machine.sandbox.path("aside"));
    let mut undecided: Value = serde_json::from_slice(&last).unwrap();
    for key in ["path", "sha256", "total_bytes"] {
        undecided["pending"][key] = undecided["recovery"][key].clone();
    }
    std::fs::rename(&capture, &aside).unwrap();
    std::fs::rename(aside.join("delivery.json"), machine.sandbox.path("delivery.json")).unwrap();
    publish(&journal, earlier);

    let mut watch = Recorder::start(&mut machine.blind());
    std::fs::rename(&aside, &capture).unwrap();
    publish(&journal, undecided.to_string());
    assert_eq!(watch.settle().kinds(), ["ready"]);
    std::fs::rename(machine.sandbox.path("delivery.json"), capture.join("delivery.json")).unwrap();
    publish(&journal, last);
    assert_eq!(watch.next("delivery")["mode"], "delta");
}

#[test]
fn a_burst_is_seen_whole_and_nothing_twice() {
    let machine = Machine::new();
    let mut watch = Recorder::start(&mut machine.command());
    machine.write_captures(0..1000);
    (0..1000).for_each(|_| assert_eq!(watch.next("delivery")["mode"], "full"));
    assert_eq!((watch.settle().deliveries().count(), distinct(&watch)), (1000, 1000));
}

#[test]
fn an_all_full_session_stays_attributed_after_a_restart_and_pruning() {
    let machine = Machine::new();
    let mut watch = Recorder::start(&mut machine.blind());
    let mut agent = machine.agent();
    let turn = |_| {
        agent.compact().unwrap();
        let capture = agent.respond().unwrap().capture.unwrap();
        watch.next("delivery");
        capture
    };
    let captures: Vec<_> = (0..4).map(turn).collect();
    watch.kill();
    let attributed = |flags: &[&str]| {
        let listed = finish(machine.blind().args(["sessions", "--json"]).args(flags)).json();
        listed["sessions"][0]["deliveries"].as_array().unwrap().len()
    };
    assert_eq!((attributed(&[]), attributed(&["--no-history"])), (4, 1));
    captures[..3].iter().for_each(|capture| std::fs::remove_dir_all(capture).unwrap());
    assert_eq!(attributed(&[]), 4);
}

#[test]
fn two_watchers_print_every_event_and_record_it_once() {
    let machine = Machine::new();
    let mut watchers = [(); 2].map(|()| Recorder::start(&mut machine.command()));
    machine.agent().respond().unwrap();
    watchers.iter_mut().for_each(|watch| drop(watch.next("delivery")));
    assert_eq!(faults::recorded(&machine).iter().filter(|event| event["event"] == "delivery").count(), 1);
}
