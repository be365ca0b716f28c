use std::io;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use itertools::Itertools;

use super::output::{Cell, Tone, plain};
use super::{Answer, Options, Output};
use crate::home::{Home, real};
use crate::scan::verify::{Check, Status};
use crate::text::{counted, grouped};

#[derive(Debug, clap::Args)]
pub struct Verify {
    /// Captures, their files, or directories that hold them [default: everything]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// List the checks that passed too
    #[arg(long, short)]
    all: bool,
}

impl Verify {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        for path in &self.paths {
            ensure!(path.symlink_metadata().is_ok(), "{}: no such file or directory", path.display());
        }
        let paths: Vec<_> = self.paths.iter().map(|path| place_of(path)).collect();
        let mut scanner = options.scanner_of(options.places()?.including(&paths));
        let model = super::options::load(&mut scanner);
        let is_within = |path: &Path| paths.is_empty() || paths.iter().any(|named| path.starts_with(named));
        let is_relevant = |path: &Path| is_within(path) || paths.iter().any(|named| named.starts_with(path));
        let mut checks = scanner.verify(&model, is_relevant);
        // A named file stands for itself; a named directory also for the baselines that its deltas need.
        if !paths.is_empty() && paths.iter().all(|path| !path.is_dir()) {
            checks.retain(|check| is_within(&check.path));
        }
        ensure!(
            paths.is_empty() || !checks.is_empty(),
            "found no capture, session journal or recorded digest there; `ctxscope digest FILE` prints any \
             file's digests"
        );

        let unread: Vec<_> = model.blind_spots().filter(|problem| is_relevant(&problem.path)).collect();
        for problem in &unread {
            checks.push(Check::of_unread(problem));
        }
        if out.wants_json() {
            out.json_under("checks", &checks)?;
        } else if model.is_empty() && checks.is_empty() {
            super::sessions::print_nothing_found(scanner.places(), out)?;
        } else {
            print(&checks, self.all || !paths.is_empty(), &scanner.places().home, out)?;
        }
        scanner.abandon();
        if let Some(problem) = unread.first() {
            bail!("could not check everything: {}: {}", problem.path.display(), problem.kind);
        }
        Ok(checks.iter().all(|check| !check.is_failure()).into())
    }
}

/// The real path, but for a link in a file's own place, which is a finding and not a way through.
fn place_of(path: &Path) -> PathBuf {
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) if !path.is_dir() => real(&Path::new(".").join(parent)).join(name),
        _ => real(path),
    }
}

fn print(checks: &[Check], shows_all: bool, home: &Home, out: &mut Output) -> io::Result<()> {
    let shown = checks.iter().filter(|check| shows_all || check.is_failure());
    out.table(&[], shown.map(|check| cells(check, home)))?;
    let count = |test: &dyn Fn(&Check) -> bool| checks.iter().filter(|check| test(check)).count();
    let failed = count(&Check::is_failure);
    let parts = [
        (count(&|check| check.status == Status::Matches), "match"),
        (failed, "failed"),
        (count(&|check| check.status == Status::NotRecorded), "with no recorded digest"),
        (count(&|check| check.excused), "pruned or outside this home"),
    ];
    let summary = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", grouped(*count as u64)))
        .join(", ");
    let verdict = match failed {
        0 if checks.is_empty() => return out.line([plain("Nothing to check: LoopX has saved no captures here.")]),
        0 if checks.iter().all(|check| check.excused) => plain("Nothing is left to check. "),
        0 => Tone::Good.of("✓ "),
        _ => Tone::Bad.of("✗ "),
    };
    out.line([verdict, plain(format_args!("{}: {summary}", counted(checks.len(), "check")))])
}

fn cells(check: &Check, home: &Home) -> Vec<Cell> {
    let (tone, mark) = match check.status {
        Status::Matches => (Tone::Good, '✓'),
        _ if check.is_failure() => (Tone::Bad, '✗'),
        _ => (Tone::Dim, '·'),
    };
    let digests = check.expected.map(|expected| match check.found {
        Some(found) => format!("recorded {}, found {}", expected.short(), found.short()),
        None => expected.short(),
    });
    vec![
        tone.of(format_args!("{mark} {}", check.status.to_string().replace('_', " "))),
        plain(check.kind),
        plain(home.abbreviate(&check.path)),
        Tone::Dim.of(check.detail.clone().or(digests).unwrap_or_default()),
    ]
}
