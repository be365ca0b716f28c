//! The Doctor screen's rows, each as a line and as a page of detail.

use ratatui::text::Line;

use crate::diagnose::{Finding, Item, Subject};
use crate::text;
use crate::ui::screens::explain::{self, LABELS, Link};
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Entry, pad, spread};
use crate::view::doctor::{self, owner};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Section {
    Machine,
    Standing,
    Accepted,
    Sessions,
    Notes,
}

#[derive(Clone)]
pub(super) enum Row {
    Section(Section, usize),
    Check(Item),
    /// With the number of sessions that it speaks for.
    Finding(Box<Finding>, usize),
}

impl Section {
    pub fn of(finding: &Finding) -> Self {
        if finding.is_standing() {
            Self::Standing
        } else if finding.is_accepted {
            Self::Accepted
        } else {
            Self::Notes
        }
    }

    fn about(self) -> (&'static str, &'static str) {
        match self {
            Self::Machine => ("This machine", "What every session needs before it can get deltas, in order."),
            Self::Standing => (
                "Problems",
                "These keep an agent from working, from seeing its packet, or from getting deltas. The worst is first.",
            ),
            Self::Accepted => ("Accepted", "You have said that these are intended, so they raise no alarm."),
            Self::Sessions => ("Sessions", "How each session is doing, those in trouble first. Enter unfolds them."),
            Self::Notes => ("Notes", "Causes that have healed, or that need nothing. A full response is often right."),
        }
    }
}

impl Row {
    pub fn line(&self, theme: &Theme, cells: usize) -> Line<'static> {
        match self {
            Self::Section(Section::Standing, 0) => theme.span(Role::Good, "✓ No standing problems").into(),
            Self::Section(section @ Section::Machine, _) => theme.span(Role::Heading, section.about().0).into(),
            Self::Section(section, count) => {
                let count = theme.span(Role::Dim, format!("  {}", text::grouped(*count as u64)));
                vec![theme.span(Role::Heading, section.about().0), count].into()
            }
            Self::Check(item) => {
                let subject = if item.session.is_some() { String::new() } else { pad(item.subject.into(), 12) };
                vec![
                    theme.cell(doctor::mark(item.verdict)),
                    theme.span(Role::Dim, format!(" {subject}")),
                    theme.span(Role::Text, &item.text),
                ]
                .into()
            }
            Self::Finding(finding, sessions) => {
                let left: Vec<_> =
                    doctor::heading(finding, *sessions).into_iter().map(|cell| theme.cell(cell)).collect();
                let cost = if cells >= 100 || finding.bytes_wasted == 0 {
                    finding.cost()
                } else {
                    text::Size(finding.bytes_wasted).to_string()
                };
                spread(left, theme.span(Role::Text, cost), cells)
            }
        }
    }

    pub fn detail(&self, theme: &Theme) -> (String, Vec<Entry<Link>>) {
        let text = |text: &str| (theme.span(Role::Text, text).into(), None);
        match self {
            Self::Section(Section::Standing, 0) => {
                ("Healthy".to_owned(), vec![text("Nothing that ctxscope can see needs a hand.")])
            }
            Self::Section(section, _) => (section.about().0.to_owned(), vec![text(section.about().1)]),
            Self::Check(item) => {
                let link = |text: String, link| (theme.span(Role::Accent, format!("→ {text}")).into(), Some(link));
                let file = item
                    .location
                    .clone()
                    .map(|location| link(location.path.display().to_string(), Link::Evidence(location)));
                let preference = (item.subject == Subject::Preference)
                    .then(|| link("the Preference screen".to_owned(), Link::Preference(None)));
                (item.subject.to_string(), [text(&item.text)].into_iter().chain(preference).chain(file).collect())
            }
            Self::Finding(finding, sessions) => {
                let entries = explain::entries(theme, LABELS, doctor::fields(finding));
                (format!("{} · {}", doctor::title(finding), owner(finding, *sessions)), entries)
            }
        }
    }
}
