//! Finding the folders that hold stores: one per host, and one per Gestalt workspace.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::store::Store;
use super::{entries, project};
use crate::fs;
use crate::home::{Home, real};

const FOLDER: &str = "context-mode";
const WORKSPACE_FOLDER: &str = ".gestalt/context-mode";
const LEGACY_FOLDER: &str = ".context-mode";

/// Each host's name, and its folder in the home.
const HOSTS: [(&str, &str); 17] = [
    ("Claude Code", ".claude"),
    ("Codex", ".codex"),
    ("Gestalt", ".codex-gestalt"),
    ("Gemini", ".gemini"),
    ("Cursor", ".cursor"),
    ("VS Code", ".vscode"),
    ("Copilot", ".copilot"),
    ("Kiro", ".kiro"),
    ("Pi", ".pi"),
    ("OMP", ".omp"),
    ("Qwen", ".qwen"),
    ("Kimi", ".kimi-code"),
    ("OpenClaw", ".openclaw"),
    ("OpenCode", ".config/opencode"),
    ("Kilo", ".config/kilo"),
    ("Zed", ".config/zed"),
    ("JetBrains", ".config/JetBrains"),
];

/// Nothing records where workspaces are, so the home is searched breadth-first, this far.
const WALK_FOLDERS: usize = 5000;
const WALK_DEPTH: usize = 6;
const NEVER_WORKSPACES: [&str; 6] = ["node_modules", "target", "vendor", "venv", "__pycache__", "Library"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Host {
    /// A program, or the variable or option that named the folder.
    #[strum(transparent)]
    Named(&'static str),
    #[strum(to_string = "Gestalt workspace")]
    Workspace,
}

/// A folder with `content/` and `sessions/`.
#[derive(Clone, Debug)]
pub struct Root {
    pub path: PathBuf,
    pub host: Host,
    pub stores: Vec<Store>,
    /// Why it was not read.
    pub problem: Option<String>,
}

/// Where the hosts would keep their stores.
fn places(home: &Home, codex_home: Option<&Path>) -> Vec<(Host, PathBuf)> {
    let own = home.variable("CONTEXT_MODE_DIR").map(PathBuf::from).filter(|path| path.is_absolute());
    let moved = [
        ("CONTEXT_MODE_DATA_DIR", home.path_variable("CONTEXT_MODE_DATA_DIR")),
        ("Claude Code", home.path_variable("CLAUDE_CONFIG_DIR")),
    ];
    let usual = HOSTS.map(|(name, folder)| (name, home.join(folder)));
    let holders = moved.into_iter().chain(usual).chain([("Codex", codex_home.map(Path::to_owned))]);
    let roots = holders.map(|(name, holder)| (name, holder.map(|holder| holder.join(FOLDER))));
    let all = [("CONTEXT_MODE_DIR", own)].into_iter().chain(roots).chain([("old layout", home.join(LEGACY_FOLDER))]);
    all.filter_map(|(name, path)| Some((Host::Named(name), path?))).collect()
}

impl Root {
    /// Every root of the home. The work does not depend on how much the stores hold.
    pub fn find(home: &Home, codex_home: Option<&Path>) -> Vec<Self> {
        let home = codex_home.map_or_else(|| home.clone(), |named| home.clone().with_move(named, named));
        let of_hosts =
            places(&home, codex_home).into_iter().filter(|(_, path)| fs::list::may_exist(path) && !path.is_file());
        let mut roots = of_hosts.map(|(host, path)| Self::open(real(&path), host, &home)).collect_vec();
        let projects = roots.iter().flat_map(|root| &root.stores).filter_map(Store::project_folder);
        let folders = nearby_folders(&home).into_iter().chain(projects).collect_vec();
        let workspaces = folders.iter().map(|folder| folder.join(WORKSPACE_FOLDER)).filter(|path| path.is_dir());
        roots.extend(workspaces.sorted().dedup().map(|path| Self::open(path, Host::Workspace, &home)));
        let mut roots = roots.into_iter().unique_by(|root| root.path.clone()).collect_vec();
        project::identify_by_folder(&mut roots, &folders);
        roots
    }

    /// The root at `path`, which may also be a workspace, a host's folder or one database.
    pub fn named(path: &Path, home: &Home) -> Option<Self> {
        let path = real(&home.expand(path));
        let is_root = |path: &PathBuf| ["content", "sessions"].iter().any(|name| path.join(name).is_dir());
        let key = match path.file_name() {
            Some(name) if path.is_file() => Store::key_of(&name.to_string_lossy()),
            _ => None,
        };
        let above = if key.is_some() { path.ancestors().nth(2).map(Path::to_owned) } else { None };
        let found = [path.join(WORKSPACE_FOLDER), path.join(FOLDER), path].into_iter().chain(above).find(is_root)?;
        let known = HOSTS.iter().find(|(_, folder)| found.ends_with(Path::new(folder).join(FOLDER)));
        let host = match known {
            _ if found.ends_with(WORKSPACE_FOLDER) => Host::Workspace,
            _ => Host::Named(known.map_or("--store", |(name, _)| name)),
        };
        let mut root = Self::open(found.clone(), host, &home.clone().with_move(&found, &found));
        root.stores.retain(|store| key.as_ref().is_none_or(|key| *key == store.key));
        Some(root)
    }

    fn open(path: PathBuf, host: Host, home: &Home) -> Self {
        let problem = root_problem(&path, host, home);
        let mut root = Self { path, host, stores: Vec::new(), problem };
        if root.problem.is_none() {
            root.stores = Store::all_in(&root, home);
        }
        root
    }

    /// The workspace or the home in which this root stands at its usual place.
    pub(super) fn holder(&self) -> Option<&Path> {
        let usual = HOSTS.iter().map(|(_, folder)| Path::new(folder).join(FOLDER));
        let mut places = usual.chain([WORKSPACE_FOLDER, LEGACY_FOLDER].map(PathBuf::from));
        self.path.ancestors().nth(places.find(|place| self.path.ends_with(place))?.iter().count())
    }

    /// The entries of `content` or `sessions`. That one of them cannot be listed is the root's `problem`.
    pub(super) fn entries(&self, folder: &str) -> Vec<(String, PathBuf)> {
        if self.problem.is_some() { Vec::new() } else { entries(&self.path.join(folder)).unwrap_or_default() }
    }
}

fn root_problem(root: &Path, host: Host, home: &Home) -> Option<String> {
    if host == Host::Workspace && real(root) != root {
        return Some("is reached through a symbolic link, which Gestalt refuses".into());
    }
    for folder in ["content", "sessions"] {
        let path = root.join(folder);
        if !home.reaches(&real(&path)) {
            return Some("leads out of the home under inspection".into());
        }
        if let Err(problem) = fs::list::entries(&path) {
            return Some(format!("has a {folder} folder that cannot be listed: {problem}"));
        }
    }
    None
}

/// Folders that may be projects: where we were started, and the upper levels of the home.
fn nearby_folders(home: &Home) -> Vec<PathBuf> {
    let here = if home.is_named() { None } else { std::env::current_dir().ok() };
    let mut folders = here.iter().flat_map(|here| here.ancestors()).map(Path::to_owned).collect_vec();
    folders.extend(home.path_variable("CONTEXT_MODE_WORKSPACE"));
    let mut ahead: VecDeque<_> = home.directory().map(|path| (path.to_owned(), 0)).into_iter().collect();
    while let Some((folder, depth)) = ahead.pop_front() {
        let room = WALK_FOLDERS.saturating_sub(folders.len() + ahead.len());
        if depth < WALK_DEPTH && room > 0 {
            let children = std::fs::read_dir(&folder).into_iter().flatten().flatten().take(WALK_FOLDERS);
            ahead.extend(children.filter(may_hold_projects).take(room).map(|entry| (entry.path(), depth + 1)));
        }
        folders.push(folder);
    }
    folders
}

fn may_hold_projects(entry: &std::fs::DirEntry) -> bool {
    let name = entry.file_name();
    entry.file_type().is_ok_and(|kind| kind.is_dir())
        && !name.as_encoded_bytes().starts_with(b".")
        && !NEVER_WORKSPACES.iter().any(|never| name == *never)
}
