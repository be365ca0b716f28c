//! Evidence and fixes as lines to act on, for the Sessions and Doctor screens alike.

use super::capture::Opening;
use super::preference::Preference;
use super::window::Window;
use crate::diagnose::Fix;
use crate::hosts;
use crate::loopx::preference::Change;
use crate::model::Location;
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
    match hosts::record_at(&location.pointer) {
        Some(record) if is_transcript => {
            shell.go_with(move |window: &mut Window, shell| window.reveal(location.path, record, shell))
        }
        _ => shell.open(Opening::of_location(&location)),
    }
}

/// What can be copied of a fix, for a menu.
pub fn copies(fix: &Fix) -> Vec<(char, &'static str, String)> {
    let mut items = Vec::from_iter(fix.command().map(|command| ('f', "fix", command)));
    if let Some(block) = &fix.block_command {
        items[0].1 = "commands that settle the turn";
        // Enter takes the first, and blocking claims no progress.
        items.insert(0, ('b', "command that blocks its Todo", block.clone()));
    }
    items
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
