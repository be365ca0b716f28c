//! What the encoder knows about a value: what it equals and what it weighs.
//!
//! A container's facts follow from its children's, so one walk gives them for every value.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use crate::json::canonical::{Dialect, Error, index_key, is_integer, spell_number};
use crate::json::{Kind, Node, Str, recurse, write_string};

static HASHERS: LazyLock<[RandomState; 2]> = LazyLock::new(Default::default);

/// Values are in one class if they are equal apart from key order and spelling.
///
/// It is a hash of 128 bits, seeded anew in each process.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Class(u64, u64);

impl Class {
    #[inline(always)]
    fn of(kind: Kind, content: impl Hash) -> Self {
        let [first, second] = &*HASHERS;
        let tagged = (kind as u8, content);
        Self(first.hash_one(&tagged), second.hash_one(&tagged))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// `None` if the value is or holds a whole number, which LoopX never copies.
    pub class: Option<Class>,
    /// Bytes as canonical JSON.
    pub size: usize,
}

impl Facts {
    pub fn has_whole_number(self) -> bool {
        self.class.is_none()
    }

    pub fn of(node: Node<'_>) -> Result<Self, Error> {
        let kind = node.kind();
        if !kind.is_container() {
            return Self::of_scalar(node);
        }
        let mut sum = Sum::default();
        for entry in entries(node) {
            sum.add(&entry, recurse(|| Self::of(entry.value))?);
        }
        Ok(sum.facts(kind))
    }

    pub fn of_scalar(node: Node<'_>) -> Result<Self, Error> {
        match node.kind() {
            Kind::String => {
                let (class, size) = class_and_size(node.as_str().ok_or(Error::Broken)?);
                Ok(Self { class: Some(class), size })
            }
            Kind::Number => Self::of_number(node.number().ok_or(Error::Broken)?),
            kind @ (Kind::Boolean | Kind::Null) => {
                Ok(Self { class: Some(Class::of(kind, node.raw())), size: node.size() })
            }
            _ => Err(Error::Broken),
        }
    }

    fn of_number(spelling: &str) -> Result<Self, Error> {
        let size = spell_number(spelling, Dialect::JavaScript, str::len)?;
        if is_integer(spelling) {
            return Ok(Self { class: None, size });
        }
        let value: f64 = spelling.parse().map_err(|_| Error::Broken)?;
        Ok(Self { class: (value.fract() != 0.0).then(|| Class::of(Kind::Number, value.to_bits())), size })
    }
}

fn class_and_size(string: Str<'_>) -> (Class, usize) {
    let text = string.code_points();
    let mut size = text.len() + 2;
    if text.len() != string.raw().len() {
        let mut quoted = Vec::with_capacity(string.raw().len() + 2);
        write_string(&text, &mut quoted);
        size = quoted.len();
    }
    (Class::of(Kind::String, &*text), size)
}

/// The step from a container to one of its children.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(Str<'a>),
    Index(usize),
}

/// A child of a container.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub step: Step<'a>,
    /// Tells the step from the others of its container, however a key is spelled.
    pub name: Class,
    /// The step's bytes as canonical JSON: a key with its quotes, an index without.
    pub step_size: usize,
    pub value: Node<'a>,
}

/// The children in JavaScript's order: index keys, then the rest as the file has them. Of duplicate
/// keys the last value wins, in the first one's place.
pub(super) fn entries<'a>(container: Node<'a>) -> impl Iterator<Item = Entry<'a>> {
    let items = container.items().enumerate().map(|(index, value)| Entry {
        step: Step::Index(index),
        name: Class(index as u64, 0),
        step_size: digits(index),
        value,
    });
    members(container).into_iter().map(|member| member.entry).chain(items)
}

struct Member<'a> {
    /// An index key's value, then the place in the file.
    order: (u32, u32),
    entry: Entry<'a>,
}

fn members(object: Node<'_>) -> Vec<Member<'_>> {
    let mut members = Vec::new();
    for (key, value) in object.members() {
        let (class, size) = class_and_size(key);
        let order = (index_key(&key.code_points()).unwrap_or(u32::MAX), value.id());
        members.push(Member { order, entry: Entry { step: Step::Key(key), name: class, step_size: size, value } });
    }
    members.sort_unstable_by_key(|member| (member.entry.name, member.order));
    members.dedup_by(|later, first| {
        let is_duplicate = later.entry.name == first.entry.name;
        if is_duplicate {
            first.entry.value = later.entry.value;
        }
        is_duplicate
    });
    members.sort_unstable_by_key(|member| member.order);
    members
}

/// Adds up a container's facts, child by child.
#[derive(Default)]
pub(super) struct Sum {
    class: Class,
    list: List,
    has_whole_number: bool,
}

impl Sum {
    pub fn add(&mut self, entry: &Entry<'_>, facts: Facts) {
        match facts.class {
            Some(child) if !self.has_whole_number => {
                // Adding makes the order of members immaterial. An item's name is its position.
                let class = Class::of(Kind::Object, (entry.name, child));
                self.class = Class(self.class.0.wrapping_add(class.0), self.class.1.wrapping_add(class.1));
            }
            _ => self.has_whole_number = true,
        }
        match entry.step {
            Step::Key(_) => self.list.add(entry.step_size + 1 + facts.size),
            Step::Index(_) => self.list.add(facts.size),
        }
    }

    pub fn count(&self) -> usize {
        self.list.count
    }

    pub fn facts(&self, kind: Kind) -> Facts {
        Facts { class: (!self.has_whole_number).then(|| Class::of(kind, self.class)), size: self.list.size() }
    }
}

/// The size of an array or object that is not written yet.
#[derive(Clone, Copy, Default)]
pub(super) struct List {
    pub count: usize,
    content: usize,
}

impl List {
    pub fn add(&mut self, size: usize) {
        self.count += 1;
        self.content += size;
    }

    /// Adds `"name":` and a value.
    pub fn add_member(&mut self, name: &str, size: usize) {
        self.add(name.len() + 3 + size);
    }

    /// With brackets and commas.
    pub fn size(self) -> usize {
        2 + self.content + self.count.saturating_sub(1)
    }
}

/// The size of a node that has one member.
pub(super) fn node_size(name: &str, value: usize) -> usize {
    let mut node = List::default();
    node.add_member(name, value);
    node.size()
}

pub(super) fn digits(number: usize) -> usize {
    number.checked_ilog10().map_or(1, |power| power as usize + 1)
}
