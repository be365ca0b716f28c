use std::path::PathBuf;

use anyhow::Context;

use super::output::tell;
use super::{Answer, Options, Output};
use crate::fs::Links;
use crate::json::{Document, PageReader, Pointer};

#[derive(Debug, clap::Args)]
pub struct Get {
    /// A JSON or JSON Lines file, plain, .zst or .gz; - is standard input
    file: PathBuf,
    /// Such as /a/0/b; '' is the root
    pointer: Pointer,
    /// Decode a string instead of printing it with quotes and escapes
    #[arg(long, short)]
    raw: bool,
}

impl Get {
    pub fn run(self, _: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let name = || self.file.display().to_string();
        let mut pages = PageReader::open(&self.file, Links::Follow).with_context(name)?.peekable();
        while let Some(page) = pages.next() {
            let page = page.with_context(name)?;
            if self.pointer.is_root() {
                // Every page is part of the root.
                let is_last = pages.peek().is_none();
                self.print(&page.parse(), is_last, out)?;
            } else if !page.ends_before(self.pointer.record()) || pages.peek().is_none() {
                return self.print(&page.parse(), true, out);
            }
        }
        Ok(Answer::Yes)
    }

    fn print(&self, page: &Document, is_last: bool, out: &mut Output) -> anyhow::Result<Answer> {
        let record = self.pointer.tokens().next().and_then(|token| page.root().step(&token).ok());
        if let Some(error) = page.error().or(record.and_then(|record| record.value.error())) {
            return Err(error.clone()).with_context(|| self.file.display().to_string());
        }
        let value = match page.root().select(&self.pointer) {
            Ok(value) => value,
            Err(miss) => {
                tell(miss);
                return Ok(Answer::No);
            }
        };
        match value.as_str() {
            Some(string) if self.raw => out.verbatim(string.decode().as_bytes())?,
            _ if is_last => out.verbatim(value.raw().trim_ascii_end())?,
            _ => out.verbatim(value.raw())?,
        }
        if is_last {
            out.line([])?;
        }
        Ok(Answer::Yes)
    }
}
