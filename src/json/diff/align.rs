//! Which item of one array became which item of another.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use similar::{Algorithm, DiffOp};

use super::fingerprint::{Fingerprints, hash};
use crate::json::{Child, Kind, Node};

/// Past this the alignment is still right, but may call more rows moved than it must.
const PATIENCE: Duration = Duration::from_secs(2);

/// How many neighbours an edited row without an id is compared with.
const CANDIDATES: usize = 16;

/// Positions in the two lists. One is missing for an item that came or went.
#[derive(Clone, Copy)]
pub(super) struct Pairing {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub is_moved: bool,
}

/// What makes an item the same item.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Id(u64),
    Content(u64),
}

pub(super) fn row_id<'a>(row: Node<'a>, id_keys: &[&str]) -> Option<Node<'a>> {
    id_keys.iter().find_map(|key| row.get(key).filter(|id| matches!(id.kind(), Kind::String | Kind::Number)))
}

/// Every item of both lists, once, in reading order.
pub(super) fn align(old: &[Child<'_>], new: &[Child<'_>], id_keys: &[&str], prints: &mut Fingerprints) -> Vec<Pairing> {
    let in_place = |length| (0..length).map(|at| Pairing { old: Some(at), new: Some(at), is_moved: false }).collect();
    // The common case, in which a huge item need not be hashed at all.
    if let ([old], [new]) = (old, new)
        && row_id(old.value, id_keys).map(|id| prints.of(id)) == row_id(new.value, id_keys).map(|id| prints.of(id))
    {
        return in_place(1);
    }
    let identities = identify([old, new], id_keys, prints);
    let [old_ids, new_ids] = &identities;
    let pairings = Aligner::new([old, new], &identities).pairings(prints);
    // Edits in place can look like moves, as when one `0` of many becomes `1` and a `1` becomes `0`.
    let has_ids = identities.iter().flatten().any(|identity| matches!(identity, Identity::Id(_)));
    let is_news = |it: &&Pairing| it.is_moved || it.old.map(|at| old_ids[at]) != it.new.map(|at| new_ids[at]);
    let edits = old_ids.iter().zip(new_ids).filter(|(old, new)| old != new).count();
    let is_edited = old.len() == new.len() && !has_ids && edits < pairings.iter().filter(is_news).count();
    if is_edited { in_place(old.len()) } else { pairings }
}

/// An id that one list has twice identifies nothing.
fn identify(lists: [&[Child<'_>]; 2], id_keys: &[&str], prints: &mut Fingerprints) -> [Vec<Identity>; 2] {
    let ids = lists
        .map(|items| items.iter().map(|item| row_id(item.value, id_keys).map(|id| prints.of(id))).collect::<Vec<_>>());
    let mut shared: HashSet<u64> = HashSet::default();
    for ids in &ids {
        let mut seen = HashSet::default();
        shared.extend(ids.iter().flatten().filter(|&id| !seen.insert(id)));
    }
    [0, 1].map(|side| {
        let identity = |(item, id): (&Child<'_>, &Option<u64>)| match id.filter(|id| !shared.contains(id)) {
            Some(id) => Identity::Id(id),
            None => Identity::Content(prints.of(item.value)),
        };
        lists[side].iter().zip(&ids[side]).map(identity).collect()
    })
}

struct Aligner<'l, 'a> {
    items: [&'l [Child<'a>]; 2],
    identities: &'l [Vec<Identity>; 2],
    /// For each side's items, the position of the counterpart on the other.
    partners: [Vec<Option<usize>>; 2],
    /// For each new item.
    is_moved: Vec<bool>,
}

impl<'l, 'a> Aligner<'l, 'a> {
    fn new(items: [&'l [Child<'a>]; 2], identities: &'l [Vec<Identity>; 2]) -> Self {
        let partners = items.map(|items| vec![None; items.len()]);
        Self { items, identities, partners, is_moved: vec![false; items[1].len()] }
    }

    fn pair(&mut self, old: usize, new: usize) {
        self.partners[0][old] = Some(new);
        self.partners[1][new] = Some(old);
    }

    fn pairings(mut self, prints: &mut Fingerprints) -> Vec<Pairing> {
        let [old, new] = self.identities;
        let operations =
            similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE));
        let (kept, gaps): (Vec<_>, Vec<_>) = operations.into_iter().partition(|it| matches!(it, DiffOp::Equal { .. }));
        kept.iter().flat_map(|run| run.old_range().zip(run.new_range())).for_each(|(old, new)| self.pair(old, new));
        self.pair_moved();
        gaps.iter().for_each(|gap| self.pair_edited(gap, prints));

        let mut pairings = Vec::with_capacity(new.len());
        let mut removed = (0..old.len()).filter(|&at| self.partners[0][at].is_none()).peekable();
        let mut reached = 0;
        for (at, (&partner, &is_moved)) in self.partners[1].iter().zip(&self.is_moved).enumerate() {
            reached = partner.filter(|_| !is_moved).map_or(reached, |partner| partner + 1);
            while let Some(gone) = removed.next_if(|&gone| gone < reached) {
                pairings.push(Pairing { old: Some(gone), new: None, is_moved: false });
            }
            pairings.push(Pairing { old: partner, new: Some(at), is_moved });
        }
        pairings.extend(removed.map(|gone| Pairing { old: Some(gone), new: None, is_moved: false }));
        pairings
    }

    fn pair_moved(&mut self) {
        let mut waiting: HashMap<_, VecDeque<_>> = HashMap::default();
        for (at, identity) in self.identities[0].iter().enumerate().filter(|&(at, _)| self.partners[0][at].is_none()) {
            waiting.entry(identity).or_default().push_back(at);
        }
        for (new, identity) in self.identities[1].iter().enumerate() {
            if self.partners[1][new].is_none()
                && let Some(old) = waiting.get_mut(identity).and_then(VecDeque::pop_front)
            {
                self.pair(old, new);
                self.is_moved[new] = true;
            }
        }
    }

    /// Takes the items without an id that left and entered one gap for edits of each other, keeping their order.
    fn pair_edited(&mut self, gap: &DiffOp, prints: &mut Fingerprints) {
        let unpaired = [(0, gap.old_range()), (1, gap.new_range())].map(|(side, range)| {
            let is_free = |&at: &usize| self.partners[side][at].is_none();
            range
                .filter(is_free)
                .filter(|&at| matches!(self.identities[side][at], Identity::Content(_)))
                .collect::<Vec<_>>()
        });
        let (few, many) = if unpaired[0].len() <= unpaired[1].len() { (0, 1) } else { (1, 0) };
        let mut candidates = unpaired[many].as_slice();
        let mut traits_of = HashMap::default();
        for (done, &at) in unpaired[few].iter().enumerate() {
            let spare = candidates.len() - (unpaired[few].len() - done);
            let own = if spare == 0 { HashSet::default() } else { traits(self.items[few][at].value, prints) };
            let likeness = |&nth: &usize| {
                let other = candidates[nth];
                let other = traits_of.entry(other).or_insert_with(|| traits(self.items[many][other].value, prints));
                Reverse(own.intersection(other).count())
            };
            let best = if spare == 0 { 0 } else { (0..=spare.min(CANDIDATES)).min_by_key(likeness).unwrap_or(0) };
            let (old, new) = if few == 0 { (at, candidates[best]) } else { (candidates[best], at) };
            self.pair(old, new);
            candidates = &candidates[best + 1..];
        }
    }
}

/// What an edited value is likely to keep: its words, or its children.
fn traits(value: Node<'_>, prints: &mut Fingerprints) -> HashSet<u64> {
    match value.as_str() {
        Some(string) => string.raw().split(|&byte| byte == b' ').map(hash).collect(),
        None => value.children().map(|it| hash((it.key.map(|key| key.raw()), prints.of(it.value)))).collect(),
    }
}
