//! A search through a whole file, as `grep` and the UI's search of every capture both do it.

use std::path::Path;

use rayon::prelude::*;

use super::page_reader::RawPage;
use super::search::Query;
use super::{Kind, Node, PageReader, ParseError, SharedPointer, Trail};
use crate::fs::{Links, Problem};
use crate::text;

/// Cells of text kept before and after a match.
const CONTEXT: (usize, usize) = (16, 96);

#[derive(Clone, Debug)]
pub struct Hit {
    pub pointer: SharedPointer,
    /// The decoded value around the match, or its start if only the key matched.
    pub excerpt: String,
}

#[derive(Debug, Default)]
pub struct Found {
    pub hits: Vec<Hit>,
    /// The file is not all JSON. What could be read was searched, and the rest as plain text.
    pub error: Option<ParseError>,
}

/// Searches one of many files, skipping the parse if the bytes cannot match. Keeps `most` hits.
pub fn in_capture(path: &Path, query: &Query, most: usize) -> Result<Found, Problem> {
    in_pages(PageReader::open(path, Links::Refuse)?, most, |page| {
        if query.may_match(page.bytes()) { in_page(page, query, most) } else { Found::default() }
    })
}

/// Searches a file, pipe or `-` that the user named, who is told if it is not JSON.
pub fn in_named(path: &Path, query: &Query, most: usize) -> Result<Found, Problem> {
    in_pages(PageReader::open(path, Links::Follow)?, most, |page| in_page(page, query, most))
}

fn in_pages(mut pages: PageReader, most: usize, search: impl Fn(RawPage) -> Found + Sync) -> Result<Found, Problem> {
    let Some(first) = pages.next().transpose()? else { return Ok(Found::default()) };
    let mut all = search(first);
    let mut later = pages.enumerate().peekable();
    if later.peek().is_some() {
        let searched = later.par_bridge().map(|(number, page)| Ok((number, search(page?))));
        let mut searched = searched.collect::<Result<Vec<_>, Problem>>()?;
        searched.sort_unstable_by_key(|&(number, _)| number);
        for (_, found) in searched {
            all.hits.extend(found.hits);
            all.error = all.error.or(found.error);
        }
    }
    all.hits.truncate(most);
    Ok(all)
}

fn in_page(page: RawPage, query: &Query, most: usize) -> Found {
    let document = page.parse();
    let mut trail = Trail::new(document.root());
    let hit = |start: u32| {
        trail.seek(start as usize);
        Hit { pointer: trail.shared_pointer(), excerpt: excerpt(trail.node(), query) }
    };
    let hits = query.find(&document, || false).into_iter().take(most).map(hit).collect();
    Found { hits, error: document.error().or(document.broken().next()).cloned() }
}

fn excerpt(node: Node<'_>, query: &Query) -> String {
    let text = match node.kind() {
        Kind::Object => return "{…}".to_owned(),
        Kind::Array => return "[…]".to_owned(),
        _ => node.string().unwrap_or_else(|| node.text()),
    };
    let (before, after) = text.split_at(query.ranges(&text).next().map_or(0, |found| found.start));
    format!("{}{}", text::clip_start(before, CONTEXT.0), text::clip(after, CONTEXT.1))
}
