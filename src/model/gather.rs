//! Gathers the responses that some witness ties to one session.

use std::ops::RangeInclusive;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::facts::SessionFacts;
use super::sources::Sources;
use super::{Call, CaptureId, Claim, Facts, Response, ResponseId, SessionKey, SessionTranscript, TurnId, Witness};
use crate::loopx::calls::{GuardCall, Printed};
use crate::loopx::capture::{FileRef, Payload, Record};
use crate::loopx::journal::SessionDirectory;

#[derive(Debug, Default)]
pub(super) struct Gathered {
    /// Oldest first.
    pub responses: Vec<Response>,
    /// Captures that were looked at, and turned out to be another's or to show nothing.
    pub passed_over: Vec<CaptureId>,
    /// An early delta's base was not found, and any capture that appears may be it.
    pub seeks_base: bool,
}

struct Gatherer<'a> {
    key: SessionKey,
    facts: &'a Facts,
    sources: IndexMap<ResponseId, Sources, foldhash::fast::RandomState>,
}

pub(super) fn gather(key: SessionKey, session: &SessionFacts, facts: &Facts) -> Gathered {
    let mut gatherer = Gatherer { key, facts, sources: IndexMap::default() };
    for id in session.captures.keys() {
        gatherer.sources_of(ResponseId::Capture(id.clone()));
    }
    for directory in session.directories.values() {
        gatherer.add_journal(directory);
    }
    for transcript in session.transcripts.values() {
        let is_own = SessionKey::of(&transcript.session_id) == key;
        for call in &transcript.calls.guards {
            let other = call.bound_session().filter(|id| **id != *transcript.session_id);
            if other.map_or(is_own, |id| SessionKey::of(id) == key) {
                gatherer.add_call(call, transcript);
            }
        }
        if is_own {
            gatherer.add_runs(transcript);
        }
    }
    let mut gathered = Gathered { seeks_base: !gatherer.add_bases(), ..Gathered::default() };
    gathered.responses.reserve_exact(gatherer.sources.len());
    for (id, sources) in gatherer.sources {
        let is_outside = sources.is_outside;
        match (sources.into_response(id.clone()), id) {
            (Some(response), _) if response.session == Some(key) => gathered.responses.push(response),
            (_, ResponseId::Capture(capture)) if !is_outside => gathered.passed_over.push(capture),
            _ => {}
        }
    }
    gathered.responses.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
    gathered
}

/// The whole seconds in which a call ran. LoopX gives some times no more exactly than that.
pub(super) fn running_time(call: &GuardCall) -> RangeInclusive<Timestamp> {
    let first = Timestamp::from_second(call.started.min(call.at).as_second());
    let last = Timestamp::new(call.at.as_second(), 999_999_999);
    first.unwrap_or(call.started)..=last.unwrap_or(call.at)
}

/// Whether a call names no capture or no turn, so that only its time can tie it to one.
pub(super) fn is_matched_by_time(call: &GuardCall) -> bool {
    call.printed.own_file().is_none() || lacks_turn(call)
}

fn lacks_turn(call: &GuardCall) -> bool {
    call.invocation.as_ref().is_none_or(|guard| guard.has_turn && guard.ids.turn_instance_id.is_none())
        && call.printed.packet().is_none_or(|packet| packet.turn_instance_id.is_none())
}

impl Gatherer<'_> {
    fn sources_of(&mut self, id: ResponseId) -> &mut Sources {
        self.sources.entry(id).or_insert_with_key(|id| Sources::of(id, self.facts))
    }

    /// Of the capture that holds `file`.
    fn sources_holding(&mut self, file: &FileRef) -> &mut Sources {
        let sources = self.sources_of(ResponseId::Capture(CaptureId::holding(file)));
        sources.is_outside = file.is_outside && sources.capture.is_none();
        sources
    }

    fn add_journal(&mut self, directory: &SessionDirectory) {
        let Some(journal) = &directory.journal else { return };
        let source = directory.journal_path().into();
        let holder = journal.session_id.as_ref().map(|id| (SessionKey::of(id), Some(id.clone())));
        let records = [
            (Witness::Journal, &journal.latest),
            (Witness::Journal, &journal.compared),
            (Witness::JournalRead, &journal.candidate),
        ];
        for (witness, record) in records {
            let Some((record, file)) = record.as_ref().and_then(|it| Some((it, it.own_file()?))) else { continue };
            let sources = self.sources_holding(file);
            sources.named_at = directory.journal_stamp.map(|stamp| stamp.modified());
            sources.holder = holder.clone().or(sources.holder.take());
            // Until encoding ends, the file that it names is not yet the view. Whose it is, is settled.
            if record.target.is_some() || record.unsupported.is_some() {
                sources.claim(witness, &source, record);
            }
        }
    }

    fn add_call(&mut self, call: &Arc<GuardCall>, transcript: &SessionTranscript) {
        let (key, facts) = (self.key, self.facts);
        let sources = match call.printed.own_file() {
            Some(file) => self.sources_holding(file),
            None => {
                let (transcript, record, rank) = (transcript.name.clone(), call.first_record, call.rank);
                let capture = self.capture_during(call).map(ResponseId::Capture);
                self.sources_of(capture.unwrap_or(ResponseId::Call { transcript, record, rank }))
            }
        };
        if let Some(record) = call.printed.record() {
            sources.claim(Witness::Transcript, &transcript.path, record);
        }
        // A response that is printed again, from a saved copy, is not a second call.
        let was_written_before =
            sources.capture.as_ref().and_then(|capture| capture.contents.at).is_some_and(|at| {
                call.invocation.is_none() && at.as_second() + 1 < running_time(call).start().as_second()
            });
        if sources.call.is_some() || was_written_before {
            return;
        }
        let (host, path) = (transcript.content.host, transcript.path.clone());
        let saved_copy = transcript.content.saved_copy(call.record, call.call_id.as_ref()).cloned().map(Box::new);
        sources.call = Some(Call { host, transcript: path, guard: call.clone(), saved_copy });
        if sources.capture.as_ref().is_none_or(|capture| capture.holder.is_none_or(|holder| holder == key)) {
            sources.holder = Some((key, Some(call.bound_session().map_or(transcript.session_id.clone(), Into::into))));
        }
        let ids = call.ids();
        let lacks_goal = ids.goal_id.is_none() && call.printed == Printed::Other;
        if lacks_goal || (ids.goal_id.is_some() && lacks_turn(call)) {
            let mut turns = facts.turns_during(running_time(call)).map(TurnId::ids).filter(|turn| ids.may_be(turn));
            // Agents of several goals can wake in the same second.
            sources.turn_by_time = if lacks_goal { turns.exactly_one().ok() } else { turns.next() };
        }
    }

    /// The run-once Turns whose prompts it holds.
    fn add_runs(&mut self, transcript: &SessionTranscript) {
        let (key, facts) = (self.key, self.facts);
        for trace in transcript.content.turns.iter().filter_map(|turn| facts.run_with_key(turn.key?)) {
            if facts.session_of_run(&trace.location.path) == Some(key) {
                let sources = self.sources_of(ResponseId::TurnJournal(trace.location.path.clone()));
                sources.trace = Some(trace.clone());
                sources.holder = Some((key, Some(transcript.session_id.clone())));
            }
        }
    }

    /// The capture of the same turn that was written while `call` ran, since a packet names none.
    fn capture_during(&self, call: &GuardCall) -> Option<CaptureId> {
        let ours = call.ids();
        let fits = |id: &&CaptureId| {
            let Some(capture) = self.facts.capture(id) else { return false };
            let theirs = &capture.contents.packet;
            let sources = self.sources.get(&ResponseId::Capture((*id).clone()));
            ours.goal_id == theirs.goal_id
                && ours.may_be(theirs)
                && capture.session.is_none_or(|session| session == self.key)
                && sources.is_none_or(|sources| sources.call.is_none())
        };
        self.facts.captures_during(running_time(call)).find(fits).cloned()
    }

    /// Lets each delta speak of its base. Returns whether every base was found.
    fn add_bases(&mut self) -> bool {
        let mut has_all = true;
        // A base may be new here, and a delta itself.
        let mut next = 0;
        while let Some((_, sources)) = self.sources.get_index(next) {
            next += 1;
            let Some(capture) = sources.capture.clone() else { continue };
            let Payload::Envelope { own, base: Some(base) } = &capture.contents.payload else { continue };
            let Some(source) = own.sent.as_ref().map(|sent| &sent.path) else { continue };
            let (key, is_unsupported) = (self.key, base.unsupported.is_some());
            if let Some(file) = base.own_file() {
                let sources = self.sources_holding(file);
                sources.claim(Witness::LaterDelta, source, base);
                if is_unsupported {
                    sources.holder.get_or_insert((key, None));
                }
            } else if let Some(id) = self.unnamed_base(base) {
                let sources = self.sources_of(id);
                sources.claim(Witness::LaterDelta, source, base);
                let listed = sources.listing().and_then(|listing| listing.file(listing.view()?));
                self.sources[next - 1].unnamed_base = Claim::merge(&sources.claims).recovery.or(listed);
            } else {
                has_all = false;
            }
        }
        has_all
    }

    /// Early deltas name their base only by the digest of its decision.
    fn unnamed_base(&self, base: &Record) -> Option<ResponseId> {
        let digest = base.capture_id()?;
        if let Some(id) = self.facts.capture_with_decision(digest) {
            return Some(ResponseId::Capture(id.clone()));
        }
        let is_it = |sources: &Sources| sources.claims.iter().any(|claim| claim.record.capture_id() == Some(digest));
        self.sources.iter().find(|(_, sources)| is_it(sources)).map(|(id, _)| id.clone())
    }
}
