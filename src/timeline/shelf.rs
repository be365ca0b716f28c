//! What a scan keeps in our history: ids, digests, sizes and times, never capture text.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::entry::Entry;
use super::memo::Memo;
use super::{Capture, Setting, Witness};
use crate::history::{self, History, RootId, Row};
use crate::loopx::capture::{Contents, Listing, Record};

/// Raise it when a cached type, or the way that one is read from files, changes.
pub(super) const FORMAT: u8 = 2;

/// A first scan writes so many rows at a time, rather than hold them all encoded.
const BATCH: usize = 2000;

/// The first byte of a row's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A capture's contents. When the directory goes, this is its row.
    Capture,
    /// What journals said of a capture. Apart from its contents, so that no scan overwrites it.
    Memory,
    Transcript,
    Log,
    Turn,
    /// Answers about baselines, under their files' stamps.
    Comparison,
    /// What `verify` worked out, under the digests of the bytes.
    Proof,
}

impl Kind {
    fn drawer(self) -> history::Kind {
        match self {
            Self::Capture | Self::Memory => history::Kind::Capture,
            Self::Transcript => history::Kind::Transcript,
            Self::Log | Self::Turn | Self::Comparison => history::Kind::Log,
            Self::Proof => history::Kind::Proof,
        }
    }

    fn key(self, name: &[u8]) -> Vec<u8> {
        [&[self as u8], name].concat()
    }

    fn key_of(self, path: &Path) -> Vec<u8> {
        self.key(path.as_os_str().as_encoded_bytes())
    }

    /// The path that `key` names, if it is of this kind.
    fn path_in(self, key: &[u8]) -> Option<&Path> {
        str::from_utf8(key.strip_prefix(&[self as u8])?).ok().map(Path::new)
    }
}

type Rows = HashMap<Vec<u8>, Vec<u8>>;

#[derive(Debug, Default)]
pub(super) struct Shelf {
    history: History,
    /// Whatever lies in no root is kept with the first.
    roots: Vec<(PathBuf, RootId)>,
    /// Cached rows hold rebased paths, so they are good only under the same rebasing.
    salt: u64,
    /// Each drawer of the history, from its first use until its rows are released.
    drawers: [OnceLock<Rows>; history::Kind::ALL.len()],
}

impl Shelf {
    pub fn new(history: History, setting: &Setting) -> Self {
        let places = &setting.places;
        let homes = places.roots.iter().map(|root| &root.home).chain([&places.home]).collect_vec();
        Self {
            history,
            roots: setting.identities.clone(),
            salt: foldhash::quality::FixedState::default().hash_one((FORMAT, homes)),
            drawers: Default::default(),
        }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    fn drawer(&self, kind: Kind) -> &Rows {
        let rows = || self.roots.iter().flat_map(|(_, root)| self.history.rows(root, kind.drawer())).collect();
        self.drawers[kind.drawer() as usize].get_or_init(rows)
    }

    /// Reads the rows of `kind` now, so that this can overlap with other work.
    pub fn open(&self, kind: Kind) {
        self.drawer(kind);
    }

    fn take(&mut self, kind: Kind, test: impl Fn(&[u8]) -> bool) -> Vec<Row> {
        let drawer = self.drawers[kind.drawer() as usize].get_mut().into_iter();
        drawer
            .flat_map(|rows| rows.extract_if(|key, _| key.first() == Some(&(kind as u8)) && test(key)).collect_vec())
            .collect()
    }

    fn read<T: DeserializeOwned>(&self, kind: Kind, path: &Path) -> Option<(u64, T)> {
        serde_json::from_str(str::from_utf8(self.drawer(kind).get(&kind.key_of(path))?).ok()?).ok()
    }

    pub fn get<T: DeserializeOwned>(&self, kind: Kind, path: &Path) -> Option<T> {
        self.read(kind, path).filter(|(salt, _)| *salt == self.salt).map(|(_, row)| row)
    }

    fn root_of(&self, path: &Path) -> Option<RootId> {
        self.roots.iter().find(|(root, _)| path.starts_with(root)).or(self.roots.first()).map(|(_, id)| *id)
    }

    pub fn put<T: Serialize + Sync>(&self, kind: Kind, rows: Vec<(&Path, T)>) {
        if rows.is_empty() || !self.history.is_on() {
            return;
        }
        let encode = |(path, row): &(&Path, T)| {
            Some((self.root_of(path)?, (kind.key_of(path), serde_json::to_vec(&(self.salt, row)).ok()?)))
        };
        for batch in rows.chunks(BATCH) {
            let encoded: Vec<_> = batch.par_iter().filter_map(encode).collect();
            for (root, rows) in encoded.into_iter().into_group_map() {
                self.history.put(&root, kind.drawer(), rows);
            }
        }
    }

    /// Frees the loaded rows of `kind` that `is_spent`.
    pub fn free(&mut self, kind: Kind, is_spent: impl Fn(&Path) -> bool) {
        self.take(kind, |key| kind.path_in(key).is_none_or(&is_spent));
    }

    /// Frees the rows of `kind` that were loaded, and deletes those whose file `is_gone`.
    pub fn release(&mut self, kind: Kind, is_gone: impl Fn(&Path) -> bool) {
        let keys = self.take(kind, |_| true).into_iter().map(|(key, _)| key);
        let gone = keys.filter_map(|key| Some((self.root_of(kind.path_in(&key).filter(|path| is_gone(path))?)?, key)));
        gone.into_group_map().into_iter().for_each(|(root, keys)| self.history.remove(&root, kind.drawer(), keys));
    }

    /// What an earlier scan read from these very files.
    pub fn contents(&self, listing: &Listing) -> Option<Contents> {
        let (fingerprint, contents): (Option<u64>, _) = self.get(Kind::Capture, &listing.directory)?;
        (fingerprint == Some(listing.fingerprint)).then_some(contents)
    }

    /// What journals said of the capture at `path`, in this run or an earlier one.
    pub fn memory(&self, path: &Path) -> Option<Arc<Record>> {
        self.read(Kind::Memory, path).map(|(_, record)| record)
    }

    /// The remembered captures for which `is_pruned` holds.
    pub fn pruned(&self, is_pruned: impl Fn(&Path) -> bool + Sync) -> Vec<(Arc<Path>, Arc<Capture>)> {
        let recall = |(key, _): (&Vec<u8>, _)| {
            let path = Kind::Capture.path_in(key).filter(|path| is_pruned(path))?;
            let (_, (_, contents)): (_, (Option<u64>, _)) = self.read(Kind::Capture, path)?;
            Some((path.into(), Capture { listing: None, contents, problems: Vec::new() }.into()))
        };
        self.drawer(Kind::Capture).par_iter().filter_map(recall).collect()
    }

    pub fn save_captures(&self, entries: Vec<&Entry>) {
        fn row(entry: &Entry) -> Option<(&Path, (Option<u64>, &Contents))> {
            let (capture, listing) = (entry.capture.as_ref()?, entry.listing()?);
            // A damaged capture is read again each time, since its problems are not kept.
            Some((&listing.directory, (capture.problems.is_empty().then_some(listing.fingerprint), &capture.contents)))
        }
        self.put(Kind::Capture, entries.into_iter().filter_map(row).collect());
    }

    pub fn save_memories(&self, entries: Vec<&Entry>) {
        fn row(entry: &Entry) -> Option<(&Path, Record)> {
            let record = entry.record(|witness| matches!(witness, Witness::Journal | Witness::History));
            let is_news = record != entry.record(|witness| witness == Witness::History);
            Some((&*entry.directory.as_ref().filter(|_| is_news)?.path, record))
        }
        self.put(Kind::Memory, entries.into_iter().filter_map(row).collect());
    }

    pub fn memo(&mut self, kind: Kind) -> Memo {
        self.open(kind);
        Memo::of(self.take(kind, |_| true).into_iter().map(|(key, answer)| (key[1..].to_vec(), answer)))
    }

    pub fn save_memo(&self, kind: Kind, memo: &Memo) {
        let rows = memo.take_unsaved().into_iter().map(|(key, answer)| (kind.key(&key), answer));
        if let Some((_, root)) = self.roots.first() {
            self.history.put(root, kind.drawer(), rows);
        }
    }

    /// Deletes the answers that a whole scan did not ask for.
    pub fn tidy_memo(&self, kind: Kind, memo: &Memo) {
        if let Some((_, root)) = self.roots.first() {
            self.history.remove(root, kind.drawer(), memo.take_unused().iter().map(|key| kind.key(key)));
        }
    }
}
