//! One container's children, largest first, with bars and with repeated values marked.

use std::sync::Arc;

use anyhow::Context;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;

use super::{Capture, Listing};
use crate::fs::Problem;
use crate::json::outline::Outline;
use crate::json::sizes::{Repeats, largest_first};
use crate::json::{Child, Document, Node, PagedText};
use crate::text::{Size, bar};
use crate::ui::canvas::Canvas;
use crate::ui::jobs::Slot;
use crate::ui::keys::Motion;
use crate::ui::screen::Mouse;
use crate::ui::shell::Shell;
use crate::ui::theme::Role;
use crate::ui::widgets::{List, Painter, spread};

const WEIGH: Slot = Slot::shown("Weighing");

pub(super) struct Sizes {
    /// With its cursor on the container, in the version that was weighed.
    container: Outline,
    /// The children's numbers, largest first.
    order: Vec<usize>,
    repeats: Arc<Repeats>,
    list: List,
    /// Holding the pages of the last frame spares reading them for the next.
    pages_in_view: Vec<Arc<Document>>,
}

impl Sizes {
    /// The page of the child on `row` of the list.
    fn page(&self, row: usize) -> Result<Arc<Document>, Problem> {
        if self.container.selected().child.value.is_lines() {
            self.container.text().page_of_record(self.order[row])
        } else {
            Ok(self.container.page().clone())
        }
    }

    fn child<'a>(&'a self, row: usize, page: &'a Document) -> Option<Child<'a>> {
        let container: Node<'a> = self.container.selected().child.value;
        if container.is_lines() { page.root() } else { container }.child(self.order[row])
    }

    /// Puts the tree's cursor on the selected child, for the value pane, the pointer and copying.
    fn point(&self, outline: &mut Outline) {
        if let Some(row) = self.list.selected()
            && let Ok(page) = self.page(row)
            && let Some(child) = self.child(row, &page)
        {
            self.select_container(outline);
            outline.reveal(page.offset_in_text(child.offset));
        }
    }

    /// The text may have grown since it was weighed, and `outline` keeps the later version.
    fn select_container(&self, outline: &mut Outline) {
        let text = outline.text().clone();
        *outline = self.container.clone();
        if !Arc::ptr_eq(&text, outline.text()) {
            let _ = outline.replace(text);
        }
    }

    pub fn mouse(&mut self, mouse: Mouse, outline: &mut Outline) {
        self.list.mouse(mouse);
        self.point(outline);
    }

    /// Whether `text` is what was weighed, or has grown from it.
    fn weighs(&self, text: &PagedText) -> bool {
        text.shared_with(self.container.text()) > 0
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, painter: &Painter) {
        let theme = canvas.theme;
        let [heading, rows] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        let whole = self.repeats.weigh_node(self.container.text(), self.container.selected().child.value);
        let (total, repeated) = (whole.bytes, whole.repeated_bytes);
        let summary = format!("{} in all, {} of it repeated · l goes in, h out", Size(total), Size(repeated));
        canvas.line(heading.inner(Margin::new(1, 0)), theme.span(Role::Dim, summary));
        let (mut list, mut pages) = (self.list.clone(), Vec::new());
        list.draw(canvas, rows, true, |row, cells| {
            // The caption says why, if a page cannot be read.
            let Ok(page) = self.page(row) else { return Line::default() };
            pages.push(page.clone());
            let Some(child) = self.child(row, &page) else { return Line::default() };
            let weight = self.repeats.weigh(child.value.place());
            let bytes = weight.bytes;
            let mut spans = vec![
                theme.span(Role::Text, format!("{:>7} ", Size(bytes))),
                theme.span(Role::Dim, format!("{:>3}% ", bytes * 100 / total.max(1))),
                theme.span(Role::Accent, bar(bytes, total, cells / 7) + " "),
            ];
            spans.extend(painter.key(child, cells / 2));
            spans.extend(painter.value(child.value, cells));
            let mark = match (weight.repeats, weight.repeated_bytes) {
                (0, 0) => String::new(),
                (0, repeated) => format!("{} repeated", Size(repeated)),
                (others, _) => format!("×{} in this file", others + 1),
            };
            spread(spans, theme.span(Role::Warning, mark), cells)
        });
        (self.list, self.pages_in_view) = (list, pages);
    }
}

impl Capture {
    pub(super) fn toggle_sizes(&mut self, shell: &mut Shell) {
        if !matches!(std::mem::take(&mut self.listing), Listing::Sizes(_)) {
            self.weigh(shell);
        }
    }

    pub(super) fn move_in_sizes(&mut self, motion: Motion, shell: &mut Shell) -> bool {
        let (Some(view), Listing::Sizes(sizes)) = (&mut self.view, &mut self.listing) else { return false };
        match motion {
            Motion::Right if view.outline.selected().is_open.is_some() => {
                let container = view.outline.clone();
                self.weigh_children(container, None, shell);
            }
            Motion::Left if sizes.container.parent().is_some() => {
                sizes.select_container(&mut view.outline);
                self.weigh(shell);
            }
            _ => {
                let has_moved = sizes.list.motion(motion);
                sizes.point(&mut view.outline);
                return has_moved;
            }
        }
        true
    }

    /// Lists the selected node among its siblings; at the root, its children.
    pub(super) fn weigh(&mut self, shell: &mut Shell) {
        let Some(mut container) = self.view.as_ref().map(|view| view.outline.clone()) else { return };
        let selected = container.parent().map(|_| container.selected().child.index);
        container.climb();
        self.weigh_children(container, selected, shell);
    }

    fn weigh_children(&mut self, container: Outline, selected: Option<usize>, shell: &mut Shell) {
        let known = match &self.listing {
            Listing::Sizes(sizes) => Some(sizes.repeats.clone()),
            _ => None,
        };
        let weigh = move || {
            let text = container.text();
            let repeats = match known {
                Some(repeats) => repeats,
                None => Arc::new(Repeats::of(text).context("the file")?),
            };
            let parts = largest_first(text, container.selected().child.value).context("the file")?;
            let order: Vec<_> = parts.into_iter().map(|part| part.index).collect();
            let mut list = List::default();
            list.set_len(order.len());
            list.select(order.iter().position(|&index| Some(index) == selected).unwrap_or(0));
            Ok(Sizes { container, order, repeats, list, pages_in_view: Vec::new() })
        };
        self.wait_for(WEIGH, shell, weigh, |capture, sizes, _| {
            if let Some(view) = &mut capture.view
                && sizes.weighs(&view.version.text)
            {
                sizes.point(&mut view.outline);
                capture.listing = Listing::Sizes(Box::new(sizes));
            }
        });
    }
}
