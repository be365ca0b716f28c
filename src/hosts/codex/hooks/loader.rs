//! Reads the files that apply in one directory, and decides for each hook whether Codex runs it there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::declaration::{Declaration, declarations};
use super::trust::Trust;
use super::{Fault, Hook, HookEvent, Setup, Verdict};
use crate::home::Home;
use crate::hosts::codex::config::{CONFIG_FILE, HOOKS_FILE, Layer, Settings, Unusable};

/// A settings file, read once however many directories it applies to.
pub(super) struct File {
    path: PathBuf,
    pub settings: Settings,
    declarations: Vec<Declaration>,
    /// What is wrong with it, to follow its name in a sentence.
    problem: Option<String>,
    is_dangling: bool,
}

impl File {
    pub fn read(path: PathBuf, home: &Home) -> Self {
        let (settings, problem, is_dangling) = match Settings::read(&path, home) {
            Ok(mut settings) => {
                let problem = settings.rejection.take().map(|why| format!("{why}, so Codex rejects the whole file"));
                (settings, problem, false)
            }
            Err(why) => (Settings::default(), Some(why.to_string()), matches!(why, Unusable::Dangling)),
        };
        Self { path, declarations: declarations(&settings), settings, problem, is_dangling }
    }

    fn fault(&self, verdict: Verdict, text: String) -> Fault {
        Fault { verdict, file: self.path.clone(), text }
    }
}

pub(super) struct Loader<'a> {
    home: &'a Home,
    codex_home: &'a Path,
    user: &'a Rc<File>,
    trust: Trust<'a>,
    files: HashMap<PathBuf, Rc<File>>,
    pub looked: IndexSet<PathBuf>,
    pub problems: IndexMap<PathBuf, String>,
}

impl<'a> Loader<'a> {
    pub fn new(user: &'a Rc<File>, codex_home: &'a Path, home: &'a Home) -> Self {
        Self {
            home,
            codex_home,
            user,
            trust: Trust::new(&user.settings, codex_home, home),
            files: HashMap::from([(user.path.clone(), Rc::clone(user))]),
            looked: IndexSet::new(),
            problems: IndexMap::new(),
        }
    }

    /// The hooks of a thread to which `layers` apply besides the user's.
    pub fn setup(&mut self, layers: &[Layer]) -> Setup {
        let mut sources =
            vec![(self.file(self.codex_home, HOOKS_FILE), None), (self.file(self.codex_home, CONFIG_FILE), None)];
        let mut configs = vec![Rc::clone(self.user)];
        for layer in layers.iter().filter(|layer| layer.is_trusted || layer.directory.is_dir()) {
            for name in [HOOKS_FILE, CONFIG_FILE] {
                sources.push((self.file(&layer.hooks_directory, name), Some(layer)));
            }
            if layer.is_trusted {
                configs.push(self.file(&layer.directory, CONFIG_FILE));
            }
        }

        let mut setup = Setup::default();
        let loaded = sources.iter().filter(|(_, layer)| layer.is_none_or(|layer| layer.is_trusted));
        for file in configs.iter().chain(loaded.map(|(file, _)| file)) {
            if let Some(problem) = &file.problem {
                self.problems.insert(file.path.clone(), problem.clone());
                setup.problem.get_or_insert_with(|| (file.path.clone(), problem.clone()));
            }
        }

        let shared_fault = self.broken_config(&configs).or_else(|| self.switched_off(&configs));
        let mut judged = Vec::new();
        for (file, layer) in &sources {
            let file_fault = shared_fault.clone().or_else(|| self.file_fault(file, *layer));
            for declaration in &file.declarations {
                let fault = file_fault.clone().or_else(|| self.trust_fault(file, declaration));
                judged.push((file, layer, declaration, fault));
            }
        }
        let running: Vec<_> = judged.iter().filter(|(.., fault)| fault.is_none()).map(|(_, _, it, _)| *it).collect();
        let missed = HookEvent::ALL.map(|event| (event, missed_by_all(event, &running)));
        let missed = HashMap::from(missed);
        for (file, layer, declaration, fault) in judged {
            let fault = fault.or_else(|| self.matcher_fault(file, declaration, &missed[&declaration.event]));
            setup.hooks.push(Hook {
                event: declaration.event,
                verdict: fault.as_ref().map_or(Verdict::Trusted, |fault| fault.verdict),
                file: file.path.clone(),
                pointer: declaration.pointer.clone(),
                project: layer.map(|layer| layer.folder.clone()),
                program: declaration.program(),
                words: declaration.command.texts(),
                aim: declaration.aim(),
                fault,
            });
        }
        setup
    }

    fn file(&mut self, directory: &Path, name: &str) -> Rc<File> {
        let path = directory.join(name);
        self.looked.insert(path.clone());
        Rc::clone(self.files.entry(path.clone()).or_insert_with(|| Rc::new(File::read(path, self.home))))
    }

    fn name(&self, file: &File) -> String {
        self.home.abbreviate(&file.path)
    }

    fn broken(&self, file: &File) -> Option<Fault> {
        Some(file.fault(Verdict::Broken, format!("{} {}", self.name(file), file.problem.as_ref()?)))
    }

    /// Codex does not start on a `config.toml` that it cannot load.
    fn broken_config(&self, configs: &[Rc<File>]) -> Option<Fault> {
        // It passes over a dangling link. If that is the user's file, the record of trust has gone with it.
        let mut needed = configs.iter().filter(|file| !file.is_dangling || Rc::ptr_eq(file, self.user));
        needed.find_map(|file| self.broken(file))
    }

    /// Layers override each other key by key. Only then does the feature's new name win over its old one.
    fn switched_off(&self, configs: &[Rc<File>]) -> Option<Fault> {
        let new = configs.iter().rev().find_map(|file| Some((file, "hooks", file.settings.features.hooks?)));
        let old =
            configs.iter().rev().find_map(|file| Some((file, "codex_hooks", file.settings.features.codex_hooks?)));
        let (file, key, is_on) = new.or(old)?;
        (!is_on).then(|| {
            file.fault(Verdict::Disabled, format!("{} sets `{key} = false` under [features]", self.name(file)))
        })
    }

    fn file_fault(&self, file: &File, layer: Option<&Layer>) -> Option<Fault> {
        let Some(layer) = layer else { return self.broken(file) };
        let name = self.name(file);
        if !layer.is_trusted {
            let (config, key) = (self.name(self.user), &layer.project_key);
            let sentence =
                format!("{name} is not loaded: {config} lacks `trust_level = \"trusted\"` under [projects.{key:?}]");
            return Some(self.user.fault(Verdict::Untrusted, sentence));
        }
        if !layer.directory.is_dir() {
            let folder = self.home.abbreviate(&layer.directory);
            return Some(
                file.fault(
                    Verdict::Unloaded,
                    format!("{name} is not loaded in a worktree that has no folder {folder}"),
                ),
            );
        }
        self.broken(file)
    }

    fn trust_fault(&self, file: &File, declaration: &Declaration) -> Option<Fault> {
        let verdict = self.trust.verdict(&file.path, &declaration.slot, declaration.hash);
        let (name, config) = (self.name(file), self.name(self.user));
        let entry = format!("[hooks.state.\"…:{}\"]", declaration.slot);
        let reason = match verdict {
            Verdict::Trusted => return None,
            Verdict::Modified => {
                format!("has changed since it was trusted: `trusted_hash` under {entry} in {config} differs")
            }
            Verdict::Disabled => format!("is switched off: {config} sets `enabled = false` under {entry}"),
            _ => format!("is not trusted: {config} has no `trusted_hash` under {entry}"),
        };
        Some(file.fault(verdict, format!("the {} hook in {name} {reason}", declaration.event)))
    }

    fn matcher_fault(&self, file: &File, declaration: &Declaration, missed: &[&str]) -> Option<Fault> {
        let coverage = &declaration.coverage;
        let reason = if !coverage.is_valid {
            "is not a regular expression".to_owned()
        } else if !missed.is_empty() {
            format!("misses {}", missed.join(", "))
        } else {
            return None;
        };
        let (event, name, matcher) = (declaration.event, self.name(file), &coverage.matcher);
        Some(file.fault(
            Verdict::Unmatched,
            format!("the {event} hook in {name} has the `matcher` {matcher:?}, which {reason}"),
        ))
    }
}

/// The occasions of `event` on which no hook runs. Several groups may share an event between them.
fn missed_by_all(event: HookEvent, running: &[&Declaration]) -> Vec<&'static str> {
    let mut of_event = running.iter().filter(|declaration| declaration.event == event);
    let Some(first) = of_event.next() else { return Vec::new() };
    let mut missed = first.coverage.missed.clone();
    for other in of_event {
        missed.retain(|occasion| other.coverage.missed.contains(occasion));
    }
    missed
}
