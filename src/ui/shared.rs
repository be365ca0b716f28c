//! What every screen can see: where we look, and the latest of what was found there.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use itertools::Itertools;
use jiff::Timestamp;

use super::app::App;
use super::event_loop::Message;
use super::screen::Tab;
use super::screens::capture::Opening;
use super::screens::live::Live;
use super::theme::Role;
use crate::config::Settings;
use crate::demo::{DemoHome, Running};
use crate::diagnose::{self, Examination, Finding, Item, Why};
use crate::history::History;
use crate::live::{Notice, Purpose, Status, Watcher};
use crate::loopx::preference::Referee;
use crate::loopx::root::{Places, Root};
use crate::model::{Model, Response, SessionKey};
use crate::scan::Scanner;

/// What the UI shows first.
pub enum Start {
    Sessions,
    File(Box<Opening>),
    Demo(Box<Running>),
}

/// What the command line says to the UI.
pub struct Launch {
    pub start: Start,
    pub places: Places,
    pub history: History,
    /// The LoopX that Doctor asks. `None` for another machine's home.
    pub referee: Option<Referee>,
    pub settings: Settings,
    pub theme: Option<String>,
    pub loopx: Option<PathBuf>,
    pub unchecked: bool,
    pub must_poll: bool,
}

/// What is under the Sessions screen's cursor. Other screens open on it.
#[derive(Clone, Default)]
pub struct Selection {
    /// `None` for responses that no session is known or likely to own.
    pub session: Option<SessionKey>,
    /// `None` in a session that has no response.
    pub response: Option<Arc<Response>>,
    /// Grows whenever the selection is set. A screen that keeps the last it saw follows each selection once.
    pub serial: u64,
}

impl Selection {
    pub fn set(&mut self, session: Option<SessionKey>, response: Option<Arc<Response>>) {
        *self = Self { session, response, serial: self.serial + 1 };
    }
}

pub struct SharedState {
    pub places: Places,
    pub history: History,
    pub referee: Option<Referee>,
    /// `--loopx`.
    pub loopx: Option<PathBuf>,
    /// `--unchecked`.
    pub unchecked: bool,
    /// `None` until the first rows have been read.
    pub model: Option<Arc<Model>>,
    /// Of that model, what stands first. Empty until it is whole.
    pub findings: Vec<Finding>,
    pub checklist: Vec<Item>,
    /// Counts the changes of the findings, which may change while the model does not.
    pub examinations: u64,
    pub selection: Selection,
    /// The file named on the command line, until Window has looked whether it is a transcript.
    pub named_file: Option<Arc<Path>>,
    /// `None` until the watches are set.
    pub live: Option<Status>,
    standing_problems: usize,
    must_poll: bool,
    watcher: Option<Watcher>,
    /// After the watcher, so that its home is removed last.
    demo: Option<Running>,
    sender: Sender<Message>,
}

impl SharedState {
    pub(super) fn new(launch: Launch, sender: Sender<Message>) -> (Self, Start) {
        let Launch { start, places, history, referee, loopx, unchecked, must_poll, .. } = launch;
        let (model, findings, checklist, selection, live, watcher) = Default::default();
        let shared = Self {
            places,
            history,
            referee,
            loopx,
            unchecked,
            model,
            findings,
            checklist,
            examinations: 0,
            selection,
            named_file: None,
            live,
            standing_problems: 0,
            must_poll,
            watcher,
            demo: None,
            sender,
        };
        (shared, start)
    }

    /// The demo never asks or touches the real LoopX.
    pub fn is_demo(&self) -> bool {
        self.demo.is_some()
    }

    /// Starts scanning and watching, unless that has begun. Browsing one file never needs it.
    pub fn watch(&mut self) {
        if self.watcher.is_some() {
            return;
        }
        let (places, history, referee, sender) =
            (self.places.clone(), self.history.clone(), self.referee.clone(), self.sender.clone());
        let is_demo = self.is_demo();
        let scanner = move || Scanner::new(places, history.or_temporary());
        let report = move |notice| {
            // Examining takes a pass over every row, so it is done here, on the watcher's thread.
            let examination = match &notice {
                Notice::Model(model) if model.progress.is_none() => {
                    Some(diagnose::examine(model, referee.as_ref().and_then(Referee::known), Timestamp::now()))
                }
                _ => None,
            };
            // The UI may have quit.
            let _ = sender.send(Message::Call(Box::new(move |app| {
                // A notice about this machine may still be on its way when the demo starts.
                if app.shell.shared.is_demo() == is_demo {
                    app.take_notice(notice, examination);
                }
            })));
        };
        self.watcher = Some(Watcher::start(scanner, Purpose::Browse, self.must_poll, report));
    }

    /// Call with the responses whose files a screen has judged, so that a change to them brings a new model.
    pub fn attend_to<'a>(&self, responses: impl IntoIterator<Item = &'a Arc<Response>>) {
        let captures =
            responses.into_iter().flat_map(|it| it.capture().map(|path| &**path).into_iter().chain(it.base_capture()));
        if let Some(watcher) = &self.watcher {
            watcher.attend_to(captures.map(PathBuf::from).unique().collect());
        }
    }

    /// Why `response` was not a delta.
    pub fn why(&self, response: &Response) -> Option<Why> {
        diagnose::why(&self.model.as_ref()?.step(response))
    }

    pub fn set_examination(&mut self, Examination { findings, checklist }: Examination) {
        self.standing_problems = diagnose::merged(findings.iter().filter(|finding| finding.is_standing())).len();
        (self.findings, self.checklist) = (findings, checklist);
        self.examinations += 1;
    }

    /// The header's right side, the root first.
    pub(super) fn status(&self) -> Vec<(Role, String)> {
        let root = if self.is_demo() { (Role::Warning, "DEMO".to_owned()) } else { (Role::Text, self.root_name()) };
        let mut parts = vec![root];
        let mut add = |role, text: &str| parts.push((role, text.to_owned()));
        if self.live.as_ref().is_some_and(|status| status.history_trouble.is_some()) {
            add(Role::Warning, "! no history");
        }
        match self.model.as_ref().map(|model| &model.machine.preference) {
            Some(preference) if preference.is_off() => add(Role::Warning, "delivery saved as off"),
            Some(preference) if preference.is_delta_off() => add(Role::Warning, "deltas saved as off"),
            Some(preference) if preference.is_saved() => add(Role::Dim, "delivery saved as on"),
            _ => {}
        }
        if let Some(status) = &self.live {
            add(Role::Dim, if status.polling.is_some() { "polling" } else { "watching" });
        }
        parts
    }

    /// A `~` would pass another's home off as this user's, so those roots are named in full.
    fn root_name(&self) -> String {
        let Places { roots, home, .. } = &self.places;
        let name =
            |root: &Root| if home.is_named() { root.path.display().to_string() } else { home.abbreviate(&root.path) };
        match roots.as_slice() {
            [] if self.watcher.is_none() => String::new(),
            [] => "no LoopX root".to_owned(),
            [root] => name(root),
            [first, others @ ..] => format!("{} +{}", name(first), others.len()),
        }
    }

    /// How many things on a screen want attention.
    pub(super) fn badge(&self, tab: Tab) -> Option<usize> {
        (tab == Tab::Doctor && self.standing_problems > 0).then_some(self.standing_problems)
    }
}

impl App {
    /// Leaves this machine's state for the demo's.
    pub(super) fn enter_demo(&mut self, demo: Running) {
        let shared = &mut self.shell.shared;
        (shared.places, shared.history, shared.referee) =
            (demo.places().clone(), demo.history(), Some(DemoHome::referee()));
        (shared.model, shared.selection, shared.live, shared.watcher) = Default::default();
        shared.demo = Some(demo);
        shared.set_examination(Examination { findings: Vec::new(), checklist: Vec::new() });
        self.shell.jobs.cancel_all();
        self.screens = super::screens::all();
        self.enter(Tab::Sessions);
    }

    fn take_notice(&mut self, notice: Notice, examination: Option<Examination>) {
        let shared = &mut self.shell.shared;
        match notice {
            Notice::Model(model) => {
                // A root may have appeared since the start.
                shared.places = model.machine.places.clone();
                shared.model = Some(model);
                if let Some(examination) = examination {
                    shared.set_examination(examination);
                }
                self.refresh();
            }
            Notice::Events(events) => {
                self.with(|live: &mut Live, _| events.into_iter().for_each(|event| live.record(event)))
            }
            Notice::Status(status) => {
                let known = shared.live.replace(status.clone()).unwrap_or_default();
                if known.history_trouble.is_none()
                    && let Some(trouble) = status.history_trouble
                {
                    self.shell.say(Role::Warning, format_args!("! {trouble}"));
                }
            }
        }
    }
}
