//! An output that the host wrote to a file instead of sending it.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Transcript;
use crate::text::Name;

/// Nothing longer is a path, so it is content, which we must not keep.
const PATH_LIMIT: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedCopy {
    /// The record of the output.
    pub record: u64,
    pub call_id: Option<Name>,
    /// The path as recorded. It is never opened.
    pub recorded: Arc<str>,
    pub file: CopyFile,
    /// Of the whole output.
    pub bytes: Option<u64>,
    /// How many of its first lines the agent has read since.
    pub lines_read: u64,
    /// The later call that gave the model the last of it.
    pub read_whole_by: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CopyFile {
    Present(Arc<Path>),
    Missing,
    /// It is not inside the inspected home.
    Outside,
    Unreadable,
}

impl SavedCopy {
    pub(super) fn new(record: u64, call_id: Option<Name>, recorded: &str, bytes: Option<u64>) -> Option<Self> {
        if recorded.len() > PATH_LIMIT {
            return None;
        }
        let (recorded, file) = (recorded.into(), CopyFile::Outside);
        Some(Self { record, call_id, recorded, file, bytes, lines_read: 0, read_whole_by: None })
    }

    pub fn path(&self) -> Option<&Arc<Path>> {
        if let CopyFile::Present(path) = &self.file { Some(path) } else { None }
    }
}

impl Transcript {
    /// Of the output of `call_id` in `record`.
    pub fn saved_copy(&self, record: u64, call_id: Option<&Name>) -> Option<&SavedCopy> {
        let later = &self.saved_copies[self.saved_copies.partition_point(|copy| copy.record < record)..];
        later.iter().take_while(|copy| copy.record == record).find(|copy| copy.call_id.as_ref() == call_id)
    }

    /// Notes what was found of a copy. Its file's size counts where the record gives none.
    pub fn locate_copy(&mut self, index: usize, file: CopyFile, size: Option<u64>) {
        let copy = &mut self.saved_copies[index];
        (copy.file, copy.bytes) = (file, copy.bytes.or(size));
        for item in self.items.iter_mut().rev().take_while(|item| item.position.record == copy.record) {
            if item.call_id == copy.call_id
                && let Some(cut) = &mut item.cut
            {
                cut.original_bytes = copy.bytes;
            }
        }
    }
}
