//! A document's outline on screen: its keys, its mouse and its drawing.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::painter::indent;
use super::{paint_rows, paint_scrollbar};
use crate::json::Pointer;
use crate::json::outline::{Outline, Row};
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::{Gesture, Mouse};

#[derive(Clone, Copy, Debug, Default)]
pub struct OutlinePane {
    area: Rect,
}

impl OutlinePane {
    fn cells(self) -> usize {
        usize::from(self.area.width).saturating_sub(2)
    }

    pub fn motion(self, motion: Motion, outline: &mut Outline) {
        match motion.rows(self.area.height.into()) {
            Some(rows @ (-1 | 1)) => outline.move_by(rows),
            Some(rows) => outline.scroll_by(rows),
            None if motion == Motion::Left => outline.left(),
            None => outline.right(),
        }
    }

    /// Returns whether the mouse was on this pane. A double click is the caller's to act on.
    pub fn mouse(self, mouse: Mouse, outline: &mut Outline) -> bool {
        match mouse.gesture {
            _ if !self.area.contains(mouse.at) => return false,
            Gesture::Wheel(rows) => outline.scroll_by(rows),
            Gesture::Click => {
                outline.select_in_view(usize::from(mouse.at.y - self.area.y));
                let arrow = 1 + indent(outline.selected().depth, self.cells());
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
        let total = outline.document().root().size() as f64;
        let (mut lines, mut first, mut last) = (Vec::new(), usize::MAX, 0);
        let selected = outline.view(area.height.into(), |row, pointer| {
            first = first.min(row.child.offset);
            last = if row.is_open == Some(true) { row.child.offset } else { row.child.value.range().end };
            lines.push(line(row, pointer, self.cells()));
        });
        // Rows are never counted, so the scrollbar goes by bytes.
        let in_view = last.saturating_sub(first) as f64;
        if lines.len() == usize::from(area.height) && in_view < total {
            paint_scrollbar(canvas, area, first as f64 / (total - in_view), (in_view / total).min(0.9));
        }
        paint_rows(canvas, area, lines.into_iter(), selected, true);
    }
}
