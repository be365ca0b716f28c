//! The part of a transcript that one turn of LoopX's accounts for.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use crate::hosts::{self, Host, Request, Thread, Tokens};
use crate::model::step::within;
use crate::model::{Session, SessionKey, SessionTranscript};
use crate::text::Name;

/// What the host did for one turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Work {
    pub session: SessionKey,
    pub host: Host,
    pub model: Option<Name>,
    /// `None` if no request is on record.
    pub tokens: Option<Tokens>,
    /// `None` until its end is on record.
    pub duration: Option<SignedDuration>,
    /// What the guard and the reader printed, as far as it reached the model.
    pub received_bytes: Option<u64>,
    pub reader_calls: u64,
}

/// A turn of the host's, or a part of one that served several of LoopX's.
#[derive(Clone, Debug)]
pub(super) struct Span<'a> {
    pub session: SessionKey,
    pub transcript: &'a SessionTranscript,
    pub turn: &'a hosts::Turn,
    pub records: Range<u64>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
}

impl<'a> Span<'a> {
    /// The whole of the host's turn that holds `record`.
    pub fn holding(record: u64, session: SessionKey, transcript: &'a SessionTranscript) -> Option<Self> {
        let turns = &transcript.content.turns;
        let next = turns.partition_point(|turn| turn.record <= record);
        let turn = &turns[next.checked_sub(1)?];
        let records = turn.record..turns.get(next).map_or(u64::MAX, |next| next.record);
        Some(Self { session, transcript, turn, records, started: turn.started, ended: turn.end.map(|(at, _)| at) })
    }

    /// A later turn also ends one whose host was killed.
    pub fn is_open(&self) -> bool {
        self.ended.is_none() && self.records.end == u64::MAX
    }

    /// The requests, such as a compaction's, that the host made meanwhile and recorded in a file of their own.
    fn host_calls(&self, session: Option<&'a Session>) -> impl Iterator<Item = &'a Request> {
        let turns = &self.transcript.content.turns;
        let next = turns.get(turns.partition_point(|turn| turn.record < self.records.end));
        let time = self.started..self.ended.or(next.map(|turn| turn.started)).unwrap_or(Timestamp::MAX);
        let is_main = self.transcript.thread == Thread::Main;
        let files = session.into_iter().flat_map(|session| &session.side_transcripts);
        let requests =
            files.filter(move |it| is_main && it.thread == Thread::HostCalls).flat_map(|it| &it.content.requests);
        requests.filter(move |request| time.contains(&request.at))
    }

    /// `printed_bytes` is what reached the model other than through the reader.
    pub fn work(
        spans: &[Self],
        printed_bytes: Option<u64>,
        session: impl Fn(SessionKey) -> Option<&'a Session>,
    ) -> Option<Work> {
        let last = spans.last()?;
        let mut tokens = Vec::new();
        for span in spans {
            let own = within(&span.transcript.content.requests, &span.records, |it| it.record);
            tokens.extend(own.iter().chain(span.host_calls(session(span.session))).map(|request| request.tokens));
        }
        let reads = || spans.iter().flat_map(|it| within(&it.transcript.calls.reads, &it.records, |it| it.record));
        let read_bytes = reads().map(|read| read.received_bytes).fold(0, u64::saturating_add);
        let mut duration = Some(SignedDuration::ZERO);
        for span in spans {
            // With a turn's start on a broken line, the end before it would pass for its own.
            let ended = span.ended.filter(|end| *end >= span.started);
            duration = duration.zip(ended).map(|(sum, end)| sum.saturating_add(end.duration_since(span.started)));
        }
        Some(Work {
            session: last.session,
            host: last.transcript.content.host,
            model: last.turn.model.clone(),
            tokens: if tokens.is_empty() { None } else { Some(tokens.into_iter().sum()) },
            duration,
            received_bytes: printed_bytes.map(|bytes| bytes.saturating_add(read_bytes)),
            reader_calls: reads().count() as u64,
        })
    }
}
