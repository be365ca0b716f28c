//! The Changes screen: what is new in one capture against another, and where a delta's bytes went.

mod bytes;
mod choose;
mod list;
mod subject;

use std::sync::Arc;

use ratatui::layout::Rect;

use crate::json::search::Query;
use crate::model::Response;
use crate::ui::canvas::Canvas;
use crate::ui::jobs::{Job, Slot};
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::overlay::Typed;
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};
use crate::ui::shell::Shell;
use crate::ui::theme::Role;
use bytes::BytesView;
use list::ChangeList;
use subject::{Direction, Subject};

const COMPARE: Slot = Slot::shown("Comparing");
const WEIGH: Slot = Slot::shown("Rebuilding");
const SKIP: Slot = Slot::shown("Looking for a change");
const FILTER: Slot = Slot::shown("Filtering");

#[derive(Clone, Copy)]
pub enum Action {
    Open,
    OpenOld,
    Fold,
    Bytes,
    Changes,
    Pane,
    Step(Direction),
    Skip(Direction),
    Choose,
    Swap,
    Filter,
    Copy,
}

/// What a job is making.
#[derive(Default)]
enum Loaded<T> {
    #[default]
    Nothing,
    Waiting,
    Ready(Box<T>),
    Failed(String),
}

impl<T> Loaded<T> {
    fn of(result: anyhow::Result<T>) -> Self {
        result.map_or_else(|error| Self::Failed(format!("{error:#}")), |ready| Self::Ready(Box::new(ready)))
    }
}

#[derive(Default)]
pub struct Changes {
    subject: Option<Subject>,
    list: Loaded<ChangeList>,
    bytes: Loaded<BytesView>,
    shows_bytes: bool,
    filter: String,
    /// Keys wait, or they would act on rows that are about to go.
    is_filtering: bool,
    /// The turn on show was its agent's latest, and no key has been pressed on it: a newer one replaces it.
    is_following: bool,
    followed_selection: u64,
}

impl Changes {
    fn load(&mut self, subject: Subject, shell: &mut Shell) {
        shell.cancel::<Self>(SKIP);
        shell.cancel::<Self>(FILTER);
        self.is_filtering = false;
        shell.cancel::<Self>(WEIGH);
        (self.list, self.bytes) = (Loaded::Waiting, Loaded::Nothing);
        self.subject = Some(subject.clone());
        shell.shared.attend_to(subject.responses());
        let query = Query::filter(&self.filter);
        let compare = move |job: &_| ChangeList::load(&subject, query, job);
        shell.spawn(COMPARE, compare, |changes: &mut Self, list, _| changes.list = Loaded::of(list));
        self.weigh(shell);
    }

    /// Starts on the bytes view, if that is on show and not there yet.
    fn weigh(&mut self, shell: &mut Shell) {
        if let (true, Loaded::Nothing, Some(subject)) = (self.shows_bytes, &self.bytes, self.subject.clone()) {
            self.bytes = Loaded::Waiting;
            let weigh = move |_: &_| BytesView::load(&subject);
            shell.spawn(WEIGH, weigh, |changes: &mut Self, view, _| changes.bytes = Loaded::of(view));
        }
    }

    fn set_filter(&mut self, filter: String, shell: &mut Shell) {
        self.filter = filter;
        let Loaded::Ready(list) = &self.list else { return };
        let (list, query) = (list.unfiltered(), Query::filter(&self.filter));
        let filter = move |job: &_| list.filtered(query, job);
        self.is_filtering = true;
        shell.spawn(FILTER, filter, |changes: &mut Self, list, _| {
            (changes.list, changes.is_filtering) = (Loaded::Ready(Box::new(list)), false);
        });
    }

    fn is_loading(&self) -> bool {
        matches!(self.list, Loaded::Waiting) || matches!(self.bytes, Loaded::Waiting)
    }

    fn step(&mut self, direction: Direction, shell: &mut Shell) {
        let from = self.subject.as_ref().and_then(|subject| subject.new.response());
        let (Some(from), Some(model)) = (from, shell.shared.model.clone()) else { return };
        match model.neighbour(from, direction).cloned() {
            Some(next) => self.load(Subject::turn(next, &model), shell),
            None if direction == Direction::Earlier => {
                shell.say(Role::Dim, "No earlier packet of this agent is left whole.")
            }
            None => shell.say(Role::Dim, "No later packet of this agent is left whole."),
        }
    }

    /// Passes over the turns that changed only ids, times and counters. It stops at one that cannot be compared.
    fn skip(&mut self, direction: Direction, shell: &mut Shell) {
        let from = self.subject.as_ref().and_then(|subject| subject.new.response()).cloned();
        let (Some(mut at), Some(model)) = (from, shell.shared.model.clone()) else { return };
        let search = move |job: &Job| {
            while !job.is_cancelled() {
                at = model.neighbour(&at, direction)?.clone();
                let turn = Subject::turn(at.clone(), &model);
                turn.old.as_ref()?;
                if !turn.pair().and_then(|pair| pair.compare()).is_ok_and(|news| !news.has_real_change()) {
                    return Some(turn);
                }
            }
            None
        };
        shell.spawn(SKIP, search, move |changes: &mut Self, found, shell| match found {
            Some(turn) => changes.load(turn, shell),
            None if direction == Direction::Earlier => shell.say(Role::Dim, "No earlier turn has a real change."),
            None => shell.say(Role::Dim, "No later turn has a real change."),
        });
    }

    fn list(&self) -> Option<&ChangeList> {
        if let (Loaded::Ready(list), false) = (&self.list, self.shows_bytes) { Some(list) } else { None }
    }

    fn pane(&mut self) -> Option<&mut dyn Pane> {
        match (self.shows_bytes, &mut self.list, &mut self.bytes) {
            (false, Loaded::Ready(list), _) => Some(&mut **list),
            (true, _, Loaded::Ready(bytes)) => Some(&mut **bytes),
            _ => None,
        }
    }

    fn draw_nothing(&self, canvas: &mut Canvas, area: Rect, title: &str) {
        let inner = canvas.panel(area, title, true);
        let how = "Press = to compare any two captures or JSON files.";
        let is_scanning = canvas.shared.model.as_ref().is_none_or(|model| model.progress.is_some());
        match (self.shows_bytes, &self.list, &self.bytes) {
            (true, _, Loaded::Failed(why)) => {
                canvas.empty(inner, "No bytes to show", [why, "", "Press b for the changes."])
            }
            (false, Loaded::Failed(why), _) => canvas.empty(inner, "Nothing to compare", [why, "", how]),
            (_, Loaded::Nothing, _) if !is_scanning => {
                canvas.empty(inner, "No packet is left whole here", ["Press 1 to see where ctxscope looked.", "", how]);
            }
            _ => canvas.empty(inner, "Reading…", [""; 0]),
        }
    }
}

/// What the list of changes and the bytes view both do.
trait Pane {
    fn act(&mut self, action: Action, shell: &mut Shell);
    fn motion(&mut self, motion: Motion) -> bool;
    /// Returns whether the mouse was on a row.
    fn mouse(&mut self, mouse: Mouse) -> bool;
    fn draw(&mut self, canvas: &mut Canvas, area: Rect, title: &str);
}

impl Screen for Changes {
    type Action = Action;

    const TAB: Tab = Tab::Changes;
    const BINDINGS: &[Binding<Action>] = &[
        bind(Action::Open, "open", "enter", "open", "Open the value in its capture"),
        bind(Action::Bytes, "bytes", "b", "bytes", "Where the delta's bytes went"),
        bind(Action::Changes, "changes", "b", "changes", "Back to the changes"),
        bind(Action::Step(Direction::Earlier), "earlier", "[", "earlier", "The turn before"),
        bind(Action::Step(Direction::Later), "later", "]", "later", "The turn after"),
        bind(
            Action::Skip(Direction::Earlier),
            "earlier-change",
            "{",
            "last change",
            "The last turn with a real change",
        ),
        bind(Action::Skip(Direction::Later), "later-change", "}", "", "The next turn with a real change"),
        bind(Action::Choose, "compare", "=", "compare", "Compare any two captures or files"),
        bind(Action::Pane, "pane", "tab", "pane", "Move to the other pane"),
        bind(Action::Filter, "filter", "/", "filter", "Filter the changes"),
        bind(Action::Copy, "copy", "y", "copy", "Copy the pointer, a value or the command"),
        bind(Action::OpenOld, "open-old", "O", "old", "Open the value as it was before"),
        bind(Action::Fold, "fold", "space", "", "Fold or unfold"),
        bind(Action::Swap, "swap", "X", "", "Swap the two sides"),
    ];

    fn offers(&self, action: Action) -> bool {
        let Some(subject) = &self.subject else { return matches!(action, Action::Choose) };
        let has_rows = self.list().is_some() || (self.shows_bytes && matches!(self.bytes, Loaded::Ready(_)));
        match action {
            Action::Open | Action::Fold | Action::Pane | Action::Copy => has_rows,
            Action::OpenOld | Action::Filter => self.list().is_some(),
            Action::Bytes => {
                !self.shows_bytes && (subject.is_delta() || self.list().is_some_and(ChangeList::is_of_delta))
            }
            Action::Changes => self.shows_bytes,
            Action::Step(_) | Action::Skip(_) => subject.new.response().is_some(),
            Action::Swap => subject.old.is_some(),
            Action::Choose => true,
        }
    }

    fn why_not(&self, action: Action) -> &'static str {
        match action {
            _ if self.subject.is_none() => "nothing is being compared",
            Action::Bytes | Action::Changes => "only a delta has bytes to account for",
            Action::Step(_) | Action::Skip(_) => "these files belong to no session",
            Action::Swap => "there is only one side",
            _ => "no list of changes is on show",
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        self.is_following = false;
        match action {
            Action::Bytes | Action::Changes => {
                self.shows_bytes = !self.shows_bytes;
                self.weigh(shell);
            }
            Action::Step(direction) => self.step(direction, shell),
            Action::Skip(direction) => self.skip(direction, shell),
            Action::Choose => choose::ask(None, shell),
            Action::Swap => {
                if let Some(Subject { old: Some(old), new }) = self.subject.clone() {
                    self.load(Subject { old: Some(new), new: old }, shell);
                }
            }
            Action::Filter => shell.ask("/", &self.filter, |changes: &mut Self, typed: Typed, shell| {
                changes.set_filter(typed.into_text(), shell);
            }),
            _ => {
                if let Some(pane) = self.pane() {
                    pane.act(action, shell);
                }
            }
        }
    }

    fn motion(&mut self, motion: Motion, _: &mut Shell) -> bool {
        self.is_following = false;
        self.pane().is_some_and(|pane| pane.motion(motion))
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        self.is_following = false;
        if self.pane().is_some_and(|pane| pane.mouse(mouse)) && mouse.gesture == Gesture::DoubleClick {
            self.act(Action::Open, shell);
        }
    }

    fn back(&mut self, shell: &mut Shell) -> bool {
        // Esc has cancelled that job.
        self.is_filtering = false;
        if self.is_loading() {
            shell.cancel::<Self>(COMPARE);
            shell.cancel::<Self>(WEIGH);
            (self.bytes, self.shows_bytes) = (Loaded::Nothing, false);
            if matches!(self.list, Loaded::Waiting) {
                self.list = Loaded::Failed("The comparison was cancelled.".into());
            }
        } else if self.shows_bytes {
            self.shows_bytes = false;
        } else if !self.filter.is_empty() {
            self.set_filter(String::new(), shell);
        } else {
            return false;
        }
        true
    }

    fn refresh(&mut self, shell: &mut Shell) {
        let Some(model) = shell.shared.model.clone() else { return };
        let is_first_look = self.subject.is_none() && model.progress.is_none();
        // It counts once for each visit to Sessions, and so never undoes a step made here.
        let selection = &shell.shared.selection;
        let is_new = std::mem::replace(&mut self.followed_selection, selection.serial) != selection.serial;
        let later =
            |response: &Arc<Response>| model.neighbour(response, Direction::Later).cloned().filter(|it| it.is_complete);
        let response = match self.subject.as_ref().and_then(|subject| subject.new.response()) {
            _ if is_new && selection.response.is_some() => selection.response.clone(),
            _ if is_first_look => subject::latest(&model),
            Some(shown) if self.is_following => std::iter::successors(later(shown), later).last(),
            _ => None,
        };
        if let Some(response) = &response {
            self.is_following = later(response).is_none();
        }
        let turn = response.map(|response| Subject::turn(response, &model));
        if let Some(turn) =
            turn.filter(|turn| self.subject.as_ref() != Some(turn) || matches!(self.list, Loaded::Failed(_)))
        {
            self.shows_bytes = false;
            self.load(turn, shell);
        } else if let Some(mut subject) = self.subject.clone() {
            shell.shared.attend_to(subject.responses());
            if subject.take_in_rewrites(&model) {
                self.load(subject, shell);
            }
        }
    }

    fn holds_keys(&self) -> bool {
        self.is_loading() || self.is_filtering
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let title = self.subject.as_ref().map_or_else(|| "Changes".to_owned(), Subject::title);
        match self.pane() {
            Some(pane) => pane.draw(canvas, area, &title),
            None => self.draw_nothing(canvas, area, &title),
        }
    }
}
