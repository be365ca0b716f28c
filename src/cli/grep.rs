use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use super::output::{Tone, plain, tell, tell_problems};
use super::{Answer, Options, Output};
use crate::fs::{self, Problem};
use crate::home;
use crate::json::SharedPointer;
use crate::json::grep::{self, Found};
use crate::json::search::{Case, Query, Syntax};
use crate::loopx::capture::Listing;
use crate::model;
use crate::scan::capture_files;

#[derive(Debug, clap::Args)]
pub struct Grep {
    /// The text to find. Case matters only if it has a capital
    text: String,
    /// Files or capture directories; - is standard input [default: every capture]
    files: Vec<PathBuf>,
    /// Take TEXT as a regular expression
    #[arg(long, short = 'e')]
    regex: bool,
    /// Ignore case even if TEXT has a capital
    #[arg(long, short, conflicts_with = "case_sensitive")]
    ignore_case: bool,
    /// Mind case even if TEXT has no capital
    #[arg(long, short = 's')]
    case_sensitive: bool,
}

#[derive(Serialize)]
struct Match<'a> {
    #[serde(serialize_with = "home::lossy")]
    path: &'a Path,
    pointer: &'a SharedPointer,
    excerpt: &'a str,
}

type Searched = (PathBuf, Result<Found, Problem>);

impl Grep {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let query = Query::new(&self.text, if self.regex { Syntax::Regex } else { Syntax::Literal }, self.case())?;
        let (results, unlisted) = self.search(&query, options)?;
        tell_problems(&unlisted);
        let mut matches = Vec::new();
        let mut troubles = 0;
        for (path, found) in &results {
            let trouble = match found {
                Ok(found) => found.error.as_ref().map(ToString::to_string),
                Err(problem) => Some(problem.to_string()),
            };
            if let Some(trouble) = trouble {
                tell(format_args!("{}: {trouble}", path.display()));
                troubles += 1;
            }
            let hits = found.iter().flat_map(|found| &found.hits);
            matches.extend(hits.map(|hit| Match { path, pointer: &hit.pointer, excerpt: &hit.excerpt }));
        }
        let answer = Answer::from(!matches.is_empty());
        print(&matches, results.len() > 1 || self.files.is_empty(), out)?;
        anyhow::ensure!(
            unlisted.is_empty() && (troubles == 0 || self.files.is_empty()),
            "not everything could be read, so matches may be missing"
        );
        Ok(answer)
    }

    fn case(&self) -> Case {
        match (self.ignore_case, self.case_sensitive) {
            (true, _) => Case::Ignored,
            (_, true) => Case::Exact,
            _ => Case::Smart,
        }
    }

    /// With the places that could not be listed.
    fn search(&self, query: &Query, options: &Options) -> anyhow::Result<(Vec<Searched>, Vec<model::Problem>)> {
        let in_capture = |path: PathBuf| {
            let found = grep::in_capture(&path, query, usize::MAX);
            (path, found)
        };
        if self.files.is_empty() {
            let (files, unlisted) = capture_files(options.places()?);
            return Ok((files.into_par_iter().map(in_capture).collect(), unlisted));
        }
        let named = |path: &PathBuf| match path.is_dir().then(|| Listing::read(home::real(path).into())) {
            Some(capture) if !capture.is_empty() => capture.paths().map(in_capture).collect(),
            _ if fs::is_pipe(path) => vec![(path.clone(), grep::in_named(path, query, usize::MAX))],
            _ => vec![(home::real(path), grep::in_named(path, query, usize::MAX))],
        };
        Ok((self.files.par_iter().flat_map_iter(named).collect(), Vec::new()))
    }
}

fn print(matches: &[Match<'_>], names_files: bool, out: &mut Output) -> std::io::Result<()> {
    if out.wants_json() {
        return out.json_under("matches", matches);
    }
    for in_file in matches.chunk_by(|a, b| a.path == b.path) {
        if names_files {
            out.line([Tone::Heading.of(in_file[0].path.display())])?;
        }
        for found in in_file {
            out.line([
                plain(if names_files { "  " } else { "" }),
                Tone::Accent.of(found.pointer),
                plain("  "),
                plain(found.excerpt),
            ])?;
        }
    }
    Ok(())
}
