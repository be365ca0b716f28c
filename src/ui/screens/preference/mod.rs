//! The Preference screen: what is saved, what it means, and one confirmation to change it.

mod flow;
mod observed;
mod panes;
mod switches;

use std::path::PathBuf;

use ratatui::layout::Rect;

use crate::loopx::preference::{Change, Editor, Entry, Error, Overview, Probe, Referee, RequestedValue, Switch};
use crate::loopx::root::Places;
use crate::ui::canvas::Canvas;
use crate::ui::jobs::Slot;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};
use crate::ui::screens::capture::Opening;
use crate::ui::shell::Shell;
use crate::ui::widgets::{List, Page};
use crate::view::before_after::BeforeAndAfter;
use flow::Flow;
use switches::SwitchRow;

const READ: Slot = Slot::quiet("store");
const PROBE: Slot = Slot::quiet("probe");

#[derive(Clone, Copy)]
pub enum Action {
    Apply,
    Close,
    Flip,
    RollBack,
    Undo,
    On,
    Off,
    Remove,
    OtherPane,
    View,
    Copy,
    Reload,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Pane {
    #[default]
    Switches,
    History,
}

/// A read under way is left to finish, or a busy machine would cancel each one with the next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Read {
    #[default]
    Idle,
    Running,
    Outdated,
}

/// A root's preference, as last read from disk.
struct Loaded {
    editor: Editor,
    overview: Overview,
    /// Newest first.
    history: Vec<Entry>,
}

#[derive(Default)]
pub struct Preference {
    /// `None` until the first read ends; an error if there is no root.
    loaded: Option<Result<Loaded, Error>>,
    read: Read,
    /// Kept across reads, so that LoopX is asked once.
    referee: Option<Referee>,
    switches: Vec<SwitchRow>,
    switch_list: List,
    history_list: List,
    pane: Pane,
    /// The change under way, which takes the whole screen.
    flow: Option<Flow>,
    /// A change to preview as soon as the store has been read.
    proposed: Option<Change>,
    page: Page,
    effect: Option<BeforeAndAfter>,
    /// Which examination of the model `effect` is from.
    examination: Option<u64>,
}

impl Loaded {
    fn read(places: &Places, referee: Referee, unchecked: bool) -> Result<Self, Error> {
        let editor = Editor::new(places, referee)?.unchecked(unchecked);
        let mut history = editor.store.history()?;
        history.reverse();
        Ok(Self { overview: Overview::of(&editor.store), history, editor })
    }

    /// `None` while LoopX is being asked.
    fn probe(&self) -> Option<&Probe> {
        self.editor.referee.known()
    }

    fn is_editable(&self) -> bool {
        self.editor.read_only.is_none() && self.overview.configuration.is_some()
    }

    /// Why nothing can be set, once LoopX has answered.
    fn obstacle(&self) -> Option<Error> {
        self.probe().and_then(|_| self.editor.obstacle(self.overview.configuration.as_ref()?))
    }
}

impl Preference {
    fn loaded(&self) -> Option<&Loaded> {
        self.loaded.as_ref()?.as_ref().ok()
    }

    /// Previews a change that another screen suggests, unless one is being written.
    pub fn propose(&mut self, change: Option<Change>, shell: &mut Shell) {
        let Some(change) = change else { return };
        self.abandon(shell);
        if self.loaded.is_none() {
            self.proposed = Some(change);
        } else if self.flow.is_none() {
            self.preview(change, false, shell);
        }
    }

    fn show(&mut self, loaded: Result<Loaded, Error>, shell: &mut Shell) {
        if let (Ok(loaded), None) = (&loaded, &self.referee) {
            let referee = self.referee.insert(loaded.editor.referee.clone()).clone();
            shell.spawn(PROBE, move |_| referee.probe().support(), |screen: &mut Self, _, _| screen.lay_out());
        }
        self.loaded = Some(loaded);
        self.lay_out();
        let proposed = self.proposed.take();
        self.propose(proposed, shell);
        if std::mem::take(&mut self.read) == Read::Outdated {
            self.refresh(shell);
        }
    }

    fn lay_out(&mut self) {
        let Some(Ok(loaded)) = &self.loaded else { return };
        self.switches = SwitchRow::all(&loaded.overview.saved, loaded.probe().map(Probe::support));
        self.switch_list.set_len(self.switches.len());
        self.history_list.set_len(loaded.history.len());
    }

    /// The pane that has the keys. An empty one passes them on.
    fn pane(&self) -> Pane {
        match (self.switch_list.selected(), self.history_list.selected()) {
            (None, _) => Pane::History,
            (_, None) => Pane::Switches,
            _ => self.pane,
        }
    }

    fn selected_entry(&self) -> Option<&Entry> {
        if self.pane() == Pane::History { self.loaded()?.history.get(self.history_list.selected()?) } else { None }
    }

    /// The change that `action` asks for, if it can be asked for now.
    fn change(&self, action: Action) -> Option<Change> {
        let loaded = self.loaded().filter(|loaded| loaded.is_editable())?;
        let can_set = || loaded.obstacle().is_none();
        match (action, &self.flow) {
            (Action::Undo, Some(flow)) => flow.transaction().cloned().map(Change::Rollback),
            (_, Some(flow)) if !flow.is_over() => None,
            (Action::On, _) if can_set() => Some(Change::Set(RequestedValue::of(Switch::On))),
            (Action::Off, _) if can_set() => Some(Change::Set(RequestedValue::of(Switch::Off))),
            (_, Some(_)) => None,
            (Action::Flip, _) if can_set() && self.pane() == Pane::Switches => {
                Some(Change::Set(self.switches.get(self.switch_list.selected()?)?.flipped))
            }
            (Action::Remove, _) => loaded.overview.saved.is_entry().then_some(Change::Remove),
            (Action::RollBack, _) => {
                let entry = self.selected_entry().filter(|entry| entry.rollback.is_some())?;
                entry.transaction_id.clone().map(Change::Rollback)
            }
            _ => None,
        }
    }

    /// The selected receipt, else the store if there is one.
    fn file(&self) -> Option<PathBuf> {
        let loaded = self.loaded()?;
        let is_stored = loaded.overview.configuration.as_ref().is_none_or(|stored| stored.root().is_some());
        self.selected_entry().map(|entry| entry.path.clone()).or_else(|| is_stored.then(|| loaded.editor.store.path()))
    }

    fn copy(&self, shell: &mut Shell) {
        let Some(loaded) = self.loaded() else { return };
        let items = [
            ('c', "command", self.flow.as_ref().and_then(|flow| flow.command(&loaded.editor))),
            ('t', "transaction id", self.selected_entry().and_then(|it| Some(it.transaction_id.as_ref()?.to_string()))),
            ('r', "revision", loaded.overview.revision().map(|revision| revision.to_string())),
            ('p', "path", Some(loaded.editor.store.path().display().to_string())),
        ];
        shell.copy_menu(items.into_iter().filter_map(|(key, name, text)| Some((key, name, text?))).collect());
    }
}

impl Screen for Preference {
    type Action = Action;

    const TAB: Tab = Tab::Preference;
    const BINDINGS: &[Binding<Action>] = &[
        bind(Action::Apply, "apply", "a", "apply", "Apply the previewed change"),
        bind(Action::Close, "close", "enter", "close", "Back to the saved value"),
        bind(Action::Flip, "flip", "enter space", "flip", "Preview flipping the switch"),
        bind(Action::RollBack, "roll-back", "enter", "roll back", "Preview rolling the change back"),
        bind(Action::Undo, "undo", "U", "undo", "Preview undoing what was just applied"),
        bind(Action::On, "on", "+", "on", "Preview turning everything on"),
        bind(Action::Off, "off", "-", "off", "Preview turning everything off"),
        bind(Action::Remove, "remove", "x", "remove", "Preview removing the entry"),
        bind(Action::OtherPane, "other-pane", "tab", "pane", "Switches or history"),
        bind(Action::View, "view", "o", "view", "Open the store, or the receipt"),
        bind(Action::Copy, "copy", "y", "copy", "Copy the command, id or revision"),
        bind(Action::Reload, "reload", "ctrl-r", "", "Read the store and ask LoopX again"),
    ];

    fn offers(&self, action: Action) -> bool {
        match (action, &self.flow) {
            (Action::Apply, flow) => flow.as_ref().is_some_and(Flow::awaits_consent),
            (Action::Close, flow) => flow.as_ref().is_some_and(Flow::is_over),
            (Action::Copy, _) => self.loaded().is_some(),
            (Action::OtherPane, None) => self.switch_list.selected().and(self.history_list.selected()).is_some(),
            (Action::View, None) => self.file().is_some(),
            (Action::Reload, None) => true,
            _ => self.change(action).is_some(),
        }
    }

    fn why_not(&self, action: Action) -> &'static str {
        match action {
            Action::Apply => "no change is being previewed",
            Action::Undo => "nothing was just applied. Enter on a row of the history rolls it back",
            _ if self.flow.is_some() => "finish the change first, or leave it with Esc",
            Action::OtherPane => "there is only one list",
            Action::View | Action::Copy => "nothing is saved",
            _ if !self.loaded().is_some_and(Loaded::is_editable) => "the preference cannot be written here",
            Action::Remove => "no entry is saved",
            _ if self.pane() == Pane::History => "this change cannot be rolled back",
            _ => "this LoopX would reject the entry, or could not be asked",
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        match action {
            Action::Apply => self.apply(shell),
            Action::Close => self.flow = None,
            Action::OtherPane if self.pane == Pane::History => self.pane = Pane::Switches,
            Action::OtherPane => self.pane = Pane::History,
            Action::View => {
                if let Some(path) = self.file() {
                    shell.open(Opening::file(path));
                }
            }
            Action::Copy => self.copy(shell),
            Action::Reload => {
                (self.referee, self.read) = (None, Read::Idle);
                self.refresh(shell);
            }
            _ => {
                if let Some(change) = self.change(action) {
                    self.preview(change, false, shell);
                }
            }
        }
    }

    fn motion(&mut self, motion: Motion, _: &mut Shell) -> bool {
        if self.flow.is_some() {
            return self.page.motion(motion);
        }
        let has_moved = match self.pane() {
            Pane::Switches => self.switch_list.motion(motion),
            Pane::History => self.history_list.motion(motion),
        };
        match motion {
            Motion::Down if !has_moved => self.pane = Pane::History,
            Motion::Up if !has_moved => self.pane = Pane::Switches,
            _ => {}
        }
        has_moved
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        if self.flow.is_some() {
            self.page.mouse(mouse);
            return;
        }
        let action;
        (self.pane, action) = if self.switch_list.mouse(mouse) {
            (Pane::Switches, Action::Flip)
        } else if self.history_list.mouse(mouse) {
            (Pane::History, Action::RollBack)
        } else {
            return;
        };
        if mouse.gesture == Gesture::DoubleClick {
            self.act(action, shell);
        }
    }

    fn back(&mut self, shell: &mut Shell) -> bool {
        self.abandon(shell)
    }

    fn refresh(&mut self, shell: &mut Shell) {
        let examination = Some(shell.shared.examinations);
        if let Some(model) = shell.shared.model.clone().filter(|_| self.examination != examination) {
            let compare = move |_: &_| BeforeAndAfter::of(&model, jiff::Timestamp::now());
            shell.spawn(Slot::quiet("compare"), compare, move |screen: &mut Self, effect, _| {
                (screen.effect, screen.examination) = (effect, examination);
            });
        }
        if self.read != Read::Idle {
            self.read = Read::Outdated;
            return;
        }
        self.read = Read::Running;
        let shared = &shell.shared;
        let known = if shared.is_demo() { shared.referee.clone() } else { self.referee.clone() };
        let (places, named, unchecked) = (shared.places.clone(), shared.loopx.clone(), shared.unchecked);
        let referee = move |home: &_| known.unwrap_or_else(|| Referee::for_home(named.as_deref(), home));
        shell.spawn(READ, move |_| Loaded::read(&places, referee(&places.home), unchecked), Self::show);
    }

    fn holds_keys(&self) -> bool {
        self.loaded.is_none()
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        match (&self.loaded, &self.flow) {
            (Some(Ok(loaded)), Some(flow)) => flow.draw(canvas, area, &mut self.page, loaded),
            (Some(Ok(_)), None) => self.draw_panes(canvas, area),
            (Some(Err(error)), _) => {
                let inner = canvas.panel(area, "Preference", true);
                canvas.empty(inner, "No preference to show", [error.sentence()]);
            }
            (None, _) => drop(canvas.panel(area, "Preference", true)),
        }
    }
}
