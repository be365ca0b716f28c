//! What passed between an agent and LoopX, as the tool outputs of a transcript show it.

mod command;
mod failure;
mod gap;
mod printed;

use std::cmp::Reverse;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use command::{Commands, Showing};
pub use command::{Invocation, Switch, declares_supported_host, without_preamble};
pub use failure::Failure;
pub use gap::LostFields;
use itertools::Itertools;
use jiff::Timestamp;
pub use printed::{Printed, guard_replies};
use printed::{Reply, objects, replies};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::capture::Packet;
use crate::digest::FileDigest;
use crate::home::Home;
use crate::hosts::{Cut, CutForm, Execution, Part, ToolOutput, Transcript};
use crate::text::{Name, pattern};

/// Every call or output that this module understands holds one of these, even inside a JSON string.
pub const NEEDLES: [&str; 7] = [
    "should-run",
    "context-project",
    "context-read",
    "capture_sha256",
    "captured_decision",
    "context_capture_",
    "loopx_turn_envelope",
];
/// The guard among the tools of LoopX's MCP server.
const MCP_GUARD: &str = "should_run";
/// How many earlier calls a packet is compared with, to tell whether it was only printed again.
const RECENT_CALLS: usize = 64;

/// The calls to LoopX in one transcript, in order. They hold none of its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calls {
    pub guards: Vec<Arc<GuardCall>>,
    pub reads: Vec<ReaderCall>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GuardCall {
    /// The record that holds the output.
    pub record: u64,
    /// The same, unless the guard printed into a file and `record` is where that was shown.
    pub first_record: u64,
    /// Which part of that output.
    pub part: Option<usize>,
    pub call_id: Option<Name>,
    /// How many guards printed into the same output before it.
    pub rank: u32,
    pub started: Timestamp,
    pub at: Timestamp,
    /// `None` when the guard ran inside a program whose command line says nothing.
    pub invocation: Option<Invocation>,
    pub printed: Printed,
    /// False if a filter or a program kept what was printed from the model.
    pub was_shown: bool,
    pub has_failed: bool,
    /// Where the guard ran, if that was not the session's workspace.
    pub ran_elsewhere: Option<Arc<str>>,
    /// Set when the model did not receive all of the output.
    pub cut: Option<Cut>,
    pub lost_fields: Option<Arc<LostFields>>,
    /// Of the output that reached the model. What several calls printed together counts for the first.
    pub received_bytes: u64,
}

/// One page asked of `context-read`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReaderCall {
    pub record: u64,
    pub part: Option<usize>,
    pub at: Timestamp,
    pub outcome: ReadOutcome,
    /// As for a [`GuardCall`].
    pub received_bytes: u64,
    pub cut: Option<Cut>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReadOutcome {
    Page,
    /// The file with this digest was read to its end.
    Finished(FileDigest),
    Failed,
}

/// Who made a call and where, as its transcript had it at the time.
#[derive(Debug)]
pub struct Caller {
    session_id: Option<Name>,
    workspace: Option<Arc<str>>,
}

impl From<&Transcript> for Caller {
    fn from(transcript: &Transcript) -> Self {
        Self { session_id: transcript.session_id.clone(), workspace: transcript.workspace.clone() }
    }
}

impl GuardCall {
    /// Whose call it was, going by the packet and then by the command line.
    pub fn ids(&self) -> Packet {
        let mut ids = self.printed.packet().cloned().unwrap_or_default();
        if let Some(invocation) = &self.invocation {
            ids.fill(&invocation.ids);
        }
        ids
    }

    /// The session that LoopX bound its response to.
    pub fn bound_session(&self) -> Option<&str> {
        Some(&self.printed.record()?.target.as_ref()?.session_id)
    }
}

impl Calls {
    /// False if neither the call nor what is known of its output speaks of LoopX.
    pub fn may_be_in(output: &ToolOutput) -> bool {
        let scripts = output.call.iter().flat_map(|call| &call.scripts).map(String::as_str);
        let mut texts = scripts.chain(output.parts.iter().map(Part::printed));
        is_through_mcp(output) || texts.any(has_needle)
    }

    /// Takes in the next output of a transcript.
    pub fn add(&mut self, output: &ToolOutput, caller: impl Into<Caller>, home: &Home) {
        let caller = &caller.into();
        let mut commands = Commands::of(output.call.iter().flat_map(|call| &call.scripts));
        let is_through_mcp = is_through_mcp(output);
        if is_through_mcp {
            commands.guards.push(Invocation { is_through_mcp, ..Invocation::default() });
        }
        // What a program or a long-running command really ran is only in the host's own record of it.
        let executed = if output.is_direct && output.call.is_some() { None } else { executed_guard(output) };
        let execution = executed.map(|(execution, guards)| {
            commands.guards = guards;
            execution
        });

        let mut printed = Vec::new();
        let reads_before = self.reads.len();
        for part in &output.parts {
            if commands.guards.is_empty() && !has_needle(part.printed()) {
                continue;
            }
            for reply in replies(part.printed(), part.seam(), home) {
                match reply {
                    Reply::Guard(mut found) => {
                        if let Printed::Packet { bytes, .. } = &mut found {
                            *bytes = packet_bytes(*bytes, part, is_through_mcp);
                        }
                        printed.push((found, Some(part)));
                    }
                    Reply::Page(ReadOutcome::Finished(_)) if !commands.reads_whole_file() => {
                        self.add_read(ReadOutcome::Page, Some(part), output);
                    }
                    Reply::Page(outcome) => self.add_read(outcome, Some(part), output),
                }
            }
        }
        if self.reads.len() == reads_before && !commands.readers.is_empty() {
            // A filter hid the page.
            let outcome = if output.has_failed { ReadOutcome::Failed } else { ReadOutcome::Page };
            self.add_read(outcome, None, output);
        }
        if let Some(execution) = execution
            && commands.guards.len() == 1
        {
            measure_by(execution, &mut printed);
        }
        if printed.is_empty()
            && let Some(execution) = execution
        {
            for mut found in replies(&execution.output.start, None, home).into_iter().filter_map(Reply::into_guard) {
                if let (Printed::Packet { bytes, .. }, Some(_)) = (&mut found, &execution.output.end) {
                    *bytes = None;
                }
                printed.push((found, None));
            }
        }
        let is_identified = commands.guards.iter().any(|guard| guard.has_goal);
        if printed.is_empty() && is_identified && (output.is_direct || execution.is_some()) {
            printed.push((Printed::Other, None));
        }

        let showing = match &output.call {
            Some(call) if commands.guards.is_empty() && !printed.is_empty() => Showing::of(&call.scripts),
            _ => Showing::Unknown,
        };
        let mut rank = 0;
        for (mut printed, part) in printed {
            let invocation = commands.guards.get(rank as usize).or(commands.guards.last()).cloned();
            if let Printed::Packet { bytes, .. } = &mut printed
                && (showing == Showing::View || invocation.as_ref().is_some_and(|guard| guard.is_filtered))
            {
                *bytes = None;
            }
            let call = GuardCall {
                record: output.position.record,
                first_record: output.position.record,
                part: part.and_then(|part| part.index),
                call_id: output.call_id.clone(),
                rank,
                started: output.call.as_ref().map_or(output.at, |call| call.at),
                at: output.at,
                was_shown: part.is_some(),
                has_failed: execution.map_or(output.has_failed, |it| it.exit_code.is_some_and(|code| code != 0)),
                ran_elsewhere: elsewhere(output, invocation.as_ref(), caller),
                cut: part.and_then(|part| part.cut),
                lost_fields: part.and_then(|part| LostFields::of(output, part)).map(Arc::new),
                received_bytes: self.uncounted_bytes(output, part),
                invocation,
                printed,
            };
            if self.is_new_call(&call, showing, caller) {
                self.guards.push(call.into());
                rank += 1;
            } else if showing != Showing::Unknown {
                self.complete_redirected(call);
            }
        }
    }

    /// If the latest guard printed into a file, takes the packet that `shown` found in one as its answer.
    fn complete_redirected(&mut self, shown: GuardCall) {
        let (Some(asked), Some(packet)) = (self.guards.last_mut(), shown.printed.packet()) else { return };
        if !asked.invocation.as_ref().is_some_and(|guard| guard.is_redirected) {
            return;
        }
        // The agent may look at a part first, or afterwards.
        let is_more = asked.printed.packet_bytes().is_none() || shown.printed.packet_bytes().is_some();
        let is_a_packet = matches!(asked.printed, Printed::Other | Printed::Packet { .. });
        if !is_a_packet || !is_more || !asked.ids().may_be(packet) {
            return;
        }
        let GuardCall { first_record, rank, started, at, invocation, has_failed, ran_elsewhere, .. } =
            (**asked).clone();
        let received_bytes = asked.received_bytes.saturating_add(shown.received_bytes);
        *asked = Arc::new(GuardCall {
            first_record,
            rank,
            started,
            at,
            invocation,
            has_failed,
            ran_elsewhere,
            received_bytes,
            ..shown
        });
    }

    fn add_read(&mut self, outcome: ReadOutcome, part: Option<&Part>, output: &ToolOutput) {
        let received_bytes = self.uncounted_bytes(output, part);
        let (cut, part) = (part.and_then(|part| part.cut), part.and_then(|part| part.index));
        self.reads.push(ReaderCall {
            record: output.position.record,
            part,
            at: output.at,
            outcome,
            received_bytes,
            cut,
        });
    }

    /// What the model got of `part`, or with none of all `output`, unless an earlier call has counted it.
    fn uncounted_bytes(&self, output: &ToolOutput, part: Option<&Part>) -> u64 {
        let (record, index) = (output.position.record, part.and_then(|part| part.index));
        let guards = self.guards.iter().rev().take_while(|it| it.record == record).map(|it| it.part);
        let reads = self.reads.iter().rev().take_while(|it| it.record == record).map(|it| it.part);
        if guards.chain(reads).any(|counted| counted.is_none() || index.is_none() || counted == index) {
            return 0;
        }
        let parts = part.map_or(&output.parts[..], std::slice::from_ref);
        parts.iter().map(Part::received_bytes).sum()
    }

    /// False for what looks like a guard's reply, but came from a saved file or another command.
    fn is_new_call(&self, call: &GuardCall, showing: Showing, caller: &Caller) -> bool {
        if call.invocation.is_some() {
            return call.rank == 0 || !matches!(call.printed, Printed::Rejected { .. });
        }
        match &call.printed {
            Printed::Reference(_) | Printed::TransportFailed { .. } => {
                let sessions = call.bound_session().zip(caller.session_id.as_deref());
                sessions.is_none_or(|(bound, own)| bound == own)
            }
            Printed::Packet { packet, .. } => {
                let mut recent = self.guards.iter().rev().take(RECENT_CALLS);
                let is_repeat = packet.recorded_at.is_some() && recent.any(|it| it.printed.packet() == Some(packet));
                !is_repeat && showing == Showing::Unknown
            }
            Printed::Rejected { .. } | Printed::Other => false,
        }
    }

    /// Drops what stands before `record`.
    pub fn forget_before(&mut self, record: u64) {
        self.guards.retain(|call| call.record >= record);
        self.reads.retain(|read| read.record >= record);
    }
}

fn has_needle(text: &str) -> bool {
    static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(&NEEDLES.join("|")));
    ANY.is_match(text)
}

fn is_through_mcp(output: &ToolOutput) -> bool {
    output.call.as_ref().is_some_and(|call| call.mcp_tool.as_deref() == Some(MCP_GUARD))
}

/// The size of a packet as LoopX printed it, given what was `measured` of it in `part` with a newline.
fn packet_bytes(measured: Option<u64>, part: &Part, is_through_mcp: bool) -> Option<u64> {
    let is_whole = part.copy.as_ref().is_some_and(|copy| copy.is_whole);
    match part.cut {
        Some(cut) if cut.form == CutForm::FailedCommandCut => None,
        Some(cut) if !is_whole => cut.original_bytes,
        _ if is_through_mcp => Some(part.printed().len() as u64),
        _ => measured,
    }
}

/// A program may print a packet in part, respelled or twice. The host's record of the guard says what it was.
fn measure_by(execution: &Execution, printed: &mut Vec<(Printed, Option<&Part>)>) {
    if !printed.iter().all(|(found, _)| matches!(found, Printed::Packet { .. })) {
        return;
    }
    let stored = &*execution.output;
    let Ok(original) = objects(&stored.start).exactly_one() else { return };
    printed.sort_by_key(|(_, part)| Reverse(part.map(|part| part.text.len())));
    printed.truncate(1);
    let Some((Printed::Packet { bytes, .. }, Some(part))) = printed.first_mut() else { return };
    match &stored.end {
        None => *bytes = Some(original.len() as u64 + 1),
        Some(end) if part.text.trim_end().ends_with(last_bytes(end.trim_end())) => {}
        Some(_) => *bytes = None,
    }
}

/// Enough of an end to tell that nothing was left off or respelled.
fn last_bytes(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(64))..]
}

/// The first execution that ran a guard, with the guards of all of them.
fn executed_guard(output: &ToolOutput) -> Option<(&Execution, Vec<Invocation>)> {
    let (mut first, mut guards) = (None, Vec::new());
    for execution in output.executions.iter() {
        guards.append(&mut Commands::of([&execution.script]).guards);
        if first.is_none() && !guards.is_empty() {
            first = Some(execution);
        }
    }
    Some((first?, guards))
}

/// The guard's directory, if that is not the turn's.
fn elsewhere(output: &ToolOutput, invocation: Option<&Invocation>, caller: &Caller) -> Option<Arc<str>> {
    let workspace = Path::new(caller.workspace.as_deref()?);
    let mut directory = workspace.to_owned();
    directory.extend(output.call.as_ref().and_then(|call| call.directory.as_deref()));
    directory.extend(invocation.and_then(|guard| guard.moves_to.as_deref()).filter(|path| !path.starts_with('~')));
    (directory != workspace).then(|| directory.components().as_path().to_string_lossy().into())
}
