use itertools::Itertools;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Answer, Found, Output, identity, merged, print_problem};
use crate::cli::output::{Cell, Tone, plain, tell};
use crate::context_mode::{Error, Expiry, Root, Source, State, Store};
use crate::text::{age, counted, grouped};

/// One store with its files compared.
struct Listing<'a> {
    root: &'a Root,
    store: &'a Store,
    sources: Vec<Compared>,
    threats: Vec<Expiry>,
    problem: Option<Error>,
}

#[derive(Serialize)]
struct Compared {
    #[serde(flatten)]
    source: Source,
    state: State,
    /// Where its file is now.
    file: Option<String>,
}

/// A store may have very many sources, so they are streamed rather than built as a `Value`.
#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    store: Value,
    sources: &'a [Compared],
}

pub fn sources(found: &Found, out: &mut Output) -> anyhow::Result<Answer> {
    let listings = found.stores().map(|(root, store)| Listing::read(root, store)).collect_vec();
    if out.wants_json() {
        let stores = listings.iter().map(|listing| Printed { store: listing.json(), sources: &listing.sources });
        out.json_under("stores", stores.collect_vec())?;
    } else {
        for (index, listing) in listings.iter().enumerate() {
            if index > 0 {
                out.line([])?;
            }
            listing.print(found, out)?;
        }
    }
    Ok(listings.iter().all(|listing| listing.problem.is_none()).into())
}

impl<'a> Listing<'a> {
    fn read(root: &'a Root, store: &'a Store) -> Self {
        let (sources, problem) = store.sources().map_or_else(|error| (Vec::new(), Some(error)), |all| (all, None));
        let threats = store.expiries(&sources, Timestamp::now());
        let compare = |source: Source| {
            let file = store.file_of(&source).map(|path| path.to_string_lossy().into_owned());
            Compared { state: store.state(&source), file, source }
        };
        Self { root, store, sources: sources.into_par_iter().map(compare).collect(), threats, problem }
    }

    fn json(&self) -> Value {
        let warning = |threat: &Expiry| merged([json!(threat), json!({"message": threat.to_string()})]);
        let project = self.store.project_folder().or_else(|| self.store.project.clone());
        let mut fields = identity(self.root, self.store);
        fields["host"] = json!(self.root.host.to_string());
        fields["project"] = json!(project.as_ref().map(|path| path.to_string_lossy()));
        fields["disk_bytes"] = json!(self.store.disk_bytes());
        fields["problem"] = json!(self.problem.as_ref().map(Error::to_string));
        fields["warnings"] = self.threats.iter().map(warning).collect();
        fields
    }

    fn print(&self, found: &Found, out: &mut Output) -> std::io::Result<()> {
        found.print_heading(self.root, self.store, out)?;
        self.threats.iter().try_for_each(|threat| out.line([Tone::Warning.of(format!("  ! {threat}"))]))?;
        match &self.problem {
            Some(problem) => print_problem(problem, out),
            None if self.sources.is_empty() => out.line([Tone::Dim.of("  empty: nothing is indexed")]),
            None => out.table(&["", "state", "chunks", "age", "source"], self.sources.iter().map(source_row)),
        }
    }
}

fn source_row(Compared { source, state, .. }: &Compared) -> Vec<Cell> {
    let why = if let State::Unknown(why) = state { why.as_str() } else { "" };
    vec![
        plain(""),
        crate::view::verdict::of_source(state),
        plain(grouped(source.chunk_count)).right(),
        Tone::Dim.of(source.indexed_at.map_or("?".into(), |at| age(at, Timestamp::now()))).right(),
        plain(&source.label),
        Tone::Dim.of(why),
    ]
}

pub fn chunks(found: &Found, wanted: &str, out: &mut Output) -> anyhow::Result<Answer> {
    let (mut matching, mut is_all) = (Vec::new(), true);
    for (root, store) in found.stores() {
        match store.sources() {
            Ok(all) => {
                matching.extend(all.into_iter().filter(|it| it.label.contains(wanted)).map(|it| (root, store, it)))
            }
            Err(error) => {
                tell(error);
                is_all = false;
            }
        }
    }
    if matching.iter().any(|(.., source)| source.label == wanted) {
        matching.retain(|(.., source)| source.label == wanted);
    }
    let mut listed = Vec::new();
    for (root, store, source) in &matching {
        let chunks = store.chunks(source, usize::MAX)?;
        if out.wants_json() {
            listed.push(merged([identity(root, store), json!({"label": source.label, "chunks": chunks})]));
            continue;
        }
        out.heading(&source.label, format_args!("{} in {}", counted(chunks.len(), "chunk"), store.name()))?;
        for chunk in chunks {
            out.line([Tone::Accent.of(format!("── {}", chunk.title)), Tone::Dim.of(format!("  {}", chunk.summary()))])?;
            out.verbatim(chunk.content.as_bytes())?;
            out.line([])?;
        }
    }
    if out.wants_json() {
        out.json(&json!({"sources": listed}))?;
    }
    if matching.is_empty() {
        tell("no source has that in its label; `ctxscope stores list` shows them all");
    }
    Ok((is_all && !matching.is_empty()).into())
}
