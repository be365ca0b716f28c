//! A session's directory and its journal, `session.json`: a snapshot with no history.
//!
//! We never take its `lock`. Hooks wait for that, and time out.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::capture::record::{basis, name, parsed};
use super::capture::{FileRef, Mode, Name, PRIVATE_FILE_LIMIT, Problem, ProblemKind, Record, read_object};
use super::delta::{Basis, Binding};
use crate::digest::FileDigest;
use crate::fs::{self, Access, Stamp};
use crate::home::Home;
use crate::json::Node;

pub const JOURNAL: &str = "session.json";
pub const LOCK: &str = "lock";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    pub session_id: Option<Name>,
    /// As recorded: LoopX compares it as a plain string.
    pub cwd: Option<String>,
    pub context_epoch: Option<Name>,
    /// The latest response, whose full view is the next baseline.
    pub latest: Option<Arc<Record>>,
    /// The last response that was read to its end. The epoch in its binding is that of the read.
    pub candidate: Option<Arc<Record>>,
    /// The baseline that the latest response was compared with.
    pub compared: Option<Arc<Record>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionDirectory {
    pub path: Arc<Path>,
    /// The session's first contact with LoopX.
    pub started: Option<Timestamp>,
    /// Why LoopX refuses the directory or its lock.
    pub refusal: Option<UnsafeFile>,
    /// When its mode or owner was changed, if nothing has been written in it since.
    pub access_changed: Option<Timestamp>,
    pub journal: Option<Journal>,
    /// Of whatever stands in the journal's place.
    pub journal_stamp: Option<Stamp>,
    /// Why LoopX will delete the journal at its next hook.
    pub journal_refusal: Option<UnsafeFile>,
    /// Why we could not read it either.
    pub problem: Option<Problem>,
}

/// A file or directory that fails LoopX's safety checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnsafeFile {
    pub path: Arc<Path>,
    pub reason: UnsafeReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum UnsafeReason {
    #[strum(to_string = "has mode {mode:04o}, open to others")]
    Loose { mode: u32 },
    #[strum(to_string = "belongs to another user")]
    OtherOwner,
    #[strum(to_string = "is a symbolic link")]
    Symlink,
    #[strum(to_string = "is not the kind of file that belongs there")]
    WrongKind,
    #[strum(to_string = "is larger than LoopX's limit")]
    TooLarge,
    #[strum(to_string = "does not hold a JSON object")]
    Corrupt,
}

/// What must stand at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Directory,
    File,
}

impl UnsafeFile {
    /// LoopX's checks on what it keeps for `owner`.
    pub fn of(path: &Path, metadata: &Metadata, expect: Expect, owner: u32) -> Option<Self> {
        let access = Access::of(metadata);
        let reason = match expect {
            _ if metadata.is_symlink() => UnsafeReason::Symlink,
            Expect::Directory if !metadata.is_dir() => UnsafeReason::WrongKind,
            Expect::File if !metadata.is_file() => UnsafeReason::WrongKind,
            _ if access.owner != owner => UnsafeReason::OtherOwner,
            _ if !access.is_private() => UnsafeReason::Loose { mode: access.mode },
            Expect::File if metadata.len() > PRIVATE_FILE_LIMIT => UnsafeReason::TooLarge,
            _ => return None,
        };
        Some(Self { path: path.into(), reason })
    }

    /// Like [`of`](Self::of). Nothing at `path` is no refusal.
    pub fn at(path: &Path, expect: Expect, owner: u32) -> Option<Self> {
        Self::of(path, &path.symlink_metadata().ok()?, expect, owner)
    }
}

/// The digest that names a session's directory.
pub fn directory_digest(session_id: &str) -> FileDigest {
    FileDigest::of(session_id)
}

impl Journal {
    pub fn of(root: Node<'_>, home: &Home) -> Self {
        let recovery = root.get("recovery");
        let compared = recovery.and_then(|recovery| recovery.get("comparison_base"));
        Self {
            session_id: name(root, "session_id"),
            cwd: root.get("cwd").and_then(Node::string).map(String::from),
            context_epoch: name(root, "context_epoch"),
            latest: recovery.and_then(|recovery| latest(root, recovery, home)).map(Arc::new),
            candidate: root.get("candidate").and_then(|node| candidate(node, home)).map(Arc::new),
            compared: compared.map(|base| Record::of_view(FileRef::of(base, home), base.get("target")).into()),
        }
    }

    /// The binding of the latest response. Absent if encoding did not finish.
    pub fn target(&self) -> Option<&Binding> {
        self.latest.as_ref()?.target.as_deref()
    }

    /// Whether the epoch has moved on since the latest response, so that the next will be full.
    pub fn is_reset(&self) -> bool {
        self.target().zip(self.context_epoch.as_ref()).is_some_and(|(target, epoch)| *target.context_epoch != **epoch)
    }
}

fn latest(root: Node<'_>, recovery: Node<'_>, home: &Home) -> Option<Record> {
    let view = FileRef::of(recovery, home)?;
    let is_beside = |file: &FileRef| file.path.parent() == view.path.parent();
    let pending = root.get("pending");
    let sent = pending.and_then(|pending| FileRef::of(pending, home)).filter(is_beside);
    // `pending` names the view, with an ancestry of 1, while the choice is still being made.
    let mode = sent.as_ref().map(|sent| if sent.path == view.path { Mode::Full } else { Mode::Delta });
    let ancestry = if sent.is_some() { pending.and_then(|pending| pending.get("ancestry")?.as_u64()) } else { None };
    let record = Record::of_view(Some(view.clone()), recovery.get("target"));
    let is_bound = record.target.is_some() || record.unsupported.is_some();
    let is_settled = is_bound && (mode == Some(Mode::Delta)) == ancestry.is_some_and(|links| links > 0);
    let (mode, ancestry, sent) = if is_settled { (mode, ancestry, sent) } else { (None, None, None) };
    Some(Record {
        mode,
        basis: is_bound.then(|| basis(recovery).unwrap_or(Basis::NativeHookAssumption)),
        ancestry,
        sent,
        original: FileRef::at(root, "source_recovery", home).filter(is_beside),
        ..record
    })
}

fn candidate(node: Node<'_>, home: &Home) -> Option<Record> {
    let view = FileRef {
        sha256: parsed(node, "capture_sha256"),
        ..FileRef::recorded(&node.get("capture_file")?.string()?, home)
    };
    Some(Record::of_view(Some(view), node.get("target")))
}

impl SessionDirectory {
    /// `None` if nothing stands at `path`. `owner` is who LoopX runs as.
    pub fn read(path: &Path, home: &Home, owner: u32) -> Option<Self> {
        let metadata = fs::list::metadata(path).transpose()?;
        let mut directory = Self {
            path: path.into(),
            started: None,
            refusal: None,
            access_changed: None,
            journal: None,
            journal_stamp: None,
            journal_refusal: None,
            problem: None,
        };
        let metadata = match metadata {
            Ok(metadata) => metadata,
            Err(problem) => return Some(Self { problem: Some(ProblemKind::from(problem).at(path)), ..directory }),
        };
        directory.refusal = UnsafeFile::of(path, &metadata, Expect::Directory, owner);
        let stamp = Stamp::of(&metadata);
        // Every file of a copy was changed after it was written.
        if stamp.changed_ns > stamp.modified_ns && !home.is_copy() {
            directory.access_changed = Timestamp::from_nanosecond(stamp.changed_ns.into()).ok();
        }
        if metadata.is_dir() {
            directory.read_lock(&path.join(LOCK));
            directory.read_journal(&path.join(JOURNAL), home, owner);
        } else {
            directory.problem = Some(ProblemKind::NotADirectory.at(path));
        }
        directory.started.get_or_insert(stamp.modified());
        Some(directory)
    }

    fn read_lock(&mut self, lock: &Path) {
        let Ok(metadata) = lock.symlink_metadata() else { return };
        self.started = Some(Stamp::of(&metadata).modified());
        if !metadata.is_file() {
            self.refusal.get_or_insert(UnsafeFile { path: lock.into(), reason: UnsafeReason::WrongKind });
        }
    }

    fn read_journal(&mut self, path: &Path, home: &Home, owner: u32) {
        let metadata = match fs::list::metadata(path) {
            Ok(Some(metadata)) => metadata,
            Ok(None) => return,
            Err(problem) => return self.problem = Some(ProblemKind::from(problem).at(path)),
        };
        self.journal_stamp = Some(Stamp::of(&metadata));
        self.journal_refusal = UnsafeFile::of(path, &metadata, Expect::File, owner);
        match read_object(path, PRIVATE_FILE_LIMIT) {
            Ok(document) => self.journal = Some(Journal::of(document.root(), home)),
            Err(ProblemKind::Unreadable(fs::Problem::Missing)) => {
                (self.journal_stamp, self.journal_refusal) = (None, None)
            }
            Err(damage) => {
                if !matches!(damage, ProblemKind::Unreadable(_)) {
                    self.journal_refusal.get_or_insert(UnsafeFile { path: path.into(), reason: UnsafeReason::Corrupt });
                }
                self.problem = Some(damage.at(path));
            }
        }
        if self.journal.as_ref().is_some_and(|journal| *journal == Journal::default()) {
            self.problem = Some(ProblemKind::Foreign("a session journal").at(path));
        }
    }

    pub fn journal_path(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }

    /// The digest of the session's id: the directory's name, unless it was placed by hand.
    pub fn digest(&self) -> FileDigest {
        let named = self.path.file_name().and_then(|name| name.to_str()?.parse().ok());
        let recorded = || Some(directory_digest(self.journal.as_ref()?.session_id.as_ref()?));
        named.or_else(recorded).unwrap_or_else(|| FileDigest::of(self.path.as_os_str().as_encoded_bytes()))
    }

    /// The id in the journal, if it is this directory's own.
    pub fn session_id(&self) -> Option<&Name> {
        self.journal.as_ref()?.session_id.as_ref().filter(|id| directory_digest(id) == self.digest())
    }

    /// The journal, if LoopX would use it for this session.
    pub fn usable_journal(&self) -> Option<&Journal> {
        if self.journal_refusal.is_none() && self.session_id().is_some() { self.journal.as_ref() } else { None }
    }
}
