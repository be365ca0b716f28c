//! The selected response in full: its files with their digests checked, its binding, and its cause.

use std::sync::Arc;

use ratatui::text::Span;

use crate::diagnose::{Confidence, Finding, Scope, Why, cut_in_words, gap_in_words};
use crate::json::Document;
use crate::loopx::delta::Basis;
use crate::loopx::reference;
use crate::model::{Comparison, Direction, FileRef, Mode, Model, Response};
use crate::scan;
use crate::scan::verify::{self, Check, Checked, Status};
use crate::text::{self, Size};
use crate::ui::screens::capture::Opening;
use crate::ui::screens::explain::{self, LABELS, Link, plain};
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Entry, field, pad};
use crate::view::{self, Field, Tone, doctor, verdict};

/// What takes reading the files to know.
pub(super) struct Inspection {
    pub response: Arc<Response>,
    checks: Vec<Check>,
    /// How many fields the required view left in the original.
    deferred: Option<usize>,
    /// For a full response: what a delta from the one before would have weighed.
    possible_delta: Option<Comparison>,
}

impl Inspection {
    pub fn of(response: Arc<Response>, model: &Model) -> Self {
        let previous = if response.mode == Mode::Full { model.neighbour(&response, Direction::Earlier) } else { None };
        let read = |file: &Option<FileRef>| Document::read(&file.as_ref().filter(|file| !file.is_outside)?.path).ok();
        let deferred = read(&response.original).and_then(|original| Some((read(&response.recovery)?, original)));
        Self {
            checks: verify::response(&response),
            deferred: deferred
                .map(|(view, original)| reference::deferred(view.root(), original.root(), &Default::default()).len()),
            possible_delta: previous.and_then(|previous| scan::compare(previous, &response)),
            response,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.checks.iter().any(Check::is_failure)
    }

    /// One word on all the checks, for the pane's corner.
    pub fn summary(&self, theme: &Theme) -> Span<'static> {
        let count = |test: fn(&&Check) -> bool| self.checks.iter().filter(test).count();
        match (count(|check| check.is_failure()), count(|check| check.status == Status::Matches)) {
            (0, 0) => theme.span(Role::Dim, "no saved file to check"),
            (0, matching) => theme.span(Role::Good, format!("✓ {} verified", text::counted(matching, "digest"))),
            (failed, _) => theme.span(Role::Bad, format!("✗ {} failed", text::counted(failed, "check"))),
        }
    }
}

pub(super) struct Detail<'a> {
    pub theme: &'a Theme,
    pub response: &'a Response,
    pub why: Option<Why>,
    /// `None` while the files are being read.
    pub inspection: Option<&'a Inspection>,
    pub model: &'a Model,
    /// Whether there is room for whole words.
    pub is_wide: bool,
}

impl Detail<'_> {
    pub fn entries(&self) -> Vec<Entry<Link>> {
        let (theme, response) = (self.theme, self.response);
        let mut entries = Vec::from_iter(self.verdict());
        let of_session = self.model.session_of(response).into_iter().flat_map(|session| session.problems());
        for problem in response.problems.iter().chain(of_session) {
            entries.push((field(theme, "problem", LABELS, [theme.span(Role::Bad, format!("✗ {problem}"))]), None));
        }
        entries.extend(self.files());
        entries.extend(self.received());
        entries.extend(self.binding());
        if let Some(why) = &self.why {
            entries.extend(why.meaning().map(|meaning| plain(theme, "cause", meaning)));
            let fix = why.fix(Scope::of_step(&self.model.step(response)));
            entries.extend(explain::entries(
                theme,
                LABELS,
                doctor::evidence_and_fix(&why.candidates, &why.evidence, &fix),
            ));
        }
        entries.extend(gap_in_words(response).map(|gap| plain(theme, "lost", gap)));
        entries
    }

    fn verdict(&self) -> Option<Entry<Link>> {
        let (theme, why) = (self.theme, self.why.as_ref()?);
        let mut spans = vec![theme.span(Role::Heading, why.label())];
        if why.cause.is_some() {
            // A guess is never green.
            let role = if why.confidence >= Confidence::Recorded { Role::Good } else { Role::Dim };
            spans.extend([theme.span(Role::Dim, " · "), theme.span(role, doctor::certainty(why.confidence))]);
        }
        let possible_delta = self.inspection.and_then(|inspection| inspection.possible_delta.as_ref());
        spans.extend(possible_delta.map(|possible_delta| {
            theme.span(Role::Dim, format!(" · a delta would have been about {}", Size(possible_delta.delta_bytes)))
        }));
        Some((field(theme, "why", LABELS, spans), None))
    }

    fn files(&self) -> Vec<Entry<Link>> {
        let response = self.response;
        let is_delta = response.mode == Mode::Delta;
        let sent =
            response.sent.as_ref().filter(|sent| response.recovery.as_ref().is_none_or(|view| view.path != sent.path));
        let context = response
            .binding
            .as_ref()
            .and_then(|binding| self.note(Checked::Context, &format!("content {}", binding.context_digest.short())));
        let base = self.model.step(response).previous();
        let base = base.filter(|it| it.capture().map(|capture| &**capture) == response.base_capture());
        let dim = |text: String| self.theme.span(Role::Dim, text);
        let base_turn = base.and_then(|base| base.turn_instance_id.as_ref()).map(|turn| dim(format!("from {turn}")));
        let deferred = self
            .inspection
            .and_then(|it| it.deferred)
            .map(|count| dim(format!("{} on demand", text::counted(count, "field"))));
        let rows = [
            ("sent", Checked::Sent, sent, self.note(Checked::Delta, "rebuilds in full")),
            (
                if is_delta || sent.is_some() { "in full" } else { "sent" },
                Checked::Recovery,
                response.recovery.as_ref(),
                context,
            ),
            ("baseline", Checked::Baseline, response.base(), base_turn),
            ("original", Checked::Original, response.original.as_ref(), deferred),
            ("decision", Checked::Decision, response.decision.as_ref(), None),
        ];
        rows.into_iter().filter_map(|(label, kind, file, note)| Some(self.file(label, kind, file?, note))).collect()
    }

    fn check(&self, kind: Checked) -> Option<&Check> {
        // Several witnesses may record a digest, and the worst verdict counts.
        self.inspection?.checks.iter().filter(|check| check.kind == kind).max_by_key(|check| check.status)
    }

    /// A check that goes with a file, as its name and a mark.
    fn note(&self, kind: Checked, name: &str) -> Option<Span<'static>> {
        let check = self.check(kind)?;
        Some(match check.status {
            Status::Matches => self.theme.span(Role::Good, format!("✓ {name}")),
            _ if check.is_failure() => self.theme.span(
                Role::Bad,
                format!("✗ {}: {}", check.kind, check.detail.clone().unwrap_or_else(|| check.status.to_string())),
            ),
            _ => self.theme.span(Role::Dim, format!("{} not checked", check.kind)),
        })
    }

    fn file(&self, label: &str, kind: Checked, file: &FileRef, note: Option<Span<'static>>) -> Entry<Link> {
        let (theme, check) = (self.theme, self.check(kind));
        let verdict = match check {
            None if self.inspection.is_none() => Tone::Dim.of("checking…"),
            None => verdict::of_digest(Status::NotRecorded),
            Some(check) if check.status == Status::Missing && check.excused => Tone::Dim.of("gone"),
            Some(check) => verdict::of_digest(check.status),
        };
        let digest = check
            .and_then(|check| check.expected)
            .map(|digest| digest.short())
            .or(file.sha256.map(|digest| digest.short()));
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let size = file.bytes.map(|bytes| Size(bytes).to_string());
        let mut spans = vec![
            theme.span(Role::Key, pad(&text::clip_start(&name, 21), 23)),
            theme.span(
                Role::Text,
                if self.is_wide { format!("{:>7}  ", size.unwrap_or_default()) } else { String::new() },
            ),
            theme.span(Role::Dim, pad(digest.as_deref().unwrap_or("–"), 10)),
            theme.cell(verdict),
            "  ".into(),
        ];
        spans.extend(note);
        let title =
            if kind == Checked::Baseline { label.to_owned() } else { crate::view::response::turn_label(self.response) };
        let opening = Opening::file(&*file.path).recorded(file.sha256).labelled(title);
        (field(theme, label, LABELS, spans), (!file.is_outside).then(|| Link::File(Box::new(opening))))
    }

    /// What the transcript or a run record says that the model got.
    fn received(&self) -> Vec<Entry<Link>> {
        let (theme, response) = (self.theme, self.response);
        let mut fields = Vec::new();
        if let Some(location) = response.transcript_location() {
            let words = match cut_in_words(response) {
                Some(cut) => Tone::Warning.of(format_args!("! {cut}")),
                None => Tone::Plain.of("the guard's output, in the transcript"),
            };
            fields.push(Field::new("received", [words]).leading_to(view::Link::Evidence(location)));
        }
        if let Some(trace) = &response.trace {
            let record = if trace.run.is_some() {
                "the run record of `loopx turn run-once`"
            } else {
                "a row in the goal's event log"
            };
            fields.push(
                Field::new("record", [Tone::Plain.of(record)]).leading_to(view::Link::Evidence(trace.location.clone())),
            );
        }
        explain::entries(theme, LABELS, fields)
    }

    /// What ties it to the responses before it, where anything does.
    fn binding(&self) -> Vec<Entry<Link>> {
        let (theme, response) = (self.theme, self.response);
        let tracking = match &response.binding {
            Some(binding) => Some(format!(
                "in the session journal, epoch {} (each reset begins a new epoch)",
                text::fit(&binding.context_epoch, 8)
            )),
            None if response.bound => Some("in a session journal that is gone now".to_owned()),
            None if response.mode == Mode::Full => {
                Some("in no session journal, so the next response cannot be a delta of it".to_owned())
            }
            None => None,
        };
        let mut entries = Vec::from_iter(tracking.map(|tracking| plain(theme, "noted", tracking)));
        if response.mode == Mode::Delta
            && let Some(basis) = response.basis
        {
            let assumption = match basis {
                Basis::Confirmed => "that the agent holds the baseline, as its host confirmed",
                Basis::NativeHookAssumption => "that the agent read all of the baseline, and still holds it",
                Basis::CapturedFile => "only that the baseline's file is intact, not that the agent read it",
                Basis::Unknown => "something that this ctxscope does not know",
            };
            let chain = response.ancestry.filter(|&length| length > 1);
            let chain =
                chain.map(|length| format!(" · {length} deltas since the last full response")).unwrap_or_default();
            entries.push(plain(theme, "assumes", format!("{assumption}{chain}")));
        }
        entries
    }
}

/// What is wrong and what to do about it. The fix stands before most of the evidence, so that a small pane shows it.
pub(super) fn problem(theme: &Theme, finding: &Finding) -> Vec<Entry<Link>> {
    let (first, rest) = finding.evidence.split_at(finding.evidence.len().min(1));
    let mut entries = vec![plain(theme, "cause", finding.meaning)];
    entries.extend(explain::entries(theme, LABELS, doctor::evidence_and_fix(&finding.candidates, first, &finding.fix)));
    entries.extend(explain::entries(theme, LABELS, doctor::evidence("also", rest)));
    if finding.responses > 0 {
        entries.push(plain(theme, "so far", finding.cost()));
    }
    entries
}
