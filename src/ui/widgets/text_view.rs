//! A text of any length, wrapped. It scrolls by byte offset, so work depends on the pane alone.

use std::ops::Range;
use std::sync::Arc;

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::paint_scrollbar;
use crate::json::search::Query;
use crate::text;
use crate::text::row_length;
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::{Gesture, Mouse};
use crate::ui::theme::Role;

/// A line twice this long is also broken at multiples of it, so scrolling up never rewraps more.
const PARAGRAPH_LIMIT: usize = 8192;

/// A text, and the style that starts at each of some ascending offsets.
#[derive(Debug, Default)]
pub struct Styled {
    pub text: String,
    pub runs: Vec<(usize, Style)>,
}

impl From<String> for Styled {
    fn from(text: String) -> Self {
        Self { text, runs: Vec::new() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct TextView {
    content: Arc<Styled>,
    /// Where the first row in view starts.
    top: usize,
    area: Rect,
}

fn shown(text: &str) -> String {
    text::visible(&text.replace('\t', "    ")).into_owned()
}

impl TextView {
    /// Shows another text from its start.
    pub fn show(&mut self, content: impl Into<Arc<Styled>>) {
        (self.content, self.top) = (content.into(), 0);
    }

    pub fn content(&self) -> &Arc<Styled> {
        &self.content
    }

    pub fn top(&self) -> usize {
        self.top
    }

    /// Whether a line that runs through `at`, a multiple of the limit, is broken there.
    fn is_forced_break(&self, at: usize) -> bool {
        let bytes = self.content.text.as_bytes();
        at >= PARAGRAPH_LIMIT && at < bytes.len() && !bytes[at - PARAGRAPH_LIMIT..at].contains(&b'\n')
    }

    /// The row that starts at `start`, without its line ending, and where the next one starts.
    fn row(&self, start: usize) -> (Range<usize>, usize) {
        let text = &self.content.text;
        let mut limit = (start / PARAGRAPH_LIMIT + 1) * PARAGRAPH_LIMIT;
        if !self.is_forced_break(limit) {
            limit += PARAGRAPH_LIMIT;
        }
        let ahead = &text[start..text.ceil_char_boundary(limit)];
        let (line, ending) = match ahead.split_once('\n') {
            Some((line, _)) => line.strip_suffix('\r').map_or((line, 1), |line| (line, 2)),
            None => (ahead, 0),
        };
        let cells_of =
            |cluster: &str| if cluster.contains(text::is_unsafe) { shown(cluster).len() } else { text::width(cluster) };
        let length = row_length(line, usize::from(self.area.width).saturating_sub(2).max(8), cells_of);
        (start..start + length, start + length + if length == line.len() { ending } else { 0 })
    }

    /// The starts of the rows from the beginning of the paragraph that holds `offset` up to it.
    fn rows_up_to(&self, offset: usize) -> Vec<usize> {
        let text = &self.content.text;
        let near = offset.saturating_sub(3 * PARAGRAPH_LIMIT);
        let line_start = memchr::memrchr(b'\n', &text.as_bytes()[near..offset]).map(|at| near + at + 1);
        let forced = (near.div_ceil(PARAGRAPH_LIMIT)..=offset / PARAGRAPH_LIMIT)
            .rev()
            .map(|multiple| multiple * PARAGRAPH_LIMIT);
        let forced = forced
            .filter(|&at| self.is_forced_break(at))
            .map(|at| text.ceil_char_boundary(at))
            .find(|&at| at <= offset);
        let first = line_start.max(forced).unwrap_or(0);
        let next = |&start: &usize| Some(self.row(start).1).filter(|&next| next > start && next <= offset);
        std::iter::successors(Some(first), next).collect()
    }

    /// The start of the row `count` rows above the one that starts at `start`.
    fn rows_above(&self, mut start: usize, mut count: usize) -> usize {
        while count > 0 && start > 0 {
            let rows = self.rows_up_to(start - 1);
            let taken = count.min(rows.len());
            (start, count) = (rows[rows.len() - taken], count - taken);
        }
        start
    }

    fn scroll(&mut self, rows: isize) {
        let (end, height) = (self.content.text.len(), usize::from(self.area.height).max(1));
        self.top = match rows {
            _ if rows == isize::MIN => 0,
            isize::MAX => end,
            ..0 => self.rows_above(self.top, rows.unsigned_abs()),
            _ => (0..rows).fold(self.top, |start, _| self.row(start).1),
        };
        if (0..height).fold(self.top, |start, _| self.row(start).1) == end {
            self.top = self.rows_above(end, height);
        }
    }

    /// Tells it where it will be drawn, so that it can scroll before its first frame.
    pub fn place(&mut self, area: Rect) {
        if std::mem::replace(&mut self.area, area) != area {
            self.top = self.rows_up_to(self.top).pop().unwrap_or(0);
            self.scroll(0);
        }
    }

    /// Scrolls so that `offset` is near the top.
    pub fn reveal(&mut self, offset: usize) {
        self.top = self
            .rows_above(self.content.text.ceil_char_boundary(offset + 1), 3.min(self.area.height / 2).max(1).into());
    }

    pub fn motion(&mut self, motion: Motion) {
        self.scroll(motion.rows(self.area.height.into()).unwrap_or(0));
    }

    /// Returns whether the mouse was on this text.
    pub fn mouse(&mut self, mouse: Mouse) -> bool {
        let is_here = self.area.contains(mouse.at);
        if is_here && let Gesture::Wheel(rows) = mouse.gesture {
            self.scroll(rows);
        }
        is_here
    }

    /// Draws one cell in from each side, marking what `query` finds. Returns where the view ends.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, query: Option<&Query>) -> usize {
        self.place(area);
        let text = &self.content.text;
        let (mut rows, mut end) = (Vec::new(), self.top);
        while rows.len() < area.height.into() && end < text.len() {
            let (row, next) = self.row(end);
            rows.push(row);
            end = next;
        }
        let found = query.into_iter().flat_map(|query| query.ranges(&text[self.top..end]));
        let marks: Vec<_> = found.map(|mark| self.top + mark.start..self.top + mark.end).collect();
        let marked = canvas.theme.style(Role::Matched);
        for (row, place) in rows.into_iter().zip(area.inner(Margin::new(1, 0)).rows()) {
            ratatui::widgets::Widget::render(self.styled_row(row, &marks, marked), place, canvas.buffer);
        }
        paint_scrollbar(canvas, area, self.top, end - self.top, text.len());
        end
    }

    fn styled_row(&self, row: Range<usize>, marks: &[Range<usize>], marked: Style) -> Line<'static> {
        let Styled { text, runs } = &*self.content;
        let (mut line, mut at) = (Line::default(), row.start);
        while at < row.end {
            let next_run = runs.partition_point(|&(start, _)| start <= at);
            let mut style = runs[..next_run].last().map_or(Style::new(), |&(_, style)| style);
            let mut end = runs.get(next_run).map_or(row.end, |&(start, _)| start.min(row.end));
            match marks.get(marks.partition_point(|mark| mark.end <= at)) {
                Some(mark) if mark.start <= at => (style, end) = (style.patch(marked), end.min(mark.end)),
                Some(mark) => end = end.min(mark.start),
                None => {}
            }
            line.push_span(Span::styled(shown(&text[at..end]), style));
            at = end;
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scrolling_up_retraces_the_rows_of_scrolling_down() {
        let text = format!("short\r\n\n{}\n{}\tend\u{1b}", "宽字 word ".repeat(3000), "x".repeat(20_000));
        let mut view = TextView { area: Rect::new(0, 0, 41, 5), ..TextView::default() };
        view.show(Styled::from(text.clone()));
        let starts: Vec<_> =
            std::iter::successors(Some(0), |&start| Some(view.row(start).1).filter(|&next| next < text.len()))
                .collect();
        for pair in starts.windows(2).step_by(23) {
            assert_eq!(view.rows_above(pair[1], 1), pair[0]);
        }
        view.motion(Motion::Last);
        assert_eq!(view.top, starts[starts.len() - 5]);
    }
}
