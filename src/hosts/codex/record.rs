//! The ways to read one line of a rollout, and the small records that describe a thread and its turns.

use std::sync::LazyLock;

use memchr::memmem;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::hosts::{Base, BrokenLine};
use crate::json::{Document, Node};
use crate::lines::Line;
use crate::text::as_name;

/// How every record begins.
pub(in crate::hosts) const RECORD_START: &str = "{\"timestamp\"";
const LIMIT_KEY: &str = "fallback_token_limit_override";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Meta {
    pub id: String,
    pub cwd: Option<String>,
    pub cli_version: String,
    pub forked_from_id: Option<String>,
    pub parent_thread_id: Option<String>,
    pub history_base: Option<IgnoredAny>,
    pub subagent_history_start_ordinal: Option<u64>,
}

/// The payload of a record that begins, describes or ends a turn.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TurnRecord {
    pub turn_id: Option<String>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub error: Option<IgnoredAny>,
}

pub(in crate::hosts) fn base(first_line: &Line<'_>) -> Option<Base> {
    #[derive(Deserialize)]
    struct Meta {
        history_base: HistoryBase,
    }
    #[derive(Deserialize)]
    struct HistoryBase {
        thread_id: String,
        end_ordinal_exclusive: u64,
    }
    let base = parse::<Meta>(first_line).ok()?.history_base;
    Some(Base { session_id: as_name(&base.thread_id)?, records: base.end_ordinal_exclusive })
}

/// It is in the record's `metadata`, which stands last or, once the keys are sorted, first.
pub(super) fn recorded_limit(line: &[u8]) -> Option<usize> {
    static KEY: LazyLock<memmem::Finder<'_>> = LazyLock::new(|| memmem::Finder::new(LIMIT_KEY));
    let near = 1024.min(line.len());
    [&line[line.len() - near..], &line[..near]].into_iter().find_map(|end| {
        // Inside a string, the key's closing quote would be escaped.
        let value = end[KEY.find(end)? + LIMIT_KEY.len()..].strip_prefix(b"\":")?.trim_ascii_start();
        let digits = value.iter().take_while(|byte| byte.is_ascii_digit()).count();
        str::from_utf8(&value[..digits]).ok()?.parse().ok()
    })
}

/// For records that hold text, which may have any JSON escape.
pub(super) fn document(line: &Line<'_>) -> Result<Document, BrokenLine> {
    if line.is_clipped { Err(BrokenLine) } else { Document::parse(line.text.to_vec()).map_err(|_| BrokenLine) }
}

/// The oldest rollouts hold their items bare.
pub(super) fn payload(record: &Document) -> Node<'_> {
    record.root().get("payload").unwrap_or(record.root())
}

/// The payload of a small record.
pub(super) fn parse<T: DeserializeOwned>(line: &Line<'_>) -> Result<T, BrokenLine> {
    #[derive(Deserialize)]
    struct Record<T> {
        payload: T,
    }
    // Checked once here, so that serde need not check every key and string.
    let text = encoding_rs::UTF_8.decode_without_bom_handling_and_without_replacement(line.text).ok_or(BrokenLine)?;
    serde_json::from_str(&text).map(|record: Record<T>| record.payload).map_err(|_| BrokenLine)
}

/// After a crash, the next record is appended to half of the last. Both ends of that line look sound.
pub(super) fn skip(line: &Line<'_>) -> Result<(), BrokenLine> {
    static START: LazyLock<memmem::Finder<'_>> = LazyLock::new(|| memmem::Finder::new(RECORD_START));
    if line.is_clipped || START.find(&line.text[1..]).is_none() {
        return Ok(());
    }
    serde_json::from_slice(line.text).map(|IgnoredAny| ()).map_err(|_| BrokenLine)
}
