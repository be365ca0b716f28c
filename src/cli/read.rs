use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Read {}

impl Read {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`read` is not built yet")
    }
}
