//! The command line: one file per subcommand, each a thin layer over a library function.

mod browse;
mod delta;
mod demo;
mod diff;
mod digest;
mod doctor;
mod get;
mod grep;
mod history;
mod manual;
mod metrics;
mod open;
mod options;
mod output;
mod period;
mod pref;
mod read;
mod report;
mod sections;
mod sessions;
mod sizes;
mod stores;
mod turns;
mod usage;
mod verify;
mod watch;
mod window;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::builder::Styles;
use clap::{CommandFactory, Parser, Subcommand};

use crate::text;
use options::Options;
use output::Output;

const USAGE: &str = "ctxscope                   the UI on this machine's LoopX state
       ctxscope FILE [POINTER]    the UI on a JSON or JSON Lines file, or a capture directory
       ctxscope COMMAND …";

/// See what context a coding agent was handed, verify it, and learn why it was not smaller.
#[derive(Debug, Parser)]
#[command(version, max_term_width = 100, override_usage = USAGE)]
pub struct Arguments {
    #[command(flatten)]
    browse: browse::Browse,
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Option<Command>,
}

// Deferred, because building every command's flags would delay the first frame.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command {
    /// List each session's responses: full or delta, their size, and why
    Sessions(sessions::Sessions),
    /// Show what became of each turn and what it cost, or compare groups of turns
    Turns(turns::Turns),
    /// Say why responses are full: the cause, the evidence and the fix
    Doctor(doctor::Doctor),
    /// Check files against their recorded digests, and each delta against its target
    Verify(verify::Verify),
    /// Show what sessions were offered, what their host cut, and the provider's token counts
    Usage(usage::Usage),
    /// Show what the model held in a request, and whether its requirements were among it
    Window(window::Window),
    /// Print changes as they happen, and record them in the history
    Watch,
    /// Show or change LoopX's saved context_delivery preference
    Pref(pref::Pref),
    /// Print the value at a JSON Pointer, exactly as the file spells it
    Get(get::Get),
    /// Find text in decoded keys and values, in files or in every capture
    Grep(grep::Grep),
    /// Show what the children of a value weigh, largest first, and which repeat
    Sizes(sizes::Sizes),
    /// Show what changed between two captures or JSON files, requirements first
    Diff(diff::Diff),
    /// Print a file's two digests: of its bytes, and of its canonical JSON
    Digest(digest::Digest),
    /// Check, make or weigh a context delta
    Delta(delta::Delta),
    /// Read a page of a capture, as `loopx quota context-read` does
    Read(Box<read::Read>),
    /// Open a pasted read command, cursor, reference or response at the right node
    Open(open::Open),
    /// Inspect context-mode stores: sources, searches, sessions and reports
    Stores(stores::Stores),
    /// Show what a Context.json manifest would load, and check it
    Sections(sections::Sections),
    /// Print a report that is safe to attach to a public issue
    Report,
    /// Print Prometheus metrics, for node_exporter's textfile collector
    Metrics,
    /// Show or clear what ctxscope remembers
    History(history::History),
    /// Open the UI on a generated home with a simulated agent, or only write one
    Demo(demo::Demo),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

/// What a command that ran has to say. One that could not run returns an error instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Yes,
    /// A problem was found, a pointer is missing or a change was refused.
    No,
}

impl From<bool> for Answer {
    fn from(is_fine: bool) -> Self {
        if is_fine { Self::Yes } else { Self::No }
    }
}

pub fn main() -> ExitCode {
    let Arguments { browse, options, command } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => return refuse_arguments(error),
        Err(help) => help.exit(),
    };
    let mut out = Output::new(options.json);
    let answer = match command {
        Some(command) => run(command, &options, &mut out),
        None => browse.run(&options, &mut out),
    };
    match answer.and_then(|answer| Ok(out.flush().map(|()| answer)?)) {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::tell(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

/// clap quotes arguments as they are, among escape sequences of its own. Without those, the rest can be made visible.
fn refuse_arguments(error: clap::Error) -> ExitCode {
    let unstyled = Arguments::command().styles(Styles::plain()).try_get_matches().err().unwrap_or(error);
    // With standard error gone, there is nobody left to tell.
    let _ = write!(io::stderr(), "{}", text::visible_lines(&unstyled.render().ansi().to_string()));
    ExitCode::from(2)
}

fn run(command: Command, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
    match command {
        Command::Sessions(command) => command.run(options, out),
        Command::Turns(command) => command.run(options, out),
        Command::Doctor(command) => command.run(options, out),
        Command::Verify(command) => command.run(options, out),
        Command::Usage(command) => command.run(options, out),
        Command::Window(command) => command.run(options, out),
        Command::Watch => watch::run(options, out.ending_with_its_reader()),
        Command::Pref(command) => command.run(options, out),
        Command::Get(command) => command.run(options, out),
        Command::Grep(command) => command.run(options, out),
        Command::Sizes(command) => command.run(options, out),
        Command::Diff(command) => command.run(options, out),
        Command::Digest(command) => command.run(options, out),
        Command::Delta(command) => command.run(options, out),
        Command::Read(command) => command.run(options, out),
        Command::Open(command) => command.run(options, out),
        Command::Stores(command) => command.run(options, out),
        Command::Sections(command) => command.run(options, out),
        Command::Report => report::run(options, out),
        Command::Metrics => metrics::run(options, out),
        Command::History(command) => command.run(options, out),
        Command::Demo(command) => command.run(options, out),
        Command::Completions { shell } => manual::completions(shell, out),
        Command::Man => manual::man_page(out),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
