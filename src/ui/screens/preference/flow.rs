//! One change, from its preview through the write to the readback.

use ratatui::layout::{Constraint, Rect};
use ratatui::text::Line;

use super::panes::{CALLER_CELLS, effect_role};
use super::{Loaded, Preference};
use crate::loopx::preference::{
    Action, Change, Editor, Effect, EffectChange, Error, Probe, Proposal, Receipt, Step, Support, TransactionId,
};
use crate::ui::canvas::Canvas;
use crate::ui::jobs::{Job, Slot};
use crate::ui::screen::Screen;
use crate::ui::shell::Shell;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Page, clip_line, field, pad};
use crate::view::doctor::threads_to_resume;

const APPLY: Slot = Slot::write("Applying");
const WIDEST: u16 = 110;

pub struct Flow {
    change: Change,
    /// An earlier plan for this change went stale.
    is_repeat: bool,
    stage: Stage,
}

enum Stage {
    Asking,
    Refused(Error),
    Preview(Proposal),
    /// `steps` are those begun so far; `outcome` comes when the last has ended.
    Writing {
        proposal: Proposal,
        steps: Vec<Step>,
        outcome: Option<Result<Receipt, Error>>,
    },
}

/// A slot for each kind, so that a removal never queues behind a `loopx` that hangs.
fn preview_slot(change: &Change) -> Slot {
    Slot::quiet(match change {
        Change::Set(_) => "set",
        Change::Remove => "remove",
        Change::Rollback(_) => "rollback",
    })
}

impl Preference {
    pub(super) fn preview(&mut self, change: Change, is_repeat: bool, shell: &mut Shell) {
        let Some(editor) = self.loaded().map(|loaded| loaded.editor.clone()) else { return };
        self.flow = Some(Flow { change: change.clone(), is_repeat, stage: Stage::Asking });
        self.page = Page::default();
        let slot = preview_slot(&change);
        shell.spawn(
            slot,
            move |_| editor.preview(&change),
            |screen: &mut Self, previewed, _| {
                if let Some(flow) = &mut screen.flow {
                    flow.stage = previewed.map_or_else(Stage::Refused, Stage::Preview);
                }
            },
        );
    }

    pub(super) fn apply(&mut self, shell: &mut Shell) {
        let Some(editor) = self.loaded().map(|loaded| loaded.editor.clone()) else { return };
        let Some(Flow { stage, .. }) = &mut self.flow else { return };
        let Stage::Preview(proposal) = stage else { return };
        let proposal = proposal.clone();
        *stage = Stage::Writing { proposal: proposal.clone(), steps: Vec::new(), outcome: None };
        let write = move |job: &Job| {
            editor.apply(&proposal, &mut |step| job.send(move |screen: &mut Self, _| screen.begin_step(step)))
        };
        shell.spawn(APPLY, write, Self::finish);
    }

    fn begin_step(&mut self, step: Step) {
        if let Some(Flow { stage: Stage::Writing { steps, .. }, .. }) = &mut self.flow {
            steps.push(step);
        }
    }

    fn finish(&mut self, result: Result<Receipt, Error>, shell: &mut Shell) {
        self.refresh(shell);
        let Some(Flow { change, stage: Stage::Writing { outcome, .. }, .. }) = &mut self.flow else { return };
        if matches!(result, Err(Error::Stale)) {
            let change = change.clone();
            return self.preview(change, true, shell);
        }
        *outcome = Some(result);
    }

    /// Leaves the change, unless it is being written. Returns whether there was one.
    pub(super) fn abandon(&mut self, shell: &mut Shell) -> bool {
        let Some(flow) = &self.flow else { return false };
        if !matches!(flow.stage, Stage::Writing { outcome: None, .. }) {
            shell.cancel::<Self>(preview_slot(&flow.change));
            self.flow = None;
        }
        true
    }
}

impl Flow {
    pub fn awaits_consent(&self) -> bool {
        matches!(&self.stage, Stage::Preview(proposal) if proposal.plan.action.writes())
    }

    pub fn is_over(&self) -> bool {
        !self.awaits_consent() && !matches!(self.stage, Stage::Asking | Stage::Writing { outcome: None, .. })
    }

    /// The transaction that this flow made.
    pub fn transaction(&self) -> Option<&TransactionId> {
        let Stage::Writing { outcome: Some(Ok(receipt)), .. } = &self.stage else { return None };
        receipt.transaction.as_ref()
    }

    /// The command that applies the plan on show.
    pub fn command(&self, editor: &Editor) -> Option<String> {
        let Stage::Preview(Proposal { plan, .. }) = &self.stage else { return None };
        Some(format!("{} --apply {}", editor.command(&self.change), plan.revision))
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, page: &mut Page, loaded: &Loaded) {
        let theme = canvas.theme;
        let support = loaded.probe().map_or(Support::Unknown, Probe::support);
        let (title, mut lines) = match &self.stage {
            Stage::Asking => ("Preview", vec![theme.span(Role::Dim, "Asking LoopX… Esc goes back.").into()]),
            Stage::Refused(error) => ("Refused", vec![failure(theme, error)]),
            Stage::Preview(proposal) => ("Preview", self.preview_lines(theme, proposal, support, area.width)),
            Stage::Writing { proposal, steps, outcome } => {
                let title = outcome.as_ref().map_or("Applying", |it| if it.is_ok() { "Applied" } else { "Failed" });
                (title, writing_lines(theme, proposal, steps, outcome.as_ref()))
            }
        };
        if let Stage::Preview(proposal) | Stage::Writing { proposal, outcome: Some(Ok(_)), .. } = &self.stage {
            let threads = canvas.shared.model.as_ref().and_then(|model| threads_to_resume(model, proposal));
            lines.extend(proposal.cautions(support).into_iter().chain(threads.as_deref()).map(|it| caution(theme, it)));
        }
        let area = area.centered_horizontally(Constraint::Max(WIDEST));
        let inner = canvas.panel(area, format!("{title}: {}", self.change.arguments()), true);
        if self.awaits_consent() {
            canvas.caption(area, theme.span(Role::Accent, "nothing is written until you apply · Esc cancels"), false);
        }
        page.draw(canvas, inner, lines);
    }

    fn preview_lines(&self, theme: &Theme, proposal: &Proposal, support: Support, width: u16) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        if self.is_repeat {
            lines.push(caution(theme, "The file changed meanwhile, so nothing was written. This is the new plan."));
        }
        lines.extend(proposal.facts().into_iter().map(|(label, fact)| {
            let role = match label {
                "after" => Role::Heading,
                "check" if proposal.approval.is_doubtful() => Role::Warning,
                _ => Role::Text,
            };
            let line = field(theme, label, 8, [theme.span(role, fact)]);
            if label == "plan" { clip_line(line, usize::from(width).saturating_sub(4)) } else { line }
        }));
        lines.push(Line::default());
        if proposal.plan.action == Action::Blocked {
            lines.push(failure(theme, &Error::Blocked));
        }
        if !proposal.plan.action.writes() {
            return lines;
        }
        lines.extend(shift_lines(theme, &proposal.effect_changes(support).collect::<Vec<_>>()));
        lines.push(theme.span(Role::Dim, Effect::LEGEND).into());
        if proposal
            .effect_changes(support)
            .any(|shift| shift.before.possible.len() > 1 || shift.after.possible.len() > 1)
        {
            lines.push(theme.span(Role::Dim, Effect::BY_VERSION).into());
        }
        lines.push(Line::default());
        lines
    }
}

fn shift_lines(theme: &Theme, shifts: &[EffectChange]) -> Vec<Line<'static>> {
    let cells = shifts.iter().map(|shift| shift.before.to_string().len()).max().unwrap_or(0).max(8) + 2;
    let heading =
        theme.span(Role::Dim, format!("{}{}  after", pad("guard call", CALLER_CELLS), pad("gets now", cells)));
    let rows = shifts.iter().map(|shift| {
        let before = format!("{}{:cells$}", pad(shift.before.caller.label(), CALLER_CELLS), shift.before);
        let after = match shift.is_change() {
            true => theme.span(effect_role(shift.after.effect), format!("→ {}", shift.after)),
            false => theme.span(Role::Dim, "  the same"),
        };
        Line::from(vec![theme.span(Role::Text, before), after])
    });
    std::iter::once(heading.into()).chain(rows).collect()
}

fn caution(theme: &Theme, text: &str) -> Line<'static> {
    theme.span(Role::Warning, format!("! {text}")).into()
}

fn failure(theme: &Theme, error: &Error) -> Line<'static> {
    theme.span(Role::Bad, format!("✗ {}", error.sentence())).into()
}

fn writing_lines(
    theme: &Theme,
    proposal: &Proposal,
    steps: &[Step],
    outcome: Option<&Result<Receipt, Error>>,
) -> Vec<Line<'static>> {
    let step_line = |step: &Step| {
        let (role, mark) = match (Some(step) == steps.last(), outcome) {
            (true, Some(Err(_))) => (Role::Bad, "✗ "),
            (true, None) => (Role::Accent, "… "),
            _ => (Role::Good, "✓ "),
        };
        Line::from(vec![theme.span(role, mark), theme.span(Role::Text, step.label())])
    };
    let mut lines: Vec<_> = steps.iter().map(step_line).chain([Line::default()]).collect();
    let fact = |label, role, text: String| field(theme, label, 11, [theme.span(role, text)]);
    match outcome {
        None => {}
        Some(Err(error)) => lines.push(failure(theme, error)),
        Some(Ok(Receipt { stored, transaction, .. })) => {
            lines.push(fact("was", Role::Text, proposal.plan.current.saved().to_string()));
            lines.push(fact("read back", Role::Heading, stored.saved().to_string()));
            lines.push(fact("revision", Role::Text, format!("{} ✓ matches the plan", stored.revision().short())));
            lines.extend(transaction.iter().map(|id| fact("receipt", Role::Text, id.to_string())));
            lines.push(fact("cost", Role::Text, proposal.cost().into()));
            if proposal.approval.is_doubtful() {
                lines.push(fact("check", Role::Warning, proposal.approval.to_string()));
            }
        }
    }
    lines
}
