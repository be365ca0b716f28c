//! What is new in one capture against another: requirements first, and what changes every turn last.

mod pair;
mod requirement;
mod volatile;

use std::borrow::Cow;
use std::sync::OnceLock;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use crate::json::diff::{Change, ChangeKind, Piece, Placed, Side, diff, word_changes};
use crate::json::{Document, Node, NodeRange, SharedPointer, Str, TooDeep};
use crate::text::{self, counted};
pub use pair::{Pair, Source};
use requirement::Requirements;
use volatile::Volatile;

/// The members that tell one row of a LoopX list from another.
const ID_KEYS: [&str; 3] = ["id", "todo_id", "source_id"];
/// The members that say what a row is about, the most telling first.
const TEXT_KEYS: [&str; 3] = ["description", "text", "title"];

/// How the keys end that say which version of something a packet was made from.
const STAMPS: [&str; 4] = ["revision", "digest", "sha256", "hash"];

/// Strings up to this length are shown whole, old and new. Longer ones show the words that changed.
const SHORT_STRING: usize = 40;
/// Bytes of unchanged text shown on each side of changed words.
const CONTEXT: usize = 32;
/// Bytes shown of a value that came or went.
const PREVIEW: usize = 600;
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

    pub fn old(&self) -> Option<&Place> {
        if self.kind == ChangeKind::Removed { Some(&self.place) } else { self.was.as_ref() }
    }

    pub fn new_place(&self) -> Option<&Place> {
        (self.kind != ChangeKind::Removed).then_some(&self.place)
    }

    /// The value's key. An item of an array has its position, and its id if it has one.
    pub fn label(&self) -> String {
        let name = self.place.pointer.token().unwrap_or("the root".into());
        match self.row.as_ref().filter(|_| self.is_row) {
            Some(id) => [&name, " ", id].concat(),
            None => name.into_owned(),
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

    /// The change in a line or so.
    pub fn excerpt<'e>(&self, entry: &'e Entry) -> Cow<'e, [Piece]> {
        match &entry.excerpt {
            Some(kept) => kept.get_or_init(|| self.work_out_excerpt(entry)).into(),
            None => self.work_out_excerpt(entry).into(),
        }
    }

    fn work_out_excerpt(&self, entry: &Entry) -> Vec<Piece> {
        let old = entry.old().map(|place| place.node(&self.old));
        let new = entry.new_place().map(|place| place.node(&self.new));
        match (old, new, &entry.was) {
            (_, Some(new), Some(was)) if entry.kind == ChangeKind::Moved => {
                let from = was.pointer.token().unwrap_or_default();
                vec![Piece::new(Side::Both, ["from position ", &from, ": ", &preview(new)].concat())]
            }
            (Some(old), Some(new), _) => changed(old, new),
            (Some(old), None, _) => vec![Piece::new(Side::Old, preview(old))],
            (None, new, _) => Vec::from_iter(new.map(|new| Piece::new(Side::New, preview(new)))),
        }
    }

    /// The excerpt with each piece cut to `cells`, and changed words marked as `git diff --word-diff`
    /// marks them, so that no colour is needed.
    pub fn marked<'e>(&self, entry: &'e Entry, cells: usize) -> impl Iterator<Item = Piece> + use<'e> {
        let excerpt = self.excerpt(entry);
        let is_whole = entry.kind != ChangeKind::Changed || excerpt.get(1).is_some_and(|it| it.side == Side::Arrow);
        (0..excerpt.len()).map(move |at| {
            let Piece { side, text } = &excerpt[at];
            let is_lead_in = !is_whole && *side == Side::Both && (at == 0 || excerpt[at - 1].side == Side::Omitted);
            let text = if is_lead_in { text::clip_start(text, cells) } else { text::clip(text, cells) };
            match side {
                Side::Old if !is_whole => Piece::new(*side, format!("[-{text}-]")),
                Side::New if !is_whole => Piece::new(*side, format!("{{+{text}+}}")),
                _ => Piece::new(*side, text),
            }
        })
    }

    /// Works out the excerpts that would be slow, so that any [`excerpt`](Self::excerpt) is then quick.
    pub fn prepare_excerpts(&self, is_cancelled: impl Fn() -> bool) {
        let large = self.groups.iter().flat_map(|group| &group.entries).filter(|entry| entry.excerpt.is_some());
        for entry in large.take_while(|_| !is_cancelled()) {
            self.excerpt(entry);
        }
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

fn by_container(changes: Vec<Change<'_>>) -> impl Iterator<Item = Vec<Entry>> + use<> {
    let mut groups = IndexMap::<SharedPointer, Vec<Entry>, RandomState>::default();
    for entry in changes.into_iter().filter_map(Entry::of) {
        let container = entry.place.pointer.parent().unwrap_or(&entry.place.pointer);
        match groups.get_index_of(container) {
            Some(at) => groups[at].push(entry),
            None => drop(groups.insert(container.clone(), vec![entry])),
        }
    }
    groups.into_values()
}

fn changed(old: Node<'_>, new: Node<'_>) -> Vec<Piece> {
    match old.string().zip(new.string()) {
        Some((old, new)) if old.len().max(new.len()) > SHORT_STRING => word_changes(&old, &new, CONTEXT),
        _ => vec![
            Piece::new(Side::Old, preview(old)),
            Piece::new(Side::Arrow, " → "),
            Piece::new(Side::New, preview(new)),
        ],
    }
}

/// The start of a value on one line. A row with a text of its own is known by that.
fn preview(node: Node<'_>) -> String {
    let text = own_text(node);
    if let Some(string) = node.as_str().or(text) {
        let (start, rest) = string.split_near(PREVIEW);
        let quote = if text.is_some() { "" } else { "\"" };
        return format!("{quote}{}{}{quote}", start.decode(), if rest.raw().is_empty() { "" } else { "…" });
    }
    let start = String::from_utf8_lossy(&node.raw()[..node.size().min(PREVIEW)]);
    let line = start.trim_end_matches('\u{fffd}').lines().map(str::trim).join(" ");
    if node.size() > PREVIEW { line + "…" } else { line }
}

fn own_text(row: Node<'_>) -> Option<Str<'_>> {
    let (mut has_id, mut texts) = (false, [None; TEXT_KEYS.len()]);
    for (key, value) in row.members() {
        has_id |= ID_KEYS.iter().any(|id_key| key.is(id_key));
        if let Some(rank) = TEXT_KEYS.iter().position(|text_key| key.is(text_key)) {
            texts[rank] = value.as_str();
        }
    }
    if has_id { texts.into_iter().flatten().next() } else { None }
}

/// An id as people write it: a string without its quotes.
fn spelled(id: Node<'_>) -> String {
    id.string().unwrap_or_else(|| id.text()).into_owned()
}
