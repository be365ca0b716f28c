use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::outline::Key;
use super::{Sources, is_marked};
use crate::text;
use crate::ui::canvas::Canvas;
use crate::ui::theme::Role;
use crate::ui::widgets::{Painter, spread};

/// Below this the panes are stacked.
const WIDE: u16 = 100;

impl Sources {
    pub(super) fn draw_panes(&mut self, canvas: &mut Canvas, area: Rect) {
        if self.catalog.is_empty() {
            let inner = canvas.panel(area, "Sources", true);
            if self.has_loaded {
                canvas.empty(
                    inner,
                    "No context-mode store or skill with sections was found",
                    [
                        "Both keep text out of the conversation until the agent asks for it. LoopX needs neither.",
                        "",
                        "Looked in ~/.claude, ~/.codex, the other hosts' folders and each project's .gestalt. \
                      Start ctxscope in a workspace that lies elsewhere, or try `ctxscope demo`.",
                    ],
                );
            }
            return;
        }
        let [left, right] = match area.width {
            WIDE.. => {
                Layout::horizontal([Constraint::Length((area.width * 2 / 5).min(64)), Constraint::Fill(1)]).areas(area)
            }
            _ => Layout::vertical([Constraint::Fill(1), Constraint::Fill(1)]).areas(area),
        };
        self.draw_outline(canvas, left);
        let title = self.outline().selected().map_or("", |row| &row.label);
        let inner = canvas.panel(right, text::clip(title, right.width.saturating_sub(6).into()), self.detail_has_keys);
        let lines = self.detail.lines(canvas.theme, self.found.as_ref().and_then(|found| found.marks.as_ref()));
        self.page.draw(canvas, inner, lines);
    }

    fn draw_outline(&mut self, canvas: &mut Canvas, area: Rect) {
        let (theme, has_keys) = (canvas.theme, !self.detail_has_keys);
        let title = self.found.as_ref().map_or("Sources".to_owned(), |found| format!("Search: {}", found.query));
        let inner = canvas.panel(area, title, has_keys);
        let outline = self.found.as_mut().map_or(&mut self.catalog, |found| &mut found.outline);
        let (tree, rows, filter) = outline.parts();
        if filter.is_some() {
            let (role, text) =
                if tree.selected().is_some() { (Role::Accent, "filtered") } else { (Role::Warning, "no match") };
            canvas.caption(area, theme.span(role, format!("{text} · esc shows all")), false);
        }
        let painter = Painter { theme, query: filter, is_whole: true };
        let line = |key: &Key, cells: usize| {
            let Some(row) = rows.get(*key) else { return Default::default() };
            let mut label = Line::from(painter.marked(row.role, text::fit(&row.label, cells + 1)));
            if is_marked(&self.marks, &row.item) {
                label.spans.insert(0, theme.span(Role::Accent, "● "));
            }
            let room = cells.saturating_sub(label.width() + 2).max(cells / 2);
            spread(label, theme.span(row.status.0, text::clip_start(&row.status.1, room)), cells)
        };
        tree.draw(canvas, inner, has_keys, line);
    }
}
