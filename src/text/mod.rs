//! Other people's text made safe to show, and the spellings shared by screens and commands.

mod name;

use std::borrow::Cow;
use std::fmt::{self, Write};

pub use name::Name;
pub(crate) use name::as_name;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Decodes a file's bytes, honouring a UTF-8 or UTF-16 byte order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Compiles a pattern of our own, which is known to be valid.
pub(crate) fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).unwrap_or_else(|error| unreachable!("{error}"))
}

/// Whether a terminal would act on `c`, or reorder or break text around it, rather than draw it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// `text` on one line, with control and direction characters spelled as escapes.
pub fn visible(text: &str) -> Cow<'_, str> {
    escape_where(text, is_unsafe)
}

/// Like [`visible`], but line feeds and tabs stay.
pub fn visible_lines(text: &str) -> Cow<'_, str> {
    escape_where(text, |c| is_unsafe(c) && c != '\n' && c != '\t')
}

fn escape_where(text: &str, escapes: impl Fn(char) -> bool) -> Cow<'_, str> {
    let is_printable_ascii = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_printable_ascii || !text.contains(&escapes) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            _ if !escapes(c) => shown.push(c),
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("\\t"),
            _ => drop(write!(shown, "\\u{:04x}", u32::from(c))),
        }
    }
    Cow::Owned(shown)
}

/// How many bytes a byte of text takes inside a JSON string.
pub(crate) fn escaped_length(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 8 | 12 => 2,
        ..b' ' => 6,
        _ => 1,
    }
}

/// Terminal cells that `text` takes.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(UnicodeWidthStr::width).sum() }
}

/// The longest start of `text` that fits in `cells`, never splitting a cluster.
pub fn fit(text: &str, cells: usize) -> &str {
    // No character takes more cells than bytes.
    if text.len() <= cells {
        return text;
    }
    let mut used = 0;
    for (at, cluster) in text.grapheme_indices(true) {
        used += cluster.width();
        if used > cells {
            return &text[..at];
        }
    }
    text
}

/// `text` cut to `cells`, ending in an ellipsis if anything was lost.
pub fn clip(text: &str, cells: usize) -> Cow<'_, str> {
    if fit(text, cells).len() == text.len() {
        Cow::Borrowed(text)
    } else if cells == 0 {
        Cow::Borrowed("")
    } else {
        Cow::Owned(with_ellipsis(fit(text, cells - 1)))
    }
}

/// A text that was shortened before may end in one already.
pub fn with_ellipsis(start: &str) -> String {
    format!("{}…", start.trim_end_matches('…'))
}

/// Like [`clip`], but keeps the end: the telling part of a path or pointer.
pub fn clip_start(text: &str, cells: usize) -> Cow<'_, str> {
    if text.len() <= cells {
        return text.into();
    }
    let (mut used, mut kept) = (0, text.len());
    for (at, cluster) in text.grapheme_indices(true).rev() {
        used += cluster.width();
        if used > cells {
            return if cells == 0 { "".into() } else { format!("…{}", &text[kept..]).into() };
        }
        if used < cells {
            kept = at;
        }
    }
    Cow::Borrowed(text)
}

/// How many bytes of `text` go on a row of `cells`, breaking after a space where there is one.
/// `cells_of` measures a cluster. The row is never empty unless `text` is.
pub fn row_length(text: &str, cells: usize, cells_of: impl Fn(&str) -> usize) -> usize {
    let (mut used, mut last_break) = (0, 0);
    for (at, cluster) in text.grapheme_indices(true) {
        let width = cells_of(cluster);
        used += width;
        if width == 2 {
            // Chinese and Japanese break between any two characters.
            last_break = at;
        }
        match cluster {
            " " if used > cells => return at + 1,
            " " => last_break = at + 1,
            _ if used > cells && at > 0 => return if last_break > 0 { last_break } else { at },
            _ => {}
        }
    }
    text.len()
}

/// `word` as one word of a POSIX shell command, quoted the way LoopX quotes its own.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    if !word.is_empty() && word.chars().all(is_bare) {
        Cow::Borrowed(word)
    } else {
        Cow::Owned(format!("'{}'", word.replace('\'', r#"'"'"'"#)))
    }
}

/// `words` as a POSIX shell command.
pub fn shell_command(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted: Vec<_> = words.into_iter().map(|word| shell_word(word.as_ref()).into_owned()).collect();
    quoted.join(" ")
}

/// A number with thousands separated: `1,204`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (at, digit) in digits.char_indices() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 capture`, `1,204 captures`, `2 matches`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") || noun.ends_with('s') || noun.ends_with('x') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(count as u64))
}

/// A number of bytes, shown in powers of 1,000: `51.5 KB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl Size {
    /// For limits, which are round in powers of 1,024: `2 MiB`.
    pub fn binary(self) -> String {
        [(30, "GiB"), (20, "MiB"), (10, "KiB")]
            .into_iter()
            .find(|(shift, _)| self.0 > 0 && self.0.is_multiple_of(1 << shift))
            .map_or_else(|| self.to_string(), |(shift, unit)| format!("{} {unit}", self.0 >> shift))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 1000 {
            return f.pad(&format!("{} B", self.0));
        }
        let mut amount = self.0 as f64 / 1000.0;
        let mut units = ["KB", "MB", "GB", "TB", "PB", "EB"].as_slice();
        while amount >= 999.5 {
            amount /= 1000.0;
            units = &units[1..];
        }
        f.pad(&format!("{amount:.*} {}", usize::from(amount < 99.95), units[0]))
    }
}

/// A bar `cells` wide, filled to `part` of `whole` in half cells. Anything above zero shows.
///
/// It is a line, since blocks on neighbouring rows would merge into a slab.
pub fn bar(part: u64, whole: u64, cells: usize) -> String {
    let halves = (part.min(whole) as f64 / whole.max(1) as f64 * 2.0 * cells as f64).round() as usize;
    let halves = halves.max(usize::from(part > 0));
    let filled = "━".repeat(halves / 2) + &"╸".repeat(halves % 2);
    format!("{filled:cells$.cells$}")
}

/// Row `level`, counted from the bottom, of a column that is `eighths` of a row high.
pub fn column_piece(eighths: usize, level: usize) -> &'static str {
    [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][eighths.saturating_sub(8 * level).min(8)]
}

/// How long ago, in its largest unit: `40s`, `2m`, `3h`, `5d`.
pub fn age(then: jiff::Timestamp, now: jiff::Timestamp) -> String {
    match (now.as_second() - then.as_second()).max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The local time of day: `09:30:41`.
pub fn clock(at: jiff::Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%H:%M:%S").to_string()
}

/// The local day and time, without the year: `Jan 02 09:30`.
pub fn day_and_minute(at: jiff::Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%b %d %H:%M").to_string()
}

pub fn is_same_day(a: jiff::Timestamp, b: jiff::Timestamp) -> bool {
    let zone = jiff::tz::TimeZone::system();
    zone.to_datetime(a).date() == zone.to_datetime(b).date()
}

/// The local date and time: `2027-01-02 09:30:41`.
pub fn date_time(at: jiff::Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_direction_characters_are_spelled_out() {
        assert_eq!(visible("a\x1b[2J\u{9b}\u{202e}\n宽"), "a\\u001b[2J\\u009b\\u202e\\n宽");
        assert_eq!(visible_lines("a\tb\r\n"), "a\tb\\r\n");
    }

    #[test]
    fn clipping_counts_cells_and_keeps_clusters() {
        assert_eq!(clip("宽字符", 6), "宽字符");
        assert_eq!(clip("宽字符", 5), "宽字…");
        assert_eq!(clip("宽字符", 4), "宽…");
        assert_eq!(clip("\"ab…\", 1", 5), "\"ab…");
        assert_eq!(clip("a👩‍🔬bc", 4), "a👩‍🔬…");
        assert_eq!(clip("abc", 0), "");
        assert_eq!(clip_start("/a/宽字", 4), "…字");
        assert_eq!(clip_start("/a/b", 4), "/a/b");
    }

    #[test]
    fn sizes_keep_three_digits() {
        let shown = [0, 999, 1000, 51_493, 99_950, 999_499, 999_500, u64::MAX].map(|bytes| Size(bytes).to_string());
        assert_eq!(shown, ["0 B", "999 B", "1.0 KB", "51.5 KB", "100 KB", "999 KB", "1.0 MB", "18.4 EB"]);
        assert_eq!(Size(2 << 20).binary(), "2 MiB");
    }

    #[test]
    fn commands_split_back_into_their_words() {
        let words = ["cat", "it's a $(file)", "", "/a/b-c"];
        assert_eq!(shlex::split(&shell_command(words)).unwrap(), words);
    }

    #[test]
    fn bars_fill_by_eighths_and_never_hide_a_part() {
        assert_eq!([bar(1, 4, 10), bar(1, 9999, 2), bar(0, 0, 1)], ["━━╸       ", "╸ ", " "]);
    }

    #[test]
    fn counts_are_grouped_and_plural() {
        assert_eq!([counted(1, "row"), counted(1204, "match")], ["1 row", "1,204 matches"]);
    }
}
