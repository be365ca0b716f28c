use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Grep {}

impl Grep {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`grep` is not built yet")
    }
}
