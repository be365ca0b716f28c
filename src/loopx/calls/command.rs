//! What a LoopX command line says. Its flags leave no trace anywhere else.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::loopx::capture::Packet;
use crate::shell::{self, Command};
use crate::text::{Name, as_name, pattern};

const DELIVERY_VARIABLE: &str = "LOOPX_CONTEXT_DELIVERY";
/// These print what they are given, unchanged.
const COPIERS: [&str; 4] = ["cat", "tee", "echo", "printf"];
/// These can show a saved packet, but never get a new one.
const VIEWERS: [&str; 12] = ["head", "tail", "jq", "sed", "awk", "grep", "rg", "cut", "tr", "wc", "ls", "less"];

/// `script` with an ellipsis for the variables and global options that stand before LoopX's subcommands.
pub fn without_preamble(script: &str) -> Cow<'_, str> {
    static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
        let variables = r#"(?:(?:export )?\w+=(?:"[^"]*"|\$\([^)]*\)|\S*)\s+)*"#;
        pattern(&format!(r"{variables}(?:\S*/)?\bloopx(?: --(?:registry|runtime-root|format) \S+)+"))
    });
    PREAMBLE.replace_all(script, "loopx …")
}

/// Where an explicit "off" came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Switch {
    Flag,
    Environment,
}

/// The command line of a guard.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    /// As far as the script spells them out.
    pub ids: Packet,
    pub delivery_off: Option<Switch>,
    pub forces_delivery: bool,
    pub delta_off: bool,
    pub declares_supported_host: bool,
    pub declares_ssh_goal: bool,
    pub has_goal: bool,
    pub has_turn: bool,
    /// Another program had its output first, so what is on record may differ from what it printed.
    pub is_filtered: bool,
    pub is_redirected: bool,
    pub asks_for_envelope: bool,
    pub limits_output: bool,
    pub drops_thread_id: bool,
    pub hands_off: bool,
    /// It was a call of LoopX's MCP tool, which has no command line.
    pub is_through_mcp: bool,
    pub shares_directory: bool,
    /// The argument of a `cd` ahead of the guard.
    pub moves_to: Option<Name>,
}

/// The guards and readers that some scripts run.
#[derive(Debug, Default)]
pub struct Commands {
    pub guards: Vec<Invocation>,
    pub readers: Vec<Command>,
}

impl Commands {
    pub fn of<'a>(scripts: impl IntoIterator<Item = &'a String>) -> Self {
        let mut found = Self::default();
        for script in scripts.into_iter().filter(|script| script.contains("quota")) {
            let commands = shell::commands(script);
            for (at, command) in commands.iter().enumerate() {
                if runs(command, "should-run") || runs(command, "context-project") {
                    // What it saved, any later command may show.
                    let mut takers =
                        commands[at..].windows(2).take_while(|pair| command.is_redirected || pair[0].is_piped);
                    let is_filtered = takers.any(|pair| !COPIERS.contains(&pair[1].program()));
                    found.guards.push(Invocation { is_filtered, ..Invocation::of(command) });
                } else if runs(command, "context-read") {
                    found.readers.push(command.clone());
                }
            }
        }
        found
    }

    /// Whether a capture is read from start to end, rather than parts of it.
    pub fn reads_whole_file(&self) -> bool {
        !self.readers.iter().any(|reader| reader.has("--select") || reader.has("--list"))
    }
}

/// How scripts that run no guard came to print a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Showing {
    /// They print files as they are.
    Copy,
    /// They print files, perhaps in part or respelled.
    View,
    /// They run some other program, which may have asked the guard.
    Unknown,
}

impl Showing {
    pub fn of(scripts: &[String]) -> Self {
        let commands: Vec<_> = scripts.iter().flat_map(|script| shell::commands(script)).collect();
        let programs: Vec<_> = commands.iter().map(Command::program).filter(|it| !COPIERS.contains(it)).collect();
        // A wrapper around the guard may be given LoopX's registry.
        let names_saved_json = |script: &String| {
            script.split_whitespace().any(|word| word.contains(".json") && !word.contains("registry"))
        };
        if commands.is_empty() {
            Self::Unknown
        } else if programs.is_empty() {
            Self::Copy
        } else if programs.iter().all(|it| VIEWERS.contains(it)) || scripts.iter().any(names_saved_json) {
            Self::View
        } else {
            Self::Unknown
        }
    }
}

/// Whether `command` runs `loopx quota SUBCOMMAND`.
fn runs(command: &Command, subcommand: &str) -> bool {
    let Some(at) = command.position(&["quota", subcommand]) else { return false };
    let names_loopx = command.words[..at].iter().any(|word| word.text.to_ascii_lowercase().contains("loopx"));
    let only_prints = matches!(command.words[0].text.as_str(), "echo" | "printf");
    names_loopx && !only_prints && !command.has("--help") && !command.has("-h")
}

impl Invocation {
    fn of(command: &Command) -> Self {
        let id = |flag| as_name(&command.literal(flag)?);
        let flag = command.literal("--context-delivery");
        let variable = command.environment.get(DELIVERY_VARIABLE).map(|value| value.text.as_str());
        Self {
            ids: Packet {
                goal_id: id("--goal-id"),
                agent_id: id("--agent-id"),
                turn_instance_id: id("--turn-instance-id"),
                ..Packet::default()
            },
            delivery_off: match (flag.as_deref(), variable) {
                (Some("off"), _) => Some(Switch::Flag),
                (None | Some("auto"), Some("off")) => Some(Switch::Environment),
                _ => None,
            },
            forces_delivery: flag.as_deref() == Some("on"),
            delta_off: command.literal("--delta-delivery").as_deref() == Some("off"),
            declares_supported_host: declares_supported_host(command),
            declares_ssh_goal: [
                ("--runtime-profile", "codex_app_ssh_goal"),
                ("--host-surface", "codex_app_ssh"),
                ("-H", "codex_app_ssh"),
            ]
            .into_iter()
            .any(|(flag, value)| command.literal(flag).as_deref() == Some(value)),
            has_goal: command.has("--goal-id"),
            is_filtered: false,
            is_redirected: command.is_redirected,
            // `context-project` presents a turn that a worker has asked for already.
            has_turn: command.has("--turn-instance-id") || command.has("--begin-turn") || !runs(command, "should-run"),
            asks_for_envelope: command.has("--turn-envelope"),
            limits_output: command.has("--max-page-output-bytes"),
            drops_thread_id: command.unset.contains("CODEX_THREAD_ID"),
            shares_directory: command.has("--codex-context-dir"),
            hands_off: command.has("--decision-handoff-socket"),
            is_through_mcp: false,
            moves_to: command.directory.as_ref().filter(|path| path.is_literal).and_then(|path| as_name(&path.text)),
        }
    }
}

/// Whether a guard or a hook names a host that gets deltas. Two declarations at once count as none.
pub fn declares_supported_host(command: &Command) -> bool {
    let value = |long, short| command.literal(long).or_else(|| command.literal(short)).unwrap_or_default();
    let scheduler = [value("--host-surface", "-H"), value("--scheduler-owner", "-O"), value("--execution-mode", "-M")];
    let has_scheduler = scheduler.iter().any(|value| !value.is_empty());
    let is_app = command.has("--codex-app") || command.has("-A");
    let is_on = command.environment.get(DELIVERY_VARIABLE).is_some_and(|value| value.text == "on")
        || command.literal("--context-delivery").as_deref() == Some("on");
    match (is_app, command.literal("--runtime-profile").as_deref(), has_scheduler) {
        (true, None, false) | (false, Some("codex_app_heartbeat" | "codex_app_ssh_goal"), false) => true,
        (false, Some("generic_cli"), false) => is_on,
        (false, None, true) => {
            scheduler == ["codex_app", "host_automation", "hosted_automation"]
                || scheduler == ["codex_app_ssh", "agent_cli_loop", "interactive"]
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(script: &str) -> Option<Invocation> {
        Commands::of([&script.to_owned()]).guards.pop()
    }

    #[test]
    fn flags_and_variables_are_read_as_a_shell_would() {
        let script = "cd src; T=t1\nLOOPX_CONTEXT_DELIVERY=off loopx quota should-run --goal-id='g' --agent-id $A \
                      -A --turn-instance-id \"${T:?}\"";
        let call = guard(script).unwrap();
        let ids = [&call.ids.goal_id, &call.ids.agent_id, &call.ids.turn_instance_id].map(Option::as_deref);
        assert_eq!(ids, [Some("g"), None, Some("t1")]);
        assert_eq!((call.delivery_off, call.moves_to.as_deref()), (Some(Switch::Environment), Some("src")));
        assert!(call.declares_supported_host && call.has_turn);
    }

    #[test]
    fn only_the_guards_own_words_count() {
        let script = "# never pass --context-delivery off\nloopx quota should-run; other --context-delivery off";
        assert_eq!(guard(script).unwrap().delivery_off, None);
        for script in
            ["grep 'loopx quota should-run' a", "loopx quota should-run --help", "echo loopx quota should-run"]
        {
            assert_eq!(guard(script), None, "{script}");
        }
    }

    #[test]
    fn a_pipe_filters_unless_it_only_copies() {
        let route = |rest| {
            let call = guard(&format!("loopx quota should-run {rest}")).unwrap();
            (call.is_filtered, call.is_redirected)
        };
        for rest in ["", "|| true", "2>&1 | tee a.json", "2>/dev/null", ">&2", "; ls | head"] {
            assert_eq!(route(rest), (false, false), "{rest}");
        }
        for rest in ["| jq .", "| tee a | head -c 9", "|& head"] {
            assert_eq!(route(rest), (true, false), "{rest}");
        }
        for rest in ["> a", "1>>a 2>&1", "&> a && cat a"] {
            assert_eq!(route(rest), (false, true), "{rest}");
        }
        assert_eq!(route("> a; head a"), (true, true));
        assert!(guard("OUT=$(loopx quota should-run); echo $OUT | jq .ok").unwrap().is_filtered);
    }

    #[test]
    fn a_host_is_declared_once() {
        let declares = |flags| guard(&format!("loopx quota should-run {flags}")).unwrap().declares_supported_host;
        assert!(declares("-H codex_app_ssh -O agent_cli_loop -M interactive"));
        assert!(!declares("-H codex_app") && !declares("-A --runtime-profile codex_app_heartbeat") && !declares(""));
    }
}
