//! What every screen can see: where we look, and the latest of what was found there.

use std::path::PathBuf;
use std::sync::mpsc::Sender;

use super::event_loop::Message;
use super::screen::Tab;
use super::screens::capture::Opening;
use super::theme::Role;
use crate::config::Settings;
use crate::loopx::root::Places;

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
    sender: Sender<Message>,
}

impl World {
    pub(super) fn new(launch: Launch, sender: Sender<Message>) -> (Self, Start) {
        (
            Self { places: launch.places, loopx: launch.loopx, unchecked: launch.unchecked, is_demo: false, sender },
            launch.start,
        )
    }

    /// Starts scanning and watching, unless that has begun. Browsing one file never needs it.
    pub(super) fn watch(&mut self) {}

    /// The header's right side, the root first.
    pub(super) fn status(&self) -> Vec<(Role, String)> {
        self.places.root().map(|root| (Role::Text, self.places.home.abbreviate(&root.path))).into_iter().collect()
    }

    /// How many things on a screen want attention.
    pub(super) fn badge(&self, _tab: Tab) -> Option<usize> {
        None
    }
}
