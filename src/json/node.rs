//! A value of a document, and the ways down from it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::index::Checkpoint;
use super::scan::{skip_container, skip_scalar, skip_space, skip_string};
use super::{Document, ParseError, Str};

/// Stands for the start of a JSON Lines root, which shares its real start with its first record.
pub(super) const LINES: usize = u32::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
    /// Text that is not JSON. Only [`Document::salvage`] and bad lines give these.
    Broken,
}

impl Kind {
    pub fn is_container(self) -> bool {
        matches!(self, Self::Object | Self::Array)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Array => "array",
            Self::String => "string",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Null => "null",
            Self::Broken => "unreadable text",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    start: u32,
    end: u32,
}

/// A node, detached from its document's lifetime.
#[derive(Clone, Copy, Debug)]
pub struct NodeRange {
    start: u32,
    end: u32,
}

impl NodeRange {
    /// `document` must be the one that the node was taken from.
    pub fn node(self, document: &Document) -> Node<'_> {
        Node { document, start: self.start, end: self.end }
    }
}

/// A member of an object or an item of an array.
#[derive(Clone, Copy, Debug)]
pub struct Child<'a> {
    pub index: usize,
    /// Where the child's text begins: at its key, if it has one.
    pub offset: usize,
    pub key: Option<Str<'a>>,
    pub value: Node<'a>,
}

impl<'a> Child<'a> {
    /// The step that leads here: the decoded key, or the index.
    pub fn token(&self) -> Cow<'a, str> {
        self.key.map_or_else(|| self.index.to_string().into(), Str::decode)
    }
}

impl<'a> Node<'a> {
    #[inline]
    pub(super) fn new(document: &'a Document, start: usize, end: usize) -> Self {
        Self { document, start: start as u32, end: end as u32 }
    }

    /// The node that starts at `start`, which must be where a value of `document` starts.
    #[inline]
    pub(super) fn starting_at(document: &'a Document, start: usize) -> Self {
        let (text, index) = (document.bytes(), &document.index);
        let noted = || index.extent(start).map(|extent| extent.end as usize);
        let end = match (index.broken(start), text.get(start)) {
            (Some(broken), _) => broken.end as usize,
            (_, Some(b'"')) => skip_string(text, start, start + index.threshold).or_else(noted).unwrap_or(text.len()),
            (_, Some(b'{' | b'[')) => noted().unwrap_or_else(|| skip_container(text, start)),
            _ => skip_scalar(text, start),
        };
        Self::new(document, start, end)
    }

    #[inline]
    pub fn document(self) -> &'a Document {
        self.document
    }

    pub fn detach(self) -> NodeRange {
        NodeRange { start: self.start, end: self.end }
    }

    /// Tells this node from every other of its document.
    #[inline]
    pub fn id(self) -> u32 {
        self.start
    }

    /// Whether this is the root of JSON Lines.
    #[inline]
    pub fn is_lines(self) -> bool {
        self.start as usize == LINES
    }

    /// Where the value stands in [`Document::bytes`].
    #[inline]
    pub fn range(self) -> Range<usize> {
        (if self.is_lines() { self.document.start } else { self.start as usize })..self.end as usize
    }

    /// Where the value stands in the whole text, of which its document may be one page.
    #[inline]
    pub fn place(self) -> Range<u64> {
        let range = self.range();
        self.document.offset_in_text(range.start)..self.document.offset_in_text(range.end)
    }

    /// The index of the first child: 0, except at the root of a later page of JSON Lines.
    #[inline]
    pub(super) fn first_index(self) -> usize {
        if self.is_lines() { self.document.page_start.record } else { 0 }
    }

    /// The value's exact source text.
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        &self.document.bytes()[self.range()]
    }

    /// [`raw`](Self::raw) as a string. Takes time in proportion to its length.
    pub fn text(self) -> Cow<'a, str> {
        encoding_rs::UTF_8.decode_without_bom_handling(self.raw()).0
    }

    /// Bytes of source text.
    #[inline]
    pub fn size(self) -> usize {
        self.range().len()
    }

    #[inline]
    pub fn kind(self) -> Kind {
        if self.is_lines() {
            return Kind::Array;
        }
        match self.raw().first() {
            _ if self.error().is_some() => Kind::Broken,
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') => Kind::Null,
            _ => Kind::Number,
        }
    }

    /// Why this node is [broken](Kind::Broken).
    #[inline]
    pub fn error(self) -> Option<&'a ParseError> {
        self.document.index.broken(self.start as usize).map(|broken| &broken.error)
    }

    /// Whether the readable part of a single value ends in this node, so that nothing follows it.
    #[inline]
    pub fn holds_the_cut(self) -> bool {
        self.end as usize == self.document.bytes().len()
            && (self.error().is_some() || self.document.index.unclosed.binary_search(&self.start).is_ok())
    }

    #[inline]
    pub fn as_str(self) -> Option<Str<'a>> {
        (self.kind() == Kind::String).then(|| Str::from_quoted(self.raw()))
    }

    /// The decoded text of a string.
    pub fn string(self) -> Option<Cow<'a, str>> {
        self.as_str().map(Str::decode)
    }

    /// The spelling of a number.
    #[inline]
    pub fn number(self) -> Option<&'a str> {
        if self.kind() == Kind::Number { str::from_utf8(self.raw()).ok() } else { None }
    }

    /// A number written as plain digits.
    pub fn as_u64(self) -> Option<u64> {
        self.number()?.parse().ok()
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Boolean).then(|| self.raw() == b"true")
    }

    /// Reads a small value into `T`.
    pub fn deserialize<T: serde::Deserialize<'a>>(self) -> serde_json::Result<T> {
        serde_json::from_slice(self.raw())
    }

    /// The children in file order, duplicate keys included. A scalar has none.
    #[inline]
    pub fn children(self) -> Children<'a> {
        let kind = self.kind();
        let at = kind.is_container().then(|| self.range().start + usize::from(!self.is_lines()));
        Children { parent: self, has_keys: kind == Kind::Object, at, index: self.first_index() }
    }

    /// An object's keys and values in file order, duplicates included.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Str<'a>, Node<'a>)> + use<'a> {
        self.children_if(Kind::Object).filter_map(|child| Some((child.key?, child.value)))
    }

    /// An array's values.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.children_if(Kind::Array).map(|child| child.value)
    }

    #[inline]
    fn children_if(self, kind: Kind) -> Children<'a> {
        let mut children = self.children();
        if self.kind() != kind {
            children.at = None;
        }
        children
    }

    pub fn has_children(self) -> bool {
        let first = || skip_space(self.document.bytes(), self.start as usize + 1);
        self.is_lines() || (self.kind().is_container() && (self.holds_the_cut() || first() + 1 < self.end as usize))
    }

    /// The number of children. Quick at any size.
    pub fn count(self) -> usize {
        match (self.document.records, self.document.index.extent(self.start as usize)) {
            (Some(records), _) if self.is_lines() => records,
            (_, Some(extent)) if self.kind().is_container() => extent.children as usize,
            _ => self.children().count(),
        }
    }

    fn children_from(self, is_early_enough: impl Fn(&Checkpoint) -> bool) -> Children<'a> {
        let mut children = self.children();
        if let (Some(at), Some(checkpoint)) =
            (&mut children.at, self.document.index.checkpoint(self.start, is_early_enough))
        {
            *at = checkpoint.offset as usize;
            children.index += checkpoint.child as usize;
        }
        children
    }

    /// Child number `index`. Quick at any size.
    pub fn child(self, index: usize) -> Option<Child<'a>> {
        let nth = index.checked_sub(self.first_index())?;
        self.children_from(|checkpoint| checkpoint.child as usize <= nth).find(|child| child.index == index)
    }

    /// The children that end after `offset`: the one holding it, if any, comes first.
    pub fn children_after(self, offset: usize) -> impl Iterator<Item = Child<'a>> + use<'a> {
        let children = self.children_from(|checkpoint| checkpoint.offset as usize <= offset);
        children.skip_while(move |child| child.value.range().end <= offset && child.offset < offset)
    }

    /// The children that come after `child`.
    pub fn children_following(self, child: Child<'a>) -> Children<'a> {
        let at = (!child.value.holds_the_cut()).then_some(child.value.end as usize);
        Children { at, index: child.index + 1, ..self.children() }
    }

    /// The member called `key`; of duplicates, the last.
    pub fn member(self, key: &str) -> Option<Child<'a>> {
        self.children_if(Kind::Object).filter(|child| child.key.is_some_and(|name| name.is(key))).last()
    }

    /// The value of the member called `key`.
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.member(key).map(|child| child.value)
    }

    /// The values of the members called `keys`, in one pass over the object.
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Option<Node<'a>>; N] {
        let mut values = [None; N];
        for (key, value) in self.members() {
            let name = key.code_points();
            if let Some(at) = keys.iter().position(|key| key.as_bytes() == &*name) {
                values[at] = Some(value);
            }
        }
        values
    }

    /// The value reached through one member after another.
    pub fn dig(self, keys: &[&str]) -> Option<Node<'a>> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:?}", self.kind().name(), self.range())
    }
}

#[derive(Clone)]
pub struct Children<'a> {
    parent: Node<'a>,
    has_keys: bool,
    /// Just after the previous child or the opening bracket; `None` once there are no more.
    at: Option<usize>,
    index: usize,
}

impl<'a> Iterator for Children<'a> {
    type Item = Child<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Child<'a>> {
        let document = self.parent.document;
        let text = document.bytes();
        let is_broken = |at| document.index.broken(at).is_some();
        let mut offset = skip_space(text, self.at.take()?);
        if text.get(offset) == Some(&b',') && !is_broken(offset) {
            offset = skip_space(text, offset + 1);
        }
        let (key, value_start) = match text.get(offset) {
            _ if is_broken(offset) => (None, offset),
            None | Some(b'}' | b']') => return None,
            _ if self.has_keys => {
                let key_end = skip_string(text, offset, text.len())?;
                (Some(Str::from_quoted(&text[offset..key_end])), skip_space(text, skip_space(text, key_end) + 1))
            }
            _ => (None, offset),
        };
        let value = Node::starting_at(document, value_start);
        self.at = (!value.holds_the_cut()).then_some(value.end as usize);
        self.index += 1;
        Some(Child { index: self.index - 1, offset, key, value })
    }
}
