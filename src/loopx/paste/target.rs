//! An address, opened: the file, the node to show, and whether the digest holds.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Address, Error, Origin, Source};
use crate::digest::{DigestStatus, FileDigest, ValueDigest};
use crate::fs::{self, Links};
use crate::home::Home;
use crate::json::canonical::{self, Dialect};
use crate::json::{Document, Layout, Node, Pointer, Trail};
use crate::loopx::capture::read_digest;
use crate::loopx::reader::{InvalidSidecar, SIZE_LIMIT, Selection, Shape, Sidecar};
use crate::loopx::reference;
use crate::text::grouped;

/// How many neighbours are hashed in search of a digest's owner.
const SIBLING_LIMIT: usize = 256;

/// How many of a command's pointers are looked up. Each may cost a scan of the file.
const POINTER_LIMIT: usize = 500;

#[derive(Debug)]
pub struct Target {
    /// Real and absolute.
    pub path: PathBuf,
    /// Whatever could be read of the file.
    pub document: Document,
    /// The selected nodes, in the order written. A missing one is replaced by its nearest parent.
    pub pointers: Vec<Pointer>,
    /// The node to show: where a cursor's offset falls, else the first of `pointers`, else the root.
    pub focus: Pointer,
    /// The pointers that select nothing, as written.
    pub missing: Vec<String>,
    pub sha256: FileDigest,
    pub expected: Option<FileDigest>,
    /// For a decision, whose envelope records a digest of its value and none of its bytes.
    value_status: Option<DigestStatus>,
    /// The neighbouring file that has the expected digest, when this one does not.
    pub digest_owner: Option<PathBuf>,
    /// Short sentences for the person, the most pressing first. They quote other people's text.
    pub notes: Vec<String>,
}

impl Target {
    pub fn open(address: Address, origin: Origin<'_>, home: &Home) -> Result<Self, Error> {
        let (path, expected) = match &address.source {
            Source::File { path, sha256 } => (origin.locate(path, home)?, *sha256),
            Source::Decision { path, digest } => {
                return Ok(Self::read(origin.locate(path, home)?, None)?.checked(*digest));
            }
            Source::Reference(path) => (origin.locate(path, home)?, None),
            Source::Session(session) => {
                let (path, sha256) = session.current_view(home)?;
                (origin.locate(&path, home)?, Some(sha256))
            }
        };
        let mut target = Self::read(path, expected)?;
        match Sidecar::of(target.document.root()) {
            Ok(sidecar) if expected.is_none() => target.pass_through(sidecar, address, origin, home),
            Err(cause) if matches!(address.source, Source::Reference(_)) => {
                Err(Error::Sidecar { path: target.path, cause })
            }
            _ => {
                target.go_to(address);
                Ok(target)
            }
        }
    }

    pub fn digest_status(&self) -> DigestStatus {
        self.value_status.unwrap_or_else(|| DigestStatus::of(self.sha256, self.expected))
    }

    /// The digest that its bytes should have, for a viewer that watches them.
    pub fn recorded(&self) -> Option<FileDigest> {
        if self.value_status == Some(DigestStatus::Matches) { Some(self.sha256) } else { self.expected }
    }

    fn checked(mut self, recorded: Option<ValueDigest>) -> Self {
        let Some(recorded) = recorded else { return self };
        let found = canonical::digest(self.document.root(), Dialect::JavaScript);
        let (status, note) = if self.document.error().is_none() && found.is_ok_and(|found| found == recorded) {
            (DigestStatus::Matches, "This is the envelope's decision; its value matches source_decision_hash.")
        } else {
            (DigestStatus::Differs, "The decision differs from the envelope's source_decision_hash.")
        };
        self.value_status = Some(status);
        self.notes.insert(0, note.to_owned());
        self
    }

    fn read(path: PathBuf, expected: Option<FileDigest>) -> Result<Self, Error> {
        let layout = Layout::for_path(&path);
        let unreadable = |problem| Error::File { path: path.clone(), problem };
        let bytes = fs::read(&path, Links::Refuse, layout.size_limit()).map_err(unreadable)?;
        let sha256 = FileDigest::of(&*bytes);
        let differing = expected.filter(|expected| *expected != sha256);
        let digest_owner = differing.and_then(|expected| sibling_with(expected, &path));
        let document = Document::unpack(bytes, layout).map_err(unreadable)?;
        let mut notes = Vec::new();
        notes.extend(differing.map(|expected| explain_difference(expected, digest_owner.as_deref(), &document)));
        notes.extend(document.error().map(|error| format!("Only part of the file is JSON: {error}.")));
        let (pointers, focus, missing) = Default::default();
        Ok(Self { path, document, pointers, focus, missing, sha256, expected, value_status: None, digest_owner, notes })
    }

    /// Goes on from this reference file to its capture. Flags choose the view unless the reference pins one.
    fn pass_through(self, sidecar: Sidecar, mut flags: Address, origin: Origin, home: &Home) -> Result<Self, Error> {
        let path = Origin::Within(&self.path).locate(&sidecar.path, home);
        let mut target = Self::read(path.or_else(|_| origin.locate(&sidecar.path, home))?, Some(sidecar.sha256))?;
        if Sidecar::of(target.document.root()) != Err(InvalidSidecar::Foreign) {
            return Err(Error::Loop(format!("a reference file, {}", target.path.display())));
        }
        let pinned = Address::from(sidecar);
        if flags.selection.is_none() {
            (flags.selection, flags.selection_sha256) = (pinned.selection, pinned.selection_sha256);
            flags.notes.extend(pinned.notes);
        }
        target.go_to(flags);
        Ok(target)
    }

    fn go_to(&mut self, address: Address) {
        let mut selected = address.selection.iter().flat_map(|selection| &selection.pointers).unique();
        for written in selected.by_ref().take(POINTER_LIMIT) {
            let (pointer, note) = reference::nearest_place(self.document.root(), written);
            if let Some(note) = note {
                self.missing.push(written.to_owned());
                self.notes.push(note);
            }
            self.pointers.push(pointer);
        }
        if selected.next().is_some() {
            self.notes.push(format!("Only the first {POINTER_LIMIT} pointers were looked up."));
        }
        self.focus = self.pointers.first().cloned().unwrap_or_default();
        if address.offset > 0 {
            let offset = grouped(address.offset as u64);
            match self.under_cursor(&address) {
                Some(pointer) => {
                    self.focus = pointer;
                    self.notes.push(format!("The cursor resumes in this value, at byte {offset}."));
                }
                None => self.notes.push(format!("Byte {offset} of the cursor cannot be placed in this file.")),
            }
        }
        self.notes.extend(address.notes);
    }

    /// A cursor with a selection counts bytes of its view, which must be the one that we can build.
    fn under_cursor(&self, address: &Address) -> Option<Pointer> {
        let root = self.document.root();
        let Some(selection) = &address.selection else {
            let counts_in_file = address.selection_sha256.is_none() && address.offset <= self.document.bytes().len();
            return counts_in_file.then(|| Trail::new(root).seek(address.offset).pointer());
        };
        let sorted = Selection { is_in_row_order: false, ..selection.clone() };
        let mut views = [selection, &sorted].into_iter().filter_map(|selection| selection.view(root).ok());
        let view = views.find(|view| address.selection_sha256.is_none_or(|digest| digest == FileDigest::of(view)))?;
        let view = Document::parse_python(view).ok().filter(|view| address.offset <= view.bytes().len())?;
        place_in_view(view.root(), selection.shape, address.offset)
    }
}

/// The pointer, in the capture, of what stands at `offset` in a view of it.
fn place_in_view(view: Node<'_>, shape: Shape, offset: usize) -> Option<Pointer> {
    fn item_at<'a>(array: Node<'a>, offset: usize) -> Option<Node<'a>> {
        array.children_after(offset).next().map(|child| child.value).or_else(|| array.items().last())
    }
    let pointer_of = |row: Node<'_>| row.get("pointer")?.string()?.parse::<Pointer>().ok();
    let row = item_at(view.get("selections")?, offset)?;
    if shape != Shape::Values {
        return pointer_of(item_at(row.get("fields")?, offset).unwrap_or(row));
    }
    let below = Trail::new(row.get("value")?).seek(offset).pointer();
    Some(pointer_of(row)?.tokens().chain(below.tokens()).collect())
}

fn explain_difference(expected: FileDigest, owner: Option<&Path>, document: &Document) -> String {
    let is_of_value = || canonical::digest(document.root(), Dialect::JavaScript).is_ok_and(|it| it.0 == expected.0);
    match owner.and_then(Path::file_name) {
        Some(name) => format!("The digest is that of {}, beside this file.", name.display()),
        None if is_of_value() => "That is this file's context digest; a read takes the digest of its bytes.".to_owned(),
        None => "The file has changed since the digest was taken, or the digest is another file's.".to_owned(),
    }
}

fn sibling_with(digest: FileDigest, path: &Path) -> Option<PathBuf> {
    let siblings = std::fs::read_dir(path.parent()?).ok()?.flatten().map(|entry| entry.path());
    let captures = siblings.filter(|sibling| sibling != path && sibling.extension().is_some_and(|it| it == "json"));
    let has_digest = |sibling: &PathBuf| read_digest(sibling, SIZE_LIMIT) == Ok(digest);
    captures.take(SIBLING_LIMIT).sorted().find(has_digest)
}
