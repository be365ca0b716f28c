//! A capture directory: the files of one guard call, in any generation of LoopX.
//!
//! Looking at one has two steps, so that the second can be cached: a [`Listing`] takes only
//! `lstat`, and [`Contents`] are read from the files.

mod contents;

mod packet;
mod problem;
pub(crate) mod record;

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::text::Name;
pub use contents::{Contents, Measured, Payload};
pub use packet::{Packet, is_reusable};
pub use problem::{Problem, ProblemKind, parse_object, read_digest, read_if_present, read_object};
pub use record::{FileRef, Mode, Record};

use crate::fs::{self, Stamp};

/// The most that any LoopX lets a journal or a baseline weigh.
pub const PRIVATE_FILE_LIMIT: u64 = 8 << 20;
/// The limit of earlier builds. No file says which applies.
pub const EARLIER_FILE_LIMIT: u64 = 2 << 20;

/// The files that a capture can hold, in the order they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr, strum::EnumString)]
pub enum Role {
    #[strum(serialize = "decision.json")]
    Decision,
    #[strum(serialize = "projection.json")]
    Projection,
    #[strum(serialize = "required-context.json")]
    Required,
    #[strum(serialize = "delivery.json")]
    Delivery,
    /// A host's own continuity request; that route has no journal.
    #[strum(serialize = "delivery-request.json")]
    Handoff,
    #[strum(serialize = "failure.json")]
    Failure,
}

impl Role {
    pub const ALL: [Self; 6] =
        [Self::Decision, Self::Projection, Self::Required, Self::Delivery, Self::Handoff, Self::Failure];

    /// The files that may stand for a capture, the best first: what the agent was shown leads.
    pub const TO_SHOW: [Self; 6] =
        [Self::Required, Self::Projection, Self::Delivery, Self::Decision, Self::Handoff, Self::Failure];
    /// Likewise for a comparison, where the projection leads: a view hides changes to what it defers.
    pub const TO_COMPARE: [Self; 4] = [Self::Projection, Self::Required, Self::Decision, Self::Delivery];

    pub fn named(file_name: &str) -> Option<Self> {
        file_name.parse().ok()
    }

    pub fn file_name(self) -> &'static str {
        self.into()
    }
}

/// Those of `roles` that the capture `directory` holds, in that order. With none, it is no capture.
pub fn files_in(directory: &Path, roles: &[Role]) -> anyhow::Result<Vec<PathBuf>> {
    let listing = Listing::read(directory.into());
    if let Some(problem) = listing.problems.iter().find(|problem| *problem.path == *directory) {
        anyhow::bail!("{}: {}", directory.display(), problem.kind);
    }
    let files: Vec<_> = roles.iter().filter(|role| listing.has(**role)).map(|role| listing.path(*role)).collect();
    let names: Vec<_> = roles.iter().map(|role| role.file_name()).collect();
    anyhow::ensure!(!files.is_empty(), "{}: not a capture: it has none of {}", directory.display(), names.join(", "));
    Ok(files)
}

/// Whether a directory of this name holds a response, unlike `recovery-…`, `settlement-…` and someone's `.bak`.
pub fn is_capture_name(name: &str) -> bool {
    let is_context = name.strip_prefix("context-").is_some_and(|rest| rest.len() == 8 && rest != "delivery");
    (name.starts_with("decision-") || is_context) && !name.contains(['.', ' '])
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub directory: Arc<Path>,
    files: [Option<Listed>; Role::ALL.len()],
    sidecars: Vec<String>,
    /// Changes whenever one of the files does.
    pub fingerprint: u64,
    pub problems: Vec<Problem>,
}

/// What a listing keeps of one file. The rest of its stamp is in the fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listed {
    pub size: u64,
    pub modified_ns: i64,
}

impl Listing {
    /// The caller has made sure that `directory` is no link.
    pub fn read(directory: Arc<Path>) -> Self {
        let entries = fs::list::entries(&directory);
        let mut listing = Self::empty(directory);
        match entries {
            Ok(entries) => entries.iter().for_each(|entry| listing.add(entry)),
            Err(problem) => return Self::damaged(listing.directory, problem.into()),
        }
        listing.sidecars.sort_unstable();
        listing
    }

    /// Something that has a capture's name but cannot be listed.
    pub fn damaged(directory: Arc<Path>, damage: ProblemKind) -> Self {
        Self { problems: vec![damage.at(&directory)], ..Self::empty(directory) }
    }

    /// Whether the two saw the same packet files, whatever the reader has left beside them.
    pub fn has_same_files(&self, other: &Self) -> bool {
        self.files == other.files
    }

    fn empty(directory: Arc<Path>) -> Self {
        Self { directory, files: Default::default(), sidecars: Vec::new(), fingerprint: 0, problems: Vec::new() }
    }

    fn add(&mut self, entry: &std::fs::DirEntry) {
        let Ok(name) = entry.file_name().into_string() else { return };
        let role = Role::named(&name);
        if role.is_none() && !name.contains(".reader.json") {
            return;
        }
        let metadata = match entry.metadata().map_err(fs::Problem::from) {
            Ok(metadata) => metadata,
            Err(fs::Problem::Missing) => return,
            Err(problem) => return self.problems.push(ProblemKind::from(problem).at(&entry.path())),
        };
        let stamp = Stamp::of(&metadata);
        let hash = foldhash::quality::FixedState::default().hash_one((&name, stamp));
        self.fingerprint = self.fingerprint.wrapping_add(hash);
        if let Err(problem) = fs::require_regular(&metadata) {
            self.problems.push(ProblemKind::from(problem).at(&entry.path()));
        }
        match role {
            Some(role) => self.files[role as usize] = Some(Listed { size: stamp.size, modified_ns: stamp.modified_ns }),
            None => self.sidecars.push(name),
        }
    }

    pub fn stamp(&self, role: Role) -> Option<Listed> {
        self.files[role as usize]
    }

    pub fn has(&self, role: Role) -> bool {
        self.stamp(role).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.problems.is_empty() && self.files.iter().all(Option::is_none)
    }

    /// A `context-…` capture presents a decision that was saved elsewhere.
    pub fn began_with_decision(&self) -> bool {
        self.problems.is_empty()
            && self.directory.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"decision-"))
    }

    pub fn path(&self, role: Role) -> PathBuf {
        self.directory.join(role.file_name())
    }

    /// The paths of the files that it holds, sidecars apart.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        Role::ALL.into_iter().filter(|role| self.has(*role)).map(|role| self.path(role))
    }

    pub fn file(&self, role: Role) -> Option<FileRef> {
        self.stamp(role).map(|stamp| FileRef::found(&self.path(role), Some(stamp.size)))
    }

    /// The file that holds the current full view, going by names alone.
    pub fn view(&self) -> Option<Role> {
        Role::TO_SHOW[..2].iter().copied().find(|role| self.has(*role))
    }

    /// The role of `path`, if it names a file of this directory.
    pub fn role_of(&self, path: &Path) -> Option<Role> {
        let rest = path.as_os_str().as_encoded_bytes().strip_prefix(self.directory.as_os_str().as_encoded_bytes())?;
        Role::ALL.into_iter().find(|role| rest.strip_prefix(b"/") == Some(role.file_name().as_bytes()))
    }
}
