//! Work off the UI thread. A slot runs one job and keeps one waiting; the newest request wins.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::app::App;
use super::event_loop::Message;
use super::screen::{Screen, Tab};
use super::shell::Shell;

/// Quick jobs finish before their label shows, so the status line does not flicker.
const LABEL_DELAY: Duration = Duration::from_millis(150);

/// Something to do on the UI thread.
pub type Callback = Box<dyn FnOnce(&mut App) + Send>;

/// Names a kind of work on one screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    name: &'static str,
    is_shown: bool,
    is_cancellable: bool,
    is_brief: bool,
}

impl Slot {
    /// Work the user waits for. If it takes long, `label` shows in the footer and Esc cancels it.
    pub const fn shown(label: &'static str) -> Self {
        Self { name: label, is_shown: true, is_cancellable: true, is_brief: false }
    }

    /// Such work that is usually done within a few milliseconds. The next frame waits that long for it.
    pub const fn brief(label: &'static str) -> Self {
        Self { is_brief: true, ..Self::shown(label) }
    }

    /// Work that fills in a detail, or never ends.
    pub const fn quiet(name: &'static str) -> Self {
        Self { name, is_shown: false, is_cancellable: true, is_brief: false }
    }

    /// A write. It shows like other work, but Esc cannot cancel it and quitting waits for it.
    pub const fn write(label: &'static str) -> Self {
        Self { name: label, is_shown: true, is_cancellable: false, is_brief: false }
    }
}

/// A running job's line back to the UI.
pub struct Job {
    is_cancelled: Arc<AtomicBool>,
    sender: Sender<Message>,
}

impl Job {
    /// Long work should ask now and then, and stop: its result would be dropped.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    /// Runs `update` on the UI thread, unless the job is cancelled by then.
    pub fn send<S: Screen>(&self, update: impl FnOnce(&mut S, &mut Shell) + Send + 'static) {
        let is_cancelled = self.is_cancelled.clone();
        let callback = move |app: &mut App| {
            if !is_cancelled.load(Ordering::Relaxed) {
                app.with(update);
            }
        };
        // The UI may have quit.
        let _ = self.sender.send(Message::Call(Box::new(callback)));
    }
}

type Work = Box<dyn FnOnce(&Job) + Send>;

struct Running {
    started: Instant,
    is_cancelled: Arc<AtomicBool>,
    waiting: Option<Work>,
}

pub(super) struct Jobs {
    sender: Sender<Message>,
    running: HashMap<(Tab, Slot), Running>,
}

impl Jobs {
    pub fn new(sender: Sender<Message>) -> Self {
        Self { sender, running: HashMap::new() }
    }

    pub fn start(&mut self, tab: Tab, slot: Slot, work: Work) {
        self.cancel(tab, slot);
        if let Some(running) = self.running.get_mut(&(tab, slot)) {
            running.waiting = Some(work);
            return;
        }
        let job = Job { is_cancelled: Arc::default(), sender: self.sender.clone() };
        self.running.insert(
            (tab, slot),
            Running { started: Instant::now(), is_cancelled: job.is_cancelled.clone(), waiting: None },
        );
        std::thread::spawn(move || {
            work(&job);
            let _ = job.sender.send(Message::Finished(tab, slot));
        });
    }

    /// Frees the slot. Returns whether the footer has to change.
    pub fn finish(&mut self, tab: Tab, slot: Slot) -> bool {
        let Some(running) = self.running.remove(&(tab, slot)) else { return false };
        if let Some(work) = running.waiting {
            self.start(tab, slot, work);
        }
        slot.is_shown && running.started.elapsed() >= LABEL_DELAY
    }

    pub fn cancel(&mut self, tab: Tab, slot: Slot) {
        if slot.is_cancellable
            && let Some(running) = self.running.get_mut(&(tab, slot))
        {
            running.is_cancelled.store(true, Ordering::Relaxed);
            running.waiting = None;
        }
    }

    pub fn cancel_all(&mut self) {
        let slots: Vec<_> = self.running.keys().copied().collect();
        slots.into_iter().for_each(|(tab, slot)| self.cancel(tab, slot));
    }

    fn shown(&self, tab: Tab) -> impl Iterator<Item = (Slot, Duration)> {
        let is_wanted = |running: &Running| running.waiting.is_some() || !running.is_cancelled.load(Ordering::Relaxed);
        let shown = self
            .running
            .iter()
            .filter(move |((owner, slot), running)| *owner == tab && slot.is_shown && is_wanted(running));
        shown.map(|(&(_, slot), running)| (slot, running.started.elapsed()))
    }

    /// Whether there is a label to show now or soon.
    pub fn is_busy(&self, tab: Tab) -> bool {
        self.shown(tab).next().is_some()
    }

    pub fn has_brief_work(&self, tab: Tab) -> bool {
        self.shown(tab).any(|(slot, _)| slot.is_brief)
    }

    pub fn is_writing(&self) -> bool {
        self.running.keys().any(|(_, slot)| !slot.is_cancellable)
    }

    /// The label of the longest-running job, its age, and whether Esc cancels it.
    pub fn progress(&self, tab: Tab) -> Option<(&'static str, Duration, bool)> {
        let (slot, age) = self.shown(tab).filter(|&(_, age)| age >= LABEL_DELAY).max_by_key(|&(_, age)| age)?;
        Some((slot.name, age, slot.is_cancellable))
    }

    /// Cancels what the footer shows. Returns whether there was anything.
    pub fn cancel_shown(&mut self, tab: Tab) -> bool {
        let slots: Vec<_> = self.shown(tab).filter(|&(slot, age)| slot.is_cancellable && age >= LABEL_DELAY).collect();
        slots.iter().for_each(|&(slot, _)| self.cancel(tab, slot));
        !slots.is_empty()
    }
}
