//! A document's outline on screen: its keys, its mouse and its drawing.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{paint_rows, paint_thumb};
use crate::json::Pointer;
use crate::json::outline::{Outline, Row};
use crate::text;
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::{Gesture, Mouse};
use crate::ui::theme::{Role, Theme};

/// The guides of the deepest row in view may take one cell in this many.
const GUIDE_SHARE: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct OutlinePane {
    area: Rect,
    /// How many outer levels are drawn as a number and not as guides, to leave room for deep rows.
    counted_levels: usize,
}

impl OutlinePane {
    fn cells(self) -> usize {
        usize::from(self.area.width).saturating_sub(2)
    }

    /// What stands before the arrow of a row. Rows far below the cursor stop moving right before they run out of room.
    fn indent(self, depth: usize) -> (String, String) {
        let levels = depth.saturating_sub(1);
        let guides = "│ ".repeat(levels.saturating_sub(self.counted_levels).min(self.cells() / 4));
        let width = self.counted_levels.to_string().len();
        match self.counted_levels {
            0 => (String::new(), guides),
            // The number's cells hold one guide, so the shallowest rows need none.
            _ if levels < 2 => (String::new(), format!("{:cells$}", "│".repeat(levels), cells = width + 1)),
            counted => (format!("{:>width$}›", levels.min(counted)), guides),
        }
    }

    fn indent_spans(self, theme: &Theme, depth: usize) -> [Span<'static>; 2] {
        let (count, guides) = self.indent(depth);
        [theme.span(Role::Dim, count), theme.span(Role::Border, guides)]
    }

    /// Changes by two levels at a time, so that the rows seldom shift, and leaves the cursor's row a guide.
    fn count_levels(&mut self, outline: &mut Outline) {
        let mut deepest = 0;
        outline.view(self.area.height.into(), |row, _| deepest = row.depth.max(deepest));
        let excess = deepest.saturating_sub(1 + (self.cells() / GUIDE_SHARE).div_ceil(2));
        let counted = excess.next_multiple_of(2).min(outline.selected().depth.saturating_sub(2) / 2 * 2);
        // The number takes as much room as two levels would.
        self.counted_levels = if counted > 2 { counted } else { 0 };
    }

    /// Returns false if left or right did nothing.
    pub fn motion(self, motion: Motion, outline: &mut Outline) -> bool {
        match motion.rows(self.area.height.into()) {
            Some(rows @ (-1 | 1)) => outline.move_by(rows),
            Some(rows) => outline.scroll_by(rows),
            None if motion == Motion::Left => return self.change(outline, Outline::left),
            None => return self.change(outline, Outline::right),
        }
        true
    }

    /// Returns whether `change` moved the cursor, or folded or unfolded a row in view.
    pub fn change(self, outline: &mut Outline, change: impl FnOnce(&mut Outline)) -> bool {
        let picture = |outline: &mut Outline| {
            let mut rows = Vec::new();
            let cursor = outline.view(self.area.height.into(), |row, _| rows.push((row.offset(), row.is_open)));
            (rows, cursor)
        };
        let before = picture(outline);
        change(outline);
        picture(outline) != before
    }

    /// Returns whether the mouse was on this pane. A double click is the caller's to act on.
    pub fn mouse(self, mouse: Mouse, outline: &mut Outline) -> bool {
        match mouse.gesture {
            _ if !self.area.contains(mouse.at) => return false,
            Gesture::Wheel(rows) => outline.scroll_by(rows),
            Gesture::Click => {
                outline.select_in_view(usize::from(mouse.at.y - self.area.y));
                let (count, guides) = self.indent(outline.selected().depth);
                let arrow = 1 + text::width(&count) + text::width(&guides);
                if (arrow..arrow + 2).contains(&usize::from(mouse.at.x - self.area.x)) {
                    outline.toggle();
                }
            }
            Gesture::DoubleClick => {}
        }
        true
    }

    /// `line` is given each row in view, a way to its pointer, and the cells it may fill.
    pub fn draw(
        &mut self,
        canvas: &mut Canvas,
        area: Rect,
        outline: &mut Outline,
        mut line: impl FnMut(Row<'_>, &dyn Fn() -> Pointer, usize) -> Line<'static>,
    ) {
        self.area = area;
        self.count_levels(outline);
        let total = outline.text().size() as f64;
        let (mut lines, mut first, mut last) = (Vec::new(), u64::MAX, 0);
        let selected = outline.view(area.height.into(), |row, pointer| {
            first = first.min(row.offset());
            last = if row.is_open == Some(true) { row.offset() } else { row.child.value.place().end };
            let indent = self.indent_spans(canvas.theme, row.depth);
            let mut line = line(row, pointer, self.cells().saturating_sub(indent.iter().map(Span::width).sum()));
            line.spans.splice(..0, indent);
            lines.push(line);
        });
        // Rows are never counted, so the scrollbar goes by bytes.
        let in_view = last.saturating_sub(first) as f64;
        if lines.len() == usize::from(area.height) && in_view < total {
            paint_thumb(canvas, area, first as f64 / (total - in_view), (in_view / total).min(0.9));
        }
        paint_rows(canvas, area, lines.into_iter(), selected, true);
    }
}
