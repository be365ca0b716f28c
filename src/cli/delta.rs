use std::io::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::output::{Tone, plain, tell};
use super::sizes::share;
use super::{Answer, Options, Output};
use crate::json::Document;
use crate::loopx::delta::{Breakdown, Checked, Cost, Verdict, check, make, number_guard};
use crate::text::{Size, counted};

#[derive(Debug, clap::Args)]
pub struct Delta {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Apply a delta to its base and check both context digests
    Check(Files),
    /// Print the change tree that LoopX would send for CURRENT, given the saved file BASE
    Make {
        /// The earlier full view; - is standard input
        base: PathBuf,
        /// The later one
        current: PathBuf,
    },
    /// Show where a delta's bytes went: changed, resent unchanged, copies and structure
    Bytes {
        #[command(flatten)]
        files: Files,
        /// List only the N largest values [default: 20, or all with --json]
        #[arg(long, short = 'n', value_name = "N")]
        limit: Option<usize>,
    },
    /// Print the value that a delta rebuilds, if it is the one that the delta names
    Apply(Files),
}

#[derive(Debug, clap::Args)]
struct Files {
    /// The full view that the delta was made against; - is standard input
    base: PathBuf,
    /// The delta, such as a capture's delivery.json
    delivery: PathBuf,
}

impl Files {
    fn check(&self) -> anyhow::Result<(Document, Document, Checked)> {
        let (base, delivery) = read_both(&self.base, &self.delivery)?;
        let checked = check(base.root(), None, delivery.root())?;
        Ok((base, delivery, checked))
    }
}

fn read_both(first: &Path, second: &Path) -> anyhow::Result<(Document, Document)> {
    let (first, second) = rayon::join(|| Document::read_named_single(first), || Document::read_named_single(second));
    Ok((first?, second?))
}

impl Delta {
    pub fn run(self, _: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        match self.action {
            Action::Check(files) => print_verdict(&files.check()?.2, out),
            Action::Make { base, current } => {
                let (base, current) = read_both(&base, &current)?;
                print_changes(&base, &current, out)
            }
            Action::Bytes { files, limit } => {
                let (base, delivery, checked) = files.check()?;
                let Some(rebuilt) = checked.target() else { return print_verdict(&checked, out) };
                print_breakdown(Breakdown::of(base.root(), delivery.root(), rebuilt), limit, out)
            }
            Action::Apply(files) => {
                let (.., checked) = files.check()?;
                let Some(rebuilt) = checked.target() else {
                    tell(format_args!("{}: {}", checked.verdict, checked.detail));
                    return Ok(Answer::No);
                };
                out.verbatim(rebuilt.document.bytes())?;
                out.line([])?;
                Ok(Answer::Yes)
            }
        }
    }
}

fn print_verdict(checked: &Checked, out: &mut Output) -> anyhow::Result<Answer> {
    let Checked { verdict, detail, context_digest, .. } = checked;
    let is_ok = *verdict == Verdict::Ok;
    if out.wants_json() {
        out.json(&json!({ "verdict": verdict, "context_digest": context_digest, "detail": detail }))?;
    } else {
        let (tone, mark) = if is_ok { (Tone::Good, '✓') } else { (Tone::Bad, '✗') };
        let rebuilt = context_digest.map(|digest| vec![Tone::Dim.of("rebuilt"), plain(digest)]);
        let verdict = vec![tone.of(format!("{mark} {}", verdict)), plain(detail)];
        out.table(&[], [verdict].into_iter().chain(rebuilt))?;
    }
    Ok(is_ok.into())
}

fn print_changes(base: &Document, current: &Document, out: &mut Output) -> anyhow::Result<Answer> {
    let (base, current) = (base.root(), current.root());
    let (changes, guard) = rayon::join(|| make(base, current), || number_guard(base, current));
    let (changes, guard) = (changes?, guard?.map(|guard| guard.to_string()));
    if out.wants_json() {
        // The tree stays text, which keeps its numbers' spellings and allows any depth.
        let facts = [
            ("changes_bytes", json!(changes.changes_bytes)),
            ("context_bytes", json!(changes.context_bytes)),
            ("number_guard", json!(guard)),
        ];
        let facts = facts.iter().format_with(",", |(name, value), write| write(&format_args!("\"{name}\":{value}")));
        out.verbatim(format!("{{\"changes\":{},{facts}}}\n", changes.text).as_bytes())?;
        return Ok(Answer::Yes);
    }
    out.verbatim((changes.text + "\n").as_bytes())?;
    out.flush()?;
    let [tree, whole] = [changes.changes_bytes, changes.context_bytes].map(|bytes| Size(bytes as u64));
    tell(format_args!("the tree weighs {tree}, and the whole value {whole}"));
    if let Some(guard) = guard {
        tell(format_args!("LoopX would send the whole value instead: {guard}"));
    }
    Ok(Answer::Yes)
}

#[derive(Serialize)]
struct BytesReport<'a> {
    verdict: Verdict,
    bytes: usize,
    shares: Map<String, Value>,
    values: &'a [Cost],
}

fn print_breakdown(breakdown: Breakdown, limit: Option<usize>, out: &mut Output) -> anyhow::Result<Answer> {
    let Breakdown { total, shares, costs, .. } = breakdown;
    let limit = limit.unwrap_or(if out.wants_json() { usize::MAX } else { 20 });
    let (shown, rest) = costs.split_at(limit.min(costs.len()));
    if out.wants_json() {
        let shares: Map<_, _> = shares.iter().map(|(share, bytes)| (share.to_string(), json!(bytes))).collect();
        out.json(&BytesReport { verdict: Verdict::Ok, bytes: total, shares, values: shown })?;
        return Ok(Answer::Yes);
    }
    let row = |bytes: usize, more: &[&dyn std::fmt::Display]| {
        [share(bytes as u64, total as u64), more.iter().map(plain).collect()].concat()
    };
    let mut rows = Vec::from_iter(shares.iter().map(|(share, bytes)| row(*bytes, &[&share.label()])));
    rows.push(Vec::new());
    rows.extend(shown.iter().map(|cost| row(cost.bytes, &[&cost.share.label(), &cost.pointer])));
    out.table(&[], rows)?;
    if !rest.is_empty() {
        let (count, bytes) = (counted(rest.len(), "smaller value"), Size(rest.iter().map(|it| it.bytes as u64).sum()));
        out.line([Tone::Dim.of(format!("{count}, {bytes} together; --limit shows them"))])?;
    }
    Ok(Answer::Yes)
}
