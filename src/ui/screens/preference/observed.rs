//! What agents really got: the latest responses, and turns before against after the last change.
//! Flags, hooks and resets all come between them and the preference.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;

use crate::diagnose::Why;
use crate::model::{Model, Response};
use crate::text;
use crate::ui::canvas::Canvas;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{pad, wrap_line};
use crate::view::before_after::BeforeAndAfter;
use crate::view::response;

/// From this width on a row names its goal.
const WIDE: u16 = 48;

/// From this width on, both panes are shown.
const BOTH: u16 = 70;
const COMPARISON_CELLS: u16 = 36;

pub fn draw(canvas: &mut Canvas, area: Rect, effect: Option<&BeforeAndAfter>) {
    let Some(effect) = effect else { return draw_latest(canvas, area) };
    let cells = if area.width >= BOTH { COMPARISON_CELLS } else { area.width };
    let [comparison, latest] = Layout::horizontal([Constraint::Length(cells), Constraint::Fill(1)]).areas(area);
    draw_effect(canvas, comparison, effect);
    draw_latest(canvas, latest);
}

fn draw_effect(canvas: &mut Canvas, area: Rect, effect: &BeforeAndAfter) {
    let theme = canvas.theme;
    let inner = canvas.panel(area, "Around the last change", false).inner(Margin::new(1, 0));
    let caption = if effect.has_turns_after { "sizes: median per turn" } else { "waiting for a turn" };
    canvas.caption(area, theme.span(Role::Dim, caption), false);
    let figures = effect.lines(inner.width.into()).into_iter().map(|cells| theme.line(cells));
    let caveat = theme.span(Role::Dim, "Tokens also rise with age and fall at a compaction.");
    canvas.lines(inner, figures.chain(wrap_line(caveat.into(), inner.width.into())));
}

fn draw_latest(canvas: &mut Canvas, area: Rect) {
    let (theme, shared) = (canvas.theme, canvas.shared);
    let inner = canvas.panel(area, "Latest responses", false).inner(Margin::new(1, 0));
    let Some(model) = &shared.model else { return canvas.line(inner, theme.span(Role::Dim, "reading…")) };
    let responses = latest(model, inner.height.into());
    let Some(newest) = responses.first() else {
        return canvas.lines(inner, [theme.span(Role::Dim, "None yet. They appear as agents take turns.").into()]);
    };
    if model.machine.preference.switched().any(|changed_at| changed_at > newest.at) {
        canvas.caption(area, theme.span(Role::Dim, "all before the change"), false);
    }
    for (response, row) in responses.into_iter().zip(inner.rows()) {
        let why = shared.why(response).filter(|why| !why.is_lack_of_feature(&model.machine));
        canvas.line(row, line(theme, response, why, inner.width >= WIDE));
    }
}

/// Newest first. Sessions come by recency, so only the first few can hold these.
fn latest(model: &Model, count: usize) -> Vec<&Response> {
    let active = model.sessions.iter().map(|session| session.responses.as_slice()).filter(|it| !it.is_empty());
    let lists = active.take(count).chain([&*model.unattributed]);
    let candidates = lists.flat_map(|responses| responses.iter().rev().take(count)).map(|response| &**response);
    candidates.unique_by(|response| &response.id).sorted_by_key(|response| Reverse(response.at)).take(count).collect()
}

fn line(theme: &Theme, response: &Response, why: Option<Why>, is_wide: bool) -> Line<'static> {
    let goal = is_wide.then(|| pad(response.goal_id.as_deref().unwrap_or(""), 16) + " ");
    Line::from(vec![
        theme.span(Role::Dim, format!("{:>3} ", text::age(response.at, Timestamp::now()))),
        theme.cell(response::mode(response.mode).tone.of(format_args!("{:7}", response.mode))),
        theme.span(Role::Text, goal.unwrap_or_default()),
        theme.span(Role::Dim, why.and_then(|why| why.cause).map_or("", |cause| cause.about().label)),
    ])
}
