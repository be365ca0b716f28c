//! The findings of a whole home, and which of them still stand.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::rules::{first_while_off, why};
use super::series::ResponseSeries;
use super::{Cause, Code, Evidence, Finding, Issue, Severity, Why, machine};
use crate::hosts::Host;
use crate::model::{Model, Response, Session, SessionKey};

/// How many responses before one are enough to tell whether its cause repeats.
const RECENT: usize = 8;

/// Everything worth saying: what stands first, ranked by bytes wasted.
pub fn findings(model: &Model, now: Timestamp) -> Vec<Finding> {
    let one_turn = one_turn_sessions(model);
    let of_session = |session: &Arc<Session>| {
        let steps = (0..session.responses.len()).map(|index| model.step_at(session, index));
        let series = ResponseSeries::new(steps, Some(session), model, now);
        let mut found = series.findings(one_turn.get(&session.key));
        for finding in &mut found {
            (finding.session, finding.session_id) = (Some(session.key), session.id.clone());
            (finding.goal_id, finding.agent_id) = (session.goal_id.clone(), session.agent_id.clone());
        }
        let is_healthy = !found.iter().any(Finding::is_standing) && series.has_succeeded();
        (found, is_healthy)
    };
    let examined: Vec<_> = model.sessions.iter().map(of_session).collect();
    // The sessions come newest first, so a successor is seen before those that it replaced.
    let mut healthy_since = HashMap::default();
    let mut all = Vec::new();
    for (session, (mut found, is_healthy)) in model.sessions.iter().zip(examined) {
        let agent = (&session.goal_id, &session.agent_id);
        if session.directory.is_none() && session.transcripts.is_empty() {
            demote_to_notes(&mut found, "the session has gone from the disk");
        } else if healthy_since.get(&agent).is_some_and(|since| *since >= session.last_active) {
            demote_to_notes(&mut found, "a healthy session of the same goal and agent has followed it");
        }
        if is_healthy && let Some(first) = session.responses.first() {
            let since = healthy_since.entry(agent).or_insert(first.at);
            *since = first.at.max(*since);
        }
        all.append(&mut found);
    }

    let mut last_active = HashMap::default();
    for session in &model.sessions {
        last_active.entry((&session.goal_id, &session.agent_id)).or_insert(session.last_active);
    }
    let mut alone: IndexMap<_, Vec<_>> = IndexMap::new();
    for response in model.unattributed.iter().filter(|response| model.likely_session(response).is_none()) {
        alone.entry((&response.goal_id, &response.agent_id)).or_default().push(model.step(response));
    }
    for (agent @ (goal_id, agent_id), steps) in alone {
        let is_current = last_active.get(&agent).is_none_or(|at| steps.last().is_some_and(|it| it.response.at > *at));
        // Only our history remembers a capture that has no listing.
        let is_gone = steps.last().is_some_and(|it| it.response.files.is_some() && it.response.listing().is_none());
        let mut series = ResponseSeries::new(steps.into_iter(), None, model, now);
        series.is_current = is_current && !is_gone;
        let found = series.findings(None);
        all.extend(found.into_iter().map(|it| Finding { goal_id: goal_id.clone(), agent_id: agent_id.clone(), ..it }));
    }
    let standing: HashSet<_> = all.iter().filter(|finding| finding.is_standing()).map(|finding| finding.code).collect();
    let is_news = |it: &Finding| it.code == Code::Issue(Issue::DamagedFile) || !standing.contains(&it.code);
    all.extend(machine::findings(model).into_iter().filter(is_news));
    for finding in &mut all {
        finding.apply_acceptance(&model.machine);
    }
    all.extend(model.agents.iter().flat_map(|agent| super::turn_findings(agent, model, now)));
    all.sort_by_key(|finding| Reverse((finding.is_standing(), finding.severity, finding.bytes_wasted)));
    all
}

/// The worst that stood against `response` when it came, going by the few before it.
pub fn finding_at(response: &Response, model: &Model) -> Option<Finding> {
    let step = model.step(response);
    let steps: Vec<_> = match step.session {
        Some(session) => {
            let end = session.index_of(response)? + 1;
            (end.saturating_sub(RECENT)..end).map(|at| model.step_at(session, at)).collect()
        }
        None => {
            let earlier = &model.unattributed[..model.unattributed.partition_point(|it| it.order() < response.order())];
            let is_own = |it: &&Arc<Response>| (&it.goal_id, &it.agent_id) == (&response.goal_id, &response.agent_id);
            let nearest = earlier[earlier.len().saturating_sub(RECENT * RECENT)..].iter().filter(is_own);
            nearest.map(|it| model.step(it)).chain([model.step(response)]).collect()
        }
    };
    let series = ResponseSeries::new(steps.into_iter(), step.session, model, Timestamp::MAX);
    let mut one_turn = HashMap::default();
    if series.latest_cause() == Some(Cause::NewSession) {
        one_turn = one_turn_sessions(model);
    }
    let mut found = series.findings(step.session.and_then(|session| one_turn.get(&session.key)));
    for finding in &mut found {
        (finding.goal_id, finding.agent_id) = (response.goal_id.clone(), response.agent_id.clone());
        finding.apply_acceptance(&model.machine);
    }
    found.retain(|finding| finding.is_standing() && finding.latest.as_ref() == Some(&response.id));
    found.into_iter().max_by_key(|finding| finding.severity)
}

/// Makes notes of a session's findings, since it will have no more responses.
fn demote_to_notes(findings: &mut [Finding], reason: &str) {
    for finding in findings.iter_mut().filter(|it| it.is_standing() && it.code != Code::Issue(Issue::UnsupportedFormat))
    {
        finding.severity = Severity::Info;
        finding.evidence.push(Evidence::note(reason));
    }
}

/// The latest Codex thread of each agent, if it began with deltas off: turning them on does nothing until it is resumed.
pub fn threads_without_journal(model: &Model) -> Vec<&Session> {
    let of_codex = model.sessions.iter().filter(|it| it.host() == Host::Codex && !it.responses.is_empty());
    let mut threads = Vec::new();
    for session in of_codex.unique_by(|session| (&session.goal_id, &session.agent_id)) {
        let lacks_journal = session.transcript().is_some() && session.usable_journal().is_none();
        let first = first_while_off(session, &model.machine.preference);
        // `loopx turn run-once` never sends a delta, so resuming its thread gains nothing.
        if lacks_journal && first.is_some_and(|first| first.run().is_none()) {
            threads.push(&**session);
        }
    }
    threads
}

/// The sessions of each goal and agent that keeps opening a new one, with the cause to show for them.
fn one_turn_sessions(model: &Model) -> HashMap<SessionKey, Why> {
    let opening = |session: &Session| {
        session.responses.first()?;
        why(&model.step_at(session, 0)).filter(|why| why.cause == Some(Cause::NewSession))
    };
    let agents = model.sessions.iter().into_group_map_by(|session| (&session.goal_id, &session.agent_id));
    let mut one_turn = HashMap::default();
    for newest_first in agents.into_values() {
        let mut run: Vec<_> = newest_first.iter().map_while(|session| opening(session)).collect();
        if let [_, .., oldest] = &run[..] {
            // The session before the run began it, though its own start looked like any other.
            run.push(oldest.clone());
            one_turn.extend(newest_first.iter().map(|session| session.key).zip(run));
        }
    }
    one_turn
}
