use std::path::Path;

use anyhow::Context;
use serde_json::json;

use super::output::{Tone, plain, tell};
use super::{Answer, Options, Output};
use crate::digest::DigestStatus;
use crate::fs::{self, Problem};
use crate::loopx::paste::{self, Error, PASTE_LIMIT, Target};
use crate::text;
use crate::ui::{Opening, Start};
use crate::view::verdict;

/// Open a pasted read command, cursor, reference or response at the right file and node
///
/// The text is only parsed, never run. With --json or into a pipe, prints where it leads, and exits 1
/// if the digest differs, or the file or a pointer is missing.
#[derive(Debug, clap::Args)]
pub struct Open {
    /// What was copied, in quotes; - reads it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Open {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let pasted = self.pasted()?;
        let target = match paste::open(&pasted, &options.home()?) {
            Err(ref error @ Error::File { ref path, problem: Problem::Missing }) => {
                tell(error);
                if out.wants_json() {
                    out.json(&json!({"path": path.to_string_lossy(), "pointers": [], "digest_status": "missing"}))?;
                }
                return Ok(Answer::No);
            }
            opened => opened?,
        };
        if out.wants_json() {
            print_json(&target, out)?;
        } else if out.is_terminal() {
            drop(target);
            return super::browse::show(Start::File(Box::new(Opening::pasted(pasted))), options);
        } else {
            print_text(&target, out)?;
        }
        Ok((target.digest_status() != DigestStatus::Differs && target.missing.is_empty()).into())
    }

    fn pasted(self) -> anyhow::Result<String> {
        if self.text != "-" {
            return Ok(self.text);
        }
        let bytes = fs::read_named(Path::new("-"), PASTE_LIMIT).context("standard input")?;
        Ok(text::decode(&bytes).into_owned())
    }
}

fn print_json(target: &Target, out: &mut Output) -> std::io::Result<()> {
    out.json(&json!({
        "path": target.path.to_string_lossy(),
        "pointers": target.pointers,
        "digest_status": target.digest_status(),
        "focus": target.focus,
        "missing": target.missing,
        "sha256": target.sha256,
        "expected_sha256": target.expected,
        "digest_belongs_to": target.digest_owner.as_deref().map(Path::to_string_lossy),
        "notes": target.notes,
    }))
}

fn print_text(target: &Target, out: &mut Output) -> std::io::Result<()> {
    let verdict = verdict::of_digest(target.digest_status());
    let verdict = verdict.tone.of(format_args!("{}…  {}", target.sha256.short(), verdict.text));
    let focus = Some(&target.focus).filter(|focus| !target.pointers.contains(focus));
    let pointers = focus.into_iter().chain(&target.pointers);
    let rows = [("file", plain(target.path.display())), ("digest", verdict)]
        .into_iter()
        .chain(pointers.map(|pointer| ("at", Tone::Accent.of(text::shell_word(pointer.as_str())))))
        .chain(target.notes.iter().map(|note| ("note", plain(note))));
    out.facts(rows)
}
