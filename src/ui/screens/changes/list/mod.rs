//! The changes as a folding list, with the selected one spelled out beside it.

mod detail;

use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::subject::{Operand, Subject};
use super::{Action, Pane};
use crate::json::diff::{ChangeKind, Side};
use crate::json::search::Query;
use crate::loopx::delta::news::{Entry, Group, News, Pair, Source, Topic};
use crate::loopx::delta::{Envelope, Mode};
use crate::text::{self, counted};
use crate::ui::canvas::Canvas;
use crate::ui::jobs::Job;
use crate::ui::keys::Motion;
use crate::ui::screen::Mouse;
use crate::ui::screens::capture::Opening;
use crate::ui::shell::Shell;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Branch, Page, Tree, pad, spread};
use crate::view::verdict;

/// A group, or one of its entries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    group: usize,
    entry: Option<usize>,
}

struct Compared {
    pair: Pair,
    /// Of the old side and of the new.
    labels: [String; 2],
    news: News,
    summary: String,
    is_of_delta: bool,
}

pub(super) struct ChangeList {
    compared: Arc<Compared>,
    query: Option<Query>,
    tree: Tree<Key>,
    detail: Page,
    is_in_detail: bool,
}

impl ChangeList {
    pub fn load(subject: &Subject, query: Option<Query>, job: &Job) -> anyhow::Result<Self> {
        let pair = subject.pair()?;
        let news = pair.compare()?;
        news.prepare_excerpts(|| job.is_cancelled());
        let labels = [subject.old.as_ref().map(Operand::label).unwrap_or_default(), subject.new.label()];
        let is_of_delta = Envelope::read(news.new.root()).mode() == Some(Mode::Delta);
        Ok(Self::new(Arc::new(Compared { pair, labels, summary: news.summary(), is_of_delta, news }))
            .filtered(query, job))
    }

    fn new(compared: Arc<Compared>) -> Self {
        Self { compared, query: None, tree: Tree::default(), detail: Page::default(), is_in_detail: false }
    }

    /// The same comparison with no rows yet, to be [`filtered`](Self::filtered) in a job.
    pub fn unfiltered(&self) -> Self {
        Self::new(self.compared.clone())
    }

    pub fn filtered(mut self, query: Option<Query>, job: &Job) -> Self {
        let news = &self.compared.news;
        let mut branches = Vec::new();
        for (number, group) in news.groups.iter().enumerate() {
            let is_kept = |&at: &usize| {
                query
                    .as_ref()
                    .is_none_or(|query| !job.is_cancelled() && matches(news, group, &group.entries[at], query))
            };
            let branch = |entry: Option<usize>| Branch {
                key: Key { group: number, entry },
                depth: usize::from(entry.is_some()),
                starts_open: group.topic == Topic::Content || query.is_some(),
            };
            let mut kept = (0..group.entries.len()).filter(is_kept).map(Some).peekable();
            branches.extend(kept.peek().map(|_| branch(None)));
            branches.extend(kept.map(branch));
        }
        self.tree.set(branches);
        Self { query, ..self }
    }

    /// Whether the new side is a delta envelope, named as a file.
    pub fn is_of_delta(&self) -> bool {
        self.compared.is_of_delta
    }

    /// The selected group, and the change that the selected row stands for.
    fn selected(&self) -> Option<(&Group, Option<&Entry>)> {
        let Key { group, entry } = *self.tree.selected()?;
        let group = &self.compared.news.groups[group];
        Some((group, entry.or(group.is_one_change().then_some(0)).map(|at| &group.entries[at])))
    }

    fn open(&mut self, wants_old: bool, shell: &mut Shell) {
        let Some((_, Some(entry))) = self.selected() else { return self.act(Action::Fold, shell) };
        let Compared { pair, labels, .. } = &*self.compared;
        let (source, label, place) = match entry.old() {
            Some(old) if wants_old || entry.kind == ChangeKind::Removed => (&pair.old, &labels[0], old),
            None if wants_old => return shell.say(Role::Dim, format_args!("{} does not have this value.", labels[0])),
            _ => (&pair.new, &labels[1], &entry.place),
        };
        shell.open(opening(source, label).at(place.pointer.to_pointer()));
    }

    fn copy(&self, shell: &mut Shell) {
        let Compared { pair, news, .. } = &*self.compared;
        let mut items = Vec::new();
        if let Some((_, Some(entry))) = self.selected() {
            items.push(('p', "pointer", entry.place.pointer.to_string()));
            items.extend(entry.new_place().map(|new| ('v', "new value", new.node(&news.new).text().into_owned())));
            items.extend(entry.old().map(|old| ('o', "old value", old.node(&news.old).text().into_owned())));
        }
        items.push(('c', "command", pair.command(&["diff"])));
        shell.copy_menu(items);
    }

    fn draw_rows(&mut self, canvas: &mut Canvas, area: Rect, title: &str) {
        let (theme, Compared { pair, news, summary, .. }) = (canvas.theme, &*self.compared);
        let inner = canvas.panel(area, title, !self.is_in_detail);
        if let Source::Found(file) = &pair.new {
            canvas.corner(area, theme.span(Role::Dim, file.file_name().unwrap_or_default().to_string_lossy()));
        }
        let filtered = if self.query.is_some() { " · filtered" } else { "" };
        canvas.caption(area, theme.span(Role::Text, format!("{summary}{filtered}")), false);
        if news.groups.is_empty() {
            canvas.empty(inner, "No differences", ["The two hold the same value, white space and key order aside."]);
        } else if self.tree.selected().is_none() {
            canvas.empty(inner, "No change matches the filter", ["Press Esc to clear it."]);
        }
        self.tree.draw(canvas, inner, !self.is_in_detail, |key, cells| {
            let group = &news.groups[key.group];
            match key.entry {
                Some(at) => entry_row(theme, news, group, &group.entries[at], cells),
                None => group_row(theme, news, group, cells),
            }
        });
    }
}

impl Pane for ChangeList {
    fn act(&mut self, action: Action, shell: &mut Shell) {
        match action {
            Action::Open | Action::OpenOld => self.open(matches!(action, Action::OpenOld), shell),
            Action::Fold => self.tree.toggle_or_explain(shell),
            Action::Pane => self.is_in_detail = !self.is_in_detail,
            Action::Copy => self.copy(shell),
            _ => {}
        }
    }

    fn motion(&mut self, motion: Motion) -> bool {
        if self.is_in_detail {
            return self.detail.motion(motion);
        }
        let has_moved = self.tree.motion(motion);
        if has_moved {
            self.detail = Page::default();
        }
        has_moved
    }

    fn mouse(&mut self, mouse: Mouse) -> bool {
        self.is_in_detail = self.detail.mouse(mouse);
        self.tree.mouse(mouse)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect, title: &str) {
        let [rows, below] = match area.height {
            _ if self.tree.selected().is_none() => [area, Rect::ZERO],
            ..12 => [area, Rect::ZERO],
            height => {
                let share = if self.is_in_detail { height * 2 / 3 } else { (height / 3).min(12) };
                Layout::vertical([Constraint::Fill(1), Constraint::Length(share)]).areas(area)
            }
        };
        self.is_in_detail &= !below.is_empty();
        self.draw_rows(canvas, rows, title);
        let Some((group, entry)) = self.selected() else { return };
        let (title, lines) = detail::of(canvas.theme, &self.compared.news, group, entry, below.width.into());
        let inner = canvas.panel(below, title, self.is_in_detail);
        if let Some(entry) = entry {
            let pointer = entry.place.pointer.to_string();
            let pointer = text::clip_start(&pointer, usize::from(below.width).saturating_sub(4));
            canvas.caption(below, canvas.theme.span(Role::Heading, pointer), false);
        }
        self.detail.draw(canvas, inner, lines);
    }
}

pub(super) fn opening(source: &Source, label: &str) -> Opening {
    match source {
        Source::Named(path) => Opening::named(path),
        Source::Found(path) => Opening::file(path).labelled(label),
        Source::Printed { text, .. } => Opening::text(label, text.to_string()),
    }
}

fn matches(news: &News, group: &Group, entry: &Entry, query: &Query) -> bool {
    let pointer = entry.place.pointer.to_string();
    [pointer.as_str(), &group.title].into_iter().chain(entry.row.as_deref()).any(|it| query.is_match(it))
        || news.excerpt(entry).iter().any(|piece| query.is_match(&piece.text))
}

fn group_row(theme: &Theme, news: &News, group: &Group, cells: usize) -> Line<'static> {
    let count = group.entries.len();
    let (spans, count) = match group.topic {
        Topic::Requirement | Topic::Repeat => {
            let title = theme.span(Role::Heading, format!("{}  ", text::clip(&group.title, cells / 2)));
            let mut spans = vec![
                theme.cell(verdict::of_change(group.entries[0].kind)),
                theme.span(Role::Text, group.noun()),
                title,
            ];
            spans.extend(excerpt(theme, news, &group.entries[0], cells));
            (spans, counted(count, "place"))
        }
        Topic::Content => {
            let heading = text::clip_start(&group.heading(), cells.saturating_sub(5)).into_owned();
            (vec![theme.span(Role::Key, heading)], text::grouped(count as u64))
        }
        Topic::Volatile => (vec![theme.span(Role::Text, verdict::VOLATILE)], text::grouped(count as u64)),
    };
    spread(spans, theme.span(Role::Dim, count), cells)
}

fn entry_row(theme: &Theme, news: &News, group: &Group, entry: &Entry, cells: usize) -> Line<'static> {
    let pointer = |cells| text::clip_start(&entry.place.pointer.to_string(), cells).into_owned();
    let name = match group.topic {
        Topic::Requirement | Topic::Repeat => {
            return vec![
                theme.cell(verdict::of_change(entry.kind)),
                theme.span(Role::Dim, pointer(cells.saturating_sub(2))),
            ]
            .into();
        }
        Topic::Content => pad(&entry.label(), group.name_width().min(cells / 2)),
        Topic::Volatile => pad(&pointer(cells / 2), cells / 2),
    };
    let label = [theme.cell(verdict::of_change(entry.kind)), theme.span(Role::Text, name + "  ")];
    label.into_iter().chain(excerpt(theme, news, entry, cells / 3)).collect()
}

fn excerpt(theme: &Theme, news: &News, entry: &Entry, cells: usize) -> Vec<Span<'static>> {
    // The sign already says what became of a whole value, so only an edit is coloured.
    let (cells, tone): (_, fn(Side) -> Role) = match entry.kind {
        ChangeKind::Changed => (cells, role),
        ChangeKind::Removed => (cells * 3, |_| Role::Dim),
        ChangeKind::Added | ChangeKind::Moved => (cells * 3, |_| Role::Text),
    };
    news.marked(entry, cells).take(cells + 1).map(|piece| theme.span(tone(piece.side), piece.text)).collect()
}

fn role(side: Side) -> Role {
    match side {
        Side::Old => Role::Removed,
        Side::New => Role::Added,
        Side::Both => Role::Text,
        Side::Omitted | Side::Arrow => Role::Dim,
    }
}
