//! Answers that are costly to work out, kept under the digest of everything they depend on.

use std::hash::{Hash, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::digest::FileDigest;
use crate::history::Row;

#[derive(Debug, Default)]
pub(super) struct Memo(Mutex<Answers>);

#[derive(Debug, Default)]
struct Answers {
    /// From the history, and not asked for yet.
    unused: HashMap<Vec<u8>, Vec<u8>>,
    used: HashMap<Vec<u8>, Vec<u8>>,
    unsaved: Vec<Row>,
}

/// Collects what `Hash` writes, so that a key can be given a digest that does not collide.
#[derive(Default)]
struct KeyBytes(Vec<u8>);

impl Hasher for KeyBytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}

impl Memo {
    pub fn of(rows: impl IntoIterator<Item = Row>) -> Self {
        Self(Mutex::new(Answers { unused: rows.into_iter().collect(), ..Answers::default() }))
    }

    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Only successes are remembered.
    pub fn try_get_or<T: Serialize + DeserializeOwned, E>(
        &self,
        key: impl Hash,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let mut bytes = KeyBytes::default();
        (super::shelf::FORMAT, key).hash(&mut bytes);
        let key = FileDigest::of(bytes.0).0.to_vec();
        if let Some(answer) = self.answers().recall(&key).and_then(|answer| serde_json::from_slice(answer).ok()) {
            return Ok(answer);
        }
        let answer = work()?;
        if let Ok(bytes) = serde_json::to_vec(&answer) {
            let mut answers = self.answers();
            answers.used.insert(key.clone(), bytes.clone());
            answers.unsaved.push((key, bytes));
        }
        Ok(answer)
    }

    pub fn get_or<T: Serialize + DeserializeOwned>(
        &self,
        key: impl Hash,
        work: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        self.try_get_or(key, || work().ok_or(())).ok()
    }

    pub fn take_unsaved(&self) -> Vec<Row> {
        std::mem::take(&mut self.answers().unsaved)
    }

    /// The keys that nothing has asked for.
    pub fn take_unused(&self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.answers().unused).into_keys().collect()
    }
}

impl Answers {
    fn recall(&mut self, key: &[u8]) -> Option<&[u8]> {
        self.used.extend(self.unused.remove_entry(key));
        self.used.get(key).map(Vec::as_slice)
    }
}
