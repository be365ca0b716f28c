use super::{Answer, Options, Output};
use crate::report;

#[derive(Debug, clap::Args)]
pub struct Metrics {}

impl Metrics {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let mut scanner = options.scanner_of(options.places()?);
        let timeline = scanner.load();
        let checks = scanner.verify(&timeline, |_| true);
        out.verbatim(report::metrics(&timeline, &checks, jiff::Timestamp::now()).as_bytes())?;
        Ok(Answer::Yes)
    }
}
