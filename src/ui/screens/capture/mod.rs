//! The Capture screen: any JSON document as a folding tree.

mod actions;
mod draw;
mod goto;
mod history;
mod loading;
mod matches;
mod opening;
mod reading;
mod search;
mod sizes;

use std::path::PathBuf;
use std::sync::Arc;

use ratatui::layout::Rect;

use actions::Action;
use history::History;
use matches::Matches;
pub use opening::Opening;
use reading::{Extent, Version};
use search::Search;
use sizes::Sizes;

use crate::digest::FileDigest;
use crate::fs::Links;
use crate::json::outline::Outline;
use crate::json::{BadLines, Document, Pointer};
use crate::loopx::reference::Link;
use crate::model::{Response, ResponseId};
use crate::ui::canvas::Canvas;
use crate::ui::keys::{Binding, Motion};
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};

use crate::ui::shell::Shell;
use crate::ui::theme::Role;
use crate::ui::widgets::{OutlinePane, TextView};

/// A document, and the place in it.
#[derive(Clone, Debug)]
struct View {
    /// The file's name, or what the text was taken from.
    name: String,
    label: Option<String>,
    response: Option<Arc<Response>>,
    file: Option<(PathBuf, Links)>,
    /// The files of the same capture, this one included.
    siblings: Vec<PathBuf>,
    recorded: Option<FileDigest>,
    version: Version,
    outline: Outline,
    /// Counted after the text is on show.
    bad_lines: Option<BadLines>,
}

/// What the main pane lists.
#[derive(Default)]
enum Listing {
    #[default]
    Tree,
    Matches(Matches),
    Sizes(Box<Sizes>),
}

#[derive(Default)]
pub struct Capture {
    view: Option<View>,
    /// Why the last thing asked for did not open, when there is nothing else to show.
    failure: Option<String>,
    is_loading: bool,
    /// While it stays selected, coming back to this screen keeps the place.
    selected_when_opened: Option<ResponseId>,
    history: History,
    listing: Listing,
    search: Search,
    /// The pointer that switching files tries to keep.
    wanted: Option<Pointer>,
    is_following: bool,
    hides_detail: bool,
    main_area: Rect,
    tree: OutlinePane,
    detail: TextView,
    /// The page and node that `detail` was made from.
    detail_of: Option<(Arc<Document>, u32)>,
}

impl Screen for Capture {
    type Action = Action;

    const TAB: Tab = Tab::Capture;
    const BINDINGS: &[Binding<Action>] = actions::BINDINGS;

    fn offers(&self, action: Action) -> bool {
        self.can(action)
    }

    fn why_not(&self, action: Action) -> &'static str {
        match action {
            Action::History(_) => "there is no other place to go to",
            _ if self.view.is_none() => "nothing is open",
            Action::NextMatch(_) | Action::Matches => "there are no matches. Search first",
            Action::NextFile(_) => "this is the only file of its capture",
            _ => "the selected value has no key",
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        self.perform(action, shell);
    }

    fn motion(&mut self, motion: Motion, shell: &mut Shell) -> bool {
        let Some(View { outline, .. }) = &mut self.view else { return false };
        self.is_following &= motion == Motion::Last;
        match &mut self.listing {
            Listing::Matches(Matches { list, .. }) => {
                let has_moved = list.motion(motion);
                self.search.show(list.selected(), outline);
                has_moved
            }
            Listing::Sizes(_) => self.move_in_sizes(motion, shell),
            Listing::Tree => self.tree.motion(motion, outline),
        }
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        let Some(View { outline, .. }) = &mut self.view else { return };
        if !self.main_area.contains(mouse.at) {
            self.detail.mouse(mouse);
            return;
        }
        self.is_following = false;
        match &mut self.listing {
            Listing::Matches(Matches { list, .. }) => {
                list.mouse(mouse);
                self.search.show(list.selected(), outline);
            }
            Listing::Sizes(sizes) => sizes.mouse(mouse, outline),
            Listing::Tree => drop(self.tree.mouse(mouse, outline)),
        }
        if mouse.gesture == Gesture::DoubleClick {
            self.perform(self.primary_action(), shell);
        }
    }

    fn back(&mut self, shell: &mut Shell) -> bool {
        if self.is_loading {
            self.stop_loading(shell);
            return self.view.is_some();
        } else if !matches!(self.listing, Listing::Tree) {
            self.listing = Listing::Tree;
        } else if self.search.query.is_some() {
            self.search.clear(shell);
        } else if let Some(view) = self.history.step_out(&mut self.view) {
            self.show(view, shell);
        } else {
            return false;
        }
        true
    }

    /// Opens on the selected response, unless that would close a file that the user named.
    fn refresh(&mut self, shell: &mut Shell) {
        let Some(response) = shell.shared.selection.response.clone() else { return };
        let is_named = self.view.as_ref().is_some_and(|view| matches!(view.file, Some((_, Links::Follow))));
        if is_named || self.selected_when_opened.as_ref() == Some(&response.id) {
            return;
        }
        match Opening::of_response(&response) {
            Some(opening) => self.open(opening, shell),
            None => shell.say(Role::Warning, "! Nothing of the selected response is left on disk."),
        }
    }

    fn holds_keys(&self) -> bool {
        self.is_loading || self.search.is_pending
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.draw_panes(canvas, area);
    }
}

impl View {
    /// The reference that the selected node holds.
    fn link(&self) -> Option<Link> {
        Link::at(self.outline.selected().child.value, &self.outline.pointer())
    }

    fn is_whole(&self) -> bool {
        self.version.extent == Extent::Whole
    }
}
