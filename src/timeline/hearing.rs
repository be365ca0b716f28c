//! Picks the guard calls, and the events that reset an epoch, out of a rollout's records.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Call, Cut, Mark, MarkKind};
use crate::codex::{Body, CutKind, Event, Output, Record};
use crate::home::Home;
use crate::loopx::capture::guard::{self, Invocation, Printed, Reply};
use crate::loopx::capture::record::as_name;
use crate::loopx::turns::lost_fields;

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

/// One of LoopX's replies, and the part of the output that the model was sent it in.
type Heard<'a> = (Reply, Option<&'a Body>);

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
        let (reply, asked) = (output.reply().ok()?, output.call());
        let command = asked.as_ref().map_or("", |asked| asked.command.as_str());
        let is_direct = reply.bodies.iter().any(|body| body.item.is_none() && body.exit_code.is_some());
        // What a script or a long-running command really ran is only in Codex's own record of it.
        let executions: Vec<_> =
            if is_direct && !command.is_empty() { Vec::new() } else { output.executions().collect() };
        let executed = executions.iter().find_map(|it| Some((it, Invocation::parse(&it.command())?)));
        let invocation = executed.as_ref().map(|(_, flags)| flags.clone()).or_else(|| Invocation::parse(command));

        let in_bodies =
            reply.bodies.iter().flat_map(|body| guard::replies(&body.text, home).map(move |it| (it, Some(body))));
        let mut heard: Vec<Heard<'_>> = in_bodies.collect();
        let is_guard = |(reply, _): &Heard<'_>| matches!(reply, Reply::Guard(_));
        if let Some((execution, _)) = executed.as_ref().filter(|_| !heard.iter().any(is_guard)) {
            heard.extend(guard::replies(execution.output().0, home).map(|reply| (reply, None)));
        }
        let has_failed =
            executed.as_ref().map_or(reply.has_failed, |(it, _)| it.exit_code.is_some_and(|code| code != 0));
        let is_identified = invocation.as_ref().is_some_and(|flags| flags.ids.goal_id.is_some());
        if (is_direct || executed.is_some()) && is_identified && !heard.iter().any(is_guard) {
            heard.push((Reply::Guard(Printed::Other), None));
        }

        let ran_elsewhere = self.elsewhere(asked.as_ref().and_then(|it| it.workdir.as_deref()), invocation.as_ref());
        let (started, calls_before) = (asked.as_ref().map_or(at, |asked| asked.at), self.calls.len());
        for (reply, body) in heard {
            match reply {
                Reply::FailedPage => self.mark(Mark { kind: MarkKind::FailedRead, record, at }),
                Reply::Page { finishes: Some(file) } if guard::reads_whole_file(command) => {
                    self.mark(Mark { kind: MarkKind::ReadToEnd(file), record, at });
                }
                Reply::Guard(printed)
                    if is_call(&printed, command, invocation.is_some(), self.calls.len() == calls_before) =>
                {
                    let (item, cut, before) = (
                        body.and_then(|it| it.item),
                        body.and_then(|body| cut_of(output, body)),
                        std::mem::take(&mut self.since),
                    );
                    let (invocation, ran_elsewhere) = (invocation.clone(), ran_elsewhere.clone());
                    self.calls.push(
                        Call { record, item, started, at, invocation, printed, has_failed, ran_elsewhere, before, cut }
                            .into(),
                    );
                }
                _ => {}
            }
        }
        Some(())
    }

    /// The guard's directory, if that is not the turn's.
    fn elsewhere(&self, workdir: Option<&str>, invocation: Option<&Invocation>) -> Option<Arc<str>> {
        let cwd = Path::new(self.cwd.as_ref()?);
        let moves_to =
            invocation.and_then(|flags| flags.moves_to.as_deref()).filter(|path| !path.starts_with(['$', '~']));
        let directory = cwd.join(workdir.unwrap_or_default()).join(moves_to.unwrap_or_default());
        (directory != cwd).then(|| directory.components().as_path().to_string_lossy().into())
    }
}

/// Whether `printed` came from a guard, rather than from a saved file or another command.
fn is_call(printed: &Printed, command: &str, runs_guard: bool, is_first: bool) -> bool {
    match printed {
        Printed::Reference(_) | Printed::TransportFailed { .. } => true,
        Printed::Packet { .. } => runs_guard || !command.contains(".json"),
        Printed::Rejected { .. } | Printed::Other => runs_guard && is_first,
    }
}

fn cut_of(output: &Output, body: &Body) -> Option<Cut> {
    let cut = body.cut.as_ref()?;
    let lost = lost_fields(output, body).unwrap_or_default();
    Some(Cut {
        is_inferred: cut.kind == CutKind::Inferred,
        original_bytes: cut.original_bytes,
        received_bytes: cut.received_bytes,
        names_all: lost.is_complete,
        lost_fields: lost.names.into_iter().filter(|name| as_name(name).is_some()).collect(),
    })
}
