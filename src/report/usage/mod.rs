//! What one session was offered, what reached the model, and what the provider counted.
//!
//! Bytes and tokens stay apart, and no figure here says what delivery saved.

mod outputs;
mod tally;
mod words;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use crate::fs::{self, Problem};
use crate::home::Home;
use crate::hosts::codex::{self, CutKind, Interest, Reader, Tokens};
use crate::loopx::capture::read_object;
use crate::loopx::root::Places;
use crate::loopx::turns::LostFields;
use crate::timeline::{Mode, Session};
use tally::Tally;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Usage {
    pub session_id: Option<String>,
    pub codex_version: Option<String>,
    pub forked_from: Option<String>,
    pub last_active: Option<Timestamp>,
    /// This and the other counts of a transcript are `None` when there is none to read.
    pub turns: Option<u64>,
    pub compactions: Option<u64>,
    pub guard_calls: GuardCalls,
    pub reader: Option<ReaderCalls>,
    pub tokens: Option<Tokens>,
    /// How many of the provider's responses `tokens` adds up. `None` if it is Codex's running total.
    pub responses: Option<u64>,
    pub occupancy: Option<Occupancy>,
    pub cuts: Vec<CutOutput>,
    pub coverage: Vec<Coverage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct GuardCalls {
    pub full: u64,
    pub delta: u64,
    pub inline: u64,
    pub error: u64,
    /// The output went through a filter, or was not JSON.
    pub unknown: u64,
    /// What the agent was pointed at or shown inline, whether or not it read that.
    pub offered_bytes: u64,
    /// Calls whose size is unknown, and so is missing from `offered_bytes`.
    pub unmeasured: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ReaderCalls {
    pub calls: u64,
    pub failed: u64,
}

/// How full the model's context was after its latest response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Occupancy {
    pub tokens: u64,
    pub window: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CutOutput {
    pub call_id: String,
    pub kind: CutKind,
    /// Which of the session's rollouts, as an index into `coverage`.
    pub rollout: usize,
    /// The first token of its pointer in that rollout.
    pub record: u64,
    pub line: u64,
    pub original_bytes: u64,
    pub received_bytes: u64,
    pub is_packet: bool,
    /// The inference rests on the limit configured today, as the rollout records none.
    pub is_limit_assumed: bool,
    pub lost_fields: Option<Box<LostFields>>,
}

/// How much of one rollout could be read.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    #[serde(serialize_with = "crate::home::lossy")]
    pub path: PathBuf,
    pub broken_lines: u64,
    pub first_broken_line: Option<u64>,
    pub is_unfinished: bool,
    /// Why the reading stopped early, or never began.
    pub problem: Option<String>,
}

/// Reads rollouts under the settings of one Codex home.
pub struct Meter {
    interest: Interest,
    home: Home,
}

impl Meter {
    pub fn new(places: &Places) -> Self {
        let mut interest = Interest::in_outputs_with(&outputs::needles()).and_tokens();
        if let Some(codex_home) = &places.codex_home {
            interest =
                interest.under_limit(codex::output_limit(codex_home, &places.home, None).tokens.unwrap_or(10_000));
        }
        Self { interest, home: places.home.clone() }
    }

    /// A rollout that the user named: a file, a pipe, or `-`.
    pub fn named(&self, path: &Path) -> Result<Usage, Problem> {
        let mut tally = Tally::default();
        tally.read(path, Reader::open_named(path, &self.interest), &self.home)?;
        let mut usage = tally.finish();
        usage.session_id = usage.session_id.or_else(|| Some(codex::Rollout::at(path)?.thread_id));
        Ok(usage)
    }

    /// A thread, from all of its rollouts. One that cannot be read shows in the coverage.
    pub fn thread(&self, id: &str, rollouts: impl IntoIterator<Item = impl AsRef<Path>>) -> Usage {
        let mut tally = Tally::default();
        for path in rollouts {
            let reader = Reader::open(path.as_ref(), codex::Cursor::default(), &self.interest);
            drop(tally.read(path.as_ref(), reader, &self.home));
        }
        Usage { session_id: Some(id.to_owned()), ..tally.finish() }
    }

    /// A session of the timeline, from its transcript if it has one.
    pub fn session(&self, session: &Session) -> Usage {
        let id = session.id.as_deref().map_or_else(|| session.short_id(), str::to_owned);
        let mut usage = self.thread(&id, session.transcript.iter().map(|transcript| &transcript.path));
        usage.complete_from(session);
        usage
    }
}

impl Usage {
    /// Whether LoopX's own files could add something.
    pub fn is_partial(&self) -> bool {
        self.turns.is_none() || self.cuts.iter().any(|cut| cut.lost_fields.as_ref().is_some_and(|it| !it.is_complete))
    }

    /// Fills in what the transcript lacks from LoopX's captures of the same session.
    pub fn complete_from(&mut self, session: &Session) {
        if self.turns.is_none() {
            session.deliveries.iter().for_each(|row| self.guard_calls.add(Some(row.mode), row.offered_bytes()));
            self.last_active = Some(session.last_active);
        }
        for cut in &mut self.cuts {
            let Some(lost) = cut.lost_fields.as_mut().filter(|lost| !lost.is_complete) else { continue };
            let path = &self.coverage[cut.rollout].path;
            let row = session.deliveries.iter().find(|row| {
                row.call.as_ref().is_some_and(|(transcript, call)| call.record == cut.record && **transcript == **path)
            });
            let file = row.and_then(|row| row.decision.as_ref()).filter(|file| !file.is_outside);
            if let Some(decision) = file.and_then(|file| read_object(&file.path, fs::DOCUMENT_LIMIT).ok()) {
                lost.complete_from(decision.root());
            }
        }
    }
}

impl GuardCalls {
    fn add(&mut self, mode: Option<Mode>, bytes: Option<u64>) {
        *match mode {
            Some(Mode::Full) => &mut self.full,
            Some(Mode::Delta) => &mut self.delta,
            Some(Mode::Inline) => &mut self.inline,
            Some(Mode::Error) => &mut self.error,
            None => &mut self.unknown,
        } += 1;
        self.offered_bytes = self.offered_bytes.saturating_add(bytes.unwrap_or(0));
        self.unmeasured += u64::from(bytes.is_none() && mode != Some(Mode::Error));
    }

    pub fn total(&self) -> u64 {
        self.full + self.delta + self.inline + self.error + self.unknown
    }
}
