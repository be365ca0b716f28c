//! The command line: one file per subcommand, each a thin layer over a library function.

mod digest;
mod get;
mod options;
mod output;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use options::Options;
use output::Output;

/// See what context a coding agent was handed, verify it, and learn why it was not smaller.
#[derive(Debug, Parser)]
#[command(version, max_term_width = 100)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Get(get::Get),
    Digest(digest::Digest),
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
    let Arguments { options, command } = Arguments::parse();
    let mut out = Output::new(options.json);
    let answer = run(command, &options, &mut out).and_then(|answer| Ok(out.flush().map(|()| answer)?));
    match answer {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::tell(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

fn run(command: Command, _options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
    match command {
        Command::Get(command) => command.run(out),
        Command::Digest(command) => command.run(out),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
