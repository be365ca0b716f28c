//! The changes that every turn brings, with no change of meaning.
//!
//! Each rule names a field that LoopX is known to churn. A value is never folded for merely looking
//! like a time or an id: a deadline or a different Todo is news.

use std::borrow::Cow;

use foldhash::HashSet;
use jiff::Timestamp;

use super::{container_key, is_at};
use crate::json::diff::{Change, ChangeKind, Placed};
use crate::json::{Kind, Node, SharedPointer, Trail};

const IDS: [&str; 2] = ["turn_instance_id", "event_id"];
const COUNTERS: [&str; 2] = ["spent_slots", "staleness_seconds"];
/// When something was looked at or written down, as opposed to when it is due.
const TIMES: [&str; 6] =
    ["observed_at", "served_at", "recorded_at", "generated_at", "last_read_at", "source_updated_at"];

const TURN_FLAG: &str = "--turn-instance-id";
const CHUNK_FLAG: &str = "--scheduler-host-facts-chunk";

/// These name the capture's own directory and digest.
const OWN_NAMES: [&[&str]; 6] = [
    &["context_details", "path"],
    &["context_details", "source_path"],
    &["context_details", "sha256"],
    &["context_details", "command_template"],
    &["context_details", "unread_context_index", "source", "path"],
    &["context_details", "unread_context_index", "source", "sha256"],
];

pub(super) struct Volatile<'a> {
    /// Through the old document and the new.
    trails: [Trail<'a>; 2],
    /// Each old turn id with the one that replaced it.
    turns: HashSet<[Cow<'a, str>; 2]>,
}

impl<'a> Volatile<'a> {
    pub fn learn(roots: [Node<'a>; 2], changes: &[Change<'a>]) -> Self {
        let turn = |change: &Change<'a>| {
            let new = change.new.as_ref().filter(|new| new.pointer.key() == Some("turn_instance_id"))?;
            Some([change.old.as_ref()?.node.string()?, new.node.string()?])
        };
        Self { trails: roots.map(Trail::new), turns: changes.iter().filter_map(turn).collect() }
    }

    pub fn covers(&mut self, change: &Change<'a>) -> bool {
        let is = |word: Option<Node<'_>>, flag| word.and_then(Node::as_str).is_some_and(|word| word.is(flag));
        // The chunks are one compressed blob, so even their number changes.
        if self.is_argument(change, |word, before| is(Some(word), CHUNK_FLAG) || is(before, CHUNK_FLAG)) {
            return true;
        }
        let (ChangeKind::Changed, Some(old), Some(new)) = (change.kind, &change.old, &change.new) else { return false };
        match (old.node.kind(), new.node.kind()) {
            (Kind::Number, Kind::Number) => new.pointer.key().is_some_and(|key| COUNTERS.contains(&key)),
            (Kind::String, Kind::String) => {
                self.covers_string(&new.pointer, [old.node, new.node])
                    || self.is_argument(change, |_, before| is(before, TURN_FLAG))
            }
            _ => false,
        }
    }

    /// Whether each side is a word of a scheduler hint's command that passes `test`, given with the word before it.
    fn is_argument(&mut self, change: &Change<'a>, test: impl Fn(Node<'_>, Option<Node<'_>>) -> bool) -> bool {
        for (side, trail) in [&change.old, &change.new].into_iter().zip(&mut self.trails) {
            let Some(side) = side else { continue };
            if container_key(&side.pointer) != Some("cli_args") || !test(side.node, word_before(side, trail)) {
                return false;
            }
        }
        true
    }

    fn covers_string(&self, pointer: &SharedPointer, nodes: [Node<'_>; 2]) -> bool {
        let texts = || nodes.map(|node| node.string().unwrap_or_default());
        let stems = || texts().map(|text| text.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned());
        match pointer.key().unwrap_or_default() {
            key if IDS.contains(&key) => true,
            key if TIMES.contains(&key) => texts().iter().all(|text| text.parse::<Timestamp>().is_ok()),
            "provider_revision" => agree(stems()),
            "cursor" if container_key(pointer) == Some("authority_read") => agree(stems()),
            "effect_id" => {
                let ids = texts();
                let differ_by = |turns: &[Cow<'_, str>; 2]| {
                    let stems = [0, 1].map(|side| ids[side].strip_suffix(&*turns[side]));
                    stems[0].is_some() && agree(stems)
                };
                // A packet is of one turn, or of a few when it cites earlier ones.
                self.turns.iter().take(16).any(differ_by)
            }
            _ if OWN_NAMES.iter().any(|keys| is_at(pointer, keys)) => true,
            _ => {
                let names_turn = |node: Node<'_>| memchr::memmem::find(node.raw(), TURN_FLAG.as_bytes()).is_some();
                nodes.into_iter().all(names_turn) && agree(texts().map(|command| without_turn(&command)))
            }
        }
    }
}

fn agree<T: PartialEq>([old, new]: [T; 2]) -> bool {
    old == new
}

fn word_before<'a>(word: &Placed<'a>, trail: &mut Trail<'a>) -> Option<Node<'a>> {
    let [.., list, word] = trail.seek(word.node.range().start).steps() else { return None };
    Some(list.value.child(word.index.checked_sub(1)?)?.value)
}

/// A command line less the values of its turn flags.
fn without_turn(command: &str) -> String {
    let is_id = |c: char| c.is_alphanumeric() || "-_.:+".contains(c);
    let mut parts = command.split(TURN_FLAG);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |kept, part| {
        let value = part.strip_prefix([' ', '=']).map(|value| value.trim_start_matches(['\'', '"']));
        kept + TURN_FLAG + value.map_or(part, |value| value.trim_start_matches(is_id))
    })
}
