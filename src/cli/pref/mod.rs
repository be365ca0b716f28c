mod edit;
mod view;

use std::time::Duration;

use super::{Answer, Options, Output};
use crate::loopx::preference::{Change, DEFAULT_TIMEOUT, Delta, Record, Referee, RequestedValue, Switch};
use edit::Consent;

#[derive(Debug, clap::Args)]
pub struct Pref {
    #[command(subcommand)]
    command: Option<Command>,
    /// Give up on a call to loopx after this long
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    loopx_timeout: u64,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Print the saved value, and what it means for each kind of caller (the default)
    Show,
    /// List past changes to the configuration, including LoopX's own
    History,
    /// Turn context delivery on or off, if the installed LoopX accepts the value
    Set {
        /// Sets deltas too, unless --delta is given
        mode: Switch,
        /// Whether turns after the first may be sent as deltas
        #[arg(long)]
        delta: Option<Delta>,
        /// Whether an Antigravity manager reads delivery history from a capture [default: as stored]
        #[arg(long, value_name = "MODE")]
        antigravity: Option<Switch>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Take the entry out, so that LoopX's default applies. This needs no loopx
    Remove {
        #[command(flatten)]
        consent: Consent,
    },
    /// Restore the configuration to what it was before a transaction
    Rollback {
        /// A transaction id from `pref history`, or its first digits
        id: String,
        #[command(flatten)]
        consent: Consent,
    },
}

impl Pref {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let places = options.places()?;
        let referee = Referee::for_home(options.loopx.as_deref(), &places.home)
            .with_timeout(Duration::from_secs(self.loopx_timeout));
        let writer = edit::Writer { places: &places, referee: &referee, unchecked: options.unchecked };
        match self.command.unwrap_or(Command::Show) {
            Command::Show => view::show(&places, &referee, out),
            Command::History => view::history(&places, out),
            Command::Set { mode, delta, antigravity, consent } => {
                writer.run(|_| Ok(Change::Set(RequestedValue { mode, delta, antigravity })), &consent, out)
            }
            Command::Remove { consent } => writer.run(|_| Ok(Change::Remove), &consent, out),
            Command::Rollback { id, consent } => {
                writer.run(|store| store.find_transaction(&id).map(Change::Rollback), &consent, out)
            }
        }
    }
}

fn print_record(record: &Record, out: &mut Output) -> std::io::Result<()> {
    out.verbatim(format!("{record}\n").as_bytes())
}
