//! The timeline pane: a cursor over the selected row's turns and responses.

use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;

use super::find::Finds;
use super::listing::Subject;
use crate::model::{Model, Response, ResponseId};
use crate::text;
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::Mouse;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::List;
use crate::view::timeline::{self, Entry, reset_in_words};
use crate::view::{Tone, Widths};

#[derive(Default)]
pub(super) struct Timeline {
    subject: Option<Arc<Subject>>,
    list: List,
    /// Of the rows that have been in view, so that they only ever grow while scrolling.
    widths: Widths,
}

impl Timeline {
    /// Keeps the cursor on its entry. For another subject, or if that is gone, it goes to the latest.
    pub fn set(&mut self, subject: Option<Arc<Subject>>) {
        if subject.as_ref().map(Arc::as_ptr) == self.subject.as_ref().map(Arc::as_ptr) {
            return;
        }
        let scope = |subject: &Option<Arc<Subject>>| subject.as_ref().map(|it| it.activity.scope.clone());
        let kept = if scope(&subject) == scope(&self.subject) { self.selected().cloned() } else { None };
        (self.subject, self.widths) = (subject, Widths::default());
        let length = self.entries().len();
        match kept.and_then(|kept| self.entries().iter().rposition(|entry| entry.is_same_as(&kept))) {
            Some(row) => self.list.renumber(row, length),
            None => {
                self.list.set_len(length);
                let is_whole = |entry: &Entry| matches!(entry, Entry::Turn { .. } | Entry::Alone(_));
                self.list.select(self.entries().iter().rposition(is_whole).unwrap_or(0));
            }
        }
    }

    pub fn entries(&self) -> &[Entry] {
        self.subject.as_ref().map_or(&[], |subject| &subject.entries)
    }

    pub fn selected(&self) -> Option<&Entry> {
        self.entries().get(self.list.selected()?).filter(|entry| entry.is_selectable())
    }

    pub fn response(&self) -> Option<&Arc<Response>> {
        self.selected()?.response()
    }

    pub fn select(&mut self, id: &ResponseId) {
        if let Some(row) = self.entries().iter().rposition(|entry| entry.response().is_some_and(|it| it.id == *id)) {
            self.list.select(row);
        }
    }

    /// Goes to the next entry in which something went wrong, round the end. Returns whether there is one.
    pub fn select_problem(&mut self, is_forward: bool) -> bool {
        let (length, from) = (self.entries().len(), self.list.selected().unwrap_or(0));
        let now = Timestamp::now();
        let mut rows = (1..=length).map(|step| (from + if is_forward { step } else { length - step }) % length);
        let Some(row) = rows.find(|&row| self.entries()[row].is_problem(now)) else { return false };
        self.list.select(row);
        true
    }

    pub fn motion(&mut self, motion: Motion) {
        self.list.motion(motion);
        self.step_off_rule(motion == Motion::Up);
    }

    pub fn mouse(&mut self, mouse: Mouse) -> bool {
        let is_here = self.list.mouse(mouse);
        self.step_off_rule(false);
        is_here
    }

    fn step_off_rule(&mut self, is_upward: bool) {
        let Some(row) = self.list.selected() else { return };
        let above = self.entries()[..=row].iter().rposition(Entry::is_selectable);
        let below = self.entries()[row..].iter().position(Entry::is_selectable).map(|steps| row + steps);
        self.list.select(if is_upward { above.or(below) } else { below.or(above) }.unwrap_or(row));
    }

    pub fn draw(
        &mut self,
        canvas: &mut Canvas,
        area: Rect,
        has_keys: bool,
        model: &Model,
        finds: Option<&Finds>,
        failed: &HashSet<ResponseId>,
    ) {
        let Some(subject) = &self.subject else { return };
        let [heading, body] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        let (theme, activity) = (canvas.theme, &subject.activity);
        let now = Timestamp::now();
        let oldest = activity.responses.first().map_or(activity.last_active, |oldest| oldest.at);
        let when = if text::is_same_day(oldest, now) { text::clock } else { text::day_and_minute };
        let mut columns = timeline::columns(activity);
        if let (Some(last), Some(_)) = (columns.last_mut(), finds) {
            last.title = "found";
        }

        let in_view = self.list.rows_in_view(body);
        let mut rows = Vec::new();
        for entry in &subject.entries[in_view.clone()] {
            let mut row = entry.row(activity, model, now, when);
            if let (Some(last), Some(response)) = (row.as_mut().and_then(|row| row.last_mut()), entry.own_response()) {
                if let Some(finds) = finds {
                    *last = finds.remark(response);
                } else if failed.contains(&response.id) {
                    last.insert(0, Tone::Bad.of("✗ failed a check  "));
                }
            }
            if let Some(row) = &row {
                self.widths.widen(&columns, row, 0);
            }
            rows.push(row);
        }
        let widths = self.widths.fitted(&columns, usize::from(area.width).saturating_sub(2));
        canvas.line(heading.inner(Margin::new(1, 0)), theme.line(widths.heading(&columns)));
        self.list.draw(canvas, body, has_keys, |number, cells| match &subject.entries[number] {
            Entry::Reset(epoch) => rule(theme, &reset_in_words(epoch), cells),
            _ => theme.line(widths.line(&columns, rows[number - in_view.start].take().unwrap_or_default(), 0)),
        });
    }
}

fn rule(theme: &Theme, label: &str, cells: usize) -> Line<'static> {
    let rest = "─".repeat(cells.saturating_sub(text::width(label) + 4));
    vec![theme.span(Role::Border, "── "), theme.span(Role::Dim, label), theme.span(Role::Border, format!(" {rest}"))]
        .into()
}
