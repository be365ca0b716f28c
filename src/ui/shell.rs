//! What a screen can ask of the program around it.

use std::collections::VecDeque;
use std::fmt::Display;
use std::process::Command;
use std::sync::mpsc::Sender;

use super::app::App;
use super::event_loop::Message;
use super::jobs::{Callback, Job, Jobs, Slot};
use super::overlay::{Choice, Handler, Overlay, Typed};
use super::screen::{Screen, Tab};
use super::screens::capture::{Capture, Opening};
use super::screens::reader::{Reader, Reading};
use super::screens::sessions::Sessions;
use super::shared::SharedState;
use super::theme::{Role, Theme};
use crate::demo::Running;
use crate::text;

/// Something that needs the terminal itself.
pub(super) enum Request {
    Copy(String),
    /// Hands the terminal to a program, feeding it `input`. `guard` lives until it ends.
    Run {
        command: Box<Command>,
        input: Option<Vec<u8>>,
        pauses: bool,
        guard: Option<tempfile::TempPath>,
    },
    Suspend,
    Repaint,
    Quit,
}

pub struct Shell {
    pub shared: SharedState,
    pub(super) theme: Theme,
    pub(super) jobs: Jobs,
    pub(super) notice: Option<(Role, String)>,
    pub(super) overlay: Option<Overlay>,
    pub(super) later: VecDeque<Callback>,
    pub(super) requests: Vec<Request>,
}

impl Shell {
    /// Terminals drop or cut longer OSC 52 sequences without a word.
    pub const CLIPBOARD_LIMIT: usize = 740_000;

    pub(super) fn new(shared: SharedState, theme: Theme, sender: Sender<Message>) -> Self {
        Self {
            shared,
            theme,
            jobs: Jobs::new(sender),
            notice: None,
            overlay: None,
            later: VecDeque::new(),
            requests: Vec::new(),
        }
    }

    /// Runs `work` on another thread, then `done` here. A newer job in the slot replaces this one.
    pub fn spawn<S: Screen, T: Send + 'static>(
        &mut self,
        slot: Slot,
        work: impl FnOnce(&Job) -> T + Send + 'static,
        done: impl FnOnce(&mut S, T, &mut Shell) + Send + 'static,
    ) {
        let work = move |job: &Job| {
            let result = work(job);
            job.send(move |screen, shell| done(screen, result, shell));
        };
        self.jobs.start(S::TAB, slot, Box::new(work));
    }

    /// The same for work that can fail. A failure is shown in the footer, and `done` is not run.
    pub fn try_spawn<S: Screen, T: Send + 'static>(
        &mut self,
        slot: Slot,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
        done: impl FnOnce(&mut S, T, &mut Shell) + Send + 'static,
    ) {
        let finish = |screen: &mut S, outcome, shell: &mut Shell| match outcome {
            Ok(value) => done(screen, value, shell),
            Err(error) => shell.fail(error),
        };
        self.spawn(slot, |_| work(), finish);
    }

    /// Drops the result of the job in `slot`.
    pub fn cancel<S: Screen>(&mut self, slot: Slot) {
        self.jobs.cancel(S::TAB, slot);
    }

    /// Shows a line in the footer until the next key.
    pub fn say(&mut self, role: Role, message: impl Display) {
        self.notice = Some((role, message.to_string()));
    }

    pub fn fail(&mut self, error: impl Into<anyhow::Error>) {
        self.say(Role::Bad, format_args!("✗ {:#}", error.into()));
    }

    /// Shows another screen. Esc comes back.
    pub fn go(&mut self, tab: Tab) {
        self.later.push_back(Box::new(move |app| app.enter(tab)));
    }

    /// Leaves this machine's state for the demo's.
    pub fn start_demo(&mut self) {
        self.try_spawn(Slot::write("Writing the demo"), Running::start, |_: &mut Sessions, demo, shell| {
            shell.later.push_back(Box::new(|app| app.enter_demo(demo)));
        });
    }

    /// Has the screen in view catch up, as when the shared state has changed.
    pub fn refresh(&mut self) {
        self.later.push_back(Box::new(App::refresh));
    }

    /// Goes back to the screen before this one.
    pub fn leave(&mut self) {
        self.later.push_back(Box::new(App::leave));
    }

    /// Lets `prepare` set another screen up, then shows it.
    pub fn go_with<S: Screen>(&mut self, prepare: impl FnOnce(&mut S, &mut Shell) + Send + 'static) {
        self.later.push_back(Box::new(|app| app.with(prepare)));
        self.go(S::TAB);
    }

    /// Shows a file as a tree.
    pub fn open(&mut self, opening: Opening) {
        self.go_with(|capture: &mut Capture, shell| capture.open(opening, shell));
    }

    /// Shows a text full-screen.
    pub fn read(&mut self, reading: Reading) {
        self.go_with(|reader: &mut Reader, shell| reader.open(reading, shell));
    }

    /// Sends `content` to the clipboard through the terminal, which gives no answer.
    pub fn copy(&mut self, what: &str, content: String) {
        if content.len() > Self::CLIPBOARD_LIMIT {
            return self
                .say(Role::Warning, "! That is more than a terminal's clipboard takes. Save it to a file instead.");
        }
        self.say(Role::Good, format_args!("Sent {what} to the clipboard: {}", text::clip(&content, 400)));
        self.requests.push(Request::Copy(content));
    }

    /// Offers things to copy, each as its key, its name and its text.
    pub fn copy_menu(&mut self, items: Vec<(char, &'static str, String)>) {
        let choices =
            items.iter().map(|(key, name, content)| Choice::new(*name, text::fit(content, 200)).on(*key)).collect();
        let copy = move |app: &mut App, typed| {
            if let Typed::Chose(chosen) = typed {
                let (_, name, content) = &items[chosen];
                app.shell.copy(&format!("the {name}"), content.clone());
            }
        };
        self.overlay = Some(Overlay::menu("Copy", choices, Box::new(copy)));
    }

    /// Asks for a line of text in the footer. `answer` hears of every change, and of the end.
    pub fn ask<S: Screen>(
        &mut self,
        label: &str,
        text: &str,
        mut answer: impl FnMut(&mut S, Typed, &mut Shell) + 'static,
    ) {
        let handler = move |app: &mut App, typed| app.with(|screen, shell| answer(screen, typed, shell));
        self.overlay = Some(Overlay::prompt(label, text, Box::new(handler)));
    }

    /// Offers completions above the open prompt. Tab takes one.
    pub fn suggest(&mut self, completions: Vec<Choice>) {
        if let Some(overlay) = &mut self.overlay {
            overlay.suggest(completions);
        }
    }

    /// Asks for one of a few `choices`, each on a key of its own. Enter takes the first.
    pub fn menu<S: Screen>(
        &mut self,
        title: &str,
        choices: Vec<Choice>,
        chose: impl FnMut(&mut S, usize, &mut Shell) + 'static,
    ) {
        self.overlay = Some(Overlay::menu(title, choices, on_choice(chose)));
    }

    /// Asks for one of many `choices`, narrowed by typing.
    pub fn pick<S: Screen>(
        &mut self,
        title: &str,
        choices: Vec<Choice>,
        chose: impl FnMut(&mut S, usize, &mut Shell) + 'static,
    ) {
        self.overlay = Some(Overlay::picker(title, choices, 0, on_choice(chose)));
    }
}

fn on_choice<S: Screen>(mut chose: impl FnMut(&mut S, usize, &mut Shell) + 'static) -> Handler {
    Box::new(move |app, typed| {
        if let Typed::Chose(chosen) = typed {
            app.with(|screen, shell| chose(screen, chosen, shell));
        }
    })
}
