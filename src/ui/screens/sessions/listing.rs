//! The rows of the session list. They are built off the UI thread, so that a key costs the same in any home.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use rayon::prelude::*;

use super::filter::Filter;
use crate::diagnose::Finding;
use crate::model::{Model, Session, SessionKey, TimeRange};
use crate::text::{self, counted, grouped};
use crate::ui::widgets::Branch;
use crate::view::activity::{Activities, Activity, Order, Scope, under_their_parents};
use crate::view::timeline::{self, Entry};
use crate::view::trends::Trends;
use crate::view::{Cell, Row, Tone, Widths, plain, session};

/// Forks of forks are indented no further than this.
const DEEPEST_FORK: usize = 3;

/// What the user has asked to see.
#[derive(Clone, Default)]
pub(super) struct Choices {
    pub filter: String,
    pub order: Order,
    pub range: TimeRange,
    /// The range as it was typed.
    pub period: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Section {
    Attention,
    /// The one list of an order that does not go by goal.
    Sorted,
    Under(Scope),
    WithoutLoopx,
}

/// A session may be listed several times: for its trouble, and under each goal that it served.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub section: Section,
    /// `None` for the section's heading.
    pub scope: Option<Scope>,
}

/// An activity, and the rows of its timeline that pass the filter.
pub(super) struct Subject {
    pub activity: Arc<Activity>,
    pub entries: Vec<Entry>,
    pub trends: Trends,
}

pub(super) struct Item {
    name: Cell,
    depth: usize,
    starts_open: bool,
    pub subject: Option<Arc<Subject>>,
}

#[derive(Default)]
pub(super) struct Listing {
    /// The one that it was built from, which knows the neighbours of its responses.
    pub model: Arc<Model>,
    pub choices: Choices,
    pub items: IndexMap<Place, Item>,
    /// The numbers of the items in trouble.
    pub problems: Vec<usize>,
    pub widths: Widths,
    /// What the longest problem needs, to be shown whole.
    pub problem_cells: usize,
    /// Every agent, the most recently active first, whatever the filter says.
    pub agents: Vec<Arc<Activity>>,
}

impl Item {
    pub fn row(&self, model: &Model, now: Timestamp) -> Row {
        match &self.subject {
            Some(subject) => session::row(&subject.activity, self.name.clone(), model, now),
            None => vec![vec![self.name.clone()]],
        }
    }
}

impl Listing {
    pub fn of(model: Arc<Model>, findings: &[Finding], choices: &Choices) -> Self {
        let activities = Activities::of(&model, findings, choices.range);
        let mut builder = Builder::new(&model, &activities, choices);
        if choices.order == Order::Attention {
            builder.add_trouble();
            builder.add_goals();
        } else {
            builder.add_sorted();
        }
        builder.add_others();
        let items = builder.items;

        let worst = activities.iter().filter_map(|activity| activity.findings.first());
        let problem_cells = worst.map(|finding| text::width(&session::flag(finding).text)).max().unwrap_or(0);
        let (columns, now) = (session::columns(choices.order, problem_cells), Timestamp::now());
        let (mut widths, mut problems) = (Widths::default(), Vec::new());
        for (number, (place, item)) in items.iter().enumerate() {
            widths.widen(&columns, &item.row(&model, now), 2 * item.depth);
            let is_troubled = item.subject.as_ref().is_some_and(|subject| !subject.activity.findings.is_empty());
            if is_troubled && matches!(place.section, Section::Attention | Section::Sorted) {
                problems.push(number);
            }
        }
        let agents = activities.agents().cloned().sorted_by_key(|agent| agent.rank(Order::Age)).collect_vec();
        Self { model, choices: choices.clone(), items, problems, widths, problem_cells, agents }
    }

    pub fn branches(&self) -> Vec<Branch<Place>> {
        let branch = |(place, item): (&Place, &Item)| Branch {
            key: place.clone(),
            depth: item.depth,
            starts_open: item.starts_open,
        };
        self.items.iter().map(branch).collect()
    }

    /// Where the cursor starts: on the worst trouble, else on whatever was active last.
    pub fn first_place(&self) -> Option<&Place> {
        if let (Order::Attention, Some(&worst)) = (self.choices.order, self.problems.first()) {
            return Some(self.items.get_index(worst)?.0);
        }
        let rows = self.items.iter().filter_map(|(place, item)| Some((place, &item.subject.as_ref()?.activity)));
        let rows = rows.filter(|(_, activity)| matches!(activity.scope, Scope::Agent { .. } | Scope::Session(_)));
        let order = if self.choices.order == Order::Attention { Order::Age } else { self.choices.order };
        Some(rows.min_by_key(|(place, activity)| (place.section == Section::WithoutLoopx, activity.rank(order)))?.0)
    }

    pub fn place_of(&self, scope: &Scope) -> Option<&Place> {
        self.items.keys().find(|place| place.scope.as_ref() == Some(scope))
    }
}

struct Builder<'a> {
    model: &'a Model,
    activities: &'a Activities,
    order: Order,
    is_filtered: bool,
    /// Those that pass the filter.
    subjects: HashMap<Scope, Arc<Subject>>,
    /// The forks and sub-agents of each session.
    children: HashMap<SessionKey, Vec<&'a Arc<Session>>>,
    items: IndexMap<Place, Item>,
}

impl<'a> Builder<'a> {
    fn new(model: &'a Model, activities: &'a Activities, choices: &Choices) -> Self {
        let filter = Filter::new(&choices.filter, model);
        let subject = |activity: &Arc<Activity>| {
            let mut entries = timeline::entries(activity, model);
            if filter.as_ref().is_some_and(|filter| !filter.narrow(activity, &mut entries)) {
                return None;
            }
            let trends = Trends::of(&activity.turns, &model.machine.preference, Timestamp::now());
            Some((activity.scope.clone(), Arc::new(Subject { activity: activity.clone(), entries, trends })))
        };
        let subjects: Vec<_> = activities.iter().collect_vec().into_par_iter().filter_map(subject).collect();
        let mut children: HashMap<_, Vec<_>> = HashMap::default();
        for session in model.all_sessions() {
            if let Some(parent) = session.parent_key() {
                children.entry(parent).or_default().push(session);
            }
        }
        Self {
            model,
            activities,
            order: choices.order,
            is_filtered: filter.is_some(),
            subjects: subjects.into_iter().collect(),
            children,
            items: IndexMap::new(),
        }
    }

    fn add(&mut self, section: &Section, scope: &Scope, name: Cell, depth: usize, starts_open: bool) {
        let item = Item { name, depth, starts_open, subject: self.subjects.get(scope).cloned() };
        self.items.insert(Place { section: section.clone(), scope: Some(scope.clone()) }, item);
    }

    fn add_heading(&mut self, section: Section, name: Cell, starts_open: bool) {
        self.items.insert(Place { section, scope: None }, Item { name, depth: 0, starts_open, subject: None });
    }

    fn passes(&self, activity: &Activity) -> bool {
        self.subjects.contains_key(&activity.scope)
    }

    fn full_name(&self, activity: &Activity) -> Cell {
        plain(session::name(activity, self.model))
    }

    fn add_trouble(&mut self) {
        let troubled = self.activities.in_trouble().into_iter().filter(|it| self.passes(it)).collect_vec();
        if !troubled.is_empty() {
            let name = Tone::Heading.of(format_args!("Needs attention ({})", grouped(troubled.len() as u64)));
            self.add_heading(Section::Attention, name, true);
        }
        for activity in troubled {
            self.add(&Section::Attention, &activity.scope, self.full_name(activity), 1, false);
        }
    }

    /// Goals and agents go by name, so that rows keep still while agents take turns.
    fn add_goals(&mut self) {
        let name = |agent: &Activity| session::goal_name(agent.goal.as_deref(), self.model);
        let agents =
            self.activities.agents().filter(|agent| !self.family(&agent.sessions).is_empty() || self.passes(agent));
        let agents = agents
            .sorted_by_cached_key(|it| (it.goal.is_none(), name(it).to_lowercase(), &it.goal, &it.agent))
            .collect_vec();
        let goals = agents.chunk_by(|a, b| a.goal == b.goal).collect_vec();
        for agents in &goals {
            let (goal, name) = (Scope::Goal(agents[0].goal.clone()), Tone::Heading.of(name(agents[0])));
            self.add(&Section::Under(Scope::Everything), &goal, name, 0, true);
            for agent in *agents {
                self.add_agent(agent);
            }
        }
        if goals.len() > 1 && !self.is_filtered {
            self.add(&Section::Under(Scope::Everything), &Scope::Everything, Tone::Heading.of("All goals"), 0, false);
        }
    }

    fn add_agent(&mut self, agent: &'a Activity) {
        let (section, family) = (Section::Under(agent.scope.clone()), self.family(&agent.sessions));
        let name = plain(session::agent_name(agent.agent.as_deref()));
        let only = if let [only] = &agent.sessions[..] { self.subjects.get(&Scope::Session(only.key)) } else { None };
        match only.map(|only| only.activity.clone()).filter(|only| only.is_all_of(agent)) {
            // One row will do for an agent and its only session.
            Some(only) => {
                self.add(&section, &only.scope, name, 1, true);
                self.add_sessions(&section, &family[1..], 1);
            }
            None => {
                self.add(&section, &agent.scope, name, 1, self.is_filtered || family.len() <= 3);
                self.add_sessions(&section, &family, 2);
            }
        }
    }

    /// Those of `sessions` and their descendants that pass the filter, each under its parent.
    fn family(&self, sessions: &'a [Arc<Session>]) -> Vec<(usize, &'a Arc<Session>)> {
        let mut all = sessions.iter().collect_vec();
        let (mut seen, mut next): (HashSet<_>, _) = (all.iter().map(|session| session.key).collect(), 0);
        while let Some(parent) = all.get(next) {
            all.extend(self.children.get(&parent.key).into_iter().flatten().filter(|child| seen.insert(child.key)));
            next += 1;
        }
        all.retain(|session| self.subjects.contains_key(&Scope::Session(session.key)));
        under_their_parents(&all)
    }

    fn add_sessions(&mut self, section: &Section, sessions: &[(usize, &Arc<Session>)], depth: usize) {
        for &(generation, session) in sessions {
            let scope = Scope::Session(session.key);
            let name = match session.parent() {
                Some(parent) if generation > 0 => plain(parent.relation),
                _ if matches!(section, Section::Under(_)) => plain(session.short_id()),
                _ => self.full_name(&self.subjects[&scope].activity),
            };
            self.add(section, &scope, name, depth + generation.min(DEEPEST_FORK), true);
        }
    }

    fn add_sorted(&mut self) {
        for activity in self.activities.sorted(self.order, self.model) {
            if self.passes(activity) {
                self.add(&Section::Sorted, &activity.scope, self.full_name(activity), 0, false);
            }
        }
    }

    fn add_others(&mut self) {
        let listed: HashSet<_> = self.items.keys().filter_map(|place| place.scope.clone()).collect();
        let others = self.model.other_sessions.iter().filter_map(|session| {
            let scope = Scope::Session(session.key);
            let subject = self.subjects.get(&scope).filter(|it| !it.activity.uses_loopx && !listed.contains(&scope))?;
            Some((subject.activity.rank(self.order), session))
        });
        let others = others.sorted_by(|a, b| a.0.cmp(&b.0)).map(|(_, session)| session).collect_vec();
        if others.is_empty() {
            return;
        }
        let name = Tone::Heading.of(counted(others.len(), "other session"));
        self.add_heading(Section::WithoutLoopx, name, self.items.is_empty() || self.is_filtered);
        self.add_sessions(&Section::WithoutLoopx, &under_their_parents(&others), 1);
    }
}
