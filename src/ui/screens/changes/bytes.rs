//! Where a delta's bytes went: their shares, the values that cost most, and the rebuilt document.

use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::list::opening;
use super::subject::{Subject, readable};
use super::{Action, Pane};
use crate::json::Node;
use crate::json::outline::Outline;
use crate::loopx::delta::news::{Pair, Source};
use crate::loopx::delta::{Breakdown, Origin, Rebuilt, Share, Verdict, check};
use crate::text::{self, Size, bar};
use crate::ui::canvas::Canvas;
use crate::ui::keys::Motion;
use crate::ui::screen::Mouse;
use crate::ui::screens::capture::Opening;
use crate::ui::shell::Shell;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{List, OutlinePane, Painter, pad};

/// Cells for the word that says how a node got there.
const MARK: usize = 11;

pub(super) struct BytesView {
    files: Pair,
    label: String,
    /// The full view that LoopX saved beside the delta.
    recovery: Option<Source>,
    rebuilt: Rebuilt,
    breakdown: Breakdown,
    costs: List,
    outline: Outline,
    tree: OutlinePane,
    is_in_tree: bool,
}

impl BytesView {
    pub fn load(subject: &Subject) -> anyhow::Result<Self> {
        let files = subject.delta()?;
        let (base, delivery) = files.read()?;
        let checked = check(base.root(), None, delivery.root())?;
        let (Verdict::Ok, Some(rebuilt)) = (checked.verdict, checked.rebuilt) else {
            anyhow::bail!("✗ {}: {}.", checked.verdict, checked.detail);
        };
        let breakdown = Breakdown::of(base.root(), delivery.root(), &rebuilt);
        let mut view = Self {
            files,
            label: subject.new.label(),
            recovery: subject.new.response().and_then(|delivery| readable(delivery.recovery.as_ref())),
            outline: Outline::new(rebuilt.document.clone(), 1),
            is_in_tree: breakdown.costs.is_empty(),
            costs: List::default(),
            tree: OutlinePane::default(),
            rebuilt,
            breakdown,
        };
        view.costs.set_len(view.breakdown.costs.len());
        view.follow_cost();
        Ok(view)
    }

    fn follow_cost(&mut self) {
        if let Some(at) = self.costs.selected() {
            // The pointers come from this very document.
            let _ = self.outline.go_to(&self.breakdown.costs[at].pointer.to_pointer());
        }
    }

    fn open(&self, shell: &mut Shell) {
        let rebuilt = || Opening::text("rebuilt from the delta", self.rebuilt.document.root().text().into_owned());
        let whole = self.recovery.as_ref().map_or_else(rebuilt, |file| opening(file, &self.label));
        shell.open(whole.at(self.outline.pointer()));
    }

    fn draw_shares(&self, canvas: &mut Canvas, area: Rect, title: &str) {
        let (theme, total) = (canvas.theme, self.breakdown.total as u64);
        let inner = canvas.panel(area, title, false).inner(Margin::new(1, 0));
        let full = Size(self.rebuilt.document.root().size() as u64);
        canvas.caption(area, theme.span(Role::Good, format!("✓ a delta of {} rebuilds {full}", Size(total))), false);
        for (&(share, bytes), row) in self.breakdown.shares.iter().zip(inner.rows()) {
            let percent = 100.0 * bytes as f64 / total as f64;
            let figures = format!("{}{:>8} {percent:>3.0}%  ", pad(share.label(), 16), Size(bytes as u64));
            let bar = bar(bytes as u64, total, usize::from(row.width).saturating_sub(figures.len()));
            canvas.line(row, vec![theme.span(Role::Text, figures), theme.span(role(share), bar)]);
        }
    }

    fn draw_costs(&mut self, canvas: &mut Canvas, area: Rect) {
        let (theme, costs) = (canvas.theme, &self.breakdown.costs);
        let inner = canvas.panel(area, "Largest first", !self.is_in_tree);
        if costs.is_empty() && !area.is_empty() {
            canvas.empty(inner, "No value was sent", ["The delta only removes values, or is empty."]);
        }
        self.costs.draw(canvas, inner, !self.is_in_tree, |at, cells| {
            let cost = &costs[at];
            Line::from(vec![
                theme.span(Role::Text, format!("{:>7}  ", Size(cost.bytes as u64))),
                theme.span(role(cost.share), pad(cost.share.into(), 9)),
                theme.span(Role::Key, text::clip_start(&cost.pointer.to_string(), cells.saturating_sub(18))),
            ])
        });
    }

    fn draw_tree(&mut self, canvas: &mut Canvas, area: Rect) {
        let (theme, rebuilt, breakdown) = (canvas.theme, &self.rebuilt, &self.breakdown);
        let inner = canvas.panel(area, "Rebuilt from the delta", self.is_in_tree);
        if area.is_empty() {
            return self.tree = OutlinePane::default();
        }
        let bytes = rebuilt.origin(self.outline.selected().child.value).1;
        canvas.corner(area, theme.span(Role::Dim, format!("this value took {} of the delta", Size(bytes as u64))));
        let pointer = self.outline.pointer();
        let pointer = text::clip_start(pointer.as_str(), usize::from(area.width).saturating_sub(4));
        canvas.caption(area, theme.span(Role::Heading, pointer), false);
        let painter = Painter { theme, query: None, is_whole: true };
        self.tree.draw(canvas, inner, &mut self.outline, |row, _, cells| {
            let mut line = painter.row(row, None, cells.saturating_sub(MARK));
            line.push_span(mark(theme, rebuilt, breakdown, row.child.value));
            line
        });
    }
}

impl Pane for BytesView {
    fn act(&mut self, action: Action, shell: &mut Shell) {
        match action {
            Action::Open => self.open(shell),
            Action::Fold => self.outline.toggle(),
            Action::Pane => self.is_in_tree = !self.is_in_tree,
            Action::Copy => shell.copy_menu(vec![
                ('p', "pointer", self.outline.pointer().to_string()),
                ('v', "value", self.outline.selected().child.value.text().into_owned()),
                ('c', "command", self.files.command(&["delta", "bytes"])),
            ]),
            _ => {}
        }
    }

    fn motion(&mut self, motion: Motion) -> bool {
        if self.is_in_tree {
            return self.tree.motion(motion, &mut self.outline);
        }
        let has_moved = self.costs.motion(motion);
        if has_moved {
            self.follow_cost();
        }
        has_moved
    }

    fn mouse(&mut self, mouse: Mouse) -> bool {
        if self.costs.mouse(mouse) {
            self.is_in_tree = false;
            self.follow_cost();
        } else if self.tree.mouse(mouse, &mut self.outline) {
            self.is_in_tree = true;
        } else {
            return false;
        }
        true
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect, title: &str) {
        let is_wide = area.width >= 110;
        let halves = Layout::horizontal([Constraint::Fill(2), Constraint::Fill(3)]);
        let [left, right] = if is_wide { halves.areas(area) } else { [area, Rect::ZERO] };
        let shares = Constraint::Length(if area.height < 14 { 0 } else { 2 + self.breakdown.shares.len() as u16 });
        let [shares, below] = Layout::vertical([shares, Constraint::Fill(1)]).areas(left);
        // A narrow screen has room for one of the two lists.
        let [costs, tree] = if !is_wide && self.is_in_tree { [Rect::ZERO, below] } else { [below, right] };
        self.draw_shares(canvas, shares, title);
        self.draw_costs(canvas, costs);
        self.draw_tree(canvas, tree);
    }
}

fn mark(theme: &Theme, rebuilt: &Rebuilt, breakdown: &Breakdown, node: Node<'_>) -> Span<'static> {
    let origin = rebuilt.origin(node).0;
    let (role, word): (_, &str) = match origin {
        Origin::Sent if breakdown.is_resent(node) => (role(Share::Resent), Share::Resent.into()),
        Origin::Sent => (role(Share::Changed), origin.into()),
        Origin::Copied => (role(Share::Copies), origin.into()),
        Origin::Edited => (Role::Text, origin.into()),
        Origin::Inherited => (Role::Dim, origin.into()),
    };
    theme.span(role, format!("  {word}"))
}

fn role(share: Share) -> Role {
    match share {
        Share::Changed => Role::Good,
        Share::Resent => Role::Warning,
        Share::Copies => Role::Accent,
        Share::Structure | Share::Envelope => Role::Dim,
    }
}
