//! The copies of LoopX that Codex's hooks run. The agents depend on those, whichever one we find on `PATH`.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::error::Error;
use super::referee::Referee;
use crate::fs::{self, Access};
use crate::home::{self, Home};
use crate::hosts::codex::hooks::{Hook, Hooks, Verdict};
use crate::loopx::root::Places;
use crate::text;

/// A program that a trusted or user-level hook names.
#[derive(Clone, Debug)]
pub(super) struct HookProgram {
    /// As the hook spells it.
    name: String,
    file: PathBuf,
    /// Whom to ask, or why we may not.
    referee: Result<Referee, String>,
}

impl HookProgram {
    /// Those that are not the `first` referee itself. Runs nothing.
    pub fn all(places: &Places, first: &Referee) -> Vec<Self> {
        let Some(codex_home) = &places.codex_home else { return Vec::new() };
        let hooks = Hooks::read(codex_home, &places.home, &Default::default());
        // Anyone can put a hook into a repository, so a project's counts only once the user has trusted it.
        let counts =
            |hook: &&Hook| hook.project.is_none() || matches!(hook.verdict, Verdict::Trusted | Verdict::Unmatched);
        let mut programs = Vec::new();
        let located = hooks.declared.iter().filter(counts).filter_map(|hook| Some((hook, locate(hook, &places.home)?)));
        for (hook, path) in located.unique_by(|(_, path)| path.clone()) {
            if first.path().is_some_and(|asked| home::real(asked) == home::real(&path)) {
                continue;
            }
            let referee = may_run(&path, &places.home).map(|()| first.sibling(&path));
            programs.push(Self { name: hook.program.clone().unwrap_or_default(), file: hook.file.clone(), referee });
        }
        programs
    }

    pub fn referee(&self) -> Result<&Referee, Error> {
        self.referee.as_ref().map_err(|reason| self.refusal(reason))
    }

    pub fn refusal(&self, reason: &str) -> Error {
        Error::Refused(format!(
            "your hooks call {} (in {}), so it must check this write, but {reason}. Name it with --loopx if it is a \
             working LoopX, or else correct the hooks",
            text::shell_word(&self.name),
            self.file.display()
        ))
    }
}

/// Where a hook's program is. `None` for a bare name that is not a `loopx` on our `PATH`: Codex has its own.
fn locate(hook: &Hook, home: &Home) -> Option<PathBuf> {
    let name = hook.program.as_deref()?;
    if !name.contains('/') {
        return if name == "loopx" { Referee::for_home(None, home).path().map(Path::to_owned) } else { None };
    }
    let recorded = match &hook.project {
        Some(project) if !name.starts_with(['~', '$']) => project.join(name),
        _ => PathBuf::from(name),
    };
    Some(home.rebase(&recorded).unwrap_or(recorded))
}

fn may_run(path: &Path, home: &Home) -> Result<(), String> {
    if !home.is_ours() {
        return Err("we run no program that another home's files name".to_owned());
    }
    if path.is_relative() {
        return Err("only the hook's own shell knows where that is".to_owned());
    }
    if !path.ends_with("loopx") {
        return Err("we run no program from a hook unless it is called loopx".to_owned());
    }
    let metadata = path.metadata().map_err(|error| format!("it cannot be run: {}", fs::Problem::from(error)))?;
    if ![0, fs::current_user()].contains(&Access::of(&metadata).owner) {
        return Err("it belongs to another user".to_owned());
    }
    Ok(())
}
