//! A session's usage in words, for the command and the screen alike.

use std::fmt;

use itertools::Itertools;

use super::{Cell, Column, Field, Link, Row, Tone, aligned, plain};
use crate::hosts::{CopyFile, CutForm, CutKind, Occupancy, Tokens, record_pointer};
use crate::model::{Coverage, CutOutput, GuardCalls, Location, SavedOutput, Usage, short_id};
use crate::text::{Size, counted, date_time, grouped};

/// The width of the column of labels.
pub const LABELS: usize = 16;
const NOT_A_SAVING: &str = "These sessions did different work, so a difference between them is not a saving.";
const UNKNOWN: &str = "unknown";

pub const COLUMNS: [Column; 10] = [
    Column::text("who", 0),
    Column::text("session", 0),
    Column::number("tokens in", 0),
    Column::number("out", 0),
    Column::number("cuts", 0),
    Column::number("prompts", 0),
    Column::number("offered", 0),
    Column::number("compactions", 0),
    Column::text("last active", 0),
    Column::text("", 0),
];

/// The figures of a few sessions side by side, line by line.
pub fn figures(usages: &[&Usage]) -> Vec<Vec<Cell>> {
    let values = usages.iter().map(|usage| usage.rows()).collect_vec();
    let mut rows = Vec::new();
    if usages.len() > 1 {
        rows.push([plain("")].into_iter().chain(usages.iter().map(|it| Tone::Heading.of(it.name()).right())).collect());
    }
    for (at, (label, _)) in values.first().into_iter().flatten().enumerate() {
        rows.push([Tone::Dim.of(label)].into_iter().chain(values.iter().map(|it| plain(&it[at].1).right())).collect());
    }
    aligned(rows)
}

/// What those figures rest on, and the latest `most` cuts of each session.
pub fn notes(usages: &[&Usage], most: usize) -> Vec<Field> {
    let mut fields = Vec::new();
    for usage in usages {
        if usages.len() > 1 {
            fields.push(Field::new("session", [Tone::Heading.of(usage.name())]));
        }
        fields.extend(usage.notes(most));
    }
    if usages.len() > 1 {
        fields.push(Field::new("", [Tone::Dim.of(NOT_A_SAVING)]));
    }
    fields
}

impl Usage {
    pub fn name(&self) -> &str {
        self.session_id.as_deref().map_or("unnamed", short_id)
    }

    /// Its row under [`COLUMNS`]. A count that is not known is a question mark, never zero.
    pub fn row(&self, name: &str) -> Row {
        let count = |number: Option<u64>| number.map_or(Tone::Dim.of("?"), |number| plain(grouped(number)));
        let cells = [
            plain(name),
            Tone::Accent.of(self.name()),
            count(self.tokens.map(|tokens| tokens.input)),
            count(self.tokens.map(|tokens| tokens.output)),
            count(self.cut_count()),
            count(self.turns),
            plain(self.offered()),
            count(self.compactions),
            Tone::Dim.of(self.last_active.map(date_time).unwrap_or_default()),
            Tone::Warning.of(if self.gaps().is_empty() { "" } else { "partial" }),
        ];
        cells.into_iter().map(|cell| vec![cell]).collect()
    }

    /// Labels and values, the same labels for every session so that they can stand side by side.
    fn rows(&self) -> Vec<(&'static str, String)> {
        let count = |number: Option<u64>| number.map_or(UNKNOWN.into(), grouped);
        let least = if self.tokens_are_lower_bound { "at least " } else { "" };
        let tokens = |part: fn(Tokens) -> u64| format!("{least}{}", count(self.tokens.map(part)));
        vec![
            ("prompts", count(self.turns)),
            ("guard calls", self.guard_calls.to_string()),
            ("bytes offered", self.offered()),
            ("context-reads", count(self.reader.map(|reader| reader.calls))),
            ("  failed", count(self.reader.map(|reader| reader.failed))),
            ("compactions", count(self.compactions)),
            ("outputs cut", count(self.cut_count())),
            ("input tokens", tokens(|tokens| tokens.input)),
            ("  cached", tokens(|tokens| tokens.cached_input)),
            ("output tokens", tokens(|tokens| tokens.output)),
            ("  reasoning", tokens(|tokens| tokens.reasoning_output)),
            ("context in use", self.occupancy.map_or(UNKNOWN.into(), |occupancy| occupancy.to_string())),
        ]
    }

    /// `None` without a transcript, where an empty list of cuts proves nothing.
    pub fn cut_count(&self) -> Option<u64> {
        self.compactions.map(|_| self.cuts.len() as u64)
    }

    pub fn offered(&self) -> String {
        let calls = self.guard_calls;
        match (calls.offered_bytes, calls.unmeasured) {
            (0, 0) if self.compactions.is_some() || calls.total() > 0 => "none".into(),
            (0, _) => UNKNOWN.into(),
            (bytes, 0) => Size(bytes).to_string(),
            (bytes, _) => format!("over {}", Size(bytes)),
        }
    }

    /// What its figures rest on, and the latest `most` of its cuts.
    fn notes(&self, most: usize) -> Vec<Field> {
        let mut fields = vec![Field::new("counted", [Tone::Dim.of(self.basis())])];
        if let Some(parent) = &self.parent {
            fields.push(Field::new("parent", [plain(format_args!("{} of {}", parent.relation, parent.session_id))]));
        }
        let share = |tokens: Tokens| format!("{} tokens in, {} out", grouped(tokens.input), grouped(tokens.output));
        for agent in self.sub_agents.iter().take(most) {
            let words = format!(": {}, {}", share(agent.tokens), counted(agent.cuts as usize, "cut"));
            let field = Field::new("includes", [plain(format_args!("sub-{}", agent.id)), plain(words)]);
            fields.push(field.leading_to(Link::Evidence(Location::of_file(&agent.path))));
        }
        if self.sub_agents.len() > most {
            fields
                .push(Field::new("includes", [Tone::Dim.of(counted(self.sub_agents.len() - most, "more sub-agent"))]));
        }
        if let Some(tokens) = self.host_call_tokens {
            fields.push(Field::new("includes", [plain(format_args!("compaction calls: {}", share(tokens)))]));
        }
        for gap in self.gaps() {
            fields.push(Field::new("missing", [Tone::Warning.of("! "), plain(gap)]));
        }
        let earlier = self.cuts.len().saturating_sub(most);
        if earlier > 0 {
            fields.push(Field::new("cut", [Tone::Dim.of(counted(earlier, "earlier output"))]));
        }
        for cut in &self.cuts[earlier..] {
            let call = cut.call_id.as_ref().map(|id| format!(", {id}"));
            let agent = cut.sub_agent.as_ref().map(|id| format!("sub-{id}, ")).unwrap_or_default();
            let place = Tone::Dim.of(format_args!("{agent}line {}{}: ", cut.line, call.unwrap_or_default()));
            let what = if cut.is_packet { Tone::Warning.of(cut) } else { plain(cut) };
            let loss = cut.loss().map(|loss| plain(format_args!("; {loss}")));
            let location =
                Location { path: self.coverage[cut.rollout].path.clone(), pointer: record_pointer(cut.record) };
            fields.push(Field::new("cut", [place, what].into_iter().chain(loss)).leading_to(Link::Evidence(location)));
        }
        fields
    }

    /// What the token counts rest on.
    fn basis(&self) -> String {
        match (self.responses, self.tokens) {
            (Some(responses), _) => {
                format!("the tokens of {} to the model, each once", counted(responses as usize, "request"))
            }
            (None, Some(_)) => "some tokens are from Codex's running total, which misses server-side compaction".into(),
            (None, None) => "no token counts were recorded".into(),
        }
    }

    /// Every reason why the figures may be too low.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps: Vec<_> = self.coverage.iter().flat_map(Coverage::gaps).collect();
        if self.coverage.is_empty() {
            gaps.push("no transcript was found; only LoopX's files are counted".into());
        }
        if self.tokens_are_lower_bound && self.responses.is_some() {
            let version = self.host_version.as_deref().map(|version| format!(" {version}")).unwrap_or_default();
            let host = self.host;
            gaps.push(format!(
                "tokens are a lower bound: these files of {host}{version} do not record every request in full"
            ));
        }
        if let calls @ 1.. = self.guard_calls.unmeasured as usize {
            gaps.push(format!("the size of {} is unknown", counted(calls, "guard call")));
        }
        gaps
    }
}

impl Coverage {
    fn gaps(&self) -> impl Iterator<Item = String> {
        let problem = self.problem.as_ref().map(|problem| format!("{}: {problem}", self.path.display()));
        let broken = self
            .first_broken_line
            .map(|line| format!("{} skipped, from line {line}", counted(self.broken_lines as usize, "broken line")));
        let unfinished =
            self.is_unfinished.then(|| "the last line is unfinished; it may still be being written".into());
        [problem, broken, unfinished].into_iter().flatten()
    }
}

impl fmt::Display for GuardCalls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            (self.full, "full"),
            (self.delta, "delta"),
            (self.inline, "inline"),
            (self.error, "error"),
            (self.unknown, UNKNOWN),
        ];
        let seen =
            kinds.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| format!("{} {kind}", grouped(*count)));
        if self.total() == 0 { f.write_str("none") } else { seen.format(", ").fmt(f) }
    }
}

impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.window.filter(|window| *window > 0) {
            Some(window) => {
                write!(f, "{:.0}% of {} tokens", self.tokens as f64 * 100.0 / window as f64, grouped(window))
            }
            None => write!(f, "{} tokens", grouped(self.tokens)),
        }
    }
}

impl fmt::Display for CutOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.is_packet { "LoopX packet" } else { "output" };
        write!(f, "{what} cut ")?;
        if let Some(original) = self.cut.original_bytes {
            write!(f, "from {}{} ", if self.cut.is_lower_bound { "at least " } else { "" }, Size(original))?;
        }
        write!(f, "to {}", Size(self.cut.received_bytes))?;
        if self.lost_fields.as_ref().is_some_and(|lost| lost.has_next_commands) {
            f.write_str(", losing its next commands")?;
        }
        if let Some(form) = cut_form(self.cut.form) {
            write!(f, " ({form})")?;
        }
        if let Some(copy) = &self.saved_copy {
            write!(f, "; {copy}")?;
        }
        f.write_str(match (self.cut.kind, self.cut.is_limit_assumed) {
            (CutKind::Visible, _) => "",
            (CutKind::Inferred, false) => " (inferred from its size)",
            (CutKind::Inferred, true) => " (inferred from its size and today's limit)",
        })
    }
}

/// What the model was left with, where that is not simply both ends.
pub fn cut_form(form: CutForm) -> Option<&'static str> {
    Some(match form {
        CutForm::MiddleCut => return None,
        CutForm::SavedWithPreview => "only a preview",
        CutForm::SavedNoPreview => "only a notice",
        CutForm::FailedCommandCut => "two short ends, as the command failed",
        CutForm::TailCut => "only its start",
        CutForm::ReadPartial => "only the file's first lines",
        CutForm::ReadRefused => "the file was too large to read",
    })
}

impl fmt::Display for SavedOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let was_read = if self.read_whole_by.is_some() { "later read" } else { "did not read" };
        let state = match self.status {
            CopyFile::Present(_) => "",
            CopyFile::Missing => ", which is gone",
            CopyFile::Outside => ", which is outside this home",
            CopyFile::Unreadable => ", which cannot be read",
        };
        write!(f, "the agent {was_read} the whole saved copy{state}")
    }
}

impl CutOutput {
    /// The packet's requirements and fields that the model lost, wholly or in part.
    fn loss(&self) -> Option<String> {
        let lost = self.lost_fields.as_ref().filter(|lost| !lost.names.is_empty())?;
        let more = if lost.is_complete { "" } else { ", and any that no copy shows" };
        let basis = if lost.is_inferred { ", going by its capture" } else { "" };
        let requirements = lost.requirements_in_words().map(|words| format!("lost {words}; ")).unwrap_or_default();
        Some(format!("{requirements}in the gap{basis}: {}{more}", lost.names.join(", ")))
    }
}
