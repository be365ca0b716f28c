//! The demo's context-mode store and section manifest, each with something wrong to find.

mod skill;
mod store;

use std::path::Path;

pub fn write(home: &Path) -> anyhow::Result<()> {
    skill::write(&home.join(".claude/skills/Release"))?;
    store::write(&crate::home::real(home).join("projects/ledger-export"))
}

fn write_file(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::write(path, text)
}
