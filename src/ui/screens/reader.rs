//! One long text, full-screen, as Markdown or as it is.

use std::sync::Arc;

use ratatui::layout::{Constraint, Rect};
use ratatui::style::{Modifier, Style};

use crate::json::search::Query;
use crate::text::{self, Size};
use crate::ui::canvas::Canvas;
use crate::ui::export::Export;
use crate::ui::jobs::Slot;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::overlay::Typed;
use crate::ui::screen::{Mouse, Screen, Tab};
use crate::ui::shell::Shell;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Styled, TextView};

/// Longer texts are shown plain only.
const MARKDOWN_LIMIT: usize = 2 << 20;
/// Prose is hard to follow across a wider line.
const WIDEST: u16 = 124;

const RENDER: Slot = Slot::shown("Laying out");
const SEARCH: Slot = Slot::shown("Searching");

/// A text to read.
#[derive(Debug, Default)]
pub struct Reading {
    pub title: String,
    pub text: String,
    /// Offered when the text is saved.
    pub file_name: String,
    /// Start with Markdown rendered.
    pub is_markdown: bool,
    /// Start at the first match of this.
    pub query: Option<Query>,
}

#[derive(Clone, Copy)]
pub enum Action {
    Search,
    Next,
    Previous,
    Markdown,
    Page,
    Copy,
    Save,
    Pipe,
    Close,
}

#[derive(Default)]
pub struct Reader {
    title: String,
    file_name: String,
    plain: Arc<Styled>,
    is_markdown: bool,
    view: TextView,
    query: Option<Query>,
    /// Where the matches start in the text on show, and which of them is the current one.
    matches: Vec<usize>,
    current: usize,
}

impl Reader {
    pub fn open(&mut self, reading: Reading, shell: &mut Shell) {
        let Reading { title, text, file_name, is_markdown, query } = reading;
        let is_markdown = is_markdown && text.len() <= MARKDOWN_LIMIT;
        *self = Self { title, file_name, plain: Arc::new(text.into()), is_markdown, query, ..Self::default() };
        self.lay_out(shell);
    }

    fn lay_out(&mut self, shell: &mut Shell) {
        shell.cancel::<Self>(RENDER);
        let (plain, theme) = (self.plain.clone(), shell.theme.clone());
        if self.is_markdown {
            shell.spawn(RENDER, move |_| Arc::new(render_markdown(&plain.text, theme)), Self::show);
        } else {
            self.show(plain, shell);
        }
    }

    fn show(&mut self, content: Arc<Styled>, shell: &mut Shell) {
        self.view.show(content);
        self.search(shell);
    }

    fn search(&mut self, shell: &mut Shell) {
        self.matches.clear();
        let (content, Some(query)) = (self.view.content().clone(), self.query.clone()) else {
            return shell.cancel::<Self>(SEARCH);
        };
        let find = move |_: &_| query.ranges(&content.text).map(|found| found.start).collect();
        shell.spawn(SEARCH, find, |reader: &mut Self, matches: Vec<usize>, _| {
            reader.current = matches.partition_point(|&start| start < reader.view.top());
            reader.matches = matches;
            reader.step(0);
        });
    }

    fn step(&mut self, by: isize) {
        if let Some(current) = (self.current as isize + by).checked_rem_euclid(self.matches.len() as isize) {
            self.current = current as usize;
            self.view.reveal(self.matches[self.current]);
        }
    }

    fn export(&self) -> Export {
        let plain = self.plain.clone();
        Export::new(&self.file_name, move || plain.text.clone().into_bytes())
    }
}

impl Screen for Reader {
    type Action = Action;

    const TAB: Tab = Tab::Reader;
    const BINDINGS: &[Binding<Action>] = &[
        bind(Action::Close, "close", "enter", "close", "Close the reader"),
        bind(Action::Search, "search", "/", "search", "Search the text"),
        bind(Action::Next, "next", "n", "next", "Next match"),
        bind(Action::Previous, "previous", "N", "", "Previous match"),
        bind(Action::Markdown, "markdown", "M", "markdown", "Markdown rendered, or plain"),
        bind(Action::Page, "page", "space", "", "A page down"),
        bind(Action::Copy, "copy", "y", "copy", "Copy the text"),
        bind(Action::Save, "save", "S", "save", "Save the text to a file"),
        bind(Action::Pipe, "pipe", "|", "pipe", "Send to a command, pager or editor"),
    ];

    fn offers(&self, action: Action) -> bool {
        match action {
            Action::Next | Action::Previous => !self.matches.is_empty(),
            Action::Markdown => self.plain.text.len() <= MARKDOWN_LIMIT,
            _ => true,
        }
    }

    fn why_not(&self, action: Action) -> &'static str {
        match action {
            Action::Markdown => "the text is too long to render",
            _ => "there are no matches. Search first",
        }
    }

    fn act(&mut self, action: Action, shell: &mut Shell) {
        match action {
            Action::Search => shell.ask("/", "", |reader: &mut Self, typed: Typed, shell| {
                if !matches!(typed, Typed::Submitted(_)) {
                    reader.query = Query::filter(&typed.into_text());
                    reader.search(shell);
                }
            }),
            Action::Next => self.step(1),
            Action::Previous => self.step(-1),
            Action::Markdown => {
                self.is_markdown = !self.is_markdown;
                self.lay_out(shell);
            }
            Action::Page => self.view.motion(Motion::PageDown),
            Action::Copy => shell.copy("the text", self.plain.text.clone()),
            Action::Save => self.export().save::<Self>(shell),
            Action::Pipe => self.export().pipe::<Self>(shell),
            Action::Close => shell.leave(),
        }
    }

    fn motion(&mut self, motion: Motion, _: &mut Shell) -> bool {
        self.view.motion(motion);
        false
    }

    fn mouse(&mut self, mouse: Mouse, _: &mut Shell) {
        self.view.mouse(mouse);
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let (theme, area) = (canvas.theme, area.centered_horizontally(Constraint::Max(WIDEST)));
        let inner = canvas.panel(area, text::clip_start(&self.title, usize::from(area.width).saturating_sub(26)), true);
        let end = self.view.draw(canvas, inner, self.query.as_ref());
        let layout = if self.is_markdown { "Markdown" } else { "plain" };
        canvas.corner(area, theme.span(Role::Dim, format!("{layout} · {}", Size(self.plain.text.len() as u64))));
        let length = self.view.content().text.len();
        let progress = if end >= length { "end".to_owned() } else { format!("{}%", end * 100 / length) };
        canvas.caption(area, theme.span(Role::Dim, progress), true);
        let (role, found) = match self.matches.len() {
            _ if self.query.is_none() => return,
            0 => (Role::Warning, "no match".to_owned()),
            count => (Role::Accent, format!("match {} of {}", self.current + 1, text::grouped(count as u64))),
        };
        canvas.caption(area, theme.span(role, found), false);
    }
}

/// Whether `text` has headings or fenced code, and so is better read rendered.
pub fn looks_like_markdown(text: &str) -> bool {
    text.contains('\n')
        && text.lines().take(200).any(|line| ["# ", "## ", "### ", "```"].iter().any(|mark| line.starts_with(mark)))
}

#[derive(Clone)]
struct MarkdownStyles(Theme);

impl tui_markdown::StyleSheet for MarkdownStyles {
    fn heading(&self, level: u8) -> Style {
        self.0.style(if level <= 2 { Role::Accent } else { Role::Heading }).add_modifier(Modifier::BOLD)
    }

    fn heading_marker(&self, _level: u8) -> &str {
        ""
    }

    fn code_block_fence(&self) -> &str {
        ""
    }

    fn code(&self) -> Style {
        self.0.style(Role::String)
    }

    fn link(&self) -> Style {
        self.0.style(Role::Link)
    }

    fn blockquote(&self) -> Style {
        self.0.style(Role::Dim)
    }

    fn metadata_block(&self) -> Style {
        self.0.style(Role::Dim)
    }

    fn list_marker(&self) -> Style {
        self.0.style(Role::Accent)
    }

    fn table_header(&self) -> Style {
        self.0.style(Role::Heading)
    }

    fn table_border(&self) -> Style {
        self.0.style(Role::Border)
    }
}

fn render_markdown(source: &str, theme: Theme) -> Styled {
    let mut styled = Styled::default();
    for line in tui_markdown::from_str_with_options(source, &tui_markdown::Options::new(MarkdownStyles(theme))).lines {
        for span in &line.spans {
            styled.runs.push((styled.text.len(), line.style.patch(span.style)));
            styled.text.push_str(&span.content);
        }
        styled.text.push('\n');
    }
    styled
}
