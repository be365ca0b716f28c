//! Finding the runtime root as LoopX does, and the other places where evidence lies.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::fs::{self, Links};
use crate::home::{Home, real};
use crate::hosts::Host;
use crate::json;

const DEFAULT_ROOT: &str = ".loopx";
const LEGACY_ROOT: &str = ".codex/loopx";
pub(super) const GLOBAL_REGISTRY: &str = "registry.global.json";
const CONTROL_FILE_LIMIT: u64 = 16 << 20;

/// How many entries of a root without a registry are asked where the root used to be.
const ORIGIN_SAMPLE: usize = 32;

/// What the user said about where to look.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub home: Option<PathBuf>,
    pub runtime_roots: Vec<PathBuf>,
    pub codex_home: Option<PathBuf>,
    pub claude_home: Option<PathBuf>,
    pub captures: Vec<PathBuf>,
}

/// Everywhere that one inspection looks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Places {
    pub home: Home,
    /// The roots that exist. Under a [`Conflict::Both`] these are the two.
    pub roots: Vec<Root>,
    /// Where a root was sought, in order, for the screen that found nothing.
    pub looked: Vec<PathBuf>,
    /// Why LoopX itself would refuse to choose a root.
    pub conflict: Option<Conflict>,
    /// May not exist. `None` when there is no home directory either.
    pub codex_home: Option<PathBuf>,
    pub claude_home: Option<PathBuf>,
    /// Directories named with `--captures`.
    pub captures: Vec<PathBuf>,
    /// Places where a root may be, but that are closed to us.
    pub problems: Vec<(PathBuf, fs::Problem)>,
    request: Request,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    pub path: PathBuf,
    pub route: Route,
    /// Rebases the paths that files of this root record.
    pub home: Home,
    /// Its files were written somewhere else: recorded inodes mean nothing here.
    pub is_copy: bool,
}

/// How a root was chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Flag,
    Registry(PathBuf),
    Default,
    Legacy,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error("both {} and {} hold state, so LoopX demands an explicit --runtime-root", .default.display(), .legacy.display())]
    Both { default: PathBuf, legacy: PathBuf },
    #[error("{} {what}, so LoopX refuses its default route", .path.display())]
    Unusable { path: PathBuf, what: &'static str },
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag => f.write_str("named with --runtime-root"),
            Self::Registry(path) => write!(f, "named by {}", path.display()),
            Self::Default => f.write_str("the default place"),
            Self::Legacy => f.write_str("the legacy place"),
        }
    }
}

impl Root {
    /// The directory of journals and captures. It may not exist.
    pub fn context_delivery(&self) -> PathBuf {
        self.path.join("context-delivery")
    }

    /// Touched whenever LoopX deletes old captures, as only its newest builds do.
    pub fn retention_clock(&self) -> PathBuf {
        self.context_delivery().join(".retention-sweep")
    }
}

impl Places {
    /// The places of `directory` taken as a home.
    pub fn of_home(directory: &Path) -> Self {
        Self::find(&Request { home: Some(directory.to_owned()), ..Request::default() })
    }

    /// Reads a few small files, however large the roots are.
    pub fn find(request: &Request) -> Self {
        let home = with_origin(request.home.as_deref().map_or_else(Home::own, Home::named));
        let named = |path: &PathBuf| real(&home.expand(path));
        let mut places = Self {
            codex_home: (request.codex_home.as_ref().map(named))
                .or_else(|| home.path_variable("CODEX_HOME"))
                .or_else(|| home.join(".codex")),
            claude_home: (request.claude_home.as_ref().map(named))
                .or_else(|| home.path_variable("CLAUDE_CONFIG_DIR"))
                .or_else(|| home.join(".claude")),
            captures: request.captures.iter().map(named).collect(),
            home: home.clone(),
            request: request.clone(),
            ..Self::default()
        };
        if request.runtime_roots.is_empty() {
            places.route();
        }
        request.runtime_roots.iter().for_each(|path| places.add(named(path), Route::Flag));
        places.share_moves();
        for spelled in request.captures.iter().chain(&request.runtime_roots) {
            places.home = places.home.with_spelling(&home.expand(spelled));
        }
        places
    }

    /// The same search, made again: a root may have appeared or gone.
    pub fn find_again(&self) -> Self {
        Self::find(&self.request)
    }

    /// These places, widened to take in `paths`: homes, roots, or captures and their files.
    pub fn including(self, paths: &[PathBuf]) -> Self {
        let mut request = self.request.clone();
        let is_root = |path: &Path| ["context-delivery", GLOBAL_REGISTRY].iter().any(|name| path.join(name).exists());
        let is_home = |path: &Path| [DEFAULT_ROOT, LEGACY_ROOT].iter().any(|place| is_root(&path.join(place)));
        for path in paths {
            let root = path.ancestors().find(|ancestor| is_root(ancestor));
            let home =
                root.and_then(|root| root.ancestors().take(3).find(|it| is_home(it))).or(is_home(path).then_some(path));
            let directory = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
            match (root, home) {
                (Some(root), _) if self.roots.iter().any(|known| known.path == root) => {}
                (_, Some(home)) if request == Request::default() && self.home.directory() != Some(home) => {
                    request.home = Some(home.to_owned());
                }
                (Some(root), _) => request.runtime_roots.push(root.to_owned()),
                (None, Some(home)) => {
                    request.runtime_roots.extend(Self::of_home(home).roots.into_iter().map(|it| it.path))
                }
                (None, None) => request.captures.push(directory.to_owned()),
            }
        }
        if request == self.request { self } else { Self::find(&request) }
    }

    /// The home of each host. It may not exist.
    pub fn hosts(&self) -> impl Iterator<Item = (Host, &Path)> {
        [Host::Codex, Host::ClaudeCode].into_iter().filter_map(|host| Some((host, self.home_of(host)?)))
    }

    pub fn home_of(&self, host: Host) -> Option<&Path> {
        match host {
            Host::Codex => self.codex_home.as_deref(),
            Host::ClaudeCode => self.claude_home.as_deref(),
        }
    }

    /// The root whose preference and hooks are in question: the first.
    pub fn root(&self) -> Option<&Root> {
        self.roots.first()
    }

    fn route(&mut self) {
        let project = (!self.home.is_named()).then(|| real(Path::new(".loopx/registry.json")));
        if let Some(registry) = self.home.path_variable("LOOPX_REGISTRY").or(project)
            && let Some(root) = self.declared_root(&registry)
        {
            return self.add(real(&root), Route::Registry(registry));
        }
        let (Some(default), Some(legacy)) = (self.home.join(DEFAULT_ROOT), self.home.join(LEGACY_ROOT)) else { return };
        self.looked = vec![default.clone(), legacy.clone()];
        self.conflict = unusable(&default).or_else(|| unusable(&legacy));
        match (has_state(&default, true), has_state(&legacy, false)) {
            (_, false) => self.add_or_follow(default, Route::Default),
            (false, true) => self.add_or_follow(legacy, Route::Legacy),
            (true, true) => {
                self.conflict = Some(Conflict::Both { default: default.clone(), legacy: legacy.clone() });
                self.add(default, Route::Default);
                self.add(legacy, Route::Legacy);
            }
        }
    }

    /// A default root's own registry may send LoopX on to another.
    fn add_or_follow(&mut self, root: PathBuf, route: Route) {
        let registry = root.join(GLOBAL_REGISTRY);
        let declared = self.declared_root(&registry);
        match declared.map(|path| real(&path)).filter(|path| *path != real(&root) && path.is_dir()) {
            Some(elsewhere) => self.add(elsewhere, Route::Registry(registry)),
            None => self.add(root, route),
        }
    }

    /// The `common_runtime_root` of a registry, which may be the pair `[header, registry]`.
    fn declared_root(&mut self, registry: &Path) -> Option<PathBuf> {
        let value = match control_file(registry) {
            Ok(value) => value,
            Err(fs::Problem::Missing) => return None,
            // It may name another root, so the one that we fall back on is not known to be right.
            Err(problem) => {
                self.problems.push((registry.to_owned(), problem));
                return None;
            }
        };
        let declared =
            value.get(1).unwrap_or(&value)["common_runtime_root"].as_str().filter(|text| !text.is_empty())?;
        let directory = registry.parent()?;
        let start = if directory.ends_with(DEFAULT_ROOT) { directory.parent()? } else { directory };
        self.home.rebase(start.join(self.home.expand(Path::new(declared))))
    }

    fn add(&mut self, path: PathBuf, route: Route) {
        if !self.looked.contains(&path) {
            self.looked.push(path.clone());
        }
        if let Err(problem) = fs::list::metadata(&path) {
            self.problems.push((path.clone(), problem));
        }
        if !path.is_dir() || self.roots.iter().any(|root| root.path == path) {
            return;
        }
        // Through a link, the recorded name is only another spelling of the root.
        let recorded = recorded_root(&path).unwrap_or_else(|| path.clone());
        let home = self.home.clone().with_move(&recorded, &path);
        self.roots.push(Root { is_copy: real(&recorded) != real(&path), path, route, home });
    }

    /// Transcripts belong to no root, so the shared home learns where each copied root went.
    fn share_moves(&mut self) {
        for root in &self.roots {
            let is_inspected = |origin: &PathBuf| self.roots.iter().any(|other| other.path == *origin);
            let origin = recorded_root(&root.path).filter(|path| !is_inspected(path));
            if origin.is_some() || root.route == Route::Flag {
                self.home = self.home.clone().with_move(origin.as_ref().unwrap_or(&root.path), &root.path);
            }
        }
    }
}

/// Tells `home` where it stood when LoopX wrote to it.
fn with_origin(home: Home) -> Home {
    let origin = [DEFAULT_ROOT, LEGACY_ROOT].into_iter().find_map(|place| {
        let root = home.join(place)?;
        let recorded = recorded_root(&root)?;
        let directory = home.directory()?;
        // A named home may keep its root anywhere inside it. Ours is a copy only if it plainly looks like one.
        let is_same_place = |rest: &Path| {
            rest == Path::new(place)
                || (home.is_named() && rest.iter().next().is_some() && directory.join(rest).is_dir())
        };
        let is_ours = !home.is_named() && !["goals", "context-delivery"].iter().any(|name| root.join(name).exists());
        if is_ours {
            return None;
        }
        let origins = recorded.ancestors().filter(|origin| recorded.strip_prefix(origin).is_ok_and(is_same_place));
        let origin = origins.last()?;
        // Through a link, the recorded name is only another spelling of this home.
        (home.is_named() || real(origin) != directory).then(|| origin.to_owned())
    });
    match origin {
        Some(origin) => home.recorded_at(&origin),
        None => home,
    }
}

fn control_file(path: &Path) -> Result<Value, fs::Problem> {
    let bytes = fs::read(path, Links::Follow, CONTROL_FILE_LIMIT)?;
    json::from_bytes(&bytes).map_err(|error| fs::Problem::Io(format!("is not valid JSON: {error}")))
}

/// What the files of `root` call it.
fn recorded_root(root: &Path) -> Option<PathBuf> {
    let absolute = |value: &Value| value.as_str().map(PathBuf::from).filter(|path| path.is_absolute());
    let from_registry =
        control_file(&root.join(GLOBAL_REGISTRY)).ok().and_then(|it| absolute(&it["common_runtime_root"]));
    from_registry.or_else(|| {
        let mut entries = std::fs::read_dir(root.join("context-delivery")).ok()?.flatten().take(ORIGIN_SAMPLE);
        entries.find_map(|entry| absolute(&control_file(&entry.path().join("decision.json")).ok()?["runtime_root"]))
    })
}

fn unusable(root: &Path) -> Option<Conflict> {
    let kind = root.symlink_metadata().ok()?.file_type();
    let registry = root.join(GLOBAL_REGISTRY);
    let (path, what) = if kind.is_symlink() {
        (root, "is a symbolic link")
    } else if !kind.is_dir() {
        (root, "is not a directory")
    } else if !registry.symlink_metadata().ok()?.is_file() {
        (registry.as_path(), "is not a regular file")
    } else {
        return None;
    };
    Some(Conflict::Unusable { path: path.to_owned(), what })
}

/// Whether `root` holds more than the litter that LoopX leaves in places it only passed through.
fn has_state(root: &Path, may_be_project: bool) -> bool {
    let is_project = may_be_project && root.join("registry.json").is_file();
    any_entry(root, |name, path| match name.strip_prefix(GLOBAL_REGISTRY) {
        Some(".lock" | ".lock.holder" | ".lock.holder.json" | ".lock.incidents.jsonl" | ".ts-effect.lock") => false,
        _ if name == "lark-consumers" => any_entry(path, |name, _| !name.contains(".lock")),
        _ if name == "runtime" => any_entry(path, |name, goals| {
            name != "goals"
                || any_entry(goals, |_, goal| any_entry(goal, |name, _| !name.starts_with("rollout-event-log.jsonl")))
        }),
        _ if is_project && name == "goals" => {
            any_entry(path, |_, goal| any_entry(goal, |name, _| !name.starts_with("ACTIVE_GOAL_STATE.md")))
        }
        _ => !(is_project && name.starts_with("registry.json")),
    })
}

/// A directory that is closed to us may hold anything.
fn any_entry(directory: &Path, test: impl Fn(&str, &Path) -> bool) -> bool {
    match std::fs::read_dir(directory) {
        Ok(entries) => entries.flatten().any(|entry| test(&entry.file_name().to_string_lossy(), &entry.path())),
        Err(error) => error.kind() == std::io::ErrorKind::PermissionDenied,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn home_with(files: &[(&str, &str)]) -> (tempfile::TempDir, PathBuf) {
        let scratch = tempfile::tempdir().unwrap();
        let home = real(scratch.path());
        for (name, text) in files {
            std::fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
            std::fs::write(home.join(name), text).unwrap();
        }
        (scratch, home)
    }

    fn routes(files: &[&str]) -> (Vec<Route>, bool) {
        let (_scratch, home) = home_with(&files.iter().map(|name| (*name, "{}")).collect::<Vec<_>>());
        let places = Places::of_home(&home);
        (places.roots.into_iter().map(|root| root.route).collect(), places.conflict.is_some())
    }

    #[test]
    fn the_default_route_follows_state() {
        let (default, legacy) = (".loopx/registry.global.json", ".codex/loopx/registry.global.json");
        assert_eq!(routes(&[]), (vec![], false));
        assert_eq!(routes(&[default, ".codex/loopx/registry.global.json.lock"]), (vec![Route::Default], false));
        assert_eq!(routes(&[legacy, ".loopx/registry.json"]), (vec![Route::Legacy], false));
        assert_eq!(routes(&[legacy, ".loopx/runtime/goals/g/rollout-event-log.jsonl"]), (vec![Route::Legacy], false));
        assert_eq!(routes(&[default, legacy]), (vec![Route::Default, Route::Legacy], true));
    }

    #[test]
    fn a_copied_home_follows_its_registry_inside_the_copy() {
        let registry = r#"{"common_runtime_root": "/srv/ann/state/loopx"}"#;
        let (_scratch, home) = home_with(&[(".loopx/registry.global.json", registry), ("state/loopx/goals/x", "")]);
        let places = Places::of_home(&home);
        assert_eq!(places.roots[0].path, home.join("state/loopx"));
        assert_eq!(places.home.rebase("/srv/ann/app"), Some(home.join("app")));
    }

    #[test]
    fn a_registry_that_cannot_be_read_is_a_problem() {
        let (_scratch, home) = home_with(&[(".loopx/registry.global.json", r#"{"common_runtime_root": "/el"#)]);
        let places = Places::of_home(&home);
        assert_eq!(places.problems[0].0, home.join(".loopx/registry.global.json"));
        assert!(places.problems[0].1.to_string().starts_with("is not valid JSON"));
    }

    #[test]
    fn a_copied_root_is_rebased_on_its_own() {
        let (_scratch, copy) = home_with(&[("registry.global.json", r#"{"common_runtime_root": "/srv/loopx"}"#)]);
        let places = Places::find(&Request { runtime_roots: vec![copy.clone()], ..Request::default() });
        assert!(places.roots[0].is_copy);
        assert_eq!(places.home.rebase("/srv/loopx/goals"), Some(copy.join("goals")));
    }
}
