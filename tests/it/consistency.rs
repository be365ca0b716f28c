//! One answer, however it is reached: by following changes, by a cold load, or from a warm cache.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ctxscope::demo::{Agent, ClaudeAgent, DemoHome, Goal, Heartbeat, RunOnce};
use ctxscope::diagnose;
use ctxscope::history::History;
use ctxscope::loopx::preference::Switch;
use ctxscope::model::{Model, Usage};
use ctxscope::scan::Scanner;
use ctxscope::view::json::{ResponseJson, TurnJson};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::codex::{call, lines};
use crate::json_index::rounds;
use crate::support::{Sandbox, files_under, snapshot};

/// Everything that the commands would say.
fn picture(model: &Model) -> Value {
    let responses = |all: &[std::sync::Arc<_>]| json!(Vec::from_iter(all.iter().map(|it| ResponseJson::of(it, model))));
    let sessions = model.all_sessions().map(|it| json!([it.key, responses(&it.responses), Usage::of(it, model)]));
    let findings = diagnose::findings(model, jiff::Timestamp::MAX);
    let turns = model.turns().map(|turn| json!([TurnJson::of(turn, model, jiff::Timestamp::MAX), turn.open_until()]));
    json!({"turns": Vec::from_iter(turns), "sessions": Vec::from_iter(sessions), "unattributed": responses(&model.unattributed), "findings": findings})
}

fn pick(rng: &mut Rng, home: &Path, test: impl Fn(&str) -> bool) -> Option<PathBuf> {
    let mut files = files_under(home);
    files.retain(|path| test(path.to_str().unwrap()));
    rng.choice(files)
}

/// Does one thing to the home. Returns what, for the message of a failure.
fn change(rng: &mut Rng, home: &DemoHome, agents: &mut Vec<Agent>) -> &'static str {
    let (top, agent) = (home.home(), rng.usize(..agents.len()));
    let rollout = pick(rng, top, |path| path.contains("/rollout-2") && path.ends_with(".jsonl"));
    let capture = pick(rng, top, |path| path.contains("/decision-"));
    // An agent may fail once its files have been taken from it, which leaves more odd states to read.
    match (rng.u8(..26), rollout, capture) {
        (0, ..) => {
            agents.push(home.start(rng.choice(Goal::ALL).unwrap(), "codex-main").unwrap());
            "a new session"
        }
        (1, ..) => {
            let _ = agents[agent].compact();
            "a compaction"
        }
        (2, ..) => {
            home.save_preference(rng.choice([Switch::On, Switch::Off]).unwrap()).ok();
            "a preference"
        }
        (3, ..) => {
            let config = top.join(".codex/config.toml");
            let rest = fs::read_to_string(&config).unwrap().split_once('\n').unwrap().1.to_owned();
            fs::write(config, format!("tool_output_token_limit = {}\n{rest}", rng.choice([100, 20_000]).unwrap()))
                .unwrap();
            "another output limit"
        }
        (4, _, Some(file)) => {
            fs::remove_dir_all(file.parent().unwrap()).unwrap();
            "a pruned capture"
        }
        (5, _, Some(file)) => {
            fs::remove_file(file).unwrap();
            "a deleted file"
        }
        (6, _, Some(file)) => {
            fs::write(&file, fs::read_to_string(&file).unwrap() + " ").unwrap();
            "a changed file"
        }
        (7, Some(rollout), _) => {
            fs::remove_file(rollout).unwrap();
            "a deleted transcript"
        }
        (8, Some(rollout), _) => {
            let archived = top.join(".codex/archived_sessions").join(rollout.file_name().unwrap());
            fs::create_dir_all(archived.parent().unwrap()).unwrap();
            fs::rename(rollout, &archived).unwrap();
            if rng.bool() {
                let packed = zstd::encode_all(&*fs::read(&archived).unwrap(), 1).unwrap();
                fs::write(archived.with_extension("jsonl.zst"), packed).unwrap();
                fs::remove_file(archived).unwrap();
            }
            "an archived transcript"
        }
        (9, ..) => {
            let Some(file) = pick(rng, top, |path| path.ends_with(".jsonl")) else { return "nothing" };
            let bytes = fs::read(&file).unwrap();
            fs::write(file, &bytes[..rng.usize(..=bytes.len())]).unwrap();
            "a log that was cut short"
        }
        (10, Some(rollout), _) => {
            let text = fs::read_to_string(&rollout).unwrap();
            let Some(output) = text.lines().rfind(|line| line.contains("capture_sha256")) else { return "nothing" };
            let Ok(mut output) = serde_json::from_str::<Value>(output) else { return "nothing" };
            output["payload"]["call_id"] = "again".into();
            fs::write(rollout, text + &lines([call("again", "cat saved", 0, "")[0].clone(), output])).unwrap();
            "a response that is printed again"
        }
        (11, ..) => {
            let Some(journal) = pick(rng, top, |path| path.ends_with("session.json")) else { return "nothing" };
            fs::remove_file(journal).unwrap();
            "a deleted journal"
        }
        (20 | 21, ..) => {
            let _ = agents[agent]
                .heartbeat(rng.choice([Heartbeat::Cut, Heartbeat::WrittenBack, Heartbeat::HeldUp]).unwrap());
            "a turn that does not settle"
        }
        (22 | 23, ..) => {
            let ends = [RunOnce::Committed, RunOnce::Failed, RunOnce::HeldBy(std::process::id())];
            let _ = agents[agent].run_once(rng.choice(ends).unwrap());
            "a run-once Turn"
        }
        (24, ..) => {
            let Some(file) = pick(rng, top, |path| path.contains("/turns/") && path.ends_with(".json")) else {
                return "nothing";
            };
            fs::remove_file(file).unwrap();
            "a deleted Turn journal"
        }
        (25, ..) => {
            let store = pick(rng, top, |path| path.contains("/authority-store-")).unwrap();
            fs::write(&store, fs::read_to_string(&store).unwrap().replace("\"open\"", "\"blocked\"")).unwrap();
            "blocked Todos"
        }
        _ => {
            let _ = agents[agent].respond();
            "a turn"
        }
    }
}

/// Like [`change`], for Claude Code's files. A log that is cut short may be one of them too.
fn change_claude_code(rng: &mut Rng, home: &DemoHome, agent: &mut ClaudeAgent) -> &'static str {
    match rng.u8(..8) {
        0 => {
            agent.transcript.compact().unwrap();
            "a compaction in Claude Code"
        }
        1 => {
            agent.respond_with_sub_agent().unwrap();
            "a sub-agent"
        }
        2 => {
            agent.respond_reading_copy().unwrap();
            "a saved copy that is read back"
        }
        3 => {
            let Some(file) = pick(rng, home.home(), |path| path.contains("/.claude/")) else { return "nothing" };
            fs::remove_file(file).unwrap();
            "a deleted file of Claude Code's"
        }
        4 => {
            let settings = json!({"bashOutputMaxChars": rng.choice([100, 128_000])});
            fs::create_dir_all(home.home().join(".claude")).unwrap();
            fs::write(home.home().join(".claude/settings.json"), settings.to_string()).unwrap();
            "another limit for Bash"
        }
        _ => {
            agent.respond().unwrap();
            "a turn in Claude Code"
        }
    }
}

#[test]
fn following_changes_a_cold_load_and_a_warm_load_agree() {
    for seed in rounds(6) {
        let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(seed));
        let home = DemoHome::new(&sandbox.path("home")).unwrap();
        home.install_hooks(Goal::ALL[0]).unwrap();
        let mut agents = Vec::from(Goal::ALL.map(|goal| home.start(goal, "codex-main").unwrap()));
        let mut claude = home.start_claude_code(Goal::InvoiceMailer, "claude");
        let history = History::at(sandbox.path("data/history.sqlite"));
        let mut followers = [History::off(), history.clone()].map(|history| Scanner::new(home.places(), history));
        for follower in &mut followers {
            follower.load();
        }
        let (mut before, mut done) = (snapshot(home.home()), Vec::new());
        for _ in 0..36 {
            done.push(match rng.u8(..4) {
                0 => change_claude_code(&mut rng, &home, &mut claude),
                _ => change(&mut rng, &home, &mut agents),
            });
            let after = snapshot(home.home());
            // As with the kernel, a directory is named only when it comes or goes.
            let differs = |path: &&PathBuf| match (before.get(*path), after.get(*path)) {
                (Some(old), Some(new)) => old != new && !path.is_dir(),
                _ => true,
            };
            let mut hints = Vec::from_iter(before.keys().chain(after.keys()).filter(differs).collect::<BTreeSet<_>>());
            rng.shuffle(&mut hints);
            let [forgetful, remembering] = followers.each_mut().map(|follower| {
                let batches = hints.chunks(rng.usize(1..6)).map(|batch| follower.refresh(batch).model).last();
                batches.unwrap_or_else(|| follower.rescan().model)
            });
            let cold = Scanner::new(home.places(), History::off()).load();
            let warm = Scanner::new(home.places(), history.clone()).load();
            assert_eq!(picture(&forgetful), picture(&cold), "seed {seed}: {done:?}");
            assert_eq!(picture(&remembering), picture(&warm), "seed {seed}: {done:?}");
            assert_history_only_adds(&cold, &warm, &format!("seed {seed}: {done:?}"));
            assert_usage_counts_the_responses(&cold);
            before = after;
        }
    }
}

fn assert_history_only_adds(cold: &Model, warm: &Model, context: &str) {
    // A receipt gives way to the capture that the history remembers for its turn.
    for ours in cold.responses().filter(|response| response.trace.is_none()) {
        let theirs = warm.responses().find(|response| response.id == ours.id).expect(context);
        assert!(ours.session.is_none() || ours.session == theirs.session, "{context}");
        assert!(ours.exact_binding().is_none() || ours.binding == theirs.binding, "{context}");
        assert_eq!((&ours.call, ours.listing()), (&theirs.call, theirs.listing()), "{context}");
    }
    for theirs in warm.responses().filter(|it| cold.responses().all(|ours| ours.id != it.id)) {
        assert!(theirs.is_pruned, "{context}");
    }
}

fn assert_usage_counts_the_responses(model: &Model) {
    for session in model.all_sessions() {
        let calls = Usage::of(session, model).guard_calls;
        let offered = session.witnessed().filter_map(|response| response.offered_bytes()).sum();
        assert_eq!((calls.total(), calls.offered_bytes), (session.witnessed().count() as u64, offered));
    }
}

/// Three turns of one session in `~/home`.
fn healthy(sandbox: &Sandbox) -> Agent {
    let home = DemoHome::new(&sandbox.path("home")).unwrap();
    home.install_hooks(Goal::LedgerExport).unwrap();
    let mut agent = home.start(Goal::LedgerExport, "codex-main").unwrap();
    for _ in 0..3 {
        agent.respond().unwrap();
    }
    agent
}

fn listed(answer: &Value) -> (usize, usize) {
    (answer["sessions"][0]["deliveries"].as_array().unwrap().len(), answer["unattributed"].as_array().unwrap().len())
}

#[test]
fn a_response_that_is_printed_again_is_one_call_to_sessions_and_to_usage() {
    let sandbox = Sandbox::new();
    let mut agent = healthy(&sandbox);
    let printed = agent.respond().unwrap().printed;
    let text = fs::read_to_string(agent.transcript()).unwrap() + &lines(call("again", "cat saved", 0, &printed));
    fs::write(agent.transcript(), text).unwrap();
    assert_eq!(listed(&sandbox.run(["--home", "home", "--json", "sessions"]).json()), (4, 0));
    for name in
        [agent.session_id(), sandbox.write("copy.jsonl", fs::read(agent.transcript()).unwrap()).to_str().unwrap()]
    {
        let calls =
            sandbox.run(["--home", "home", "--json", "usage", name]).json()["sessions"][0]["guard_calls"].take();
        assert_eq!([&calls["full"], &calls["delta"]], [1, 3]);
    }
}

#[test]
fn a_link_on_the_way_to_the_home_lists_each_response_once() {
    let sandbox = Sandbox::new();
    healthy(&sandbox);
    fs::rename(sandbox.path("home"), sandbox.path("disk")).unwrap();
    std::os::unix::fs::symlink("disk", sandbox.path("home")).unwrap();
    let ran = crate::support::finish(sandbox.command().env("HOME", sandbox.path("home")).args(["sessions", "--json"]));
    assert_eq!(listed(&ran.json()), (3, 0));
}

#[test]
fn a_format_that_we_do_not_know_is_called_that_and_cannot_pass() {
    for (known, unknown) in [("\"capture_id", "\"capture_ref"), ("context_delivery_v1", "context_delivery_v2")] {
        let sandbox = Sandbox::new();
        healthy(&sandbox);
        for file in files_under(&sandbox.path("home")) {
            if let Some(text) = fs::read_to_string(&file).ok().filter(|text| text.contains(known)) {
                fs::write(file, text.replace(known, unknown)).unwrap();
            }
        }
        let doctor = sandbox.run(["--home", "home", "--json", "doctor"]);
        let codes = Vec::from_iter(doctor.json()["findings"].as_array().unwrap().iter().map(|it| it["code"].clone()));
        assert_eq!((doctor.code, codes), (1, vec![json!("unsupported_format")]), "{unknown}");
        assert_eq!(sandbox.run(["--home", "home", "verify"]).code, 1, "{unknown}");
    }
}

#[test]
fn a_scanner_that_forgets_holds_only_the_latest_responses_and_still_explains_the_next() {
    let sandbox = Sandbox::new();
    let mut agent = healthy(&sandbox);
    for _ in 0..20 {
        agent.respond().unwrap();
    }
    let places = ctxscope::loopx::root::Places::of_home(&sandbox.path("home"));
    let mut scanner = Scanner::new(places, History::temporary());
    let latest = scanner.load().sessions[0].last_active;
    assert!(scanner.forget_before(latest).model.responses().count() <= 10);
    agent.compact().unwrap();
    agent.respond().unwrap();
    let model = scanner.rescan().model;
    let why = diagnose::why(&model.step(model.responses().last().unwrap())).unwrap();
    assert!(model.responses().count() <= 11 && why.trigger == Some(diagnose::Trigger::Compaction), "{why:?}");
}
