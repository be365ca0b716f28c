use super::{Answer, Options, Output};

#[derive(Debug, clap::Args)]
pub struct Pref {}

impl Pref {
    pub fn run(self, _: &Options, _: &mut Output) -> anyhow::Result<Answer> {
        anyhow::bail!("`pref` is not built yet")
    }
}
