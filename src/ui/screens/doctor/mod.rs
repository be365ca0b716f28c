//! The Doctor screen: what stands in the way of deltas, and each link of the chain that they need.

mod rows;

use std::sync::Arc;

use jiff::Timestamp;
use ratatui::layout::{Constraint, Layout, Rect};

use rows::{Row, Section, owner};

use super::explain::Link;
use super::reader::Reading;
use super::sessions::Sessions;
use crate::diagnose::{self, Finding, Item, Subject};
use crate::history::History;
use crate::loopx::preference::Referee;
use crate::model::SessionKey;
use crate::report::Report;
use crate::scan::Scanner;
use crate::ui::canvas::Canvas;
use crate::ui::jobs::{Job, Slot};
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};
use crate::ui::shell::Shell;
use crate::ui::widgets::{Branch, DetailPane, Tree};

const PROBE: Slot = Slot::quiet("probe");
const REPORT: Slot = Slot::shown("Verifying and writing the report");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Details,
    Follow,
    Fix,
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
        let merged = |section, is_standing| {
            let row = |(finding, sessions): (Finding, usize)| {
                let name = format!("{} {} {:?}", finding.title, owner(&finding, 1), finding.fix.commands);
                (Key::Finding(section, name), Row::Finding(Box::new(finding), sessions))
            };
            diagnose::merged(findings.iter().filter(|finding| finding.is_standing() == is_standing))
                .into_iter()
                .map(row)
                .collect()
        };
        self.rows.clear();
        self.add_section(Section::Machine, machine);
        self.add_section(Section::Standing, merged(Section::Standing, true));
        self.add_section(Section::Sessions, sessions);
        self.add_section(Section::Notes, merged(Section::Notes, false));
        let branch = |key: &Key| Branch {
            key: key.clone(),
            depth: usize::from(!matches!(key, Key::Section(_))),
            starts_open: true,
        };
        self.tree.set(self.rows.keys().map(branch).collect());
        if !self.has_moved {
            let worst = self.rows.keys().find(|key| matches!(key, Key::Finding(..)));
            self.tree.select(worst.unwrap_or(&Key::Section(Section::Standing)));
        }
    }
}

impl Screen for Doctor {
    type Action = Action;

    const TAB: Tab = Tab::Doctor;
    const BINDINGS: &[Binding<Action>] = &[
        bind(Action::Details, "details", "enter", "evidence", "Go to the evidence and the fix"),
        bind(Action::Follow, "open", "enter", "open", "Open evidence, or copy a command"),
        bind(Action::Fix, "fix", "f", "fix", "Go to the screen that fixes it"),
        bind(Action::Copy, "copy", "y", "copy fix", "Copy the command that fixes it"),
        bind(Action::Session, "session", "s", "session", "Show it on the Sessions screen"),
        bind(Action::Report, "report", "R", "report", "Preview a report that is safe to share"),
        bind(Action::Fold, "fold", "space", "", "Fold or unfold a section"),
        bind(Action::OtherPane, "next-pane", "tab", "", "The other pane"),
    ];

    fn offers(&self, action: Action) -> bool {
        match action {
            Action::Details => !self.is_in_detail && self.selected().is_some(),
            Action::Follow => self.is_in_detail && self.detail.selected().is_some(),
            Action::Fix => self.finding().is_some_and(|finding| finding.fix.preference.is_some()),
            Action::Copy => self.finding().is_some_and(|finding| !finding.fix.commands.is_empty()),
            Action::Session => {
                self.session().is_some() || self.finding().is_some_and(|finding| finding.latest.is_some())
            }
            Action::Report => !self.rows.is_empty(),
            Action::Fold | Action::OtherPane => true,
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        self.has_moved = true;
        match action {
            Action::Details | Action::Fold if self.tree.toggle() => {}
            Action::Details if self.finding().is_none() && self.session().is_some() => self.act(Action::Session, shell),
            Action::Details | Action::OtherPane => {
                self.is_in_detail = !self.is_in_detail;
                self.detail.select_first();
            }
            Action::Follow => self.detail.selected().cloned().into_iter().for_each(|link| link.follow(shell)),
            Action::Fix => shell.go(Tab::Preference),
            Action::Copy => self
                .finding()
                .and_then(|finding| finding.fix.command())
                .into_iter()
                .for_each(|fix| shell.copy("the fix", fix)),
            Action::Session => {
                let (latest, session) = (self.finding().and_then(|finding| finding.latest.clone()), self.session());
                shell.go_with(move |sessions: &mut Sessions, shell| sessions.reveal(latest.as_ref(), session, shell));
            }
            Action::Report => preview_report(shell),
            Action::Fold => {}
        }
    }

    fn motion(&mut self, motion: Motion, _: &mut Shell) {
        self.has_moved = true;
        match motion {
            Motion::Left if self.is_in_detail => self.is_in_detail = false,
            _ if self.is_in_detail => self.detail.motion(motion),
            _ => self.is_in_detail = !self.tree.motion(motion) && motion == Motion::Right,
        }
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        self.has_moved = true;
        self.is_in_detail = !self.tree.mouse(mouse) && self.detail.mouse(mouse);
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
        let has_asked = shared.checklist.iter().any(|item| item.subject == Subject::LoopX);
        if let Some(referee) = shared.referee.clone().filter(|_| !has_asked) {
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
        let Some(row) = self.tree.selected().and_then(|key| self.rows.get(key)) else {
            let inner = canvas.panel(area, "Doctor", true);
            return canvas.empty(inner, "Reading the evidence…", [""; 0]);
        };
        let rows = (self.tree.height().min(99) as u16 + 2).min(if self.is_in_detail {
            area.height / 4
        } else {
            (area.height * 11 / 20).max(area.height.saturating_sub(12))
        });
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
