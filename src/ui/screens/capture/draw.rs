//! The Capture screen's layout: the tree, the selected value beside it, and its pointer below.

use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::actions::holds_json;
use super::reading::Extent;
use super::{Capture, Listing, View};
use crate::digest::DigestStatus;
use crate::json::outline::{ALL_LEVELS, Row};
use crate::json::{ErrorKind, Kind, Node, Pointer};
use crate::loopx::reference::{self, Link};
use crate::text::{self, Size};
use crate::ui::canvas::Canvas;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Painter, Styled, row_summary, spread};
use crate::view::verdict;

/// The value pane decodes this much of a string; the reader has the rest.
const DETAIL_BYTES: usize = 32 << 10;

impl Capture {
    pub(super) fn draw_panes(&mut self, canvas: &mut Canvas, area: Rect) {
        let Some(mut view) = self.view.take() else { return self.draw_nothing(canvas, area) };
        let [panes, pointer_line] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        let [main, detail] = match panes {
            _ if self.hides_detail || panes.height < 12 => [panes, Rect::ZERO],
            Rect { width: 110.., .. } => Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]).areas(panes),
            _ => Layout::vertical([Constraint::Fill(1), Constraint::Length((panes.height / 4).max(5))]).areas(panes),
        };
        self.draw_main(&mut view, canvas, main);
        self.draw_detail(&view, canvas, detail);
        self.draw_pointer(&view, canvas, pointer_line);
        self.view = Some(view);
    }

    fn draw_nothing(&self, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.panel(area, "Capture", true);
        let how = "Press o to open a path, or paste a recovery command, a reference or a whole response here.";
        match &self.failure {
            _ if self.is_loading => canvas.empty(inner, "Reading…", [""; 0]),
            Some(failure) => canvas.empty(inner, "✗ That did not open", [failure, "", how]),
            None => {
                canvas.empty(inner, "Nothing is open yet", ["Press 1, choose a response and press Enter.", "", how])
            }
        }
    }

    fn draw_main(&mut self, view: &mut View, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let title = view.label.as_ref().map_or(view.name.clone(), |label| format!("{label} · {}", view.name));
        let digest = digest_status(theme, view);
        let room = usize::from(area.width).saturating_sub(digest.width() + 8).max(usize::from(area.width / 2));
        self.main_area = canvas.panel(area, text::clip_start(&title, room), true);
        canvas.corner(area, digest);
        canvas.caption(area, self.condition(theme, view, area.width.into()), false);
        let painter = Painter { theme, query: self.search.query.as_ref(), is_whole: view.is_whole() };
        let (area, document) = (self.main_area, view.version.text.first_page().clone());
        if document.error().is_some_and(|error| error.kind == ErrorKind::Empty) {
            return canvas.empty(area, "There is nothing in it", ["The file is empty, or holds only white space."]);
        }
        if let Listing::Matches(matches) = &mut self.listing {
            return matches.draw(canvas, area, &painter, &view.version.text, &self.search.matches);
        }
        if let Listing::Sizes(sizes) = &mut self.listing {
            return sizes.draw(canvas, area, &painter);
        }
        self.tree.draw(canvas, area, &mut view.outline, |row, pointer, cells| {
            painter.row(row, mark(theme, row, pointer), cells)
        });
    }

    /// What is wrong with the text or happening to it; else the capture's files.
    fn condition(&self, theme: &Theme, view: &View, cells: usize) -> Line<'static> {
        let text = &view.version.text;
        if let Some(problem) = text.failure() {
            return theme.span(Role::Bad, format!("✗ part of the file is missing here: {problem}")).into();
        }
        match (view.version.extent, text.first_page().error(), &view.bad_lines) {
            (Extent::FirstRows, ..) => theme.span(Role::Dim, "reading the rest…").into(),
            _ if self.is_following => theme.span(Role::Accent, "● following the end").into(),
            (Extent::SoFar, ..) => theme.span(Role::Dim, "the pipe is still open · F follows its end").into(),
            (_, Some(_), _) if view.file.is_none() && view.response.is_some() => {
                theme.span(Role::Warning, "! the rest was cut, and no copy has it · 8 shows what the model got").into()
            }
            (_, Some(error), _) => theme.span(Role::Bad, format!("✗ {error}")).into(),
            (_, _, Some(bad)) if text.records().is_some() => {
                theme.span(Role::Bad, format!("✗ {}: {}", text::counted(bad.count, "bad line"), bad.first)).into()
            }
            _ => file_tabs(theme, view, cells),
        }
    }

    fn draw_detail(&mut self, view: &View, canvas: &mut Canvas, area: Rect) {
        if area.is_empty() {
            self.detail_of = Default::default();
            return self.detail = Default::default();
        }
        let (theme, row) = (canvas.theme, view.outline.selected());
        let (node, query) = (row.child.value, self.search.query.as_ref());
        let name = row.child.key.map(|key| key.split_near(200).0.decode());
        let name = name.unwrap_or_else(|| if row.depth == 0 { "root".into() } else { row.child.token() });
        let inner = canvas.panel(area, text::clip(&name, usize::from(area.width / 2).saturating_sub(3)), false);
        if view.is_whole() {
            canvas.corner(area, theme.span(Role::Dim, format!("{} · {}", row_summary(row), Size(row.size()))));
        }
        if node.has_children() {
            let (painter, inner) =
                (Painter { theme, query, is_whole: view.is_whole() }, inner.inner(Margin::new(1, 0)));
            for (child, place) in node.children().zip(inner.rows()) {
                canvas.line(place, painter.entry(child, inner.width.into()));
            }
            return;
        }
        if let Some(link) = view.link() {
            canvas.caption(area, theme.span(Role::Accent, format!("→ enter goes to {}", link.hint())), false);
        }
        let page = view.outline.page();
        if !self.detail_of.as_ref().is_some_and(|(shown, id)| Arc::ptr_eq(shown, page) && *id == node.id()) {
            self.detail_of = Some((page.clone(), node.id()));
            self.detail.show(Styled::from(detail_text(node)));
        }
        if self.detail.draw(canvas, inner, query) < self.detail.content().text.len() {
            canvas.caption(area, theme.span(Role::Dim, "r reads it all"), true);
        }
    }

    fn draw_pointer(&self, view: &View, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let Row { child, depth, .. } = view.outline.selected();
        let status = match (self.search.status(&view.outline), view.outline.parent()) {
            (Some((role, status)), _) => theme.span(role, status + " "),
            (None, Some(parent)) if view.is_whole() => {
                let [place, count] = [child.index + 1, parent.count()].map(|number| text::grouped(number as u64));
                theme.span(Role::Dim, format!("{place} of {count} "))
            }
            _ => Span::default(),
        };
        let room = usize::from(area.width).saturating_sub(status.width() + 3);
        let pointer = match depth {
            0 => theme.span(Role::Dim, " '' (the root)"),
            _ => theme.span(
                Role::Heading,
                format!(" {}", text::clip_start(&text::visible(view.outline.pointer().as_str()), room)),
            ),
        };
        canvas.line(area, spread(pointer, status, area.width.into()));
    }
}

/// What the screen knows about a row beyond its text: that it leads somewhere, or lacks something.
fn mark(theme: &Theme, row: Row<'_>, pointer: &dyn Fn() -> Pointer) -> Option<Span<'static>> {
    let node = row.child.value;
    if reference::has_deferred(node) {
        Some(theme.span(Role::Warning, "◌ part left out "))
    } else if node.kind() == Kind::String && row.depth <= ALL_LEVELS && Link::at(node, &pointer()).is_some() {
        Some(theme.span(Role::Accent, "→ "))
    } else {
        holds_json(node).then(|| theme.span(Role::Accent, "JSON "))
    }
}

fn detail_text(node: Node<'_>) -> String {
    let raw = || String::from_utf8_lossy(&node.raw()[..node.size().min(DETAIL_BYTES)]);
    match (node.as_str(), node.error()) {
        (Some(string), _) => string.split_near(DETAIL_BYTES).0.decode().into_owned(),
        (_, Some(error)) => format!("✗ {error}\n{}", raw()),
        _ => raw().into_owned(),
    }
}

fn digest_status(theme: &Theme, view: &View) -> Line<'static> {
    let Some(digest) = view.version.digest else {
        let is_printed = view.response.is_some() && view.file.is_none();
        return if is_printed { theme.span(Role::Dim, "printed, so no digest").into() } else { Line::default() };
    };
    let mut line = Line::from(theme.span(Role::Dim, format!("sha256 {}", digest.short())));
    if view.recorded.is_some() || view.response.is_some() {
        line.extend([" ".into(), theme.cell(verdict::of_digest(DigestStatus::of(digest, view.recorded)))]);
    }
    line
}

fn file_tabs(theme: &Theme, view: &View, cells: usize) -> Line<'static> {
    let tab = |file: &std::path::PathBuf| {
        let is_open = view.file.as_ref().is_some_and(|(open, _)| open == file);
        theme.span(
            if is_open { Role::Tab } else { Role::Dim },
            format!(" {} ", file.file_stem().unwrap_or_default().display()),
        )
    };
    let tabs: Line = view.siblings.iter().map(tab).collect();
    if view.siblings.len() > 1 && tabs.width() + 4 <= cells { tabs } else { Line::default() }
}
