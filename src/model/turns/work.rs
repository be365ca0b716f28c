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
    pub session: &'a Session,
    pub transcript: &'a SessionTranscript,
    pub turn: &'a hosts::Turn,
    pub records: Range<u64>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
}

impl<'a> Span<'a> {
    /// The whole of the host's turn that holds `record`.
    pub fn holding(record: u64, session: &'a Session, transcript: &'a SessionTranscript) -> Option<Self> {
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

    /// Its own, and those, such as a compaction's, that the host made meanwhile and recorded in another file.
    fn requests(&self) -> impl Iterator<Item = &'a Request> {
        let content = &self.transcript.content;
        let next = content.turns.get(content.turns.partition_point(|turn| turn.record < self.records.end));
        let time = self.started..self.ended.or(next.map(|turn| turn.started)).unwrap_or(Timestamp::MAX);
        let files = if self.transcript.thread == Thread::Main { &self.session.side_transcripts[..] } else { &[] };
        let of_host = files.iter().filter(|it| it.thread == Thread::HostCalls).flat_map(|it| &it.content.requests);
        let own = within(&content.requests, &self.records, |it| it.record);
        own.iter().chain(of_host.filter(move |request| time.contains(&request.at)))
    }

    /// `printed_bytes` is what reached the model other than through the reader.
    pub fn work(spans: &[Self], printed_bytes: Option<u64>) -> Option<Work> {
        let last = spans.last()?;
        let mut tokens = spans.iter().flat_map(Self::requests).map(|request| request.tokens).peekable();
        let reads = || spans.iter().flat_map(|it| within(&it.transcript.calls.reads, &it.records, |it| it.record));
        let read_bytes = reads().map(|read| read.received_bytes).fold(0, u64::saturating_add);
        let mut duration = Some(SignedDuration::ZERO);
        for span in spans {
            // With a turn's start on a broken line, the end before it would pass for its own.
            let ended = span.ended.filter(|end| *end >= span.started);
            duration = duration.zip(ended).map(|(sum, end)| sum.saturating_add(end.duration_since(span.started)));
        }
        Some(Work {
            session: last.session.key,
            host: last.transcript.content.host,
            model: last.turn.model.clone(),
            tokens: tokens.peek().is_some().then(|| tokens.sum()),
            duration,
            received_bytes: printed_bytes.map(|bytes| bytes.saturating_add(read_bytes)),
            reader_calls: reads().count() as u64,
        })
    }
}
