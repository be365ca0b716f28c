//! The help: the keys of the current screen, and what its words and marks mean.

use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::Line;

use super::canvas::Canvas;
use super::keys::{Bound, Key, Keymap};
use super::screen::Tab;
use super::terms;
use super::theme::{Role, Theme};
use super::widgets::{Page, field, pad, spread};
use crate::text;

const WIDEST: u16 = 132;

#[derive(Default)]
pub(super) struct Help {
    pub page: Page,
    shows_terms: bool,
}

/// The keys that the help lists.
pub(super) struct Keys<'a> {
    pub own: &'a Keymap,
    pub shared: &'a Keymap,
    /// The one that opened the help, and turns its page.
    pub help: Option<Key>,
}

impl Help {
    pub fn turn_page(&mut self) {
        *self = Self { page: Page::default(), shows_terms: !self.shows_terms };
    }

    /// Draws over the screen in `body`, which must have been drawn.
    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, tab: Tab, keys: Keys<'_>) {
        let theme = canvas.theme;
        let (title, other, mut lines) = if self.shows_terms {
            ("Words and marks on this screen", "the keys", term_lines(theme, tab, &text_in(canvas.buffer, body)))
        } else {
            let cells = body.width.min(WIDEST).saturating_sub(4).into();
            ("Keys", "what the words and marks on this screen mean", key_lines(theme, tab, &keys, cells))
        };
        if let Some(key) = keys.help {
            lines.insert(0, theme.span(Role::Accent, format!("Press {key} again for {other}.")).into());
        }
        let rows: usize =
            lines.iter().map(|line| line.width() / usize::from(body.width.clamp(5, WIDEST) - 4) + 1).sum();
        let place = body.centered(Constraint::Max(WIDEST), Constraint::Max(rows as u16 + 2));
        let inner = canvas.popup(place, title);
        self.page.draw(canvas, inner, lines);
        canvas.caption(place, theme.span(Role::Dim, "j k scroll · any other key closes"), true);
    }
}

fn text_in(buffer: &Buffer, area: Rect) -> String {
    area.positions().map(|position| buffer[position].symbol()).collect()
}

fn term_lines(theme: &Theme, tab: Tab, shown: &str) -> Vec<Line<'static>> {
    let terms = terms::on_screen(tab, shown);
    let cells = terms.iter().map(|term| text::width(term.name)).max().unwrap_or(0) + 2;
    terms.iter().map(|term| field(theme, term.name, cells, [theme.span(Role::Text, term.meaning)])).collect()
}

/// In two columns where they fit.
fn key_lines(theme: &Theme, tab: Tab, keys: &Keys<'_>, cells: usize) -> Vec<Line<'static>> {
    let own = key_column(theme, tab.title(), &keys.own.rows);
    let shared = key_column(theme, "Everywhere", &keys.shared.rows);
    let left = own.iter().map(Line::width).max().unwrap_or(0) + 3;
    if left + shared.iter().map(Line::width).max().unwrap_or(0) > cells {
        return own.into_iter().chain([Line::default()]).chain(shared).collect();
    }
    let pairs = own.into_iter().zip_longest(shared).map(|pair| pair.or_default());
    pairs.map(|(own, shared)| spread(own, "", left).spans.into_iter().chain(shared.spans).collect()).collect()
}

fn key_column(theme: &Theme, title: &str, rows: &[Bound]) -> Vec<Line<'static>> {
    let keys = |row: &Bound| if row.keys.is_empty() { "(palette)".to_owned() } else { row.keys.iter().join(" ") };
    let cells = rows.iter().map(|row| text::width(&keys(row))).max().unwrap_or(0) + 2;
    let lines = rows
        .iter()
        .map(|row| vec![theme.span(Role::Accent, pad(&keys(row), cells)), theme.span(Role::Text, row.help)].into());
    std::iter::once(theme.span(Role::Heading, title).into()).chain(lines).collect()
}
