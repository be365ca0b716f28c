//! Evidence and fixes as lines to act on, for the Sessions and Doctor screens alike.

use ratatui::text::Span;

use super::capture::Opening;
use super::preference::Preference;
use super::window::Window;
use crate::diagnose::Fix;
use crate::diagnose::{Cause, Confidence, Evidence};
use crate::hosts;
use crate::loopx::preference::Change;
use crate::model::{Location, Response};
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
    /// With a change to preview there.
    Preference(Option<Change>),
}

impl Link {
    pub fn follow(self, shell: &mut Shell) {
        match self {
            Self::File(opening) => shell.open(*opening),
            Self::Evidence(location) => show_evidence(location, shell),
            Self::Command(command) => shell.copy("the command", command),
            Self::Preference(change) => shell.go_with(|screen: &mut Preference, shell| screen.propose(change, shell)),
        }
    }
}

/// A record of a transcript is shown as the model held it. Anything else opens as a tree.
fn show_evidence(location: Location, shell: &mut Shell) {
    let is_transcript = shell.shared.model.as_ref().is_some_and(|model| model.session_at(&location.path).is_some());
    match hosts::record_at(&location.pointer).filter(|_| is_transcript) {
        Some(record) => shell.go_with(move |window: &mut Window, shell| window.reveal(location.path, record, shell)),
        None => shell.open(opening_at(&location)),
    }
}

/// A file of `response`, named for its turn and checked against the digest recorded for it.
pub fn opening_of(response: &Response, location: &Location) -> Opening {
    let files = [&response.recovery, &response.original, &response.sent, &response.decision].into_iter().flatten();
    let recorded = files.filter(|file| file.path == location.path).find_map(|file| file.sha256);
    let opening = match &response.call {
        Some(call) if call.has_whole_packet() && call.location() == *location => Opening::printed(call.clone()),
        _ => opening_at(location).recorded(recorded),
    };
    match &response.turn_instance_id {
        Some(turn) => opening.labelled(&**turn),
        None => opening,
    }
}

pub fn opening_at(location: &Location) -> Opening {
    Opening::file(&*location.path).at(location.pointer.clone())
}

/// The lines of a detail pane, with labels in a column `labels` wide. An arrow marks those that lead somewhere.
pub fn entries(theme: &Theme, labels: usize, fields: impl IntoIterator<Item = Field>) -> Vec<Entry<Link>> {
    let entry = |Field { label, cells, link }: Field| {
        let link = match link {
            // A directory has nothing to open.
            Some(view::Link::Evidence(location)) if location.path.extension().is_none() => None,
            Some(view::Link::Evidence(location)) => Some(Link::Evidence(location)),
            Some(view::Link::Command(command)) => Some(Link::Command(command)),
            Some(view::Link::Preference(change)) => Some(Link::Preference(Some(change))),
            None => None,
        };
        let leads_on = !matches!(link, None | Some(Link::Command(_)));
        let arrow = leads_on.then(|| theme.span(Role::Accent, " →"));
        (field(theme, &label, labels, cells.into_iter().map(|cell| theme.cell(cell)).chain(arrow)), link)
    };
    fields.into_iter().map(entry).collect()
}

pub fn plain(theme: &Theme, label: &str, text: impl AsRef<str>) -> Entry<Link> {
    (field(theme, label, LABELS, [theme.span(Role::Text, text)]), None)
}

/// A guess is never green.
pub fn confidence(theme: &Theme, confidence: Confidence) -> Span<'static> {
    let role = if confidence >= Confidence::Recorded { Role::Good } else { Role::Dim };
    theme.span(role, view::doctor::certainty(confidence))
}

/// What else it could be, the evidence, and the fix.
pub fn grounds(theme: &Theme, candidates: &[Cause], evidence: &[Evidence], fix: &Fix) -> Vec<Entry<Link>> {
    entries(theme, LABELS, view::doctor::grounds(candidates, evidence, fix))
}

/// The evidence that stands after the fix.
pub fn further_evidence(theme: &Theme, evidence: &[Evidence]) -> Vec<Entry<Link>> {
    entries(theme, LABELS, view::doctor::evidence("also", evidence))
}
