use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Verify {}

impl Verify {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`verify` is not built yet")
    }
}
