//! Search ranked as the server ranks it. The server itself is never asked: its searches write.

use foldhash::HashSet;
use indexmap::IndexMap;
use itertools::Itertools;
use rusqlite::Connection;
use serde::Serialize;

use super::ranking::{self, Terms};
use super::{Chunk, ContentType, Error, Store};
use crate::sqlite::{has_table, is_blank, rows};
use crate::text::counted;

/// The most hits that the agent gets for one query.
const AGENT_HITS: usize = 2;
/// The rows it draws from each table when it filters by project, and has sessions to filter them by.
const AGENT_CANDIDATES: usize = 80;
/// The constant of reciprocal rank fusion.
const FUSION: f64 = 60.0;

#[derive(Clone, Debug)]
pub struct Search {
    pub query: String,
    pub limit: usize,
    /// Only sources whose label contains this.
    pub source: Option<String>,
    pub content_type: Option<ContentType>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    /// The label of its source.
    pub source: String,
    #[serde(flatten)]
    pub chunk: Chunk,
    /// The fused score, which chooses the hits. Their order also depends on titles and proximity.
    pub score: f64,
    /// Its place, from 1, among the hits that the agent would be given by a server that filters by project.
    pub agent_rank: Option<usize>,
    /// The same, from a server that does not.
    pub unfiltered_agent_rank: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Matched,
    NoMatch,
    /// Nothing is indexed, so nothing could match.
    #[default]
    Empty,
}

#[derive(Clone, Debug, Default)]
pub struct Results {
    pub outcome: Outcome,
    pub hits: Vec<Hit>,
    /// From a server that filters by project. Drawn from more candidates than `hits`, so not always among them.
    pub agent_hits: Vec<Hit>,
    /// From a server that does not. The store does not record which kind the agent has.
    pub unfiltered_agent_hits: Vec<Hit>,
    /// What was searched for instead, when the query as typed found nothing.
    pub corrected: Option<String>,
    /// Why the sessions that the server filters by could not be read.
    unread_sessions: Option<Error>,
}

/// The best rows of the stem table, then of the trigram table.
struct Candidates {
    lists: [Vec<Hit>; 2],
    terms: Terms,
}

impl Hit {
    /// `●` if the agent would be given it, and `◐` if that depends on how its server was started.
    pub fn agent_mark(&self) -> Option<char> {
        match (self.agent_rank, self.unfiltered_agent_rank) {
            (Some(_), Some(_)) => Some('●'),
            (None, None) => None,
            _ => Some('◐'),
        }
    }

    /// The first line that holds a word of `query`, or else the first with any text.
    pub fn excerpt(&self, query: &str) -> &str {
        let words = ranking::correctable(query);
        let lines = || self.chunk.content.lines().map(str::trim).filter(|line| !line.is_empty());
        let has_word = |line: &&str| words.iter().any(|word| line.to_lowercase().contains(word));
        let body = || lines().filter(|line| !line.starts_with('#'));
        body().find(has_word).or_else(|| body().next()).or_else(|| lines().next()).unwrap_or_default()
    }
}

impl Results {
    /// The hits with their places from 1, then any that only the agent would get.
    pub fn all(&self) -> impl Iterator<Item = (Option<usize>, &Hit)> {
        let listed = (1..).map(Some).zip(&self.hits);
        let given = self.agent_hits.iter().chain(&self.unfiltered_agent_hits).map(|hit| (None, hit));
        listed.chain(given).unique_by(|(_, hit)| hit.chunk.row)
    }

    /// Why the agent's hits are in doubt, if they are.
    pub fn caveat(&self) -> Option<String> {
        if let Some(error) = &self.unread_sessions {
            return Some(format!("The agent may get other hits, since its sessions cannot be read: {error}."));
        }
        if chunk_rows(&self.agent_hits) == chunk_rows(&self.unfiltered_agent_hits) {
            return None;
        }
        Some(format!(
            "The agent's hits depend on how its server was started, which the store does not record. It gets {} from \
             the plain context-mode command, and {} with CONTEXT_MODE_PROJECT_DIR set, as the plugin launcher does. \
             Then the server weighs more candidates, and skips what sessions in another folder indexed, even a \
             sub-folder or a worktree.",
            counted(self.unfiltered_agent_hits.len(), "hit"),
            counted(self.agent_hits.len(), "hit"),
        ))
    }

    fn mark_agent_ranks(&mut self) {
        let (filtered, plain) = (chunk_rows(&self.agent_hits), chunk_rows(&self.unfiltered_agent_hits));
        for hit in self.hits.iter_mut().chain(&mut self.agent_hits).chain(&mut self.unfiltered_agent_hits) {
            let rank = |given: &[_]| given.iter().position(|row| *row == hit.chunk.row).map(|index| index + 1);
            (hit.agent_rank, hit.unfiltered_agent_rank) = (rank(&filtered), rank(&plain));
        }
    }
}

impl Store {
    pub fn search(&self, search: &Search) -> Result<Results, Error> {
        let Some(content) = &self.content else { return Ok(Results::default()) };
        let (foreign, unread_sessions) = match self.sessions_of_other_projects() {
            Ok(foreign) => (foreign, None),
            Err(error) => (HashSet::default(), Some(error)),
        };
        content.read(|connection| {
            if is_blank(connection)? || !connection.prepare("SELECT 1 FROM chunks")?.exists([])? {
                return Ok(Results::default());
            }
            let mut results = self.rank(&Candidates::find(connection, &search.query, search)?, search, &foreign);
            if results.agent_hits.is_empty()
                && let Some(corrected) = correct(connection, &search.query)?
            {
                let again = self.rank(&Candidates::find(connection, &corrected, search)?, search, &foreign);
                if results.hits.is_empty() {
                    results = Results { corrected: Some(corrected), ..again };
                } else {
                    results.agent_hits = again.agent_hits;
                }
            }
            results.mark_agent_ranks();
            Ok(Results { unread_sessions: unread_sessions.clone(), ..results })
        })
    }

    fn rank(&self, candidates: &Candidates, search: &Search, foreign: &HashSet<String>) -> Results {
        let best = |limit| candidates.order(candidates.fuse(drawn_for(limit), self.is_gestalt), limit);
        let drawn = if self.sessions.is_empty() { drawn_for(AGENT_HITS) } else { AGENT_CANDIDATES };
        let mut visible = candidates.fuse(drawn, self.is_gestalt);
        visible.retain(|hit| hit.chunk.session_id.as_ref().is_none_or(|id| !foreign.contains(id)));
        let hits = best(search.limit);
        Results {
            outcome: if hits.is_empty() { Outcome::NoMatch } else { Outcome::Matched },
            hits,
            agent_hits: candidates.order(visible, AGENT_HITS),
            unfiltered_agent_hits: best(AGENT_HITS),
            ..Results::default()
        }
    }
}

fn chunk_rows(hits: &[Hit]) -> Vec<i64> {
    hits.iter().map(|hit| hit.chunk.row).collect()
}

fn drawn_for(hits: usize) -> usize {
    hits.saturating_mul(2).max(10)
}

impl Candidates {
    fn find(connection: &Connection, query: &str, search: &Search) -> rusqlite::Result<Self> {
        let stems = best_rows(connection, "chunks", &ranking::stem_query(query), search)?;
        let trigrams = best_rows(connection, "chunks_trigram", &ranking::trigram_query(query), search)?;
        Ok(Self { lists: [stems, trigrams], terms: Terms::of(query) })
    }

    /// The first `drawn` of each list as one, best first.
    fn fuse(&self, drawn: usize, by_row: bool) -> Vec<Hit> {
        let mut fused = IndexMap::new();
        for (index, hit) in self.lists.iter().flat_map(|list| list.iter().take(drawn).enumerate()) {
            let identity = (&hit.source, &hit.chunk.title, by_row.then_some(hit.chunk.row));
            fused.entry(identity).or_insert_with(|| hit.clone()).score += 1.0 / (FUSION + 1.0 + index as f64);
        }
        fused.into_values().sorted_by(|one, other| other.score.total_cmp(&one.score)).collect()
    }

    /// The best `limit` of `fused`, in the order in which they are shown.
    fn order(&self, fused: Vec<Hit>, limit: usize) -> Vec<Hit> {
        let boosted = fused.into_iter().take(limit).map(|hit| (self.terms.boost(&hit.chunk), hit));
        boosted.sorted_by(|(one, _), (other, _)| other.total_cmp(one)).map(|(_, hit)| hit).collect()
    }
}

/// Ranks by the index alone, and reads the text of the winners only.
fn best_rows(connection: &Connection, table: &str, expression: &str, search: &Search) -> rusqlite::Result<Vec<Hit>> {
    if expression.is_empty() || !has_table(connection, table)? {
        return Ok(Vec::new());
    }
    let ranked = format!(
        "SELECT rowid AS row FROM {table} WHERE {table} MATCH ?1
           AND (?2 IS NULL OR CAST(source_id AS INTEGER) IN (SELECT id FROM sources WHERE instr(lower(label), lower(?2))))
           AND (?3 IS NULL OR content_type = ?3)
         ORDER BY bm25({table}, 5.0, 1.0), rowid LIMIT ?4"
    );
    let limit = i64::try_from(drawn_for(search.limit).max(AGENT_CANDIDATES)).unwrap_or(i64::MAX);
    let arguments = (expression, &search.source, search.content_type.map(|kind| kind.to_string()), limit);
    let whole = format!(
        "SELECT chunk.rowid AS row, chunk.*, label FROM {table} AS chunk
         JOIN sources ON sources.id = CAST(chunk.source_id AS INTEGER) WHERE chunk.rowid = ?1"
    );
    let hit = |row| {
        rows(connection, &whole, [row], |it| Hit {
            source: it.text("label"),
            chunk: Chunk::read(it),
            score: 0.0,
            agent_rank: None,
            unfiltered_agent_rank: None,
        })
    };
    rows(connection, &ranked, arguments, |row| row.integer("row"))?.into_iter().map(hit).flatten_ok().collect()
}

/// `query` with each word replaced by the nearest indexed one, if that changes any.
fn correct(connection: &Connection, query: &str) -> rusqlite::Result<Option<String>> {
    let words = ranking::correctable(query);
    let lengths = words.iter().map(|word| word.chars().count()).minmax().into_option();
    let (Some((shortest, longest)), true) = (lengths, has_table(connection, "vocabulary")?) else { return Ok(None) };
    // The first word wins a tie, so the rows are left in the order that the server's own query gives.
    let sql = "SELECT word FROM vocabulary WHERE length(word) BETWEEN ?1 - 3 AND ?2 + 3";
    let known = rows(connection, sql, [shortest, longest], |row| row.text("word"))?;
    let nearest = |word: &String| {
        let (length, allowed) = (word.chars().count(), ranking::edits_allowed(word));
        let near = known.iter().filter(|known| known.chars().count().abs_diff(length) <= allowed);
        let edits = near.map(|known| (strsim::levenshtein(word, known), known)).filter(|(edits, _)| *edits <= allowed);
        edits.min_by_key(|(edits, _)| *edits).map_or(word, |(_, known)| known).clone()
    };
    let corrected = words.iter().map(nearest).collect_vec();
    Ok((corrected != words).then(|| corrected.join(" ")))
}
