//! The words that changed inside a string, with a little of the text around them.

use std::time::Duration;

use similar::DiffTag;
use unicode_segmentation::UnicodeSegmentation;

use super::runs::{common_prefix, common_suffix};

/// Bytes of each side, from the first difference on, that are compared word by word.
const COMPARED: usize = 256 << 10;

const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Both,
    Old,
    New,
    /// Stands for text that is left out.
    Omitted,
    /// Stands between a whole old value and the new one.
    Arrow,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub side: Side,
    pub text: String,
}

impl Piece {
    pub fn new(side: Side, text: impl Into<String>) -> Self {
        Self { side, text: text.into() }
    }
}

/// `old` turning into `new`, with about `context` bytes of unchanged text on each side of a change.
pub fn word_changes(old: &str, new: &str, context: usize) -> Vec<Piece> {
    let prefix = common_prefix(old.as_bytes(), new.as_bytes());
    let suffix = common_suffix(&old.as_bytes()[prefix..], &new.as_bytes()[prefix..]);
    // The margin lets the words at both ends be whole, and is itself cut down to the context.
    let margin = 2 * context + 64;
    let (start, tail) = (old.floor_char_boundary(prefix.saturating_sub(margin)), suffix.saturating_sub(margin));
    let end = |text: &str| text.ceil_char_boundary((text.len() - tail).min(start + COMPARED));
    let (old_words, new_words) = (words(&old[start..end(old)]), words(&new[start..end(new)]));

    let mut hunks = Hunks { context, ..Hunks::default() };
    for operation in super::order::runs(&old_words, &new_words, PATIENCE) {
        let (old, new) = (old_words[operation.old_range()].concat(), new_words[operation.new_range()].concat());
        if operation.tag() == DiffTag::Equal { hunks.same = old } else { hunks.change(&old, &new) }
    }
    let is_cut = end(old) < old.len() || end(new) < new.len();
    hunks.finish(is_cut)
}

/// Words as Unicode sees them, except that ids such as `hb-0007` stay whole.
fn words(text: &str) -> Vec<&str> {
    let joins = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let (mut words, mut start) = (Vec::new(), 0);
    for (at, word) in text.split_word_bound_indices().skip(1) {
        if !(text[..at].ends_with(joins) && word.starts_with(joins)) {
            words.push(&text[std::mem::replace(&mut start, at)..at]);
        }
    }
    words.extend(Some(&text[start..]).filter(|last| !last.is_empty()));
    words
}

#[derive(Default)]
struct Hunks {
    context: usize,
    pieces: Vec<Piece>,
    /// The change in hand, and the unchanged text after it.
    old: String,
    new: String,
    same: String,
}

impl Hunks {
    fn is_open(&self) -> bool {
        !self.old.is_empty() || !self.new.is_empty()
    }

    fn change(&mut self, old: &str, new: &str) {
        let same = std::mem::take(&mut self.same);
        // A rewritten phrase reads better as one change than as its words with spaces between.
        if self.is_open() && same.chars().nth(2).is_none() {
            self.old.push_str(&same);
            self.new.push_str(&same);
        } else {
            self.close(&same, true);
        }
        self.old.push_str(old);
        self.new.push_str(new);
    }

    /// Emits the change in hand, then the ends of `same` that touch a change.
    fn close(&mut self, same: &str, precedes_change: bool) {
        let head = if self.is_open() { same.floor_char_boundary(self.context) } else { 0 };
        let tail = same.ceil_char_boundary(same.len().saturating_sub(if precedes_change { self.context } else { 0 }));
        self.pieces.push(Piece::new(Side::Old, std::mem::take(&mut self.old)));
        self.pieces.push(Piece::new(Side::New, std::mem::take(&mut self.new)));
        if tail > head + 8 {
            // Whole words, where there are spaces to tell them by.
            let head = &same[..same[..head].rfind(' ').filter(|&at| at > 0).unwrap_or(head)];
            let tail = same[tail..]
                .split_once(' ')
                .filter(|(_, rest)| !rest.is_empty())
                .map_or(&same[tail..], |(_, rest)| rest);
            self.pieces.extend([
                Piece::new(Side::Both, head),
                Piece::new(Side::Omitted, "…"),
                Piece::new(Side::Both, tail),
            ]);
        } else {
            self.pieces.push(Piece::new(Side::Both, same));
        }
    }

    fn finish(mut self, is_cut: bool) -> Vec<Piece> {
        let same = std::mem::take(&mut self.same);
        self.close(&same, false);
        self.pieces.retain(|piece| !piece.text.is_empty());
        if is_cut && self.pieces.last().is_none_or(|last| last.side != Side::Omitted) {
            self.pieces.push(Piece::new(Side::Omitted, "…"));
        }
        self.pieces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(old: &str, new: &str) -> String {
        let mark = |piece: Piece| match piece.side {
            Side::Old => format!("[{}]", piece.text),
            Side::New => format!("{{{}}}", piece.text),
            _ => piece.text,
        };
        word_changes(old, new, 6).into_iter().map(mark).collect()
    }

    #[test]
    fn only_the_changed_words_and_their_surroundings_are_kept() {
        let padding = "lorem ipsum ".repeat(50);
        let (old, new) = (format!("{padding}keep run-12 {padding}"), format!("{padding}keep run-13 {padding}"));
        assert_eq!(marked(&old, &new), "…keep [run-12]{run-13} lorem…");
        assert_eq!(marked("a red big car", "a blue small car"), "a [red big]{blue small} car");
        assert_eq!(marked("", "new"), "{new}");
    }

    #[test]
    fn text_without_spaces_changes_by_the_character() {
        assert_eq!(marked("必须保留", "必须删除"), "必须[保留]{删除}");
    }
}
