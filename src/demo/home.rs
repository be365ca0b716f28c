//! What a machine has before any session: a root, registries, projects, hooks and a preference.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::{Map, Value, json};

use super::clock::Clock;
use super::{Agent, Goal};
use crate::digest::ValueDigest;
use crate::json::Document;
use crate::json::canonical::{self, Dialect};
use crate::loopx::preference::{Change, Editor, Generation, Referee, RequestedValue, Store, Switch};
use crate::loopx::root::Places;
use crate::{fs, home, text};

/// Each event's name in `hooks.json` and in a trust key, its matcher, and its time limit.
const HOOK_EVENTS: [(&str, &str, Option<&str>, u32); 5] = [
    ("SessionStart", "session_start", None, 10),
    ("PreCompact", "pre_compact", None, 10),
    ("PostCompact", "post_compact", None, 10),
    ("PostToolUse", "post_tool_use", Some("^Bash$"), 10),
    ("Interrupt", "interrupt", None, 3),
];

const GOALS: [Goal; 5] = [Goal::LedgerExport, Goal::SearchIndex, Goal::PhotoSync, Goal::DocsSite, Goal::InvoiceMailer];

const NOTICE: &str = "\
This home was made by `ctxscope demo`. Its projects, agents and packets are invented.
Look at it with `ctxscope --home` and this directory. It is safe to delete.
";

/// A home that sessions can be started in. Clones share it.
#[derive(Clone, Debug)]
pub struct DemoHome {
    /// Real and absolute. It is text because JSON records it.
    home: Arc<str>,
    pub(super) clock: Clock,
    /// Turns taken on each goal.
    turns: Arc<[AtomicU32; GOALS.len()]>,
}

impl DemoHome {
    /// Furnishes `directory`, which must be empty or absent. No project has hooks yet.
    pub fn new(directory: &Path) -> anyhow::Result<Self> {
        let name = directory.display();
        let home = home::real(directory);
        let home = home.to_str().with_context(|| format!("{name} is not UTF-8, so JSON cannot record it"))?;
        std::fs::create_dir_all(home).with_context(|| format!("cannot create {name}"))?;
        let is_empty = std::fs::read_dir(home).with_context(|| name.to_string())?.next().is_none();
        ensure!(is_empty, "{name} is not empty, and the demo overwrites nothing; name a new directory");
        let stage = Self { home: home.into(), clock: Clock::Present, turns: Arc::default() };
        stage.furnish().with_context(|| format!("cannot write in {name}"))?;
        Ok(stage)
    }

    fn furnish(&self) -> std::io::Result<()> {
        std::fs::write(self.home().join("DEMO.txt"), NOTICE)?;
        let goals = GOALS.map(|goal| {
            json!({"id": goal.id(), "display_name": goal.brief().title, "status": "active", "repo": self.workspace(goal)})
        });
        let registry =
            |goals: &[Value]| json!({"schema_version": "0.1", "common_runtime_root": self.root(), "goals": goals});
        for (goal, entry) in GOALS.into_iter().zip(&goals) {
            std::fs::create_dir_all(self.event_log(goal).with_file_name(""))?;
            super::records::write_store(&self.root(), goal)?;
            write_pretty(self.registry(goal).as_ref(), &registry(std::slice::from_ref(entry)))?;
        }
        write_pretty(&Path::new(&self.root()).join("registry.global.json"), &registry(&goals))?;
        std::fs::create_dir_all(self.codex_home())?;
        self.configure_codex("tool_output_token_limit = 20000\n")
    }

    /// The same home some time ago: what is done through the result is backdated.
    pub fn ago(&self, duration: Duration) -> Self {
        Self { clock: Clock::ago(duration), ..self.clone() }
    }

    pub fn home(&self) -> &Path {
        Path::new(&*self.home)
    }

    pub fn places(&self) -> Places {
        Places::of_home(self.home())
    }

    /// Declares LoopX's hooks in the goal's project, and trusts them. Sessions already running miss them.
    pub fn install_hooks(&self, goal: Goal) -> anyhow::Result<()> {
        let (file, root, journals) = (self.hooks_file(goal), self.root(), self.context_delivery());
        let words = ["loopx", "--runtime-root", &root, "--format", "json", "quota", "context-hook", "--codex-app"];
        let command = text::shell_command(words.into_iter().chain(["--codex-context-root", &journals]));
        let mut hooks = Map::new();
        let mut trust = format!("\n[projects.{}]\ntrust_level = \"trusted\"\n", json!(self.workspace(goal)));
        for (event, key, matcher, timeout) in HOOK_EVENTS {
            // With its keys in this order, the group is also the text that Codex hashes.
            let handler = json!({"async": false, "command": command, "timeout": timeout, "type": "command"});
            let mut group = Map::from_iter([("event_name".into(), json!(key)), ("hooks".into(), json!([handler]))]);
            group.extend(matcher.map(|matcher| ("matcher".into(), json!(matcher))));
            let (slot, hash) = (json!(format!("{file}:{key}:0:0")), ValueDigest::of(serde_json::to_vec(&group)?));
            trust += &format!("\n[hooks.state.{slot}]\ntrusted_hash = \"{hash}\"\n");
            group.shift_remove("event_name");
            hooks.insert(event.into(), json!([group]));
        }
        write_pretty(file.as_ref(), &json!({"hooks": hooks}))?;
        self.clock.date(file.as_ref())?;
        Ok(self.configure_codex(&trust)?)
    }

    /// The LoopX that the demo pretends to have. It runs no program.
    pub fn referee() -> Referee {
        Referee::simulated(Generation::TwoSwitches)
    }

    /// Saves the preference with the real transaction.
    pub fn save_preference(&self, mode: Switch) -> anyhow::Result<()> {
        let editor = Editor::new(&self.places(), Self::referee())?;
        editor.apply(&editor.preview(&Change::Set(RequestedValue::of(mode)))?, &mut |_| {})?;
        if self.clock != Clock::Present {
            self.backdate_latest_receipt()?;
        }
        Ok(self.clock.date(&self.store().path())?)
    }

    /// A receipt's digest covers its time, so it is made again.
    fn backdate_latest_receipt(&self) -> anyhow::Result<()> {
        let path = self.store().history()?.pop().context("the preference left no receipt")?.path;
        let mut receipt: Map<String, Value> = crate::json::from_bytes(&std::fs::read(&path)?)?;
        receipt.shift_remove("receipt_revision");
        receipt.insert("applied_at".into(), self.clock.micros().into());
        let digest = canonical::digest(Document::parse(serde_json::to_vec(&receipt)?)?.root(), Dialect::Python)?;
        receipt.insert("receipt_revision".into(), json!(digest));
        Ok(self.clock.publish(&path, format!("{:#}\n", Value::from(receipt)).as_bytes())?)
    }

    /// Opens a Codex session in the goal's project. It gets a journal if that project has hooks.
    pub fn start(&self, goal: Goal, agent_id: &str) -> anyhow::Result<Agent> {
        Agent::start(self.clone(), goal, agent_id)
    }

    fn configure_codex(&self, lines: &str) -> std::io::Result<()> {
        self.clock.append(&self.codex_home().join("config.toml"), lines.as_bytes())
    }

    pub(super) fn next_turn_id(&self, goal: Goal) -> String {
        format!("hb-{:04}", self.turns[goal as usize].fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub(super) fn root(&self) -> String {
        format!("{}/.loopx", self.home)
    }

    pub(super) fn store(&self) -> Store {
        Store::at(self.root().as_ref())
    }

    pub(super) fn context_delivery(&self) -> String {
        format!("{}/context-delivery", self.root())
    }

    /// Makes a private directory in `context-delivery`, and that too at the first call.
    pub(super) fn private_directory(&self, name: &str) -> std::io::Result<PathBuf> {
        let parent = PathBuf::from(self.context_delivery());
        let path = parent.join(name);
        [&parent, &path].into_iter().filter(|it| !it.is_dir()).try_for_each(|it| fs::write::private_directory(it))?;
        Ok(path)
    }

    pub(super) fn event_log(&self, goal: Goal) -> PathBuf {
        format!("{}/goals/{}/rollout-event-log.jsonl", self.root(), goal.id()).into()
    }

    pub(super) fn codex_home(&self) -> PathBuf {
        self.home().join(".codex")
    }

    pub(super) fn workspace(&self, goal: Goal) -> String {
        format!("{}/projects/{}", self.home, goal.id())
    }

    pub(super) fn registry(&self, goal: Goal) -> String {
        format!("{}/.loopx/registry.json", self.workspace(goal))
    }

    pub(super) fn hooks_file(&self, goal: Goal) -> String {
        format!("{}/.codex/hooks.json", self.workspace(goal))
    }
}

fn write_pretty(path: &Path, value: &Value) -> std::io::Result<()> {
    super::write_file(path, &format!("{value:#}\n"))
}
