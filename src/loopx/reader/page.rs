//! Cutting one page out of a file or view, within the page size and the output budget.

use std::borrow::Cow;

use serde::Serialize;

use super::cursor::{Cursor, Naming, Window};
use super::refusal::{Class, Refusal};
use super::{Selection, Shape};
use crate::digest::FileDigest;
use crate::text::escaped_length;

pub(super) const PAGE_SCHEMA: &str = "context_capture_page_v1";
const PINNED_PAGE_SCHEMA: &str = "context_capture_selection_page_v1";

const FILE_ADVICE: &str = "This is a slice of the saved file, checked against its digest. Run next_command until eof is \
    true and join the content of the pages in order. To read only a part, add --list to see the fields and --select \
    POINTER to get one.";
const VIEW_ADVICE: &str = "This is a slice of a view of the capture, not the whole capture. Run next_command until \
    eof is true, then parse the joined content as JSON.";

/// What the pages are cut from.
pub(super) struct Body<'a> {
    pub text: &'a str,
    pub capture_sha256: FileDigest,
    /// The selection in row order and the digest of `text`, if that is a view.
    pub view: Option<(&'a Selection, FileDigest)>,
    pub cursor: Cursor<'a>,
    /// The journal chose the file, so even a page without a budget says what it is.
    pub is_looked_up: bool,
}

/// The members are in LoopX's order.
#[derive(Serialize)]
struct Page<'a> {
    ok: bool,
    schema_version: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<FileDigest>,
    offset: usize,
    next_offset: Option<usize>,
    total_bytes: usize,
    eof: bool,
    content: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    selection_sha256: Option<FileDigest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selected_pointers: Option<&'a [String]>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    list_fields: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_instruction: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference_file: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_command: Option<String>,
}

impl Body<'_> {
    /// The content of the page, going by the page size alone.
    pub fn slice(&self) -> Result<&str, Refusal> {
        let Window { offset, page_bytes, .. } = self.cursor.window;
        let rest = self.text.get(offset..).ok_or_else(|| {
            let total = self.text.len();
            Class::BadOffset.because(format!("--offset must be at most {total}, and not inside a character"))
        })?;
        Ok(&rest[..rest.floor_char_boundary(page_bytes)])
    }

    /// The page as one line of JSON: the longest that fits the budget.
    pub fn line(&self) -> Result<String, Refusal> {
        let full = self.slice()?;
        let line = self.render(full);
        let Some(budget) = self.cursor.window.budget.filter(|&budget| line.len() > budget) else { return Ok(line) };
        // Only the digits of the offsets make the frame grow, so this guess is long by a few characters at most.
        let mut room = budget.saturating_sub(self.render("").len());
        let mut fits = |byte| room.checked_sub(escaped_length(byte)).map(|left| room = left).is_some();
        let guess = full.bytes().position(|byte| !fits(byte)).unwrap_or(full.len());
        let longest = &full[..full.floor_char_boundary(guess.min(full.len().saturating_sub(1)))];
        let ends = longest.char_indices().rev().map(|(at, c)| at + c.len_utf8());
        let mut lines = ends.map(|end| self.render(&full[..end]));
        lines.find(|line| line.len() <= budget).ok_or_else(|| {
            Class::BudgetTooSmall.because("--max-page-output-bytes leaves no room for content beside the cursor")
        })
    }

    fn render(&self, content: &str) -> String {
        let offset = self.cursor.window.offset;
        let next_offset = Some(offset + content.len()).filter(|&end| end < self.text.len());
        let (reference, is_terse) = match self.cursor.naming {
            Naming::Reference { path, is_route_bound } => (Some(path), is_route_bound),
            Naming::Capture(..) => (None, false),
        };
        let (pinned_in, spelled_view) = match (reference, self.view) {
            (Some(path), Some(_)) => (Some(path), None),
            (_, view) => (None, view),
        };
        let opens_a_file = offset == 0 && (self.cursor.window.budget.is_some() || self.is_looked_up);
        let advice = if self.view.is_some() { Some(VIEW_ADVICE) } else { opens_a_file.then_some(FILE_ADVICE) };
        let page = Page {
            ok: true,
            schema_version: if pinned_in.is_some() { PINNED_PAGE_SCHEMA } else { PAGE_SCHEMA },
            sha256: pinned_in.is_none().then_some(self.capture_sha256),
            offset,
            next_offset,
            total_bytes: self.text.len(),
            eof: next_offset.is_none(),
            content,
            selection_sha256: spelled_view.map(|(_, sha256)| sha256),
            selected_pointers: spelled_view.map(|(selection, _)| selection.pointers.as_slice()),
            list_fields: self.view.is_some_and(|(selection, _)| selection.shape != Shape::Values),
            read_instruction: if is_terse { next_offset.is_none().then_some("This is the last page.") } else { advice },
            reference_file: if is_terse { None } else { pinned_in.map(|path| path.to_string_lossy()) },
            next_command: next_offset.map(|offset| self.cursor.command(offset)),
        };
        // Strings and numbers always serialize.
        serde_json::to_string(&page).unwrap_or_default() + "\n"
    }
}
