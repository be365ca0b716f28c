use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Delta {}

impl Delta {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`delta` is not built yet")
    }
}
