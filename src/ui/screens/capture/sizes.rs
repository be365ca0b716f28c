//! One container's children, largest first, with bars and with repeated values marked.

use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;

use super::{Capture, Listing};
use crate::json::outline::Outline;
use crate::json::sizes::{Repeats, largest_first};
use crate::json::{Document, Node};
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
    order: Vec<u32>,
    repeats: Arc<Repeats>,
    list: List,
}

impl Sizes {
    fn node(&self) -> Node<'_> {
        self.container.selected().child.value
    }

    /// Puts the tree's cursor on the selected child, for the value pane, the pointer and copying.
    fn point(&self, outline: &mut Outline) {
        if let Some(child) = self.list.selected().and_then(|row| self.node().child(self.order[row] as usize)) {
            *outline = self.container.clone();
            outline.reveal(child.offset);
        }
    }

    pub fn mouse(&mut self, mouse: Mouse, outline: &mut Outline) {
        self.list.mouse(mouse);
        self.point(outline);
    }

    fn weighs(&self, document: &Arc<Document>) -> bool {
        Arc::ptr_eq(self.container.document(), document)
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, painter: &Painter) {
        let theme = canvas.theme;
        let [heading, rows] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        let node = self.container.selected().child.value;
        let (total, repeated) = (node.size() as u64, self.repeats.weigh(node).repeated_bytes as u64);
        let summary = format!("{} in all, {} of it repeated · l goes in, h out", Size(total), Size(repeated));
        canvas.line(heading.inner(Margin::new(1, 0)), theme.span(Role::Dim, summary));
        self.list.draw(canvas, rows, true, |row, cells| {
            let Some(child) = node.child(self.order[row] as usize) else { return Line::default() };
            let weight = self.repeats.weigh(child.value);
            let bytes = weight.bytes as u64;
            let mut spans = vec![
                theme.span(Role::Text, format!("{:>7} ", Size(bytes))),
                theme.span(Role::Dim, format!("{:>3}% ", bytes * 100 / total.max(1))),
                theme.span(Role::Accent, bar(bytes, total, cells / 7) + " "),
            ];
            spans.extend(painter.key(child, cells / 2));
            spans.extend(painter.value(child.value, cells));
            let mark = match (weight.repeats, weight.repeated_bytes) {
                (0, 0) => String::new(),
                (0, repeated) => format!("{} repeated", Size(repeated as u64)),
                (others, _) => format!("×{} in this file", others + 1),
            };
            spread(spans, theme.span(Role::Warning, mark), cells)
        });
    }
}

impl Capture {
    pub(super) fn toggle_sizes(&mut self, shell: &mut Shell) {
        if !matches!(std::mem::take(&mut self.listing), Listing::Sizes(_)) {
            self.weigh(shell);
        }
    }

    pub(super) fn move_in_sizes(&mut self, motion: Motion, shell: &mut Shell) {
        let (Some(view), Listing::Sizes(sizes)) = (&mut self.view, &mut self.listing) else { return };
        match motion {
            Motion::Right if view.outline.selected().is_open.is_some() => {
                let container = view.outline.clone();
                self.weigh_children(container, None, shell);
            }
            Motion::Left if sizes.container.parent().is_some() => {
                view.outline = sizes.container.clone();
                self.weigh(shell);
            }
            _ => {
                sizes.list.motion(motion);
                sizes.point(&mut view.outline);
            }
        }
    }

    /// Lists the selected node among its siblings; at the root, its children.
    pub(super) fn weigh(&mut self, shell: &mut Shell) {
        let Some(mut container) = self.view.as_ref().map(|view| view.outline.clone()) else { return };
        let selected = container.parent().map(|_| container.selected().child.index as u32);
        container.climb();
        self.weigh_children(container, selected, shell);
    }

    fn weigh_children(&mut self, container: Outline, selected: Option<u32>, shell: &mut Shell) {
        let known = match &self.listing {
            Listing::Sizes(sizes) => Some(sizes.repeats.clone()),
            _ => None,
        };
        let weigh = move |_: &_| {
            let repeats = known.unwrap_or_else(|| Arc::new(Repeats::of(container.document().root())));
            let order: Vec<_> =
                largest_first(container.selected().child.value).iter().map(|child| child.index as u32).collect();
            let mut list = List::default();
            list.set_len(order.len());
            list.select(order.iter().position(|&index| Some(index) == selected).unwrap_or(0));
            Sizes { container, order, repeats, list }
        };
        self.is_loading = true;
        shell.spawn(WEIGH, weigh, |capture: &mut Self, sizes, _| {
            capture.is_loading = false;
            if let Some(view) = capture.view.as_mut().filter(|view| sizes.weighs(&view.version.document)) {
                sizes.point(&mut view.outline);
                capture.listing = Listing::Sizes(Box::new(sizes));
            }
        });
    }
}
