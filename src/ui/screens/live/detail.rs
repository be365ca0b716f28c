//! The pane under the feed: one event in full, with what it changed in the journal.

use std::path::Path;

use ratatui::text::Span;

use crate::live::{Event, Slot, Version, Versions};
use crate::text::{self, Size};
use crate::ui::screens::capture::Opening;
use crate::ui::screens::explain::{LABELS, Link, plain};
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Entry, field};
use crate::view::response::notes;

type Field = (&'static str, fn(&Version) -> Option<String>);

const FIELDS: [Field; 5] = [
    ("epoch", |version| Some(text::clip(version.context_epoch.as_ref()?, 9).into_owned())),
    ("directory", |version| version.cwd.clone()),
    ("unread", |version| version.pending.as_ref().map(slot_name)),
    ("baseline", |version| version.recovery.as_ref().map(capture_name)),
    ("read", |version| version.candidate.as_ref().map(capture_name)),
];

fn capture_name(slot: &Slot) -> String {
    Path::new(&slot.path).parent().and_then(Path::file_name).unwrap_or_default().display().to_string()
}

fn slot_name(slot: &Slot) -> String {
    let size = slot.total_bytes.map(|bytes| format!(" ({})", Size(bytes))).unwrap_or_default();
    format!("{}{size}", Path::new(&slot.path).file_name().unwrap_or_default().display())
}

/// Both versions as one document, for the Capture screen.
pub fn journal_opening(event: &Event) -> Option<Opening> {
    let document = serde_json::to_string(event.journal.as_ref()?).ok()?;
    Some(Opening::text(format!("session journal at {} · {}", text::clock(event.at), event.subject), document))
}

pub fn entries(theme: &Theme, event: &Event) -> Vec<Entry<Link>> {
    let mut entries = vec![plain(theme, "what", &event.text)];
    entries.extend(event.session_id.as_ref().map(|id| plain(theme, "session", id)));
    if let Some(row) = &event.response {
        let evidence = event.why.iter().flat_map(|why| why.evidence.first());
        entries.extend(evidence.map(|evidence| plain(theme, "why", &evidence.text)));
        entries.extend(notes(row).into_iter().map(|note| plain(theme, "note", note.text)));
    }
    let link = journal_opening(event).map(|opening| Link::File(Box::new(opening)));
    let changes = event.journal.iter().flat_map(|versions| changes(theme, versions));
    entries.extend(changes.map(|(label, spans)| (field(theme, label, LABELS, spans), link.clone())));
    entries
}

/// The journal's fields that differ, each as `before → after`.
fn changes(theme: &Theme, versions: &Versions) -> Vec<(&'static str, [Span<'static>; 3])> {
    let change = |(label, read): Field| {
        let [before, after] = [&versions.before, &versions.after].map(|version| version.as_ref().and_then(read));
        let shown = |value: &Option<String>, role| match value {
            Some(value) => theme.span(role, value),
            None => theme.span(Role::Dim, "none"),
        };
        let arrow = theme.span(Role::Dim, " → ");
        (before != after).then(|| (label, [shown(&before, Role::Removed), arrow, shown(&after, Role::Added)]))
    };
    FIELDS.into_iter().filter_map(change).collect()
}
