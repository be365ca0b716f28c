use itertools::Itertools;
use serde_json::{Value, json};

use super::{Answer, Found, Output, identity, merged, print_problem};
use crate::cli::output::{Tone, plain};
use crate::context_mode::{ContentType, Error, Hit, Outcome, Results, Root, Search, Store};
use crate::text::clip;

const EXCERPT_CELLS: usize = 110;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Plain words; nothing in them is syntax
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// The most hits from each store
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Only sources whose label contains TEXT
    #[arg(long, value_name = "TEXT")]
    source: Option<String>,
    /// Only chunks of this type
    #[arg(long, value_name = "TYPE")]
    content_type: Option<ContentType>,
}

type Searched<'a> = (&'a Root, &'a Store, Result<Results, Error>);

impl Arguments {
    pub fn run(self, found: &Found, out: &mut Output) -> anyhow::Result<Answer> {
        let Self { query, limit, source, content_type } = self;
        let search = Search { query, limit: limit as usize, source, content_type };
        let searched = found.stores().map(|(root, store)| (root, store, store.search(&search))).collect_vec();
        if out.wants_json() {
            out.json(&to_json(&searched))?;
        } else {
            for (root, store, results) in &searched {
                found.print_heading(root, store, out)?;
                match results {
                    Ok(results) => print_results(results, &search.query, out)?,
                    Err(problem) => print_problem(problem, out)?,
                }
            }
            if searched.iter().any(|(.., results)| results.as_ref().is_ok_and(|it| !it.hits.is_empty())) {
                out.line([
                    Tone::Dim.of("● the agent would be given this hit (fewer once it searches often); ◐ it might")
                ])?;
            }
        }
        Ok(searched.iter().all(|(.., results)| results.is_ok()).into())
    }
}

fn to_json(searched: &[Searched<'_>]) -> Value {
    let hits = |list: fn(&Results) -> &[Hit]| {
        let of_store = |(root, store, results): &Searched<'_>| {
            results.iter().flat_map(list).map(|hit| merged([json!(hit), identity(root, store)])).collect_vec()
        };
        searched.iter().flat_map(of_store).collect_vec()
    };
    let stores = searched.iter().map(|(root, store, results)| {
        let outcome = match results {
            Ok(results) => {
                json!({"outcome": results.outcome, "corrected": results.corrected, "caveat": results.caveat()})
            }
            Err(problem) => json!({"outcome": "unreadable", "problem": problem.to_string()}),
        };
        merged([identity(root, store), outcome])
    });
    json!({
        "hits": hits(|it| &it.hits),
        "agent_hits": hits(|it| &it.agent_hits),
        "unfiltered_agent_hits": hits(|it| &it.unfiltered_agent_hits),
        "stores": stores.collect_vec(),
    })
}

fn print_results(results: &Results, query: &str, out: &mut Output) -> std::io::Result<()> {
    match results.outcome {
        Outcome::Empty => return out.line([Tone::Dim.of("  empty: nothing is indexed, so nothing could match")]),
        Outcome::NoMatch => return out.line([Tone::Dim.of("  no match")]),
        Outcome::Matched => {}
    }
    if let Some(corrected) = &results.corrected {
        out.line([Tone::Warning.of(format!("  nothing as typed; these match \"{corrected}\""))])?;
    }
    for (place, hit) in results.all() {
        let mark = Tone::Good.of(hit.agent_mark().unwrap_or(' '));
        let place = Tone::Dim.of(format!("{:>3} ", place.map_or("+".into(), |place| place.to_string())));
        out.line([
            place,
            mark,
            plain(" "),
            Tone::Accent.of(&hit.chunk.title),
            Tone::Dim.of(format!("  {}", hit.source)),
        ])?;
        let excerpt = hit.excerpt(results.corrected.as_deref().unwrap_or(query));
        out.line([plain("      "), plain(clip(excerpt, EXCERPT_CELLS))])?;
    }
    if let Some(caveat) = results.caveat() {
        out.line([Tone::Warning.of(format!("  ! {caveat}"))])?;
    }
    Ok(())
}
