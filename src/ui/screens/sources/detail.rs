//! The right pane: facts about one row, then the start of its text.

use std::path::Path;

use ratatui::text::Line;

use crate::json::search::Query;
use crate::text;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Painter, field};

const LABEL_CELLS: usize = 12;

/// The pane is laid out whole on every frame, so it holds only this much. The reader has the rest.
pub const LINE_LIMIT: usize = 240;
const TEXT_LIMIT: usize = 12_000;

#[derive(Default)]
pub struct Detail {
    pieces: Vec<Piece>,
    text_bytes: usize,
    /// What can be copied: its key, its name and its text.
    pub copies: Vec<(char, &'static str, String)>,
    /// The pages of a report.
    pub pages: usize,
}

enum Piece {
    Field(&'static str, Role, String),
    Spans(Vec<(Role, String)>),
    Text(String),
}

impl Detail {
    fn is_full(&self) -> bool {
        self.pieces.len() >= LINE_LIMIT || self.text_bytes >= TEXT_LIMIT
    }

    fn push(&mut self, piece: Piece) {
        if !self.is_full() {
            self.pieces.push(piece);
        }
    }

    pub fn field(&mut self, name: &'static str, role: Role, value: impl ToString) {
        self.push(Piece::Field(name, role, text::clip(&value.to_string(), TEXT_LIMIT / 10).into_owned()));
    }

    /// A field that is neither good nor bad news.
    pub fn fact(&mut self, name: &'static str, value: impl ToString) {
        self.field(name, Role::Text, value);
    }

    pub fn fields(&mut self, fields: Vec<(&'static str, String)>) {
        fields.into_iter().for_each(|(name, value)| self.fact(name, value));
    }

    pub fn spans(&mut self, spans: impl IntoIterator<Item = (Role, String)>) {
        self.push(Piece::Spans(spans.into_iter().collect()));
    }

    /// A gap, then a rule with a title.
    pub fn heading(&mut self, title: &str, remark: impl ToString) {
        self.spans([]);
        let title = text::clip(title, 200);
        self.spans([
            (Role::Border, "── ".into()),
            (Role::Heading, format!("{title}  ")),
            (Role::Dim, remark.to_string()),
        ]);
    }

    pub fn text(&mut self, text: &str) {
        for line in text.lines() {
            if self.is_full() {
                return;
            }
            let line = &line[..line.floor_char_boundary(TEXT_LIMIT - self.text_bytes)];
            self.pieces.push(Piece::Text(line.replace('\t', "    ")));
            self.text_bytes += line.len();
        }
    }

    pub fn offer_path(&mut self, path: &Path) {
        self.copies.push(('p', "path", path.display().to_string()));
    }

    /// The command that prints the same.
    pub fn offer_command<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        self.copies.push(('c', "command", text::shell_command(["ctxscope"].into_iter().chain(words))));
    }

    pub fn lines(&self, theme: &Theme, query: Option<&Query>) -> Vec<Line<'static>> {
        let line = |piece: &Piece| match piece {
            Piece::Field(name, role, value) => field(theme, name, LABEL_CELLS, [theme.span(*role, value)]),
            Piece::Spans(spans) => spans.iter().map(|(role, text)| theme.span(*role, text)).collect(),
            Piece::Text(text) => Painter { theme, query, is_whole: true }.marked(Role::Text, text).into(),
        };
        let more = self.is_full().then(|| theme.span(Role::Accent, "… Enter opens all of it").into());
        self.pieces.iter().map(line).chain(more).collect()
    }
}
