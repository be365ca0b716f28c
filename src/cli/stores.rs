use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Stores {}

impl Stores {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`stores` is not built yet")
    }
}
