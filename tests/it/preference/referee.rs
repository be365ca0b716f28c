//! Which writes are allowed, by what the installed LoopX says.

use super::*;

const REFUSE: &str = r#"{ echo '{"ok": false, "error": "not today"}'; exit 2; }"#;

fn with_referee(first: &str) -> Machine {
    let machine = Machine::saved("on");
    machine.install(&catalog_with_two_switches(), first);
    machine
}

#[test]
fn a_loopx_without_the_namespace_allows_only_removal() {
    let machine = Machine::saved("off");
    machine.install(&json!([{ "namespace": "notes" }]), "");
    assert!(text_at(&machine.done("show"), "problem").starts_with("Agents are stopped: LoopX 9.1"));
    machine.refuses("set on --yes --unchecked", 1, "does not know `context_delivery`");
    let doctor = || machine.run(["--json", "--loopx", "./loopx", "doctor"]);
    let findings = doctor().json()["findings"].as_array().unwrap().clone();
    assert!(findings.len() == 1 && text_at(&findings[0], "fix_command").ends_with(" pref remove"), "{findings:?}");
    let removal = machine.done("remove --yes");
    assert_eq!(doctor().code, 0);
    assert_eq!(machine.done("show")["problem"], Value::Null);
    machine.refuses(&format!("rollback {} --yes", text_at(&removal, "transaction_id")), 1, "stop every agent");
}

#[test]
fn a_loopx_that_fails_refuses_all_but_removal() {
    for (first, cause) in [
        ("echo Traceback >&2; echo 'Node is too old.' >&2; exit 1", "Node is too old"),
        ("echo '<html>'; exit", "no answer that we understand"),
        ("exec sleep 60", "timed out after 2 s"),
    ] {
        let machine = with_referee(first);
        machine.refuses("set off --yes --unchecked --loopx-timeout 2", 1, cause);
        assert_eq!(machine.done("remove --yes")["status"], "applied");
    }
    Machine::saved("on").refuses("set off --yes --unchecked --loopx /no/such/loopx", 1, "/no/such/loopx failed");
}

#[test]
fn the_preview_must_accept_the_value_and_see_the_same_store() {
    with_referee(&format!("[ $8 = preview ] && {REFUSE}")).refuses("set off --yes", 1, "not today");
    let elsewhere = r#"[ $8 = preview ] && echo '{"ok": true, "current_revision": "absent"}' && exit"#;
    with_referee(elsewhere).refuses("set off --yes", 1, "does not read this store as we do");
}

#[test]
fn loopx_is_found_on_the_path_but_not_through_a_relative_entry() {
    let machine = with_referee("");
    let status = |directory: &str| {
        let path = format!("{directory}:/usr/bin:/bin");
        let shown = crate::support::finish(machine.command().env("PATH", path).args(["pref", "--json"])).json();
        shown["loopx"]["status"].clone()
    };
    assert_eq!([status(machine.path("").to_str().unwrap()), status(".")], ["answered", "not_found"]);
}

#[test]
fn a_switch_or_schema_that_loopx_lacks_is_never_written() {
    let machine = Machine::new();
    let catalog = |schema| json!([{ "namespace": "context_delivery", "schema_versions": [schema] }]);
    machine.install(&catalog(V0), "");
    machine.refuses("set on --delta off --yes", 1, "has no `delta_delivery` switch");
    machine.install(&catalog("context_delivery_machine_defaults_v7"), "");
    machine.refuses("set on --yes", 1, "schemas that this ctxscope does not know");
}

#[test]
fn with_no_loopx_an_entry_may_change_but_not_appear() {
    let machine = Machine::new();
    machine.refuses("set on --yes", 1, "--loopx");
    machine.refuses("set on --delta off --yes --unchecked", 1, "adding `delta_delivery`");
    machine.done("set on --yes --unchecked");
    assert_eq!(machine.entry(), json!({ "schema_version": V0, "mode": "on" }));

    let entry = |mode, delta| json!({ "schema_version": V1, "mode": mode, "delta_delivery": delta, "later": "kept" });
    machine.write(STORE, envelope(&format!(r#""context_delivery": {}"#, entry("on", "auto"))));
    assert!(machine.pref("set off --yes").stderr.contains("not confirmed"));
    assert_eq!(machine.entry(), entry("off", "off"));
}

#[test]
fn the_program_that_the_hooks_call_is_suggested() {
    let machine = Machine::new();
    let hook = json!({ "type": "command", "command": "'/opt/my tools/loopx' --format json quota context-hook" });
    machine.write(".codex/hooks.json", json!({ "hooks": { "SessionStart": [{ "hooks": [hook] }] } }).to_string());
    machine.refuses("set on --yes", 1, "your hooks call '/opt/my tools/loopx'");
}

#[test]
fn a_stored_antigravity_mode_is_kept() {
    let machine = with_referee("");
    machine.done("set on --antigravity off --yes");
    machine.done("set off --delta auto --yes");
    let expected = json!({ "schema_version": V1, "mode": "off", "delta_delivery": "auto", "antigravity_mode": "off" });
    assert_eq!(machine.entry().to_string(), expected.to_string());
}

#[test]
fn a_rollback_restores_no_namespace_that_loopx_does_not_know() {
    let machine = with_referee("");
    let rollback = format!("rollback {} --yes", text_at(&machine.done("set off --yes"), "transaction_id"));
    machine.install(&json!([catalog_with_two_switches()[1]]), "");
    machine.refuses(&rollback, 1, "would restore `notes`");
}

#[test]
fn a_write_that_stops_loopx_is_rolled_back() {
    let machine = with_referee(&format!("[ $8 = inspect ] && grep -q {V1} {STORE} && {REFUSE}"));
    let before = machine.done("show")["revision"].take();
    let ran = machine.pref("set off --yes");
    assert!(ran.code == 1 && ran.stderr.contains("The write was rolled back"), "{}", ran.stderr);
    assert_eq!(machine.done("show")["revision"], before);
    assert_eq!(machine.history("status"), ["applied", "rolled_back"]);
}

#[test]
fn if_that_rollback_is_blocked_our_entry_alone_is_reverted() {
    let edit_sibling = format!("sed -i.old s/red/blue/ {STORE}");
    let machine = with_referee(&format!("[ $8 = inspect ] && grep -q {V1} {STORE} && {edit_sibling} && {REFUSE}"));
    assert!(machine.pref("set off --yes").stderr.contains("our entry alone was reverted"));
    assert_eq!(machine.entry(), json!({ "schema_version": V0, "mode": "on" }));
    assert_eq!(machine.namespace("notes")["colour"], "blue");
}

#[test]
fn a_loopx_that_could_not_inspect_before_undoes_nothing() {
    let machine = with_referee(&format!("[ $8 = inspect ] && {REFUSE}"));
    assert_eq!(machine.done("set off --yes")["status"], "applied");
}

#[test]
fn loopx_is_asked_before_and_after_but_never_under_the_lock() {
    let is_held = format!("[ -e {STORE}.lock ] && ! grep -q released_at {STORE}.lock");
    let machine = with_referee(&format!("echo $8 >> calls; {is_held} && echo under the lock >> calls"));
    machine.done("set off --yes");
    assert_eq!(std::fs::read_to_string(machine.path("calls")).unwrap(), "describe\npreview\ninspect\ninspect\n");
}
