//! A session's usage, alone or beside another's.

use std::sync::Arc;

use crate::model::Usage;
use crate::model::{Location, Session};
use crate::text;

use crate::ui::screens::explain::Link;

use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Entry, field};

const LABELS: usize = 16;
const CUTS_SHOWN: usize = 40;

#[derive(Clone)]
pub(super) struct Measured {
    pub session: Arc<Session>,
    usage: Usage,
}

impl Measured {
    pub fn of(session: &Arc<Session>) -> Self {
        Self { usage: Usage::of(session), session: session.clone() }
    }

    /// The figures, with those of `other` in a second column.
    pub fn figures(&self, theme: &Theme, other: Option<&Self>) -> Vec<Entry<Link>> {
        let columns: Vec<_> = [self]
            .into_iter()
            .chain(other)
            .map(|measured| (measured.session.short_id(), measured.usage.rows()))
            .collect();
        let cells = columns.iter().flat_map(|(_, rows)| rows).map(|(_, value)| text::width(value)).max().unwrap_or(0);
        let heading = columns.iter().map(|(name, _)| theme.span(Role::Heading, format!("{name:>cells$}  ")));
        let heading = other.map(|_| field(theme, "", LABELS, heading));
        let rows = columns[0].1.iter().enumerate().map(|(number, (label, _))| {
            let gap = if other.is_some() { "  " } else { "" };
            field(
                theme,
                label,
                LABELS,
                columns.iter().map(|(_, rows)| theme.span(Role::Text, format!("{:>cells$}{gap}", rows[number].1))),
            )
        });
        heading.into_iter().chain(rows).map(|line| (line, None)).collect()
    }

    /// The figures, what they rest on, and each output that Codex cut.
    pub fn entries(&self, theme: &Theme, other: Option<&Self>) -> Vec<Entry<Link>> {
        let line = |label: &str, role, text: String| field(theme, label, LABELS, [theme.span(role, text)]);
        let mut entries = self.figures(theme, other);
        for Self { session, usage } in [self].into_iter().chain(other) {
            entries.push((
                line(&other.map_or("coverage".to_owned(), |_| session.short_id()), Role::Dim, usage.basis()),
                None,
            ));
            entries.extend(usage.gaps().into_iter().map(|gap| (line("", Role::Warning, format!("! {gap}")), None)));
        }
        entries.extend(other.map(|_| {
            (line("", Role::Dim, "They did different work, so a difference is not a saving.".to_owned()), None)
        }));
        for cut in self.usage.cuts.iter().rev().take(CUTS_SHOWN) {
            let pointer = [cut.record.to_string()].into_iter().collect();
            let link = self
                .usage
                .coverage
                .get(cut.rollout)
                .map(|rollout| Link::Evidence(Location { path: rollout.path.clone(), pointer }));
            let text = format!("{cut}{} →", cut.loss().map(|loss| format!(". {loss}")).unwrap_or_default());
            entries.push((line("cut", if cut.is_packet { Role::Warning } else { Role::Text }, text), link));
        }
        entries
    }
}
