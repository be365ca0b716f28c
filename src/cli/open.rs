use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Open {}

impl Open {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`open` is not built yet")
    }
}
