//! Draws the feed, with the selected event below it.

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::{Live, detail};
use crate::live::Event;
use crate::model::short_id;
use crate::text;
use crate::ui::canvas::Canvas;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{pad, spread};

/// Narrower rows know a session by its id alone, to leave room for the sentence.
const WIDE: usize = 110;

impl Live {
    pub(super) fn draw_panes(&mut self, canvas: &mut Canvas, area: Rect) {
        let selected = self.feed.selected().cloned();
        let height = if selected.is_some() { (area.height / 3).min(10) + 1 } else { 0 };
        let [above, below] = Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(area);
        self.draw_feed(canvas, above);
        if let Some(event) = selected {
            let title = [text::date_time(event.at), event.subject.clone()].join(" · ");
            canvas.panel(below, title.trim_end_matches(" · "), self.is_in_detail);
            self.detail.draw(canvas, below, self.is_in_detail, detail::entries(canvas.theme, &event));
        }
    }

    fn draw_feed(&mut self, canvas: &mut Canvas, panel: Rect) {
        let theme = canvas.theme;
        let title = match self.feed.counts() {
            (shown, all) if self.feed.filter().is_some() => format!("Live · {shown} of {all} with “{}”", self.filter),
            _ => "Live".to_owned(),
        };
        let inner = canvas.panel(panel, title, !self.is_in_detail);
        canvas.corner(panel, self.state(theme));
        let status = canvas.shared.live.iter().flat_map(|status| status.notes());
        canvas.caption(panel, theme.span(Role::Warning, status.collect::<Vec<_>>().join(" · ")), false);
        match self.feed.counts() {
            (_, 0) => canvas.empty(inner, "Reading what is there…", ["Changes are listed here as they happen."]),
            (0, _) => canvas.empty(inner, "No event matches", ["Esc clears the filter."]),
            _ => {
                let ((list, events), now) = (self.feed.view(), Timestamp::now());
                list.draw(canvas, inner, !self.is_in_detail, |row, cells| line(theme, &events[row], now, cells));
            }
        }
    }

    fn state(&self, theme: &Theme) -> Span<'static> {
        match self.feed.waiting() {
            Some(waiting) => theme.span(Role::Warning, format!("paused · {waiting} waiting")),
            None if self.feed.is_following() => theme.span(Role::Good, "● following"),
            None => theme.span(Role::Dim, format!("{} newer ↓", self.feed.newer())),
        }
    }
}

fn line(theme: &Theme, event: &Event, now: Timestamp, cells: usize) -> Line<'static> {
    let role = crate::view::verdict::tone_of_level(event.level).into();
    // A time of day alone would pass yesterday's events off as today's.
    let is_old = now.duration_since(event.at) >= SignedDuration::from_hours(1);
    let age = if is_old { format!("{} ago", text::age(event.at, now)) } else { String::new() };
    let subject = match &event.session_id {
        _ if event.subject.is_empty() => String::new(),
        Some(id) if cells < WIDE => pad(short_id(id), 10),
        None if cells < WIDE => pad(&text::clip_start(&event.subject, 14), 16),
        _ => pad(&text::clip_start(&event.subject, 40), 42),
    };
    let left = vec![
        theme.span(Role::Dim, text::clock(event.at)),
        theme.span(role, format!("  {} ", event.level.mark())),
        theme.span(Role::Accent, subject),
        theme.span(role, &event.text),
    ];
    spread(left, theme.span(Role::Dim, age), cells)
}
