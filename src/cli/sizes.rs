use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Sizes {}

impl Sizes {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`sizes` is not built yet")
    }
}
