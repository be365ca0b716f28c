//! Searching whatever the cursor is in, each kind as its own tool would.

use std::sync::Arc;

use itertools::Itertools;

use super::item::Item;
use super::outline::{Row, Rows};
use crate::context_mode::{Outcome, Search, Store};
use crate::sections::{Fault, Found, Install, LineHit, Scope, SectionHit, Skill, Source};
use crate::text::{counted, grouped};
use crate::ui::theme::Role;

const HITS: usize = 20;

impl Item {
    /// What a search from here covers, if one can start here.
    pub fn search_scope(&self) -> Option<String> {
        match self {
            Self::Root(root) => Some(root.host.to_string()),
            Self::Store(_, store) => Some(store.name()),
            Self::Skill(_, skill) => Some(skill.name.clone()),
            Self::Install(_) => Some("the system sources".into()),
            _ => None,
        }
    }

    pub fn search(&self, query: &str) -> Result<Rows, Fault> {
        let mut rows = Rows::default();
        match self {
            Self::Root(root) => root.stores.iter().for_each(|store| add_store(&mut rows, store, query)),
            Self::Store(_, store) => add_store(&mut rows, store, query),
            Self::Skill(install, skill) => {
                let hits = skill.search(query)?;
                let hit_rows = hits.iter().map(|hit| section_row(install, skill, hit));
                rows.nest(heading(&skill.name, hits.len()), |rows| rows.extend(hit_rows));
            }
            Self::Install(install) => {
                add_core(&mut rows, install, query);
                add_page(&mut rows, install, query, Scope::Docs, 0);
                add_page(&mut rows, install, query, Scope::Skills, 0);
            }
            Self::NextPage(install, scope, offset) => add_page(&mut rows, install, query, *scope, *offset),
            _ => {}
        }
        Ok(rows)
    }
}

fn heading(label: &str, hits: usize) -> Row {
    let count = if hits == 0 { "no match".to_owned() } else { counted(hits, "hit") };
    Row::new(label, Item::Note(format!("{count} in {label}")))
        .in_role(Role::Heading)
        .status(Role::Dim, count)
        .open_if(true)
}

fn add_store(rows: &mut Rows, store: &Store, query: &str) {
    let results = match store.search(&Search { query: query.to_owned(), limit: HITS, source: None, content_type: None })
    {
        Ok(results) if results.outcome != Outcome::Empty => results,
        Ok(_) => return rows.push(Row::note(Role::Dim, format!("{} is empty, so nothing could match", store.name()))),
        Err(error) => return rows.push(Row::problem(error)),
    };
    let label = results.corrected.as_ref().map_or_else(|| store.name(), |it| format!("{}, as “{it}”", store.name()));
    let hits = results.all().map(|(_, hit)| {
        let row = Row::new(&hit.chunk.title, Item::Hit(Arc::new(hit.clone())));
        match (hit.agent_rank, hit.unfiltered_agent_rank) {
            (Some(rank), Some(_)) => row.status(Role::Good, format!("● the agent's hit {rank}")),
            (None, None) => row,
            _ => row.status(Role::Warning, "◐ the agent may get it"),
        }
    });
    rows.nest(heading(&label, results.all().count()), |rows| {
        rows.extend(hits);
        if let Some(caveat) = results.caveat() {
            rows.push(Row::new("! depends on the server", Item::Note(caveat)).in_role(Role::Warning));
        }
    });
}

fn section_row(install: &Arc<Install>, skill: &Arc<Skill>, hit: &SectionHit) -> Row {
    let item = Item::Request(install.clone(), skill.clone(), hit.section.id.clone());
    Row::new(&hit.section.id, item).status(Role::Dim, &skill.name)
}

fn line_row(install: &Arc<Install>, source: &Source, hit: &LineHit) -> Row {
    Row::new(
        format!("{}:{}  {}", source.id, hit.line, hit.excerpt.trim()),
        Item::System(install.clone(), source.id.clone()),
    )
}

fn add_core(rows: &mut Rows, install: &Arc<Install>, query: &str) {
    if !install.has_system() {
        return;
    }
    match install.search_sources(query, &Install::core_ids().collect_vec()) {
        Ok(found) => {
            let hits = found.iter().flat_map(|it| it.matches.iter().map(|hit| line_row(install, &it.source, hit)));
            let hits = hits.collect_vec();
            rows.nest(heading("Core", hits.len()), |rows| rows.extend(hits));
        }
        Err(fault) => rows.push(Row::problem(format_args!("Core: {fault}"))),
    }
}

fn add_page(rows: &mut Rows, install: &Arc<Install>, query: &str, scope: Scope, offset: usize) {
    let label = if scope == Scope::Docs { "Documents" } else { "Skills" };
    let page = match install.search_page(query, scope, offset) {
        Ok(page) => page,
        Err(fault) => return rows.push(Row::note(Role::Dim, format!("{label}: {fault}"))),
    };
    let mut skills = foldhash::HashMap::default();
    let hits = page.hits.iter().map(|found| match found {
        Found::Line { source, hit } => line_row(install, source, hit),
        Found::Section { source, hit } => {
            let open = || Arc::new(install.skill(source.trim_start_matches("skill:")));
            section_row(install, skills.entry(source).or_insert_with(open), hit)
        }
    });
    let failed = format!("! {} could not be searched", counted(page.failed_sources, "source"));
    rows.nest(heading(label, page.total), |rows| {
        rows.extend((page.failed_sources > 0).then(|| Row::note(Role::Warning, failed)));
        rows.extend(hits);
        rows.extend(page.next_offset.map(|next| {
            let label = format!("→ next page, from hit {}", grouped(next as u64 + 1));
            Row::new(label, Item::NextPage(install.clone(), scope, next)).in_role(Role::Link)
        }));
    });
}
