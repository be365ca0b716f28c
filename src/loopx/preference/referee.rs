//! The installed LoopX as the judge of our writes. Nothing on disk says what it takes: it must be asked.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::configuration::{Configuration, NAMESPACE, Revision};
use super::effect::Support;
use super::program::{DEFAULT_TIMEOUT, Program};
use super::store::Store;
use super::value::Generation;
use crate::home::Home;
use crate::json::Node;

/// Whom to ask. Clones share the answer to [`probe`](Self::probe).
#[derive(Clone, Debug)]
pub struct Referee {
    /// `None` when there is nothing to run, and the probe is settled from the start.
    program: Option<Program>,
    timeout: Duration,
    probe: Arc<OnceLock<Probe>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    NotFound,
    /// None was named, and this machine's says nothing about another home.
    NotAsked,
    /// It was named or found, but failed or timed out.
    Failed {
        program: PathBuf,
        error: String,
    },
    Answered(Installed),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    /// `None` for the simulated one.
    pub program: Option<PathBuf>,
    pub version: Option<String>,
    pub support: Support,
    /// The namespaces in its catalog. The simulated one takes any.
    namespaces: Option<BTreeSet<String>>,
}

/// What LoopX is asked to preview.
#[derive(Clone, Copy, Debug)]
pub(super) enum Candidate<'a> {
    Entry(Node<'a>),
    Whole(&'a Configuration),
}

impl Referee {
    /// The program `named` by `--loopx`, else the one on `PATH`. Runs nothing yet.
    pub fn find(named: Option<&Path>) -> Self {
        Self { program: Program::find(named), timeout: DEFAULT_TIMEOUT, probe: Arc::default() }
    }

    /// Like [`find`](Self::find), but for a home that is not ours only a named program will do.
    pub fn for_home(named: Option<&Path>, home: &Home) -> Self {
        if named.is_some() || home.is_ours() { Self::find(named) } else { Self::settled(Probe::NotAsked) }
    }

    /// Another program, with the same time limit.
    pub(super) fn sibling(&self, program: &Path) -> Self {
        Self::find(Some(program)).with_timeout(self.timeout)
    }

    fn settled(probe: Probe) -> Self {
        Self { program: None, timeout: DEFAULT_TIMEOUT, probe: Arc::new(probe.into()) }
    }

    /// Stands in for a LoopX of `generation` and runs no program.
    pub fn simulated(generation: Generation) -> Self {
        let support = Support::Known(generation);
        let installed = Installed { program: None, version: None, support, namespaces: None };
        Self::settled(Probe::Answered(installed))
    }

    /// Sets the time limit of each call.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        if let Some(program) = &mut self.program {
            program.timeout = timeout;
        }
        self
    }

    pub fn path(&self) -> Option<&Path> {
        self.program.as_ref().map(|program| program.path.as_path())
    }

    /// The program, if it was named rather than found.
    pub(super) fn named(&self) -> Option<&Path> {
        self.program.as_ref().filter(|program| program.is_named).map(|program| program.path.as_path())
    }

    /// Asks for its version and catalog, once. Takes a second or so, and the time limit at most.
    pub fn probe(&self) -> &Probe {
        self.probe.get_or_init(|| self.program.as_ref().map_or(Probe::NotFound, describe))
    }

    /// The answer to [`probe`](Self::probe), if it has come.
    pub fn known(&self) -> Option<&Probe> {
        self.probe.get()
    }

    /// The revision that LoopX finds in `store`, if it accepts `candidate`.
    pub(super) fn preview(&self, store: &Store, candidate: Candidate<'_>) -> Result<Revision, String> {
        let Some(program) = &self.program else { return store.load().map(|stored| stored.revision()) };
        let (arguments, input): (&[_], _) = match candidate {
            Candidate::Entry(entry) => (&["preview", "--namespace", NAMESPACE, "--config-json", "-"], entry.raw()),
            Candidate::Whole(whole) => (&["preview", "--config-json", "-"], whole.bytes().unwrap_or_default()),
        };
        let plan = program.ask(Some(store.root()), arguments, input)?;
        let revision = plan.root().get("current_revision").and_then(|revision| revision.deserialize().ok());
        revision.ok_or_else(|| "its preview names no current revision".into())
    }

    /// Whether LoopX can read `store` as it is now.
    pub(super) fn inspect(&self, store: &Store) -> Result<(), String> {
        match &self.program {
            Some(program) => program.ask(Some(store.root()), &["inspect"], b"").map(drop),
            None => store.load().map(drop),
        }
    }
}

fn describe(program: &Program) -> Probe {
    // Side by side, so that a program that hangs costs the time limit once.
    let (catalog, version) = std::thread::scope(|scope| {
        let version = scope.spawn(|| program.version());
        (program.ask(None, &["describe"], b""), version.join().ok().flatten())
    });
    let installed = catalog.and_then(|catalog| {
        let entries = catalog.root().get("namespaces").ok_or("its catalog lists no namespaces")?;
        let name = |entry: Node<'_>| entry.get("namespace")?.string().map(String::from);
        let support = match entries.items().find(|entry| name(*entry).as_deref() == Some(NAMESPACE)) {
            Some(entry) => Generation::described_by(entry).map_or(Support::Unknown, Support::Known),
            None => Support::Lacking,
        };
        let namespaces = Some(entries.items().filter_map(name).collect());
        Ok(Installed { program: Some(program.path.clone()), version, support, namespaces })
    });
    installed.map_or_else(|error| Probe::Failed { program: program.path.clone(), error }, Probe::Answered)
}

impl Probe {
    pub fn installed(&self) -> Option<&Installed> {
        if let Self::Answered(installed) = self { Some(installed) } else { None }
    }

    pub fn support(&self) -> Support {
        self.installed().map_or(Support::Unknown, |installed| installed.support)
    }
}

impl Installed {
    /// The namespaces of `configuration` that it does not know. Any one of them stops every agent.
    pub fn unknown_namespaces(&self, names: impl Iterator<Item = impl Into<String>>) -> Vec<String> {
        let names = names.map(Into::into);
        names.filter(|name| self.namespaces.as_ref().is_some_and(|known| !known.contains(name))).collect()
    }
}

/// `LoopX 2.1.1 (/usr/bin/loopx)`.
impl fmt::Display for Installed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.program, &self.version) {
            (None, _) => f.write_str("the simulated LoopX"),
            (Some(program), None) => write!(f, "LoopX ({})", program.display()),
            (Some(program), Some(version)) => write!(f, "LoopX {version} ({})", program.display()),
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound => f.write_str("no loopx on PATH"),
            Self::NotAsked => f.write_str("under --home, only a LoopX that --loopx names is asked"),
            Self::Failed { program, error } => write!(f, "{} failed: {error}", program.display()),
            Self::Answered(installed) => installed.fmt(f),
        }
    }
}
