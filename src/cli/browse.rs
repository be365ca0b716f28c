//! `ctxscope` with no subcommand, and the way into the UI for the commands that end there.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::sessions::Sessions;
use super::{Answer, Options, Output};
use crate::config::Settings;
use crate::fs;
use crate::json::Pointer;
use crate::ui::{self, Launch, Opening, Start};

#[derive(Debug, clap::Args)]
pub struct Browse {
    /// A JSON or JSON Lines file, or a capture directory; - is standard input
    #[arg(value_hint = clap::ValueHint::AnyPath)]
    file: Option<PathBuf>,
    /// The JSON Pointer to start at
    pointer: Option<Pointer>,
}

impl Browse {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let Some(file) = self.file else {
            let is_for_a_script = !out.is_terminal() || out.wants_json() || crate::config::is_dumb_terminal();
            return if is_for_a_script {
                Sessions::default().run(options, out)
            } else {
                show(Start::Sessions, options)
            };
        };
        if file != Path::new("-") && !file.try_exists().with_context(|| file.display().to_string())? {
            anyhow::bail!("{}: no such file or command; `ctxscope --help` lists the commands", file.display());
        }
        if !fs::is_pipe(&file) && !file.is_dir() {
            fs::open(&file, fs::Links::Follow).with_context(|| file.display().to_string())?;
        }
        let opening = match self.pointer {
            Some(pointer) => Opening::named(file).at(pointer),
            None => Opening::named(file),
        };
        show(Start::File(Box::new(opening)), options)
    }
}

/// Runs the UI until the user quits.
pub fn show(start: Start, options: &Options) -> anyhow::Result<Answer> {
    let places = options.places()?;
    ui::run(Launch {
        start,
        history: options.history(),
        referee: options.referee(&places),
        places,
        must_poll: options.poll,
        settings: Settings::load()?,
        theme: options.theme.clone(),
        loopx: options.loopx.clone(),
        unchecked: options.unchecked,
    })?;
    Ok(Answer::Yes)
}
