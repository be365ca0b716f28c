use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Diff {}

impl Diff {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`diff` is not built yet")
    }
}
