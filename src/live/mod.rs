//! Follows the places as they change: file hints → rescan → events.
//!
//! One thread owns the scanner and reports through one callback. It sleeps until the kernel has a
//! hint, a response has been quiet for long enough, or it is time to distrust the hints.

mod event;
mod event_builder;
mod hints;
mod journals;
mod responses;
mod sessions;
mod turns;
mod watches;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};

pub use event::recorded;
pub(crate) use event::{Event, EventKind, Level, Slot, Version, Versions};
pub(crate) use turns::EndedTurn;
pub(crate) use watches::Polling;
use worker::{Message, Worker};

use crate::model::Model;
use crate::scan::Scanner;

/// What a watcher reports.
#[derive(Clone, Debug)]
pub enum Notice {
    /// Partial while its `progress` is set. Later ones come only when something differs.
    Model(Arc<Model>),
    /// A recorder's are in the history by now. The first of all is [`EventKind::Ready`].
    Events(Vec<Event>),
    /// Sent once the watches are set, and whenever it changes.
    Status(Status),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Why changes are looked for on a timer, if they are.
    pub polling: Option<Polling>,
    /// Why the history is not being kept, though it was wanted.
    pub history_trouble: Option<String>,
}

impl Status {
    /// What is not as it should be, in words.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let polling = self.polling.iter().map(|reason| format!("polling: {reason}"));
        polling.chain(self.history_trouble.iter().map(|trouble| format!("going on without history: {trouble}")))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Its models hold everything.
    Browse,
    /// Only its events matter, so it forgets old responses and runs in flat memory.
    Record,
}

/// Dropping it stops the thread, without waiting for a scan that is under way.
#[derive(Debug)]
pub struct Watcher {
    sender: Sender<Message>,
    is_stopped: Arc<AtomicBool>,
}

impl Watcher {
    /// Does no I/O on the calling thread.
    pub fn start(
        scanner: impl FnOnce() -> Scanner + Send + 'static,
        purpose: Purpose,
        must_poll: bool,
        report: impl FnMut(Notice) + Send + 'static,
    ) -> Self {
        let (sender, messages) = mpsc::channel();
        let watcher = Self { sender: sender.clone(), is_stopped: Arc::default() };
        let is_stopped = watcher.is_stopped.clone();
        pool().spawn(move || {
            // glibc keeps a heap for each thread. A load leaves its heaps full of holes, and slow to allocate from.
            let load = || {
                let worker = Worker::load(scanner(), Box::new(report), purpose, &is_stopped)?;
                Some(worker.begin_watching((!must_poll).then_some(sender)))
            };
            let Some(worker) = pool().install(load) else { return };
            worker.run(&messages);
        });
        watcher
    }

    /// Has changes inside these captures reported at once, however old they are. It replaces the last such list.
    pub fn attend_to(&self, captures: Vec<PathBuf>) {
        // The thread may be gone already.
        let _ = self.sender.send(Message::AttendTo(captures));
    }
}

/// Threads of the watcher's own, or the screens' parallel work would queue behind a whole scan.
fn pool() -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().build().expect("a process can start a few threads")
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        // The thread may be gone already.
        let _ = self.sender.send(Message::Stop);
    }
}
