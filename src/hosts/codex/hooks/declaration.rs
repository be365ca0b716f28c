//! LoopX's hook as a settings file declares it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::HookEvent;
use super::matcher::Coverage;
use crate::digest::ValueDigest;
use crate::hosts::codex::config::{Group, Handler, Settings};
use crate::json::Pointer;
use crate::shell::{self, Command};

const SUBCOMMAND: [&str; 2] = ["quota", "context-hook"];
const DEFAULT_TIMEOUT: u64 = 600;
const DEFAULT_CONTEXT_LIMIT: u64 = 2500;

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

/// One handler that runs `quota context-hook`, before anything is known of its trust.
pub(super) struct Declaration {
    pub event: HookEvent,
    /// `<event>:<group>:<handler>`, as in its trust key.
    pub slot: String,
    pub pointer: Pointer,
    pub hash: ValueDigest,
    pub coverage: Coverage,
    pub command: Command,
}

/// LoopX's hooks in one file.
pub(super) fn declarations(settings: &Settings) -> Vec<Declaration> {
    let mut found = Vec::new();
    for (name, groups) in settings.hooks.events() {
        let Ok(event) = name.parse::<HookEvent>() else { continue };
        for (group_index, group) in groups.iter().enumerate() {
            for (index, handler) in group.hooks.iter().enumerate() {
                let Some(command) = loopx_command(handler) else { continue };
                let steps = ["hooks", name, &group_index.to_string(), "hooks", &index.to_string(), "command"];
                found.push(Declaration {
                    event,
                    slot: format!("{}:{group_index}:{index}", event.key()),
                    pointer: Pointer::from_iter(steps),
                    hash: hash(event, group, handler),
                    coverage: Coverage::of(event, group.matcher.as_deref()),
                    command,
                });
            }
        }
    }
    found
}

fn loopx_command(handler: &Handler) -> Option<Command> {
    // A handler with no valid type spoils its file, which is said elsewhere.
    if matches!(handler.get("type").and_then(Value::as_str), Some("mcp_tool" | "prompt" | "agent")) {
        return None;
    }
    let script = handler.get("command")?.as_str()?;
    shell::commands(script).into_iter().find(|command| command.position(&SUBCOMMAND).is_some())
}

impl Declaration {
    /// The word that names LoopX, also behind a program such as `timeout`, or else the first.
    pub fn program(&self) -> Option<String> {
        let words = self.command.texts();
        let before = &words[..self.command.position(&SUBCOMMAND)?];
        let mut candidates = before.iter().take_while(|word| !word.starts_with("--") && *word != "-m");
        let word = candidates.find(|word| Path::new(word).ends_with("loopx")).or(before.first())?;
        let program = match &self.command.directory {
            Some(directory) if word.contains('/') && !word.starts_with(['~', '$']) => path(&directory.text).join(word),
            _ => path(word),
        };
        Some(program.display().to_string())
    }

    pub fn aim(&self) -> Aim {
        let value = |flag: &str| self.command.value(flag).map(|word| path(&word.text));
        if let Some(directory) = value("--codex-context-dir") {
            Aim::Directory(directory)
        } else if let Some(root) = value("--codex-context-root") {
            Aim::Root(root)
        } else {
            value("--runtime-root").map_or(Aim::Default, Aim::RuntimeRoot)
        }
    }
}

/// A path as a shell has it, with `~` for `$HOME`.
fn path(word: &str) -> PathBuf {
    match word.strip_prefix("$HOME/").or_else(|| word.strip_prefix("${HOME}/")) {
        Some(rest) => Path::new("~").join(rest),
        None => word.into(),
    }
}

/// The hash by which Codex knows a declaration again: of sorted JSON, after it has normalised the handler.
fn hash(event: HookEvent, group: &Group, handler: &Handler) -> ValueDigest {
    let number = |key: &str| handler.get(key).and_then(Value::as_u64);
    let timeout = match event {
        HookEvent::Interrupt => number("timeout").unwrap_or(1).clamp(1, 3),
        _ => number("timeout").unwrap_or(DEFAULT_TIMEOUT).max(1),
    };
    let mut normal = json!({
        "type": "command",
        "command": handler.get("command"),
        "async": handler.get("async").and_then(Value::as_bool).unwrap_or(false),
        "timeout": timeout,
    });
    if let Some(message) = handler.get("statusMessage").and_then(Value::as_str) {
        normal["statusMessage"] = message.into();
    }
    if let Some(limit) = number("additionalContextLimit")
        && limit != DEFAULT_CONTEXT_LIMIT
        && matches!(event, HookEvent::SessionStart | HookEvent::PostToolUse)
    {
        normal["additionalContextLimit"] = limit.into();
    }
    let mut identity = json!({"event_name": event.key(), "hooks": [normal]});
    if let Some(matcher) = &group.matcher
        && event != HookEvent::Interrupt
    {
        identity["matcher"] = matcher.as_str().into();
    }
    identity.sort_all_objects();
    ValueDigest::of(identity.to_string())
}
