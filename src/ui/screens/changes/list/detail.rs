//! The selected row, spelled out.

use ratatui::text::Line;

use super::role;
use crate::json::Node;
use crate::json::diff::{ChangeKind, Side};
use crate::loopx::delta::news::{Entry, Group, News, Topic};
use crate::text::{self, counted};
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Painter, field};
use crate::view::verdict;

const LABEL: usize = 5;
/// The pane shows this many members of a value, or pieces of a text; the Capture screen has the rest.
const PARTS: usize = 60;
const PIECE_CELLS: usize = 600;

/// The pane's title and its lines.
pub(super) fn of(
    theme: &Theme,
    news: &News,
    group: &Group,
    entry: Option<&Entry>,
    cells: usize,
) -> (String, Vec<Line<'static>>) {
    let Some(entry) = entry else { return about_group(theme, news, group) };
    let line = |label, text: &str| field(theme, label, LABEL, [theme.span(Role::Key, text::clip(text, PIECE_CELLS))]);
    let sides = [(entry.old(), &news.old), (entry.new_place(), &news.new)];
    let mut lines = match sides.map(|(place, document)| place.map(|place| place.node(document))) {
        [None, Some(value)] | [Some(value), None] if value.has_children() => members(theme, value, cells),
        [_, Some(value)] if entry.kind == ChangeKind::Moved && value.has_children() => members(theme, value, cells),
        _ => [("old", Side::Old), ("new", Side::New)]
            .into_iter()
            .zip(sides)
            .filter(|(_, (place, _))| place.is_some())
            .map(|((label, side), _)| one_side(theme, news, entry, label, side))
            .collect(),
    };
    // The pane's edge has the pointer, as far as it fits.
    let pointer = entry.place.pointer.to_string();
    lines.extend((pointer.len() + 4 > cells).then(|| line("at", &pointer)));
    lines.extend(
        entry.old().filter(|old| old.pointer != entry.place.pointer).map(|old| line("was", &old.pointer.to_string())),
    );
    let row = match &entry.row {
        Some(row) if entry.kind == ChangeKind::Changed => format!(" in {row}"),
        _ => String::new(),
    };
    (format!("{} · {}{row}", entry.label(), entry.kind.name()), lines)
}

/// The text as one side has it, with its own words picked out.
fn one_side(theme: &Theme, news: &News, entry: &Entry, label: &str, side: Side) -> Line<'static> {
    let excerpt = news.excerpt(entry);
    let pieces = excerpt.iter().filter(|it| it.side == side || matches!(it.side, Side::Both | Side::Omitted));
    let spans = pieces.take(PARTS).map(|piece| theme.span(role(piece.side), text::clip(&piece.text, PIECE_CELLS)));
    field(theme, label, LABEL, spans)
}

fn members(theme: &Theme, value: Node<'_>, cells: usize) -> Vec<Line<'static>> {
    let painter = Painter { theme, query: None, is_whole: true };
    let mut lines = Vec::from_iter(value.children().take(PARTS).map(|child| {
        let room = if child.value.has_children() { cells / 2 } else { cells };
        Line::from([painter.key(child, cells / 2), painter.value(child.value, room)].concat())
    }));
    if let rest @ 1.. = value.count().saturating_sub(PARTS) {
        lines.push(theme.span(Role::Dim, format!("and {rest} more: Enter opens them")).into());
    }
    lines
}

fn about_group(theme: &Theme, news: &News, group: &Group) -> (String, Vec<Line<'static>>) {
    let title = counted(group.entries.len(), "change");
    if group.topic != Topic::Volatile {
        let place = theme.span(Role::Key, text::clip(&group.heading(), PIECE_CELLS));
        return (title, vec![field(theme, "in", LABEL, [place])]);
    }
    let sentences = [
        (news.groups.len() == 1).then_some("Nothing else differs."),
        Some("Turn ids, event ids, reading times and spent slots change every turn, with no change of meaning."),
        news.defers_material().then_some(verdict::DEFERRED),
        Some("Enter lists them."),
    ];
    (title, sentences.into_iter().flatten().map(|sentence| theme.span(Role::Text, sentence).into()).collect())
}
