//! The Sources screen: context-mode stores and section manifests in one tree.

mod catalog;
mod describe;
mod detail;
mod draw;
mod item;
mod outline;
mod search;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use itertools::Itertools;
use ratatui::layout::Rect;

use crate::json::search::{Case, Query, Syntax};
use crate::ui::canvas::Canvas;
use crate::ui::jobs::{Job, Slot};
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::overlay::Typed;
use crate::ui::screen::{Gesture, Mouse, Screen, Tab};
use crate::ui::screens::reader::Reading;
use crate::ui::shell::Shell;
use crate::ui::widgets::Page;
use catalog::{Catalog, Stage};
use describe::Describer;
use detail::Detail;
use item::{Item, View};
use outline::{Outline, Rows};

const LOAD: Slot = Slot::quiet("sources");
const DESCRIBE: Slot = Slot::quiet("detail");
const REST: Slot = Slot::quiet("rest");
const SEARCH: Slot = Slot::shown("Searching");
const OPEN: Slot = Slot::shown("Reading");

/// Stores can be anywhere, so they are read again on a timer while the screen is in view.
const SHORTEST_REST: Duration = Duration::from_secs(2);
/// A rest is this many times as long as the reading before it.
const REST_FACTOR: u32 = 20;

#[derive(Clone, Copy)]
pub enum Action {
    Open,
    Read,
    Fold,
    Search,
    Filter,
    Mark,
    NextPage,
    PreviousPage,
    Pane,
    Copy,
    Reload,
}

#[derive(Default)]
pub struct Sources {
    catalog: Outline,
    /// Shown in place of the catalog until Esc.
    found: Option<Found>,
    /// The sections and bundles to load together with the selected one, in the order they were marked.
    marks: Vec<Mark>,
    detail: Detail,
    page: Page,
    report_page: usize,
    detail_has_keys: bool,
    /// From the start of a reading to the end of the rest after it.
    is_fresh: bool,
    /// Keys wait for the first list, or for a search.
    is_awaited: bool,
    has_loaded: bool,
}

struct Found {
    query: String,
    /// Finds the query's words in the text of a hit.
    marks: Option<Query>,
    /// Where the next search looks.
    scope: Item,
    outline: Outline,
}

#[derive(PartialEq, Eq)]
struct Mark {
    skill: PathBuf,
    id: String,
}

impl Mark {
    fn of(item: &Item) -> Option<Self> {
        let Item::Request(install, skill, id) = item else { return None };
        Some(Self { skill: install.root.join(&skill.name), id: id.clone() })
    }
}

fn is_marked(marks: &[Mark], item: &Item) -> bool {
    Mark::of(item).is_some_and(|mark| marks.contains(&mark))
}

impl Sources {
    fn outline(&self) -> &Outline {
        self.found.as_ref().map_or(&self.catalog, |found| &found.outline)
    }

    fn outline_mut(&mut self) -> &mut Outline {
        self.found.as_mut().map_or(&mut self.catalog, |found| &mut found.outline)
    }

    fn item(&self) -> Option<&Item> {
        self.outline().selected().map(|row| &row.item)
    }

    /// The marks that belong to the selected skill.
    fn marked(&self) -> Vec<String> {
        let skill = self.item().and_then(Mark::of).map(|here| here.skill);
        self.marks.iter().filter(|mark| Some(&mark.skill) == skill.as_ref()).map(|mark| mark.id.clone()).collect()
    }

    fn load(&mut self, shell: &mut Shell) {
        let (places, is_first) = (shell.shared.places.clone(), self.catalog.is_empty());
        (self.is_fresh, self.is_awaited) = (true, !self.has_loaded);
        let began = Instant::now();
        let work = move |job: &Job| {
            let catalog = Catalog::find(places);
            if is_first {
                for stage in [Stage::Found, Stage::Listed] {
                    let rows = catalog.rows(stage);
                    job.send(move |screen: &mut Self, shell| screen.show(rows, stage, shell));
                }
            }
            catalog.rows(Stage::Checked)
        };
        shell.spawn(LOAD, work, move |screen: &mut Self, rows, shell| {
            screen.has_loaded = true;
            screen.show(rows, Stage::Checked, shell);
            let rest = SHORTEST_REST.max(began.elapsed() * REST_FACTOR);
            shell.spawn(
                REST,
                move |_| std::thread::sleep(rest),
                |screen: &mut Self, (), shell| {
                    screen.is_fresh = false;
                    shell.refresh();
                },
            );
        });
    }

    fn show(&mut self, rows: Rows, stage: Stage, shell: &mut Shell) {
        self.is_awaited &= stage == Stage::Found;
        self.catalog.set(rows);
        self.describe(shell);
    }

    /// Makes a change to the left pane, and has the right one follow if the cursor moved.
    fn navigate(&mut self, shell: &mut Shell, change: impl FnOnce(&mut Self)) {
        let before = self.outline().tree.selected().copied();
        change(self);
        if self.outline().tree.selected().copied() != before {
            (self.page, self.report_page, self.detail.pages) = (Page::default(), 0, 0);
            self.detail.copies.clear();
            self.describe(shell);
        }
    }

    fn describe(&mut self, shell: &mut Shell) {
        let (home, item) = (shell.shared.places.home.clone(), self.item().cloned());
        let describer = Describer { home, marked: self.marked(), page: self.report_page, detail: Detail::default() };
        let work = move |_: &Job| item.map(|item| describer.describe(&item)).unwrap_or_default();
        shell.spawn(DESCRIBE, work, |screen: &mut Self, detail, _| screen.detail = detail);
    }

    fn open(&mut self, shell: &mut Shell) {
        let Some((label, item)) = self.outline().selected().map(|row| (row.label.clone(), row.item.clone())) else {
            return;
        };
        match (&item, &self.found) {
            (Item::NextPage(..), Some(found)) => self.search(found.scope.clone(), item, found.query.clone(), shell),
            _ if item.has_text() || item.has_tree() => {
                let (marked, query) = (self.marked(), self.found.as_ref().and_then(|found| found.marks.clone()));
                let view = move || item.view(label, marked);
                shell.try_spawn(OPEN, view, |_: &mut Self, view, shell| match view {
                    View::Tree(opening) => shell.open(opening),
                    View::Text(reading) => shell.read(Reading { query, ..reading }),
                });
            }
            _ => _ = self.outline_mut().tree.toggle(),
        }
    }

    /// The nearest thing around the cursor that can be searched.
    fn scope(&self) -> Option<&Item> {
        let mut around = self.catalog.lineage().map(|row| &row.item);
        self.found.as_ref().map(|found| &found.scope).or_else(|| around.find(|item| item.search_scope().is_some()))
    }

    fn ask_for_search(&self, shell: &mut Shell) {
        let Some(scope) = self.scope().cloned() else { return };
        let label = format!("Search {}: ", scope.search_scope().unwrap_or_default());
        shell.ask(&label, "", move |screen: &mut Self, typed, shell| match typed {
            Typed::Submitted(query) if !query.trim().is_empty() => {
                screen.search(scope.clone(), scope.clone(), query, shell)
            }
            _ => {}
        });
    }

    /// `start` is `scope` itself, or a later page of it.
    fn search(&mut self, scope: Item, start: Item, query: String, shell: &mut Shell) {
        self.is_awaited = true;
        let work = move |_: &Job| {
            let words = query.split_whitespace().map(regex::escape).join("|");
            let marks = Query::new(&words, Syntax::Regex, Case::Ignored).ok();
            start.search(&query).map(|rows| (rows, Found { query, marks, scope, outline: Outline::default() }))
        };
        shell.spawn(SEARCH, work, |screen: &mut Self, result, shell| {
            screen.is_awaited = false;
            match result {
                Ok((rows, mut found)) => {
                    found.outline.set(rows);
                    found.outline.tree.motion(Motion::Down);
                    (screen.found, screen.page, screen.detail_has_keys) = (Some(found), Page::default(), false);
                    screen.describe(shell);
                }
                Err(fault) => shell.fail(fault),
            }
        });
    }

    fn toggle_mark(&mut self, shell: &mut Shell) {
        let Some(mark) = self.item().and_then(Mark::of) else { return };
        match self.marks.iter().position(|other| *other == mark) {
            Some(index) => drop(self.marks.remove(index)),
            None => self.marks.push(mark),
        }
        self.describe(shell);
    }

    fn turn_to(&mut self, page: usize, shell: &mut Shell) {
        self.report_page = page;
        self.describe(shell);
    }
}

impl Screen for Sources {
    type Action = Action;

    const TAB: Tab = Tab::Sources;
    const BINDINGS: &[Binding<Action>] = &[
        bind(Action::Open, "open", "enter", "open", "Open as a tree or in the reader"),
        bind(Action::NextPage, "next-page", "n", "next page", "Next page of the report"),
        bind(Action::PreviousPage, "previous-page", "N", "previous", "Previous page of the report"),
        bind(Action::Mark, "mark", "L", "load together", "Mark or unmark it, to load it with the selected one"),
        bind(Action::Search, "search", "f", "search", "Search here as the agent would"),
        bind(Action::Filter, "filter", "/", "filter", "Show only the rows with some text"),
        bind(Action::Fold, "fold", "space", "fold", "Fold or unfold"),
        bind(Action::Pane, "pane", "tab", "other pane", "Move the keys to the other pane"),
        bind(Action::Copy, "copy", "y", "copy", "Copy its path, id or command"),
        bind(Action::Read, "read", "r", "", "Read the whole text"),
        bind(Action::Reload, "reload", "ctrl-r", "", "Read everything again"),
    ];

    fn offers(&self, action: Action) -> bool {
        match action {
            Action::Open | Action::Fold | Action::Pane => self.item().is_some(),
            Action::Read => self.item().is_some_and(Item::has_text),
            Action::Search => self.scope().is_some(),
            Action::Filter => !self.catalog.is_empty(),
            Action::Mark => matches!(self.item(), Some(Item::Request(..))),
            Action::NextPage => self.report_page + 1 < self.detail.pages,
            Action::PreviousPage => self.report_page > 0,
            Action::Copy => !self.detail.copies.is_empty(),
            Action::Reload => true,
        }
    }

    fn why_not(&self, action: Action) -> &'static str {
        match action {
            _ if self.item().is_none() => "nothing is listed",
            Action::Read => "the selected row has no text",
            Action::Search => "select a store or a skill to search in",
            Action::Mark => "only a section or a bundle can be loaded",
            Action::NextPage | Action::PreviousPage => "there is no further page",
            _ => "the selected row has nothing to copy",
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        match action {
            Action::Open | Action::Read => self.open(shell),
            Action::Fold => self.outline_mut().tree.toggle_or_explain(shell),
            Action::Search => self.ask_for_search(shell),
            Action::Filter => shell.ask("/", "", |screen: &mut Self, typed: Typed, shell| {
                screen.navigate(shell, |screen| screen.outline_mut().set_filter(Query::filter(&typed.into_text())));
            }),
            Action::Mark => self.toggle_mark(shell),
            Action::NextPage => self.turn_to(self.report_page + 1, shell),
            Action::PreviousPage => self.turn_to(self.report_page.saturating_sub(1), shell),
            Action::Pane => self.detail_has_keys = !self.detail_has_keys,
            Action::Copy => shell.copy_menu(self.detail.copies.clone()),
            Action::Reload => self.load(shell),
        }
    }

    fn motion(&mut self, motion: Motion, shell: &mut Shell) -> bool {
        if self.detail_has_keys {
            return self.page.motion(motion);
        }
        let mut has_moved = false;
        self.navigate(shell, |screen| has_moved = screen.outline_mut().tree.motion(motion));
        has_moved
    }

    fn mouse(&mut self, mouse: Mouse, shell: &mut Shell) {
        let is_on_detail = self.page.mouse(mouse);
        let mut is_on_tree = false;
        self.navigate(shell, |screen| is_on_tree = screen.outline_mut().tree.mouse(mouse));
        if mouse.gesture == Gesture::Click && (is_on_detail || is_on_tree) {
            self.detail_has_keys = is_on_detail;
        } else if mouse.gesture == Gesture::DoubleClick && is_on_tree {
            self.open(shell);
        }
    }

    fn back(&mut self, shell: &mut Shell) -> bool {
        self.is_awaited = false;
        shell.cancel::<Self>(SEARCH);
        if self.detail_has_keys {
            self.detail_has_keys = false;
        } else if self.outline().filter.is_some() {
            self.navigate(shell, |screen| screen.outline_mut().set_filter(None));
        } else if self.found.is_some() {
            self.navigate(shell, |screen| screen.found = None);
        } else if !self.marks.is_empty() {
            self.marks.clear();
            self.describe(shell);
        } else {
            return false;
        }
        true
    }

    fn refresh(&mut self, shell: &mut Shell) {
        if !self.is_fresh {
            self.load(shell);
        }
    }

    fn holds_keys(&self) -> bool {
        self.is_awaited
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        self.draw_panes(canvas, area);
    }
}
