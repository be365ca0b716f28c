//! LoopX's lock on the store, with the holder record and incident log that go with it.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};

use super::error::Error;
use super::spelling::now;
use super::store::Store;
use crate::digest::FileDigest;
use crate::fs::write::{self, Lock};
use crate::fs::{self, Links};
use crate::home::real;

const TIMEOUT: Duration = Duration::from_secs(5);
const RECORD_LIMIT: u64 = 64 << 10;

/// While this lives no other writer changes the store. Never keep it across a prompt or a call to `loopx`.
pub(super) struct StoreLock {
    lock: Lock,
    record: Value,
}

impl StoreLock {
    pub(super) fn acquire(store: &Store, operation: &str) -> Result<Self, Error> {
        let path = store.path().with_added_extension("lock");
        // The root must exist already: a new one can change where LoopX looks for everything.
        store.root().metadata().map_err(Error::writing(store.root()))?;
        write::private_directory(&store.directory()).map_err(Error::writing(&store.directory()))?;

        let lock_id = &FileDigest::of(real(&store.path()).as_os_str().as_encoded_bytes()).hex()[..16];
        let started_at = now();
        let mut record = json!({
            "agent_id": label(&std::env::var("LOOPX_AGENT_ID").unwrap_or_default()),
            "host": label(&write::host_name()),
            "operation": operation,
            "pid": std::process::id(),
        });
        let Some(lock) = Lock::acquire(&path, TIMEOUT).map_err(Error::writing(&path))? else {
            let holder = read_holder(&path);
            record["started_at"] = started_at.into();
            log_incident(&path, lock_id, &holder, record);
            return Err(Error::LockHeld { holder: describe(&holder), path });
        };
        record["schema_version"] = "file_lock_holder_v0".into();
        record["policy"] = "mutation".into();
        record["lock_id"] = lock_id.into();
        record["acquired_at"] = now().into();
        lock.record(&line(record.clone())).map_err(Error::writing(&path))?;
        Ok(Self { lock, record })
    }
}

impl Drop for StoreLock {
    fn drop(&mut self) {
        self.record["released_at"] = now().into();
        // The record is only advice, and the transaction is already over.
        let _ = self.lock.record(&line(self.record.take()));
    }
}

fn line(mut record: Value) -> Vec<u8> {
    record.sort_all_objects();
    format!("{record}\n").into_bytes()
}

/// `text` in the few characters that a holder record allows.
fn label(text: &str) -> String {
    let is_allowed = |c: &char| c.is_ascii_alphanumeric() || "._:@-".contains(*c);
    let runs = text.chars().map(|c| Some(c).filter(is_allowed)).dedup_by(|a, b| a.is_none() && b.is_none());
    let spelled: String = runs.map(|c| c.unwrap_or('_')).collect();
    match spelled.trim_matches(['.', '_', '-']) {
        "" => "unknown".into(),
        trimmed => trimmed.chars().take(128).collect(),
    }
}

fn read_holder(path: &Path) -> Value {
    let record = fs::read(path, Links::Refuse, RECORD_LIMIT).ok().and_then(|it| crate::json::from_bytes(&it).ok());
    record.filter(Value::is_object).unwrap_or_else(|| json!({}))
}

fn describe(holder: &Value) -> String {
    let field = |key: &str| holder[key].as_str().unwrap_or("unknown");
    match holder["pid"].as_u64() {
        None => "a process that left no record".into(),
        Some(pid) if holder["released_at"].is_string() => {
            format!("a process that left no record (the last that did was pid {pid})")
        }
        Some(pid) => format!(
            "pid {pid} on {} ({}, agent {}, since {})",
            field("host"),
            field("operation"),
            field("agent_id"),
            field("acquired_at")
        ),
    }
}

fn log_incident(lock: &Path, lock_id: &str, holder: &Value, mut waiter: Value) {
    waiter["timeout_seconds"] = TIMEOUT.as_secs_f64().into();
    waiter["waited_seconds"] = TIMEOUT.as_secs_f64().into();
    let incident = json!({
        "schema_version": "file_lock_incident_v0",
        "error_code": "lock_acquire_timeout",
        "recorded_at": now(),
        "lock_id": lock_id,
        "policy": "mutation",
        "holder": holder,
        "waiter": waiter,
        "operator_action": {
            "action": "inspect_lock_holder",
            "required": true,
            "holder_host": holder["host"],
            "holder_pid": holder["pid"],
            "retry_mode": "manual_after_holder_inspection",
            "steps": ["Look at the holder's process on its host.", "Try again when it is done; keep the lock file."],
        },
    });
    // The timeout is reported either way.
    let _ = write::append(&lock.with_added_extension("incidents.jsonl"), &line(incident));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_short_ascii() {
        assert_eq!([label(" büro  agent/7_ "), label("…")], ["b_ro_agent_7", "unknown"]);
        assert_eq!(label(&"x".repeat(200)).len(), 128);
    }
}
