//! The screen at rest. What is saved and what agents really got stay in separate panes.

use jiff::Timestamp;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;

use super::{Loaded, Pane, Preference, observed};
use crate::loopx::preference::{Action, Effect, Entry, Probe, Saved, Support, TransactionId};
use crate::text;
use crate::ui::canvas::Canvas;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{field, pad, spread, wrap_line};

pub const LABEL_CELLS: usize = 18;
pub const CALLER_CELLS: usize = 31;

/// From this width on there is room for whole revisions, dates and reasons.
const WIDE: u16 = 110;

impl Preference {
    pub(super) fn draw_panes(&mut self, canvas: &mut Canvas, area: Rect) {
        let (theme, pane, is_wide) = (canvas.theme, self.pane(), area.width >= WIDE);
        let Some(Ok(loaded)) = &self.loaded else { return };
        let cells = usize::from(area.width).saturating_sub(4);
        let facts = facts(theme, loaded, is_wide).into_iter().flat_map(|line| wrap_line(line, cells));
        let facts: Vec<_> = facts.take(area.height.into()).collect();
        let switch_rows = self.switches.len() as u16;
        let [saved, middle, history] = Layout::vertical([
            Constraint::Length((facts.len() as u16).saturating_add(switch_rows + 2)),
            Constraint::Min(8),
            Constraint::Length(loaded.history.len().clamp(1, 999) as u16 + 2),
        ])
        .areas(area);

        let inner = canvas.panel(saved, "Saved", pane == Pane::Switches);
        let path = canvas.shared.places.home.abbreviate(&loaded.editor.store.path());
        canvas.corner(saved, theme.span(Role::Dim, text::clip_start(&path, (cells / 2).saturating_sub(2))));
        let [top, switches] = Layout::vertical([Constraint::Fill(1), Constraint::Length(switch_rows)]).areas(inner);
        canvas.lines(top.inner(Margin::new(1, 0)), facts);
        self.switch_list.draw(canvas, switches, pane == Pane::Switches, |row, _| self.switches[row].line(theme));

        let split = [Constraint::Length(if is_wide { 64 } else { 51 }), Constraint::Fill(1)];
        let [callers, responses] = Layout::horizontal(split).areas(middle);
        draw_callers(canvas, callers, loaded, is_wide);
        observed::draw(canvas, responses, self.effect.as_ref());

        let inner = canvas.panel(history, "History", pane == Pane::History && !loaded.history.is_empty());
        let row = |row: usize, cells| history_line(theme, &loaded.history[row], cells, is_wide);
        self.history_list.draw(canvas, inner, pane == Pane::History, row);
        match self.history_list.selected().map(|row| &loaded.history[row]) {
            Some(entry) => {
                canvas.corner(history, theme.span(Role::Dim, text::counted(loaded.history.len(), "change")));
                if pane == Pane::History && !is_wide {
                    canvas.caption(history, theme.span(standing_role(entry), entry.standing()), false);
                }
            }
            None => {
                let advice = "No changes yet. Those made here or by LoopX will be listed.";
                canvas.lines(inner.inner(Margin::new(1, 0)), [theme.span(Role::Dim, advice).into()]);
            }
        }
    }
}

fn facts(theme: &Theme, loaded: &Loaded, is_wide: bool) -> Vec<Line<'static>> {
    let fact = |label, role, text: String| field(theme, label, LABEL_CELLS, [theme.span(role, text)]);
    let Loaded { overview, editor, .. } = loaded;
    let mut lines = Vec::new();
    if let Some(alarm) = overview.alarm(loaded.probe().and_then(Probe::installed)) {
        let cure = if alarm.is_cured_by_removal && loaded.is_editable() { " Press x to remove the entry." } else { "" };
        lines.push(theme.span(Role::Bad, format!("✗ {}{cure}", alarm.message)).into());
    }
    let mut value = fact("value", Role::Heading, overview.saved.to_string());
    if overview.saved == Saved::Nothing {
        value.push_span(theme.span(Role::Text, ": the default applies"));
    }
    if let Some(revision) = overview.stored_revision() {
        let revision = if is_wide { revision.to_string() } else { revision.short() };
        value.push_span(theme.span(Role::Dim, format!(" · revision {revision}")));
    }
    lines.push(value);
    lines.push(match (loaded.probe(), loaded.obstacle()) {
        (None, _) => fact("checked by", Role::Dim, "asking LoopX…".into()),
        (_, Some(obstacle)) => fact("cannot set", Role::Warning, obstacle.sentence()),
        (Some(Probe::Answered(installed)), _) => fact("checked by", Role::Text, installed.to_string()),
        (Some(_), _) if editor.asks_hook_programs() => {
            fact("checked by", Role::Text, "the LoopX that your hooks call".into())
        }
        (Some(probe), _) => fact("checked by", Role::Warning, format!("nobody: {probe}")),
    });
    lines.extend(editor.read_only.iter().map(|reason| fact("read-only", Role::Warning, reason.clone())));
    lines
}

pub fn effect_role(effect: Effect) -> Role {
    match effect {
        Effect::On | Effect::DeltasOnly => Role::Delta,
        Effect::ProgressiveOnly | Effect::Off => Role::Full,
        Effect::Error => Role::Bad,
        Effect::Unknown => Role::Text,
    }
}

fn draw_callers(canvas: &mut Canvas, area: Rect, loaded: &Loaded, is_wide: bool) {
    let theme = canvas.theme;
    let inner = canvas.panel(area, "What each kind of guard call gets", false).inner(Margin::new(1, 0));
    let effective = loaded.overview.saved.effective(loaded.probe().map_or(Support::Unknown, Probe::support));
    for (row, line_area) in effective.iter().zip(inner.rows()) {
        let gets = if row.possible.len() > 2 { "any of three".into() } else { row.to_string() };
        let caller = theme.span(Role::Text, pad(row.caller.label(), CALLER_CELLS));
        let source = theme.span(Role::Dim, if is_wide { row.source.to_string() } else { String::new() });
        let left = vec![caller, theme.span(effect_role(row.effect), gets)];
        canvas.line(line_area, spread(left, source, inner.width.into()));
    }
    let depends = effective.iter().any(|row| row.possible.len() > 1);
    let caption = if depends {
        "by LoopX version: --loopx PATH asks yours"
    } else {
        "inline: printed whole · full: saved whole"
    };
    canvas.caption(area, theme.span(Role::Dim, caption), false);
}

fn standing_role(entry: &Entry) -> Role {
    match entry.rollback {
        _ if entry.problem.is_some() => Role::Warning,
        Some(Action::Restore | Action::Delete) => Role::Accent,
        _ => Role::Dim,
    }
}

fn history_line(theme: &Theme, entry: &Entry, cells: usize, is_wide: bool) -> Line<'static> {
    let when =
        if is_wide { text::date_time(entry.at) } else { format!("{:>4}", text::age(entry.at, Timestamp::now())) };
    let (role, mark) = if entry.problem.is_some() { (Role::Warning, "! ") } else { (Role::Text, "") };
    let mut left = vec![theme.span(Role::Dim, when + "  ")];
    if is_wide {
        left.push(theme.span(Role::Dim, pad(entry.transaction_id.as_ref().map_or("", TransactionId::short), 10)));
    }
    left.push(theme.span(role, pad(entry.status.label(), 11)));
    left.push(theme.span(role, format!("{mark}{}", entry.summary())));
    let standing = if is_wide { text::clip(&entry.standing(), cells / 2).into_owned() } else { String::new() };
    spread(left, theme.span(standing_role(entry), standing), cells)
}
