//! The Sessions screen: what each session got, turn by turn, and whether its references hold.

mod actions;
mod detail;
mod draw;
mod find;
mod groups;
mod responses;
mod usage;

use ratatui::layout::Rect;

use actions::Action;
use detail::Inspection;
use find::Finds;
use groups::{Group, Groups, Place};
use responses::Responses;
use usage::Measured;

use super::explain::Link;
use crate::json::search::Query;
use crate::model::{Direction, ResponseId, SessionKey};
use crate::ui::canvas::Canvas;
use crate::ui::jobs::Slot;
use crate::ui::keys::{Binding, Motion};
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};
use crate::ui::shell::Shell;
use crate::ui::widgets::{DetailPane, Tree};

const INSPECT: Slot = Slot::quiet("inspect");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Groups,
    Responses,
    Detail,
}

#[derive(Default)]
pub struct Sessions {
    pane: Pane,
    groups: Groups,
    tree: Tree<Place>,
    responses: Responses,
    detail: DetailPane<Link>,
    inspection: Option<Inspection>,
    measured: Option<Measured>,
    /// The session that others are set beside.
    pinned: Option<Measured>,
    /// Usage takes the detail pane.
    shows_usage: bool,
    filter: String,
    finds: Option<Finds>,
    /// Until the user moves, the cursor goes with the most recently active session.
    has_moved: bool,
    is_loaded: bool,
    has_no_state: bool,
}

impl Sessions {
    /// Puts the cursor on a response, or else on a session.
    pub fn reveal(&mut self, response: Option<&ResponseId>, session: Option<SessionKey>, shell: &mut Shell) {
        (self.filter, self.has_moved) = (String::new(), true);
        self.regroup(shell);
        let owner = self.groups.iter().find(|(_, group)| group.responses.iter().any(|it| Some(&it.id) == response));
        let Some(place) = owner.map(|(place, _)| place.clone()).or(session.map(Place::Session)) else { return };
        self.tree.select(&place);
        self.list_responses(shell);
        response.into_iter().for_each(|id| self.responses.select(id));
        self.pane = Pane::Responses;
        self.inspect(shell);
    }

    fn group(&self) -> Option<&Group> {
        self.groups.get(self.tree.selected()?)
    }

    fn regroup(&mut self, shell: &mut Shell) {
        let Some(model) = &shell.shared.model else { return };
        (self.is_loaded, self.has_no_state) = (true, model.is_empty() && model.progress.is_none());
        self.groups = Groups::of(model, &shell.shared.findings, Query::filter(&self.filter).as_ref());
        self.tree.set(self.groups.branches());
        if let Some((latest, _)) = self.groups.iter().next().filter(|_| !self.has_moved) {
            self.tree.select(latest);
            self.responses = Responses::default();
        }
        self.list_responses(shell);
    }

    fn list_responses(&mut self, shell: &mut Shell) {
        let Some(model) = &shell.shared.model else { return };
        self.responses.set(self.group().map(|group| group.responses.clone()).unwrap_or_default(), model);
        self.measured = self.group().and_then(|group| group.session.as_ref()).map(Measured::of);
        if self.responses.selected().is_none() {
            self.pane = Pane::Groups;
        }
        self.inspect(shell);
    }

    /// Checks the selected response's files, and tells the other screens which one it is.
    fn inspect(&mut self, shell: &mut Shell) {
        let session = self.group().and_then(|group| group.session.as_ref()).map(|session| session.key);
        shell.shared.selection.set(session, self.responses.selected().cloned());
        let (Some(response), Some(model)) = (self.responses.selected().cloned(), &shell.shared.model) else { return };
        let previous = model.neighbour(&response, Direction::Earlier).cloned();
        shell.shared.attend_to([&response]);
        self.inspection.take_if(|known| known.response.id != response.id);
        // Its baseline lies in another capture, so it may have changed even if the row has not.
        shell.spawn(
            INSPECT,
            |_| Inspection::of(response, previous),
            |sessions: &mut Self, inspection, _| sessions.inspection = Some(inspection),
        );
    }

    fn inspection(&self) -> Option<&Inspection> {
        self.inspection.as_ref().filter(|known| self.responses.selected().is_some_and(|it| it.id == known.response.id))
    }

    fn focus(&mut self, pane: Pane) {
        if self.responses.selected().is_some() {
            self.pane = pane;
            self.detail.select_first();
        }
    }
}

impl Screen for Sessions {
    type Action = Action;

    const TAB: Tab = Tab::Sessions;
    const BINDINGS: &[Binding<Action>] = actions::BINDINGS;

    fn offers(&self, action: Action) -> bool {
        self.can(action)
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        self.has_moved |= self.groups.iter().next().is_some();
        self.perform(action, shell);
    }

    fn motion(&mut self, motion: Motion, shell: &mut Shell) {
        self.has_moved = true;
        match (self.pane, motion) {
            (Pane::Groups, Motion::Right) if !matches!(self.tree.selected(), Some(Place::Goal(_))) => {
                self.focus(Pane::Responses)
            }
            (Pane::Groups, _) => {
                self.tree.motion(motion);
                self.list_responses(shell);
            }
            (Pane::Responses, Motion::Left) => self.pane = Pane::Groups,
            (Pane::Responses, Motion::Right) => self.focus(Pane::Detail),
            (Pane::Responses, _) => {
                self.responses.motion(motion);
                self.inspect(shell);
            }
            (Pane::Detail, Motion::Left) => self.pane = Pane::Responses,
            (Pane::Detail, _) => self.detail.motion(motion),
        }
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        self.has_moved = true;
        if self.tree.mouse(mouse) {
            self.pane = Pane::Groups;
            self.list_responses(shell);
        } else if self.responses.selected().is_none() {
            return;
        } else if self.responses.mouse(mouse) {
            self.pane = Pane::Responses;
            self.inspect(shell);
        } else if self.detail.mouse(mouse) {
            self.pane = Pane::Detail;
        }
        if mouse.gesture == Gesture::DoubleClick {
            self.perform(Action::Open(self.pane), shell);
        }
    }

    fn back(&mut self, shell: &mut Shell) -> bool {
        match self.pane {
            Pane::Detail => self.pane = Pane::Responses,
            _ if std::mem::take(&mut self.shows_usage) => self.pinned = None,
            _ if self.finds.take().is_some() => {}
            Pane::Responses => self.pane = Pane::Groups,
            Pane::Groups if self.filter.is_empty() => return false,
            Pane::Groups => {
                self.filter.clear();
                self.regroup(shell);
            }
        }
        true
    }

    fn refresh(&mut self, shell: &mut Shell) {
        self.regroup(shell);
    }

    fn holds_keys(&self) -> bool {
        !self.is_loaded
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.draw_panes(canvas, area);
    }
}
