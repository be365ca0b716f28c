//! The actions that work on every screen, with the palette and the theme picker.

use anyhow::Context;

use super::app::App;
use super::help::Help;
use super::jobs::Slot;
use super::keys::{Binding, Motion, bind};
use super::overlay::{Choice, Overlay, Typed};
use super::screen::Tab;
use super::screens::reader::Reader;
use super::shell::Request;
use super::theme::{BUILT_IN, Role, Theme};

use crate::config::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Command {
    Move(Motion),
    Show(Tab),
    Back,
    Help,
    Palette,
    Theme,
    Repaint,
    Suspend,
    Quit,
}

use Command::{Move, Show};

pub(super) const COMMANDS: &[Binding<Command>] = &[
    bind(Move(Motion::Down), "down", "j down", "", "Down"),
    bind(Move(Motion::Up), "up", "k up", "", "Up"),
    bind(Move(Motion::Left), "left", "h left", "", "Fold, or go out"),
    bind(Move(Motion::Right), "right", "l right", "", "Unfold, or go in"),
    bind(Move(Motion::HalfPageDown), "half-page-down", "ctrl-d", "", "Half a page down"),
    bind(Move(Motion::HalfPageUp), "half-page-up", "ctrl-u", "", "Half a page up"),
    bind(Move(Motion::PageDown), "page-down", "pagedown ctrl-f", "", "A page down"),
    bind(Move(Motion::PageUp), "page-up", "pageup ctrl-b", "", "A page up"),
    bind(Move(Motion::First), "first", "g home", "", "First row"),
    bind(Move(Motion::Last), "last", "G end", "", "Last row"),
    bind(Show(Tab::Sessions), "sessions", "1", "", "Sessions: what each session got"),
    bind(Show(Tab::Capture), "capture", "2", "", "Capture: a file as a tree"),
    bind(Show(Tab::Changes), "changes", "3", "", "Changes: since the last turn"),
    bind(Show(Tab::Doctor), "doctor", "4", "", "Doctor: what is wrong, and its fix"),
    bind(Show(Tab::Live), "live", "5", "", "Live: what is happening now"),
    bind(Show(Tab::Preference), "preference", "6", "", "Preference: delivery on or off"),
    bind(Show(Tab::Sources), "sources", "7", "", "Sources: stores and manifests"),
    bind(Show(Tab::Window), "window", "8", "", "Window: what the model holds"),
    bind(Command::Back, "back", "esc", "", "Go back, or cancel"),
    bind(Command::Palette, "palette", ":", "commands", "Find a command by name"),
    bind(Command::Help, "help", "? f1", "help", "Help: the keys, words and marks of this screen"),
    bind(Command::Theme, "theme", "T", "", "Choose a theme"),
    bind(Command::Repaint, "repaint", "ctrl-l", "", "Repaint the screen"),
    bind(Command::Suspend, "suspend", "ctrl-z", "", "Suspend to the shell"),
    bind(Command::Quit, "quit", "q ctrl-c", "", "Quit"),
];

impl App {
    pub(super) fn command(&mut self, command: Command) {
        match command {
            Move(motion) => match (self.screens[self.tab as usize].motion(motion, &mut self.shell), motion) {
                (false, Motion::Left) => self.shell.say(Role::Dim, "There is nothing here to fold or to step out of."),
                (false, Motion::Right) => self.shell.say(Role::Dim, "There is nothing here to unfold or to step into."),
                _ => {}
            },
            Show(tab) => self.enter(tab),
            Command::Back => self.back(),
            Command::Help => self.help = Some(Help::default()),
            Command::Palette => self.open_palette(),
            Command::Theme => self.open_theme_picker(),
            Command::Repaint => self.shell.requests.push(Request::Repaint),
            Command::Suspend if crate::fs::process::has_job_control() => self.shell.requests.push(Request::Suspend),
            Command::Suspend => self.shell.say(Role::Dim, "No shell is waiting here to resume ctxscope."),
            // As in a pager, q leaves the text being read, not the program.
            Command::Quit if self.tab == Tab::Reader => self.leave(),
            Command::Quit => self.shell.requests.push(Request::Quit),
        }
    }

    fn open_palette(&mut self) {
        let own: Vec<_> = self.offered().collect();
        let shared: Vec<_> =
            (0..COMMANDS.len()).filter(|&row| !matches!(COMMANDS[row].action, Move(_) | Command::Palette)).collect();
        let rows = own
            .iter()
            .map(|&row| &self.keymap().rows[row])
            .chain(shared.iter().map(|&row| &self.shared_keys.rows[row]));
        let choices = rows
            .map(|row| Choice::new(row.help, row.keys.first().map(ToString::to_string).unwrap_or_default()))
            .collect();
        let run = move |app: &mut App, typed| match typed {
            Typed::Chose(chosen) if chosen < own.len() => app.act(own[chosen]),
            Typed::Chose(chosen) => app.command(COMMANDS[shared[chosen - own.len()]].action),
            _ => {}
        };
        self.shell.overlay = Some(Overlay::picker("Commands", choices, 0, Box::new(run)));
    }

    fn open_theme_picker(&mut self) {
        let describe = |source: &str| source.lines().next().unwrap_or_default().trim_start_matches("# ").to_owned();
        let choices = BUILT_IN.iter().map(|(name, source)| Choice::new(*name, describe(source))).collect();
        let before = self.shell.theme.clone();
        let current = BUILT_IN.iter().position(|(name, _)| *name == before.name).unwrap_or(0);
        let preview = move |app: &mut App, typed| {
            let (Typed::Highlighted(chosen) | Typed::Chose(chosen)) = typed else {
                return app.shell.theme = before.clone();
            };
            match Theme::load(BUILT_IN[chosen].0, &app.settings.colors) {
                Ok(theme) => app.shell.theme = theme,
                Err(error) => app.shell.fail(error),
            }
            if typed.is_final() {
                app.keep_theme();
            }
        };
        self.shell.overlay = Some(Overlay::picker("Theme", choices, current, Box::new(preview)));
    }

    fn keep_theme(&mut self) {
        let name = self.shell.theme.name.clone();
        let save = move || Settings::save_theme(&name).context("the theme is set, but not saved");
        self.shell.try_spawn(Slot::write("Saving the theme"), save, |_: &mut Reader, path, shell| {
            shell.say(Role::Good, format!("✓ Theme saved in {}", shell.shared.places.home.abbreviate(&path)));
        });
    }
}
