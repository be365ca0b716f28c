//! What one session was offered, what reached the model, and what the provider counted.
//!
//! Bytes and tokens stay apart, and no figure here says what delivery saved.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::copied_requests::CopiedRequests;
use super::{Model, Response, Session, SessionTranscript, TimeRange};
use crate::hosts::{CopyFile, Counted, Cut, Host, Occupancy, Parent, Relation, Request, SavedCopy, Thread, Tokens};
use crate::loopx::calls::{LostFields, Printed, ReadOutcome};
use crate::loopx::capture::Mode;
use crate::text::Name;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Usage {
    pub session_id: Option<Name>,
    pub host: Host,
    pub host_version: Option<Name>,
    pub codex_version: Option<Name>,
    pub parent: Option<Parent>,
    pub forked_from: Option<Name>,
    pub last_active: Option<Timestamp>,
    /// This and the other counts of a transcript are `None` when there is none to read, or it does not show them.
    pub turns: Option<u64>,
    pub compactions: Option<u64>,
    pub guard_calls: GuardCalls,
    pub reader: Option<ReaderCalls>,
    /// With those of `sub_agents` and the host's own calls.
    pub tokens: Option<Tokens>,
    /// The host did not record every request in full.
    pub tokens_are_lower_bound: bool,
    /// The share of the calls that the host records apart, which are its compactions.
    pub host_call_tokens: Option<Tokens>,
    /// Those that have no session, and so no row, of their own.
    pub sub_agents: Vec<SubAgent>,
    /// How many of the provider's responses `tokens` adds up. `None` if any of it is from a running total.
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
    /// The output went through a filter or was not JSON, and no capture shows what it was.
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

#[derive(Clone, Debug, Serialize)]
pub struct CutOutput {
    pub call_id: Option<Name>,
    #[serde(flatten)]
    pub cut: Cut,
    /// Which of the session's transcripts, as an index into `coverage`.
    pub rollout: usize,
    /// The first token of its pointer in that transcript.
    pub record: u64,
    pub line: u64,
    pub is_packet: bool,
    #[serde(serialize_with = "LostFields::serialize_findings")]
    pub lost_fields: Option<Arc<LostFields>>,
    pub saved_copy: Option<SavedOutput>,
    /// The sub-agent whose output it was.
    pub sub_agent: Option<Name>,
}

/// The file to which the host wrote a cut output.
#[derive(Clone, Debug, Serialize)]
pub struct SavedOutput {
    /// Where it is now, if it is present.
    pub path: Option<String>,
    #[serde(serialize_with = "as_text")]
    pub status: CopyFile,
    /// The later call with which the agent had read all of it.
    pub read_whole_by: Option<Name>,
}

/// A sub-agent's share of its parent's figures.
#[derive(Clone, Debug, Serialize)]
pub struct SubAgent {
    pub id: Name,
    #[serde(serialize_with = "crate::home::lossy")]
    pub path: Arc<Path>,
    pub tokens: Tokens,
    pub responses: u64,
    pub cuts: u64,
}

fn as_text<S: serde::Serializer>(file: &CopyFile, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(file.into())
}

impl SavedOutput {
    pub fn of(copy: &SavedCopy) -> Self {
        let path = copy.path().map(|path| path.to_string_lossy().into_owned());
        Self { path, status: copy.file.clone(), read_whole_by: copy.read_whole_by.clone() }
    }
}

/// How much of one transcript could be read.
#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    #[serde(serialize_with = "crate::home::lossy")]
    pub path: Arc<Path>,
    pub broken_lines: u64,
    pub first_broken_line: Option<u64>,
    pub is_unfinished: bool,
    /// Why the reading stopped early, or never began.
    pub problem: Option<String>,
}

impl Usage {
    pub fn of(session: &Session, model: &Model) -> Self {
        Self::within(session, TimeRange::ALL, model)
    }

    /// Counts only what lies in `range`. A turn counts where it began.
    pub fn within(session: &Session, range: TimeRange, model: &Model) -> Self {
        let version = session.all_transcripts().find_map(|transcript| transcript.content.version.clone());
        let mut usage = Self {
            session_id: session.id.clone().or_else(|| Some(session.short_id().into())),
            host: session.host(),
            codex_version: if session.host() == Host::Codex { version.clone() } else { None },
            host_version: version,
            parent: session.parent().cloned(),
            forked_from: session.parent().filter(|it| it.relation == Relation::Fork).map(|it| it.session_id.clone()),
            last_active: session.uses_loopx().then_some(session.last_active),
            ..Self::default()
        };
        for response in session.witnessed().filter(|response| range.contains(response.at)) {
            usage.guard_calls.add(response);
        }
        for transcript in session.all_transcripts() {
            usage.add_transcript(transcript, session, range);
        }
        usage.add_tokens(session, range, model.copied_requests());
        usage
    }

    fn add_transcript(&mut self, transcript: &SessionTranscript, session: &Session, range: TimeRange) {
        let SessionTranscript { content, calls, .. } = transcript;
        let mut packets = HashMap::default();
        for response in session.witnessed().filter(|response| response.cut().is_some()) {
            let call = response.call.as_ref().filter(|call| call.transcript == transcript.path);
            if let Some(call) = call.filter(|call| matches!(call.printed, Printed::Packet { .. })) {
                packets.entry((call.record, &call.call_id)).or_insert(response);
            }
        }
        for (item, cut) in content.cuts().filter(|(item, _)| range.contains(item.at)) {
            let packet = packets.get(&(item.position.record, &item.call_id));
            self.cuts.push(CutOutput {
                call_id: item.call_id.clone(),
                cut: *cut,
                rollout: self.coverage.len(),
                record: item.position.record,
                line: item.position.line + 1,
                is_packet: packet.is_some(),
                lost_fields: packet.and_then(|response| response.lost_fields()),
                saved_copy: content.saved_copy(item.position.record, item.call_id.as_ref()).map(SavedOutput::of),
                sub_agent: if transcript.thread == Thread::SubAgent { content.session_id.clone() } else { None },
            });
        }
        self.coverage.push(Coverage {
            path: transcript.path.clone(),
            broken_lines: content.broken_lines.len() as u64,
            first_broken_line: content.broken_lines.first().map(|position| position.line + 1),
            is_unfinished: transcript.is_unfinished,
            problem: transcript.problem.as_ref().map(|problem| problem.kind.to_string()),
        });
        if content.last_active.is_none() {
            return;
        }
        self.last_active = self.last_active.max(content.last_active);
        let reader = self.reader.get_or_insert_default();
        for read in calls.reads.iter().filter(|read| range.contains(read.at)) {
            reader.calls += 1;
            reader.failed += u64::from(read.outcome == ReadOutcome::Failed);
        }
        if transcript.thread != Thread::Main {
            self.compactions.get_or_insert(0);
            return;
        }
        // Only the latest occupancy is kept.
        let is_latest = content.requests.last().is_none_or(|request| request.at <= range.until);
        self.occupancy = if is_latest { content.occupancy.or(self.occupancy) } else { None };
        if content.shows_turns {
            *self.turns.get_or_insert(0) +=
                content.turns.iter().filter(|turn| range.contains(turn.started)).count() as u64;
        }
        *self.compactions.get_or_insert(0) +=
            content.compactions().filter(|mark| range.contains(mark.at)).count() as u64;
    }

    fn add_tokens(&mut self, session: &Session, range: TimeRange, copies: &CopiedRequests) {
        // Each of the provider's responses counts once, from the record of it with the most output.
        let most = session.all_transcripts().map(|transcript| transcript.content.requests.len()).sum();
        let mut counted: Vec<(&Request, &SessionTranscript)> = Vec::with_capacity(most);
        let mut places = HashMap::with_capacity(most);
        for transcript in session.all_transcripts() {
            for request in &transcript.content.requests {
                let place = request.id.map_or(counted.len(), |id| *places.entry(id).or_insert(counted.len()));
                match counted.get_mut(place) {
                    None => counted.push((request, transcript)),
                    Some(known) if known.0.tokens.output < request.tokens.output => *known = (request, transcript),
                    Some(_) => {}
                }
            }
        }
        if counted.is_empty() {
            return;
        }
        counted.retain(|(request, _)| range.contains(request.at) && !copies.contains(session.key, request));
        self.tokens = Some(counted.iter().map(|(request, _)| request.tokens).sum());
        let are_recorded = counted.iter().all(|(request, _)| request.counted == Counted::Recorded);
        self.responses = are_recorded.then_some(counted.len() as u64);
        self.tokens_are_lower_bound = !are_recorded || lacks_requests(session);

        let of_sides = counted.iter().filter(|(_, transcript)| transcript.thread != Thread::Main);
        let by_file = of_sides.into_group_map_by(|(_, transcript)| &transcript.name);
        for side in &session.side_transcripts {
            let Some(own) = by_file.get(&side.name) else { continue };
            let tokens = own.iter().map(|(request, _)| request.tokens).sum();
            if side.thread == Thread::HostCalls {
                self.host_call_tokens = Some(self.host_call_tokens.into_iter().chain([tokens]).sum());
                continue;
            }
            self.sub_agents.push(SubAgent {
                id: side.content.session_id.clone().unwrap_or_else(|| side.name.clone()),
                path: side.path.clone(),
                tokens,
                responses: own.len() as u64,
                cuts: side.content.cuts().filter(|(item, _)| range.contains(item.at)).count() as u64,
            });
        }
    }
}

/// Whether some of its requests are in none of the files that were read.
fn lacks_requests(session: &Session) -> bool {
    let contents = session.all_transcripts().map(|transcript| &transcript.content);
    let compactions = contents.clone().flat_map(|content| content.compactions()).count();
    let compaction_calls = contents.clone().flat_map(|content| &content.requests).filter(|it| it.is_compaction).count();
    contents.clone().any(|content| content.omits_requests)
        || (session.host().has_side_transcripts() && compaction_calls < compactions)
}

impl GuardCalls {
    fn add(&mut self, response: &Response) {
        let is_hidden = response.printed() == Some(&Printed::Other) && response.files.is_none();
        *match response.mode {
            Mode::Full => &mut self.full,
            Mode::Delta => &mut self.delta,
            Mode::Inline if is_hidden => &mut self.unknown,
            Mode::Inline => &mut self.inline,
            Mode::Error => &mut self.error,
        } += 1;
        match response.offered_bytes() {
            Some(bytes) => self.offered_bytes = self.offered_bytes.saturating_add(bytes),
            None => self.unmeasured += u64::from(response.mode != Mode::Error),
        }
    }

    pub fn total(&self) -> u64 {
        self.full + self.delta + self.inline + self.error + self.unknown
    }
}
