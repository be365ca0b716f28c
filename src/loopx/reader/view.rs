//! Views: the exact bytes that `--select` and `--list` page through.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;
use std::ops::RangeInclusive;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::json::canonical::{self, Dialect};
use crate::json::{InvalidPointer, Kind, Miss, Node, Pointer, write_string};

pub const LIST_DEPTHS: RangeInclusive<usize> = 1..=8;

/// Rows repeat their parents' values and pointers, so a small file can ask for a vast view.
const VIEW_LIMIT: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Values,
    /// The depth is kept as given, since a cursor repeats it only then.
    Index {
        depth: Option<usize>,
    },
}

/// What a view is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// As typed, so not yet known to be well formed.
    pub pointers: Vec<String>,
    pub shape: Shape,
    /// A pinned reference keeps its own order; flags are sorted.
    pub is_in_row_order: bool,
}

/// `argument` counts the pointers as typed, from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ViewError {
    #[error("--select argument {argument} is not a JSON Pointer: {cause}")]
    InvalidPointer { argument: usize, cause: InvalidPointer },
    #[error("--select argument {argument} selects nothing at token {token}")]
    Miss { argument: usize, token: usize, miss: Miss },
    #[error("the view cannot be written: {0}")]
    Unencodable(#[from] canonical::Error),
    #[error("the view is larger than the limit of 256 MiB")]
    TooLarge,
}

impl Selection {
    /// The value at one pointer.
    pub fn of(pointer: &str) -> Self {
        Self { pointers: vec![pointer.to_owned()], shape: Shape::Values, is_in_row_order: true }
    }

    /// The pointers in row order, each with the place where it was first typed.
    pub fn rows(&self) -> Vec<(usize, &str)> {
        let mut rows = (1..).zip(self.pointers.iter().map(String::as_str)).unique_by(|row| row.1).collect_vec();
        if !self.is_in_row_order {
            rows.sort_by(|a, b| a.1.encode_utf16().cmp(b.1.encode_utf16()));
        }
        rows
    }

    /// The view's bytes, final line feed included.
    pub fn view(&self, root: Node<'_>) -> Result<Vec<u8>, ViewError> {
        let mut finder = Finder::default();
        let resolve = |(argument, text): (usize, &str)| {
            let pointer: Pointer = text.parse().map_err(|cause| ViewError::InvalidPointer { argument, cause })?;
            let node = finder
                .find(root, &pointer)
                .map_or_else(|| root.select(&pointer), Ok)
                .map_err(|miss| ViewError::Miss { argument, token: miss.reached.tokens().count() + 1, miss })?;
            Ok((pointer, node))
        };
        let rows = self.rows().into_iter().map(resolve).collect::<Result<Vec<_>, ViewError>>()?;
        let mut view = Writer::default();
        view.begin(self.shape);
        for (pointer, node) in rows {
            match self.shape {
                Shape::Values => view.value_row(&pointer, node)?,
                Shape::Index { depth } => view.index_row(pointer, node, depth.unwrap_or(1))?,
            }
        }
        view.out.extend(b"]}\n");
        Ok(view.out)
    }
}

/// Remembers the members of each object that it passes, so many pointers cost one scan of it.
#[derive(Default)]
struct Finder<'a> {
    members: HashMap<u32, HashMap<Cow<'a, [u8]>, Node<'a>>>,
}

impl<'a> Finder<'a> {
    fn find(&mut self, root: Node<'a>, pointer: &Pointer) -> Option<Node<'a>> {
        pointer.tokens().try_fold(root, |node, token| {
            if node.kind() != Kind::Object {
                return Some(node.step(&token).ok()?.value);
            }
            let scan = || node.members().map(|(key, value)| (key.code_points(), value)).collect();
            self.members.entry(node.id()).or_insert_with(scan).get(token.as_bytes()).copied()
        })
    }
}

/// Keys are written in sorted order, as the canonical form has them.
#[derive(Default)]
struct Writer {
    out: Vec<u8>,
    /// Where a value is written only to be measured.
    scratch: Vec<u8>,
}

impl Writer {
    fn begin(&mut self, shape: Shape) {
        self.out.push(b'{');
        if let Shape::Index { depth: Some(depth @ 2..) } = shape {
            self.number("list_depth", depth);
        }
        let schema = if shape == Shape::Values { "context_capture_selection_v1" } else { "context_capture_index_v1" };
        self.string("schema_version", schema);
        self.out.extend(br#","selections":["#);
    }

    fn value_row(&mut self, pointer: &Pointer, node: Node<'_>) -> Result<(), ViewError> {
        self.open_item()?;
        self.string("pointer", pointer.as_str());
        self.out.extend(br#","value":"#);
        canonical::write(node, Dialect::Python, &mut self.out)?;
        self.out.push(b'}');
        Ok(())
    }

    fn index_row(&mut self, mut pointer: Pointer, node: Node<'_>, depth: usize) -> Result<(), ViewError> {
        self.open_item()?;
        self.out.extend(br#""fields":["#);
        self.fields(&mut pointer, listed_children(node)?, depth)?;
        self.out.extend(b"],");
        self.string("pointer", pointer.as_str());
        self.out.push(b'}');
        Ok(())
    }

    fn fields(&mut self, at: &mut Pointer, fields: Vec<(String, Node<'_>)>, depth: usize) -> Result<(), ViewError> {
        for (token, node) in fields {
            at.push(&token);
            self.scratch.clear();
            canonical::write(node, Dialect::Python, &mut self.scratch)?;
            self.open_item()?;
            self.number("bytes", self.scratch.len());
            let children = listed_children(node)?;
            if node.kind().is_container() {
                self.number("count", children.len());
            }
            self.string("pointer", at.as_str());
            self.out.push(b',');
            self.string("type", node.kind().name());
            self.out.push(b'}');
            if depth > 1 {
                self.fields(at, children, depth - 1)?;
            }
            at.pop();
        }
        Ok(())
    }

    fn open_item(&mut self) -> Result<(), ViewError> {
        if self.out.len() > VIEW_LIMIT {
            return Err(ViewError::TooLarge);
        }
        self.out.extend(if self.out.ends_with(b"[") { "{" } else { ",{" }.bytes());
        Ok(())
    }

    /// A number is never an object's last member, so its comma follows it.
    fn number(&mut self, key: &str, value: usize) {
        // Writing to a vector cannot fail.
        let _ = write!(self.out, r#""{key}":{value},"#);
    }

    fn string(&mut self, key: &str, value: &str) {
        write_string(key.as_bytes(), &mut self.out);
        self.out.push(b':');
        write_string(value.as_bytes(), &mut self.out);
    }
}

/// The children as JavaScript lists them: index keys first, and a repeated key once, in its first place.
fn listed_children(node: Node<'_>) -> Result<Vec<(String, Node<'_>)>, canonical::Error> {
    if node.kind() != Kind::Object {
        return Ok(node.children().map(|child| (child.token().into_owned(), child.value)).collect());
    }
    let mut members = IndexMap::new();
    for (key, value) in node.members() {
        let name = String::from_utf8(key.code_points().into_owned()).map_err(|_| canonical::Error::LoneSurrogate)?;
        members.insert(name, value);
    }
    let rank = |(name, _): &(String, Node<'_>)| canonical::index_key(name.as_bytes()).unwrap_or(u32::MAX);
    Ok(members.into_iter().sorted_by_key(rank).collect())
}
