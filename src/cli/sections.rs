use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Sections {}

impl Sections {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`sections` is not built yet")
    }
}
