//! What a machine has before any session: a root, registries, projects and a preference.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::agent::OUTPUT_LIMIT;
use super::packet::{ADDED_REQUIREMENT_TURN, Packet};
use super::turn::Turn;
use super::{Clock, Goal, write_file};
use crate::digest::FileDigest;
use crate::json::Document;
use crate::json::canonical::{self, Dialect};
use crate::loopx::preference::{Change, Configuration, Editor, Generation, Referee, RequestedValue, Store, Switch};
use crate::loopx::root::Places;
use crate::{fs, home};

const GOALS: [Goal; 5] = [Goal::LedgerExport, Goal::SearchIndex, Goal::PhotoSync, Goal::DocsSite, Goal::InvoiceMailer];

const NOTICE: &str = "\
This home was made by `ctxscope demo`. Its projects, agents and packets are invented.
Look at it with `ctxscope --home` and this directory. It is safe to delete.
";

/// A home that sessions can be started in. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct DemoHome {
    /// Real and absolute. It is text because JSON records it.
    home: Arc<str>,
    pub clock: Clock,
    /// Turns taken on each goal.
    turns: Arc<[AtomicU32; GOALS.len()]>,
}

impl DemoHome {
    /// Sets up the demo's goals in `directory`, which must be empty or absent. No project has hooks yet.
    pub fn new(directory: &Path) -> anyhow::Result<Self> {
        let home = Self::empty(directory, Clock::default())?;
        home.write_goals().with_context(|| format!("cannot write in {}", directory.display()))?;
        Ok(home)
    }

    /// Like [`new`](Self::new), but with nothing in it.
    pub fn empty(directory: &Path, clock: Clock) -> anyhow::Result<Self> {
        let name = directory.display();
        let home = home::real(directory);
        let home = home.to_str().with_context(|| format!("{name} is not UTF-8, so JSON cannot record it"))?;
        std::fs::create_dir_all(home).with_context(|| format!("cannot create {name}"))?;
        let is_empty = std::fs::read_dir(home).with_context(|| name.to_string())?.next().is_none();
        ensure!(is_empty, "{name} is not empty, and the demo overwrites nothing; name a new directory");
        Ok(Self { home: home.into(), clock, turns: Arc::default() })
    }

    fn write_goals(&self) -> io::Result<()> {
        write_file(&self.home().join("DEMO.txt"), NOTICE)?;
        let entries = GOALS.map(|goal| (goal.id(), Some(goal.text().title), self.workspace(goal)));
        for (goal, entry) in GOALS.into_iter().zip(&entries) {
            std::fs::create_dir_all(self.goal_directory(goal.id()))?;
            self.write_store(goal)?;
            self.write_registry(self.registry(goal).as_ref(), std::slice::from_ref(entry))?;
        }
        self.register(&entries)?;
        self.configure_codex(&format!("tool_output_token_limit = {OUTPUT_LIMIT}\n"))
    }

    /// Writes the goal's Todos and requirements as LoopX's File store holds them.
    fn write_store(&self, goal: Goal) -> io::Result<()> {
        let packet = Packet { goal, turn: &self.turn(goal.id(), "", String::new()), number: ADDED_REQUIREMENT_TURN };
        let name = format!("authority/file-v0/authority-store-{}.json", &FileDigest::of(goal.id()).hex()[..16]);
        let store = json!({"schema_version": "loopx_file_authority_store_v1", "head": packet.stored_state()});
        write_file(&Path::new(&self.root()).join(name), &format!("{store}\n"))
    }

    /// Writes the root's registry, from each goal's id, title and project.
    pub fn register(&self, goals: &[(&str, Option<&str>, String)]) -> io::Result<()> {
        self.write_registry(&Path::new(&self.root()).join("registry.global.json"), goals)
    }

    fn write_registry(&self, path: &Path, goals: &[(&str, Option<&str>, String)]) -> io::Result<()> {
        let goals = goals
            .iter()
            .map(|(id, title, repo)| json!({"id": id, "display_name": title, "status": "active", "repo": repo}));
        let registry =
            json!({"schema_version": "0.1", "common_runtime_root": self.root(), "goals": Value::from_iter(goals)});
        self.clock.publish(path, format!("{registry:#}\n").as_bytes())
    }

    /// The same home some time ago: what is done through the result is backdated.
    pub fn ago(&self, duration: Duration) -> Self {
        self.with_clock(Clock::at(Timestamp::now().checked_sub(duration).unwrap_or_default(), Duration::ZERO))
    }

    pub fn with_clock(&self, clock: Clock) -> Self {
        Self { clock, ..self.clone() }
    }

    pub fn home(&self) -> &Path {
        Path::new(&*self.home)
    }

    pub fn places(&self) -> Places {
        Places::of_home(self.home())
    }

    /// The LoopX that the demo pretends to have. It runs no program.
    pub(crate) fn referee() -> Referee {
        Referee::simulated(Generation::TwoSwitches)
    }

    /// Saves the preference with the real transaction.
    pub fn save_preference(&self, mode: Switch) -> anyhow::Result<()> {
        let editor = Editor::new(&self.places(), Self::referee())?;
        editor.apply(&editor.preview(&Change::Set(RequestedValue::of(mode)))?, &mut |_| {})?;
        if !self.clock.is_present() {
            self.backdate_latest_receipt()?;
        }
        Ok(self.clock.date(&self.store().path())?)
    }

    /// Stores `value` as `generation` would, with no transaction and no check.
    pub fn overwrite_preference(&self, generation: Generation, value: RequestedValue) -> anyhow::Result<()> {
        let configuration = Configuration::default().with_entry(&json!(generation.grant(value, None)).to_string())?;
        Ok(self.clock.publish(&self.store().path(), configuration.bytes().unwrap_or_default())?)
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

    pub(super) fn next_turn(&self, goal: Goal, agent_id: &str) -> Turn {
        let number = self.turns[goal as usize].fetch_add(1, Ordering::Relaxed) + 1;
        self.turn(goal.id(), agent_id, format!("hb-{number:04}"))
    }

    pub(super) fn root(&self) -> String {
        format!("{}/.loopx", self.home)
    }

    pub(super) fn store(&self) -> Store {
        Store::at(self.root().as_ref())
    }

    pub(super) fn context_delivery(&self) -> PathBuf {
        Path::new(&self.root()).join("context-delivery")
    }

    /// Makes a private directory in `context-delivery`, and that too at the first call. A mode that was changed stays.
    pub(super) fn make_private(&self, directory: &Path) -> io::Result<()> {
        for directory in [&self.context_delivery(), directory] {
            if !directory.is_dir() {
                fs::write::private_directory(directory)?;
            }
        }
        Ok(())
    }

    pub(super) fn goal_directory(&self, goal_id: &str) -> PathBuf {
        Path::new(&self.root()).join("goals").join(goal_id)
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

    pub(super) fn hooks_file(&self, goal: Goal) -> PathBuf {
        Path::new(&self.workspace(goal)).join(".codex/hooks.json")
    }
}
