//! The two files that a comparison reads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;

use super::News;
use crate::json::Document;
use crate::loopx::capture::{Role, files_in};
use crate::text::shell_command;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// By the user, so it may be a link, a pipe or JSON Lines.
    Named(PathBuf),
    /// In another program's tree.
    Found(PathBuf),
    /// A packet that was printed into a transcript, with the name that `diff` knows it by.
    Printed { name: PathBuf, text: Arc<str> },
}

impl Source {
    pub fn path(&self) -> &Path {
        let (Self::Named(path) | Self::Found(path) | Self::Printed { name: path, .. }) = self;
        path
    }

    pub fn read(&self) -> anyhow::Result<Document> {
        match self {
            Self::Named(path) => Document::read_named(path),
            Self::Found(path) => Document::read(path),
            Self::Printed { name, text } => {
                Document::parse(text.as_bytes().to_vec()).with_context(|| name.display().to_string())
            }
        }
    }

    /// The file itself, or the most telling file of a capture directory that `other` has too.
    fn file(&self, other: &Path) -> anyhow::Result<Self> {
        let directory = self.path();
        let is_refused_link = matches!(self, Self::Found(_)) && directory.is_symlink();
        if is_refused_link || !directory.is_dir() {
            return Ok(self.clone());
        }
        let files = files_in(directory, &Role::TO_COMPARE)?;
        let is_shared = |file: &&PathBuf| {
            file.file_name().is_some_and(|name| other.ends_with(name) || other.join(name).symlink_metadata().is_ok())
        };
        Ok(Self::Found(files.iter().find(is_shared).unwrap_or(&files[0]).clone()))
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

    pub fn read(&self) -> anyhow::Result<(Document, Document)> {
        std::thread::scope(|scope| {
            let old = scope.spawn(|| self.old.read());
            let new = self.new.read();
            Ok((old.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, new?))
        })
    }

    pub fn compare(&self) -> anyhow::Result<News> {
        let (old, new) = self.read()?;
        Ok(News::between(old, new)?)
    }

    /// The shell command that gives the two files to `subcommand`.
    pub fn command(&self, subcommand: &[&str]) -> String {
        let files = [&self.old, &self.new].map(|source| crate::home::real(source.path()).display().to_string());
        shell_command(["ctxscope"].iter().chain(subcommand).copied().chain(files.iter().map(String::as_str)))
    }
}
