use std::path::Path;

use anyhow::ensure;
use clap::builder::RangedU64ValueParser;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Answer, Found, Output, merged, print_fields};
use crate::cli::output::{Cell, Tone, plain, tell};
use crate::context_mode::{BUDGETS, DEFAULT_BUDGET, Page, ProblemKind, Report, ReportFile, Root, Summary};
use crate::text::{Size, clip, counted, grouped};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A report id, the start of one, or a report file [default: check them all]
    id: Option<String>,
    /// The byte at which the page starts
    #[arg(long, default_value_t = 0, requires = "id")]
    offset: usize,
    /// The budget of the serialized reply
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BUDGET,
          value_parser = RangedU64ValueParser::<usize>::new().range(*BUDGETS.start() as u64..=*BUDGETS.end() as u64))]
    bytes: usize,
    /// Read as this session, which sees only its own reports
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

impl Arguments {
    pub fn run(self, found: &Found, out: &mut Output) -> anyhow::Result<Answer> {
        let files = found.roots.iter().flat_map(Root::reports).collect_vec();
        let Some(id) = &self.id else {
            return list(&files.into_iter().filter(|file| self.may_read(file)).collect_vec(), out);
        };
        match self.choose(&matching(files, id)?) {
            Ok((file, report)) => self.show(file, &report, out),
            Err(damage) => {
                if out.wants_json() {
                    out.json(&merged([json!({"report": id}), verdict(&Err(damage.clone()))]))?;
                }
                tell(format_args!("{id} {damage}; `ctxscope stores report` lists the reports"));
                Ok(Answer::No)
            }
        }
    }

    fn may_read(&self, file: &ReportFile) -> bool {
        self.session.as_ref().is_none_or(|session| file.is_in_session(session))
    }

    /// One id may stand in several sessions' folders. Any sound copy serves.
    fn choose<'a>(&self, files: &'a [ReportFile]) -> Result<(&'a ReportFile, Report), ProblemKind> {
        let read = files.iter().filter(|file| self.may_read(file)).map(|file| Ok((file, file.read()?)));
        let absent = if files.is_empty() { ProblemKind::Missing } else { ProblemKind::OtherSession };
        read.find_or_first(Result::is_ok).unwrap_or(Err(absent))
    }

    fn show(&self, file: &ReportFile, report: &Report, out: &mut Output) -> anyhow::Result<Answer> {
        let (summary, page) = (report.summary(), report.page(self.offset, self.bytes));
        let offsets = report.pages(self.bytes).map(|page| page.offset).collect_vec();
        if out.wants_json() {
            let page = page.as_ref().map_or_else(|why| json!({"error": why.to_string()}), |page| json!(page));
            out.json(&merged([json!(file), verdict(&Ok(summary)), json!({"page_offsets": offsets}), page]))?;
        } else if let Ok(page) = &page {
            out.line([Tone::Heading.of(&file.id), Tone::Good.of("  ✓ digest matches")])?;
            print_fields(summary.fields(), out)?;
            self.print_page(page, offsets.len(), out)?;
        }
        Ok(page.inspect_err(|refusal| tell(refusal)).is_ok().into())
    }

    fn print_page(&self, page: &Page<'_>, pages: usize, out: &mut Output) -> std::io::Result<()> {
        let budget = format!("{} under a budget of {} bytes", counted(pages, "page"), grouped(self.bytes as u64));
        out.line([Tone::Dim.of(format!("── from offset {}; {budget}", page.offset))])?;
        out.verbatim(page.chunk.as_bytes())?;
        out.line([])?;
        let next = page.next_offset.map_or("last page".into(), |next| format!("next: --offset {next}"));
        out.line([Tone::Dim.of(format!("── {next}"))])
    }
}

/// The files that `wanted` names, which must all be one report.
fn matching(mut files: Vec<ReportFile>, wanted: &str) -> anyhow::Result<Vec<ReportFile>> {
    let path = Path::new(wanted);
    if path.symlink_metadata().is_ok()
        && let Some(file) = ReportFile::at(std::path::absolute(path)?)
    {
        return Ok(vec![file]);
    }
    let start = format!("report-{}", wanted.trim_start_matches("report-").trim_end_matches(".json"));
    files.retain(|file| file.id.starts_with(&start));
    ensure!(files.iter().map(|file| &file.id).all_equal(), "several reports start with {wanted}; give more digits");
    Ok(files)
}

fn verdict(checked: &Result<Summary, ProblemKind>) -> Value {
    match checked {
        Ok(summary) => merged([json!({"verdict": "ok"}), json!(summary)]),
        Err(damage) => json!({"verdict": damage.code(), "problem": damage.to_string()}),
    }
}

fn list(files: &[ReportFile], out: &mut Output) -> anyhow::Result<Answer> {
    let checked: Vec<_> = files.par_iter().map(|file| (file, file.read().map(|report| report.summary()))).collect();
    if out.wants_json() {
        let reports = checked.iter().map(|(file, checked)| merged([json!(file), verdict(checked)]));
        out.json(&json!({"reports": reports.collect_vec()}))?;
    } else if files.is_empty() {
        tell("no reports; only the current Gestalt writes them, in a workspace's .gestalt/context-mode");
    } else {
        let heading = ["report", "session", "check", "kind", "size", "execution", "failures", "ran"];
        out.table(&heading, checked.iter().map(|(file, checked)| row(file, checked)))?;
    }
    Ok(checked.iter().all(|(_, checked)| checked.is_ok()).into())
}

fn row(file: &ReportFile, checked: &Result<Summary, ProblemKind>) -> Vec<Cell> {
    let session = file.session_id.as_deref().map_or("unknown", |id| crate::text::fit(id, 8));
    let mut cells = vec![Tone::Accent.of(file.short_id()), plain(session)];
    match checked {
        Ok(summary) => {
            let tone = if summary.shows_failure() { Tone::Warning } else { Tone::Plain };
            cells.extend([Tone::Good.of("✓ matches"), plain(summary.kind), plain(Size(summary.bytes as u64)).right()]);
            cells.extend([tone.of(summary.exit()), tone.of(summary.failure_count())]);
            cells.push(Tone::Dim.of(clip(summary.subject.as_deref().unwrap_or_default(), 40)));
        }
        Err(damage) => cells.push(Tone::Bad.of(format!("✗ {}", damage.code().replace('_', " ")))),
    }
    // The heading is as long as the first row.
    cells.resize(8, Cell::default());
    cells
}
