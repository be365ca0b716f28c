//! Codex's settings layers, and whether it would run LoopX's hooks. `tests/real` has Codex itself judge.

use std::path::Path;

use ctxscope::digest::ValueDigest;
use ctxscope::home::Home;
use ctxscope::hosts::codex::hooks::{Aim, HookEvent, Hooks, Verdict};
use ctxscope::hosts::codex::{OutputLimit, output_limit};
use serde_json::json;

use crate::support::{Sandbox, files_under};

const HOOK: &str = "X=1 /opt/bin/loopx quota context-hook --codex-context-root=/srv/journals";

/// A Codex home with one SessionStart hook, trusted under the path `recorded`.
fn hooks_in(sandbox: &Sandbox, recorded: &Path, more_config: &str) {
    let handlers = json!([{"type": "command", "command": "true"}, {"type": "command", "command": HOOK}]);
    sandbox.write(".codex/hooks.json", json!({"hooks": {"SessionStart": [{"hooks": handlers}]}}).to_string());
    let hash = ValueDigest::of(format!(
        r#"{{"event_name":"session_start","hooks":[{{"async":false,"command":"{HOOK}","timeout":600,"type":"command"}}]}}"#
    ));
    let key = format!("{}/hooks.json:session_start:0:1", recorded.display());
    sandbox.write(".codex/config.toml", format!("[hooks.state.\"{key}\"]\ntrusted_hash = \"{hash}\"\n{more_config}"));
}

#[test]
fn trust_follows_a_copied_home() {
    let sandbox = Sandbox::new();
    let home = Home::named(&sandbox.path("")).recorded_at(Path::new("/srv/op"));
    let verdict = |recorded: &str, more: &str| {
        hooks_in(&sandbox, Path::new(recorded), more);
        Hooks::read(&sandbox.path(".codex"), &home, &Default::default()).verdict(HookEvent::SessionStart, None)
    };
    assert_eq!(verdict("/srv/other/.codex", ""), Verdict::Untrusted);
    assert_eq!(verdict("/srv/op/.codex", "enabled = false"), Verdict::Disabled);
    assert_eq!(verdict("/srv/op/.codex", "[features]\nhooks = false"), Verdict::Disabled);
    assert_eq!(verdict("/srv/op/.codex", ""), Verdict::Trusted);

    let hooks = Hooks::read(&sandbox.path(".codex"), &home, &Default::default());
    let hook = hooks.best(HookEvent::SessionStart, None).unwrap();
    assert_eq!((hook.program.as_deref(), &hook.aim), (Some("/opt/bin/loopx"), &Aim::Root("/srv/journals".into())));
    assert_eq!(hooks.verdict(HookEvent::Interrupt, None), Verdict::NotFound);
}

fn read(sandbox: &Sandbox, workspace: &Path) -> Hooks {
    Hooks::read(&sandbox.path(".codex"), &Home::named(&sandbox.path("")), &[workspace.to_owned()].into())
}

/// The verdict on SessionStart in the folder `workspace`, and the reason given.
fn judge(sandbox: &Sandbox, workspace: &str) -> (Verdict, String) {
    let workspace = sandbox.path(workspace);
    let hooks = read(sandbox, &workspace);
    let fault = hooks.best(HookEvent::SessionStart, Some(&workspace)).and_then(|hook| Some(hook.fault.clone()?.text));
    (hooks.verdict(HookEvent::SessionStart, Some(&workspace)), fault.unwrap_or_default())
}

#[track_caller]
fn assert_judged(sandbox: &Sandbox, workspace: &str, verdict: Verdict, names: &[&str]) {
    let (found, reason) = judge(sandbox, workspace);
    assert_eq!(found, verdict, "{reason}");
    assert!(names.iter().all(|name| reason.contains(name)), "{reason}");
}

fn project(sandbox: &Sandbox, level: &str) -> String {
    format!("[projects.{:?}]\ntrust_level = \"{level}\"\n", sandbox.path("app"))
}

/// The trusted hook in the settings of the project `app`.
fn hooks_in_project(sandbox: &Sandbox, level: &str) {
    hooks_in(sandbox, &sandbox.path("app/.codex"), &project(sandbox, level));
    std::fs::rename(sandbox.path(".codex/hooks.json"), sandbox.write("app/.codex/hooks.json", "")).unwrap();
}

#[test]
fn a_projects_hooks_reach_its_sub_folders_only_in_a_trusted_repository() {
    let sandbox = Sandbox::new();
    hooks_in_project(&sandbox, "trusted");
    assert_judged(&sandbox, "app", Verdict::Trusted, &[]);
    assert_judged(&sandbox, "app/src", Verdict::NotFound, &[]);
    sandbox.write("app/.git/HEAD", "");
    assert_judged(&sandbox, "app/src", Verdict::Trusted, &[]);
    assert_judged(&sandbox, "elsewhere", Verdict::NotFound, &[]);
    hooks_in_project(&sandbox, "untrusted");
    assert_judged(&sandbox, "app", Verdict::Untrusted, &["~/app/.codex/hooks.json", "trust_level"]);
}

#[test]
fn a_worktree_with_a_settings_folder_gets_the_hooks_of_the_main_checkout() {
    let sandbox = Sandbox::new();
    hooks_in_project(&sandbox, "trusted");
    sandbox.write("app/.git/HEAD", "");
    sandbox.write("tree/.git", "gitdir: ../app/.git/worktrees/tree\n");
    assert_judged(&sandbox, "tree", Verdict::Unloaded, &["~/tree/.codex"]);
    sandbox.write("tree/.codex/hooks.json", "not read");
    assert_judged(&sandbox, "tree", Verdict::Trusted, &[]);
}

#[test]
fn a_trusted_project_overrides_the_users_settings() {
    let sandbox = Sandbox::new();
    let layer = sandbox.write("app/.codex/config.toml", "tool_output_token_limit = 7\n[features]\ncodex_hooks = false");
    let limit = || output_limit(&sandbox.path(".codex"), &Home::named(&sandbox.path("")), Some(&sandbox.path("app")));
    hooks_in(&sandbox, &sandbox.path(".codex"), &project(&sandbox, "untrusted"));
    assert_judged(&sandbox, "app", Verdict::Trusted, &[]);
    assert_eq!(limit(), OutputLimit { tokens: None, file: None, is_known: true });

    hooks_in(&sandbox, &sandbox.path(".codex"), &project(&sandbox, "trusted"));
    assert_judged(&sandbox, "app", Verdict::Disabled, &["~/app/.codex/config.toml", "codex_hooks"]);
    assert_judged(&sandbox, "elsewhere", Verdict::Trusted, &[]);
    assert_eq!(limit(), OutputLimit { tokens: Some(7), file: Some(layer.clone()), is_known: true });

    std::fs::write(layer, "model = gpt").unwrap();
    assert_judged(&sandbox, "app", Verdict::Broken, &["~/app/.codex/config.toml", "line 1"]);
    assert!(!limit().is_known);
}

#[test]
fn a_file_that_codex_rejects_is_named_with_its_key() {
    let sandbox = Sandbox::new();
    let cases = [
        ("{", r#"{"version":1,"#, "`version`"),
        ("{", "\u{feff}{", "byte order mark"),
        (r#""true""#, r#""true","timeout":"5""#, "`timeout` in hooks.SessionStart[0].hooks[0]"),
        (r#""command","#, r#""http","#, "`type`"),
    ];
    for (old, new, name) in cases {
        hooks_in(&sandbox, &sandbox.path(".codex"), "");
        let good = std::fs::read_to_string(sandbox.path(".codex/hooks.json")).unwrap();
        sandbox.write(".codex/hooks.json", good.replacen(old, new, 1));
        assert_judged(&sandbox, "app", Verdict::Broken, &["~/.codex/hooks.json", name]);
    }
}

#[test]
fn a_dangling_link_is_not_an_absent_file() {
    for name in [".codex/hooks.json", ".codex/config.toml"] {
        let sandbox = Sandbox::new();
        hooks_in(&sandbox, &sandbox.path(".codex"), "");
        std::fs::remove_file(sandbox.path(name)).unwrap();
        std::os::unix::fs::symlink("gone", sandbox.path(name)).unwrap();
        assert_judged(&sandbox, "app", Verdict::Broken, &[]);
        assert_eq!(read(&sandbox, &sandbox.path("app")).problem(None).unwrap().0, sandbox.path(name));
    }
}

#[test]
fn a_broken_configuration_is_named_without_quoting_it() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/config.toml", "model = 1\nkey = \"hunter2");
    let hooks = Hooks::read(&sandbox.path(".codex"), &Home::named(&sandbox.path("")), &Default::default());
    let [(_, why)] = hooks.problems.as_slice() else { panic!("{hooks:?}") };
    assert!(why.ends_with("at line 2") && !why.contains("hunter2"), "{why}");
}

#[test]
fn the_doctor_fails_and_names_the_setting_where_an_agent_works() {
    let cases = [
        ("config.toml", "[features]\nhooks = false", "disabled", "config.toml sets `hooks = false`"),
        ("config.toml", "model = gpt", "broken_file", "config.toml does not parse"),
        ("hooks.json", "{,}", "broken_file", "hooks.json does not parse"),
    ];
    for (name, text, trigger, words) in cases {
        let sandbox = Sandbox::new();
        sandbox.run(["demo", "--write", "home", "--sessions", "1", "--turns", "2"]);
        let doctor = || sandbox.run(["--home", "home", "--no-history", "--json", "doctor"]);
        assert_eq!(doctor().code, 0);
        let declared = files_under(&sandbox.path("home")).into_iter().filter(|file| file.ends_with("hooks.json"));
        let broken: Vec<_> =
            declared.map(|file| file.with_file_name(name)).map(|file| (std::fs::read(&file).ok(), file)).collect();
        for (_, file) in &broken {
            std::fs::write(file, text).unwrap();
        }
        let (code, report) = (doctor().code, doctor().json());
        let finding = &report["findings"][0];
        assert_eq!((code, &finding["code"], &finding["trigger"]), (1, &json!("hooks_missing"), &json!(trigger)));
        assert!(finding["evidence"].to_string().contains(words), "{finding}");
        let item = report["checklist"].as_array().unwrap().iter().find(|item| item["subject"] == "hooks").unwrap();
        assert!(item["verdict"] == "warning" && item["text"].as_str().unwrap().contains(words), "{item}");
        for (before, file) in &broken {
            std::fs::write(file, before.as_deref().unwrap_or_default()).unwrap();
        }
        assert_eq!(doctor().code, 0);
    }
}
