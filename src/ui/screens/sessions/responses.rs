//! The timeline: one group's responses, with a rule where a new epoch begins.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::find::Finds;
use super::groups::mode_of;
use crate::diagnose::{Confidence, NewEpoch};
use crate::model::{Model, Response, ResponseId};
use crate::text::{self, Size, bar};
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::Mouse;
use crate::ui::shared::SharedState;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{List, pad};
use crate::view::response::notes;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Row {
    /// Above the response with this number.
    Boundary(usize),
    Response(usize),
}

#[derive(Default)]
pub(super) struct Responses {
    responses: Vec<Arc<Response>>,
    /// Beside each response.
    epochs: Vec<Option<NewEpoch>>,
    rows: Vec<Row>,
    list: List,
    /// The largest full view, which fills the bar.
    scale: u64,
    widest_turn: usize,
}

impl Responses {
    /// Keeps the cursor on its response. In another group, or if that is gone, it goes to the latest.
    pub fn set(&mut self, responses: Vec<Arc<Response>>, model: &Model) {
        let selected = self.selected().map(|response| response.id.clone());
        self.epochs = responses.iter().map(|response| NewEpoch::before(&model.step(response))).collect();
        self.rows.clear();
        for (number, epoch) in self.epochs.iter().enumerate() {
            self.rows.extend(epoch.as_ref().map(|_| Row::Boundary(number)));
            self.rows.push(Row::Response(number));
        }
        self.scale = responses.iter().filter_map(|response| response.full_bytes()).max().unwrap_or(0);
        self.widest_turn =
            responses.iter().filter_map(|it| it.turn_instance_id.as_deref()).map(text::width).max().unwrap_or(0).max(4);
        self.responses = responses;
        match selected.and_then(|id| self.row_of(&id)) {
            Some(row) => self.list.renumber(row, self.rows.len()),
            None => {
                self.list.set_len(self.rows.len());
                self.list.select(usize::MAX);
            }
        }
    }

    fn row_of(&self, id: &ResponseId) -> Option<usize> {
        self.rows.iter().rposition(|&row| matches!(row, Row::Response(number) if self.responses[number].id == *id))
    }

    pub fn select(&mut self, id: &ResponseId) {
        self.row_of(id).into_iter().for_each(|row| self.list.select(row));
    }

    fn number(&self) -> Option<usize> {
        let (Row::Boundary(number) | Row::Response(number)) = *self.rows.get(self.list.selected()?)?;
        Some(number)
    }

    pub fn selected(&self) -> Option<&Arc<Response>> {
        self.responses.get(self.number()?)
    }

    pub fn all(&self) -> &[Arc<Response>] {
        &self.responses
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    pub fn motion(&mut self, motion: Motion) {
        self.list.motion(motion);
        self.step_off_boundary(motion == Motion::Up);
    }

    pub fn mouse(&mut self, mouse: Mouse) -> bool {
        let is_here = self.list.mouse(mouse);
        self.step_off_boundary(false);
        is_here
    }

    fn step_off_boundary(&mut self, is_upward: bool) {
        if let Some(row) = self.list.selected().filter(|&row| matches!(self.rows[row], Row::Boundary(_))) {
            self.list.select(if is_upward && row > 0 { row - 1 } else { row + 1 });
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, has_keys: bool, finds: Option<&Finds>) {
        let [heading, rows] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        let (theme, shared) = (canvas.theme, canvas.shared);
        let today = text::date_time(Timestamp::now());
        let is_today = self.responses.first().is_none_or(|oldest| text::date_time(oldest.at)[..10] == today[..10]);
        let cells = usize::from(area.width);
        let columns = Columns {
            when: if is_today { 8 } else { 11 },
            turn: self.widest_turn.min(cells / 6),
            bar: (cells / 9).min(12),
            scale: self.scale,
        };
        let last = finds.map_or("why", |_| "found");
        let titles = format!(
            "{}  {}  mode    offered  {}  {last}",
            pad("when", columns.when),
            pad("turn", columns.turn),
            pad("of full", columns.bar)
        );
        canvas.line(heading.inner(Margin::new(1, 0)), theme.span(Role::Dim, titles));
        self.list.draw(canvas, rows, has_keys, |row, cells| match self.rows[row] {
            Row::Boundary(number) => {
                self.epochs[number].as_ref().map(|boundary| rule(theme, boundary, cells)).unwrap_or_default()
            }
            Row::Response(number) => {
                let response = &self.responses[number];
                let mut line = columns.line(theme, response);
                line.extend(
                    finds.map_or_else(|| remarks(theme, response, shared), |finds| finds.remark(theme, response)),
                );
                line
            }
        });
    }
}

struct Columns {
    when: usize,
    turn: usize,
    bar: usize,
    scale: u64,
}

impl Columns {
    fn line(&self, theme: &Theme, response: &Response) -> Line<'static> {
        let (mode, _, role) = mode_of(response);
        let when = if self.when == 8 {
            text::clock(response.at)
        } else {
            text::date_time(response.at).chars().skip(5).take(11).collect()
        };
        let turn = text::clip_start(response.turn_instance_id.as_deref().unwrap_or("–"), self.turn);
        let (offered, full) = (response.offered_bytes(), response.full_bytes().unwrap_or(self.scale));
        Line::from(vec![
            theme.span(Role::Dim, format!("{when}  ")),
            theme.span(Role::Text, pad(&turn, self.turn)),
            theme.span(role, format!("  {mode:<6}  ")),
            theme.span(Role::Text, format!("{:>7}  ", offered.map_or("–".to_owned(), |bytes| Size(bytes).to_string()))),
            theme.span(role, bar(offered.unwrap_or(0), full, self.bar) + "  "),
        ])
    }
}

fn rule(theme: &Theme, boundary: &NewEpoch, cells: usize) -> Line<'static> {
    let trigger = boundary.reset.iter().map(|mark| format!(" · {mark}")).join("");
    let label = format!(" new epoch {}{trigger} ", text::fit(&boundary.epoch, 8));
    let rest = "─".repeat(cells.saturating_sub(text::width(&label) + 2));
    vec![theme.span(Role::Border, "──"), theme.span(Role::Dim, label), theme.span(Role::Border, rest)].into()
}

/// Why it was not a delta, and whatever else is unusual about it.
fn remarks(theme: &Theme, response: &Response, shared: &SharedState) -> Vec<Span<'static>> {
    let why = shared.why(response).map(|why| {
        let hedge = if why.confidence == Confidence::Inferred { "?" } else { "" };
        theme.span(if why.cause.is_some() { Role::Text } else { Role::Dim }, why.label() + hedge)
    });
    let role = if response.problems.is_empty() { Role::Dim } else { Role::Bad };
    let guess = shared
        .model
        .as_ref()
        .and_then(|model| model.likely_session(response))
        .map(|_| theme.span(Role::Dim, "session guessed"));
    let remarks = why.into_iter().chain(notes(response).into_iter().map(|note| theme.span(role, note))).chain(guess);
    Itertools::intersperse(remarks, theme.span(Role::Dim, " · ")).collect()
}
