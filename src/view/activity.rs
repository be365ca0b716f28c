//! What each goal, agent and session did in a stretch of time: the subjects of the session lists.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use jiff::Timestamp;
use rayon::prelude::*;

use crate::diagnose::{self, Finding, Severity, Why};
use crate::model::{Mode, Model, Name, Response, Session, SessionKey, TimeRange, Turn, Usage};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Scope {
    #[default]
    Everything,
    Goal(Option<Name>),
    Agent {
        goal: Option<Name>,
        agent: Option<Name>,
    },
    Session(SessionKey),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::VariantArray, clap::ValueEnum)]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    /// Those in trouble first
    #[default]
    Attention,
    /// The most recently active first
    Age,
    /// The most bytes offered first
    Bytes,
    /// The most input tokens first
    Tokens,
}

#[derive(Debug, Default)]
pub struct Activity {
    pub scope: Scope,
    pub goal: Option<Name>,
    pub agent: Option<Name>,
    /// Of a session's scope, that session. Of a wider one, those that served it.
    pub sessions: Vec<Arc<Session>>,
    /// Only for a session.
    pub usage: Option<Usage>,
    /// Oldest first.
    pub responses: Vec<Arc<Response>>,
    /// Those that its responses belong to, oldest first.
    pub turns: Vec<Arc<Turn>>,
    /// Those that stand, the worst first.
    pub findings: Vec<Arc<Finding>>,
    pub last_active: Timestamp,
    pub deltas: usize,
    pub offered_bytes: Option<u64>,
    pub input_tokens: Option<u64>,
    /// If none of its responses could have been a delta, the reason for the latest.
    pub always_whole: Option<Why>,
    pub has_several_agents: bool,
    /// False for a session that has had nothing to do with the inspected LoopX.
    pub uses_loopx: bool,
    /// The input tokens of each session that served nothing outside this scope. Of another, only its turns count.
    own_sessions: HashMap<SessionKey, u64>,
}

/// A turn's responses, or one that belongs to no turn.
pub type Calls<'a> = (Option<&'a Arc<Turn>>, Vec<&'a Arc<Response>>);

pub struct Activities(IndexMap<Scope, Arc<Activity>>);

impl Scope {
    pub fn agent_of(response: &Response, model: &Model) -> Self {
        // A call that failed early names nobody, and belongs with the rest of its session.
        match model.session_of(response) {
            Some(session) if response.goal_id.is_none() || response.agent_id.is_none() => {
                Self::Agent { goal: session.goal_id.clone(), agent: session.agent_id.clone() }
            }
            _ => Self::Agent { goal: response.goal_id.clone(), agent: response.agent_id.clone() },
        }
    }

    /// The narrowest scope that holds `response`.
    pub fn of(response: &Response, model: &Model) -> Self {
        session_of(response, model).map_or_else(|| Self::agent_of(response, model), |it| Self::Session(it.key))
    }

    /// Itself and, for an agent or a goal, each scope that holds it.
    fn and_wider(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |scope| match scope {
            Self::Agent { goal, .. } => Some(Self::Goal(goal.clone())),
            Self::Goal(_) => Some(Self::Everything),
            Self::Everything | Self::Session(_) => None,
        })
    }
}

impl Activity {
    fn new(scope: Scope) -> Self {
        let (goal, agent) = match &scope {
            Scope::Goal(goal) => (goal.clone(), None),
            Scope::Agent { goal, agent } => (goal.clone(), agent.clone()),
            Scope::Everything | Scope::Session(_) => (None, None),
        };
        Self { scope, goal, agent, last_active: Timestamp::MIN, uses_loopx: true, ..Self::default() }
    }

    fn of_session(session: &Arc<Session>, range: TimeRange, model: &Model) -> Self {
        let usage = Usage::within(session, range, model);
        Self {
            goal: session.goal_id.clone(),
            agent: session.agent_id.clone(),
            sessions: vec![session.clone()],
            responses: range.responses(&session.responses).to_vec(),
            last_active: session.last_active,
            input_tokens: usage.tokens.map(|tokens| tokens.input),
            usage: Some(usage),
            uses_loopx: false,
            ..Self::new(Scope::Session(session.key))
        }
    }

    /// Derives what follows from its responses and turns.
    fn sum_up(&mut self, model: &Model) {
        self.sessions.sort_by_key(|session| Reverse(session.last_active));
        self.responses.sort_by(|a, b| a.order().cmp(&b.order()));
        self.turns.sort_by(|a, b| a.order().cmp(&b.order()));
        self.turns.dedup_by(|a, b| Arc::ptr_eq(a, b));
        if self.usage.is_none() {
            let works = self.turns.iter().filter_map(|turn| turn.work.as_ref());
            let of_others = works.filter(|it| !self.own_sessions.contains_key(&it.session)).filter_map(|it| it.tokens);
            self.input_tokens =
                of_others.map(|it| it.input).chain(self.own_sessions.values().copied()).reduce(u64::saturating_add);
        }
        let responses = &self.responses;
        self.last_active = responses.last().map_or(self.last_active, |latest| latest.at.max(self.last_active));
        self.deltas = responses.iter().filter(|response| response.mode == Mode::Delta).count();
        self.offered_bytes =
            responses.iter().filter_map(|response| response.offered_bytes()).reduce(u64::saturating_add);
        if !responses.iter().any(|response| matches!(response.mode, Mode::Full | Mode::Delta)) {
            let latest = responses.iter().rfind(|response| response.mode == Mode::Inline);
            self.always_whole = latest.and_then(|response| diagnose::why(&model.step(response)));
        }
        let mut agents = responses.iter().filter(|it| it.agent_id.is_some()).map(|it| (&it.goal_id, &it.agent_id));
        self.has_several_agents = agents.next().is_some_and(|first| agents.any(|other| other != first));
    }

    /// Its responses, those of one turn together, in the order of the first of each.
    pub fn calls_by_turn<'a>(&'a self, model: &'a Model) -> Vec<Calls<'a>> {
        let (mut groups, mut places) = (Vec::new(), HashMap::default());
        for response in &self.responses {
            let turn = model.turn_of(response);
            let place = turn.map_or(groups.len(), |turn| *places.entry(Arc::as_ptr(turn)).or_insert(groups.len()));
            if place == groups.len() {
                groups.push((turn, Vec::new()));
            }
            groups[place].1.push(response);
        }
        groups
    }

    /// The session, if that is its scope.
    pub fn session(&self) -> Option<&Arc<Session>> {
        if matches!(self.scope, Scope::Session(_)) { self.sessions.first() } else { None }
    }

    /// Whether this session has all that `agent` has, and no more.
    pub fn is_all_of(&self, agent: &Self) -> bool {
        (self.responses.len(), self.findings.len()) == (agent.responses.len(), agent.findings.len())
            && !self.has_several_agents
    }

    /// The smaller comes first.
    pub fn rank(&self, order: Order) -> impl Ord + use<> {
        let (severity, amount) = match order {
            Order::Attention => (self.findings.first().map_or(Severity::Info, |worst| worst.severity), None),
            Order::Age => (Severity::Info, None),
            Order::Bytes => (Severity::Info, self.offered_bytes),
            Order::Tokens => (Severity::Info, self.input_tokens),
        };
        Reverse((severity, amount, self.last_active))
    }
}

impl Activities {
    /// Whatever was active in `range`. `findings` come worst first.
    pub fn of(model: &Model, findings: &[Finding], range: TimeRange) -> Self {
        let sessions: Vec<_> = model.all_sessions().filter(|session| session.is_active_in(range)).collect();
        let of_sessions: Vec<_> =
            sessions.par_iter().map(|session| Activity::of_session(session, range, model)).collect();
        let mut all: IndexMap<_, _> = of_sessions.into_iter().map(|it| (it.scope.clone(), it)).collect();

        for session in model.sessions.iter().filter(|session| session.is_active_in(range)) {
            all[&Scope::Session(session.key)].uses_loopx = true;
            let own = Scope::Agent { goal: session.goal_id.clone(), agent: session.agent_id.clone() };
            let mut served: IndexMap<Scope, Vec<_>> = IndexMap::new();
            for response in range.responses(&session.responses) {
                served.entry(Scope::agent_of(response, model)).or_default().push(response.clone());
            }
            if served.is_empty() {
                served.insert(own, Vec::new());
            }
            let tokens = all[&Scope::Session(session.key)].input_tokens;
            for (agent, responses) in &served {
                add(&mut all, agent, |activity| {
                    if served.keys().all(|agent| agent.and_wider().any(|scope| scope == activity.scope)) {
                        activity.own_sessions.extend(tokens.map(|tokens| (session.key, tokens)));
                    }
                    if activity.sessions.last().is_none_or(|last| last.key != session.key) {
                        activity.sessions.push(session.clone());
                    }
                    if responses.is_empty() {
                        activity.last_active = activity.last_active.max(session.last_active);
                    }
                    activity.responses.extend_from_slice(responses);
                });
            }
        }
        for response in range.responses(&model.unattributed).iter().filter(|it| model.likely_session(it).is_none()) {
            let mut first_use = None;
            if let Some(own) = session_of(response, model).and_then(|it| all.get_mut(&Scope::Session(it.key))) {
                own.responses.push(response.clone());
                if !std::mem::replace(&mut own.uses_loopx, true) {
                    (own.goal, own.agent) = (response.goal_id.clone(), response.agent_id.clone());
                    first_use = own.sessions.first().cloned();
                }
            }
            add(&mut all, &Scope::agent_of(response, model), |activity| {
                activity.responses.push(response.clone());
                activity.sessions.extend(first_use.clone());
            });
        }
        for finding in findings.iter().filter(|finding| finding.is_standing()) {
            if finding.session.is_none() && finding.goal_id.is_none() {
                continue;
            }
            let agent = Scope::Agent { goal: finding.goal_id.clone(), agent: finding.agent_id.clone() };
            let scopes = finding.session.map(Scope::Session).into_iter();
            let finding = Arc::new(finding.clone());
            for scope in scopes.chain(agent.and_wider()) {
                // What was not active in the range has no trouble there either.
                let Some(activity) = all.get_mut(&scope) else { break };
                activity.findings.push(finding.clone());
            }
        }
        add_turns(&mut all, model);
        let mut all: Vec<_> = all.into_values().collect();
        all.par_iter_mut().for_each(|activity| activity.sum_up(model));
        Self(all.into_iter().map(|activity| (activity.scope.clone(), Arc::new(activity))).collect())
    }

    pub fn get(&self, scope: &Scope) -> Option<&Arc<Activity>> {
        self.0.get(scope)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Activity>> {
        self.0.values()
    }

    pub fn agents(&self) -> impl Iterator<Item = &Arc<Activity>> {
        self.iter().filter(|activity| matches!(activity.scope, Scope::Agent { .. }))
    }

    /// Every session that used LoopX, and each agent that has something outside any session.
    pub fn sorted(&self, order: Order, model: &Model) -> Vec<&Arc<Activity>> {
        let has_unattributed = |agent: &&Arc<Activity>| {
            agent.responses.iter().any(|response| session_of(response, model).is_none())
                || agent.findings.iter().any(|finding| finding.session.is_none())
        };
        let sessions = self.iter().filter(|activity| activity.session().is_some() && activity.uses_loopx);
        let mut all: Vec<_> = sessions.chain(self.agents().filter(has_unattributed)).collect();
        all.sort_by_key(|activity| activity.rank(order));
        all
    }

    /// Each session or agent in trouble, the worst first. An agent stands for several sessions with one problem.
    pub fn in_trouble(&self) -> Vec<&Arc<Activity>> {
        let mut troubled = Vec::new();
        for agent in self.agents() {
            let mut sessions: IndexMap<&str, Vec<_>> = IndexMap::new();
            let mut is_listed = false;
            for finding in &agent.findings {
                match finding.session.and_then(|key| self.get(&Scope::Session(key))) {
                    Some(session) if Arc::ptr_eq(&session.findings[0], finding) => {
                        sessions.entry(&finding.title).or_default().push(session);
                    }
                    Some(_) => {}
                    None => is_listed = true,
                }
            }
            for (title, alike) in sessions {
                if alike.len() > 1 && agent.findings[0].title == title {
                    is_listed = true;
                } else {
                    troubled.extend(alike);
                }
            }
            if is_listed {
                troubled.push(agent);
            }
        }
        troubled.sort_by_key(|activity| activity.rank(Order::Attention));
        troubled
    }
}

/// The session that asked for `response`, or that `loopx turn run-once` gave it to.
pub fn session_of<'a>(response: &Response, model: &'a Model) -> Option<&'a Arc<Session>> {
    if let Some(session) = model.session_of(response) {
        return Some(session);
    }
    response.run()?;
    model.session(model.turn_of(response)?.work.as_ref()?.session)
}

/// Only sessions and agents look their turns up. A wider scope has those of its agents.
fn add_turns(all: &mut IndexMap<Scope, Activity>, model: &Model) {
    let turns_of = |activity: &&Activity| match activity.scope {
        Scope::Session(_) | Scope::Agent { .. } => {
            activity.responses.iter().filter_map(|response| model.turn_of(response).cloned()).collect()
        }
        Scope::Goal(_) | Scope::Everything => Vec::new(),
    };
    let found: Vec<_> = Vec::from_iter(all.values()).par_iter().map(turns_of).collect();
    for (place, turns) in found.into_iter().enumerate() {
        for scope in all[place].scope.and_wider() {
            all[&scope].turns.extend_from_slice(&turns);
        }
    }
}

/// Applies `change` to an agent, its goal and everything.
fn add(all: &mut IndexMap<Scope, Activity>, agent: &Scope, mut change: impl FnMut(&mut Activity)) {
    for scope in agent.and_wider() {
        change(all.entry(scope.clone()).or_insert_with(|| Activity::new(scope)));
    }
}

/// `sessions` in their order, but with each fork and sub-agent just after its parent; and how deep each lies.
pub fn under_their_parents<'a>(sessions: &[&'a Arc<Session>]) -> Vec<(usize, &'a Arc<Session>)> {
    let listed: HashSet<_> = sessions.iter().map(|session| session.key).collect();
    let mut children: HashMap<_, Vec<_>> = HashMap::default();
    let mut roots = Vec::new();
    for &session in sessions {
        match session.parent_key().filter(|parent| listed.contains(parent)) {
            Some(parent) => children.entry(parent).or_default().push(session),
            None => roots.push(session),
        }
    }
    let (mut ordered, mut seen) = (Vec::new(), HashSet::default());
    // Sessions that name each other as parents have no root, so all are tried afterwards.
    for &root in roots.iter().chain(sessions) {
        let mut due = vec![(0, root)];
        while let Some((depth, session)) = due.pop() {
            if seen.insert(session.key) {
                ordered.push((depth, session));
                due.extend(children.get(&session.key).into_iter().flatten().rev().map(|child| (depth + 1, *child)));
            }
        }
    }
    ordered
}
