//! What a scan keeps in our history: ids, digests, sizes and times, never capture text.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::entry::Entry;
use super::{Capture, Setting};
use crate::digest::FileDigest;
use crate::loopx::capture::{Contents, Listing, Record};

#[derive(Debug, Default)]
pub(super) struct Shelf {}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Transcript,
    Turn,
    Log,
}
impl Shelf {
    pub fn get<T: DeserializeOwned>(&self, _: Kind, _: &Path) -> Option<T> {
        None
    }
    pub fn put<T: Serialize + Sync>(&mut self, _: Kind, _: Vec<(&Path, &T)>) {}
    pub fn release(&mut self, _: Kind, _: impl Fn(&Path) -> bool) {}

    pub fn reopened(self, _: &Setting) -> Self {
        self
    }
    pub fn proofs(&self) -> Memo {
        Memo::default()
    }
    pub fn save_proofs(&mut self, _: &Memo) {}
    pub fn take_unclaimed(&mut self) -> Vec<(Arc<Path>, Capture, Option<Arc<Record>>)> {
        Vec::new()
    }
    pub fn claim(&mut self, _: &Path) -> Option<Arc<Record>> {
        None
    }
    pub fn contents(&self, _: &Listing) -> Option<Contents> {
        None
    }
    pub fn save(&mut self, _: Vec<&Entry>, _: &Memo) {}
}

/// Answers that are costly to work out, under the digest of everything they depend on.
#[derive(Debug, Default)]
pub(super) struct Memo {
    answers: Mutex<HashMap<FileDigest, Vec<u8>>>,
}

/// Collects what `Hash` writes, so that a key can be given a digest that does not collide.
#[derive(Default)]
struct KeyBytes(Vec<u8>);

impl Hasher for KeyBytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        0
    }
}

impl Memo {
    /// Only successes are remembered.
    pub fn try_get_or<T: Serialize + DeserializeOwned, E>(
        &self,
        key: impl Hash,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let mut bytes = KeyBytes::default();
        key.hash(&mut bytes);
        let key = FileDigest::of(bytes.0);
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = answers().get(&key).and_then(|answer| serde_json::from_slice(answer).ok()) {
            return Ok(answer);
        }
        let answer = work()?;
        answers().extend(serde_json::to_vec(&answer).ok().map(|bytes| (key, bytes)));
        Ok(answer)
    }

    pub fn get_or<T: Serialize + DeserializeOwned>(
        &self,
        key: impl Hash,
        work: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        self.try_get_or(key, || work().ok_or(())).ok()
    }
}
