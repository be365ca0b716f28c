//! Two documents flattened into one table, in which equal values share a class.
//!
//! Each value is looked at once, so the encoder can compare, weigh and find any of them in
//! constant time.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::whole_number;
use crate::json::canonical::{self, Dialect, Error, index_key};
use crate::json::diff::members;
use crate::json::{DEPTH_LIMIT, Kind, Node, Str, TooDeep, recurse, write_string};

/// Values are in one class if they are equal apart from key order. `1` and `1.0` are not.
pub(super) type Class = u32;

#[derive(PartialEq, Eq, Hash)]
enum Shape<'a> {
    /// By canonical spelling, without the quotes.
    String(Cow<'a, [u8]>),
    Scalar(Cow<'a, [u8]>),
    Array(Box<[Class]>),
    Object(Box<[(Class, Class)]>),
}

#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// Bytes as canonical JSON.
    pub size: usize,
    pub has_whole_number: bool,
}

/// The step from a container to one of its children.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Key(Class),
    Index(u32),
}

/// A value at one place of a document.
#[derive(Clone)]
pub(super) struct Row<'a> {
    pub node: Node<'a>,
    pub class: Class,
    /// The container's row and the step from it. A root has none.
    pub place: Option<(u32, Step)>,
    /// Members come in JavaScript's order: index keys, then the rest as the file has them.
    children: Range<u32>,
}

#[derive(Default)]
pub(super) struct Table<'a> {
    pub rows: Vec<Row<'a>>,
    classes: IndexMap<Shape<'a>, Facts, RandomState>,
}

impl<'a> Table<'a> {
    /// Adds a whole document and gives the row of its root.
    pub fn add(&mut self, root: Node<'a>) -> Result<usize, Error> {
        let row = self.rows.len();
        self.push(root, None);
        self.fill(row, 0).map(|()| row)
    }

    pub fn children(&self, row: usize) -> Range<usize> {
        let children = &self.rows[row].children;
        children.start as usize..children.end as usize
    }

    pub fn facts(&self, row: usize) -> Facts {
        self.classes[self.rows[row].class as usize]
    }

    pub fn step(&self, row: usize) -> Step {
        self.rows[row].place.map_or(Step::Index(0), |(_, step)| step)
    }

    /// The bytes that [`write_step`](Self::write_step) writes.
    pub fn step_size(&self, step: Step) -> usize {
        match step {
            Step::Key(key) => self.classes[key as usize].size,
            Step::Index(index) => digits(index as usize),
        }
    }

    /// Writes a key as a string and an index as a number.
    pub fn write_step(&self, step: Step, out: &mut Vec<u8>) {
        match step {
            Step::Key(key) => {
                if let Some((Shape::String(spelling), _)) = self.classes.get_index(key as usize) {
                    out.extend([b"\"", &**spelling, b"\""].into_iter().flatten());
                }
            }
            Step::Index(index) => out.extend(index.to_string().bytes()),
        }
    }

    fn push(&mut self, node: Node<'a>, place: Option<(u32, Step)>) {
        self.rows.push(Row { node, class: 0, place, children: 0..0 });
    }

    fn fill(&mut self, row: usize, depth: usize) -> Result<(), Error> {
        let node = self.rows[row].node;
        self.rows[row].class = match node.kind() {
            Kind::Object | Kind::Array if depth == DEPTH_LIMIT => return Err(TooDeep.into()),
            Kind::Object | Kind::Array => {
                self.push_children(row);
                recurse(|| self.children(row).try_for_each(|child| self.fill(child, depth + 1)))?;
                self.container(row)
            }
            _ => match node.as_str() {
                Some(string) => self.string(string),
                None => self.scalar(node)?,
            },
        };
        Ok(())
    }

    fn push_children(&mut self, row: usize) {
        let (node, first) = (self.rows[row].node, self.rows.len() as u32);
        let mut members = members(node);
        if members.keys().any(|name| index_key(name).is_some()) {
            members.sort_by_cached_key(|name, _| index_key(name).unwrap_or(u32::MAX));
        }
        for (key, value) in members.into_values() {
            let step = Step::Key(self.string(key));
            self.push(value, Some((row as u32, step)));
        }
        for (index, item) in (0..).zip(node.items()) {
            self.push(item, Some((row as u32, Step::Index(index))));
        }
        self.rows[row].children = first..self.rows.len() as u32;
    }

    fn string(&mut self, string: Str<'a>) -> Class {
        let mut spelling = Cow::Borrowed(string.raw());
        if string.has_escapes() {
            let mut quoted = Vec::with_capacity(spelling.len() + 2);
            write_string(&string.code_points(), &mut quoted);
            let inside = &quoted[1..quoted.len() - 1];
            if inside != string.raw() {
                spelling = inside.to_vec().into();
            }
        }
        let facts = Facts { size: spelling.len() + 2, has_whole_number: false };
        self.class(Shape::String(spelling), facts)
    }

    fn scalar(&mut self, node: Node<'a>) -> Result<Class, Error> {
        let is_own_spelling =
            node.size() < 16 && node.raw() != b"-0" && node.number().is_none_or(canonical::is_integer);
        let (spelling, size) = if is_own_spelling && node.kind() != Kind::Broken {
            (node.raw().into(), node.size())
        } else {
            (canonical::to_vec(node, Dialect::Python)?.into(), canonical::to_vec(node, Dialect::JavaScript)?.len())
        };
        Ok(self.class(Shape::Scalar(spelling), Facts { size, has_whole_number: whole_number(node).is_some() }))
    }

    fn container(&mut self, row: usize) -> Class {
        let children = self.children(row);
        let mut facts = Facts { size: bracketed(children.len(), 0), has_whole_number: false };
        let mut members = Vec::new();
        for child in children.clone() {
            facts.size += self.facts(child).size;
            facts.has_whole_number |= self.facts(child).has_whole_number;
            if let step @ Step::Key(key) = self.step(child) {
                facts.size += self.step_size(step) + 1;
                members.push((key, self.rows[child].class));
            }
        }
        members.sort_unstable();
        let shape = match self.rows[row].node.kind() {
            Kind::Object => Shape::Object(members.into()),
            _ => Shape::Array(self.rows[children].iter().map(|item| item.class).collect()),
        };
        self.class(shape, facts)
    }

    fn class(&mut self, shape: Shape<'a>, facts: Facts) -> Class {
        self.classes.insert_full(shape, facts).0 as Class
    }
}

/// The size of a list of `count` entries that weigh `content` together, with brackets and commas.
pub(super) fn bracketed(count: usize, content: usize) -> usize {
    2 + content + count.saturating_sub(1)
}

pub(super) fn digits(number: usize) -> usize {
    number.checked_ilog10().map_or(1, |power| power as usize + 1)
}
