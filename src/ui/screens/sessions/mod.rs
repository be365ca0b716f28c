//! The Sessions screen: who needs attention, what each session got turn by turn, and whether its references hold.

mod actions;
mod comparison;
mod detail;
mod draw;
mod filter;
mod find;
mod listing;
mod timeline;

use std::sync::Arc;

use foldhash::HashSet;
use ratatui::layout::Rect;

use actions::Action;
use comparison::Comparison;
use detail::Inspection;
use find::Finds;
use listing::{Choices, Listing, Place, Subject};
use timeline::Timeline;

use super::explain::Link;
use crate::diagnose::Finding;
use crate::model::{Response, ResponseId, SessionKey};
use crate::ui::canvas::Canvas;
use crate::ui::jobs::Slot;
use crate::ui::keys::{Binding, Motion};
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};
use crate::ui::shell::Shell;
use crate::ui::widgets::{DetailPane, Tree};
use crate::view::activity::{self, Activity, Scope};

const LIST: Slot = Slot::quiet("list");
const INSPECT: Slot = Slot::quiet("inspect");

/// Where the keys are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    List,
    Timeline,
    /// The detail of the timeline's row.
    Detail,
    /// The detail of the list's row: its problems, its usage or its groups of turns.
    Summary,
}

/// What is shown below the list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Topic {
    #[default]
    Timeline,
    Usage,
    Trends,
}

/// The listing that is being built.
#[derive(Default)]
struct Pending {
    /// Keys wait for it.
    is_awaited: bool,
    /// The model has changed meanwhile. Starting over at every change might never finish.
    is_outdated: bool,
}

#[derive(Default)]
pub struct Sessions {
    pane: Pane,
    topic: Topic,
    choices: Choices,
    listing: Listing,
    pending: Option<Pending>,
    /// The number of the examination that the newest listing is built from.
    examination: u64,
    /// Where the cursor is to go once the listing is there.
    wanted: Option<(Option<ResponseId>, Option<SessionKey>)>,
    tree: Tree<Place>,
    timeline: Timeline,
    detail: DetailPane<Link>,
    inspection: Option<Inspection>,
    /// The responses that failed a check when they were last looked at.
    failed: HashSet<ResponseId>,
    /// The session whose usage others are set beside.
    pinned: Option<Arc<Activity>>,
    finds: Option<Finds>,
    comparison: Comparison,
    /// Until the user moves, the cursor goes with the worst trouble or the latest activity.
    has_moved: bool,
    is_loaded: bool,
}

impl Sessions {
    /// Puts the cursor on a response, or else on a session.
    pub fn reveal(&mut self, response: Option<&ResponseId>, session: Option<SessionKey>, shell: &mut Shell) {
        self.choices = Choices { order: self.choices.order, ..Choices::default() };
        (self.wanted, self.has_moved, self.topic) = (Some((response.cloned(), session)), true, Topic::Timeline);
        self.relist(true, shell);
    }

    fn subject(&self) -> Option<&Arc<Subject>> {
        self.listing.items.get(self.tree.selected()?)?.subject.as_ref()
    }

    fn activity(&self) -> Option<&Arc<Activity>> {
        Some(&self.subject()?.activity)
    }

    fn findings(&self) -> &[Arc<Finding>] {
        self.activity().map_or(&[], |activity| &activity.findings)
    }

    fn has_no_loopx(&self) -> bool {
        self.is_loaded && self.listing.model.is_empty() && self.listing.model.progress.is_none()
    }

    fn is_listing_current(&self, shell: &Shell) -> bool {
        let is_same_model = shell.shared.model.as_ref().is_some_and(|model| Arc::ptr_eq(model, &self.listing.model));
        is_same_model && self.pending.is_none() && self.examination == shell.shared.examinations
    }

    fn relist(&mut self, is_awaited: bool, shell: &mut Shell) {
        let Some(model) = shell.shared.model.clone() else { return };
        if !is_awaited && let Some(pending) = self.pending.as_mut() {
            pending.is_outdated = true;
            return;
        }
        self.pending = Some(Pending { is_awaited, is_outdated: false });
        self.examination = shell.shared.examinations;
        let findings: Vec<_> = shell.shared.findings.iter().filter(|it| it.is_standing()).cloned().collect();
        let choices = self.choices.clone();
        shell.spawn(LIST, move |_| Listing::of(model, &findings, &choices), Self::show_listing);
    }

    fn show_listing(&mut self, listing: Listing, shell: &mut Shell) {
        let left = self.tree.selected().cloned();
        (self.listing, self.is_loaded) = (listing, true);
        self.tree.set_indented(self.listing.branches());
        if self.has_moved && self.tree.selected() != left.as_ref() {
            let moved = left.and_then(|left| self.listing.place_of(&left.scope?));
            if let Some(place) = moved.or(self.listing.first_place()) {
                self.tree.select(place);
            }
        } else if !self.has_moved
            && let Some(place) = self.listing.first_place()
        {
            self.tree.select(place);
            self.timeline = Timeline::default();
        }
        self.follow_list(shell);
        if let Some((id, session)) = self.wanted.take() {
            let model = self.listing.model.clone();
            let response = model.responses().find(|response| Some(&response.id) == id.as_ref());
            match (response, session) {
                (Some(response), _) => self.go_to_response(response, shell),
                (None, Some(key)) => self.go_to(&Scope::Session(key), shell),
                (None, None) => {}
            }
        }
        if self.pending.take().is_some_and(|pending| pending.is_outdated) {
            self.relist(false, shell);
        }
    }

    fn go_to(&mut self, scope: &Scope, shell: &mut Shell) {
        if let Some(place) = self.listing.place_of(scope) {
            self.tree.select(place);
            self.follow_list(shell);
            self.focus(Pane::Timeline);
        }
    }

    fn go_to_response(&mut self, response: &Response, shell: &mut Shell) {
        self.go_to(&Scope::of(response, &self.listing.model), shell);
        self.timeline.select(&response.id);
        self.follow_timeline(shell);
    }

    /// Call when the list's cursor may have moved.
    fn follow_list(&mut self, shell: &mut Shell) {
        self.timeline.set(self.subject().cloned());
        if !self.has_pane(self.pane) {
            self.pane = Pane::List;
        }
        self.compare(shell);
        self.follow_timeline(shell);
    }

    /// Tells the other screens what is selected, and checks its files.
    fn follow_timeline(&mut self, shell: &mut Shell) {
        let (model, response) = (&self.listing.model, self.timeline.response().cloned());
        let session = self.activity().and_then(|activity| activity.session());
        let session = session.or_else(|| activity::session_of(response.as_ref()?, model)).map(|session| session.key);
        let known = &shell.shared.selection;
        if (known.session, known.response.as_ref().map(Arc::as_ptr)) != (session, response.as_ref().map(Arc::as_ptr)) {
            shell.shared.selection.set(session, response.clone());
        }
        let Some(response) = response else { return };
        shell.shared.attend_to([&response]);
        let model = model.clone();
        // Its baseline lies in another capture, so it may have changed even if the row has not.
        shell.spawn(
            INSPECT,
            move |_| Inspection::of(response, &model),
            |sessions: &mut Self, inspection, _| {
                if inspection.has_failed() {
                    sessions.failed.insert(inspection.response.id.clone());
                } else {
                    sessions.failed.remove(&inspection.response.id);
                }
                sessions.inspection = Some(inspection);
            },
        );
    }

    fn inspection(&self) -> Option<&Inspection> {
        self.inspection.as_ref().filter(|known| self.timeline.response().is_some_and(|it| it.id == known.response.id))
    }

    fn has_pane(&self, pane: Pane) -> bool {
        match (pane, self.topic) {
            (Pane::List, _) => true,
            (Pane::Timeline | Pane::Detail, Topic::Timeline) => self.timeline.selected().is_some(),
            (Pane::Timeline | Pane::Detail, _) => false,
            (Pane::Summary, _) => self.activity().is_some(),
        }
    }

    fn focus(&mut self, pane: Pane) {
        if self.has_pane(pane) {
            self.pane = pane;
            self.detail.select_first();
        }
    }

    /// From the list, into whatever is below it. The selection stays, so that every screen opens on the same response.
    fn enter(&mut self) {
        self.focus(if self.has_pane(Pane::Timeline) { Pane::Timeline } else { Pane::Summary });
    }
}

impl Screen for Sessions {
    type Action = Action;

    const TAB: Tab = Tab::Sessions;
    const BINDINGS: &[Binding<Action>] = actions::BINDINGS;

    fn offers(&self, action: Action) -> bool {
        self.can(action)
    }

    fn why_not(&self, action: Action) -> &'static str {
        match action {
            Action::Demo => "the demo starts here only on a machine with no LoopX state. Run `ctxscope demo`",
            Action::Pin | Action::GroupBy => "show usage or trends first, to have something to compare",
            Action::PreviousProblem | Action::NextProblem if self.finds.is_some() => "a search is on show. Esc ends it",
            _ if self.has_no_loopx() => "there is no LoopX state here",
            Action::Why => "nothing is wrong with the selected row",
            Action::Usage => "the selected row has no transcript to count from",
            Action::Trends => "the selected row has no turns",
            Action::Changes => "no response is selected",
            Action::Open(_) if self.tree.selected().is_some() => "this line leads nowhere",
            _ => "no session or agent is selected",
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        self.has_moved |= !self.listing.items.is_empty();
        self.perform(action, shell);
    }

    fn motion(&mut self, motion: Motion, shell: &mut Shell) -> bool {
        self.has_moved = true;
        let (before, is_group) = (self.pane, self.activity().is_none_or(|it| matches!(it.scope, Scope::Goal(_))));
        match (self.pane, motion) {
            (Pane::List, Motion::Right) if !is_group && !self.tree.is_folded() => self.enter(),
            (Pane::List, _) => {
                let has_moved = self.tree.motion(motion);
                self.follow_list(shell);
                return has_moved;
            }
            (Pane::Timeline | Pane::Summary, Motion::Left) => self.pane = Pane::List,
            (Pane::Timeline, Motion::Right) => self.focus(Pane::Detail),
            (Pane::Timeline, _) => {
                self.timeline.motion(motion);
                self.follow_timeline(shell);
            }
            (Pane::Detail, Motion::Left) => self.pane = Pane::Timeline,
            (Pane::Detail | Pane::Summary, _) => return self.detail.motion(motion),
        }
        self.pane != before
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        self.has_moved = true;
        if self.tree.mouse(mouse) {
            self.pane = Pane::List;
            self.follow_list(shell);
        } else if self.detail.mouse(mouse) {
            self.pane = if self.shows_summary() { Pane::Summary } else { Pane::Detail };
        } else if self.has_pane(Pane::Timeline) && self.timeline.mouse(mouse) {
            self.pane = Pane::Timeline;
            self.follow_timeline(shell);
        } else {
            return;
        }
        if mouse.gesture == Gesture::DoubleClick {
            self.open(shell);
        }
    }

    fn back(&mut self, shell: &mut Shell) -> bool {
        match self.pane {
            Pane::Detail => self.pane = Pane::Timeline,
            Pane::Summary => self.pane = Pane::List,
            _ if self.topic != Topic::Timeline => (self.topic, self.pinned) = (Topic::Timeline, None),
            _ if self.finds.take().is_some() => {}
            Pane::Timeline => self.pane = Pane::List,
            Pane::List if self.choices.filter.is_empty() && self.choices.range.is_all() => return false,
            Pane::List => {
                self.choices = Choices { order: self.choices.order, ..Choices::default() };
                self.relist(true, shell);
            }
        }
        true
    }

    fn refresh(&mut self, shell: &mut Shell) {
        // Another screen may have stepped away from the selection, and is to come back to it.
        shell.shared.selection.serial += 1;
        if self.wanted.is_none() && self.is_listing_current(shell) {
            self.follow_list(shell);
        } else {
            self.relist(self.wanted.is_some(), shell);
        }
    }

    fn holds_keys(&self) -> bool {
        !self.is_loaded || self.pending.as_ref().is_some_and(|pending| pending.is_awaited)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.draw_panes(canvas, area);
    }
}
