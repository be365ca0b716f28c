//! Locks, private directories and atomic writes.

use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use tempfile::NamedTempFile;

const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_DIRECTORY: u32 = 0o700;
const SUPERUSER: u32 = 0;
const LOCK_RETRY: Duration = Duration::from_millis(50);

/// Makes `path` a directory of mode 0700. Missing parents are created and follow the umask.
pub fn private_directory(path: &Path) -> io::Result<()> {
    make_directory(path, PRIVATE_DIRECTORY)?;
    // What a link points at is not ours to change.
    if path.is_symlink() { Ok(()) } else { set_mode(path, PRIVATE_DIRECTORY) }
}

fn make_directory(path: &Path, mode: u32) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    if parent(path) != path {
        make_directory(parent(path), 0o777)?;
    }
    match DirBuilder::new().mode(mode).create(path) {
        Ok(()) => {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            hand_over(&rustix::fs::open(path, flags, Mode::empty())?.into(), path)
        }
        // Another writer got there first.
        Err(_) if path.is_dir() => Ok(()),
        Err(error) => Err(error),
    }
}

/// What the superuser creates in someone's directory goes to that user, who could not read it otherwise.
fn hand_over(created: &File, path: &Path) -> io::Result<()> {
    if super::current_user() != SUPERUSER {
        return Ok(());
    }
    let directory = parent(path).metadata()?;
    if directory.uid() == SUPERUSER {
        return Ok(());
    }
    std::os::unix::fs::fchown(created, Some(directory.uid()), Some(directory.gid()))
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Replaces `path` with a file of mode 0600. A reader sees the old bytes or the new, never a mix.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Staged::new(path, bytes)?.publish()
}

/// A whole, synced file beside its target. Publishing it needs no more room on the disk, and
/// dropping it leaves nothing behind.
#[derive(Debug)]
pub struct Staged {
    file: NamedTempFile,
    target: PathBuf,
}

impl Staged {
    pub fn new(target: &Path, bytes: &[u8]) -> io::Result<Self> {
        let prefix = format!(".{}.", target.file_name().unwrap_or_default().display());
        let file = tempfile::Builder::new().prefix(&prefix).suffix(".tmp").tempfile_in(parent(target))?;
        file.as_file().set_permissions(Permissions::from_mode(PRIVATE_FILE))?;
        hand_over(file.as_file(), target)?;
        file.as_file().write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(Self { file, target: target.to_owned() })
    }

    pub fn publish(self) -> io::Result<()> {
        self.file.persist(&self.target)?;
        // The file is in place either way, and some file systems cannot sync a directory.
        let _ = File::open(parent(&self.target)).and_then(|directory| directory.sync_all());
        Ok(())
    }
}

/// Adds `bytes` to a file, which is created with mode 0600 if need be.
pub fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    open_private(path, OFlags::WRONLY | OFlags::APPEND)?.write_all(bytes)
}

/// An exclusive `flock`, released on drop or when the process dies. Its file is never removed.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Gives `None` if someone else still holds the lock after `patience`.
    pub fn acquire(path: &Path, patience: Duration) -> io::Result<Option<Self>> {
        let file = open_private(path, OFlags::RDWR)?;
        let deadline = Instant::now() + patience;
        while let Err(error) = file.try_lock() {
            match error {
                std::fs::TryLockError::Error(error) => return Err(error),
                _ if Instant::now() >= deadline => return Ok(None),
                _ => std::thread::sleep(LOCK_RETRY),
            }
        }
        let (held, named) = (file.metadata()?, path.symlink_metadata()?);
        if (held.dev(), held.ino()) != (named.dev(), named.ino()) {
            return Err(io::Error::other("was replaced while it was being locked"));
        }
        Ok(Some(Self(file)))
    }

    /// Rewrites the file in place: a new file would be a different lock.
    pub fn record(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.set_len(0)?;
        self.0.write_all_at(bytes, 0)?;
        self.0.sync_all()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread is starting shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Opens or creates a file that has no other name, so that writing to it changes nothing else.
fn open_private(path: &Path, access: OFlags) -> io::Result<File> {
    let found = path.symlink_metadata().ok();
    found.iter().try_for_each(super::require_regular).map_err(io::Error::other)?;
    let flags = access | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let file = File::from(rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?);
    let opened = file.metadata()?;
    super::require_regular(&opened).map_err(io::Error::other)?;
    if opened.nlink() != 1 {
        return Err(io::Error::other("has more than one hard link"));
    }
    if found.is_none() {
        hand_over(&file, path)?;
    }
    Ok(file)
}

/// Why private files should not be written in `directory`, if they should not.
pub fn obstacle(directory: &Path) -> Option<String> {
    let access = match directory.metadata() {
        Ok(found) if found.is_dir() => super::Access::of(&found),
        Ok(_) => return Some("is not a directory".into()),
        Err(error) => return Some(format!("cannot be examined: {error}")),
    };
    if ![access.owner, SUPERUSER].contains(&super::current_user()) {
        return Some(format!("belongs to user {}, who could not read what we write", access.owner));
    }
    let may_write = access.mode & 0o200 != 0 && rustix::fs::access(directory, rustix::fs::Access::WRITE_OK).is_ok();
    (!may_write).then(|| "is not writable".into())
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(path: &Path) -> u32 {
        path.metadata().unwrap().mode() & 0o777
    }

    #[test]
    fn a_staged_file_changes_nothing_until_it_is_published() {
        let scratch = tempfile::tempdir().unwrap();
        let directory = scratch.path().join("a/b");
        let target = directory.join("file");
        private_directory(&directory).unwrap();
        replace(&target, b"old").unwrap();
        drop(Staged::new(&target, b"dropped").unwrap());
        let staged = Staged::new(&target, b"new").unwrap();
        assert_eq!(std::fs::read(&target).unwrap(), b"old");
        staged.publish().unwrap();
        assert_eq!(std::fs::read(&target).unwrap(), b"new");
        assert_eq!(directory.read_dir().unwrap().count(), 1);
        assert_eq!((mode(&directory), mode(&target)), (0o700, 0o600));
    }

    #[test]
    fn a_lock_excludes_others_and_keeps_the_holders_record() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("lock");
        let held = Lock::acquire(&path, Duration::ZERO).unwrap().unwrap();
        held.record(b"a long record").unwrap();
        held.record(b"short").unwrap();
        assert!(Lock::acquire(&path, Duration::ZERO).unwrap().is_none());
        assert_eq!(std::fs::read(&path).unwrap(), b"short");
        drop(held);
        assert!(Lock::acquire(&path, Duration::ZERO).unwrap().is_some());
    }

    #[test]
    fn new_files_belong_to_the_owner_of_their_directory() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        if crate::fs::current_user() == SUPERUSER {
            std::os::unix::fs::chown(&scratch, Some(4242), None).unwrap();
        }
        private_directory(&at("a/b")).unwrap();
        replace(&at("a/b/file"), b"").unwrap();
        Lock::acquire(&at("a/lock"), Duration::ZERO).unwrap();
        let owner = |name| at(name).metadata().unwrap().uid();
        assert_eq!(["a", "a/b", "a/b/file", "a/lock"].map(owner), [owner(""); 4]);
        assert_eq!(obstacle(scratch.path()), None);
    }

    #[test]
    fn a_link_is_no_lock() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        std::fs::write(at("other"), "kept").unwrap();
        std::os::unix::fs::symlink(at("other"), at("soft")).unwrap();
        std::fs::hard_link(at("other"), at("hard")).unwrap();
        let refusal = |name| Lock::acquire(&at(name), Duration::ZERO).unwrap_err().to_string();
        assert_eq!([refusal("soft"), refusal("hard")], ["is a symbolic link", "has more than one hard link"]);
    }
}
