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
mod pref;
mod read;
mod report;
mod sections;
mod sessions;
mod sizes;
mod stores;
mod usage;
mod verify;
mod watch;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use options::Options;
use output::Output;

const USAGE: &str = "ctxscope                   the UI on this machine's LoopX state
       ctxscope FILE [POINTER]    the UI on a JSON or JSON Lines file, or a capture directory
       ctxscope COMMAND …";

/// See what context a coding agent was handed, verify it, and learn why it was not smaller.
#[derive(Debug, Parser)]
#[command(version, max_term_width = 100, subcommand_precedence_over_arg = true, override_usage = USAGE)]
pub struct Arguments {
    #[command(flatten)]
    browse: browse::Browse,
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, Subcommand)]
enum Command {
    Sessions(sessions::Sessions),
    Doctor(doctor::Doctor),
    Verify(verify::Verify),
    Usage(usage::Usage),
    Watch(watch::Watch),
    Pref(pref::Pref),
    Get(get::Get),
    Grep(grep::Grep),
    Sizes(sizes::Sizes),
    Diff(diff::Diff),
    Digest(digest::Digest),
    Delta(delta::Delta),
    Read(read::Read),
    Open(open::Open),
    Stores(stores::Stores),
    Sections(sections::Sections),
    Report(report::Report),
    Metrics(metrics::Metrics),
    History(history::History),
    Demo(demo::Demo),
    Completions(manual::Completions),
    Man(manual::Man),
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
    let Arguments { browse, options, command } = Arguments::parse();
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

fn run(command: Command, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
    match command {
        Command::Sessions(command) => command.run(options, out),
        Command::Doctor(command) => command.run(options, out),
        Command::Verify(command) => command.run(options, out),
        Command::Usage(command) => command.run(options, out),
        Command::Watch(command) => command.run(options, out),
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
        Command::Report(command) => command.run(options, out),
        Command::Metrics(command) => command.run(options, out),
        Command::History(command) => command.run(options, out),
        Command::Demo(command) => command.run(options, out),
        Command::Completions(command) => command.run(out),
        Command::Man(command) => command.run(out),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
