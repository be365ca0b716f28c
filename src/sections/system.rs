//! The named sources of `SystemContext`: thirteen core files, `doc:` and `skill:`.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::install::{MANIFEST, PathProblem};
use super::markdown::{Query, is_space};
use super::{Code, Extract, Fault, Install, LineHit, Scope};
use crate::home::normal;

const ALGORITHM: &str = "algorithm";
const LATEST: &str = "LIFEOS/ALGORITHM/LATEST";

const CORE: [(&str, &str); 13] = [
    ("router", "CLAUDE.md"),
    ("constitution", "LIFEOS/LIFEOS_SYSTEM_PROMPT.md"),
    ("operations", "LIFEOS/USER/CONFIG/OPERATIONAL_PREFERENCES.md"),
    (ALGORITHM, LATEST),
    ("algorithm-reference", "LIFEOS/ALGORITHM/AlgorithmReference.md"),
    ("projects", "LIFEOS/USER/PROJECTS.md"),
    ("telos", "LIFEOS/USER/TELOS/PRINCIPAL_TELOS.md"),
    ("principal", "LIFEOS/USER/PRINCIPAL/PRINCIPAL_IDENTITY.md"),
    ("assistant", "LIFEOS/USER/DIGITAL_ASSISTANT/DA_IDENTITY.md"),
    ("principal-memory", "LIFEOS/USER/PRINCIPAL/PRINCIPAL_MEMORY.md"),
    ("assistant-memory", "LIFEOS/USER/DIGITAL_ASSISTANT/DA_MEMORY.md"),
    ("architecture", "LIFEOS/DOCUMENTATION/ARCHITECTURE_SUMMARY.md"),
    ("work", "LIFEOS/MEMORY/STATE/work-digest.md"),
];

/// Links that may lead out of the root, to the user's private files.
const PRIVATE_FOLDERS: [&str; 2] = ["LIFEOS/USER", "LIFEOS/MEMORY"];

#[derive(Clone, Debug, Serialize)]
pub struct Source {
    pub id: String,
    #[serde(serialize_with = "crate::home::lossy")]
    pub path: PathBuf,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceHits {
    #[serde(flatten)]
    pub source: Source,
    pub matches: Vec<LineHit>,
}

impl Install {
    pub fn core_ids() -> impl Iterator<Item = &'static str> {
        CORE.iter().map(|(id, _)| *id)
    }

    /// The core sources, then the skills. As in the real listing, only `algorithm` is checked.
    pub fn sources(&self) -> Result<Vec<Source>, Fault> {
        let listed = |&(id, place): &(&str, &str)| match id {
            ALGORITHM => self.source(id),
            _ => Ok(Source { id: id.to_owned(), path: self.root.join(place) }),
        };
        let skills = match self.discover(Scope::Skills) {
            Ok(found) => found.sources,
            Err(fault) if fault.code == Code::Unreadable => return Err(fault),
            Err(_) => Vec::new(),
        };
        CORE.iter().map(listed).chain(skills.into_iter().map(Ok)).collect()
    }

    /// The source called `id`, with its real path.
    pub fn source(&self, id: &str) -> Result<Source, Fault> {
        let path = if id == ALGORITHM {
            self.algorithm()
        } else if let Some((_, place)) = CORE.iter().find(|(name, _)| *name == id) {
            self.core_file(place)
        } else if let Some(relative) = id.strip_prefix("doc:") {
            self.file_under(Scope::Docs, relative)
        } else if let Some(name) = id.strip_prefix("skill:") {
            self.file_under(Scope::Skills, &format!("{name}/SKILL.md"))
        } else {
            Err(Code::UnknownSource.because(format!("\"{id}\" is no core source, doc:FILE.md or skill:NAME")))
        };
        Ok(Source { id: id.to_owned(), path: path? })
    }

    fn core_file(&self, place: &str) -> Result<PathBuf, Fault> {
        let path = self.root.join(place);
        let mut found = self.file_inside(&self.root, &path);
        for base in PRIVATE_FOLDERS.iter().filter_map(|folder| self.resolve(&self.root.join(folder))) {
            found = found.or_else(|_| self.file_inside(&base, &path));
        }
        match found {
            Ok(path) if path.as_os_str().as_encoded_bytes().ends_with(b".md") => Ok(path),
            Ok(_) => Err(source_fault(PathProblem::Escapes, place)),
            Err(problem) => Err(source_fault(problem, place)),
        }
    }

    fn algorithm(&self) -> Result<PathBuf, Fault> {
        let pointer = self.file_inside(&self.root, &self.root.join(LATEST)).map_err(|problem| match problem {
            PathProblem::Missing => source_fault(problem, LATEST),
            PathProblem::Escapes => Code::PointerEscapes.because(format!("{LATEST} is not a file inside the install")),
        })?;
        let text = String::from_utf8_lossy(&self.read(&pointer)?).into_owned();
        let version = text.trim_matches(is_space);
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|digit| digit.is_ascii_digit());
        if version.split('.').count() != 3 || !version.split('.').all(is_number) {
            let message = format!("{LATEST} holds \"{}\", not a version like 1.2.3", crate::text::clip(version, 40));
            return Err(Code::PointerInvalid.because(message));
        }
        let place = format!("LIFEOS/ALGORITHM/v{version}.md");
        self.file_inside(&self.root, &self.root.join(&place))
            .map_err(|problem| source_fault(problem, &format!("{place}, which LATEST names,")))
    }

    /// The real folder of a scope.
    pub(super) fn base(&self, scope: Scope) -> Result<PathBuf, Fault> {
        self.inside(&self.root, &self.root.join(scope.folder())).map_err(|problem| match problem {
            PathProblem::Missing => source_fault(problem, scope.folder()),
            PathProblem::Escapes => Code::BaseEscapes.because(format!("{} leads out of the install", scope.folder())),
        })
    }

    fn file_under(&self, scope: Scope, relative: &str) -> Result<PathBuf, Fault> {
        if relative.starts_with('/') || relative.split('/').any(|part| part == "..") || !relative.ends_with(".md") {
            return Err(Code::BadSourcePath.because(format!("\"{relative}\" must be a relative .md path without ..")));
        }
        let base = self.base(scope)?;
        self.file_inside(&base, &normal(&base.join(relative)))
            .map_err(|problem| source_fault(problem, &format!("{}/{relative}", scope.folder())))
    }

    pub fn headings(&self, source: &Source) -> Result<Vec<String>, Fault> {
        Ok(self.read_markdown(&source.path)?.heading_names())
    }

    pub fn load_source(&self, id: &str, heading: Option<&str>) -> Result<Extract, Fault> {
        Arc::new(self.read_markdown(&self.source(id)?.path)?).extract(heading, false)
    }

    /// The skill that `id` names, if it has a manifest: such a source is searched by section.
    pub fn sectioned_skill<'a>(&self, id: &'a str) -> Option<&'a str> {
        id.strip_prefix("skill:").filter(|name| self.resolve(&self.skills().join(name).join(MANIFEST)).is_some())
    }

    /// The matching lines of the sources `ids`. One bad source fails it all.
    pub fn search_sources(&self, query: &str, ids: &[&str]) -> Result<Vec<SourceHits>, Fault> {
        let wanted = Query::new(query)?;
        let mut hits = Vec::new();
        for id in ids {
            let source = self.source(id)?;
            let matches = self.read_markdown(&source.path)?.search_plainly(&wanted);
            if !matches.is_empty() {
                hits.push(SourceHits { source, matches });
            }
        }
        Ok(hits)
    }
}

fn source_fault(problem: PathProblem, place: &str) -> Fault {
    match problem {
        PathProblem::Missing => Code::SourceMissing.because(format!("{place} does not exist")),
        PathProblem::Escapes => {
            Code::SourceEscapes.because(format!("{place} is not a Markdown file inside its own folder"))
        }
    }
}
