//! A search through a whole file, as `grep` and the UI's search of every capture both do it.

use std::path::Path;

use super::search::Query;
use super::{Document, Kind, Layout, Node, ParseError, Pointer, Trail};
use crate::fs::{self, Links, Problem};
use crate::text;

/// Cells of text kept before and after a match.
const CONTEXT: (usize, usize) = (16, 96);

#[derive(Clone, Debug)]
pub struct Hit {
    pub pointer: Pointer,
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
    let layout = Layout::for_path(path);
    let bytes = fs::read(path, Links::Refuse, layout.size_limit())?;
    Ok(if query.may_match(&bytes) {
        in_document(&Document::salvage(bytes, layout), query, most)
    } else {
        Found::default()
    })
}

/// Searches a file, pipe or `-` that the user named, who is told if it is not JSON.
pub fn in_named(path: &Path, query: &Query, most: usize) -> Result<Found, Problem> {
    let layout = Layout::for_path(path);
    Ok(in_document(&Document::salvage(fs::read_named(path, layout.size_limit())?, layout), query, most))
}

fn in_document(document: &Document, query: &Query, most: usize) -> Found {
    let mut trail = Trail::new(document.root());
    let hit = |start: u32| {
        trail.seek(start as usize);
        Hit { pointer: trail.pointer(), excerpt: excerpt(trail.node(), query) }
    };
    let hits = query.find(document, || false).into_iter().take(most).map(hit).collect();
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
