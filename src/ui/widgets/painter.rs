//! A node as one line. Only as much of it is decoded as can be seen.

use std::borrow::Cow;

use ratatui::text::{Line, Span};

use super::{highlighted, spread};
use crate::json::outline::Row;
use crate::json::search::Query;
use crate::json::{Child, Kind, Node, Str};
use crate::text::{self, Size};
use crate::ui::theme::{Role, Theme};

/// The most source bytes that one cell can take: an escaped surrogate pair fills two with twelve.
const BYTES_PER_CELL: usize = 6;
/// How far into a string a match is sought, to show the text around it.
const MATCH_REACH: usize = 32 << 10;

/// `3 keys`, `1,204 items`, or a scalar's type.
pub fn summary(node: Node<'_>) -> String {
    counted(node, node.count())
}

/// Like [`summary`], but the root of JSON Lines counts the records of every page.
pub fn row_summary(row: Row<'_>) -> String {
    counted(row.child.value, row.count())
}

fn counted(node: Node<'_>, children: usize) -> String {
    match node.kind() {
        Kind::Object => text::counted(children, "key"),
        Kind::Array if node.is_lines() => text::counted(children, "record"),
        Kind::Array => text::counted(children, "item"),
        kind => kind.name().to_owned(),
    }
}

fn start_of(string: Str<'_>, cells: usize) -> Cow<'_, str> {
    string.split_near((cells + 1) * BYTES_PER_CELL).0.decode()
}

pub struct Painter<'a> {
    pub theme: &'a Theme,
    pub query: Option<&'a Query>,
    /// False while only the start of the text is there, so that open containers have no size yet.
    pub is_whole: bool,
}

impl Painter<'_> {
    /// `mark` follows the key, for what the screen knows about the node beyond its text.
    pub fn row(&self, row: Row<'_>, mark: Option<Span<'static>>, cells: usize) -> Line<'static> {
        let arrow = row.is_open.map_or("  ", |is_open| if is_open { "▾ " } else { "▸ " });
        let mut spans = Vec::new();
        if row.depth > 0 {
            spans.push(self.theme.span(Role::Dim, arrow));
            spans.extend(self.key(row.child, cells / 2));
        }
        spans.extend(mark);
        let room = cells.saturating_sub(spans.iter().map(Span::width).sum::<usize>() + 8);
        let node = row.child.value;
        let is_measured = if node.is_lines() { self.is_whole } else { self.is_measured(node) };
        if row.is_open == Some(true) || node.is_lines() {
            spans.push(self.in_brackets(node, is_measured.then(|| row_summary(row))));
        } else {
            spans.extend(self.value(node, room));
        }
        self.with_bytes(spans, is_measured.then_some(row.size()), cells)
    }

    /// A child in a table of contents: a container is counted, not previewed.
    pub fn entry(&self, child: Child<'_>, cells: usize) -> Line<'static> {
        let mut spans = self.key(child, cells / 2);
        if child.value.has_children() {
            spans.push(self.in_brackets(child.value, self.is_measured(child.value).then(|| summary(child.value))));
        } else {
            spans.extend(self.value(child.value, cells));
        }
        self.with_bytes(spans, self.is_measured(child.value).then_some(child.value.size() as u64), cells)
    }

    fn with_bytes(&self, spans: Vec<Span<'static>>, bytes: Option<u64>, cells: usize) -> Line<'static> {
        let size = match bytes {
            Some(bytes) if cells >= 24 => Size(bytes).to_string(),
            _ => String::new(),
        };
        spread(spans, self.theme.span(Role::Dim, format!("{size:>7}")), cells)
    }

    fn is_measured(&self, node: Node<'_>) -> bool {
        self.is_whole || node.range().end < node.document().bytes().len()
    }

    fn in_brackets(&self, container: Node<'_>, summary: Option<String>) -> Span<'static> {
        let inside = summary.as_deref().unwrap_or("…");
        let text = if container.kind() == Kind::Object { format!("{{{inside}}}") } else { format!("[{inside}]") };
        self.theme.span(Role::Dim, text)
    }

    pub fn key(&self, child: Child<'_>, cells: usize) -> Vec<Span<'static>> {
        let mut spans = match child.key.map(|key| start_of(key, cells)) {
            Some(key) if key.is_empty() => vec![self.theme.span(Role::Key, "\"\"")],
            Some(key) => self.marked(Role::Key, &text::clip(&key, cells)),
            None if child.value.kind() == Kind::Broken && !child.value.document().is_lines() => return Vec::new(),
            None => vec![self.theme.span(Role::Dim, child.index.to_string())],
        };
        spans.push(self.theme.span(Role::Dim, ": "));
        spans
    }

    /// A scalar as it is, a container as a preview of its content.
    pub fn value(&self, node: Node<'_>, cells: usize) -> Vec<Span<'static>> {
        let raw = || String::from_utf8_lossy(&node.raw()[..node.size().min((cells + 1) * 4)]);
        match (node.as_str(), node.error(), node.kind()) {
            (Some(string), ..) => self.marked(Role::String, &format!("\"{}\"", self.telling_part(string, cells))),
            (_, Some(_), _) if !self.is_measured(node) => vec![self.theme.span(Role::Dim, format!("{}…", raw()))],
            (_, Some(error), _) => {
                let mut spans = vec![self.theme.span(Role::Bad, format!("✗ {} ", error.cause))];
                spans.extend(self.marked(Role::Dim, &raw()));
                spans
            }
            (.., Kind::Number) => self.marked(Role::Number, &raw()),
            (.., Kind::Boolean | Kind::Null) => self.marked(Role::Literal, &raw()),
            (.., Kind::Array) if node.has_children() => {
                vec![
                    self.theme.span(Role::Text, format!("({}) ", text::grouped(node.count() as u64))),
                    self.preview(node, cells),
                ]
            }
            _ => vec![self.preview(node, cells)],
        }
    }

    /// The start of a string, or the text around its first match if the start would hide that.
    fn telling_part<'s>(&self, string: Str<'s>, cells: usize) -> Cow<'s, str> {
        let around_match = self.query.and_then(|query| {
            let reach = string.split_near(MATCH_REACH).0.decode();
            let found =
                query.ranges(&reach).next().filter(|found| text::fit(&reach, cells * 2 / 3).len() < found.start)?;
            let (before, after) = reach.split_at(found.start);
            Some(format!("{}{}", text::clip_start(before, cells / 4), text::fit(after, cells)))
        });
        around_match.map_or_else(|| start_of(string, cells), Cow::Owned)
    }

    fn preview(&self, node: Node<'_>, cells: usize) -> Span<'static> {
        let mut preview = String::new();
        write_preview(node, 2, cells, &mut preview);
        self.theme.span(Role::Dim, preview)
    }

    /// `text` with what the query finds in it marked.
    pub fn marked(&self, role: Role, text: &str) -> Vec<Span<'static>> {
        let marks = self.query.into_iter().flat_map(|query| query.ranges(text));
        highlighted(text, self.theme.style(role), marks, self.theme.style(Role::Matched))
    }
}

/// Writes `levels` levels of `node`, stopping once `out` has more than fills `cells`.
fn write_preview(node: Node<'_>, levels: usize, cells: usize, out: &mut String) {
    const LONGEST_STRING: usize = 32;
    let (open, close) = match (node.kind(), node.as_str()) {
        (Kind::Object, _) => ('{', '}'),
        (Kind::Array, _) => ('[', ']'),
        (_, Some(string)) => {
            return out.push_str(&format!("\"{}\"", text::clip(&start_of(string, LONGEST_STRING), LONGEST_STRING)));
        }
        _ => return out.push_str(&String::from_utf8_lossy(&node.raw()[..node.size().min(cells + 1)])),
    };
    out.push(open);
    for child in node.children() {
        if levels == 0 || text::width(out) > cells {
            out.push('…');
            break;
        }
        out.push_str(if child.index > 0 { ", " } else { "" });
        if let Some(key) = child.key {
            out.push_str(&start_of(key, cells));
            out.push_str(": ");
        }
        write_preview(child.value, levels - 1, cells, out);
    }
    out.push(close);
}
