//! The most items of two lists that can be said to have kept their order.

use std::hash::Hash;
use std::time::{Duration, Instant};

use similar::DiffOp;
use similar::algorithms::{Capture, Compact, Replace};

/// Past this the alignment is still right, but may call more rows moved than it must.
const PATIENCE: Duration = Duration::from_secs(2);

/// With more equal pairs than this for each item, following them all costs more than searching for edits.
const PAIRS_PER_ITEM: usize = 2;

/// Equal items have the same number. Numbers are dense, so that they can index a list.
pub(super) type Identity = u32;

/// For each identity, a stack of the positions that have it.
pub(super) struct Positions {
    top: Vec<Option<u32>>,
    below: Vec<Option<u32>>,
}

impl Positions {
    pub fn new(identities: usize, length: usize) -> Self {
        Self { top: vec![None; identities], below: vec![None; length] }
    }

    pub fn push(&mut self, identity: Identity, position: usize) {
        self.below[position] = self.top[identity as usize].replace(position as u32);
    }

    pub fn pop(&mut self, identity: Identity) -> Option<usize> {
        let position = self.top[identity as usize]? as usize;
        self.top[identity as usize] = self.below[position];
        Some(position)
    }

    fn of(&self, identity: Identity) -> impl Iterator<Item = u32> {
        std::iter::successors(self.top[identity as usize], |&position| self.below[position as usize])
    }
}

/// The old and new positions of a longest common subsequence, ascending.
///
/// Hunt and Szymanski's method takes time by the number of equal pairs, and Myers's by the number of
/// edits. A shuffled list has few of the first, and a list of like values usually few of the second.
pub(super) fn kept(old: &[Identity], new: &[Identity], identities: usize) -> Vec<(usize, usize)> {
    let mut counts = vec![0u32; identities];
    for &identity in new {
        counts[identity as usize] += 1;
    }
    let pairs: usize = old.iter().map(|&identity| counts[identity as usize] as usize).sum();
    if pairs <= PAIRS_PER_ITEM * (old.len() + new.len()) {
        hunt_szymanski(old, new, identities)
    } else {
        myers(old, new)
    }
}

/// The last pair of a common subsequence.
struct Link {
    old: u32,
    new: u32,
    previous: Option<u32>,
}

fn hunt_szymanski(old: &[Identity], new: &[Identity], identities: usize) -> Vec<(usize, usize)> {
    let mut in_new = Positions::new(identities, new.len());
    for (position, &identity) in new.iter().enumerate() {
        in_new.push(identity, position);
    }
    let mut links = Vec::new();
    // For each length, the earliest new position at which a subsequence that long ends, and its link.
    let mut ends: Vec<(u32, u32)> = Vec::new();
    for (old, &identity) in (0..).zip(old) {
        // Descending, so that one old item never extends a subsequence that it ends.
        for new in in_new.of(identity) {
            let length = ends.partition_point(|&(end, _)| end < new);
            let previous = length.checked_sub(1).map(|shorter| ends[shorter].1);
            let end = (new, links.len() as u32);
            match ends.get_mut(length) {
                Some(known) if known.0 == new => continue,
                Some(known) => *known = end,
                None => ends.push(end),
            }
            links.push(Link { old, new, previous });
        }
    }
    let mut kept = Vec::with_capacity(ends.len());
    let mut next = ends.last().map(|&(_, link)| link);
    while let Some(link) = next {
        let Link { old, new, previous } = links[link as usize];
        kept.push((old as usize, new as usize));
        next = previous;
    }
    kept.reverse();
    kept
}

fn myers(old: &[Identity], new: &[Identity]) -> Vec<(usize, usize)> {
    let mut kept = Vec::new();
    for run in runs(old, new, PATIENCE) {
        if matches!(run, DiffOp::Equal { .. }) {
            kept.extend(run.old_range().zip(run.new_range()));
        }
    }
    kept
}

/// What is equal and what is not, by Myers's method. Choosing that by name would compile `similar`'s five others too.
pub(super) fn runs<T: Eq + Hash>(old: &[T], new: &[T], patience: Duration) -> Vec<DiffOp> {
    let (mut found, deadline) = (Compact::new(Replace::new(Capture::new()), old, new), Instant::now() + patience);
    let Ok(()) =
        similar::algorithms::myers::diff_deadline(&mut found, old, 0..old.len(), new, 0..new.len(), Some(deadline));
    found.into_inner().into_inner().into_ops()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// By the textbook table.
    fn longest(old: &[Identity], new: &[Identity]) -> usize {
        let mut table = vec![vec![0; new.len() + 1]; old.len() + 1];
        for i in 0..old.len() {
            for j in 0..new.len() {
                table[i + 1][j + 1] =
                    if old[i] == new[j] { table[i][j] + 1 } else { table[i][j + 1].max(table[i + 1][j]) };
            }
        }
        table[old.len()][new.len()]
    }

    #[test]
    fn as_many_items_keep_their_order_as_can() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let identities = rng.u32(1..40);
            let mut list = || -> Vec<_> { (0..rng.usize(..30)).map(|_| rng.u32(..identities)).collect() };
            let (old, new) = (list(), list());
            let kept = hunt_szymanski(&old, &new, identities as usize);
            assert_eq!(kept.len(), longest(&old, &new), "seed {seed}");
            assert!(kept.iter().all(|&(from, to)| old[from] == new[to]), "seed {seed}");
            assert!(kept.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1), "seed {seed}");
        }
    }
}
