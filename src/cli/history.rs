use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct History {}

impl History {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`history` is not built yet")
    }
}
