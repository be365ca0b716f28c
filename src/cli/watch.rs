use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Watch {}

impl Watch {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`watch` is not built yet")
    }
}
