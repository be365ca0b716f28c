//! The matches of a search as a list, each under as much of its pointer as tells it from the others.

use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::json::{Document, NodeRange, PagedText, Pointer, Trail};
use crate::text;
use crate::ui::canvas::Canvas;
use crate::ui::theme::Role;
use crate::ui::widgets::{List, Painter, pad};

/// A key is not shortened below this many cells.
const SHORTEST_KEY: usize = 7;

pub(super) struct Matches {
    pub list: List,
    /// Holding their pages spares reading them for the next frame.
    in_view: Vec<Option<Match>>,
}

struct Match {
    page: Arc<Document>,
    value: NodeRange,
    pointer: Pointer,
}

impl Match {
    /// The caption says why, if the page cannot be read.
    fn at(text: &PagedText, offset: u64) -> Option<Self> {
        let page = text.page_at(offset).ok()?;
        let mut trail = Trail::new(page.root());
        trail.seek(page.offset_in_page(offset));
        let (value, pointer) = (trail.node().detach(), trail.pointer());
        Some(Self { page, value, pointer })
    }
}

impl Matches {
    pub fn new(list: List) -> Self {
        Self { list, in_view: Vec::new() }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, painter: &Painter, text: &PagedText, starts: &[u64]) {
        self.list.set_len(starts.len());
        let rows = self.list.rows_in_view(area);
        self.in_view = starts[rows.clone()].iter().map(|&start| Match::at(text, start)).collect();
        let pointers: Vec<_> =
            self.in_view.iter().map(|found| found.as_ref().map_or("", |found| found.pointer.as_str())).collect();
        let labels = shorten(&pointers, usize::from(area.width) / 2);
        let width = labels.iter().map(|label| text::width(label)).max().unwrap_or(0) + 2;
        self.list.draw(canvas, area, true, |row, cells| {
            let Some(found) = &self.in_view[row - rows.start] else { return Line::default() };
            let node = found.value.node(&found.page);
            let mut spans = vec![painter.theme.span(Role::Key, pad(&labels[row - rows.start], width))];
            spans.extend(painter.value(node, cells.saturating_sub(width)));
            spans.into()
        });
    }
}

/// Each pointer in about `cells`. Where one parts from another its token is kept, so no two look alike.
fn shorten(pointers: &[&str], cells: usize) -> Vec<String> {
    let paths: Vec<Vec<&str>> = pointers.iter().map(|pointer| pointer.split('/').skip(1).collect()).collect();
    let label = |path: &Vec<&str>| {
        let mut rivals = vec![Vec::new(); path.len()];
        for other in &paths {
            if let Some(fork) = path.iter().zip(other).position(|(own, other)| own != other) {
                rivals[fork].push(other[fork]);
            }
        }
        shorten_path(path, &rivals, cells)
    };
    paths.iter().map(label).collect()
}

/// `rivals` has, for each token, what the pointers that part from this one there have instead.
fn shorten_path(path: &[&str], rivals: &[Vec<&str>], cells: usize) -> String {
    let mut shown: Vec<Option<String>> = vec![None; path.len()];
    let telling: Vec<_> = (0..path.len()).filter(|&at| at + 1 == path.len() || !rivals[at].is_empty()).collect();
    let longest = telling.iter().map(|&at| text::width(path[at])).max().unwrap_or(0);
    for key_cells in (SHORTEST_KEY..=longest.min(cells).max(SHORTEST_KEY)).rev() {
        for &at in &telling {
            shown[at] = Some(shorten_key(path[at], &rivals[at], key_cells));
        }
        if text::width(&spell(&shown)) <= cells {
            break;
        }
    }
    // What room is left goes to the tokens nearest the value.
    for at in (0..path.len()).rev() {
        if shown[at].is_none() {
            shown[at] = Some(path[at].to_owned());
            if text::width(&spell(&shown)) > cells {
                shown[at] = None;
                break;
            }
        }
    }
    spell(&shown)
}

/// The start of a key, or else its end, or else all of it: whichever no rival shares.
fn shorten_key(key: &str, rivals: &[&str], cells: usize) -> String {
    for clip in [text::clip, text::clip_start] {
        let short = clip(key, cells);
        if rivals.iter().all(|rival| clip(rival, cells) != short) {
            return short.into_owned();
        }
    }
    key.to_owned()
}

/// Each run of tokens that are left out becomes one ellipsis.
fn spell(tokens: &[Option<String>]) -> String {
    let mut label = String::new();
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Some(token) => label.extend(["/", token]),
            None if at == 0 => label.push('…'),
            None if tokens[at - 1].is_some() => label.push_str("/…"),
            None => {}
        }
    }
    label
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortened_pointers_keep_what_tells_them_apart() {
        let pointers = [
            "/packet/first_copy/acceptance_contract/outcomes/rules/0/text",
            "/packet/first_copy/acceptance_contract/outcomes/rules/1/text",
            "/packet/second_copy/acceptance_contract/outcomes/rules/0/text",
            "/title",
        ];
        let expected = [
            "/packet/first_copy/…/rules/0/text",
            "/packet/first_copy/…/rules/1/text",
            "/packet/second_copy/…/rules/0/text",
            "/title",
        ];
        assert_eq!(shorten(&pointers, 36), expected);
        let alike = ["/summary_of_the_agent/text", "/summary_of_the_user/text"];
        assert_eq!(shorten(&alike, 14), ["/…e_agent/text", "/…he_user/text"]);
    }
}
