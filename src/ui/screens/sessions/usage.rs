//! A session's usage, alone or beside another's.

use std::sync::Arc;

use crate::model::Session;
use crate::model::Usage;
use crate::text;

use crate::ui::screens::explain::{Link, entries};
use crate::view::usage::NOT_A_SAVING;
use crate::view::{Field, Tone};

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
        let mut fields = Vec::new();
        for Self { session, usage } in [self].into_iter().chain(other) {
            if other.is_some() {
                fields.push(Field::new("session", [Tone::Heading.of(session.short_id())]));
            }
            fields.extend(usage.notes(CUTS_SHOWN));
        }
        fields.extend(other.map(|_| Field::new("", [Tone::Dim.of(NOT_A_SAVING)])));
        [self.figures(theme, other), entries(theme, LABELS, fields)].concat()
    }
}
