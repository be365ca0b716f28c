use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Sessions {}

impl Sessions {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`sessions` is not built yet")
    }
}
