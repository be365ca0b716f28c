use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Demo {}

impl Demo {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`demo` is not built yet")
    }
}
