//! Taking the terminal, and giving it back whatever happens.

use std::fs::File;
use std::io::{self, BufRead, BufWriter, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::{Print, ResetColor};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;

/// Buttons and the wheel only. crossterm's own switch also reports every move, which wakes us for nothing.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

type Stream = BufWriter<Box<dyn Write>>;

pub(super) struct Terminal {
    /// Never dropped: after a hang-up, its drop prints to the dead terminal and so panics.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<Stream>>>,
    wants_mouse: bool,
}

/// Standard output, unless that is a pipe or a file.
fn stream() -> io::Result<Stream> {
    let stream: Box<dyn Write> = if io::stdout().is_terminal() { Box::new(io::stdout()) } else { Box::new(device()?) };
    Ok(BufWriter::with_capacity(64 << 10, stream))
}

fn device() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/tty")
}

/// False while the terminal is lent to a program, or has been given back.
pub(super) fn is_taken() -> bool {
    IS_TAKEN.load(Ordering::SeqCst)
}

/// Gives the terminal back. Safe to call twice, and from any thread.
pub(super) fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        // After a hang-up there is nothing left to restore.
        if let Ok(mut out) = stream() {
            let _ =
                execute!(out, Print(MOUSE_OFF), DisableBracketedPaste, ResetColor, LeaveAlternateScreen, cursor::Show);
        }
        let _ = terminal::disable_raw_mode();
    }
}

impl Terminal {
    pub fn open(wants_mouse: bool) -> anyhow::Result<Self> {
        let no_terminal = "the UI needs a terminal; for scripts, see the commands in `ctxscope --help`";
        anyhow::ensure!(!crate::config::is_dumb_terminal(), "TERM is dumb, and {no_terminal}");
        let screen =
            ratatui::Terminal::new(CrosstermBackend::new(stream().context(no_terminal)?)).context(no_terminal)?;
        // NO_COLOR is the theme's business. Left to crossterm, it would also lose bold and reverse.
        crossterm::style::force_color_output(true);
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            // A job that died would leave its screen waiting for ever.
            std::process::exit(101);
        }));
        let mut terminal = Self { screen: ManuallyDrop::new(screen), wants_mouse };
        terminal.take().context(no_terminal)?;
        Ok(terminal)
    }

    fn take(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        let mouse = if self.wants_mouse { MOUSE_ON } else { "" };
        queue!(self.screen.backend_mut(), EnterAlternateScreen, EnableBracketedPaste, Print(mouse))?;
        self.repaint()
    }

    /// Makes the next frame draw every cell. Unlike ratatui's `clear`, asks the terminal nothing.
    pub fn repaint(&mut self) -> io::Result<()> {
        let size = self.screen.size()?;
        self.screen.resize(Rect::new(0, 0, size.width, size.height))
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut ratatui::Frame)) -> io::Result<()> {
        self.screen.draw(render).map(drop)
    }

    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(self.screen.backend_mut(), CopyToClipboard::to_clipboard_from(text))
    }

    /// Stops like any program on Ctrl-Z, and takes the terminal again when continued.
    pub fn suspend(&mut self, stop: fn() -> io::Result<()>) -> io::Result<()> {
        restore();
        stop()?;
        self.take()
    }

    /// Lends the terminal to a program. The outer error is the terminal's, the inner the program's.
    pub fn lend(
        &mut self,
        command: &mut Command,
        input: Option<Vec<u8>>,
        pauses: bool,
    ) -> io::Result<anyhow::Result<()>> {
        restore();
        let outcome = run(command, input, pauses);
        self.take()?;
        Ok(outcome)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

fn run(command: &mut Command, input: Option<Vec<u8>>, pauses: bool) -> anyhow::Result<()> {
    let stdin = if input.is_some() { Stdio::piped() } else { device()?.into() };
    let mut child = command.stdin(stdin).stdout(device()?).spawn()?;
    if let (Some(mut pipe), Some(input)) = (child.stdin.take(), input) {
        // A program may stop reading early, as `head` does.
        let _ = pipe.write_all(&input);
    }
    let status = child.wait()?;
    if pauses {
        write!(device()?, "\nPress Enter to return to ctxscope.")?;
        io::BufReader::new(device()?).read_line(&mut String::new())?;
    }
    anyhow::ensure!(status.success(), "the command ended with {status}");
    Ok(())
}
