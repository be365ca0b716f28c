//! The Doctor screen's rows, each as a line and as a page of detail.

use ratatui::text::Line;

use crate::diagnose::{Finding, Item, Subject};
use crate::text;
use crate::ui::screens::explain::{self, LABELS, Link, mark, plain};
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Entry, field, pad, spread};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Section {
    Machine,
    Standing,
    Sessions,
    Notes,
}

pub(super) enum Row {
    Section(Section, usize),
    Check(Item),
    /// With the number of sessions that it speaks for.
    Finding(Box<Finding>, usize),
}

/// Whose finding it is: `goal · agent`, with the number of sessions if there are several.
pub(super) fn owner(finding: &Finding, sessions: usize) -> String {
    let names = finding.goal_id.iter().chain(&finding.agent_id).map(ToString::to_string);
    let names: Vec<_> = names.chain((sessions > 1).then(|| text::counted(sessions, "session"))).collect();
    if names.is_empty() { "this machine".to_owned() } else { names.join(" · ") }
}

impl Section {
    fn about(self) -> (&'static str, &'static str) {
        match self {
            Self::Machine => ("This machine", "What every session needs before it can get deltas, in order."),
            Self::Standing => (
                "Standing problems",
                "Causes that will keep a session from getting deltas, ranked by the bytes sent in full.",
            ),
            Self::Sessions => ("Sessions", "How each session is doing, the most recently active first."),
            Self::Notes => ("Notes", "Causes that have healed, or that need nothing. A full response is often right."),
        }
    }
}

impl Row {
    pub fn line(&self, theme: &Theme, cells: usize) -> Line<'static> {
        let marked = |verdict| theme.span(mark(verdict).1, format!("{} ", mark(verdict).0));
        match self {
            Self::Section(Section::Standing, 0) => theme.span(Role::Good, "✓ No standing problems").into(),
            Self::Section(section, count) => {
                let count = Some(*count)
                    .filter(|_| *section != Section::Machine)
                    .map(|count| format!("  {}", text::grouped(count as u64)));
                vec![theme.span(Role::Heading, section.about().0), theme.span(Role::Dim, count.unwrap_or_default())]
                    .into()
            }
            Self::Check(item) => {
                let subject = if item.session.is_some() { String::new() } else { pad(item.subject.into(), 12) };
                vec![marked(item.verdict), theme.span(Role::Dim, subject), theme.span(Role::Text, &item.text)].into()
            }
            Self::Finding(finding, sessions) => {
                let title = theme.span(
                    if finding.is_standing() { mark(finding.severity.into()).1 } else { Role::Text },
                    &finding.title,
                );
                let left = vec![
                    marked(finding.severity.into()),
                    title,
                    theme.span(Role::Dim, format!("  {}", owner(finding, *sessions))),
                ];
                let toll = if cells >= 100 || finding.bytes_wasted == 0 {
                    finding.toll()
                } else {
                    text::Size(finding.bytes_wasted).to_string()
                };
                spread(left, theme.span(Role::Text, toll), cells)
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
                    .then(|| link("the Preference screen".to_owned(), Link::Preference));
                (item.subject.to_string(), [text(&item.text)].into_iter().chain(preference).chain(file).collect())
            }
            Self::Finding(finding, sessions) => {
                let how = [
                    explain::confidence(theme, finding.confidence),
                    theme.span(Role::Dim, format!(" · {} · {}", finding.severity, finding.code)),
                ];
                let mut entries =
                    vec![plain(theme, "cause", finding.meaning), (field(theme, "known", LABELS, how), None)];
                entries.extend((finding.responses > 0).then(|| plain(theme, "so far", finding.toll())));
                entries.extend(explain::grounds(theme, &finding.candidates, &finding.evidence, &finding.fix));
                (format!("{} · {}", finding.title, owner(finding, *sessions)), entries)
            }
        }
    }
}
