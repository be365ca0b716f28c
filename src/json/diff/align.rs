//! Which item of one array became which item of another.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::ITEMS_PER_THREAD;
use super::fingerprint::{Fingerprints, fingerprint_each, hash};
use super::order::{self, Identity, Positions};
use crate::json::{Child, Kind, Node};

/// How many neighbours an edited row without an id is compared with.
const CANDIDATES: usize = 16;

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
    let (old, count) = (lists[0].len(), lists[0].len() + lists[1].len());
    let item = |place: usize| if place < old { lists[0][place].value } else { lists[1][place - old].value };
    let id_print = |place: usize| {
        let print = fingerprint_each(row_id(item(place), id_keys)?, 0, &mut |_, _| {});
        Some((print, place as Identity))
    };
    // Sorting brings equal ids together in a fifth of the time that a table of a million takes.
    let mut ids: Vec<_> = (0..count).into_par_iter().with_min_len(ITEMS_PER_THREAD).filter_map(id_print).collect();
    ids.par_sort_unstable();
    let mut identities = vec![None; count];
    for same in ids.chunk_by(|a, b| a.0 == b.0) {
        let in_old = same.partition_point(|&(_, place)| (place as usize) < old);
        if in_old <= 1 && same.len() - in_old <= 1 {
            for &(_, place) in same {
                identities[place as usize] = Some(same[0].1);
            }
        }
    }
    let (mut contents, mut all) = (HashMap::default(), Vec::with_capacity(count));
    for (place, identity) in identities.into_iter().enumerate() {
        let next = (count + contents.len()) as Identity;
        all.push(identity.unwrap_or_else(|| *contents.entry(prints.of(item(place))).or_insert(next)));
    }
    let new = all.split_off(old);
    Identities { lists: [all, new], ids: count as Identity, count: count + contents.len() }
}

struct Aligner<'l, 'a> {
    items: [&'l [Child<'a>]; 2],
    identities: &'l Identities,
    /// For each side's items, the position of the counterpart on the other.
    partners: [Vec<Option<u32>>; 2],
    /// For each new item.
    is_moved: Vec<bool>,
}

impl<'l, 'a> Aligner<'l, 'a> {
    fn new(items: [&'l [Child<'a>]; 2], identities: &'l Identities) -> Self {
        let partners = items.map(|items| vec![None; items.len()]);
        Self { items, identities, partners, is_moved: vec![false; items[1].len()] }
    }

    fn pair(&mut self, old: usize, new: usize) {
        self.partners[0][old] = Some(new as u32);
        self.partners[1][new] = Some(old as u32);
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
            let partner = partner.map(|partner| partner as usize);
            if !is_moved && let Some(partner) = partner {
                reached = partner + 1;
            }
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
