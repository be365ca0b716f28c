//! Going somewhere that is typed, pasted or referred to.

use std::path::Path;
use std::sync::Arc;

use super::loading::LOAD;
use super::{Capture, Listing, Opening};
use crate::home::Home;
use crate::json::{Document, Node, Pointer};
use crate::loopx::paste::{self, Target};
use crate::loopx::reader;
use crate::loopx::reference::{self, Destination, Link};
use crate::ui::overlay::{Choice, Typed};
use crate::ui::shell::Shell;
use crate::ui::theme::Role;
use crate::ui::widgets::summary;

/// Completion looks at this many children, so that a key stays within a frame.
const CHILDREN_TRIED: usize = 20_000;
const COMPLETIONS: usize = 200;

impl Capture {
    pub(super) fn ask_for_pointer(&mut self, shell: &mut Shell) {
        shell.ask("Go to pointer", "", |capture: &mut Self, typed, shell| match typed {
            Typed::Changed(text) => capture.complete(&text, shell),
            Typed::Submitted(text) => capture.go_to_written(&with_slash(text.trim_matches('\'')), shell),
            _ => {}
        });
        self.complete("", shell);
    }

    fn complete(&self, typed: &str, shell: &mut Shell) {
        let typed = with_slash(typed);
        let page = self.page_for(&typed);
        shell.suggest(page.and_then(|page| completions(page.root(), &typed)).unwrap_or_default());
    }

    /// The page that a written place lies on. The caption says why, if that cannot be read.
    fn page_for(&self, written: &str) -> Option<Arc<Document>> {
        let place = reference::parse_place(written.trim_end_matches('/')).unwrap_or_default();
        self.view.as_ref()?.version.text.page_for(&place).ok()
    }

    /// Goes to `/a/0`, `#/a/0` or `$.a[0]`, or else to its nearest parent.
    fn go_to_written(&mut self, written: &str, shell: &mut Shell) {
        let Some(page) = self.page_for(written) else { return };
        let (pointer, note) = reference::nearest_place(page.root(), written);
        self.go_to(&pointer, shell);
        tell(note.as_slice(), shell);
    }

    fn go_to(&mut self, pointer: &Pointer, shell: &mut Shell) {
        let Some(view) = &mut self.view else { return };
        self.history.leave(view);
        self.listing = Listing::Tree;
        view.outline.go_to(pointer).unwrap_or_else(|miss| shell.fail(miss));
    }

    pub(super) fn ask_what_to_open(shell: &mut Shell) {
        shell.ask("Open a path, or paste a command or reference", "", |capture: &mut Self, typed, shell| {
            if let Typed::Submitted(text) = typed {
                capture.open_pasted(&text, shell);
            }
        });
    }

    pub(super) fn open_pasted(&mut self, text: &str, shell: &mut Shell) {
        let text = text.trim().to_owned();
        let page = self.page_for(&text);
        let root = page.as_ref().map(|page| page.root());
        let is_here =
            |place: &Pointer| root.zip(place.tokens().next()).is_some_and(|(root, first)| root.step(&first).is_ok());
        if reference::parse_place(&text).is_some_and(|place| is_here(&place)) {
            return self.go_to_written(&text, shell);
        }
        let home = shell.shared.places.home.clone();
        self.is_loading = true;
        shell.spawn(
            LOAD,
            move |_| resolve(text, &home),
            |capture: &mut Self, resolved, shell| match resolved {
                Ok((opening, notes)) => {
                    capture.open(opening, shell);
                    tell(&notes, shell);
                }
                Err(error) => capture.finish_loading(Err(error.into()), shell),
            },
        );
    }

    /// Follows the reference that the selected node holds.
    pub(super) fn follow_link(&mut self, shell: &mut Shell) {
        let Some((view, link)) = self.view.as_ref().and_then(|view| Some((view, view.link()?))) else { return };
        let (mut document, from) = (view.outline.page().clone(), view.outline.pointer());
        // A reference to another record is followed on that record's page.
        if let (Link::Packet(place), Some(records)) = (&link, view.version.text.records())
            && place.record() < records
            && let Ok(page) = view.version.text.page_for(place)
        {
            document = page;
        }
        let path = view.file.as_ref().map(|(path, _)| path.clone()).unwrap_or_default();
        let home = shell.shared.places.home.clone();
        let follow = move || Ok(link.follow(&document, &from, &path, &home)?);
        self.wait_for(LOAD, shell, follow, |capture, destination, shell| match destination {
            Destination::Here { pointer, note } => {
                if let Some(view) = &capture.view {
                    capture.history.step_in(view);
                }
                capture.go_to(&pointer, shell);
                tell(note.as_slice(), shell);
            }
            Destination::Elsewhere(target) => {
                capture.step_into(opening_for(&target), shell);
                tell(&target.notes, shell);
            }
        });
    }
}

fn tell(notes: &[String], shell: &mut Shell) {
    if !notes.is_empty() {
        shell.say(Role::Warning, format_args!("! {}", notes.join(" ")));
    }
}

fn opening_for(target: &Target) -> Opening {
    Opening::file(&target.path).at(target.focus.clone()).recorded(target.recorded())
}

/// What pasted text stands for, and what to say about it. Text that names no capture may still be
/// a path, or JSON to look at.
fn resolve(text: String, home: &Home) -> Result<(Opening, Vec<String>), paste::Error> {
    let error = match paste::open(&text, home) {
        Ok(target) => return Ok((opening_for(&target), target.notes)),
        Err(error) => error,
    };
    if let Some(path) = reader::real_place(Path::new(&text), home).filter(|path| path.is_dir() || path.is_file()) {
        Ok((Opening::named(path), Vec::new()))
    } else if error == paste::Error::NotARead && text.starts_with(['{', '[']) {
        Ok((Opening::text("pasted JSON", text), Vec::new()))
    } else {
        Err(error)
    }
}

/// The first slash may be left out.
fn with_slash(typed: &str) -> String {
    if typed.is_empty() || ["/", "#/", "$.", "$["].iter().any(|start| typed.starts_with(start)) {
        typed.to_owned()
    } else {
        format!("/{typed}")
    }
}

/// The children of the pointer's parent that its last token could be the start of, or a part of.
fn completions(root: Node<'_>, typed: &str) -> Option<Vec<Choice>> {
    let (parent, begun) = typed.rsplit_once('/').unwrap_or_default();
    let (parent, begun): (Pointer, _) = (parent.parse().ok()?, begun.to_lowercase());
    let children = root.select(&parent).ok()?.children().take(CHILDREN_TRIED);
    let fitting = children.filter_map(|child| Some((child.token().to_lowercase().find(&begun)? > 0, child)));
    let mut fitting: Vec<_> = fitting.take(COMPLETIONS).collect();
    fitting.sort_by_key(|&(is_inside, _)| is_inside);
    Some(
        fitting
            .iter()
            .map(|(_, child)| Choice::new(parent.join(&child.token()).as_str(), summary(child.value)))
            .collect(),
    )
}
