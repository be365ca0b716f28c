//! What is said about a request's window: its items, its shares and its requirements.

use itertools::Itertools;

use super::{Cell, Field, Tone, plain};
use crate::hosts::{Cut, CutKind, Host, ItemKind, ItemText};
use crate::loopx::calls::without_preamble;
use crate::model::window::{Basis, Category, Doubt, Holding, Row, Standing, Status};
use crate::text::{self, Size, grouped};

/// A label is cut to this many bytes, which is more than any terminal shows of it.
const LABEL_BYTES: usize = 400;
/// The cells of the picture of a cut.
const GAP_CELLS: usize = 7;
/// Begins the line that stands where a cut fell.
pub const GAP_MARK: &str = "──── cut:";

pub fn category_name(category: Category) -> &'static str {
    match category {
        Category::Packet => "LoopX packets",
        Category::ReaderPage => "LoopX pages",
        Category::Output => "other output",
        Category::Instructions => "instructions",
        Category::Conversation => "conversation",
        Category::Summary => "summary",
    }
}

/// Anything above nothing shows.
pub fn percent(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        share if part > 0 && share < 0.5 => "<1%".to_owned(),
        share => format!("{share:.0}%"),
    }
}

/// What the tokens count and the bytes do not.
pub fn unrecorded(host: Host) -> String {
    format!("Tokens also count instructions and tools that {host} may not record")
}

/// Who said it, in a word.
pub fn speaker(row: &Row) -> Cell {
    match (row.category, row.kind) {
        (Category::Packet, _) => Tone::Accent.of("packet"),
        (Category::ReaderPage, _) => Tone::Accent.of("page"),
        (_, ItemKind::Instructions) => Tone::Dim.of("system"),
        (_, ItemKind::User) => Tone::Heading.of("user"),
        (_, ItemKind::Assistant) => Tone::Heading.of("agent"),
        (_, ItemKind::Reasoning) => Tone::Dim.of("thought"),
        (_, ItemKind::ToolCall) => plain("call"),
        (_, ItemKind::ToolOutput) => plain("output"),
        (_, ItemKind::Summary) => Tone::Warning.of("summary"),
    }
}

/// The item whose text a row goes by: the command, rather than what it printed.
pub fn labelled_item(row: &Row) -> u32 {
    row.call.unwrap_or(row.item)
}

/// The start of an item, on one line.
pub fn label(text: &ItemText) -> String {
    let whole = match (&text.tool, text.parts.first()) {
        (Some(_), _) => without_preamble(&call_in_words(text)).into_owned(),
        (None, Some(part)) => part.text[..part.text.floor_char_boundary(2 * LABEL_BYTES)].to_owned(),
        (None, None) if text.sent.is_empty() && text.is_encrypted => "(encrypted)".to_owned(),
        (None, None) => text.sent[..text.sent.floor_char_boundary(2 * LABEL_BYTES)].to_owned(),
    };
    let line = whole.split_whitespace().take(LABEL_BYTES).join(" ");
    line[..line.floor_char_boundary(LABEL_BYTES)].to_owned()
}

fn call_in_words(call: &ItemText) -> String {
    if call.scripts.is_empty() {
        format!("{} {}", call.tool.as_deref().unwrap_or_default(), call.sent)
    } else {
        call.scripts.iter().map(|script| format!("$ {script}")).join("\n")
    }
}

/// What stands out about a row: a failure, a cut, a repeat.
pub fn remarks(row: &Row) -> Vec<Cell> {
    let mut cells = Vec::new();
    if let Some(code) = row.exit_code.filter(|code| *code != 0) {
        cells.push(Tone::Bad.of(format_args!("exit {code}")));
    }
    if row.copy > 1 {
        cells.push(Tone::Warning.of(format_args!("{} copy", ordinal(row.copy))));
    }
    if let Some(cut) = &row.cut {
        let share = lost_bytes(cut).zip(cut.original_bytes).map(|(lost, all)| format!(" {}", percent(lost, all)));
        cells.push(Tone::Bad.of(format_args!("cut{}", share.unwrap_or_default())));
    }
    cells
}

fn lost_bytes(cut: &Cut) -> Option<u64> {
    Some(cut.original_bytes?.saturating_sub(cut.received_bytes)).filter(|lost| *lost > 0)
}

fn ordinal(number: u32) -> String {
    let ending = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{ending}")
}

/// What the model got of a cut output and where the gap fell, such as `━━┄┄┄━━`.
pub fn gap_picture(text: &ItemText) -> Option<String> {
    let part = text.parts.iter().find(|part| part.cut.is_some())?;
    let (head, tail) = part.received();
    let all = part.cut?.original_bytes?.max(1) as usize;
    let cells =
        |kept: &str| ((kept.len() * GAP_CELLS + all / 2) / all).clamp(usize::from(!kept.is_empty()), GAP_CELLS / 2);
    Some(["━".repeat(cells(head)), "┄".repeat(GAP_CELLS - cells(head) - cells(tail)), "━".repeat(cells(tail))].concat())
}

/// A row in full, as pieces of text that may hold line ends and anything else.
pub fn passage(call: Option<&ItemText>, text: &ItemText, host: Host) -> Vec<(Tone, String)> {
    let mut pieces = Vec::from_iter(call.map(|call| (Tone::Accent, call_in_words(call) + "\n")));
    if text.tool.is_some() {
        pieces.push((Tone::Accent, call_in_words(text)));
    } else if text.parts.is_empty() {
        pieces.push((Tone::Plain, text.sent.clone()));
    }
    for (number, part) in text.parts.iter().enumerate() {
        let (head, tail) = part.received();
        pieces.push((Tone::Plain, format!("{}{head}", if number > 0 { "\n" } else { "" })));
        if let Some(cut) = &part.cut {
            pieces.push((Tone::Bad, format!("\n{GAP_MARK} {} ────\n", gap_in_words(cut, host))));
            pieces.push((Tone::Plain, tail.to_owned()));
        }
    }
    if text.is_encrypted {
        let gap = if text.sent.is_empty() { "" } else { "\n\n" };
        pieces.push((Tone::Dim, format!("{gap}Encrypted text goes with this. Only the provider can read it.")));
    }
    pieces
}

fn gap_in_words(cut: &Cut, host: Host) -> String {
    let amount = match lost_bytes(cut) {
        Some(lost) => format!("{}{}", if cut.is_lower_bound { "at least " } else { "" }, Size(lost)),
        None => "text".to_owned(),
    };
    format!("{host} {}left out {amount} here", if cut.kind == CutKind::Inferred { "must have " } else { "" })
}

/// `61,204 tokens`, and how full that made the window if its size is known.
pub fn tokens(input: u64, limit: Option<u64>) -> (String, Option<String>) {
    let share =
        limit.filter(|limit| *limit > 0).map(|limit| format!("{} of {}", percent(input, limit), grouped(limit)));
    (format!("{} tokens", grouped(input)), share)
}

/// Every reason why the items may not be what the model has.
pub fn cautions(holding: &Holding) -> Vec<String> {
    let in_words = |doubt: &Doubt| match doubt {
        Doubt::BrokenLine(line) => format!("line {} is broken, so an item may be missing", grouped(*line)),
        Doubt::UnreadableSummary => "what the compaction kept cannot be read".to_owned(),
        Doubt::UnreadableParent => "this fork begins with its parent's history, which cannot be read".to_owned(),
    };
    let mut cautions = holding.doubts.iter().map(in_words).collect_vec();
    if holding.is_compacted_since {
        cautions.push("compacted since, so the next request will hold less".to_owned());
    }
    if holding.may_lack_requirements {
        cautions.push("a cut may have hidden more requirements than are listed".to_owned());
    }
    cautions
}

/// `4 of 11 in the window`.
pub fn tally(requirements: &[Standing]) -> Cell {
    let count = |status| requirements.iter().filter(|it| it.status == status).count();
    let tone = match requirements.iter().map(|it| it.status).min() {
        None => return Tone::Dim.of("none found"),
        Some(worst) => mark(worst).tone,
    };
    let unknown = match count(Status::Unknown) {
        0 => String::new(),
        unknown => format!(", {unknown} unknown"),
    };
    tone.of(format_args!("{} of {} in the window{unknown}", count(Status::InWindow), requirements.len()))
}

pub fn mark(status: Status) -> Cell {
    match status {
        Status::InWindow => Tone::Good.of("✓"),
        Status::Cut | Status::Outdated => Tone::Bad.of("✗"),
        Status::Compacted => Tone::Warning.of("!"),
        Status::NotRead => Tone::Dim.of("·"),
        Status::Unknown => Tone::Dim.of("?"),
    }
}

pub fn status_name(status: Status) -> Cell {
    mark(status).tone.of(match status {
        Status::InWindow => "in window",
        Status::Cut => "cut",
        Status::Outdated => "old wording",
        Status::Compacted => "compacted",
        Status::NotRead => "not read",
        Status::Unknown => "unknown",
    })
}

/// Why a requirement has its status.
pub fn reason(standing: &Standing, holding: &Holding, host: Host) -> String {
    let at = standing.evidence.map(|(_, at)| text::clock(at)).unwrap_or_default();
    match standing.status {
        Status::InWindow => format!("sent whole at {at}, which does not mean understood"),
        Status::Cut => format!("{host} left it out of the output of {at}"),
        Status::Outdated => format!("the model holds the one it got at {at}"),
        Status::Compacted => format!("sent at {at}, then dropped by a compaction"),
        Status::NotRead => "the agent has not read it yet, which is fine if it reads as needed".to_owned(),
        Status::Unknown if !holding.doubts.is_empty() => cautions(holding).swap_remove(0),
        Status::Unknown if standing.evidence.is_some() => format!("no copy shows what was cut from the packet of {at}"),
        Status::Unknown => "some of the earlier history cannot be read".to_owned(),
    }
}

/// `new in turn 3`.
pub fn since(standing: &Standing) -> Option<String> {
    let origin = standing.origin.as_ref()?;
    let what = match origin.number {
        _ if origin.is_rewording => "reworded in",
        1 => "since",
        _ => "first seen in",
    };
    Some(format!("{what} turn {}", origin.number))
}

pub fn basis(basis: Basis) -> &'static str {
    match basis {
        Basis::Store => "as the goal has them now",
        Basis::Capture => "as of the latest saved response",
        Basis::Transcript => "as of the latest packet",
    }
}

/// All that is known of one requirement.
pub fn requirement_fields(standing: &Standing, holding: &Holding, host: Host) -> Vec<Field> {
    let why = plain(format_args!(": {}", reason(standing, holding, host)));
    let mut fields = vec![
        Field::new("status", [status_name(standing.status), why]),
        Field::new("says", [plain(&standing.requirement.text)]),
    ];
    fields.extend(standing.held_text.as_ref().map(|text| Field::new("holds", [Tone::Warning.of(text)])));
    let history = match (&standing.origin, since(standing)) {
        (Some(origin), Some(since)) => {
            let id = origin.turn.id.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
            format!("{since}{id}, at {}", text::clock(origin.turn.at))
        }
        _ => "no turn of this session shows this wording".to_owned(),
    };
    fields.push(Field::new("history", [Tone::Dim.of(history)]));
    fields
}
