//! The record of a tool's output, in each of the forms that Codex has used.

use serde::Deserialize;

use super::cut::{Clues, Sent, TOKEN_BYTES, ToolCut, history_cut};
use crate::hosts::{Cut, CutForm, CutKind, Part};
use crate::json::{Kind, Node, Pointer, rough};
use crate::text::escaped_length;

/// In code mode, this stands between the two ends of an output that was too long for its session.
const SESSION_LIMIT_NOTICE: &str = "[Code Mode session output limit reached: omitted ";

pub fn output_pointer(record: Pointer, part: Option<usize>) -> Pointer {
    let output = record.join("payload").join("output");
    match part {
        Some(part) => output.join(&part.to_string()).join("text"),
        None => output,
    }
}

/// The history limit of one output, in Codex's four-byte tokens.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub tokens: usize,
    pub is_assumed: bool,
    /// Whether it cuts a direct call. Later versions cut those before they are stored.
    pub cuts_direct_calls: bool,
}

#[derive(Debug, Default)]
pub struct Output {
    pub parts: Vec<Part>,
    /// All its text as sent, if that was wanted.
    pub sent: Option<String>,
    pub sent_bytes: u64,
    pub is_direct: bool,
    pub has_failed: bool,
}

impl Output {
    pub fn of(output: Node<'_>, limit: Limit, wants_sent: bool) -> Self {
        let is_list = output.kind() == Kind::Array;
        let (mut indexes, mut texts) = (Vec::new(), Vec::from_iter(output.string().map(String::from)));
        for (index, item) in output.items().enumerate() {
            if let Some(text) = item.get("text").and_then(Node::string) {
                indexes.push(index);
                texts.push(text.into_owned());
            }
        }
        let fills_a_limit = limit.is_filled_by(texts.iter().map(String::len).sum());
        let sent = history_cut(&texts, if is_list || limit.cuts_direct_calls { limit.tokens } else { usize::MAX });
        let mut result = Self { sent: wants_sent.then(String::new), ..Self::default() };
        for (text, sent) in texts.iter().zip(&sent) {
            result.sent_bytes += sent_bytes(text, sent);
            if let Some(all) = &mut result.sent {
                all.extend([&text[..sent.gap.start], &sent.notice, &text[sent.gap.end..]]);
            }
        }
        let mut texts = texts.into_iter().zip(sent).enumerate().peekable();
        while let Some((at, (text, sent))) = texts.next() {
            let (stored, mut received) = (text.len(), sent_bytes(&text, &sent));
            if is_list && at == 0 && (text.starts_with("Script ") || text.starts_with("Wall time: ")) {
                result.has_failed = text.starts_with("Script failed");
                continue;
            }
            let clues = Clues { is_printed: is_list, fills_a_limit, original_tokens: None };
            let (mut part, unwrapped) = if is_list { printed(text, clues) } else { direct(text, clues) };
            part.index = indexes.get(at).copied();
            if !sent.gap.is_empty() {
                apply_history_cut(&mut part, stored, unwrapped, &sent, limit);
            }
            if let Some((_, (notice, sent))) = texts.next_if(|(_, (text, _))| text.starts_with(SESSION_LIMIT_NOTICE)) {
                let tail = texts.next().map(|(_, tail)| tail);
                received += sent_bytes(&notice, &sent) + tail.as_ref().map_or(0, |(text, sent)| sent_bytes(text, sent));
                join_ends(&mut part, &notice, tail.as_ref().map_or("", |(text, _)| text));
            }
            if let Some(cut) = &mut part.cut {
                cut.received_bytes = received;
            }

            result.has_failed |= part.exit_code.is_some_and(|code| code != 0);
            result.parts.push(part);
        }
        if let [only] = result.parts.as_mut_slice() {
            result.is_direct = !is_list && only.exit_code.is_some();
            if let Some(cut) = &mut only.cut {
                cut.received_bytes = result.sent_bytes;
            }
        }
        result
    }

    /// The cuts of its parts, as one.
    pub fn cut(&self) -> Option<Cut> {
        let cuts = self.parts.iter().filter_map(|part| part.cut);
        let original = |part: &Part| part.cut.map_or(Some(part.text.len() as u64), |cut| cut.original_bytes);
        Some(Cut {
            original_bytes: self.parts.iter().try_fold(0_u64, |sum, part| Some(sum.saturating_add(original(part)?))),
            is_lower_bound: cuts.clone().any(|cut| cut.is_lower_bound),
            received_bytes: self.sent_bytes,
            ..cuts.min_by_key(|cut| cut.kind)?
        })
    }
}

impl Limit {
    /// Whether `bytes` is about this limit, the tool limit under it, or an unrecorded limit of a model sized in bytes.
    pub fn is_filled_by(self, bytes: usize) -> bool {
        let is_near = |limit: usize| (limit / 4 * 3..=limit.saturating_add(limit / 10)).contains(&bytes);
        is_near(self.tokens.saturating_mul(TOKEN_BYTES)) || (self.is_assumed && is_near(12_000))
    }
}

fn sent_bytes(text: &str, sent: &Sent) -> u64 {
    (text.len() - sent.gap.len() + sent.notice.len()) as u64
}

/// How a part's text was taken out of the stored text.
enum Unwrapped {
    /// It is the end of it.
    Suffix,
    /// It was the `output` of this JSON object.
    Decoded(String),
}

/// Where in `text` its end begins that takes `escaped` bytes in a JSON string.
fn start_of_escaped_end(text: &str, mut escaped: usize) -> usize {
    for (at, byte) in text.bytes().enumerate().rev() {
        if escaped == 0 {
            return at + 1;
        }
        escaped = escaped.saturating_sub(escaped_length(byte));
    }
    0
}

fn part(mut text: String, exit_code: Option<i64>, clues: Clues) -> Part {
    let Some(found) = ToolCut::take(&mut text, clues) else { return Part { text, exit_code, ..Part::default() } };
    let cut = Cut { is_lower_bound: found.is_lower_bound, ..visible(found.original_bytes) };
    Part { text, exit_code, cut: Some(cut), gap: found.gap, ..Part::default() }
}

fn visible(original_bytes: Option<usize>) -> Cut {
    let original_bytes = original_bytes.map(|bytes| bytes as u64);
    Cut {
        kind: CutKind::Visible,
        form: CutForm::MiddleCut,
        original_bytes,
        is_lower_bound: false,
        received_bytes: 0,
        is_limit_assumed: false,
    }
}

/// A direct call's output is in an envelope of lines or, in the oldest versions, of JSON.
fn direct(mut text: String, clues: Clues) -> (Part, Unwrapped) {
    #[derive(Deserialize)]
    struct Old {
        output: String,
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        exit_code: Option<i64>,
    }
    if text.starts_with("{\"output\"")
        && let Ok(old) = serde_json::from_str::<Old>(&text)
    {
        return (part(old.output, old.metadata.exit_code, clues), Unwrapped::Decoded(text));
    }
    let is_wrapped = text.starts_with("Chunk ID: ") || text.starts_with("Wall time: ");
    let body = match text.split_once("\nOutput:\n") {
        Some((_, body)) if is_wrapped => body.len(),
        _ => text.len(),
    };
    let envelope: String = text.drain(..text.len() - body).collect();
    let field = |label| envelope.lines().find_map(|line| line.strip_prefix(label));
    let original_tokens = field("Original token count: ").and_then(|count| count.parse().ok());
    let exit_code = field("Process exited with code ").and_then(|code| code.parse().ok());
    (part(text, exit_code, Clues { original_tokens, ..clues }), Unwrapped::Suffix)
}

/// A program prints either a command's output, or the whole result object around it.
fn printed(text: String, clues: Clues) -> (Part, Unwrapped) {
    #[derive(Deserialize)]
    struct Wrapper {
        exit_code: Option<i64>,
        output: String,
    }
    if text.starts_with('{')
        && ["\"chunk_id\"", "\"output\":\"{"]
            .iter()
            .any(|sign| memchr::memmem::find(text.as_bytes(), sign.as_bytes()).is_some())
        && let Ok(wrapper) = serde_json::from_str::<Wrapper>(&text)
    {
        return (part(wrapper.output, wrapper.exit_code, clues), Unwrapped::Decoded(text));
    }
    (part(text, None, clues), Unwrapped::Suffix)
}

/// Carries a gap in the `stored` bytes over to the part's text, which the tool cut may have cut already.
fn apply_history_cut(part: &mut Part, stored: usize, unwrapped: Unwrapped, sent: &Sent, limit: Limit) {
    let length = part.text.len();
    let ends = [sent.gap.start, sent.gap.end];
    let [start, end] = match unwrapped {
        Unwrapped::Suffix => ends.map(|at| at.saturating_sub(stored - length)),
        Unwrapped::Decoded(object) => {
            let output = rough::members(&object).find(|member| member.key.is("output"));
            let closing_quote = output.map_or(stored, |member| member.range.end - 1);
            ends.map(|at| start_of_escaped_end(&part.text, closing_quote.saturating_sub(at)))
        }
    };
    let gap = part.text.floor_char_boundary(start)..part.text.ceil_char_boundary(end);
    if part.cut.is_some() {
        part.gap = gap.start.min(part.gap.start)..gap.end.max(part.gap.end);
    } else {
        part.gap = gap;
        part.cut = Some(Cut { kind: CutKind::Inferred, is_limit_assumed: limit.is_assumed, ..visible(Some(length)) });
    }
}

/// Makes one part of the two ends that the session's limit left.
fn join_ends(head: &mut Part, notice: &str, tail: &str) {
    let omitted = notice[SESSION_LIMIT_NOTICE.len()..].split(' ').next().and_then(|bytes| bytes.parse::<usize>().ok());
    let seam = head.text.len();
    head.text.push_str(tail);
    if head.cut.is_none() {
        head.gap.start = seam;
        head.cut = Some(visible(omitted.map(|omitted| omitted.saturating_add(head.text.len()))));
    }
    head.gap.end = seam;
}
