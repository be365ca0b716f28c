//! Adds up the records of a session's rollouts as they stream past.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;
use rayon::prelude::*;

use super::outputs::Observed;
use super::{Coverage, CutOutput, Occupancy, Usage};
use crate::fs::Problem;
use crate::home::Home;
use crate::hosts::codex::{Event, Output, Reader, Record, Tokens};

/// Lost fields are named for this many packets of a session. After that they only repeat.
const NAMED_CUT_LIMIT: usize = 200;

#[derive(Default)]
pub(super) struct Tally {
    usage: Usage,
    /// Hashes of the response ids counted so far, which take less room than the ids.
    counted: HashSet<u64>,
    running: Option<Tokens>,
    named_cuts: usize,
    coverage: Coverage,
    has_records: bool,
}

/// An output to parse, outside the lock.
struct Work {
    output: Box<Output>,
    record: u64,
    line: u64,
    with_fields: bool,
}

impl Tally {
    /// Fails if nothing at all could be read. Either way the coverage says how it went.
    pub fn read(&mut self, path: &Path, reader: Result<Reader, Problem>, home: &Home) -> Result<(), Problem> {
        self.has_records = false;
        let outcome = reader.and_then(|mut reader| {
            self.stream(&mut reader, home);
            self.coverage.is_unfinished = reader.is_unfinished();
            let foreign = || {
                (!self.has_records).then(|| {
                    Problem::Io("holds no record of a Codex rollout, which has one JSON object to a line".into())
                })
            };
            reader.problem().cloned().or_else(foreign).map_or(Ok(()), Err)
        });
        let problem = outcome.as_ref().err().map(ToString::to_string);
        self.usage.coverage.push(Coverage { path: path.to_owned(), problem, ..std::mem::take(&mut self.coverage) });
        outcome.or_else(|problem| if self.has_records { Ok(()) } else { Err(problem) })
    }

    /// One thread at a time reads on, while the others parse the outputs that it found.
    fn stream(&mut self, reader: &mut Reader, home: &Home) {
        let shared = Mutex::new(self);
        let tally = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        reader.filter_map(|record| tally().add(record)).par_bridge().for_each(|work| {
            match Observed::of(&work.output, work.with_fields, home) {
                Ok(observed) => tally().add_output(observed, &work),
                Err(_) => tally().add_broken(work.line),
            }
        });
    }

    fn add(&mut self, Record { index, line, at, event }: Record) -> Option<Work> {
        if let Event::Broken(_) = event {
            self.add_broken(line);
            return None;
        }
        self.has_records = true;
        let usage = &mut self.usage;
        usage.last_active = usage.last_active.max(Some(at));
        let (turns, compactions) = (usage.turns.get_or_insert(0), usage.compactions.get_or_insert(0));
        usage.reader.get_or_insert_default();
        match event {
            Event::Meta(meta) => {
                (usage.session_id, usage.codex_version, usage.forked_from) =
                    (meta.id, meta.cli_version, meta.forked_from_id);
            }
            Event::TurnStarted => *turns += 1,
            Event::Compacted => *compactions += 1,
            Event::Usage { response_id, tokens } => {
                let hash = |id| foldhash::quality::FixedState::default().hash_one(id);
                if response_id.is_none_or(|id| self.counted.insert(hash(id))) {
                    usage.tokens = Some(usage.tokens.into_iter().chain([tokens]).sum());
                    *usage.responses.get_or_insert(0) += 1;
                }
            }
            Event::Running { total, occupied, window } => {
                self.running = Some(total);
                usage.occupancy = Some(Occupancy { tokens: occupied, window });
            }
            Event::Output(output) => {
                return Some(Work { output, record: index, line, with_fields: self.named_cuts < NAMED_CUT_LIMIT });
            }
            Event::Workspace(_) | Event::TurnAborted | Event::Resumed | Event::Broken(_) => {}
        }
        None
    }

    fn add_output(&mut self, observed: Observed, work: &Work) {
        observed.guards.into_iter().for_each(|(mode, bytes)| self.usage.guard_calls.add(mode, bytes));
        let reader = self.usage.reader.get_or_insert_default();
        reader.calls += observed.reader.calls;
        reader.failed += observed.reader.failed;
        if let Some(cut) = observed.cut {
            self.named_cuts += usize::from(cut.lost_fields.is_some());
            let rollout = self.usage.coverage.len();
            self.usage.cuts.push(CutOutput { rollout, record: work.record, line: work.line, ..cut });
        }
    }

    fn add_broken(&mut self, line: u64) {
        self.coverage.broken_lines += 1;
        self.coverage.first_broken_line = Some(self.coverage.first_broken_line.map_or(line, |first| first.min(line)));
    }

    pub fn finish(mut self) -> Usage {
        self.usage.cuts.sort_unstable_by_key(|cut| (cut.rollout, cut.record));
        // Threads race past the limit by a few. Dropping those makes every run print the same.
        let named = self.usage.cuts.iter_mut().filter(|cut| cut.lost_fields.is_some());
        named.skip(NAMED_CUT_LIMIT).for_each(|cut| cut.lost_fields = None);
        Usage { tokens: self.usage.tokens.or(self.running), ..self.usage }
    }
}
