//! The changes that every turn brings, with no change of meaning.
//!
//! Each rule names a field that LoopX is known to churn. A value is never folded for merely looking
//! like a time or an id: a deadline or a different Todo is news.

use std::borrow::Cow;

use foldhash::HashSet;
use jiff::Timestamp;

use crate::json::diff::{Change, ChangeKind, Placed};
use crate::json::{Kind, Node};

const IDS: [&str; 2] = ["turn_instance_id", "event_id"];
const COUNTERS: [&str; 2] = ["spent_slots", "staleness_seconds"];
/// When something was looked at or written down, as opposed to when it is due.
const TIMES: [&str; 6] =
    ["observed_at", "served_at", "recorded_at", "generated_at", "last_read_at", "source_updated_at"];

const TURN_FLAG: &str = "--turn-instance-id";
const CHUNK_FLAG: &str = "--scheduler-host-facts-chunk";

pub(super) struct Volatile<'a> {
    roots: [Node<'a>; 2],
    /// Each old turn id with the one that replaced it.
    turns: HashSet<[Cow<'a, str>; 2]>,
}

impl<'a> Volatile<'a> {
    pub fn learn(roots: [Node<'a>; 2], changes: &[Change<'a>]) -> Self {
        let turn = |change: &Change<'a>| {
            let new = change.new.as_ref().filter(|new| new.pointer.as_str().ends_with("/turn_instance_id"))?;
            Some([change.old.as_ref()?.node.string()?, new.node.string()?])
        };
        Self { roots, turns: changes.iter().filter_map(turn).collect() }
    }

    pub fn covers(&self, change: &Change<'a>) -> bool {
        let sides = || [&change.old, &change.new].into_iter().zip(self.roots);
        let all_arguments = |test: &dyn Fn(Node<'_>, Option<Node<'_>>) -> bool| {
            sides().all(|(side, root)| side.as_ref().is_none_or(|side| is_argument(root, side, test)))
        };
        let is = |word: Option<Node<'_>>, flag| word.and_then(Node::as_str).is_some_and(|word| word.is(flag));
        // The chunks are one compressed blob, so even their number changes.
        if all_arguments(&|word, before| is(Some(word), CHUNK_FLAG) || is(before, CHUNK_FLAG)) {
            return true;
        }
        let (ChangeKind::Changed, Some(old), Some(new)) = (change.kind, &change.old, &change.new) else { return false };
        let path: Vec<_> = new.pointer.tokens().collect();
        let path: Vec<&str> = path.iter().map(AsRef::as_ref).collect();
        match (old.node.kind(), new.node.kind()) {
            (Kind::Number, Kind::Number) => path.last().is_some_and(|key| COUNTERS.contains(key)),
            (Kind::String, Kind::String) => {
                self.covers_string(&path, [old.node, new.node]) || all_arguments(&|_, before| is(before, TURN_FLAG))
            }
            _ => false,
        }
    }

    fn covers_string(&self, path: &[&str], nodes: [Node<'_>; 2]) -> bool {
        let texts = || nodes.map(|node| node.string().unwrap_or_default());
        let stems = || texts().map(|text| text.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned());
        match *path {
            [.., key] if IDS.contains(&key) => true,
            [.., key] if TIMES.contains(&key) => texts().iter().all(|text| text.parse::<Timestamp>().is_ok()),
            [.., "provider_revision"] | [.., "authority_read", "cursor"] => agree(stems()),
            [.., "effect_id"] => {
                let ids = texts();
                let differ_by = |turns: &[Cow<'_, str>; 2]| {
                    let stems = [0, 1].map(|side| ids[side].strip_suffix(&*turns[side]));
                    stems[0].is_some() && agree(stems)
                };
                // A packet is of one turn, or of a few when it cites earlier ones.
                self.turns.iter().take(16).any(differ_by)
            }
            // These name the capture's own directory and digest.
            ["context_details", "path" | "source_path" | "sha256" | "command_template"]
            | ["context_details", "unread_context_index", "source", "path" | "sha256"] => true,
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

/// Whether `side` is a word of a scheduler hint's command that passes `test`, given with the word before it.
fn is_argument(root: Node<'_>, side: &Placed<'_>, test: &dyn Fn(Node<'_>, Option<Node<'_>>) -> bool) -> bool {
    let Some((list, position)) = side.pointer.as_str().rsplit_once('/').filter(|(list, _)| list.ends_with("/cli_args"))
    else {
        return false;
    };
    let before = || root.select(&list.parse().ok()?).ok()?.child(position.parse::<usize>().ok()?.checked_sub(1)?);
    test(side.node, before().map(|word| word.value))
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
