//! A few dozen lines of prose, wrapped and scrolled.

use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;

use super::{paint_scrollbar, wrap_line};
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::{Gesture, Mouse};

#[derive(Clone, Debug, Default)]
pub struct Page {
    top: usize,
    area: Rect,
}

impl Page {
    /// Returns false for left and right, which do nothing here.
    pub fn motion(&mut self, motion: Motion) -> bool {
        let Some(rows) = motion.rows(self.area.height.into()) else { return false };
        self.top = self.top.saturating_add_signed(rows);
        true
    }

    /// Returns whether the mouse was on this page.
    pub fn mouse(&mut self, mouse: Mouse) -> bool {
        let is_here = self.area.contains(mouse.at);
        if is_here && let Gesture::Wheel(rows) = mouse.gesture {
            self.top = self.top.saturating_add_signed(rows);
        }
        is_here
    }

    /// Draws one cell in from each side.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, lines: impl IntoIterator<Item = Line<'static>>) {
        self.area = area;
        let inner = area.inner(Margin::new(1, 0));
        let rows: Vec<_> = lines.into_iter().flat_map(|line| wrap_line(line, inner.width.into())).collect();
        let height = usize::from(inner.height);
        self.top = self.top.min(rows.len().saturating_sub(height));
        paint_scrollbar(canvas, area, self.top, height, rows.len());
        canvas.lines(inner, rows.into_iter().skip(self.top));
    }
}
