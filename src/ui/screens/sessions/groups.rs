//! The left pane's model: goals, and under each its sessions and its unattributed responses.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use ratatui::text::{Line, Span};

use crate::diagnose::{self, Finding, Verdict};
use crate::json::search::Query;
use crate::model::{Mode, Model, Name, Response, Session, SessionKey};
use crate::text;
use crate::ui::screens::explain::mark;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Branch, pad, spread};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Goal(Option<Name>),
    Session(SessionKey),
    Unattributed { goal: Option<Name>, agent: Option<Name> },
}

/// A session, or the responses of one goal and agent that no session is known or likely to own.
pub(super) struct Group {
    pub session: Option<Arc<Session>>,
    pub goal: Option<Name>,
    pub agent: Option<Name>,
    /// Those that pass the filter, oldest first.
    pub responses: Vec<Arc<Response>>,
    pub last_active: Timestamp,
    /// Its worst standing finding, by number.
    pub finding: Option<usize>,
}

impl Group {
    pub fn title(&self) -> String {
        let unattributed =
            || [&self.goal, &self.agent].into_iter().flatten().map(|name| &**name).chain(["unattributed"]).join(" · ");
        self.session.as_ref().map_or_else(unattributed, |session| session.title())
    }

    fn is_named_by(&self, query: &Query) -> bool {
        let id = self.session.as_ref().and_then(|session| session.id.as_ref());
        self.goal.iter().chain(&self.agent).chain(id).any(|name| query.is_match(name))
    }

    /// Agent, id, the modes of the latest responses, age and health, as far as `cells` allow.
    pub fn line(&self, theme: &Theme, findings: &[Finding], widest_agent: usize, cells: usize) -> Line<'static> {
        let finding = self.finding.and_then(|number| findings.get(number));
        let is_fine = self.responses.iter().rev().take(2).any(|response| response.mode == Mode::Delta);
        let (sign, role) = mark(
            finding.map_or(if is_fine { Verdict::Good } else { Verdict::Note }, |finding| finding.severity.into()),
        );
        let id = self.session.as_ref().map_or("no id".to_owned(), |session| session.short_id());
        let mut left = vec![
            theme.span(role, format!("{sign} ")),
            theme.span(Role::Text, pad(self.agent.as_deref().unwrap_or("no agent"), widest_agent.min(cells * 2 / 5))),
            theme.span(Role::Dim, format!(" {} ", pad(&id, 8))),
        ];
        let room = cells.saturating_sub(left.iter().map(Span::width).sum::<usize>() + 4);
        let letters = room.min(16);
        let shown = &self.responses[self.responses.len().saturating_sub(letters)..];
        left.extend(shown.iter().map(|response| letter(theme, response)));
        if let Some(finding) = finding.filter(|_| room > letters + 12) {
            left.push(theme.span(role, format!("{} {}", " ".repeat(letters - shown.len()), finding.title)));
        }
        spread(left, theme.span(Role::Dim, text::age(self.last_active, Timestamp::now())), cells)
    }
}

/// The word, letter and colour of a response's mode.
pub(super) fn mode_of(response: &Response) -> (&'static str, &'static str, Role) {
    match response.mode {
        Mode::Delta => ("delta", "Δ", Role::Delta),
        Mode::Full if response.bound => ("full", "F", Role::Full),
        Mode::Full => ("full", "U", Role::Full),
        Mode::Inline => ("inline", "i", Role::Literal),
        Mode::Error => ("error", "x", Role::Bad),
    }
}

fn letter(theme: &Theme, response: &Response) -> Span<'static> {
    let (_, letter, role) = mode_of(response);
    theme.span(role, letter)
}

#[derive(Default)]
pub(super) struct Groups {
    /// The most recently active first.
    by_place: IndexMap<Place, Group>,
    pub widest_agent: usize,
}

impl Groups {
    pub fn of(model: &Model, findings: &[Finding], filter: Option<&Query>) -> Self {
        let mut by_place = IndexMap::new();
        for session in &model.sessions {
            let (goal, agent) = (session.goal_id.clone(), session.agent_id.clone());
            let (responses, last_active) = (session.responses.clone(), session.last_active);
            by_place.insert(
                Place::Session(session.key),
                Group { session: Some(session.clone()), goal, agent, responses, last_active, finding: None },
            );
        }
        for response in model.unattributed.iter().filter(|response| model.likely_session(response).is_none()) {
            let (goal, agent) = (response.goal_id.clone(), response.agent_id.clone());
            let empty =
                Group { session: None, goal, agent, responses: Vec::new(), last_active: response.at, finding: None };
            let group = by_place.entry(place_of(response, model)).or_insert(empty);
            group.responses.push(response.clone());
            group.last_active = response.at;
        }
        for (number, finding) in findings.iter().enumerate().filter(|(_, finding)| finding.is_standing()) {
            let stray = || Place::Unattributed { goal: finding.goal_id.clone(), agent: finding.agent_id.clone() };
            if let Some(group) = by_place.get_mut(&finding.session.map_or_else(stray, Place::Session)) {
                group.finding.get_or_insert(number);
            }
        }
        if let Some(query) = filter {
            by_place.retain(|_, group| {
                let is_named = group.is_named_by(query);
                group.responses.retain(|response| is_named || fits(response, model, query));
                is_named || !group.responses.is_empty()
            });
        }
        by_place.sort_by_cached_key(|_, group| Reverse(group.last_active));
        let widest_agent =
            by_place.values().map(|group| group.agent.as_deref().map_or(8, text::width)).max().unwrap_or(0);
        Self { by_place, widest_agent }
    }

    pub fn get(&self, place: &Place) -> Option<&Group> {
        match place {
            Place::Goal(goal) => self.by_place.values().find(|group| group.goal == *goal),
            _ => self.by_place.get(place),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Place, &Group)> + Clone {
        self.by_place.iter()
    }

    /// Goals by name, so that rows keep still while agents take turns; in each, the newest session first.
    pub fn branches(&self) -> Vec<Branch<Place>> {
        let mut goals: HashMap<_, Vec<_>> = HashMap::default();
        self.by_place.iter().for_each(|(place, group)| goals.entry(&group.goal).or_default().push((place, group)));
        let branch = |key, depth| Branch { key, depth, starts_open: true };
        let mut branches = Vec::new();
        for (goal, mut groups) in goals.into_iter().sorted_by_key(|&(goal, _)| (goal.is_none(), goal)) {
            groups.sort_by_key(|(_, group)| Reverse(group.session.as_ref().map(|session| session.started)));
            branches.push(branch(Place::Goal(goal.clone()), 0));
            branches.extend(groups.into_iter().map(|(place, _)| branch(place.clone(), 1)));
        }
        branches
    }
}

pub(super) fn place_of(response: &Response, model: &Model) -> Place {
    let stray = || Place::Unattributed { goal: response.goal_id.clone(), agent: response.agent_id.clone() };
    response.session.or(model.likely_session(response)).map_or_else(stray, Place::Session)
}

/// Whether the turn, mode, cause, capture or a digest of a response has the text.
fn fits(response: &Response, model: &Model, query: &Query) -> bool {
    let why = diagnose::why(&model.step(response));
    let cause = why.iter().filter_map(|why| why.cause).flat_map(|cause| [cause.into(), cause.about().label]);
    let trigger = why.as_ref().and_then(|why| why.trigger).map(<&str>::from);
    let capture = response.capture().and_then(|capture| capture.file_name()?.to_str());
    let mut words = [response.turn_instance_id.as_deref(), Some(mode_of(response).0), trigger, capture]
        .into_iter()
        .flatten()
        .chain(cause.map(|word| -> &str { word }));
    let mut digests = [&response.sent, &response.recovery].into_iter().filter_map(|file| file.as_ref()?.sha256);
    words.any(|word| query.is_match(word))
        || (query.length() >= 6 && digests.any(|digest| query.is_match(&digest.hex())))
}
