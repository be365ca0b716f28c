use std::path::PathBuf;

use anyhow::Context;

use super::output::tell;
use super::{Answer, Options, Output};
use crate::json::{Document, Pointer};

#[derive(Debug, clap::Args)]
pub struct Get {
    /// A JSON or JSON Lines file; - is standard input
    file: PathBuf,
    /// Such as /a/0/b; '' is the root
    pointer: Pointer,
    /// Decode a string instead of printing it with quotes and escapes
    #[arg(long, short)]
    raw: bool,
}

impl Get {
    pub fn run(self, _: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let document = Document::read_named(&self.file)?;
        let record = self.pointer.tokens().next().and_then(|token| document.root().step(&token).ok());
        if let Some(error) = record.and_then(|record| record.value.error()) {
            return Err(error.clone()).with_context(|| self.file.display().to_string());
        }
        let value = match document.root().select(&self.pointer) {
            Ok(value) => value,
            Err(miss) => {
                tell(miss);
                return Ok(Answer::No);
            }
        };
        match value.as_str().filter(|_| self.raw) {
            Some(string) => out.verbatim(string.decode().as_bytes())?,
            None => out.verbatim(value.raw().trim_ascii_end())?,
        }
        out.line([])?;
        Ok(Answer::Yes)
    }
}
