//! Replays the runtime homes under `watch`, in LoopX's write order.

#[path = "../it/live/recorder.rs"]
mod recorder;

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use recorder::Recorder;
use serde_json::{Value, json};

use crate::support::{Sandbox, finish};
use crate::{fixture_json, unpack};

const RECORDED_HOME: &str = "/home/operator";

/// Long enough for the watcher to see most of the states between two writes.
const STEP: Duration = Duration::from_millis(10);

/// A home whose captures, journals, receipts and transcripts have been set aside.
struct Replay {
    sandbox: Sandbox,
    home: PathBuf,
    expected: Value,
    /// Each session's journal as it stands.
    journals: Value,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn private_directory(path: &Path) {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path).unwrap();
}

fn publish(path: &Path, contents: impl AsRef<[u8]>) {
    private_directory(path.parent().unwrap());
    let draft = tempfile::Builder::new().prefix(".decision-").tempfile_in(path.parent().unwrap()).unwrap();
    std::fs::write(&draft, contents).unwrap();
    draft.persist(path).unwrap();
    std::thread::sleep(STEP);
}

fn recorded(file: &Value) -> Value {
    json!({"path": format!("{RECORDED_HOME}/{}", text(&file["path"])), "sha256": file["sha256"], "total_bytes": file["bytes"]})
}

impl Replay {
    fn new(name: &str, expected: Value) -> Self {
        let sandbox = unpack(&format!("runtime/{name}.tar.gz"));
        let home = sandbox.path("home/operator");
        for part in [".loopx/context-delivery", ".loopx/goals", ".codex/sessions"] {
            let aside = sandbox.path("aside").join(part);
            private_directory(aside.parent().unwrap());
            std::fs::rename(home.join(part), aside).unwrap();
        }
        Self { sandbox, home, expected, journals: json!({}) }
    }

    fn aside(&self, part: &str) -> PathBuf {
        self.sandbox.path("aside").join(part)
    }

    fn command(&self) -> std::process::Command {
        let mut command = self.sandbox.command();
        command.arg("--home").arg(&self.home);
        command
    }

    fn edit_journal(&mut self, delivery: &Value, edit: impl FnOnce(&mut Value)) {
        let id = &delivery["session_id"];
        let Some(epoch) = delivery["context_epoch"].as_str() else { return };
        let session = self.expected["sessions"].as_array().unwrap().iter().find(|it| it["session_id"] == *id).unwrap();
        let journal = &mut self.journals[text(id)];
        if journal["context_epoch"] != epoch {
            let kept = journal.get("recovery").cloned();
            *journal = json!({"session_id": id, "cwd": session["cwd"], "context_epoch": epoch});
            kept.into_iter().for_each(|recovery| journal["recovery"] = recovery);
        }
        edit(journal);
        publish(&self.home.join(text(&session["directory"])).join("session.json"), journal.to_string());
    }

    fn restore(&self, delivery: &Value, name: &str) {
        let Some(file) = delivery["capture"].as_str().map(|capture| format!("{capture}/{name}")) else { return };
        if let Ok(contents) = std::fs::read(self.aside(&file)) {
            publish(&self.home.join(file), contents);
        }
    }

    fn log_receipt(&self, delivery: &Value) {
        let log = format!(".loopx/goals/{}/rollout-event-log.jsonl", text(&delivery["goal_id"]));
        let lines = std::fs::read_to_string(self.aside(&log)).unwrap();
        private_directory(self.home.join(&log).parent().unwrap());
        let mut file = std::fs::File::options().append(true).create(true).open(self.home.join(log)).unwrap();
        let turn = delivery["turn_instance_id"].to_string();
        lines
            .split_inclusive('\n')
            .filter(|line| line.contains(&turn))
            .for_each(|it| file.write_all(it.as_bytes()).unwrap());
    }

    fn respond(&mut self, delivery: &Value) {
        self.edit_journal(delivery, |_| {});
        self.log_receipt(delivery);
        self.restore(delivery, "decision.json");
        self.restore(delivery, "projection.json");
        if delivery["context_epoch"].is_null() {
            return ["required-context.json", "delivery.json"].iter().for_each(|name| self.restore(delivery, name));
        }
        let view = recorded(&delivery["recovery"]);
        let mut target = json!({"projection_version": "context_delivery_v1", "capture_id": delivery["capture_sha256"]});
        for key in ["surface", "goal_id", "agent_id", "session_id", "context_epoch", "context_digest"] {
            target[key] = delivery[key].clone();
        }
        let pending = |mut file: Value, ancestry: &Value| {
            (file["target"], file["ancestry"]) = (target.clone(), ancestry.clone());
            file
        };
        self.edit_journal(delivery, |journal| journal["recovery"] = view.clone());
        self.restore(delivery, "required-context.json");
        self.edit_journal(delivery, |journal| {
            journal["recovery"]["target"] = target.clone();
            journal["pending"] = pending(view.clone(), &json!(1));
        });
        self.restore(delivery, "delivery.json");
        let sent = pending(recorded(&delivery["sent"]), &delivery["ancestry"]);
        self.edit_journal(delivery, |journal| journal["pending"] = sent);
    }

    /// Returns the watcher once every response has been written.
    fn play(&mut self) -> Recorder {
        let mut watch = Recorder::start(&mut self.command());
        for delivery in self.expected["deliveries"].as_array().unwrap().clone() {
            self.respond(&delivery);
            if !delivery["context_epoch"].is_null() {
                watch.next_where(|event| {
                    event["capture"].as_str().is_some_and(|it| it.ends_with(text(&delivery["capture"])))
                });
            }
        }
        watch
    }
}

fn modes<'a>(deliveries: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let line = |it: &Value| format!("{} {} {} {}", it["goal_id"], it["turn_instance_id"], it["mode"], it["bound"]);
    let mut lines: Vec<_> = deliveries.into_iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_response_is_told_once_with_its_mode() {
    let check = |name: &str, expected: &Value| {
        let mut replay = Replay::new(name, expected.clone());
        let mut watch = replay.play();
        let all = expected["deliveries"].as_array().unwrap();
        let in_tree = all.iter().filter(|it| it["mode"] != "error" || !it["capture"].is_null());
        assert_eq!(modes(watch.settle().deliveries()), modes(in_tree), "{name}");
        // The transcripts tell of the same responses again, and of errors that left no file.
        std::fs::rename(replay.aside(".codex/sessions"), replay.home.join(".codex/sessions")).unwrap();
        assert_eq!(modes(watch.settle().deliveries()), modes(all), "{name}, with transcripts");
        assert!(!watch.kinds().contains(&"delivery_revised"), "{name}");
    };
    let homes = fixture_json("runtime/expected.json");
    std::thread::scope(|scope| {
        homes.as_object().unwrap().iter().for_each(|(name, expected)| drop(scope.spawn(|| check(name, expected))));
    });
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn a_watched_all_full_session_needs_no_transcript_and_outlives_its_captures() {
    let name = "epoch-every-turn";
    let mut replay = Replay::new(name, fixture_json("runtime/expected.json")[name].clone());
    replay.play().kill();
    let deliveries = replay.expected["deliveries"].as_array().unwrap();
    for pruned in [0, deliveries.len() - 1] {
        deliveries[..pruned]
            .iter()
            .for_each(|it| std::fs::remove_dir_all(replay.home.join(text(&it["capture"]))).unwrap());
        let listed = finish(replay.command().args(["sessions", "--json"])).json();
        let rows = listed["sessions"][0]["deliveries"].as_array().unwrap();
        assert_eq!((modes(rows), &listed["unattributed"]), (modes(deliveries), &json!([])));
        assert!(rows.iter().zip(deliveries).all(|(row, wanted)| row["cause"] == wanted["cause"]), "{rows:#?}");
    }
}
