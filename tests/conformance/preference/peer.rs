//! Against the real LoopX 2.1.1 that `.ci/install-loopx` put in `CTXSCOPE_PEER`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use ctxscope::fs::write::{Lock, set_mode};
use ctxscope::text::shell_command;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{STORE, home_with, stored_text, without};
use crate::fixture;
use crate::support::{Ran, Sandbox, finish};

const SIBLING: &str = "todo_replan_cadence";

/// A home whose `loopx` is the released program (P0), or that program taught a later namespace.
struct Machine {
    home: Sandbox,
}

impl Machine {
    fn new(generation: &str) -> Self {
        let machine = Self { home: home_with(&Value::Null) };
        machine.install(generation, true);
        machine
    }

    fn install(&self, generation: &str, has_node: bool) {
        let peer = std::env::var_os("CTXSCOPE_PEER").expect("CTXSCOPE_PEER must name what .ci/install-loopx made");
        let bin = PathBuf::from(peer).canonicalize().unwrap().join("bin");
        let scratch = self.home.path(if has_node { "tmp" } else { "tmp-without-node" });
        std::fs::create_dir_all(&scratch).unwrap();
        let mut words = vec![
            format!("PATH={}", if has_node { &bin } else { &scratch }.display()),
            format!("HOME={}", self.home.path("").display()),
            format!("TMPDIR={}", scratch.display()),
            format!("PEER_GENERATION={generation}"),
            "LOOPX_USAGE_PING=0".into(),
            "LOOPX_EFFECT_RUNTIME_IDLE_MS=5000".into(),
        ];
        let program = match generation {
            "P0" => vec![bin.join("loopx")],
            _ => vec![bin.join("python"), fixture("preference/peer.py")],
        };
        words.extend(program.iter().map(|path| path.display().to_string()));
        let script = self.home.write("loopx", format!("#!/bin/sh\nexec env {} \"$@\"\n", shell_command(words)));
        set_mode(&script, 0o700).unwrap();
    }

    fn pref(&self, arguments: &[&str]) -> Ran {
        self.home.run(["--json", "--loopx", "./loopx", "pref", "--loopx-timeout", "120"].iter().chain(arguments))
    }

    fn loopx(&self, arguments: &[&str]) -> Ran {
        let mut command = Command::new(self.home.path("loopx"));
        command.env_clear().envs(self.home.environment()).current_dir(self.home.path(""));
        command.args(["--runtime-root", ".loopx", "--registry", "none.json", "--format", "json", "machine-config"]);
        finish(command.args(arguments))
    }

    /// Runs a LoopX command that previews, then the one that executes its plan.
    fn loopx_does(&self, preview: &str, execute: &str, arguments: &[&str]) -> Ran {
        let plan = self.loopx(&[&[preview], arguments].concat()).json();
        let revision = plan["plan_revision"].as_str().unwrap_or_else(|| panic!("{plan}"));
        self.loopx(&[&[execute], arguments, &["--expected-plan-revision", revision, "--execute"]].concat())
    }

    fn loopx_sets_sibling(&self, count: usize) -> Ran {
        let schema = "todo_replan_cadence_machine_defaults_v1";
        let value = json!({ "schema_version": schema, "count_unit": "effective_turns", "count": count });
        self.home.write("sibling.json", value.to_string());
        self.loopx_does("preview", "apply", &["--namespace", SIBLING, "--config-json", "sibling.json"])
    }

    fn namespaces(&self) -> Value {
        serde_json::from_str::<Value>(stored_text(&self.home).as_str().unwrap()).unwrap()["namespaces"].take()
    }
}

#[track_caller]
fn succeeded(ran: Ran) -> Value {
    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    ran.json()
}

fn keys(object: &Value) -> Vec<&String> {
    object.as_object().unwrap().keys().collect()
}

/// Each program reads the other's write and rolls back the other's transaction.
fn interoperates(generation: &str, schema: &str, switches: Value) {
    let machine = Machine::new(generation);
    let theirs = succeeded(machine.loopx_sets_sibling(3));
    let before = stored_text(&machine.home);

    let ours = succeeded(machine.pref(&["set", "off", "--yes"]));
    let entry = machine.namespaces()["context_delivery"].take();
    assert_eq!(entry["schema_version"], format!("context_delivery_machine_defaults_{schema}"));
    assert_eq!(without(entry, &["schema_version"]), switches);
    assert_eq!(keys(&ours), keys(&theirs));
    let inspected = succeeded(machine.loopx(&["inspect"]));
    assert_eq!(inspected["revision"], ours["applied_revision"]);
    assert_eq!(inspected["machine_configuration"], ours["machine_configuration"]);

    let id = ours["transaction_id"].as_str().unwrap();
    let their_rollback = succeeded(machine.loopx_does("rollback", "rollback", &["--transaction-id", id]));
    assert_eq!(stored_text(&machine.home), before);

    let our_rollback = succeeded(machine.pref(&["rollback", theirs["transaction_id"].as_str().unwrap(), "--yes"]));
    assert_eq!(keys(&our_rollback), keys(&their_rollback));
    assert_eq!(stored_text(&machine.home), Value::Null);
}

macro_rules! generations {
    ($($test:ident: $name:literal stores $schema:literal $switches:tt;)*) => {$(
        #[test]
        #[ignore = "needs CTXSCOPE_FIXTURES and CTXSCOPE_PEER"]
        fn $test() {
            interoperates($name, $schema, json!($switches));
        }
    )*};
}

generations! {
    opt_in_interoperates: "P1" stores "v0" { "mode": "off" };
    default_on_interoperates: "P2" stores "v0" { "mode": "off" };
    antigravity_interoperates: "P3" stores "v0" { "mode": "off", "antigravity_mode": "on" };
    delta_switch_interoperates: "P4" stores "v0" { "mode": "off", "delta_delivery": "off" };
    two_switches_interoperates: "P5" stores "v1" { "mode": "off", "delta_delivery": "off" };
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES and CTXSCOPE_PEER"]
fn the_released_loopx_is_refused_and_left_working() {
    let machine = Machine::new("P0");
    for (has_node, cause) in [(true, "does not know `context_delivery`"), (false, "Node")] {
        machine.install("P0", has_node);
        let refused = machine.pref(&["set", "on", "--yes", "--unchecked"]);
        assert!(refused.code == 1 && refused.stderr.contains(cause), "{}", refused.stderr);
        assert_eq!(machine.home.path(".loopx").read_dir().unwrap().count(), 0);
    }
    machine.install("P0", true);
    succeeded(machine.loopx(&["inspect"]));
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES and CTXSCOPE_PEER"]
fn removal_revives_the_released_loopx_and_cannot_be_undone_under_it() {
    let machine = Machine::new("P0");
    succeeded(machine.loopx_sets_sibling(3));
    assert_eq!(machine.home.run(["pref", "set", "off", "--unchecked", "--yes"]).code, 0);
    assert_eq!(machine.loopx(&["inspect"]).code, 2);
    assert!(machine.pref(&["show"]).json()["problem"].as_str().unwrap().starts_with("Agents are stopped"));

    let removal = succeeded(machine.pref(&["remove", "--yes"]));
    assert_eq!(machine.pref(&["rollback", removal["transaction_id"].as_str().unwrap(), "--yes"]).code, 1);
    assert_eq!(succeeded(machine.loopx(&["inspect"]))["revision"], removal["applied_revision"]);
    assert_eq!(machine.namespaces()[SIBLING]["count"], 3);
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES and CTXSCOPE_PEER"]
fn a_rollback_that_restores_the_entry_is_checked_whole() {
    let machine = Machine::new("P5");
    succeeded(machine.pref(&["set", "on", "--yes"]));
    let removal = succeeded(machine.pref(&["remove", "--yes"]));
    let rollback = ["rollback", removal["transaction_id"].as_str().unwrap(), "--yes"];
    machine.install("P4", true);
    assert_eq!(machine.pref(&rollback).code, 1, "an older LoopX does not take schema v1");
    machine.install("P5", true);
    assert_eq!(succeeded(machine.pref(&rollback))["restored_revision"], removal["prior_revision"]);
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES and CTXSCOPE_PEER"]
fn our_lock_excludes_loopx() {
    let machine = Machine::new("P0");
    let lock = machine.home.write(format!("{STORE}.lock"), "");
    let _held = Lock::acquire(&lock, std::time::Duration::ZERO).unwrap().unwrap();
    let refused = machine.loopx_sets_sibling(3);
    assert!(refused.stdout.contains("lock acquisition timed out"), "{}", refused.stdout);
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES and CTXSCOPE_PEER"]
fn racing_writers_lose_no_update() {
    const EDITS: usize = 3;
    const MOST_WRITES: usize = 600;
    let machine = Machine::new("P5");
    let first = succeeded(machine.pref(&["set", "on", "--yes"]));
    let mut receipts = vec![first];
    for count in 1..=EDITS {
        // Our writers ask no referee, so that they are quick enough to land inside LoopX's calls. A plan
        // of LoopX's can outlive them because they keep returning to the same two revisions.
        let is_over = AtomicBool::new(false);
        let keep_writing = |mode| {
            let write = || machine.home.run(["--json", "pref", "set", mode, "--yes"]).json();
            let writes = std::iter::repeat_with(write).take_while_inclusive(|_| !is_over.load(Ordering::Relaxed));
            writes.take(MOST_WRITES).collect::<Vec<_>>()
        };
        std::thread::scope(|scope| {
            let writers = ["on", "off", "on"].map(|mode| scope.spawn(move || keep_writing(mode)));
            let mut attempts = std::iter::repeat_with(|| machine.loopx_sets_sibling(count));
            let theirs = attempts.find(|ran| !ran.stdout.contains("preview again")).unwrap();
            is_over.store(true, Ordering::Relaxed);
            receipts.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
            receipts.push(succeeded(theirs));
        });
        assert_eq!(machine.namespaces()[SIBLING]["count"], count);
    }
    assert!(receipts.iter().all(|receipt| receipt["ok"] == true || receipt["code"] == "stale_plan"));
    receipts.retain(|receipt| receipt["status"] == "applied");

    let history = machine.pref(&["history"]).json()["transactions"].take();
    let history = history.as_array().unwrap();
    assert_eq!(history.len(), receipts.len());
    for [earlier, later] in history.array_windows() {
        assert_eq!(later["prior_revision"], earlier["applied_revision"], "an update was lost");
    }
    assert_eq!(succeeded(machine.loopx(&["inspect"]))["revision"], history.last().unwrap()["applied_revision"]);
}
