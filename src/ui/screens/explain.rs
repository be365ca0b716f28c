//! Evidence and fixes as lines to act on, for the Sessions and Doctor screens alike.

use itertools::Itertools;
use ratatui::text::Span;

use super::capture::Opening;
use crate::diagnose::{Cause, Confidence, Evidence};
use crate::diagnose::{Fix, Verdict};
use crate::model::Location;
use crate::ui::screen::Tab;
use crate::ui::shell::Shell;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Entry, field};
use crate::view::{self, Field};

/// The width of the column of labels.
pub const LABELS: usize = 10;

/// Where Enter leads from a line of a detail pane.
#[derive(Clone, Debug)]
pub enum Link {
    File(Box<Opening>),
    Evidence(Location),
    Command(String),
    Preference,
}

impl Link {
    pub fn follow(self, shell: &mut Shell) {
        match self {
            Self::File(opening) => shell.open(*opening),
            Self::Evidence(location) => shell.open(opening_at(&location)),
            Self::Command(command) => shell.copy("the command", command),
            Self::Preference => shell.go(Tab::Preference),
        }
    }
}

pub fn opening_at(location: &Location) -> Opening {
    Opening::file(&*location.path).at(location.pointer.clone())
}

/// The mark and the colour of a verdict.
pub fn mark(verdict: Verdict) -> (&'static str, Role) {
    match verdict {
        Verdict::Good => ("✓", Role::Good),
        Verdict::Note => ("·", Role::Dim),
        Verdict::Warning => ("!", Role::Warning),
        Verdict::Bad => ("✗", Role::Bad),
    }
}

/// The lines of a detail pane, with labels in a column `labels` wide. An arrow marks those that lead somewhere.
pub fn entries(theme: &Theme, labels: usize, fields: impl IntoIterator<Item = Field>) -> Vec<Entry<Link>> {
    let entry = |Field { label, cells, link }: Field| {
        let arrow = link.as_ref().map(|_| theme.span(Role::Accent, " →"));
        let line = field(theme, &label, labels, cells.into_iter().map(|cell| theme.cell(cell)).chain(arrow));
        (line, link.map(|view::Link::Evidence(location)| Link::Evidence(location)))
    };
    fields.into_iter().map(entry).collect()
}

pub fn plain(theme: &Theme, label: &str, text: impl AsRef<str>) -> Entry<Link> {
    (field(theme, label, LABELS, [theme.span(Role::Text, text)]), None)
}

/// A guess is never green.
pub fn confidence(theme: &Theme, confidence: Confidence) -> Span<'static> {
    theme.span(if confidence >= Confidence::Recorded { Role::Good } else { Role::Dim }, confidence.to_string())
}

/// What else it could be, the evidence, and the fix.
pub fn grounds(theme: &Theme, candidates: &[Cause], evidence: &[Evidence], fix: &Fix) -> Vec<Entry<Link>> {
    let others = candidates.iter().map(|cause| cause.about().label).join(", ");
    let mut entries = Vec::from_iter((!others.is_empty()).then(|| plain(theme, "may be", others)));
    entries.extend(self::evidence(theme, evidence));
    entries.push(plain(theme, "fix", &fix.advice));
    let action = |text: &str, link| (field(theme, "", LABELS, [theme.span(Role::Accent, text)]), Some(link));
    entries.extend(fix.preference.is_some().then(|| action("→ change it on the Preference screen", Link::Preference)));
    entries.extend(fix.commands.iter().map(|command| action(&format!("$ {command}"), Link::Command(command.clone()))));
    entries
}

pub fn evidence(theme: &Theme, evidence: &[Evidence]) -> Vec<Entry<Link>> {
    let mut entries = Vec::new();
    for (number, Evidence { text, location }) in evidence.iter().enumerate() {
        let file = location.as_ref().filter(|location| location.path.extension().is_some());
        let spans = [theme.span(Role::Text, text), theme.span(Role::Accent, if file.is_some() { " →" } else { "" })];
        entries.push((
            field(theme, if number == 0 { "evidence" } else { "" }, LABELS, spans),
            file.cloned().map(Link::Evidence),
        ));
    }
    entries
}
