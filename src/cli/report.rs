use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Report {}

impl Report {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`report` is not built yet")
    }
}
