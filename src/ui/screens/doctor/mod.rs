//! The Doctor screen: what is wrong and how to fix it, and the state of each thing that deltas need.

mod rows;

use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use ratatui::layout::{Constraint, Layout, Rect};

use rows::{Row, Section};

use super::explain::{self, Link};
use super::reader::Reading;
use super::sessions::Sessions;
use crate::config::Acceptance;
use crate::diagnose::{self, Finding, Item, Subject};
use crate::fs;
use crate::history::History;
use crate::loopx::calls::Failure;
use crate::loopx::preference::Referee;
use crate::model::{Location, Model, SessionKey};
use crate::report::Report;
use crate::scan::{self, Scanner};
use crate::ui::canvas::Canvas;
use crate::ui::jobs::{Job, Slot};
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};
use crate::ui::shared::Selection;
use crate::ui::shell::Shell;
use crate::ui::theme::Role;
use crate::ui::widgets::{Branch, DetailPane, Tree};

const PROBE: Slot = Slot::quiet("probe");
const QUOTE: Slot = Slot::quiet("quote");
const ACCEPT: Slot = Slot::write("Saving the settings");
const REPORT: Slot = Slot::shown("Verifying and writing the report");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Details,
    Follow,
    Fix,
    Accept,
    Revoke,
    Session,
    Copy,
    Report,
    Fold,
    OtherPane,
}

/// Names a row in a way that outlives a new diagnosis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    Section(Section),
    Check(Subject, usize),
    Session(SessionKey),
    Finding(Section, String),
}

#[derive(Default)]
pub struct Doctor {
    rows: indexmap::IndexMap<Key, Row>,
    tree: Tree<Key>,
    detail: DetailPane<Link>,
    is_in_detail: bool,
    has_moved: bool,
    followed_selection: u64,
    /// The failure that the selected finding quotes. It is `None` while it is being read.
    quoted: Option<(Location, Option<Result<Failure, fs::Problem>>)>,
}

impl Doctor {
    fn selected(&self) -> Option<&Row> {
        self.rows.get(self.tree.selected()?)
    }

    fn finding(&self) -> Option<&Finding> {
        if let Row::Finding(finding, _) = self.selected()? { Some(finding) } else { None }
    }

    fn session(&self) -> Option<SessionKey> {
        if let Row::Check(item) = self.selected()? { item.session } else { self.finding()?.session }
    }

    fn add_section(&mut self, section: Section, rows: Vec<(Key, Row)>) {
        if !rows.is_empty() || section == Section::Standing {
            self.rows.insert(Key::Section(section), Row::Section(section, rows.len()));
            self.rows.extend(rows);
        }
    }

    fn diagnose(&mut self, items: Vec<Item>, findings: &[Finding]) {
        let check = |(number, item): (usize, Item)| {
            (item.session.map_or(Key::Check(item.subject, number), Key::Session), Row::Check(item))
        };
        let (sessions, machine) =
            items.into_iter().enumerate().map(check).partition(|(key, _)| matches!(key, Key::Session(_)));
        let merged = |section| {
            let row = |(finding, sessions): (Finding, usize)| {
                let Finding { title, goal_id, agent_id, fix, .. } = &finding;
                let name = format!("{title} {goal_id:?} {agent_id:?} {:?}", fix.commands);
                (Key::Finding(section, name), Row::Finding(Box::new(finding), sessions))
            };
            let own = findings.iter().filter(|finding| Section::of(finding) == section);
            diagnose::merged(own).into_iter().map(row).collect()
        };
        self.rows.clear();
        self.add_section(Section::Standing, merged(Section::Standing));
        self.add_section(Section::Machine, machine);
        self.add_section(Section::Accepted, merged(Section::Accepted));
        self.add_section(Section::Notes, merged(Section::Notes));
        self.add_section(Section::Sessions, sessions);
        let branch = |key: &Key| Branch {
            key: key.clone(),
            depth: usize::from(!matches!(key, Key::Section(_))),
            starts_open: *key != Key::Section(Section::Sessions),
        };
        self.tree.set(self.rows.keys().map(branch).collect());
        if !self.has_moved {
            let worst = self.rows.keys().find(|key| matches!(key, Key::Finding(..)));
            self.tree.select(worst.unwrap_or(&Key::Section(Section::Standing)));
        }
    }

    /// Goes to the worst problem of the session that was selected on the Sessions screen, once for each visit there.
    fn follow_selection(&mut self, selection: &Selection) {
        let is_new = std::mem::replace(&mut self.followed_selection, selection.serial) != selection.serial;
        if !is_new || selection.session.is_none() || self.session() == selection.session {
            return;
        }
        for (key, row) in &self.rows {
            if let Row::Finding(finding, _) = row
                && finding.is_standing()
                && finding.session == selection.session
            {
                self.has_moved = true;
                return self.tree.select(key);
            }
        }
    }

    /// Has LoopX's own words read for the selected finding, unless they have been.
    fn fetch_quote(&mut self, shell: &mut Shell) {
        let Some(location) = self.finding().and_then(Finding::failure_location).cloned() else { return };
        let Some(model) = shell.shared.model.clone() else { return };
        if self.quoted.as_ref().is_some_and(|(known, _)| *known == location) {
            return;
        }
        self.quoted = Some((location.clone(), None));
        let read = move |_: &Job| (scan::failure_at(&location, &model), location);
        shell.spawn(QUOTE, read, |doctor: &mut Self, (failure, location), _| {
            doctor.quoted = Some((location, Some(failure)));
        });
    }

    /// The selected row, with its quote if that has been read.
    fn quoting_row(&self) -> Option<Row> {
        let mut row = self.selected()?.clone();
        if let (Row::Finding(finding, _), Some((location, Some(failure)))) = (&mut row, &self.quoted)
            && finding.failure_location() == Some(location)
        {
            finding.quote(failure);
        }
        Some(row)
    }

    /// Accepts the selected finding for its goal and agent, or takes back whatever accepts it.
    fn toggle_acceptance(&self, shell: &mut Shell) {
        let (Some(finding), Some(model)) = (self.finding().cloned(), shell.shared.model.clone()) else { return };
        if shell.shared.is_demo() {
            return shell.say(Role::Warning, "The demo saves no settings, so nothing can be accepted here.");
        }
        shell.spawn(
            ACCEPT,
            move |_| save_acceptance(&finding, &model),
            |_: &mut Self, saved, shell| match saved {
                Ok(message) => shell.say(Role::Good, message),
                Err(error) => shell.fail(error),
            },
        );
    }
}

impl Screen for Doctor {
    type Action = Action;

    const TAB: Tab = Tab::Doctor;
    const BINDINGS: &[Binding<Action>] = &[
        bind(Action::Details, "details", "enter", "evidence", "Go to the evidence and the fix"),
        bind(Action::Follow, "open", "enter", "open", "Open evidence, or copy a command"),
        bind(Action::Fix, "fix", "W", "fix", "Preview the change that fixes it"),
        bind(Action::Accept, "accept", "A", "accept", "Accept it as intended, so that it no longer alarms"),
        bind(Action::Revoke, "revoke", "A", "take back", "Take the acceptance back"),
        bind(Action::Copy, "copy", "y", "copy fix", "Copy the command that fixes it"),
        bind(Action::Session, "session", "i", "session", "Show it on the Sessions screen"),
        bind(Action::Report, "report", "R", "report", "Preview a report that is safe to share"),
        bind(Action::Fold, "fold", "space", "", "Fold or unfold a section"),
        bind(Action::OtherPane, "next-pane", "tab", "", "The other pane"),
    ];

    fn offers(&self, action: Action) -> bool {
        match action {
            Action::Details => !self.is_in_detail && self.selected().is_some(),
            Action::Follow => self.is_in_detail && self.detail.selected().is_some(),
            Action::Fix => self.finding().is_some_and(|finding| finding.fix.preference.is_some()),
            Action::Accept => self.finding().is_some_and(Finding::is_standing),
            Action::Revoke => self.finding().is_some_and(|finding| finding.is_accepted),
            Action::Copy => self.finding().is_some_and(|finding| !finding.fix.commands.is_empty()),
            Action::Session => {
                self.session().is_some() || self.finding().is_some_and(|finding| finding.latest.is_some())
            }
            Action::Report => !self.rows.is_empty(),
            Action::Fold | Action::OtherPane => true,
        }
    }

    fn why_not(&self, action: Action) -> &'static str {
        match action {
            Action::Fix => "select a problem whose fix is to change the preference",
            Action::Accept | Action::Revoke => "the selected row is no problem",
            Action::Copy => "the selected row has no command to copy",
            Action::Session => "the selected row is about no session",
            Action::Report => "nothing has been examined yet",
            _ => "this line leads nowhere",
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        self.has_moved = true;
        match action {
            Action::Details if self.tree.toggle() => {}
            Action::Details if self.finding().is_none() && self.session().is_some() => self.act(Action::Session, shell),
            Action::Details | Action::OtherPane => {
                self.is_in_detail = !self.is_in_detail;
                self.detail.select_first();
            }
            Action::Follow => {
                if let Some(link) = self.detail.selected().cloned() {
                    link.follow(shell);
                }
            }
            Action::Fix => Link::Preference(self.finding().and_then(|it| it.fix.preference.clone())).follow(shell),
            Action::Accept | Action::Revoke => self.toggle_acceptance(shell),
            Action::Copy => {
                let items = self.finding().map(|finding| explain::copies(&finding.fix)).unwrap_or_default();
                match &items[..] {
                    [(_, _, command)] => shell.copy("the fix", command.clone()),
                    _ => shell.copy_menu(items),
                }
            }
            Action::Session => {
                let (latest, session) = (self.finding().and_then(|finding| finding.latest.clone()), self.session());
                shell.go_with(move |sessions: &mut Sessions, shell| sessions.reveal(latest.as_ref(), session, shell));
            }
            Action::Report => preview_report(shell),
            Action::Fold => self.tree.toggle_or_explain(shell),
        }
    }

    fn motion(&mut self, motion: Motion, shell: &mut Shell) -> bool {
        self.has_moved = true;
        let was_in_detail = self.is_in_detail;
        let has_moved = if was_in_detail { self.detail.motion(motion) } else { self.tree.motion(motion) };
        match motion {
            Motion::Left => self.is_in_detail = false,
            Motion::Right if !has_moved => self.is_in_detail = true,
            _ => {}
        }
        self.fetch_quote(shell);
        has_moved || self.is_in_detail != was_in_detail
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        self.has_moved = true;
        self.is_in_detail = !self.tree.mouse(mouse) && self.detail.mouse(mouse);
        self.fetch_quote(shell);
        if mouse.gesture == Gesture::DoubleClick {
            self.act(if self.is_in_detail { Action::Follow } else { Action::Details }, shell);
        }
    }

    fn back(&mut self, _: &mut Shell) -> bool {
        std::mem::take(&mut self.is_in_detail)
    }

    fn refresh(&mut self, shell: &mut Shell) {
        let shared = &shell.shared;
        let Some(model) = shared.model.clone().filter(|model| model.progress.is_none()) else { return };
        self.diagnose(shared.checklist.clone(), &shared.findings);
        self.follow_selection(&shared.selection);
        self.fetch_quote(shell);
        let shared = &shell.shared;
        let has_asked = shared.checklist.iter().any(|item| item.subject == Subject::LoopX);
        if !has_asked && let Some(referee) = shared.referee.clone() {
            let examine = move |_: &_| (diagnose::examine(&model, Some(referee.probe()), Timestamp::now()), model);
            shell.spawn(PROBE, examine, |doctor: &mut Self, (examination, model), shell| {
                if shell.shared.model.as_ref().is_some_and(|latest| Arc::ptr_eq(latest, &model)) {
                    shell.shared.set_examination(examination);
                    doctor.refresh(shell);
                }
            });
        }
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let Some(row) = self.quoting_row() else {
            let inner = canvas.panel(area, "Doctor", true);
            return canvas.empty(inner, "Reading the evidence…", [""; 0]);
        };
        let most =
            if self.is_in_detail { area.height / 4 } else { (area.height * 2 / 5).max(area.height.saturating_sub(16)) };
        let rows = (self.tree.height().min(99) as u16 + 2).min(most);
        let [list, detail] = Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(area);
        let (title, entries) = row.detail(theme);
        canvas.panel(detail, title, self.is_in_detail);
        self.detail.draw(canvas, detail, self.is_in_detail, entries);
        let inner = canvas.panel(list, "Doctor", !self.is_in_detail);
        self.tree.draw(canvas, inner, !self.is_in_detail, |key, cells| {
            self.rows.get(key).map(|row| row.line(theme, cells)).unwrap_or_default()
        });
    }
}

fn save_acceptance(finding: &Finding, model: &Model) -> anyhow::Result<String> {
    let (code, goal, agent) = (finding.code.to_string(), finding.goal_id.as_deref(), finding.agent_id.as_deref());
    if finding.is_accepted {
        for acceptance in finding.acceptances(&model.machine) {
            acceptance.revoke()?;
        }
        return Ok(format!("✓ No longer accepted: {}", finding.title));
    }
    let root = model.machine.root_of(goal).context("there is no runtime root to accept it for")?.path.clone();
    Acceptance { code, root, goal: goal.map(str::to_owned), agent: agent.map(str::to_owned) }.save()?;
    Ok(format!("✓ Accepted from now on: {}. The same key takes that back.", finding.title))
}

fn preview_report(shell: &mut Shell) {
    let (Some(model), referee) = (shell.shared.model.clone(), shell.shared.referee.clone()) else { return };
    let write = move |_: &Job| {
        let checks = Scanner::new(model.machine.places.clone(), History::off()).verify(&model, |_| true);
        Report::of(&model, referee.as_ref().map(Referee::probe), &checks, Timestamp::now()).to_string()
    };
    shell.spawn(REPORT, write, |_: &mut Doctor, text, shell| {
        let (title, file_name) = ("Report: exactly what S would save".to_owned(), "ctxscope-report.md".to_owned());
        shell.read(Reading { title, text, file_name, ..Reading::default() });
    });
}
