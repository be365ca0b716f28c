use std::path::Path;

use itertools::Itertools;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::write_file;
use crate::digest::FileDigest;

const SESSION: &str = "5e1c7a90-2b44-4d0e-9a61-c3f08d27b5aa";
const TEST_COMMAND: &str = "make test";

const DESIGN: &str = "\
## Rounding
Amounts are kept in minor units. Rounding happens once, half to even, when a currency is converted.

## Currency rates
Rates come from the day's closing table. A missing rate stops the export rather than guess one.

## Batches
Entries are written in batches of 5,000. A failed batch is tried again three times, then reported.
";

const RUNBOOK: &str = "\
## Export stalls
Look for a lock left by the previous run. Remove it only if that process is gone.

## Totals differ
Compare rounding per account first: a difference of a few cents is nearly always a currency conversion.
";

const MIGRATION: &str = "## Old format\nThe fixed-width export is read by one importer, which retires in March.\n";

const SNAPSHOT: &str = "\
<session_resume>
  <task>Find why the March totals differ by two cents.</task>
  <files>src/convert.rs</files>
  <decision>Round once, after conversion.</decision>
</session_resume>";

pub fn write(project: &Path) -> anyhow::Result<()> {
    let root = project.join(".gestalt/context-mode");
    let key = FileDigest::of(&*project.to_string_lossy()).hex()[..16].to_owned();
    let databases = Connection::open_in_memory()?;
    for name in ["content", "sessions"] {
        std::fs::create_dir_all(root.join(name))?;
        let path = root.join(format!("{name}/{key}.db"));
        // Bound as bytes, because a path need not be UTF-8.
        databases.execute(&format!("ATTACH CAST(?1 AS TEXT) AS {name}"), [path.as_os_str().as_encoded_bytes()])?;
    }
    databases.execute_batch(include_str!("schema.sql"))?;
    write_sources(&databases, project)?;
    write_session(&databases, project)?;
    write_reports(&root.join("sessions/responses").join(FileDigest::of(SESSION).hex()))?;
    let counters = json!({"schemaVersion": 3, "total_calls": 3, "bytes_returned": 3890, "bytes_indexed": 4100});
    Ok(write_file(&root.join("sessions/stats-pid-4100.json"), &counters.to_string())?)
}

/// One source in each state.
fn write_sources(databases: &Connection, project: &Path) -> anyhow::Result<()> {
    for (label, text) in [("design", DESIGN), ("runbook", RUNBOOK), ("migration", MIGRATION)] {
        index(databases, label, text, Some(&project.join(format!("docs/{label}.md"))))?;
    }
    index(databases, "execute:shell", &test_output(), None)?;
    write_file(&project.join("docs/design.md"), DESIGN)?;
    Ok(write_file(&project.join("docs/runbook.md"), &format!("{RUNBOOK}\n## Disk full\nPrune old exports.\n"))?)
}

fn index(databases: &Connection, label: &str, text: &str, file: Option<&Path>) -> rusqlite::Result<()> {
    let chunks = text.split("\n\n").map(str::trim).collect_vec();
    databases.execute(
        "INSERT INTO sources (label, chunk_count, file_path, content_hash) VALUES (?1, ?2, ?3, ?4)",
        (label, chunks.len(), file.map(Path::to_string_lossy), file.map(|_| FileDigest::of(text).hex())),
    )?;
    let source_id = databases.last_insert_rowid() as f64;
    for (chunk, table) in chunks.into_iter().cartesian_product(["chunks", "chunks_trigram"]) {
        let title = chunk.lines().next().unwrap_or_default().trim_start_matches("## ");
        let sql = format!("INSERT INTO {table} VALUES (?1, ?2, ?3, 'prose', ?4)");
        databases.execute(&sql, (title, chunk, source_id, SESSION))?;
    }
    for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() >= 3).unique() {
        databases.execute("INSERT OR IGNORE INTO vocabulary VALUES (lower(?1))", [word])?;
    }
    Ok(())
}

fn test_output() -> String {
    let line = |number: usize| match number {
        17 => "not ok 17 - rounding of converted totals\n  expected 1204.50, got 1204.52\n".to_owned(),
        45 => "ok 45 - account 4450 balances\n\n".to_owned(),
        _ => format!("ok {number} - account {} balances\n", 4000 + number * 10),
    };
    format!("TAP version 13\n{}1..90\n", (1..=90).map(line).join(""))
}

fn write_session(databases: &Connection, project: &Path) -> rusqlite::Result<()> {
    let reply = |tool: &str, bytes: u64| json!({"tool": tool, "serializedVisibleBytes": bytes, "observedAtMs": 1});
    let usage = |turn: u64| {
        let counters = json!({
            "inputTokens": 9200 * turn, "cacheReadTokens": 6100 * turn,
            "outputTokens": 740 * turn, "reasoningTokens": 310 * turn,
        });
        json!({
            "captureId": format!("line-{turn}"), "sourceId": SESSION, "role": "unknown",
            "scope": "source_cumulative", "observedAtMs": turn, "counters": counters,
        })
    };
    let events = [
        ("user_prompt", "Find why the March totals differ by two cents.".to_owned()),
        ("tool_response_measurement", reply("ctx_execute", 2046).to_string()),
        ("error_tool", "make test: 1 of 90 failed".to_owned()),
        ("efficiency_usage", usage(1).to_string()),
        ("tool_response_measurement", reply("ctx_search", 1210).to_string()),
        ("tool_response_measurement", reply("ctx_search", 634).to_string()),
        ("decision", "Round once, after conversion.".to_owned()),
        ("file_edit", "src/convert.rs".to_owned()),
        ("snapshot-built", "Snapshot built before compaction.".to_owned()),
        ("efficiency_usage", usage(2).to_string()),
    ];
    for (index, (kind, data)) in events.iter().enumerate() {
        let sql = "INSERT INTO session_events VALUES (NULL, ?1, ?2, ?3, datetime('now', (2 * ?4 - 38) || ' minutes'))";
        databases.execute(sql, (SESSION, kind, data, index))?;
    }
    let sql = "INSERT INTO session_meta (session_id, project_dir, event_count, compact_count) VALUES (?1, ?2, ?3, 1)";
    databases.execute(sql, (SESSION, project.to_string_lossy(), events.len()))?;
    let sql = "INSERT INTO session_resume (session_id, snapshot, event_count, consumed) VALUES (?1, ?2, 8, 1)";
    databases.execute(sql, (SESSION, SNAPSHOT))?;
    let sql = "INSERT INTO tool_calls VALUES (?1, 'ctx_execute', 1, 2046), (?1, 'ctx_search', 2, 1844)";
    databases.execute(sql, [SESSION]).map(drop)
}

/// One call's two reports, the second cut short as a killed server would leave it.
fn write_reports(folder: &Path) -> std::io::Result<()> {
    let state = json!({"exitCode": 1, "timedOut": false, "status": "failed", "completeness": "complete"});
    let failure = json!({"id": "TAP:17 rounding of converted totals", "cause": "expected 1204.50, got 1204.52"});
    let audit = json!({
        "operationId": "0b6f3c1e-77d2-4c58-8e0a-41a9d5f2c6b3",
        "language": "shell",
        "sources": [{"submitted": TEST_COMMAND, "state": state, "diagnostics": {"stdout": test_output(), "stderr": ""}}],
        "execution": state,
        "failures": {"totalFailures": 1, "knownFailures": 1, "coverage": "complete", "failures": [failure]},
    });
    let overflow = json!({"content": [{"type": "text", "text": test_output()}], "capturedEvidence": audit});
    let save = |report: &Value, most: usize| {
        let text = report.to_string();
        write_file(&folder.join(format!("report-{}.json", FileDigest::of(&text))), &text[..most.min(text.len())])
    };
    save(&audit, usize::MAX)?;
    save(&overflow, 4096)
}
