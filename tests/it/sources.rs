//! context-mode stores and section manifests, starting from the demo's.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use ctxscope::context_mode::{Root, Search, Store};
use ctxscope::digest::FileDigest;
use ctxscope::home::Home;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::json_index::{damage, rounds};
use crate::support::{Ran, Sandbox, finish, make_fifo};

const ROOT: &str = "projects/ledger-export/.gestalt/context-mode";
const SKILL: &str = ".claude/skills/Release";

fn demo() -> Sandbox {
    let sandbox = Sandbox::new();
    ctxscope::demo::sources::write(&sandbox.path("")).unwrap();
    sandbox
}

/// Runs a command whose words hold no spaces, for its JSON.
fn run(sandbox: &Sandbox, command: &str) -> Ran {
    sandbox.run(command.split(' ').chain(["--json"]))
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn states(ran: Ran) -> Value {
    column(&ran.json()["stores"][0]["sources"], "state")
}

/// The files under `folder`, with their digests.
fn contents(folder: &Path) -> BTreeMap<PathBuf, FileDigest> {
    let of = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => [(path.clone(), FileDigest::of(std::fs::read(path).unwrap()))].into(),
    };
    std::fs::read_dir(folder).unwrap().flat_map(|entry| of(entry.unwrap().path())).collect()
}

fn database(sandbox: &Sandbox, folder: &str) -> PathBuf {
    let mut files = contents(&sandbox.path(ROOT).join(folder)).into_keys();
    files.find(|path| path.extension().is_some_and(|it| it == "db")).unwrap()
}

fn store(sandbox: &Sandbox) -> Store {
    Root::find(&Home::named(&sandbox.path("")), None).remove(0).stores.remove(0)
}

fn replace_with_fifo(path: &Path) {
    let _ = std::fs::remove_file(path);
    make_fifo(path);
}

fn copy_of(sandbox: &Sandbox) -> Sandbox {
    let copy = Sandbox::new();
    assert!(
        Command::new("cp").arg("-RP").arg(sandbox.path("").join(".")).arg(copy.path("")).status().unwrap().success()
    );
    copy
}

#[test]
fn sources_have_their_states_and_looking_changes_nothing() {
    let sandbox = demo();
    let before = contents(&sandbox.path(ROOT));
    assert_eq!(states(run(&sandbox, "stores list")), json!(["fresh", "changed", "missing", "no_file"]));
    for command in ["search rounding", "chunks design", "sessions 5e1c", "stats"] {
        let ran = sandbox.run(format!("stores {command}").split(' '));
        assert!(ran.code == 0 && !ran.stdout.is_empty(), "{command}: {}", ran.stderr);
    }
    assert_eq!(contents(&sandbox.path(ROOT)), before);
}

#[test]
fn a_copy_is_judged_by_its_own_files() {
    let (original, expected) = (demo(), json!(["missing", "changed", "missing", "no_file"]));
    let copy = copy_of(&original);
    std::fs::remove_file(copy.path("projects/ledger-export/docs/design.md")).unwrap();
    assert_eq!(states(run(&original, &format!("stores list --home {}", copy.path("").display()))), expected);
    assert_eq!(states(run(&original, &format!("stores list --store {}", copy.path(ROOT).display()))), expected);

    // The same under a host's folder, where nothing but the project's path says where the home stood.
    std::fs::rename(copy.path(ROOT), copy.path(".claude/context-mode")).unwrap();
    assert_eq!(states(run(&original, &format!("stores list --home {}", copy.path("").display()))), expected);
}

#[test]
fn the_environment_names_stores_unless_the_home_is_named() {
    let sandbox = demo();
    std::fs::rename(sandbox.path(ROOT), sandbox.path(".odd ?#% name")).unwrap();
    let found = |more: &[&str]| {
        let mut command = sandbox.command();
        command.env("CONTEXT_MODE_DIR", sandbox.path(".odd ?#% name")).args(["stores", "list", "--json"]).args(more);
        column(&finish(&mut command).json()["stores"], "problem")
    };
    assert_eq!((found(&[]), found(&["--home", "."])), (json!([null]), json!([])));
    assert_eq!(run(&sandbox, "stores list --store nowhere").code, 2);
}

#[test]
fn rows_that_are_only_in_the_log_are_seen_and_an_old_log_is_a_warning() {
    let sandbox = demo();
    let server = Connection::open(database(&sandbox, "content")).unwrap();
    server
        .execute("INSERT INTO sources (label, chunk_count, indexed_at) VALUES ('late', 0, '2020-01-01 00:00:00')", [])
        .unwrap();
    assert_eq!(run(&sandbox, "stores list").json()["stores"][0]["sources"][4]["label"], "late");

    // A backup of a killed server's files: a log, but no index to it.
    let killed = copy_of(&sandbox);
    let side = |suffix| database(&killed, "content").with_extension(suffix);
    std::fs::remove_file(side("db-shm")).unwrap();
    std::fs::File::open(side("db-wal")).unwrap().set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
    let before = contents(&killed.path(ROOT));
    let listed = &run(&killed, "stores list").json()["stores"][0];
    assert_eq!(listed["sources"][4]["label"], "late");
    assert_eq!(column(&listed["warnings"], "code"), json!(["old_log", "old_sources"]));
    assert_eq!(contents(&killed.path(ROOT)), before);
}

#[test]
fn a_writer_that_truncates_its_log_is_not_held_up() {
    let sandbox = demo();
    let server = Connection::open(database(&sandbox, "sessions")).unwrap();
    server.pragma_update(None, "synchronous", "OFF").unwrap();
    let (store, is_done) = (store(&sandbox), AtomicBool::new(false));
    let session = store.sessions().remove(0).unwrap();
    let call = || {
        let sql = "INSERT INTO session_events (session_id, type, data) VALUES (?1, 'decision', 'go on')";
        server.execute(sql, [&session.session_id])?;
        server.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))
    };
    std::thread::scope(|scope| {
        let viewer = scope.spawn(|| {
            let mut seen = Vec::new();
            while !is_done.load(Ordering::Relaxed) {
                seen.push(session.events().unwrap().len());
            }
            seen
        });
        let was_ever_busy = (0..300).map(|_| call()).find(|was_busy| *was_busy != Ok(false));
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(was_ever_busy, None);
        assert!(viewer.join().unwrap().is_sorted());
    });

    // With the screen open on the session, a writer that does not wait at all gets through.
    let mut terminal = sandbox.terminal(120, 40, ["--no-history"]);
    terminal.send("7").wait_for("310 events").send("/session\r").wait_for("go on");
    server.busy_timeout(Duration::ZERO).unwrap();
    assert_eq!(call(), Ok(false));
    assert_eq!(session.events().unwrap().len(), 311);
    drop(server);
    assert!(!database(&sandbox, "sessions").with_extension("db-wal").exists());
}

#[test]
fn any_query_is_only_text() {
    let pieces = [
        "\"",
        "'",
        "*",
        "(",
        ")",
        ":",
        "^",
        "-",
        "+",
        "%",
        "\\",
        ";",
        ",",
        "\0",
        "\n",
        " ",
        " ",
        "NEAR",
        "OR",
        "NOT",
        "title",
        "{content}",
        "rounding",
        "宽",
        "🙂",
        "İ",
        "\u{1b}[2J",
    ];
    let sandbox = demo();
    let store = store(&sandbox);
    for seed in rounds(200) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let query: String = (0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let source = rng.bool().then(|| query.clone());
        store.search(&Search { query: query.clone(), limit: 5, source, content_type: None }).expect(&query);
    }
    let long: String = (0..3000).map(|number| format!("w{number} ")).chain(["stalls".into()]).collect();
    assert_eq!(sandbox.run(["stores", "search", &long, "--json"]).json()["hits"][0]["title"], "Export stalls");
    assert_eq!(run(&sandbox, "stores search rounding --source %").json()["hits"], json!([]));
}

#[test]
fn a_search_marks_the_agents_hits_and_tells_empty_from_no_match() {
    let sandbox = demo();
    let found = run(&sandbox, "stores search roundnig").json();
    assert_eq!(found["stores"][0]["corrected"], "rounding");
    assert_eq!(column(&found["hits"], "agent_rank"), json!([1, 2, null]));

    let outcome = || run(&sandbox, "stores search zzzzzz").json()["stores"][0]["outcome"].clone();
    assert_eq!(outcome(), "no_match");
    Connection::open(database(&sandbox, "content")).unwrap().execute_batch("DELETE FROM chunks").unwrap();
    assert_eq!(outcome(), "empty");
}

#[test]
fn chunks_of_another_projects_session_are_hidden_only_by_a_server_that_filters() {
    let sandbox = demo();
    let sql = "UPDATE session_meta SET project_dir = '/elsewhere'";
    Connection::open(database(&sandbox, "sessions")).unwrap().execute_batch(sql).unwrap();
    let found = run(&sandbox, "stores search stalls").json();
    assert_eq!(column(&found["unfiltered_agent_hits"], "title"), json!(["Export stalls"]));
    assert_eq!(found["agent_hits"], json!([]));
    assert!(found["stores"][0]["caveat"].as_str().unwrap().contains("CONTEXT_MODE_PROJECT_DIR"));
    assert_eq!(run(&demo(), "stores search stalls").json()["stores"][0]["caveat"], json!(null));
}

#[test]
fn one_damaged_file_costs_one_row() {
    let sandbox = demo();
    let content = sandbox.path(ROOT).join("content");
    sandbox.write(content.join("x1.db"), "not a database, but long enough to be taken for the start of one");
    replace_with_fifo(&content.join("x2.db"));
    sandbox.write(content.join("x3.db"), &std::fs::read(database(&demo(), "content")).unwrap()[..5000]);
    replace_with_fifo(&sandbox.path("projects/ledger-export/docs/design.md"));
    let ran = run(&sandbox, "stores list");
    let problems = column(&ran.json()["stores"], "problem");
    let has_problem: Vec<_> = problems.as_array().unwrap().iter().map(Value::is_string).collect();
    assert_eq!((ran.code, has_problem), (1, vec![false, true, true, true]));
    assert_eq!(states(ran), json!(["unknown", "changed", "missing", "no_file"]));
    assert_eq!(run(&sandbox, "stores search stalls").json()["hits"][0]["source"], "runbook");
}

#[test]
fn a_report_says_which_check_failed() {
    let sandbox = demo();
    let listed = run(&sandbox, "stores report").json();
    let id = |verdict: &str| {
        let found = listed["reports"].as_array().unwrap().iter().find(|report| report["verdict"] == verdict);
        found.unwrap()["report"].as_str().unwrap().to_owned()
    };
    let verdict = |arguments: String| {
        let ran = run(&sandbox, &format!("stores report {arguments}"));
        (ran.code, ran.json()["verdict"].as_str().unwrap().to_owned())
    };
    assert_eq!(verdict(id("ok")[7..15].to_owned()), (0, "ok".into()));
    assert_eq!(verdict(id("digest_mismatch")), (1, "digest_mismatch".into()));
    assert_eq!(verdict(id("ok") + " --session other"), (1, "other_session".into()));
    assert_eq!(verdict("0".repeat(64)), (1, "missing".into()));
    assert_eq!(run(&sandbox, &format!("stores report {} --bytes 100", id("ok"))).code, 2);

    let responses = sandbox.path(ROOT).join("sessions/responses");
    std::fs::rename(&responses, sandbox.path("moved")).unwrap();
    symlink(sandbox.path("moved"), responses).unwrap();
    assert_eq!(verdict(id("ok")), (1, "symlink".into()));
}

#[test]
fn a_load_has_its_order_and_covers() {
    let load = run(&demo(), "sections load Release ship").json();
    assert_eq!(column(&load["sections"], "id"), json!(["rules", "checks", "checks-intro", "totals", "publishing"]));
    assert_eq!(column(&load["sections"], "covered_by"), json!([null, null, "checks", "checks", null]));
    assert_eq!(load["body_bytes"], load["body"].as_str().unwrap().len());
}

fn write_manifest(sandbox: &Sandbox, sections: Value, bundles: Value) {
    let manifest = json!({"version": 1, "required": [], "sections": sections, "bundles": bundles});
    sandbox.write(format!("{SKILL}/Context.json"), manifest.to_string());
}

#[test]
fn check_finds_every_fault_and_the_bundles_it_breaks() {
    let sandbox = demo();
    sandbox.write(format!("{SKILL}/Twice.md"), "# A\n## A\n");
    replace_with_fifo(&sandbox.path(format!("{SKILL}/Pipe.md")));
    sandbox.write(".claude/LIFEOS/ALGORITHM/LATEST", "9.9.9\n");
    let sections = json!({
        "loop": {"file": "SKILL.md", "requires": ["loop"]},
        "gone": {"file": "Gone.md"},
        "user": {"file": "SKILL.md", "requires": ["gone"]},
        "twice": {"file": "Twice.md", "heading": "A"},
        "pipe": {"file": "Pipe.md"},
    });
    write_manifest(&sandbox, sections, json!({"one": ["user"], "two": ["twice"]}));
    let ran = run(&sandbox, "sections check Release");
    let faults = &ran.json()["faults"];
    assert_eq!(column(faults, "error"), json!(["cycle", "file_missing", "heading_ambiguous", "file_escapes"]));
    assert_eq!((ran.code, column(faults, "bundles")), (1, json!([["one", "two"], ["one"], ["two"], []])));
    assert!(sandbox.run(["sections", "check"]).stdout.contains("v9.9.9.md, which LATEST names, does not exist"));
}

#[test]
fn a_manifest_that_the_loader_refuses_is_refused_with_the_cause() {
    let sandbox = demo();
    let text = std::fs::read_to_string(sandbox.path(SKILL).join("Context.json")).unwrap();
    sandbox.write(format!("{SKILL}/Context.json"), format!("\u{feff}{text}"));
    let ran = run(&sandbox, "sections load Release ship");
    assert_eq!((ran.code, &ran.json()["error"]), (1, &json!("manifest_json")));
    assert!(ran.stderr.contains("byte order mark"));

    let install = ctxscope::sections::Install::at(&sandbox.path(".claude"), &Home::default());
    for seed in rounds(400) {
        let (mut rng, mut bytes) = (fastrand::Rng::with_seed(seed), text.clone().into_bytes());
        damage(&mut rng, &mut bytes);
        sandbox.write(format!("{SKILL}/Context.json"), &bytes);
        let skill = install.skill("Release");
        let ids: Vec<_> = skill.manifest.sections.keys().cloned().collect();
        assert_eq!(skill.load(&ids).err(), skill.check().into_iter().map(|it| it.fault).next(), "seed {seed}");
    }
}

#[test]
fn a_chain_of_any_length_loads() {
    let sandbox = demo();
    let link = |n: usize| {
        (
            format!("s{n}"),
            json!({"file": "SKILL.md", "requires": Vec::from_iter(n.checked_sub(1).map(|n| format!("s{n}")))}),
        )
    };
    write_manifest(&sandbox, (0..20_000).rev().map(link).collect(), json!({}));
    assert!(sandbox.run(["sections", "load", "Release", "s19999"]).stdout.contains("20,000 sections"));
}

#[test]
fn an_absolute_link_in_a_copy_leads_into_the_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("copy/.config/LIFEOS/USER/PROJECTS.md", "# Copied\n");
    std::fs::create_dir_all(sandbox.path("copy/.claude/LIFEOS")).unwrap();
    symlink("/home/ann/.config/LIFEOS/USER", sandbox.path("copy/.claude/LIFEOS/USER")).unwrap();
    assert_eq!(run(&sandbox, "sections system load projects --home copy").json()["content"], "# Copied\n");

    let outside = sandbox.write("original/STATE/work-digest.md", "# Original\n");
    symlink(outside.ancestors().nth(2).unwrap(), sandbox.path("copy/.claude/LIFEOS/MEMORY")).unwrap();
    assert_eq!(run(&sandbox, "sections system load work --home copy").json()["error"], "unreadable");
}

#[test]
fn the_screen_searches_pages_and_previews_loads() {
    let sandbox = demo();
    let mut terminal = sandbox.terminal(140, 40, ["--no-history"]);
    terminal.send("7").wait_for("! changed").wait_for("✗ digest mismatch");
    terminal.send("frounding\r").wait_for("● the agent's hit 1").wait_for("would be given this as hit 1");
    terminal.send("\x1b").wait_for("Stored text");
    terminal.send("/audit\r").wait_for("Page 1 of 3").send("n").wait_for("Page 2 of 3");
    terminal.send("\r").wait_for("operationId").send("7").wait_for("Page 2 of 3");
    terminal.send("/ship\r").wait_for("→ included in checks").send("L/hotfix\r").wait_for("ship + hotfix");
    terminal.send("\r").wait_for("Source: References/Guide.md").resize(1, 1).send("7jq");
    assert_eq!(terminal.finish(), 0);
}

#[test]
fn with_neither_system_the_screen_and_the_commands_say_so() {
    let sandbox = Sandbox::new();
    sandbox.terminal(80, 24, ["--no-history"]).send("7").wait_for("No context-mode store or skill");
    for (command, key) in [("stores list", "stores"), ("sections list", "skills")] {
        let ran = run(&sandbox, command);
        assert_eq!((ran.code, &ran.json()[key]), (0, &json!([])));
        assert!(ran.stderr.contains("~/.claude"), "{}", ran.stderr);
    }
}

#[test]
fn a_folder_that_cannot_be_listed_is_not_an_empty_one() {
    let sandbox = demo();
    let content = sandbox.path(format!("{ROOT}/content"));
    std::fs::remove_dir_all(&content).unwrap();
    symlink("gone", &content).unwrap();
    let ran = run(&sandbox, "stores");
    assert_eq!(ran.code, 1);
    assert!(ran.stderr.contains("content folder that cannot be listed") && !ran.stderr.contains("no context-mode"));
}

#[test]
fn the_screen_refreshes_by_itself() {
    let sandbox = demo();
    let mut terminal = sandbox.terminal(120, 40, ["--no-history"]);
    terminal.send("7").wait_for("Release").wait_for("! changed");
    std::fs::remove_dir_all(sandbox.path(SKILL)).unwrap();
    terminal.wait_for_no("Release");
}

#[test]
fn unlisted_reports_and_skills_and_unread_sessions_are_named() {
    let sandbox = demo();
    for folder in [format!("{ROOT}/sessions/responses"), ".claude/skills".to_owned()] {
        std::fs::remove_dir_all(sandbox.path(&folder)).unwrap();
        sandbox.write(folder, "");
    }
    assert_eq!(column(&run(&sandbox, "stores report").json()["reports"], "problem"), json!(["is not a directory"]));
    let checked = run(&sandbox, "sections check");
    assert_eq!((checked.code, column(&checked.json()["faults"], "error")), (1, json!(["unreadable"])));

    std::fs::write(database(&sandbox, "sessions"), "not a database").unwrap();
    let searched = run(&sandbox, "stores search rounding").json();
    assert!(searched["stores"][0]["caveat"].as_str().unwrap().contains("sessions cannot be read"), "{searched}");
}
