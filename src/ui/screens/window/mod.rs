//! The Window screen: what the model held in each request, and whether its requirements were among it.

mod chart;
mod draw;
mod loading;
mod opening;

use std::sync::Arc;

use foldhash::HashMap;
use loading::{Aim, Label, Shown, Source};
use ratatui::layout::Rect;

use crate::json::search::Query;
use crate::model::Direction;
use crate::model::window::{Row, Standing};
use crate::ui::canvas::Canvas;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::overlay::Typed;
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};
use crate::ui::shell::Shell;
use crate::ui::theme::Role;
use crate::ui::widgets::{List, Page, TextView};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Open,
    Evidence,
    Requirements,
    Items,
    Request(Direction),
    Turn(Direction),
    Follow,
    Filter,
    Sizes,
    Read,
    Record,
    Copy,
}

#[derive(Default)]
pub struct Window {
    source: Option<Source>,
    /// Why the transcript cannot be read, or no further.
    failure: Option<String>,
    /// How far the first reading has come, while it lasts.
    progress: Option<u64>,
    followed_selection: u64,
    /// The index of the chosen request. `None` follows the last.
    request: Option<usize>,
    aim: Option<Aim>,
    shown: Option<Arc<Shown>>,
    /// A key has asked for something that is not on show yet.
    is_waiting: bool,
    filter: String,
    requirement_filter: String,
    is_by_size: bool,
    is_in_requirements: bool,
    items: List,
    requirements: List,
    /// By item, for the rows near the cursor.
    labels: HashMap<u32, Label>,
    preview: TextView,
    previewed: Option<u32>,
    /// What the preview marks besides the filter: the requirement that led here.
    marked: Option<Query>,
    /// Where the preview has to scroll to, once its size is known.
    preview_start: Option<usize>,
    detail: Page,
    chart: chart::Chart,
}

impl Window {
    fn row(&self) -> Option<&Row> {
        self.shown.as_ref()?.holding.rows.get(self.items.selected()?)
    }

    fn standing(&self) -> Option<&Standing> {
        self.shown.as_ref()?.holding.requirements.get(self.requirements.selected()?)
    }

    fn query(&self) -> Option<Query> {
        self.marked.clone().or_else(|| Query::filter(&self.filter))
    }

    fn choose(&mut self, request: usize, shell: &mut Shell) {
        let count = self.shown.as_ref().map_or(0, |shown| shown.sizes.len());
        self.request = (request + 1 < count).then_some(request);
        self.look(true, shell);
    }

    /// Goes to the nearest request, or the nearest that begins a turn.
    fn step(&mut self, direction: Direction, by_turn: bool, shell: &mut Shell) {
        let Some(shown) = &self.shown else { return };
        let Some((from, _)) = shown.holding.request else { return };
        let is_a_stop = |index: &usize| !by_turn || shown.sizes[*index].turn.is_some();
        let (found, side) = match direction {
            Direction::Earlier => ((0..from).rfind(is_a_stop), "earlier"),
            Direction::Later => ((from + 1..shown.sizes.len()).find(is_a_stop), "later"),
        };
        match found {
            Some(request) => self.choose(request, shell),
            None if by_turn => shell.say(Role::Dim, format_args!("No {side} request begins a LoopX turn.")),
            None => shell.say(Role::Dim, format_args!("There is no {side} request.")),
        }
    }

    fn show_evidence(&mut self, shell: &mut Shell) {
        let Some(standing) = self.standing() else { return };
        let Some((item, _)) = standing.evidence else {
            return shell.say(Role::Dim, "No item up to this request has its text, so there is nothing to show.");
        };
        self.marked = opening::query_for(standing);
        (self.aim, self.previewed, self.is_in_requirements) = (Some(Aim::Item(item)), None, false);
        self.filter.clear();
        self.look(true, shell);
    }

    fn set_filter(&mut self, filter: String, shell: &mut Shell) {
        *self.filter_in_use() = filter;
        (self.marked, self.previewed) = (None, None);
        self.look(true, shell);
    }

    /// That of the list which has the keys.
    fn filter_in_use(&mut self) -> &mut String {
        if self.is_in_requirements { &mut self.requirement_filter } else { &mut self.filter }
    }
}

impl Screen for Window {
    type Action = Action;

    const TAB: Tab = Tab::Window;
    const BINDINGS: &[Binding<Action>] = &[
        bind(Action::Open, "open", "enter", "open", "On an item: open a packet as a tree, or text in the reader"),
        bind(
            Action::Evidence,
            "evidence",
            "enter",
            "evidence",
            "On a requirement: go to the item that shows its status",
        ),
        bind(Action::Requirements, "requirements", "tab", "requirements", "The requirements, and which are held"),
        bind(Action::Items, "items", "tab", "items", "Back to the items"),
        bind(Action::Request(Direction::Earlier), "earlier", "[", "earlier", "The request before; also h"),
        bind(Action::Request(Direction::Later), "later", "]", "later", "The request after; also l"),
        bind(Action::Follow, "follow", "F", "follow", "Go to the last request, and follow new ones"),
        bind(Action::Filter, "filter", "/", "search", "List only the items, or requirements, with some text"),
        bind(Action::Sizes, "sizes", "s", "sizes", "Sort by size, or by time again"),
        bind(Action::Record, "record", "o", "record", "Open the transcript's raw record"),
        bind(Action::Turn(Direction::Earlier), "earlier-turn", "{", "", "The start of the LoopX turn before"),
        bind(Action::Turn(Direction::Later), "later-turn", "}", "", "The start of the LoopX turn after"),
        bind(Action::Read, "read", "r", "", "Read the text full-screen"),
        bind(Action::Copy, "copy", "y", "", "Copy the text as it was sent"),
    ];

    fn offers(&self, action: Action) -> bool {
        let is_on_a_row = !self.is_in_requirements && self.row().is_some();
        let is_on_a_requirement = self.is_in_requirements && self.standing().is_some();
        match action {
            _ if self.shown.is_none() => false,
            Action::Open | Action::Record => is_on_a_row,
            Action::Evidence => is_on_a_requirement,
            Action::Read | Action::Copy => is_on_a_row || is_on_a_requirement,
            Action::Requirements | Action::Sizes => !self.is_in_requirements,
            Action::Items => self.is_in_requirements,
            Action::Follow => self.request.is_some(),
            Action::Request(_) | Action::Turn(_) | Action::Filter => true,
        }
    }

    fn why_not(&self, action: Action) -> &'static str {
        match action {
            _ if self.shown.is_none() => "no transcript is on show",
            Action::Follow => "the last request is already followed",
            Action::Sizes | Action::Record if self.is_in_requirements => "it acts on the items. Tab goes back to them",
            _ => "no row is selected",
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        match action {
            Action::Open | Action::Read | Action::Record | Action::Copy => self.open(action, shell),
            Action::Evidence => self.show_evidence(shell),
            Action::Requirements | Action::Items => self.is_in_requirements = !self.is_in_requirements,
            Action::Request(direction) => self.step(direction, false, shell),
            Action::Turn(direction) => self.step(direction, true, shell),
            Action::Follow => self.choose(usize::MAX - 1, shell),
            Action::Filter => shell.ask("/", self.filter_in_use(), |window: &mut Self, typed: Typed, shell| {
                window.set_filter(typed.into_text(), shell);
            }),
            Action::Sizes => {
                self.is_by_size = !self.is_by_size;
                self.aim = self.is_by_size.then_some(Aim::FirstRow);
                self.look(true, shell);
            }
        }
    }

    fn motion(&mut self, motion: Motion, shell: &mut Shell) -> bool {
        match motion {
            Motion::Left => self.step(Direction::Earlier, false, shell),
            Motion::Right => self.step(Direction::Later, false, shell),
            _ if self.is_in_requirements => {
                self.requirements.motion(motion);
                self.detail = Page::default();
            }
            _ => {
                self.items.motion(motion);
                self.marked = None;
                self.read_texts(shell);
            }
        }
        self.shown.is_some()
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        if let Some(request) = self.chart.request_at(mouse.at) {
            return match mouse.gesture {
                Gesture::Wheel(..0) => self.step(Direction::Earlier, false, shell),
                Gesture::Wheel(_) => self.step(Direction::Later, false, shell),
                _ => self.choose(request, shell),
            };
        }
        if self.items.mouse(mouse) {
            self.is_in_requirements = false;
            self.read_texts(shell);
        } else if self.requirements.mouse(mouse) {
            self.is_in_requirements = true;
        } else if self.is_in_requirements {
            self.detail.mouse(mouse);
            return;
        } else {
            self.preview.mouse(mouse);
            return;
        }
        if mouse.gesture == Gesture::DoubleClick {
            self.act(if self.is_in_requirements { Action::Evidence } else { Action::Open }, shell);
        }
    }

    fn back(&mut self, shell: &mut Shell) -> bool {
        if std::mem::take(&mut self.is_waiting) {
            return false;
        }
        if self.marked.take().is_some() {
            self.is_in_requirements = true;
        } else if !self.filter_in_use().is_empty() {
            self.set_filter(String::new(), shell);
        } else if self.is_in_requirements {
            self.is_in_requirements = false;
        } else {
            return false;
        }
        true
    }

    fn refresh(&mut self, shell: &mut Shell) {
        self.follow_selection(shell);
        self.update_requirements(shell);
    }

    fn holds_keys(&self) -> bool {
        self.is_waiting
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.draw_panes(canvas, area);
    }
}
