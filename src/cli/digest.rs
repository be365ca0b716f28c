use std::path::PathBuf;

use anyhow::Context;

use super::output::plain;
use super::{Answer, Options, Output};
use crate::digest::FileDigest;
use crate::fs;
use crate::json::Document;
use crate::json::canonical::{self, Dialect};

#[derive(Debug, clap::Args)]
pub struct Digest {
    /// A JSON or JSON Lines file, plain, .zst or .gz; - is standard input
    file: PathBuf,
}

impl Digest {
    pub fn run(self, _: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let name = || self.file.display().to_string();
        let bytes = fs::read_named(&self.file, fs::DOCUMENT_LIMIT).with_context(name)?;
        let file_sha256 = FileDigest::of(&*bytes);
        let document = Document::one_value(bytes).with_context(name)?;
        let context_digest = canonical::digest(document.root(), Dialect::JavaScript).with_context(name)?;
        if out.wants_json() {
            out.json(&serde_json::json!({ "file_sha256": file_sha256, "context_digest": context_digest }))?;
        } else {
            out.facts([("file", plain(file_sha256)), ("context", plain(context_digest))])?;
        }
        Ok(Answer::Yes)
    }
}
