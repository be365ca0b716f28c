//! Wrapped lines, some of which lead somewhere: the detail pane of a response or a finding.

use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;

use super::{List, wrap_line};
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::Mouse;
use crate::ui::theme::Role;

/// A line, and what Enter opens on it.
pub type Entry<T> = (Line<'static>, Option<T>);

#[derive(Clone, Debug)]
pub struct DetailPane<T> {
    /// The target of each row as last drawn.
    targets: Vec<Option<T>>,
    list: List,
}

impl<T> Default for DetailPane<T> {
    fn default() -> Self {
        Self { targets: Vec::new(), list: List::default() }
    }
}

impl<T: Clone> DetailPane<T> {
    pub fn selected(&self) -> Option<&T> {
        self.targets.get(self.list.selected()?)?.as_ref()
    }

    /// Moves to the first row that leads somewhere, or else to the top.
    pub fn select_first(&mut self) {
        self.list.select(self.targets.iter().position(Option::is_some).unwrap_or(0));
    }

    /// Moves to the last row whose target passes `test`, or else to the end.
    pub fn select_last(&mut self, test: impl Fn(&T) -> bool) {
        self.list
            .select(self.targets.iter().rposition(|target| target.as_ref().is_some_and(&test)).unwrap_or(usize::MAX));
    }

    pub fn motion(&mut self, motion: Motion) -> bool {
        self.list.motion(motion)
    }

    /// Returns whether the mouse was on this pane.
    pub fn mouse(&mut self, mouse: Mouse) -> bool {
        self.list.mouse(mouse)
    }

    /// `panel` is the frame around the pane. Without the keys there is no cursor, and it shows its top.
    pub fn draw(&mut self, canvas: &mut Canvas, panel: Rect, has_keys: bool, entries: Vec<Entry<T>>) {
        let area = panel.inner(Margin::new(1, 1));
        let cells = usize::from(area.width).saturating_sub(2);
        let wrap = |(line, target): Entry<T>| wrap_line(line, cells).into_iter().map(move |row| (row, target.clone()));
        let (rows, targets): (Vec<_>, _) = entries.into_iter().flat_map(wrap).unzip();
        self.targets = targets;
        self.list.set_len(rows.len());
        if has_keys {
            self.list.draw(canvas, area, true, |row, _| rows[row].clone());
        } else {
            self.list.place(area);
            canvas.lines(area.inner(Margin::new(1, 0)), rows);
        }
        if let hidden @ 1.. = self.list.rows_below() {
            let key = if has_keys { "" } else { " tab" };
            canvas.caption(panel, canvas.theme.span(Role::Dim, format!("{hidden} more ↓{key}")), true);
        }
    }
}
