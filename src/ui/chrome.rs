//! What surrounds every screen: the tabs and the footer.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::app::App;
use super::canvas::{self, Canvas};
use super::commands::{COMMANDS, Command};
use super::help;
use super::keys::{Bound, Key};
use super::screen::Tab;
use super::theme::Role;
use super::widgets::{spread, wrap_line};
use crate::text;

/// Less of the root than this says nothing.
const ROOT_CELLS: usize = 12;

/// Something to click, and the key that a click presses.
type Button = (Vec<Span<'static>>, Option<Key>);

/// How much of the tabs there is room for. The current one always has its title.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TabStyle {
    Branded,
    Titled,
    /// One space between tabs, and short titles.
    Tight,

    Numbered,
}

fn width(buttons: &[Button]) -> usize {
    buttons.iter().flat_map(|(spans, _)| spans).map(Span::width).sum()
}

impl App {
    pub(super) fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let [header, body, footer] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        let (tabs, status) = self.header(header.width.into());
        // The demo must never pass for the real thing.
        let hints = self.hints(footer.width.into(), self.shell.shared.is_demo() && status.width() == 0);
        let message = self.message();
        let help_key = self.key_for(Command::Help);

        let mut canvas = Canvas { buffer: frame.buffer_mut(), theme: &self.shell.theme, shared: &self.shell.shared };
        canvas.buffer.set_style(area, self.shell.theme.style(Role::Base));
        self.screens[self.tab as usize].draw(&mut canvas, body);
        canvas.line(header, spread("", status, header.width.into()));
        self.buttons = draw_buttons(&mut canvas, header, tabs);

        match message {
            _ if self.shell.overlay.is_some() => {}
            Some(message) => draw_message(&mut canvas, area, message),
            None => self.buttons.extend(draw_buttons(&mut canvas, footer, hints)),
        }
        if let Some(help) = &mut self.help {
            let keys = help::Keys { own: &self.keymaps[self.tab as usize], shared: &self.shared_keys, help: help_key };
            help.draw(&mut canvas, body, self.tab, keys);
        }
        let cursor = self.shell.overlay.as_mut().and_then(|overlay| overlay.draw(&mut canvas, body, footer));
        canvas::finish(frame.buffer_mut(), self.settings.ascii);
        if let Some(cursor) = cursor {
            frame.set_cursor_position(cursor);
        }
    }

    pub(super) fn key_for(&self, command: Command) -> Option<Key> {
        let row = COMMANDS.iter().position(|binding| binding.action == command)?;
        self.shared_keys.rows[row].keys.first().copied()
    }

    /// The tabs and the status: as much of both as fits. Every title comes before the root.
    fn header(&self, cells: usize) -> (Vec<Button>, Line<'static>) {
        let status = self.shell.shared.status();
        let status_line = |parts: usize| {
            let spans = status.iter().take(parts).map(|(role, text)| self.shell.theme.span(*role, text));
            Itertools::intersperse(spans, self.shell.theme.span(Role::Dim, " · ")).chain([" ".into()]).collect::<Line>()
        };
        for (style, parts) in [
            (TabStyle::Branded, 9),
            (TabStyle::Titled, 9),
            (TabStyle::Titled, 2),
            (TabStyle::Tight, 2),
            (TabStyle::Tight, 1),
        ] {
            let (tabs, status) = (self.tabs(style), status_line(parts));
            if width(&tabs) + status.width() < cells {
                return (tabs, status);
            }
        }
        let mut tabs = self.tabs(TabStyle::Tight);
        if width(&tabs) > cells {
            tabs = self.tabs(TabStyle::Numbered);
        }
        let (room, (role, root)) = (cells.saturating_sub(width(&tabs) + 2), &status[0]);
        if room < ROOT_CELLS {
            return (tabs, Line::default());
        }
        (tabs, self.shell.theme.span(*role, format!("{} ", text::clip_start(root, room))).into())
    }

    fn tabs(&self, style: TabStyle) -> Vec<Button> {
        let theme = &self.shell.theme;
        let current = if self.tab == Tab::Reader { self.trail.last().copied() } else { Some(self.tab) };
        let name = (style == TabStyle::Branded).then(|| (vec![theme.span(Role::Heading, " ctxscope ")], None));
        let tabs = Tab::numbered().map(|tab| {
            let key = self.key_for(Command::Show(tab));
            let number = key.map(|key| format!(" {key}")).unwrap_or_default();
            let is_tight = style == TabStyle::Tight;
            let title = if is_tight { tab.short_title() } else { tab.title() };
            let mut spans = match style {
                _ if Some(tab) == current => vec![theme.span(Role::Tab, format!("{number} {title} "))],
                TabStyle::Numbered => vec![theme.span(Role::Accent, number + " ")],

                _ if is_tight => vec![theme.span(Role::Accent, number), theme.span(Role::Dim, format!(" {title}"))],
                _ => vec![theme.span(Role::Accent, number), theme.span(Role::Dim, format!(" {title} "))],
            };
            if let Some(count) = self.shell.shared.badge(tab) {
                // The brackets keep it apart from the next tab's number.
                spans.push(theme.span(Role::Warning, format!("({count}){}", if is_tight { "" } else { " " })));
            }
            (spans, key)
        });
        name.into_iter().chain(tabs).collect()
    }

    /// The screen's own hints as far as they fit, then the ones that work everywhere.
    fn hints(&self, cells: usize, says_demo: bool) -> Vec<Button> {
        let hint = |row: &Bound| {
            if row.hint.is_empty() {
                return None;
            }
            let key = *row.keys.first()?;
            Some((
                vec![
                    self.shell.theme.span(Role::Accent, format!(" {key}")),
                    self.shell.theme.span(Role::Dim, format!(" {} ", row.hint)),
                ],
                Some(key),
            ))
        };
        let mut own = self.offered().filter_map(|row| hint(&self.keymap().rows[row])).collect_vec();
        let mut shared = self.shared_keys.rows.iter().filter_map(hint).collect_vec();
        // The screen's key wins.
        shared.retain(|(_, key)| own.iter().all(|(_, taken)| taken != key));
        if says_demo {
            own.insert(0, (vec![self.shell.theme.span(Role::Warning, " DEMO ")], None));
        }
        while width(&own) + width(&shared) > cells && !own.is_empty() {
            if shared.len() > 1 { drop(shared.remove(0)) } else { drop(own.pop()) }
        }
        own.extend(shared);
        own
    }

    /// What takes the footer's place for a while: a notice, or a slow job.
    fn message(&self) -> Option<Line<'static>> {
        if let Some((role, notice)) = &self.shell.notice {
            return Some(self.shell.theme.span(*role, format!(" {notice}")).into());
        }
        let (label, age, is_cancellable) = self.shell.jobs.progress(self.tab)?;
        let spinner = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'][(age.as_millis() / 100 % 10) as usize];
        let advice = format!("  {:.1} s{}", age.as_secs_f32(), if is_cancellable { " · esc cancels" } else { "" });
        Some(
            vec![
                self.shell.theme.span(Role::Accent, format!(" {spinner} {label}…")),
                self.shell.theme.span(Role::Dim, advice),
            ]
            .into(),
        )
    }
}

fn draw_buttons(canvas: &mut Canvas, mut area: Rect, buttons: Vec<Button>) -> Vec<(Rect, Key)> {
    let mut places = Vec::new();
    for (spans, key) in buttons {
        let line = Line::from(spans);
        let place = Rect { width: area.width.min(line.width() as u16), ..area };
        canvas.line(place, line);
        places.extend(key.map(|key| (place, key)));
        area = Rect { x: place.right(), width: area.width - place.width, ..area };
    }
    places
}

/// A long message grows upwards rather than lose its end, which is usually the advice.
fn draw_message(canvas: &mut Canvas, screen: Rect, message: Line<'static>) {
    let rows = wrap_line(message, screen.width.into());
    let height = (rows.len().min(4) as u16).min(screen.height);
    let area = Rect { y: screen.bottom() - height, height, ..screen };
    canvas.clear(area);
    canvas.lines(area, rows);
}
