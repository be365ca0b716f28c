//! LoopX's hooks in a `hooks.json`, and Codex's record of its trust in them.

use std::io;
use std::path::Path;

use serde_json::{Map, json};

use super::{DemoHome, Goal, joined};
use crate::digest::ValueDigest;
use crate::hosts::codex::hooks::Verdict;
use crate::text::shell_command;

/// Each event's name in `hooks.json` and in a trust key, its matcher, and its time limit.
const EVENTS: [(&str, &str, Option<&str>, u32); 5] = [
    ("SessionStart", "session_start", None, 10),
    ("PreCompact", "pre_compact", None, 10),
    ("PostCompact", "post_compact", None, 10),
    ("PostToolUse", "post_tool_use", Some("^Bash$"), 10),
    ("Interrupt", "interrupt", None, 3),
];

impl DemoHome {
    /// Declares LoopX's hooks in the goal's project, and trusts them. Sessions already running miss them.
    pub fn install_hooks(&self, goal: Goal) -> anyhow::Result<()> {
        self.configure_codex(&format!("\n[projects.{}]\ntrust_level = \"trusted\"\n", json!(self.workspace(goal))))?;
        let program = shell_command(["loopx", "--runtime-root", &self.root()]);
        let arguments = shell_command(["--codex-context-root", &self.context_delivery().to_string_lossy()]);
        Ok(self.declare_hooks(&self.hooks_file(goal), &program, &arguments, Verdict::Trusted)?)
    }

    /// `program` is `loopx` with its global options, and `arguments` end each hook's command.
    pub fn declare_hooks(&self, file: &Path, program: &str, arguments: &str, trust: Verdict) -> io::Result<()> {
        let command = format!("{program} --format json quota context-hook --codex-app {arguments}");
        let (mut hooks, mut states) = (Map::new(), String::new());
        for (event, key, matcher, timeout) in EVENTS {
            let mut group =
                json!({"hooks": [{"async": false, "command": command, "timeout": timeout, "type": "command"}]});
            if let Some(matcher) = matcher {
                group["matcher"] = matcher.into();
            }
            // With its keys in this order, the group is also the text that Codex hashes.
            let hash = ValueDigest::of(joined(json!({"event_name": key}), group.clone()).to_string());
            let state = match trust {
                Verdict::Untrusted => String::new(),
                Verdict::Modified => format!("trusted_hash = \"{}\"\n", ValueDigest::of("another declaration")),
                Verdict::Disabled => format!("trusted_hash = \"{hash}\"\nenabled = false\n"),
                _ => format!("trusted_hash = \"{hash}\"\n"),
            };
            states += &format!("\n[hooks.state.{}]\n{state}", json!(format!("{}:{key}:0:0", file.display())));
            hooks.insert(event.into(), json!([group]));
        }
        self.clock.publish(file, format!("{:#}\n", json!({"hooks": hooks})).as_bytes())?;
        self.configure_codex(&states)
    }

    pub(super) fn configure_codex(&self, lines: &str) -> io::Result<()> {
        self.clock.append(&self.codex_home().join("config.toml"), lines.as_bytes())
    }
}
