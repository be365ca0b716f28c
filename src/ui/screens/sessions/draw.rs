//! The Sessions screen's layout: side by side when wide, stacked when narrow.

use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;

use super::detail::Detail;
use super::groups::{Place, mode_of};
use super::usage::Measured;
use super::{Pane, Sessions};
use crate::model::Mode;
use crate::text::{self, Size};
use crate::ui::canvas::Canvas;
use crate::ui::screens::explain;
use crate::ui::theme::{Role, Theme};

const WIDE: u16 = 120;
const USAGE_ROWS: u16 = 14;

impl Sessions {
    pub(super) fn draw_panes(&mut self, canvas: &mut Canvas, area: Rect) {
        if self.tree.selected().is_none() {
            return self.draw_nothing(canvas, area);
        }
        let [groups, rest] = if area.width >= WIDE {
            Layout::horizontal([Constraint::Length((area.width / 3).min(64)), Constraint::Fill(1)]).areas(area)
        } else {
            // The list takes room while it has the keys, and gives it back to the response afterwards.
            let rows = if self.pane == Pane::Groups {
                (self.tree.height().min(99) as u16 + 2).min(area.height * 2 / 5)
            } else {
                3
            };
            Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(area)
        };
        let wanted = (self.responses.height().clamp(1, 99) as u16 + 3).max(rest.height / 4);
        let rows = match self.pane {
            Pane::Groups | Pane::Detail if self.shows_usage && rest.height < 24 => 0,
            Pane::Detail => wanted.min(rest.height / 4).max(4),
            _ => wanted.min(rest.height / 2).max(4),
        };
        let [responses, detail] = Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(rest);
        let has_usage_pane = area.width >= WIDE && area.height >= 2 * USAGE_ROWS;
        let usage_rows = if has_usage_pane && !self.shows_usage && self.measured.is_some() { USAGE_ROWS } else { 0 };
        let [groups, usage] = Layout::vertical([Constraint::Fill(1), Constraint::Length(usage_rows)]).areas(groups);
        if let Some(measured) = self.measured.as_ref() {
            let inner =
                canvas.panel(usage, format!("Usage · {}", measured.session.short_id()), false).inner(Margin::new(1, 0));
            canvas.lines(inner, measured.figures(canvas.theme, None).into_iter().map(|(line, _)| line));
        }
        self.draw_groups(canvas, groups);
        self.draw_responses(canvas, responses);
        self.draw_detail(canvas, detail);
    }

    fn draw_nothing(&self, canvas: &mut Canvas, area: Rect) {
        let (inner, places) = (canvas.panel(area, "Sessions", true), &canvas.shared.places);
        if !self.filter.is_empty() {
            return canvas.empty(
                inner,
                &format!("Nothing has “{}”", self.filter),
                ["Esc clears the filter, and f searches inside captures."],
            );
        } else if !self.has_no_state {
            return canvas.empty(inner, "Reading…", [""; 0]);
        }
        let mut advice: Vec<_> = places.conflict.iter().map(|conflict| format!("✗ {conflict}")).collect();
        advice.push("Looked in:".to_owned());
        advice.extend(
            places.looked.iter().chain(&places.captures).map(|path| format!("  {}", places.home.abbreviate(path))),
        );
        advice.extend(["", "Press d for a demo with a simulated agent.", ""].map(String::from));
        advice.push("Sessions appear here as soon as LoopX writes them. To look elsewhere, give --runtime-root, --home or --captures.".to_owned());
        canvas.empty(inner, "No LoopX sessions or captures yet", advice);
    }

    fn draw_groups(&mut self, canvas: &mut Canvas, area: Rect) {
        let (theme, shared) = (canvas.theme, canvas.shared);
        let title =
            if self.filter.is_empty() { "Sessions".to_owned() } else { format!("Sessions with “{}”", self.filter) };
        let inner = canvas.panel(area, title, self.pane == Pane::Groups);
        match shared.model.as_ref().and_then(|model| model.progress) {
            Some(progress) => canvas.corner(
                area,
                theme.span(Role::Accent, format!("reading {}%", 100 * progress.read / progress.files.max(1))),
            ),
            None if self.pane == Pane::Groups || inner.height > 1 => {
                canvas.caption(area, legend(theme, area.width), true)
            }
            None => {}
        }
        self.tree.draw(canvas, inner, self.pane == Pane::Groups, |place, cells| {
            match (place, self.groups.get(place)) {
                (Place::Goal(goal), _) => theme.span(Role::Heading, goal.as_deref().unwrap_or("no goal")).into(),
                (_, Some(group)) => {
                    let is_out =
                        self.finds.as_ref().is_some_and(|finds| !group.responses.iter().any(|it| finds.has_hits(it)));
                    let line = group.line(theme, &shared.findings, self.groups.widest_agent, cells);
                    if is_out { theme.span(Role::Dim, line.to_string()).into() } else { line }
                }
                _ => Line::default(),
            }
        });
    }

    fn draw_responses(&mut self, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let Some(group) = self.tree.selected().and_then(|place| self.groups.get(place)) else { return };
        let inner = canvas.panel(area, group.title(), self.pane == Pane::Responses);
        let deltas = group.responses.iter().filter(|response| response.mode == Mode::Delta).count();
        let offered =
            group.responses.iter().filter_map(|response| response.offered_bytes()).reduce(u64::saturating_add);
        let offered = offered.map(|bytes| format!(" · {} offered", Size(bytes))).unwrap_or_default();
        let totals = format!(
            "{} · {}{offered}",
            text::counted(group.responses.len(), "response"),
            text::counted(deltas, "delta")
        );
        canvas.caption(area, theme.span(Role::Dim, self.finds.as_ref().map_or(totals, |finds| finds.summary())), true);
        if let Some(finding) = group.finding.and_then(|number| canvas.shared.findings.get(number)) {
            let (mark, role) = explain::mark(finding.severity.into());
            canvas.corner(area, theme.span(role, format!("{mark} {}", finding.title)));
        }
        if group.responses.is_empty() {
            return canvas.line(inner, theme.span(Role::Dim, " No response is known to be this session's yet."));
        }
        self.responses.draw(canvas, inner, self.pane == Pane::Responses, self.finds.as_ref());
    }

    fn draw_detail(&mut self, canvas: &mut Canvas, area: Rect) {
        let (theme, has_keys) = (canvas.theme, self.pane == Pane::Detail);
        if self.shows_usage && self.group().is_some_and(|group| group.session.is_some()) {
            let other =
                |measured: &Measured| self.pinned.as_ref().filter(|pinned| pinned.session.key != measured.session.key);
            let entries = self.measured.as_ref().map(|measured| measured.entries(theme, other(measured)));
            canvas.panel(area, "Usage", has_keys);
            return self.detail.draw(canvas, area, has_keys, entries.unwrap_or_default());
        }
        let (Some(response), Some(group)) = (self.responses.selected(), self.group()) else {
            canvas.panel(area, "Response", false);
            return;
        };
        let turn = response.turn_instance_id.as_deref().unwrap_or("no turn id");
        canvas.panel(
            area,
            format!("{} · {}", text::clip_start(turn, usize::from(area.width / 3)), mode_of(response).0),
            has_keys,
        );
        let inspection = self.inspection();
        canvas.corner(area, inspection.map(|inspection| inspection.summary(theme)).unwrap_or_default());
        let mut entries =
            self.finds.as_ref().map(|finds| finds.entries(theme, response, area.width.into())).unwrap_or_default();
        entries.extend(
            Detail { theme, response, why: canvas.shared.why(response), inspection, group, is_wide: area.width >= 90 }
                .entries(),
        );
        self.detail.draw(canvas, area, has_keys, entries);
    }
}

fn legend(theme: &Theme, cells: u16) -> Line<'static> {
    let letters = [
        ("F", "full", Role::Full),
        ("Δ", "delta", Role::Delta),
        ("U", "unbound", Role::Full),
        ("i", "inline", Role::Literal),
        ("x", "error", Role::Bad),
    ];
    let shown = letters.into_iter().take(usize::from(cells / 10));
    let mut line: Line = shown
        .flat_map(|(letter, name, role)| {
            [theme.span(role, letter), theme.span(Role::Dim, format!(" {name}")), "  ".into()]
        })
        .collect();
    line.spans.pop();
    line
}
