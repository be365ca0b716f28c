//! What a tool's result says: the text that was printed, and how Claude Code cut it.

use std::cell::LazyCell;
use std::ops::Range;

use super::record::{Field, Record};
use crate::hosts::{Cut, CutForm, CutKind, FullerCopy, Part, decode_cut_string};
use crate::json::Pointer;

/// The record of a result that was cut holds one of these.
pub const CUT_NEEDLES: [&str; 4] = [PREVIEW_START, "exceeds maximum allowed", "s truncated]", "truncatedByTokenCap"];

const PREVIEW_START: &str = "<persisted-output>";
const PREVIEW_END: &str = "</persisted-output>";
/// An MCP tool that returns text has it wrapped in this object.
const MCP_WRAPPER: &str = "{\"result\":\"";

/// A failed command keeps this many characters at each end, counting its `Exit code` line.
const FAILURE_END: usize = 5_000;
/// Before that it is held to 30,000 bytes without a word. The marker counts characters, hence the margin.
const FAILURE_NEAR_CEILING: usize = 29_000;

pub fn output_pointer(record: Pointer, part: Option<usize>) -> Pointer {
    record.join("message").join("content").join(&part.unwrap_or(0).to_string()).join("content")
}

/// How a result was cut.
pub struct Found<'a> {
    form: CutForm,
    /// The part of the result that the tool printed, and the marker inside that.
    printed: Range<usize>,
    marker: Option<Range<usize>>,
    /// What the marker says is missing.
    missing: usize,
    pub saved_at: Option<&'a str>,
}

impl<'a> Found<'a> {
    pub fn in_result(text: &'a str, is_error: bool, record: &Record<'_>) -> Option<(Self, Cut)> {
        let found = Self::find(text, is_error, record)?;
        let cut = found.cut(text, record);
        Some((found, cut))
    }

    /// Markers count only where the host puts them, since an output may quote one.
    fn find(text: &'a str, is_error: bool, record: &Record<'_>) -> Option<Self> {
        if let Some(found) = Self::preview(text).or_else(|| Self::withheld(text)) {
            return Some(found);
        }
        if is_error && text.starts_with("File content (") && text.contains(") exceeds maximum allowed ") {
            return Some(Self::new(CutForm::ReadRefused, 0..0));
        }
        if record.host_result.get("file").get("truncatedByTokenCap").is_true() {
            return Some(Self::new(CutForm::ReadPartial, 0..text.len()));
        }
        let printed = exit_line(text, is_error).map_or(0, |(_, length)| length)..text.len();
        let (form, (marker, missing)) = if printed.start > 0 {
            (CutForm::FailedCommandCut, markers(text, "characters").find(|(it, _)| it.start >= FAILURE_END - 2)?)
        } else {
            // Standard error may follow the cut output.
            let end = LazyCell::new(|| record.host_result.get("stdout").text().map_or(text.len(), |it| it.len()));
            (CutForm::TailCut, markers(text, "lines").find(|(it, _)| it.end >= text.len().min(*end))?)
        };
        Some(Self { marker: Some(marker), missing, ..Self::new(form, printed) })
    }

    fn new(form: CutForm, printed: Range<usize>) -> Self {
        Self { form, printed, marker: None, missing: 0, saved_at: None }
    }

    pub fn preview(text: &'a str) -> Option<Self> {
        let (notice, rest) = text.strip_prefix(PREVIEW_START)?.trim_start().split_once('\n')?;
        let (_, path) = notice.split_once("saved to: ")?;
        let (_, shown) = rest.split_once("):\n")?;
        let start = text.len() - shown.len();
        let shown = &shown[..shown.rfind(PREVIEW_END)?];
        let length = shown.strip_suffix("\n...\n").unwrap_or(shown).len();
        Some(Self { saved_at: Some(path), ..Self::new(CutForm::SavedWithPreview, start..start + length) })
    }

    fn withheld(text: &'a str) -> Option<Self> {
        let notice = text.strip_prefix("Error: result (")?.lines().next()?;
        let (_, path) = notice.split_once("exceeds maximum allowed tokens. Output has been saved to ")?;
        Some(Self { saved_at: Some(path.trim_end_matches('.')), ..Self::new(CutForm::SavedNoPreview, 0..0) })
    }

    /// `text` is the result that it was found in.
    pub fn cut(&self, text: &str, record: &Record<'_>) -> Cut {
        let original_bytes = match self.form {
            CutForm::SavedWithPreview | CutForm::SavedNoPreview => saved_bytes(record, text),
            CutForm::FailedCommandCut => Some(self.least_printed() as u64),
            CutForm::ReadRefused => record.file_refusal.get("bytes").number(),
            CutForm::ReadPartial | CutForm::TailCut | CutForm::MiddleCut => None,
        };
        Cut {
            kind: CutKind::Visible,
            form: self.form,
            original_bytes,
            is_lower_bound: self.form == CutForm::FailedCommandCut,
            received_bytes: text.len() as u64,
            is_limit_assumed: false,
        }
    }

    fn least_printed(&self) -> usize {
        (self.printed.len() - self.marker.as_ref().map_or(0, Range::len)).saturating_add(self.missing)
    }
}

/// Each `... [N UNIT truncated] ...` with the blank lines around it, and its N.
fn markers<'a>(text: &'a str, unit: &'a str) -> impl Iterator<Item = (Range<usize>, usize)> + 'a {
    const OPENING: &str = "\n\n... [";
    memchr::memmem::find_iter(text.as_bytes(), OPENING).filter_map(move |start| {
        let (count, rest) = text[start + OPENING.len()..].split_once(' ')?;
        let rest = rest.strip_prefix(unit)?.strip_prefix(" truncated] ...")?;
        let rest = rest.strip_prefix("\n\n").unwrap_or(rest);
        Some((start..text.len() - rest.len(), count.parse().ok()?))
    })
}

/// The size of an output that was saved aside, if the record holds it.
fn saved_bytes(record: &Record<'_>, result: &str) -> Option<u64> {
    let copy = record.attachment.get("stdout").text().or_else(|| record.host_result.text());
    let copied = copy.map(|copy| copy.len()).filter(|length| *length > result.len());
    let structured = || Some(record.mcp_meta.get("structuredContent").0?.size());
    record.host_result.get("persistedOutputSize").number().or_else(|| Some(copied.or_else(structured)? as u64))
}

/// The code on the line that leads a failed command's result, and that line's length.
fn exit_line(text: &str, is_error: bool) -> Option<(i64, usize)> {
    if !is_error || !text.starts_with("Exit code ") {
        return None;
    }
    let line = text.split_inclusive('\n').next()?;
    Some((line["Exit code ".len()..].trim().parse().ok()?, line.len()))
}

/// What the tool printed, as far as the result `text` shows it.
pub fn part(text: &str, is_error: bool, found: Option<&(Found<'_>, Cut)>, record: &Record<'_>) -> Part {
    let exit = exit_line(text, is_error);
    let printed = found.map_or(exit.map_or(0, |(_, length)| length)..text.len(), |(found, _)| found.printed.clone());
    let mut part = Part { exit_code: exit.map(|(code, _)| code), ..Part::default() };
    let Some((found, cut)) = found else {
        part.text = unwrapped(&text[printed]);
        part.wrapping_bytes = text.len().saturating_sub(part.text.len()) as u64;
        return part;
    };
    part.cut = Some(*cut);
    if let Some(marker) = &found.marker {
        part.gap = marker.start - printed.start..marker.end - printed.start;
        part.text = text[printed].to_owned();
        if found.least_printed() >= FAILURE_NEAR_CEILING {
            // What follows the marker is not the output's end.
            part.copy = Some(FullerCopy { text: part.text[..part.gap.start].to_owned(), is_whole: false });
        }
    } else {
        part.text = unwrapped(&text[printed]);
        part.gap = part.text.len()..part.text.len();
        part.copy = host_copy(record);
    }
    part
}

fn host_copy(record: &Record<'_>) -> Option<FullerCopy> {
    let copy = |field: Field<'_>, is_whole| Some(FullerCopy { text: field.text()?.into_owned(), is_whole });
    copy(record.mcp_meta.get("structuredContent").get("result"), true)
        .or_else(|| copy(record.host_result.get("stdout"), false))
}

/// The text inside an MCP tool's wrapper, which may stop anywhere. Any other text comes back as it is.
pub fn unwrapped(text: &str) -> String {
    text.strip_prefix(MCP_WRAPPER).and_then(decode_cut_string).unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapper_that_stops_anywhere_gives_the_start_of_its_text() {
        let (wrapped, inner) = (r#"{"result":"{\"a\": \"宽\ud83d\ude00\\\"}"}"#, "{\"a\": \"宽😀\\\"}");
        assert_eq!(unwrapped(wrapped), inner);
        for end in (MCP_WRAPPER.len()..wrapped.len()).filter(|end| wrapped.is_char_boundary(*end)) {
            assert!(inner.starts_with(&unwrapped(&wrapped[..end])), "{}", &wrapped[..end]);
        }
    }
}
