//! What is new in one capture against another: requirements first, and what changes every turn last.

mod excerpt;
mod pair;
mod requirement;
mod volatile;

use std::sync::OnceLock;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use crate::json::diff::{Change, ChangeKind, Piece, Placed, diff};
use crate::json::{Document, Node, NodeRange, SharedPointer, TooDeep};
use crate::text::{self, counted};
pub use pair::{Pair, Source};
use requirement::Requirements;
use volatile::Volatile;

/// The members that tell one row of a LoopX list from another.
const ID_KEYS: [&str; 3] = ["id", "todo_id", "source_id"];

/// How the keys end that say which version of something a packet was made from.
const STAMPS: [&str; 4] = ["revision", "digest", "sha256", "hash"];

/// From this size on an excerpt may take longer than a frame.
const SLOW_EXCERPT: usize = 1 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// One change to one requirement, in every place where the packet repeats it.
    Requirement,
    /// The changes to the children of one container.
    Content,
    /// One change of a revision or a digest, in every place where the packet repeats it.
    Repeat,
    /// Ids, times and counters.
    Volatile,
}

#[derive(Debug)]
pub struct Group {
    pub topic: Topic,
    /// The requirement's id, or the key of what is repeated. Empty on other topics.
    pub title: String,
    /// Never empty. Where they are [one change](Self::is_one_change), the first stands for all.
    pub entries: Vec<Entry>,
}

impl Group {
    /// Whether its entries are the places of a single change.
    pub fn is_one_change(&self) -> bool {
        matches!(self.topic, Topic::Requirement | Topic::Repeat)
    }

    /// What stands before the title of such a group.
    pub fn noun(&self) -> &'static str {
        if self.topic == Topic::Requirement { "requirement " } else { "" }
    }

    /// A container's pointer, with the id of the row that it lies in.
    pub fn heading(&self) -> String {
        let container = self.entries[0].place.pointer.parent().map(ToString::to_string).unwrap_or_default();
        let title = if container.is_empty() { "(root)" } else { &container };
        match self.entries.first().filter(|entry| !entry.is_row).and_then(|entry| entry.row.as_ref()) {
            Some(row) => format!("{title} ({row})"),
            None => title.to_owned(),
        }
    }

    /// Cells for a column of the entries' names. The longest may stick out.
    pub fn name_width(&self) -> usize {
        // In a long array the last position has the most digits.
        let sample = self.entries.iter().take(100).chain(self.entries.last());
        sample.map(|entry| text::width(&entry.label())).max().unwrap_or(0).min(32)
    }
}

/// Where one side has a value.
#[derive(Debug)]
pub struct Place {
    pub pointer: SharedPointer,
    range: NodeRange,
}

impl Place {
    pub fn node<'a>(&self, document: &'a Document) -> Node<'a> {
        self.range.node(document)
    }
}

#[derive(Debug)]
pub struct Entry {
    pub kind: ChangeKind,
    /// In the new document; for what was removed, in the old.
    pub place: Place,
    /// The old place of a value that both have.
    was: Option<Place>,
    /// The id of the nearest row that holds the change, or is it.
    pub row: Option<String>,
    is_row: bool,
    /// Kept only for a large value, whose excerpt is slow to work out.
    excerpt: Option<Box<OnceLock<Vec<Piece>>>>,
}

impl Entry {
    fn of(change: Change<'_>) -> Option<Self> {
        let is_large = change.old.iter().chain(&change.new).any(|side| side.node.size() > SLOW_EXCERPT);
        let mut places = change.new.into_iter().chain(change.old);
        let mut next = || places.next().map(|Placed { pointer, node }| Place { pointer, range: node.detach() });
        let (place, was, row) = (next()?, next(), change.row.map(spelled));
        Some(Self { kind: change.kind, place, was, row, is_row: change.is_row, excerpt: is_large.then(Box::default) })
    }

    fn container(&self) -> &SharedPointer {
        self.place.pointer.parent().unwrap_or(&self.place.pointer)
    }

    pub fn old(&self) -> Option<&Place> {
        if self.kind == ChangeKind::Removed { Some(&self.place) } else { self.was.as_ref() }
    }

    pub fn new_place(&self) -> Option<&Place> {
        (self.kind != ChangeKind::Removed).then_some(&self.place)
    }

    /// The value's key. An item of an array has its position, and its id if it has one.
    pub fn label(&self) -> String {
        let name = self.place.pointer.token().unwrap_or("the root".into());
        match &self.row {
            Some(id) if self.is_row => [&name, " ", id].concat(),
            _ => name.into_owned(),
        }
    }
}

#[derive(Debug)]
pub struct News {
    pub old: Document,
    pub new: Document,
    /// By topic.
    pub groups: Vec<Group>,
}

impl News {
    pub fn between(old: Document, new: Document) -> Result<Self, TooDeep> {
        let roots = [old.root(), new.root()];
        let mut changes = diff(roots[0], roots[1], &ID_KEYS)?;
        let mut volatile = Volatile::learn(roots, &changes);
        let noise: Vec<_> = changes.extract_if(.., |change| volatile.covers(change)).collect();
        let (requirements, mut content) = Requirements::new(roots).sort_out(changes);

        let entries = |changes: Vec<Change<'_>>| changes.into_iter().filter_map(Entry::of).collect();
        let mut groups = Vec::new();
        for (title, changes) in requirements {
            groups.push(Group { topic: Topic::Requirement, title, entries: entries(changes) });
        }
        let repeats = take_repeats(&mut content);
        for entries in by_container(content) {
            groups.push(Group { topic: Topic::Content, title: String::new(), entries });
        }
        for changes in repeats {
            let entries: Vec<Entry> = entries(changes);
            groups.push(Group { topic: Topic::Repeat, title: entries[0].label(), entries });
        }
        if !noise.is_empty() {
            groups.push(Group { topic: Topic::Volatile, title: String::new(), entries: entries(noise) });
        }
        Ok(Self { old, new, groups })
    }

    /// How many changes there are on `topic`. The places of one change count once.
    pub fn count(&self, topic: Topic) -> usize {
        let groups = self.groups.iter().filter(|group| group.topic == topic);
        groups.map(|group| if group.is_one_change() { 1 } else { group.entries.len() }).sum()
    }

    /// Such as `1 requirement change, 12 other changes; 46 in ids, times and counters`.
    pub fn summary(&self) -> String {
        let real = match [self.count(Topic::Requirement), self.count(Topic::Content) + self.count(Topic::Repeat)] {
            _ if self.groups.is_empty() => return "No differences".to_owned(),
            [0, 0] => "No real change".to_owned(),
            [0, others] => counted(others, "change"),
            [requirements, 0] => counted(requirements, "requirement change"),
            [requirements, others] => {
                format!("{}, {}", counted(requirements, "requirement change"), counted(others, "other change"))
            }
        };
        match self.count(Topic::Volatile) {
            0 => real,
            volatile => format!("{real}; {} in ids, times and counters", text::grouped(volatile as u64)),
        }
    }

    /// Whether anything differs besides ids, times and counters.
    pub fn has_real_change(&self) -> bool {
        self.groups.iter().any(|group| group.topic != Topic::Volatile)
    }

    /// Whether the sides are required views, whose deferred material may differ unseen.
    pub fn defers_material(&self) -> bool {
        let is_digest = |entry: &Entry| is_at(&entry.place.pointer, &["context_details", "sha256"]);
        self.groups.last().is_some_and(|group| group.entries.iter().any(is_digest))
    }
}

/// The side of a change that its pointer is given for.
fn latest<'c, 'a>(change: &'c Change<'a>) -> Option<&'c Placed<'a>> {
    change.new.as_ref().or(change.old.as_ref())
}

/// Whether `pointer` is made of exactly these keys.
fn is_at(pointer: &SharedPointer, keys: &[&str]) -> bool {
    let mut ancestors = pointer.ancestors();
    keys.iter().rev().all(|&key| ancestors.next().and_then(SharedPointer::key) == Some(key))
        && ancestors.next().is_some_and(|root| root.parent().is_none())
}

/// The key of the container that holds `pointer`.
fn container_key(pointer: &SharedPointer) -> Option<&str> {
    pointer.parent()?.key()
}

/// Takes out the revisions and digests that change in the same way in several places.
///
/// No other value is treated so: two Todos that both became `done` are two pieces of news.
fn take_repeats<'a>(changes: &mut Vec<Change<'a>>) -> Vec<Vec<Change<'a>>> {
    let subject = |change: &Change<'a>| {
        let (old, new) = (change.old.as_ref()?, change.new.as_ref()?);
        let key = new.pointer.key()?;
        let stamp = STAMPS.iter().position(|stamp| key.ends_with(stamp))?;
        (change.kind == ChangeKind::Changed).then(|| (stamp, old.node.raw(), new.node.raw()))
    };
    let counts = changes.iter().filter_map(subject).counts();
    let mut repeats = IndexMap::<_, Vec<_>, RandomState>::default();
    for change in changes.extract_if(.., |change| subject(change).is_some_and(|subject| counts[&subject] > 1)) {
        repeats.entry(subject(&change)).or_default().push(change);
    }
    repeats.into_values().collect()
}

fn by_container(changes: Vec<Change<'_>>) -> Vec<Vec<Entry>> {
    let mut entries: Vec<_> = changes.into_iter().filter_map(Entry::of).collect();
    let first = entries.first().map(|entry| entry.container().clone());
    // The first group stays where it is, since moving a million entries costs more than finding them did.
    let mut others = IndexMap::<SharedPointer, Vec<Entry>, RandomState>::default();
    for entry in entries.extract_if(.., |entry| Some(entry.container()) != first.as_ref()) {
        others.entry(entry.container().clone()).or_default().push(entry);
    }
    [entries].into_iter().chain(others.into_values()).filter(|group| !group.is_empty()).collect()
}

/// An id as people write it: a string without its quotes.
fn spelled(id: Node<'_>) -> String {
    id.string().unwrap_or_else(|| id.text()).into_owned()
}
