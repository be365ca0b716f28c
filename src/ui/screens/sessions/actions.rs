//! The Sessions screen's keys, and what they do.

use strum::VariantArray;

use super::find::Finds;
use super::{Pane, Sessions, Topic, comparison};
use crate::diagnose::Scope;
use crate::json::search::Query;
use crate::model::{BadTime, FileRef, Mode, Moment, Response, TimeRange};
use crate::ui::jobs::Slot;
use crate::ui::keys::{Binding, bind};
use crate::ui::overlay::{Choice, Typed};
use crate::ui::screen::Tab;
use crate::ui::screens::capture::Opening;
use crate::ui::screens::explain::{self, Link};
use crate::ui::shell::Shell;
use crate::ui::theme::Role;
use crate::view::activity::Order;

const FIND: Slot = Slot::shown("Searching every capture");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Open(Pane),
    Demo,
    Changes,
    Why,
    NextProblem,
    PreviousProblem,
    NextTurningPoint,
    Copy,
    Usage,
    Pin,
    Trends,
    GroupBy,
    Filter,
    Sort,
    Period,
    Find,
    NextPane,
    Fold,
}

pub(super) const BINDINGS: &[Binding<Action>] = &[
    bind(Action::Open(Pane::List), "enter-session", "enter", "turns", "Go into the row's turns"),
    bind(Action::Open(Pane::Timeline), "open", "enter", "open", "Open what was sent, or why it failed"),
    bind(Action::Open(Pane::Detail), "open-line", "enter", "open", "Open a file or evidence; copy a command"),
    bind(Action::Demo, "demo", "D", "demo", "With no LoopX state: start the demo"),
    bind(Action::NextTurningPoint, "next-turn", "n", "next", "After f: where the text came or went"),
    bind(Action::NextProblem, "next-problem", "n", "next problem", "Next problem"),
    bind(Action::PreviousProblem, "previous-problem", "N", "", "Previous problem"),
    bind(Action::Pin, "compare", "=", "compare", "Keep this usage beside other sessions"),
    bind(Action::GroupBy, "compare-by", "=", "compare by", "In trends: choose what to compare turns by"),
    bind(Action::Why, "why", "w", "why", "Go to the evidence and the fix"),
    bind(Action::Copy, "copy", "y", "copy", "Copy a path, digest or command"),
    bind(Action::Filter, "filter", "/", "filter", "Filter by any word that a row shows"),
    bind(Action::Trends, "trends", "t", "trends", "Charts, and groups of turns side by side"),
    bind(Action::Changes, "changes", "d", "changes", "What changed since the turn before"),
    bind(Action::Sort, "sort", "s", "order", "Order by attention, age, bytes or tokens"),
    bind(Action::Period, "period", "@", "time", "Narrow by time"),
    bind(Action::Find, "find", "f", "find", "Find text in every capture"),
    bind(Action::Usage, "usage", "u", "usage", "The session's bytes, tokens and cuts"),
    bind(Action::NextPane, "next-pane", "tab", "", "The next pane"),
    bind(Action::Fold, "fold", "space", "", "Fold or unfold"),
];

impl Sessions {
    pub(super) fn can(&self, action: Action) -> bool {
        let response = self.timeline.response();
        let has_usage = self.activity().is_some_and(|activity| activity.usage.is_some());
        match action {
            Action::Demo => self.has_no_loopx(),
            Action::Open(Pane::Detail | Pane::Summary) => {
                matches!(self.pane, Pane::Detail | Pane::Summary) && self.detail.selected().is_some()
            }
            Action::Open(pane) => self.pane == pane && self.tree.selected().is_some(),
            Action::Why => !self.findings().is_empty() || response.is_some_and(|it| it.mode != Mode::Delta),
            Action::Usage => has_usage || self.topic == Topic::Usage,
            Action::Trends => self.activity().is_some_and(|it| !it.turns.is_empty()) || self.topic == Topic::Trends,
            Action::GroupBy => self.topic == Topic::Trends,
            Action::Pin => self.topic == Topic::Usage && has_usage,
            Action::NextTurningPoint => self.finds.is_some(),
            Action::NextProblem | Action::PreviousProblem => self.finds.is_none() && !self.has_no_loopx(),
            Action::Find => !self.has_no_loopx(),
            Action::Filter | Action::Sort | Action::Period => {
                self.listing.model.all_sessions().next().is_some() || !self.has_no_loopx()
            }
            Action::Changes => response.is_some(),
            Action::Copy | Action::NextPane => self.activity().is_some(),
            Action::Fold => self.tree.selected().is_some(),
        }
    }

    pub(super) fn perform(&mut self, action: Action, shell: &mut Shell) {
        match action {
            Action::Open(_) => self.open(shell),
            Action::Fold => self.tree.toggle_or_explain(shell),
            Action::Demo => shell.start_demo(),
            Action::Changes => shell.go(Tab::Changes),
            Action::Usage => self.toggle_topic(Topic::Usage),
            Action::Trends => {
                self.toggle_topic(Topic::Trends);
                self.compare(shell);
            }
            Action::GroupBy => comparison::ask_for_key(shell),
            Action::Pin => {
                (self.pinned, self.pane) = (self.activity().cloned(), Pane::List);
                shell.say(Role::Accent, "Now choose another session to set beside this one.");
            }
            Action::Why => {
                self.topic = Topic::Timeline;
                self.focus(if self.shows_summary() { Pane::Summary } else { Pane::Detail });
                if self.pane == Pane::Detail {
                    self.detail.select_last(|link| matches!(link, Link::Evidence(_)));
                }
            }
            Action::NextProblem => self.next_problem(true, shell),
            Action::PreviousProblem => self.next_problem(false, shell),
            Action::NextTurningPoint => self.next_turning_point(shell),
            Action::Copy => self.copy(shell),
            Action::Filter => shell.ask("Filter", &self.choices.filter, |sessions: &mut Self, typed: Typed, shell| {
                (sessions.choices.filter, sessions.pane) = (typed.into_text(), Pane::List);
                sessions.relist(true, shell);
            }),
            Action::Sort => ask_for_order(shell),
            Action::Period => self.ask_for_period(shell),
            Action::Find => shell.ask("Find in every capture", "", |sessions: &mut Self, typed, shell| {
                if let Typed::Submitted(text) = typed {
                    sessions.find(text, shell);
                }
            }),
            Action::NextPane => self.focus(match self.pane {
                Pane::List if self.shows_summary() => Pane::Summary,
                Pane::List => Pane::Timeline,
                Pane::Summary if self.has_pane(Pane::Timeline) => Pane::Timeline,
                Pane::Timeline => Pane::Detail,
                Pane::Detail | Pane::Summary => Pane::List,
            }),
        }
    }

    pub(super) fn open(&mut self, shell: &mut Shell) {
        match self.pane {
            Pane::List if self.activity().is_none() => _ = self.tree.toggle(),
            Pane::List => self.enter(),
            Pane::Timeline => self.open_response(shell),
            Pane::Detail | Pane::Summary => {
                if let Some(link) = self.detail.selected() {
                    link.clone().follow(shell);
                }
            }
        }
    }

    fn toggle_topic(&mut self, topic: Topic) {
        (self.topic, self.pane) = (if self.topic == topic { Topic::Timeline } else { topic }, Pane::List);
    }

    fn open_response(&self, shell: &mut Shell) {
        let Some(response) = self.timeline.response() else { return };
        if let Some(hit) = self.finds.as_ref().and_then(|finds| finds.first(response)) {
            return shell.open(hit);
        }
        let turn = self.timeline.selected().and_then(|entry| entry.turn());
        let failure = turn.filter(|turn| turn.run().is_some() && turn.reason(jiff::Timestamp::now()).is_some());
        let opening = match failure.and_then(|turn| turn.location()) {
            Some(location) => Some(Opening::of_location(&location).belonging_to(response)),
            None => Opening::of_response(response),
        };
        match opening {
            Some(opening) => shell.open(opening),
            None => shell.say(Role::Warning, "! Nothing of this response is left on disk."),
        }
    }

    /// In the timeline, the next row where something went wrong. Otherwise the next session or agent in trouble.
    fn next_problem(&mut self, is_forward: bool, shell: &mut Shell) {
        if matches!(self.pane, Pane::Timeline | Pane::Detail) && self.timeline.select_problem(is_forward) {
            return self.follow_timeline(shell);
        }
        let (problems, items) = (&self.listing.problems, &self.listing.items);
        let here = self.tree.selected().and_then(|place| items.get_index_of(place)).unwrap_or(0);
        let next = if is_forward {
            problems.get(problems.partition_point(|&number| number <= here)).or(problems.first())
        } else {
            problems[..problems.partition_point(|&number| number < here)].last().or(problems.last())
        };
        let Some((place, _)) = next.and_then(|&number| items.get_index(number)) else {
            return shell.say(Role::Dim, "Nothing listed here needs attention.");
        };
        self.tree.select(place);
        self.pane = Pane::List;
        self.follow_list(shell);
    }

    fn ask_for_period(&self, shell: &mut Shell) {
        let label = "Since (8h, 2d, a date or a time), or SINCE..UNTIL";
        shell.ask(label, &self.choices.period, |sessions: &mut Self, typed, shell| {
            let Typed::Submitted(text) = typed else { return };
            match parse_period(&text) {
                Ok(range) => {
                    (sessions.choices.range, sessions.choices.period) = (range, text.trim().to_owned());
                    sessions.relist(true, shell);
                }
                Err(error) => shell.fail(error),
            }
        });
    }

    fn find(&mut self, text: String, shell: &mut Shell) {
        let Some(query) = Query::filter(&text) else { return self.finds = None };
        let (agents, model) = (self.listing.agents.clone(), self.listing.model.clone());
        let search = move |job: &_| Finds::search(job, &text, query, &agents, &model);
        shell.spawn(FIND, search, |sessions: &mut Self, finds, shell| {
            shell.say(Role::Accent, &finds.summary);
            (sessions.finds, sessions.topic) = (Some(finds), Topic::Timeline);
            sessions.next_turning_point(shell);
        });
    }

    fn next_turning_point(&mut self, shell: &mut Shell) {
        if let Some(response) = self.finds.as_mut().and_then(Finds::next_turning_point) {
            self.go_to_response(&response, shell);
        }
    }

    fn copy(&self, shell: &mut Shell) {
        let mut response = self.timeline.response();
        if self.shows_summary()
            && let Some((activity, worst)) = self.activity().zip(self.findings().first())
        {
            response = activity.responses.iter().rfind(|it| Some(&it.id) == worst.latest.as_ref()).or(response);
        }
        let fix = match response {
            _ if self.shows_summary() => self.findings().first().map(|worst| worst.fix.clone()),
            Some(response) => {
                shell.shared.why(response).map(|why| why.fix(Scope::of_step(&self.listing.model.step(response))))
            }
            None => None,
        };
        let mut fixes = fix.as_ref().map(explain::copies).unwrap_or_default();
        if let (Some(Link::Command(command)), Pane::Detail | Pane::Summary) = (self.detail.selected(), self.pane) {
            fixes.insert(0, ('l', "selected command", command.clone()));
        }
        let session = shell.shared.selection.session.and_then(|key| self.listing.model.session(key)?.id.clone());
        let mut others = response.map(|response| copies(response)).unwrap_or_default();
        others.push(('s', "session id", session.as_deref().map(str::to_owned)));
        let others: Vec<_> = others.into_iter().filter_map(|(key, name, text)| Some((key, name, text?))).collect();
        // Enter takes the first.
        let items = if self.shows_summary() { [fixes, others] } else { [others, fixes] }.concat();
        if items.is_empty() { shell.say(Role::Dim, "This row has nothing to copy.") } else { shell.copy_menu(items) }
    }
}

fn ask_for_order(shell: &mut Shell) {
    let choice = |order: &Order| {
        let (key, meaning) = match order {
            Order::Attention => ('p', "problems first, then by goal"),
            Order::Age => ('a', "the most recently active first"),
            Order::Bytes => ('b', "the most bytes offered first"),
            Order::Tokens => ('t', "the most input tokens first"),
        };
        Choice::new(order.to_string(), meaning).on(key)
    };
    shell.menu("Order by", Order::VARIANTS.iter().map(choice).collect(), |sessions: &mut Sessions, chosen, shell| {
        (sessions.choices.order, sessions.pane, sessions.has_moved) = (Order::VARIANTS[chosen], Pane::List, false);
        sessions.relist(true, shell);
    });
}

fn parse_period(text: &str) -> Result<TimeRange, BadTime> {
    let (since, until) = text.split_once("..").unwrap_or((text, ""));
    let end = |text: &str| if text.trim().is_empty() { Ok(None) } else { text.parse::<Moment>().map(Some) };
    TimeRange::between(end(since)?, end(until)?, &jiff::ZonedDateTime::now())
}

fn copies(response: &Response) -> Vec<(char, &'static str, Option<String>)> {
    let view: Option<&FileRef> = response.recovery.as_ref().or(response.sent.as_ref()).or(response.decision.as_ref());
    vec![
        ('c', "recovery command", response.recovery_command()),
        ('p', "path", view.map(|view| view.path.display().to_string())),
        ('d', "file digest", view.and_then(|view| view.sha256).map(|digest| digest.to_string())),
        ('x', "context digest", response.binding.as_ref().map(|binding| binding.context_digest.to_string())),
        ('t', "turn id", response.turn_instance_id.as_deref().map(str::to_owned)),
    ]
}
