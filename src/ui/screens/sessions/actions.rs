//! The Sessions screen's keys, and what they do.

use super::find::Finds;
use super::groups::Place;
use super::{Pane, Sessions};
use crate::diagnose::Why;
use crate::json::search::Query;
use crate::model::{FileRef, Mode, Response};
use crate::ui::jobs::Slot;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::overlay::Typed;
use crate::ui::screen::Tab;
use crate::ui::screens::explain::{Link, opening_at};
use crate::ui::shell::Shell;
use crate::ui::theme::Role;

const FIND: Slot = Slot::shown("Searching every capture");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Open(Pane),
    Demo,
    Changes,
    Why,
    NextTurningPoint,
    Copy,
    Usage,
    Pin,
    Filter,
    Find,
    NextPane,
    Fold,
}

pub(super) const BINDINGS: &[Binding<Action>] = &[
    bind(Action::Open(Pane::Groups), "enter-session", "enter", "responses", "Go into a session's responses"),
    bind(Action::Open(Pane::Responses), "open", "enter", "open", "Open the response's full view"),
    bind(Action::Open(Pane::Detail), "open-line", "enter", "open", "Open a file or a piece of evidence"),
    bind(Action::Demo, "demo", "d", "demo", "With no LoopX state: start the demo"),
    bind(Action::NextTurningPoint, "next-turn", "n", "next", "Next turn where the text came or went"),
    bind(Action::Pin, "compare", "c", "compare", "Keep this usage beside other sessions"),
    bind(Action::Changes, "changes", "d", "changes", "What changed since the turn before"),
    bind(Action::Why, "why", "w", "why", "Why the response was not a delta"),
    bind(Action::Copy, "copy", "y", "copy", "Copy a path, digest or command"),
    bind(Action::Filter, "filter", "/", "filter", "Filter by name, turn, cause or digest"),
    bind(Action::Find, "find", "f", "find", "Find text in every capture"),
    bind(Action::Usage, "usage", "u", "usage", "The session's bytes, tokens and cuts"),
    bind(Action::NextPane, "next-pane", "tab", "", "The next pane"),
    bind(Action::Fold, "fold", "space", "", "Fold or unfold a goal"),
];

impl Sessions {
    pub(super) fn can(&self, action: Action) -> bool {
        let response = self.responses.selected();
        match action {
            Action::Demo => self.has_no_state,
            Action::Open(Pane::Detail) => self.pane == Pane::Detail && self.detail.selected().is_some(),
            Action::Open(pane) => self.pane == pane && self.tree.selected().is_some(),
            Action::Why => response.is_some_and(|response| response.mode != Mode::Delta),
            Action::Usage => self.group().is_some_and(|group| group.session.is_some()),
            Action::Pin => self.shows_usage && self.measured.is_some(),
            Action::NextTurningPoint => self.finds.is_some(),
            Action::Filter | Action::Find | Action::Fold => !self.has_no_state,
            Action::Changes | Action::Copy | Action::NextPane => response.is_some(),
        }
    }

    pub(super) fn perform(&mut self, action: Action, shell: &mut Shell) {
        match action {
            Action::Open(Pane::Groups) if !matches!(self.tree.selected(), Some(Place::Goal(_))) => {
                self.focus(Pane::Responses)
            }
            Action::Open(Pane::Groups) | Action::Fold => drop(self.tree.toggle()),
            Action::Open(Pane::Responses) => self.open_response(shell),
            Action::Open(Pane::Detail) => {
                self.detail.selected().cloned().into_iter().for_each(|link| link.follow(shell))
            }
            Action::Demo => shell.start_demo(),
            Action::Changes => shell.go(Tab::Changes),
            Action::Usage => self.shows_usage = !self.shows_usage,
            Action::Pin => {
                (self.pinned, self.pane) = (self.measured.clone(), Pane::Groups);
                shell.say(Role::Accent, "Now choose another session to set beside this one.");
            }
            Action::Why => {
                self.shows_usage = false;
                self.focus(Pane::Detail);
                self.detail.select_last(|link| matches!(link, Link::Evidence(_)));
            }
            Action::NextTurningPoint => self.next_turning_point(true, shell),
            Action::Copy => self.responses.selected().into_iter().for_each(|response| {
                shell.copy_menu(copies(response, shell.shared.why(response), self.detail.selected()))
            }),
            Action::Filter => shell.ask("Filter", &self.filter, |sessions: &mut Self, typed: Typed, shell| {
                sessions.filter = typed.into_text();
                sessions.regroup(shell);
                if matches!(sessions.tree.selected(), Some(Place::Goal(_))) {
                    sessions.tree.motion(Motion::Down);
                }
            }),
            Action::Find => shell.ask("Find in every capture", "", |sessions: &mut Self, typed, shell| {
                if let Typed::Submitted(text) = typed {
                    sessions.find(text, shell);
                }
            }),
            Action::NextPane => self.focus(match self.pane {
                Pane::Groups => Pane::Responses,
                Pane::Responses => Pane::Detail,
                Pane::Detail => Pane::Groups,
            }),
        }
    }

    fn open_response(&self, shell: &mut Shell) {
        let Some(response) = self.responses.selected() else { return };
        if let Some(hit) = self.finds.as_ref().and_then(|finds| finds.first(response)) {
            return shell.open(hit);
        }
        let Some(location) = response.location() else {
            return shell.say(Role::Warning, "! Nothing of this response is left on disk.");
        };
        let files = [&response.recovery, &response.original, &response.sent, &response.decision].into_iter().flatten();
        let recorded = files.filter(|file| file.path == location.path).find_map(|file| file.sha256);
        let opening = opening_at(&location).recorded(recorded);
        shell.open(
            response.turn_instance_id.as_deref().into_iter().fold(opening, |opening, turn| opening.labelled(turn)),
        );
    }

    fn find(&mut self, text: String, shell: &mut Shell) {
        let Some(query) = Query::filter(&text) else { return self.finds = None };
        let runs = self.groups.iter().map(|(_, group)| group.responses.clone()).collect();
        shell.spawn(
            FIND,
            |job| Finds::search(job, text, query, runs),
            |sessions: &mut Self, finds, shell| {
                shell.say(Role::Accent, finds.summary());
                sessions.finds = Some(finds);
                sessions.next_turning_point(false, shell);
            },
        );
    }

    /// Goes to the next response where the text came or went: in this group first, then in the others.
    fn next_turning_point(&mut self, is_after_cursor: bool, shell: &mut Shell) {
        let Some(finds) = &self.finds else { return };
        let points = self.groups.iter().flat_map(|(_, group)| &group.responses);
        let cursor = if is_after_cursor { self.responses.selected() } else { self.responses.all().first() };
        let skipped = points
            .clone()
            .position(|it| cursor.is_some_and(|cursor| cursor.id == it.id))
            .map_or(0, |at| at + usize::from(is_after_cursor));
        let next = points.clone().skip(skipped).chain(points).find(|response| finds.is_turning_point(response));
        if let (Some(response), Some(model)) = (next.cloned(), &shell.shared.model) {
            self.tree.select(&super::groups::place_of(&response, model));
            self.list_responses(shell);
            self.responses.select(&response.id);
            self.pane = Pane::Responses;
            self.inspect(shell);
        }
    }
}

fn copies(response: &Response, why: Option<Why>, link: Option<&Link>) -> Vec<(char, &'static str, String)> {
    let view: Option<&FileRef> = response.recovery.as_ref().or(response.sent.as_ref()).or(response.decision.as_ref());
    let fix = why.and_then(|why| why.fix().command);
    let command = if let Some(Link::Command(command)) = link { Some(command.clone()) } else { fix };
    let items = [
        ('c', "recovery command", response.recovery_command()),
        ('p', "path", view.map(|view| view.path.display().to_string())),
        ('d', "file digest", view.and_then(|view| view.sha256).map(|digest| digest.to_string())),
        ('x', "context digest", response.binding.as_ref().map(|binding| binding.context_digest.to_string())),
        ('s', "session id", response.session_id.as_deref().map(str::to_owned)),
        ('t', "turn id", response.turn_instance_id.as_deref().map(str::to_owned)),
        ('f', "fix", command),
    ];
    items.into_iter().filter_map(|(key, name, text)| Some((key, name, text?))).collect()
}
