//! What every screen can see: where we look, and the latest of what was found there.

use std::path::PathBuf;
use std::sync::mpsc::Sender;

use super::event_loop::Message;
use super::screen::Tab;
use super::screens::capture::Opening;
use super::theme::Role;
use crate::config::Settings;
use crate::diagnose::{self, Finding};
use crate::loopx::root::{Places, Root};
use crate::timeline::{Delivery, Timeline};
use std::sync::Arc;

/// What the UI shows first.
pub enum Start {
    Sessions,
    File(Opening),
}

/// What the command line says to the UI.
pub struct Launch {
    pub start: Start,
    pub places: Places,
    pub settings: Settings,
    pub theme: Option<String>,
    pub loopx: Option<PathBuf>,
    pub unchecked: bool,
}

pub struct World {
    pub places: Places,
    /// `--loopx`.
    pub loopx: Option<PathBuf>,
    /// `--unchecked`.
    pub unchecked: bool,
    /// The demo never asks or touches the real LoopX.
    pub is_demo: bool,
    /// `None` until the first rows have been read.
    pub timeline: Option<Arc<Timeline>>,
    /// Of that timeline, what stands first.
    pub findings: Vec<Finding>,
    /// The response under the Sessions screen's cursor.
    pub selected: Option<Arc<Delivery>>,
    is_watching: bool,
    sender: Sender<Message>,
}

impl World {
    pub(super) fn new(launch: Launch, sender: Sender<Message>) -> (Self, Start) {
        (
            Self {
                places: launch.places,
                loopx: launch.loopx,
                unchecked: launch.unchecked,
                is_demo: false,
                timeline: None,
                findings: Vec::new(),
                selected: None,
                is_watching: false,
                sender,
            },
            launch.start,
        )
    }

    /// Starts scanning and watching, unless that has begun. Browsing one file never needs it.
    pub(super) fn watch(&mut self) {
        if std::mem::replace(&mut self.is_watching, true) {
            return;
        }
        let (places, sender) = (self.places.clone(), self.sender.clone());
        std::thread::spawn(move || {
            let timeline = diagnose::scanner(places).load();
            let findings = diagnose::findings(&timeline);
            let _ = sender.send(Message::Call(Box::new(move |app| {
                (app.shell.world.timeline, app.shell.world.findings) = (Some(timeline), findings);
                app.refresh();
            })));
        });
    }

    /// The header's right side, the root first.
    pub(super) fn status(&self) -> Vec<(Role, String)> {
        vec![(Role::Text, self.root_name())]
    }

    /// A `~` would pass another's home off as this user's, so those roots are named in full.
    fn root_name(&self) -> String {
        let Places { roots, home, .. } = &self.places;
        let name =
            |root: &Root| if home.is_named() { root.path.display().to_string() } else { home.abbreviate(&root.path) };
        match roots.as_slice() {
            [] => "no LoopX root".to_owned(),
            [root] => name(root),
            [first, others @ ..] => format!("{} +{}", name(first), others.len()),
        }
    }

    /// How many things on a screen want attention.
    pub(super) fn badge(&self, tab: Tab) -> Option<usize> {
        let standing = || diagnose::merged(self.findings.iter().filter(|finding| finding.is_standing())).len();
        (tab == Tab::Doctor).then(standing).filter(|&count| count > 0)
    }
}
