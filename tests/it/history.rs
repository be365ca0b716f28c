//! Our own SQLite file: what it keeps, and that nothing wrong with it stops a command.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ctxscope::demo::{Agent, DemoHome, Goal};
use ctxscope::digest::FileDigest;
use ctxscope::history::{EventRow, History, RootId};
use rusqlite::Connection;
use serde_json::Value;

use crate::support::{Ran, Sandbox, make_fifo};

fn record(history: &History, root: RootId, texts: &[&str]) {
    for text in texts {
        let event = EventRow {
            identity: FileDigest::of(text),
            at: jiff::Timestamp::now(),
            kind: "reset".into(),
            level: "warning".into(),
            session_id: None,
            session_key: None,
            subject: String::new(),
            text: text.to_string(),
            response_id: None,
            journal: None,
        };
        history.add_event(root, event);
    }
    history.commit();
}

fn texts(history: &History, root: RootId, count: usize) -> Vec<String> {
    history.events(&root, count).into_iter().map(|event| event.text).collect()
}

/// A session of one turn in `~/demo`, and where the binary keeps its history.
fn session(sandbox: &Sandbox) -> (Agent, PathBuf) {
    let stage = DemoHome::new(&sandbox.path("demo")).unwrap();
    stage.install_hooks(Goal::LedgerExport).unwrap();
    let mut agent = stage.start(Goal::LedgerExport, "codex-main").unwrap();
    agent.respond().unwrap();
    (agent, sandbox.run(["history", "--json"]).json()["path"].as_str().unwrap().into())
}

/// Without transcripts, which would attribute everything by themselves.
fn sessions(sandbox: &Sandbox, more: &[&str]) -> Ran {
    std::fs::create_dir_all(sandbox.path("no-codex")).unwrap();
    let ran = sandbox.run([&["sessions", "--json", "--home", "demo", "--codex-home", "no-codex"], more].concat());
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran
}

fn attributed(ran: &Ran) -> Vec<Value> {
    ran.json()["sessions"][0]["deliveries"].as_array().unwrap().clone()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn events_come_back_by_root_in_order_and_once_each() {
    let sandbox = Sandbox::new();
    let (history, root) = (History::at(sandbox.path("data/history")), RootId::of(&sandbox.path("")).unwrap());
    record(&history, root, &["a", "b", "c", "a"]);
    for file in ["history", "history-wal", "history-shm"] {
        assert_eq!(mode(&sandbox.path("data").join(file)), 0o600);
    }

    let again = History::at(sandbox.path("data/history"));
    assert_eq!(texts(&again, root, 9), ["b", "c", "a"]);
    assert_eq!(texts(&again, root, 1), ["a"]);
    assert!(texts(&again, RootId::of(&sandbox.path("data")).unwrap(), 9).is_empty());
}

#[test]
fn recording_goes_on_after_the_file_is_deleted() {
    let sandbox = Sandbox::new();
    let (history, root) = (History::at(sandbox.path("data/history")), RootId::of(&sandbox.path("")).unwrap());
    record(&history, root, &["a"]);
    std::fs::remove_dir_all(sandbox.path("data")).unwrap();
    record(&history, root, &["b"]);
    assert_eq!(texts(&History::at(sandbox.path("data/history")), root, 9), ["b"]);
}

#[test]
fn another_directory_at_the_same_path_is_another_root() {
    let sandbox = Sandbox::new();
    let root = || RootId::of(sandbox.write("root/file", "").parent().unwrap());
    let first = root();
    assert_eq!(root(), first);
    std::fs::rename(sandbox.path("root"), sandbox.path("moved")).unwrap();
    assert_ne!(root(), first);
}

#[test]
fn writers_that_start_together_lose_nothing() {
    let sandbox = Sandbox::new();
    let (path, root) = (sandbox.path("history"), RootId::of(&sandbox.path("")).unwrap());
    let write = |writer: u8| {
        let history = History::at(path.clone());
        (0..20).for_each(|index| record(&history, root, &[&format!("{writer} {index}")]));
        while history.trouble().is_some_and(|trouble| trouble.contains("locked")) {
            history.commit();
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|writer| drop(scope.spawn(move || write(writer)))));
    assert_eq!(texts(&History::at(path), root, 99).len(), 80);
}

#[test]
fn rows_held_back_by_a_lock_are_written_when_it_ends() {
    let sandbox = Sandbox::new();
    let (history, root) = (History::at(sandbox.path("history")), RootId::of(&sandbox.path("")).unwrap());
    record(&history, root, &["a"]);
    let rival = Connection::open(sandbox.path("history")).unwrap();
    rival.execute_batch("BEGIN EXCLUSIVE").unwrap();
    record(&history, root, &["b"]);
    assert_eq!(texts(&history, root, 9).len(), 1);
    assert!(history.trouble().unwrap().contains("locked"));

    drop(rival);
    history.commit();
    assert_eq!((texts(&history, root, 9).len(), history.trouble()), (2, None));
}

#[test]
fn it_remembers_whose_a_capture_was_until_it_is_cleared() {
    let sandbox = Sandbox::new();
    let (mut agent, path) = session(&sandbox);
    let first = attributed(&sessions(&sandbox, &[]))[0].clone();
    agent.compact().unwrap();
    agent.respond().unwrap();
    assert_eq!(attributed(&sessions(&sandbox, &["--no-history"])).len(), 1);

    std::fs::remove_dir_all(first["capture"].as_str().unwrap()).unwrap();
    let rows = attributed(&sessions(&sandbox, &[]));
    assert_eq!((rows.len(), &rows[0]["context_digest"]), (2, &first["context_digest"]));

    assert_eq!(sandbox.run(["history", "clear"]).code, 0);
    let lingering = first["capture"].as_str().unwrap();
    assert!(!String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(lingering));
    assert_eq!(attributed(&sessions(&sandbox, &[])).len(), 1);
}

#[test]
fn it_is_private_and_holds_no_capture_text() {
    let sandbox = Sandbox::new();
    let (mut agent, path) = session(&sandbox);
    agent.respond_with(|packet| packet["selected_todo"]["text"] = "CONFIDENTIAL".into()).unwrap();
    agent.fail_read().unwrap();
    for command in ["sessions", "verify", "doctor"] {
        sandbox.run([command, "--home", "demo"]);
    }
    assert_eq!(mode(&path), 0o600);
    let files = std::fs::read_dir(path.parent().unwrap()).unwrap();
    let bytes: Vec<u8> = files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains(agent.session_id()));
    for secret in ["CONFIDENTIAL", "CSV writer", "Invented for", "Heartbeat: ask"] {
        assert!(!text.contains(secret), "{secret}");
    }
}

#[test]
fn asking_about_it_or_going_without_it_creates_nothing() {
    let sandbox = Sandbox::new();
    let (_, path) = session(&sandbox);
    sessions(&sandbox, &["--no-history"]);
    for action in ["show", "events", "clear"] {
        assert_eq!(sandbox.run(["history", action]).code, 0);
    }
    assert!(!path.parent().unwrap().exists());
}

#[test]
fn an_unusable_file_is_reported_and_left_as_it_is() {
    fn sql(path: &Path, statements: &str) {
        Connection::open(path).unwrap().execute_batch(statements).unwrap();
    }
    fn overwrite_pages(path: &Path) {
        let mut bytes = std::fs::read(path).unwrap();
        bytes[4096..].fill(0xA5);
        std::fs::write(path, bytes).unwrap();
    }
    type Damage = fn(&Path);
    let faults: [(&str, Damage, i32); 4] = [
        ("corrupt", |path| std::fs::write(path, "not a database, ".repeat(99)).unwrap(), 0),
        ("corrupt", overwrite_pages, 0),
        ("newer", |path| sql(path, "PRAGMA user_version = 99"), 2),
        ("another program", |path| sql(path, "ALTER TABLE events RENAME TO theirs; PRAGMA user_version = 0"), 2),
    ];
    for (words, damage, code_of_clear) in faults {
        let sandbox = Sandbox::new();
        let (mut agent, path) = session(&sandbox);
        sessions(&sandbox, &[]);
        damage(&path);
        let damaged = std::fs::read(&path).unwrap();
        agent.respond().unwrap();

        let ran = sessions(&sandbox, &[]);
        assert_eq!(attributed(&ran).len(), 2);
        assert!(ran.stderr.contains(words), "{words}: {}", ran.stderr);
        assert!(std::fs::read(&path).unwrap() == damaged, "{words}");
        assert_eq!(sandbox.run(["history", "clear"]).code, code_of_clear, "{words}");
        assert_eq!(sessions(&sandbox, &[]).stderr.is_empty(), code_of_clear == 0, "{words}");
    }
}

#[test]
fn a_place_that_cannot_hold_it_costs_only_a_notice() {
    let sandbox = Sandbox::new();
    let (_, path) = session(&sandbox);
    sandbox.write(path.parent().unwrap(), "a file where the directory should be");
    assert!(sessions(&sandbox, &[]).stderr.contains("cannot be written"));

    std::fs::remove_file(path.parent().unwrap()).unwrap();
    std::fs::create_dir(path.parent().unwrap()).unwrap();
    make_fifo(&path);
    assert!(sessions(&sandbox, &[]).stderr.contains("FIFO"));
}
