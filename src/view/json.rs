//! The public JSON forms of responses, events and turns.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::diagnose::{self, Cause, Confidence, Trigger, Why};
use crate::digest::{FileDigest, ValueDigest};
use crate::hosts::{CutKind, Host, Tokens};
use crate::live::Event;
use crate::loopx::delta::Basis;
use crate::loopx::preference::Revision;
use crate::model::{
    FileRef, Group, GroupKey, KeyValue, Location, Measure, Mode, Model, Name, Outcome, Response, SessionKey, Spread,
    Turn,
};

#[derive(Serialize)]
pub struct ResponseJson<'a> {
    capture: Option<Cow<'a, str>>,
    time: Timestamp,
    turn_instance_id: &'a Option<Name>,
    goal_id: &'a Option<Name>,
    agent_id: &'a Option<Name>,
    mode: Mode,
    bound: bool,
    context_epoch: Option<&'a str>,
    context_digest: Option<ValueDigest>,
    offered_bytes: Option<u64>,
    sent: Option<Reference<'a>>,
    recovery: Option<Reference<'a>>,
    baseline: Option<Reference<'a>>,
    cause: Option<Cause>,
    trigger: Option<Trigger>,
    confidence: Option<Confidence>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    candidates: Vec<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    continuity_basis: Option<Basis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_code: &'a Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    packet: Option<Location>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Reference<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn_journal: Option<TurnJournalJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cut: Option<CutJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    likely_session: Option<SessionKey>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pruned: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Reference<'a> {
    path: Cow<'a, str>,
    sha256: Option<FileDigest>,
    bytes: Option<u64>,
    /// False when the digest is missing, or is only what we measured.
    recorded: bool,
}

#[derive(Default, Serialize)]
struct TurnJournalJson<'a> {
    status: Option<&'a Name>,
    result_kind: Option<&'a Name>,
    failed_phase: Option<&'a Name>,
    envelope_bytes: Option<u64>,
    decision_hash: Option<ValueDigest>,
}

#[derive(Serialize)]
struct CutJson {
    is_inferred: bool,
    original_bytes: Option<u64>,
    received_bytes: u64,
    lost_requirements: Vec<Name>,
    lost_fields: Vec<Name>,
    names_all: bool,
    has_next_commands: bool,
}

/// An event with, for a response, the fields that `sessions` prints.
#[derive(Serialize)]
pub struct EventJson<'a> {
    #[serde(flatten)]
    event: &'a Event,
    #[serde(flatten)]
    response: Option<ResponseJson<'a>>,
}

impl<'a> EventJson<'a> {
    pub fn of(event: &'a Event) -> Self {
        let response = event.response.as_ref().map(|it| ResponseJson::new(it, event.why.clone(), event.likely_session));
        Self { event, response }
    }
}

impl<'a> ResponseJson<'a> {
    pub fn of(response: &'a Response, model: &Model) -> Self {
        Self::new(response, diagnose::why(&model.step(response)), model.likely_session(response))
    }

    fn new(response: &'a Response, why: Option<Why>, likely_session: Option<SessionKey>) -> Self {
        let binding = response.binding.as_deref();
        let measured = response.files.as_ref().map(|files| files.contents.measured).unwrap_or_default();
        let measured_view = binding.and(measured.view);
        let is_elsewhere = matches!(response.mode, Mode::Inline | Mode::Error);
        Self {
            capture: response.capture().map(|path| path.to_string_lossy()),
            time: response.at,
            turn_instance_id: &response.turn_instance_id,
            goal_id: &response.goal_id,
            agent_id: &response.agent_id,
            mode: response.mode,
            bound: response.bound,
            context_epoch: response.exact_binding().map(|binding| &*binding.context_epoch),
            context_digest: binding.map(|binding| binding.context_digest),
            offered_bytes: response.offered_bytes(),
            sent: reference(&response.sent, measured.delivery.or(measured_view)),
            recovery: reference(&response.recovery, measured_view),
            baseline: reference(&response.baseline, None),
            cause: why.as_ref().and_then(|why| why.cause),
            trigger: why.as_ref().and_then(|why| why.trigger),
            confidence: why.as_ref().map(|why| why.confidence),
            candidates: why.map(|why| why.candidates).unwrap_or_default(),
            continuity_basis: if response.mode == Mode::Delta { response.basis } else { None },
            error_code: &response.error_code,
            packet: if is_elsewhere { response.location() } else { None },
            decision: if is_elsewhere { reference(&response.decision, None) } else { None },
            turn_journal: response.run().map(|_| turn_journal(response)),
            cut: cut(response),
            likely_session,
            pruned: response.is_pruned,
            problems: response.problems.iter().map(ToString::to_string).collect(),
        }
    }
}

fn reference(file: &Option<FileRef>, measured: Option<FileDigest>) -> Option<Reference<'_>> {
    file.as_ref().map(|file| Reference {
        path: file.path.to_string_lossy(),
        sha256: file.sha256.or(measured),
        bytes: file.bytes,
        recorded: file.sha256.is_some(),
    })
}

fn turn_journal(response: &Response) -> TurnJournalJson<'_> {
    let Some(journal) = response.turn_journal() else { return TurnJournalJson::default() };
    TurnJournalJson {
        status: journal.status.as_ref(),
        result_kind: journal.result_kind.as_ref(),
        failed_phase: journal.failed_phase.as_ref(),
        envelope_bytes: journal.envelope_bytes,
        decision_hash: journal.decision_hash,
    }
}

fn cut(response: &Response) -> Option<CutJson> {
    let (cut, lost) = (response.cut()?, response.lost_fields().unwrap_or_default());
    Some(CutJson {
        is_inferred: cut.kind == CutKind::Inferred,
        original_bytes: cut.original_bytes,
        received_bytes: cut.received_bytes,
        lost_requirements: lost.requirements.clone(),
        lost_fields: lost.names.clone(),
        names_all: lost.is_complete,
        has_next_commands: lost.has_next_commands,
    })
}

#[derive(Debug, Serialize)]
pub struct TurnJson<'a> {
    pub time: Timestamp,
    pub goal_id: &'a str,
    pub goal_name: &'a str,
    pub agent_id: Option<&'a str>,
    pub turn_instance_id: &'a str,
    pub session_id: Option<&'a str>,
    pub host: Option<Host>,
    pub model: Option<&'a Name>,
    pub todo_id: Option<&'a str>,
    pub todo_title: Option<&'a str>,
    pub outcome: Outcome,
    pub reason: Option<&'a str>,
    pub written_back: Option<bool>,
    pub spent: Option<bool>,
    pub mode: Option<Mode>,
    pub delivery: KeyValue,
    pub preference: Option<Revision>,
    pub guard_calls: usize,
    pub offered_bytes: Option<u64>,
    pub received_bytes: Option<u64>,
    pub reader_calls: Option<u64>,
    pub seconds: Option<f64>,
    pub tokens: Option<Tokens>,
}

impl<'a> TurnJson<'a> {
    pub fn of(turn: &'a Turn, model: &'a Model, now: Timestamp) -> Self {
        let session = turn.session().and_then(|key| model.session(key));
        let known = |is_done: bool| (is_done || turn.outcome(now) != Outcome::Unknown).then_some(is_done);
        Self {
            time: turn.at,
            goal_id: &turn.id.goal_id,
            goal_name: model.goal_name(&turn.id.goal_id),
            agent_id: turn.id.agent_id.as_deref(),
            turn_instance_id: &turn.id.turn_instance_id,
            session_id: session.and_then(|session| session.id.as_deref()),
            host: session.map(|session| session.host()),
            model: turn.model(),
            todo_id: turn.todo_id.as_deref(),
            todo_title: turn.todo_title.as_deref(),
            outcome: turn.outcome(now),
            reason: turn.reason(now),
            written_back: known(turn.is_written_back),
            spent: known(turn.is_spent),
            mode: turn.mode(),
            delivery: turn.has_delivery().map_or(KeyValue::Unknown, KeyValue::Delivery),
            preference: model.machine.preference.revision_at(turn.at),
            guard_calls: turn.responses.len(),
            offered_bytes: turn.offered_bytes(),
            received_bytes: turn.received_bytes(),
            reader_calls: turn.reader_calls(),
            seconds: Measure::Seconds.of(turn),
            tokens: turn.tokens(),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct GroupJson<'a> {
    key: indexmap::IndexMap<GroupKey, &'a KeyValue>,
    turns: usize,
    outcomes: &'a BTreeMap<Outcome, usize>,
    #[serde(flatten)]
    measures: &'a BTreeMap<Measure, Spread>,
}

impl<'a> GroupJson<'a> {
    pub fn of(group: &'a Group) -> Self {
        let key = group.key.iter().map(|(key, value)| (*key, value)).collect();
        Self { key, turns: group.turns, outcomes: &group.outcomes, measures: &group.measures }
    }
}
