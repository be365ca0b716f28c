//! LoopX's hook as a settings file declares it.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{Hook, HookEvent, Settings, Trust};
use crate::digest::ValueDigest;
use crate::json::Pointer;

const DEFAULT_TIMEOUT: u64 = 600;
const INTERRUPT_TIMEOUT: u64 = 3;

/// Where a hook keeps journals. Paths are as written, so they need rebasing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Aim {
    /// One directory that every session shares.
    Directory(PathBuf),
    /// A directory for each session, under this one.
    Root(PathBuf),
    /// Under this runtime root, where LoopX puts them by default.
    RuntimeRoot(PathBuf),
    /// Under whichever runtime root LoopX finds.
    Default,
}

/// LoopX's hooks in one file.
pub(super) fn hooks<'a>(
    file: &'a Path,
    settings: &'a Settings,
    trust: &'a Trust<'_>,
) -> impl Iterator<Item = Hook> + 'a {
    let numbered = |list: Option<&'a Value>| list.and_then(Value::as_array).into_iter().flatten().enumerate();
    HookEvent::ALL.into_iter().flat_map(move |event| {
        let (name, key) = event.names();
        numbered(settings.hooks.events.get(name)).flat_map(move |(group_index, group)| {
            numbered(group.get("hooks")).filter_map(move |(index, handler)| {
                let words = words(handler.get("command")?.as_str()?);
                let subcommand = words.windows(2).position(|pair| pair == ["quota", "context-hook"])?;
                let hash = hash(event, group.get("matcher"), handler.as_object()?);
                let steps = ["hooks", name, &group_index.to_string(), "hooks", &index.to_string(), "command"];
                Some(Hook {
                    event,
                    verdict: trust.verdict(file, &format!("{key}:{group_index}:{index}"), hash),
                    file: file.to_owned(),
                    pointer: steps.iter().fold(Pointer::default(), |pointer, step| pointer.join(step)),
                    project: None,
                    program: program(&words[..subcommand]),
                    aim: Aim::of(&words),
                    words,
                    fault: None,
                })
            })
        })
    })
}

/// The words of a command, looking inside `sh -c '…'`.
fn words(command: &str) -> Vec<String> {
    let split = |line: &str| shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(Into::into).collect());
    let inner = |word: String| if word.contains("quota context-hook") { split(&word) } else { vec![word] };
    split(command).into_iter().flat_map(inner).collect()
}

/// The word that names LoopX, or else the first that is neither `env` nor an assignment.
fn program(words: &[String]) -> Option<String> {
    let flags = words.iter().position(|word| word.starts_with("--")).unwrap_or(words.len());
    let mut candidates = words[..flags].iter().filter(|word| *word != "env" && !word.contains('='));
    let is_script = !words[..flags].iter().any(|word| word == "-m");
    candidates
        .clone()
        .find(|word| is_script && Path::new(word).ends_with("loopx"))
        .or_else(|| candidates.next())
        .cloned()
}

impl Aim {
    fn of(words: &[String]) -> Self {
        let value = |flag: &str| {
            let value = words.iter().enumerate().rev().find_map(|(index, word)| match word.strip_prefix(flag)? {
                "" => words.get(index + 1).map(String::as_str),
                joined => joined.strip_prefix('='),
            })?;
            let in_home = ["$HOME/", "${HOME}/"].iter().find_map(|home| value.strip_prefix(home));
            Some(in_home.map_or_else(|| value.into(), |rest| Path::new("~").join(rest)))
        };
        (value("--codex-context-dir").map(Self::Directory))
            .or_else(|| value("--codex-context-root").map(Self::Root))
            .or_else(|| value("--runtime-root").map(Self::RuntimeRoot))
            .unwrap_or(Self::Default)
    }
}

/// The hash by which Codex knows a declaration again: of sorted JSON, with its defaults filled in.
fn hash(event: HookEvent, matcher: Option<&Value>, handler: &Map<String, Value>) -> ValueDigest {
    let mut handler = handler.clone();
    handler.retain(|_, value| !value.is_null());
    let timeout = handler.get("timeout").and_then(Value::as_u64).unwrap_or(DEFAULT_TIMEOUT);
    let ceiling = if event == HookEvent::Interrupt { INTERRUPT_TIMEOUT } else { u64::MAX };
    handler.insert("timeout".into(), timeout.min(ceiling).into());
    handler.entry("async").or_insert(false.into());
    let mut identity = json!({"event_name": event.names().1, "hooks": [handler]});
    if let Some(matcher) = matcher.filter(|matcher| !matcher.is_null()) {
        identity["matcher"] = matcher.clone();
    }
    identity.sort_all_objects();
    ValueDigest::of(identity.to_string())
}
