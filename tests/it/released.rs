//! What users stored with a released version opens whole.
//!
//! Version 0.1.0 wrote the rows in `released/` while it watched a demo home, and gave the answers there after
//! that home's captures, transcripts and logs had been deleted. The home's path is written `/HOME`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use ctxscope::digest::FileDigest;
use rusqlite::Connection;
use serde_json::Value;

use crate::support::Sandbox;

const FORMAT_1: &str = "
    CREATE TABLE shelf (root BLOB NOT NULL, kind TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL);
    CREATE UNIQUE INDEX shelf_by_key ON shelf (kind, root, key);
    CREATE INDEX shelf_by_root ON shelf (kind, root);
    CREATE INDEX shelf_by_age ON shelf (kind);
    PRAGMA user_version = 1;";

fn values(text: &str, home: &Path) -> Vec<Value> {
    text.replace("/HOME", home.to_str().unwrap()).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Everything that `old` says, `new` says too.
#[track_caller]
fn assert_keeps(old: &Value, new: &Value, pointer: &str) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, old)| assert_keeps(old, &new[key], &format!("{pointer}/{key}")))
        }
        Value::Array(items) => {
            assert_eq!(items.len(), new.as_array().unwrap().len(), "{pointer}");
            items.iter().enumerate().for_each(|(at, old)| assert_keeps(old, &new[at], &format!("{pointer}/{at}")));
        }
        _ => assert_eq!(old, new, "{pointer}"),
    }
}

#[test]
fn a_history_of_format_1_opens_whole() {
    let sandbox = Sandbox::new();
    let (home, root) = (sandbox.path("home"), sandbox.path("home/.loopx"));
    std::fs::create_dir_all(root.join("context-delivery")).unwrap();
    let metadata = root.metadata().unwrap();
    let born = metadata.created().map_or(0, |at| at.duration_since(UNIX_EPOCH).unwrap().as_nanos());
    let root_id = FileDigest::of(format!("{} {} {born} {}", metadata.dev(), metadata.ino(), root.display())).0;

    let file = sandbox.run(["history", "--json"]).json()["path"].as_str().unwrap().to_owned();
    let database = Connection::open(sandbox.write(file, "")).unwrap();
    database.execute_batch(FORMAT_1).unwrap();
    for row in values(include_str!("released/history-1.jsonl"), &home) {
        let key = match row["key"]["path"].as_str() {
            Some(path) => [&[row["key"]["prefix"].as_u64().unwrap() as u8], path.as_bytes()].concat(),
            None => hex::decode(row["key"]["hex"].as_str().unwrap()).unwrap(),
        };
        let columns = (root_id, row["kind"].as_str(), key, row["value"].to_string().into_bytes());
        database.execute("INSERT INTO shelf VALUES (?, ?, ?, ?)", columns).unwrap();
    }
    drop(database);

    // The second round reads what the first has migrated.
    for _ in 0..2 {
        let sessions = sandbox.run(["--home", "home", "--json", "sessions"]);
        assert_eq!(sessions.stderr, "");
        assert_keeps(&values(include_str!("released/history-1.sessions.json"), &home)[0], &sessions.json(), "");
        let events = sandbox.run(["--home", "home", "--json", "history", "events"]).stdout;
        assert_eq!(values(&events, &home), values(include_str!("released/history-1.events.jsonl"), &home));
    }
}

#[test]
fn settings_of_0_1_0_open_whole_and_outlive_an_acceptance() {
    let old = "theme = \"dark\"     # a built-in theme\nascii = false\nmouse = true\n\n\
               [colors]\nkey = \"bold magenta\"\n\n[keys.capture]\ngo-to = [\"ctrl-g\", \"p\"]\n";
    let sandbox = Sandbox::new();
    sandbox.write(".loopx/machine/note", "");
    let accept = || sandbox.run(["--json", "doctor", "--accept", "preference_off"]).json();
    let path = sandbox.write(accept()["settings"].as_str().unwrap(), old);
    for accepted in [0, 1] {
        let text = std::fs::read_to_string(&path).unwrap();
        let settings: ctxscope::config::Settings = toml::from_str(&text).unwrap();
        assert!(text.starts_with(old) && settings.mouse && !settings.ascii);
        assert_eq!((settings.theme.as_deref(), settings.colors["key"].as_str()), (Some("dark"), "bold magenta"));
        assert_eq!(settings.keys["capture"]["go-to"], ["ctrl-g", "p"]);
        assert_eq!(settings.accepted.len(), accepted);
        accept();
    }
}
