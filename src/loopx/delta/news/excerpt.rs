//! One change in a line or so.

use std::borrow::Cow;

use super::{Entry, ID_KEYS, News};
use crate::json::diff::{ChangeKind, Piece, Side, word_changes};
use crate::json::{Node, Str};
use crate::text;

/// The members that say what a row is about, the most telling first.
const TEXT_KEYS: [&str; 3] = ["description", "text", "title"];

/// Strings up to this length are shown whole, old and new. Longer ones show the words that changed.
const SHORT_STRING: usize = 40;
/// Bytes of unchanged text shown on each side of changed words.
const CONTEXT: usize = 32;
/// Bytes shown of a value that came or went.
const PREVIEW: usize = 600;

impl News {
    pub fn excerpt<'e>(&self, entry: &'e Entry) -> Cow<'e, [Piece]> {
        match &entry.excerpt {
            Some(kept) => kept.get_or_init(|| self.work_out_excerpt(entry)).into(),
            None => self.work_out_excerpt(entry).into(),
        }
    }

    fn work_out_excerpt(&self, entry: &Entry) -> Vec<Piece> {
        let old = entry.old().map(|place| place.node(&self.old));
        let new = entry.new_place().map(|place| place.node(&self.new));
        match (old, new, &entry.was) {
            (_, Some(new), Some(was)) if entry.kind == ChangeKind::Moved => {
                let from = was.pointer.token().unwrap_or_default();
                vec![Piece::new(Side::Both, ["from position ", &from, ": ", &preview(new)].concat())]
            }
            (Some(old), Some(new), _) => changed(old, new),
            (Some(old), None, _) => vec![Piece::new(Side::Old, preview(old))],
            (None, new, _) => Vec::from_iter(new.map(|new| Piece::new(Side::New, preview(new)))),
        }
    }

    /// The excerpt with each piece cut to `cells`, and changed words marked as `git diff --word-diff`
    /// marks them, so that no colour is needed.
    pub fn marked<'e>(&self, entry: &'e Entry, cells: usize) -> impl Iterator<Item = Piece> + use<'e> {
        let excerpt = self.excerpt(entry);
        let is_whole = entry.kind != ChangeKind::Changed || excerpt.get(1).is_some_and(|it| it.side == Side::Arrow);
        (0..excerpt.len()).map(move |at| {
            let Piece { side, text } = &excerpt[at];
            let is_lead_in = !is_whole && *side == Side::Both && (at == 0 || excerpt[at - 1].side == Side::Omitted);
            let text = if is_lead_in { text::clip_start(text, cells) } else { text::clip(text, cells) };
            match side {
                Side::Old if !is_whole => Piece::new(*side, format!("[-{text}-]")),
                Side::New if !is_whole => Piece::new(*side, format!("{{+{text}+}}")),
                _ => Piece::new(*side, text),
            }
        })
    }

    /// Works out the excerpts that would be slow, so that any [`excerpt`](Self::excerpt) is then quick.
    pub fn prepare_excerpts(&self, is_cancelled: impl Fn() -> bool) {
        let large = self.groups.iter().flat_map(|group| &group.entries).filter(|entry| entry.excerpt.is_some());
        for entry in large.take_while(|_| !is_cancelled()) {
            self.excerpt(entry);
        }
    }
}

fn changed(old: Node<'_>, new: Node<'_>) -> Vec<Piece> {
    match old.string().zip(new.string()) {
        Some((old, new)) if old.len().max(new.len()) > SHORT_STRING => word_changes(&old, &new, CONTEXT),
        _ => vec![
            Piece::new(Side::Old, preview(old)),
            Piece::new(Side::Arrow, " → "),
            Piece::new(Side::New, preview(new)),
        ],
    }
}

/// The start of a value on one line. A row with a text of its own is known by that.
fn preview(node: Node<'_>) -> String {
    let text = own_text(node);
    if let Some(string) = node.as_str().or(text) {
        let (start, rest) = string.split_near(PREVIEW);
        let quote = if text.is_some() { "" } else { "\"" };
        return format!("{quote}{}{}{quote}", start.decode(), if rest.raw().is_empty() { "" } else { "…" });
    }
    let start = String::from_utf8_lossy(&node.raw()[..node.size().min(PREVIEW)]);
    let line = Vec::from_iter(start.trim_end_matches('\u{fffd}').lines().map(str::trim)).join(" ");
    if node.size() > PREVIEW { line + "…" } else { line }
}

fn own_text(row: Node<'_>) -> Option<Str<'_>> {
    let (mut has_id, mut texts) = (false, [None; TEXT_KEYS.len()]);
    for (key, value) in row.members() {
        has_id |= ID_KEYS.iter().any(|id_key| key.is(id_key));
        if let Some(rank) = TEXT_KEYS.iter().position(|text_key| key.is(text_key)) {
            texts[rank] = value.as_str();
        }
    }
    if has_id { texts.into_iter().flatten().next() } else { None }
}
