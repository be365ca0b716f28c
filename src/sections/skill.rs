//! One skill: its manifest, and the text of its sections, read when first wanted.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Serialize;

use super::install::{MANIFEST, PathProblem};
use super::manifest::is_id;
use super::markdown::{Markdown, Query};
use super::{Code, Extract, Fault, Install, Manifest, Section};
use crate::fs;
use crate::home::normal;

#[derive(Debug)]
pub struct Skill {
    pub name: String,
    pub manifest: Manifest,
    install: Install,
    directory: PathBuf,
    /// By real path, so that all sections of a file see one version of it.
    files: Mutex<HashMap<PathBuf, Arc<Markdown>>>,
    extracts: Vec<OnceLock<Result<Extract, Fault>>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SectionHit {
    #[serde(flatten)]
    pub section: Section,
    pub excerpt: String,
}

impl Install {
    /// Always gives a skill. Whatever stops the loader from using it is in its manifest's faults.
    pub fn skill(&self, name: &str) -> Skill {
        let directory = self.skill_directory(name);
        let bytes = directory.clone().and_then(|directory| self.read(&self.manifest_in(&directory)?));
        let manifest = bytes.map_or_else(Manifest::refused, |bytes| Manifest::parse(&bytes));
        Skill {
            name: name.to_owned(),
            extracts: vec![OnceLock::new(); manifest.sections.len()],
            manifest,
            install: self.clone(),
            directory: directory.unwrap_or_default(),
            files: Mutex::default(),
        }
    }

    fn skill_directory(&self, name: &str) -> Result<PathBuf, Fault> {
        if !is_id(name.strip_prefix('_').unwrap_or(name)) {
            return Err(Code::BadSkillName.about(name, format!("\"{name}\" is not the name of a folder in skills/")));
        }
        let skills = self.resolve(&self.skills()).unwrap_or_else(|| self.skills());
        match self.inside(&skills, &skills.join(name)) {
            Ok(directory) if directory.is_dir() => Ok(directory),
            Err(PathProblem::Missing) => {
                Err(Code::SkillMissing.about(name, format!("there is no skill {name} in {}", skills.display())))
            }
            _ => Err(Code::SkillEscapes.about(name, format!("skills/{name} does not lead to a folder inside skills/"))),
        }
    }

    fn manifest_in(&self, directory: &Path) -> Result<PathBuf, Fault> {
        let path = directory.join(MANIFEST);
        fs::list::metadata(&path).map_err(|problem| Fault::unreadable(&path, problem))?;
        self.inside(directory, &path).map_err(|problem| match problem {
            PathProblem::Missing => {
                Code::ManifestMissing.because("the skill has no Context.json, so it is only read whole")
            }
            PathProblem::Escapes => Code::ManifestEscapes.because("Context.json is a link that leads out of the skill"),
        })
    }
}

impl Skill {
    /// The real path of its `Context.json`, if the loader would get as far as reading it.
    pub fn manifest_path(&self) -> Option<PathBuf> {
        if self.directory.is_absolute() { self.install.manifest_in(&self.directory).ok() } else { None }
    }

    /// The manifest, unless the loader would refuse it.
    pub fn accepted(&self) -> Result<&Manifest, Fault> {
        match self.manifest.faults.first() {
            Some(fault) => Err(fault.clone()),
            None => Ok(&self.manifest),
        }
    }

    /// The text of the section at `index` in manifest order.
    pub fn extract(&self, index: usize) -> Result<&Extract, Fault> {
        let section = &self.manifest.sections[index];
        let read = || self.file(&section.file)?.extract(section.heading.as_deref(), section.body_only);
        self.extracts[index].get_or_init(read).as_ref().map_err(Fault::clone)
    }

    fn file(&self, name: &str) -> Result<Arc<Markdown>, Fault> {
        if name.starts_with('/') || !name.ends_with(".md") {
            return Err(Code::FileNotRelativeMd.about(name, format!("{name} must be a relative path ending in .md")));
        }
        // As in Node, `..` is resolved in the text before any link is followed.
        let path = self.install.file_inside(&self.directory, &normal(&self.directory.join(name)));
        let path = path.map_err(|problem| match problem {
            PathProblem::Missing => Code::FileMissing.about(name, format!("{name} does not exist")),
            PathProblem::Escapes => {
                Code::FileEscapes.about(name, format!("{name} is not a regular file inside the skill"))
            }
        })?;
        let mut files = self.files.lock();
        if !files.contains_key(&path) {
            files.insert(path.clone(), Arc::new(self.install.read_markdown(&path)?));
        }
        Ok(Arc::clone(&files[&path]))
    }

    /// The sections whose id, heading or text holds `query`. One broken section fails the search.
    pub fn search(&self, query: &str) -> Result<Vec<SectionHit>, Fault> {
        let manifest = self.accepted()?;
        let wanted = Query::new(query)?;
        let mut hits = Vec::new();
        for (index, section) in manifest.sections.values().enumerate() {
            let heading = section.heading.as_deref().unwrap_or_default();
            let text = format!("{}\n{heading}\n{}", section.id, self.extract(index)?.content());
            if wanted.is_in(&text) {
                hits.push(SectionHit { section: section.clone(), excerpt: wanted.excerpt(&text) });
            }
        }
        Ok(hits)
    }
}
