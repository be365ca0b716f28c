//! The checks that LoopX makes of a capture and of a reference file, for every page.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::refusal::{Class, Refusal};
use super::{SIZE_LIMIT, Sidecar};
use crate::digest::FileDigest;
use crate::fs::{self, Access, Bytes, Links, Problem};
use crate::home::{Home, real};
use crate::json::{Document, Kind};

pub(super) struct Capture {
    pub path: PathBuf,
    pub sha256: FileDigest,
    pub document: Document,
}

pub(super) struct Reference {
    pub path: PathBuf,
    pub sidecar: Sidecar,
}

impl Capture {
    pub fn read(written: &Path, sha256: FileDigest, home: &Home) -> Result<Self, Refusal> {
        let path = locate(written, home)?;
        let (bytes, _) = read(&path, Class::CaptureSymlink, Class::TooLarge)?;
        let found = FileDigest::of(&*bytes);
        if found != sha256 {
            return Err(refuse(Class::DigestMismatch, &path, format_args!("its digest is {found}, not the one given")));
        }
        Ok(Self { document: parse(bytes, &path, Class::NotObject)?, path, sha256 })
    }
}

impl Reference {
    pub fn read(written: &Path, home: &Home) -> Result<Self, Refusal> {
        let path = locate(written, home)?;
        let (bytes, metadata) = read(&path, Class::ReferenceSymlink, Class::ReferenceNotPrivate)?;
        let access = Access::of(&metadata);
        let copier = home.named_directory().and_then(|directory| directory.metadata().ok());
        if !access.is_private() || access.owner != copier.map_or_else(fs::current_user, |it| Access::of(&it).owner) {
            return Err(refuse(Class::ReferenceNotPrivate, &path, "a reference must be yours, with mode 600 or less"));
        }
        let document = parse(bytes, &path, Class::ReferenceInvalid)?;
        let sidecar = Sidecar::of(document.root()).map_err(|cause| refuse(Class::ReferenceInvalid, &path, cause))?;
        Ok(Self { path, sidecar })
    }
}

fn refuse(class: Class, path: &Path, cause: impl std::fmt::Display) -> Refusal {
    class.because(format_args!("{}: {cause}", path.display()))
}

/// The real place of a path that the person wrote. Its last component stays, so that a link there can be refused.
///
/// `None` if it lies outside a copied home, or a linked directory leads out of one.
pub fn real_place(written: &Path, home: &Home) -> Option<PathBuf> {
    let absolute = std::path::absolute(home.expand(written)).ok()?;
    // Links come before `..` is resolved, as they do for the kernel.
    let unmoved = with_real_parent(&absolute);
    if !home.is_named() && home.reaches(&unmoved) {
        return Some(unmoved);
    }
    let moved = with_real_parent(&home.rebase(&absolute)?);
    home.reaches(&moved).then_some(moved)
}

fn with_real_parent(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or_else(|| real(path), |(parent, name)| real(parent).join(name))
}

fn locate(written: &Path, home: &Home) -> Result<PathBuf, Refusal> {
    real_place(written, home).ok_or_else(|| refuse(Class::OutsideHome, written, "lies outside the inspected home"))
}

fn read(path: &Path, if_link: Class, if_large: Class) -> Result<(Bytes, Metadata), Refusal> {
    let refusal = |problem| {
        let class = match problem {
            Problem::Symlink => if_link,
            Problem::TooLarge { .. } => if_large,
            Problem::NotRegular(_) => Class::NotRegular,
            Problem::Missing | Problem::Io(_) => Class::Unreadable,
        };
        refuse(class, path, problem)
    };
    let (file, metadata) = fs::open(path, Links::Refuse).map_err(refusal)?;
    Ok((fs::read_opened(&file, &metadata, SIZE_LIMIT).map_err(refusal)?, metadata))
}

/// Offsets count the file's own bytes, so here, as in LoopX, only plain UTF-8 will do.
fn parse(bytes: Bytes, path: &Path, if_not_object: Class) -> Result<Document, Refusal> {
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
        let cause = format_args!("starts with a {} byte order mark, which LoopX's reader refuses", encoding.name());
        return Err(refuse(Class::NotJson, path, cause));
    }
    let document = Document::parse_python(bytes).map_err(|error| refuse(Class::NotJson, path, error))?;
    match document.root().kind() {
        Kind::Object => Ok(document),
        kind => Err(refuse(if_not_object, path, format_args!("its root has type {}, not object", kind.name()))),
    }
}
