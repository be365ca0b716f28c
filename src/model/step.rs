//! A response seen beside those before it.

use std::ops::Range;
use std::sync::Arc;

use super::{Model, Response, Session, SessionTranscript};
use crate::hosts::Mark;
use crate::lines::Position;
use crate::loopx::calls::ReaderCall;
use crate::loopx::capture::Mode;
use crate::loopx::delta::{Basis, Binding};

/// One response, and the facts around it.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub model: &'a Model,
    pub response: &'a Response,
    /// Its session, certain or likely.
    pub session: Option<&'a Session>,
    /// Among the session's responses.
    pub(super) index: usize,
}

/// Positions among a session's responses, as seen from one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Links {
    previous: Option<u32>,
    anchor: Option<u32>,
    first_unbound: Option<u32>,
    /// The latest that has a call, this one included.
    last_call: Option<u32>,
    /// One since `previous` has no call, or has it in another transcript than the next.
    has_unseen: bool,
}

/// Some records of a transcript.
pub struct Stretch<'a> {
    pub transcript: &'a SessionTranscript,
    records: Range<u64>,
}

impl Links {
    pub fn of(responses: &[Arc<Response>]) -> Vec<Self> {
        let (mut all, mut links) = (Vec::with_capacity(responses.len()), Self::default());
        let mut transcript = None;
        for (at, response) in (0..).zip(responses) {
            match &response.call {
                Some(call) => {
                    links.last_call = Some(at);
                    links.has_unseen |= transcript
                        .replace(call.transcript.as_os_str())
                        .is_some_and(|it| it != call.transcript.as_os_str());
                }
                None => links.has_unseen = true,
            }
            all.push(links);
            if response.bound {
                links = Self { previous: Some(at), first_unbound: None, has_unseen: response.call.is_none(), ..links };
            } else if response.mode == Mode::Full && !response.is_stateless() {
                links.first_unbound.get_or_insert(at);
            }
            if response.exact_binding().is_some() {
                links.anchor = Some(at);
            }
        }
        all
    }
}

impl Session {
    /// The last response before number `index` in which a journal took part. Its view is that one's baseline.
    pub fn previous(&self, index: usize) -> Option<&Response> {
        Some(&self.responses[self.links[index].previous? as usize])
    }

    /// The nearest known bindings on either side of a response. Where its own is lost, the journal's stands in.
    pub fn bindings(&self, index: usize) -> Option<(&Binding, &Binding)> {
        let ours = self.responses[index].exact_binding().or_else(|| self.journal()?.target())?;
        Some((self.responses[self.links[index].anchor? as usize].exact_binding()?, ours))
    }

    /// Where `response` stands among its responses.
    pub fn index_of(&self, response: &Response) -> Option<usize> {
        self.responses.binary_search_by(|other| other.order().cmp(&response.order())).ok()
    }

    /// Whether all of its responses belong to one turn.
    pub(super) fn has_one_turn(&self) -> bool {
        match self.responses.as_slice() {
            [] => false,
            [_] => true,
            [first, .., last] => first.turn_instance_id.is_some() && first.turn_instance_id == last.turn_instance_id,
        }
    }
}

impl Response {
    /// A view that later builds give to callers that cannot have deltas. No journal is read or changed for it.
    pub fn is_stateless(&self) -> bool {
        let is_native = self.claims.iter().any(|claim| claim.record.decision_sha256.is_some());
        let is_view =
            self.claims.iter().any(|claim| claim.record.is_unbound || claim.record.stateless_reason.is_some());
        !self.bound && is_view && !is_native
    }
}

impl<'a> Step<'a> {
    fn linked(&self, link: impl Fn(&Links) -> Option<u32>) -> Option<&'a Response> {
        let session = self.session?;
        Some(&session.responses[link(&session.links[self.index])? as usize])
    }

    /// See [`Session::previous`].
    pub fn previous(&self) -> Option<&'a Response> {
        self.session?.previous(self.index)
    }

    /// The last earlier response whose binding is known.
    pub fn anchor(&self) -> Option<&'a Response> {
        self.linked(|links| links.anchor)
    }

    /// The first unbound full response since [`previous`](Self::previous), not counting this one.
    pub fn first_unbound(&self) -> Option<&'a Response> {
        self.linked(|links| links.first_unbound)
    }

    /// See [`Session::bindings`].
    pub fn bindings(&self) -> Option<(&'a Binding, &'a Binding)> {
        self.session?.bindings(self.index)
    }

    /// What its transcript shows from [`previous`](Self::previous) up to this response.
    pub fn since_previous(&self) -> Option<Stretch<'a>> {
        let session = self.session?;
        let end = self.linked(|links| links.last_call)?.call.as_ref()?;
        let start =
            self.linked(|links| session.links[links.previous? as usize].last_call).and_then(|it| it.call.as_ref());
        let start = start.filter(|start| start.transcript == end.transcript).map_or(0, |start| start.record);
        let transcript = session.all_transcripts().find(|it| it.path.as_os_str() == end.transcript.as_os_str())?;
        Some(Stretch { transcript, records: start..end.record })
    }

    /// Whether one transcript covers everything since [`previous`](Self::previous), with no line lost.
    pub fn is_witnessed(&self) -> bool {
        self.session.is_some_and(|session| !session.links[self.index].has_unseen)
            && self.since_previous().is_some_and(|stretch| stretch.broken_line().is_none())
    }

    /// Whether an early build made the session, in which only a fully read response is a baseline.
    pub fn is_early_build(&self) -> Option<bool> {
        let in_journal = || self.session?.journal()?.latest.as_ref()?.basis;
        if let Some(basis) = self.response.basis.or_else(|| self.anchor()?.basis).or_else(in_journal) {
            return Some(basis == Basis::NativeHookAssumption);
        }
        let has_required_view = self.response.original.is_some() || self.previous()?.original.is_some();
        has_required_view.then_some(false)
    }

    /// The only response of the session before, if both sessions lasted a single turn.
    pub fn short_predecessor(&self) -> Option<&'a Response> {
        let session = self.session.filter(|session| session.has_one_turn())?;
        Some(self.model.predecessor(session).filter(|before| before.has_one_turn())?.responses.last()?)
    }
}

impl<'a> Stretch<'a> {
    pub fn marks(&self) -> &'a [Mark] {
        within(&self.transcript.content.marks, &self.records, |mark| mark.record)
    }

    pub fn reads(&self) -> &'a [ReaderCall] {
        within(&self.transcript.calls.reads, &self.records, |read| read.record)
    }

    pub fn broken_line(&self) -> Option<Position> {
        within(&self.transcript.content.broken_lines, &self.records, |line| line.record).first().copied()
    }
}

/// Those of `all`, which are in the file's order, that lie in `records`.
pub(super) fn within<'a, T>(all: &'a [T], records: &Range<u64>, record: fn(&T) -> u64) -> &'a [T] {
    let later = &all[all.partition_point(|it| record(it) < records.start)..];
    &later[..later.partition_point(|it| record(it) < records.end)]
}
