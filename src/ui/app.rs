//! All of the UI's state, and the routing of input to the part it is meant for.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use crossterm::event::{Event, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use itertools::Itertools;
use ratatui::layout::{Position, Rect};

use super::commands::{COMMANDS, Command};
use super::event_loop::Message;
use super::help::Help;
use super::jobs::Callback;
use super::keys::{Key, Keymap};
use super::overlay::Typed;
use super::screen::{AnyScreen, Erased, Gesture, Mouse, Screen, Tab};
use super::screens;
use super::shared::{Launch, SharedState, Start};
use super::shell::Shell;
use super::theme::{Role, Theme};

use crate::config::Settings;

const DOUBLE_CLICK: Duration = Duration::from_millis(400);
/// How long Esc and quit wait their turn behind a screen that is loading.
const PATIENCE: Duration = Duration::from_millis(300);
const WHEEL_ROWS: isize = 3;

pub struct App {
    pub(super) shell: Shell,
    /// In the order of [`Tab`], as are `keymaps`.
    pub(super) screens: Vec<Box<dyn AnyScreen>>,
    pub(super) keymaps: Vec<Keymap>,
    pub(super) shared_keys: Keymap,
    pub(super) settings: Settings,
    pub(super) tab: Tab,
    /// The screens that Esc goes back to, latest last.
    pub(super) trail: Vec<Tab>,
    pub(super) help: Option<Help>,
    /// Where the last frame drew tabs and footer hints, and the key that each stands for.
    pub(super) buttons: Vec<(Rect, Key)>,
    held: VecDeque<Event>,
    held_since: Instant,
    last_click: Option<(Instant, Position)>,
}

impl App {
    pub(super) fn new(launch: Launch, sender: Sender<Message>) -> anyhow::Result<Self> {
        let settings = launch.settings.clone();
        let saved_theme = if crate::config::wants_colour() { settings.theme.as_deref() } else { None };
        let theme =
            Theme::load(launch.theme.as_deref().or(saved_theme).unwrap_or(Theme::default_name()), &settings.colors)?;
        let screens = screens::all();
        let (shared, start) = SharedState::new(launch, sender.clone());
        let mut app = Self {
            shell: Shell::new(shared, theme, sender),
            keymaps: screens.iter().map(|screen| screen.keymap()).collect(),
            screens,
            shared_keys: Keymap::new("everywhere", COMMANDS),
            settings,
            tab: Tab::Sessions,
            trail: Vec::new(),
            help: None,
            buttons: Vec::new(),
            held: VecDeque::new(),
            held_since: Instant::now(),
            last_click: None,
        };
        app.patch_keys()?;
        match start {
            Start::File(opening) => {
                app.shell.shared.named_file = opening.regular_file().map(Into::into);
                app.shell.open(*opening);
            }
            Start::Demo(demo) => app.enter_demo(*demo),
            Start::Sessions => app.show(Tab::Sessions),
        }
        app.settle();
        app.trail.clear();
        Ok(app)
    }

    fn patch_keys(&mut self) -> anyhow::Result<()> {
        let mut keymaps = self.keymaps.iter_mut().chain([&mut self.shared_keys]).collect_vec();
        for (scope, changes) in &self.settings.keys {
            let Some(found) = keymaps.iter().position(|keymap| keymap.scope == *scope) else {
                bail!(
                    "the settings have [keys.{scope}], but the tables are {}",
                    keymaps.iter().map(|keymap| &keymap.scope).join(", ")
                );
            };
            keymaps[found].patch(changes).with_context(|| format!("[keys.{scope}] in the settings"))?;
        }
        Ok(())
    }

    /// Lends out one screen together with the shell.
    pub(super) fn with<S: Screen>(&mut self, work: impl FnOnce(&mut S, &mut Shell)) {
        let screen: &mut dyn Any = self.screens[S::TAB as usize].as_mut();
        if let Some(Erased(screen)) = screen.downcast_mut() {
            work(screen, &mut self.shell);
        }
    }

    pub(super) fn keymap(&self) -> &Keymap {
        &self.keymaps[self.tab as usize]
    }

    /// The rows of the current screen's key table that apply now.
    pub(super) fn offered(&self) -> impl Iterator<Item = usize> {
        (0..self.keymap().rows.len()).filter(|&row| self.screens[self.tab as usize].offers(row))
    }

    pub(super) fn act(&mut self, row: usize) {
        let screen = &mut self.screens[self.tab as usize];
        if screen.offers(row) {
            screen.act(row, &mut self.shell);
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.shell.jobs.is_busy(self.tab) || !self.held.is_empty()
    }

    /// Shows `tab`, remembering the way back.
    pub(super) fn enter(&mut self, tab: Tab) {
        if tab != self.tab {
            self.trail.retain(|&earlier| earlier != self.tab && earlier != tab);
            if self.tab != Tab::Reader {
                self.trail.push(self.tab);
            }
        }
        self.show(tab);
    }

    fn show(&mut self, tab: Tab) {
        self.tab = tab;
        if !matches!(tab, Tab::Capture | Tab::Reader) {
            self.shell.shared.watch();
        }
        self.refresh();
    }

    pub(super) fn refresh(&mut self) {
        self.screens[self.tab as usize].refresh(&mut self.shell);
    }

    pub(super) fn back(&mut self) {
        let was_cancelled = self.shell.jobs.cancel_shown(self.tab);
        let screen = &mut self.screens[self.tab as usize];
        if was_cancelled {
            self.shell.say(Role::Dim, "Cancelled");
        }
        // A screen that was waiting for the cancelled job has to hear of it.
        if (!was_cancelled || screen.holds_keys()) && !screen.back(&mut self.shell) {
            self.leave();
        }
    }

    pub(super) fn leave(&mut self) {
        if let Some(tab) = self.trail.pop() {
            self.show(tab);
        }
    }

    pub(super) fn call(&mut self, callback: Callback) {
        callback(self);
        self.settle();
    }

    pub(super) fn input(&mut self, event: Event) {
        if self.held.is_empty() {
            self.held_since = Instant::now();
        }
        match event {
            Event::Resize(..) => {}
            // Terminals send the line ends of a paste as carriage returns.
            Event::Paste(text) => self.held.push_back(Event::Paste(text.replace("\r\n", "\n").replace('\r', "\n"))),
            _ => self.held.push_back(event),
        }
        self.settle();
    }

    /// The waiting key that gives up on a slow screen. A `q` behind other keys may be part of a word.
    fn interruption(&self) -> Option<usize> {
        let interrupts = |(place, event): (usize, &Event)| {
            let Event::Key(key) = event else { return false };
            let command = self.shared_keys.rows_for((*key).into()).next().map(|row| COMMANDS[row].action);
            let is_letter = key.code.as_char().is_some() && key.modifiers.is_empty();
            matches!(command, Some(Command::Back | Command::Quit | Command::Suspend)) && (place == 0 || !is_letter)
        };
        if self.held_since.elapsed() < PATIENCE { None } else { self.held.iter().enumerate().position(interrupts) }
    }

    /// The Window screen reads a named file by itself, so its key need not wait for the tree of that file.
    fn is_next_key_free(&self) -> bool {
        let Some(Event::Key(key)) = self.held.front() else { return false };
        let is_for_window = |row: usize| matches!(COMMANDS[row].action, Command::Show(Tab::Window));
        self.shell.shared.named_file.is_some() && self.shared_keys.rows_for((*key).into()).any(is_for_window)
    }

    /// Whether keys were typed ahead, and will act once their screen is ready.
    pub(super) fn has_waiting_keys(&self) -> bool {
        !self.held.is_empty()
    }

    fn holds_keys(&self) -> bool {
        self.shell.overlay.is_none() && self.screens[self.tab as usize].holds_keys()
    }

    /// Runs what screens have asked for, then the keys that no longer have to wait.
    pub(super) fn settle(&mut self) {
        loop {
            if let Some(callback) = self.shell.later.pop_front() {
                callback(self);
                continue;
            }
            let next = if self.holds_keys() && !self.is_next_key_free() { self.interruption() } else { Some(0) };
            // The keys before an interruption were meant for what it gives up on.
            let Some(event) =
                next.filter(|&next| next < self.held.len()).and_then(|next| self.held.drain(..=next).next_back())
            else {
                return;
            };
            self.dispatch(event);
        }
    }

    fn dispatch(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key),
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::Paste(text) => match &mut self.shell.overlay {
                Some(overlay) => {
                    let typed = overlay.paste(&text);
                    self.answer(typed);
                }
                None => self.shell.open(screens::capture::Opening::pasted(text)),
            },
            _ => {}
        }
    }

    fn key(&mut self, event: KeyEvent) {
        self.shell.notice = None;
        match &mut self.shell.overlay {
            Some(overlay) => {
                let typed = overlay.key(event);
                self.answer(typed);
            }
            None => self.press(event.into()),
        }
    }

    fn press(&mut self, key: Key) {
        let shared = self.shared_keys.rows_for(key).next().map(|row| COMMANDS[row].action);
        let own = self.keymap().rows_for(key).find(|&row| self.screens[self.tab as usize].offers(row));
        match (&mut self.help, own, shared) {
            (Some(help), _, Some(Command::Move(motion))) => _ = help.page.motion(motion),
            (Some(help), _, Some(Command::Help)) => help.turn_page(),
            (Some(_), ..) => self.help = None,
            (_, Some(row), _) => self.act(row),
            (_, _, Some(command)) => self.command(command),
            _ => self.say_why_not(key),
        }
    }

    fn say_why_not(&mut self, key: Key) {
        let row = self.keymap().rows_for(key).next();
        let reason = match (row, self.key_for(Command::Help)) {
            (Some(row), _) => format!("{key} does nothing now: {}.", self.screens[self.tab as usize].why_not(row)),
            (None, Some(help)) => format!("{key} does nothing on this screen. {help} lists the keys."),
            (None, None) => format!("{key} does nothing on this screen."),
        };
        self.shell.say(Role::Dim, reason);
    }

    /// Tells whoever asked the open question what was typed.
    fn answer(&mut self, typed: Option<Typed>) {
        let Some(typed) = typed else { return };
        let Some(mut handler) = self.shell.overlay.as_mut().and_then(|overlay| overlay.handler.take()) else { return };
        if typed.is_final() {
            self.shell.overlay = None;
        }
        handler(self, typed);
        if let Some(overlay) = &mut self.shell.overlay {
            overlay.handler.get_or_insert(handler);
        }
    }

    fn mouse(&mut self, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        let gesture = match event.kind {
            MouseEventKind::ScrollUp => Gesture::Wheel(-WHEEL_ROWS),
            MouseEventKind::ScrollDown => Gesture::Wheel(WHEEL_ROWS),
            MouseEventKind::Down(MouseButton::Left) => self.click(at),
            _ => return,
        };
        let mouse = Mouse { gesture, at };
        let is_wheel = matches!(gesture, Gesture::Wheel(_));
        let button = self.buttons.iter().find(|(area, _)| area.contains(at) && !is_wheel).map(|&(_, key)| key);
        self.shell.notice = None;
        match (&mut self.shell.overlay, &mut self.help, button) {
            (Some(overlay), ..) => {
                let typed = overlay.mouse(mouse);
                self.answer(typed);
            }
            (_, Some(help), _) if is_wheel => drop(help.page.mouse(mouse)),
            (_, Some(_), _) => self.help = None,
            (.., Some(key)) => self.press(key),
            _ => self.screens[self.tab as usize].mouse(mouse, &mut self.shell),
        }
    }

    fn click(&mut self, at: Position) -> Gesture {
        if self.last_click.take().is_some_and(|(when, place)| place == at && when.elapsed() < DOUBLE_CLICK) {
            return Gesture::DoubleClick;
        }
        self.last_click = Some((Instant::now(), at));
        Gesture::Click
    }
}
