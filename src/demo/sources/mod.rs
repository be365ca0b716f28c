//! The demo's context-mode store and section manifest, each with something wrong to find.

mod skill;
mod store;

use std::path::Path;

use super::write_file;

pub fn write(home: &Path) -> anyhow::Result<()> {
    skill::write(&home.join(".claude/skills/Release"))?;
    store::write(&crate::home::real(home).join("projects/ledger-export"))
}
