//! Draws the chart and the shares, the items beside the requirements, and the selected one below.

use itertools::Itertools;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::Window;
use super::loading::{Label, Shown, session_of};
use crate::model::short_id;
use crate::model::window::{Category, Row, Standing};
use crate::text::{self, Size, grouped};
use crate::ui::canvas::Canvas;
use crate::ui::screens::explain;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{List, pad, spread};
use crate::view::window as view;

/// From this width on, the requirements stand beside the items.
const WIDE: u16 = 120;
const FIGURES: u16 = 21;

impl Window {
    pub(super) fn draw_panes(&mut self, canvas: &mut Canvas, area: Rect) {
        let Some(shown) = self.shown.clone() else { return self.draw_nothing(canvas, area) };
        let bars = (area.height / 9).clamp(2, 5);
        let detail = if area.height < 18 { 0 } else { (area.height - bars - 5) * 2 / 5 };
        let heights = [Constraint::Length(bars + 5), Constraint::Fill(1), Constraint::Length(detail)];
        let [top, middle, bottom] = Layout::vertical(heights).areas(area);
        self.draw_summary(canvas, top, &shown);
        if area.width >= WIDE && (!shown.holding.requirements.is_empty() || !self.requirement_filter.is_empty()) {
            let widths = [Constraint::Fill(1), Constraint::Length((area.width / 2).min(100))];
            let [left, right] = Layout::horizontal(widths).areas(middle);
            self.draw_items(canvas, left, &shown);
            self.draw_requirements(canvas, right, &shown);
        } else if self.is_in_requirements {
            self.draw_requirements(canvas, middle, &shown);
            hide(&mut self.items);
        } else {
            self.draw_items(canvas, middle, &shown);
            hide(&mut self.requirements);
            if !shown.holding.requirements.is_empty() && self.requirement_filter.is_empty() {
                let tally = canvas.theme.cell(view::tally(&shown.holding.requirements));
                canvas.caption(middle, vec![canvas.theme.span(Role::Dim, "requirements: "), tally], true);
            }
        }
        if self.is_in_requirements {
            self.draw_requirement(canvas, bottom, &shown);
        } else {
            self.draw_preview(canvas, bottom);
        }
    }

    fn draw_nothing(&self, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.panel(area, "Window", true);
        let how = "Choose a session on 1, or name a transcript: ctxscope FILE, then 8.";
        let is_scanning = canvas.shared.model.as_ref().is_none_or(|model| model.progress.is_some());
        match &self.failure {
            Some(failure) => canvas.empty(inner, "No window to show", [failure, "", how]),
            None if self.source.is_some() || is_scanning => canvas.empty(inner, "Reading…", [""; 0]),
            None => {
                let places = &canvas.shared.places;
                let homes = places.hosts().map(|(_, home)| places.home.abbreviate(home)).join(" and ");
                let looked =
                    if homes.is_empty() { "No host's home was found.".into() } else { format!("Looked in {homes}.") };
                canvas.empty(inner, "No transcript was found", [looked.as_str(), "", how]);
            }
        }
    }

    fn draw_summary(&mut self, canvas: &mut Canvas, panel: Rect, shown: &Shown) {
        let (theme, holding) = (canvas.theme, &shown.holding);
        let session = canvas.shared.model.as_ref().and_then(|model| session_of(model, shown));
        let name = session.map(|session| session.title());
        let name = name.unwrap_or_else(|| shown.session_id.as_deref().map_or("unnamed", short_id).to_owned());
        let place = self.place_in_words(shown);
        let room = usize::from(panel.width).saturating_sub(text::width(&place) + 8);
        let title = format!("Window · {}", text::clip_start(&name, room.saturating_sub(9)));
        let inner = canvas.panel(panel, title, false).inner(Margin::new(1, 0));
        canvas.corner(panel, theme.span(Role::Heading, place));

        let heights = [Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)];
        let [above, bar, legend] = Layout::vertical(heights).areas(inner);
        let [chart, figures] =
            Layout::horizontal([Constraint::Fill(1), Constraint::Length(FIGURES)]).spacing(2).areas(above);
        self.chart.draw(canvas, chart, shown);
        draw_figures(canvas, figures, shown);
        canvas.line(bar, share_bar(theme, shown, bar.width.into()));
        canvas.line(legend, share_legend(theme, shown, legend.width.into()));

        let cautions = self.failure.iter().cloned().chain(view::cautions(holding)).join("; ");
        let note = if cautions.is_empty() {
            theme.span(Role::Dim, view::unrecorded(shown.host))
        } else {
            theme.span(Role::Warning, format!("! {cautions}"))
        };
        canvas.caption(panel, note, false);
    }

    fn place_in_words(&self, shown: &Shown) -> String {
        let Some((index, _)) = &shown.holding.request else { return "no request is on record".to_owned() };
        let place = format!("request {} of {}", grouped(*index as u64 + 1), grouped(shown.sizes.len() as u64));
        match self.progress {
            Some(read) => format!("{place}… {} read", Size(read)),
            None => place,
        }
    }

    fn draw_items(&mut self, canvas: &mut Canvas, panel: Rect, shown: &Shown) {
        let (theme, rows) = (canvas.theme, &shown.holding.rows);
        let mut title = format!("Items · {}", grouped(rows.len() as u64));
        if !self.filter.is_empty() {
            title += &format!(" of {} with “{}”", grouped(shown.all_rows as u64), self.filter);
        }
        if self.is_by_size {
            title += " · largest first";
        }
        let inner = canvas.panel(panel, title, !self.is_in_requirements);
        if rows.is_empty() && !self.filter.is_empty() {
            return canvas.empty(inner, "This request did not hold that text", ["Esc clears the search."]);
        }
        let labels = &self.labels;
        self.items.draw(canvas, inner, !self.is_in_requirements, |row, cells| {
            item_line(theme, &rows[row], labels.get(&rows[row].item), cells)
        });
    }

    fn draw_requirements(&mut self, canvas: &mut Canvas, panel: Rect, shown: &Shown) {
        let (theme, requirements) = (canvas.theme, &shown.holding.requirements);
        let mut title = "Requirements".to_owned();
        if !self.requirement_filter.is_empty() {
            title += &format!(" with “{}”", self.requirement_filter);
        }
        title += &format!(" · {}", view::tally(requirements).text);
        let inner = canvas.panel(panel, title, self.is_in_requirements);
        if requirements.is_empty() && !self.requirement_filter.is_empty() {
            return canvas.empty(inner, "No requirement has that text", ["Esc clears the search."]);
        }
        let Some(first) = requirements.first() else {
            let looked = "Neither a goal's store, a capture nor a packet in this transcript lists any.";
            return canvas.empty(inner, "No requirements were found", [looked]);
        };
        canvas.caption(panel, theme.span(Role::Dim, view::basis(first.basis)), true);
        let names = requirements.iter().map(|it| text::width(&it.requirement.id)).max().unwrap_or(0).min(24);
        self.requirements.draw(canvas, inner, self.is_in_requirements, |row, cells| {
            requirement_line(theme, &requirements[row], names, cells)
        });
    }

    fn draw_requirement(&mut self, canvas: &mut Canvas, panel: Rect, shown: &Shown) {
        let Some(standing) = self.standing().cloned() else {
            canvas.panel(panel, "Requirement", false);
            return;
        };
        let title = standing.goal_id.iter().chain([&standing.requirement.id]).join(" · ");
        let inner = canvas.panel(panel, title, false);
        let fields = view::requirement_fields(&standing, &shown.holding, shown.host);
        let lines = explain::entries(canvas.theme, 9, fields).into_iter().map(|(line, _)| line);
        self.detail.draw(canvas, inner, lines);
    }

    fn draw_preview(&mut self, canvas: &mut Canvas, panel: Rect) {
        let Some(row) = self.row().copied() else {
            canvas.panel(panel, "Item", false);
            return;
        };
        let title = [view::speaker(&row).text, text::clock(row.at), Size(row.bytes).to_string()].into_iter();
        let inner =
            canvas.panel(panel, title.chain(row.exit_code.map(|code| format!("exit {code}"))).join(" · "), false);
        let query = self.query();
        if let Some(start) = self.preview_start.take() {
            self.preview.place(inner);
            self.preview.reveal(start);
        }
        self.preview.draw(canvas, inner, query.as_ref());
    }
}

/// Keeps a list that is out of sight from taking the mouse.
fn hide(list: &mut List) {
    list.rows_in_view(Rect::default());
}

fn draw_figures(canvas: &mut Canvas, area: Rect, shown: &Shown) {
    let (theme, cells) = (canvas.theme, usize::from(area.width));
    let Some((_, request)) = &shown.holding.request else { return };
    let (tokens, share) = view::tokens(request.tokens.input, shown.token_limit);
    let turn = shown.holding.turn.as_ref().map(|(number, _)| format!("turn {number} · ")).unwrap_or_default();
    let mut lines = vec![theme.span(Role::Heading, tokens)];
    lines.extend(request.is_compaction.then(|| theme.span(Role::Warning, "asked for a summary")));
    lines.extend(share.map(|share| theme.span(Role::Text, share)));
    lines.push(theme.span(Role::Dim, format!("{turn}{}", text::clock(request.at))));
    let mut rows = area.rows();
    if let Some(last) = rows.next_back() {
        let key = [(Role::Text, "T"), (Role::Dim, " turn  "), (Role::Warning, "C"), (Role::Dim, " compaction")];
        canvas.line(last, spread("", key.map(|(role, text)| theme.span(role, text)).to_vec(), cells));
    }
    for (line, row) in lines.into_iter().zip(rows) {
        canvas.line(row, spread("", line, cells));
    }
}

fn role(category: Category) -> Role {
    match category {
        Category::Packet => Role::Accent,
        Category::ReaderPage => Role::Delta,
        Category::Output => Role::Number,
        Category::Instructions => Role::Dim,
        Category::Conversation => Role::String,
        Category::Summary => Role::Full,
    }
}

/// The bytes that the request held, as one bar. Its pieces stand apart, in the legend's order, so it needs no colour.
fn share_bar(theme: &Theme, shown: &Shown, cells: usize) -> Line<'static> {
    let total = shown.holding.bytes();
    let room = cells.saturating_sub(usize::from(FIGURES) + 1);
    let (mut spans, mut so_far, mut filled) = (Vec::new(), 0, 0);
    for (category, bytes) in &shown.holding.shares {
        so_far += bytes;
        let end = (so_far as f64 / total as f64 * room as f64).round() as usize;
        if end > filled {
            spans.push(theme.span(role(*category), "■".repeat(end - filled) + " "));
        }
        filled = end;
    }
    spread(spans, vec![theme.span(Role::Heading, Size(total).to_string()), theme.span(Role::Dim, " of text")], cells)
}

/// Where the names do not all fit, each goes by its last word.
fn share_legend(theme: &Theme, shown: &Shown, cells: usize) -> Line<'static> {
    let legend = |shorten: fn(&str) -> &str| {
        let mut line = Line::default();
        for (category, bytes) in &shown.holding.shares {
            let (name, share) = (shorten(view::category_name(*category)), view::percent(*bytes, shown.holding.bytes()));
            let words = format!(" {name} {share}");
            if line.width() + 1 + text::width(&words) > cells {
                return Err(line);
            }
            line.spans.extend([theme.span(role(*category), "■"), theme.span(Role::Text, words + "  ")]);
        }
        Ok(line)
    };
    match legend(|name| name).or_else(|_| legend(|name| name.rsplit(' ').next().unwrap_or(name))) {
        Ok(line) | Err(line) => line,
    }
}

fn item_line(theme: &Theme, row: &Row, label: Option<&Label>, cells: usize) -> Line<'static> {
    let mut speaker = view::speaker(row);
    speaker.text = pad(&speaker.text, 8);
    let is_quiet = row.category == Category::Instructions;
    let words = theme.span(if is_quiet { Role::Dim } else { Role::Text }, label.map_or("", |label| &label.text));
    let left = vec![theme.span(Role::Dim, text::clock(row.at) + " "), theme.cell(speaker), words];
    let mut right: Vec<Span<'static>> = Vec::new();
    for remark in view::remarks(row) {
        right.extend([" ".into(), theme.cell(remark), " ".into()]);
    }
    if let Some(gap) = label.and_then(|label| label.gap.as_ref()) {
        right.extend([theme.span(Role::Dim, gap), " ".into()]);
    }
    right.push(theme.span(if row.bytes < 1000 { Role::Dim } else { Role::Text }, format!("{:>8}", Size(row.bytes))));
    spread(left, right, cells)
}

fn requirement_line(theme: &Theme, standing: &Standing, names: usize, cells: usize) -> Line<'static> {
    let mut status = view::status_name(standing.status);
    status.text = pad(&status.text, 13);
    let left = vec![
        theme.cell(view::mark(standing.status)),
        theme.span(Role::Text, format!(" {}  ", pad(&standing.requirement.id, names))),
        theme.cell(status),
        theme.span(Role::Dim, &standing.requirement.text),
    ];
    let is_news = standing.origin.as_ref().is_some_and(|origin| origin.number > 1);
    let since = if is_news { view::since(standing).unwrap_or_default() } else { String::new() };
    // The note gives way to the start of the text.
    let labels: usize = left[..3].iter().map(Span::width).sum();
    let has_room = labels + left[3].width().min(40) + text::width(&since) < cells;
    spread(left, theme.span(Role::Warning, if has_room { &since } else { "" }), cells)
}
