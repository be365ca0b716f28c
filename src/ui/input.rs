//! The thread that reads the terminal. It must not be reading while a pager or editor has the keyboard.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, SendError, Sender};
use std::thread;
use std::time::Duration;

use crossterm::event::{self, Event};
use parking_lot::Mutex;

use super::event_loop::Message;

const POLL_TIMEOUT: Duration = Duration::from_millis(1);
const BETWEEN_POLLS: Duration = Duration::from_millis(4);
/// With no time at all, crossterm does not look.
const GLANCE: Duration = Duration::from_micros(30);

pub(super) struct Typed {
    pub event: Event,
    /// Whether the next event has already arrived, as when keys are typed ahead or pasted.
    pub has_more: bool,
}

pub(super) struct Input {
    permission: Sender<()>,
    /// Keys that were typed ahead may start a program at any moment, and a blocking read cannot be called off.
    /// So while there are any, the thread only polls the terminal, holding this lock.
    are_keys_waiting: Arc<Mutex<bool>>,
}

impl Input {
    pub fn start(sender: Sender<Message>) -> Self {
        let (permission, permitted) = mpsc::channel();
        let are_keys_waiting = Arc::new(Mutex::new(false));
        let shared = Arc::clone(&are_keys_waiting);
        thread::spawn(move || {
            while sender.send(next_event(&shared).map_or(Message::HungUp, Message::Input)).is_ok()
                && permitted.recv().is_ok()
            {}
        });
        Self { permission, are_keys_waiting }
    }

    /// Lets the thread read one more event, now that the last one has had its effect.
    pub fn read_on(&self) -> Result<(), SendError<()>> {
        self.permission.send(())
    }

    pub fn set_keys_waiting(&self, are_waiting: bool) {
        *self.are_keys_waiting.lock() = are_waiting;
    }

    /// Keeps the thread from the terminal while `work` runs.
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        let _held = self.are_keys_waiting.lock();
        work()
    }
}

fn next_event(are_keys_waiting: &Mutex<bool>) -> io::Result<Typed> {
    loop {
        let are_waiting = are_keys_waiting.lock();
        if !*are_waiting || event::poll(POLL_TIMEOUT)? {
            break;
        }
        drop(are_waiting);
        thread::sleep(BETWEEN_POLLS);
    }
    let event = event::read()?;
    let _held = are_keys_waiting.lock();
    // A failure shows again at the next read.
    Ok(Typed { event, has_more: event::poll(GLANCE).unwrap_or(false) })
}
