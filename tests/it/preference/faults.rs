//! Held locks, stale plans, damaged files and writes that fail half-way.

use std::process::Command;
use std::time::Duration;

use ctxscope::fs::write::Lock;
use ctxscope::loopx::preference::{Configuration, Plan, Step, Store};

use super::*;

const RECEIPTS: &str = ".loopx/machine/configuration/transactions";

fn plan_off(machine: &Machine) -> (Store, Plan) {
    let store = Store::at(&machine.path(".loopx"));
    let current = store.read().unwrap();
    let desired = current.with_entry(&json!({ "schema_version": V0, "mode": "off" }).to_string()).unwrap();
    (store, Plan::update(current, desired).unwrap())
}

#[test]
fn a_stale_plan_is_refused_and_previewed_again() {
    let machine = Machine::saved("on");
    let (old, (store, plan)) = (machine.done("set off"), plan_off(&machine));
    machine.store("on", r#"{"colour": "blue"}"#);
    let refusal = machine.refuses(&format!("set off --apply {}", text_at(&old, "plan_revision")), 1, "preview again");
    assert_eq!(refusal["plan"], machine.done("set off"));
    assert!(store.execute(&plan, &mut |_| {}).unwrap_err().to_string().contains("stale"));
}

#[test]
fn a_held_lock_times_out_naming_its_holder() {
    let machine = Machine::saved("on");
    let lock = machine.write(format!("{STORE}.lock"), r#"{"pid": 4242, "host": "attic"}"#);
    let _held = Lock::acquire(&lock, Duration::ZERO).unwrap().unwrap();
    machine.done("set off");
    machine.refuses("set off --yes", 1, "pid 4242 on attic");
    let incident = std::fs::read(lock.with_added_extension("incidents.jsonl")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&incident).unwrap()["holder"]["pid"], 4242);
}

#[test]
fn an_unparsable_store_is_shown_and_never_overwritten() {
    let with_mark = format!("\u{feff}{}", envelope(""));
    let damage = [("", "empty"), ("{\"names", "line 1"), ("[]", "not an object"), (&with_mark, "byte order mark")];
    for (text, cause) in damage {
        let machine = Machine::new();
        machine.write(STORE, text);
        let shown = machine.pref("show");
        assert!(shown.code == 1 && text_at(&shown.json(), "problem").contains(cause), "{}", shown.stdout);
        machine.refuses("set on --yes --unchecked", 2, cause);
        machine.refuses("remove --yes", 2, "never overwritten");
    }
}

#[test]
fn a_foreign_envelope_can_lose_our_entry_and_nothing_else() {
    let machine = Machine::new();
    let text = r#"{"schema_version": "v9", "note": 1.0, "namespaces": {"context_delivery": null, "notes": {}}}"#;
    machine.write(STORE, text);
    machine.refuses("set on --yes --unchecked", 1, "unsupported");
    machine.done("remove --yes");
    let kept: String = machine.text().unwrap().split_whitespace().collect();
    assert_eq!(kept, r#"{"schema_version":"v9","note":1.0,"namespaces":{"notes":{}}}"#);
}

#[test]
fn no_root_is_created_and_no_route_is_broken() {
    let machine = Machine(Sandbox::new());
    assert_eq!(machine.done("show")["revision"], "absent");
    machine.refuses("set on --yes --unchecked", 1, "never creates one");
    assert!(!machine.path(".loopx").exists());

    let machine = Machine::new();
    machine.write(".codex/loopx/goals/kept", "");
    machine.refuses("set on --yes --unchecked --runtime-root .loopx", 1, "would make it refuse both");
    machine.write(".loopx/goals/kept", "");
    machine.refuses("set on --yes --unchecked", 1, "Choose one with --runtime-root");
    machine.done("set on --yes --unchecked --runtime-root .loopx");
}

#[test]
fn a_root_that_cannot_be_written_is_read_only() {
    let machine = Machine::saved("on");
    set_mode(&machine.path(".loopx/machine"), 0o500).unwrap();
    assert!(text_at(&machine.done("show"), "read_only").ends_with("is not writable"));
    machine.refuses("remove --yes", 1, "read-only");
    set_mode(&machine.path(".loopx/machine"), 0o700).unwrap();
}

#[test]
fn receipts_that_cannot_be_listed_are_not_an_empty_history() {
    let machine = Machine::saved("on");
    machine.write(RECEIPTS, "");
    let ran = machine.pref("history");
    assert!(ran.code == 2 && ran.stderr.contains("cannot list past changes"), "{}", ran.stderr);
    machine.refuses("rollback abcd --yes", 2, "cannot list past changes");
}

#[test]
fn a_damaged_receipt_costs_one_row() {
    let machine = Machine::saved("on");
    let edited = machine.done("set off --yes");
    machine.done("set on --yes");
    let path = machine.path(".loopx").join(text_at(&edited, "transaction_ref"));
    machine.write(&path, edited.to_string().replace("\"ok\":true", "\"ok\":false"));
    let fifo = machine.path(format!("{RECEIPTS}/machine_configuration_{}.json", "f".repeat(24)));
    crate::support::make_fifo(fifo);

    let mut statuses = machine.history("status");
    statuses.sort_by_key(Value::to_string);
    assert_eq!(statuses, ["applied", "damaged", "damaged"]);
    machine.refuses(&format!("rollback {} --yes", text_at(&edited, "transaction_id")), 2, "edited");
}

#[test]
fn a_kill_at_any_step_leaves_the_old_or_the_new_store() {
    let machine = Machine::saved("on");
    let (store, plan) = plan_off(&machine);
    let mut left = Vec::new();
    // A kill runs no cleanup, so what it leaves is what the disk holds at that moment.
    let mut look = |step| {
        let stored = store.read().unwrap().revision();
        assert!([&plan.current, &plan.desired].map(Configuration::revision).contains(&stored));
        left.push((step, stored == plan.desired.revision(), machine.history("status")));
    };
    store.execute(&plan, &mut look).unwrap();
    let orphan = || vec![json!("no_receipt")];
    let expected = [
        (Step::Lock, false, vec![]),
        (Step::Backup, false, vec![]),
        (Step::Write, false, orphan()),
        (Step::Readback, true, orphan()),
        (Step::Receipt, true, orphan()),
    ];
    assert_eq!(left, expected);
}

#[test]
fn running_out_of_room_anywhere_leaves_the_old_store() {
    let mut outcomes = Vec::new();
    // Past the limit a write fails if the signal is ignored, and otherwise kills the process.
    for (blocks, signal) in (0..8).flat_map(|blocks| [(blocks, "trap '' XFSZ"), (blocks, ":")]) {
        let machine = Machine::new();
        machine.store("on", &json!("x".repeat(900)).to_string());
        let (before, script) = (machine.text(), format!("ulimit -c 0; ulimit -f {blocks}; {signal}; exec \"$@\""));
        let mut command = Command::new("sh");
        command.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_ctxscope"), "pref", "set", "off", "--yes"]);
        let status =
            command.env_clear().envs(machine.environment()).current_dir(machine.path("")).output().unwrap().status;
        assert_eq!(machine.text() != before, status.success(), "{script}");
        outcomes.extend(machine.history("status"));
        machine.done("set off --yes");
    }
    outcomes.dedup();
    assert_eq!(outcomes, ["no_receipt", "applied"]);
}

#[test]
fn a_failed_readback_or_receipt_puts_the_old_bytes_back() {
    for failing in [Step::Readback, Step::Receipt] {
        let machine = Machine::saved("on");
        let (before, (store, plan)) = (machine.text(), plan_off(&machine));
        let mut spoil = |step| match step {
            Step::Readback if step == failing => drop(machine.write(STORE, "{}")),
            Step::Receipt if step == failing => std::fs::remove_dir_all(machine.path(RECEIPTS)).unwrap(),
            _ => {}
        };
        assert!(store.execute(&plan, &mut spoil).unwrap_err().to_string().contains("was put back"));
        assert_eq!((machine.text(), machine.history("status")), (before, vec![json!("no_receipt")]));
    }
}

#[test]
fn any_store_that_has_a_revision_keeps_its_other_namespaces() {
    let sound = Machine::saved("on").text().unwrap().replace("\"red\"", r#"[1.50, "\u00e9", {"a": null}]"#);
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let mut bytes = sound.clone().into_bytes();
        let at = random.usize(..bytes.len());
        bytes.splice(at..=at, random.choice(["", " ", "\n", "\"", "\\", "}", "[", ",", "7", "é"]).unwrap().bytes());
        let Ok(current) = Configuration::parse(bytes) else { continue };
        for desired in [current.with_entry("{}"), current.without_entry()] {
            let changed = current.changed_namespaces(&desired.unwrap());
            assert!(changed.iter().all(|name| name == "context_delivery"), "{changed:?} in {current:?}");
        }
    }
}
