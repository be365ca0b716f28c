//! LoopX's capture reader, `quota context-read`: same flags, views, digests and offsets.
//!
//! Checks run in LoopX's order. Unlike LoopX we write no reference file, so a selection through an
//! unpinned reference continues by path and digest, as LoopX's does in a read-only directory.

mod cursor;
mod files;
mod flags;
mod page;
mod refusal;
mod session;
mod sidecar;
mod view;

use std::path::PathBuf;

pub(crate) use cursor::loopx_command;
use cursor::{Cursor, Naming, Window};
pub(crate) use files::real_place;
use files::{Capture, Reference};
pub use flags::Flags;
pub(crate) use flags::Format;
use page::Body;
pub(crate) use refusal::Class;
use refusal::Refusal;
pub(crate) use session::{Session, SessionError};
pub(crate) use sidecar::{InvalidSidecar, Pin, Sidecar};
pub(crate) use view::{Selection, Shape, ViewError};

use crate::digest::FileDigest;
use crate::home::Home;
use crate::json::MissKind;

/// The largest file that LoopX's reader takes.
pub const SIZE_LIMIT: u64 = 8 << 20;

/// What the reader prints on standard output: a page, or a refusal.
#[derive(Clone, Debug)]
pub struct Reply {
    pub text: String,
    pub refused: Option<Class>,
}

pub fn read(flags: &Flags, home: &Home) -> Reply {
    match Read::begin(flags, home).and_then(|read| read.page()) {
        Ok(text) => Reply { text, refused: None },
        Err(refusal) => {
            let text = match flags.format {
                Format::Json => refusal.line(cursor::budget(flags)),
                Format::Markdown => format!("{}\n", refusal.reason),
            };
            Reply { text, refused: Some(refusal.class) }
        }
    }
}

/// A read whose flags and files have passed their checks.
struct Read<'a> {
    flags: &'a Flags,
    home: &'a Home,
    reference: Option<Reference>,
    window: Window,
    capture: Capture,
}

/// A view, with the selection in row order that it was built from.
struct View {
    selection: Selection,
    bytes: Vec<u8>,
    sha256: FileDigest,
}

impl<'a> Read<'a> {
    fn begin(flags: &'a Flags, home: &'a Home) -> Result<Self, Refusal> {
        check_pairs(flags)?;
        let reference = flags.reference_file.as_ref().map(|path| Reference::read(path, home)).transpose()?;
        let is_budget_fine = |budget| budget > 0 && flags.format == Format::Json;
        let reason = "--max-page-output-bytes must be positive, and needs the JSON format";
        Class::BadBudget.unless(flags.max_page_output_bytes.is_none_or(is_budget_fine), reason)?;
        let (path, sha256) = match &reference {
            Some(reference) => (reference.sidecar.path.clone(), reference.sidecar.sha256),
            None => source(flags, home)?,
        };
        let window = Window::of(flags)?;
        Ok(Self { flags, home, reference, window, capture: Capture::read(&path, sha256, home)? })
    }

    fn page(&self) -> Result<String, Refusal> {
        let view = self.view()?;
        let cursor = match &self.reference {
            Some(Reference { path, sidecar }) if view.is_none() || sidecar.pin.is_some() => Cursor {
                naming: Naming::Reference { path, is_route_bound: sidecar.is_route_bound },
                ..self.cursor(None)
            },
            _ => Cursor {
                selection_sha256: view.as_ref().map(|view| view.sha256),
                ..self.cursor(view.as_ref().map(|view| &view.selection))
            },
        };
        let bytes = view.as_ref().map_or(self.capture.document.bytes(), |view| &view.bytes);
        let body = Body {
            text: str::from_utf8(bytes).map_err(|error| Class::NotJson.because(error))?,
            capture_sha256: self.capture.sha256,
            view: view.as_ref().map(|view| (&view.selection, view.sha256)),
            cursor,
            is_looked_up: self.flags.capture_file.is_none() && self.reference.is_none(),
        };
        match self.flags.format {
            Format::Json => body.line(),
            Format::Markdown => Ok(format!("{}\n", body.slice()?)),
        }
    }

    fn pin(&self) -> Option<&Pin> {
        self.reference.as_ref()?.sidecar.pin.as_ref()
    }

    fn cursor<'c>(&'c self, selection: Option<&'c Selection>) -> Cursor<'c> {
        let naming = Naming::Capture(&self.capture.path, self.capture.sha256);
        Cursor { home: self.home, naming, window: self.window, selection, selection_sha256: None }
    }

    fn view(&self) -> Result<Option<View>, Refusal> {
        let (flags, selection) = (self.flags, self.flags.selection());
        if selection.is_none() && !flags.initial_read {
            return self.pin().map(|pin| self.pinned_view(pin)).transpose();
        }
        Class::PinnedConflict
            .unless(self.pin().is_none(), "this reference pins its own selection, and takes no other")?;
        let is_alone = selection.is_none() || !flags.initial_read;
        Class::InitialReadConflict.unless(is_alone, "--initial-read excludes --select and --list")?;
        Class::JsonRequired.unless(flags.format == Format::Json, "a view needs the JSON format")?;
        let has_digest = self.window.offset == 0 || flags.selection_sha256.is_some();
        Class::SelectionDigestRequired.unless(has_digest, "continuing a view needs its --selection-sha256")?;
        let selection = selection.ok_or_else(initial_read)?;
        let view = self.build(&selection)?;
        if flags.selection_sha256.as_ref().is_some_and(|given| *given != view.sha256.hex()) {
            return Err(self.other_view(&selection));
        }
        Ok(Some(view))
    }

    fn pinned_view(&self, pin: &Pin) -> Result<View, Refusal> {
        let selection = pin.selection.as_ref().ok_or_else(initial_read)?;
        let mut view = self.build(selection)?;
        if view.sha256 != pin.sha256 && pin.may_be_sorted {
            view = self.build(&Selection { is_in_row_order: false, ..selection.clone() })?;
        }
        if view.sha256 == pin.sha256 {
            Ok(view)
        } else if pin.is_rewritten {
            Err(self.restart(
                Class::Unsupported.because("this reference pins a view whose text only LoopX can rewrite"),
                selection,
            ))
        } else {
            Err(self.other_view(selection))
        }
    }

    fn build(&self, selection: &Selection) -> Result<View, Refusal> {
        let bytes = selection.view(self.capture.document.root()).map_err(|error| {
            let refusal = Refusal::from(&error);
            let ViewError::Miss { mut miss, .. } = error else { return refusal };
            if matches!(miss.kind, MissKind::NotContainer(_)) {
                miss.reached.pop();
            }
            let listing = Selection { shape: Shape::Index { depth: None }, ..Selection::of(miss.reached.as_str()) };
            self.restart(refusal, &listing)
        })?;
        let pointers = selection.rows().into_iter().map(|(_, pointer)| pointer.to_owned()).collect();
        let selection = Selection { pointers, shape: selection.shape, is_in_row_order: true };
        Ok(View { selection, sha256: FileDigest::of(&bytes), bytes })
    }

    fn other_view(&self, selection: &Selection) -> Refusal {
        self.restart(Class::SelectionDigestMismatch.because("the selection digest is that of another view"), selection)
    }

    /// `refusal`, with the command that reads `selection` from its start.
    fn restart(&self, mut refusal: Refusal, selection: &Selection) -> Refusal {
        refusal.recovery_command = Some(self.cursor(Some(selection)).command(0));
        refusal
    }
}

fn initial_read() -> Refusal {
    Class::Unsupported.because("--initial-read is not supported: only LoopX knows which fields it would choose")
}

/// The flags that need or exclude one another.
fn check_pairs(flags: &Flags) -> Result<(), Refusal> {
    let is_depth_fine = |depth| flags.list && usize::try_from(depth).is_ok_and(|it| view::LIST_DEPTHS.contains(&it));
    Class::BadListDepth
        .unless(flags.list_depth.is_none_or(is_depth_fine), "--list-depth must be 1 to 8, with --list")?;
    let has_view = flags.selection().is_some() || flags.initial_read;
    let reason = "--selection-sha256 needs the --select or --list flags of its view";
    Class::StraySelectionDigest.unless(flags.selection_sha256.is_none() || has_view, reason)?;
    if flags.reference_file.is_some() {
        let is_alone = flags.capture_file.is_none() && flags.capture_sha256.is_none() && Session::of(flags).is_none();
        Class::SourceConflict.unless(is_alone, "--reference-file replaces every other way to name a capture")?;
        Class::JsonRequired.unless(flags.format == Format::Json, "--reference-file needs the JSON format")?;
    }
    Ok(())
}

/// The capture and digest that the flags name without a reference file.
fn source(flags: &Flags, home: &Home) -> Result<(PathBuf, FileDigest), Refusal> {
    if let (None, None, Some(session)) = (&flags.capture_file, &flags.capture_sha256, Session::of(flags)) {
        Class::BadWindow.unless(flags.offset == 0, "a session lookup starts at offset 0; its cursor names the file")?;
        return session.current_view(home).map_err(|error| Class::SourceRequired.because(error));
    }
    let sha256 = flags.capture_sha256.as_ref().and_then(|digits| digits.parse().ok());
    let reason =
        "name a capture with --capture-file and --capture-sha256 (64 lowercase hex digits), or --reference-file";
    flags.capture_file.clone().zip(sha256).ok_or_else(|| Class::SourceRequired.because(reason))
}
