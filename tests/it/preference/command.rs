//! The transaction, when nothing goes wrong.

use ctxscope::digest::FileDigest;
use ctxscope::fs::{Access, Stamp};

use super::*;

#[test]
fn a_change_is_previewed_applied_listed_and_rolled_back() {
    let machine = Machine::new();
    machine.install(&catalog_with_two_switches(), "");
    let (shown, plan) = (machine.done("show"), machine.done("set off"));
    assert_eq!((&shown["revision"], &shown["value"]), (&json!("absent"), &Value::Null));
    assert_eq!(shown["effective"][0]["effect"], "on", "nothing saved is not off");
    assert_eq!((text_at(&plan, "action"), text_at(&plan, "loopx_check")), ("create", "confirmed"));
    assert_eq!(machine.path(".loopx").read_dir().unwrap().count(), 0, "looking creates nothing");

    let receipt = machine.done(&format!("set off --apply {}", text_at(&plan, "plan_revision")));
    assert_eq!(machine.entry(), json!({ "schema_version": V1, "mode": "off", "delta_delivery": "off" }));
    assert_eq!(machine.done("show")["revision"], plan["desired_revision"]);
    assert_eq!(machine.history("rollback"), ["delete"]);

    let digits = &text_at(&receipt, "transaction_id")["machine_configuration_".len()..][..6];
    assert_eq!(machine.done(&format!("rollback {digits} --yes"))["restored_revision"], "absent");
    assert_eq!(machine.text(), None);
    assert_eq!(machine.history("status"), ["applied", "rolled_back"]);
}

#[test]
fn files_are_private_and_the_lock_records_its_holder() {
    let machine = Machine::saved("on");
    let receipt = machine.done("set off --yes");
    let mode = |name: &str| Access::of(&machine.path(".loopx").join(name).metadata().unwrap()).mode;
    let files = ["defaults_ref", "transaction_ref", "backup_ref"].map(|key| text_at(&receipt, key));
    assert_eq!(files.map(mode), [0o600; 3]);
    assert_eq!(["machine", "machine/configuration/backups"].map(mode), [0o700; 2]);

    let holder: Value = serde_json::from_slice(&std::fs::read(machine.path(format!("{STORE}.lock"))).unwrap()).unwrap();
    assert_eq!(holder["lock_id"], FileDigest::of(machine.path(STORE).to_str().unwrap()).hex()[..16]);
    assert_eq!(holder["operation"], "configure_machine_configuration");
    assert!(holder["released_at"].is_string() && holder.as_object().unwrap().keys().is_sorted());
}

#[test]
fn an_unchanged_plan_writes_nothing() {
    let machine = Machine::saved("on");
    let stamp = || Stamp::of(&machine.path(STORE).metadata().unwrap());
    let before = stamp();
    let receipt = machine.done("set on --yes");
    assert_eq!((text_at(&receipt, "status"), &receipt["transaction_id"]), ("unchanged", &Value::Null));
    assert_eq!((stamp(), machine.path(".loopx/machine").read_dir().unwrap().count()), (before, 1));
}

#[test]
fn other_namespaces_keep_their_spellings_through_every_write() {
    let spellings = ["1.10", "1E3", "-0", "123456789012345678901234567890", "NaN", r#""caf\u00e9 \/ 宽""#];
    let machine = Machine::new();
    machine.store("on", &format!("[{}]", spellings.join(",")));
    let are_kept = || spellings.iter().all(|spelling| machine.text().unwrap().contains(spelling));
    for change in ["set off", "remove"] {
        assert_eq!(machine.pref(&format!("{change} --yes")).code, 0);
        assert!(are_kept(), "after {change}");
    }
    for id in machine.history("transaction_id").iter().rev() {
        machine.done(&format!("rollback {} --yes --unchecked", id.as_str().unwrap()));
        assert!(are_kept(), "after a rollback");
    }
    assert_eq!(machine.done("show")["value"]["mode"], "on");
}

#[test]
fn a_later_change_blocks_a_rollback() {
    let machine = Machine::saved("on");
    let rollback = format!("rollback {}", text_at(&machine.done("set off --yes"), "transaction_id"));
    machine.store("off", r#"{"colour": "blue"}"#);
    assert_eq!(machine.done(&rollback)["rollback_allowed"], false);
    machine.refuses(&format!("{rollback} --yes"), 1, "blocked by a newer revision");
    machine.refuses("rollback ../../configuration --yes", 2, "no transaction has that id");
}

#[test]
fn without_a_terminal_the_text_preview_says_how_to_go_ahead() {
    let machine = Machine::saved("on");
    let (plan, preview) = (machine.done("remove"), machine.run(["pref", "remove"]).stdout);
    let apply = format!("--apply {}", text_at(&plan, "plan_revision"));
    for part in ["on (v0)", "nothing saved", "one full response", "Removing is not turning off", &apply] {
        assert!(preview.contains(part), "{part} is not in:\n{preview}");
    }
    assert_eq!(machine.entry()["mode"], "on");
}

#[test]
fn on_a_terminal_it_asks_and_asks_again_if_the_plan_went_stale() {
    let machine = Machine::saved("on");
    assert_eq!(machine.terminal(100, 50, ["pref", "set", "off"]).wait_for("Apply?").send("\r").finish(), 1);
    assert_eq!(machine.entry()["mode"], "on");

    let mut terminal = machine.terminal(100, 50, ["pref", "set", "off"]);
    terminal.wait_for("Apply?");
    machine.store("on", r#"{"colour": "blue"}"#);
    terminal.send("y\r").wait_until("a second question", |terminal| terminal.text().matches("Apply?").count() == 2);
    assert_eq!(terminal.send("y\r").wait_for("read back").finish(), 0);
    assert_eq!((&machine.entry()["mode"], &machine.namespace("notes")["colour"]), (&json!("off"), &json!("blue")));
}
