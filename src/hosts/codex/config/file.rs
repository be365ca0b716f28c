//! One `config.toml` or `hooks.json`, read as strictly as Codex reads it.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::fs::{self, Links, Problem};
use crate::home::{self, Home};
use crate::text;

pub const CONFIG_FILE: &str = "config.toml";
pub const HOOKS_FILE: &str = "hooks.json";
const SETTINGS_LIMIT: u64 = 4 << 20;

/// A `config.toml`, or a `hooks.json`, which has only `hooks`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub tool_output_token_limit: Option<usize>,
    pub features: Features,
    pub projects: IndexMap<String, Project>,
    pub project_root_markers: Option<Vec<String>>,
    pub hooks: HookTable,
    /// Why Codex refuses this file, although we could read it.
    #[serde(skip)]
    pub rejection: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Features {
    pub hooks: Option<bool>,
    /// The older name of `hooks`.
    pub codex_hooks: Option<bool>,
}

#[derive(Debug, Deserialize)]
pub struct Project {
    pub trust_level: Option<String>,
}

/// Every event that Codex knows, since a fault under any of them spoils the file. It ignores other names.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct HookTable {
    /// By `<declaring file>:<event>:<group>:<handler>`.
    #[serde(rename = "state")]
    pub state: IndexMap<String, HookState>,
    session_start: Vec<Group>,
    session_end: Vec<Group>,
    pre_compact: Vec<Group>,
    post_compact: Vec<Group>,
    pre_tool_use: Vec<Group>,
    post_tool_use: Vec<Group>,
    permission_request: Vec<Group>,
    user_prompt_submit: Vec<Group>,
    subagent_start: Vec<Group>,
    subagent_stop: Vec<Group>,
    stop: Vec<Group>,
    interrupt: Vec<Group>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Group {
    pub matcher: Option<String>,
    pub hooks: Vec<Handler>,
}

/// Left untyped, so that a fault can be named by its key and does not hide the other handlers.
pub type Handler = Map<String, Value>;

#[derive(Debug, Deserialize)]
pub struct HookState {
    pub trusted_hash: Option<String>,
    pub enabled: Option<bool>,
}

#[derive(Deserialize)]
struct HooksFile {
    #[serde(default)]
    hooks: HookTable,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(flatten)]
    unknown: IndexMap<String, IgnoredAny>,
}

/// Why a file says nothing to us.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unusable {
    /// Codex goes on as if there were no file.
    #[error("is a link to a file that does not exist")]
    Dangling,
    #[error("cannot be read: {0}")]
    Unreadable(Problem),
    #[error("does not parse: {0}")]
    Invalid(String),
}

impl Settings {
    /// An absent file says nothing.
    pub fn read(path: &Path, home: &Home) -> Result<Self, Unusable> {
        // People link their settings in from elsewhere, but in a copy a link may lead to the original.
        let links = if home.reaches(&home::real(path)) { Links::Follow } else { Links::Refuse };
        let bytes = match fs::read(path, links, SETTINGS_LIMIT) {
            Ok(bytes) => bytes,
            Err(Problem::Missing) if path.is_symlink() => return Err(Unusable::Dangling),
            Err(Problem::Missing) => return Ok(Self::default()),
            Err(problem) => return Err(Unusable::Unreadable(problem)),
        };
        let text = text::decode(&bytes);
        let is_toml = path.ends_with(CONFIG_FILE);
        let mut settings = if is_toml { Self::from_toml(&text)? } else { Self::from_json(&text)? };
        if std::str::from_utf8(&bytes).is_err() {
            settings.rejection = Some("is not UTF-8".to_owned());
        } else if !is_toml && bytes.starts_with("\u{feff}".as_bytes()) {
            settings.rejection = Some("begins with a byte order mark".to_owned());
        } else if settings.rejection.is_none() {
            settings.rejection = settings.hooks.faulty_handler();
        }
        Ok(settings)
    }

    fn from_toml(text: &str) -> Result<Self, Unusable> {
        // TOML's own message quotes the line, and this file can hold secrets.
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Unusable::Invalid(format!("{} at line {}", error.message(), before.split('\n').count()))
        })
    }

    fn from_json(text: &str) -> Result<Self, Unusable> {
        let file: HooksFile = serde_json::from_str(text).map_err(|error| Unusable::Invalid(error.to_string()))?;
        let unknown = file.unknown.keys().next();
        let rejection =
            unknown.map(|key| format!("has the top-level key `{key}`, where only `hooks` and `description` may be"));
        Ok(Self { hooks: file.hooks, rejection, ..Self::default() })
    }
}

impl HookTable {
    /// The groups of each event, under the event's name.
    pub fn events(&self) -> [(&'static str, &[Group]); 12] {
        [
            ("SessionStart", &self.session_start),
            ("SessionEnd", &self.session_end),
            ("PreCompact", &self.pre_compact),
            ("PostCompact", &self.post_compact),
            ("PreToolUse", &self.pre_tool_use),
            ("PostToolUse", &self.post_tool_use),
            ("PermissionRequest", &self.permission_request),
            ("UserPromptSubmit", &self.user_prompt_submit),
            ("SubagentStart", &self.subagent_start),
            ("SubagentStop", &self.subagent_stop),
            ("Stop", &self.stop),
            ("Interrupt", &self.interrupt),
        ]
    }

    fn faulty_handler(&self) -> Option<String> {
        for (event, groups) in self.events() {
            for (group_index, group) in groups.iter().enumerate() {
                for (index, handler) in group.hooks.iter().enumerate() {
                    if let Some((key, wanted)) = faulty_key(handler) {
                        return Some(format!(
                            "needs {wanted} for `{key}` in hooks.{event}[{group_index}].hooks[{index}]"
                        ));
                    }
                }
            }
        }
        None
    }
}

/// The first key of a handler that Codex cannot take, and what it wants there.
fn faulty_key(handler: &Handler) -> Option<(&'static str, &'static str)> {
    let required: &[&str] = match handler.get("type").and_then(Value::as_str) {
        Some("command") => &["command"],
        Some("mcp_tool") => &["server", "tool"],
        Some("prompt" | "agent") => return None,
        _ => return Some(("type", "one of command, mcp_tool, prompt and agent")),
    };
    for key in required {
        if !handler.get(*key).is_some_and(Value::is_string) {
            return Some((key, "a string"));
        }
    }
    let given = |key: &str| handler.get(key).filter(|value| !value.is_null());
    for key in ["statusMessage", "commandWindows", "command_windows"] {
        if given(key).is_some_and(|value| !value.is_string()) {
            return Some((key, "a string"));
        }
    }
    for key in ["timeout", "additionalContextLimit"] {
        if given(key).is_some_and(|value| !value.is_u64()) {
            return Some((key, "an unsigned integer"));
        }
    }
    if handler.get("async").is_some_and(|value| !value.is_boolean()) {
        return Some(("async", "true or false"));
    }
    None
}
