//! The Sessions screen's layout: the list, the timeline and a detail, each at full width.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;

use super::detail::{self, Detail};
use super::listing::Place;
use super::{Pane, Sessions, Topic};
use crate::diagnose::Why;
use crate::model::Mode;
use crate::text;
use crate::ui::canvas::Canvas;
use crate::ui::screens::explain::{self, Link};
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::Entry;
use crate::view::activity::{Activity, Order, Scope};
use crate::view::{self, Tone, session};

/// From this height on, the list keeps its room when the keys leave it.
const TALL: u16 = 32;
/// From this width on, there are panes beside the list and the detail.
const WIDE: u16 = 136;
const SIDE_CELLS: u16 = 46;
const CHART_ROWS: u16 = 8;
const CUTS_SHOWN: usize = 40;

impl Sessions {
    pub(super) fn draw_panes(&mut self, canvas: &mut Canvas, area: Rect) {
        if self.tree.selected().is_none() {
            return self.draw_nothing(canvas, area);
        }
        let [list, rest] =
            Layout::vertical([Constraint::Length(self.list_rows(area)), Constraint::Fill(1)]).areas(area);
        let has_charts = area.width >= WIDE && self.topic != Topic::Trends && !self.listing.model.agents.is_empty();
        let side = Constraint::Length(if has_charts && list.height > 3 { SIDE_CELLS } else { 0 });
        let [list, charts] = Layout::horizontal([Constraint::Fill(1), side]).areas(list);
        self.draw_list(canvas, list);
        self.draw_charts(canvas, charts, "Turn by turn");
        let Some(activity) = self.activity().cloned() else { return self.draw_section(canvas, rest) };
        if self.topic == Topic::Trends {
            return self.draw_trends(canvas, rest, &activity);
        }

        let wanted = self.timeline.entries().len().min(999) as u16 + 3;
        let rows = match self.pane {
            _ if self.topic != Topic::Timeline || self.timeline.entries().is_empty() => 0,
            _ if self.shows_summary() && rest.height < 20 => 0,
            Pane::Detail | Pane::Summary => wanted.min(rest.height / 4).max(4),
            Pane::List | Pane::Timeline => wanted.min((rest.height * 3 / 5).max(rest.height.saturating_sub(14))).max(4),
        };
        let [timeline, rest] = Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(rest);
        self.draw_timeline(canvas, timeline, &activity);

        let has_side = area.width >= WIDE && rows > 0 && activity.usage.is_some();
        let side = Constraint::Length(if has_side { SIDE_CELLS } else { 0 });
        let [detail, side] = Layout::horizontal([Constraint::Fill(1), side]).areas(rest);
        if has_side && let Some(usage) = activity.usage.as_ref() {
            let inner = canvas.panel(side, "Usage", false).inner(Margin::new(1, 0));
            let theme = canvas.theme;
            canvas.lines(inner, view::usage::figures(&[usage]).into_iter().map(|cells| theme.line(cells)));
        }
        if self.shows_summary() {
            self.draw_summary(canvas, detail, &activity)
        } else {
            self.draw_detail(canvas, detail)
        }
    }

    /// Whether the lowest pane is about the list's row, rather than the timeline's.
    pub(super) fn shows_summary(&self) -> bool {
        match self.pane {
            _ if !self.has_pane(Pane::Timeline) => true,
            Pane::List => !self.findings().is_empty() && self.finds.is_none(),
            Pane::Summary => true,
            Pane::Timeline | Pane::Detail => false,
        }
    }

    /// In a short terminal the list takes room while it has the keys, and gives it back afterwards.
    fn list_rows(&self, area: Rect) -> u16 {
        let wanted = (self.tree.height().min(999) as u16 + 3).max(if area.width >= WIDE { CHART_ROWS } else { 0 });
        let for_problems = (self.listing.problems.len().min(999) as u16 + 4).min(area.height.saturating_sub(8));
        match self.topic {
            _ if area.height < TALL && self.pane != Pane::List => 3,
            Topic::Timeline if self.pane == Pane::Summary => wanted.min(CHART_ROWS),
            Topic::Timeline => wanted.min((area.height * 9 / 20).max(for_problems)),
            _ if area.height < TALL => wanted.min(3),
            _ => wanted.min(area.height / 3),
        }
    }

    /// `Sessions`, and how they are narrowed and ordered.
    fn title(&self) -> String {
        let mut title = "Sessions".to_owned();
        if !self.listing.choices.filter.is_empty() {
            title += &format!(" with “{}”", self.listing.choices.filter);
        }
        if !self.listing.choices.range.is_all() {
            title += &format!(" · {}", self.listing.choices.range);
        }
        if self.listing.choices.order != Order::Attention {
            title += &format!(" · by {}", self.listing.choices.order);
        }
        title
    }

    fn draw_nothing(&self, canvas: &mut Canvas, area: Rect) {
        let (inner, places) = (canvas.panel(area, self.title(), true), &canvas.shared.places);
        if !self.listing.choices.filter.is_empty() {
            let advice = ["Esc clears the filter, and f searches inside captures."];
            return canvas.empty(inner, &format!("Nothing has “{}”", self.listing.choices.filter), advice);
        } else if !self.listing.choices.range.is_all() {
            return canvas.empty(inner, "Nothing happened in that time", ["Esc shows everything again."]);
        } else if !self.has_no_loopx() {
            return canvas.empty(inner, "Reading…", [""; 0]);
        }
        let mut advice: Vec<_> = places.conflict.iter().map(|conflict| format!("✗ {conflict}")).collect();
        advice.push("Looked in:".to_owned());
        advice.extend(places.looked.iter().chain(&places.captures).map(|path| format!("  {}", path.display())));
        advice.extend(["", "Press D for a demo with a simulated agent.", ""].map(String::from));
        advice.push("Sessions appear here as soon as LoopX writes them. To look elsewhere, give --runtime-root, --home or --captures.".to_owned());
        canvas.empty(inner, "No LoopX sessions or captures yet", advice);
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect) {
        let (theme, listing, has_keys) = (canvas.theme, &self.listing, self.pane == Pane::List);
        let inner = canvas.panel(area, self.title(), has_keys);
        if let Some(progress) = listing.model.progress {
            let share = 100 * progress.read / progress.files.max(1);
            canvas.corner(area, theme.span(Role::Accent, format!("reading {share}%")));
        } else if self.has_no_loopx() {
            canvas.corner(area, theme.span(Role::Dim, "no LoopX state found"));
        }
        let heading = Constraint::Length(u16::from(inner.height > 1));
        let [heading, body] = Layout::vertical([heading, Constraint::Fill(1)]).areas(inner);
        // The margins and the arrow take four cells.
        let (columns, room) = (
            session::columns(listing.choices.order, listing.problem_cells),
            usize::from(inner.width).saturating_sub(4),
        );
        let (widths, now) = (listing.widths.fitted(&columns, room), Timestamp::now());
        canvas.line(heading, theme.line([view::plain("   ")].into_iter().chain(widths.heading(&columns))));
        let mut in_view = Vec::from_iter(self.activity().cloned());
        self.tree.draw(canvas, body, has_keys, |place: &Place, cells| {
            let Some(item) = listing.items.get(place) else { return Line::default() };
            in_view.extend(item.subject.iter().map(|subject| subject.activity.clone()));
            let mut cells = widths.line(&columns, item.row(&listing.model, now), room.saturating_sub(cells));
            if self.finds.as_ref().zip(place.scope.as_ref()).is_some_and(|(finds, scope)| finds.passes_over(scope)) {
                cells.iter_mut().for_each(|cell| cell.tone = Tone::Dim);
            }
            theme.line(cells)
        });
        if inner.height > 1 && listing.model.progress.is_none() && !self.has_no_loopx() {
            canvas.caption(area, legend(theme, &in_view, room), true);
        }
    }

    fn draw_charts(&self, canvas: &mut Canvas, area: Rect, title: &str) {
        let (theme, inner) = (canvas.theme, canvas.panel(area, title, false).inner(Margin::new(1, 0)));
        let lines = self
            .subject()
            .map(|subject| subject.trends.lines(inner.width.into(), inner.height.into()))
            .unwrap_or_default();
        for (cells, row) in lines.into_iter().zip(inner.rows()) {
            canvas.line(row, theme.line(cells));
        }
    }

    fn draw_trends(&mut self, canvas: &mut Canvas, area: Rect, activity: &Activity) {
        let (theme, has_keys) = (canvas.theme, self.pane == Pane::Summary);
        let rows = self
            .subject()
            .map_or(0, |subject| subject.trends.lines(area.width.into(), usize::from(area.height / 3)).len())
            as u16
            + 2;
        // In a short terminal the charts give way to the table once that has the keys.
        let rows = if has_keys && area.height < TALL { 0 } else { rows };
        let [charts, table] = Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(area);
        self.draw_charts(canvas, charts, &format!("Turn by turn · {}", session::title(activity, &self.listing.model)));
        canvas.panel(table, format!("Turns by {}", self.comparison.key), has_keys);
        let groups = self.comparison.groups.as_ref().filter(|(scope, _)| *scope == activity.scope);
        let lines = groups.map(|(_, groups)| view::turn::group_lines(groups, &self.listing.model)).unwrap_or_default();
        self.detail.draw(canvas, table, has_keys, lines.into_iter().map(|cells| (theme.line(cells), None)).collect());
    }

    /// Below a heading of the list.
    fn draw_section(&mut self, canvas: &mut Canvas, area: Rect) {
        self.detail.draw(canvas, Rect::ZERO, false, Vec::new());
        let inner = canvas.panel(area, "About these", false).inner(Margin::new(1, 0));
        let about = match self.tree.selected().map(|place| &place.section) {
            Some(super::listing::Section::Attention) => {
                "Sessions and agents with a problem that will not go away by itself, the worst first. Press n to go from one to the next."
            }
            _ => {
                "Sessions that never used this LoopX. Choose one to see its tokens, or what its model holds on the Window screen."
            }
        };
        canvas.lines(inner, [canvas.theme.span(Role::Text, about).into()]);
    }

    /// A frame with the name of `activity`, and its worst problem in the corner.
    fn panel_of(&self, canvas: &mut Canvas, area: Rect, activity: &Activity, has_keys: bool) -> Rect {
        let flag = activity.findings.first().map(|worst| session::flag(worst)).unwrap_or_default();
        let room = usize::from(area.width).saturating_sub(text::width(&flag.text) + 7);
        let inner = canvas.panel(area, session::title_within(activity, &self.listing.model, room), has_keys);
        canvas.corner(area, canvas.theme.cell(flag));
        inner
    }

    fn draw_timeline(&mut self, canvas: &mut Canvas, area: Rect, activity: &Activity) {
        let (theme, model, has_keys) = (canvas.theme, &self.listing.model, self.pane == Pane::Timeline);
        let inner = self.panel_of(canvas, area, activity, has_keys);
        let totals = self.finds.as_ref().map_or_else(|| session::totals(activity), |finds| finds.summary.clone());
        let constant = session::always_whole(activity, model).unwrap_or_default();
        if text::width(&totals) + text::width(&constant) + 6 <= usize::from(area.width) {
            canvas.caption(area, theme.span(Role::Dim, totals), true);
        }
        canvas.caption(area, theme.span(Role::Dim, constant), false);

        self.timeline.draw(canvas, inner, has_keys, model, self.finds.as_ref(), &self.failed);
    }

    fn draw_summary(&mut self, canvas: &mut Canvas, area: Rect, activity: &Activity) {
        let (theme, model, has_keys) = (canvas.theme, &self.listing.model, self.pane == Pane::Summary);
        let entries = if self.topic == Topic::Timeline && !activity.findings.is_empty() {
            self.panel_of(canvas, area, activity, has_keys);
            self.problems(theme, activity)
        } else {
            canvas.panel(area, format!("Usage · {}", session::title(activity, model)), has_keys);
            self.usage(theme, activity)
        };
        self.detail.draw(canvas, area, has_keys, entries);
    }

    /// The worst few problems of `activity`, each kind once.
    fn problems(&self, theme: &Theme, activity: &Activity) -> Vec<Entry<Link>> {
        const SHOWN: usize = 5;
        let mut entries = Vec::new();
        let kinds = activity.findings.iter().unique_by(|it| (&it.title, &it.agent_id));
        for finding in kinds.take(SHOWN) {
            let is_wide = matches!(activity.scope, Scope::Goal(_) | Scope::Everything);
            if !entries.is_empty() {
                entries.push((Line::default(), None));
            }
            if is_wide || !entries.is_empty() {
                let agent = Tone::Dim.of(format_args!(" · {}", session::agent_name(finding.agent_id.as_deref())));
                entries.push((theme.line([session::flag(finding), agent]), None));
            }
            entries.extend(detail::problem(theme, finding));
        }
        entries
    }

    fn usage(&self, theme: &Theme, activity: &Activity) -> Vec<Entry<Link>> {
        let Some(usage) = &activity.usage else {
            return vec![(theme.span(Role::Dim, "Usage is counted by session. Choose one in the list.").into(), None)];
        };
        let pinned = self.pinned.as_ref().filter(|pinned| pinned.scope != activity.scope);
        let usages: Vec<_> = [usage].into_iter().chain(pinned.and_then(|pinned| pinned.usage.as_ref())).collect();
        let figures = view::usage::figures(&usages).into_iter().map(|cells| (theme.line(cells), None));
        figures.chain(explain::entries(theme, view::usage::LABELS, view::usage::notes(&usages, CUTS_SHOWN))).collect()
    }

    fn draw_detail(&mut self, canvas: &mut Canvas, area: Rect) {
        let (theme, model, has_keys) = (canvas.theme, &*self.listing.model, self.pane == Pane::Detail);
        let Some(response) = self.timeline.response() else { return };
        let turn = response.turn_instance_id.as_deref().unwrap_or("a call outside any turn");
        canvas.panel(
            area,
            format!("{} · {}", text::clip_start(turn, usize::from(area.width / 3)), response.mode),
            has_keys,
        );
        let inspection = self.inspection();
        canvas.corner(area, inspection.map(|inspection| inspection.summary(theme)).unwrap_or_default());
        let mut entries =
            self.finds.as_ref().map(|finds| finds.entries(theme, response, area.width.into())).unwrap_or_default();
        let now = Timestamp::now();
        let turn = self.timeline.selected().and_then(|entry| entry.turn());
        let has_gone_wrong = turn.is_some_and(|turn| view::turn::is_problem(turn.outcome(now)));
        // The timeline's frame says why there are never deltas, and that cause's fix is not this turn's.
        let is_always_whole =
            response.mode == Mode::Inline && self.activity().is_some_and(|it| it.always_whole.is_some());
        let is_told = |why: &Why| why.is_lack_of_feature(&model.machine) || (has_gone_wrong && is_always_whole);
        let why = crate::diagnose::why(&model.step(response)).filter(|why| !is_told(why));
        let of_response = Detail { theme, response, why, inspection, model, is_wide: area.width >= 100 }.entries();
        let of_turn = turn.map(|turn| view::turn::fields(turn, now)).unwrap_or_default();
        let of_turn = explain::entries(theme, explain::LABELS, of_turn);
        // A short pane shows only its top, so that has whichever says more.
        let has_files = matches!(response.mode, Mode::Full | Mode::Delta);
        if has_files && !has_gone_wrong {
            entries.extend(of_response.into_iter().chain(of_turn));
        } else {
            entries.extend(of_turn.into_iter().chain(of_response));
        }
        self.detail.draw(canvas, area, has_keys, entries);
    }
}

/// Explains the marks of `rows`, in their order, as far as `cells` allow.
fn legend(theme: &Theme, rows: &[Arc<Activity>], cells: usize) -> Line<'static> {
    let (mut line, now) = (Line::default(), Timestamp::now());
    let marks = rows.iter().flat_map(|activity| session::marks(activity, now));
    for (mark, word) in marks.unique_by(|(mark, word)| (mark.text.clone(), word.text.clone())) {
        if line.width() + text::width(&mark.text) + 1 + text::width(&word.text) > cells {
            break;
        }
        line.extend([theme.cell(mark), theme.span(Role::Dim, format!(" {}", word.text)), "  ".into()]);
    }
    line.spans.pop();
    line
}
