//! The only forms in which anything read from a file may enter a report.

use std::fmt;
use std::hash::Hash;

use indexmap::IndexSet;
use serde::{Serialize, Serializer};

/// Such as `goal-2`. It comes from the order of first appearance, so it says nothing of the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StandIn {
    kind: &'static str,
    number: usize,
}

pub(super) struct StandIns<K> {
    kind: &'static str,
    seen: IndexSet<K>,
}

impl<K: Eq + Hash> StandIns<K> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, seen: IndexSet::new() }
    }

    pub fn of(&mut self, name: K) -> StandIn {
        StandIn { kind: self.kind, number: self.seen.insert_full(name).0 + 1 }
    }
}

/// The three numbers of a release. Whatever else its version string says is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Release([u16; 3]);

impl Release {
    pub fn of(version: &str) -> Option<Self> {
        let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
        let mut numbers = version[..end].split('.').map(|number| number.parse().ok());
        Some(Self([numbers.next()??, numbers.next()??, numbers.next()??]))
    }
}

impl fmt::Display for StandIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.kind, self.number)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

impl Serialize for StandIn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
