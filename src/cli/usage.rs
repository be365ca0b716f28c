use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Usage {}

impl Usage {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`usage` is not built yet")
    }
}
