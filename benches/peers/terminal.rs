//! A program in a pseudo-terminal, with the time at which each thing reached its screen.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ctxscope::text::Size;
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};

use crate::process::{self, Program};

const ROWS: NonZeroU16 = NonZeroU16::new(40).unwrap();
const COLUMNS: NonZeroU16 = NonZeroU16::new(120).unwrap();
const PATIENCE: Duration = Duration::from_secs(60);
/// A key that has drawn nothing for this long changed nothing.
const KEY_PATIENCE: Duration = Duration::from_millis(150);

pub struct Terminal {
    pub started: Instant,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<(Instant, Vec<u8>)>,
    parser: vt100::Parser<Answers>,
    /// When the latest output arrived. Stamped before parsing, so our own work is not counted.
    drawn: Instant,
    pub bytes_drawn: u64,
}

/// Replies to the queries that programs wait on before they draw.
#[derive(Default)]
struct Answers(String);

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        mark: Option<u8>,
        _: Option<u8>,
        values: &[&[u16]],
        c: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (mark, values.first().and_then(|value| value.first()), c) {
            (None, Some(6), 'n') => self.0 += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, Some(5), 'n') => self.0 += "\x1b[0n",
            (None, _, 'c') => self.0 += "\x1b[?62;22c",
            (Some(b'>'), _, 'c') => self.0 += "\x1b[>1;10;0c",
            _ => {}
        }
    }
}

impl Terminal {
    pub fn start(program: &Program) -> Result<Self> {
        let mut command = CommandBuilder::from_argv(program.words.clone());
        command.env_clear();
        program.environment().into_iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(&program.home);
        let pair =
            native_pty_system().openpty(PtySize { rows: ROWS.get(), cols: COLUMNS.get(), ..PtySize::default() })?;
        let (mut screen, keyboard) = (pair.master.try_clone_reader()?, pair.master.take_writer()?);
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut block = [0; 1 << 16];
            while let Ok(length @ 1..) = screen.read(&mut block)
                && sender.send((Instant::now(), block[..length].to_vec())).is_ok()
            {}
        });
        let parser = vt100::Parser::new_with_callbacks(ROWS, COLUMNS, 0, Answers::default());
        let started = Instant::now();
        let child = pair.slave.spawn_command(command)?;
        Ok(Self { started, child, keyboard, output, parser, drawn: started, bytes_drawn: 0 })
    }

    /// Types `keys`, and returns when that was.
    pub fn send(&mut self, keys: &str) -> Result<Instant> {
        let now = Instant::now();
        self.keyboard.write_all(keys.as_bytes())?;
        Ok(now)
    }

    pub fn shows(&self, text: &str) -> bool {
        self.parser.screen().contents().contains(text)
    }

    /// Returns when `text` reached the screen.
    pub fn wait_for(&mut self, text: &str) -> Result<Instant> {
        let deadline = Instant::now() + PATIENCE;
        while !self.shows(text) {
            let has_more = self.read(deadline.saturating_duration_since(Instant::now()))?;
            ensure!(has_more, "waited for {text:?}, and saw:\n{}", self.parser.screen().contents());
        }
        Ok(self.drawn)
    }

    /// The time from the launch until `text` was on the screen.
    pub fn time_to(&mut self, text: &str) -> Result<Duration> {
        Ok(self.wait_for(text)? - self.started)
    }

    /// The time from a key to the frame it causes; for a key that draws nothing, the CPU time it took.
    pub fn key_time(&mut self, key: &str) -> Result<Duration> {
        self.settle(Duration::from_millis(20))?;
        let before = self.cpu_time()?;
        let sent = self.send(key)?;
        if self.read(KEY_PATIENCE)? { Ok(self.drawn - sent) } else { Ok(self.cpu_time()?.saturating_sub(before)) }
    }

    /// Waits until the program has neither drawn nor worked for `quiet`.
    pub fn settle(&mut self, quiet: Duration) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let before = self.cpu_time()?;
            if !self.read(quiet)? && self.cpu_time()?.abs_diff(before) < quiet / 10 {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "the program never came to rest");
        }
    }

    /// Takes in one piece of output. Returns false if none came within `patience`.
    pub fn read(&mut self, patience: Duration) -> Result<bool> {
        let Ok((at, bytes)) = self.output.recv_timeout(patience) else { return Ok(false) };
        self.parser.process(&bytes);
        (self.drawn, self.bytes_drawn) = (at, self.bytes_drawn + bytes.len() as u64);
        let answers = std::mem::take(&mut self.parser.callbacks_mut().0);
        self.send(&answers)?;
        Ok(true)
    }

    pub fn peak_memory(&self) -> Result<Size> {
        process::peak_memory(self.process()?)
    }

    pub fn bytes_read(&self) -> Result<u64> {
        process::bytes_read(self.process()?)
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        process::cpu_time(self.process()?)
    }

    fn process(&self) -> Result<u32> {
        self.child.process_id().context("the program has ended")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // Straight to SIGKILL: the polite way waits 50 ms, and nothing here needs saving.
        let process = self.child.process_id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
        if process.is_some_and(|process| rustix::process::kill_process(process, rustix::process::Signal::KILL).is_ok())
        {
            let _ = self.child.wait();
        }
    }
}
