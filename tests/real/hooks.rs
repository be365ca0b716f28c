//! Our verdict on each hook against Codex's own `hooks/list`.

use std::path::Path;

use ctxscope::home::Home;
use ctxscope::hosts::codex::hooks::{HookEvent, Hooks, Verdict};
use serde_json::{Value, json};

use crate::harness::{Machine, Reply};

const USER: &str = ".codex/hooks.json";
const PROJECT: &str = "app/.codex/hooks.json";
const PROJECT_CONFIG: &str = "app/.codex/config.toml";
/// `@` stands for the home.
const TRUSTED: &str = "[projects.\"@/app\"]\ntrust_level = \"trusted\"\n";
const REPOSITORY: &str = "git init -q app && git -C app -c user.name=t -c user.email=t commit -q --allow-empty -m t";
const WORKTREE: &str = "git -C app worktree add -q ../tree";

/// A home with hooks, all of which were trusted before `then` ran.
#[derive(Default)]
struct Case {
    name: &'static str,
    files: Vec<(&'static str, String)>,
    settings: String,
    /// Shell commands that prepare the home.
    first: Vec<&'static str>,
    /// A shell command that changes the home after the hooks were trusted.
    then: &'static str,
    /// The thread's folder, if not `app`.
    directory: Option<&'static str>,
    /// How many of the five run, so that no case passes by being set up wrongly.
    running: usize,
}

/// LoopX's five hooks, each with these further keys in its group and its handler.
fn five(group: &Value, handler: &Value) -> Value {
    let mut hook = json!({"type": "command", "command": "loopx --format json quota context-hook --codex-app"});
    hook.as_object_mut().unwrap().extend(handler.as_object().unwrap().clone());
    let mut group = group.clone();
    group["hooks"] = json!([hook]);
    json!({"hooks": Value::from_iter(HookEvent::ALL.map(|event| (event.to_string(), json!([group]))))})
}

fn plain() -> String {
    five(&json!({}), &json!({})).to_string()
}

fn of_user(name: &'static str, text: impl ToString, running: usize) -> Case {
    Case { name, files: vec![(USER, text.to_string())], running, ..Case::default() }
}

fn of_project(name: &'static str, directory: &'static str, first: &[&'static str], running: usize) -> Case {
    let (files, settings) = (vec![(PROJECT, plain())], TRUSTED.to_owned());
    Case { name, files, settings, first: first.to_vec(), then: "", directory: Some(directory), running }
}

/// The five, after another tool's `handler`.
fn beside(handler: Value) -> Value {
    let mut file = five(&json!({}), &json!({}));
    file["hooks"]["SessionStart"].as_array_mut().unwrap().insert(0, json!({"hooks": [handler]}));
    file
}

impl Case {
    fn machine(&self) -> Machine {
        let machine = Machine::new("gpt-5.5", "");
        let settings = self.settings.replace('@', machine.sandbox.path("").to_str().unwrap());
        machine.configure(&settings);
        machine.shell("mkdir -p app/docs/guide");
        for (name, text) in &self.files {
            machine.sandbox.write(name, text);
        }
        for script in &self.first {
            machine.shell(script);
        }
        let mut trust = String::new();
        for hook in machine.listed_hooks(self.directory())["hooks"].as_array().unwrap() {
            trust += &format!("\n[hooks.state.{}]\ntrusted_hash = {}", hook["key"], hook["currentHash"]);
        }
        machine.configure(&format!("{settings}{trust}"));
        machine.shell(self.then);
        machine
    }

    fn directory(&self) -> &'static str {
        self.directory.unwrap_or("app")
    }

    fn check(&self) {
        let machine = self.machine();
        let listed = machine.listed_hooks(self.directory());
        let workspace = machine.sandbox.path(self.directory());
        let hooks = read(&machine, &workspace);
        let mut running = 0;
        for event in HookEvent::ALL {
            let ours = hooks.verdict(event, Some(&workspace));
            let context = format!("{}, {event}: {:?}\n{listed}", self.name, hooks.best(event, Some(&workspace)));
            match listed_verdict(&listed, event) {
                // The list does not look at what a matcher misses.
                Some(Verdict::Trusted) => assert!(matches!(ours, Verdict::Trusted | Verdict::Unmatched), "{context}"),
                Some(theirs) => assert_eq!(ours, theirs, "{context}"),
                None => assert_ne!(ours, Verdict::Trusted, "{context}"),
            }
            running += usize::from(ours == Verdict::Trusted);
        }
        assert_eq!(running, self.running, "{}: {listed}", self.name);
        let is_refused = listed["errors"] != json!([]) || listed["warnings"].to_string().contains("failed to parse");
        assert_eq!(!hooks.problems.is_empty(), is_refused, "{}: {:?}\n{listed}", self.name, hooks.problems);
    }
}

fn read(machine: &Machine, workspace: &Path) -> Hooks {
    let home = machine.sandbox.path("");
    Hooks::read(&home.join(".codex"), &Home::named(&home), &[workspace.to_owned()].into())
}

/// The best that Codex says of LoopX's hooks for `event`, if it lists any.
fn listed_verdict(listed: &Value, event: HookEvent) -> Option<Verdict> {
    let is_ours = |hook: &&Value| {
        hook["eventName"].as_str().unwrap().eq_ignore_ascii_case(&event.to_string())
            && hook["command"].as_str().is_some_and(|command| command.contains("quota context-hook"))
    };
    let verdict = |hook: &Value| match hook["trustStatus"].as_str().unwrap() {
        _ if hook["enabled"] == false => Verdict::Disabled,
        "trusted" => Verdict::Trusted,
        "modified" => Verdict::Modified,
        "untrusted" => Verdict::Untrusted,
        other => panic!("Codex has a new trust status, {other}"),
    };
    listed["hooks"].as_array().unwrap().iter().filter(is_ours).map(verdict).min()
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn trust_and_hashes() {
    let with = |name, handler: Value| of_user(name, five(&json!({}), &handler), 5);
    let after = |name, then, running| Case { then, ..of_user(name, plain(), running) };
    let in_toml = toml::to_string(&five(&json!({"matcher": ""}), &json!({"timeout": 7}))).unwrap();
    let cases = [
        with("bare handlers", json!({})),
        with("a timeout", json!({"timeout": 10})),
        with("a timeout of 0", json!({"timeout": 0})),
        with("nulls", json!({"timeout": null, "statusMessage": null})),
        with("keys that are not hashed", json!({"commandWindows": "loopx.exe", "note": 1})),
        with("keys that are", json!({"statusMessage": "Prüfe …", "additionalContextLimit": 900, "async": true})),
        with("the default context limit", json!({"additionalContextLimit": 2500})),
        with("a wrapped command", json!({"command": "sh -c 'cd /srv && X=1 loopx quota context-hook'"})),
        of_user("matcher *", five(&json!({"matcher": "*"}), &json!({})), 5),
        of_user("a matcher that is no expression", five(&json!({"matcher": "("}), &json!({})), 1),
        of_user("a second group", beside(json!({"type": "command", "command": "true"})), 5),
        Case { name: "in config.toml", settings: in_toml, running: 5, ..Case::default() },
        after("edited since", "sed -i.old 's/--codex-app/--codex-app /' .codex/hooks.json", 4),
        after("trust of another event", "sed -i.old 's/:interrupt:/:stop:/' .codex/config.toml", 4),
        after("switched off", "sed -i.old 's/^trusted_hash.*/enabled = false/' .codex/config.toml", 0),
        after("a linked file", "mv .codex/hooks.json kept.json && ln -s ../kept.json .codex/hooks.json", 5),
        after("a linked home", "mv .codex kept && ln -s kept .codex", 5),
    ];
    cases.iter().for_each(Case::check);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn rejected_files() {
    let starting = |start: &str| plain().replacen('{', start, 1);
    let cases = [
        of_user("a description", starting(r#"{"description":"ours","#), 5),
        of_user("a version", starting(r#"{"version":1,"#), 0),
        of_user("a key twice", starting(r#"{"hooks":{},"#), 0),
        of_user("a byte order mark", starting("\u{feff}{"), 0),
        of_user("an empty file", "", 0),
        of_user("an unknown event", plain().replacen(r#"{"Sess"#, r#"{"Notification":1,"Sess"#, 1), 5),
        of_user("a fault in another event", plain().replacen(r#"{"Sess"#, r#"{"Stop":{},"Sess"#, 1), 0),
        of_user("another tool's timeout", beside(json!({"type": "command", "command": "true", "timeout": 1.5})), 0),
        of_user("another tool's type", beside(json!({"type": "http"})), 0),
        of_user("a prompt handler", beside(json!({"type": "prompt"})), 5),
        of_user("no command", beside(json!({"type": "command"})), 0),
        Case { then: "echo 'x = y' >>.codex/config.toml", ..of_user("a broken config.toml", plain(), 0) },
    ];
    cases.iter().for_each(Case::check);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn the_feature_switch() {
    let layered = |name, user: &str, project: &str, running| Case {
        name,
        files: vec![(USER, plain()), (PROJECT_CONFIG, format!("[features]\n{project}"))],
        settings: format!("{TRUSTED}[features]\n{user}"),
        running,
        ..Case::default()
    };
    let cases = [
        layered("off", "hooks = false", "", 0),
        layered("off by its old name", "codex_hooks = false", "", 0),
        layered("both names", "codex_hooks = false\nhooks = true", "", 5),
        layered("off in the project", "", "hooks = false", 0),
        layered("on in the project", "hooks = false", "hooks = true", 5),
        layered("on in the project by its old name", "hooks = false", "codex_hooks = true", 0),
        layered("a broken project", "", "x = y", 0),
        Case { settings: String::new(), ..layered("off in an unlisted project", "", "hooks = false", 5) },
        Case { settings: String::new(), ..layered("a broken unlisted project", "", "x = y", 5) },
    ];
    cases.iter().for_each(Case::check);
}

#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn projects_and_worktrees() {
    let into_docs = "mv app/.codex app/docs";
    let distrusted = format!("{TRUSTED}[projects.\"@/app/docs\"]\ntrust_level = \"untrusted\"");
    let marked = format!("project_root_markers = [\".hg\"]\n{TRUSTED}");
    let off_in_tree = "mkdir tree/.codex && echo 'features.hooks = false' >tree/.codex/config.toml";
    let off_in_main = "mkdir tree/.codex && echo 'features.hooks = false' >app/.codex/config.toml";
    let cases = [
        of_project("a project", "app", &[], 5),
        Case {
            then: "sed -i.old 's/\"trusted\"/\"untrusted\"/' .codex/config.toml",
            ..of_project("distrusted", "app", &[], 0)
        },
        of_project("below a plain folder", "app/docs", &[], 0),
        of_project("below a repository", "app/docs/guide", &[REPOSITORY], 5),
        of_project("between the root and the thread", "app/docs/guide", &[REPOSITORY, into_docs], 5),
        of_project("below the thread", "app", &[REPOSITORY, into_docs], 0),
        Case { settings: distrusted, ..of_project("a distrusted sub-folder", "app/docs", &[REPOSITORY, into_docs], 0) },
        Case { settings: marked, ..of_project("another root marker", "app/docs", &["mkdir app/.hg"], 5) },
        of_project("a worktree", "tree", &[REPOSITORY, WORKTREE, "mkdir tree/.codex"], 5),
        of_project("a worktree with no settings folder", "tree", &[REPOSITORY, WORKTREE], 0),
        of_project("only in the worktree", "tree", &[REPOSITORY, WORKTREE, "mv app/.codex tree"], 0),
        of_project("off in the worktree", "tree", &[REPOSITORY, WORKTREE, off_in_tree], 0),
        of_project("off in the main checkout", "tree", &[REPOSITORY, WORKTREE, off_in_main], 5),
    ];
    cases.iter().for_each(Case::check);
}

/// The list cannot tell whether a matcher fits, so here the hook leaves a mark when it runs.
#[test]
#[ignore = "needs real Codex and LoopX: run .ci/test-real"]
fn matchers_decide_whether_a_hook_runs() {
    for (matcher, runs) in
        [("^Bash$", true), ("Edit|Bash", true), ("as.", true), ("Bas", false), ("exec_command", false)]
    {
        let handler = json!({"type": "command", "command": "touch \"$HOME/ran\"; true quota context-hook"});
        let file = json!({"hooks": {"PostToolUse": [{"matcher": matcher, "hooks": [handler]}]}});
        let machine = of_user("a matcher", file, 0).machine();
        let mut replies = vec![Reply::Say("Done.".into()), Reply::Run("true".into())];
        machine.turn("app", None, "Run it.", move |_| replies.pop().unwrap());
        assert_eq!(machine.sandbox.path("ran").exists(), runs, "{matcher}");
        let verdict = read(&machine, &machine.sandbox.path("app")).verdict(HookEvent::PostToolUse, None);
        assert_eq!(verdict, if runs { Verdict::Trusted } else { Verdict::Unmatched }, "{matcher}");
    }
}
