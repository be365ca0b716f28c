//! The LoopX that Codex's hooks run has a say in each write, and nothing that we start is left running.

use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

const NOTE_CALL: &str = "touch \"$0.ran\"";

impl Machine {
    /// Like [`install`](Self::install), but as `hooked/loopx`.
    fn install_hooked(&self, catalog: &Value) {
        self.install(catalog, NOTE_CALL);
        std::fs::rename(self.path("loopx"), self.write("hooked/loopx", "")).unwrap();
    }

    fn declare(&self, file: &str, program: &str) {
        let hook = json!({ "type": "command", "command": format!("{program} quota context-hook") });
        self.write(file, json!({ "hooks": { "SessionStart": [{ "hooks": [hook] }] } }).to_string());
    }

    fn has_run_hooked(&self) -> bool {
        self.path("hooked/loopx.ran").exists()
    }
}

fn with_hooked(catalog: &Value) -> Machine {
    let machine = Machine::new();
    machine.install_hooked(catalog);
    machine.declare(".codex/hooks.json", "$HOME/hooked/loopx");
    machine.install(&catalog_with_two_switches(), "");
    machine
}

#[test]
fn an_older_loopx_in_the_hooks_refuses_the_write_and_is_run_for_nothing_else() {
    let machine = with_hooked(&json!([{ "namespace": "notes" }]));
    machine.done("show");
    machine.run(["doctor"]);
    assert!(!machine.has_run_hooked());
    machine.refuses("set off --yes --unchecked", 1, "hooked/loopx) does not know `context_delivery`");
}

#[test]
fn the_value_is_written_for_the_oldest_loopx() {
    let machine = with_hooked(&json!([{ "namespace": "context_delivery", "schema_versions": [V0] }]));
    machine.done("set off --yes");
    assert_eq!(machine.entry(), json!({ "schema_version": V0, "mode": "off" }));
}

#[test]
fn the_hooks_loopx_is_enough_when_no_other_is_found() {
    let machine = with_hooked(&catalog_with_two_switches());
    std::fs::remove_file(machine.path("loopx")).unwrap();
    assert_eq!(machine.done("set off")["loopx_check"], "confirmed");
}

#[test]
fn a_program_that_may_not_be_run_refuses_the_write() {
    let machine = with_hooked(&catalog_with_two_switches());
    std::fs::rename(machine.path("hooked/loopx"), machine.path("hooked/python")).unwrap();
    machine.refuses("set on --yes", 1, "no such file");
    machine.declare(".codex/hooks.json", "~/hooked/python -m loopx");
    machine.refuses("set on --yes", 1, "unless it is called loopx");
    assert!(!machine.path("hooked/python.ran").exists());
}

#[test]
fn an_untrusted_projects_program_is_not_run() {
    let machine = with_hooked(&json!([]));
    std::fs::rename(machine.path(".codex/hooks.json"), machine.write("app/.codex/hooks.json", "")).unwrap();
    machine.write(".codex/config.toml", format!("[projects.{:?}]\ntrust_level = \"trusted\"", machine.path("app")));
    machine.done("set on --yes");
    assert!(!machine.has_run_hooked());
}

#[test]
fn under_home_only_the_named_loopx_is_run() {
    let machine = with_hooked(&catalog_with_two_switches());
    let path = format!("{}:/usr/bin:/bin", machine.path("hooked").display());
    for arguments in ["show", "set on --yes"] {
        let words = format!("--home . pref {arguments}");
        crate::support::finish(machine.command().env("PATH", &path).args(words.split(' ')));
    }
    machine.refuses("set on --yes --home .", 1, "another home's files");
    assert!(!machine.has_run_hooked());
    assert_eq!(machine.run("--home . --loopx hooked/loopx pref set on --yes".split(' ')).code, 0);
}

#[track_caller]
fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// An orphan may stay a zombie in a container, so its having a process id proves nothing.
fn is_running(id: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", id.trim()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[test]
fn a_hung_loopx_leaves_no_child_and_no_directory_however_we_end() {
    for signal in [None, Some(Signal::INT), Some(Signal::KILL)] {
        let machine = Machine::new();
        machine.install(&json!([]), "(trap '' TERM; exec sleep 300) & echo $! >noted; mv noted child; wait");
        let scratch = machine.path("tmp");
        std::fs::create_dir(&scratch).unwrap();
        let limit = if signal.is_some() { "300" } else { "3" };
        let mut command = machine.command();
        command.args(["--loopx", "./loopx", "pref", "--loopx-timeout", limit]).env("TMPDIR", &scratch);
        let mut ours = command.stdout(Stdio::null()).spawn().unwrap();
        wait_until("loopx has a child", || machine.path("child").exists());
        if let Some(signal) = signal {
            kill_process(Pid::from_child(&ours), signal).unwrap();
        }
        ours.wait().unwrap();
        let child = std::fs::read_to_string(machine.path("child")).unwrap();
        wait_until("the child is gone", || !is_running(&child));
        wait_until("the directory is gone", || std::fs::read_dir(&scratch).unwrap().count() == 0);
    }
}
