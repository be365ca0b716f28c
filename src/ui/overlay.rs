//! Questions asked over a screen: a prompt in the footer, a menu on hot keys, a fuzzy picker.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::layout::{Constraint, Position, Rect};
use ratatui::text::Line;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::app::App;
use super::canvas::Canvas;
use super::keys::Motion;
use super::screen::{Gesture, Mouse};
use super::theme::Role;
use super::widgets::{List, pad};
use crate::text;

/// What became of a question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Typed {
    /// A prompt's text so far.
    Changed(String),
    Submitted(String),
    /// The choice under the cursor of a picker.
    Highlighted(usize),
    Chose(usize),
    Cancelled,
}

impl Typed {
    pub(super) fn is_final(&self) -> bool {
        !matches!(self, Self::Changed(_) | Self::Highlighted(_))
    }

    /// The text of a filter that applies while typed: empty once cancelled.
    pub fn into_text(self) -> String {
        match self {
            Self::Changed(text) | Self::Submitted(text) => text,
            _ => String::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Choice {
    label: String,
    detail: String,
    key: Option<char>,
}

impl Choice {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into(), key: None }
    }

    /// Gives the choice its key in a menu.
    pub fn on(self, key: char) -> Self {
        Self { key: Some(key), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Prompt,
    Menu,
    Picker,
}

pub(super) type Handler = Box<dyn FnMut(&mut App, Typed)>;

pub(super) struct Overlay {
    kind: Kind,
    title: String,
    input: Input,
    choices: Vec<Choice>,
    /// The choices that fit the input, best first.
    shown: Vec<usize>,
    list: List,
    /// Whether the arrows have been used since the text changed, so that Enter takes a completion.
    has_picked: bool,
    /// Lent to the app while it runs.
    pub handler: Option<Handler>,
}

impl Overlay {
    fn new(kind: Kind, title: &str, text: &str, choices: Vec<Choice>, handler: Handler) -> Self {
        let mut overlay = Self {
            kind,
            title: title.to_owned(),
            input: Input::new(text.to_owned()),
            choices,
            shown: Vec::new(),
            list: List::default(),
            has_picked: false,
            handler: Some(handler),
        };
        overlay.narrow();
        overlay
    }

    pub fn prompt(label: &str, text: &str, handler: Handler) -> Self {
        Self::new(Kind::Prompt, label, text, Vec::new(), handler)
    }

    pub fn menu(title: &str, choices: Vec<Choice>, handler: Handler) -> Self {
        Self::new(Kind::Menu, title, "", choices, handler)
    }

    pub fn picker(title: &str, choices: Vec<Choice>, selected: usize, handler: Handler) -> Self {
        let mut picker = Self::new(Kind::Picker, title, "", choices, handler);
        picker.list.select(selected);
        picker
    }

    pub fn suggest(&mut self, completions: Vec<Choice>) {
        if self.kind == Kind::Prompt {
            self.choices = completions;
            self.narrow();
        }
    }

    fn narrow(&mut self) {
        self.shown = (0..self.choices.len()).collect();
        if self.kind == Kind::Picker && !self.input.value().is_empty() {
            let pattern = Pattern::parse(self.input.value(), CaseMatching::Ignore, Normalization::Smart);
            let (mut matcher, mut scratch) = (Matcher::new(Config::DEFAULT), Vec::new());
            let mut score = |choice: &Choice| pattern.score(Utf32Str::new(&choice.label, &mut scratch), &mut matcher);
            let scores: Vec<_> = self.choices.iter().map(&mut score).collect();
            self.shown.retain(|&choice| scores[choice].is_some());
            self.shown.sort_by_key(|&choice| std::cmp::Reverse(scores[choice]));
        }
        self.list.set_len(self.shown.len());
        self.list.select(0);
        self.has_picked = false;
    }

    fn highlighted(&self) -> Option<usize> {
        self.list.selected().map(|row| self.shown[row])
    }

    fn changed(&mut self) -> Option<Typed> {
        self.narrow();
        match self.kind {
            Kind::Prompt => Some(Typed::Changed(self.input.value().to_owned())),
            _ => self.highlighted().map(Typed::Highlighted),
        }
    }

    fn complete(&mut self) -> Option<Typed> {
        self.input = Input::new(self.choices[self.highlighted()?].label.clone());
        self.changed()
    }

    fn submit(&mut self) -> Option<Typed> {
        if self.kind != Kind::Prompt {
            return self.highlighted().map(Typed::Chose);
        }
        if self.has_picked {
            self.complete();
        }
        Some(Typed::Submitted(self.input.value().to_owned()))
    }

    fn step(&mut self, motion: Motion) -> Option<Typed> {
        self.list.motion(motion);
        self.has_picked = true;
        if self.kind == Kind::Picker { self.highlighted().map(Typed::Highlighted) } else { None }
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<Typed> {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Esc => Some(Typed::Cancelled),
            KeyCode::Char('c') if is_control => Some(Typed::Cancelled),
            KeyCode::Enter => self.submit(),
            KeyCode::Tab if self.kind == Kind::Prompt => self.complete(),
            KeyCode::Down | KeyCode::Tab => self.step(Motion::Down),
            KeyCode::Up | KeyCode::BackTab => self.step(Motion::Up),
            KeyCode::Char('n') if is_control => self.step(Motion::Down),
            KeyCode::Char('p') if is_control => self.step(Motion::Up),
            KeyCode::Char(letter) if self.kind == Kind::Menu => {
                match self.choices.iter().position(|choice| choice.key == Some(letter)) {
                    Some(chosen) => Some(Typed::Chose(chosen)),
                    None if letter == 'j' => self.step(Motion::Down),
                    None if letter == 'k' => self.step(Motion::Up),
                    None => Some(Typed::Cancelled),
                }
            }
            _ if self.kind == Kind::Menu => None,
            _ => self.input.handle_event(&Event::Key(key)).filter(|change| change.value).and_then(|_| self.changed()),
        }
    }

    pub fn paste(&mut self, pasted: &str) -> Option<Typed> {
        if self.kind == Kind::Menu {
            return None;
        }
        let (cursor, pasted) = (self.input.cursor(), pasted.trim_end_matches(['\r', '\n']));
        let mut characters: Vec<char> = self.input.value().chars().collect();
        characters.splice(cursor..cursor, pasted.chars());
        self.input = Input::new(characters.into_iter().collect());
        self.input.handle(InputRequest::SetCursor(cursor + pasted.chars().count()));
        self.changed()
    }

    pub fn mouse(&mut self, mouse: Mouse) -> Option<Typed> {
        match mouse.gesture {
            Gesture::Wheel(rows) => self.step(if rows < 0 { Motion::Up } else { Motion::Down }),
            _ if self.list.row_at(mouse.at).is_none() => Some(Typed::Cancelled),
            _ => {
                self.list.mouse(mouse);
                self.has_picked = true;
                self.submit()
            }
        }
    }

    /// Takes the footer too. Returns where the text cursor goes.
    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, footer: Rect) -> Option<Position> {
        let rows = self.shown.len().min(12) as u16;
        let above_footer = |height: u16, width: u16| {
            Rect { y: body.bottom().saturating_sub(height).max(body.y), width, height, ..body }.intersection(body)
        };
        if self.kind != Kind::Prompt {
            let hints =
                [(Role::Accent, " enter"), (Role::Dim, " choose "), (Role::Accent, " esc"), (Role::Dim, " cancel")];
            canvas.line(footer, hints.map(|(role, text)| canvas.theme.span(role, text)).to_vec());
        }
        match self.kind {
            Kind::Prompt => {
                if rows > 0 {
                    let inner = canvas.popup(above_footer(rows.min(8) + 2, 80), "tab completes");
                    self.draw_choices(canvas, inner);
                }
                Some(self.draw_input(canvas, footer, &self.title))
            }
            Kind::Menu => {
                let is_long = |choice: &Choice| text::width(&choice.label) + text::width(&choice.detail) > 70;
                let width = if self.choices.iter().any(is_long) { body.width } else { 80 };
                let inner = canvas.popup(above_footer(rows + 2, width), &self.title);
                self.draw_choices(canvas, inner);
                None
            }
            Kind::Picker => {
                let height = self.choices.len().min(14) as u16 + 3;
                let inner = canvas.popup(body.centered(Constraint::Max(80), Constraint::Max(height)), &self.title);
                self.draw_choices(canvas, Rect { y: inner.y + 1, ..inner }.intersection(inner));
                Some(self.draw_input(canvas, inner, "›"))
            }
        }
    }

    fn draw_input(&self, canvas: &mut Canvas, area: Rect, label: &str) -> Position {
        let value = self.input.value();
        let (before, after) =
            value.split_at(value.char_indices().nth(self.input.cursor()).map_or(value.len(), |(at, _)| at));
        let label = format!(" {label} ");
        let before = text::visible(before);
        let before = text::clip_start(&before, usize::from(area.width).saturating_sub(text::width(&label) + 1));
        let column = text::width(&label) + text::width(&before);
        let theme = canvas.theme;
        canvas.line(
            area,
            vec![
                theme.span(Role::Accent, label),
                theme.span(Role::Text, before),
                theme.span(Role::Text, text::fit(after, 400)),
            ],
        );
        Position::new(area.x + (column as u16).min(area.width.saturating_sub(1)), area.y)
    }

    fn draw_choices(&mut self, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let widest =
            self.shown.iter().take(500).map(|&choice| text::width(&self.choices[choice].label)).max().unwrap_or(0);
        self.list.draw(canvas, area, true, |row, width| {
            let Choice { label, detail, key } = &self.choices[self.shown[row]];
            let cells = widest.min(width * 3 / 4);
            let label = if self.kind == Kind::Prompt { text::clip_start(label, cells) } else { label.into() };
            Line::from(vec![
                theme.span(Role::Accent, key.map_or(String::new(), |key| format!("{key}  "))),
                theme.span(Role::Text, pad(&label, cells)),
                theme.span(Role::Dim, format!("  {detail}")),
            ])
        });
    }
}
