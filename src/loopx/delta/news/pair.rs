//! The two files that a comparison reads.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::News;
use crate::json::Document;

/// Which file stands for a capture. The projection leads: a view hides changes to what it defers.
const TELLING: [&str; 4] = ["projection.json", "required-context.json", "decision.json", "delivery.json"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// By the user, so it may be a link, a pipe or JSON Lines.
    Named(PathBuf),
    /// In another program's tree.
    Found(PathBuf),
}

impl Source {
    pub fn path(&self) -> &Path {
        let (Self::Named(path) | Self::Found(path)) = self;
        path
    }

    pub fn read(&self) -> anyhow::Result<Document> {
        match self {
            Self::Named(path) => Document::read_named(path),
            Self::Found(path) => Document::read(path),
        }
    }

    /// The file itself, or the most telling file of a capture directory that `other` has too.
    fn file(&self, other: &Path) -> anyhow::Result<Self> {
        let directory = self.path();
        if !directory.is_dir() {
            return Ok(self.clone());
        }
        let has = |directory: &Path, name: &str| directory.join(name).symlink_metadata().is_ok();
        let mut names = TELLING.into_iter().filter(|name| has(directory, name));
        let shared = names.clone().find(|name| has(other, name) || other.ends_with(name));
        let name = shared.or_else(|| names.next()).with_context(|| {
            format!("{}: not a capture: it has none of {}", directory.display(), TELLING.join(", "))
        })?;
        Ok(Self::Found(directory.join(name)))
    }
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub old: Source,
    pub new: Source,
}

impl Pair {
    /// Each side is a file or a capture directory.
    pub fn locate(old: &Source, new: &Source) -> anyhow::Result<Self> {
        Ok(Self { old: old.file(new.path())?, new: new.file(old.path())? })
    }

    pub fn compare(&self) -> anyhow::Result<News> {
        let (old, new) = std::thread::scope(|scope| {
            let old = scope.spawn(|| self.old.read());
            let new = self.new.read();
            (old.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), new)
        });
        Ok(News::between(old?, new?)?)
    }
}
