//! Guesses the session of responses that no witness places, from their goal, agent and time.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::{Response, ResponseId, Session, SessionKey};
use crate::loopx::capture::Mode;
use crate::text::Name;

/// Without hooks a session's directory is made just after its first decision.
const FIRST_CONTACT_SECONDS: i64 = 2;
/// How many of the sessions begun before a response are considered for it.
const RIVALS: usize = 16;

type GoalAndAgent<'a> = (&'a Name, &'a Name);

struct Candidate<'a> {
    session: &'a Session,
    /// The time of its last response that a witness shows to be bound.
    bound_until: Option<Timestamp>,
}

#[derive(Default)]
struct Candidates<'a> {
    all: HashMap<SessionKey, Candidate<'a>>,
    /// By their start. Those with no known response are under `None`.
    by_agent: HashMap<Option<GoalAndAgent<'a>>, BTreeSet<(Timestamp, SessionKey)>>,
}

/// `responses` are in order.
pub(super) fn guess<'a>(
    responses: &'a [Arc<Response>],
    sessions: impl Iterator<Item = &'a Session>,
) -> HashMap<ResponseId, SessionKey> {
    let mut guesses = HashMap::default();
    if responses.is_empty() {
        return guesses;
    }
    let mut candidates = Candidates::default();
    let agents: HashSet<_> = responses.iter().filter_map(|it| it.goal_id.as_ref().zip(it.agent_id.as_ref())).collect();
    for session in sessions {
        let agent = session.goal_id.as_ref().zip(session.agent_id.as_ref());
        if agent.is_some_and(|agent| !agents.contains(&agent)) {
            continue;
        }
        let bound_until = session.responses.iter().rev().find(|it| it.binding.is_some()).map(|it| it.at);
        candidates.all.insert(session.key, Candidate { session, bound_until });
        candidates.by_agent.entry(agent).or_default().insert((session.started, session.key));
    }
    for response in responses {
        let Some(agent) = response.goal_id.as_ref().zip(response.agent_id.as_ref()) else { continue };
        let Some(chosen) = candidates.choose(response, agent) else { continue };
        // Its first response is all that tells whose an anonymous session is.
        if candidates.by_agent.entry(None).or_default().remove(&chosen) {
            candidates.by_agent.entry(Some(agent)).or_default().insert(chosen);
        }
        guesses.insert(response.id.clone(), chosen.1);
    }
    guesses
}

impl<'a> Candidates<'a> {
    fn choose(&self, response: &Response, agent: GoalAndAgent<'a>) -> Option<(Timestamp, SessionKey)> {
        let second = response.at.as_second();
        let latest = Timestamp::from_second(second + FIRST_CONTACT_SECONDS).unwrap_or(response.at);
        let newest_first = |agent: Option<GoalAndAgent<'a>>| {
            let begun =
                self.by_agent.get(&agent).map(|all| all.range(..(latest, SessionKey(crate::digest::Sha256([0; 32])))));
            let nearest = begun.into_iter().flat_map(|begun| begun.rev().take(RIVALS)).copied();
            nearest.filter(|(_, key)| self.all[key].may_hold(response))
        };
        let mut own = newest_first(Some(agent));
        if response.bound {
            let first = own.next();
            return if own.next().is_none() { first } else { None };
        }
        if response.mode == Mode::Inline {
            return own.next();
        }
        let is_first_contact = |(start, _): &(Timestamp, _)| start.as_second() >= second - FIRST_CONTACT_SECONDS;
        let first_contact = newest_first(None).take_while(is_first_contact).last();
        first_contact.or_else(|| own.next()).or_else(|| newest_first(None).next())
    }
}

impl Candidate<'_> {
    /// Whether a response of its goal and agent, made after it began, can be its own.
    fn may_hold(&self, response: &Response) -> bool {
        // A sound transcript would have named it, unless it stops short.
        if let Some(transcript) = self.session.transcript().filter(|transcript| transcript.is_sound()) {
            let is_past_the_end = transcript.content.last_active.is_none_or(|end| response.at > end);
            if !is_past_the_end || response.mode != Mode::Full {
                return false;
            }
        }
        let is_while_bound = self.bound_until.is_some_and(|until| response.at <= until);
        match response.mode {
            _ if response.bound => is_while_bound,
            // Any program on the machine can ask for one.
            Mode::Full if response.is_stateless() => false,
            Mode::Full => self.session.usable_journal().is_none() || is_while_bound,
            Mode::Inline => matches!(response.id, ResponseId::Receipt(_)),
            Mode::Delta | Mode::Error => true,
        }
    }
}
