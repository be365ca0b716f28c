//! Picks the guard calls, and the events that reset an epoch, out of a rollout's records.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Call, Cut, Mark, MarkKind};
use crate::home::Home;
use crate::hosts::codex::{Body, CutKind, Event, Output, Record};
use crate::loopx::capture::guard::{self, Reply};
use crate::loopx::capture::record::as_name;
use crate::loopx::turns::{Exchange, lost_fields};

/// Between two calls only the first mark of each kind matters, and few files are read whole.
const MARK_LIMIT: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Hearing {
    pub calls: Vec<Arc<Call>>,
    /// The marks since the last call.
    pub since: Vec<Mark>,
    pub cwd: Option<String>,
    pub until: Timestamp,
    pub broken_lines: usize,
}

impl Hearing {
    pub fn hear(&mut self, Record { index, at, event, .. }: Record, home: &Home) {
        self.until = self.until.max(at);
        let kind = match event {
            Event::Workspace(cwd) => {
                let has_moved = self.cwd.as_ref().is_some_and(|before| *before != cwd);
                self.cwd = Some(cwd);
                has_moved.then_some(MarkKind::Moved)
            }
            Event::TurnAborted => Some(MarkKind::Interrupt),
            Event::Resumed => Some(MarkKind::Resume),
            Event::Compacted => Some(MarkKind::Compaction),
            Event::Output(output) => {
                self.hear_output(&output, index, at, home).is_none().then_some(MarkKind::BrokenLine)
            }
            Event::Broken(_) => Some(MarkKind::BrokenLine),
            _ => None,
        };
        kind.into_iter().for_each(|kind| self.mark(Mark { kind, record: index, at }));
    }

    fn mark(&mut self, mark: Mark) {
        self.broken_lines += usize::from(mark.kind == MarkKind::BrokenLine);
        let has_room = self.since.len() < MARK_LIMIT || !matches!(mark.kind, MarkKind::ReadToEnd(_));
        if has_room && self.since.iter().all(|known| known.kind != mark.kind) {
            self.since.push(mark);
        }
    }

    /// `None` if the record is broken.
    fn hear_output(&mut self, output: &Output, record: u64, at: Timestamp, home: &Home) -> Option<()> {
        let exchange = Exchange::of(output, home).ok()?;
        let (asked, invocation) = (exchange.call.as_ref(), &exchange.invocation);
        for (reply, body) in exchange.heard() {
            match reply {
                Reply::FailedPage => self.mark(Mark { kind: MarkKind::FailedRead, record, at }),
                Reply::Page { finishes: Some(file) } if guard::reads_whole_file(exchange.command()) => {
                    self.mark(Mark { kind: MarkKind::ReadToEnd(*file), record, at });
                }
                Reply::Page { .. } => {}
                Reply::Guard(printed) => self.calls.push(Arc::new(Call {
                    record,
                    item: body.and_then(|body| body.item),
                    started: asked.map_or(at, |asked| asked.at),
                    at,
                    invocation: invocation.clone(),
                    printed: printed.clone(),
                    has_failed: exchange.has_failed,
                    ran_elsewhere: elsewhere(self.cwd.as_deref(), &exchange),
                    before: std::mem::take(&mut self.since),
                    cut: body.and_then(|body| cut_of(output, body)),
                })),
            }
        }
        Some(())
    }
}

/// The guard's directory, if that is not the turn's `cwd`.
fn elsewhere(cwd: Option<&str>, exchange: &Exchange) -> Option<Arc<str>> {
    let (cwd, workdir) = (Path::new(cwd?), exchange.call.as_ref().and_then(|call| call.workdir.as_deref()));
    let moves_to = exchange.invocation.as_ref().and_then(|flags| flags.moves_to.as_deref());
    let moves_to = moves_to.filter(|path| !path.starts_with(['$', '~']));
    let directory = cwd.join(workdir.unwrap_or_default()).join(moves_to.unwrap_or_default());
    (directory != cwd).then(|| directory.components().as_path().to_string_lossy().into())
}

fn cut_of(output: &Output, body: &Body) -> Option<Cut> {
    let cut = body.cut.as_ref()?;
    let lost = lost_fields(output, body).unwrap_or_default();
    Some(Cut {
        is_inferred: cut.kind == CutKind::Inferred,
        original_bytes: cut.original_bytes,
        received_bytes: cut.received_bytes,
        names_all: lost.is_complete,
        has_next_commands: lost.has_next_commands,
        lost_fields: lost.names.into_iter().filter(|name| as_name(name).is_some()).collect(),
    })
}
