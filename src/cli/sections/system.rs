use anyhow::ensure;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::{Answer, Output, print_section_hit};
use crate::cli::output::{Cell, Tone, plain, tell};
use crate::sections::{Found, Install, LineHit, Page, Scope, Source, parse_offset};
use crate::text::Size;

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the sources, one source's headings, or a page of docs or skills
    List(Target),
    /// Search the core sources, one source, or a page of docs or skills
    Search {
        query: String,
        #[command(flatten)]
        target: Target,
    },
    /// Print a source, or the part under one heading
    Load { source: String, heading: Option<String> },
}

#[derive(Debug, clap::Args)]
pub struct Target {
    /// A core id such as router, doc:FILE.md, skill:NAME, docs or skills
    source: Option<String>,
    /// Where the page of docs or skills starts
    #[arg(allow_negative_numbers = true)]
    offset: Option<String>,
}

impl Target {
    /// The page that was asked for, if the target is one of the two that have pages.
    fn page(&self) -> anyhow::Result<Option<(Scope, usize)>> {
        let Some(scope) = self.source.as_deref().and_then(|name| name.parse::<Scope>().ok()) else {
            ensure!(self.offset.is_none(), "only docs and skills take an offset");
            return Ok(None);
        };
        Ok(Some((scope, self.offset.as_deref().map_or(Ok(0), parse_offset)?)))
    }
}

impl Action {
    pub fn run(self, install: &Install, out: &mut Output) -> anyhow::Result<Answer> {
        match self {
            Self::List(target) => list(install, &target, out)?,
            Self::Search { query, target } => search(install, &query, &target, out)?,
            Self::Load { source, heading } => load(install, &source, heading.as_deref(), out)?,
        }
        Ok(Answer::Yes)
    }
}

fn list(install: &Install, target: &Target, out: &mut Output) -> anyhow::Result<()> {
    if let Some((scope, offset)) = target.page()? {
        let page = install.list_page(scope, offset)?;
        return print_page(&page, out, |hits, out| out.table(&[], hits.iter().map(source_row)));
    }
    let Some(id) = &target.source else {
        let sources = install.sources()?;
        return Ok(match out.wants_json() {
            true => out.json(&json!({"sources": sources})),
            false => out.table(&[], sources.iter().map(source_row)),
        }?);
    };
    let source = install.source(id)?;
    let headings = install.headings(&source)?;
    if out.wants_json() {
        return Ok(out.json(&json!({"id": id, "path": source.path.to_string_lossy(), "headings": headings}))?);
    }
    out.table(&[], [source_row(&source)])?;
    Ok(headings.iter().try_for_each(|heading| out.line([plain("  "), plain(heading)]))?)
}

fn search(install: &Install, query: &str, target: &Target, out: &mut Output) -> anyhow::Result<()> {
    if let Some((scope, offset)) = target.page()? {
        return print_page(&install.search_page(query, scope, offset)?, out, |hits, out| {
            hits.iter().try_for_each(|found| match found {
                Found::Section { source, hit } => print_section_hit(source, hit, out),
                Found::Line { source, hit } => print_line_hit(source, hit, out),
            })
        });
    }
    let id = target.source.as_deref();
    if let Some((id, name)) = id.and_then(|id| Some((id, install.sectioned_skill(id)?))) {
        install.source(id)?;
        return super::search(&install.skill(name), query, out).map(drop);
    }
    let ids = id.map_or_else(|| Install::core_ids().collect_vec(), |id| vec![id]);
    let hits = install.search_sources(query, &ids)?;
    if out.wants_json() {
        return Ok(out.json(&json!({"scope": ids, "hits": hits}))?);
    }
    if hits.is_empty() {
        tell(format_args!("no match in {}; add docs or skills to look there", id.unwrap_or("the core sources")));
    }
    Ok(hits.iter().try_for_each(|it| it.matches.iter().try_for_each(|hit| print_line_hit(&it.source, hit, out)))?)
}

fn load(install: &Install, id: &str, heading: Option<&str>, out: &mut Output) -> anyhow::Result<()> {
    let extract = install.load_source(id, heading)?;
    let (path, sha256, content) = (extract.path().to_string_lossy(), extract.sha256, extract.content());
    if out.wants_json() {
        return Ok(out.json(&json!({"id": id, "path": path, "sha256": sha256, "content": content}))?);
    }
    out.line([Tone::Dim.of(format!("Source: {path} ({})", Size(extract.bytes as u64)))])?;
    out.line([Tone::Dim.of(format!("SHA256: {sha256}"))])?;
    out.line([])?;
    out.verbatim(content.as_bytes())?;
    Ok(out.line([])?)
}

fn source_row(source: &Source) -> Vec<Cell> {
    let size = match source.path.metadata() {
        Ok(found) => plain(Size(found.len())),
        Err(_) => Tone::Bad.of("missing"),
    };
    vec![Tone::Accent.of(&source.id), size.right(), plain(source.path.display())]
}

fn print_line_hit(source: &Source, hit: &LineHit, out: &mut Output) -> std::io::Result<()> {
    let heading = if hit.heading.is_empty() { String::new() } else { format!("[{}] ", hit.heading.trim_end()) };
    let place = Tone::Accent.of(format!("{}:{}  ", source.id, hit.line));
    out.line([place, Tone::Dim.of(heading), plain(hit.excerpt.trim_end())])
}

fn print_page<T: Serialize>(
    page: &Page<T>,
    out: &mut Output,
    print_hits: impl Fn(&[T], &mut Output) -> std::io::Result<()>,
) -> anyhow::Result<()> {
    if out.wants_json() {
        return Ok(out.json(page)?);
    }
    print_hits(&page.hits, out)?;
    let notes = [
        Some(format!("{} of {} from offset {}", page.hits.len(), page.total, page.offset)),
        page.next_offset.map(|next| format!("add {next} for the next page")),
        (page.skipped > 0).then(|| format!("{} skipped (stray links, no entry)", page.skipped)),
        (page.failed_sources > 0).then(|| format!("{} failed (see `sections check`)", page.failed_sources)),
    ];
    Ok(out.line([Tone::Dim.of(notes.into_iter().flatten().join(" · "))])?)
}
