//! A report that is safe to attach to a public issue.
//!
//! These types are the allow-list. None of them has a `String`, a path or a digest: only numbers,
//! our own words and stand-ins, so nothing that a file holds can pass through.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::stand_ins::{Release, StandIn, StandIns};
use crate::diagnose::{self, Cause, Code, Confidence, Severity, Trigger};
use crate::hosts::Host;
use crate::hosts::codex::hooks::{HookEvent, Verdict};
use crate::loopx::preference::{Preference, Probe, Support};
use crate::model::{self, Mode, Model, Name, Outcome, SessionKey};
use crate::scan::verify::{Check, Status};

/// The latest so many are listed, so that a report fits in an issue. The rest are counted.
const SESSION_LIMIT: usize = 20;
const RESPONSE_LIMIT: usize = 40;

#[derive(Debug, Serialize)]
pub struct Report {
    pub(super) versions: Versions,
    pub(super) preference: SavedPreference,
    pub(super) hooks: Vec<Hook>,
    /// How many digest checks ended each way.
    pub(super) digests: BTreeMap<Status, usize>,
    /// How many turns ended each way.
    pub(super) turns: BTreeMap<Outcome, usize>,
    pub(super) findings: Vec<Finding>,
    /// Oldest first.
    pub(super) sessions: Vec<Session>,
    pub(super) sessions_omitted: usize,
    pub(super) unattributed: Responses,
}

#[derive(Debug, Serialize)]
pub(super) struct Versions {
    pub ctxscope: &'static str,
    pub system: &'static str,
    pub loopx: Option<Release>,
    pub loopx_state: &'static str,
    pub codex: BTreeSet<Release>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub claude_code: BTreeSet<Release>,
}

#[derive(Debug, Serialize)]
pub(super) struct SavedPreference {
    pub state: &'static str,
    pub value: Option<Preference>,
}

#[derive(Debug, Serialize)]
pub(super) struct Hook {
    pub event: HookEvent,
    pub verdict: Verdict,
}

#[derive(Debug, Serialize)]
pub(super) struct Finding {
    pub code: Code,
    pub trigger: Option<Trigger>,
    pub session: Option<StandIn>,
    pub severity: Severity,
    pub confidence: Confidence,
    pub candidates: Vec<Cause>,
    pub responses: usize,
    pub bytes_in_full: u64,
    pub meaning: &'static str,
}

#[derive(Debug, Serialize)]
pub(super) struct Session {
    pub session: StandIn,
    pub host: Host,
    pub has_journal: bool,
    pub transcript: &'static str,
    #[serde(flatten)]
    pub responses: Responses,
}

#[derive(Debug, Serialize)]
pub(super) struct Responses {
    pub deliveries: Vec<Response>,
    pub deliveries_omitted: usize,
}

#[derive(Debug, Serialize)]
pub(super) struct Response {
    /// Since the first response on the machine. Codex's ids hold the time, so no date is given.
    pub seconds: i64,
    pub goal: Option<StandIn>,
    pub agent: Option<StandIn>,
    pub turn: Option<StandIn>,
    /// Of its turn.
    pub outcome: Option<Outcome>,
    pub epoch: Option<StandIn>,
    pub mode: Mode,
    pub bound: bool,
    pub offered_bytes: Option<u64>,
    pub full_bytes: Option<u64>,
    pub is_cut: bool,
    pub damaged_files: usize,
    /// False on a host that gets whole packets, where there is no cause to find.
    pub host_gets_deltas: bool,
    pub cause: Option<Cause>,
    pub trigger: Option<Trigger>,
    pub confidence: Option<Confidence>,
}

impl Report {
    /// `probe` is `None` when no LoopX was asked.
    pub fn of(model: &Model, probe: Option<&Probe>, checks: &[Check], now: Timestamp) -> Self {
        let mut names = Names::of(model, now);
        let latest = &model.sessions[..model.sessions.len().min(SESSION_LIMIT)];
        let mut findings = diagnose::examine(model, probe, now).findings;
        let is_listed = |key| latest.iter().any(|session| session.key == key);
        findings.retain(|finding| finding.is_standing() || finding.session.is_none_or(is_listed));
        let saved = &model.machine.preference.saved;
        Self {
            versions: Versions::of(latest, probe),
            preference: SavedPreference { state: saved.state(), value: saved.value() },
            hooks: super::hook_verdicts(model).map(|(event, verdict)| Hook { event, verdict }).collect(),
            digests: checks.iter().filter(|it| !it.excused).counts_by(|check| check.status).into_iter().collect(),
            turns: model.turns().counts_by(|turn| turn.outcome(now)).into_iter().collect(),
            findings: findings.into_iter().map(|finding| names.finding(finding)).collect(),
            sessions: oldest_first(latest).map(|session| names.session(session)).collect(),
            sessions_omitted: model.sessions.len() - latest.len(),
            unattributed: names.responses(model.unattributed.iter().collect()),
        }
    }
}

impl Versions {
    fn of(sessions: &[Arc<model::Session>], probe: Option<&Probe>) -> Self {
        let release = |session: &Arc<model::Session>| Release::of(session.transcript()?.content.version.as_ref()?);
        let of_host = |host| sessions.iter().filter(|session| session.host() == host).filter_map(release).collect();
        Self {
            ctxscope: env!("CARGO_PKG_VERSION"),
            system: std::env::consts::OS,
            loopx: probe.and_then(|probe| Release::of(probe.installed()?.version.as_ref()?)),
            loopx_state: match probe {
                None | Some(Probe::NotAsked) => "not asked",
                Some(Probe::NotFound) => "not found",
                Some(Probe::Failed { .. }) => "fails to run",
                Some(Probe::Answered(installed)) => match installed.support {
                    Support::Lacking => "without context delivery",
                    Support::Known(_) => "with context delivery",
                    Support::Unknown => "with an unknown kind of context delivery",
                },
            },
            codex: of_host(Host::Codex),
            claude_code: of_host(Host::ClaudeCode),
        }
    }
}

fn oldest_first(sessions: &[Arc<model::Session>]) -> impl Iterator<Item = &Arc<model::Session>> {
    sessions.iter().sorted_by_key(|session| (session.started, session.key))
}

/// Everyone's stand-in. They are given out oldest first, so a later report keeps them.
struct Names<'a> {
    model: &'a Model,
    now: Timestamp,
    start: Timestamp,
    sessions: StandIns<SessionKey>,
    goals: StandIns<&'a Name>,
    agents: StandIns<&'a Name>,
    turns: StandIns<&'a Name>,
    epochs: StandIns<&'a str>,
}

impl<'a> Names<'a> {
    fn of(model: &'a Model, now: Timestamp) -> Self {
        let rows = model.responses().sorted_by_key(|row| (row.at, &row.id)).collect_vec();
        let mut names = Self {
            model,
            now,
            start: rows.first().map(|row| row.at).unwrap_or_default(),
            sessions: StandIns::new("session"),
            goals: StandIns::new("goal"),
            agents: StandIns::new("agent"),
            turns: StandIns::new("turn"),
            epochs: StandIns::new("epoch"),
        };
        for session in oldest_first(&model.sessions) {
            names.sessions.of(session.key);
        }
        for row in rows {
            names.response(row);
        }
        names
    }

    fn finding(&mut self, finding: diagnose::Finding) -> Finding {
        Finding {
            code: finding.code,
            trigger: finding.trigger,
            session: finding.session.map(|key| self.sessions.of(key)),
            severity: finding.severity,
            confidence: finding.confidence,
            candidates: finding.candidates,
            responses: finding.responses,
            bytes_in_full: finding.bytes_wasted,
            meaning: finding.meaning,
        }
    }

    fn session(&mut self, session: &'a model::Session) -> Session {
        Session {
            session: self.sessions.of(session.key),
            host: session.host(),
            has_journal: session.journal().is_some(),
            transcript: match session.transcript() {
                Some(transcript) if transcript.is_sound() => "sound",
                Some(_) => "damaged",
                None => "missing",
            },
            responses: self.responses(session.witnessed().collect()),
        }
    }

    fn responses(&mut self, rows: Vec<&'a Arc<model::Response>>) -> Responses {
        let omitted = rows.len().saturating_sub(RESPONSE_LIMIT);
        Responses {
            deliveries: rows[omitted..].iter().map(|row| self.response(row)).collect(),
            deliveries_omitted: omitted,
        }
    }

    fn response(&mut self, row: &'a model::Response) -> Response {
        let why = diagnose::why(&self.model.step(row));
        Response {
            seconds: row.at.as_second() - self.start.as_second(),
            goal: row.goal_id.as_ref().map(|id| self.goals.of(id)),
            agent: row.agent_id.as_ref().map(|id| self.agents.of(id)),
            turn: row.turn_instance_id.as_ref().map(|id| self.turns.of(id)),
            epoch: row.binding.as_ref().map(|binding| self.epochs.of(&binding.context_epoch)),
            outcome: self.model.turn_of(row).map(|turn| turn.outcome(self.now)),
            mode: row.mode,
            bound: row.bound,
            offered_bytes: row.offered_bytes(),
            full_bytes: row.full_bytes(),
            is_cut: row.cut().is_some(),
            damaged_files: row.problems.len(),
            host_gets_deltas: row.call.as_ref().is_none_or(|call| call.host.gets_deltas()),
            cause: why.as_ref().and_then(|why| why.cause),
            trigger: why.as_ref().and_then(|why| why.trigger),
            confidence: why.as_ref().map(|why| why.confidence),
        }
    }
}
