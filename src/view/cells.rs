//! The pieces that every view is made of.

use std::borrow::Cow;
use std::fmt::Display;

use crate::loopx::preference::Change;
use crate::model::Location;
use crate::text;

/// What a piece of text means. A command and a theme each choose a colour for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Dim,
    Heading,
    Accent,
    Good,
    Warning,
    Bad,
    Full,
    Delta,
}

/// A piece of a line, or a cell of a table, with its control characters already made visible.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// It stands at the right of its column.
    pub is_number: bool,
}

/// One labelled line of a detail. A long one wraps under its own start.
#[derive(Clone, Debug, Default)]
pub struct Field {
    pub label: String,
    pub cells: Vec<Cell>,
    pub link: Option<Link>,
}

/// Where a field leads.
#[derive(Clone, Debug)]
pub enum Link {
    Evidence(Location),
    /// To copy. It is printed on one line, however long.
    Command(String),
    /// To preview.
    Preference(Change),
}

impl Tone {
    /// `text` in this tone.
    pub fn of(self, text: impl Display) -> Cell {
        let mut text = text.to_string();
        if let Cow::Owned(escaped) = text::visible(&text) {
            text = escaped;
        }
        Cell { text, tone: self, is_number: false }
    }
}

impl Cell {
    pub fn right(self) -> Self {
        Self { is_number: true, ..self }
    }
}

/// `text` in no tone.
pub fn plain(text: impl Display) -> Cell {
    Tone::Plain.of(text)
}

impl Field {
    pub fn new(label: impl Into<String>, cells: impl IntoIterator<Item = Cell>) -> Self {
        Self { label: label.into(), cells: cells.into_iter().collect(), link: None }
    }

    pub fn leading_to(self, link: Link) -> Self {
        Self { link: Some(link), ..self }
    }
}
