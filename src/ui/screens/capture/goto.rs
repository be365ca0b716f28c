//! Going somewhere that is typed or pasted.

use super::{Capture, Listing, Opening};
use crate::json::{Node, Pointer};
use crate::ui::overlay::{Choice, Typed};
use crate::ui::shell::Shell;
use crate::ui::theme::Role;

/// Completion looks at this many children, so that a key stays within a frame.
const CHILDREN_TRIED: usize = 20_000;
const COMPLETIONS: usize = 200;

impl Capture {
    pub(super) fn ask_for_pointer(&mut self, shell: &mut Shell) {
        shell.ask("Go to pointer", "", |capture: &mut Self, typed, shell| match typed {
            Typed::Changed(text) => capture.complete(&text, shell),
            Typed::Submitted(text) => match with_slash(text.trim_matches('\'')).parse() {
                Ok(pointer) => capture.go_to(&pointer, shell),
                Err(error) => shell.fail(error),
            },
            _ => {}
        });
        self.complete("", shell);
    }

    fn complete(&self, typed: &str, shell: &mut Shell) {
        let root = self.view.as_ref().map(|view| view.outline.document().root());
        shell.suggest(root.and_then(|root| completions(root, &with_slash(typed))).unwrap_or_default());
    }

    pub(super) fn go_to(&mut self, pointer: &Pointer, shell: &mut Shell) {
        let Some(view) = &mut self.view else { return };
        self.history.leave(view);
        self.listing = Listing::Tree;
        if let Err(miss) = view.outline.go_to(pointer) {
            shell.say(Role::Warning, format_args!("! {miss}"));
        }
    }

    pub(super) fn ask_what_to_open(shell: &mut Shell) {
        shell.ask("Open a path, or paste a command or reference", "", |capture: &mut Self, typed, shell| {
            if let Typed::Submitted(text) = typed {
                capture.open_pasted(&text, shell);
            }
        });
    }

    pub(super) fn open_pasted(&mut self, text: &str, shell: &mut Shell) {
        self.open(Opening::named(text.trim()), shell);
    }
}

/// The first slash may be left out.
fn with_slash(typed: &str) -> String {
    if typed.is_empty() || typed.starts_with('/') { typed.to_owned() } else { format!("/{typed}") }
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
            .map(|(_, child)| Choice::new(parent.join(&child.token()).as_str(), super::rows::summary(child.value)))
            .collect(),
    )
}
