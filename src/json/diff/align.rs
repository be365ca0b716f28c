//! Which item of one array became which item of another.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

use super::fingerprint::{Fingerprints, fingerprint_each, hash};
use super::order::{self, Identity, Positions};
use crate::json::{Child, Kind, Node};

/// How many neighbours an edited row without an id is compared with.
const CANDIDATES: usize = 16;

/// Fewer items than this are not worth waking a thread for.
const ITEMS_PER_THREAD: usize = 4096;

/// Positions in the two lists. One is missing for an item that came or went.
#[derive(Clone, Copy)]
pub(super) struct Pairing {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub is_moved: bool,
}

/// What makes each item the same item: its id, or else its content.
struct Identities {
    lists: [Vec<Identity>; 2],
    /// Identities below this stand for ids, and the others for content.
    ids: Identity,
    count: usize,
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
    let pairings = Aligner::new([old, new], &identities).pairings(prints);
    if is_edited_in_place(&identities, &pairings) { in_place(old.len()) } else { pairings }
}

/// Edits in place can look like moves, as when one `0` of many becomes `1` and a `1` becomes `0`.
fn is_edited_in_place(identities: &Identities, pairings: &[Pairing]) -> bool {
    let [old, new] = &identities.lists;
    if old.len() != new.len() || old.iter().chain(new).any(|&identity| identity < identities.ids) {
        return false;
    }
    let is_news = |it: &&Pairing| it.is_moved || it.old.map(|at| old[at]) != it.new.map(|at| new[at]);
    old.iter().zip(new).filter(|(old, new)| old != new).count() < pairings.iter().filter(is_news).count()
}

/// An id that one list has twice identifies nothing.
fn identify(lists: [&[Child<'_>]; 2], id_keys: &[&str], prints: &mut Fingerprints) -> Identities {
    let id_print = |item: &Child<'_>| row_id(item.value, id_keys).map(|id| fingerprint_each(id, 0, &mut |_, _| {}));
    let mut ids = Numbering::new(lists[0].len(), 0);
    let mut identities =
        lists.map(|items| ids.number_all(items.par_iter().with_min_len(ITEMS_PER_THREAD).map(id_print).collect()));
    let mut is_repeated = vec![false; ids.end()];
    for list in &identities {
        let mut is_seen = vec![false; ids.end()];
        for &id in list.iter().flatten() {
            is_repeated[id as usize] |= std::mem::replace(&mut is_seen[id as usize], true);
        }
    }
    let mut contents = Numbering::new(0, ids.end());
    for (list, items) in identities.iter_mut().zip(lists) {
        for (identity, item) in list.iter_mut().zip(items) {
            if identity.is_none_or(|id| is_repeated[id as usize]) {
                *identity = Some(contents.number(prints.of(item.value)));
            }
        }
    }
    let lists = identities.map(|list| list.into_iter().flatten().collect());
    Identities { lists, ids: ids.end() as Identity, count: contents.end() }
}

/// Gives each fingerprint the next number, from `first` on.
struct Numbering {
    numbers: HashMap<u64, Identity>,
    first: usize,
}

impl Numbering {
    fn new(capacity: usize, first: usize) -> Self {
        Self { numbers: HashMap::with_capacity(capacity), first }
    }

    fn end(&self) -> usize {
        self.first + self.numbers.len()
    }

    fn number(&mut self, print: u64) -> Identity {
        let next = self.end() as Identity;
        *self.numbers.entry(print).or_insert(next)
    }

    /// A loop of nothing but look-ups lets their cache misses overlap.
    fn number_all(&mut self, prints: Vec<Option<u64>>) -> Vec<Option<Identity>> {
        prints.into_iter().map(|print| Some(self.number(print?))).collect()
    }
}

struct Aligner<'l, 'a> {
    items: [&'l [Child<'a>]; 2],
    identities: &'l Identities,
    /// For each side's items, the position of the counterpart on the other.
    partners: [Vec<Option<usize>>; 2],
    /// For each new item.
    is_moved: Vec<bool>,
}

impl<'l, 'a> Aligner<'l, 'a> {
    fn new(items: [&'l [Child<'a>]; 2], identities: &'l Identities) -> Self {
        let partners = items.map(|items| vec![None; items.len()]);
        Self { items, identities, partners, is_moved: vec![false; items[1].len()] }
    }

    fn pair(&mut self, old: usize, new: usize) {
        self.partners[0][old] = Some(new);
        self.partners[1][new] = Some(old);
    }

    fn pairings(mut self, prints: &mut Fingerprints) -> Vec<Pairing> {
        let [old, new] = &self.identities.lists;
        let kept = order::kept(old, new, self.identities.count);
        for &(old, new) in &kept {
            self.pair(old, new);
        }
        self.pair_moved();
        let mut gap_start = (0, 0);
        for gap_end in kept.into_iter().chain([(old.len(), new.len())]) {
            if gap_start.0 < gap_end.0 && gap_start.1 < gap_end.1 {
                self.pair_edited(gap_start.0..gap_end.0, gap_start.1..gap_end.1, prints);
            }
            gap_start = (gap_end.0 + 1, gap_end.1 + 1);
        }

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
        let [old, new] = &self.identities.lists;
        let mut waiting = Positions::new(self.identities.count, old.len());
        for (at, &identity) in old.iter().enumerate().rev() {
            if self.partners[0][at].is_none() {
                waiting.push(identity, at);
            }
        }
        for (new, &identity) in new.iter().enumerate() {
            if self.partners[1][new].is_none()
                && let Some(old) = waiting.pop(identity)
            {
                self.pair(old, new);
                self.is_moved[new] = true;
            }
        }
    }

    /// Takes the items without an id that left and entered one gap for edits of each other, keeping their order.
    fn pair_edited(&mut self, old: Range<usize>, new: Range<usize>, prints: &mut Fingerprints) {
        let unpaired = [(0, old), (1, new)].map(|(side, gap)| {
            let has_no_id = |at: usize| self.identities.lists[side][at] >= self.identities.ids;
            gap.filter(|&at| self.partners[side][at].is_none() && has_no_id(at)).collect::<Vec<_>>()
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
