//! What screens draw on. Everything is clipped, so no size of terminal is too small.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::shared::SharedState;
use super::theme::{Role, Theme};
use super::widgets::{clip_line, wrap_line};
use crate::text;

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    pub shared: &'a SharedState,
}

impl Canvas<'_> {
    /// Draws one line on the first row of `area`, with an ellipsis if it is too long.
    pub fn line(&mut self, area: Rect, line: impl Into<Line<'static>>) {
        clip_line(line.into(), area.width.into()).render(Rect { height: area.height.min(1), ..area }, self.buffer);
    }

    /// Draws `lines` wrapped, as far as they fit.
    pub fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'static>>) {
        let wrapped = lines.into_iter().flat_map(|line| wrap_line(line, area.width.into()));
        wrapped.zip(area.rows()).for_each(|(line, row)| line.render(row, self.buffer));
    }

    /// Draws a titled frame and returns its inside. `has_keys` marks the pane that the keys move in.
    pub fn panel(&mut self, area: Rect, title: impl AsRef<str>, has_keys: bool) -> Rect {
        let title = self.theme.span(if has_keys { Role::Heading } else { Role::Text }, format!(" {} ", title.as_ref()));
        let border = self.theme.style(if has_keys { Role::Focus } else { Role::Border });
        Block::bordered().border_type(BorderType::Rounded).border_style(border).render(area, self.buffer);
        let edge = Rect { height: area.height.min(1), ..area.inner(Margin::new(1, 0)) };
        self.over_border(edge, title.into(), false);
        area.inner(Margin::new(1, 1))
    }

    /// Writes on the right of a panel's top edge, if that leaves half the edge to its title.
    pub fn corner(&mut self, panel: Rect, line: impl Into<Line<'static>>) {
        let (edge, line) = (panel.inner(Margin::new(1, 0)), self.spaced(line.into()));
        if line.width() <= usize::from(edge.width / 2) {
            self.over_border(Rect { height: edge.height.min(1), ..edge }, line, true);
        }
    }

    /// Writes on a panel's bottom edge, at the left or at the right.
    pub fn caption(&mut self, panel: Rect, line: impl Into<Line<'static>>, is_right: bool) {
        if let Some(edge) = panel.inner(Margin::new(1, 0)).rows().next_back() {
            let line = self.spaced(line.into());
            self.over_border(edge, line, is_right);
        }
    }

    fn spaced(&self, mut line: Line<'static>) -> Line<'static> {
        if line.width() > 0 {
            line.spans.insert(0, " ".into());
            line.spans.push(" ".into());
        }
        line
    }

    fn over_border(&mut self, edge: Rect, line: Line<'static>, is_right: bool) {
        let line = clip_line(line, edge.width.into());
        let width = (line.width() as u16).min(edge.width);
        let area = Rect { x: if is_right { edge.right() - width } else { edge.x }, width, ..edge };
        self.clear(area);
        line.render(area, self.buffer);
    }

    pub fn clear(&mut self, area: Rect) {
        let area = area.intersection(self.buffer.area);
        Clear.render(area, self.buffer);
        self.buffer.set_style(area, self.theme.style(Role::Base));
    }

    /// A panel over whatever was drawn.
    pub fn popup(&mut self, area: Rect, title: &str) -> Rect {
        self.clear(area);
        self.panel(area, title, true)
    }

    /// What an empty pane says: a headline, then where we looked and what to do next.
    pub fn empty(&mut self, area: Rect, headline: &str, advice: impl IntoIterator<Item = impl AsRef<str>>) {
        let area = area.inner(Margin::new(1, 0)).centered_horizontally(Constraint::Max(72));
        let heading = [self.theme.span(Role::Heading, headline).into(), Line::default()];
        let lines = heading.into_iter().chain(advice.into_iter().map(|line| self.theme.span(Role::Text, line).into()));
        let wrapped: Vec<_> = lines.flat_map(|line| wrap_line(line, area.width.into())).collect();
        let width = wrapped.iter().map(Line::width).max().unwrap_or(0) as u16;
        self.lines(area.centered(Constraint::Max(width), Constraint::Max(wrapped.len() as u16)), wrapped);
    }
}

/// The last pass over a frame. No unsafe character leaves, whatever a screen forgot.
pub(super) fn finish(buffer: &mut Buffer, is_ascii: bool) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        if cell.symbol().contains(text::is_unsafe) {
            cell.set_char('?');
        } else if is_ascii && let Some(plain) = cell.symbol().chars().next().and_then(ascii_for) {
            cell.set_char(plain);
        }
    }
}

/// Stands in for the marks and frames that we draw. Letters of any script stay as they are.
fn ascii_for(mark: char) -> Option<char> {
    Some(match mark {
        '─' | '━' | '—' | '–' | '−' | '·' | '┄' => '-',
        '│' | '▏' | '▎' | '▍' | '┊' => '|',
        '▸' | '▶' | '›' | '→' | '↳' | '↪' | '▌' => '>',
        '‹' | '←' | '◂' => '<',
        '▾' | '▼' | '↓' => 'v',
        '▴' | '▲' | '↑' => '^',
        '✓' => '+',
        '✗' | '×' => 'x',
        'Δ' => 'd',
        '…' | '░' => '.',
        '≈' => '~',
        '○' | '◌' | '◐' => 'o',
        '“' | '”' => '"',
        '┃' | '\u{2580}'..='\u{259f}' => '#',
        '\u{2500}'..='\u{257f}' => '+',
        '•' | '\u{2190}'..='\u{21ff}' | '\u{25a0}'..='\u{25fc}' | '\u{2800}'..='\u{28ff}' => '*',
        _ => return None,
    })
}
