//! A cursor over rows that are built only while they are in view.

use ratatui::layout::{Position, Rect};
use ratatui::style::Modifier;
use ratatui::text::Line;
use ratatui::widgets::StatefulWidget;
use tui_tree_widget::{Tree, TreeItem, TreeState};

use super::clip_line;
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::{Gesture, Mouse};
use crate::ui::theme::Role;

/// Rows kept in view beyond the cursor.
const MARGIN: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct List {
    len: usize,
    cursor: usize,
    top: usize,
    area: Rect,
}

impl List {
    /// Call whenever the rows change. The cursor keeps its number if it can.
    pub fn set_len(&mut self, len: usize) {
        self.len = len;
        self.select(self.cursor);
    }

    pub fn selected(&self) -> Option<usize> {
        (self.cursor < self.len).then_some(self.cursor)
    }

    pub fn select(&mut self, row: usize) {
        self.cursor = row.min(self.len.saturating_sub(1));
    }

    /// How many rows lay below the view when it was last drawn.
    pub fn rows_below(&self) -> usize {
        self.len.saturating_sub(self.top + usize::from(self.area.height))
    }

    /// The selected row is now number `row` of `len`: it stays where it is on screen.
    pub fn renumber(&mut self, row: usize, len: usize) {
        self.top = (self.top + row).saturating_sub(self.cursor);
        (self.cursor, self.len) = (row, len);
    }

    /// Returns whether the cursor moved.
    pub fn motion(&mut self, motion: Motion) -> bool {
        let before = self.cursor;
        let rows = motion.rows(self.area.height.into()).unwrap_or(0);
        self.select(self.cursor.saturating_add_signed(rows));
        if rows.unsigned_abs() > 1 {
            self.top = (self.top + self.cursor).saturating_sub(before);
        }
        self.cursor != before
    }

    /// Notes where the list's first rows are shown by other means, for the mouse.
    pub(super) fn place(&mut self, area: Rect) {
        (self.area, self.top) = (area, 0);
    }

    pub fn row_at(&self, at: Position) -> Option<usize> {
        self.area.contains(at).then(|| self.top + usize::from(at.y - self.area.y)).filter(|&row| row < self.len)
    }

    /// Returns whether the mouse was on this list. A double click is the caller's to act on.
    pub fn mouse(&mut self, mouse: Mouse) -> bool {
        match (mouse.gesture, self.row_at(mouse.at)) {
            _ if !self.area.contains(mouse.at) => return false,
            (Gesture::Wheel(rows), _) => {
                self.top = self.top.saturating_add_signed(rows);
                self.select(self.cursor.saturating_add_signed(rows));
            }
            (_, Some(row)) => self.select(row),
            _ => {}
        }
        true
    }

    /// Scrolls the cursor into `area`, and returns the rows that are then in view.
    pub fn rows_in_view(&mut self, area: Rect) -> std::ops::Range<usize> {
        self.area = area;
        let height = usize::from(area.height).max(1);
        let margin = MARGIN.min((height - 1) / 2);
        self.top =
            self.top.clamp((self.cursor + margin + 1).saturating_sub(height), self.cursor.saturating_sub(margin));
        self.top = self.top.min(self.len.saturating_sub(height));
        self.top..self.len.min(self.top + height)
    }

    /// `row` is given a row's number and the cells it may fill.
    pub fn draw(
        &mut self,
        canvas: &mut Canvas,
        area: Rect,
        has_keys: bool,
        mut row: impl FnMut(usize, usize) -> Line<'static>,
    ) {
        let rows = self.rows_in_view(area).map(|number| row(number, usize::from(area.width).saturating_sub(2)));
        paint_rows(canvas, area, rows, self.cursor - self.top, has_keys);
        paint_scrollbar(canvas, area, self.top, area.height.into(), self.len);
    }
}

/// Paints the rows in view, one cell in from each side. The tree widget flattens all it is given
/// on every frame, so it gets only these, as leaves that carry their own indent and arrow.
pub fn paint_rows(
    canvas: &mut Canvas,
    area: Rect,
    rows: impl Iterator<Item = Line<'static>>,
    selected: usize,
    has_keys: bool,
) {
    let cells = usize::from(area.width).saturating_sub(2);
    let items: Vec<_> =
        rows.enumerate().map(|(number, row)| TreeItem::new_leaf(number, clip_line(row, cells))).collect();
    let Ok(tree) = Tree::new(&items) else { return };
    tree.node_no_children_symbol(" ").render(area, canvas.buffer, &mut TreeState::default());
    if selected < items.len()
        && let Some(row) = area.rows().nth(selected)
    {
        highlight(canvas, row, has_keys);
    }
}

/// Lays the selection over a row, leaving its search matches as they are.
fn highlight(canvas: &mut Canvas, row: Rect, has_keys: bool) {
    let theme = canvas.theme;
    let style = theme.style(if has_keys { Role::Selection } else { Role::Resting }).remove_modifier(Modifier::DIM);
    for place in row.positions() {
        let Some(cell) = canvas.buffer.cell_mut(place).filter(|cell| Some(cell.bg) != theme.style(Role::Matched).bg)
        else {
            continue;
        };
        cell.set_style(style);
        if place.x == row.x && !style.add_modifier.contains(Modifier::REVERSED) {
            cell.set_char('▌').set_style(theme.style(if has_keys { Role::Accent } else { Role::Dim }));
        }
    }
}

/// Shows that `in_view` of `total` rows or bytes are in view, from `top` on, unless that is all of them.
pub fn paint_scrollbar(canvas: &mut Canvas, area: Rect, top: usize, in_view: usize, total: usize) {
    if in_view < total {
        paint_thumb(canvas, area, top as f64 / (total - in_view) as f64, in_view as f64 / total as f64);
    }
}

/// Thickens the border to the right of `area`. `position` and `share` run from 0 to 1.
pub fn paint_thumb(canvas: &mut Canvas, area: Rect, position: f64, share: f64) {
    let height = f64::from(area.height);
    let length = (height * share).round().max(1.0).min(height);
    let top = area.y + ((height - length) * position.clamp(0.0, 1.0)).round() as u16;
    for y in top..top + length as u16 {
        if let Some(cell) = canvas.buffer.cell_mut((area.right(), y)).filter(|cell| cell.symbol() == "│") {
            cell.set_char('┃');
        }
    }
}
