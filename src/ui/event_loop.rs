//! Waits for one message, drains the rest, and draws once if anything changed.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::app::App;
use super::input::{Input, Typed};
use super::jobs::{Callback, Slot};
use super::screen::Tab;
use super::shared::Launch;
use super::shell::Request;
use super::terminal::{self, Terminal};
use crate::fs::process;

/// How long a frame waits for brief work, and the first for something to show, rather than flash by without it.
const BRIEF: Duration = Duration::from_millis(4);
/// A steady flow of messages still gets a frame this often.
const FRAME: Duration = Duration::from_millis(16);
const SPINNER_STEP: Duration = Duration::from_millis(100);

pub(super) enum Message {
    /// The input thread reads on once this is handled, so it never takes keys from a pager.
    Input(Typed),
    Call(Callback),
    Finished(Tab, Slot),
    Signal(i32),
    HungUp,
}

/// Runs the UI until the user quits.
pub fn run(launch: Launch) -> anyhow::Result<()> {
    let (sender, messages) = mpsc::channel();
    let app = App::new(launch, sender.clone())?;
    forward_signals(sender.clone())?;
    let terminal = Terminal::open(app.settings.mouse)?;
    let input = Input::start(sender);
    let mut session =
        Session { terminal, app, messages, input, is_dirty: true, typing: Typing::None, is_over: false, signal: None };
    let outcome = session.run();
    let signal = session.close();
    if let Some(signal) = signal {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    outcome
}

/// What has come from the keyboard and mouse since the last frame.
#[derive(Clone, Copy)]
enum Typing {
    None,
    /// More is on its way, and shares the next frame.
    Unfinished,
    Finished,
}

struct Session {
    terminal: Terminal,
    app: App,
    messages: Receiver<Message>,
    input: Input,
    is_dirty: bool,
    typing: Typing,
    is_over: bool,
    /// The signal that ended the session, to die of once everything is tidied.
    signal: Option<i32>,
}

impl Session {
    fn run(&mut self) -> anyhow::Result<()> {
        if let Ok(message) = self.messages.recv_timeout(BRIEF) {
            self.handle(message)?;
        }
        while !self.is_over {
            if std::mem::take(&mut self.is_dirty) {
                self.terminal.draw(|frame| self.app.draw(frame))?;
                self.typing = Typing::None;
            }
            let patience = if self.app.is_busy() { SPINNER_STEP } else { Duration::MAX };
            match self.messages.recv_timeout(patience) {
                Ok(message) => self.handle(message)?,
                Err(RecvTimeoutError::Timeout) => self.handle(Message::Call(Box::new(App::settle)))?,
                Err(RecvTimeoutError::Disconnected) => break,
            }
            let began = Instant::now();
            while !self.is_over
                && began.elapsed() < FRAME
                && let Ok(message) = self.messages.recv_timeout(self.time_to_spare(began))
            {
                self.handle(message)?;
            }
        }
        Ok(())
    }

    /// How long to wait for one more message before drawing the frame that fell due at `due`.
    fn time_to_spare(&self, due: Instant) -> Duration {
        let patience = match self.typing {
            Typing::Unfinished => FRAME,
            Typing::Finished if self.app.shell.jobs.has_brief_work(self.app.tab) => BRIEF,
            Typing::Finished | Typing::None => Duration::ZERO,
        };
        patience.saturating_sub(due.elapsed())
    }

    fn handle(&mut self, message: Message) -> anyhow::Result<()> {
        let was_input = matches!(message, Message::Input(_));
        self.is_dirty |= !matches!(message, Message::Finished(..));
        match message {
            Message::Input(Typed { event, has_more }) => {
                self.typing = if has_more { Typing::Unfinished } else { Typing::Finished };
                self.app.input(event);
            }
            Message::Call(callback) => self.app.call(callback),
            Message::Finished(tab, slot) => self.is_dirty |= self.app.shell.jobs.finish(tab, slot),
            Message::Signal(SIGTSTP) => self.terminal.suspend(process::stop)?,
            Message::Signal(signal) => (self.is_over, self.signal) = (true, Some(signal)),
            Message::HungUp => self.is_over = true,
        }
        for request in std::mem::take(&mut self.app.shell.requests) {
            self.serve(request)?;
        }
        self.input.set_keys_waiting(self.app.has_waiting_keys());
        if was_input && !self.is_over {
            self.input.read_on()?;
        }
        Ok(())
    }

    fn serve(&mut self, request: Request) -> anyhow::Result<()> {
        match request {
            Request::Copy(text) => self.terminal.copy(&text)?,
            Request::Run { mut command, input, pauses, guard: _guard } => {
                if let Err(error) = self.input.paused(|| self.terminal.lend(&mut command, input, pauses))? {
                    self.app.shell.fail(error);
                }
                // Ctrl-C or Ctrl-\ in the program reached us too, and was not meant for us.
                let waiting: Vec<_> = self
                    .messages
                    .try_iter()
                    .filter(|message| !matches!(message, Message::Signal(SIGINT | SIGQUIT)))
                    .collect();
                waiting.into_iter().try_for_each(|message| self.handle(message))?;
            }
            Request::Suspend => self.terminal.suspend(process::stop_job)?,
            Request::Repaint => self.terminal.repaint()?,
            Request::Quit => self.is_over = true,
        }
        Ok(())
    }

    /// Gives the terminal back, then lets any write finish.
    fn close(self) -> Option<i32> {
        let Self { terminal, mut app, messages, signal, .. } = self;
        drop(terminal);
        while app.shell.jobs.is_writing()
            && let Ok(message) = messages.recv()
        {
            if let Message::Finished(tab, slot) = message {
                app.shell.jobs.finish(tab, slot);
            }
        }
        signal
    }
}

fn forward_signals(sender: Sender<Message>) -> std::io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    thread::spawn(move || {
        for signal in signals.forever() {
            if signal != SIGTSTP || terminal::is_taken() {
                if sender.send(Message::Signal(signal)).is_err() {
                    break;
                }
            } else if process::has_job_control() {
                // The loop is waiting for a pager or editor that has just stopped, and the shell is waiting for us.
                let _ = process::stop();
            }
        }
    });
    Ok(())
}
