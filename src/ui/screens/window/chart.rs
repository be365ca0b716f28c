//! The window's size request by request, with turns and compactions marked below.

use ratatui::layout::{Position, Rect};

use super::loading::Shown;
use crate::ui::canvas::Canvas;
use crate::ui::theme::Role;

/// The most cells that a request takes, with the space after its bar.
const WIDEST: usize = 4;

/// Where the bars were last drawn.
#[derive(Default)]
pub(super) struct Chart {
    area: Rect,
    first: usize,
    count: usize,
    step: usize,
}

impl Chart {
    pub fn request_at(&self, at: Position) -> Option<usize> {
        let request = self.area.contains(at).then(|| self.first + usize::from(at.x - self.area.x) / self.step.max(1));
        request.filter(|request| *request < self.first + self.count)
    }

    /// The last row of `area` is for the marks. With more requests than cells, it scrolls with the chosen one.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, shown: &Shown) {
        let has_room = area.height > 1 && area.width > 0;
        let (Some((chosen, _)), true) = (&shown.holding.request, has_room) else {
            self.area = Rect::default();
            return;
        };
        let (cells, all) = (usize::from(area.width), shown.sizes.len());
        let step = (cells / all).clamp(1, WIDEST);
        let count = all.min(cells / step);
        let first = self.first.clamp((chosen + 1).saturating_sub(count), *chosen).min(all - count);
        *self = Self { area, first, count, step };

        let (theme, rows, axis) = (canvas.theme, usize::from(area.height - 1), area.bottom() - 1);
        let bar_width = step.saturating_sub(1).max(1);
        let (cursor, mut free) = ((chosen - first) * step, 0);
        for (place, size) in shown.sizes[first..first + count].iter().enumerate() {
            let (offset, is_chosen) = (place * step, first + place == *chosen);
            let x = area.x + offset as u16;
            let role = match (is_chosen, size.is_compaction) {
                (true, _) => Role::Accent,
                (false, true) => Role::Warning,
                (false, false) => Role::Dim,
            };
            let height =
                (size.input_tokens as f64 / shown.most_tokens.max(1) as f64 * 8.0 * rows as f64).ceil() as usize;
            for row in 0..rows {
                let piece = crate::text::column_piece(height, row);
                canvas.buffer.set_string(x, axis - 1 - row as u16, piece.repeat(bar_width), theme.style(role));
            }
            let (mark, role) = match size.turn {
                _ if size.follows_compaction => ("C".to_owned(), Role::Warning),
                Some(number) => (format!("T{number}"), Role::Text),
                None => continue,
            };
            // The cursor has its cell to itself. The chosen request's own mark stands after it.
            let start = offset + usize::from(offset == cursor);
            let end = start + mark.len();
            if start >= free && end <= cells && !(start..end).contains(&cursor) {
                canvas.buffer.set_string(area.x + start as u16, axis, &mark, theme.style(role));
                free = end + 1;
            } else if size.follows_compaction && start < cells && start + 1 >= free {
                canvas.buffer.set_string(area.x + start as u16, axis, &mark, theme.style(role));
            }
        }
        canvas.buffer.set_string(area.x + cursor as u16, axis, "▲", theme.style(Role::Accent));
    }
}
