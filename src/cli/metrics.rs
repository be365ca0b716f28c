use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Metrics {}

impl Metrics {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`metrics` is not built yet")
    }
}
