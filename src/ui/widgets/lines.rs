//! Fitting styled lines to a width, counted in cells.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::text;
use crate::ui::theme::{Role, Theme};

/// `text` made visible, then cut or padded to exactly `cells`.
pub fn pad(text: &str, cells: usize) -> String {
    let visible = text::visible(text);
    let clipped = text::clip(&visible, cells);
    format!("{clipped}{}", " ".repeat(cells.saturating_sub(text::width(&clipped))))
}

/// A dim `label` in a column `cells` wide, then `value`. Wrapped, the value keeps to its column.
pub fn field(
    theme: &Theme,
    label: &str,
    cells: usize,
    value: impl IntoIterator<Item = Span<'static>>,
) -> Line<'static> {
    std::iter::once(theme.span(Role::Dim, pad(label, cells.saturating_sub(2)) + "  ")).chain(value).collect()
}

/// `line` cut to `cells`, ending in an ellipsis if anything was lost.
pub fn clip_line(mut line: Line<'static>, cells: usize) -> Line<'static> {
    if line.spans.iter().map(|span| text::width(&span.content)).sum::<usize>() <= cells {
        return line;
    }
    if cells == 0 {
        line.spans.clear();
    }
    let mut room = cells.saturating_sub(1);
    let mut kept = Vec::new();
    for span in line.spans.drain(..) {
        let fitting = text::fit(&span.content, room);
        if fitting.len() < span.content.len() {
            if !fitting.is_empty() || !kept.last().is_some_and(|last: &Span<'_>| last.content.ends_with('…')) {
                kept.push(Span::styled(text::with_ellipsis(fitting), span.style));
            }
            break;
        }
        room -= text::width(fitting);
        kept.push(span);
    }
    Line { spans: kept, ..line }
}

/// `left`, then `right` at the far end of `cells`. The left gives way.
pub fn spread(left: impl Into<Line<'static>>, right: impl Into<Line<'static>>, cells: usize) -> Line<'static> {
    let right = right.into();
    let mut line = clip_line(left.into(), cells.saturating_sub(right.width() + usize::from(right.width() > 0)));
    line.spans.push(" ".repeat(cells.saturating_sub(line.width() + right.width())).into());
    line.spans.extend(right.spans);
    line
}

/// `text` in `style`, with each of the ordered `marks` in `marked` on top.
pub fn highlighted(
    text: &str,
    style: Style,
    marks: impl IntoIterator<Item = Range<usize>>,
    marked: Style,
) -> Vec<Span<'static>> {
    let span = |range: Range<usize>, style| Span::styled(text::visible(&text[range]).into_owned(), style);
    let (mut spans, mut at) = (Vec::new(), 0);
    for mark in marks {
        spans.extend([span(at..mark.start, style), span(mark.clone(), style.patch(marked))]);
        at = mark.end;
    }
    spans.push(span(at..text.len(), style));
    spans
}

/// Wraps at spaces. Later rows hang under the text that follows a leading [`field`] label or indent.
pub fn wrap_line(line: Line<'static>, cells: usize) -> Vec<Line<'static>> {
    if line.width() <= cells {
        return vec![line];
    }
    let whole: String = line.spans.iter().map(|span| span.content.as_ref()).collect();
    let hang = match line.spans.as_slice() {
        [label, _, ..] if label.content.ends_with("  ") => label.width(),
        _ => whole.len() - whole.trim_start_matches(' ').len(),
    };
    let hang = if hang * 2 > cells { 0 } else { hang };
    let (mut rows, mut start) = (Vec::new(), 0);
    while start < whole.len() {
        // The label is kept with the start of its value, even if that has to break inside a word.
        let label = if start == 0 { text::fit(&whole, hang).len() } else { 0 };
        let end = start + label + text::row_length(&whole[start + label..], cells - hang, text::width);
        let mut row = Line::from(" ".repeat(if start == 0 { 0 } else { hang })).style(line.style);
        let (mut at, shown_end) = (0, start + whole[start..end].trim_end_matches(' ').len());
        for span in &line.spans {
            let part = start.max(at)..shown_end.min(at + span.content.len());
            at += span.content.len();
            if !part.is_empty() {
                row.push_span(Span::styled(whole[part].to_owned(), span.style));
            }
        }
        rows.push(row);
        start = end;
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(spans: &[&'static str], cells: usize) -> Vec<String> {
        wrap_line(spans.iter().copied().collect(), cells).iter().map(Line::to_string).collect()
    }

    #[test]
    fn wrapping_breaks_at_spaces_and_hangs_under_a_label() {
        assert_eq!(wrapped(&["one two three"], 7), ["one two", "three"]);
        assert_eq!(wrapped(&["fix  ", "trust the hooks"], 14), ["fix  trust the", "     hooks"]);
        assert_eq!(wrapped(&["at  ", "/a/long/path"], 10), ["at  /a/lon", "    g/path"]);
        assert_eq!(wrapped(&["a 宽字符宽"], 5), ["a 宽", "字符", "宽"]);
        assert_eq!(wrapped(&["宽字"], 0), ["宽", "字"]);
    }

    #[test]
    fn a_line_that_is_cut_after_an_ellipsis_gets_no_second_one() {
        for spans in [vec!["ab…cde"], vec!["ab…", "cde"]] {
            assert_eq!(clip_line(Line::from_iter(spans), 4).to_string(), "ab…");
        }
    }

    #[test]
    fn spreading_keeps_the_right_side_whole() {
        assert_eq!(spread("宽字符宽字符", "12 B", 11).to_string(), "宽字…  12 B");
    }
}
