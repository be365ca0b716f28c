//! Makes one [`Turn`] of everything that speaks of it.

use std::sync::Arc;

use super::outcome::{Ending, Evidence, HostState};
use super::work::Span;
use super::{Turn, TurnJoin};
use crate::loopx::calls::Printed;
use crate::loopx::turns::key_of_journal;
use crate::model::{Facts, Response, ResponseId, Session, SessionKey, TurnId};
use crate::text::Name;

pub(super) struct Deriver<'a> {
    pub facts: &'a Facts,
    pub join: &'a TurnJoin,
    pub session: &'a (dyn Fn(SessionKey) -> Option<&'a Session> + Sync),
}

impl<'a> Deriver<'a> {
    /// `None` if nothing is left of it.
    pub fn turn(&self, id: &TurnId) -> Option<Turn> {
        let known = &self.facts.turns;
        let responses = self.responses(id);
        let at = self.facts.receipt(id).map(|receipt| receipt.at).or(responses.first().map(|first| first.at))?;
        let run_response = responses.iter().rfind(|response| response.run().is_some());
        let (rows, run) = (known.rows(id), run_response.and_then(|response| response.run()));
        let journal = run.and_then(|run| run.journal.as_ref().ok());
        let todo_id = rows.and_then(|rows| rows.todo_id.clone()).or_else(|| journal?.todo_id.clone());
        let todo = todo_id.as_ref().and_then(|todo_id| known.todo(&id.goal_id, todo_id));

        let (spans, printed_bytes) = match run_response {
            Some(response) => (self.attempts(response), journal.and_then(|journal| journal.envelope_bytes)),
            None => (Vec::from_iter(self.heartbeat(id, &responses)), printed_bytes(&responses)),
        };
        let (host, host_at) = match spans.last() {
            Some(span) if span.is_open() => (HostState::Working, span.transcript.content.last_active),
            Some(span) => (HostState::Ended, span.ended),
            None => (HostState::Unseen, None),
        };
        let signs =
            [rows.map(|it| it.last_at), run.and_then(|it| it.written), responses.last().map(|it| it.at), host_at];
        let last_at = signs.into_iter().flatten().fold(at, Ord::max);
        let evidence = Evidence {
            journal: run.map(|run| journal.map(|journal| (journal, run.process)).ok_or(())),
            rows,
            refusal: responses.iter().rev().find_map(|response| refusal(response)),
            waiver: known.waiver(id),
            todo_closed: todo.and_then(|todo| todo.closed),
            host,
            is_followed: rows.is_some() && known.is_followed(id),
            last_at,
        };
        Some(Turn {
            id: id.clone(),
            at,
            last_at,
            todo_id,
            todo_title: todo.and_then(|todo| todo.title.clone()),
            work: Span::work(&spans, printed_bytes).map(Box::new),
            is_written_back: rows.is_some_and(|it| it.is_written_back) || journal.is_some_and(|it| it.is_written_back),
            is_spent: rows.is_some_and(|it| it.is_spent) || journal.is_some_and(|it| it.is_spent),
            ending: Ending::of(&evidence),
            responses: responses.into(),
        })
    }

    /// A response that does not know its agent belongs to the first turn of its id that has a row.
    fn owner(&self, id: TurnId) -> TurnId {
        if id.agent_id.is_some() {
            return id;
        }
        self.facts.turns_like(&id).next().unwrap_or(&id).clone()
    }

    /// Oldest first.
    fn responses(&self, id: &TurnId) -> Vec<Arc<Response>> {
        let mut responses = Vec::new();
        if id.agent_id.is_some() {
            responses.extend_from_slice(self.join.responses(id));
        }
        let anonymous = self.join.responses(&id.of_any_agent());
        if !anonymous.is_empty() && self.owner(id.of_any_agent()) == *id {
            responses.extend_from_slice(anonymous);
        }
        responses.sort_by(|a, b| a.order().cmp(&b.order()));
        responses
    }

    /// The host's turns that `loopx turn run-once` started.
    fn attempts(&self, response: &Response) -> Vec<Span<'a>> {
        let ResponseId::TurnJournal(path) = &response.id else { return Vec::new() };
        let Some(key) = key_of_journal(path) else { return Vec::new() };
        let span = |(started, session)| {
            let session = (self.session)(session)?;
            session.transcripts.iter().find_map(|transcript| {
                let turns = &transcript.content.turns;
                let turn = turns.iter().rfind(|turn| turn.started == started && turn.key == Some(key))?;
                Span::holding(turn.record, session, transcript)
            })
        };
        self.facts.turns.attempts(key).filter_map(span).collect()
    }

    /// The first guard call of a turn, and the host's turn around it, unless that began after LoopX's.
    fn beginning<'r>(&self, id: &TurnId, responses: &'r [Arc<Response>]) -> Option<(&'r Response, Span<'a>)> {
        let (first, call) = responses.iter().find_map(|response| Some((response, response.call.as_ref()?)))?;
        let session = (self.session)(first.session?)?;
        let transcript = session.all_transcripts().find(|transcript| transcript.path == call.transcript)?;
        let span = Span::holding(call.first_record, session, transcript)?;
        let is_late = self.facts.receipt(id).is_some_and(|row| row.at.as_second() + 1 < span.started.as_second());
        (!is_late).then_some((first, span))
    }

    fn begins_turn(&self, response: &Response) -> bool {
        let Some(id) = response.turn().map(|id| self.owner(id)) else { return false };
        self.beginning(&id, &self.responses(&id)).is_some_and(|(first, _)| first.id == response.id)
    }

    /// A host's turn counts once. If it began several of LoopX's, it is divided at their first guard calls.
    fn heartbeat(&self, id: &TurnId, responses: &[Arc<Response>]) -> Option<Span<'a>> {
        let (first, mut span) = self.beginning(id, responses)?;
        let session = span.session;
        let (earlier, later) = session.responses.split_at(session.index_of(first)?);
        let whole = span.records.clone();
        let is_inside = |response: &&Arc<Response>| {
            response
                .call
                .as_ref()
                .is_some_and(|it| it.transcript == span.transcript.path && whole.contains(&it.first_record))
        };
        let has_call = |response: &&Arc<Response>| response.call.is_some();
        let previous = earlier.iter().rev().filter(has_call).take_while(is_inside).find(|it| self.begins_turn(it));
        let next = later[1..].iter().filter(has_call).take_while(is_inside).find(|it| self.begins_turn(it));
        if let (Some(_), Some(call)) = (previous, &first.call) {
            (span.records.start, span.started) = (call.first_record, call.started);
        }
        if let Some(call) = next.and_then(|next| next.call.as_ref()) {
            (span.records.end, span.ended) =
                (call.first_record.max(span.records.start), Some(call.started.max(span.started)));
        }
        Some(span)
    }
}

/// Unknown if a response was asked for where no transcript shows it.
fn printed_bytes(responses: &[Arc<Response>]) -> Option<u64> {
    responses.iter().try_fold(0, |sum: u64, it| Some(sum.saturating_add(it.call.as_ref()?.received_bytes)))
}

/// If the guard said no: its reason or, failing that, its code.
fn refusal(response: &Response) -> Option<Option<&Name>> {
    if !response.is_refusal && !matches!(response.printed(), Some(Printed::Rejected { .. })) {
        return None;
    }
    let packets = [response.printed().and_then(Printed::packet), response.files.as_ref().map(|it| &it.contents.packet)];
    Some(packets.into_iter().find_map(|packet| packet?.refusal_reason.as_ref()).or(response.error_code.as_ref()))
}
