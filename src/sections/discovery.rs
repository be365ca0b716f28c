//! Listing and searching all documents or all skills, a page at a time.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use serde::Serialize;

use super::markdown::Query;
use super::{Code, Fault, Install, LineHit, SectionHit, Source};
use crate::fs;

const PAGE_LIMIT: usize = 50;

/// ASCII that sorts before digits and letters, in Unicode's collation order.
const PUNCTUATION: &str = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    Docs,
    Skills,
}

/// What a walk found.
#[derive(Debug, Default)]
pub struct Discovered {
    pub sources: Vec<Source>,
    /// Links that escape or dangle, and skills without an entry.
    pub skipped: usize,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Found {
    Section {
        source: String,
        #[serde(flatten)]
        hit: SectionHit,
    },
    Line {
        #[serde(flatten)]
        source: Source,
        #[serde(flatten)]
        hit: LineHit,
    },
}

/// Spelled as `SystemContext` spells it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub scope: Scope,
    pub hits: Vec<T>,
    pub total: usize,
    pub omitted: usize,
    pub offset: usize,
    pub next_offset: Option<usize>,
    pub limit: usize,
    pub skipped: usize,
    pub failed_sources: usize,
}

impl Scope {
    pub(super) fn folder(self) -> &'static str {
        match self {
            Self::Docs => "LIFEOS/DOCUMENTATION",
            Self::Skills => "skills",
        }
    }
}

impl<T> Page<T> {
    fn new(scope: Scope, offset: usize, skipped: usize) -> Self {
        let (hits, limit) = (Vec::new(), PAGE_LIMIT);
        Self { scope, hits, total: 0, omitted: 0, offset, next_offset: None, limit, skipped, failed_sources: 0 }
    }

    /// Counts every hit, and keeps those that fall on this page.
    fn add(&mut self, hits: Vec<T>) {
        let (before, room) = (self.offset.saturating_sub(self.total), self.limit - self.hits.len());
        self.total += hits.len();
        self.hits.extend(hits.into_iter().skip(before).take(room));
        self.omitted = self.total - self.hits.len();
        self.next_offset = Some(self.offset + self.hits.len()).filter(|next| *next < self.total);
    }
}

pub fn parse_offset(text: &str) -> Result<usize, Fault> {
    let offset = text.parse::<usize>().ok().filter(|offset| offset.to_string() == text);
    offset.ok_or_else(|| Code::BadOffset.because(format!("the offset \"{text}\" must be digits with no leading zero")))
}

impl Install {
    pub fn discover(&self, scope: Scope) -> Result<Discovered, Fault> {
        let base = self.base(scope)?;
        match scope {
            Scope::Docs => self.walk_docs(&base),
            Scope::Skills => self.walk_skills(&base),
        }
    }

    fn walk_docs(&self, base: &Path) -> Result<Discovered, Fault> {
        let entries = |prefix: &str, folder: &Path| -> Result<Vec<(String, PathBuf)>, Fault> {
            Ok(visible_names(folder)?.iter().rev().map(|name| (format!("{prefix}{name}"), folder.join(name))).collect())
        };
        let (mut found, mut entered) = (Discovered::default(), HashSet::default());
        let mut ahead = entries("doc:", base)?;
        while let Some((id, path)) = ahead.pop() {
            match self.inside(base, &path) {
                Err(_) => found.skipped += 1,
                Ok(path) if path.is_file() && id.ends_with(".md") => found.sources.push(Source { id, path }),
                Ok(path) if path.is_dir() && entered.insert(path.clone()) => match entries(&format!("{id}/"), &path) {
                    Ok(inner) => ahead.extend(inner),
                    Err(_) => found.skipped += 1,
                },
                Ok(_) => {}
            }
        }
        Ok(found)
    }

    fn walk_skills(&self, base: &Path) -> Result<Discovered, Fault> {
        let mut found = Discovered::default();
        for name in visible_names(base)? {
            if self.inside(base, &base.join(&name)).is_ok_and(|path| !path.is_dir()) {
                continue;
            }
            match self.source(&format!("skill:{name}")) {
                Ok(source) => found.sources.push(source),
                Err(_) => found.skipped += 1,
            }
        }
        Ok(found)
    }

    pub fn list_page(&self, scope: Scope, offset: usize) -> Result<Page<Source>, Fault> {
        let Discovered { sources, skipped } = self.discover(scope)?;
        let mut page = Page::new(scope, offset, skipped);
        page.add(sources);
        Ok(page)
    }

    pub fn search_page(&self, query: &str, scope: Scope, offset: usize) -> Result<Page<Found>, Fault> {
        let wanted = Query::new(query)?;
        let Discovered { sources, skipped } = self.discover(scope)?;
        let mut page = Page::new(scope, offset, skipped);
        for source in sources {
            let hits = match self.sectioned_skill(&source.id) {
                Some(name) => self.skill(name).search(query).map(|hits| {
                    hits.into_iter().map(|hit| Found::Section { source: source.id.clone(), hit }).collect()
                }),
                None => self.read_markdown(&source.path).map(|file| {
                    let hits = file.search(&wanted, &source.id);
                    hits.into_iter().map(|hit| Found::Line { source: source.clone(), hit }).collect()
                }),
            };
            match hits {
                Ok(hits) => page.add(hits),
                Err(_) => page.failed_sources += 1,
            }
        }
        Ok(page)
    }
}

/// The names in `folder` but for dot-names, as JavaScript's `localeCompare` sorts Latin text.
pub(super) fn visible_names(folder: &Path) -> Result<Vec<String>, Fault> {
    let entries = fs::list::entries(folder).map_err(|problem| Fault::unreadable(folder, problem))?;
    let mut names: Vec<_> = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort_by_cached_key(|name| collation_key(name));
    Ok(names)
}

/// Base letters decide, then accents, then case with lower first.
fn collation_key(name: &str) -> (Vec<(usize, char)>, String, Vec<bool>) {
    let lower = name.to_lowercase();
    let weight = |c| (PUNCTUATION.find(c).unwrap_or(PUNCTUATION.len()), nucleo_matcher::chars::normalize(c));
    (lower.chars().map(weight).collect(), lower, name.chars().map(char::is_uppercase).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_sort_by_letters_then_accents_then_case() {
        let names = ["_x", "a_b", "a-b", "a.b", "a10", "a2", "eb", "Eb", "éb", "ec", "Z"];
        assert!(names.is_sorted_by_key(|name| collation_key(name)));
    }
}
